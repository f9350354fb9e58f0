//! Reductions.

use super::call::{Action, Reduced, axes_of, runnable};
use crate::api::array::buffer::Buffer;
use crate::api::array::source::{Lane, Source};
use crate::api::array::view::Output;
use crate::api::context::Context;
use crate::api::ops::operators::Operator;
use crate::api::segments::Segments;
use crate::base::error::Result;
use crate::erased;

/// A reduction of all of `x`, along some of its axes, or of each of its segments.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (x, halves) = (context.upload(&[1i32, 7, 3, 4])?, Segments::from_offsets(&context, &[0, 2, 4])?);
/// assert_eq!(Reduce::new(&x, Sum).run(&context)?.item()?, 15);
/// assert_eq!(Reduce::new(&x.shaped(&[2, 2])?, Max).axes(&[0]).run(&context)?.to_vec()?, [3, 7]);
///
/// let (call, mut out) = (Reduce::new(&x, Min).segments(&halves), context.zeros(2)?);
/// call.run_into(&context.with_scratch(context.zeros(call.scratch_size(&context)?)?)?, &mut out)?;
/// assert_eq!(out.to_vec()?, [1, 3]);
/// # Ok::<(), Error>(())
/// ```
///
/// A call borrows its input:
///
/// ```compile_fail,E0505
/// # use warpfold::*;
/// let x = vec![1, 2];
/// let call = Reduce::new(&x, Sum);
/// drop(x);
/// call.run(&Context::new(Device::Cpu)?)?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Reduce<'a, X: ?Sized, O> {
    x: &'a X,
    op: O,
    over: Over<'a>,
}

#[derive(Debug)]
enum Over<'a> {
    Axes(Option<&'a [isize]>),
    Segments(&'a Segments<'a>),
}

impl<'a, X: Source + ?Sized, O: Operator<Lane<X>>> Reduce<'a, X, O> {
    /// Reduces all of `x` to one item.
    pub fn new(x: &'a X, op: O) -> Self {
        Self { x, op, over: Over::Axes(None) }
    }

    /// Reduces along `axes` instead, which count from the last if they are negative.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let table = context.upload(&[1i32, 7, 3, 4])?;
    /// assert_eq!(Reduce::new(&table.shaped(&[2, 2])?, Max).axes(&[0]).run(&context)?.to_vec()?, [3, 7]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn axes(self, axes: &'a [isize]) -> Self {
        Self { over: Over::Axes(Some(axes)), ..self }
    }

    /// Reduces each segment of the first axis instead. Any other axes stay.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let segments = Segments::from_offsets(&context, &[0, 2, 3])?;
    /// assert_eq!(Reduce::new(&[4i32, 9, 2], Max).segments(&segments).run(&context)?.to_vec()?, [9, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn segments(self, segments: &'a Segments) -> Self {
        Self { over: Over::Segments(segments), ..self }
    }

    runnable!(Reduced<X, O>);

    fn perform<A: Action>(&self, context: &Context, action: A) -> Result<A::Done> {
        let request = self.op.request()?;
        match self.over {
            Over::Axes(axes) => {
                let source = self.x.describe(context)?;
                let (axes, compound) = (axes_of::<X::Item>(&source.arrays[0], axes)?, request.reduction(&source)?);
                action.apply(context, &mut erased::Reduce { job: compound.job(source), axes })
            }
            Over::Segments(segments) => {
                let (segments, source) = (segments.admitted(context)?, context.source_of(self.x)?);
                let (compound, absolute) = (request.reduction(&source)?, request.flags.absolute);
                action.apply(context, &mut erased::SegmentReduce { job: compound.job(source), segments, absolute })
            }
        }
    }
}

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
    pub fn reduce<X: Source + ?Sized, O: Operator<Lane<X>>>(&self, x: &X, op: O) -> Result<Buffer<Reduced<X, O>>> {
        Ok(Reduce::new(x, op).run(self)?.buffer)
    }

    /// As [`reduce`](Self::reduce), into `out`, which holds one item. It returns the context, so calls chain.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let (x, mut least, mut greatest) = ([4i32, 9, 2], [0], [0]);
    /// context.reduce_into(&x, Min, &mut least)?.reduce_into(&x, Max, &mut greatest)?;
    /// assert_eq!((least, greatest), ([2], [9]));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn reduce_into<X: Source + ?Sized, O: Operator<Lane<X>>>(
        &self,
        x: &X,
        op: O,
        out: &mut (impl Output<Item = Reduced<X, O>> + ?Sized),
    ) -> Result<&Self> {
        Reduce::new(x, op).run_into(self, out).map(|()| self)
    }

    /// The bytes that [`with_scratch`](Self::with_scratch) needs for such a [`reduce`](Self::reduce), as its
    /// example shows.
    pub fn reduce_scratch_size<X: Source + ?Sized>(&self, x: &X, op: impl Operator<Lane<X>>) -> Result<usize> {
        Reduce::new(x, op).scratch_size(self)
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
    pub fn reduce_axes<X: Source + ?Sized, O: Operator<Lane<X>>>(
        &self,
        x: &X,
        axes: &[isize],
        op: O,
    ) -> Result<Buffer<Reduced<X, O>>> {
        Ok(Reduce::new(x, op).axes(axes).run(self)?.buffer)
    }

    /// As [`reduce_axes`](Self::reduce_axes), into `out`, which has the results' shape or holds them in C order.
    /// It returns the context, so calls chain.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let x = context.upload(&[1i32, 7, 3, 4])?;
    /// let mut out = context.zeros(2)?;
    /// context.reduce_axes_into(&x.shaped(&[2, 2])?, &[0], Sum, &mut out)?;
    /// assert_eq!(out.to_vec()?, [4, 11]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn reduce_axes_into<X: Source + ?Sized, O: Operator<Lane<X>>>(
        &self,
        x: &X,
        axes: &[isize],
        op: O,
        out: &mut (impl Output<Item = Reduced<X, O>> + ?Sized),
    ) -> Result<&Self> {
        Reduce::new(x, op).axes(axes).run_into(self, out).map(|()| self)
    }

    /// The bytes that [`with_scratch`](Self::with_scratch) needs for such a [`reduce_axes`](Self::reduce_axes).
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let x = context.upload(&[1i32, 7, 3, 4])?;
    /// let scratch = context.zeros(context.reduce_axes_scratch_size(&x.shaped(&[2, 2])?, &[0], Sum)?)?;
    /// let mut out = context.zeros(2)?;
    /// context.with_scratch(scratch)?.reduce_axes_into(&x.shaped(&[2, 2])?, &[0], Sum, &mut out)?;
    /// assert_eq!(out.to_vec()?, [4, 11]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn reduce_axes_scratch_size<X: Source + ?Sized>(
        &self,
        x: &X,
        axes: &[isize],
        op: impl Operator<Lane<X>>,
    ) -> Result<usize> {
        Reduce::new(x, op).axes(axes).scratch_size(self)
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
        Ok(Reduce::new(x, op).segments(segments).run(self)?.buffer)
    }

    /// As [`segment_reduce`](Self::segment_reduce), into `out`, which has the results' shape or holds them in C
    /// order. It returns the context, so calls chain.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let (x, segments) = (context.upload(&[1i32, 7, 3, 4])?, Segments::from_lengths(&context, &[3, 1])?);
    /// let mut out = context.zeros(2)?;
    /// context.segment_reduce_into(&x, &segments, Sum, &mut out)?;
    /// assert_eq!(out.to_vec()?, [11, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn segment_reduce_into<X: Source + ?Sized, O: Operator<Lane<X>>>(
        &self,
        x: &X,
        segments: &Segments,
        op: O,
        out: &mut (impl Output<Item = Reduced<X, O>> + ?Sized),
    ) -> Result<&Self> {
        Reduce::new(x, op).segments(segments).run_into(self, out).map(|()| self)
    }

    /// The bytes that [`with_scratch`](Self::with_scratch) needs for such a [`segment_reduce`](Self::segment_reduce).
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let (x, segments) = (context.upload(&[1i32, 7, 3, 4])?, Segments::from_lengths(&context, &[3, 1])?);
    /// let scratch = context.zeros(context.segment_reduce_scratch_size(&x, &segments, Sum)?)?;
    /// let mut out = context.zeros(2)?;
    /// context.with_scratch(scratch)?.segment_reduce_into(&x, &segments, Sum, &mut out)?;
    /// assert_eq!(out.to_vec()?, [11, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn segment_reduce_scratch_size<X: Source + ?Sized>(
        &self,
        x: &X,
        segments: &Segments,
        op: impl Operator<Lane<X>>,
    ) -> Result<usize> {
        Reduce::new(x, op).segments(segments).scratch_size(self)
    }
}
