// A scan down the columns of [batches, length, width] items, where there are enough bands of columns to fill the card.
// A block takes one band of one batch, and walks down it a tile at a time with a running prefix, so it needs no
// look-back. Within a tile it is the usual reduce-then-scan (Blelloch, 1990):
//
//   each thread folds its run of rows, a warp scans those aggregates, and the warps meet in shared memory
#pragma once
#include "warpfold/ops/lanewise.cuh"
#include "warpfold/source/arrays.cuh"
#include "warpfold/warp.cuh"

namespace wf {

// Policy:
//   THREADS     the threads of a block
//   ACROSS      the threads across a band, which are at most a warp
//   RUN, LANES  the rows and the columns that a thread takes of each tile
//   REVERSE     whether the scan starts from the last row
//   EXCLUSIVE   whether a row's result leaves out its own item
template <class Base, class Source, class Results, class Policy> struct BandScan : Policy {
  using Policy::THREADS, Policy::ACROSS, Policy::RUN, Policy::LANES, Policy::REVERSE, Policy::EXCLUSIVE;
  static constexpr int WARPS = THREADS / WARP, TILE = THREADS / ACROSS * RUN;

  using Op = Choose<REVERSE, Flipped<Base>, Base>;
  using Result = typename Op::Result;
  using Lanes = Lanewise<Op, LANES>;
  using Accs = typename Lanes::Acc;
  using Loaded = decltype(Source{}.template run<LANES>(0));

  struct Params {
    Source source;
    Results results;
    i64 length, width;
    Divisor bands;
    i64 has_start;
    Argument<typename Op::Acc> start;
    Argument<Result> first;  // of the first row, in an exclusive scan
  };

  // Tiles take the two halves in turn, so one barrier a tile suffices.
  struct Shared {
    Accs warps[2][WARPS][ACROSS];
  };

  static WF_INLINE void scan(const Params& p) {
    WF_SHARED(Shared, shared);
    await_previous_kernel();
    u32 batch = p.bands.quotient(blockIdx.x), across = threadIdx.x % ACROSS;
    i64 column = (i64(blockIdx.x - batch * u32(p.bands.value)) * ACROSS + across) * LANES;
    i64 pitch = REVERSE ? -p.width : p.width, origin = (batch * p.length + (REVERSE ? p.length - 1 : 0)) * p.width + column;
    int length = p.length, rows = column < p.width ? length : 0, own = threadIdx.x / ACROSS * RUN;
    Accs carry = Accs::from([&](int) { return p.has_start ? p.start.get() : Op::identity(); });

    Loaded loaded[RUN] = {};
    auto load_run = [&](int first) {
      WF_UNROLL for (int j = 0; j < RUN; j++) {
        if (first + j < rows) loaded[j] = p.source.template run<LANES>(origin + (first + j) * pitch);
      }
    };
    load_run(own);
    WF_NO_UNROLL for (int tile = 0, half = 0; tile < length; tile += TILE, half ^= 1) {
      // The next tile's loads are in flight while this one is scanned. Rows past the end reach no result.
      int first = tile + own;
      decltype(loaded[0].settled()) run[RUN];
      WF_UNROLL for (int j = 0; j < RUN; j++) run[j] = loaded[j].settled();
      load_run(first + TILE);
      auto lift = [&](int j) { return Accs::from([&](int lane) { return Op::lift(run[j][lane], 0); }); };

      Accs acc = lift(0);
      WF_UNROLL for (int j = 1; j < RUN; j++) acc = Lanes::combine(acc, lift(j));
      if constexpr (ACROSS < WARP) acc = warp_segmented_scan<Lanes, ACROSS>(acc, 0);
      if (lane_id() >= WARP - ACROSS) shared.warps[half][warp_id()][across] = acc;
      __syncthreads();

      Accs total = Lanes::identity(), before = total;
      WF_UNROLL for (int warp = 0; warp < WARPS; warp++) {
        if (warp == warp_id()) before = total;
        total = warp ? Lanes::combine(total, shared.warps[half][warp][across]) : shared.warps[half][0][across];
      }
      if constexpr (ACROSS < WARP) {
        acc = shuffle_up(acc, ACROSS);
        if (lane_id() >= ACROSS) before = Lanes::combine(before, acc);
      }
      acc = Lanes::combine(carry, before), carry = Lanes::combine(carry, total);

      WF_UNROLL for (int j = 0; j < RUN; j++) {
        run[j].repack();
        Accs earlier = acc;
        acc = Lanes::combine(acc, lift(j));
        Result results[LANES];
        WF_UNROLL for (int lane = 0; lane < LANES; lane++) {
          Result result = Op::finish((EXCLUSIVE ? earlier : acc).lanes[lane]);
          results[lane] = EXCLUSIVE && first + j == 0 ? p.first.get() : result;
        }
        if (first + j < rows) p.results.set_run(origin + (first + j) * pitch, results, LANES);
      }
    }
  }
};

}  // namespace wf
