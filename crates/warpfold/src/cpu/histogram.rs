//! Adds samples of `[outer, len, inner]` to totals of `[outer, inner, bins]`.
//!
//! A task takes a group of whole slabs, or a part of one slab. It fills a table of its own and adds that to the totals
//! in its turn, so that the order of float additions depends on position alone.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use num_complex::Complex;

use super::builtins::Arithmetic;
use super::histogram_finish::{Total, finish};
use super::locate::{DROPPED, Locate, locator};
use super::staging::Staging;
use super::threads::{for_each_task_in_order, num_threads};
use super::turns::Turns;
use crate::model::axes::Slabs;
use crate::model::dtype::DType;
use crate::model::error::{Result, reserved};
use crate::model::number::Number;
use crate::model::tally::Counting;

/// Samples whose bins are found at a time.
const PIECE: usize = 1024;
const LEAST_TASK: usize = 1 << 17;
/// A task has this many samples for each of its counters, so that clearing and adding them up costs little.
const SAMPLES_A_COUNTER: usize = 8;
/// Neighbouring samples go to different copies of a counter, so that equal ones do not wait for each other.
const MOST_COPIES: usize = 8;
/// What the copies of a table may take.
const COPIED_BYTES: usize = 64 << 10;

#[derive(Default)]
struct Space {
    samples: Staging,
    weights: Staging,
}

struct Counter<'a> {
    counting: &'a Counting<'a>,
    locator: Box<dyn Locate>,
    bins: usize,
    /// A power of two.
    copies: usize,
}

impl Counter<'_> {
    /// Adds the samples of `range` to `table`, whose first counter is that of the slab in which they start.
    ///
    /// # Safety
    ///
    /// The arrays must be valid and hold `range`.
    unsafe fn count<T: Arithmetic>(&self, range: Range<usize>, table: &mut [T], space: &mut Space) {
        let Counting { samples, weights, slabs: Slabs { len, inner, .. }, .. } = self.counting;
        let (slab_len, slab_span) = (len * inner, inner * self.bins * self.copies);
        let (mut found, mut slab, mut within) = ([0; PIECE], 0, range.start % slab_len);
        for first in range.clone().step_by(PIECE) {
            let piece = first..range.end.min(first + PIECE);
            let found = &mut found[..piece.len()];
            // SAFETY: the piece lies in `range`.
            let weights = unsafe {
                self.locator.locate(samples, piece.clone(), &mut space.samples, found);
                weights.as_ref().map(|weights| space.weights.read_as::<T>(weights, piece))
            };
            let mut at = 0;
            while at < found.len() {
                let end = found.len().min(at + slab_len - within);
                let (table, column) = (&mut table[slab * slab_span..][..slab_span], within % inner);
                match weights {
                    Some(weights) => self.add(table, column, &found[at..end], weights[at..end].iter().copied()),
                    None => self.add(table, column, &found[at..end], std::iter::repeat(1u8.cast())),
                }
                (slab, within) = if within + end - at == slab_len { (slab + 1, 0) } else { (slab, within + end - at) };
                at = end;
            }
        }
    }

    /// Adds consecutive samples of one slab, from a column on, to the slab's table.
    #[inline(always)]
    fn add<T: Arithmetic>(&self, table: &mut [T], column: usize, found: &[u32], amounts: impl Iterator<Item = T>) {
        let (copies, span, slab_span) = (self.copies, self.bins * self.copies, table.len());
        // Dropped samples go here, with no branch.
        let mut waste = [0u8.cast::<T>(); MOST_COPIES];
        let (table, waste) = (table.as_mut_ptr(), waste.as_mut_ptr());
        let add = |first: usize, index: usize, bin: u32, amount: T| {
            let counters =
                select_unpredictable(bin == DROPPED, waste, table.wrapping_add(first + bin as usize * copies));
            // SAFETY: `first` starts a histogram of the table, and a bin that is not dropped lies in it.
            unsafe {
                let counter = counters.add(index & (copies - 1));
                *counter = Arithmetic::add(*counter, amount);
            }
        };
        let samples = found.iter().zip(amounts).enumerate();
        if span == slab_span {
            return samples.for_each(|(index, (&bin, amount))| add(0, index, bin, amount));
        }
        let (mut first, mut row) = (column * span, 0);
        for (_, (&bin, amount)) in samples {
            add(first, row, bin, amount);
            (first, row) = if first + span == slab_span { (0, row + 1) } else { (first + span, row) };
        }
    }
}

/// # Safety
///
/// `counting` must be checked, and its arrays valid.
pub unsafe fn histogram(counting: &Counting) -> Result<()> {
    // SAFETY: the caller promises it.
    unsafe {
        match counting.total {
            DType::I64 => histogram_in::<i64>(counting),
            DType::F64 => histogram_in::<f64>(counting),
            _ => histogram_in::<Complex<f64>>(counting),
        }
    }
}

/// # Safety
///
/// As for [`histogram`].
unsafe fn histogram_in<T: Total>(counting: &Counting) -> Result<()> {
    let (Slabs { outer, len, inner }, bins, zero) = (counting.slabs, counting.bins.count(), 0u8.cast::<T>());
    let (slab_len, slab_span) = (len * inner, inner * bins);
    let copies = (COPIED_BYTES / size_of::<T>()).min(slab_len / SAMPLES_A_COUNTER) / slab_span;
    let copies = 1 << copies.clamp(1, MOST_COPIES).ilog2();
    let part_len = LEAST_TASK.max(SAMPLES_A_COUNTER * slab_span * copies);
    let (parts, group) = (slab_len.div_ceil(part_len).max(1), (LEAST_TASK / slab_len.max(slab_span)).max(1));
    let tasks = outer.div_ceil(group) * parts;
    // SAFETY: the caller promises valid edges.
    let counter = Counter { counting, locator: unsafe { locator(counting.bins, &counting.samples)? }, bins, copies };

    // All is allocated before the results are touched.
    let has_tables = parts > 1 || copies > 1;
    let table_len = group.min(outer) * slab_span * copies;
    let tables = (0..if has_tables { num_threads().min(tasks) } else { 0 }).map(|_| reserved::<T>(table_len));
    let tables = Mutex::new(tables.collect::<Result<Vec<_>>>()?);
    let idle_tables = || tables.lock().unwrap_or_else(PoisonError::into_inner);
    let is_direct = counting.is_direct() && counting.results.is_dense();
    let mut apart = reserved::<T>(if is_direct { 0 } else { outer * slab_span })?;
    let totals = if is_direct { counting.results.address } else { apart.as_mut_ptr() as usize };

    let turns = Turns::new(());
    for_each_task_in_order(tasks, |space, task| {
        let (slabs, part) = (task / parts * group..outer.min((task / parts + 1) * group), task % parts);
        let begin = slabs.start * slab_len + part * part_len;
        let range = begin..(slabs.end * slab_len).min(begin + part_len);
        // The first part clears them.
        let own_totals = || {
            let (first, count) = ((totals as *mut T).wrapping_add(slabs.start * slab_span), slabs.len() * slab_span);
            // SAFETY: they are the group's, and its parts take turns. Zero bytes are a zero of each type.
            unsafe {
                first.write_bytes(0, if part == 0 { count } else { 0 });
                std::slice::from_raw_parts_mut(first, count)
            }
        };
        let count = |table: &mut [T], space| {
            if !range.is_empty() {
                // SAFETY: the range lies in the arrays.
                unsafe { counter.count(range.clone(), table, space) }
            }
        };
        if !has_tables {
            return count(own_totals(), space);
        }
        let (turn, mut table) = ((parts > 1).then(|| turns.of(task)), idle_tables().pop().unwrap_or_default());
        table.clear();
        table.resize(table_len, zero);
        count(&mut table, space);
        let add_table = |_: &mut ()| {
            for (total, copies) in own_totals().iter_mut().zip(table.chunks(copies)) {
                *total = Arithmetic::add(*total, copies.iter().copied().fold(zero, Arithmetic::add));
            }
        };
        match turn {
            Some(mut turn) => turn.take(add_table),
            None => add_table(&mut ()),
        }
        idle_tables().push(table);
    })?;
    if !is_direct {
        // SAFETY: the tasks filled every total, and the caller promises the arrays.
        unsafe {
            apart.set_len(outer * slab_span);
            finish(counting, &apart)?;
        }
    }
    Ok(())
}
