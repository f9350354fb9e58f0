// A first-order linear recurrence, y[t] = a[t] * y[t - 1] + b[t], as a scan of affine maps (Blelloch, "Prefix Sums and
// Their Applications", 1990). Step t is the map (a[t], b[t]), and two steps are one: (a, b) then (c, d) is
// (c * a, c * b + d). `recurrence/affine.rs` holds the same rules for the CPU, and their reasons.
#pragma once
#include "warpfold/ops/operators.cuh"
#include "warpfold/source/arrays.cuh"

namespace wf {

template <class T, int N> struct Numbers {
  T at[N];
};

// An item has ITEMS numbers, and a result RESULTS.
template <class T, class C, int ITEMS, int RESULTS, bool REVERSE>
struct Affine : Operator<Affine<T, C, ITEMS, RESULTS, REVERSE>> {
  using Item = Numbers<T, ITEMS>;
  using Acc = Numbers<C, ITEMS>;
  using Result = Choose<RESULTS == 1, T, Numbers<T, RESULTS>>;
  static constexpr bool COMMUTES = false;

  static WF_INLINE bool is_zero(C number) {
    if constexpr (is_complex<C>) return number.re == 0 && number.im == 0;
    else return number == 0;
  }

  static WF_INLINE C step(C factor, C state, C term) { return is_zero(state) ? term : factor * state + term; }

  static WF_INLINE Acc identity() { return {{cast<C>(1)}}; }

  static WF_INLINE Acc lift(Item item, u32) {
    Acc acc;
    WF_UNROLL for (int j = 0; j < ITEMS; j++) acc.at[j] = cast<C>(item.at[j]);
    if (RESULTS == 1 && is_nan(acc.at[0])) acc.at[1] = acc.at[0];
    return acc;
  }

  static WF_INLINE Acc combine(Acc left, Acc right) {
    Acc earlier = REVERSE ? right : left, later = REVERSE ? left : right;
    later.at[1] = step(later.at[0], earlier.at[1], later.at[1]);
    later.at[0] = is_zero(earlier.at[0]) | is_zero(later.at[0]) ? C{} : later.at[0] * earlier.at[0];
    return later;
  }

  static WF_INLINE Result finish(Acc acc) {
    if constexpr (ITEMS == 2) return cast<T>(acc.at[1]);
    else if constexpr (RESULTS == 1) return cast<T>(step(acc.at[0], acc.at[2], acc.at[1]));
    else return {{cast<T>(acc.at[1]), cast<T>(acc.at[1] * acc.at[2])}};
  }
};

// An aligned `Dense` array (see `source/arrays.cuh`), read one row later if IS_AHEAD, and else one row earlier. Past
// either end it gives other items of the array.
template <class T, bool IS_AHEAD, bool IS_WIDE> struct Lagged {
  using Stored = T;
  Dense<T> array;
  i64 width, count;

  // A run of a single column is an aligned one, and the item beside it.
  template <int N> struct Run {
    Packed<T, N> aligned;
    T beside;

    WF_INLINE Packed<T, N> settled() const {
      return Packed<T, N>::from([&](int j) {
        return j == (IS_AHEAD ? N - 1 : 0) ? beside : aligned[IS_AHEAD ? j + 1 : j - 1];
      });
    }
  };

  WF_INLINE i64 moved(i64 i) const { return IS_AHEAD ? (i + width < count ? i + width : i) : i >= width ? i - width : i; }
  WF_INLINE T* address(i64 i) const { return array.address(moved(i)); }

  template <int N, Reuse REUSE = Reuse::INPUT> WF_INLINE auto run(i64 first) const {
    if constexpr (IS_WIDE) return array.template run<N, REUSE>(moved(first));
    else return Run<N>{array.template run<N, REUSE>(first), load(address(IS_AHEAD ? first + N - 1 : first))};
  }
};

}  // namespace wf
