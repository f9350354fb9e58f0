// Partitions a segmented reduction by item, with a load-balanced search of the offsets (as in Baxter's moderngpu).
//
// Items are cut into tiles of one size, and a tile owns the segments that end in it. With tiles of 4 items:
//
//   offsets [0, 2, 2, 9, 10]    items    a a c c | c c c c | c d     (b is empty)
//                               owned    a, b    | none    | c, d
//
// A merge path (Merrill and Garland, "Merge-based Parallel Sparse Matrix-Vector Multiplication", 2016) would cut items
// and segment ends together. Cutting items alone keeps each tile's loads aligned, and lets them start before the search
// ends. The price is that a tile may own any number of empty segments, so it leaves the excess to helper blocks.
//
// Offsets are read as unsigned and clamped, so no value causes an access out of bounds.
#pragma once
#include "warpfold/block/search.cuh"
#include "warpfold/source/gather.cuh"
#include "warpfold/source/weights.cuh"

namespace wf {

// What one block of `reduce` does, in one load. The first blocks take a tile each. A tile that owns very many
// segments (so, mostly empty ones) keeps only the first few, and leaves the rest to helpers, the later blocks.
struct alignas(16) Assignment {
  u64 first : 48;         // the block's first segment
  u64 begin : 14;         // where that segment begins, within the tile
  u64 began_earlier : 1;  // whether that segment began in an earlier tile
  u64 writes_carry : 1;   // whether the block takes the last segments of a tile that is not the last
  u32 count;              // of the block's segments
  u32 tile;
};

template <class Offsets, int TILE> struct Tiling {
  using Offset = typename Offsets::Stored;
  static_assert(TILE < 1 << 14);

  Offsets offsets;
  i64 segments;
  i64 skipped;  // items before tile 0: whole tiles that no segment reaches
  i64 tiles;
  i64 helpers;
  i64 share;  // a power of two: a block takes at most twice this many segments
  Assignment* assignments;

  WF_INLINE Offset offset(i64 segment) const { return load(offsets.address(segment)); }
  WF_INLINE i64 tile_start(i64 tile) const { return skipped + tile * TILE; }
  WF_INLINE i64 tile_of(u64 item) const {
    return lesser<u64>((greater<u64>(item, skipped) - skipped) / TILE, tiles - 1);
  }

  // Clamps an assignment. The caller may race with a kept partition or outlive it, so it may hold anything.
  template <bool MAY_BE_KEPT> WF_INLINE Assignment bounded(Assignment work) const {
    if constexpr (MAY_BE_KEPT) {
      work.first = lesser<u64>(work.first, segments), work.count = lesser<u64>(work.count, segments - work.first);
      work.begin = lesser<u32>(work.begin, TILE);
    }
    return work;
  }

  // How many tiles before this one hold a part of the segment that ends first in it.
  WF_INLINE u32 carries_before(i64 tile, i64 segment_start) const {
    return u32(tile - lesser(tile, tile_of(segment_start)));
  }

  // The search for the first segment that ends after a tile's start. Even bad offsets give a segment at most one owner.
  WF_INLINE Search<Offsets> search(i64 tile) const {
    return {offsets.from(1), u64(tile_start(tile)) + 1, tile == tiles ? segments : 0, tile == 0 ? 0 : segments};
  }

  // Writes the assignments, with one thread for each block of `reduce`.
  WF_INLINE void plan() const {
    await_previous_kernel();
    if (i64 block = i64(blockIdx.x) * blockDim.x + threadIdx.x; block < tiles + helpers) assign(block);
  }

  // A block writes its own assignment, in place of a launch of `plan`. Every thread must call this.
  WF_INLINE void plan_own(i64 block) const {
    await_previous_kernel();
    if (threadIdx.x == 0) assign(block);
    __syncthreads();
  }

  WF_INLINE void assign(i64 block) const {
    const Tiling& p = *this;
    bool is_helper = block >= p.tiles;
    i64 first = (block - p.tiles + 2) * p.share;
    i64 tile = is_helper ? p.tile_of(greater<u64>(p.offset(first + 1), 1) - 1) : block;

    Search<Offsets> owned = search(tile), next = search(tile + 1);
    search_both(owned, next);
    i64 helped_from = (owned.low & -p.share) + 2 * p.share, stop = is_helper ? first + p.share : helped_from;
    if (!is_helper) first = owned.low;
    else if (first < helped_from || first >= next.low) return store(p.assignments + block, Assignment{});

    u64 offset = p.offset(first), start = p.tile_start(tile);
    store(p.assignments + block,
          Assignment{u64(first), lesser<u64>(greater(offset, start) - start, TILE), offset < start && tile > 0,
                     next.low <= stop && tile < p.tiles - 1, u32(lesser(next.low, stop) - first), u32(tile)});
  }
};

// The partition alone, for a caller who keeps it. Policy: TILE, the items of a tile.
template <class Offsets, class Policy> struct KeptPlan {
  struct Params {
    Tiling<Offsets, Policy::TILE> tiling;
  };
  static WF_INLINE void plan(const Params& p) { p.tiling.plan(); }
};

// The epilogue of a segmented reduction: how a segment's accumulator becomes its result.
template <class Op> struct SegmentRules {
  i64 flags;  // the two bits below share a word, to keep `SegmentReduce::Params` within 128 bytes
  i64 origin;
  Argument<typename Op::Acc> start;
  Argument<typename Op::Result> empty;

  // Whether positions count from `origin` items before item 0, not from a segment's start.
  WF_INLINE bool is_absolute() const { return flags & 1; }
  // Whether the caller gave an initial value. If not, `start` is the identity.
  WF_INLINE bool has_start() const { return flags & 2; }

  // `acc` holds positions that count from the item `zero`.
  template <class Source>
  WF_INLINE auto finish(const Source& source, typename Op::Acc acc, i64 zero, i64 segment_start) const {
    if constexpr (Source::ROW_REUSE == Reuse::GATHERED) {
      if (is_absolute()) acc = source.template restore<Op>(Op::shift(acc, zero)), zero = 0;
    }
    acc = Op::combine(start.get(), Op::shift(acc, zero + (is_absolute() ? origin : -segment_start)));
    return Op::unless_emptied(acc, Op::finish(acc), empty.get());
  }

  // The same, for the partial of a segment that lies within one tile.
  template <class Source, class Partial>
  WF_INLINE auto finish_partial(const Source& source, Partial part, i64 zero, i64 segment_start) const {
    if constexpr (Op::FINISHES_LOCALLY) {
      if (!has_start()) return Op::unless_emptied(Op::widen(part), Op::finish_locally(part), empty.get());
    }
    return finish(source, Op::widen(part), zero, segment_start);
  }
};

}  // namespace wf
