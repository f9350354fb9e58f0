//! Reads the items of a source that picks them by indices or by ranges, or weighs them.

use std::ops::Range;

use super::offsets::HostOffsets;
use super::order::Order;
use super::rows::{Chosen, Reader, copy_rows};
use super::staging::{self, Staging};
use super::threads::for_each_task;
use super::weights::{gather_weighed, weigh};
use crate::model::array::Array;
use crate::model::error::Result;
use crate::model::job::Job;
use crate::model::operator::Rows;
use crate::model::picks::{Pick, Picks};
use crate::model::record::Record;

/// Ranges of so many numbers, on average, are copied whole.
const LEAST_STRETCH: usize = 48;

/// A thread's reusable space for picked items.
#[derive(Default)]
pub struct Picker {
    as_passed: Vec<usize>,
    gathered: Vec<usize>,
    items: Reader,
    weights: Reader,
    products: Staging,
    cast: Staging,
}

impl Picker {
    /// Some `columns` of a range of the items of the walk. They last until the next use of `self`.
    ///
    /// # Safety
    ///
    /// The source must be valid, with rows of `width` items, and the order must hold the range.
    pub unsafe fn read(
        &mut self,
        job: &Job,
        order: &Order,
        range: Range<usize>,
        width: usize,
        columns: Range<usize>,
    ) -> Rows {
        let (source, item, count) = (&job.source, &job.operator.item, range.len());
        let (Picks { gather, weights, .. }, first) = (&source.picks, order.consecutive(&range));
        if let Some(first) = first.filter(|_| gather.is_none() && weights.is_none() || count == 0) {
            // SAFETY: those rows lie in the source.
            return unsafe { self.cast.read_rows(job, first..first + count, width, columns) };
        }
        let (len, rows) = (count * columns.len(), |items| Rows {
            items,
            count,
            width: columns.len(),
            pitch: columns.len(),
            are_even: false,
        });
        if let (Order::Ranges(ranges), true) = (order, source.picks.is_plain() && columns.len() == width)
            && len >= LEAST_STRETCH * (1 + ranges.range_of(range.end - 1) - ranges.range_of(range.start))
        {
            let space = self.cast.space(item, len);
            // SAFETY: the stretches lie in the source, and fill the space just reserved.
            ranges.for_each_stretch(range, |at, rows| unsafe {
                staging::gather(
                    &source.arrays,
                    item,
                    rows.start * width..rows.end * width,
                    space.add(at * width * item.size()),
                );
            });
            return rows(space);
        }
        let products = weights.as_ref().map(|how| (how, self.products.bytes(len * how.dtype.size())));
        // SAFETY: rows are clamped to their arrays, and each space is reserved for what is written to it.
        unsafe {
            let is_fused = matches!((first, gather, products, width), (Some(first), Some(pick), Some((how, to)), 1)
                if gather_weighed(&source.arrays[0], pick, how, first..first + count, to));
            if !is_fused {
                let as_passed = first.map_or_else(
                    || Chosen::Listed(order.list(range, &mut self.as_passed)),
                    |first| Chosen::From(first, count),
                );
                let chosen = gather
                    .as_ref()
                    .map_or(as_passed, |pick| Chosen::Listed(follow(pick, as_passed, &mut self.gathered)));
                let Some((how, to)) = products else {
                    return rows(self.items.read(&source.arrays, item, chosen, width, &columns));
                };
                let (record, arrays) = (Record::of(how.dtype), std::slice::from_ref(&how.array));
                let (across, own_columns, each) =
                    if how.are_by_column { (width, &columns, 1) } else { (1, &(0..1), columns.len()) };
                let own = self.weights.read(arrays, record, as_passed, across, own_columns);
                weigh(how, self.items.read(&source.arrays, record, chosen, width, &columns), own, each, to, len);
            }
            let products = products.map(|(how, at)| Array::dense(how.array.device, at as usize, how.dtype, &[len]));
            rows(self.cast.read_from(products.as_slice(), item, 0..len))
        }
    }
}

/// The rows that `pick` names for the chosen items.
///
/// # Safety
///
/// The indices must be valid.
unsafe fn follow<'a>(pick: &Pick, chosen: Chosen, rows: &'a mut Vec<usize>) -> &'a [usize] {
    match chosen {
        // SAFETY: the caller promises it.
        Chosen::From(first, count) => unsafe { Order::of(Some(pick)) }.list(first..first + count, rows),
        Chosen::Listed(items) => {
            // SAFETY: as above.
            let (list, last) = (unsafe { HostOffsets::new(&pick.indices) }, pick.last());
            rows.clear();
            rows.extend(items.iter().map(|&item| (list.get(item) as usize).min(last)));
            rows
        }
    }
}

/// Copies the items of the list `from` that `pick` names.
///
/// # Safety
///
/// The lists must be valid. `to` must be dense, with a place for each index that nothing else uses.
pub unsafe fn take(from: &Array, pick: &Pick, to: &Array) -> Result<()> {
    const TASK: usize = 1 << 14;
    for_each_task(to.count().div_ceil(TASK), |rows, task| {
        let chosen = Chosen::From(task * TASK, TASK.min(to.count() - task * TASK));
        // SAFETY: the caller promises it, and each task has places of its own.
        unsafe { copy_rows(from, follow(pick, chosen, rows), 1, &(0..1), to.address_of(task * TASK) as *mut u8) };
    })
}
