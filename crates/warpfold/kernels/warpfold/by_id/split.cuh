// Splits rows into buckets by the leading bits of their ids, so that each bucket's groups fit a block's table. It is
// one pass of a radix sort that ranks by atomics (as in Stehle and Jacobsen, "A Memory Bandwidth-Efficient Hybrid Radix
// Sort on GPUs", 2017). The order within a bucket depends on timing, but no summary does.
//
//   (5, a) (0, b) (6, c) (1, d), in windows of 4:    locals [0 1 1 2]    items [b d a c]    bounds [0 2 4]
#pragma once
#include "warpfold/block/fold.cuh"
#include "warpfold/by_id/list.cuh"

namespace wf {

// A block has a thread for each bucket.
template <class Item, int WIDTH, int THREADS> struct RowBuckets {
  struct alignas(vector_bytes(WIDTH * sizeof(Item))) Row {
    Item items[WIDTH];
  };

  i64 count, window_bits;
  u32 *sizes, *cursors;  // zero at first
  u32* bounds;
  u16* locals;  // each row's id, from the start of its window
  Row* rows;

  // Gives the number of the block's rows that are in any bucket.
  template <class List> WF_INLINE u32 measure(const List& list, Share share) const {
    struct Shared {
      BlockCounter<THREADS> counter;
      u32 counts[THREADS];
    };
    WF_SHARED(Shared, shared);
    u32* counts = shared.counts;
    counts[threadIdx.x] = 0;
    __syncthreads();
    list.for_each_step(share.begin, share.end, [&](const auto& step, auto fetch_next) {
      fetch_next();
      WF_UNROLL for (u32 id : step.ids) {
        if (id != NO_GROUP) atomicAdd(counts + (id >> window_bits), 1u);
      }
    });
    __syncthreads();
    if (counts[threadIdx.x]) atomicAdd(sizes + threadIdx.x, counts[threadIdx.x]);
    return shared.counter.place(counts[threadIdx.x]).total;
  }

  // The launch's shared memory has a vector for each thread, then a tile of rows, and then their ids.
  template <bool HAS_ITEMS, class List> WF_INLINE void fill(const List& list, Share share) const {
    struct Shared {
      BlockCounter<THREADS> counter;
      u32 counts[THREADS], starts[THREADS], shifts[THREADS];
    };
    static_assert(sizeof(Shared) <= THREADS * sizeof(Vector));
    WF_DYNAMIC_SHARED(vectors);
    Shared& shared = *(Shared*)vectors;
    Row* tile_rows = (Row*)(vectors + THREADS);
    u32* tile_ids = (u32*)(tile_rows + List::TILE);

    // Find where the thread's bucket starts.
    u32 own = threadIdx.x, size = own < count ? load(sizes + own) : 0;
    shared.counts[own] = 0;
    u32 start = shared.counter.place(size).before;
    if (blockIdx.x == 0 && own < count) store(bounds + own, start);
    if (blockIdx.x == 0 && own == count - 1) store(bounds + count, start + size);

    list.for_each_step(share.begin, share.end, [&](const auto& step, auto fetch_next) {
      // Rank the tile's rows within their buckets.
      u32 ranks[List::EACH];
      WF_UNROLL for (int j = 0; j < List::EACH; j++) {
        if (step.ids[j] != NO_GROUP) ranks[j] = atomicAdd(shared.counts + (step.ids[j] >> window_bits), 1u);
      }
      __syncthreads();

      // Claim room in each bucket. All blocks share one cursor, so that they write to few pages at a time.
      u32 taken = shared.counts[own], claim = taken ? atomicAdd(cursors + own, taken) : 0;
      auto [before, total] = shared.counter.place(taken);
      shared.counts[own] = 0, shared.starts[own] = before;
      __syncthreads();

      // Sort the tile in shared memory, so that each bucket's rows are written together.
      WF_UNROLL for (int j = 0; j < List::EACH; j++) {
        if (step.ids[j] == NO_GROUP) continue;
        u32 at = shared.starts[step.ids[j] >> window_bits] + ranks[j];
        tile_ids[at] = step.ids[j];
        if constexpr (HAS_ITEMS) copy_bytes<sizeof(Row)>(tile_rows + at, step.items[j]);
      }
      // Only now are there registers for the next tile.
      fetch_next();
      shared.shifts[own] = start + claim - before;
      __syncthreads();
      WF_UNROLL for (int j = 0; j < List::EACH; j++) {
        u32 at = j * THREADS + own;
        if (at >= total) break;
        u32 id = tile_ids[at], to = shared.shifts[id >> window_bits] + at;
        store(locals + to, u16(id & ((1 << window_bits) - 1)));
        if constexpr (HAS_ITEMS) store(rows + to, tile_rows[at]);
      }
    });
  }
};

}  // namespace wf
