//! Reduces the segments between offsets.
//!
//! The work is a walk that takes one step for each item and one for each segment's end. Cutting it evenly
//! balances long, short and empty segments alike. Offsets are clamped, so whatever they hold no access strays.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use super::offsets::HostOffsets;
use super::simd::vectorised;
use super::staging::{PIECES_PER_TASK, Partials, Staging, piece_len};
use super::threads::for_each_task;
use crate::model::error::{Result, reserved};
use crate::model::job::{Job, SegmentRules};
use crate::model::offsets::Offsets;
use crate::model::record::Value;

/// Segments folded by one call of the operator's table.
const BATCH: usize = 512;

/// A point of the walk: the next segment to end, and the next item.
#[derive(Clone, Copy)]
struct Cut {
    segment: usize,
    item: usize,
}

#[derive(Default)]
struct Space {
    items: Staging,
    accs: Staging,
    results: Staging,
}

struct Walk<'a> {
    job: &'a Job<'a>,
    rules: &'a SegmentRules,
    offsets: HostOffsets,
    end: Cut,
}

/// # Safety
///
/// `job` must be checked and simplified, and its arrays and the offsets valid.
pub unsafe fn segment_reduce(job: &Job, offsets: &Offsets, rules: &SegmentRules) -> Result<()> {
    // SAFETY: the caller promises valid offsets.
    let (segments, offsets) = (offsets.segments(), unsafe { HostOffsets::new(offsets) });
    let end = Cut { segment: segments, item: offsets.get(segments).min(job.source.count() as u64) as usize };
    let start = Cut { segment: 0, item: offsets.get(0).min(end.item as u64) as usize };
    let walk = Walk { job, rules, offsets, end };

    let task_steps = PIECES_PER_TASK * piece_len(job.operator);
    let tasks = (segments + (end.item - start.item)).div_ceil(task_steps);
    let mut cuts = reserved(tasks + 1)?;
    cuts.push(start);
    (0..tasks).for_each(|task| cuts.push(walk.advance(cuts[task], end, task_steps)));

    // A task's head is its part of a segment that began earlier, and its carry that of one that ends later.
    let (heads, carries) = (Partials::new(job.operator, tasks)?, Partials::new(job.operator, tasks)?);
    let mut has_head = reserved(tasks)?;
    has_head.resize_with(tasks, AtomicBool::default);
    for_each_task(tasks, |space, task| {
        // SAFETY: cuts are in order, so tasks write different results; the slots are this task's alone.
        let found = unsafe { walk.run_task(cuts[task]..cuts[task + 1], heads.slot(task), carries.slot(task), space) };
        has_head[task].store(found, Ordering::Relaxed);
    })?;

    let (mut opened_in, mut results) = (0, Staging::default());
    for task in (1..tasks).filter(|&task| cuts[task].segment < cuts[task + 1].segment) {
        if has_head[task].load(Ordering::Relaxed) {
            // SAFETY: every task filled its carry, this one filled its head, and the segment is in range.
            unsafe {
                job.operator.table().combine(carries.total(opened_in..task), heads.slot(task), 1);
                results.write(job, cuts[task].segment, heads.slot(task), 1, |_| ());
            }
        }
        opened_in = task;
    }
    Ok(())
}

impl Walk<'_> {
    /// The cut `steps` after `from`, or `to` if that is nearer.
    fn advance(&self, from: Cut, to: Cut, steps: usize) -> Cut {
        let (segments, items) = (to.segment - from.segment, to.item - from.item);
        if segments + items <= steps {
            return to;
        }
        // Bisects for how many segments end within the steps.
        let (mut low, mut high) = (steps.saturating_sub(items), steps.min(segments));
        while low < high {
            let middle = low.midpoint(high);
            if self.offsets.get(from.segment + middle + 1) < (from.item + steps - middle) as u64 {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        Cut { segment: from.segment + low, item: from.item + steps - low }
    }

    /// Writes the task's results and its carry. Returns whether it wrote a head.
    ///
    /// # Safety
    ///
    /// No other thread may use the task's results, `head` or `carry` meanwhile.
    unsafe fn run_task(&self, task: Range<Cut>, head: *mut u8, carry: *mut u8, space: &mut Space) -> bool {
        let operator = self.job.operator;
        let (mut open, mut has_head, mut from) = (operator.identity(), false, task.start);
        while from.segment + from.item < task.end.segment + task.end.item {
            let to = self.advance(from, task.end, piece_len(operator));
            let (range, mut whole) = (from.item..to.item, from.segment..to.segment);
            // SAFETY: cuts lie within the source and the results, and this task's are its own.
            unsafe {
                let items = space.items.read(self.job, range.clone());
                let begin = self.offsets.get(from.segment);
                if !whole.is_empty() && begin < from.item as u64 {
                    self.extend(&mut open, from.segment, items, &range);
                    if begin < task.start.item as u64 && from.segment == task.start.segment {
                        head.copy_from(open.as_ptr(), operator.accumulator.size());
                        has_head = true;
                    } else {
                        space.results.write(self.job, from.segment, open.as_mut_ptr(), 1, |_| ());
                    }
                    open = operator.identity();
                    whole.start += 1;
                }
                for first in whole.clone().step_by(BATCH) {
                    self.write_whole(first..whole.end.min(first + BATCH), items, &range, space);
                }
                if to.segment < self.end.segment {
                    self.extend(&mut open, to.segment, items, &range);
                }
            }
            from = to;
        }
        // SAFETY: both are one accumulator.
        unsafe { carry.copy_from(open.as_ptr(), operator.accumulator.size()) };
        has_head
    }

    /// Adds to `open` the items of `segment` that lie in `range`.
    ///
    /// # Safety
    ///
    /// `items` must be the run of `range`.
    unsafe fn extend(&self, open: &mut Value, segment: usize, items: *const u8, range: &Range<usize>) {
        let (operator, offset) = (self.job.operator, self.offsets.get(segment));
        let begin = offset.clamp(range.start as u64, range.end as u64);
        let end = self.offsets.get(segment + 1).clamp(begin, range.end as u64);
        let position =
            if self.rules.absolute { begin.wrapping_add(self.job.source.base) } else { begin.wrapping_sub(offset) };
        let mut acc = open.clone();
        // SAFETY: the bounds were clamped to `range`, and each value is one accumulator.
        unsafe {
            let first = items.add((begin as usize - range.start) * operator.item.size());
            operator.table().fold(first, (end - begin) as usize, position, acc.as_mut_ptr());
            operator.table().combine(open.as_ptr(), acc.as_mut_ptr(), 1);
        }
        *open = acc;
    }

    /// Writes the results of segments that lie wholly in `range`.
    ///
    /// # Safety
    ///
    /// `items` must be the run of `range`, and no other thread may use those results meanwhile.
    unsafe fn write_whole(&self, segments: Range<usize>, items: *const u8, range: &Range<usize>, space: &mut Space) {
        let (job, count) = (self.job, segments.len());
        let mut bounds = [0u32; BATCH + 1];
        let bounds = &mut bounds[..=count];
        let (start, len) = (range.start as u32, range.len() as u32);
        self.offsets.read(segments.start, bounds, |offset| (offset as u32).wrapping_sub(start).min(len));
        let decreases = vectorised(
            #[inline(always)]
            |_| bounds.iter().zip(&bounds[1..]).fold(false, |any, (begin, end)| any | (end < begin)),
        );
        if decreases {
            bounds.fill(0);
        }

        let origin = self.rules.absolute.then(|| job.source.base.wrapping_add(range.start as u64));
        let (accs, size) = (space.accs.space(&job.operator.accumulator, count), job.written().size());
        let fill_empties = |records: *mut u8| {
            let Some(empty) = &self.rules.empty else { return };
            for index in (0..count).filter(|&index| bounds[index] == bounds[index + 1]) {
                // SAFETY: there are `count` records, and `empty` is one.
                unsafe { records.add(index * size).copy_from_nonoverlapping(empty.as_ptr(), size) };
            }
        };
        // SAFETY: the bounds are in order and within the run, and `accs` has room for each segment.
        unsafe {
            job.operator.table().fold_segments(items, range.len(), bounds, origin, accs);
            space.results.write(job, segments.start, accs, count, fill_empties);
        }
    }
}
