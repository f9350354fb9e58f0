//! The two steps that group ids: a sort of their positions, and a search of the sorted ids for the offsets.
//!
//! ```text
//! ids [2 0 2 1]   ->   sorted [0 1 2 2], order [1 3 0 2]   ->   offsets [0 1 2 4]
//! ```

use smallvec::smallvec;

use super::ids::{OutOfRange, check_ids, clamped};
use super::{cpu, gpu};
use crate::backend::gpu::plan::Plan;
use crate::backend::primitive::{Composer, Host, Inputs, Output, Outputs, Primitive, Sinks};
use crate::backend::queue::Queue;
use crate::base::array::{Array, Arrays};
use crate::base::device::Device;
use crate::base::dtype::DType;
use crate::base::error::{Result, ensure};
use crate::reduce::each::Each;
use crate::segments::formats::Segments;
use crate::segments::offsets::{Offsets, SegmentFormat};
use crate::sort::sort_ids;

/// The narrowest signed type of indices that holds `most`.
pub fn index_type(most: usize) -> DType {
    if most > i32::MAX as usize { DType::I64 } else { DType::I32 }
}

/// Writes `segments + 1` offsets: for each id, how many of `ids` are less. Unless `is_sorted`, it also writes an order
/// that lists the items by id, and then by position. Both are of type `index`, which must hold either count.
pub struct Group<'a> {
    /// A list of integers or bools. If it is sorted, they have 32 or 64 bits.
    pub ids: &'a Array<'a>,
    pub segments: usize,
    pub is_sorted: bool,
    /// Dropped items come last in the order, after the last offset.
    pub out_of_range: OutOfRange,
    pub index: DType,
}

impl<'a> Group<'a> {
    /// Of ids in any order, unchecked, in the narrowest type.
    pub fn new(ids: &'a Array<'a>, segments: usize) -> Self {
        let index = index_type(segments.max(ids.count()));
        Self { ids, segments, is_sorted: false, out_of_range: OutOfRange::Unchecked, index }
    }

    /// Whether unsorted ids are few enough for a card to group in one launch, which can also report a bad one.
    pub(crate) fn is_counted(&self, plan: &Plan) -> bool {
        self.ids.count().max(self.segments + 1) <= plan.tuning().counting.most_ids
    }

    fn drops(&self) -> bool {
        self.out_of_range == OutOfRange::Drop
    }

    /// The segments that the lists of its outputs stand for.
    pub fn segments_of<'l>(&self, lists: &Arrays<'l>) -> Result<Segments<'l>> {
        let mut offsets = Offsets::named(SegmentFormat::Ids, lists[0].clone())?;
        offsets.checked = (!self.drops() || self.ids.count() == 0).then_some(0..self.ids.count());
        Ok(match lists.get(1).cloned() {
            Some(order) => Segments::Shuffled { offsets, order },
            None => offsets.into(),
        })
    }

    /// The ids in 32 or 64 bits, with `segments` in place of each that is dropped.
    fn wide_ids(&self, composer: &mut impl Composer) -> Result<Array<'a>> {
        if !self.drops() && self.ids.dtype.size() >= 4 {
            return Ok(self.ids.clone());
        }
        let ids = composer.temporary(&Output::list(self.index, self.ids.count()))?;
        let each = Each { source: clamped(self.ids, self.segments)?, dtype: self.index };
        composer.run_part(&each, ids.clone().into()).map(|()| ids)
    }

    /// The ids, sorted. It writes the order, if that is among the sinks.
    fn sorted(&self, composer: &mut impl Composer, ids: Array<'a>, sinks: &[Array]) -> Result<Array<'a>> {
        let bound = self.segments + usize::from(self.drops());
        sinks.get(1).map_or_else(|| Ok(ids.clone()), |order| sort_ids(composer, &ids, bound, order))
    }
}

impl Primitive for Group<'_> {
    fn outputs(&self, _: Device) -> Result<Outputs> {
        let (&Self { segments, index, .. }, count) = (self, self.ids.count());
        check_ids(self.ids, segments)?;
        ensure!(matches!(index, DType::I32 | DType::I64), Type, "offsets must be int32 or int64, not {index}");
        let fits = index.size() >= index_type(segments.max(count)).size();
        ensure!(fits, Type, "{count} ids of {segments} segments need offsets of int64, not {index}");
        let order = (!self.is_sorted && count > 0).then(|| Output::list(index, count));
        Ok([Output::list(index, segments + 1)].into_iter().chain(order).collect())
    }

    fn inputs(&self) -> Inputs<'_> {
        smallvec![("ids", &**self.ids)]
    }

    fn validate(&mut self, queue: &Queue) -> Result<()> {
        self.out_of_range.check(queue, self.ids, self.segments)
    }

    fn cpu(&self, Sinks(sinks): Sinks) -> Result<()> {
        let host = &mut Host::default();
        let ids = self.wide_ids(host)?;
        cpu::bisect(&self.sorted(host, ids, &sinks)?, &sinks[0])
    }

    fn gpu(&self, plan: &mut Plan, Sinks(sinks): Sinks) -> Result<()> {
        if let [offsets, order] = &sinks[..]
            && self.is_counted(plan)
        {
            let ids = if self.ids.dtype.size() >= 4 { self.ids.clone() } else { self.wide_ids(plan)? };
            return gpu::group_by_counting(plan, &ids, offsets, order);
        }
        let ids = self.wide_ids(plan)?;
        let sorted = self.sorted(plan, ids, &sinks)?;
        gpu::bisect(plan, &sorted, &sinks[0])
    }
}
