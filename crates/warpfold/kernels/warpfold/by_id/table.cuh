// A block's privatised summaries, in shared memory: rows of words, with a slot in each for every copy of every cell of
// its window. Lanes take the copies in turn, so that few cells do not make them queue.
//
//   window of 3 cells, 2 copies:    slots [0 0 1 1 2 2]    and then a row's slots for each thread, if there are such
//
// Every thread constructs the table, and a barrier follows. `flush` adds it to the totals, between barriers, and leaves
// it clear.
#pragma once
#include "warpfold/by_id/summary.cuh"

namespace wf {

struct SummaryTableShape {
  i64 window;  // in cells
  i64 copy_bits, slots;
  i64 held[2];  // the limbs of a sum and of the squares, or 0 for one that is not kept
};

template <class T, class Policy> struct SummaryTable {
  using All = Totals<T, Policy>;
  using Code = typename All::Code;

  All totals;
  u32 window, copy_bits, slots, own_copy, first_private;
  Code *least, *greatest;
  u32* counts;
  HeldSums<T, 1> sums;
  HeldSums<T, 2> squares;

  WF_INLINE SummaryTable(Vector* shared, SummaryTableShape shape, All totals)
      : totals(totals),
        window(shape.window),
        copy_bits(shape.copy_bits),
        slots(shape.slots),
        own_copy(opaque(threadIdx.x % (1 << copy_bits))),
        first_private(opaque((window << copy_bits) + threadIdx.x)),
        least((Code*)shared),
        greatest(least + Policy::LEAST * slots),
        counts((u32*)(greatest + Policy::GREATEST * slots)),
        sums(totals.sums(), counts + Policy::COUNT * slots, slots, shape.held[0]),
        squares(totals.squares(), sums.words + sums.held * slots, slots, shape.held[1]) {
    u32* end = squares.words + squares.held * slots;
    for (u32* word = (u32*)shared + threadIdx.x; word < end; word += blockDim.x) *word = 0;
  }

  // The thread's copy of a cell, which counts from the start of the window.
  WF_INLINE u32 slot_of(u32 local) const { return (local << copy_bits) + own_copy; }

  WF_INLINE u32 private_slot(u32 column) const { return first_private + column * Policy::THREADS; }

  // Few items are new extremes, and a read costs less than an atomic.
  static WF_INLINE void raise(Code* word, Code code) {
    if (code > *(volatile Code*)word) atomicMax(word, code);
  }

  WF_INLINE void add(u32 slot, u32 cell, T item) const {
    auto value = cast<Computed<T>>(item);
    if constexpr (Policy::COUNT) atomicAdd(counts + slot, 1u);
    if constexpr (Policy::LEAST) raise(least + slot, All::template coding<false>()(bit_cast<Code>(value)));
    if constexpr (Policy::GREATEST) raise(greatest + slot, All::template coding<true>()(bit_cast<Code>(value)));
    if constexpr (Policy::SUM) {
      if (!sums.add_typical(slot, cell, value)) {
        if (!Term<T, 1>(value).is_finite) return totals.note_special(cell, value);
        sums.add(slot, cell, value);
      }
    }
    if constexpr (Policy::SQUARES) {
      if (!squares.add_typical(slot, cell, value)) squares.add(slot, cell, value);
    }
  }

  template <class Word> static WF_INLINE Word take(Word* word) {
    Word old = *word;
    return *word = 0, old;
  }

  // Adds a private slot of the thread's to another, and clears it.
  WF_INLINE void hand_over(u32 from, u32 slot, u32 cell) const {
    if constexpr (Policy::COUNT) atomicAdd(counts + slot, take(counts + from));
    if constexpr (Policy::LEAST) raise(least + slot, take(least + from));
    if constexpr (Policy::GREATEST) raise(greatest + slot, take(greatest + from));
    if constexpr (Policy::SUM) sums.move(from, slot, cell);
    if constexpr (Policy::SQUARES) squares.move(from, slot, cell);
  }

  // A slot that took no item stays zero, so nothing is written past the last cell.
  template <bool IS_EXTREME, class Word> WF_INLINE void flush_rows(Word* words, u32 rows, u64* to) const {
    for (u32 at = threadIdx.x; at < rows * window; at += blockDim.x) {
      u32 row = at / window, local = at % window;
      u64 total = 0;
      for (u32 copy = 0; copy >> copy_bits == 0; copy++) {
        Word word = take(words + row * slots + (local << copy_bits) + ((copy + at) & ((1 << copy_bits) - 1)));
        total = IS_EXTREME ? greater<u64>(total, word) : total + i32(word);
      }
      if (total == 0) continue;
      if constexpr (IS_EXTREME) atomicMax(to + u64(row) * totals.cells + local, total);
      else atomicAdd(to + u64(row) * totals.cells + local, total);
    }
  }

  WF_INLINE void flush(u32 first_cell) const {
    constexpr int EXTREMES = Policy::LEAST + Policy::GREATEST;
    if constexpr (Policy::COUNT) flush_rows<false>(counts, 1, totals.word(All::COUNT_ROW, first_cell));
    if constexpr (EXTREMES > 0) flush_rows<true>(least, EXTREMES, totals.word(All::LEAST_ROW, first_cell));
    if constexpr (Policy::SUM) flush_rows<false>(sums.words, sums.held, sums.sums.total(sums.first, first_cell));
    if constexpr (Policy::SQUARES) {
      flush_rows<false>(squares.words, squares.held, squares.sums.total(squares.first, first_cell));
    }
  }
};

}  // namespace wf
