//! The typed reductions.

use super::buffer::Buffer;
use super::context::Context;
use super::element::Element;
use super::jobs::{Lane, Reduced, every_axis, rank};
use super::operators::{Operator, Request};
use super::segments::Segments;
use super::source::Source;
use super::view::{Input, Output};
use crate::model::axes::Axes;
use crate::model::error::{Result, ensure};
use crate::model::job::{self, Job, SegmentRules};
use crate::model::scan::ScanRules;
use crate::primitives::reduce::{reduce, reduce_scratch, reduce_shape};
use crate::primitives::segment_reduce::{segment_reduce, segment_reduce_scratch, segment_reduce_shape};

impl Context {
    /// Reduces all of `x` to a buffer of one item.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let x = context.upload(&[2_000_000_000i32, 2_000_000_000])?;
    /// assert_eq!(context.reduce(&x, Sum)?.item()?, 4_000_000_000i64);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn reduce<X: Input + ?Sized, O: Operator<Lane<X>>>(&self, x: &X, op: O) -> Result<Buffer<Reduced<X, O>>> {
        self.reduce_axes(x, &every_axis(x), op)
    }

    /// As [`reduce`](Self::reduce), into `out`, which holds one item. It returns the context, so calls chain.
    pub fn reduce_into<X: Input + ?Sized, O: Operator<Lane<X>>>(
        &self,
        x: &X,
        op: O,
        out: &mut (impl Output<Item = Reduced<X, O>> + ?Sized),
    ) -> Result<&Self> {
        self.reduce_axes_into(x, &every_axis(x), op, out)
    }

    /// The bytes that [`with_scratch`](Self::with_scratch) needs for such a [`reduce`](Self::reduce).
    pub fn reduce_scratch_size<X: Input + ?Sized>(&self, x: &X, op: impl Operator<Lane<X>>) -> Result<usize> {
        self.reduce_axes_scratch_size(x, &every_axis(x), op)
    }

    /// Reduces `x` along `axes`, which count from the last if they are negative. The results are in C order.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let items = context.upload(&[1i32, 7, 3, 4, 5, 6])?;
    /// assert_eq!(context.reduce_axes(&items.shaped(&[2, 3])?, &[0], Sum)?.to_vec()?, [5, 12, 9]);
    /// assert_eq!(context.reduce_axes(&items.shaped(&[2, 3])?, &[-1], ArgMax)?.to_vec()?, [1, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn reduce_axes<X: Input + ?Sized, O: Operator<Lane<X>>>(
        &self,
        x: &X,
        axes: &[isize],
        op: O,
    ) -> Result<Buffer<Reduced<X, O>>> {
        let (job, axes) = self.axis_job(x, axes, op.request())?;
        self.on_queue(|queue| {
            // SAFETY: the arrays are borrowed, and on a GPU are freed only in this stream's order.
            self.run_to_new(&reduce_shape(queue, &job, axes)?, job, |job| unsafe { reduce(queue, job, axes) })
        })
    }

    /// As [`reduce_axes`](Self::reduce_axes), into `out`, which has the results' shape or holds them in C order.
    /// It returns the context, so calls chain.
    pub fn reduce_axes_into<X: Input + ?Sized, O: Operator<Lane<X>>>(
        &self,
        x: &X,
        axes: &[isize],
        op: O,
        out: &mut (impl Output<Item = Reduced<X, O>> + ?Sized),
    ) -> Result<&Self> {
        let (mut job, axes) = self.axis_job(x, axes, op.request())?;
        self.on_queue(|queue| {
            job.results.push(self.shaped::<X::Item>(out.to_write(), &reduce_shape(queue, &job, axes)?)?);
            // SAFETY: the arrays are borrowed, and on a GPU are freed only in this stream's order.
            unsafe { reduce(queue, job, axes) }
        })?;
        Ok(self)
    }

    /// The bytes that [`with_scratch`](Self::with_scratch) needs for such a [`reduce_axes`](Self::reduce_axes).
    pub fn reduce_axes_scratch_size<X: Input + ?Sized>(
        &self,
        x: &X,
        axes: &[isize],
        op: impl Operator<Lane<X>>,
    ) -> Result<usize> {
        let (job, axes) = self.axis_job(x, axes, op.request())?;
        self.on_queue(|queue| reduce_scratch(queue, job, axes))
    }

    /// Reduces each segment of `x` to one item. Segments divide the first axis; any others stay, and the results are
    /// in C order.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let x = context.upload(&[5.0, 6.0, 3.0, -8.5, 4.0])?;
    /// let segments = Segments::from_offsets(&context, &[0, 2, 5])?;
    /// assert_eq!(context.segment_reduce(&x, &segments, ArgMin)?.to_vec()?, [0, 1]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn segment_reduce<X: Source + ?Sized, O: Operator<Lane<X>>>(
        &self,
        x: &X,
        segments: &Segments,
        op: O,
    ) -> Result<Buffer<Reduced<X, O>>> {
        let (job, rules) = self.segment_job(x, segments, op.request())?;
        self.on_queue(|queue| {
            // SAFETY: the arrays are borrowed, and on a GPU are freed only in this stream's order.
            let run = |job| unsafe { segment_reduce(queue, job, &segments.erased, &rules) };
            self.run_to_new(&segment_reduce_shape(queue, &job, &segments.erased)?, job, run)
        })
    }

    /// As [`segment_reduce`](Self::segment_reduce), into `out`, which has the results' shape or holds them in C
    /// order. It returns the context, so calls chain.
    pub fn segment_reduce_into<X: Source + ?Sized, O: Operator<Lane<X>>>(
        &self,
        x: &X,
        segments: &Segments,
        op: O,
        out: &mut (impl Output<Item = Reduced<X, O>> + ?Sized),
    ) -> Result<&Self> {
        let (mut job, rules) = self.segment_job(x, segments, op.request())?;
        self.on_queue(|queue| {
            job.results
                .push(self.shaped::<X::Item>(out.to_write(), &segment_reduce_shape(queue, &job, &segments.erased)?)?);
            // SAFETY: the arrays are borrowed, and on a GPU are freed only in this stream's order.
            unsafe { segment_reduce(queue, job, &segments.erased, &rules) }
        })?;
        Ok(self)
    }

    /// The bytes that [`with_scratch`](Self::with_scratch) needs for such a [`segment_reduce`](Self::segment_reduce).
    pub fn segment_reduce_scratch_size<X: Source + ?Sized>(
        &self,
        x: &X,
        segments: &Segments,
        op: impl Operator<Lane<X>>,
    ) -> Result<usize> {
        let (job, _) = self.segment_job(x, segments, op.request())?;
        self.on_queue(|queue| segment_reduce_scratch(queue, job, &segments.erased))
    }

    fn axis_job<X: Input + ?Sized, R: Element>(
        &self,
        x: &X,
        axes: &[isize],
        request: Request<R>,
    ) -> Result<(Job<'static>, Axes)> {
        let (job, rules) = self.reduction_job(self.admit("x", x.to_read())?.into(), request)?;
        ensure!(rules.empty.is_none(), Value, "empty is for segments: give this call an initial value");
        Ok((job, Axes::new(axes, rank::<X::Item>(&x.to_read()))?))
    }

    fn segment_job<X: Source + ?Sized, R: Element>(
        &self,
        x: &X,
        segments: &Segments,
        request: Request<R>,
    ) -> Result<(Job<'static>, SegmentRules)> {
        self.admit_segments(segments)?;
        self.reduction_job(self.source_of(x)?, request)
    }

    pub(super) fn reduction_job<R: Element>(
        &self,
        x: job::Source,
        request: Request<R>,
    ) -> Result<(Job<'static>, SegmentRules)> {
        let (job, Request { options, .. }) = (self.job(x, &request)?, request);
        let ScanRules { exclusive, reverse } = options.scan;
        ensure!(!exclusive && !reverse, Value, "exclusive and reverse are for scans, not reductions");
        let empty =
            options.empty.map(|value| job.operator.result.value_from("empty", &[value.scalar()])).transpose()?;
        Ok((job, SegmentRules { empty, absolute: options.absolute }))
    }
}
