// Counts, means, variances and logsumexp, as operators. `cpu/statistics.rs` holds the same for the CPU.
#pragma once
#include "warpfold/operators.cuh"

namespace wf {

template <class V> struct RealPart {
  using Type = V;
};
template <class V> struct RealPart<Complex<V>> {
  using Type = V;
};
template <class V> using RealOf = typename RealPart<V>::Type;
template <class T> using Doubled = Choose<is_complex<T>, c128, f64>;

template <class V> WF_INLINE Complex<V> operator-(Complex<V> a, Complex<V> b) { return {a.re - b.re, a.im - b.im}; }
template <class V> WF_INLINE Complex<V> operator*(Complex<V> a, V b) { return {a.re * b, a.im * b}; }
template <class V> WF_INLINE Complex<V> operator/(Complex<V> a, V b) { return {a.re / b, a.im / b}; }

WF_INLINE f32 size_of(f32 value) { return fabsf(value); }
WF_INLINE f64 size_of(f64 value) { return fabs(value); }

template <class V> WF_INLINE RealOf<V> squared_size(V value) {
  if constexpr (is_complex<V>) return value.re * value.re + value.im * value.im;
  else return value * value;
}

template <class Number = u64> struct Count : Operator<Count<Number>> {
  using Item = boolean;
  using Acc = Number;
  using Result = i64;
  using Local = Count<u32>;
  static constexpr bool COMMUTES = true;

  static WF_INLINE Acc identity() { return 0; }
  static WF_INLINE Acc lift(Item, u32) { return 1; }
  static WF_INLINE Acc combine(Acc left, Acc right) { return left + right; }
  static WF_INLINE Acc widen(u32 part) { return part; }
  static WF_INLINE i64 finish(Acc acc) { return acc; }
};

template <class T, class Number = u64> struct Mean : Operator<Mean<T, Number>> {
  using Item = T;
  struct Acc {
    Computed<T> sum;
    Number count;
  };
  using Result = T;
  using Local = Mean<T, u32>;
  static constexpr bool COMMUTES = true;

  static WF_INLINE Acc identity() { return {}; }
  static WF_INLINE Acc lift(T item, u32) { return {cast<Computed<T>>(item), 1}; }
  static WF_INLINE Acc combine(Acc left, Acc right) { return {left.sum + right.sum, left.count + right.count}; }
  template <class Part> static WF_INLINE Acc widen(Part part) { return {part.sum, part.count}; }
  static WF_INLINE T finish(Acc acc) { return cast<T>(cast<Doubled<T>>(acc.sum) / f64(acc.count)); }
};

// The variance of a tile in f32. Its mean counts from one of its items, or a large one would leave it too few digits.
template <class Plain> struct PivotedVariance : Operator<PivotedVariance<Plain>> {
  using Item = typename Plain::Item;
  using V = Computed<Item>;
  using Near = typename Plain::template Over<V>;
  struct Acc {
    typename Near::Acc near;
    V pivot;
  };
  using Result = typename Plain::Result;
  static constexpr bool COMMUTES = true;

  static WF_INLINE Acc identity() { return {}; }
  static WF_INLINE Acc lift(Item item, u32) { return {Near::lift(cast<V>(item) - cast<V>(item), 0), cast<V>(item)}; }

  static WF_INLINE Acc combine(Acc left, Acc right) {
    if (left.near.count == 0) left.pivot = right.pivot;
    right.near.mean = right.near.mean + (right.pivot - left.pivot);
    return {Near::combine(left.near, right.near), left.pivot};
  }

  static WF_INLINE Acc extend(Acc acc, Item item, u32) {
    if (acc.near.count == 0) acc.pivot = cast<V>(item);
    return append(acc, item, 0);
  }

  static WF_INLINE Acc append(Acc acc, Item item, u32) {
    return {Near::extend(acc.near, cast<V>(item) - acc.pivot, 0), acc.pivot};
  }

  template <class Run> static WF_INLINE Acc fold(const Run& run, u32) {
    return {Near::beyond_first(run), cast<V>(run[0])};
  }
};

// Merges means and the sums of squared distances from them (Chan, Golub and LeVeque, 1979), so nothing large cancels.
// With ROOT it gives the standard deviation.
template <class T, bool ROOT, class V = Doubled<T>, class Number = u64> struct Variance
    : Operator<Variance<T, ROOT, V, Number>> {
  using Real = RealOf<V>;
  using Item = T;
  struct Acc {
    V mean;
    Real squares;
    Number count;
  };
  using Result = RealOf<T>;
  // A float counts the items of a tile exactly, and needs no conversion.
  template <class Of> using Over = Variance<Of, ROOT, Computed<T>, RealOf<Computed<T>>>;
  using Local = Choose<is_same<RealOf<Computed<T>>, f32>, PivotedVariance<Variance>, Over<T>>;
  static constexpr bool COMMUTES = true;

  static WF_INLINE Acc identity() { return {}; }

  // An infinity's distance from itself is NaN, as in NumPy.
  static WF_INLINE Acc lift(T item, u32) { return {cast<V>(item), squared_size(cast<V>(item) - cast<V>(item)), 1}; }

  static WF_INLINE Acc combine(Acc left, Acc right) {
    // Each result is joined to an empty start.
    if (is_exact<Number> && left.count == 0) return right;
    V apart = right.mean - left.mean;
    Real share = Real(right.count) * reciprocal(Real(left.count + right.count));
    Real squares = left.squares + right.squares + squared_size(apart) * (Real(left.count) * share);
    Acc both = {left.mean + apart * share, squares, left.count + right.count};
    return left.count == 0 ? right : right.count == 0 ? left : both;
  }

  // Welford's update (1962).
  static WF_INLINE Acc extend(Acc acc, T item, u32) {
    Real share = reciprocal(Real(++acc.count));
    auto update = [&](Real value, Real& mean) {
      Real apart = value - mean;
      mean = multiply_add(apart, share, mean);
      // The two distances have one sign, unless the first overflows.
      acc.squares = multiply_add(size_of(apart), size_of(value - mean), acc.squares);
    };
    if constexpr (is_complex<V>) update(cast<V>(item).re, acc.mean.re), update(cast<V>(item).im, acc.mean.im);
    else update(cast<V>(item), acc.mean);
    return acc;
  }
  static WF_INLINE Acc append(Acc acc, T item, u32 position) { return extend(acc, item, position); }

  // Of a run less its first item: in two passes, with no division.
  template <class Run> static WF_INLINE Acc beyond_first(const Run& run) {
    V first = cast<V>(run[0]), total = {};
    WF_UNROLL for (int j = 1; j < Run::SIZE; j++) total = total + (cast<V>(run[j]) - first);
    V mean = total * Real(1.0 / Run::SIZE);
    Real squares = 0;
    WF_UNROLL for (int j = 0; j < Run::SIZE; j++) {
      V apart = cast<V>(run[j]) - first - mean;
      if constexpr (is_complex<V>) squares += squared_size(apart);
      else squares = multiply_add(apart, apart, squares);
    }
    return {mean, squares, Run::SIZE};
  }

  template <class Run> static WF_INLINE Acc fold(const Run& run, u32) {
    Acc acc = beyond_first(run);
    return {cast<V>(run[0]) + acc.mean, acc.squares, acc.count};
  }

  template <class Part> static WF_INLINE Acc widen(Part part) {
    if constexpr (is_same<RealOf<Computed<T>>, f32>) {
      return {cast<V>(part.pivot) + cast<V>(part.near.mean), part.near.squares, Number(u32(part.near.count))};
    } else {
      return {part.mean, part.squares, Number(u32(part.count))};
    }
  }

  static WF_INLINE Result finish(Acc acc) {
    f64 variance = sizeof(Result) < 8 ? acc.squares * reciprocal(f64(acc.count)) : acc.squares / f64(acc.count);
    return cast<Result>(ROOT ? sqrt(variance) : variance);
  }
};

// The sum is exp(top) * (1 + rest). So nothing overflows, and small terms beside one large one are not lost.
template <class T> struct LogSumExp : Operator<LogSumExp<T>> {
  using V = Computed<T>;
  using Real = RealOf<V>;
  using Item = T;
  struct Acc {
    Real top;
    V rest;
  };
  using Result = T;
  static constexpr bool COMMUTES = true;

  static WF_INLINE Acc identity() { return {weakest<true, Real>(), cast<V>(-1)}; }

  static WF_INLINE Acc lift(T item, u32) {
    V value = cast<V>(item);
    if constexpr (is_complex<V>) return {value.re, {Real(cos(f64(value.im)) - 1), Real(sin(f64(value.im)))}};
    else return {value, 0};
  }

  static WF_INLINE Acc combine(Acc left, Acc right) {
    bool swaps = beats<true>(right.top, left.top);
    Acc high = swaps ? right : left, low = swaps ? left : right;
    // Equal infinities are no distance apart.
    Real below = low.top == high.top ? 0 : low.top - high.top, factor;
    if constexpr (is_same<Real, f32>) factor = expf(below);
    else factor = exp(below);
    return {high.top, high.rest + (cast<V>(1) + low.rest) * factor};
  }

  // With its top found first, a run needs no swaps. Each item at the top adds exactly 1, and those are counted apart.
  template <class Run> static WF_INLINE Acc fold(const Run& run, u32) {
    if constexpr (is_same<V, f32>) {
      Acc acc = {Extreme<true, T>::fold(run, 0), 0};
      f32 tops = -1;
      WF_UNROLL for (int j = 0; j < Run::SIZE; j++) {
        f32 value = cast<f32>(run[j]), power = expf(value - acc.top);
        if (value == acc.top) tops += 1;
        else acc.rest += power;
      }
      return {acc.top, acc.rest + tops};
    } else {
      return Operator<LogSumExp>::fold(run, 0);
    }
  }

  static WF_INLINE T finish(Acc acc) {
    if constexpr (is_complex<V>) {
      f64 re = 1 + f64(acc.rest.re), im = acc.rest.im;
      return cast<T>(c128{acc.top + log(re * re + im * im) / 2, atan2(im, re)});
    } else if constexpr (is_same<Real, f32>) {
      return cast<T>(acc.top + log1pf(acc.rest));
    } else {
      return acc.top + log1p(acc.rest);
    }
  }
};

}  // namespace wf
