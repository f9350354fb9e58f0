// Sorts the long segments with Onesweep (Adinets and Merrill, 2022), a stable LSD radix sort that reads and writes each
// key once for each digit.
//
//   count   counts every digit of each long segment's keys, and notes the digits in which any keys differ
//   sweep   takes one such digit. A tile ranks its keys, and learns from a decoupled look-back where each digit's go.
//           The first tile of a segment starts that chain with the scanned counts.
//
//   digits      [1 0 1]   [0 0 1]     counts [3, 3]
//   published   [1, 5]    [1 + 2, 5 + 1]
//   targets      3 0 4     1 2 5
//
// A segment's tiles are a window long, from its own start. So at most two tiles start in a window: a later one of some
// segment, and the first of the next. At most one of them has a successor, so a window needs one tile state.
//
// The host launches a sweep for every digit. Those that the keys do not need end at once, so no call waits.
#pragma once
#include "warpfold/block/radix_rank.cuh"
#include "warpfold/sort/buckets.cuh"
#include "warpfold/sort/lists.cuh"

namespace wf {

// An Index holds any position. Policy, beside that of `lists.cuh`:
//   SWEPT    the keys of a thread: a window has THREADS times as many
//   PASSES   the most digits that are swept
template <class Key, class Value, class Result, class Offsets, class Index, class Policy> struct Onesweep : Policy {
  using Policy::THREADS, Policy::SWEPT, Policy::PASSES, Policy::HAS_PAYLOAD, Policy::IS_RAGGED;
  using Lists = SortLists<Key, Value, Result, Offsets, Policy>;
  using Code = typename decltype(Lists::code)::Code;
  using Rank = BlockRadixRank<THREADS>;
  static constexpr int TILE = THREADS * SWEPT, DIGITS = Rank::DIGITS;
  static constexpr u32 ANY_LONG = 1u << 31;
  // A tile state holds a count, under a status that also names its pass.
  static constexpr int STATUS_AT = 56;

  struct Params {
    Lists lists;
    // Each pass but the last writes to the spares of the parity of the passes that are left.
    Key* spare_keys[2];
    Value* spare_values[2];
    const u32* verdict;  // that of `buckets.cuh`, or null if it was not tried
    u64* states;         // [windows, DIGITS], which `count` clears
    // These start as zeros.
    u32* varying;   // a bit for each digit in which keys differ, and ANY_LONG
    u32* tickets;   // [PASSES]
    Index* counts;  // [long segments, PASSES, DIGITS]
    u64 is_in_place, counted_windows, pass;
  };

  struct Tile {
    i64 start, segment_start;
    u32 size;  // 0 if there is no such tile
    bool has_successor;

    // The first tile of a window's last segment if `is_first`, and else the tile of an earlier segment.
    WF_INLINE Tile(const Lists& lists, i64 window, bool is_first)
        : start(0), segment_start(0), size(0), has_successor(false) {
      i64 first = lists.first(window), end = is_first ? lists.first(window + 1) : first;
      if (end == 0 || (is_first && end <= first)) return;
      Span segment = lists.span(end - 1);
      if (segment.length() <= Lists::CAPACITY || is_first != (segment.begin >= window * TILE)) return;
      segment_start = segment.begin, start = window * TILE + u64(segment.begin) % TILE;
      size = greater<i64>(lesser<i64>(segment.end - start, TILE), 0), has_successor = segment.end - start > TILE;
    }

    // A warp takes consecutive items, WARP at a time.
    static WF_INLINE u32 item(int j) { return (warp_id() * SWEPT + j) * WARP + lane_id(); }

    template <class T, class Held> WF_INLINE void read(const T* list, Held (&held)[SWEPT]) const {
      const T* own = list + start + item(0);
      if (size == TILE) {
        WF_UNROLL for (int j = 0; j < SWEPT; j++) held[j] = load(own + j * WARP);
      } else {
        WF_UNROLL for (int j = 0; j < SWEPT; j++) held[j] = item(j) < size ? load(own + j * WARP) : 0;
      }
    }

    WF_INLINE Index* counts(const Params& p) const {
      return p.counts + p.lists.length.quotient(segment_start) * (PASSES * DIGITS);
    }
  };

  static WF_INLINE void count(const Params& p) {
    using Counts = u32[PASSES * DIGITS];
    WF_SHARED(Counts, counts);
    for (u32 at = threadIdx.x; at < PASSES * DIGITS; at += THREADS) counts[at] = 0;
    __syncthreads();
    await_previous_kernel();
    if (p.verdict && load(p.verdict) == COUNTED) return;

    // The table is added to a segment's counts when the block leaves that segment.
    Index* totals = nullptr;
    auto flush = [&] {
      __syncthreads();
      for (u32 at = threadIdx.x; at < PASSES * DIGITS; at += THREADS) {
        if (counts[at]) atomicAdd(totals + at, Index(counts[at])), counts[at] = 0;
      }
      __syncthreads();
    };
    Code reference = p.lists.code(load(p.lists.keys)), varying = 0;
    i64 first = blockIdx.x * p.counted_windows, end = lesser<i64>(first + p.counted_windows, p.lists.windows);
    for (i64 at = first * DIGITS + threadIdx.x; at < end * DIGITS; at += THREADS) store<u64>(p.states + at, 0);
    WF_NO_UNROLL for (i64 step = 2 * first; step < 2 * end; step++) {
      Tile tile(p.lists, step / 2, step % 2);
      if (!tile.size) continue;
      if (totals && totals != tile.counts(p)) flush();
      totals = tile.counts(p);
      auto add = [&](Code code) {
        varying |= code ^ reference;
        WF_UNROLL for (int digit = 0; digit < PASSES; digit++)
            atomicAdd(counts + digit * DIGITS + u8(code >> 8 * digit), 1u);
      };
      if (tile.size == TILE) {
        Code keys[SWEPT];
        tile.read(p.lists.keys, keys);
        WF_UNROLL for (Code key : keys) add(p.lists.code(key));
      } else {
        for (u32 at = threadIdx.x; at < tile.size; at += THREADS)
          add(p.lists.code(load(p.lists.keys + tile.start + at)));
      }
    }
    if (!totals) return;
    flush();
    u32 digits = ANY_LONG;
    WF_UNROLL for (int digit = 0; digit < PASSES; digit++) digits |= (ballot(u8(varying >> 8 * digit)) != 0) << digit;
    u64 known;
    poll_words<1>((const u64*)p.varying, &known);
    if (lane_id() == 0 && digits & ~u32(known)) atomicOr(p.varying, digits);
  }

  // A bit for each digit to sweep. There must be one, to write the results. In place there must be an even number, so
  // that the first does not write what it reads.
  static WF_INLINE u32 digits_to_sweep(const Params& p) {
    u32 varying = load(p.varying), digits = varying == ANY_LONG ? 1 : varying & ~ANY_LONG;
    return p.is_in_place && count_bits(digits) % 2 ? digits | (digits + 1) : digits;
  }

  struct Shared {
    union {
      Key keys[TILE];
      Value values[HAS_PAYLOAD ? TILE : 1];
    };
    Index shifts[DIGITS];  // from a place in the sorted tile to one in the list
    Rank rank;
    u32 ticket;
  };

  // One pass, as a block sees it.
  struct Sweep {
    const Params& p;
    Shared& shared;
    i64 window;
    u32 shift, left;  // the digit's first bit, and how many passes follow

    WF_INLINE u32 digit(Code key) const { return u8(p.lists.code(key) >> shift); }

    // Publishes a digit's count in the tile, or if `is_inclusive` the target of its next key after the tile.
    WF_INLINE void publish(u64 number, bool is_inclusive) const {
      u64 state = (2 * p.pass + 1 + is_inclusive) << STATUS_AT | number % (1ull << STATUS_AT);
      publish_words<1>(p.states + window * DIGITS + threadIdx.x, &state);
    }

    // The target of the tile's first key that has this thread's digit.
    WF_INLINE Index look_back() const {
      Index target = 0;
      for (const u64* at = p.states + (window - 1) * DIGITS + threadIdx.x;; at -= DIGITS) {
        u64 state;
        while (poll_words<1>(at, &state), state >> STATUS_AT <= 2 * p.pass) back_off();
        target += Index(state % (1ull << STATUS_AT));
        if (state >> STATUS_AT == 2 * p.pass + 2) return target;
      }
    }

    // The same for a segment's first tile, by a scan of its counts.
    WF_INLINE Index first_target(const Tile& tile) const {
      Index own = threadIdx.x < DIGITS ? load(tile.counts(p) + shift / 8 * DIGITS + threadIdx.x) : 0;
      Index running = warp_running_sum(own), target = tile.segment_start + running - own;
      if (lane_id() == WARP - 1) shared.shifts[warp_id()] = running;
      __syncthreads();
      for (int warp = 0; warp < warp_id(); warp++) target += shared.shifts[warp];
      return target;
    }

    WF_INLINE void take(const Tile& tile, bool is_first) const {
      const Lists& lists = p.lists;
      Code keys[SWEPT];
      tile.read(p.pass == 0 ? lists.keys : left % 2 ? p.spare_keys[0] : p.spare_keys[1], keys);
      Index target = is_first ? first_target(tile) : 0;

      // Rank the keys. The places past the end take the last digit, and so stay there.
      u32 places[SWEPT], first_place = 0, total = 0;
      shared.rank.clear();
      WF_UNROLL for (int j = 0; j < SWEPT; j++) {
        u32 own = tile.item(j) < tile.size ? digit(keys[j]) : DIGITS - 1;
        places[j] = shared.rank.rank_in_warp(own) << 8 | own;
      }
      __syncthreads();
      shared.rank.scan_counts([&](u32 place, u32 count) {
        first_place = place, total = threadIdx.x == DIGITS - 1 ? count - (TILE - tile.size) : count;
        if (tile.has_successor) publish(target + total, is_first);
      });
      __syncthreads();

      // Exchange the keys through shared memory, so that their stores are coalesced. The values load meanwhile.
      WF_UNROLL for (int j = 0; j < SWEPT; j++) {
        places[j] = shared.rank.first_place(u8(places[j])) + (places[j] >> 8);
        shared.keys[places[j]] = keys[j];
      }
      Value values[SWEPT];
      if constexpr (HAS_PAYLOAD) {
        const Value* from = p.pass == 0 ? lists.values : left % 2 ? p.spare_values[0] : p.spare_values[1];
        WF_UNROLL for (int j = 0; j < SWEPT; j++) values[j] = tile.start + tile.item(j);
        if (from) tile.read(from, values);
      }
      if (threadIdx.x < DIGITS) {
        if (!is_first) target = look_back();
        if (!is_first && tile.has_successor) publish(target + total, true);
        shared.shifts[threadIdx.x] = target - first_place;
      }
      __syncthreads();

      // Only bad offsets, or keys that change meanwhile, give a target past the end.
      Key* to = left == 0 ? lists.sorted_keys : left % 2 ? p.spare_keys[1] : p.spare_keys[0];
      Index targets[SWEPT];
      WF_UNROLL for (int j = 0; j < SWEPT; j++) {
        u32 at = j * THREADS + threadIdx.x;
        keys[j] = shared.keys[at];
        Index shift = shared.shifts[digit(keys[j])];
        targets[j] = at < tile.size ? shift + at : ~Index(0);
      }
      Index end = to ? lists.count : 0;
      WF_UNROLL for (int j = 0; j < SWEPT; j++) {
        if (targets[j] < end) store<Key>(to + targets[j], keys[j]);
      }
      if constexpr (HAS_PAYLOAD) {
        __syncthreads();
        WF_UNROLL for (int j = 0; j < SWEPT; j++) shared.values[places[j]] = values[j];
        __syncthreads();
        if (left == 0) write_values(lists.results, targets, Result(lists.is_relative ? tile.segment_start : 0));
        else write_values(left % 2 ? p.spare_values[1] : p.spare_values[0], targets, Value(0));
      }
    }

    WF_INLINE void take_window() const {
      // A first tile waits for none, so it goes first.
      bool has_published = false;
      WF_NO_UNROLL for (int is_first = 1; is_first >= 0; is_first--) {
        Tile tile(p.lists, window, is_first);
        if (tile.size) take(tile, is_first);
        if (tile.size && is_first) __syncthreads();
        has_published |= tile.size && tile.has_successor;
      }
      // With bad offsets, a later window may wait even for this one.
      if (IS_RAGGED && !has_published && threadIdx.x < DIGITS) publish(0, true);
    }

    template <class T> WF_INLINE void write_values(T* to, const Index (&targets)[SWEPT], T origin) const {
      WF_UNROLL for (int j = 0; j < SWEPT; j++) {
        if (targets[j] < Index(p.lists.count))
          store<T>(to + targets[j], shared.values[j * THREADS + threadIdx.x] - origin);
      }
    }
  };

  static WF_INLINE void sweep(const Params& p) {
    WF_SHARED(Shared, shared);
    await_previous_kernel();
    u32 digits = digits_to_sweep(p);
    for (u32 pass = 0; pass < p.pass; pass++) digits &= digits - 1;
    if (!digits) return;
    // Tickets deal out the windows in order, so that no block waits for one that has not started.
    WF_NO_UNROLL for (;;) {
      if (threadIdx.x == 0) shared.ticket = atomicAdd(p.tickets + p.pass, 1u);
      __syncthreads();
      if (shared.ticket >= p.lists.windows) return;
      Sweep{p, shared, shared.ticket, 8u * lowest_bit(digits), u32(count_bits(digits) - 1)}.take_window();
      if (gridDim.x == p.lists.windows) return;
      __syncthreads();
    }
  }
};

}  // namespace wf
