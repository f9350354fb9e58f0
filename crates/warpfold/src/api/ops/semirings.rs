//! Semirings as types.

use std::marker::PhantomData;
use std::sync::Arc;

use super::operators::Operator;
use super::request::Request;
use crate::api::array::element::Element;
use crate::api::array::record::{Record, Symbolic};
use crate::api::trace::traced::Traced;
use crate::api::trace::tracing::trace_map;
use crate::base::error::Result;
use crate::base::number::Scalar;
use crate::erased;
use crate::expression::graph::Graph;

/// A semiring as the erased layer takes it.
pub enum Ring<'a> {
    /// With alpha and beta.
    Named(erased::Semiring, [Scalar; 2]),
    /// The addition and the multiplication.
    Custom(&'a Request, &'a Arc<Graph>),
}

/// How [`Context::spmv`](crate::Context::spmv) multiplies entries of type `T` by items of type `X`, and adds the products:
/// [`PlusTimes`], alone or [`Scaled`], [`MinPlus`], [`MaxPlus`], [`MaxTimes`], [`MaxMin`], [`OrAnd`] or a
/// [`CustomSemiring`].
///
/// ```
/// # use warpfold::*;
/// fn dot(row: &[f32], x: &[f32], semiring: impl Semiring<f32, Output = f32>) -> Result<f32> {
///     let context = Context::new(Device::Cpu)?;
///     context.spmv(&Csr::new(&context, (1, 2), &[0, 2], &[0, 1], row)?, x, semiring)?.item()
/// }
/// assert_eq!((dot(&[2.0, 5.0], &[4.0, 3.0], PlusTimes)?, dot(&[2.0, 5.0], &[4.0, 3.0], MinPlus)?), (23.0, 6.0));
/// # Ok::<(), Error>(())
/// ```
pub trait Semiring<T: Element, X: Record = T> {
    /// The type of its results.
    type Output: Record;

    #[doc(hidden)]
    fn ring(&self) -> Ring<'_>;
}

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

        impl<T: Element> Semiring<T> for $Name {
            type Output = T;

            fn ring(&self) -> Ring<'_> {
                Ring::Named(erased::Semiring::$Name, [1, 0].map(Scalar::Int))
            }
        }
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
    /// Has a product write `alpha * A x + beta * out`. With a `beta` of zero, `out` is not read. [`Scaled`] has an
    /// example.
    pub fn scaled<T: Element>(self, alpha: T, beta: T) -> Scaled<T> {
        Scaled([alpha, beta])
    }
}

impl<T: Element> Semiring<T> for Scaled<T> {
    type Output = T;

    fn ring(&self) -> Ring<'_> {
        Ring::Named(erased::Semiring::PlusTimes, self.0.map(T::scalar))
    }
}

/// Your own semiring, for entries `T`, items `X` and results `R`. Pass it by reference.
///
/// ```
/// # use warpfold::*;
/// // The shortest way on, and the neighbour that it leads through.
/// let nearer = Custom::new((f32::INFINITY, -1), |a, b| b.0.lt(a.0).select(b, a))?;
/// let step = CustomSemiring::new(&nearer, |road: Traced<f32>, (rest, town): (Traced<f32>, Traced<i32>)| (road + rest, town))?;
///
/// let context = Context::new(Device::best())?;
/// let roads = Csr::new(&context, (1, 2), &[0, 2], &[0, 1], &[2.0, 5.0])?;
/// assert_eq!(context.spmv(&roads, &context.upload(&[(9.0, 0), (3.0, 1)])?, &step)?.item()?, (8.0, 1));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CustomSemiring<T, X, R> {
    add: Request,
    multiply: Arc<Graph>,
    types: PhantomData<(T, X, R)>,
}

impl<T: Element, X: Record, R: Record> CustomSemiring<T, X, R> {
    /// Makes a semiring whose addition is any operator. `multiply` is given an entry and the item of its column, and is
    /// traced as a [`Mapped`](crate::Mapped) source is. A pattern skips it, and so needs products of type `X`.
    #[track_caller]
    pub fn new<Item: Symbolic<Value = X>, Product: Symbolic<Value: Record>>(
        add: impl Operator<Product::Value, Output = R>,
        multiply: impl FnOnce(Traced<T>, Item) -> Product,
    ) -> Result<Self> {
        let multiply = trace_map("multiplication", |(item, entry)| multiply(entry, item))?;
        Ok(Self { add: add.request()?, multiply, types: PhantomData })
    }
}

impl<T: Element, X: Record, R: Record> Semiring<T, X> for &CustomSemiring<T, X, R> {
    type Output = R;

    fn ring(&self) -> Ring<'_> {
        Ring::Custom(&self.add, &self.multiply)
    }
}
