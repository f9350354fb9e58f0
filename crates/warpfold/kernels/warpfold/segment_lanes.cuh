// Reduces segments of items that are only a few columns wide. It takes each row as one item of an operator that
// works lane by lane, so `segment_reduce.cuh` does the work, with its coalesced loads.
#pragma once
#include "warpfold/lanewise.cuh"
#include "warpfold/segment_reduce.cuh"

namespace wf {

template <class Run, class Record, int N> struct RowRun {
  static constexpr int SIZE = Run::SIZE / N;
  Run run;

  WF_INLINE Row<Record, N> operator[](int row) const {
    return Row<Record, N>::from([&](int j) { return run[row * N + j]; });
  }
  WF_INLINE auto settled() const { return RowRun<decltype(run.settled()), Record, N>{run.settled()}; }
};

// Records, N at a time.
template <class Records, class Record, int N> struct RecordRows {
  Records records;

  WF_INLINE Row<Record, N> operator[](i64 i) const {
    return Row<Record, N>::from([&](int j) { return records[i * N + j]; });
  }
  WF_INLINE void set(i64 i, const Row<Record, N>& row) const {
    WF_UNROLL for (int j = 0; j < N; j++) records.set(i * N + j, row.lanes[j]);
  }
  WF_INLINE void prefetch(i64 i) const { records.prefetch(i * N); }
  template <int ROWS> WF_INLINE auto run(i64 first) const {
    auto run = records.template run<ROWS * N>(first * N);
    return RowRun<decltype(run), Record, N>{run};
  }
};

template <class Op, class Source, class Results, class Offsets, int THREADS, int ITEMS, int KEPT, int STITCH_THREADS,
          int WIDTH>
using SegmentLanes =
    SegmentReduce<Lanewise<Op, WIDTH>, RecordRows<Source, typename Op::Item, WIDTH>,
                  RecordRows<Results, typename Op::Result, WIDTH>, Offsets, THREADS, ITEMS, KEPT, STITCH_THREADS>;

}  // namespace wf
