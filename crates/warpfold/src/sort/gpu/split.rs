//! Launches `sort/buckets.cuh` and `sort/split.cuh`, which sort a long list of bare keys if its buckets fit.

use super::shared::block_bytes;
use crate::backend::gpu::kernel::{Entry, Kernel, Template};
use crate::backend::gpu::plan::Plan;
use crate::base::error::Result;
use crate::sort::lists::{Lists, Parts};

static CUT: Template = Template { header: "sort/buckets", name: "CutBuckets" };
static SPLIT: Template = Template { header: "sort/split", name: "SplitSort" };

/// `CELLS`, and the samples of a block that has a thread for each.
const CELLS: usize = 512;
const BLOCK_SAMPLES: usize = 4 * CELLS;
/// A sample stands for so many keys, which is far under a bucket: as many may lie beyond the sample's extremes.
const KEYS_A_SAMPLE: usize = 1024;
/// The table numbers buckets in 16 bits.
const MOST_BUCKETS: usize = 1 << 16;
/// The size of a `Survey`.
const SURVEY_BYTES: usize = 48 + 12 * CELLS;
const THREADS: usize = 512;
const COUNT_THREADS: usize = 1024;
/// The shared memory of the count beside its counters, and of a split beside its keys, which the kernels assert.
const COUNT_BYTES: usize = 4 * CELLS + 256;
const SPLIT_BYTES: usize = 12 * CELLS + 256;

/// Adds the launches if the method suits the lists, and gives the address of their verdict. `spare` holds every key.
pub fn try_to_sort(plan: &mut Plan, lists: &Lists, spare: usize) -> Result<Option<usize>> {
    let (tuning, limits) = (plan.tuning().split, plan.card.limits()?);
    let (count, size, capacity) = (lists.keys.count(), lists.keys.dtype.size(), THREADS * tuning.held_items);
    let buckets = (count / tuning.mean_bucket + 2 * CELLS).next_multiple_of(2).min(MOST_BUCKETS);
    let [count_bytes, finish_bytes] = [COUNT_BYTES + 2 * buckets, block_bytes(THREADS, tuning.held_items, size)];
    let is_bare = lists.payload.is_none() && size >= 4 && matches!(lists.parts, Parts::Rows(len) if len == count);
    let fits = count <= tuning.most_mean_bucket * MOST_BUCKETS && count_bytes.max(finish_bytes) <= limits.shared_bytes;
    let (Some(sorted), true) = (lists.sorted_keys, is_bare && fits && count >= tuning.least_keys) else {
        return Ok(None);
    };

    let (samples, group_bits) =
        ((count / KEYS_A_SAMPLE).next_multiple_of(BLOCK_SAMPLES), buckets.next_power_of_two().ilog2() / 2);
    let (cursors, group_cursors) = (SURVEY_BYTES, SURVEY_BYTES + 4 * buckets);
    // A split's bins may reach as many cursors past its first.
    let zeros = plan.reserve(group_cursors + 4 * THREADS, 1);
    plan.fill(zeros, 0, group_cursors);
    let [starts, hard] = [buckets + 1, buckets].map(|len| plan.reserve(len, 4));
    let describe = |kernel: &mut Kernel| {
        kernel.dtype(lists.keys.dtype).constant("KIND", lists.coding.kind as usize).constant("CAPACITY", capacity);
        kernel.address("of.keys", lists.keys.address).address("of.spare", spare).address("of.sorted", sorted.address);
        kernel.number("of.code.flip", lists.coding.flip as usize);
        kernel.number("of.code.infinity", lists.coding.infinity as usize).number("of.count", count);
        kernel.number("of.samples", samples).number("of.buckets", buckets).number("of.group_bits", group_bits as usize);
        kernel.address("of.survey", zeros).address("of.cursors", zeros + cursors);
        kernel.address("of.group_cursors", zeros + group_cursors).address("of.starts", starts).address("of.hard", hard);
    };

    // Counts are integers, so they may be shared out by the size of the card.
    let [extremes, sample] = ["extremes", "sample"].map(|name| Entry::new(name, CELLS, 1));
    let counting = Entry::new("count", COUNT_THREADS, 1).with_sized_shared();
    let launches = [
        (extremes, extremes.grid(samples / BLOCK_SAMPLES)?),
        (sample, sample.grid(samples / BLOCK_SAMPLES)?),
        (counting, counting.grid(limits.multiprocessors)?.with_shared(count_bytes)),
    ];
    plan.launch_each(&CUT, &launches, &|kernel| {
        describe(kernel);
        kernel.constant("THREADS", COUNT_THREADS).constant("ITEMS", tuning.counted_bytes / size);
        kernel.constant("COUNT_BYTES", COUNT_BYTES).constant("SURVEY_BYTES", SURVEY_BYTES);
    })?;

    let items = if size == 8 { tuning.wide_items } else { tuning.items };
    let launch = |name, resident, blocks: usize, bytes| -> Result<_> {
        let entry = Entry::new(name, THREADS, resident).with_sized_shared();
        Ok((entry, entry.grid(blocks.min(tuning.most_blocks))?.with_shared(bytes)))
    };
    let (tiles, split_bytes) = (count.div_ceil(THREADS * items), SPLIT_BYTES + size * THREADS * items);
    let launches = [
        launch("split_groups", tuning.resident, tiles, split_bytes)?,
        launch("split_buckets", tuning.resident, tiles, split_bytes)?,
        launch("finish", tuning.finish_resident, buckets, finish_bytes)?,
        launch("redo", 8 / size, 4 * limits.multiprocessors, finish_bytes)?,
    ];
    plan.launch_each(&SPLIT, &launches, &|kernel| {
        describe(kernel);
        kernel.constant("THREADS", THREADS).constant("ITEMS", items);
        kernel.constant("SPLIT_BYTES", split_bytes).constant("FINISH_BYTES", finish_bytes);
    })?;
    Ok(Some(zeros))
}
