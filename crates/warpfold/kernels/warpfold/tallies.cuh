// Where a block adds up its samples, in shared memory. An id is a counter's number within the block's window.
//
// A table is made by every thread, and a barrier follows. `add` may hand part of an amount to the sink at once, which
// adds it to the totals in global memory. After another barrier, `flush` hands over the rest.
#pragma once
#include "warpfold/numbers.cuh"

namespace wf {

WF_INLINE void add_atomically(u32* to, u32 amount) { atomicAdd(to, amount); }
WF_INLINE void add_atomically(f64* to, f64 amount) { atomicAdd(to, amount); }
WF_INLINE void add_atomically(u64* to, u64 amount) { atomicAdd(to, amount); }
WF_INLINE void add_atomically(c128* to, c128 amount) { atomicAdd(&to->re, amount.re), atomicAdd(&to->im, amount.im); }

template <class T> WF_INLINE void clear_shared(T* values, u32 count) {
  for (u32 at = threadIdx.x; at < count; at += blockDim.x) store(values + at, T{});
}

// Each counter has 2^bits copies, which lanes take in turn. With one for each bank, no two lanes meet in a bank.
template <class Amount> struct ReplicatedTable {
  using Id = u32;
  // The hardware merges a warp's increments of one counter, but no other additions.
  static constexpr bool MINDS_SKEW = !is_same<Amount, u32>;

  Amount *counters, *mine;
  u32 window, bits;

  WF_INLINE ReplicatedTable(Vector* shared, u32 window, u32 bits)
      : counters((Amount*)shared), mine(counters + threadIdx.x % (1 << bits)), window(window), bits(bits) {
    clear_shared(counters, window << bits);
  }

  template <class Sink> WF_INLINE void add(u32 id, Amount amount, Sink) const {
    add_atomically(mine + (id << bits), amount);
  }

  template <class Sink> WF_INLINE void flush(Sink sink) const {
    for (u32 id = threadIdx.x; id < window; id += blockDim.x) {
      Amount total = {};
      for (u32 copy = 0; copy >> bits == 0; copy++) total = total + counters[(id << bits) + (copy + id) % (1 << bits)];
      sink(id, total);
    }
  }
};

// Counters of one byte, four to a word, so that a window holds four times as many. The thread whose addition carries
// out of a byte makes that good in the totals.
struct PackedTable {
  using Id = u32;
  static constexpr bool MINDS_SKEW = true;

  u32* words;
  u32 window;  // a multiple of four

  WF_INLINE PackedTable(Vector* shared, u32 window, u32) : words((u32*)shared), window(window) {
    clear_shared(words, window / 4);
  }

  template <class Sink> WF_INLINE void add(u32 id, u32 amount, Sink sink) const {
    if (amount > 255) return sink(id, amount);
    u32 shift = id % 4 * 8, old = atomicAdd(words + id / 4, amount << shift) >> shift;
    if (old % 256 + amount < 256) return;
    WF_NO_UNROLL do {
      sink(id++, 256u), old >>= 8;
      if (id % 4) sink(id, ~0ull);
    } while (old % 256 == 255);
  }

  template <class Sink> WF_INLINE void flush(Sink sink) const {
    for (u32 id = threadIdx.x; id < window; id += blockDim.x) sink(id, words[id / 4] >> id % 4 * 8 & 255);
  }
};

// For more counters than shared memory could ever cover. The first id to ask for a slot keeps it, so the commonest
// stay out of global memory, where additions to one place would queue.
template <class Amount> struct CachedTable {
  using Id = u64;
  static constexpr bool MINDS_SKEW = true;

  u64* owners;  // each id plus one
  Amount* amounts;
  u32 bits;  // there are 2^bits slots

  WF_INLINE CachedTable(Vector* shared, u32, u32 bits)
      : owners((u64*)shared), amounts((Amount*)(owners + (1 << bits))), bits(bits) {
    clear_shared(owners, 1 << bits), clear_shared(amounts, 1 << bits);
  }

  template <class Sink> WF_INLINE void add(u64 id, Amount amount, Sink sink) const {
    u32 slot = u32(id) * 0x9e3779b9u >> (32 - bits);
    u64 owner = atomicCAS(owners + slot, 0ull, id + 1);
    if (owner == 0 || owner == id + 1) add_atomically(amounts + slot, amount);
    else sink(id, amount);
  }

  template <class Sink> WF_INLINE void flush(Sink sink) const {
    for (u32 slot = threadIdx.x; slot >> bits == 0; slot += blockDim.x) {
      if (owners[slot]) sink(owners[slot] - 1, amounts[slot]);
    }
  }
};

}  // namespace wf
