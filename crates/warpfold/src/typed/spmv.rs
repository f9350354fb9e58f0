//! The typed sparse products.

use super::buffer::Buffer;
use super::context::Context;
use super::csr::Csr;
use super::element::{Element, Item};
use super::jobs::rank;
use super::semirings::Semiring;
use super::view::{Input, Output};
use crate::model::error::{Result, ensure};
use crate::model::job::{Job, SegmentRules};
use crate::model::segments::Segments;
use crate::primitives::segment_reduce::{segment_reduce, segment_reduce_scratch, segment_reduce_shape};
use crate::primitives::spmv::spmv_job;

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
    pub fn spmv<T: Element, X: Input<Item: Item<Lane = T>> + ?Sized>(
        &self,
        a: &Csr<T>,
        x: &X,
        semiring: impl Semiring<T>,
    ) -> Result<Buffer<X::Item>> {
        let (job, rows) = self.product_job(a, x, semiring)?;
        ensure!(!job.reads_results(), Value, "beta scales what out holds: call spmv_into");
        self.on_queue(|queue| {
            // SAFETY: the arrays are borrowed, and on a GPU are freed only in this stream's order.
            let run = |job| unsafe { segment_reduce(queue, job, &rows, &SegmentRules::default()) };
            self.run_to_new(&segment_reduce_shape(queue, &job, &rows)?, job, run)
        })
    }

    /// As [`spmv`](Self::spmv), into `out`, which has the results' shape or holds them in C order. It returns the
    /// context, so calls chain.
    pub fn spmv_into<T: Element, X: Input<Item: Item<Lane = T>> + ?Sized>(
        &self,
        a: &Csr<T>,
        x: &X,
        semiring: impl Semiring<T>,
        out: &mut (impl Output<Item = X::Item> + ?Sized),
    ) -> Result<&Self> {
        let (mut job, rows) = self.product_job(a, x, semiring)?;
        self.on_queue(|queue| {
            job.results.push(self.shaped::<X::Item>(out.to_write(), &segment_reduce_shape(queue, &job, &rows)?)?);
            // SAFETY: the arrays are borrowed, and on a GPU are freed only in this stream's order.
            unsafe { segment_reduce(queue, job, &rows, &SegmentRules::default()) }
        })?;
        Ok(self)
    }

    /// The bytes that [`with_scratch`](Self::with_scratch) needs for such an [`spmv`](Self::spmv).
    pub fn spmv_scratch_size<T: Element, X: Input<Item: Item<Lane = T>> + ?Sized>(
        &self,
        a: &Csr<T>,
        x: &X,
        semiring: impl Semiring<T>,
    ) -> Result<usize> {
        let (job, rows) = self.product_job(a, x, semiring)?;
        self.on_queue(|queue| segment_reduce_scratch(queue, job, &rows))
    }

    fn product_job<T: Element, X: Input + ?Sized>(
        &self,
        a: &Csr<T>,
        x: &X,
        semiring: impl Semiring<T>,
    ) -> Result<(Job<'static>, Segments)> {
        ensure!(rank::<X::Item>(&x.to_read()) > 0, Value, "x must have an axis for the columns of the matrix");
        let (matrix, (semiring, scales)) = (a.admitted(self)?, semiring.parts());
        Ok((spmv_job(matrix, self.admit("x", x.to_read())?, semiring, scales)?, matrix.indptr.clone().into()))
    }
}
