//! Launches `by_key/count_runs.cuh` and `by_key/reduce.cuh`.

use crate::backend::gpu::access::Access;
use crate::backend::gpu::kernel::{Entry, Template};
use crate::backend::gpu::plan::Plan;
use crate::backend::gpu::queue::GpuQueue;
use crate::backend::gpu::tuning::items_in;
use crate::base::array::Array;
use crate::base::error::Result;
use crate::ops::job::BoundJob;
use crate::scan::gpu::look_back::LookBack;

static COUNT: Template = Template { header: "by_key/count_runs", name: "CountChanges" };
static REDUCE: Template = Template { header: "by_key/reduce", name: "KeyReduce" };

/// The most keys that a thread holds.
const MAX_ITEMS: usize = 16;
/// Shorter runs write so much that the loads would stand idle without a prefetch.
const SHORT_RUN: usize = 8;

/// How many runs there are, if `is_exact`. Else a sample gives a number that they are all but sure to stay within.
pub fn count_runs(queue: &GpuQueue, keys: &Array, is_exact: bool) -> Result<usize> {
    const THREADS: usize = 256;
    const EACH: usize = 4;
    let Some(pairs @ 1..) = keys.count().checked_sub(1) else { return Ok(keys.count()) };
    let apart = if is_exact { 1 } else { pairs.div_ceil(queue.card().tuning.keys.samples) };
    // The count is added up by atomics, so it lies on the card.
    let (scratch, entry) = (queue.managed().scratch(8, 8)?, Entry::new("count", THREADS, 1));
    let steps = |plan: &mut Plan| {
        plan.fill(scratch.address, 0, 8);
        plan.launch_each(&COUNT, &[(entry, entry.cover(pairs.div_ceil(apart).div_ceil(EACH))?)], &|kernel| {
            kernel.constant("THREADS", THREADS).constant("EACH", EACH);
            kernel.list("keys", keys).number("count", keys.count()).number("apart", apart);
            kernel.address("changes", scratch.address);
        })
    };
    let mut changes = 0u64;
    // SAFETY: the kernel reads the borrowed keys, and the scratch outlives its use by the kernel and the download.
    unsafe {
        Plan::run_steps(queue, steps)?;
        queue.driver().download((&raw mut changes).cast(), scratch.address, 8, queue.stream())?;
    }
    // Five standard deviations, and more where there are too few to tell.
    let margin = if apart == 1 { 0 } else { 5 * changes.isqrt() + 16 };
    Ok(((changes + margin) as usize * apart + 1).min(keys.count()))
}

/// The keys, and the sinks for the key of each run and for their number.
#[derive(Clone, Copy)]
pub struct Runs<'a> {
    pub keys: &'a Array<'a>,
    pub run_keys: &'a Array<'a>,
    pub count: &'a Array<'a>,
}

/// Writes as many runs as there is room for. There are about `estimate`, and the job has one column.
pub fn reduce(plan: &mut Plan, job: &BoundJob, runs: Runs, estimate: usize, absolute: bool) -> Result<()> {
    let (Runs { keys, run_keys, count }, operator) = (runs, job.operator);
    let (tuning, radix, acc) = (plan.tuning().keys, plan.tuning().scan.radix, operator.accumulator.size());
    let threads = operator.block_threads(tuning.threads);
    let held = operator.cuda.local_size.max(job.source.item_bytes()) + keys.dtype.size();
    let (items, mean_run) = (items_in(tuning.thread_bytes, held).min(MAX_ITEMS), keys.count() / estimate.max(1));
    // A tile has as many stages as its head flags have room for, on average.
    let stages = mean_run.clamp(1, tuning.stages);
    let ahead = if mean_run < SHORT_RUN { tuning.stages_ahead * threads * items } else { 0 };
    let tiles = keys.count().div_ceil(threads * items * stages);
    // A tile publishes its open accumulator, its number of runs and where the last begins.
    let look_back = LookBack::reserve(plan, tiles, 1, 1, acc.next_multiple_of(8) + 16);

    let entry = Entry::new("reduce", threads, if acc <= 8 { tuning.resident } else { 1 });
    plan.launch_each(&REDUCE, &[(entry, entry.grid(tiles)?)], &|kernel| {
        kernel.constant("THREADS", threads).constant("ITEMS", items).constant("RADIX", radix);
        job.describe(kernel.constant("POSITIONAL", operator.positional), false);
        kernel.array("keys", keys, Access::for_runs(keys, false).unsigned()).list("run_keys", run_keys);
        job.describe_rules(kernel, absolute, 1);
        kernel.number("count", keys.count()).number("stages", stages).number("ahead", ahead);
        kernel.number("capacity", run_keys.count()).address("runs", count.address);
        kernel.address("counter", look_back.counter).address("tile_state", look_back.states);
    })
}
