// Looks through a list of offsets, ids or indices. `model/survey.rs` says what for.
#pragma once
#include "warpfold/arrays.cuh"
#include "warpfold/operators.cuh"
#include "warpfold/warp.cuh"

namespace wf {

// The lists are read as unsigned, so a negative number passes any limit.
template <class Values, class Floors, int THREADS, int EACH> struct Survey {
  // All ones before the launch.
  struct Report {
    u64 first_over, first_under, greatest_inverted, first;
  };

  struct Params {
    Values values;
    Floors floors;
    i64 count;
    i64 lag;  // of a value's floor behind it
    u64 limit, floor_limit;
    Report* report;
  };

  // Few warps have news, so few queue for an atomic.
  static WF_INLINE void lower(u64* least, u64 known, u64 own) {
    if (!ballot(own < known)) return;
    own = warp_reduce<Extreme<false, u64>>(own);
    if (lane_id() == 0) atomicMin(least, own);
  }

  static WF_INLINE void survey(const Params& p) {
    await_previous_kernel();
    u64 first_over = ~0ull, first_under = ~0ull, greatest = 0, known[3];
    WF_UNROLL for (int w = 0; w < 3; w++) poll_words<1>(&p.report->first_over + w, known + w);
    WF_UNROLL for (int j = EACH - 1; j >= 0; j--) {
      i64 i = lesser((i64(blockIdx.x) * EACH + j) * THREADS + threadIdx.x, p.count - 1);
      u64 value = load(p.values.address(i)), floor = load(p.floors.address(greater<i64>(i - p.lag, 0)));
      if (value > p.limit) first_over = i;
      if (floor > lesser(value, p.floor_limit)) first_under = i;
      greatest = greater(greatest, value);
    }
    lower(&p.report->first_over, known[0], first_over);
    lower(&p.report->first_under, known[1], first_under);
    // Lists mostly rise, and the last value then settles it for all warps.
    u64 last = load(p.values.address(p.count - 1));
    lower(&p.report->greatest_inverted, blockIdx.x ? lesser(known[2], ~last) : ~0ull, ~greater(greatest, last));
    if (blockIdx.x == 0 && threadIdx.x == 0) store<u64>(&p.report->first, load(p.values.address(0)));
  }
};

}  // namespace wf
