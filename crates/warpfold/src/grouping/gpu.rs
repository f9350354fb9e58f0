//! Launches `grouping/bisect.cuh`, which finds the offsets of sorted ids, and `grouping/counting.cuh`.

use crate::backend::gpu::kernel::{Entry, Template};
use crate::backend::gpu::plan::Plan;
use crate::base::error::Result;
use crate::base::raw_array::RawArray;

static BISECT: Template = Template { header: "grouping/bisect", name: "Bisect" };
static COUNTING: Template = Template { header: "grouping/counting", name: "CountingSort" };
/// A block has 256 digits, two of which stand for other blocks' ids.
const WINDOW: usize = 254;

/// Adds the one launch that makes the offsets and the order of a few ids. Those out of range are dropped.
pub fn group_by_counting(plan: &mut Plan, ids: &RawArray, offsets: &RawArray, order: &RawArray) -> Result<()> {
    let threads = plan.tuning().counting.threads;
    let (entry, report) = (Entry::new("group", threads, 1), plan.report_next());
    plan.launch_each(&COUNTING, &[(entry, entry.grid(offsets.count().div_ceil(WINDOW))?)], &|kernel| {
        kernel.constant("THREADS", threads).constant("WINDOW", WINDOW);
        kernel.list("ids", ids).dtype(order.dtype.unsigned()).address("order", order.address);
        kernel.address("offsets", offsets.address).number("count", ids.count()).number("segments", offsets.count() - 1);
        kernel.address("report", report);
    })
}

/// Writes at each offset how many of a sorted list are less than its position.
pub fn bisect(plan: &mut Plan, sorted: &RawArray, offsets: &RawArray) -> Result<()> {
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
