//! Launches `grouping/radix_sort.cuh`, whose passes each count digits by tile, scan the counts, and scatter. A few ids
//! take the one launch of `grouping/one_block.cuh`.

use super::digits::Grouping;
use crate::backend::gpu::kernel::{Entry, Template};
use crate::backend::gpu::plan::Plan;
use crate::backend::primitive::{Composer, Output};
use crate::base::error::Result;
use crate::base::raw_array::RawArray;
use crate::scan::Scan;

static PASS: Template = Template { header: "grouping/radix_sort", name: "SortPass" };
static BISECT: Template = Template { header: "grouping/radix_sort", name: "Bisect" };
static ONE_BLOCK: Template = Template { header: "grouping/one_block", name: "GroupInBlock" };
const DIGIT_BITS: u32 = 8;
/// The most ids that a thread of `ONE_BLOCK` holds, and the most offsets that it finds.
const BLOCK_ITEMS: usize = 32;

pub fn group(plan: &mut Plan, grouping: &Grouping) -> Result<()> {
    let (tuning, count) = (plan.tuning().sort, grouping.ids.count());
    let Some(order) = grouping.order else { return bisect(plan, grouping.ids, grouping.offsets) };
    let (index, digits) = (order.dtype.unsigned(), grouping.digits(DIGIT_BITS));
    if count.max(grouping.offsets.count()) <= tuning.threads * BLOCK_ITEMS {
        let entry = Entry::new("group", tuning.threads, 1);
        return plan.launch_each(&ONE_BLOCK, &[(entry, entry.grid(1)?)], &|kernel| {
            kernel.constant("THREADS", tuning.threads).constant("ITEMS", BLOCK_ITEMS);
            kernel.list("ids", grouping.ids).dtype(index).address("order", order.address);
            kernel.address("offsets", grouping.offsets.address).number("count", count);
            kernel.number("segments", grouping.offsets.count() - 1);
        });
    }
    let items = tuning.thread_bytes / index.size();
    let tiles = count.div_ceil(tuning.threads * items);
    let entries = [Entry::new("count", tuning.threads, 1), Entry::new("scatter", tuning.threads, tuning.resident)];
    let grid = entries[0].grid(tiles)?;

    let counts = plan.temporary(&Output::list(index, tiles << digits.bits))?;
    // The last pass writes the first of the ids, and the order. Those before it take turns with the others.
    let spare = if digits.passes > 1 { count } else { 0 };
    let [last_ids, other_ids, other_positions] = [count, spare, spare].map(|len| plan.reserve(len, index.size()));

    let (mut ids, mut positions) = (RawArray::clone(grouping.ids), 0);
    for pass in 0..digits.passes {
        let [sorted_ids, sorted_positions] =
            [[last_ids, order.address], [other_ids, other_positions]][(digits.passes - 1 - pass) as usize % 2];
        let kernels = plan.kernels(&PASS, &entries, &|kernel| {
            kernel.constant("THREADS", tuning.threads).constant("ITEMS", items);
            kernel.list("ids", &ids).dtype(index).address("positions", positions);
            kernel.address("sorted_ids", sorted_ids).address("sorted_positions", sorted_positions);
            kernel.address("counts", counts.address).number("count", count);
            kernel.number("shift", (pass * digits.bits) as usize).number("mask", digits.mask());
        })?;
        plan.launch(kernels, 0, grid);
        plan.run_part(&Scan::running_sum(counts.clone(), index, true)?, counts.clone().into())?;
        plan.launch(kernels, 1, grid);
        (ids, positions) = (RawArray::dense(ids.device, sorted_ids, index, &[count]), sorted_positions);
    }
    bisect(plan, &ids, grouping.offsets)
}

/// Writes at each offset how many of a sorted list are less than its position.
fn bisect(plan: &mut Plan, sorted: &RawArray, offsets: &RawArray) -> Result<()> {
    const THREADS: usize = 256;
    const SPAN: usize = 1024;
    let ([coarse, fill], spans) =
        (["coarse", "fill"].map(|name| Entry::new(name, THREADS, 1)), offsets.count().div_ceil(SPAN));
    plan.launch_each(&BISECT, &[(coarse, coarse.cover(spans)?), (fill, fill.grid(spans)?)], &|kernel| {
        kernel.constant("THREADS", THREADS).constant("SPAN", SPAN);
        kernel.list("sorted", sorted).dtype(offsets.dtype.unsigned()).number("count", sorted.count());
        kernel.number("last", offsets.count() - 1).address("found", offsets.address);
    })
}
