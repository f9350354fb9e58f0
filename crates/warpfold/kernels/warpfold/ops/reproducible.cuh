// Reproducible summation by binning (Demmel and Nguyen, "Parallel Reproducible Summation", 2015): a sum whose bits
// depend on no order or grouping. `ops/cpu/reproducible.rs` holds the same rules for the CPU, and explains them.
//
// The range of exponents is cut into fixed bins of WIDTH bits. An item is split into a slice for each bin, and slices
// add up exactly, as whole numbers of their bin's unit. An accumulator keeps the BINS bins from the largest item's
// down. In decimal, with two bins of two digits, 1234.2 is 12 hundreds and 34 units, whatever was added before it.
#pragma once
#include "warpfold/ops/operators.cuh"

namespace wf {

template <class T> struct Grid {
  static constexpr int WIDTH = 38, BINS = sizeof(T) == 4 ? 3 : 4, SPECIAL = 1000;
  // The exponent of the unit of bin 0, the lowest that can be the top.
  static constexpr int LEAST_UNIT = (sizeof(T) == 4 ? -149 : -1074) + (BINS - 1) * WIDTH;

  static WF_INLINE f64 two_to(int power) { return bit_cast<f64>(u64(1023 + power) << 52); }

  // Moves the bins of `acc` down, under a `top` that is at least its own.
  template <class Acc> static WF_INLINE void lower(Acc& acc, i32 top) {
    WF_UNROLL for (int step = 0; step < BINS; step++) {
      if (acc.top + step >= top) break;
      WF_UNROLL for (int k = BINS - 1; k > 0; k--) acc.bins[k] = acc.bins[k - 1];
      acc.bins[0] = {};
    }
    acc.top = top;
  }

  template <class Acc> static WF_INLINE void align(Acc& left, Acc& right) {
    if (left.top < right.top) lower(left, right.top);
    else if (right.top < left.top) lower(right, left.top);
  }
};

// Within a tile, a bin's total is a whole number that an f64 holds exactly.
template <class T> struct TileBins : Operator<TileBins<T>>, Grid<T> {
  using Grid<T>::BINS, Grid<T>::WIDTH, Grid<T>::LEAST_UNIT, Grid<T>::SPECIAL, Grid<T>::two_to;
  using Item = T;
  struct Acc {
    f64 bins[BINS];
    i32 top;
  };
  using Result = Acc;
  static constexpr bool COMMUTES = true, IGNORES_ZEROS = true, FOLDS_LONG_RUNS = true;
  static_assert(MAX_TILE <= 1 << (54 - WIDTH));

  static WF_INLINE Acc identity() { return {}; }
  static WF_INLINE Acc lift(T item, u32) { return fold(bit_cast<Packed<T, 1>>(item), 0); }

  static WF_INLINE Acc combine(Acc left, Acc right) {
    Grid<T>::align(left, right);
    WF_UNROLL for (int k = 0; k < BINS; k++) left.bins[k] += right.bins[k];
    return left;
  }

  // The exponent's bits come first.
  static WF_INLINE u32 size_bits(T item) {
    return 2 * u32(bit_cast<Choose<sizeof(T) == 4, u32, u64>>(item) >> (8 * sizeof(T) - 32));
  }

  static WF_INLINE i32 top_for(u32 size_bits) {
    constexpr int BIAS = sizeof(T) == 4 ? 127 : 1023;
    int exponent = size_bits >> (sizeof(T) == 4 ? 24 : 21);
    return exponent == 2 * BIAS + 1 ? SPECIAL : i32(u32(greater(exponent - BIAS + 1 - LEAST_UNIT, 0)) / WIDTH);
  }

  // Adds an item that is not above the top of `acc`.
  static WF_INLINE void add(Acc& acc, T item) {
    f64 rest = item * two_to(-LEAST_UNIT - acc.top * WIDTH);
    WF_UNROLL for (int k = 0; k < BINS; k++) {
      f64 rounder = 0x1.8p52 * two_to(-k * WIDTH), slice = rest + rounder - rounder;
      acc.bins[k] = multiply_add(slice, two_to(k * WIDTH), acc.bins[k]), rest -= slice;
    }
  }

  static WF_INLINE void add_special(Acc& acc, T item) {
    if (!(item < weakest<false, T>())) acc.bins[0] = 1;
    if (!(item > weakest<true, T>())) acc.bins[1] = 1;
  }

  static WF_INLINE Acc extend(Acc acc, T item, u32) {
    if (i32 top = top_for(size_bits(item)); top > acc.top) Grid<T>::lower(acc, top);
    if (acc.top == SPECIAL) add_special(acc, item);
    else add(acc, item);
    return acc;
  }
  static WF_INLINE Acc append(Acc acc, T item, u32 position) { return extend(acc, item, position); }

  template <class Run> static WF_INLINE Acc fold(const Run& run, u32) {
    u32 largest = 0;
    WF_UNROLL for (int j = 0; j < Run::SIZE; j++) largest = greater(largest, size_bits(run[j]));
    Acc acc = {{}, top_for(largest)};
    if (acc.top == SPECIAL) {
      WF_UNROLL for (int j = 0; j < Run::SIZE; j++) add_special(acc, run[j]);
    } else {
      WF_UNROLL for (int j = 0; j < Run::SIZE; j++) add(acc, run[j]);
    }
    return acc;
  }
};

template <class T> struct ReproducibleSum : Operator<ReproducibleSum<T>>, Grid<T> {
  using Grid<T>::BINS, Grid<T>::WIDTH, Grid<T>::LEAST_UNIT, Grid<T>::SPECIAL, Grid<T>::two_to;
  static constexpr i64 MASK = (1ll << WIDTH) - 1;

  struct Total {
    i64 carries, units;
    static WF_INLINE Total of(i64 carries, i64 units) { return {carries + (units >> WIDTH), units & MASK}; }
  };

  using Item = T;
  struct Acc {
    Total bins[BINS];
    i32 top;
  };
  using Result = T;
  using Local = TileBins<T>;
  static constexpr bool COMMUTES = true;

  static WF_INLINE Acc identity() { return {}; }
  static WF_INLINE Acc lift(T item, u32) { return widen(Local::lift(item, 0)); }

  static WF_INLINE Acc widen(typename Local::Acc part) {
    Acc acc = {{}, part.top};
    WF_UNROLL for (int k = 0; k < BINS; k++) acc.bins[k] = Total::of(0, i64(part.bins[k]));
    return acc;
  }

  static WF_INLINE Acc combine(Acc left, Acc right) {
    Grid<T>::align(left, right);
    WF_UNROLL for (int k = 0; k < BINS; k++) {
      left.bins[k] = Total::of(left.bins[k].carries + right.bins[k].carries, left.bins[k].units + right.bins[k].units);
    }
    return left;
  }

  // The total times `sign`, in digits of WIDTH bits. Only the first can be negative, or longer.
  static WF_INLINE void to_digits(const Acc& acc, i64 sign, i64 (&digits)[BINS + 1]) {
    i64 carry = 0;
    WF_UNROLL for (int k = BINS - 1; k >= 0; k--) {
      Total total = Total::of(sign * acc.bins[k].carries, sign * acc.bins[k].units + carry);
      digits[k + 1] = total.units, carry = total.carries;
    }
    digits[0] = carry;
  }

  static WF_INLINE T infinite(bool rises, bool falls) {
    return rises && falls ? T(bit_cast<f32>(0x7fc00000u)) : rises ? weakest<false, T>() : weakest<true, T>();
  }

  static WF_INLINE T finish(Acc acc) {
    if (acc.top == SPECIAL)
      return infinite(acc.bins[0].carries | acc.bins[0].units, acc.bins[1].carries | acc.bins[1].units);
    i64 digits[BINS + 1];
    to_digits(acc, 1, digits);
    bool is_negative = digits[0] < 0;
    if (is_negative) to_digits(acc, -1, digits);

    u64 bits = digits[0], is_inexact = 0;
    int power = LEAST_UNIT + (acc.top + 1) * WIDTH;
    WF_UNROLL for (int k = 1; k <= BINS; k++) {
      int taken = lesser(62 - highest_bit(bits | 1), WIDTH);
      bits = bits << taken | u64(digits[k]) >> (WIDTH - taken), power -= taken;
      is_inexact |= (digits[k] & MASK >> taken) != 0;
    }
    f64 size = f64(T(bits | is_inexact)) * two_to(power / 2) * two_to(power - power / 2);
    return T(is_negative ? -size : size);
  }

  // Rounds to the same bits as `finish`, by error-free additions of f64 (Dekker, 1971).
  static constexpr bool FINISHES_LOCALLY = true;
  static WF_INLINE T finish_locally(typename Local::Acc part) {
    if (part.top == SPECIAL) return infinite(part.bins[0] != 0, part.bins[1] != 0);
    // Carry upwards, so that each term is at most half a unit of the one before.
    f64 terms[BINS];
    WF_UNROLL for (int k = 0; k < BINS; k++) terms[k] = part.bins[k] * two_to(-k * WIDTH);
    WF_UNROLL for (int k = BINS - 1; k > 0; k--) {
      f64 rounder = 0x1.8p52 * two_to((1 - k) * WIDTH), carry = terms[k] + rounder - rounder;
      terms[k] -= carry, terms[k - 1] += carry;
    }
    // Once an addition has rounded, later terms can only break a tie, so each nudges the error by less than the last.
    f64 sum = terms[0], error = 0;
    WF_UNROLL for (int k = 1; k < BINS; k++) {
      f64 next = sum + terms[k], nudge = two_to(-41 - 3 * k);
      if (error == 0) error = terms[k] - (next - sum), sum = next;
      else if (terms[k] != 0) error *= (error > 0) == (terms[k] > 0) ? 1 + nudge : 1 - nudge;
    }
    int power = LEAST_UNIT + part.top * WIDTH;
    if constexpr (sizeof(T) == 8) return (sum + error) * two_to(power / 2) * two_to(power - power / 2);
    // An f64 that is rounded to odd can be rounded again (Boldo and Melquiond, 2008).
    u64 bits = bit_cast<u64>(sum);
    if (error != 0) bits = (bits - ((error > 0) != (sum > 0))) | 1;
    return T(bit_cast<f64>(bits) * two_to(power));
  }
};

}  // namespace wf
