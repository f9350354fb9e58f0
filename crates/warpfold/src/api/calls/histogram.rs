//! Histograms.

use std::marker::PhantomData;

use super::call::{Action, axes_of, runnable};
use crate::api::array::buffer::Buffer;
use crate::api::array::element::{Element, Item};
use crate::api::array::source::{Lane, Source};
use crate::api::array::view::{Input, Output, Raw};
use crate::api::bins::{Bins, Edges};
use crate::api::context::Context;
use crate::api::ops::tally::{Tally, Yields};
use crate::base::error::{Result, ensure};
use crate::erased;

/// A histogram of the samples of `x`, which may be [`Mapped`](crate::Mapped). Its bins give results of type `R`.
///
/// There is a histogram for each position of any axes that the [`Tally`] keeps, and for each lane of `[T; N]` items.
/// The bins are the last axis of the results. NaN, and samples outside the bins, are dropped.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (x, y) = (context.upload(&[3.0f32, 0.0, 6.0])?, context.upload(&[4.0f32, 1.0, 8.0])?);
/// let (radii, rings) = (Mapped::new((&x, &y), |(x, y)| (x * x + y * y).sqrt())?, Bins::even(&context, 2, 0.0..=12.0)?);
/// assert_eq!(Histogram::new(&radii, &rings, Tally::count()).run(&context)?.to_vec()?, [2, 1]);
///
/// let labels = context.upload(&[2, 0, 2])?;
/// assert_eq!(Histogram::of_integers(&labels, 3, Tally::weights(&x)).run(&context)?.to_vec()?, [0.0, 0.0, 9.0]);
/// # Ok::<(), Error>(())
/// ```
#[must_use]
pub struct Histogram<'a, X: Source + ?Sized, R> {
    x: &'a X,
    /// The edges, or else how many integers have a bin.
    bins: Result<Edges<'a>, usize>,
    tally: Tally<'a>,
    result: PhantomData<R>,
}

impl<'a, X: Source<Item: Item<Lane: Element>> + ?Sized, R: Element> Histogram<'a, X, R> {
    /// Adds up `tally` in each of `bins`.
    pub fn new(x: &'a X, bins: &'a Bins<Lane<X>>, tally: Tally<'a, impl Yields<Histogram = R>>) -> Self {
        Self { x, bins: Ok(bins.untyped()), tally: tally.untyped(), result: PhantomData }
    }

    /// Adds up `tally` for each integer from 0 up to `len`, as NumPy's `bincount` does.
    pub fn of_integers(x: &'a X, len: usize, tally: Tally<'a, impl Yields<Bincount = R>>) -> Self {
        Self { x, bins: Err(len), tally: tally.untyped(), result: PhantomData }
    }

    runnable!(R);

    fn perform<A: Action>(&self, context: &Context, action: A) -> Result<A::Done> {
        let bins =
            self.bins.as_ref().map_or_else(|&len| Ok(erased::Bins::Integers(len)), |bins| bins.admitted(context))?;
        let samples = self.x.describe(context)?;
        let tally = erased::Tally {
            weights: self.tally.admitted_weights(context)?,
            axes: axes_of::<X::Item>(&samples.arrays[0], self.tally.axes)?,
            density: self.tally.density,
            is_bincount: self.bins.is_err(),
            samples,
        };
        action.apply(context, &mut erased::Histogram::new(tally, bins))
    }
}

/// A histogram of points, as NumPy's `histogramdd`. Each coordinate has bins of its own, and an axis of the results.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (x, y) = (context.upload(&[0.5f32, 1.5, 1.0])?, context.upload(&[7u8, 200, 255])?);
/// let (across, down) = (Bins::even(&context, 2, 0.0..=2.0)?, Bins::from_edges(&context, &[0, 10, 100, 255])?);
/// let counts = GridHistogram::new(&x, &across, Tally::count()).axis(&y, &down).run(&context)?;
/// assert_eq!((counts.shape(), counts.to_vec()?), (&[2, 3][..], vec![1, 0, 0, 0, 0, 2]));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct GridHistogram<'a, R> {
    axes: Vec<(Raw<'a>, Edges<'a>)>,
    tally: Tally<'a>,
    result: PhantomData<R>,
}

impl<'a, R: Element> GridHistogram<'a, R> {
    /// Adds up `tally` in each of `bins`, by a list `x` of the first coordinate of each point.
    pub fn new<T: Element>(
        x: &'a (impl Input<Item = T> + ?Sized),
        bins: &'a Bins<T>,
        tally: Tally<'a, impl Yields<Histogram = R>>,
    ) -> Self {
        Self { axes: Vec::new(), tally: tally.untyped(), result: PhantomData }.axis(x, bins)
    }

    /// Adds a list of the next coordinate, with its bins. There may be up to 16.
    pub fn axis<T: Element>(mut self, x: &'a (impl Input<Item = T> + ?Sized), bins: &'a Bins<T>) -> Self {
        self.axes.push((x.to_read(), bins.untyped()));
        self
    }

    runnable!(R);

    fn perform<A: Action>(&self, context: &Context, action: A) -> Result<A::Done> {
        ensure!(self.tally.axes.is_none(), Value, "a grid takes lists of coordinates, so its tally has no axes");
        let mut histogram = erased::GridHistogram {
            points: self.axes.iter().map(|(x, _)| context.admit("x", x.clone())).collect::<Result<_>>()?,
            axes: self.axes.iter().map(|(_, bins)| bins.admitted(context)).collect::<Result<_>>()?,
            weights: self.tally.admitted_weights(context)?,
            density: self.tally.density,
            wants_check: false,
        };
        action.apply(context, &mut histogram)
    }
}

impl Context {
    /// Counts the samples of `x` in each of `bins`. NaN, and samples outside the bins, are dropped.
    ///
    /// There is a histogram for each position of any axes that `tally` keeps, and for each lane of `[T; N]` items.
    /// They are in C order, and the bins are the last axis.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let pixels = context.upload(&[[0u8, 200], [10, 100], [255, 255]])?;
    /// let halves = Bins::even(&context, 2, 0.0..=256.0)?;
    /// assert_eq!(context.histogram(&pixels, &halves, Tally::count())?.to_vec()?, [2, 1, 1, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn histogram<X: Source<Item: Item<Lane: Element>> + ?Sized, K: Yields>(
        &self,
        x: &X,
        bins: &Bins<Lane<X>>,
        tally: Tally<K>,
    ) -> Result<Buffer<K::Histogram>> {
        Ok(Histogram::new(x, bins, tally).run(self)?.buffer)
    }

    /// As [`histogram`](Self::histogram), into `out`, which has the results' shape or holds them in C order. It returns
    /// the context, so calls chain.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let (x, bins) = (context.upload(&[1i32, 7, 3, 4])?, Bins::even(&context, 2, 0.0..=10.0)?);
    /// let mut out = context.zeros(2)?;
    /// context.histogram_into(&x, &bins, Tally::count(), &mut out)?;
    /// assert_eq!(out.to_vec()?, [3, 1]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn histogram_into<X: Source<Item: Item<Lane: Element>> + ?Sized, K: Yields>(
        &self,
        x: &X,
        bins: &Bins<Lane<X>>,
        tally: Tally<K>,
        out: &mut (impl Output<Item = K::Histogram> + ?Sized),
    ) -> Result<&Self> {
        Histogram::new(x, bins, tally).run_into(self, out).map(|()| self)
    }

    /// The bytes that [`with_scratch`](Self::with_scratch) needs for such a [`histogram`](Self::histogram).
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let (x, bins) = (context.upload(&[1i32, 7, 3, 4])?, Bins::even(&context, 2, 0.0..=10.0)?);
    /// let scratch = context.zeros(context.histogram_scratch_size(&x, &bins, Tally::count())?)?;
    /// let mut out = context.zeros(2)?;
    /// context.with_scratch(scratch)?.histogram_into(&x, &bins, Tally::count(), &mut out)?;
    /// assert_eq!(out.to_vec()?, [3, 1]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn histogram_scratch_size<X: Source<Item: Item<Lane: Element>> + ?Sized, K: Yields>(
        &self,
        x: &X,
        bins: &Bins<Lane<X>>,
        tally: Tally<K>,
    ) -> Result<usize> {
        Histogram::new(x, bins, tally).scratch_size(self)
    }

    /// A [`histogram`](Self::histogram) of integers, with a bin for each from 0 up to `len`. Others are dropped. It
    /// needs none of a caller's scratch.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let labels = context.upload(&[3, 0, 3, 1])?;
    /// assert_eq!(context.bincount(&labels, 2, Tally::count())?.to_vec()?, [1, 1]);
    /// assert_eq!(context.bincount(&labels, context.bincount_len(&labels)?, Tally::count())?.to_vec()?, [1, 1, 0, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn bincount<X: Source<Item: Item<Lane: Element>> + ?Sized, K: Yields>(
        &self,
        x: &X,
        len: usize,
        tally: Tally<K>,
    ) -> Result<Buffer<K::Bincount>> {
        Ok(Histogram::of_integers(x, len, tally).run(self)?.buffer)
    }

    /// As [`bincount`](Self::bincount), into an `out` like that of [`histogram_into`](Self::histogram_into).
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let labels = context.upload(&[2, 0, 2])?;
    /// let mut out = context.zeros(3)?;
    /// context.bincount_into(&labels, 3, Tally::count(), &mut out)?;
    /// assert_eq!(out.to_vec()?, [1, 0, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn bincount_into<X: Source<Item: Item<Lane: Element>> + ?Sized, K: Yields>(
        &self,
        x: &X,
        len: usize,
        tally: Tally<K>,
        out: &mut (impl Output<Item = K::Bincount> + ?Sized),
    ) -> Result<&Self> {
        Histogram::of_integers(x, len, tally).run_into(self, out).map(|()| self)
    }

    /// The least `len` for which [`bincount`](Self::bincount) drops nothing. A negative item is an error. On a GPU
    /// this waits for the stream.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// assert_eq!(context.bincount_len(&[1, 3, 3])?, 4);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn bincount_len(&self, x: &(impl Source<Item: Item<Lane: Element>> + ?Sized)) -> Result<usize> {
        self.on_queue(|queue| erased::bincount_len(queue, &x.describe(self)?))
    }
}
