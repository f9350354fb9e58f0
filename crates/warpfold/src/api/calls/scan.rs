//! Scans.

use std::marker::PhantomData;

use super::call::{Action, Into, Reduced, runnable};
use crate::api::array::buffer::Buffer;
use crate::api::array::element::Item;
use crate::api::array::source::{Lane, Source};
use crate::api::array::view::{Output, View, rank};
use crate::api::context::Context;
use crate::api::ops::operators::Operator;
use crate::api::segments::Segments;
use crate::base::error::{Result, ensure};
use crate::erased;
use crate::source::axes::index_of;

/// The type of each lane of an array that is scanned in place.
type OwnLane<X> = <<X as Output>::Item as Item>::Lane;

/// A scan: each item gets the result of the items up to it. The results have the shape of the items.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (x, segments) = (context.upload(&[3i32, 1, 4, 1])?, Segments::from_lengths(&context, &[3, 1])?);
/// assert_eq!(Scan::new(&x, Sum).run(&context)?.to_vec()?, [3, 4, 8, 9]);
/// assert_eq!(Scan::new(&x, Sum).segments(&segments).exclusive().run(&context)?.to_vec()?, [0, 3, 4, 0]);
/// assert_eq!(Scan::new(&x.shaped(&[2, 2])?, Max).axis(0).reverse().run(&context)?.to_vec()?, [4, 1, 4, 1]);
/// # Ok::<(), Error>(())
/// ```
///
/// There is no scan of an operator that gives positions:
///
/// ```compile_fail,E0080
/// # use warpfold::*;
/// let call = Scan::new(&[3, 1, 4], ArgMax);
/// ```
#[derive(Debug)]
#[must_use]
pub struct Scan<'a, X: ?Sized, O> {
    x: &'a X,
    op: O,
    along: Along<'a>,
    rules: erased::ScanRules,
}

#[derive(Debug)]
pub(super) enum Along<'a> {
    All,
    Axis(isize),
    Segments(&'a Segments<'a>),
}

impl Along<'_> {
    /// For a `call` on items of so many axes.
    pub(super) fn erased(&self, context: &Context, call: &str, rank: usize) -> Result<erased::Along<'_>> {
        match *self {
            Self::All => Ok(erased::Along::Leading(rank)),
            Self::Axis(axis) => Ok(erased::Along::Axis(index_of(axis, rank)? as isize)),
            Self::Segments(segments) => {
                ensure!(rank > 0, Value, "x must have an axis for the segments to divide");
                erased::Along::segments_of(call, segments.admitted(context)?)
            }
        }
    }
}

impl<'a, X: Source + ?Sized, O: Operator<Lane<X>>> Scan<'a, X, O> {
    /// Scans all of `x`, in C order.
    pub fn new(x: &'a X, op: O) -> Self {
        const { assert!(O::SCANS, "there is no scan of ArgMin or ArgMax") };
        Self::of_any(x, op)
    }

    /// The shorthands refuse an operator that has no scan only when they run.
    fn of_any(x: &'a X, op: O) -> Self {
        Self { x, op, along: Along::All, rules: erased::ScanRules::default() }
    }

    /// Scans along `axis` instead, which counts from the last if it is negative.
    pub fn axis(self, axis: isize) -> Self {
        Self { along: Along::Axis(axis), ..self }
    }

    /// Scans each segment of the first axis instead. Items in no segment give the identity.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let segments = Segments::from_offsets(&context, &[0, 2, 3])?;
    /// assert_eq!(Scan::new(&[4i32, 9, 2], Sum).segments(&segments).run(&context)?.to_vec()?, [4, 13, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn segments(self, segments: &'a Segments) -> Self {
        Self { along: Along::Segments(segments), ..self }
    }

    /// Leaves each item out of its own result. The first result is then the operator's `initial`, or its identity.
    pub fn exclusive(mut self) -> Self {
        self.rules.exclusive = true;
        self
    }

    /// Gives each item the result of the items from it to the end.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// assert_eq!(Scan::new(&[4i32, 9, 2], Sum).reverse().run(&context)?.to_vec()?, [15, 11, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn reverse(mut self) -> Self {
        self.rules.reverse = true;
        self
    }

    runnable!(Reduced<X, O>);

    fn perform<A: Action>(&self, context: &Context, action: A) -> Result<A::Done> {
        let (source, request) = (self.x.describe(context)?, self.op.request()?);
        let (compound, rank, own) =
            (request.compound(&source)?, rank::<X::Item>(&source.arrays[0]), request.flags.scan);
        let along = self.along.erased(context, "a scan", rank)?;
        let (exclusive, reverse) = (self.rules.exclusive || own.exclusive, self.rules.reverse || own.reverse);
        let rules = erased::ScanRules { exclusive, reverse };
        action.apply(context, &mut erased::Scan { job: compound.job(source), along, rules })
    }
}

impl Context {
    fn scan_over<X: Output + ?Sized>(&self, x: &mut X, along: Along, op: impl Operator<OwnLane<X>>) -> Result<&Self> {
        let out = x.to_write();
        let items = View::<X::Item>::new(out.clone());
        Scan { along, ..Scan::of_any(&items, op) }.perform(self, Into::<X::Item>(out, PhantomData)).map(|()| self)
    }
}

impl Context {
    /// Gives each item of `x` the result of the items up to it, in C order. There is no scan of
    /// [`ArgMin`](crate::ArgMin) or [`ArgMax`](crate::ArgMax).
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let x = context.upload(&[3i32, 1, 4])?;
    /// assert_eq!(context.scan(&x, Sum)?.to_vec()?, [3, 4, 8]);
    /// assert_eq!(context.scan(&x, Sum.exclusive())?.to_vec()?, [0, 3, 4]);
    /// assert_eq!(context.scan(&x, Min.reverse().initial(2))?.to_vec()?, [1, 1, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn scan<X: Source + ?Sized, O: Operator<Lane<X>>>(&self, x: &X, op: O) -> Result<Buffer<Reduced<X, O>>> {
        Ok(Scan::of_any(x, op).run(self)?.buffer)
    }

    /// As [`scan`](Self::scan), into `out`, which has the shape of `x` or holds as many items in C order. It returns
    /// the context, so calls chain.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let x = context.upload(&[1i32, 7, 3, 4])?;
    /// let mut out = context.zeros(4)?;
    /// context.scan_into(&x, Sum, &mut out)?;
    /// assert_eq!(out.to_vec()?, [1, 8, 11, 15]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn scan_into<X: Source + ?Sized, O: Operator<Lane<X>>>(
        &self,
        x: &X,
        op: O,
        out: &mut (impl Output<Item = Reduced<X, O>> + ?Sized),
    ) -> Result<&Self> {
        Scan::of_any(x, op).run_into(self, out).map(|()| self)
    }

    /// As [`scan_into`](Self::scan_into), over the items themselves. Results must be of their type.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let mut x = context.upload(&[3i32, 1, 4])?;
    /// context.scan_in_place(&mut x, Sum.dtype::<i32>())?;
    /// assert_eq!(x.to_vec()?, [3, 4, 8]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn scan_in_place<X: Output + ?Sized>(
        &self,
        x: &mut X,
        op: impl Operator<OwnLane<X>, Output = OwnLane<X>>,
    ) -> Result<&Self> {
        self.scan_over(x, Along::All, op)
    }

    /// The bytes that [`with_scratch`](Self::with_scratch) needs for such a [`scan`](Self::scan).
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let x = context.upload(&[1i32, 7, 3, 4])?;
    /// let scratch = context.zeros(context.scan_scratch_size(&x, Sum)?)?;
    /// let mut out = context.zeros(4)?;
    /// context.with_scratch(scratch)?.scan_into(&x, Sum, &mut out)?;
    /// assert_eq!(out.to_vec()?, [1, 8, 11, 15]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn scan_scratch_size<X: Source + ?Sized>(&self, x: &X, op: impl Operator<Lane<X>>) -> Result<usize> {
        Scan::of_any(x, op).scratch_size(self)
    }

    /// Scans `x` along `axis`, which counts from the last if it is negative. The results are in C order.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let items = context.upload(&[1i32, 7, 3, 4, 5, 6])?;
    /// assert_eq!(context.scan_axis(&items.shaped(&[2, 3])?, 0, Sum)?.to_vec()?, [1, 7, 3, 5, 12, 9]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn scan_axis<X: Source + ?Sized, O: Operator<Lane<X>>>(
        &self,
        x: &X,
        axis: isize,
        op: O,
    ) -> Result<Buffer<Reduced<X, O>>> {
        Ok(Scan::of_any(x, op).axis(axis).run(self)?.buffer)
    }

    /// As [`scan_axis`](Self::scan_axis), into an `out` like that of [`scan_into`](Self::scan_into).
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let x = context.upload(&[1i32, 7, 3, 4])?;
    /// let mut out = context.zeros(4)?;
    /// context.scan_axis_into(&x.shaped(&[2, 2])?, 1, Sum, &mut out)?;
    /// assert_eq!(out.to_vec()?, [1, 8, 3, 7]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn scan_axis_into<X: Source + ?Sized, O: Operator<Lane<X>>>(
        &self,
        x: &X,
        axis: isize,
        op: O,
        out: &mut (impl Output<Item = Reduced<X, O>> + ?Sized),
    ) -> Result<&Self> {
        Scan::of_any(x, op).axis(axis).run_into(self, out).map(|()| self)
    }

    /// As [`scan_axis`](Self::scan_axis), over the items themselves. Results must be of their type.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let mut table = context.upload(&[7i32, 1, 3, 4])?;
    /// context.scan_axis_in_place(&mut table.shaped_mut(&[2, 2])?, 1, Max)?;
    /// assert_eq!(table.to_vec()?, [7, 7, 3, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn scan_axis_in_place<X: Output + ?Sized>(
        &self,
        x: &mut X,
        axis: isize,
        op: impl Operator<OwnLane<X>, Output = OwnLane<X>>,
    ) -> Result<&Self> {
        self.scan_over(x, Along::Axis(axis), op)
    }

    /// The bytes that [`with_scratch`](Self::with_scratch) needs for such a [`scan_axis`](Self::scan_axis).
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let x = context.upload(&[1i32, 7, 3, 4])?;
    /// let scratch = context.zeros(context.scan_axis_scratch_size(&x.shaped(&[2, 2])?, 1, Sum)?)?;
    /// let mut out = context.zeros(4)?;
    /// context.with_scratch(scratch)?.scan_axis_into(&x.shaped(&[2, 2])?, 1, Sum, &mut out)?;
    /// assert_eq!(out.to_vec()?, [1, 8, 3, 7]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn scan_axis_scratch_size<X: Source + ?Sized>(
        &self,
        x: &X,
        axis: isize,
        op: impl Operator<Lane<X>>,
    ) -> Result<usize> {
        Scan::of_any(x, op).axis(axis).scratch_size(self)
    }

    /// Scans each segment of the first axis of `x` on its own. The results are in C order, and items in no segment
    /// give the identity.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let x = context.upload(&[5i32, 6, 3, -8, 4])?;
    /// let segments = Segments::from_offsets(&context, &[0, 2, 4])?;
    /// assert_eq!(context.segment_scan(&x, &segments, Sum)?.to_vec()?, [5, 11, 3, -5, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn segment_scan<X: Source + ?Sized, O: Operator<Lane<X>>>(
        &self,
        x: &X,
        segments: &Segments,
        op: O,
    ) -> Result<Buffer<Reduced<X, O>>> {
        Ok(Scan::of_any(x, op).segments(segments).run(self)?.buffer)
    }

    /// As [`segment_scan`](Self::segment_scan), into an `out` like that of [`scan_into`](Self::scan_into).
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let (x, segments) = (context.upload(&[1i32, 7, 3, 4])?, Segments::from_lengths(&context, &[3, 1])?);
    /// let mut out = context.zeros(4)?;
    /// context.segment_scan_into(&x, &segments, Sum, &mut out)?;
    /// assert_eq!(out.to_vec()?, [1, 8, 11, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn segment_scan_into<X: Source + ?Sized, O: Operator<Lane<X>>>(
        &self,
        x: &X,
        segments: &Segments,
        op: O,
        out: &mut (impl Output<Item = Reduced<X, O>> + ?Sized),
    ) -> Result<&Self> {
        Scan::of_any(x, op).segments(segments).run_into(self, out).map(|()| self)
    }

    /// As [`segment_scan`](Self::segment_scan), over the items themselves. Results must be of their type.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let (mut x, segments) = (context.upload(&[1i32, 7, 3, 4])?, Segments::from_lengths(&context, &[3, 1])?);
    /// context.segment_scan_in_place(&mut x, &segments, Max)?;
    /// assert_eq!(x.to_vec()?, [1, 7, 7, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn segment_scan_in_place<X: Output + ?Sized>(
        &self,
        x: &mut X,
        segments: &Segments,
        op: impl Operator<OwnLane<X>, Output = OwnLane<X>>,
    ) -> Result<&Self> {
        self.scan_over(x, Along::Segments(segments), op)
    }

    /// The bytes that [`with_scratch`](Self::with_scratch) needs for such a [`segment_scan`](Self::segment_scan).
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let (x, segments) = (context.upload(&[1i32, 7, 3, 4])?, Segments::from_lengths(&context, &[3, 1])?);
    /// let scratch = context.zeros(context.segment_scan_scratch_size(&x, &segments, Sum)?)?;
    /// let mut out = context.zeros(4)?;
    /// context.with_scratch(scratch)?.segment_scan_into(&x, &segments, Sum, &mut out)?;
    /// assert_eq!(out.to_vec()?, [1, 8, 11, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn segment_scan_scratch_size<X: Source + ?Sized>(
        &self,
        x: &X,
        segments: &Segments,
        op: impl Operator<Lane<X>>,
    ) -> Result<usize> {
        Scan::of_any(x, op).segments(segments).scratch_size(self)
    }
}
