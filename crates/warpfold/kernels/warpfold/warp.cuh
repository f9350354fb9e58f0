// Collectives over a whole warp. Every lane must call them. Operands keep the order of their lanes.
#pragma once
#include "warpfold/platform.cuh"

namespace wf {

template <class T, class Move> WF_INLINE T move_words(T value, Move move) {
  u32 words[(sizeof(T) + 3) / 4] = {};
  copy_bytes<sizeof(T)>(words, &value);
  WF_UNROLL for (u32& word : words) word = move(word);
  copy_bytes<sizeof(T)>(&value, words);
  return value;
}

template <class T> WF_INLINE T shuffle(T value, int lane) {
  return move_words(value, [=](u32 word) { return shuffle_word(word, lane); });
}

// The first `by` lanes keep their own value.
template <class T> WF_INLINE T shuffle_up(T value, int by) {
  return move_words(value, [=](u32 word) { return shuffle_word_up(word, by); });
}

template <class T> WF_INLINE T shuffle_xor(T value, int bits) {
  return move_words(value, [=](u32 word) { return shuffle_word_xor(word, bits); });
}

WF_INLINE LaneMask lanes_below() { return (LaneMask(1) << lane_id()) - 1; }

// Reduces each aligned group of LANES lanes, a power of two. The first lane of a group holds its result.
template <class Op, int LANES = WARP> WF_INLINE typename Op::Acc warp_reduce(typename Op::Acc acc) {
  WF_UNROLL for (int bit = 1; bit < LANES; bit *= 2) {
    auto other = shuffle_xor(acc, bit);
    if (Op::COMMUTES || lane_id() % (2 * bit) == 0) acc = Op::combine(acc, other);
  }
  return acc;
}

// An inclusive scan that starts afresh at each lane of `heads`. The lanes form rows of ACROSS, a power of two, and
// each column is scanned by itself. All of a row are heads, or none.
template <class Op, int ACROSS = 1>
WF_INLINE typename Op::Acc warp_segmented_scan(typename Op::Acc acc, LaneMask heads) {
  int reach = lane_id() - highest_bit(LaneMask((heads & (lanes_below() << 1 | 1)) | 1)) / ACROSS * ACROSS;
  WF_UNROLL for (int by = ACROSS; by < WARP; by *= 2) {
    auto before = shuffle_up(acc, by);
    if (by <= reach) acc = Op::combine(before, acc);
  }
  return acc;
}

// The sum of the lanes up to and including this one.
template <class T> WF_INLINE T warp_running_sum(T value) {
  WF_UNROLL for (int by = 1; by < WARP; by *= 2) {
    T before = shuffle_up(value, by);
    if (by <= lane_id()) value += before;
  }
  return value;
}

}  // namespace wf
