// Counts, means, variances and logsumexp, as operators. `ops/cpu/statistics.rs` holds the same for the CPU.
//
// A variance keeps (mean, squared distances from it, count). Welford's update (1962) adds an item, and that of Chan,
// Golub and LeVeque (1979) joins two accumulators. [1, 3] is (2, 2, 2) and [8] is (8, 0, 1). Their means are 6 apart,
// so together they are (4, 2 + 0 + 6^2 * 2 * 1 / 3, 3) = (4, 26, 3).
//
// A logsumexp keeps the greatest item, and the sum of exponentials relative to it, which it rescales when the greatest
// changes (Milakov and Gimelshein, "Online Normalizer Calculation for Softmax", 2018).
#pragma once
#include "warpfold/ops/operators.cuh"

namespace wf {

// The type of a number's real part. The functions are only declared.
template <class V> __device__ V real_part(V);
template <class V> __device__ V real_part(Complex<V>);
template <class V> using RealOf = decltype(real_part(V{}));

template <class V> WF_INLINE Complex<V> operator-(Complex<V> a, Complex<V> b) { return {a.re - b.re, a.im - b.im}; }
template <class V> WF_INLINE Complex<V> operator*(Complex<V> a, V b) { return {a.re * b, a.im * b}; }
template <class V> WF_INLINE Complex<V> operator/(Complex<V> a, V b) { return {a.re / b, a.im / b}; }

template <class V> WF_INLINE RealOf<V> squared_size(V value) {
  if constexpr (is_complex<V>) return value.re * value.re + value.im * value.im;
  else return value * value;
}

// `exp(value)`, to the precision that items of type T need.
template <class T, class V> WF_INLINE V exp_for(V value) {
  if constexpr (sizeof(V) == 8) return exp(value);
  else if constexpr (sizeof(T) == 2) return rough_exp(value);
  else return expf(value);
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
  template <class All> static WF_INLINE Acc summarised(All all) { return all.count; }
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
  static constexpr bool FINISHES_LOCALLY = is_same<Computed<T>, f32>;
  template <class Part> static WF_INLINE T finish_locally(Part part) {
    return cast<T>(part.sum / f32(u32(part.count)));
  }
  static WF_INLINE T finish(Acc acc) {
    // An f32 holds such a count exactly.
    if constexpr (FINISHES_LOCALLY) {
      if (acc.count <= 1 << 24) return finish_locally(acc);
    }
    return cast<T>(cast<Doubled<T>>(acc.sum) / f64(acc.count));
  }
  template <class All> static WF_INLINE Acc summarised(All all) { return {cast<Computed<T>>(all.sum), all.count}; }
};

template <class V> WF_INLINE Complex<V> multiply_add(Complex<V> a, V b, Complex<V> c) {
  return {multiply_add(a.re, b, c.re), multiply_add(a.im, b, c.im)};
}

// The mean of some items, and the sum of their squared distances from it.
template <class V, class Number> struct Moments {
  using Real = RealOf<V>;
  V mean;
  Real squares;
  Number count;

  // An infinity's distance from itself is NaN, as in NumPy.
  static WF_INLINE Moments of(V value) { return {value, squared_size(value - value), 1}; }

  // The pairwise update of Chan, Golub and LeVeque (1979), in which nothing large cancels.
  WF_INLINE Moments then(Moments later) const {
    V apart = later.mean - mean;
    Real share = Real(later.count) * reciprocal(Real(count + later.count));
    Real both_squares = squares + later.squares + squared_size(apart) * (Real(count) * share);
    Moments both = {mean + apart * share, both_squares, count + later.count};
    return count == 0 ? later : later.count == 0 ? *this : both;
  }

  // Welford's update (1962).
  WF_INLINE void add(V value) {
    Real share = reciprocal(Real(++count));
    auto update = [&](Real part, Real& part_mean) {
      Real apart = part - part_mean;
      part_mean = multiply_add(apart, share, part_mean);
      squares = multiply_add(apart, part - part_mean, squares);
    };
    if constexpr (is_complex<V>) update(value.re, mean.re), update(value.im, mean.im);
    else update(value, mean);
  }
};

// The variance within a tile, in the items' own precision. It takes a quarter of each item, so that no distance between
// finite ones overflows: their squares may then reach infinity, but never NaN.
template <class T> struct TileVariance : Operator<TileVariance<T>> {
  using Item = T;
  using V = Computed<T>;
  using Real = RealOf<V>;
  // A float counts the items of a tile exactly, and needs no conversion.
  using Near = Moments<V, Real>;
  // In f32 the mean counts from one of the items, or a large one would leave it too few digits.
  static constexpr bool HAS_PIVOT = is_same<Real, f32>;
  struct Pivoted {
    Near near;
    V pivot;
  };
  struct Plain {
    Near near;
  };
  using Acc = Choose<HAS_PIVOT, Pivoted, Plain>;
  using Result = RealOf<T>;
  static constexpr bool COMMUTES = true, FOLDS_LONG_RUNS = true;
  static constexpr Real SCALE = 0.25;

  static WF_INLINE V scaled(T item) { return cast<V>(item) * SCALE; }
  static WF_INLINE V beyond(V origin, T item) { return multiply_add(cast<V>(item), SCALE, origin * Real(-1)); }

  static WF_INLINE Acc identity() { return {}; }

  static WF_INLINE Acc lift(T item, u32) {
    if constexpr (HAS_PIVOT) return {Near::of(scaled(item) - scaled(item)), scaled(item)};
    else return {Near::of(scaled(item))};
  }

  static WF_INLINE Acc combine(Acc left, Acc right) {
    if constexpr (HAS_PIVOT) {
      if (left.near.count == 0) left.pivot = right.pivot;
      right.near.mean = right.near.mean + (right.pivot - left.pivot);
    }
    return left.near = left.near.then(right.near), left;
  }

  static WF_INLINE Acc extend(Acc acc, T item, u32) {
    if constexpr (HAS_PIVOT) {
      if (acc.near.count == 0) acc.pivot = scaled(item);
    }
    return append(acc, item, 0);
  }

  static WF_INLINE Acc append(Acc acc, T item, u32) {
    if constexpr (HAS_PIVOT) acc.near.add(beyond(acc.pivot, item));
    else acc.near.add(scaled(item));
    return acc;
  }

  // Folds a run from its distances to the first item, with no division.
  template <class Run> static WF_INLINE Acc fold(const Run& run, u32) {
    V first = scaled(run[0]), mean = {};
    if constexpr (is_same<T, f16>) {
      // One pass cancels at most a factor of the run's length, and an f32 has those digits to spare.
      f32 sum = first - first, squares = 0;
      WF_UNROLL for (int j = 1; j < Run::SIZE; j++) {
        f32 apart = beyond(first, run[j]);
        sum += apart, squares = multiply_add(apart, apart, squares);
      }
      mean = sum * f32(1.0 / Run::SIZE);
      return {{mean, multiply_add(-sum, mean, squares), Run::SIZE}, first};
    }
    WF_UNROLL for (int j = 1; j < Run::SIZE; j++) {
      mean = multiply_add(beyond(first, run[j]), Real(1.0 / Run::SIZE), mean);
    }
    Real squares = 0;
    WF_UNROLL for (int j = 0; j < Run::SIZE; j++) {
      V apart = beyond(first, run[j]) - mean;
      if constexpr (is_complex<V>) squares += squared_size(apart);
      else squares = multiply_add(apart, apart, squares);
    }
    if constexpr (HAS_PIVOT) return {{mean, squares, Run::SIZE}, first};
    else return {{first + mean, squares, Run::SIZE}};
  }
};

// With ROOT it gives the standard deviation. It divides by the count less the f64 whose bits are DDOF.
template <class T, bool ROOT, u64 DDOF> struct Variance : Operator<Variance<T, ROOT, DDOF>> {
  using Item = T;
  using V = Doubled<T>;
  using Acc = Moments<V, u64>;
  using Result = RealOf<T>;
  using Local = TileVariance<T>;
  static constexpr bool COMMUTES = true;

  static WF_INLINE Acc identity() { return {}; }
  static WF_INLINE Acc lift(T item, u32) { return Acc::of(cast<V>(item)); }
  template <class All> static WF_INLINE Acc summarised(All all) { return {all.mean, all.squared_distances, all.count}; }

  // The squares cancel at most a factor of the count, and an f64 has those digits to spare for narrower items.
  static constexpr bool COMES_FROM_SUMS = is_same<Computed<T>, f32>;
  static WF_INLINE Acc of_sums(f64 pivot, f64 sum, f64 squares, u32 count) {
    f64 mean = sum * reciprocal(f64(count));
    return {pivot + mean, multiply_add(-sum, mean, squares), count};
  }

  static WF_INLINE Acc combine(Acc left, Acc right) {
    // Each result is joined to an empty start.
    if (left.count == 0) return right;
    Acc both = left.then(right);
    // Once the squares have overflowed, a mean that overflowed too would turn them to NaN.
    if (is_same<T, V> && both.squares == weakest<false, f64>()) both.mean = left.mean;
    return both;
  }

  static WF_INLINE Acc widen(typename Local::Acc part) {
    V mean = cast<V>(part.near.mean);
    if constexpr (Local::HAS_PIVOT) mean = cast<V>(part.pivot) + mean;
    constexpr f64 UNSCALE = 1 / Local::SCALE;
    return {mean * UNSCALE, part.near.squares * (UNSCALE * UNSCALE), u32(part.near.count)};
  }

  static WF_INLINE Result finish(Acc acc) {
    f64 freedom = DDOF ? f64(acc.count) - bit_cast<f64>(DDOF) : f64(acc.count);
    f64 variance = sizeof(Result) < 8 ? acc.squares * reciprocal(freedom) : acc.squares / freedom;
    if (DDOF && freedom <= 0) variance = bit_cast<f64>(u64(0x7ff8) << 48);  // NaN
    return cast<Result>(ROOT ? sqrt(variance) : variance);
  }

  static constexpr bool FINISHES_LOCALLY = Local::HAS_PIVOT;
  static WF_INLINE Result finish_locally(typename Local::Acc part) {
    f32 freedom = DDOF ? f32(part.near.count - bit_cast<f64>(DDOF)) : part.near.count;
    f32 scaled = freedom > 0 ? part.near.squares * reciprocal(freedom) : bit_cast<f32>(0x7fc00000);  // NaN
    return cast<Result>(ROOT ? sqrtf(scaled) / Local::SCALE : scaled / (Local::SCALE * Local::SCALE));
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
  static constexpr bool COMMUTES = true, FOLDS_LONG_RUNS = !is_complex<T>;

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
    Real factor = exp_for<T>(low.top == high.top ? 0 : low.top - high.top);
    return {high.top, high.rest + (cast<V>(1) + low.rest) * factor};
  }

  // With its top found first, a run needs no swaps. Each item at the top adds exactly 1, and those are counted apart.
  template <class Run> static WF_INLINE Acc fold(const Run& run, u32) {
    if constexpr (is_same<V, f32> || (is_same<V, f64> && Run::SIZE > 2)) {
      Acc acc = {Extreme<true, T>::fold(run, 0), 0};
      V tops = -1;
      WF_UNROLL for (int j = 0; j < Run::SIZE; j++) {
        V value = cast<V>(run[j]), power = exp_for<T>(value - acc.top);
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
