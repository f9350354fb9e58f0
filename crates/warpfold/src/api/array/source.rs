//! What a reduction or a scan reads: an array, a tuple of them, or items that are gathered from one and weighted.

use std::fmt;
use std::marker::PhantomData;

use super::element::{Index, Item};
use super::record::{arrays_of, for_tuples};
use super::storage::Storage;
use super::view::{Input, Raw, rank};
use crate::api::context::Context;
use crate::base::array::Array;
use crate::base::error::{Result, ensure};
use crate::erased;

pub trait Describe {
    /// The source, once `context` has admitted its arrays.
    fn describe(&self, context: &Context) -> Result<erased::Source<'_>>;
}

/// What a reduction or a scan can read: any [`Input`]; a tuple of up to eight references to those, of one shape, as one
/// array of tuples; [`Mapped`](crate::Mapped) items; or, for [`Context::segment_reduce`], [`Picked`] ones.
///
/// ```
/// # use warpfold::*;
/// fn total(context: &Context, x: &impl Source<Item = f32>, count: usize) -> Result<f32> {
///     context.segment_reduce(x, &Segments::from_lengths(context, &[count])?, Sum)?.item()
/// }
/// let (context, x) = (Context::new(Device::Cpu)?, [1.5, 4.0]);
/// assert_eq!(total(&context, &x, 2)?, 5.5);
/// assert_eq!(total(&context, &Picked::gather(&context, &x, &[0, 0, 1])?, 3)?, 7.0);
/// # Ok::<(), Error>(())
/// ```
///
/// Only this crate implements it:
///
/// ```compile_fail,E0277
/// struct Mine;
/// impl warpfold::Source for Mine {
///     type Item = f32;
/// }
/// ```
pub trait Source: Describe {
    /// The type of its items.
    type Item: Item;
}

/// The type of each lane of the items of source `X`.
pub type Lane<X> = <<X as Source>::Item as Item>::Lane;

impl Context {
    pub(crate) fn source_at<'a, T: Item>(&self, x: Raw<'a>) -> Result<erased::Source<'a>> {
        let x = self.admit("x", x)?;
        // SAFETY: each array is one member of the items of `x`, which is borrowed for as long.
        Ok(erased::Source::new(arrays_of::<T::Lane>(&x).map(|member| unsafe { Array::new(member) }).collect()))
    }

    /// A source that segments can divide.
    pub(crate) fn source_of<'a, X: Source + ?Sized>(&self, x: &'a X) -> Result<erased::Source<'a>> {
        let source = x.describe(self)?;
        ensure!(rank::<X::Item>(&source.arrays[0]) > 0, Value, "x must have an axis for the segments to divide");
        Ok(source)
    }
}

macro_rules! zipped {
    ($First:ident $first:tt, $($Other:ident $other:tt),*) => {
        impl<$First: Input, $($Other: Input),*> Describe for ($First, $($Other),*) {
            fn describe(&self, context: &Context) -> Result<erased::Source<'_>> {
                let mut source = self.0.describe(context)?;
                $(source.arrays.extend(self.$other.describe(context)?.arrays.iter().cloned());)*
                Ok(source)
            }
        }

        impl<$First: Input, $($Other: Input),*> Source for ($First, $($Other),*) {
            type Item = <$First::Item as Item>::With<(Lane<$First>, $(Lane<$Other>),*)>;
        }
    };
}
for_tuples!(zipped);

/// Items that are gathered from the first axis of an array, weighted, or both, with no temporary.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let features = context.upload(&[[1.0f32, 8.0], [3.0, 2.0], [0.0, 5.0]])?;
/// let (nodes, weights) = (Segments::from_lengths(&context, &[2, 1])?, context.upload(&[1.0f32, 2.0, 0.5])?);
/// let neighbours = Picked::gather(&context, &features, &[1, 2, 0])?;
/// assert_eq!(context.segment_reduce(&neighbours, &nodes, Max)?.to_vec()?, [[3.0, 5.0], [1.0, 8.0]]);
/// let weighted = neighbours.weighted(&weights);
/// assert_eq!(context.segment_reduce(&weighted, &nodes, Sum)?.to_vec()?, [[3.0, 12.0], [0.5, 4.0]]);
/// # Ok::<(), Error>(())
/// ```
pub struct Picked<'a, T> {
    x: Raw<'a>,
    indices: Option<(Array<'a>, Storage<'a>)>,
    weights: Option<Raw<'a>>,
    item: PhantomData<T>,
}

impl<'a, T: Item> Picked<'a, T> {
    /// All of `x`, in its order, to be [`weighted`](Self::weighted).
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let (prices, amounts) = (context.upload(&[2.0f32, 5.0, 3.0])?, context.upload(&[1.0f32, 2.0, 4.0])?);
    /// let (costs, baskets) = (Picked::all(&prices).weighted(&amounts), Segments::from_lengths(&context, &[2, 1])?);
    /// assert_eq!(context.segment_reduce(&costs, &baskets, Sum)?.to_vec()?, [12.0, 12.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn all(x: &'a (impl Input<Item = T> + ?Sized)) -> Self {
        Self { x: x.to_read(), indices: None, weights: None, item: PhantomData }
    }

    /// Item *i* is `x[indices[i]]`, and segments divide the indices. One out of range is an error, and on a GPU that
    /// check waits for the stream. Indices on the host are uploaded if the context is a GPU's.
    pub fn gather(
        context: &Context,
        x: &'a (impl Input<Item = T> + ?Sized),
        indices: &'a (impl Input<Item: Index> + ?Sized),
    ) -> Result<Self> {
        let picked = Self::gather_unchecked(context, x, indices)?;
        context.on_queue(|queue| picked.describe(context)?.indirection.gather.map_or(Ok(()), |it| it.check(queue)))?;
        Ok(picked)
    }

    /// As [`gather`](Self::gather), with no check and so no wait. Bad indices then give unspecified results, but never
    /// touch other memory.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let (x, segments) = (context.upload(&[1i32, 10, 100])?, Segments::from_lengths(&context, &[2, 1])?);
    /// let picked = Picked::gather_unchecked(&context, &x, &[2, 0, 2])?;
    /// assert_eq!(context.segment_reduce(&picked, &segments, Sum)?.to_vec()?, [101, 100]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn gather_unchecked(
        context: &Context,
        x: &'a (impl Input<Item = T> + ?Sized),
        indices: &'a (impl Input<Item: Index> + ?Sized),
    ) -> Result<Self> {
        Ok(Self { indices: Some(context.list_to_device("indices", indices.to_read())?), ..Self::all(x) })
    }

    /// Multiplies item *i* by `weights[i]`: a number, or an array that is broadcast to the item's shape **from the last
    /// axis**. With [`Mean`](crate::Mean) the result is **not a weighted mean**: it is divided by the count of items,
    /// not by the sum of the weights.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let (x, all) = ([2.0f32, 6.0], Segments::from_lengths(&context, &[2])?);
    /// let weighted = Picked::all(&x).weighted(&[3.0f32, 1.0]);
    /// // This is (2 * 3 + 6 * 1) / 2. The weighted mean would be 3.
    /// assert_eq!(context.segment_reduce(&weighted, &all, Mean)?.item()?, 6.0);
    /// # Ok::<(), Error>(())
    /// ```
    #[must_use]
    pub fn weighted(self, weights: &'a (impl Input<Item: Item<Lane = T::Lane>> + ?Sized)) -> Self {
        Self { weights: Some(weights.to_read()), ..self }
    }
}

impl<T: Item> Describe for Picked<'_, T> {
    fn describe(&self, context: &Context) -> Result<erased::Source<'_>> {
        let mut source = context.source_at::<T>(self.x.clone())?;
        if let Some((indices, storage)) = &self.indices {
            source.gather("indices", context.admit("indices", storage.raw(indices))?)?;
        }
        if let Some(weights) = &self.weights {
            source.weigh("weights", context.admit("weights", weights.clone())?)?;
        }
        Ok(source)
    }
}

impl<T: Item> Source for Picked<'_, T> {
    type Item = T;
}

impl<T: Item, U: Item> Describe for (Picked<'_, T>, Picked<'_, U>) {
    fn describe(&self, context: &Context) -> Result<erased::Source<'_>> {
        let sides = [self.0.describe(context)?, self.1.describe(context)?];
        ensure!(
            sides.iter().all(|it| it.indirection.weights.is_none()),
            Value,
            "a pair takes no weights: let its map multiply"
        );
        let mut pair = erased::Source::new(sides.iter().flat_map(|side| side.arrays.iter().cloned()).collect());
        let gathers = sides.iter().flat_map(|side| side.arrays.iter().map(|_| &side.indirection.gather));
        for (member, gather) in gathers.enumerate() {
            gather.iter().try_for_each(|it| pair.gather_member(member, it.name, it.indices.clone()))?;
        }
        Ok(pair)
    }
}

/// A pair, each with indices of its own, is for a [`Mapped`](crate::Mapped), which any reduction then takes.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (x, edges) = (context.upload(&[0.0f32, 3.0, 7.0])?, Segments::from_lengths(&context, &[2, 1])?);
/// let ends = (Picked::gather(&context, &x, &[0, 0, 2])?, Picked::gather(&context, &x, &[1, 2, 1])?);
/// let pulls = Mapped::new(ends, |(own, other)| other - own)?;
/// assert_eq!(context.segment_reduce(&pulls, &edges, Sum)?.to_vec()?, [10.0, -4.0]);
/// # Ok::<(), Error>(())
/// ```
impl<T: Item, U: Item> Source for (Picked<'_, T>, Picked<'_, U>) {
    type Item = T::With<(T::Lane, U::Lane)>;
}

impl<T> fmt::Debug for Picked<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Picked(from {:?})", self.x)
    }
}
