//! Launches `segment_reduce/wide.cuh`, for rows of many columns.

use super::partition::{PARTITION, Tiling};
use crate::backend::gpu::kernel::{Entry, Template};
use crate::backend::gpu::plan::Plan;
use crate::backend::gpu::scratch::{COUNTER, Contents};
use crate::backend::gpu::tuning::{Band, items_in};
use crate::base::error::Result;
use crate::ops::job::BoundJob;
use crate::segments::offsets::Offsets;

static TEMPLATE: Template = Template { header: "segment_reduce/wide", name: "WideSegmentReduce" };

/// A tile's marks must fit in shared memory beside its accumulators.
const MAX_TILE_ITEMS: usize = 2048;
const SMALLEST_TILE: usize = 32;
/// A tile leaves two accumulators a column, and reads at least this many times the size of one.
const LEAST_READ_RATIO: usize = 256;
/// The most rows that a thread loads in one step.
const MAX_STEP_ROWS: usize = 8;
/// The most strands that each thread of a last block fixes up, one after another.
const MAX_FIX_UP_STEPS: usize = 8;
/// The lanes that share a strand of the fix-up, in a call whose segments may span many tiles.
const TEAM: usize = 8;

pub fn reduce(plan: &mut Plan, job: &BoundJob, width: usize, offsets: &Offsets, absolute: bool) -> Result<()> {
    let (tuning, operator, item_bytes) = (plan.tuning().wide, job.operator, job.source.item_bytes());
    let (threads, partial, acc) =
        (operator.block_threads(tuning.threads), operator.cuda.local_size, operator.accumulator.size());
    let (count, is_plain) = (job.source.items(width), job.source.indirection.is_plain());

    let longest = job.source.run_len().min(items_in(if matches!(partial, 5..=8) { 16 } else { 32 }, partial));
    // Where results outweigh the items, a thread's own are at most a vector, so that a warp writes whole lines.
    let is_written_most = offsets.segments().saturating_mul(job.written().size()) > count.saturating_mul(item_bytes);
    let longest = if is_written_most { longest.min(items_in(16, job.written().size())) } else { longest };
    // Runs that divide the width are aligned. Longer ones are worth shifting unless much of them is spare.
    // Any gathered item may be the array's last, whose run would pass the end.
    let run = if width >= 2 * longest && is_plain { longest } else { longest.min(1 << width.trailing_zeros()) };
    // Gathered rows lie anywhere, so more of each is read at once.
    let scale = if is_plain { 1 } else { 2 };
    let band = Band::new(width, run, (scale * tuning.band_runs).min(threads));
    let tile = (threads / band.runs * scale * scale * tuning.rank_items).max(LEAST_READ_RATIO * acc / item_bytes);
    let tile = tile.next_power_of_two().min(MAX_TILE_ITEMS);
    // A few tiles would leave most of the card idle, while each thread waits for one load after another.
    let is_small = count.div_ceil(tile) * band.count <= tuning.few_tiles;
    let tile = if is_small { (tile / tuning.shrink).max(SMALLEST_TILE) } else { tile };
    let tiling = Tiling::new(offsets, count, tile, tile, plan.tuning().segments.max_helpers);

    let strand = items_in(16, acc).min(run);
    let (strands, blocks) = (width.next_multiple_of(run) / strand, tiling.blocks().saturating_mul(band.count));
    // One tile leaves nothing to fix up.
    let fixed_up = if tiling.tiles == 1 { 0 } else { tiling.tiles };
    // Teams multiply the fix-up's threads, so only large accumulators and rows of few columns get them.
    let team = if tiling.tiles > tuning.group && (acc > 16 || strands < TEAM) { TEAM } else { 1 };
    // The last block of a single launch does the fix-up, and finds the counter before the closing partials.
    let is_single =
        blocks <= plan.tuning().single_launch_blocks && fixed_up * strands * team <= MAX_FIX_UP_STEPS * threads;
    if is_single {
        plan.reserve_prepared(Contents::Counter, COUNTER, COUNTER);
    }
    let [closings, carries, groups] = [fixed_up, fixed_up, fixed_up / tuning.group]
        .map(|rows| plan.reserve(rows.saturating_mul(width.next_multiple_of(run)), acc));
    let assignments = plan.reserve(tiling.words(), 8);

    // Large partials make long chains of arithmetic, which more warps hide better than more loads do.
    let (resident, most_rows) = match partial {
        _ if run * partial <= 16 => (tuning.resident, MAX_STEP_ROWS),
        ..=4 => (tuning.resident - 1, MAX_STEP_ROWS),
        17..=40 => (3 * tuning.threads / threads, MAX_STEP_ROWS / 2),
        _ => (2, MAX_STEP_ROWS),
    };
    let rows = items_in(tuning.thread_bytes, run * item_bytes).min(most_rows).min(items_in(1 << 31, width));
    let [reduce, group, fix_up] =
        [("reduce", resident), ("group", 1), ("fix_up", 1)].map(|it| Entry::new(it.0, threads, it.1));
    let launches = [
        (PARTITION, PARTITION.cover(tiling.blocks())?),
        (reduce, reduce.grid(blocks)?),
        (group, group.cover((tiling.tiles - 1) / tuning.group * strands * team)?),
        (fix_up, fix_up.cover(fixed_up * strands * team)?),
    ];
    let single = [(Entry::new("whole", threads, 2), launches[1].1)];
    plan.launch_each(&TEMPLATE, if is_single { &single } else { &launches }, &|kernel| {
        kernel.constant("THREADS", threads).constant("TILE", tile).constant("RUN", run);
        kernel.constant("ROWS", rows);
        kernel.constant("GROUP", tuning.group).constant("STRAND", strand).constant("TEAM", team);
        job.describe(kernel, !width.is_multiple_of(run));
        tiling.describe(kernel, offsets, assignments);
        job.describe_rules(kernel, absolute, 1);
        kernel
            .number("count", count)
            .address("closings", closings)
            .address("carries", carries)
            .address("groups", groups);
        kernel.number("band_runs", band.runs).number("width", width);
        kernel.divisor("strands", strands).divisor("bands", band.count);
    })
}
