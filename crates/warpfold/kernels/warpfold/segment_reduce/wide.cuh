// A segmented reduction of wide items, [items, width], over the partition of `partition.cuh`. A block takes one tile of
// items and one band of columns. Its threads lie in ranks: each walks down a stretch of the tile, with the accumulators
// of RUN neighbouring columns, so that loads are coalesced across the band.
//
//   plan     finds the segments that each block of `reduce` takes
//   reduce   finishes the segments within one tile, and leaves a carry and a closing partial for each tile and column
//   group    totals the carries of each GROUP tiles that one segment covers
//   fix_up   combines carries, groups and closing partials, in order (see `fix_up.cuh`)
//   whole    does all four in one launch, for a few tiles
//
// With GROUP = 4, a segment from tile 2 to tile 13 is carries 2 and 3, groups 4..7 and 8..11, carry 12, and closing 13.
#pragma once
#include "warpfold/block/fold.cuh"
#include "warpfold/block/last.cuh"
#include "warpfold/ops/lanewise.cuh"
#include "warpfold/segment_reduce/partition.cuh"

namespace wf {

// Policy:
//   THREADS   the threads of a block
//   TILE      the items of a tile
//   RUN       the neighbouring columns of a thread of `reduce`
//   ROWS      the items from which a thread loads its run in each step; times the width, they fit a u32
//   GROUP     the tiles whose carries `group` totals
//   STRAND    the neighbouring columns of a thread of `group` or `fix_up`
//   TEAM      the neighbouring lanes that share the carries of one strand
template <class Op, class Source, class Results, class Offsets, class Policy> struct WideSegmentReduce : Policy {
  using Policy::THREADS, Policy::TILE, Policy::RUN, Policy::ROWS, Policy::GROUP, Policy::STRAND, Policy::TEAM;
  using Acc = typename Op::Acc;
  using Local = typename Op::Local;
  using Partial = typename Local::Acc;
  using Strands = Lanewise<Op, STRAND>;
  using Strand = typename Strands::Acc;
  static constexpr bool IS_GATHERED = Source::ROW_REUSE == Reuse::GATHERED;
  static constexpr bool IS_PLAIN = is_same<decltype(Source{}.row(0, 0)), RowOf<Source>>;

  struct Params {
    Source source;
    Results results;
    Tiling<Offsets, TILE> tiling;
    SegmentRules<Op> rules;
    i64 count;  // of items
    // The closing partials, carries and totals of groups. Their rows are padded to whole runs.
    Strand* closings;
    Strand* carries;
    Strand* groups;
    i64 band_runs;  // the threads across a band
    i64 width;
    Divisor strands, bands;
  };

  static WF_INLINE void plan(const Params& p) { p.tiling.plan(); }

  // Marks the end of the items that belong to another block, or to no segment.
  static constexpr u32 FOREIGN = ~0u;

  // The most rests of earlier ranks that a thread combines one after another.
  static constexpr int MOST_RESTS = 20;

  struct Shared {
    // For each item, 1 more than the index of the block's segment that it ends, or else 0.
    u32 ends[TILE];
    // A bit for each of those that is not 0. Ranks read these with no bank conflicts.
    u32 tails[TILE / 32 + 1];
    u32 has_empty;
    Partial rests[THREADS * RUN];
    bool has_end[THREADS];

    // Only bad offsets end two segments at one item.
    WF_INLINE void mark(u32 item, u32 as) { atomicMax(ends + item, as), atomicOr(tails + item / 32, 1u << item % 32); }
  };

  // What one thread knows as it walks.
  struct Walker {
    const Params& p;
    i64 first_segment, tile_start, column;
    u32 columns;  // of its run that lie within the width

    Partial open[RUN];
    // The thread's first segment may have begun in an earlier rank, so its partial waits for the earlier ranks.
    Partial waiting[RUN];
    u32 waiting_mark, begin;

    // Sets `result(j)` for each of its columns of the block's segment `k`.
    template <class Result> WF_INLINE void set_results(u32 k, Result result) const {
      i64 first = (first_segment + k) * p.width + column;
      if constexpr (RUN > 1 && sizeof(Partial) <= 8 && !Results::ARE_READ) {
        if (p.width % RUN == 0) {
          typename Op::Result results[RUN];
          WF_UNROLL for (int j = 0; j < RUN; j++) results[j] = result(j);
          return p.results.set_run(first, results, RUN);
        }
      }
      WF_UNROLL for (int j = 0; j < RUN; j++) {
        if (j < columns) p.results.set(first + j, result(j));
      }
    }

    WF_INLINE void finish(u32 mark, const Partial (&parts)[RUN], i64 start) const {
      set_results(mark - 1, [&](int j) { return p.rules.finish_partial(p.source, parts[j], tile_start, start); });
    }

    template <class Run> WF_INLINE void take(const Run& run, u32 item, u32 mark) {
      WF_UNROLL for (int j = 0; j < RUN; j++) open[j] = Local::extend(open[j], run[j], item);
      if (mark == 0) return;
      if (waiting_mark == 0) {
        waiting_mark = mark;
        WF_UNROLL for (int j = 0; j < RUN; j++) waiting[j] = open[j];
      } else if (mark != FOREIGN) {
        finish(mark, open, tile_start + begin);
      }
      WF_UNROLL for (Partial& part : open) part = Local::identity();
      begin = item + 1;
    }

    // Where no segment ends, each column is folded as a run, which costs some operators far less.
    template <class Run> WF_INLINE void take_all(const Run (&runs)[ROWS], u32 item) {
      decltype(runs[0].settled()) ready[ROWS];
      WF_UNROLL for (int r = 0; r < ROWS; r++) ready[r] = runs[r].settled();
      WF_UNROLL for (int j = 0; j < RUN; j++) {
        auto column = Loose<typename Op::Item, ROWS>::from([&](int r) { return ready[r][j]; });
        open[j] = Local::combine(open[j], Local::fold(column, item));
      }
    }

    // Starts to load the runs of the first `count` of ROWS items.
    template <class Run> WF_INLINE void load_runs(u32 item, u32 count, Run (&runs)[ROWS]) const {
      decltype(p.source.row(0, 0)) rows[ROWS];
      WF_UNROLL for (int r = 0; r < ROWS; r++) {
        u32 apart = IS_PLAIN ? 0 : IS_GATHERED ? lesser<u32>(r, count - 1) : r;
        rows[r] = p.source.row(tile_start + item + apart, p.width);
      }
      // Plain rows are reached from the first, which spares each a multiplication of 64 bits.
      WF_UNROLL for (int r = 0; r < ROWS; r++) {
        i64 apart = IS_PLAIN ? r * u32(p.width) : 0;
        if (r < count) runs[r] = rows[r].template run<RUN, Source::ROW_REUSE>(column + apart);
      }
    }

    template <class Run> WF_INLINE void take_each(Run (&runs)[ROWS], u32 item, u32 count, u32 tails, const u32* ends) {
      if constexpr (sizeof(Acc) > 16) {
        // Finishing takes much code, so one copy of it serves all, and the runs move up.
        WF_NO_UNROLL for (u32 end = item + count; item < end; item++, tails >>= 1) {
          take(runs[0].settled(), item, tails & 1 ? ends[item] : 0);
          WF_UNROLL for (int r = 1; r < ROWS; r++) runs[r - 1] = runs[r];
        }
      } else {
        WF_UNROLL for (int r = 0; r < ROWS; r++) {
          if (r < count) take(runs[r].settled(), item + r, tails >> r & 1 ? ends[item + r] : 0);
        }
      }
    }

    WF_INLINE void walk(u32 item, u32 end, const Shared& shared) {
      i64 width = p.width;
      const u32* ends = shared.ends;
      // Only in the last item can a run pass the array's end. The runs of gathered items divide their width.
      bool is_cut = item < end && columns < RUN && tile_start + end == p.count;
      end -= is_cut;
      WF_NO_UNROLL while (item < end) {
        u32 count = lesser<u32>(end - item, ROWS);
        decltype(p.source.row(0, 0).template run<RUN, Source::ROW_REUSE>(0)) runs[ROWS];
        // A whole step needs no test for each load.
        if (count == ROWS) load_runs(item, ROWS, runs);
        else load_runs(item, count, runs);
        u32 tails = funnel(shared.tails[item / 32], shared.tails[item / 32 + 1], item % 32) % (1u << ROWS);
        if (ROWS > 1 && count == ROWS && !tails) take_all(runs, item);
        else take_each(runs, item, count, tails, ends);
        item += count;
      }
      if (!is_cut) return;
      // The spare columns, whose results nobody reads, start afresh with a real item.
      typename Op::Item last[RUN];
      WF_UNROLL for (int j = 0; j < RUN; j++) {
        if (j >= columns) open[j] = Local::identity();
        last[j] = p.source.row(tile_start + item, width)[column + lesser<u32>(j, columns - 1)];
      }
      take(last, item, ends[item]);
    }
  };

  static WF_INLINE void reduce(const Params& p) { reduce_tile<false>(p); }

  template <bool PLANS> static WF_INLINE void reduce_tile(const Params& p) {
    WF_SHARED(Shared, shared);
    WF_NO_UNROLL for (u32 item = threadIdx.x; item < TILE; item += THREADS) shared.ends[item] = 0;
    WF_NO_UNROLL for (u32 word = threadIdx.x; word <= TILE / 32; word += THREADS) shared.tails[word] = 0;
    if (threadIdx.x == 0) shared.has_empty = 0;
    i64 block = p.bands.quotient(blockIdx.x), width = p.width;
    u32 across = p.band_runs, ranks = THREADS / across, rank = threadIdx.x / across, each = (TILE + ranks - 1) / ranks;
    i64 column = ((blockIdx.x - block * p.bands.value) * across + threadIdx.x % across) * RUN;
    bool is_active = rank < ranks && column < width;
    // The first items arrive while the partition is read and the ends are marked.
    WF_UNROLL for (int r = 0; r < ROWS; r++) {
      i64 item = p.tiling.tile_start(block) + rank * each + r;
      if (is_active && block < p.tiling.tiles && item < p.count) p.source.prefetch_row(item, width, column);
    }
    if constexpr (PLANS) p.tiling.plan_own(block);
    else await_previous_kernel();

    Assignment work = load(p.tiling.assignments + block);
    if (block >= p.tiling.tiles && work.count == 0) return;
    i64 tile_start = p.tiling.tile_start(work.tile);
    u32 in_tile = u32(lesser<i64>(p.count - tile_start, TILE)), first_item = lesser(rank * each, in_tile);
    auto bound = [&](u32 k) {
      return u32(lesser<u64>(greater<u64>(p.tiling.offset(work.first + k), tile_start) - tile_start, TILE));
    };
    __syncthreads();

    if (threadIdx.x == 0 && work.begin) shared.mark(work.begin - 1, FOREIGN);
    WF_NO_UNROLL for (u32 k = threadIdx.x; k < work.count; k += THREADS) {
      if (u32 begin = bound(k), end = bound(k + 1); begin < end) shared.mark(end - 1, k + 1);
      else atomicOr(&shared.has_empty, 1u);
    }
    __syncthreads();

    Walker walker = {p, i64(work.first), tile_start, column, is_active ? u32(lesser<i64>(width - column, RUN)) : 0};
    WF_UNROLL for (Partial& part : walker.open) part = Local::identity();
    if (is_active) walker.walk(first_item, lesser(first_item + each, in_tile), shared);
    WF_UNROLL for (int j = 0; j < RUN; j++) shared.rests[j * THREADS + threadIdx.x] = walker.open[j];
    shared.has_end[threadIdx.x] = walker.waiting_mark;
    __syncthreads();

    // With many ranks, each thread's rest first takes in earlier ones by doubling, until it spans `apart` threads.
    int apart = across;
    WF_NO_UNROLL for (; apart * MOST_RESTS < THREADS; apart *= 2) {
      bool is_open = !shared.has_end[threadIdx.x] && int(threadIdx.x) >= apart, has_end = false;
      Partial rests[RUN];
      if (is_open) {
        has_end = shared.has_end[threadIdx.x - apart];
        WF_UNROLL for (int j = 0; j < RUN; j++) {
          rests[j] =
              Local::combine(shared.rests[j * THREADS + threadIdx.x - apart], shared.rests[j * THREADS + threadIdx.x]);
        }
      }
      __syncthreads();
      if (is_open) {
        shared.has_end[threadIdx.x] = has_end;
        WF_UNROLL for (int j = 0; j < RUN; j++) shared.rests[j * THREADS + threadIdx.x] = rests[j];
      }
      __syncthreads();
    }
    if (!is_active) return;

    // Puts before `parts` what earlier ranks left open.
    auto complete = [&](Partial(&parts)[RUN]) {
      WF_NO_UNROLL for (int thread = threadIdx.x - across; thread >= 0; thread -= apart) {
        WF_UNROLL for (int j = 0; j < RUN; j++) {
          if (j < walker.columns) parts[j] = Local::combine(shared.rests[j * THREADS + thread], parts[j]);
        }
        if (shared.has_end[thread]) break;
      }
    };
    auto leave = [&](Strand* strands, const Partial(&parts)[RUN]) {
      Acc* accs = (Acc*)(strands + work.tile * p.strands.value) + column;
      WF_UNROLL for (int j = 0; j < RUN; j++)
          store(accs + j, j < walker.columns ? promote<Op>(parts[j], tile_start) : Op::identity());
    };
    if (u32 mark = walker.waiting_mark; mark && mark != FOREIGN) {
      complete(walker.waiting);
      if (mark == 1 && work.began_earlier) leave(p.closings, walker.waiting);
      else walker.finish(mark, walker.waiting, p.tiling.offset(work.first + mark - 1));
    }
    if (rank == ranks - 1 && work.writes_carry) {
      if (!walker.waiting_mark) complete(walker.open);
      leave(p.carries, walker.open);
    }
    if (!shared.has_empty) return;
    WF_NO_UNROLL for (u32 k = rank; k < work.count; k += ranks) {
      if (bound(k) >= bound(k + 1)) walker.set_results(k, [&](int) { return p.rules.empty.get(); });
    }
  }

  static WF_INLINE void group(const Params& p) {
    await_previous_kernel();
    group_strand(p, i64(blockIdx.x) * THREADS + threadIdx.x);
  }

  static WF_INLINE void fix_up(const Params& p) {
    await_previous_kernel();
    fix_up_strand(p, i64(blockIdx.x) * THREADS + threadIdx.x);
  }

  // There must be a counter in the vector before `closings`.
  static WF_INLINE void whole(const Params& p) {
    reduce_tile<true>(p);
    WF_SHARED(bool, flag);
    if (p.tiling.tiles == 1 || !is_last_block((u32*)((Vector*)p.closings - 1), flag)) return;
    u32 threads = p.tiling.tiles * p.strands.value * TEAM;
    WF_NO_UNROLL for (u32 first = 0; first < threads / GROUP; first += THREADS) group_strand(p, first + threadIdx.x);
    __syncthreads();
    WF_NO_UNROLL for (u32 first = 0; first < threads; first += THREADS) fix_up_strand(p, first + threadIdx.x);
  }

  // Gives the first lane of a team the total of `count` strands, of which `fold(begin, end)` folds some. One chain
  // through them all would take longer than the reduction does. Every lane of the warp must call this.
  template <class Fold> static WF_INLINE Strand fold_in_team(u32 count, Fold fold) {
    u32 member = threadIdx.x % TEAM, each = greater<u32>((count + TEAM - 1) / TEAM, GROUP / 16);
    Strand acc = fold(lesser(member * each, count), lesser((member + 1) * each, count));
    WF_NO_UNROLL for (u32 apart = 1; apart < TEAM && ballot(apart * each < count); apart *= 2) {
      Strand later = shuffle_down(acc, apart);
      if (member % (2 * apart) == 0 && (member + apart) * each < count) acc = Strands::combine(acc, later);
    }
    return acc;
  }

  // There is a team for each group but the last, and each strand.
  static WF_INLINE void group_strand(const Params& p, i64 thread) {
    i64 index = thread / TEAM, group = p.strands.quotient(index), pitch = p.strands.value;
    bool is_covered = (group + 1) * GROUP < p.tiling.tiles;
    if (is_covered) {
      Assignment first = load(p.tiling.assignments + group * GROUP),
                 next = load(p.tiling.assignments + (group + 1) * GROUP);
      is_covered = first.first == next.first && first.began_earlier;
    }
    Strand total = fold_in_team(is_covered ? GROUP : 0, [&](u32 begin, u32 end) {
      return fold_strided<Strands>(p.carries + index + (group * (GROUP - 1) + begin) * pitch, end - begin, pitch);
    });
    if (is_covered && thread % TEAM == 0) store(p.groups + index, total);
  }

  // There is a team for each tile and strand.
  static WF_INLINE void fix_up_strand(const Params& p, i64 thread) {
    i64 index = thread / TEAM, tile = p.strands.quotient(index), pitch = p.strands.value, strand = index - tile * pitch;
    Assignment work = tile < p.tiling.tiles ? load(p.tiling.assignments + tile) : Assignment{};
    bool closes = work.count && work.began_earlier;
    i64 segment_start = closes ? p.tiling.offset(work.first) : 0;

    // Carries up to the first whole group after the segment's start, then whole groups, then carries again.
    i64 from = closes ? tile - p.tiling.carries_before(tile, segment_start) : tile;
    i64 grouped = lesser(tile, (from / GROUP + 1) * GROUP), groups = (tile - grouped) / GROUP;
    u32 near = grouped - from, far = near + groups, count = far + (tile - grouped) % GROUP;
    Strand acc = fold_in_team(count, [&](u32 at, u32 end) {
      Strand own = Strands::identity();
      WF_NO_UNROLL while (at < end) {
        u32 stop = lesser(end, at < near ? near : at < far ? far : count);
        const Strand* accs = at < near  ? p.carries + (from + at) * pitch
                             : at < far ? p.groups + (grouped / GROUP + (at - near)) * pitch
                                        : p.carries + (tile - (count - at)) * pitch;
        own = Strands::combine(own, fold_strided<Strands>(accs + strand, stop - at, pitch)), at = stop;
      }
      return own;
    });
    if (!closes || thread % TEAM) return;

    acc = Strands::combine(acc, load(p.closings + index));
    WF_UNROLL for (int j = 0; j < STRAND; j++) {
      i64 column = strand * STRAND + j;
      if (column < p.width)
        p.results.set(work.first * p.width + column, p.rules.finish(p.source, acc.lanes[j], 0, segment_start));
    }
  }
};

}  // namespace wf
