// Sums of float weights, with the same bits every run. Most take the tables of `by_id/reduce.cuh`, with the numbers of
// `binned.cuh` as their ids. Where the exact totals of those would be too large, a chunk of the samples at a time is
// sorted by bin, and its runs are reduced, so that each total takes one addition for each chunk:
//
//   pair   bins [2 0 2], weights [a b c]    (the host sorts, and reduces by key)    add   bins [0 2], sums [b a+c]
#pragma once
#include "warpfold/histogram/binned.cuh"

namespace wf {

// One weight from each of several arrays.
template <class T, int WIDTH> struct WeightRow {
  T weights[WIDTH];
  WF_INLINE T operator[](int column) const { return weights[column]; }
};

// A source (see `source/gather.cuh`) whose rows are the records of Inner, which are such weights.
template <class Inner> struct WeightRows {
  static constexpr Reuse ROW_REUSE = Reuse::INPUT;
  Inner inner;

  template <int WIDTH, class Run> struct Columns {
    Run run;
    WF_INLINE auto operator[](int j) const { return run[j / WIDTH][j % WIDTH]; }
    WF_INLINE auto settled() const { return Columns<WIDTH, decltype(run.settled())>{run.settled()}; }
  };

  WF_INLINE auto row(i64 i, i64) const { return inner[i]; }
  template <int ROWS, int> WF_INLINE auto rows(i64 first) const { return inner.template run<ROWS>(first); }
  template <int WIDTH, class Run> WF_INLINE Columns<WIDTH, Run> follow(const Run& rows) const { return {rows}; }
};

template <class Bins, class Weights, class Totals> struct SortedWeights {
  using Number = decltype(Bins{}[0]);
  using Weight = typename Weights::Stored;
  using Total = typename Totals::Stored;

  struct Params {
    Bins bins;
    Weights weights;
    Totals totals;
    i64 first, count, all_bins;
    // What `pair` writes. A sample in no bin has the number `all_bins`, whose high bytes cost the sort nothing.
    Number* numbers;
    Weight* copies;
    // What `add` reads.
    const Number* run_numbers;
    const Total* sums;
    const i64* runs;
  };

  static WF_INLINE void pair(const Params& p) {
    i64 at = i64(blockIdx.x) * blockDim.x + threadIdx.x;
    await_previous_kernel();
    if (at >= p.count) return;
    store(p.copies + at, load(p.weights.address(p.first + at)));
    store(p.numbers + at, lesser(p.bins[p.first + at], Number(p.all_bins)));
  }

  static WF_INLINE void add(const Params& p) {
    i64 at = i64(blockIdx.x) * blockDim.x + threadIdx.x;
    await_previous_kernel();
    if (at >= load(p.runs)) return;
    Number bin = load(p.run_numbers + at);
    if (bin < p.all_bins) store(p.totals.address(bin), load(p.totals.address(bin)) + load(p.sums + at));
  }
};

}  // namespace wf
