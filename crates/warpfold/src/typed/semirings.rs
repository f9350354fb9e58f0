//! The built-in semirings as types.

use super::element::Element;
use crate::model::number::Scalar;
use crate::primitives::spmv;

pub trait Ring<T> {
    /// The semiring, alpha and beta.
    fn parts(&self) -> (spmv::Semiring, [Scalar; 2]);
}

/// How [`Context::spmv`](crate::Context::spmv) adds and multiplies numbers of type `T`: [`PlusTimes`], alone or
/// [`Scaled`], [`MinPlus`], [`MaxPlus`], [`MaxTimes`], [`MaxMin`] or [`OrAnd`].
///
/// ```
/// # use warpfold::*;
/// fn dot(row: &[f32], x: &[f32], semiring: impl Semiring<f32>) -> Result<f32> {
///     let context = Context::new(Device::Cpu)?;
///     context.spmv(&Csr::new(&context, (1, 2), &[0, 2], &[0, 1], row)?, x, semiring)?.item()
/// }
/// assert_eq!((dot(&[2.0, 5.0], &[4.0, 3.0], PlusTimes)?, dot(&[2.0, 5.0], &[4.0, 3.0], MinPlus)?), (23.0, 6.0));
/// # Ok::<(), Error>(())
/// ```
pub trait Semiring<T: Element>: Ring<T> {}

macro_rules! semirings {
    ($($(#[$doc:meta])* $Name:ident, $example:literal;)*) => {$(
        $(#[$doc])*
        ///
        /// ```
        /// # use warpfold::*;
        /// let context = Context::new(Device::Cpu)?;
        /// let row = Csr::new(&context, (1, 2), &[0, 2], &[0, 1], &[2, 5])?;
        #[doc = concat!("assert_eq!(context.spmv(&row, &[4, 3], ", stringify!($Name), ")?.item()?, ", $example, ");")]
        /// # Ok::<(), Error>(())
        /// ```
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $Name;

        impl<T> Ring<T> for $Name {
            fn parts(&self) -> (spmv::Semiring, [Scalar; 2]) {
                (spmv::Semiring::$Name, [1, 0].map(Scalar::Int))
            }
        }

        impl<T: Element> Semiring<T> for $Name {}
    )*};
}

semirings! {
    /// The usual product. Integers wrap.
    PlusTimes, "23";
    /// The least of the sums. An integer type's top absorbs, as infinity does, and other sums saturate.
    MinPlus, "6";
    /// The greatest of the sums. An integer type's bottom absorbs, and other sums saturate.
    MaxPlus, "8";
    /// The greatest of the products.
    MaxTimes, "15";
    /// The greatest of the lesser of each pair.
    MaxMin, "3";
    /// 1 if in any pair neither is zero, else 0.
    OrAnd, "1";
}

/// [`PlusTimes`], to write `alpha * A x + beta * out`.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::Cpu)?;
/// let (row, mut out) = (Csr::new(&context, (1, 2), &[0, 2], &[0, 1], &[2, 5])?, [100]);
/// context.spmv_into(&row, &[4, 3], PlusTimes.scaled(-1, 2), &mut out)?;
/// assert_eq!(out, [177]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Scaled<T>([T; 2]);

impl PlusTimes {
    /// With a `beta` of zero, `out` is not read.
    pub fn scaled<T: Element>(self, alpha: T, beta: T) -> Scaled<T> {
        Scaled([alpha, beta])
    }
}

impl<T: Element> Ring<T> for Scaled<T> {
    fn parts(&self) -> (spmv::Semiring, [Scalar; 2]) {
        (spmv::Semiring::PlusTimes, self.0.map(T::scalar))
    }
}

impl<T: Element> Semiring<T> for Scaled<T> {}
