//! Launches `segment_reduce.cuh`.

use super::Queue;
use super::arguments::Arguments;
use super::arrays::{Access, Form};
use super::program::{Entry, Program, Template};
use super::scratch::{Need, Scratch};
use super::segment_plan::{PLAN, Tiling};
use super::tuning::{items_in, threads_for};
use crate::model::error::Result;
use crate::model::job::{Job, SegmentRules};
use crate::model::offsets::Offsets;

static TEMPLATE: Template = Template { header: "segment_reduce", name: "SegmentReduce" };

/// A thread's tails are the bits of one word.
const MAX_ITEMS: usize = 32;

pub struct Plan {
    threads: usize,
    items: usize,
    tiling: Tiling,
    pub need: Need,
    /// Of the heads and the carries.
    parts_at: [usize; 2],
}

impl Plan {
    pub fn new(queue: &Queue, job: &Job, offsets: &Offsets) -> Self {
        let (tuning, operator) = (queue.card.tuning.segments, job.operator);
        let threads = threads_for(operator, tuning.threads);
        let items = items_in(tuning.thread_bytes, job.source.item_bytes())
            .min(items_in(tuning.thread_shared_bytes, operator.text.local_size))
            .min(MAX_ITEMS);
        let tiling = Tiling::new(offsets, job.source.count(), threads * items, tuning.least_share, tuning.max_helpers);
        let mut need = tiling.need();
        let parts_at = [(); 2].map(|()| need.add(tiling.tiles, operator.accumulator.size()));
        Self { threads, items, tiling, need, parts_at }
    }
}

/// Blocks on a multiprocessor, by how many registers the kernel will want.
fn resident_blocks(job: &Job, offsets: &Offsets, [lean, usual]: [usize; 2]) -> usize {
    let (source, part) = (&job.source, job.operator.text.local_size);
    let is_aligned = source.arrays.iter().all(|array| Access::for_runs(array, false).form == Form::Dense);
    if is_aligned && source.item_bytes() == 4 && part == 4 && offsets.array().dtype.size() == 4 {
        lean
    } else if is_aligned && part <= 8 {
        usual
    } else if part <= 16 {
        usual.min(4)
    } else {
        1
    }
}

/// # Safety
///
/// `job` must be checked and simplified, and its arrays and the offsets valid until the stream has run it.
pub unsafe fn segment_reduce(queue: &Queue, job: &Job, offsets: &Offsets, rules: &SegmentRules) -> Result<()> {
    let (plan, tuning) = (Plan::new(queue, job, offsets), queue.card.tuning.segments);
    let (tiling, stitch_threads) = (&plan.tiling, threads_for(job.operator, tuning.stitch_threads));
    let reduce = Entry::new("reduce", plan.threads, resident_blocks(job, offsets, tuning.resident));
    let stitch = Entry::new("stitch", stitch_threads, 1);
    let grids = [PLAN.cover(tiling.blocks())?, reduce.grid(tiling.blocks())?, stitch.cover(tiling.tiles)?];

    // SAFETY: the caller promises a valid queue.
    let scratch = unsafe { Scratch::acquire(queue, plan.need)? };
    let mut arguments = Arguments::of(job, false);
    tiling.pack(&mut arguments, job, offsets, rules, scratch.address);
    arguments.numbers([job.source.count()]).numbers(plan.parts_at.map(|offset| scratch.address + offset));

    let functions = queue.card.kernels(&Program {
        template: &TEMPLATE,
        job: Some(job),
        shifts: false,
        arrays: &[Access::for_offsets(offsets)],
        constants: &[plan.threads, plan.items, tuning.kept, stitch_threads],
        entries: &[PLAN, reduce, stitch],
        words: arguments.words().len(),
    })?;
    // SAFETY: the arguments are these kernels', and their arrays are valid. One tile leaves nothing to stitch.
    unsafe { queue.launch_each(functions, &grids[..if tiling.tiles == 1 { 2 } else { 3 }], &arguments) }
}
