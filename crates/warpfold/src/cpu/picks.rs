//! Reads the items of a source that picks them by indices or by ranges, or weighs them.

use std::ops::Range;

use super::offsets::HostOffsets;
use super::simd::prefetch;
use super::staging::{self, Staging, gather_member};
use super::threads::for_each_task;
use super::weights::{gather_weighed, weigh};
use crate::model::array::{Array, Arrays};
use crate::model::error::Result;
use crate::model::job::Job;
use crate::model::operator::Rows;
use crate::model::picks::{Pick, Picks};
use crate::model::record::Record;

/// How many rows ahead of the one that is copied another is asked for.
const AHEAD: usize = 16;
/// Ranges of so many numbers, on average, are copied whole.
const LEAST_STRETCH: usize = 48;

/// Which item as passed each item of the walk is.
#[derive(Clone, Copy)]
pub enum Order {
    AsPassed,
    Listed { list: HostOffsets, last: usize },
    Ranges(LaidOut),
}

/// Ranges laid end to end, between `offsets`. None is longer than the `rows` that they lie in.
#[derive(Clone, Copy)]
pub struct LaidOut {
    pub begins: HostOffsets,
    pub offsets: HostOffsets,
    /// Where to look from.
    pub from: usize,
    pub count: usize,
    pub rows: usize,
}

impl LaidOut {
    fn range_of(&self, item: usize) -> usize {
        self.offsets.first_from(item as u64 + 1, self.from + 1..self.count) - 1
    }

    /// Hands `visit` the rows of each range's part of `items`, after where among those it starts.
    #[inline(always)]
    fn for_each_stretch(&self, items: Range<usize>, mut visit: impl FnMut(usize, Range<usize>)) {
        let (mut range, mut at) = (self.range_of(items.start), items.start);
        let mut skipped = at - self.offsets.get(range) as usize;
        while at < items.end {
            let len = (self.offsets.get(range + 1) as usize).min(items.end) - at;
            let first = (self.begins.get(range) as usize).saturating_add(skipped).min(self.rows - len);
            visit(at - items.start, first..first + len);
            (range, at, skipped) = (range + 1, at + len, 0);
        }
    }
}

impl Order {
    /// # Safety
    ///
    /// Any indices must stay valid while the result is used.
    pub unsafe fn of(pick: Option<&Pick>) -> Self {
        let Some(pick) = pick else { return Self::AsPassed };
        // SAFETY: the caller promises it.
        Self::Listed { list: unsafe { HostOffsets::new(&pick.indices) }, last: pick.last() }
    }

    /// Fills `rows` with the items as passed from item `first` of the walk on. Whatever the lists hold, none strays.
    pub fn read(&self, first: usize, rows: &mut [usize]) {
        match *self {
            Self::AsPassed => rows.iter_mut().zip(first..).for_each(|(row, item)| *row = item),
            Self::Listed { list, last } => list.read(first, rows, |index| (index as usize).min(last)),
            Self::Ranges(ranges) => {
                ranges.for_each_stretch(first..first + rows.len(), |at, stretch| {
                    rows[at..].iter_mut().zip(stretch).for_each(|(row, item)| *row = item)
                });
            }
        }
    }

    /// The same, for items that lie in `segment` or later.
    pub fn from(self, segment: usize) -> Self {
        if let Self::Ranges(ranges) = self { Self::Ranges(LaidOut { from: segment, ..ranges }) } else { self }
    }

    fn list<'a>(&self, items: Range<usize>, rows: &'a mut Vec<usize>) -> &'a [usize] {
        rows.resize(items.len(), 0);
        self.read(items.start, rows);
        rows
    }

    /// The first of `items` as passed, if they are consecutive there too.
    fn consecutive(&self, items: &Range<usize>) -> Option<usize> {
        match *self {
            _ if items.is_empty() => Some(0),
            Self::AsPassed => Some(items.start),
            Self::Ranges(ranges) if ranges.range_of(items.start) == ranges.range_of(items.end - 1) => {
                let mut first = None;
                ranges.for_each_stretch(items.clone(), |_, rows| first = Some(rows.start));
                first
            }
            Self::Listed { .. } | Self::Ranges(_) => None,
        }
    }
}

/// Some rows of an array.
#[derive(Clone, Copy)]
enum Chosen<'a> {
    From(usize, usize),
    Listed(&'a [usize]),
}

/// A thread's reusable space for the chosen rows of some arrays.
#[derive(Default)]
struct Reader {
    /// For each array, as it is stored.
    stored: Vec<Staging>,
    records: Staging,
}

impl Reader {
    /// Some `columns` of the chosen rows, as a run of such records. It lasts until the next use of `self`.
    ///
    /// # Safety
    ///
    /// The arrays must be valid, and hold those rows of `width` items.
    unsafe fn read(
        &mut self,
        arrays: &[Array],
        record: &Record,
        chosen: Chosen,
        width: usize,
        columns: &Range<usize>,
    ) -> *const u8 {
        let rows = match chosen {
            Chosen::From(first, count) if columns.len() == width => {
                // SAFETY: the caller promises it.
                return unsafe { self.records.read_from(arrays, record, first * width..(first + count) * width) };
            }
            Chosen::From(first, count) => &Vec::from_iter(first..first + count),
            Chosen::Listed(rows) => rows,
        };
        let count = rows.len() * columns.len();
        self.stored.resize_with(arrays.len(), Staging::default);
        let pick = |(array, space): (&Array, &mut Staging)| {
            let to = space.bytes(count * array.dtype.size());
            // SAFETY: the caller promises the rows, and the space was just reserved.
            unsafe { copy_rows(array, rows, width, columns, to) };
            Array::dense(array.device, to as usize, array.dtype, &[count])
        };
        let picked: Arrays = arrays.iter().zip(&mut self.stored).map(pick).collect();
        // SAFETY: the picked arrays were just filled.
        unsafe { self.records.read_from(&picked, record, 0..count) }
    }
}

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

/// # Safety
///
/// The array must be valid and hold those rows, and `to` have room for their columns.
unsafe fn copy_rows(array: &Array, rows: &[usize], width: usize, columns: &Range<usize>, to: *mut u8) {
    let (size, len) = (array.dtype.size(), columns.len());
    // SAFETY: the caller promises it.
    unsafe {
        let (stride, step) = match array.layout.0[..] {
            [] => (0, 0),
            [axis] => (axis.stride * width as isize, axis.stride),
            [outer, inner] if inner.len == width => (outer.stride, inner.stride),
            _ => {
                for (index, first) in rows.iter().map(|row| row * width + columns.start).enumerate() {
                    gather_member(array, first..first + len, array.dtype, to as usize + index * len * size, size);
                }
                return;
            }
        };
        // A row's columns are copied together if they are neighbours.
        let (passes, bytes) = if step == size as isize { (1, len * size) } else { (len, size) };
        for column in 0..passes {
            let (from, to) =
                ((array.address_of(columns.start + column) as *const u8, stride), (to.add(column * size), len * size));
            match bytes {
                1 => copy_each(from, rows, to, 1),
                2 => copy_each(from, rows, to, 2),
                4 => copy_each(from, rows, to, 4),
                8 => copy_each(from, rows, to, 8),
                16 => copy_each(from, rows, to, 16),
                bytes => copy_each(from, rows, to, bytes),
            }
        }
    }
}

/// # Safety
///
/// Each row must hold so many bytes, and `to` have room for them all.
#[inline(always)]
unsafe fn copy_each((from, stride): (*const u8, isize), rows: &[usize], (to, pitch): (*mut u8, usize), bytes: usize) {
    let address = |row: usize| from.wrapping_offset(row as isize * stride);
    for (index, &row) in rows.iter().enumerate() {
        // The processor looks far enough ahead by itself only in a short loop.
        if let Some(&later) = rows.get(index + AHEAD).filter(|_| bytes > 16) {
            (0..bytes.min(256)).step_by(64).for_each(|at| prefetch(address(later).wrapping_add(at)));
        }
        // SAFETY: the caller promises it.
        unsafe { to.add(index * pitch).copy_from_nonoverlapping(address(row), bytes) };
    }
}
