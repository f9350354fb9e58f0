//! What a histogram adds up.

use std::marker::PhantomData;

use crate::api::array::element::{Element, Item};
use crate::api::array::view::{Input, Raw};
use crate::api::context::Context;
use crate::base::array::Array;
use crate::base::error::Result;

pub trait Sealed {}

/// The kind of a [`Tally`], which decides the types of its results: [`Unweighted`], the [`Element`] of its weights, or
/// a [`Density`] of either.
pub trait Yields: Sealed {
    /// What a histogram gives.
    type Histogram: Element;
    /// What it gives as a density.
    type Density: Element;
    /// What a `bincount` gives.
    type Bincount: Element;
}

/// The kind of [`Tally::count`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Unweighted;

/// The kind of [`Tally::density`].
#[derive(Clone, Copy, Debug)]
pub struct Density<K>(PhantomData<K>);

impl Sealed for Unweighted {}
impl<W: Element> Sealed for W {}
impl<K: Yields> Sealed for Density<K> {}

impl Yields for Unweighted {
    type Histogram = i64;
    type Density = f64;
    type Bincount = i64;
}

impl<W: Element> Yields for W {
    type Histogram = W::Weighed;
    type Density = W::Density;
    type Bincount = f64;
}

impl<K: Yields> Yields for Density<K> {
    type Histogram = K::Density;
    type Density = K::Density;
    type Bincount = K::Density;
}

/// What a histogram adds up in each bin, and which samples it takes. `K` decides the type of the results.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::Cpu)?;
/// let (samples, bins) = ([0.5, 1.5, 2.5, 2.5], Bins::from_edges(&context, &[0, 1, 3])?);
/// assert_eq!(context.histogram(&samples, &bins, Tally::count())?.to_vec()?, [1, 3]);
/// assert_eq!(context.histogram(&samples, &bins, Tally::weights(&[4.0f32, 1.0, 1.0, 2.0]))?.to_vec()?, [4.0, 4.0]);
/// let density: Tally<Density<Unweighted>> = Tally::count().density();
/// assert_eq!(context.histogram(&samples, &bins, density)?.to_vec()?, [0.25, 0.375]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Tally<'a, K = Unweighted> {
    pub(crate) weights: Option<Raw<'a>>,
    pub(crate) axes: Option<&'a [isize]>,
    pub(crate) density: bool,
    kind: PhantomData<K>,
}

impl<'a> Tally<'a> {
    /// Counts the samples, as `i64`.
    pub fn count() -> Self {
        Self { weights: None, axes: None, density: false, kind: PhantomData }
    }

    /// Adds up `weights`, which have the shape of the samples. Integers give `i64`, and others their own type, but a
    /// [`bincount`](crate::Context::bincount) gives `f64`.
    pub fn weights<W: Input<Item: Item<Lane: Element>> + ?Sized>(weights: &'a W) -> Tally<'a, <W::Item as Item>::Lane> {
        Tally { weights: Some(weights.to_read()), axes: None, density: false, kind: PhantomData }
    }
}

impl<'a, K> Tally<'a, K> {
    /// Divides each bin of a [`histogram`](crate::Context::histogram) by its width and by the total. That gives `f64`,
    /// or for complex weights a `Complex<f64>`.
    pub fn density(self) -> Tally<'a, Density<K>> {
        Tally { weights: self.weights, axes: self.axes, density: true, kind: PhantomData }
    }

    /// The same, for a call that knows the type of its results.
    pub(crate) fn untyped(self) -> Tally<'a> {
        Tally { weights: self.weights, axes: self.axes, density: self.density, kind: PhantomData }
    }

    pub(crate) fn admitted_weights(&self, context: &Context) -> Result<Vec<Array<'a>>> {
        self.weights.iter().map(|weights| context.admit("weights", weights.clone())).collect()
    }

    /// Takes samples along these axes only, and gives a histogram for each position of the others.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let (table, bins) = (context.upload(&[0.5, 0.7, 0.2, 2.5])?, Bins::from_edges(&context, &[0, 1, 3])?);
    /// let by_row = context.histogram(&table.shaped(&[2, 2])?, &bins, Tally::count().axes(&[1]))?;
    /// assert_eq!(by_row.to_vec()?, [2, 0, 1, 1]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn axes(self, axes: &'a [isize]) -> Self {
        Self { axes: Some(axes), ..self }
    }
}
