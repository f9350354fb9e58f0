//! Which items belong together.

use std::fmt;

use super::context::Context;
use super::element::Index;
use super::lodging::Lodging;
use super::view::{Input, Raw};
use crate::model::error::Result;
use crate::model::offsets::Offsets;

/// A division of items into segments, checked once for any number of calls.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let items = context.upload(&[4i32, 9, 2])?;
/// let segments = Segments::from_offsets(&context, &[0, 0, 2, 3, 3])?;
/// assert_eq!(context.segment_reduce(&items, &segments, Sum)?.to_vec()?, [0, 13, 2, 0]);
/// # Ok::<(), Error>(())
/// ```
pub struct Segments<'a> {
    pub(super) offsets: Offsets,
    lodging: Lodging<'a>,
}

impl<'a> Segments<'a> {
    /// Segment *i* is the items from `offsets[i]` up to `offsets[i + 1]`. The first offset may be above 0, and
    /// the last before the end of the items.
    ///
    /// Offsets that are negative or decrease are an error. Those on the context's device are borrowed, and on a GPU
    /// the check waits for the stream. Those on the host are checked there, and uploaded if the context is a GPU's.
    pub fn from_offsets(context: &Context, offsets: &'a (impl Input<Item: Index> + ?Sized)) -> Result<Self> {
        Self::new(context, offsets.to_read(), true)
    }

    /// As [`from_offsets`](Self::from_offsets), with no check and so no wait. Bad offsets then give unspecified
    /// results, but never touch other memory.
    pub fn from_offsets_unchecked(context: &Context, offsets: &'a (impl Input<Item: Index> + ?Sized)) -> Result<Self> {
        Self::new(context, offsets.to_read(), false)
    }

    fn new(context: &Context, raw: Raw<'a>, check: bool) -> Result<Self> {
        let list = context.admit("offsets", raw.clone())?;
        let mut offsets = Offsets::new(list.clone())?;
        if check {
            // SAFETY: the offsets are borrowed, and a context's queue is valid.
            context.where_it_lies(&list, |queue| unsafe { offsets.check(queue, None) })?;
        }
        let (array, lodging) = context.lodge("offsets", raw)?;
        Ok(Self { offsets: offsets.moved_to(array), lodging })
    }

    /// How many segments there are.
    pub fn len(&self) -> usize {
        self.offsets.segments()
    }

    /// Whether there are no segments.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(super) fn raw(&self) -> Raw<'_> {
        self.lodging.raw(self.offsets.array())
    }
}

impl fmt::Debug for Segments<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Segments({} on {})", self.len(), self.offsets.array().device)
    }
}
