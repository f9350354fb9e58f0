//! A loop for each function and type of a graph. `expression/functions.cuh` holds the same rules for the GPU.

use std::slice::{from_raw_parts, from_raw_parts_mut};

use libm::Libm;

use crate::backend::cpu::math::exp;
use crate::backend::cpu::simd::{vectorised, vectorised_widest};
use crate::base::dtype::{DType, Kind};
use crate::base::number::Number;
use crate::expression::graph::{Binary, Unary};

/// Takes the columns of the operands, that of the results, which overlaps none of them, and their length.
pub type Kernel = unsafe fn([*const u8; 3], *mut u8, usize);

/// # Safety
///
/// The columns must hold `count` values of those types, and `to` must overlap none of the others.
#[inline(always)]
unsafe fn each<A: Copy, B: Copy, R>(
    [a, b, c]: [*const u8; 3],
    to: *mut u8,
    count: usize,
    function: impl Fn(A, B, B) -> R,
) {
    #[inline(always)]
    fn apart<A: Copy, B: Copy, R>(a: &[A], b: &[B], c: &[B], to: &mut [R], function: impl Fn(A, B, B) -> R) {
        for (((to, &a), &b), &c) in to.iter_mut().zip(a).zip(b).zip(c) {
            *to = function(a, b, c);
        }
    }
    vectorised(
        #[inline(always)]
        // SAFETY: each column holds `count` values of its type, and that of the results overlaps no other.
        move |_| unsafe {
            let [b, c] = [b, c].map(|column| from_raw_parts(column.cast(), count));
            apart(from_raw_parts(a.cast(), count), b, c, from_raw_parts_mut(to.cast(), count), function);
        },
    );
}

macro_rules! kernel {
    (|$a:ident $(, $b:ident)?| $body:expr) => {
        |[a, b, _], to, count| {
            let function = |$a: T, _b: T, _: T| {
                $(let $b = _b;)?
                $body
            };
            // SAFETY: a program passes columns of its node's types, and repeats the last for those that it lacks.
            unsafe { each([a, b, b], to, count, function) }
        }
    };
}

/// The first kernel whose test holds for all the pairs of operands that it is given, or else the last.
macro_rules! either {
    ($(if all(|$a:ident, $b:ident| $test:expr) $kernel:block else)+ $otherwise:block) => {
        |operands, to, count| {
            // SAFETY: a program passes columns of its node's types.
            let [a, b] = [0, 1].map(|at| unsafe { from_raw_parts(operands[at].cast::<T>(), count) });
            let kernel: Kernel = $(if holds_for_all(a, b, |$a, $b| $test) $kernel else)+ $otherwise;
            // SAFETY: each of these kernels takes the same columns as this one.
            unsafe { kernel(operands, to, count) }
        }
    };
}

#[inline(always)]
fn holds_for_all<T: Copy>(a: &[T], b: &[T], test: impl Fn(T, T) -> bool) -> bool {
    test(a[0], b[0])
        && vectorised(
            #[inline(always)]
            |_| a.iter().zip(b).fold(true, |all, (&a, &b)| all & test(a, b)),
        )
}

/// Evaluates `$body` with `T` as the Rust type of an integer or of a float type. Others give `$otherwise`.
macro_rules! with_type {
    (integer $dtype:expr, $body:expr, $otherwise:expr) => {
        with_type!($dtype, $body, $otherwise, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64)
    };
    (float $dtype:expr, $body:expr) => {
        with_type!($dtype, $body, unreachable!("a graph computes in integers, f32 and f64"), F32 f32, F64 f64)
    };
    ($dtype:expr, $body:expr, $otherwise:expr, $($variant:ident $type:ty),*) => {
        match $dtype {
            $(DType::$variant => {
                type T = $type;
                $body
            })*
            _ => $otherwise,
        }
    };
}

pub fn select(dtype: DType) -> Kernel {
    unsafe fn select<T: Copy>(operands: [*const u8; 3], to: *mut u8, count: usize) {
        // SAFETY: a program passes a column of bytes, and two of its node's type.
        unsafe { each(operands, to, count, |condition: u8, a: T, b: T| if condition != 0 { a } else { b }) }
    }
    [select::<u8>, select::<u16>, select::<u32>, select::<u64>][dtype.size().ilog2() as usize]
}

#[allow(unused_comparisons, clippy::absurd_extreme_comparisons)]
pub fn unary(function: Unary, dtype: DType) -> Kernel {
    with_type!(integer dtype, match function {
        Unary::Negative => kernel!(|a| a.wrapping_neg()),
        Unary::Absolute => kernel!(|a| if a < 0 { a.wrapping_neg() } else { a }),
        _ => kernel!(|a| !a),
    }, of_float(function, dtype))
}

/// # Safety
///
/// The first column must hold `count` floats, and `to` have room for as many, apart from those.
unsafe fn exponentials<T: Number>([a, ..]: [*const u8; 3], to: *mut u8, count: usize) {
    // SAFETY: there are so many of each, which do not overlap.
    let (a, to) = unsafe { (from_raw_parts(a.cast::<T>(), count), from_raw_parts_mut(to.cast::<T>(), count)) };
    vectorised_widest(
        #[inline(always)]
        |_| {
            for (to, &a) in to.iter_mut().zip(a) {
                *to = exp(a);
            }
        },
    );
}

fn of_float(function: Unary, dtype: DType) -> Kernel {
    with_type!(float dtype, match function {
        Unary::Negative | Unary::Invert => kernel!(|a| -a),
        Unary::Absolute => kernel!(|a| a.abs()),
        Unary::Floor => kernel!(|a| a.floor()),
        Unary::Ceil => kernel!(|a| a.ceil()),
        Unary::Trunc => kernel!(|a| a.trunc()),
        Unary::Rint => kernel!(|a| a.round_ties_even()),
        Unary::Sqrt => kernel!(|a| a.sqrt()),
        Unary::Cbrt => kernel!(|a| Libm::<T>::cbrt(a)),
        Unary::Exp => exponentials::<T>,
        Unary::Exp2 => kernel!(|a| Libm::<T>::exp2(a)),
        Unary::Expm1 => kernel!(|a| Libm::<T>::expm1(a)),
        Unary::Log => kernel!(|a| Libm::<T>::log(a)),
        Unary::Log2 => kernel!(|a| Libm::<T>::log2(a)),
        Unary::Log10 => kernel!(|a| Libm::<T>::log10(a)),
        Unary::Log1p => kernel!(|a| Libm::<T>::log1p(a)),
        Unary::Sin => kernel!(|a| Libm::<T>::sin(a)),
        Unary::Cos => kernel!(|a| Libm::<T>::cos(a)),
        Unary::Tan => kernel!(|a| Libm::<T>::tan(a)),
        Unary::Arcsin => kernel!(|a| Libm::<T>::asin(a)),
        Unary::Arccos => kernel!(|a| Libm::<T>::acos(a)),
        Unary::Arctan => kernel!(|a| Libm::<T>::atan(a)),
        Unary::Sinh => kernel!(|a| libm::sinh(a.cast()) as T),
        Unary::Cosh => kernel!(|a| libm::cosh(a.cast()) as T),
        Unary::Tanh => kernel!(|a| libm::tanh(a.cast()) as T),
        Unary::Arcsinh => kernel!(|a| libm::asinh(a.cast()) as T),
        Unary::Arccosh => kernel!(|a| if a < 1.0 { T::NAN } else { libm::acosh(a.cast()) as T }),
        Unary::Arctanh => kernel!(|a| libm::atanh(a.cast()) as T),
        Unary::Erf => kernel!(|a| Libm::<T>::erf(a)),
    })
}

/// Whether the truncated quotient of integers is above the one that is rounded down. The divisor is not 0.
macro_rules! steps_down {
    ($a:ident, $b:ident) => {
        ($a.wrapping_rem($b) != 0 && ($a < 0) != ($b < 0))
    };
}

/// `dtype` is that of the operands.
#[allow(unused_comparisons, clippy::absurd_extreme_comparisons, clippy::unnecessary_cast)]
pub fn binary(function: Binary, dtype: DType) -> Kernel {
    with_type!(integer dtype, match function {
        Binary::Add => kernel!(|a, b| a.wrapping_add(b)),
        Binary::Subtract => kernel!(|a, b| a.wrapping_sub(b)),
        Binary::Multiply => kernel!(|a, b| a.wrapping_mul(b)),
        Binary::Divide => either!(
            if all(|a, b| is_short(a) & is_short(b)) { kernel!(|a, b| short_division::<false, T>(a, b).0) }
            else { kernel!(|a, b| if b == 0 { 0 } else { a.wrapping_div(b) }) }
        ),
        Binary::Fmod => either!(
            if all(|a, b| is_short(a) & is_short(b)) { kernel!(|a, b| short_division::<false, T>(a, b).1) }
            else { kernel!(|a, b| if b == 0 { 0 } else { a.wrapping_rem(b) }) }
        ),
        Binary::FloorDivide => either!(
            if all(|a, b| is_short(a) & is_short(b)) { kernel!(|a, b| short_division::<true, T>(a, b).0) }
            else { kernel!(|a, b| if b == 0 { 0 } else { a.wrapping_div(b).wrapping_sub(steps_down!(a, b).into()) }) }
        ),
        Binary::Remainder => either!(
            if all(|a, b| is_short(a) & is_short(b)) { kernel!(|a, b| short_division::<true, T>(a, b).1) }
            else { kernel!(|a, b| if b == 0 { 0 } else { a.wrapping_rem(b) + if steps_down!(a, b) { b } else { 0 } }) }
        ),
        Binary::Power => either!(
            if all(|_a, b| b == 2) { kernel!(|a| a.wrapping_mul(a)) }
            else if all(|_a, b| b == 3) { kernel!(|a| a.wrapping_mul(a).wrapping_mul(a)) }
            else if all(|_a, b| b == 4) { kernel!(|a| a.wrapping_mul(a).wrapping_mul(a.wrapping_mul(a))) }
            // Only 1 and -1 have a negative power that is not truncated to 0.
            else { kernel!(|a, b| if b < 0 && a != 1 && a != !0 { 0 } else { power(a as u64, b as u64) as T }) }
        ),
        Binary::Minimum => kernel!(|a, b| a.min(b)),
        Binary::Maximum => kernel!(|a, b| a.max(b)),
        Binary::Less => kernel!(|a, b| a < b),
        Binary::LessEqual => kernel!(|a, b| a <= b),
        Binary::Equal => kernel!(|a, b| a == b),
        Binary::NotEqual => kernel!(|a, b| a != b),
        Binary::And => kernel!(|a, b| a & b),
        Binary::Or => kernel!(|a, b| a | b),
        Binary::Xor => kernel!(|a, b| a ^ b),
        Binary::LeftShift => kernel!(|a, b| if (b as u64) < T::BITS.into() { a << b } else { 0 }),
        Binary::RightShift => kernel!(|a, b| if (b as u64) < T::BITS.into() { a >> b } else { a >> (T::BITS - 1) >> 1 }),
        Binary::Arctan2 | Binary::Hypot | Binary::Copysign => unreachable!("these are of floats"),
    }, of_floats(function, dtype))
}

fn of_floats(function: Binary, dtype: DType) -> Kernel {
    with_type!(float dtype, match function {
        Binary::Add => kernel!(|a, b| a + b),
        Binary::Subtract => kernel!(|a, b| a - b),
        Binary::Multiply => kernel!(|a, b| a * b),
        Binary::Divide => kernel!(|a, b| a / b),
        Binary::Fmod => kernel!(|a, b| Libm::<T>::fmod(a, b)),
        // The first two are exact, as NumPy's are. Each power is the same whatever its neighbours' exponents.
        Binary::Power => {
            fn root(a: T) -> T {
                if a == T::NEG_INFINITY { -a } else { a.sqrt() + 0.0 }
            }
            either!(
                if all(|_a, b| b == 2.0) { kernel!(|a| a * a) }
                else if all(|_a, b| b == 0.5) { kernel!(|a| root(a)) }
                else if all(|_a, b| b == 3.0) { kernel!(|a| cube(a)) }
                else {
                    kernel!(|a, b| match b {
                        2.0 => a * a,
                        0.5 => root(a),
                        3.0 => cube(a),
                        _ => Libm::<T>::pow(a, b),
                    })
                }
            )
        }
        // Of two zeros, the bits of both give the lesser and those in common the greater. NaN's bits stay a NaN's.
        Binary::Minimum => kernel!(|a, b| {
            T::from_bits(if a < b { a } else { b }.to_bits() | if b < a { b } else { a }.to_bits())
        }),
        Binary::Maximum => kernel!(|a, b| {
            let greater = T::from_bits(if a > b { a } else { b }.to_bits() & if b > a { b } else { a }.to_bits());
            if a.is_nan() | b.is_nan() { T::NAN } else { greater }
        }),
        Binary::Less => kernel!(|a, b| a < b),
        Binary::LessEqual => kernel!(|a, b| a <= b),
        Binary::Equal => kernel!(|a, b| a == b),
        Binary::NotEqual => kernel!(|a, b| a != b),
        Binary::Arctan2 => kernel!(|a, b| libm::atan2(a.cast(), b.cast()) as T),
        Binary::Hypot => kernel!(|a, b| Libm::<T>::hypot(a, b)),
        Binary::Copysign => kernel!(|a, b| a.copysign(b)),
        Binary::And | Binary::Or | Binary::Xor | Binary::LeftShift | Binary::RightShift
        | Binary::FloorDivide | Binary::Remainder => unreachable!("these are of integers"),
    })
}

/// Whether [`short_division`] takes this integer.
#[inline(always)]
fn is_short<T: Number>(value: T) -> bool {
    let lift = if T::DTYPE.kind() == Kind::Signed { 1 << 50 } else { 0 };
    size_of::<T>() < 8 || value.cast::<u64>().wrapping_add(lift) >> 51 == 0
}

/// The quotient, rounded down if `FLOORS` and else truncated, and the remainder, or zeros if `b` is 0. Vectors divide
/// only floats, and an f64's quotient of integers under 2^51 never rounds to the next whole number.
#[inline(always)]
fn short_division<const FLOORS: bool, T: Number>(a: T, b: T) -> (T, T) {
    // The low bits of the floats around this one count in ones.
    const SHIFTER: f64 = (3u64 << 51) as f64;
    let widened = |value: T| match size_of::<T>() {
        8 => f64::from_bits(SHIFTER.to_bits().wrapping_add(value.cast())) - SHIFTER,
        _ => value.cast(),
    };
    let (a_bits, b_bits) = (a.cast::<u64>(), b.cast::<u64>());
    // SSE2 has no `floor`, so a value is rounded, and then stepped back if it grew.
    let ratio = widened(a) / widened(b);
    let floor = |value: f64| {
        let nearest = value + SHIFTER - SHIFTER;
        nearest - if nearest > value { 1.0 } else { 0.0 }
    };
    let whole = if FLOORS { floor(ratio) } else { floor(ratio.abs()).copysign(ratio) };
    let quotient = (whole + SHIFTER).to_bits().wrapping_sub(SHIFTER.to_bits());
    let defined = |value: u64| (value & u64::from(b_bits == 0).wrapping_sub(1)).cast();
    (defined(quotient), defined(a_bits.wrapping_sub(quotient.wrapping_mul(b_bits))))
}

/// The cube, computed in f64. An f64's is rounded at each of the two products.
#[inline(always)]
fn cube<T: Number>(a: T) -> T {
    let a = a.cast::<f64>();
    (a * a * a).cast()
}

fn power(mut base: u64, mut exponent: u64) -> u64 {
    let mut product = 1u64;
    while exponent > 0 {
        product = product.wrapping_mul(if exponent & 1 == 1 { base } else { 1 });
        (base, exponent) = (base.wrapping_mul(base), exponent >> 1);
    }
    product
}
