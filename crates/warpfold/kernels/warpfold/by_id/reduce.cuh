// A reduction by id with no sort. It is privatised as a histogram is, but what it adds up are integers, even for floats
// (`exact_sum.cuh`), so the order of its atomics changes no bit.
//
//   ids, items    block 0: (2, a) (0, b) (2, c)    block 1: (1, d) (2, e)
//   tables        [b . a+c]                        [. d e]                    totals [b d a+c+e]
//
//   measure, split   move the rows to buckets, if one table cannot hold every group (`split.cuh`)
//   add              gives each block an even share of the rows, which it adds to its table a bucket at a time
//   finish           turns each cell's summary into the operator's result
//   whole            is the one launch of a small call. It adds to totals that are zero already, and its last block
//                    finishes those and leaves them zero again.
//   batches          is the one launch for rows that lie in buckets already. A block finishes whole buckets, one after
//                    another, in totals of its own.
#pragma once
#include "warpfold/block/last.cuh"
#include "warpfold/block/search.cuh"
#include "warpfold/by_id/split.cuh"
#include "warpfold/by_id/table.cuh"
#include "warpfold/segment_reduce/partition.cuh"

namespace wf {

// Policy, with that of `Totals`:
//   THREADS, SPLIT_THREADS   the threads of a block of `add`, and of one of `measure` or `split`
//   RUNS, RUN, WIDTH         in each step a thread loads RUNS runs of RUN rows, of WIDTH numbers each
//   HAS_ITEMS                whether the result depends on the items, as a plain count does not
//   IS_SPLIT                 whether `add` reads the buckets
//   MINDS_SKEW               whether each thread has private slots
template <class Op, class Source, class Results, class Ids, class Policy> struct ReduceById : Policy {
  using Policy::HAS_ITEMS, Policy::IS_SPLIT, Policy::MINDS_SKEW;
  using Policy::THREADS, Policy::SPLIT_THREADS, Policy::WIDTH;
  using Item = typename Op::Item;
  using Table = SummaryTable<Item, Policy>;
  using All = Totals<Item, Policy>;
  template <class T> using Plain = Records<T, Field<Dense<T>, T, 0>>;
  static constexpr int SAMPLED = 128;
  // A thread gives its private slots to another group after so many rows without their own.
  static constexpr int PATIENCE = 24;

  struct Params {
    Source source;
    Results results;
    Ids ids;
    SegmentRules<Op> rules;
    i64 count, groups;
    i64 begin, end;   // the rows of these launches
    i64 bucket_rows;  // only `batches` uses it
    SummaryTableShape table;
    RowBuckets<Item, WIDTH, SPLIT_THREADS> buckets;
    u64* totals;
    u32* typical_bit;
    u32* finished;  // only `whole` uses it
    u64* report;    // unless it is null, `measure` clears it if an id is out of range
  };

  template <int BLOCK, bool READS_ITEMS> using Given = RowList<Item, Source, Ids, BLOCK, Policy, READS_ITEMS>;

  static WF_INLINE void measure(const Params& p) {
    await_previous_kernel();
    Share share(p.begin, p.end);
    u32 met = p.buckets.measure(Given<SPLIT_THREADS, false>{p.source, p.ids, u32(p.groups)}, share);
    if (p.report && threadIdx.x == 0 && met < share.end - share.begin) store<u64>(p.report, 0);
  }

  static WF_INLINE void split(const Params& p) {
    await_previous_kernel();
    Given<SPLIT_THREADS, bool(HAS_ITEMS)> list = {p.source, p.ids, u32(p.groups)};
    p.buckets.template fill<bool(HAS_ITEMS)>(list, Share(p.begin, p.end));
  }

  // The mean exponent of a sample, as a term's bit. Every warp finds the same. It decides only which limbs are held.
  static WF_INLINE u32 typical_bit(const Params& p) {
    if constexpr (!is_float<Item> || !Policy::SUM) {
      return 0;
    } else {
      u32 bits = 0, count = 0;
      WF_UNROLL for (int j = 0; j < SAMPLED / WARP; j++) {
        // Steps of the golden ratio fall in with no period of the items.
        u32 row = multiply_high((j * WARP + lane_id()) * 0x9e3779b9u, u32(p.count));
        Term<Item, 1> term = cast<Computed<Item>>(Item(p.source.row(row, WIDTH)[j % WIDTH]));
        if (term.whole && term.is_finite) bits += term.bit, count++;
      }
      bits = warp_reduce<Sum<u32, u32>>(bits), count = warp_reduce<Sum<u32, u32>>(count);
      return count ? bits / count : Term<Item, 1>(1).bit;
    }
  }

  // Adds the rows begin..end, whose cells count from `first_cell`, to the totals.
  template <class List>
  static WF_INLINE void add_window(const List& list, const Table& table, u32 begin, u32 end, u32 first_cell) {
    // A thread keeps one group in its private slots for as long as it recurs, so that a common id does not queue.
    u32 hot = NO_GROUP;
    bool is_held = false;
    int patience = 0;
    auto hand_over = [&] {
      WF_NO_UNROLL for (u32 column = 0, local = hot * WIDTH; column < WIDTH; column++, local++) {
        table.hand_over(table.private_slot(column), table.slot_of(local), first_cell + local);
      }
    };
    list.for_each_step(begin, end, [&](const auto& step, auto fetch_next) {
      fetch_next();
      bool recurs = false;
      WF_UNROLL for (int j = 0; j < List::EACH; j++) {
        if (step.ids[j] == NO_GROUP) continue;
        bool is_hot = MINDS_SKEW && step.ids[j] == hot;
        recurs |= is_hot;
        WF_UNROLL for (int column = 0; column < WIDTH; column++) {
          u32 local = step.ids[j] * WIDTH + column, slot = is_hot ? table.private_slot(column) : table.slot_of(local);
          if (!Op::is_absent(step.items[j][column])) table.add(slot, first_cell + local, step.items[j][column]);
        }
      }
      is_held |= recurs, patience = recurs ? PATIENCE : patience - List::EACH;
      if (MINDS_SKEW && patience <= 0) {
        if (is_held) hand_over();
        hot = step.ids[List::EACH - 1], is_held = false, patience = 0;
      }
      // Lanes that have parted in a loop would otherwise stay apart.
      rejoin_warp();
    });
    if (is_held) hand_over();
    __syncthreads();
    table.flush(first_cell);
    __syncthreads();
  }

  static WF_INLINE All totals(const Params& p, u32 typical_bit) {
    return {p.totals, u32(p.groups) * WIDTH, typical_bit};
  }

  static WF_INLINE void add(const Params& p) {
    await_previous_kernel();
    u32 typical = typical_bit(p);
    if (blockIdx.x == 0 && threadIdx.x == 0) store(p.typical_bit, typical);
    add_share(p, typical);
  }

  static WF_INLINE void add_share(const Params& p, u32 typical_bit) {
    WF_DYNAMIC_SHARED(shared);
    Table table(shared, p.table, totals(p, typical_bit));
    __syncthreads();

    u32 window = table.window / WIDTH;
    if constexpr (IS_SPLIT) {
      using Locals = Records<u32, Field<Dense<u16>, u32, 0>>;
      Plain<Item> items = {{{(Item*)p.buckets.rows}}};
      Locals locals = {{{p.buckets.locals}}};
      RowList<Item, Plain<Item>, Locals, THREADS, Policy, bool(HAS_ITEMS)> list = {items, locals, window};
      Share share(0, load(p.buckets.bounds + p.buckets.count));
      auto bound = [&](u32 bucket) { return load(p.buckets.bounds + bucket); };
      u32 bucket = count_less(share.begin + 1, u32(p.buckets.count), bound) - 1;
      WF_NO_UNROLL for (u32 begin = share.begin, end; begin < share.end; begin = end, bucket++) {
        end = lesser(share.end, bound(bucket + 1));
        if (begin < end) add_window(list, table, begin, end, bucket * table.window);
      }
    } else {
      Share share(p.begin, p.end);
      add_window(Given<THREADS, bool(HAS_ITEMS)>{p.source, p.ids, window}, table, share.begin, share.end, 0);
    }
  }

  static WF_INLINE auto result(const Params& p, All totals, u32 cell) {
    auto summary = totals.summary(cell);
    bool is_empty = Policy::COUNT && summary.count == 0;
    return is_empty ? p.rules.empty.get() : p.rules.finish(p.source, Op::summarised(summary), 0, 0);
  }

  static WF_INLINE void finish(const Params& p) {
    u32 cell = blockIdx.x * blockDim.x + threadIdx.x;
    await_previous_kernel();
    if (cell < p.groups * WIDTH) p.results.set(cell, result(p, totals(p, load(p.typical_bit)), cell));
  }

  // The block writes the results of some totals, from `first_cell` on, and leaves those totals zero.
  static WF_INLINE void drain(const Params& p, All totals, u32 first_cell) {
    u32 cells = lesser(totals.cells, u32(p.groups) * WIDTH - first_cell);
    WF_NO_UNROLL for (u32 cell = threadIdx.x; cell < cells; cell += THREADS) {
      p.results.set(first_cell + cell, result(p, totals, cell));
      totals.clear(cell);
    }
  }

  static WF_INLINE void whole(const Params& p) {
    await_previous_kernel();
    u32 typical = typical_bit(p);
    add_share(p, typical);
    WF_DYNAMIC_SHARED(shared);
    if (is_last_block(p.finished, *(bool*)shared)) drain(p, totals(p, typical), 0);
  }

  static WF_INLINE void batches(const Params& p) {
    WF_DYNAMIC_SHARED(shared);
    await_previous_kernel();
    u32 cells = p.table.window, window = cells / WIDTH;
    Table table(shared, p.table, {p.totals + u64(blockIdx.x) * Policy::ROWS * cells, cells, typical_bit(p)});
    WF_NO_UNROLL for (u32 bucket = blockIdx.x; bucket * p.bucket_rows < p.count; bucket += gridDim.x) {
      __syncthreads();
      Given<THREADS, bool(HAS_ITEMS)> list = {p.source, p.ids, window, bucket * window};
      add_window(list, table, bucket * p.bucket_rows, lesser((bucket + 1) * p.bucket_rows, p.count), 0);
      drain(p, table.totals, bucket * cells);
    }
  }
};

}  // namespace wf
