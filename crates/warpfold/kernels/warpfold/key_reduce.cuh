// Reduces runs of equal keys, in one pass. The first item of a run is a head. A tile writes the key of each of its
// heads, and the result of the run before it. The ledger tells it how many heads came earlier, and what they left open.
#pragma once
#include "warpfold/keys.cuh"
#include "warpfold/ledger.cuh"
#include "warpfold/segment_plan.cuh"

namespace wf {

// A thread holds ITEMS consecutive keys and items. Only a POSITIONAL operator needs to know where its runs start.
template <class Op, class Source, class Results, class Keys, class RunKeys, int THREADS, int ITEMS, int RADIX,
          int POSITIONAL>
struct KeyReduce {
  using Local = typename Op::Local;
  using Part = typename Local::Acc;
  using Key = typename Keys::Stored;
  static constexpr int TILE = THREADS * ITEMS;
  static_assert(ITEMS <= 16 && TILE <= MAX_TILE);

  struct Params {
    Source source;
    Results results;
    Keys keys;
    RunKeys run_keys;
    SegmentRules<Op> rules;
    i64 count;
    u64 room;  // for runs; later ones are only counted
    u64* runs;
    u64* counter;
    u64* ledger;
  };

  // Sums up consecutive tiles.
  struct Summary {
    struct Acc {
      u64 heads;
      typename Op::Acc open;  // from the last head on
      Choose<POSITIONAL, u64, u8> last_head;
    };

    static WF_INLINE Acc identity() { return {0, Op::identity(), 0}; }
    static WF_INLINE Acc combine(Acc left, Acc right) {
      if (right.heads) return {left.heads + right.heads, right.open, right.last_head};
      return {left.heads, Op::combine(left.open, right.open), left.last_head};
    }
  };
  using Book = Ledger<Summary, RADIX, 1>;

  struct Shared {
    // By head, padded to spread them over banks.
    Part before[TILE + TILE / 32];
    Key keys[TILE + TILE / 32];
    u16 items[POSITIONAL ? TILE : 1];
    BlockCounter<THREADS> counter;
    BlockStorage<Local, THREADS> block;
    typename Summary::Acc own, levels[Book::LEVELS];
    Ticket ticket;

    static WF_INLINE u32 slot(u32 head) { return head + head / 32; }
  };

  // A bit for each of a thread's `count` keys that is a head.
  static WF_INLINE u32 find_heads(const Packed<Key, ITEMS>& keys, Key before_warp, i64 first, int count) {
    Key previous = shuffle_up(keys[ITEMS - 1], 1);
    u32 heads = first == 0 || differ(lane_id() ? previous : before_warp, keys[0]);
    WF_UNROLL for (int j = 1; j < ITEMS; j++) heads |= u32(differ(keys[j - 1], keys[j])) << j;
    return heads & ((1u << count) - 1);
  }

  // Leaves what comes before each head in `shared`, from head `head` on, and returns the rest.
  template <class Run> static WF_INLINE Part fold_run(const Run& run, int count, u32 heads, u32 head, Shared& shared) {
    Part part = Local::identity();
    WF_UNROLL for (int j = 0; j < ITEMS; j++) {
      if (heads >> j & 1) shared.before[Shared::slot(head++)] = part, part = Local::identity();
      if (j < count) part = Local::combine(part, Local::lift(run[j], threadIdx.x * ITEMS + j));
    }
    return part;
  }

  // Posts the tile's summary. If it `needs` to know, it leaves in `shared.levels` what comes before it.
  static WF_INLINE void exchange_summaries(const Params& p, Shared& shared, u32 tile, bool needs) {
    Book book(p.ledger, 0, 0, gridDim.x, tile, shared.ticket.stamp);
    if (threadIdx.x == 0) book.post(0, {shared.own, false});
    if (!needs) return;
    WF_NO_UNROLL for (int level = warp_id(); level < Book::LEVELS; level += THREADS / WARP) {
      auto earlier = book.look_back(level).acc;
      if (lane_id() == 0) shared.levels[level] = earlier;
      if (threadIdx.x == 0 && level == 0) book.post(1, {Summary::combine(earlier, shared.own), false});
    }
    __syncthreads();
    if (threadIdx.x == 0) book.post(2, {Summary::combine(before_tile(shared), shared.own), false});
  }

  static WF_INLINE auto before_tile(const Shared& shared) {
    return Summary::combine(shared.levels[2], Summary::combine(shared.levels[1], shared.levels[0]));
  }

  static WF_INLINE void reduce(const Params& p) {
    WF_SHARED(Shared, shared);
    await_previous_kernel();
    if (threadIdx.x == 0) shared.ticket = Ticket::draw(p.counter);
    __syncthreads();
    u32 tile = shared.ticket.number;
    i64 tile_start = i64(tile) * TILE, first = tile_start + threadIdx.x * ITEMS;
    int count = greater<i64>(lesser<i64>(p.count - first, ITEMS), 0);

    decltype(p.keys.template run<ITEMS>(0)) loaded_keys = {};
    decltype(p.source.template run<ITEMS>(0)) loaded = {};
    Key before_warp = lane_id() == 0 && first > 0 && count > 0 ? load(p.keys.address(first - 1)) : Key{};
    if (count == ITEMS) loaded_keys = p.keys.template run<ITEMS>(first), loaded = p.source.template run<ITEMS>(first);
    auto keys = loaded_keys.settled();
    if (count < ITEMS) keys = keys.from([&](int j) { return j < count ? load(p.keys.address(first + j)) : Key{}; });

    u32 heads = find_heads(keys, before_warp, first, count);
    LaneMask lanes_with_heads = ballot(heads != 0);
    auto [first_head, tile_heads] = shared.counter.place(count_bits(heads));
    if (lanes_with_heads) {
      u32 head = first_head;
      WF_UNROLL for (int j = 0; j < ITEMS; j++) {
        if (POSITIONAL && heads >> j & 1) shared.items[head] = threadIdx.x * ITEMS + j;
        if (heads >> j & 1) shared.keys[Shared::slot(head++)] = keys[j];
      }
    }

    Part rest = count < ITEMS
                    ? fold_run(p.source.template short_run<ITEMS>(first, count), count, heads, first_head, shared)
                : lanes_with_heads ? fold_run(loaded.settled(), ITEMS, heads, first_head, shared)
                                   : Local::fold(loaded.settled(), threadIdx.x * ITEMS);
    Part carried = block_carry_in(rest, lanes_with_heads, shared.block);
    if (heads) {
      Part& before = shared.before[Shared::slot(first_head)];
      before = Local::combine(carried, before);
    }
    if (threadIdx.x == THREADS - 1) {
      shared.own = {tile_heads, promote<Op>(heads ? rest : Local::combine(carried, rest), tile_start), 0};
      if (POSITIONAL && tile_heads) shared.own.last_head = tile_start + shared.items[tile_heads - 1];
    }
    __syncthreads();

    bool is_last = tile == gridDim.x - 1, needs = tile_heads || is_last || tile % RADIX == RADIX - 1;
    exchange_summaries(p, shared, tile, needs);
    if (!needs) return;
    auto earlier = before_tile(shared);
    auto finish = [&](u64 run, typename Op::Acc acc, i64 start) {
      if (run < p.room) p.results.set(run, p.rules.finish(p.source, acc, 0, start));
    };
    WF_NO_UNROLL for (u32 head = threadIdx.x; head < tile_heads; head += THREADS) {
      u64 run = earlier.heads + head;
      if (run < p.room) store_result(p.run_keys.address(run), shared.keys[Shared::slot(head)]);
      auto acc = promote<Op>(shared.before[Shared::slot(head)], tile_start);
      if (head == 0) acc = Op::combine(earlier.open, acc);
      finish(run - 1, acc, POSITIONAL && head ? tile_start + shared.items[head - 1] : earlier.last_head);
    }
    if (is_last && threadIdx.x == 0) {
      auto all = Summary::combine(earlier, shared.own);
      finish(all.heads - 1, all.open, all.last_head);
      store(p.runs, all.heads);
    }
  }
};

}  // namespace wf
