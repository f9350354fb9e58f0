// Finds few distinct keys with one hash table in global memory, by open addressing with linear probing (as in
// Alcantara, "Efficient Hash Tables on the GPU", 2011). Which slot a key takes depends on timing, but no result does.
//
//   x [7 3 7]    words [. 7 . 3], firsts [. 0 . 1]    slots [1 3 1]    numbers [. 1 . 0]    inverse [1 0 1]
//
//   sample    enters keys that are drawn at random. That sizes a table, and gives the next one its common keys.
//   enter     enters every key, and notes its slot
//   list      lists the slots that are taken, in any order; the host then sorts them by their keys
//   number    gives each slot its key's number, and writes the first positions and the counts
//   invert    looks each item's number up by its slot
#pragma once
#include "warpfold/block/fold.cuh"
#include "warpfold/ops/operators.cuh"
#include "warpfold/source/arrays.cuh"

namespace wf {

// It starts as all ones. The key whose word is that takes a slot of its own, after the others.
struct KeyTable {
  static constexpr u64 FREE = ~0ull;
  static constexpr u32 NONE = ~0u;
  // A longer search counts as a full table, so keys that collide cost a sort's time at most.
  static constexpr int MOST_PROBES = 128;

  i64 capacity;
  u64* words;
  u32* firsts;  // a position of each slot's key

  // Fibonacci hashing (Knuth, "The Art of Computer Programming", 6.4), which spreads neighbouring integers evenly.
  WF_INLINE u32 home(u64 word) const {
    return word == FREE ? capacity : multiply_high(u32((word ^ word >> 32) * 0x9e3779b97f4a7c15 >> 32), u32(capacity));
  }

  WF_INLINE u32 after(u32 slot) const { return slot + 1 == u32(capacity) ? 0 : slot + 1; }

  // Moves `slot`, which holds `seen`, on to the word's own, and tells whether there is one. The L1 cache may hide a new
  // entry, but entries never change.
  WF_INLINE bool find(u64 word, u32& slot, u64 seen) const {
    WF_NO_UNROLL for (int probes = 0; seen != word && seen != FREE && probes < MOST_PROBES; probes++) {
      slot = after(slot), seen = load(words + slot);
    }
    return seen == word;
  }

  // Moves `slot` on likewise, and takes a free one if need be. It gives how many keys are new, which is more than fit
  // if the search is long.
  WF_INLINE u32 enter(u64 word, u32& slot, u32 position) const {
    WF_NO_UNROLL for (int probes = 0; probes < MOST_PROBES; probes++, slot = after(slot)) {
      u64 seen = poll_word(words + slot);
      if (seen == FREE) seen = atomicCAS(words + slot, FREE, word);
      if (seen != FREE && seen != word) continue;
      return position < poll_word(firsts + slot) && atomicMin(firsts + slot, position) == NONE;
    }
    return capacity;
  }
};

// `Words` gives a u64 for each key, which is equal for keys that tie. Policy:
//   THREADS, RUN   a block's threads, and the keys of each
//   FINDS_FIRST    whether a key's position must be its first
//   NOTES_SLOTS    whether `enter` writes each item's slot
template <class Words, class Policy> struct EnterKeys : Policy {
  using Policy::THREADS, Policy::RUN, Policy::FINDS_FIRST, Policy::NOTES_SLOTS;

  struct Params {
    Words words;
    KeyTable table;
    i64 count, most_keys;
    u64* entered;  // zero at first
    u32* slots;
  };

  // Enters the keys of the lanes that `must`. Equal ones would queue at one word, so one lane of those goes first.
  static WF_INLINE void enter_in_warp(const Params& p, bool must, u64 word, u32& slot, u32 position) {
    LaneMask alike = ballot(must);
    if (!alike) return;
    WF_NO_UNROLL for (int bit = 0; bit < 8; bit++) alike &= ballot(slot >> bit & 1) ^ (slot >> bit & 1 ? 0 : ALL_LANES);
    u32 fresh = 0;
    WF_NO_UNROLL for (int turn = 0; turn < 2; turn++) {
      if (must && turn == bool(alike & lanes_below())) fresh = p.table.enter(word, slot, position);
      rejoin_warp();
    }
    fresh = warp_reduce<Sum<u32, u32>>(fresh);
    if (lane_id() == 0 && fresh) atomicAdd(p.entered, u64(fresh));
  }

  static WF_INLINE void sample(const Params& p) {
    await_previous_kernel();
    // The mixer of SplitMix64 (Steele, Lea and Flood, 2014). Even steps would find no repeats among sorted keys.
    u64 bits = (blockIdx.x * THREADS + threadIdx.x + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9, bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    u32 position = multiply_high(u32(bits >> 32), u32(p.count));
    u64 word = p.words[position];
    u32 slot = p.table.home(word);
    enter_in_warp(p, true, word, slot, position);
  }

  static WF_INLINE void enter(const Params& p) {
    await_previous_kernel();
    i64 first = (i64(blockIdx.x) * THREADS + threadIdx.x) * RUN;
    int count = lesser<i64>(p.count - first, RUN);
    auto run =
        count == RUN ? p.words.template run<RUN>(first).settled() : p.words.template short_run<RUN>(first, count);
    if (ballot(poll_word(p.entered) > p.most_keys)) return;

    u64 seen[RUN];
    u32 slots[RUN], missing = 0;
    WF_UNROLL for (int j = 0; j < RUN; j++) slots[j] = p.table.home(run[j]), seen[j] = load(p.table.words + slots[j]);
    WF_UNROLL for (int j = 0; j < RUN; j++) missing |= u32(j < count && !p.table.find(run[j], slots[j], seen[j])) << j;
    WF_UNROLL for (int j = 0; j < RUN; j++) {
      if (!FINDS_FIRST && run[j] != KeyTable::FREE) continue;
      u32 known = load(p.table.firsts + slots[j]);
      missing |= u32(j < count && first + j < known) << j;
    }
    if (ballot(missing)) {
      WF_UNROLL for (int j = 0; j < RUN; j++) enter_in_warp(p, missing >> j & 1, run[j], slots[j], first + j);
    }
    if (NOTES_SLOTS && count > 0) Records<u32, Field<Dense<u32>, u32, 0>>{{{p.slots}}}.set_run(first, slots, count);
  }
};

// Policy:
//   RUN                     the items of a thread of `invert`
//   HAS_INDEX, HAS_COUNTS   whether `number` writes those
template <class Index, class Counts, class Inverse, class Policy> struct NumberKeys : Policy {
  using Policy::RUN, Policy::HAS_INDEX, Policy::HAS_COUNTS;

  struct Params {
    Index index;
    Counts counts;
    Inverse inverse;
    KeyTable table;
    i64 count, distinct;
    const u32* slots;    // of each item
    const i64* tallies;  // the items of each slot
    u32* listed;         // zero at first
    u32 *taken, *positions;
    const u32* sorted;  // the taken slots, in the order of their keys
  };

  static WF_INLINE i64 thread() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }

  // The numbers take the place of the words, which are of no more use.
  static WF_INLINE u32* numbers(const Params& p) { return (u32*)p.table.words; }

  static WF_INLINE void list(const Params& p) {
    await_previous_kernel();
    u32 position = thread() <= p.table.capacity ? load(p.table.firsts + thread()) : KeyTable::NONE, start = 0;
    LaneMask taken = ballot(position != KeyTable::NONE);
    if (lane_id() == 0 && taken) start = atomicAdd(p.listed, u32(count_bits(taken)));
    u32 at = shuffle_word(start, 0, ALL_LANES) + count_bits(LaneMask(taken & lanes_below()));
    if (position != KeyTable::NONE) store(p.taken + at, u32(thread())), store(p.positions + at, position);
  }

  static WF_INLINE void number(const Params& p) {
    await_previous_kernel();
    if (thread() >= p.distinct) return;
    u32 slot = load(p.sorted + thread());
    store(numbers(p) + slot, u32(thread()));
    if constexpr (HAS_INDEX) p.index.set(thread(), load(p.table.firsts + slot));
    if constexpr (HAS_COUNTS) p.counts.set(thread(), load(p.tallies + slot));
  }

  static WF_INLINE void invert(const Params& p) {
    await_previous_kernel();
    // A warp's lanes take neighbouring pairs, so that each store fills whole sectors.
    i64 first = i64(blockIdx.x) * blockDim.x * RUN + 2 * threadIdx.x;
    u32 slots[RUN / 2][2];
    i64 found[RUN / 2][2];
    WF_UNROLL for (int j = 0; j < RUN; j++) slots[j / 2][j % 2] =
        load(p.slots + lesser(first + j / 2 * 2 * blockDim.x + j % 2, p.count - 1));
    WF_UNROLL for (int j = 0; j < RUN; j++) found[j / 2][j % 2] = load(numbers(p) + slots[j / 2][j % 2]);
    WF_UNROLL for (int j = 0; j < RUN / 2; j++, first += 2 * blockDim.x) {
      if (first < p.count) p.inverse.set_run(first, found[j], int(lesser<i64>(p.count - first, 2)));
    }
  }
};

}  // namespace wf
