// Reduces the segments between offsets. Work is cut by item: a tile owns the segments that end in it.
//
//   plan    finds the first segment that each tile owns
//   reduce  finishes the segments that lie within one tile, and leaves two accumulators a tile for the rest
//   stitch  joins those, in order
//
// Offsets are read as unsigned and clamped, so whatever they hold no access strays.
#pragma once
#include "warpfold/arrays.cuh"
#include "warpfold/block.cuh"
#include "warpfold/operators.cuh"

namespace wf {

// A thread holds ITEMS consecutive items, and keeps the bounds of its first KEPT segments in registers.
template <class Op, class Source, class Results, class Offsets, int THREADS, int ITEMS, int KEPT, int STITCH_THREADS>
struct SegmentReduce {
  using Acc = typename Op::Acc;
  using Local = typename Op::Local;
  using Part = typename Local::Acc;
  using Offset = typename Offsets::Stored;
  static constexpr int TILE = THREADS * ITEMS;
  static_assert(TILE <= MAX_TILE && ITEMS <= 32);

  struct Params {
    Source source;
    Results results;
    Offsets offsets;
    i64 count;
    i64 segments;
    i64 skipped;  // items before tile 0: whole tiles that no segment reaches
    i64 tiles;
    i64 share;     // a power of two: a block takes at most twice this many segments
    i64 absolute;  // whether positions count from `origin` items before item 0, not from a segment's start
    i64 origin;
    i64* first_owned;  // of each tile, and `segments` last
    Acc* heads;        // of each tile: its part of a segment that began earlier and ends in it
    Acc* carries;      // of each tile: its part of a segment that ends later
    Argument<Acc> start;
    Argument<typename Op::Result> empty;

    WF_INLINE Offset offset(i64 segment) const { return load(offsets.address(segment)); }
    WF_INLINE i64 tile_start(i64 tile) const { return skipped + tile * TILE; }
    WF_INLINE i64 tile_of(u64 item) const { return lesser<u64>((greater<u64>(item, skipped) - skipped) / TILE, tiles - 1); }

    // `acc` holds positions that count from the item `zero`.
    WF_INLINE auto finish(Acc acc, i64 zero, i64 segment_start) const {
      return Op::finish(Op::combine(start.get(), Op::shift(acc, zero + (absolute ? origin : -segment_start))));
    }
  };

  static WF_INLINE void plan(const Params& p) {
    await_previous_kernel();
    i64 tile = i64(blockIdx.x) * blockDim.x + threadIdx.x;
    if (tile > p.tiles) return;
    // A bisection's answer never falls as its target rises, so even bad offsets give a plan in order.
    i64 low = tile == p.tiles ? p.segments : 0, high = tile == 0 ? 0 : p.segments;
    while (low < high) {
      i64 middle = (low + high) >> 1;
      if (p.offset(middle + 1) > u64(p.tile_start(tile))) high = middle;
      else low = middle + 1;
    }
    store(p.first_owned + tile, low);
  }

  // The part of a segment that lies in a tile, in one register.
  struct Span {
    u32 bits;
    WF_INLINE u32 begin() const { return bits & 0xffff; }
    WF_INLINE u32 end() const { return bits >> 16; }
    WF_INLINE bool has_items() const { return begin() < end(); }
  };

  static WF_INLINE u32 within_tile(Offset offset, Offset tile_start) {
    return u32(lesser<Offset>(greater(offset, tile_start) - tile_start, TILE));
  }

  struct Shared {
    // The accumulator of each segment, at its last item. A thread's row is padded, to spread rows over banks.
    Part ended[TILE + (ITEMS > 1 ? THREADS : 0)];
    // For each thread, which of its items are the last of a segment.
    u32 tails[THREADS];
    BlockStorage<Local, THREADS> block;

    static WF_INLINE u32 slot(u32 item) { return ITEMS > 1 ? item + item / ITEMS : item; }
    WF_INLINE void mark_end(u32 end) { atomicOr(tails + (end - 1) / ITEMS, 1u << (end - 1) % ITEMS); }
  };

  // Folds a thread's items, leaves each segment that ends among them in `row`, and returns the rest.
  template <class Run> static WF_INLINE Part fold_run(const Run& run, u32 tails, Part* row) {
    u32 position = threadIdx.x * ITEMS;
    Part part = Local::lift(run[0], position);
    if (tails & 1) row[0] = part;
    WF_UNROLL for (int j = 1; j < ITEMS; j++) {
      part = tails >> (j - 1) & 1 ? Local::lift(run[j], position + j) : Local::append(part, run[j], position + j);
      if (tails >> j & 1) row[j] = part;
    }
    return tails >> (ITEMS - 1) & 1 ? Local::identity() : part;
  }

  // The same for the threads at the array's end, which have fewer items or none.
  static WF_INLINE Part fold_short_run(const Params& p, i64 first, u32 tails, Part* row) {
    Part part = Local::identity();
    WF_NO_UNROLL for (int j = 0; j < ITEMS && first + j < p.count; j++) {
      part = Local::combine(part, Local::lift(p.source[first + j], threadIdx.x * ITEMS + j));
      if (tails >> j & 1) row[j] = part, part = Local::identity();
    }
    return part;
  }

  // The first `tiles` blocks take a tile each. A tile that owns very many segments (so, mostly empty ones)
  // leaves all but the first of them to later blocks, one for each `share` segments. The others exit at once.
  static WF_INLINE void reduce(const Params& p) {
    WF_SHARED(Shared, shared);
    bool is_helper = blockIdx.x >= p.tiles;
    i64 tile = blockIdx.x, first = 0;
    if (is_helper) {
      first = (blockIdx.x - p.tiles + 2) * p.share;
      tile = p.tile_of(greater<u64>(p.offset(first + 1), 1) - 1);
      if (tile != p.tile_of(greater<u64>(p.offset(first - p.share), 1) - 1)) return await_previous_kernel();
    }

    // The items do not depend on the plan, so they load while it is still being made.
    i64 tile_start = p.tile_start(tile), first_item = tile_start + threadIdx.x * ITEMS;
    bool is_whole = first_item + ITEMS <= p.count;
    decltype(p.source.template run<ITEMS>(0)) run;
    if (is_whole) run = p.source.template run<ITEMS>(first_item);
    shared.tails[threadIdx.x] = 0;
    await_previous_kernel();

    i64 owned_begin = load(p.first_owned + tile), owned_end = load(p.first_owned + tile + 1);
    i64 helped_from = (owned_begin & -p.share) + 2 * p.share;
    if (is_helper && (first < helped_from || first >= owned_end)) return;
    if (!is_helper) first = owned_begin;
    i64 end = lesser(owned_end, is_helper ? first + p.share : helped_from);
    u32 taken = u32(end - first);
    bool writes_carry = end == owned_end;

    Offset low = Offset(lesser<u64>(tile_start, Offset(~0ull)));
    auto span_of = [&](u32 k) {
      if (k >= taken) return Span{0};
      return Span{within_tile(p.offset(first + k), low) | within_tile(p.offset(first + k + 1), low) << 16};
    };
    Span kept[KEPT];
    WF_UNROLL for (int r = 0; r < KEPT; r++) kept[r] = span_of(r * THREADS + threadIdx.x);
    // Hands `visit` each segment of this thread. Those not kept are loaded KEPT at a time, to overlap.
    auto each_segment = [&](auto visit) {
      WF_UNROLL for (int r = 0; r < KEPT; r++) {
        if (r * THREADS + threadIdx.x >= taken) return;
        visit(r * THREADS + threadIdx.x, kept[r]);
      }
      WF_NO_UNROLL for (u32 k = KEPT * THREADS + threadIdx.x; k < taken; k += KEPT * THREADS) {
        Span spans[KEPT];
        WF_UNROLL for (int r = 0; r < KEPT; r++) spans[r] = span_of(k + r * THREADS);
        WF_UNROLL for (int r = 0; r < KEPT; r++) {
          if (k + r * THREADS < taken) visit(k + r * THREADS, spans[r]);
        }
      }
    };
    Offset first_offset = threadIdx.x == 0 && (taken || first == 0) ? p.offset(first) : low;
    __syncthreads();

    // Items before the first segment belong to another block, or to no segment.
    if (first_offset > low) shared.mark_end(within_tile(first_offset, low));
    bool has_head = first_offset < low;
    each_segment([&](u32, Span span) {
      if (span.has_items()) shared.mark_end(span.end());
    });
    __syncthreads();

    u32 tails = shared.tails[threadIdx.x];
    LaneMask lanes_with_tails = ballot(tails != 0);
    Part* row = shared.ended + Shared::slot(threadIdx.x * ITEMS);
    Part rest = !is_whole          ? fold_short_run(p, first_item, tails, row)
                : lanes_with_tails ? fold_run(run, tails, row)
                                   : Local::fold(run, threadIdx.x * ITEMS);
    Part before = block_carry_in(rest, lanes_with_tails, shared.block);
    if (tails) row[lowest_bit(tails)] = Local::combine(before, row[lowest_bit(tails)]);
    if (threadIdx.x == THREADS - 1 && writes_carry) {
      store(p.carries + tile, promote<Op>(tails ? rest : Local::combine(before, rest), tile_start));
    }
    if (taken == 0) return;
    __syncthreads();

    each_segment([&](u32 k, Span span) {
      auto result = p.empty.get();
      if (span.has_items()) {
        Acc acc = Op::widen(shared.ended[Shared::slot(span.end() - 1)]);
        if (k == 0 && has_head) store(p.heads + tile, Op::shift(acc, tile_start));
        else result = p.finish(acc, tile_start, tile_start + span.begin());
      }
      // A head's result is a placeholder, which keeps the warp's store whole: `stitch` replaces it.
      p.results.set(first + k, result);
    });
  }

  struct StitchShared {
    BlockStorage<Op, STITCH_THREADS> block;
    Acc total;
    u32 lengths[STITCH_THREADS];
    LaneMask longest[STITCH_THREADS / WARP];
  };

  // One thread for each tile that has a head. It folds the carries before the tile alone if they are few,
  // else with its warp, else with its block.
  static WF_INLINE void stitch(const Params& p) {
    constexpr u32 THREAD_MOST = 16, WARP_MOST = 32 * WARP;
    WF_SHARED(StitchShared, shared);

    // `reduce` let this kernel start only after the plan was complete.
    i64 tile = i64(blockIdx.x) * STITCH_THREADS + threadIdx.x, segment = 0, segment_start = 0;
    u32 length = 0;
    if (tile < p.tiles && (segment = load(p.first_owned + tile)) < load(p.first_owned + tile + 1)) {
      segment_start = p.offset(segment);
      length = u32(tile - lesser(tile, p.tile_of(segment_start)));
    }
    shared.lengths[threadIdx.x] = length;
    LaneMask longest = ballot(length > WARP_MOST);
    if (lane_id() == 0) shared.longest[warp_id()] = longest;
    __syncthreads();
    await_previous_kernel();

    const Acc* carries_end = p.carries + tile;
    Acc head = length ? load(p.heads + tile) : Op::identity();
    Acc acc = fold_share<Op, 1>(carries_end - length, length <= THREAD_MOST ? length : 0, 0);
    for (LaneMask lanes = ballot(length > THREAD_MOST) & ~longest; lanes; lanes &= lanes - 1) {
      int lane = lowest_bit(lanes);
      u32 its_length = shuffle(length, lane);
      Acc share = fold_share<Op, WARP>(carries_end + (lane - lane_id()) - its_length, its_length, lane_id());
      Acc total = shuffle(warp_reduce<Op>(share), 0);
      if (lane == lane_id()) acc = total;
    }
    WF_NO_UNROLL for (int warp = 0; warp < STITCH_THREADS / WARP; warp++) {
      for (LaneMask lanes = shared.longest[warp]; lanes; lanes &= lanes - 1) {
        int thread = warp * WARP + lowest_bit(lanes);
        u32 its_length = shared.lengths[thread];
        const Acc* its_carries = carries_end + (thread - int(threadIdx.x)) - its_length;
        Acc total = block_reduce(fold_share<Op, STITCH_THREADS>(its_carries, its_length, threadIdx.x), shared.block);
        if (threadIdx.x == 0) shared.total = total;
        __syncthreads();
        if (thread == int(threadIdx.x)) acc = shared.total;
      }
    }
    if (length) p.results.set(segment, p.finish(Op::combine(acc, head), 0, segment_start));
  }
};

}  // namespace wf
