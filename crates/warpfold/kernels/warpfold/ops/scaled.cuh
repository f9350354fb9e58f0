// Doubles with an exponent of their own, for products: 2^800 * 2^800 * 2^-900 is 2^700, though the first two alone
// would overflow. `ops/cpu/scaled.rs` holds the same rules for the CPU.
#pragma once
#include "warpfold/numbers.cuh"

namespace wf {

// value * 2^exponent. V is f64 or c128. Once normalised, the value is near 1, or else zero, infinite or NaN.
template <class V> struct Scaled {
  static constexpr int BIAS = 1023;
  // The sum of two such exponents still fits an i32.
  static constexpr i32 MOST_EXPONENT = (1 << 30) - 2 * BIAS;

  V value;
  i32 exponent;

  static WF_INLINE i32 within(i32 number, i32 most) { return greater(-most, lesser(number, most)); }
  static WF_INLINE i32 exponent_of(f64 part) { return i32(bit_cast<u64>(part) >> 52 & (2 * BIAS + 1)) - BIAS; }

  // The power must be under BIAS either way.
  static WF_INLINE V times_two_to(V value, i32 power) {
    f64 factor = bit_cast<f64>(u64(BIAS + power) << 52);
    if constexpr (is_complex<V>) return {value.re * factor, value.im * factor};
    else return value * factor;
  }

  static WF_INLINE Scaled normalised(V value, i32 exponent) {
    i32 own;
    if constexpr (is_complex<V>) own = within(greater(exponent_of(value.re), exponent_of(value.im)), BIAS - 1);
    else own = within(exponent_of(value), BIAS - 1);
    return {times_two_to(value, -own), within(exponent + own, MOST_EXPONENT)};
  }

  // The plain value. It is scaled in three steps, of which only the last can round a result that is not zero.
  WF_INLINE V get() const {
    i32 power = within(exponent, 3 * (BIAS - 3)), third = power / 3;
    return times_two_to(times_two_to(times_two_to(value, third), third), power - 2 * third);
  }

  // As `get`, in one step, which is enough for a result of f32 or less, whose range ends far sooner.
  WF_INLINE V get_narrow() const { return times_two_to(value, within(exponent, BIAS - 1)); }
};

}  // namespace wf
