//! The bins of histograms.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeInclusive;

use super::array::element::{Element, Item};
use super::array::storage::Storage;
use super::array::view::{Input, Raw};
use super::context::Context;
use crate::base::array::Array;
use crate::base::error::{Result, reserved};
use crate::base::number::{Number, Scalar, with_number};
use crate::erased;
use crate::histogram::bins::Spacing;
use crate::histogram::linspace::Bound;
use crate::histogram::make_bins::{check_edges, even_edges};

/// Bins for samples of type `T`, checked once for any number of calls. Each holds its lower edge, and the last its
/// upper edge too.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let samples = context.upload(&[0u8, 1, 2, 3, 4, 5, 6, 7, 8, 9])?;
/// let bins = Bins::even(&context, 4, 0.0..=10.0)?;
/// assert_eq!(context.histogram(&samples, &bins, Tally::count())?.to_vec()?, [3, 2, 3, 2]);
/// assert_eq!(bins.edges()?, [0.0, 2.5, 5.0, 7.5, 10.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct Bins<'a, T> {
    context: Context,
    edges: Array<'a>,
    spacing: Spacing,
    storage: Storage<'a>,
    samples: PhantomData<fn(T)>,
}

impl<'a, T: Element> Bins<'a, T> {
    /// Makes `count` bins of one width over `range`. The edges are NumPy's: `f64` for integers, `f32` for `bf16`, and
    /// otherwise of type `T`.
    pub fn even(context: &Context, count: usize, range: RangeInclusive<f64>) -> Result<Self> {
        let range = [range.start(), range.end()].map(|&end| Bound { value: Scalar::Float(end), dtype: None });
        Self::from_range(context, count, Some(range), &Array::empty(context.device(), T::DTYPE, &[]).into())
    }

    /// As [`even`](Self::even), from the least of `samples` to the greatest. NaN or infinity among them is an error.
    /// On a GPU this waits for the stream.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let samples = context.upload(&[3.0f32, 1.0, 9.0])?;
    /// assert_eq!(Bins::spanning(&context, 2, &samples)?.edges()?, [1.0, 5.0, 9.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn spanning(
        context: &Context,
        count: usize,
        samples: &(impl Input<Item: Item<Lane = T>> + ?Sized),
    ) -> Result<Self> {
        Self::from_range(context, count, None, &context.admit("samples", samples.to_read())?.into())
    }

    fn from_range(
        context: &Context,
        count: usize,
        range: Option<[Bound; 2]>,
        samples: &erased::Source,
    ) -> Result<Self> {
        let mut line = context.on_queue(|queue| even_edges(queue, count, range, samples))?;
        let (edges, mut storages) = context.making(|queue, allocate| queue.run_to_new(&mut line, allocate))?;
        let (edges, spacing, storage) = (edges[0].clone(), Spacing::of_line(line), storages.remove(0));
        Ok(Self { context: context.clone(), edges, spacing, storage, samples: PhantomData })
    }

    /// The bins between `edges`, of any real type, which must not decrease or be NaN.
    ///
    /// Edges on the context's device are borrowed, and on a GPU the check waits for the stream. Those on the host are
    /// checked there, and uploaded if the context is a GPU's.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let bins = Bins::from_edges(&context, &[0.0, 1.0, 10.0])?;
    /// assert_eq!(context.histogram(&[0.5, 1.0, 10.0, 11.0], &bins, Tally::count())?.to_vec()?, [1, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_edges(context: &Context, edges: &'a (impl Input<Item: Element> + ?Sized)) -> Result<Self> {
        let list = context.admit("the edges", edges.to_read())?;
        let spacing = context.where_it_lies(&list, |queue| check_edges(queue, &list))?;
        let (edges, storage) = context.to_device("the edges", edges.to_read())?;
        Ok(Self { context: context.clone(), edges, spacing, storage, samples: PhantomData })
    }

    /// How many bins there are: at least one.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// assert_eq!(Bins::<f32>::even(&context, 4, 0.0..=1.0)?.count(), 4);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn count(&self) -> usize {
        self.edges.count() - 1
    }

    /// A copy of the edges on the host. On a GPU this waits for the stream.
    pub fn edges(&self) -> Result<Vec<f64>> {
        let mut edges = reserved(self.edges.count())?;
        with_number!(self.edges.dtype, E => {
            let stored = self.context.on_queue(|queue| queue.fetch::<E>(&self.edges))?;
            edges.extend(stored.into_iter().map(Number::cast::<f64>));
        });
        Ok(edges)
    }

    pub(crate) fn untyped(&self) -> Edges<'_> {
        Edges(self.storage.raw(&self.edges), self.spacing)
    }
}

/// Bins for samples of any type.
#[derive(Debug)]
pub(crate) struct Edges<'a>(Raw<'a>, Spacing);

impl Edges<'_> {
    /// The bins, for a call of `context`.
    pub(crate) fn admitted(&self, context: &Context) -> Result<erased::Bins<'_>> {
        Ok(erased::Bins::Edges(context.admit("bins", self.0.clone())?, self.1))
    }
}

impl<T> fmt::Debug for Bins<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Bins({} on {})", self.edges.count() - 1, self.edges.device)
    }
}
