// Groups items by their ids, with a stable radix sort of (id, position) pairs. Each pass takes one digit:
//
//   count    counts each tile's ids by digit; a scan then adds the counts up, digit after digit
//   scatter  sorts a tile in shared memory, and writes each digit's pairs side by side
#pragma once
#include "warpfold/arrays.cuh"
#include "warpfold/block.cuh"

namespace wf {

// An Index holds any position and any id in range. Other ids give some order, and no access strays.
template <class Ids, class Index, int THREADS, int ITEMS> struct SortPass {
  static constexpr int BITS = 8, DIGITS = 1 << BITS, TILE = THREADS * ITEMS, WARPS = THREADS / WARP;
  static_assert(THREADS >= DIGITS && TILE < 1 << 16);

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

    // Past the end they are all ones, which sort last.
    template <class Array> WF_INLINE void read(Array array, Index (&values)[ITEMS]) const {
      Array mine = array.from(start + item(0));
      WF_UNROLL for (int j = 0; j < ITEMS; j++) values[j] =
          item(j) < items ? Index(load(mine.address(j * WARP))) : ~Index(0);
    }
  };

  static WF_INLINE void count(const Params& p) {
    struct Shared {
      u32 counts[DIGITS];
    };
    WF_SHARED(Shared, shared);
    await_previous_kernel();
    Tile tile(p);
    Index ids[ITEMS];
    tile.read(p.ids, ids);
    if (threadIdx.x < DIGITS) shared.counts[threadIdx.x] = threadIdx.x == p.mask ? tile.items - TILE : 0;
    __syncthreads();
    WF_UNROLL for (Index id : ids) atomicAdd(shared.counts + p.digit(id), 1u);
    __syncthreads();
    if (threadIdx.x <= p.mask) store<Index>(p.count_of(threadIdx.x), shared.counts[threadIdx.x]);
  }

  static WF_INLINE LaneMask lanes_alike(u32 digit) {
    LaneMask lanes = ~LaneMask(0);
    WF_UNROLL for (int bit = 0; bit < BITS; bit++) {
      bool is_set = digit >> bit & 1;
      lanes &= ballot(is_set) ^ (is_set ? 0 : ~LaneMask(0));
    }
    return lanes;
  }

  static WF_INLINE void scatter(const Params& p) {
    struct Shared {
      Index sorted[TILE];
      Index shifts[DIGITS];  // from a place in the sorted tile to one in the results
      alignas(4) u16 counts[WARPS][DIGITS];
      BlockCounter<THREADS> counter;
    };
    WF_SHARED(Shared, shared);
    u16* counts = shared.counts[warp_id()];
    WF_UNROLL for (int digit = 0; digit < DIGITS; digit += WARP) counts[digit + lane_id()] = 0;
    await_previous_kernel();
    Tile tile(p);
    Index ids[ITEMS], first_target = threadIdx.x <= p.mask ? load(p.count_of(threadIdx.x)) : 0;
    tile.read(p.ids, ids);

    u32 places[ITEMS];
    WF_UNROLL for (int j = 0; j < ITEMS; j++) {
      rejoin_warp();
      u32 digit = p.digit(ids[j]), earlier = counts[digit];
      LaneMask alike = lanes_alike(digit);
      places[j] = earlier + count_bits(LaneMask(alike & lanes_below()));
      rejoin_warp();
      if (alike >> lane_id() == 1) counts[digit] = places[j] + 1;
    }
    __syncthreads();

    // A thread takes a digit, and turns each warp's count of it into that warp's first place.
    u32 total = 0;
    if (threadIdx.x < DIGITS) {
      WF_UNROLL for (auto& of_warp : shared.counts) total += of_warp[threadIdx.x];
    }
    u32 place = shared.counter.place(total).before;
    if (threadIdx.x < DIGITS) {
      shared.shifts[threadIdx.x] = first_target - place;
      WF_UNROLL for (auto& of_warp : shared.counts) {
        u32 count = of_warp[threadIdx.x];
        of_warp[threadIdx.x] = place, place += count;
      }
    }
    __syncthreads();

    WF_UNROLL for (int j = 0; j < ITEMS; j++) shared.sorted[places[j] += counts[p.digit(ids[j])]] = ids[j];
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
    WF_UNROLL for (int j = 0; j < ITEMS; j++) shared.sorted[places[j]] = positions[j];
    __syncthreads();
    WF_UNROLL for (int j = 0; j < ITEMS; j++) {
      if (targets[j] < Index(p.count)) store(p.sorted_positions + targets[j], shared.sorted[j * THREADS + threadIdx.x]);
    }
  }
};

// Bisects a sorted list for each of the numbers from 0 on: how many of the list are less.
template <class Sorted, class Index> struct Bisect {
  struct Params {
    Sorted sorted;
    i64 count, numbers;
    Index* found;
  };

  static WF_INLINE void bisect(const Params& p) {
    await_previous_kernel();
    u64 number = u64(blockIdx.x) * blockDim.x + threadIdx.x;
    if (number >= p.numbers) return;
    Index low = 0, high = p.count;
    while (low < high) {
      Index middle = low + (high - low) / 2;
      if (load(p.sorted.address(middle)) < number) low = middle + 1;
      else high = middle;
    }
    store(p.found + number, low);
  }
};

}  // namespace wf
