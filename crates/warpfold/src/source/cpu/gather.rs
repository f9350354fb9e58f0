//! Reads the items of a source that gathers them by indices or by ranges, or weighs them: item `i` is
//! `x[indices[order[i]]] * weights[order[i]]`, less any step that the source lacks.

use std::ops::Range;

use super::order::Order;
use super::rows::{Chosen, Reader};
use super::weights::{gather_weighed, weigh};
use crate::backend::cpu::indices::HostOffsets;
use crate::backend::cpu::rows::Rows;
use crate::backend::cpu::staging::Staging;
use crate::base::array::Array;
use crate::base::raw_array::RawArray;
use crate::base::record::Record;
use crate::source::gather::{Gather, Weights};
use crate::source::picked::Pick;

/// Ranges of so many numbers, on average, are copied whole.
const LEAST_STRETCH: usize = 48;

/// Arrays, how they are gathered, and the records that they are to be read as.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub arrays: &'a [Array<'a>],
    pub gather: Option<&'a Gather<'a>>,
    pub weights: Option<&'a Weights<'a>>,
    pub record: &'a Record,
    /// Whether other columns may lie between the rows.
    pub may_skip: bool,
}

impl<'a> Wanted<'a> {
    pub fn plain(arrays: &'a [Array<'a>], record: &'a Record) -> Self {
        Self { arrays, gather: None, weights: None, record, may_skip: false }
    }
}

/// A thread's reusable space for gathered items.
#[derive(Default)]
pub struct Gatherer {
    as_passed: Vec<usize>,
    gathered: Vec<usize>,
    stretches: Vec<Range<usize>>,
    items: Reader,
    weights: Reader,
    products: Staging,
    cast: Staging,
}

impl Gatherer {
    /// Some `columns` of a range of the items in `order`. They last until the next use of `self`.
    ///
    /// # Safety
    ///
    /// The rows that `order` gives for `range` must be among the source's, or its gather's, and have `width` items,
    /// among which lie `columns`. Any weights must have those rows too.
    pub unsafe fn read(
        &mut self,
        Wanted { arrays, gather, weights, record: item, may_skip }: Wanted,
        order: &Order,
        range: Range<usize>,
        width: usize,
        columns: Range<usize>,
    ) -> Rows {
        let (count, first) = (range.len(), order.consecutive(&range));
        let is_plain = gather.is_none() && weights.is_none();
        if let Some(first) = first.filter(|_| is_plain || count == 0) {
            return self.cast.read_rows((arrays, item), first..first + count, width, columns, may_skip);
        }
        let (len, rows) = (count * columns.len(), |items| Rows::dense(items, count, columns.len()));
        if let (Order::Ranges(ranges), true) = (order, is_plain && columns.len() == width)
            && len >= LEAST_STRETCH * (1 + ranges.range_of(range.end - 1) - ranges.range_of(range.start))
        {
            let stretches = ranges.stretches(range).map(|rows| rows.start * width..rows.end * width);
            return rows(self.cast.pack(arrays, item, len, stretches));
        }
        let products = weights.map(|how| (how, self.products.bytes(len * how.dtype.size())));
        // SAFETY: rows are clamped to their arrays, and each space is reserved for what is written to it.
        unsafe {
            let is_fused = matches!((first, gather, products, width), (Some(first), Some(gather), Some((how, to)), 1)
                if gather_weighed(&arrays[0], gather, how, first..first + count, to));
            if !is_fused {
                let as_passed = first.map_or_else(
                    || Chosen::Listed(order.list(range, &mut self.as_passed)),
                    |first| Chosen::From(first, count),
                );
                let chosen =
                    gather.map_or(as_passed, |gather| Chosen::Listed(follow(gather, as_passed, &mut self.gathered)));
                let Some((how, to)) = products else {
                    return rows(self.items.read(arrays, item, chosen, width, &columns));
                };
                let (record, listed) = (Record::of(how.dtype), std::slice::from_ref(&how.array));
                let (across, own_columns, each) =
                    if how.are_by_column { (width, &columns, 1) } else { (1, &(0..1), columns.len()) };
                let own = self.weights.read(listed, record, as_passed, across, own_columns);
                weigh(how, self.items.read(arrays, record, chosen, width, &columns), own, each, to, len);
            }
            let products =
                products.map(|(how, at)| Array::new(RawArray::dense(how.array.device, at as usize, how.dtype, &[len])));
            rows(self.cast.read_from(products.as_slice(), item, 0..len))
        }
    }

    /// As [`read`](Self::read), of the numbers that a `stand_in` stands for, however its axes were rearranged.
    pub fn read_picked(
        &mut self,
        pick: &Pick,
        stand_in: &Array,
        order: &Order,
        range: Range<usize>,
        width: usize,
        columns: Range<usize>,
    ) -> *const u8 {
        let (list, last, count) = (HostOffsets::new(&pick.gather.indices), pick.gather.last(), range.len());
        self.stretches.clear();
        let mut locate =
            |items| pick.locate(stand_in, items, |at| (list.get(at) as usize).min(last), &mut self.stretches);
        match order.consecutive(&range).filter(|_| columns.len() == width) {
            Some(first) => locate(first * width..(first + count) * width),
            None => (order.list(range, &mut self.as_passed).iter())
                .for_each(|row| locate(row * width + columns.start..row * width + columns.end)),
        }
        let (rows, record) = (std::slice::from_ref(&pick.rows), Record::of(pick.rows.dtype));
        self.cast.pack(rows, record, count * columns.len(), self.stretches.iter().cloned())
    }
}

/// The rows that `gather` names for the chosen items, clamped to its last.
pub fn follow<'a>(gather: &Gather, chosen: Chosen, rows: &'a mut Vec<usize>) -> &'a [usize] {
    match chosen {
        Chosen::From(first, count) => Order::of(Some(gather)).list(first..first + count, rows),
        Chosen::Listed(items) => {
            let (list, last) = (HostOffsets::new(&gather.indices), gather.last());
            rows.clear();
            rows.extend(items.iter().map(|&item| (list.get(item) as usize).min(last)));
            rows
        }
    }
}
