//! Reads the items of a source that picks them by indices or by ranges.

use std::ops::Range;

use super::offsets::HostOffsets;
use super::simd::prefetch;
use super::staging::{Staging, gather_member};
use crate::model::array::{Array, Arrays};
use crate::model::job::Job;
use crate::model::operator::Rows;
use crate::model::picks::Pick;

/// How many rows ahead of the one that is copied another is asked for.
const AHEAD: usize = 16;

/// Which item as passed each item of the walk is.
#[derive(Clone, Copy)]
pub enum Order {
    AsPassed,
    Listed {
        list: HostOffsets,
        last: usize,
    },
    /// Ranges laid end to end, between `offsets`.
    Ranges {
        begins: HostOffsets,
        offsets: HostOffsets,
        count: usize,
        last: usize,
    },
}

impl Order {
    /// # Safety
    ///
    /// Any indices must stay valid while the result is used.
    pub unsafe fn of(pick: Option<&Pick>) -> Self {
        // SAFETY: the caller promises it.
        pick.map_or(Self::AsPassed, |pick| Self::Listed {
            list: unsafe { HostOffsets::new(&pick.indices) },
            last: pick.last(),
        })
    }

    /// Fills `rows` with the items as passed from item `first` of the walk on. Whatever the lists hold, none strays.
    pub fn read(&self, first: usize, rows: &mut [usize]) {
        match *self {
            Self::AsPassed => rows.iter_mut().zip(first..).for_each(|(row, item)| *row = item),
            Self::Listed { list, last } => list.read(first, rows, |index| (index as usize).min(last)),
            Self::Ranges { begins, offsets, count, last } => {
                let (mut range, mut done) = (offsets.first_from(first as u64 + 1, 0..count) - 1, 0);
                while done < rows.len() {
                    let stop = (offsets.get(range + 1) as usize - first).min(rows.len());
                    let shift = (begins.get(range).wrapping_sub(offsets.get(range)) as usize).wrapping_add(first);
                    (done..stop).for_each(|at| rows[at] = at.wrapping_add(shift).min(last));
                    (range, done) = (range + 1, stop);
                }
            }
        }
    }

    /// The first of `items` as passed, if they are consecutive there too.
    fn consecutive(&self, items: &Range<usize>) -> Option<usize> {
        match *self {
            _ if items.is_empty() => Some(0),
            Self::AsPassed => Some(items.start),
            Self::Listed { .. } => None,
            Self::Ranges { begins, offsets, count, last } => {
                let range = offsets.first_from(items.start as u64 + 1, 0..count) - 1;
                let first = (begins.get(range) as usize).saturating_add(items.start - offsets.get(range) as usize);
                (items.end as u64 <= offsets.get(range + 1) && first <= last && items.len() <= last - first + 1)
                    .then_some(first)
            }
        }
    }
}

/// A thread's reusable space for picked items.
#[derive(Default)]
pub struct Picker {
    rows: Vec<usize>,
    /// For each array, as it is stored.
    picked: Vec<Staging>,
    items: Staging,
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
        if let Some(first) = order.consecutive(&range) {
            // SAFETY: those rows lie in the source.
            return unsafe { self.items.read_rows(job, first..first + range.len(), width, columns) };
        }
        self.rows.resize(range.len(), 0);
        order.read(range.start, &mut self.rows);
        let count = range.len() * columns.len();
        self.picked.resize_with(job.source.arrays.len(), Staging::default);
        let pick = |(array, space): (&Array, &mut Staging)| {
            let to = space.bytes(count * array.dtype.size());
            // SAFETY: the rows were clamped to the source, and the space was just reserved.
            unsafe { copy_rows(array, &self.rows, width, &columns, to) };
            Array::dense(array.device, to as usize, array.dtype, &[count])
        };
        let picked: Arrays = job.source.arrays.iter().zip(&mut self.picked).map(pick).collect();
        // SAFETY: the picked arrays were just filled.
        let items = unsafe { self.items.read_from(&picked, &job.operator.item, 0..count) };
        Rows { items, count: range.len(), width: columns.len(), pitch: columns.len(), are_even: false }
    }
}

/// # Safety
///
/// The array must be valid and hold those rows, and `to` have room for their columns.
unsafe fn copy_rows(array: &Array, rows: &[usize], width: usize, columns: &Range<usize>, to: *mut u8) {
    let (size, len) = (array.dtype.size(), columns.len());
    // SAFETY: the caller promises it.
    unsafe {
        let (stride, is_whole) = match array.layout.0[..] {
            [axis] => (axis.stride * width as isize, len == 1 || axis.stride == size as isize),
            [outer, inner] => (outer.stride, inner.len == width && (len == 1 || inner.stride == size as isize)),
            _ => (0, false),
        };
        if !is_whole {
            for (index, first) in rows.iter().map(|row| row * width + columns.start).enumerate() {
                gather_member(array, first..first + len, array.dtype, to as usize + index * len * size, size);
            }
            return;
        }
        let from = array.address_of(columns.start) as *const u8;
        match len * size {
            1 => copy_each(from, stride, rows, to, 1),
            2 => copy_each(from, stride, rows, to, 2),
            4 => copy_each(from, stride, rows, to, 4),
            8 => copy_each(from, stride, rows, to, 8),
            16 => copy_each(from, stride, rows, to, 16),
            bytes => copy_each(from, stride, rows, to, bytes),
        }
    }
}

/// # Safety
///
/// Each row must hold so many bytes, and `to` have room for them all.
#[inline(always)]
unsafe fn copy_each(from: *const u8, stride: isize, rows: &[usize], to: *mut u8, bytes: usize) {
    let address = |row: usize| from.wrapping_offset(row as isize * stride);
    for (index, &row) in rows.iter().enumerate() {
        // The processor looks far enough ahead by itself only in a short loop.
        if let Some(&later) = rows.get(index + AHEAD).filter(|_| bytes > 16) {
            (0..bytes.min(256)).step_by(64).for_each(|at| prefetch(address(later).wrapping_add(at)));
        }
        // SAFETY: the caller promises it.
        unsafe { to.add(index * bytes).copy_from_nonoverlapping(address(row), bytes) };
    }
}
