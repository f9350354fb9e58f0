// A k-ary search: it finds the first index in low..high whose offset is at least `least`, or else `high`. Each step
// waits for memory, so it cuts the range four ways at once: in 0..16 it probes 4, 8 and 12, and if only the last two
// reach `least`, goes on in 5..8. `probe` starts the loads and `narrow` uses them, so that two searches can overlap.
// The answer never falls as `least` rises, whatever the offsets hold.
#pragma once
#include "warpfold/source/arrays.cuh"

namespace wf {

template <class Offsets> struct Search {
  static constexpr int WAYS = 4;
  Offsets offsets;
  u64 least;
  i64 low, high;
  typename Offsets::Stored probes[WAYS - 1];

  WF_INLINE bool is_open() const { return low < high; }
  WF_INLINE i64 place(int k) const { return low + u64(high - low) * (k + 1) / WAYS; }

  WF_INLINE void probe() {
    WF_UNROLL for (int k = 0; k < WAYS - 1; k++) probes[k] = is_open() ? load(offsets.address(place(k))) : 0;
  }

  WF_INLINE void narrow() {
    if (!is_open()) return;
    int way = WAYS - 1;
    WF_UNROLL for (int k = WAYS - 2; k >= 0; k--) way = probes[k] >= least ? k : way;
    i64 end = place(way);
    low = way > 0 ? place(way - 1) + 1 : low, high = end;
  }
};

// Runs two searches to their ends, with their loads overlapped.
template <class Offsets> WF_INLINE void search_both(Search<Offsets>& one, Search<Offsets>& other) {
  while (one.is_open() || other.is_open()) one.probe(), other.probe(), one.narrow(), other.narrow();
}

// How many of `count` sorted numbers are less than `number`, by bisection with no branch. `at` reads one of them.
template <class Index, class At> WF_INLINE Index count_less(Index number, Index count, At at) {
  if (count == 0) return 0;
  Index low = 0;
  for (; count > 1; count -= count / 2) low += at(low + count / 2) < number ? count / 2 : 0;
  return low + (at(low) < number);
}

}  // namespace wf
