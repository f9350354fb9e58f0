// Sliding windows down the columns of [rows, width] items, for any operator, by the two scans of van Herk (1992) and of
// Gil and Werman (1993). Nothing is subtracted, and an item costs the same whatever the window.
//
// A team of threads takes a block of results, which is no longer than the window. Each of their windows is a suffix of
// the rows that leave, then the middle that all of them hold, and then a prefix of the rows that enter. With a window
// of 4 and blocks of 3, the results at e, f and g are:
//
//   leaving a b c   middle d   entering e f g        (b c) d (e)    (c) d (e f)    () d (e f g)
//
// A thread scans its own ROWS of either side, and the team's scans give it the rest. A far window's middle holds whole
// tiles, which two launches prepare:
//
//   total   folds each tile, and the end of it with which a middle starts
//   scan    if a middle holds many tiles, scans their totals both ways, in groups of so many
//   slide   gives the results
#pragma once
#include "warpfold/block/stage.cuh"
#include "warpfold/block/teams.cuh"
#include "warpfold/ops/operators.cuh"
#include "warpfold/segments/head_bits.cuh"

namespace wf {

// The fold of some rows from their last head on, and the row of that head, or -1.
template <class Op, class Row> struct Clipped {
  struct Acc {
    typename Op::Acc acc;
    Row head;
  };

  static WF_INLINE Acc identity() { return {Op::identity(), -1}; }
  static WF_INLINE bool is_sealed(const Acc&) { return false; }
  static WF_INLINE Acc combine(Acc left, Acc right) {
    return right.head >= 0 ? right : Acc{Op::combine(left.acc, right.acc), left.head};
  }
};

// The sums of some items' distances from a pivot, and of their squares.
struct PowerSums {
  struct Acc {
    f64 sum, squares;
    WF_INLINE Acc with(f64 apart) const { return {sum + apart, multiply_add(apart, apart, squares)}; }
  };

  static WF_INLINE Acc identity() { return {}; }
  static WF_INLINE bool is_sealed(const Acc&) { return false; }
  static WF_INLINE Acc combine(Acc left, Acc right) { return {left.sum + right.sum, left.squares + right.squares}; }
};

// Policy:
//   THREADS      the threads of a block
//   ACROSS       the threads across a band of columns, a power of two
//   TEAM         the ranks of a team, a power of two
//   ROWS         the rows of a thread in a block of results. It is odd, so that threads read different banks
//   WINDOW       0, or a window so short that each result is simply folded
//   RUN, OUT     0, or if rows are so narrow that they pass through shared memory, the items of a load and of a store
//   HALO         the most rows before the tile that shared memory holds
//   IS_FAR       whether the middle comes from the totals of tiles
//   IS_ORDERED   whether positions are to be looked up in `order`
//   HAS_START    whether `start` is any other than the identity
//   COUNT_END    0, or where in an accumulator its count of the items that are present ends
template <class Op, class Source, class Results, class Heads, class Order, class Policy> struct Rolling : Policy {
  using Policy::HALO, Policy::IS_FAR, Policy::IS_ORDERED, Policy::COUNT_END;
  using Policy::THREADS, Policy::ACROSS, Policy::TEAM, Policy::ROWS, Policy::WINDOW, Policy::RUN, Policy::OUT;
  static constexpr int RANKS = THREADS / ACROSS, TILE = RANKS * ROWS, BLOCK = TEAM * ROWS;
  static constexpr bool IS_STAGED = RUN > 0;
  static constexpr bool SLIDES_SUMS = Op::COMES_FROM_SUMS && Heads::ARE_EVEN && !IS_FAR && WINDOW == 0;
  enum { EARLIER, MIDDLE, LATER };

  using Item = typename Op::Item;
  using Result = typename Op::Result;
  // A near window fits a tile's operator, and its rows count from the first that leaves.
  using Work = Choose<IS_FAR, Op, typename Op::Local>;
  using Row = Choose<IS_FAR, i64, i32>;
  using Acc = typename Work::Acc;
  using Clip = Clipped<Work, Row>;
  using Part = typename Clip::Acc;
  using Scan = TeamScan<Clip, THREADS, ACROSS, TEAM>;

  struct Params {
    Source source;
    Results results;
    Heads heads;
    Order order;
    i64 window, least;  // `least` items must be present
    i64 width, tiles;
    Divisor bands;
    // A far middle is the last `rest` rows of one tile, and then `whole` tiles. Each list is [width, tiles].
    i64 whole, rest;
    Part *totals, *ends, *prefixes, *suffixes;  // the last two are null unless `scan` was launched
    Argument<typename Op::Acc> start;
    Argument<Result> empty;
  };

  // With the spare items that `stage_items` needs.
  static constexpr int STAGED = IS_STAGED ? (TILE * ACROSS + 3 * RUN - 1) / greater(RUN, 1) * RUN : 1;

  struct Shared {
    union {
      alignas(16) Item items[IS_STAGED ? STAGED + (IS_FAR ? STAGED : HALO * ACROSS) : 1];
      alignas(16) Result results[IS_STAGED ? TILE * ACROSS + 2 * OUT : 1];
    };
    union {
      Scan scans[3];
      TeamScan<PowerSums, THREADS, ACROSS, SLIDES_SUMS ? TEAM : 1> sums[3];
    };
  };

  // The items of a thread's rows.
  using Own = Loose<Item, ROWS>;

  static WF_INLINE Acc lift(Item item, Row row) {
    if constexpr (IS_FAR) return Work::shift(Work::lift(item, 0), row);
    else return Work::lift(item, row);
  }
  static WF_INLINE Acc append(Acc acc, Item item, Row row) {
    if constexpr (IS_FAR) return Work::combine(acc, lift(item, row));
    else return Work::extend(acc, item, row);
  }
  static WF_INLINE Acc prepend(Item item, Row row, Acc acc) {
    if constexpr (Work::COMMUTES) return append(acc, item, row);
    else return Work::combine(lift(item, row), acc);
  }

  // The fold of a thread's rows from `row` on, less the first `skipped`.
  static WF_INLINE Part fold_own(const Own& items, Row row, u32 heads, int skipped = 0) {
    if (Work::FOLDS_LONG_RUNS && !heads && skipped <= 0) return {Work::fold(items, 0), -1};
    int from = heads ? highest_bit(heads) : -1;
    Part part = {Work::identity(), from >= greater(skipped, 0) ? row + from : -1};
    WF_UNROLL for (int j = 0; j < ROWS; j++) {
      if (j >= greater(from, skipped)) part.acc = append(part.acc, items[j], row + j);
    }
    return part;
  }

  // One column of some rows.
  struct Column {
    const Params& p;
    i64 tile, column, width;
    i64 origin;  // the row from which a `Row` counts
    // If they are staged: the place of the item of row `first`.
    const Item* items = nullptr;
    Row first = 0;

    WF_INLINE explicit Column(const Params& of) : p(of) {
      tile = ACROSS > 1 ? p.bands.quotient(blockIdx.x) : blockIdx.x, width = ACROSS > 1 ? p.width : 1;
      column = ACROSS > 1 ? (blockIdx.x - tile * p.bands.value) * ACROSS + threadIdx.x % ACROSS : 0;
      origin = IS_FAR ? 0 : tile * TILE - p.window;
    }

    // Every thread calls this, and a barrier must follow.
    WF_INLINE void stage(i64 begin, i64 end, Item* to) {
      if constexpr (IS_STAGED) {
        constexpr int RUNS = lesser((ROWS + (IS_FAR ? 0 : HALO / RANKS)) / RUN + 1, 6);
        items = stage_items<THREADS, RUN, RUNS>(p.source, p.heads.rows * width, begin * width, end * width, to);
        items += lesser(column, width - 1), first = Row(begin - origin);
      }
    }

    // A row that does not exist gives anything, which a head cuts off.
    WF_INLINE Item operator[](Row row) const {
      if constexpr (IS_STAGED) return items[int(row - first) * int(width)];
      return p.source[lesser(greater<i64>(origin + row, 0), p.heads.rows - 1) * width + lesser(column, width - 1)];
    }

    WF_INLINE u32 heads(Row row, int count) const { return p.heads.from(origin + row) & ~0u >> (32 - count); }

    WF_INLINE Own own(Row row) const {
      return Own::from([&](int j) { return (*this)[row + j]; });
    }

    WF_INLINE Part fold(Row begin, Row end) const {
      Part part = Clip::identity();
      WF_NO_UNROLL while (begin < end) {
        Row stop = lesser<Row>(begin + 32, end);
        if (u32 own = heads(begin, stop - begin)) begin += highest_bit(own), part = {Work::identity(), begin};
        WF_NO_UNROLL for (; begin < stop; begin++) part.acc = append(part.acc, (*this)[begin], begin);
      }
      return part;
    }
  };

  static WF_INLINE int own_rank() { return threadIdx.x / ACROSS % TEAM; }

  static WF_INLINE int clamped_rows(i64 count) { return int(lesser<i64>(greater<i64>(count, 0), ROWS)); }

  // The fold of some parts in global memory.
  static WF_INLINE Part fold_parts(const Part* parts, i64 begin, i64 end) {
    Part part = Clip::identity();
    WF_NO_UNROLL for (i64 at = greater<i64>(begin, 0); at < end; at++) part = Clip::combine(part, load(parts + at));
    return part;
  }

  // The thread's share of the middle of the block that starts at `row`.
  static WF_INLINE Part share_of_middle(const Params& p, const Column& items, Row row) {
    if constexpr (!IS_FAR) {
      Row length = Row(p.window) - BLOCK, each = (length + TEAM - 1) / TEAM | 1,
          begin = row - length + own_rank() * each;
      return items.fold(begin, lesser(begin + each, row));
    } else {
      i64 at = lesser(items.column, items.width - 1) * p.tiles, from = items.tile - p.whole;
      Part part = own_rank() == 0 && from > 0 ? load(p.ends + at + from - 1) : Clip::identity();
      if (!p.prefixes) {
        i64 each = (p.whole + TEAM - 1) / TEAM, begin = from + own_rank() * each;
        return Clip::combine(part, fold_parts(p.totals + at, begin, lesser(begin + each, items.tile)));
      }
      if (own_rank() > 0 || items.tile == 0) return part;
      if (from > 0 && from % p.whole) part = Clip::combine(part, load(p.suffixes + at + from));
      return Clip::combine(part, load(p.prefixes + at + items.tile - 1));
    }
  }

  static WF_INLINE Result finish(const Params& p, Acc part, i64 origin) {
    if constexpr (Op::FINISHES_LOCALLY && !IS_FAR && !Policy::HAS_START) {
      return Op::finish_locally(part);
    } else {
      typename Op::Acc acc;
      if constexpr (IS_FAR) acc = part;
      else acc = promote<Op>(part, origin);
      acc = Op::relocate(acc, [&](u64 row) -> u64 {
        row = lesser<u64>(row, p.heads.rows - 1);
        if constexpr (IS_ORDERED) return load(p.order.address(row));
        else if constexpr (Heads::ARE_EVEN) return row - p.heads.start_of(row);
        else return row;
      });
      if constexpr (COUNT_END > 0) {
        if (get<u64, COUNT_END - 8>(acc) < u64(p.least)) return p.empty.get();
      }
      return Op::finish(Op::combine(p.start.get(), acc));
    }
  }

  // The results of the thread's rows, from `row` on.
  static WF_INLINE void slide_block(const Params& p, Shared& shared, const Column& leaving, const Column& entering,
                                    Row row, Result* results) {
    // Fold the rows that leave, from the last. Each suffix leaves out its own row.
    Row left = row - Row(p.window);
    u32 left_heads = leaving.heads(left, ROWS), heads = entering.heads(row, ROWS);
    int from = left_heads ? highest_bit(left_heads) : 0;
    Own lefts = leaving.own(left), items = entering.own(row);
    Acc suffixes[ROWS];
    Part later = {Work::identity(), left_heads ? left + from : -1};
    WF_UNROLL for (int j = ROWS - 1; j >= 0; j--) {
      suffixes[j] = later.acc;
      if (j >= from) later.acc = j == ROWS - 1 ? lift(lefts[j], left + j) : prepend(lefts[j], left + j, later.acc);
    }
    Row head = later.head;

    // Find all that lies between those rows and the thread's own.
    Part between = share_of_middle(p, entering, row - own_rank() * ROWS);
    if constexpr (TEAM > 1) {
      later = shared.scans[LATER].template start_scan<true>(later), between = shared.scans[MIDDLE].start_fold(between);
      Part earlier = shared.scans[EARLIER].template start_scan<false>(fold_own(items, row, heads));
      if (Scan::MEETS) __syncthreads();
      between =
          Clip::combine(shared.scans[LATER].template end_scan<true>(later), shared.scans[MIDDLE].end_fold(between));
      between = Clip::combine(between, shared.scans[EARLIER].template end_scan<false>(earlier));
    }

    // Take in the rows that enter. `full` is the first of them that has enough items before it.
    RowRange covered = p.heads.covered();
    head = greater(head, between.head);
    int full = head < 0 ? 0 : clamped_rows(head + p.least - 1 - row), after_head = clamped_rows(p.least - 1);
    int begin = clamped_rows(covered.begin - entering.origin - row),
        end = clamped_rows(covered.end - entering.origin - row);
    bool is_cut = between.head >= 0;
    Acc acc = between.acc;
    // Far from any head, no row needs a test.
    if (!(heads | is_cut | full | begin) && end == ROWS) {
      WF_UNROLL for (int j = 0; j < ROWS; j++) {
        acc = j > 0 && !IS_FAR ? Work::append(acc, items[j], row + j) : append(acc, items[j], row + j);
        results[j] = finish(p, j == ROWS - 1 ? acc : Work::combine(suffixes[j], acc), entering.origin);
      }
      return;
    }
    WF_UNROLL for (int j = 0; j < ROWS; j++) {
      if (heads >> j & 1) acc = Work::identity(), is_cut = true, full = j + after_head;
      acc = append(acc, items[j], row + j);
      Result result = finish(p, is_cut || j == ROWS - 1 ? acc : Work::combine(suffixes[j], acc), entering.origin);
      results[j] = j >= full && (Heads::ARE_EVEN || (j >= begin && j < end)) ? result : p.empty.get();
    }
  }

  // As `slide_block`, for a variance far from any head. Every window of a block holds the block's first row. With that
  // as the pivot, plain sums take the place of Welford's updates and Chan's joins, and of their divisions.
  static WF_INLINE void slide_sums(const Params& p, Shared& shared, const Column& column, Row row, Result* results) {
    Row first = row - own_rank() * ROWS, window = Row(p.window);
    f64 pivot = cast<f64>(column[first]);
    auto apart = [&](Row at) { return cast<f64>(column[at]) - pivot; };
    PowerSums::Acc earlier = {}, between = {}, later = {}, suffixes[ROWS];
    WF_NO_UNROLL for (Row at = first - window + BLOCK + own_rank(); at < first; at += TEAM) between =
        between.with(apart(at));
    WF_UNROLL for (int j = 0; j < ROWS && TEAM > 1; j++) earlier = earlier.with(apart(row + j));
    earlier = shared.sums[EARLIER].template start_scan<false>(earlier),
    between = shared.sums[MIDDLE].start_fold(between);
    WF_UNROLL for (int j = ROWS - 1; j >= 0; j--) suffixes[j] = later, later = later.with(apart(row - window + j));
    later = shared.sums[LATER].template start_scan<true>(later);
    if (Scan::MEETS) __syncthreads();
    between =
        PowerSums::combine(shared.sums[LATER].template end_scan<true>(later), shared.sums[MIDDLE].end_fold(between));
    between = PowerSums::combine(between, shared.sums[EARLIER].template end_scan<false>(earlier));
    WF_UNROLL for (int j = 0; j < ROWS; j++) {
      between = between.with(apart(row + j));
      auto [sum, squares] = PowerSums::combine(suffixes[j], between);
      results[j] = Op::finish(Op::of_sums(pivot, sum, squares, window));
    }
  }

  // As `slide_block`, for a WINDOW.
  static WF_INLINE void fold_windows(const Params& p, const Column& column, Row row, Result* results) {
    Row first = row - (WINDOW - 1);
    auto items = Loose<Item, ROWS + WINDOW - 1>::from([&](int j) { return column[first + j]; });
    u32 heads = column.heads(first, ROWS + WINDOW - 1);
    RowRange covered = p.heads.covered();
    int begin = clamped_rows(covered.begin - column.origin - row),
        end = clamped_rows(covered.end - column.origin - row);
    if (!(heads | begin) && end == ROWS && p.least <= WINDOW) {
      WF_UNROLL for (int j = 0; j < ROWS; j++) {
        auto window = Loose<Item, WINDOW>::from([&](int k) { return items[j + k]; });
        results[j] = finish(p, Work::fold(window, first + j), column.origin);
      }
      return;
    }
    WF_UNROLL for (int j = 0; j < ROWS; j++) {
      int from = highest_bit((heads >> j | 1) & ((1u << WINDOW) - 1));
      Acc acc = Work::identity();
      WF_UNROLL for (int k = 0; k < WINDOW; k++) {
        if (k >= from) acc = append(acc, items[j + k], first + j + k);
      }
      results[j] = WINDOW - from >= p.least && j >= begin && j < end ? finish(p, acc, column.origin) : p.empty.get();
    }
  }

  static WF_INLINE void slide(const Params& p) {
    WF_SHARED(Shared, shared);
    await_previous_kernel();
    Column entering(p);
    i64 begin = entering.tile * TILE, end = lesser(begin + TILE, p.heads.rows), width = entering.width;
    entering.stage(IS_FAR ? begin : begin - p.window, end, shared.items);
    Column leaving = entering;
    if (IS_FAR) leaving.stage(begin - p.window, begin - p.window + TILE, shared.items + STAGED);
    if (IS_STAGED) __syncthreads();

    int own = threadIdx.x / ACROSS * ROWS, count = entering.column < width ? int(end - begin) - own : 0;
    Result results[ROWS];
    Row row = Row(begin - entering.origin) + own;
    if constexpr (WINDOW > 0) {
      fold_windows(p, entering, row, results);
    } else if constexpr (SLIDES_SUMS) {
      RowRange segment = p.heads.around(begin);
      if (segment.begin <= begin - p.window && begin + TILE <= segment.end)
        slide_sums(p, shared, entering, row, results);
      else slide_block(p, shared, leaving, entering, row, results);
    } else {
      slide_block(p, shared, leaving, entering, row, results);
    }

    if constexpr (IS_STAGED) {
      Result* staged = shared.results + (begin * width & (OUT - 1)) + own * int(width) + int(entering.column);
      __syncthreads();
      WF_UNROLL for (int j = 0; j < ROWS; j++) {
        if (entering.column < width) staged[j * int(width)] = results[j];
      }
      __syncthreads();
      unstage_results<THREADS, OUT>(p.results, begin * width, end * width, shared.results);
    } else {
      WF_UNROLL for (int j = 0; j < ROWS; j++) {
        if (j < count) p.results.set((begin + own + j) * width + entering.column, results[j]);
      }
    }
  }

  static WF_INLINE void total(const Params& p) {
    WF_SHARED(Shared, shared);
    await_previous_kernel();
    Column items(p);
    i64 begin = items.tile * TILE, at = items.column * p.tiles + items.tile;
    items.stage(begin, begin + TILE, shared.items);
    if (IS_STAGED) __syncthreads();

    Row row = begin + own_rank() * ROWS;
    u32 heads = items.heads(row, ROWS);
    int skipped = TILE - int(p.rest) - own_rank() * ROWS;
    Own rows = items.own(row);
    Part own = fold_own(rows, row, heads), all = shared.scans[EARLIER].start_fold(own);
    if (skipped > 0) own = skipped < ROWS ? fold_own(rows, row, heads, skipped) : Clip::identity();
    own = shared.scans[LATER].start_fold(own);
    if (Scan::MEETS) __syncthreads();
    if (own_rank() > 0 || items.column >= items.width) return;
    store(p.totals + at, shared.scans[EARLIER].end_fold(all)), store(p.ends + at, shared.scans[LATER].end_fold(own));
  }

  // A block takes one group of one column's totals, and a thread a stretch of those.
  static WF_INLINE void scan(const Params& p) {
    using Both = TeamScan<Clip, THREADS, 1, THREADS>[2];
    WF_SHARED(Both, both);
    await_previous_kernel();
    i64 groups = (p.tiles + p.whole - 1) / p.whole, at = blockIdx.x / groups * p.tiles,
        each = (p.whole - 1) / THREADS + 1;
    i64 first = blockIdx.x % groups * p.whole, begin = first + threadIdx.x * each;
    i64 end = lesser(begin + each, lesser(first + p.whole, p.tiles));
    Part own = fold_parts(p.totals + at, begin, end);
    Part before = both[0].template start_scan<false>(own), after = both[1].template start_scan<true>(own);
    __syncthreads();
    before = both[0].template end_scan<false>(before), after = both[1].template end_scan<true>(after);
    WF_NO_UNROLL for (i64 up = begin, down = end - 1; up < end; up++, down--) {
      before = Clip::combine(before, load(p.totals + at + up)),
      after = Clip::combine(load(p.totals + at + down), after);
      store(p.prefixes + at + up, before), store(p.suffixes + at + down, after);
    }
  }
};

}  // namespace wf
