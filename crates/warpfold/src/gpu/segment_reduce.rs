//! Launches `segment_reduce.cuh`.

use super::Queue;
use super::arguments::Arguments;
use super::arrays::{Access, Form};
use super::program::{Entry, Program, Template};
use super::scratch::{Need, Scratch};
use super::tuning::{items_in, threads_for};
use crate::model::error::Result;
use crate::model::job::{Job, SegmentRules};
use crate::model::offsets::Offsets;

static TEMPLATE: Template = Template { header: "segment_reduce", name: "SegmentReduce" };

const PLAN_THREADS: usize = 128;
/// A thread's tails are the bits of one word.
const MAX_ITEMS: usize = 32;

/// How items are cut into tiles.
pub struct Plan {
    threads: usize,
    items: usize,
    skipped: usize,
    tiles: usize,
    helpers: usize,
    share: usize,
    pub need: Need,
    /// Of `assignments`, `heads` and `carries`.
    parts_at: [usize; 3],
}

impl Plan {
    pub fn new(queue: &Queue, job: &Job, offsets: &Offsets) -> Self {
        let (tuning, operator) = (queue.card.tuning.segments, job.operator);
        let threads = threads_for(operator, tuning.threads);
        let items = items_in(tuning.thread_bytes, job.source.item_bytes())
            .min(items_in(tuning.thread_shared_bytes, operator.text.local_size))
            .min(MAX_ITEMS);

        let (tile, reached) = (threads * items, offsets.checked.clone().unwrap_or(0..job.source.count()));
        let skipped = reached.start / tile * tile;
        let tiles = (reached.end - skipped).div_ceil(tile).max(1);
        let share = (offsets.segments() / tuning.max_helpers).next_power_of_two().max(tuning.least_share);
        let helpers = offsets.segments().div_ceil(share).saturating_sub(2);
        let (mut need, size) = (Need::default(), operator.accumulator.size());
        let parts_at = [need.add(tiles + helpers, 16), need.add(tiles, size), need.add(tiles, size)];
        Self { threads, items, skipped, tiles, helpers, share, need, parts_at }
    }
}

/// Blocks on a multiprocessor, by how many registers the kernel will want.
fn resident_blocks(job: &Job, offsets: &Offsets, [lean, usual]: [usize; 2]) -> usize {
    let (source, part) = (&job.source, job.operator.text.local_size);
    let is_aligned = source.arrays.iter().all(|array| Access::for_runs(array).form == Form::Dense);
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
    let (plan, tuning, segments) = (Plan::new(queue, job, offsets), queue.card.tuning.segments, offsets.segments());
    let stitch_threads = threads_for(job.operator, tuning.stitch_threads);
    let resident = resident_blocks(job, offsets, tuning.resident);
    let entries = [("plan", PLAN_THREADS, 1), ("reduce", plan.threads, resident), ("stitch", stitch_threads, 1)]
        .map(|(name, threads, resident)| Entry { name, threads: threads as u32, resident: resident as u32 });
    let grids = [
        entries[0].grid((plan.tiles + plan.helpers).div_ceil(PLAN_THREADS))?,
        entries[1].grid(plan.tiles + plan.helpers)?,
        entries[2].grid(plan.tiles.div_ceil(stitch_threads))?,
    ];

    // SAFETY: the caller promises a valid queue.
    let scratch = unsafe { Scratch::acquire(queue, plan.need)? };
    let access = Access::for_offsets(offsets);
    let mut arguments = Arguments::of(job);
    arguments
        .array(offsets.array(), access)
        .numbers([job.source.count(), segments, plan.skipped, plan.tiles, plan.helpers, plan.share])
        .numbers([rules.absolute.into(), job.source.base as usize])
        .numbers(plan.parts_at.map(|offset| scratch.address + offset))
        .value(&job.start_or_identity())
        .value(&rules.empty.clone().unwrap_or_else(|| job.written_for_no_items()));

    let functions = queue.card.kernels(&Program {
        template: &TEMPLATE,
        job: Some(job),
        arrays: &[access],
        constants: &[plan.threads, plan.items, tuning.kept, stitch_threads].map(|constant| constant as u32),
        entries: &entries,
        words: arguments.words().len(),
    })?;
    // One tile leaves nothing to stitch.
    for (&function, grid) in functions.iter().zip(grids).take(if plan.tiles == 1 { 2 } else { 3 }) {
        // SAFETY: the arguments are these kernels', and their arrays are valid.
        unsafe { queue.card.driver.launch(function, grid, arguments.words(), queue.stream)? };
    }
    Ok(())
}
