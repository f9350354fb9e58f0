// Many quantiles of segments that are sorted already, with a thread for each. NaNs come last, so a bisection counts
// them.
#pragma once
#include "warpfold/block/search.cuh"
#include "warpfold/select/job.cuh"

namespace wf {

// Policy, with that of `SelectJob`:
//   MOST   the most quantiles of one launch
template <class T, class Count, class Begins, class Ends, class Values, class Indices, class Policy>
struct SortedQuantiles : Policy {
  using Job = SelectJob<T, Count, Begins, Ends, Values, Indices, Policy>;

  struct Params {
    Job job;
    i64 count;
    f64 quantiles[Policy::MOST];
  };

  static WF_INLINE void pick(const Params& p) {
    const Job& job = p.job;
    u64 thread = u64(blockIdx.x) * blockDim.x + threadIdx.x, which = thread / job.segments;
    await_previous_kernel();
    if (which >= p.count) return;
    auto own = job.segment(thread - which * job.segments);
    auto key = [&](Count at) { return job.code(load(job.items + own.begin + at)); };
    bool has_nan = own.length > 0 && job.is_nan(key(own.length - 1));
    Count numbers =
        has_nan ? count_less<Count>(1, own.length, [&](Count at) { return job.is_nan(key(at)); }) : own.length;
    f64 q = 0;
    WF_UNROLL for (int at = 0; at < Policy::MOST; at++) q = at == which ? p.quantiles[at] : q;
    auto ranks = job.ranks(own.length, own.length - numbers, q);
    job.write_quantile(own, job.first_result + thread, ranks, ranks.exist ? key(ranks.lower) : 0,
                       ranks.exist ? key(ranks.upper) : 0);
  }
};

}  // namespace wf
