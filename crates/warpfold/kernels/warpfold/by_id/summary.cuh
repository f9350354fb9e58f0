// The statistics of a cell that integer atomics can keep: a count, the extremes, and exact sums of the items and of
// their squares. An operator that has `summarised` makes its accumulator of those: [1, 2, 6] has count 3, sum 9 and
// squares 41, from which a variance takes (mean 3, squared distances 14, count 3).
#pragma once
#include "warpfold/by_id/exact_sum.cuh"
#include "warpfold/sort/coding.cuh"

namespace wf {

// Those that were not kept are zero. The extremes of no items lose to every item.
template <class T> struct Summary {
  u64 count;
  Computed<T> least, greatest;
  u64 wrapped_sum;
  f64 sum, mean, squared_distances;
};

// The summaries of all cells, in global memory, as rows of 64-bit words that start as zeros.
//
// Policy:
//   COUNT, LEAST, GREATEST, SUM, SQUARES   whether each is kept
//   ROWS                                   how many rows the host has made room for
template <class T, class Policy> struct Totals {
  using V = Computed<T>;
  using Code = Choose<sizeof(V) == 8, u64, u32>;
  // Items that are not finite are only noted, by these bits.
  enum Special : u64 { ABOVE = 1, BELOW = 2, NOT_A_NUMBER = ABOVE | BELOW };
  static constexpr int COUNT_ROW = 0, LEAST_ROW = Policy::COUNT, GREATEST_ROW = LEAST_ROW + Policy::LEAST;
  static constexpr int SPECIAL_ROW = GREATEST_ROW + Policy::GREATEST;
  static constexpr int SUM_ROW = SPECIAL_ROW + (Policy::SUM && is_float<T>);
  static constexpr int SQUARES_ROW = SUM_ROW + Policy::SUM * Term<T, 1>::LIMBS;
  static_assert(SQUARES_ROW + Policy::SQUARES * Term<T, 2>::LIMBS == Policy::ROWS);

  u64* words;  // [row, cell]
  u32 cells, typical_bit;

  // The sort's codes, by which the greatest code is the extreme, and NaN wins.
  template <bool MAX> static WF_INLINE auto coding() {
    using Own = Coding<Code, is_float<T> ? FLOAT_KEY : INTEGER_KEY, false>;
    if constexpr (is_float<T>) return Own{MAX ? 0 : Own::SIGN, bit_cast<Code>(weakest<false, T>())};
    else return Own{(is_signed<T> ? Own::SIGN : 0) ^ (MAX ? 0 : Own::ALL), 0};
  }

  WF_INLINE u64* word(int row, u32 cell) const { return words + u64(row) * cells + cell; }
  WF_INLINE ExactSums<T, 1> sums() const { return {word(SUM_ROW, 0), cells, typical_bit}; }
  WF_INLINE ExactSums<T, 2> squares() const { return {word(SQUARES_ROW, 0), cells, typical_bit}; }

  WF_INLINE void clear(u32 cell) const {
    for (int row = 0; row < Policy::ROWS; row++) store(word(row, cell), 0ull);
  }

  WF_INLINE void note_special(u32 cell, V value) const {
    u64 bits = value > 0 ? ABOVE : value < 0 ? BELOW : NOT_A_NUMBER;
    // Looking first keeps many such items from queueing at one word.
    if (bits & ~poll_word(word(SPECIAL_ROW, cell))) atomicOr(word(SPECIAL_ROW, cell), bits);
  }

  template <bool MAX> WF_INLINE V extreme(u32 cell) const {
    return bit_cast<V>(coding<MAX>().key_of(Code(load(word(MAX ? GREATEST_ROW : LEAST_ROW, cell)))));
  }

  // The distances are taken from a number of the items' own precision near their mean, so that little cancels.
  static WF_INLINE void find_moments(Summary<T>& all, Compensated sum, Compensated squares) {
    f64 count = f64(all.count), mean = sum.get() / count;
    f64 pivot = is_float<T> ? f64(f32(mean)) : mean + 0x1.8p52 - 0x1.8p52;
    f64 apart = sum.minus_product(pivot, {count, 0}).get();
    f64 from_pivot = squares.minus_product(pivot, sum).minus_product(pivot, {apart, 0}).get();
    all.mean = pivot + apart / count, all.squared_distances = greater(from_pivot - apart * apart / count, 0.0);
  }

  WF_INLINE Summary<T> summary(u32 cell) const {
    Summary<T> all = {};
    if constexpr (Policy::COUNT) all.count = load(word(COUNT_ROW, cell));
    if constexpr (Policy::LEAST) all.least = extreme<false>(cell);
    if constexpr (Policy::GREATEST) all.greatest = extreme<true>(cell);
    if constexpr (Policy::SUM) {
      i32 exponent, squares_exponent;
      Compensated sum = sums().rounded(cell, exponent);
      all.sum = Scaled<f64>{sum.get(), exponent}.get(), all.wrapped_sum = sums().wrapped(cell);
      if constexpr (Policy::SQUARES) {
        Compensated of_squares = squares().rounded(cell, squares_exponent);
        if (all.count) find_moments(all, sum.times_two_to(exponent), of_squares.times_two_to(squares_exponent));
      }
      if (u64 special = is_float<T> ? load(word(SPECIAL_ROW, cell)) : 0) {
        f64 infinity = weakest<false, f64>(), nan = bit_cast<f64>(u64(0x7ff8) << 48);
        all.sum = all.mean = special == ABOVE ? infinity : special == BELOW ? -infinity : nan;
        all.squared_distances = nan;
      }
    }
    return all;
  }
};

}  // namespace wf
