//! The top k, and quantiles.

use std::marker::PhantomData;

use super::call::{Action, ScratchSize, runnable, stored};
use crate::api::array::element::{Element, Sealed};
use crate::api::array::shaped::Shaped;
use crate::api::array::source::Source;
use crate::api::array::view::Output;
use crate::api::context::Context;
use crate::api::segments::Segments;
use crate::base::error::{Result, ensure};
use crate::erased::{self, QuantileMethod, QuantileRule};
use crate::source::axes::Axes;

/// The chosen items of source `X`, and their indices.
type Chosen<X> = (Shaped<<X as Source>::Item>, Shaped<i64>);

/// The `k` greatest items, best first, and their indices. They are the first of a stable [`Sort`](crate::Sort), so ties
/// go to the lowest index, and NaN is taken only if the numbers run out. Complex items are refused.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (x, segments) = (context.upload(&[4i32, 9, 4, 7])?, Segments::from_lengths(&context, &[3, 1])?);
/// let (values, indices) = TopK::new(&x, 3).run(&context)?;
/// assert_eq!((values.to_vec()?, indices.to_vec()?), (vec![9, 7, 4], vec![1, 3, 0]));
/// assert_eq!(TopK::new(&x.shaped(&[2, 2])?, 1).axis(0).smallest().run(&context)?.0.to_vec()?, [4, 7]);
/// let (values, indices) = TopK::new(&x, 2).segments(&segments).absolute().empty(0).run(&context)?;
/// assert_eq!((values.to_vec()?, indices.to_vec()?), (vec![9, 4, 7, 0], vec![1, 0, 3, -1]));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct TopK<'a, X: Source + ?Sized> {
    x: &'a X,
    k: usize,
    largest: bool,
    axis: Option<isize>,
    segments: Option<&'a Segments<'a>>,
    absolute: bool,
    empty: Option<erased::Scalar>,
}

impl<'a, X: Source<Item: Element> + ?Sized> TopK<'a, X> {
    /// Chooses from all of `x`, as one list in C order, which must hold at least `k` items.
    pub fn new(x: &'a X, k: usize) -> Self {
        Self { x, k, largest: true, axis: None, segments: None, absolute: false, empty: None }
    }

    /// Takes the least items instead.
    pub fn smallest(self) -> Self {
        Self { largest: false, ..self }
    }

    /// Chooses from each line along `axis` instead, which counts from the last if it is negative.
    pub fn axis(self, axis: isize) -> Self {
        Self { axis: Some(axis), ..self }
    }

    /// Chooses from each segment of a list instead, into `[segments, k]`. A short segment leaves spare places, whose
    /// index is -1, and whose value is the identity of [`Max`](crate::Max), or for the smallest of [`Min`](crate::Min).
    pub fn segments(self, segments: &'a Segments) -> Self {
        Self { segments: Some(segments), ..self }
    }

    /// Counts indices from the start of `x`, and not from that of their segment.
    pub fn absolute(self) -> Self {
        Self { absolute: true, ..self }
    }

    /// Sets the value of a short segment's spare places.
    pub fn empty(self, value: X::Item) -> Self {
        Self { empty: Some(value.scalar()), ..self }
    }

    /// Runs the call on `context`, and gives the values and the indices. On a GPU it is only queued.
    pub fn run(&self, context: &Context) -> Result<Chosen<X>> {
        context.run_to_results(&mut self.primitive(context)?)
    }

    /// Runs the call into `values` and `indices`, which have the results' shape or hold them in C order.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let (mut values, mut indices) = ([0; 2], [0; 2]);
    /// TopK::new(&[4i32, 9, 7], 2).run_into(&context, (&mut values, &mut indices))?;
    /// assert_eq!((values, indices), ([9, 7], [1, 2]));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn run_into(
        &self,
        context: &Context,
        (values, indices): (&mut (impl Output<Item = X::Item> + ?Sized), &mut (impl Output<Item = i64> + ?Sized)),
    ) -> Result<()> {
        context.run_to::<Chosen<X>>(&mut self.primitive(context)?, (values, indices))
    }

    /// Gives the bytes of scratch that the call needs. [`Context::with_scratch`] has an example.
    pub fn scratch_size(&self, context: &Context) -> Result<usize> {
        ScratchSize.apply(context, &mut self.primitive(context)?)
    }

    fn primitive(&self, context: &Context) -> Result<erased::TopK<'a>> {
        let (&Self { k, largest, axis, absolute, empty, .. }, x) = (self, stored(context, "x", self.x)?[0].clone());
        let segments = self.segments.map(|segments| segments.admitted(context)).transpose()?;
        Ok(erased::TopK { x, is_time: false, k, largest, axis, segments, absolute, empty })
    }
}

/// Exact quantiles, as NumPy's: for each `q`, the value at position `q * (n - 1)` of the `n` sorted items. Between two
/// items it is interpolated linearly, unless another method is chosen. A NaN makes the result NaN, and so do no items.
/// Its results are of type `R`. Complex items are refused.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (x, segments) = (context.upload(&[7i32, 1, 4, 2])?, Segments::from_lengths(&context, &[3, 1])?);
/// assert_eq!(Quantiles::new(&x, &[0.0, 0.75]).run(&context)?.to_vec()?, [1.0, 4.75]);
/// assert_eq!(Quantiles::new(&x, &[0.5]).higher().run(&context)?.to_vec()?, [4]);
/// assert_eq!(Quantiles::median(&x).segments(&segments).run(&context)?.to_vec()?, [4.0, 2.0]);
/// assert_eq!(Quantiles::median(&x.shaped(&[2, 2])?).axes(&[0]).run(&context)?.to_vec()?, [5.5, 1.5]);
/// let gaps = context.upload(&[5.0f32, f32::NAN, 1.0])?;
/// assert_eq!(Quantiles::median(&gaps).skipna().run(&context)?.item()?, 3.0);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Quantiles<'a, X: ?Sized, R> {
    x: &'a X,
    /// There is no list for a median.
    q: Option<&'a [f64]>,
    rule: QuantileRule,
    axes: Option<&'a [isize]>,
    segments: Option<&'a Segments<'a>>,
    results: PhantomData<R>,
}

impl<'a, X: Source<Item: Element<Inexact = R>> + ?Sized, R: Element> Quantiles<'a, X, R> {
    /// Takes the quantiles of all of `x`. Each `q` is from 0 to 1, and the results' first axis is theirs.
    pub fn new(x: &'a X, q: &'a [f64]) -> Self {
        let rule = QuantileRule { method: QuantileMethod::Linear, skips_nan: false };
        Self { x, q: Some(q), rule, axes: None, segments: None, results: PhantomData }
    }

    /// Takes the middle item, or the mean of the two in the middle. The results have no axis for `q`.
    pub fn median(x: &'a X) -> Self {
        Self { q: None, ..Self::new(x, &[]).midpoint() }
    }

    /// Takes the mean of the two items.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// assert_eq!(Quantiles::new(&[10i32, 20], &[0.75]).midpoint().run(&context)?.item()?, 15.0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn midpoint(self) -> Self {
        self.by(QuantileMethod::Midpoint)
    }

    /// Takes the lower of the two items. As with the next two methods, no items are an error if the type has no NaN.
    /// For segments on a GPU, that check waits.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// assert_eq!(Quantiles::new(&[10i32, 20], &[0.75]).lower().run(&context)?.item()?, 10);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn lower(self) -> Quantiles<'a, X, X::Item> {
        self.by(QuantileMethod::Lower)
    }

    /// Takes the higher of the two items.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// assert_eq!(Quantiles::new(&[10i32, 20], &[0.75]).higher().run(&context)?.item()?, 20);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn higher(self) -> Quantiles<'a, X, X::Item> {
        self.by(QuantileMethod::Higher)
    }

    /// Takes the nearer of the two items, or of two as near, that of the even position.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// assert_eq!(Quantiles::new(&[10i32, 20], &[0.75]).nearest().run(&context)?.item()?, 20);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn nearest(self) -> Quantiles<'a, X, X::Item> {
        self.by(QuantileMethod::Nearest)
    }

    fn by<S>(self, method: QuantileMethod) -> Quantiles<'a, X, S> {
        let Self { x, q, rule, axes, segments, .. } = self;
        Quantiles { x, q, rule: QuantileRule { method, ..rule }, axes, segments, results: PhantomData }
    }
}

impl<'a, X: Source<Item: Element> + ?Sized, R: Element> Quantiles<'a, X, R> {
    /// Reduces only these axes, which count from the last if they are negative.
    pub fn axes(self, axes: &'a [isize]) -> Self {
        Self { axes: Some(axes), ..self }
    }

    /// Takes the quantiles of each segment of a list instead.
    pub fn segments(self, segments: &'a Segments) -> Self {
        Self { segments: Some(segments), ..self }
    }

    /// Leaves NaN items out. If none is left, the result is NaN.
    pub fn skipna(self) -> Self {
        Self { rule: QuantileRule { skips_nan: true, ..self.rule }, ..self }
    }

    runnable!(R);

    fn perform<A: Action>(&self, context: &Context, action: A) -> Result<A::Done> {
        ensure!(
            self.axes.is_none() || self.segments.is_none(),
            Value,
            "quantiles are of segments or along axes, not both"
        );
        let (x, q) = (stored(context, "x", self.x)?[0].clone(), self.q.unwrap_or(&[0.5]).to_vec());
        let axes = self.axes.map_or(Ok(Axes::ALL), |axes| Axes::new(axes, x.layout.0.len()))?;
        let (segments, is_list) = (self.segments.map(|it| it.admitted(context)).transpose()?, self.q.is_some());
        // A call that is captured cannot wait, and was checked when it was warmed up.
        let (rule, wants_check) = (self.rule, !context.on_queue(|queue| queue.is_capturing())?);
        let mut quantiles =
            erased::Quantiles { x, q, is_list, rule, axes, segments, wants_check, gives_neighbours: false };
        action.apply(context, &mut quantiles)
    }
}
