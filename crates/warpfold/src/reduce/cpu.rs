//! Reduces a whole array in two levels. Each task folds a fixed range of the items, a piece at a time, and the tasks'
//! partials are then combined pairwise: five tasks give `(t0 ∘ t1) ∘ (t2 ∘ (t3 ∘ t4))`, whichever threads ran them.
//!
//! Once any partial absorbs all others, as true does in any, no task reads another piece. The first items often
//! decide such an operator, so they are tried before any thread is woken.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::backend::cpu::staging::Staging;
use crate::backend::cpu::threads::{FEWEST_TASKS, for_each_task};
use crate::base::error::Result;
use crate::base::layout::Axis;
use crate::ops::cpu::partials::{PIECES_PER_TASK, Partials, piece_len};
use crate::ops::job::BoundJob;
use crate::source::cpu::feed::Feed;
use crate::source::cpu::order::Order;

/// The items that are tried first are one of so many parts of a piece.
const TRIED_PARTS: usize = 8;

pub fn reduce(job: &BoundJob) -> Result<()> {
    let (table, piece, positions) = (job.operator.table(), piece_len(job.operator), job.source.positions.as_ref());
    let count = job.source.count();
    let task_len = match count / piece {
        ..PIECES_PER_TASK => PIECES_PER_TASK * piece,
        pieces => (pieces / (2 * FEWEST_TASKS)).clamp(1, PIECES_PER_TASK) * piece,
    };
    let row = positions.map_or(Axis { len: usize::MAX, stride: 1 }, |layout| layout.0[layout.0.len() - 1]);
    let is_decided = AtomicBool::new(false);
    let fold = |Range { start: mut first, end: last }: Range<usize>, feed: &mut Feed| {
        let mut total = job.operator.identity();
        while first < last && !is_decided.load(Relaxed) {
            let end = last.min(first + piece.min(row.len - first % row.len));
            let position =
                job.source.base.wrapping_add(positions.map_or(first as u64, |it| it.offset_of(first) as u64));
            // SAFETY: the piece lies in the checked source, the only one that `feed` reads. `total` is one accumulator.
            unsafe {
                let items = feed.read(job.reading(), &Order::AsPassed, first..end, 1, 0..1).items;
                table.fold(items, end - first, position, row.stride as u64, total.as_mut_ptr());
                if table.is_absorbing(total.as_ptr()) {
                    is_decided.store(true, Relaxed);
                }
            };
            first = end;
        }
        total
    };
    let mut staging = Staging::default();
    if count <= task_len || table.may_absorb() {
        let mut acc = fold(0..if count <= task_len { count } else { piece / TRIED_PARTS }, &mut Feed::default());
        if count <= task_len || is_decided.load(Relaxed) {
            // SAFETY: `acc` is one accumulator, and the job's one result is this call's alone.
            unsafe { job.write(&mut staging, 0, acc.as_mut_ptr(), 1, |_| ()) };
            return Ok(());
        }
    }
    let tasks = count.div_ceil(task_len);
    let partials = Partials::new(job.operator, tasks, 1)?;
    for_each_task(tasks, |feed, task| {
        let acc = fold(task * task_len..count.min((task + 1) * task_len), feed);
        // SAFETY: the slot has room for one accumulator, and is this task's alone.
        unsafe { partials.slot(task).copy_from(acc.as_ptr(), job.operator.accumulator.size()) };
    })?;
    // SAFETY: every task filled its slot, and there is one result.
    unsafe { job.write(&mut staging, 0, partials.total(0..tasks, 1), 1, |_| ()) };
    Ok(())
}
