//! The types that statistics are computed in, and sums of them in lanes.

use std::ops::{Div, Mul, Sub};

use num_complex::Complex;

use crate::backend::cpu::math::exp;
use crate::base::number::Number;
use crate::ops::cpu::basic::Arithmetic;

/// A float or complex type that statistics are computed in.
pub trait Inexact:
    Arithmetic + Sub<Output = Self> + Mul<Self::Real, Output = Self> + Div<Self::Real, Output = Self>
{
    type Real: Inexact<Real = Self::Real> + PartialEq;
    /// The same kind of number, with parts of f64.
    type Doubled: Inexact<Real = f64>;

    fn squared_size(self) -> Self::Real;

    fn exp(self) -> Self;
}

/// The accumulator of a variance.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Moments<V> {
    pub mean: V,
    /// The sum of the squared distances from the mean.
    pub squares: f64,
    pub count: u64,
}

macro_rules! inexact {
    ($($type:ty: $real:ty, $doubled:ty, $exp:path, |$value:ident| $squared:expr;)*) => {$(
        impl Inexact for $type {
            type Real = $real;
            type Doubled = $doubled;

            #[inline(always)]
            fn squared_size(self) -> $real {
                let $value = self;
                $squared
            }

            #[inline(always)]
            fn exp(self) -> Self {
                $exp(self)
            }
        }
    )*};
}

inexact! {
    f32: f32, f64, exp, |value| value * value;
    f64: f64, f64, exp, |value| value * value;
    Complex<f32>: f32, Complex<f64>, Complex::exp, |value| value.norm_sqr();
    Complex<f64>: f64, Complex<f64>, Complex::exp, |value| value.norm_sqr();
}

pub const LANES: usize = 8;

/// The sum of `term` of each item.
#[inline(always)]
pub fn sum_of<T: Copy, S: Arithmetic>(items: &[T], term: impl Fn(T) -> S) -> S {
    let ((vectors, last), mut sums) = (items.as_chunks::<LANES>(), [0u8.cast::<S>(); LANES]);
    let rest = last.iter().fold(sums[0], |sum, &item| sum.add(term(item)));
    if vectors.is_empty() {
        return rest;
    }
    for vector in vectors {
        for lane in 0..LANES {
            sums[lane] = sums[lane].add(term(vector[lane]));
        }
    }
    rest.add(sum_of_lanes(sums))
}

#[inline(always)]
fn sum_of_lanes<S: Arithmetic>(lanes: [S; LANES]) -> S {
    // The opaque store makes the compiler vectorise from the lanes, not from the scalar end of the tree.
    let [a, b, c, d, e, f, g, h] = std::hint::black_box(lanes);
    a.add(e).add(c.add(g)).add(b.add(f).add(d.add(h)))
}
