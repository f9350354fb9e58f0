// Groups items by their ids, with a stable LSD radix sort of (id, position) pairs (Satish, Harris and Garland,
// "Designing Efficient Sorting Algorithms for Manycore GPUs", 2009). Each pass takes one digit, the lowest first:
//
//   count     counts each tile's ids by digit; a scan then adds the counts up, digit after digit
//   scatter   sorts a tile in shared memory, and writes each digit's pairs side by side
//
//   digits            [1 0 1]  [0 0 1]
//   counts            of 0: 1, 2    of 1: 2, 1
//   first targets     of 0: 0, 1    of 1: 3, 5
//   positions after   1 3 4 0 2 5
#pragma once
#include "warpfold/block/radix_rank.cuh"
#include "warpfold/block/search.cuh"

namespace wf {

// An Index holds any position and any id in range. Other ids give some order, and no access out of bounds. Policy:
//   THREADS   the threads of a block
//   ITEMS     the ids of a thread
template <class Ids, class Index, class Policy> struct SortPass : Policy {
  using Policy::THREADS, Policy::ITEMS;
  using Rank = BlockRadixRank<THREADS>;
  static constexpr int DIGITS = Rank::DIGITS, TILE = THREADS * ITEMS;
  static_assert(TILE < 1 << 16);

  struct Params {
    Ids ids;
    const Index* positions;  // null in the first pass
    Index* sorted_ids;
    Index* sorted_positions;
    Index* counts;  // [digits, tiles]
    i64 count;
    u64 shift, mask;

    WF_INLINE u32 digit(Index id) const { return u32(id >> u32(shift)) & u32(mask); }
    WF_INLINE Index* count_of(u32 digit) const { return counts + i64(digit) * gridDim.x + blockIdx.x; }
  };

  // A warp takes consecutive items, WARP at a time.
  struct Tile {
    i64 start;
    u32 items;

    WF_INLINE Tile(const Params& p) : start(i64(blockIdx.x) * TILE), items(lesser<i64>(p.count - start, TILE)) {}
    static WF_INLINE u32 item(int j) { return (warp_id() * ITEMS + j) * WARP + lane_id(); }

    // Past the end, values are all ones, which sort last.
    template <class Array> WF_INLINE void read(Array array, Index (&values)[ITEMS]) const {
      Array mine = array.from(start + item(0));
      WF_UNROLL for (int j = 0; j < ITEMS; j++)
        values[j] = item(j) < items ? Index(load(mine.address(j * WARP))) : ~Index(0);
    }
  };

  static WF_INLINE void count(const Params& p) {
    using Counts = u32[DIGITS];
    WF_SHARED(Counts, counts);
    await_previous_kernel();
    Tile tile(p);
    Index ids[ITEMS];
    tile.read(p.ids, ids);
    if (threadIdx.x < DIGITS) counts[threadIdx.x] = threadIdx.x == p.mask ? tile.items - TILE : 0;
    __syncthreads();
    WF_UNROLL for (Index id : ids) atomicAdd(counts + p.digit(id), 1u);
    __syncthreads();
    if (threadIdx.x <= p.mask) store<Index>(p.count_of(threadIdx.x), counts[threadIdx.x]);
  }

  struct Shared {
    Index sorted[TILE];
    Index shifts[DIGITS];  // from a place in the sorted tile to one in the results
    Rank rank;
  };

  static WF_INLINE void scatter(const Params& p) {
    WF_SHARED(Shared, shared);
    shared.rank.clear();
    await_previous_kernel();
    Tile tile(p);
    Index ids[ITEMS], first_target = threadIdx.x <= p.mask ? load(p.count_of(threadIdx.x)) : 0;
    tile.read(p.ids, ids);

    u32 places[ITEMS];
    WF_UNROLL for (int j = 0; j < ITEMS; j++) places[j] = shared.rank.rank_in_warp(p.digit(ids[j]));
    __syncthreads();
    shared.rank.scan_counts([&](u32 first_place, u32) { shared.shifts[threadIdx.x] = first_target - first_place; });
    __syncthreads();

    // Exchange the ids through shared memory, so that their stores are coalesced. The positions load meanwhile.
    WF_UNROLL for (int j = 0; j < ITEMS; j++)
      shared.sorted[places[j] += shared.rank.first_place(p.digit(ids[j]))] = ids[j];
    Index positions[ITEMS], targets[ITEMS];
    WF_UNROLL for (int j = 0; j < ITEMS; j++) positions[j] = tile.start + tile.item(j);
    if (p.positions) tile.read(Dense<const Index>{p.positions}, positions);
    __syncthreads();
    // The places past the end have targets past the end.
    WF_UNROLL for (int j = 0; j < ITEMS; j++) {
      u32 at = j * THREADS + threadIdx.x;
      Index id = shared.sorted[at];
      targets[j] = shared.shifts[p.digit(id)] + at;
      if (targets[j] < Index(p.count)) store(p.sorted_ids + targets[j], id);
    }
    __syncthreads();

    // Exchange the positions the same way.
    WF_UNROLL for (int j = 0; j < ITEMS; j++) shared.sorted[places[j]] = positions[j];
    __syncthreads();
    WF_UNROLL for (int j = 0; j < ITEMS; j++) {
      if (targets[j] < Index(p.count)) store(p.sorted_positions + targets[j], shared.sorted[j * THREADS + threadIdx.x]);
    }
  }
};

// Turns sorted ids into offsets by binary search: for each number up to `last`, how many of the list are less. The
// list [0, 0, 2] gives [0, 2, 2, 3].
//
//   coarse  searches the whole list for the multiples of SPAN
//   fill    searches for the numbers between two of those, in shared memory if their part of the list fits there
//
// Policy:
//   THREADS   the threads of a block
//   SPAN      the numbers of a block of `fill`
template <class Sorted, class Index, class Policy> struct Bisect : Policy {
  using Policy::THREADS, Policy::SPAN;
  static constexpr int HELD = (16 << 10) / sizeof(Index);

  struct Params {
    Sorted sorted;
    u64 count, last;
    Index* found;
  };

  static WF_INLINE void coarse(const Params& p) {
    await_previous_kernel();
    u64 number = (u64(blockIdx.x) * THREADS + threadIdx.x) * SPAN;
    if (number > p.last) return;
    store(p.found + number, count_less<Index>(number, p.count, [&](Index i) { return load(p.sorted.address(i)); }));
  }

  static WF_INLINE void fill(const Params& p) {
    using Staged = Index[HELD];
    WF_SHARED(Staged, held);
    await_previous_kernel();
    u64 first = u64(blockIdx.x) * SPAN;
    Index low = load(p.found + first), high = first + SPAN <= p.last ? load(p.found + first + SPAN) : p.count;
    Index count = greater(low, high) - low;
    auto fill_from = [&](auto at) {
      WF_NO_UNROLL for (u32 k = 1 + threadIdx.x; k < SPAN && first + k <= p.last; k += THREADS) {
        store(p.found + first + k, low + count_less<Index>(first + k, count, at));
      }
    };
    auto in_list = [&](Index i) { return load(p.sorted.address(low + i)); };
    if (count > HELD) return fill_from(in_list);
    for (u32 i = threadIdx.x; i < count; i += THREADS) held[i] = in_list(i);
    __syncthreads();
    fill_from([&](Index i) { return held[i]; });
  }
};

}  // namespace wf
