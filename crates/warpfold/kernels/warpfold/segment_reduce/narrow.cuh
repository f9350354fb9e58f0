// A segmented reduction over offsets, balanced by item (as in Baxter's moderngpu), for items of one column.
//
//   plan     finds the segments that each block of `reduce` takes: `partition.cuh`
//   reduce   finishes the segments that lie within one tile, and leaves a carry and a closing partial for the rest
//   fix_up   combines those, in order: `fix_up.cuh`
//   whole    does all three in one launch, for a few tiles. `whole_kept` is the same for a partition that was kept
//
// `reduce` flags the last item of each segment, its tail. Each thread folds its consecutive items, and leaves a partial
// at each tail. A segmented scan then carries what is left open to the next thread with a tail. For a sum:
//
//   threads' items    [3 1 4]    [1 5 9]    [2 6 5]
//   tail flags         0 1 0      0 0 0      1 0 0
//   partials           . 4 .      . . .      2 . .
//   left open          4          15         11          11 is the tile's carry
//   carried in         0          .          19          so the second segment is 19 + 2
#pragma once
#include "warpfold/block/last.cuh"
#include "warpfold/segment_reduce/fix_up.cuh"
#include "warpfold/segment_reduce/partials.cuh"
#include "warpfold/segment_reduce/partition.cuh"
#include "warpfold/segment_reduce/spans.cuh"

namespace wf {

// Policy:
//   THREADS          the threads of a block of `reduce`
//   ITEMS            the consecutive items of a thread
//   KEPT             how many segments' spans a thread holds in registers at a time
//   FIX_UP_THREADS   the threads of a block of `fix_up`
//   SHARED_RUN       0 for `PartialAccs`, or else the RUN of `PartialItems`
template <class Op, class Source, class Results, class Offsets, class Policy> struct SegmentReduce : Policy {
  using Policy::THREADS, Policy::ITEMS, Policy::KEPT, Policy::FIX_UP_THREADS, Policy::SHARED_RUN;
  static constexpr int TILE = THREADS * ITEMS;
  static constexpr u32 EARLY_BLOCKS = 1024, TILES_AHEAD = (5 << 18) / TILE;
  // Only a gathered source has loads that wait for others, and only its partition may have been kept by the caller.
  static constexpr bool IS_GATHERED = Source::ROW_REUSE == Reuse::GATHERED;
  static_assert(ITEMS <= 32);

  using Acc = typename Op::Acc;
  using Local = typename Op::Local;
  using Partial = typename Local::Acc;
  using Offset = typename Offsets::Stored;
  using Taken = TakenSegments<Offsets, THREADS, TILE, KEPT>;
  using Partials =
      Choose<(SHARED_RUN > 0), PartialItems<Local, THREADS, ITEMS, SHARED_RUN>, PartialAccs<Local, THREADS, ITEMS>>;

  // For plain f32 these take 128 bytes. With any more, NVRTC 13.0 makes slower code.
  struct Params {
    Source source;
    Results results;
    Tiling<Offsets, TILE> tiling;
    SegmentRules<Op> rules;
    i64 count;
    Acc* closings;  // the closing partial of each tile
    Acc* carries;   // the carry of each tile
  };
  static_assert(sizeof(Params) <= 128 || sizeof(Source) + sizeof(Results) + sizeof(Offsets) > 24 ||
                sizeof(Acc) > 4 || sizeof(typename Op::Result) > 4);

  static WF_INLINE void plan(const Params& p) { p.tiling.plan(); }

  struct Shared {
    Partials partials;
    Choose<(SHARED_RUN > 0), FilledSegments<THREADS, KEPT>, NoList> filled;
    u32 tails[THREADS];  // the tail flags of each thread's items
    BlockScan<Partial, true, THREADS> block;

    WF_INLINE void flag_tail(u32 end) { atomicOr(tails + (end - 1) / ITEMS, 1u << (end - 1) % ITEMS); }
    WF_INLINE void flag_tails(const Span (&spans)[KEPT]) {
      WF_UNROLL for (Span span : spans) {
        if (span.has_items()) flag_tail(span.end());
      }
    }
    WF_INLINE Partial partial(Span span) { return partials.of(span.begin(), span.end(), tails); }
  };

  // A block's tile, and how many items it has.
  struct Tile {
    u32 index, items;
    i64 start;
    bool is_whole;  // whether all the items that this thread helps to load exist
  };

  // Starts to load the tile's items, or their indices.
  static WF_INLINE auto load_tile(const Params& p, Tile tile) {
    decltype(Partials::load(p.source, 0)) rows;
    if (tile.is_whole) rows = Partials::load(p.source, tile.start);
    // Gathered items that lie together come from the caches, so memory has time for the indices of a later tile. Else
    // those would only push the items out.
    if (i64 later = tile.start + TILES_AHEAD * TILE; threadIdx.x == 0 && later + TILE <= p.count) {
      if (p.source.lie_together(rows)) p.source.prefetch_rows(later, TILE, 1);
    }
    return rows;
  }

  // Flags the tails of the segments in `kept`, and then loads and flags the thread's others.
  static WF_INLINE void flag_tails(Shared& shared, const Taken& taken, const Span (&kept)[KEPT]) {
    shared.flag_tails(kept);
    if (taken.count > WARP) shared.filled.add(threadIdx.x, kept);
    WF_NO_UNROLL for (u32 k = KEPT * THREADS + threadIdx.x; k < taken.count; k += KEPT * THREADS) {
      Span spans[KEPT];
      taken.load_spans(k, spans);
      shared.flag_tails(spans), shared.filled.add(k, spans);
    }
  }

  // Folds the items of a thread at the array's end, which may have fewer than ITEMS or none.
  static WF_INLINE Partial fold_short_run(const Params& p, i64 tile_start, u32 in_tile, u32 tails, Shared& shared) {
    Partial part = Local::identity();
    u32 end = Partials::LOADERS > 1 ? lesser<u32>(in_tile, (threadIdx.x + 1) * ITEMS) : in_tile;
    WF_NO_UNROLL for (u32 item = threadIdx.x * ITEMS; item < end; item++) {
      shared.partials.take(part, p.source.row(tile_start + item, 1)[0], item % ITEMS, tails);
    }
    return part;
  }

  // Folds each thread's items, carries what is left open across threads, and stores the tile's carry.
  template <class Run>
  static WF_INLINE void fold_tile(const Params& p, Shared& shared, Tile tile, const Assignment& work, const Run& run) {
    u32 tails = shared.tails[threadIdx.x];
    LaneMask lanes_with_tails = ballot(tails != 0);
    Partial rest = !tile.is_whole     ? fold_short_run(p, tile.start, tile.items, tails, shared)
                   : lanes_with_tails ? shared.partials.fold(shared.partials.own(run), tails)
                                      : Local::fold(shared.partials.own(run), threadIdx.x * ITEMS);
    Partial before = shared.block.template carry_in<Local>(rest, lanes_with_tails);
    if (tails) shared.partials.carry_in(before, tails);
    if (threadIdx.x == THREADS - 1 && work.writes_carry) {
      store(p.carries + tile.index, promote<Op>(tails ? rest : Local::combine(before, rest), tile.start));
    }
  }

  // Stores the results and the closing partial from `PartialAccs`.
  static WF_INLINE void store_from_accs(const Params& p, Shared& shared, const Assignment& work, const Taken& taken,
                                        u32 tile, Span (&kept)[KEPT]) {
    i64 tile_start = p.tiling.tile_start(tile);
    // `fix_up` sets the result of a closing partial. Skipping it here takes a register, so most are just set twice.
    bool closes = threadIdx.x == 0 && work.began_earlier && kept[0].has_items();
    if (closes) store(p.closings + tile, promote<Op>(shared.partial(kept[0]), tile_start)), kept[0] = {};
    WF_NO_UNROLL for (u32 k = threadIdx.x; k < taken.count;) {
      WF_UNROLL for (int r = 0; r < KEPT; r++) {
        i64 start = tile_start + kept[r].begin();
        auto result = kept[r].has_items() ? p.rules.finish_partial(p.source, shared.partial(kept[r]), tile_start, start)
                                          : p.rules.empty.get();
        if (k + r * THREADS < taken.count && !(Results::ARE_READ && r == 0 && k == 0 && closes))
          p.results.set(work.first + k + r * THREADS, result);
      }
      k += KEPT * THREADS;
      if (k < taken.count) taken.load_spans(k, kept);
    }
  }

  // Stores them from `PartialItems`. There `shared.partial` is long, so it is called in one place.
  static WF_INLINE void store_from_items(const Params& p, Shared& shared, const Assignment& work, const Taken& taken,
                                         u32 tile, Span (&kept)[KEPT]) {
    i64 tile_start = p.tiling.tile_start(tile);
    u32 k = threadIdx.x, end = taken.count;
    if (taken.count > WARP && shared.filled.count <= lesser<u32>(THREADS, taken.count - WARP)) {
      WF_NO_UNROLL while (k < end) {
        WF_UNROLL for (int r = 0; r < KEPT; r++, k += THREADS) {
          if (k < end && !kept[r].has_items()) p.results.set(work.first + k, p.rules.empty.get());
        }
        if (k < end) taken.load_spans(k, kept);
      }
      if (threadIdx.x >= shared.filled.count) return;
      k = shared.filled.indices[threadIdx.x], end = k + 1, kept[0] = shared.filled.spans[threadIdx.x];
    }
    WF_NO_UNROLL while (k < end) {
      WF_UNROLL for (int r = 0; r < KEPT; r++, k += THREADS) {
        if (k >= end) break;
        auto result = p.rules.empty.get();
        if (kept[r].has_items()) {
          Partial part = shared.partial(kept[r]);
          if (r == 0 && k == 0 && work.began_earlier) {
            store(p.closings + tile, promote<Op>(part, tile_start));
            if (Results::ARE_READ) continue;
          }
          result = p.rules.finish_partial(p.source, part, tile_start, tile_start + kept[r].begin());
        }
        p.results.set(work.first + k, result);
      }
      if (k < end) taken.load_spans(k, kept);
    }
  }

  // The first blocks start while the partition is still being made, and use that time.
  static WF_INLINE void prefetch_tile(const Params& p) {
    if (blockIdx.x < lesser<u32>(p.tiling.tiles, EARLY_BLOCKS)) {
      i64 item = p.tiling.tile_start(blockIdx.x) + threadIdx.x * ITEMS;
      if (item < p.count) p.source.prefetch_row(item, 1, 0);
    }
  }

  static WF_INLINE void reduce(const Params& p) {
    prefetch_tile(p);
    await_previous_kernel();
    reduce_tile(p);
  }

  static WF_INLINE void reduce_tile(const Params& p) {
    WF_SHARED(Shared, shared);

    // Find the tile. A helper looks it up, though most have no work.
    u32 index = blockIdx.x;
    if (blockIdx.x >= u32(p.tiling.tiles)) {
      if (load(&p.tiling.assignments[blockIdx.x].count) == 0) return;
      index = load(&p.tiling.assignments[blockIdx.x].tile);
      if (IS_GATHERED) index = lesser<u32>(index, p.tiling.tiles - 1);
    }

    // Load the tile. Loads return in order, so the assignment comes first: the offsets' loads wait for it.
    auto work = bit_cast<Assignment>(load_vector<Reuse::WRITTEN>((const Vector*)(p.tiling.assignments + blockIdx.x)));
    i64 start = p.tiling.tile_start(index);
    u32 items = u32(lesser<i64>(p.count - start, TILE));
    Tile tile = {index, items, start, ((threadIdx.x | (Partials::LOADERS - 1)) + 1) * ITEMS <= items};
    auto rows = load_tile(p, tile);
    shared.tails[threadIdx.x] = 0, shared.filled.clear();
    __syncthreads();

    // Flag the tails. Items before the first segment belong to another block, or to no segment.
    work = p.tiling.template bounded<IS_GATHERED>(work);
    Taken taken = {p.tiling.offsets.from(work.first), work.count, Offset(lesser<u64>(tile.start, Offset(~0ull)))};
    Span kept[KEPT] = {};
    if (threadIdx.x == 0 && work.begin) shared.flag_tail(work.begin);
    decltype(Partials::follow(p.source, rows)) run;
    if constexpr (IS_GATHERED) {
      // The offsets are on their way while the indices are followed.
      auto bounds = taken.load_bounds(threadIdx.x);
      if (tile.is_whole) run = Partials::follow(p.source, rows);
      taken.to_spans(bounds, kept);
      if (threadIdx.x < taken.count) flag_tails(shared, taken, kept);
    } else {
      run = Partials::follow(p.source, rows);
      if (threadIdx.x < taken.count) taken.load_spans(threadIdx.x, kept), flag_tails(shared, taken, kept);
    }
    if (tile.is_whole) shared.partials.share(run);
    __syncthreads();

    // Fold the items, and store the results.
    fold_tile(p, shared, tile, work, run);
    if (taken.count == 0) return;
    __syncthreads();
    if constexpr (SHARED_RUN > 0) store_from_items(p, shared, work, taken, index, kept);
    else store_from_accs(p, shared, work, taken, index, kept);
  }

  static WF_INLINE void fix_up(const Params& p) {
    i64 tile = i64(blockIdx.x) * FIX_UP_THREADS + threadIdx.x;
    if (tile < p.tiling.tiles) prefetch_line(p.tiling.assignments + tile);
    await_previous_kernel();
    fix_up_tile<~0u>(p, tile);
  }

  static WF_INLINE void whole(const Params& p) {
    prefetch_tile(p), p.tiling.plan_own(blockIdx.x), reduce_tile(p), fix_up_if_last(p);
  }

  static WF_INLINE void whole_kept(const Params& p) { reduce(p), fix_up_if_last(p); }

  // There must be no more tiles than threads, and a counter in the vector before `closings`.
  static WF_INLINE void fix_up_if_last(const Params& p) {
    WF_SHARED(bool, flag);
    if (p.tiling.tiles > 1 && is_last_block((u32*)((Vector*)p.closings - 1), flag))
      fix_up_tile<THREADS>(p, threadIdx.x);
  }

  // Every thread of a block calls this, each for one of at most MOST tiles.
  template <u32 MOST> static WF_INLINE void fix_up_tile(const Params& p, i64 tile) {
    i64 segment_start = 0;
    u32 length = 0;
    Assignment work = tile < p.tiling.tiles ? load(p.tiling.assignments + tile) : Assignment{};
    work = p.tiling.template bounded<IS_GATHERED>(work);
    if (work.count && work.began_earlier) {
      segment_start = p.tiling.offset(work.first);
      length = p.tiling.carries_before(tile, segment_start);
    }
    Acc acc = join_carries<Op, FIX_UP_THREADS, MOST>(p.carries + tile, length, p.closings + tile);
    if (length) p.results.set(work.first, p.rules.finish(p.source, acc, 0, segment_start));
  }
};

}  // namespace wf
