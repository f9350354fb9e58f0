// The functions of users' expressions, on integers, f32 and f64. `expression/cpu/functions.rs` holds the same rules for
// the CPU. None traps or is undefined, whatever its operands.
#pragma once
#include "warpfold/ops/operators.cuh"

namespace wf::fn {

#define WF_UNARY(name, body) \
  template <class T> WF_INLINE T name(T a) { return body; }
#define WF_BINARY(name, body) \
  template <class T> WF_INLINE T name(T a, T b) { return body; }
#define WF_COMPARISON(name, sign) \
  template <class T> WF_INLINE u8 name(T a, T b) { return a sign b; }
#define WF_MATHS(name, vendor)                         \
  WF_INLINE f32 name(f32 a) { return ::vendor##f(a); } \
  WF_INLINE f64 name(f64 a) { return ::vendor(a); }
#define WF_MATHS_OF_TWO(name, vendor)                            \
  WF_INLINE f32 name(f32 a, f32 b) { return ::vendor##f(a, b); } \
  WF_INLINE f64 name(f64 a, f64 b) { return ::vendor(a, b); }

WF_UNARY(negative, T(-Arithmetic<T>(a)))
WF_UNARY(absolute, a < 0 ? negative(a) : a)
WF_UNARY(invert, T(~a))
WF_MATHS(absolute, fabs)
WF_MATHS(floor, floor)
WF_MATHS(ceil, ceil)
WF_MATHS(trunc, trunc)
WF_MATHS(rint, rint)
WF_MATHS(sqrt, sqrt)
WF_MATHS(cbrt, cbrt)
WF_MATHS(exp, exp)
WF_MATHS(exp2, exp2)
WF_MATHS(expm1, expm1)
WF_MATHS(log, log)
WF_MATHS(log2, log2)
WF_MATHS(log10, log10)
WF_MATHS(log1p, log1p)
WF_MATHS(sin, sin)
WF_MATHS(cos, cos)
WF_MATHS(arcsin, asin)
WF_MATHS(arccos, acos)
WF_MATHS(arctan, atan)
WF_MATHS(sinh, sinh)
WF_MATHS(cosh, cosh)
WF_MATHS(tanh, tanh)
WF_MATHS(arcsinh, asinh)
WF_MATHS(arctanh, atanh)
WF_MATHS(erf, erf)
// In f32 these may be 4 ulp off on a card alone.
WF_UNARY(tan, T(::tan(f64(a))))
WF_UNARY(arccosh, T(::acosh(f64(a))))

WF_BINARY(add, T(Arithmetic<T>(a) + Arithmetic<T>(b)))
WF_BINARY(subtract, T(Arithmetic<T>(a) - Arithmetic<T>(b)))
WF_BINARY(multiply, T(Arithmetic<T>(a) * Arithmetic<T>(b)))
WF_BINARY(divide, is_exact<T> && b == 0 ? T(0) : is_signed<T> && b == T(-1) ? negative(a) : T(a / b))
WF_BINARY(fmod, b == 0 || (is_signed<T> && b == T(-1)) ? T(0) : T(a % b))
// Of integers. `steps_down` says whether the truncated quotient is one too great.
template <class T> WF_INLINE bool steps_down(T a, T b) { return fmod(a, b) != 0 && (a < 0) != (b < 0); }
WF_BINARY(floor_divide, subtract(divide(a, b), T(steps_down(a, b))))
WF_BINARY(remainder, add(fmod(a, b), steps_down(a, b) ? b : T(0)))
WF_BINARY(bitwise_and, T(a & b))
WF_BINARY(bitwise_or, T(a | b))
WF_BINARY(bitwise_xor, T(a ^ b))
WF_BINARY(left_shift, u64(b) < 8 * sizeof(T) ? T(Arithmetic<T>(a) << b) : T(0))
WF_BINARY(right_shift, T(u64(b) < 8 * sizeof(T) ? a >> b : a >> (8 * sizeof(T) - 1) >> 1))
WF_COMPARISON(less, <)
WF_COMPARISON(less_equal, <=)
WF_COMPARISON(equal, ==)
WF_COMPARISON(not_equal, !=)
WF_MATHS_OF_TWO(fmod, fmod)
WF_MATHS_OF_TWO(arctan2, atan2)
WF_MATHS_OF_TWO(hypot, hypot)
WF_MATHS_OF_TWO(copysign, copysign)

template <class T> WF_INLINE T minimum(T a, T b) {
  if constexpr (is_exact<T>) return lesser(a, b);
  else return extreme<false>(a, b);
}

template <class T> WF_INLINE T maximum(T a, T b) {
  if constexpr (is_exact<T>) return greater(a, b);
  else return extreme<true>(a, b);
}

template <class T> WF_INLINE T power(T a, T b) {
  if constexpr (is_exact<T>) {
    // Only 1 and -1 have a negative power that is not truncated to 0.
    if (b < 0 && a != 1 && a != T(-1)) return 0;
    Arithmetic<T> product = 1, base = a;
    WF_NO_UNROLL for (Arithmetic<T> bits = b; bits; bits >>= 1, base *= base) product *= bits & 1 ? base : 1;
    return T(product);
  } else {
    if (b == T(0.5)) return a == weakest<true, T>() ? -a : sqrt(a) + 0;
    return b == 2 ? a * a : T(::pow(f64(a), f64(b)));
  }
}

#undef WF_UNARY
#undef WF_BINARY
#undef WF_COMPARISON
#undef WF_MATHS
#undef WF_MATHS_OF_TWO

}  // namespace wf::fn
