// Reduces along an axis when a batch, [length, inner], is small. A block copies whole batches to shared memory with
// coalesced loads, and a group of lanes then folds each result from there. To sum each row of [1000, 3], a
// block that holds 1,024 items takes about 340 batches of 3.
#pragma once
#include "warpfold/block/stage.cuh"
#include "warpfold/reduce/epilogue.cuh"

namespace wf {

// Policy:
//   THREADS     the threads of a block
//   RUNS, RUN   a thread copies RUNS runs of RUN items
//   UNIT        the neighbouring items that a lane folds at a time
//   STRADDLES   whether a unit is a word's worth of narrow items that may lie across two; else UNIT divides the length
//   LENGTH      0, or the length of rows that are so short that a thread folds each as one run
//   BY_COLUMN   whether neighbouring threads take one column of neighbouring batches, whose results lie side by side
template <class Op, class Source, class Results, class Policy> struct ReduceBatches : Policy {
  using Policy::THREADS, Policy::RUN, Policy::RUNS, Policy::UNIT, Policy::STRADDLES, Policy::LENGTH;
  using Item = typename Op::Item;
  using Local = typename Op::Local;

  struct Params {
    Source source;
    Epilogue<Op, Results> epilogue;
    i64 count;
    i64 lane_bits;  // 2^this lanes fold one result
    Divisor tile_batches;
  };

  struct Shared {
    // The spare items are for the second word of a unit that does not need it.
    alignas(16) Item items[THREADS * RUN * RUNS + (STRADDLES ? UNIT : 0)];
  };

  static WF_INLINE auto fold_unit(const Item* items, u32 at, u32 position) {
    if constexpr (UNIT == 1) {
      return Local::lift(items[at], position);
    } else if constexpr (STRADDLES) {
      const u32* words = (const u32*)items + at / UNIT;
      return Local::fold(Packed<Item, UNIT>{{funnel(words[0], words[1], at % UNIT * (32 / UNIT))}}, position);
    } else {
      Whole<Item, UNIT> unit = *(const Whole<Item, UNIT>*)(items + at);
      return Local::fold(unit.run, position);
    }
  }

  static WF_INLINE void reduce(const Params& p) {
    WF_SHARED(Shared, shared);
    await_previous_kernel();

    u32 length = p.epilogue.length, inner = UNIT > 1 ? 1 : p.epilogue.inner.value, lanes = 1 << p.lane_bits;
    i64 first_batch = blockIdx.x * p.tile_batches.value, first_item = first_batch * (length * inner);
    u32 batches = u32(lesser<i64>(p.tile_batches.value, p.epilogue.outer - first_batch)), skew = u64(first_item) % RUN;
    stage_tile<THREADS, RUN, RUNS>(p.source, p.count, first_item - skew, skew + batches * length * inner, shared.items);
    __syncthreads();

    if constexpr (LENGTH > 0) {
      WF_NO_UNROLL for (u32 result = threadIdx.x; result < batches; result += THREADS) {
        auto row = Loose<Item, LENGTH>::from([&](int j) { return shared.items[skew + result * LENGTH + j]; });
        p.epilogue.finish(first_batch + result, Op::widen(Local::fold(row, 0)));
      }
      return;
    }

    if constexpr (Policy::BY_COLUMN) {
      u32 height = p.tile_batches.value;
      WF_NO_UNROLL for (u32 at = threadIdx.x; at < height * inner; at += THREADS) {
        u32 column = p.tile_batches.quotient(at), batch = at - column * height;
        if (batch >= batches) continue;
        const Item* items = shared.items + skew + batch * length * inner + column;
        auto part = Local::lift(items[0], 0);
        WF_NO_UNROLL for (u32 i = 1; i < length; i++) part = Local::append(part, items[i * inner], i);
        p.epilogue.finish((first_batch + batch) * inner + column, Op::widen(part));
      }
      return;
    }

    // If the operator commutes, neighbouring lanes take neighbouring units, which lie in different banks.
    u32 units = length / UNIT, lane = threadIdx.x & (lanes - 1), each = (units + lanes - 1) >> p.lane_bits;
    u32 begin = (Op::COMMUTES ? lane : lane * each) * UNIT, step = (Op::COMMUTES ? lanes : 1) * UNIT;
    u32 end = (Op::COMMUTES ? units : lesser(units, (lane + 1) * each)) * UNIT;
    u32 results = batches * inner, warp_lag = lane_id() >> p.lane_bits;
    WF_NO_UNROLL for (u32 result = threadIdx.x >> p.lane_bits; result - warp_lag < results;
                      result += THREADS >> p.lane_bits) {
      auto part = Local::identity();
      if (result < results) {
        u32 batch = inner == 1 ? result : u32(p.epilogue.inner.quotient(result));
        u32 start = skew + result + batch * (length - 1) * inner;
        // Rows that straddle words may all start near one bank, so each is turned to start in its lanes' own.
        u32 turn = STRADDLES && Op::COMMUTES ? (lane_id() - lane - start / UNIT) % 32 * UNIT : 0;
        if (turn >= end) turn = 0;
        WF_NO_UNROLL for (u32 at = begin; at < end; at += step) {
          u32 i = STRADDLES ? lesser(at + turn, at + turn - end) : at;
          part = Local::combine(part, fold_unit(shared.items, start + i * inner, i));
        }
        if (STRADDLES && lane == lanes - 1) {
          WF_NO_UNROLL for (u32 i = units * UNIT; i < length; i++) part =
              Local::combine(part, Local::lift(shared.items[start + i], i));
        }
      }
      WF_NO_UNROLL for (u32 bit = 1; bit < lanes; bit *= 2) {
        auto other = shuffle_xor(part, bit);
        if (Op::COMMUTES || lane % (2 * bit) == 0) part = Local::combine(part, other);
      }
      if (lane == 0 && result < results) p.epilogue.finish(first_batch * inner + result, Op::widen(part));
    }
  }
};

}  // namespace wf
