//! Which items belong together.

use std::fmt;

use super::array::element::Index;
use super::array::storage::Storage;
use super::array::view::{Input, Raw};
use super::context::Context;
use crate::backend::primitive::Allocate;
use crate::backend::queue::Queue;
use crate::base::array::Array;
use crate::base::error::Result;
use crate::erased;
use crate::grouping::ids::OutOfRange;
use crate::segments::formats::Ranges;
use crate::segments::offsets::Offsets;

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
///
/// Borrowed offsets cannot change after their check:
///
/// ```compile_fail,E0506
/// # use warpfold::*;
/// let (context, mut offsets) = (Context::new(Device::Cpu)?, [0, 2]);
/// let segments = Segments::from_offsets(&context, &offsets)?;
/// offsets[1] = 99;
/// context.segment_reduce(&[4, 9], &segments, Sum)?;
/// # Ok::<(), Error>(())
/// ```
pub struct Segments<'a> {
    pub(crate) erased: erased::Segments<'a>,
    /// What keeps its lists alive.
    storages: Vec<Storage<'a>>,
}

impl<'a> Segments<'a> {
    /// Segment *i* is the items from `offsets[i]` up to, but not including, `offsets[i + 1]`. The first offset may be
    /// above 0, and the last before the end of the items.
    ///
    /// Offsets that are negative or decrease are an error. Those on the context's device are borrowed, and on a GPU
    /// the check waits for the stream. Those on the host are checked there, and uploaded if the context is a GPU's.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// // The segments are [5, 6], [] and [3, 8, 4].
    /// let segments = Segments::from_offsets(&context, &[0, 2, 2, 5])?;
    /// assert_eq!(context.segment_reduce(&[5i32, 6, 3, 8, 4], &segments, Sum)?.to_vec()?, [11, 0, 15]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_offsets(context: &Context, offsets: &'a (impl Input<Item: Index> + ?Sized)) -> Result<Self> {
        Self::of_offsets(context, offsets.to_read(), true)
    }

    /// As [`from_offsets`](Self::from_offsets), with no check and so no wait. Bad offsets then give unspecified
    /// results, but never touch other memory.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let segments = Segments::from_offsets_unchecked(&context, &[0, 2, 3])?;
    /// assert_eq!(context.segment_reduce(&context.upload(&[4i32, 9, 2])?, &segments, Sum)?.to_vec()?, [13, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_offsets_unchecked(context: &Context, offsets: &'a (impl Input<Item: Index> + ?Sized)) -> Result<Self> {
        Self::of_offsets(context, offsets.to_read(), false)
    }

    fn of_offsets(context: &Context, raw: Raw<'a>, check: bool) -> Result<Self> {
        let list = context.admit("offsets", raw.clone())?;
        let mut offsets = Offsets::new(list.clone())?;
        if check {
            context.where_it_lies(&list, |queue| offsets.check(queue, None))?;
        }
        let (array, storage) = context.to_device("offsets", raw)?;
        Ok(Self { erased: offsets.moved_to(array).into(), storages: vec![storage] })
    }

    /// Segment *i* is the items from `begins[i]` up to `ends[i]`. Ranges may leave gaps, overlap and come in any order,
    /// so they serve reductions only. They are borrowed or uploaded, and checked, as offsets are.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let items = context.upload(&[4i32, 9, 2, 7])?;
    /// let windows = Segments::from_ranges(&context, &[2, 0, 1], &[4, 2, 3])?;
    /// assert_eq!(context.segment_reduce(&items, &windows, Sum)?.to_vec()?, [9, 13, 11]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_ranges(
        context: &Context,
        begins: &'a (impl Input<Item: Index> + ?Sized),
        ends: &'a (impl Input<Item: Index> + ?Sized),
    ) -> Result<Self> {
        Self::of_ranges(context, begins.to_read(), ends.to_read(), true)
    }

    /// As [`from_ranges`](Self::from_ranges), with no check and so no wait.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let segments = Segments::from_ranges_unchecked(&context, &[0, 2], &[2, 3])?;
    /// assert_eq!(context.segment_reduce(&context.upload(&[4i32, 9, 2])?, &segments, Sum)?.to_vec()?, [13, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_ranges_unchecked(
        context: &Context,
        begins: &'a (impl Input<Item: Index> + ?Sized),
        ends: &'a (impl Input<Item: Index> + ?Sized),
    ) -> Result<Self> {
        Self::of_ranges(context, begins.to_read(), ends.to_read(), false)
    }

    fn of_ranges(context: &Context, begins: Raw<'a>, ends: Raw<'a>, check: bool) -> Result<Self> {
        let (begins, ends) = (context.list_to_device("begins", begins)?, context.list_to_device("ends", ends)?);
        let mut ranges = Ranges::new(begins.0, ends.0)?;
        if check {
            context.on_queue(|queue| ranges.check(queue, None))?;
        }
        Ok(Self { erased: erased::Segments::Ranges(ranges), storages: vec![begins.1, ends.1] })
    }

    /// How many segments there are.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// assert_eq!(Segments::from_offsets(&context, &[0, 2, 2, 5])?.len(), 3);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn len(&self) -> usize {
        self.erased.count()
    }

    /// Whether there are no segments.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// assert!(Segments::from_offsets(&context, &[0])?.is_empty());
    /// assert!(!Segments::from_offsets(&context, &[0, 0])?.is_empty()); // This is one segment, with no items.
    /// # Ok::<(), Error>(())
    /// ```
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The segments, for a call of `context`.
    pub(crate) fn admitted(&self, context: &Context) -> Result<erased::Segments<'_>> {
        let list = self.erased.first_list();
        for ((name, _), storage) in self.erased.lists().into_iter().zip(&self.storages) {
            context.admit(name, storage.raw(list))?;
        }
        Ok(self.erased.clone())
    }
}

/// These make lists of their own, on the context's device, and keep nothing of what they are given.
impl Segments<'static> {
    /// Each segment ends where the next starts, and the last at `count`. On a GPU the check waits for the stream.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let items = context.upload(&[4i32, 9, 2])?;
    /// let segments = Segments::from_starts(&context, &[0, 2], items.len())?;
    /// assert_eq!(context.segment_reduce(&items, &segments, Sum)?.to_vec()?, [13, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_starts(context: &Context, starts: &(impl Input<Item: Index> + ?Sized), count: usize) -> Result<Self> {
        Self::of_starts(context, starts.to_read(), count, true)
    }

    /// As [`from_starts`](Self::from_starts), with no check and so no wait.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let segments = Segments::from_starts_unchecked(&context, &[0, 2], 3)?;
    /// assert_eq!(context.segment_reduce(&context.upload(&[4i32, 9, 2])?, &segments, Sum)?.to_vec()?, [13, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_starts_unchecked(
        context: &Context,
        starts: &(impl Input<Item: Index> + ?Sized),
        count: usize,
    ) -> Result<Self> {
        Self::of_starts(context, starts.to_read(), count, false)
    }

    fn of_starts(context: &Context, starts: Raw, count: usize, check: bool) -> Result<Self> {
        Self::made(context, "starts", starts, |queue, starts, allocate| {
            Offsets::from_starts(queue, starts, count, check, allocate).map(Into::into)
        })
    }

    /// Segments of these lengths, one after another from item 0. On a GPU the check waits for the stream.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let items = context.upload(&[4i32, 9, 2])?;
    /// let segments = Segments::from_lengths(&context, &[2, 0, 1])?;
    /// assert_eq!(context.segment_scan(&items, &segments, Sum)?.to_vec()?, [4, 13, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_lengths(context: &Context, lengths: &(impl Input<Item: Index> + ?Sized)) -> Result<Self> {
        Self::of_lengths(context, lengths.to_read(), true)
    }

    /// As [`from_lengths`](Self::from_lengths), with no check and so no wait.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let segments = Segments::from_lengths_unchecked(&context, &[2, 1])?;
    /// assert_eq!(context.segment_reduce(&context.upload(&[4i32, 9, 2])?, &segments, Sum)?.to_vec()?, [13, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_lengths_unchecked(context: &Context, lengths: &(impl Input<Item: Index> + ?Sized)) -> Result<Self> {
        Self::of_lengths(context, lengths.to_read(), false)
    }

    fn of_lengths(context: &Context, lengths: Raw, check: bool) -> Result<Self> {
        Self::made(context, "lengths", lengths, |queue, lengths, allocate| {
            Offsets::from_lengths(queue, lengths, check, allocate).map(Into::into)
        })
    }

    /// Segment *i* is the items whose id is *i*, in their order. There must be an id for each item. Unsorted ids are
    /// grouped here, once. On a GPU this waits for the stream.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let items = context.upload(&[4i32, 9, 2])?;
    /// let groups = Segments::from_ids(&context, &[2, 0, 2], 3)?;
    /// assert_eq!(context.segment_reduce(&items, &groups, Sum)?.to_vec()?, [9, 0, 6]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_ids(context: &Context, ids: &(impl Input<Item: Index> + ?Sized), num_segments: usize) -> Result<Self> {
        Self::made(context, "ids", ids.to_read(), |queue, ids, allocate| {
            erased::Segments::from_ids(queue, ids, num_segments, OutOfRange::Refuse, allocate)
        })
    }

    /// As [`from_ids`](Self::from_ids), but an item whose id is out of range, such as -1, is in no segment.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let groups = Segments::from_ids_dropping(&context, &[1, -1, 1], 2)?;
    /// assert_eq!(context.segment_scan(&context.upload(&[4i32, 9, 2])?, &groups, Sum)?.to_vec()?, [4, 0, 6]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_ids_dropping(
        context: &Context,
        ids: &(impl Input<Item: Index> + ?Sized),
        num_segments: usize,
    ) -> Result<Self> {
        Self::made(context, "ids", ids.to_read(), |queue, ids, allocate| {
            erased::Segments::from_ids(queue, ids, num_segments, OutOfRange::Drop, allocate)
        })
    }

    fn made(
        context: &Context,
        name: &str,
        list: Raw,
        make: impl FnOnce(&Queue, &Array, Allocate<'_, 'static>) -> Result<erased::Segments<'static>>,
    ) -> Result<Self> {
        let (list, _storage) = context.list_to_device(name, list)?;
        let (erased, storages) = context.making(|queue, allocate| make(queue, &list, allocate))?;
        Ok(Self { erased, storages })
    }
}

impl fmt::Debug for Segments<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Segments({} on {})", self.len(), self.erased.first_list().device)
    }
}
