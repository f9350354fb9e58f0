//! The typed reductions.

use super::buffer::Buffer;
use super::context::Context;
use super::element::Element;
use super::operators::{Operator, Request};
use super::segments::Segments;
use super::view::{Input, Output, Raw};
use crate::model::array::Array;
use crate::model::error::{Result, ensure};
use crate::model::job::{Job, SegmentRules};
use crate::model::layout::{Layout, Shape};
use crate::primitives::reduce::{reduce, reduce_scratch, reduce_shape};
use crate::primitives::segment_reduce::{segment_reduce, segment_reduce_scratch, segment_reduce_shape};

impl Context {
    /// Reduces all of `x` to a buffer of one item.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let x = context.upload(&[2_000_000_000, 2_000_000_000])?;
    /// assert_eq!(context.reduce(&x, Sum)?.item()?, 4_000_000_000i64);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn reduce<X: Input + ?Sized, O: Operator<X::Item>>(&self, x: &X, op: O) -> Result<Buffer<O::Output>> {
        let mut out = self.allocate(1)?;
        self.reduce_into(x, op, &mut out)?;
        Ok(out)
    }

    /// As [`reduce`](Self::reduce), into `out`, which holds one item. It returns the context, so calls chain.
    pub fn reduce_into<X: Input + ?Sized, O: Operator<X::Item>>(
        &self,
        x: &X,
        op: O,
        out: &mut (impl Output<Item = O::Output> + ?Sized),
    ) -> Result<&Self> {
        let (mut job, rules) = self.job(x.to_read(), op.request())?;
        ensure!(rules.empty.is_none(), Value, "empty is for segments: give a whole array an initial value");
        self.on_queue(|queue| {
            job.results.push(self.shaped(out.to_write(), &reduce_shape(queue, &job)?)?);
            // SAFETY: the arrays are borrowed, and on a GPU are freed only in this stream's order.
            unsafe { reduce(queue, job) }
        })?;
        Ok(self)
    }

    /// The bytes that [`with_scratch`](Self::with_scratch) needs for such a [`reduce`](Self::reduce).
    pub fn reduce_scratch_size<X: Input + ?Sized>(&self, x: &X, op: impl Operator<X::Item>) -> Result<usize> {
        let (job, _) = self.job(x.to_read(), op.request())?;
        self.on_queue(|queue| reduce_scratch(queue, &job))
    }

    /// Reduces each segment of `x` to one item.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let x = context.upload(&[5.0, 6.0, 3.0, -8.5, 4.0])?;
    /// let segments = Segments::from_offsets(&context, &[0, 2, 5])?;
    /// assert_eq!(context.segment_reduce(&x, &segments, ArgMin)?.to_vec()?, [0, 1]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn segment_reduce<X: Input + ?Sized, O: Operator<X::Item>>(
        &self,
        x: &X,
        segments: &Segments,
        op: O,
    ) -> Result<Buffer<O::Output>> {
        let mut out = self.allocate(segments.len())?;
        self.segment_reduce_into(x, segments, op, &mut out)?;
        Ok(out)
    }

    /// As [`segment_reduce`](Self::segment_reduce), into `out`, which holds an item for each segment. It returns
    /// the context, so calls chain.
    pub fn segment_reduce_into<X: Input + ?Sized, O: Operator<X::Item>>(
        &self,
        x: &X,
        segments: &Segments,
        op: O,
        out: &mut (impl Output<Item = O::Output> + ?Sized),
    ) -> Result<&Self> {
        let (mut job, rules) = self.job(x.to_read(), op.request())?;
        self.admit("offsets", segments.raw())?;
        self.on_queue(|queue| {
            job.results.push(self.shaped(out.to_write(), &segment_reduce_shape(queue, &job, &segments.offsets)?)?);
            // SAFETY: the arrays are borrowed, and on a GPU are freed only in this stream's order.
            unsafe { segment_reduce(queue, job, &segments.offsets, &rules) }
        })?;
        Ok(self)
    }

    /// The bytes that [`with_scratch`](Self::with_scratch) needs for such a [`segment_reduce`](Self::segment_reduce).
    pub fn segment_reduce_scratch_size<X: Input + ?Sized>(
        &self,
        x: &X,
        segments: &Segments,
        op: impl Operator<X::Item>,
    ) -> Result<usize> {
        let (job, _) = self.job(x.to_read(), op.request())?;
        self.on_queue(|queue| segment_reduce_scratch(queue, &job, &segments.offsets))
    }

    fn job<R: Element>(
        &self,
        x: Raw,
        Request { operator, options }: Request<R>,
    ) -> Result<(Job<'static>, SegmentRules)> {
        let mut job = Job::new(operator, self.admit("x", x)?.into());
        job.start = options.initial.map(|value| operator.start_from(&[value.scalar()])).transpose()?;
        let empty = options.empty.map(|value| operator.result.value_from("empty", &[value.scalar()])).transpose()?;
        Ok((job, SegmentRules { empty, absolute: options.absolute }))
    }

    /// Consecutive items as results of `shape`, in C order.
    fn shaped(&self, out: Raw, shape: &Shape) -> Result<Array> {
        let out = self.admit("out", out)?;
        let layout = Layout::dense(&shape.0, out.dtype.size());
        ensure!(out.count() == layout.count(), Value, "out must hold {} items, not {}", layout.count(), out.count());
        Ok(Array { layout, ..out })
    }
}
