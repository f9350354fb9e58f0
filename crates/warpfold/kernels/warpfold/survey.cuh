// Looks through a list of offsets, ids or indices. `model/survey.rs` says what for.
#pragma once
#include "warpfold/arrays.cuh"
#include "warpfold/block.cuh"
#include "warpfold/lanewise.cuh"

namespace wf {

// The lists are read as unsigned, so a negative number passes any limit.
template <class Values, class Floors, int THREADS, int EACH> struct Survey {
  // The first value over the limit, the first under its floor, and the greatest with its bits inverted.
  using Least = Lanewise<Extreme<false, u64>, 3>;
  using Shared = BlockStorage<Least, THREADS>;

  // All ones before the launch.
  struct Report {
    u64 least[3], first;
  };

  struct Params {
    Values values;
    Floors floors;
    i64 count;
    i64 lag;  // of a value's floor behind it
    u64 limit, floor_limit;
    Report* report;
  };

  static WF_INLINE void survey(const Params& p) {
    WF_SHARED(Shared, shared);
    await_previous_kernel();
    i64 start = i64(blockIdx.x) * (EACH * THREADS);
    int last = lesser<i64>(p.count - start, EACH * THREADS) - 1, lag = p.lag, lowest = start ? -1 : 0;
    u64 known[3] = {};
    if (threadIdx.x == 0) {
      WF_UNROLL for (int w = 0; w < 3; w++) poll_words<1>(p.report->least + w, known + w);
      // Lists mostly rise, and their last value then settles the greatest.
      if (blockIdx.x) known[2] = lesser(known[2], ~u64(load(p.values.address(p.count - 1))));
    }

    int over = -1, under = -1;
    typename Values::Stored top = blockIdx.x ? 0 : load(p.values.address(p.count - 1));
    _Pragma("unroll 8") for (int j = EACH - 1; j >= 0; j--) {
      int i = lesser<int>(j * THREADS + threadIdx.x, last);
      auto value = load(p.values.from(start).address(i));
      auto floor = load(p.floors.from(start).address(greater(i - lag, lowest)));
      if (value > decltype(value)(p.limit)) over = i;
      if ((floor > value) | (floor > decltype(floor)(p.floor_limit))) under = i;
      top = greater(top, value);
    }
    auto own =
        block_reduce<Least>({{over < 0 ? ~0ull : start + over, under < 0 ? ~0ull : start + under, ~u64(top)}}, shared);
    if (threadIdx.x > 0) return;
    // Few blocks have news, so few queue for an atomic.
    WF_UNROLL for (int w = 0; w < 3; w++) {
      if (own.lanes[w] < known[w]) atomicMin(p.report->least + w, own.lanes[w]);
    }
    if (blockIdx.x == 0) store<u64>(&p.report->first, load(p.values.address(0)));
  }
};

}  // namespace wf
