//! Launches `segment_reduce.cuh`, for plain items, or through `segment_lanes.cuh` for narrow rows.

use super::Queue;
use super::arguments::Arguments;
use super::arrays::{Access, Form};
use super::program::{Entry, Program, Template};
use super::scratch::{Need, Scratch};
use super::segment_columns::{self, segment_columns};
use super::segment_plan::{PLAN, Tiling};
use super::tuning::{items_in, threads_for};
use crate::model::error::Result;
use crate::model::job::{Job, SegmentRules};
use crate::model::offsets::Offsets;

static PLAIN: Template = Template { header: "segment_reduce", name: "SegmentReduce" };
static LANES: Template = Template { header: "segment_lanes", name: "SegmentLanes" };

/// A thread's tails are the bits of one word.
const MAX_ITEMS: usize = 32;

/// Whether items of `width` columns are narrow enough for these kernels. Wider ones go to `segment_columns`.
fn suits(job: &Job, width: usize) -> bool {
    width == 1 || width < 8 && width * job.operator.text.local_size <= 32
}

pub fn need(queue: &Queue, job: &Job, width: usize, offsets: &Offsets) -> Need {
    if suits(job, width) {
        Plan::new(queue, job, width, offsets).need
    } else {
        segment_columns::Plan::new(queue, job, width, offsets).need
    }
}

struct Plan {
    threads: usize,
    items: usize,
    tiling: Tiling,
    need: Need,
    /// Of the heads and the carries.
    parts_at: [usize; 2],
}

impl Plan {
    fn new(queue: &Queue, job: &Job, width: usize, offsets: &Offsets) -> Self {
        let (tuning, operator, row_bytes) = (queue.card.tuning.segments, job.operator, width * job.source.item_bytes());
        let threads = threads_for(operator, tuning.threads);
        // A run is loaded in whole vectors if it can be.
        let items = items_in(tuning.thread_bytes, row_bytes)
            .max(16 >> row_bytes.trailing_zeros().min(4))
            .min(items_in(tuning.thread_shared_bytes, width * operator.text.local_size))
            .min(if job.source.picks.has_indices() { tuning.picked_items } else { MAX_ITEMS });
        let count = job.source.items(width);
        let tiling = Tiling::new(offsets, count, threads * items, tuning.least_share, tuning.max_helpers);
        let mut need = tiling.need();
        let parts_at = [(); 2].map(|()| need.add(tiling.tiles, width * operator.accumulator.size()));
        Self { threads, items, tiling, need, parts_at }
    }
}

/// Blocks on a multiprocessor, by how many registers the kernel will want.
fn resident_blocks(job: &Job, width: usize, offsets: &Offsets, [lean, usual]: [usize; 2]) -> usize {
    let (source, part) = (&job.source, width * job.operator.text.local_size);
    let is_aligned = source.arrays.iter().all(|array| Access::for_runs(array, false).form == Form::Dense);
    if is_aligned
        && !source.picks.has_indices()
        && source.item_bytes() == 4
        && part == 4
        && offsets.array().dtype.size() == 4
    {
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
pub unsafe fn segment_reduce(
    queue: &Queue,
    job: &Job,
    width: usize,
    offsets: &Offsets,
    rules: &SegmentRules,
) -> Result<()> {
    if !suits(job, width) {
        // SAFETY: the caller promises it.
        return unsafe { segment_columns(queue, job, width, offsets, rules) };
    }
    let (plan, tuning) = (Plan::new(queue, job, width, offsets), queue.card.tuning.segments);
    let (tiling, stitch_threads) = (&plan.tiling, threads_for(job.operator, tuning.stitch_threads));
    let reduce = Entry::new("reduce", plan.threads, resident_blocks(job, width, offsets, tuning.resident));
    let stitch = Entry::new("stitch", stitch_threads, 1);
    let grids = [PLAN.cover(tiling.blocks())?, reduce.grid(tiling.blocks())?, stitch.cover(tiling.tiles)?];

    // SAFETY: the caller promises a valid queue.
    let scratch = unsafe { Scratch::acquire(queue, plan.need)? };
    let mut arguments = Arguments::of(job, false);
    tiling.pack(&mut arguments, job, width, offsets, rules, scratch.address);
    arguments.numbers([job.source.items(width)]).numbers(plan.parts_at.map(|offset| scratch.address + offset));

    let functions = queue.card.kernels(&Program {
        template: if width == 1 { &PLAIN } else { &LANES },
        job: Some(job),
        shifts: false,
        arrays: &[Access::for_list(offsets.array())],
        constants: &[plan.threads, plan.items, tuning.kept, stitch_threads, width][..if width == 1 { 4 } else { 5 }],
        entries: &[PLAN, reduce, stitch],
        words: arguments.words().len(),
    })?;
    // SAFETY: the arguments are these kernels', and their arrays are valid. One tile leaves nothing to stitch.
    unsafe { queue.launch_each(functions, &grids[..if tiling.tiles == 1 { 2 } else { 3 }], &arguments) }
}
