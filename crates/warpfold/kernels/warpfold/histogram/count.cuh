// A privatised histogram (as in Podlozhnyuk, "Histogram Calculation in CUDA", 2007): each block counts its samples in a
// table of its own, in shared memory, and then adds that table to the totals with atomics.
//
//   samples' bins   [0 2 2 1]    [2 2 0 2]
//   tables          [1 1 2]      [1 0 3]        totals [2 1 5]
//
//   prepare   clears the totals, and builds the bins' lookup table if they have one
//   count     finds each sample's bin (`bins.cuh`), and counts it (`privatised.cuh`)
//   whole     is the one launch of a small call. It counts into totals that are zero already, and its last block moves
//             those to the results, which leaves them zero again.
//
// Samples are [outer, length, inner], and totals [outer, inner, bins]. A batch is one [length, inner]. A group is one
// or more whole batches, whose samples are shared among several parts. If a block cannot hold all the group's counters,
// they are cut into slices: neighbouring blocks then read the same samples, mostly from the cache.
#pragma once
#include "warpfold/block/last.cuh"
#include "warpfold/histogram/bins.cuh"
#include "warpfold/histogram/privatised.cuh"

namespace wf {

enum Method { REPLICATED, PACKED, CACHED };

// Policy:
//   THREADS       the threads of a block
//   RUNS, RUN     in each step a thread loads RUNS runs of RUN samples
//   METHOD        which table of `privatised.cuh` a block keeps
//   IS_WEIGHTED   whether a sample adds its weight, which is an integer, and not 1
//   BY_VALUE      whether to count the 256 values of a byte, and find their bins at the end
//   HAS_COLUMNS   whether `inner` is over 1
//   HAS_BATCHES   whether a group is more than one batch
//   IS_SLICED     whether several blocks read each sample
//   WRITES_EDGES  whether `whole` also writes the edges of even bins
template <class Samples, class Weights, class Totals, class Bins, class Results, class Policy> struct Histogram
    : Policy {
  using Policy::IS_WEIGHTED, Policy::BY_VALUE, Policy::HAS_COLUMNS, Policy::HAS_BATCHES;
  using Policy::THREADS, Policy::RUN, Policy::RUNS, Policy::METHOD, Policy::WRITES_EDGES;
  using Sample = decltype(Samples{}[0]);
  static_assert(is_same<typename Totals::Stored, i64>, "sums of floats would depend on the order of the atomics");
  // No block takes 2^32 samples.
  using Amount = Choose<IS_WEIGHTED, u64, u32>;
  using Table = Choose<METHOD == PACKED, PackedTable,
                       Choose<METHOD == CACHED, CachedTable<Amount>, ReplicatedTable<Amount, bool(BY_VALUE)>>>;
  using Counter = typename Table::Counter;
  using Locator = typename Bins::Locator;
  // What finds the counter of a sample, within its histogram.
  using Finder = Choose<BY_VALUE, ByteValues, Locator>;
  static constexpr Counter NOWHERE = ~Counter(0);
  static constexpr int TILE = THREADS * RUN * RUNS;
  // A block that lags behind its neighbours must still find their samples in the cache, or it would lag further.
  static constexpr Reuse REUSE = Policy::IS_SLICED ? Reuse::REREAD : Reuse::INPUT;

  struct Params {
    Samples samples;
    Weights weights;
    Totals totals;
    Bins bins;
    i64 count, cleared;
    Divisor batch, inner;  // in samples
    i64 group_batches, parts, slices;
    TableShape table;
    i64 table_at;  // in vectors
    // Only `whole` uses these.
    Results results;
    u32* finished;
    void* edges;
  };

  static WF_INLINE void prepare(const Params& p) {
    i64 thread = i64(blockIdx.x) * blockDim.x + threadIdx.x;
    await_previous_kernel();
    for (i64 at = thread; at < p.cleared; at += i64(gridDim.x) * blockDim.x) store(p.totals.address(at), {});
    p.bins.prepare(thread);
  }

  // The counters of one histogram.
  static WF_INLINE Counter span(const Params& p) { return BY_VALUE ? 256 : p.bins.count; }

  // Follows which histogram consecutive samples belong to, as the number of its first counter in the group.
  struct Cursor {
    Counter batch_first = 0, column_first = 0, left = 0;

    // `sample` counts from the start of the group.
    WF_INLINE Cursor(const Params& p, i64 sample) {
      if constexpr (HAS_COLUMNS) column_first = Counter(sample - p.inner.quotient(sample) * p.inner.value) * span(p);
      if constexpr (HAS_BATCHES) {
        i64 batch = p.batch.quotient(sample);
        batch_first = Counter(batch) * Counter(p.inner.value) * span(p),
        left = Counter((batch + 1) * p.batch.value - sample);
      }
    }

    WF_INLINE Counter next(const Params& p) {
      Counter first = batch_first + column_first, batch_span = Counter(p.inner.value) * span(p);
      if constexpr (HAS_COLUMNS) column_first = column_first + span(p) == batch_span ? 0 : column_first + span(p);
      if constexpr (HAS_BATCHES) {
        if (--left == 0) batch_first += batch_span, left = Counter(p.batch.value);
      }
      return first;
    }
  };

  // The counter of the cursor's next sample, given its bin.
  static WF_INLINE Counter counter_of(const Params& p, Cursor& cursor, u32 bin) {
    Counter counter = cursor.next(p) + bin;
    return (METHOD == CACHED || HAS_COLUMNS || HAS_BATCHES) && bin == DROPPED ? NOWHERE : counter;
  }

  // The samples and weights of one thread's step.
  struct Loaded {
    decltype(Samples{}.template run<RUN>(0)) samples[RUNS];
    decltype(Weights{}.template run<RUN>(0)) weights[IS_WEIGHTED ? RUNS : 1];

    WF_INLINE void fetch(const Params& p, i64 first, i64 end) {
      WF_UNROLL for (int r = 0; r < RUNS; r++, first += THREADS * RUN) {
        if (first >= end) break;
        samples[r] = p.samples.template run<RUN, REUSE>(first);
        if constexpr (IS_WEIGHTED) weights[r] = p.weights.template run<RUN>(first);
      }
    }
  };

  // A block's group of samples, begin..end, whose whole runs are whole_begin..whole_end, and which part of it to take.
  struct Group {
    u32 part;
    i64 first_batch, begin, end, whole_end, whole_begin;

    WF_INLINE Group(const Params& p) {
      part = blockIdx.x / u32(p.slices) % u32(p.parts);
      first_batch = blockIdx.x / u32(p.slices) / u32(p.parts) * p.group_batches;
      begin = first_batch * p.batch.value, end = lesser<i64>(begin + p.group_batches * p.batch.value, p.count);
      whole_end = end / RUN * RUN, whole_begin = lesser((begin + RUN - 1) / RUN * RUN, end);
    }
  };

  // Counts the thread's whole runs, from `at` on. `next` holds the first of them, and each step loads the one after.
  template <class Add> static WF_INLINE void count_runs(const Params& p, Group group, i64 at, Loaded next,
                                                        const Finder& finder, const Table& table, Add add) {
    // A thread keeps one counter in a register for as long as it recurs, so that equal samples do not queue.
    Amount held = {};
    Counter hot = NOWHERE;
    WF_NO_UNROLL for (; at - lane_id() * RUN < group.whole_end; at += p.parts * TILE) {
      Loaded loaded = next;
      next.fetch(p, at + p.parts * TILE, group.whole_end);
      u32 recurrences = 0;
      Counter candidate = NOWHERE;
      WF_UNROLL for (int r = 0; r < RUNS; r++) {
        if (at + r * THREADS * RUN >= group.whole_end) break;
        Cursor cursor(p, at + r * THREADS * RUN - group.begin);
        auto samples = loaded.samples[r].settled();
        auto weights = loaded.weights[IS_WEIGHTED ? r : 0].settled();
        decltype(finder.guess(samples[0])) guesses[RUN];
        WF_UNROLL for (int j = 0; j < RUN; j++) guesses[j] = finder.guess(samples[j]);
        finder.settle(guesses);
        WF_UNROLL for (int j = 0; j < RUN; j++) {
          Amount amount = IS_WEIGHTED ? cast<Amount>(weights[j]) : cast<Amount>(1);
          Counter counter = counter_of(p, cursor, finder.bin(guesses[j]));
          bool recurs = Table::MINDS_SKEW && counter == hot;
          recurrences += recurs;
          if (IS_WEIGHTED && recurs) held += amount;
          add(recurs ? NOWHERE : counter, amount);
          if (j == RUN - 1 && table.holds(counter)) candidate = counter;
        }
      }
      if constexpr (!IS_WEIGHTED) held += recurrences;
      if (Table::MINDS_SKEW && (recurrences == 0 || !table.holds(hot))) {
        if (held) add(hot, held);
        hot = candidate, held = {};
      }
      // Lanes that have parted in a loop would otherwise stay apart.
      rejoin_warp();
    }
    if (Table::MINDS_SKEW) add(hot, held);
  }

  // Counts the samples before the group's first whole run and after its last, one to a thread of part 0.
  template <class Add> static WF_INLINE void count_ends(const Params& p, Group group, const Finder& finder, Add add) {
    auto [part, first_batch, begin, end, whole_end, whole_begin] = group;
    i64 at = threadIdx.x < RUN ? begin + threadIdx.x : greater(whole_begin, whole_end) + (threadIdx.x - RUN);
    if (part > 0 || at >= (threadIdx.x < RUN ? whole_begin : end)) return;
    Cursor cursor(p, at - begin);
    Amount amount = IS_WEIGHTED ? cast<Amount>(load(p.weights.address(at))) : cast<Amount>(1);
    add(counter_of(p, cursor, locate(finder, p.samples[at])), amount);
  }

  static WF_INLINE void count(const Params& p) {
    WF_DYNAMIC_SHARED(shared);
    Group group(p);
    Table table(shared + p.table_at, p.table, blockIdx.x % u32(p.slices));
    await_previous_kernel();

    // The first loads are in flight while the locator fills shared memory.
    i64 at = group.whole_begin + i64(group.part) * TILE + threadIdx.x * RUN;
    Loaded first;
    first.fetch(p, at, group.whole_end);
    Locator locator(p.bins, shared);
    __syncthreads();

    // Adds an amount that leaves the table to the totals.
    auto sink = [&](i64 counter, auto amount) {
      if (!amount) return;
      if constexpr (BY_VALUE) {
        u32 bin = locate(locator, bit_cast<Sample>(u8(counter)));
        if (bin == DROPPED) return;
        counter = counter / 256 * p.bins.count + bin;
      }
      i64 place = group.first_batch * p.inner.value * p.bins.count + counter;
      atomicAdd((u64*)p.totals.address(place), u64(amount));
    };
    auto add = [&](Counter counter, Amount amount) { table.add(counter, amount, sink); };
    count_runs(p, group, at, first, locator, table, add);
    count_ends(p, group, locator, add);
    __syncthreads();
    table.flush(sink);
  }

  static WF_INLINE void whole(const Params& p) {
    count(p);
    if constexpr (WRITES_EDGES) p.bins.write_edges(p.edges);
    WF_DYNAMIC_SHARED(shared);
    if (!is_last_block(p.finished, *(bool*)shared)) return;
    for (u32 at = threadIdx.x; at < u32(p.cleared); at += THREADS) {
      store_result(p.results.address(at), cast<typename Results::Stored>(load(p.totals.address(at))));
      store(p.totals.address(at), {});
    }
  }
};

}  // namespace wf
