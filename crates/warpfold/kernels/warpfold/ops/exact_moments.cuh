// Means and variances of bools and of integers of up to 32 bits. Within a tile their sums are exact in integers, so no
// item is converted to a float, and none costs a division. The textbook formula then loses nothing to cancellation:
// [1, 2, 6] has count 3, sum 9 and squares 41, so its variance is (3 * 41 - 9 * 9) / 3^2. Tiles are joined in f64, by
// the update of Chan, Golub and LeVeque in `ops/statistics.cuh`.
#pragma once
#include "warpfold/ops/statistics.cuh"

namespace wf {

template <class T> using TileSum = Choose<sizeof(T) == 4, i64, Computed<T>>;

template <class T> struct CountedSum : Operator<CountedSum<T>> {
  using Item = T;
  struct Acc {
    TileSum<T> sum;
    u32 count;
  };
  using Result = f64;
  static constexpr bool COMMUTES = true;

  static WF_INLINE Acc identity() { return {}; }
  static WF_INLINE Acc lift(T item, u32) { return {cast<TileSum<T>>(item), 1}; }
  static WF_INLINE Acc combine(Acc left, Acc right) { return {left.sum + right.sum, left.count + right.count}; }
  template <class Run> static WF_INLINE Acc fold(const Run& run, u32) {
    return {TileSum<T>(Sum<T, TileSum<T>>::fold(run, 0)), Run::SIZE};
  }
};

template <class T> struct CountedSquares : Operator<CountedSquares<T>> {
  using Item = T;
  using Square = Choose<sizeof(T) == 1, u32, u64>;
  struct Short {
    Square squares;
    TileSum<T> sum;
    u32 count;
  };
  struct Long {
    Square squares;
    TileSum<T> sum;
    u32 count, carries;  // out of the squares
  };
  using Acc = Choose<sizeof(T) == 4, Long, Short>;
  using Result = f64;
  static constexpr bool COMMUTES = true;

  static WF_INLINE Acc identity() { return {}; }

  static WF_INLINE Acc lift(T item, u32) {
    auto value = cast<TileSum<T>>(item);
    return {Square(Arithmetic<TileSum<T>>(value) * Arithmetic<TileSum<T>>(value)), value, 1};
  }

  static WF_INLINE Acc combine(Acc left, Acc right) {
    Acc both = {left.squares + right.squares, left.sum + right.sum, left.count + right.count};
    if constexpr (sizeof(T) == 4) both.carries = left.carries + right.carries + (both.squares < left.squares);
    return both;
  }

  // The count times the sum of squared distances from the mean.
  static WF_INLINE f64 scaled_squares(Acc acc) {
    u64 size = i64(acc.sum) < 0 ? -i64(acc.sum) : acc.sum, low = u64(acc.count) * acc.squares;
    if constexpr (sizeof(T) == 4) {
      u64 high = multiply_high(u64(acc.count), acc.squares) + acc.count * acc.carries;
      return f64(u32(high - multiply_high(size, size) - (low < size * size))) * 0x1p64 + f64(low - size * size);
    } else {
      return f64(low - size * size);
    }
  }
};

// `Plain`, an operator of f64, with `Exact` as its local form.
template <class T, class Plain, class Exact> struct OverIntegers : Operator<OverIntegers<T, Plain, Exact>> {
  using Item = T;
  using Acc = typename Plain::Acc;
  using Result = f64;
  using Local = Exact;
  static constexpr bool COMMUTES = true;
  static_assert(MAX_TILE <= 1 << 15);

  static WF_INLINE Acc identity() { return {}; }
  static WF_INLINE Acc lift(T item, u32) { return Plain::lift(cast<f64>(item), 0); }
  static WF_INLINE Acc combine(Acc left, Acc right) { return Plain::combine(left, right); }
  static WF_INLINE f64 finish(Acc acc) { return Plain::finish(acc); }
  template <class All> static WF_INLINE Acc summarised(All all) { return Plain::summarised(all); }

  static WF_INLINE Acc widen(typename CountedSum<T>::Acc part) { return {f64(part.sum), part.count}; }
  static WF_INLINE Acc widen(typename CountedSquares<T>::Acc part) {
    f64 sum = part.sum, count = greater(part.count, 1u), share = reciprocal(count), mean = sum * share;
    // The correction makes the mean of equal items exact, and so their variance 0.
    mean = multiply_add(multiply_add(-mean, count, sum), share, mean);
    return {mean, CountedSquares<T>::scaled_squares(part) * share, part.count};
  }

  // With no start to join, a variance needs no mean.
  static constexpr bool FINISHES_LOCALLY = true;
  static WF_INLINE f64 finish_locally(typename Exact::Acc part) { return finish(widen(part)); }
};

template <class T> using IntegerMean = OverIntegers<T, Mean<f64>, CountedSum<T>>;
template <class T, bool ROOT, u64 DDOF> using IntegerVariance =
    OverIntegers<T, Variance<f64, ROOT, DDOF>, CountedSquares<T>>;

}  // namespace wf
