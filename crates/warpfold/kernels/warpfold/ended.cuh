// Where a block of `segment_reduce.cuh` leaves the segments that end in its tile. A thread holds ITEMS consecutive
// items, and `tails` says which of them are the last of a segment. Both kinds have:
//   fold(run, tails)        folds a thread's items, leaves the segments that end among them, and gives the rest
//   take(part, item, ...)   the same, an item at a time
//   first(tails)            the thread's first segment, which earlier threads may hold a part of
//   of(begin, end, tails)   the accumulator of a segment
#pragma once
#include "warpfold/operators.cuh"

namespace wf {

// A thread's row is padded, to spread rows over banks.
template <class T, int THREADS, int ITEMS> struct PaddedTile {
  T slots[THREADS * ITEMS + (ITEMS > 1 ? THREADS : 0)];

  WF_INLINE T& operator[](u32 item) { return slots[ITEMS > 1 ? item + item / ITEMS : item]; }
  WF_INLINE T* row() { return &(*this)[threadIdx.x * ITEMS]; }
};

// The accumulator of each segment, at its last item.
template <class Op, int THREADS, int ITEMS> struct EndedParts {
  using Part = typename Op::Acc;
  PaddedTile<Part, THREADS, ITEMS> parts;

  template <class Run> WF_INLINE Part fold(const Run& run, u32 tails) {
    u32 position = threadIdx.x * ITEMS;
    Part part = Op::lift(run[0], position), *row = parts.row();
    if (tails & 1) row[0] = part;
    WF_UNROLL for (int j = 1; j < ITEMS; j++) {
      part = tails >> (j - 1) & 1 ? Op::lift(run[j], position + j) : Op::append(part, run[j], position + j);
      if (tails >> j & 1) row[j] = part;
    }
    return tails >> (ITEMS - 1) & 1 ? Op::identity() : part;
  }

  WF_INLINE void take(Part& part, typename Op::Item item, u32 j, u32 tails) {
    part = Op::extend(part, item, threadIdx.x * ITEMS + j);
    if (tails >> j & 1) parts.row()[j] = part, part = Op::identity();
  }

  WF_INLINE Part& first(u32 tails) { return parts.row()[lowest_bit(tails)]; }
  WF_INLINE Part of(u32, u32 end, const u32*) { return parts[end - 1]; }
};

// For accumulators that are much larger than items: one for each thread. If several segments end among a thread's
// items, it leaves those items instead, to be folded again.
template <class Op, int THREADS, int ITEMS> struct EndedItems {
  using Part = typename Op::Acc;
  Part firsts[THREADS];
  PaddedTile<typename Op::Item, THREADS, ITEMS> items;

  static WF_INLINE bool are_several(u32 tails) { return tails & (tails - 1); }

  template <class Run> WF_INLINE Part fold(const Run& run, u32 tails) {
    Part part = Op::identity();
    u32 last = tails ? 1u << highest_bit(tails) : 0;
    WF_UNROLL for (int j = 0; j < ITEMS; j++) {
      part = Op::extend(part, run[j], threadIdx.x * ITEMS + j);
      if (last >> j & 1) firsts[threadIdx.x] = part, part = Op::identity();
    }
    if (are_several(tails)) {
      firsts[threadIdx.x] = Op::identity();
      WF_UNROLL for (int j = 0; j < ITEMS; j++) items.row()[j] = run[j];
    }
    return part;
  }

  WF_INLINE void take(Part& part, typename Op::Item item, u32 j, u32 tails) {
    items.row()[j] = item;
    part = Op::extend(part, item, threadIdx.x * ITEMS + j);
    if (tails >> j & 1) firsts[threadIdx.x] = are_several(tails) ? Op::identity() : part, part = Op::identity();
  }

  WF_INLINE Part& first(u32) { return firsts[threadIdx.x]; }

  WF_INLINE Part of(u32 begin, u32 end, const u32* tails) {
    u32 thread = (end - 1) / ITEMS;
    Part part = lowest_bit(tails[thread]) == int((end - 1) % ITEMS) ? firsts[thread] : Op::identity();
    if (!are_several(tails[thread])) return part;
    WF_NO_UNROLL for (u32 at = greater(begin, thread * ITEMS); at < end; at++) part = Op::extend(part, items[at], at);
    return part;
  }
};

}  // namespace wf
