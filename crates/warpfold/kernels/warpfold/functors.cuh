// The operators that know their identities. Include `collectives.cuh`, not this.
#pragma once
#include "warpfold/platform_halves.cuh"

namespace wf {

template <class T> constexpr bool is_integer =
    is_among<T, bool, char, i8, u8, i16, u16, i32, u32, long, unsigned long, i64, u64>;
template <class T> constexpr bool is_vendor_half = !is_same<HalfOf<T>, void>;

template <Basic OP> struct Functor {
  template <class T> WF_INLINE T operator()(const T& left, const T& right) const {
    if constexpr (is_vendor_half<T>) {
      using Bits = Choose<sizeof(T) == 2, u16, u32>;
      return bit_cast<T>(combine_halves<OP, HalfOf<T>, sizeof(T) / 2>(bit_cast<Bits>(left), bit_cast<Bits>(right)));
    } else if constexpr (is_integer<T> && (OP == Basic::SUM || OP == Basic::PROD)) {
      using Wrapping = Choose<sizeof(T) == 8, u64, u32>;
      return T(OP == Basic::SUM ? Wrapping(left) + Wrapping(right) : Wrapping(left) * Wrapping(right));
    } else if constexpr (OP == Basic::SUM) {
      return left + right;
    } else if constexpr (OP == Basic::PROD) {
      return left * right;
    } else if constexpr (is_same<T, f32>) {
      return extreme<OP == Basic::MAX>(left, right);
    } else if constexpr (is_same<T, f64>) {
      return (OP == Basic::MAX ? left < right : right < left) || right != right ? right : left;
    } else {
      return (OP == Basic::MAX ? left < right : right < left) ? right : left;
    }
  }

  template <class T> static WF_INLINE T identity() {
    if constexpr (is_vendor_half<T>) {
      return bit_cast<T>(cast<HalfOf<T>>(identity<f32>()).bits * 0x10001u);
    } else if constexpr (OP == Basic::SUM) {
      return T{};
    } else if constexpr (OP == Basic::PROD) {
      return T(1);
    } else if constexpr (is_same<T, bool>) {
      return OP == Basic::MIN;
    } else if constexpr (is_integer<T>) {
      constexpr u64 top = ~0ull >> (64 - 8 * sizeof(T) + (T(-1) < T(1)));
      return T(OP == Basic::MAX ? ~top : top);
    } else {
      static_assert(is_among<T, f32, f64>, "Min and Max know no identity of this type: pass an initial value");
      return weakest<OP == Basic::MAX, T>();
    }
  }
};

// What is known of an operator over T.
template <class Op, class T> struct Known {
  static constexpr bool COMMUTES = false, IS_AT_ONCE = false, SUBTRACTS = false;
  static WF_INLINE T identity() {
    static_assert(sizeof(Op) == 0, "only Sum, Prod, Min and Max know their identities: pass an initial value");
    __builtin_unreachable();
  }
};

template <Basic KIND, class T> struct Known<Functor<KIND>, T> {
  static constexpr Basic OP = KIND;
  // To the bit, so that every lane of a butterfly has one result.
  static constexpr bool COMMUTES = is_integer<T> || is_vendor_half<T> || is_same<T, f32> ||
                                   (is_same<T, f64> && (OP == Basic::SUM || OP == Basic::PROD));
  static constexpr bool IS_AT_ONCE = reduces_at_once<OP, T>;
  // Whether an exclusive result is the inclusive one less the lane's own value.
  static constexpr bool SUBTRACTS = OP == Basic::SUM && is_integer<T> && !is_same<T, bool>;
  static WF_INLINE T identity() { return Functor<OP>::template identity<T>(); }
};

// Keeps an argument out of the deduction of T.
template <class T> using Given = Choose<true, T, void>;

}  // namespace wf

namespace warpfold {

// Integers wrap, and NaN wins Min and Max. Any other type needs its own +, * or <. `Max::identity<T>()` is the value
// that leaves every other as it is.
using Sum = wf::Functor<wf::Basic::SUM>;
using Prod = wf::Functor<wf::Basic::PROD>;
using Min = wf::Functor<wf::Basic::MIN>;
using Max = wf::Functor<wf::Basic::MAX>;

}  // namespace warpfold
