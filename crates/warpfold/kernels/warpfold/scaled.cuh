// Floats with an exponent of their own. `cpu/scaled.rs` holds the same rules for the CPU.
#pragma once
#include "warpfold/numbers.cuh"

namespace wf {

// value * 2^exponent, where the value is near 1, or else zero, infinite or NaN.
template <class V> struct Scaled {
  using Real = Choose<is_same<V, f32> || is_same<V, c64>, f32, f64>;
  using Bits = Choose<sizeof(Real) == 4, u32, u64>;
  static constexpr int FRACTION = sizeof(Real) == 4 ? 23 : 52, BIAS = sizeof(Real) == 4 ? 127 : 1023;
  // Two of these still add up.
  static constexpr i32 MOST_EXPONENT = (1 << 30) - 2 * BIAS;

  V value;
  i32 exponent;

  static WF_INLINE i32 within(i32 number, i32 most) { return greater(-most, lesser(number, most)); }
  static WF_INLINE i32 exponent_of(Real part) { return i32(bit_cast<Bits>(part) >> FRACTION & (2 * BIAS + 1)) - BIAS; }

  // The power must be under BIAS either way.
  static WF_INLINE V times_two_to(V value, i32 power) {
    Real factor = bit_cast<Real>(Bits(BIAS + power) << FRACTION);
    if constexpr (is_complex<V>) return {value.re * factor, value.im * factor};
    else return value * factor;
  }

  static WF_INLINE Scaled from(V value, i32 exponent) {
    i32 own;
    if constexpr (is_complex<V>) own = within(greater(exponent_of(value.re), exponent_of(value.im)), BIAS - 1);
    else own = within(exponent_of(value), BIAS - 1);
    return {times_two_to(value, -own), within(exponent + own, MOST_EXPONENT)};
  }

  // In three steps, of which only the last can round a result that is not zero.
  WF_INLINE V get() const {
    i32 power = within(exponent, 3 * (BIAS - 3)), third = power / 3;
    return times_two_to(times_two_to(times_two_to(value, third), third), power - 2 * third);
  }
};

}  // namespace wf
