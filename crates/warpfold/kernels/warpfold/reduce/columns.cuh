// Reduces down the columns of large batches. A thread keeps the accumulators of RUN neighbouring columns, so that loads
// are coalesced. A block folds one part of the rows for one band of columns, and then folds its threads' partials as a
// tree in shared memory. `reduce/epilogue.cuh` joins the parts.
//
// Narrow rows are stacked: `stack` of them lie side by side as one wide row, whose runs are whole and aligned. So
// [1000, 3] with a stack of 4 is read as [250, 12], and columns 0, 3, 6 and 9 are combined at the end.
//
// A short reduced axis within a kept one is read as more columns, `splits` for each result, which a band holds whole
// and also combines at the end.
#pragma once
#include "warpfold/reduce/epilogue.cuh"

namespace wf {

// Policy:
//   THREADS   the threads of a block
//   RUN       the neighbouring columns of a thread
//   ROWS      the rows from which a thread loads its run in each step
//   IS_DIRECT whether each thread has all the rows of its columns, and sets their results as a run
template <class Op, class Source, class Results, class Policy> struct ReduceColumns : Policy {
  using Policy::THREADS, Policy::RUN, Policy::ROWS;
  using Local = typename Op::Local;
  using Partial = typename Local::Acc;

  struct Params {
    Source source;
    Epilogue<Op, Results> epilogue;
    i64 stack;      // 1 unless the operator commutes and there is one band
    i64 part_rows;  // stacked rows; a part has at most MAX_TILE plain ones
    i64 band_runs;  // the threads across a band; the rest of the block lies in ranks below them
    i64 band_columns, splits;
    Divisor bands;
  };

  struct Shared {
    alignas(16) Partial parts[THREADS * RUN];
  };

  // Folds `rows` rows from item `at` on, `pitch` items and `step` positions apart, but no item from `end` on.
  static WF_INLINE void fold_rows(const Params& p, i64 at, i64 pitch, u32 rows, i64 end, u32 position, u32 step,
                                  Partial (&parts)[RUN]) {
    // A run that passes the batch's end is cut short. In rows narrower than a run, several may be.
    u32 cut = 0;
    while (rows && at + (rows - 1) * pitch + RUN > end) rows--, cut++;
    WF_NO_UNROLL while (rows) {
      u32 loaded = lesser<u32>(rows, ROWS);
      decltype(p.source.template run<RUN>(0)) runs[ROWS];
      WF_UNROLL for (int r = 0; r < ROWS; r++) {
        if (r < loaded) runs[r] = p.source.template run<RUN>(at + r * pitch);
      }
      if (loaded == ROWS) {
        decltype(runs[0].settled()) ready[ROWS];
        WF_UNROLL for (int r = 0; r < ROWS; r++) ready[r] = runs[r].settled();
        WF_UNROLL for (int j = 0; j < RUN; j++) {
          // A column that is folded as a run costs some operators far less.
          auto column = Loose<typename Op::Item, ROWS>::from([&](int r) { return ready[r][j]; });
          parts[j] = Local::combine(parts[j], Local::shift(Local::stretch(Local::fold(column, 0), step), position));
        }
      } else {
        WF_UNROLL for (int r = 0; r < ROWS - 1; r++) {
          if (r >= loaded) break;
          auto run = runs[r].settled();
          WF_UNROLL for (int j = 0; j < RUN; j++) parts[j] =
              Local::combine(parts[j], Local::lift(run[j], position + r * step));
        }
      }
      rows -= loaded, at += loaded * pitch, position += loaded * step;
    }
    WF_NO_UNROLL for (; cut; cut--, at += pitch, position += step) {
      WF_UNROLL for (int j = 0; j < RUN; j++) {
        if (at + j < end) parts[j] = Local::combine(parts[j], Local::lift(p.source[at + j], position));
      }
    }
  }

  static WF_INLINE void reduce(const Params& p) {
    WF_SHARED(Shared, shared);
    await_previous_kernel();

    i64 inner = p.epilogue.inner.value * p.splits, width = p.stack * inner, piece = p.bands.quotient(blockIdx.x);
    i64 batch = p.epilogue.parts.quotient(piece), first_row = (piece - batch * p.epilogue.parts.value) * p.part_rows;
    u32 stack = p.stack, across = p.band_runs, ranks = THREADS / across, rank = threadIdx.x / across;
    i64 band = blockIdx.x - piece * p.bands.value, band_start = band * p.band_columns;
    i64 column = band_start + threadIdx.x % across * RUN;
    u32 rows = (u32(lesser(p.part_rows * stack, p.epilogue.length - first_row * stack)) + stack - 1) / stack;

    Partial parts[RUN];
    WF_UNROLL for (Partial& part : parts) part = Local::identity();
    if (rank < ranks && column < width) {
      // If the operator commutes, ranks take rows in turn, so that the block reads one moving window.
      u32 each = (rows + ranks - 1) / ranks, row = Op::COMMUTES ? rank : lesser(rows, rank * each),
          step = Op::COMMUTES ? ranks : 1;
      u32 mine = Op::COMMUTES ? (rows + ranks - 1 - rank) / ranks : lesser(each, rows - row);
      i64 batch_items = p.epilogue.length * inner, at = batch * batch_items + (first_row + row) * width + column;
      fold_rows(p, at, step * width, mine, (batch + 1) * batch_items, row * stack, step * stack, parts);
    }
    if constexpr (Policy::IS_DIRECT) {
      typename Op::Result results[RUN];
      WF_UNROLL for (int j = 0; j < RUN; j++) results[j] = p.epilogue.result_of(Op::widen(parts[j]));
      if (rank == 0 && column < width)
        p.epilogue.results.set_run(batch * inner + column, results, lesser<i64>(width - column, RUN));
      return;
    }
    WF_UNROLL for (int j = 0; j < RUN; j++) {
      shared.parts[threadIdx.x * RUN + j] =
          stack == 1 ? parts[j] : Local::shift(parts[j], (u32(column) + j) / u32(inner));
    }
    __syncthreads();

    // Shared memory now holds a table of `height` rows, to be folded down its columns.
    u32 pitch = across * RUN / stack, height = ranks * stack;
    while (Op::COMMUTES && height > (p.splits > 1 ? 1 : 4)) {
      u32 kept = (height + 1) / 2;
      WF_NO_UNROLL for (u32 at = threadIdx.x; at < (height - kept) * pitch; at += THREADS) {
        shared.parts[at] = Local::combine(shared.parts[at], shared.parts[at + kept * pitch]);
      }
      height = kept;
      __syncthreads();
    }
    u32 splits = p.splits, each = u32(p.band_columns) / splits;
    u32 columns = u32(lesser<i64>(each, p.epilogue.inner.value - band * each));
    for (u32 left = splits; left > 1; left -= left / 2) {
      u32 half = left / 2;
      WF_NO_UNROLL for (u32 pair = threadIdx.x; pair < columns * half; pair += THREADS) {
        Partial* at = shared.parts + pair / half * splits + pair % half;
        *at = Local::combine(*at, at[left - half]);
      }
      __syncthreads();
    }
    WF_NO_UNROLL for (u32 at = threadIdx.x; at < columns; at += THREADS) {
      Partial part = shared.parts[at * splits];
      WF_NO_UNROLL for (u32 row = 1; row < height; row++) part = Local::combine(part, shared.parts[at + row * pitch]);
      p.epilogue.put(piece, band * each + at, promote<Op>(part, first_row * stack));
    }
  }

  static WF_INLINE void join(const Params& p) { p.epilogue.template join<THREADS>(); }
};

}  // namespace wf
