// The softmax of rows that fit the registers of a team of threads, so that memory is read once and written once. Each
// warp finds its own top and sum, and the warps of a team then join those (`softmax/totals.cuh`).
//
// Longer rows are cut into parts that fit a block, and are read twice:
//
//   total_parts    finds the top and the sum of each part
//   join_parts     joins those of each row
//   finish_parts   writes the results
//
// Runs count from item 0 of the array, so that their loads are aligned. Items of other rows are replaced by -inf.
#pragma once
#include "warpfold/block/fold.cuh"
#include "warpfold/softmax/totals.cuh"
#include "warpfold/source/arrays.cuh"

namespace wf {

// Policy:
//   THREADS      the threads of a block
//   TEAM         the threads of a row: all of them, or at most a warp
//   RUNS, RUN    a thread holds RUNS runs of RUN items
//   IS_ALIGNED   whether RUN divides the length
//   IS_LOG       whether to give logarithms
template <class Op, class Source, class Results, class Policy> struct SoftmaxRows : Policy {
  using Policy::THREADS, Policy::TEAM, Policy::RUN, Policy::RUNS, Policy::IS_ALIGNED;
  using Item = typename Op::Item;
  using Totals = SoftmaxTotals<Item, bool(Policy::IS_LOG)>;
  using V = typename Totals::V;
  using Total = typename Totals::Acc;
  using Run = Packed<Item, RUN>;
  static constexpr int LANES = lesser(TEAM, WARP), WARPS = TEAM / LANES;
  // Else the registers keep the items, and any powers are worked out twice.
  static constexpr bool KEEPS_POWERS = !Policy::IS_LOG && RUNS * RUN * sizeof(V) <= 128;

  struct Params {
    Source source;
    Results results;
    i64 rows, length;
    // Of longer rows. A part's length is a multiple of RUN.
    Divisor parts;
    i64 part_length;
    Total *part_totals, *row_totals;
  };

  static WF_INLINE int place(int r) { return (r * TEAM + threadIdx.x % TEAM) * RUN; }

  // What a team holds: the items lead..end from `first` on.
  struct Share {
    i64 first;
    int lead, end;
    Run runs[RUNS];

    // Loads the items from `begin` on, of which there are `count`.
    WF_INLINE Share(const Params& p, i64 begin, int count) {
      lead = IS_ALIGNED ? 0 : u32(begin) % RUN, end = count ? lead + count : 0, first = begin - lead;
      int in_array = IS_ALIGNED ? end : int(lesser<i64>(p.rows * p.length - first, TEAM * RUNS * RUN));
      decltype(p.source.template run<RUN>(0)) loaded[RUNS] = {};
      WF_UNROLL for (int r = 0; r < RUNS; r++) {
        if (place(r) < end && place(r) + RUN <= in_array) loaded[r] = p.source.template run<RUN>(first + place(r));
      }
      Item none = cast<Item>(weakest<true, V>());
      WF_UNROLL for (int r = 0; r < RUNS; r++) {
        auto run = loaded[r].settled();
        int at = place(r);
        bool is_cut = !IS_ALIGNED && at < end && at + RUN > in_array;
        if (is_cut) run = p.source.template short_run<RUN>(first + at, end - at);
        if (at >= lead && at + RUN <= end) runs[r] = Run::from([&](int j) { return run[j]; });
        else runs[r] = Run::from([&](int j) { return !IS_ALIGNED && at + j >= lead && at + j < end ? run[j] : none; });
      }
    }

    // Gives the team's totals, the warp's `top`, and each item's power relative to that.
    WF_INLINE Total totals(V& top, V (&powers)[RUNS][RUN]) {
      top = Totals::LOWEST;
      WF_UNROLL for (const Run& run : runs) top = Totals::higher(top, Extreme<true, Item>::fold(run, 0));
      top = fold_lanes<LANES, true>(top, [](V a, V b) { return Totals::higher(a, b); }, 0);
      V sum = 0;
      WF_UNROLL for (int r = 0; r < RUNS; r++) {
        V own = 0;
        WF_UNROLL for (int j = 0; j < RUN; j++) own += powers[r][j] = Totals::power(cast<V>(runs[r][j]) - top);
        sum += own;
        if (!KEEPS_POWERS && sizeof(Item) < sizeof(V)) runs[r].repack();
      }
      Total total = {top, fold_lanes<LANES, true>(sum, [](V a, V b) { return a + b; }, 0)};
      if constexpr (WARPS > 1) {
        using Warps = Total[WARPS];
        WF_SHARED(Warps, warps);
        if (lane_id() == 0) warps[warp_id()] = total;
        __syncthreads();
        total = shuffle(warp_reduce<Totals, WARPS>(warps[lane_id() % WARPS]), 0);
      }
      return total;
    }

    // Stores `result(r, j)` for each item `j` of each run `r`.
    template <class Result> WF_INLINE void store_results(const Params& p, Result result) const {
      WF_UNROLL for (int r = 0; r < RUNS; r++) {
        Item results[RUN];
        WF_UNROLL for (int j = 0; j < RUN; j++) results[j] = cast<Item>(result(r, j));
        if (r > 0 || place(r) >= lead) {
          if (place(r) < end) p.results.set_run(first + place(r), results, IS_ALIGNED ? RUN : end - place(r));
        } else {
          WF_UNROLL for (int j = 1; j < RUN; j++) {
            if (j >= lead && j < end) p.results.set(first + j, results[j]);
          }
        }
      }
    }
  };

  static WF_INLINE void softmax(const Params& p) {
    await_previous_kernel();
    i64 row = i64(blockIdx.x) * (THREADS / TEAM) + threadIdx.x / TEAM;
    Share share(p, row * p.length, row < p.rows ? int(p.length) : 0);
    V top, powers[RUNS][RUN];
    Total total = share.totals(top, powers);
    V factor = WARPS > 1 ? Totals::factor(top, total) : Totals::factor(total.sum);
    share.store_results(p, [&](int r, int j) {
      return KEEPS_POWERS ? powers[r][j] * factor : Totals::share(cast<V>(share.runs[r][j]) - top, factor);
    });
  }

  // Gives the share of one of the parts of all rows.
  static WF_INLINE Share share_of(const Params& p, i64 part) {
    i64 row = p.parts.quotient(part), at = (part - row * p.parts.value) * p.part_length;
    return {p, row * p.length + at, int(lesser(p.part_length, p.length - at))};
  }

  static WF_INLINE void total_parts(const Params& p) {
    await_previous_kernel();
    V top, powers[RUNS][RUN];
    Total total = share_of(p, blockIdx.x).totals(top, powers);
    if (threadIdx.x == 0) store(p.part_totals + blockIdx.x, total);
  }

  // A block takes one row.
  static WF_INLINE void join_parts(const Params& p) {
    using Block = BlockReduce<Totals, THREADS>;
    WF_SHARED(Block, block);
    await_previous_kernel();
    const Total* parts = p.part_totals + blockIdx.x * p.parts.value;
    Total total = block.reduce(fold_share<Totals, THREADS>(parts, p.parts.value, threadIdx.x));
    if (threadIdx.x == 0) store(p.row_totals + blockIdx.x, total);
  }

  // The last parts go first, since the cache may still hold them.
  static WF_INLINE void finish_parts(const Params& p) {
    await_previous_kernel();
    i64 part = gridDim.x - 1 - blockIdx.x;
    Total total = load(p.row_totals + p.parts.quotient(part));
    Share share = share_of(p, part);
    V factor = Totals::factor(total.sum);
    share.store_results(p, [&](int r, int j) { return Totals::share(cast<V>(share.runs[r][j]) - total.top, factor); });
  }
};

}  // namespace wf
