//! Sparse products.

use super::call::{Action, runnable};
use crate::api::array::buffer::Buffer;
use crate::api::array::element::{Element, Item};
use crate::api::array::source::{Lane, Source};
use crate::api::array::view::{Output, rank};
use crate::api::context::Context;
use crate::api::csr::Csr;
use crate::api::ops::semirings::{Ring, Semiring};
use crate::base::error::{Result, ensure};
use crate::erased;

/// The items that semiring `S` makes of entries `T` and of an input's.
type Products<T, X, S> = <<X as Source>::Item as Item>::With<<S as Semiring<T, Lane<X>>>::Output>;

/// The product of a sparse matrix and a vector, or a block of vectors as lanes or as a second axis.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (a, x) = (Csr::new(&context, (2, 2), &[0, 2, 3], &[0, 1, 1], &[1, 2, 3])?, context.upload(&[10, 1])?);
/// assert_eq!(Spmv::new(&a, &x, PlusTimes).run(&context)?.to_vec()?, [12, 3]);
/// # Ok::<(), Error>(())
/// ```
#[must_use]
pub struct Spmv<'a, T, X: ?Sized, S> {
    a: &'a Csr<'a, T>,
    x: &'a X,
    semiring: S,
}

impl<'a, T: Element, X: Source + ?Sized, S: Semiring<T, Lane<X>>> Spmv<'a, T, X, S> {
    /// Multiplies `a` by `x`, which has a row for each column of `a`.
    pub fn new(a: &'a Csr<T>, x: &'a X, semiring: S) -> Self {
        Self { a, x, semiring }
    }

    runnable!(Products<T, X, S>);

    fn perform<A: Action>(&self, context: &Context, action: A) -> Result<A::Done> {
        let (matrix, x) = (self.a.admitted(context)?, self.x.describe(context)?);
        ensure!(
            x.map.is_none() && x.indirection.is_plain() && x.is_stored(),
            Value,
            "x must be an array, or a tuple of them"
        );
        ensure!(rank::<X::Item>(&x.arrays[0]) > 0, Value, "x must have an axis for the columns of the matrix");
        match self.semiring.ring() {
            Ring::Named(semiring, scales) => {
                action.apply(context, &mut erased::Spmv::new(matrix, x.arrays[0].clone(), semiring, scales, None)?)
            }
            Ring::Custom(add, multiply) => {
                let source = erased::product_source(&matrix, x.arrays, Some(multiply.clone()))?;
                let cause = "a pattern skips the multiplication, so x must be of the type of the products";
                ensure!(source.dtypes() == multiply.output().dtypes(), Type, "{cause}");
                let compound = add.reduction(&source)?;
                let mut product = erased::Spmv::of_job(matrix, compound.job(source), [1, 0].map(erased::Scalar::Int))?;
                product.set_absolute(add.flags.absolute);
                action.apply(context, &mut product)
            }
        }
    }
}

impl Context {
    /// The product of `a` and `x`, which has a row for each of its columns: a vector, or a block of them as lanes or as
    /// a second axis. The results are in C order.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let roads = Csr::new(&context, (2, 2), &[0, 2, 3], &[0, 1, 1], &[0.0, 7.0, 0.0])?;
    /// let distances = context.upload(&[f64::INFINITY, 0.0])?;
    /// assert_eq!(context.spmv(&roads, &distances, MinPlus)?.to_vec()?, [7.0, 0.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn spmv<T: Element, X: Source + ?Sized, S: Semiring<T, Lane<X>>>(
        &self,
        a: &Csr<T>,
        x: &X,
        semiring: S,
    ) -> Result<Buffer<Products<T, X, S>>> {
        Ok(Spmv::new(a, x, semiring).run(self)?.buffer)
    }

    /// As [`spmv`](Self::spmv), into `out`, which has the results' shape or holds them in C order. It returns the
    /// context, so calls chain.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let (a, mut y) = (Csr::new(&context, (2, 2), &[0, 2, 3], &[0, 1, 1], &[1, 2, 3])?, [0; 2]);
    /// context.spmv_into(&a, &[10, 1], PlusTimes, &mut y)?;
    /// assert_eq!(y, [12, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn spmv_into<T: Element, X: Source + ?Sized, S: Semiring<T, Lane<X>>>(
        &self,
        a: &Csr<T>,
        x: &X,
        semiring: S,
        out: &mut (impl Output<Item = Products<T, X, S>> + ?Sized),
    ) -> Result<&Self> {
        Spmv::new(a, x, semiring).run_into(self, out).map(|()| self)
    }

    /// The bytes that [`with_scratch`](Self::with_scratch) needs for such an [`spmv`](Self::spmv).
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let (a, x) = (Csr::new(&context, (2, 2), &[0, 2, 3], &[0, 1, 1], &[1, 2, 3])?, context.upload(&[10, 1])?);
    /// let scratch = context.zeros(context.spmv_scratch_size(&a, &x, PlusTimes)?)?;
    /// let mut out = context.zeros(2)?;
    /// context.with_scratch(scratch)?.spmv_into(&a, &x, PlusTimes, &mut out)?;
    /// assert_eq!(out.to_vec()?, [12, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn spmv_scratch_size<T: Element, X: Source + ?Sized, S: Semiring<T, Lane<X>>>(
        &self,
        a: &Csr<T>,
        x: &X,
        semiring: S,
    ) -> Result<usize> {
        Spmv::new(a, x, semiring).scratch_size(self)
    }
}
