// Finds the first offset that passes a limit or is under the one before it.
#pragma once
#include "warpfold/arrays.cuh"

namespace wf {

// Offsets are read as unsigned, so a negative one passes any limit.
template <class Offsets, int THREADS, int EACH> struct CheckOffsets {
  struct Report {
    u64 first_bad;  // all ones before the launch
    u64 first, last;
  };

  struct Params {
    Offsets offsets;
    i64 count;
    u64 limit;
    Report* report;
  };

  static WF_INLINE void check(const Params& p) {
    await_previous_kernel();
    auto offset = [&](i64 i) -> u64 { return load(p.offsets.address(i)); };
    u64 first_bad = ~0ull;
    WF_UNROLL for (int j = EACH - 1; j >= 0; j--) {
      i64 i = lesser((i64(blockIdx.x) * EACH + j) * THREADS + threadIdx.x, p.count - 1);
      if ((offset(i) > p.limit) | (offset(i) < offset(greater<i64>(i - 1, 0)))) first_bad = i;
    }
    if (first_bad != ~0ull) atomicMin(&p.report->first_bad, first_bad);
    if (blockIdx.x == 0 && threadIdx.x == 0)
      store(&p.report->first, offset(0)), store(&p.report->last, offset(p.count - 1));
  }
};

}  // namespace wf
