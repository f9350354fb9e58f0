// The tables of a privatised histogram: where a block adds up its samples, in shared memory.
//
//   ReplicatedTable   several copies of each counter, against bank conflicts: for few counters
//   PackedTable       counters of one byte: for many
//   CachedTable       a hash table of the counters that come first: for more than slices could cover
//
// Every thread constructs the table, and a barrier follows. `add` ignores counters that the block does not hold. It may
// hand an amount straight to the sink, which adds it to the totals. After another barrier, `flush` hands over the rest.
// MINDS_SKEW says that additions to one counter queue, so that a thread should total a recurring one in a register.
#pragma once
#include "warpfold/numbers.cuh"

namespace wf {

template <class T> WF_INLINE void clear_shared(T* values, u32 count) {
  for (u32 at = threadIdx.x; at < count; at += blockDim.x) store(values + at, T{});
}

// A block holds one of several slices of its group's counters.
struct TableShape {
  i64 counters;
  i64 window;  // a block's capacity, in counters
  i64 detail;  // each table says what this is
};

// A slice is one stretch of counters. Each has 2^detail copies, which lanes take in turn: with one for each
// bank, no two lanes meet in a bank. IS_COMPLETE promises that the block holds every counter that it is given.
template <class Amount, bool IS_COMPLETE> struct ReplicatedTable {
  using Counter = u32;
  // The hardware merges a warp's increments of one word, but no other additions.
  static constexpr bool MINDS_SKEW = !is_same<Amount, u32>;

  Amount *amounts, *mine;
  u32 first, window, bits, pitch;  // the last in bytes

  WF_INLINE ReplicatedTable(Vector* shared, TableShape shape, u32 slice)
      : amounts((Amount*)shared), first(slice * shape.window), window(shape.window), bits(shape.detail) {
    mine = amounts + threadIdx.x % (1 << bits), pitch = opaque(sizeof(Amount) << bits);
    clear_shared(amounts, window << bits);
  }

  WF_INLINE bool holds(u32 counter) const { return counter - first < window; }

  template <class Sink> WF_INLINE void add(u32 counter, Amount amount, Sink) const {
    if (MINDS_SKEW && !holds(counter)) return;
    // Increments that are merged cost less than a branch, so those of other slices go to one more counter.
    u32 place = IS_COMPLETE ? counter : MINDS_SKEW ? counter - first : lesser(counter - first, window);
    atomicAdd((Amount*)((char*)mine + place * pitch), amount);
  }

  template <class Sink> WF_INLINE void flush(Sink sink) const {
    for (u32 at = threadIdx.x; at < window; at += blockDim.x) {
      Amount total = {};
      for (u32 copy = 0; copy >> bits == 0; copy++) total = total + amounts[(at << bits) + (copy + at) % (1 << bits)];
      sink(first + at, total);
    }
  }
};

// Counters of one byte, four to a word, so that a slice holds four times as many. The thread whose addition carries
// out of a byte corrects the totals: adding 10 to a byte of 250 leaves 4, sends 256 to the sink, and takes back the 1
// that spilled into the next byte.
//
// Counters form rows of 64, of which a slice has `detail` columns, so that under skew no block gets all the work. It
// holds them column after column, so that neighbours, which are often common together, do not share a word.
struct PackedTable {
  using Counter = u32;
  static constexpr bool MINDS_SKEW = true;

  u32* words;
  u32 counters, width, first, rows;  // the last is a multiple of four

  WF_INLINE PackedTable(Vector* shared, TableShape shape, u32 slice)
      : words((u32*)shared), counters(shape.counters), width(shape.detail), first(slice * width) {
    rows = u32(shape.window) / width, width = lesser(width, 64 - lesser(first, 64u));
    clear_shared(words, shape.window / 4);
  }

  WF_INLINE bool holds(u32 counter) const { return (counter % 64 - first < width) & (counter < counters); }
  WF_INLINE u32 place(u32 counter) const { return (counter % 64 - first) * rows + counter / 64; }

  template <class Sink> WF_INLINE void add(u32 counter, u32 amount, Sink sink) const {
    if (!holds(counter)) return;
    if (amount > 255) return sink(counter, amount);
    u32 shift = counter / 64 % 4 * 8, old = atomicAdd(words + place(counter) / 4, amount << shift) >> shift;
    if (old % 256 + amount < 256) return;
    // Each byte that overflowed has lost 256, and given one to the next.
    WF_NO_UNROLL for (u64 lost = 256; counter < counters; lost = old % 256 == 255 ? 255 : ~0ull) {
      sink(counter, lost);
      counter += 64, old >>= 8;
      if (lost == ~0ull || counter / 64 % 4 == 0) break;
    }
  }

  template <class Sink> WF_INLINE void flush(Sink sink) const {
    for (u32 at = threadIdx.x; at < rows * width; at += blockDim.x) {
      u32 counter = at / width * 64 + first + at % width;
      if (counter < counters) sink(counter, words[place(counter) / 4] >> counter / 64 % 4 * 8 & 255);
    }
  }
};

// For more counters than slices could cover. The first counter to ask for one of 2^detail slots keeps it, so the
// commonest stay out of global memory, where additions to one place would queue.
template <class Amount> struct CachedTable {
  using Counter = u64;
  static constexpr bool MINDS_SKEW = true;

  u64* owners;  // each counter plus one
  Amount* amounts;
  u32 bits;

  WF_INLINE CachedTable(Vector* shared, TableShape shape, u32) : owners((u64*)shared), bits(shape.detail) {
    amounts = (Amount*)(owners + (1 << bits));
    clear_shared(owners, 1 << bits), clear_shared(amounts, 1 << bits);
  }

  WF_INLINE bool holds(u64 counter) const { return counter != ~0ull; }

  template <class Sink> WF_INLINE void add(u64 counter, Amount amount, Sink sink) const {
    if (!holds(counter)) return;
    u32 slot = u32(counter) * 0x9e3779b9u >> (32 - bits);
    u64 owner = atomicCAS(owners + slot, 0ull, counter + 1);
    if (owner == 0 || owner == counter + 1) atomicAdd(amounts + slot, amount);
    else sink(counter, amount);
  }

  template <class Sink> WF_INLINE void flush(Sink sink) const {
    for (u32 slot = threadIdx.x; slot >> bits == 0; slot += blockDim.x) {
      if (owners[slot]) sink(owners[slot] - 1, amounts[slot]);
    }
  }
};

}  // namespace wf
