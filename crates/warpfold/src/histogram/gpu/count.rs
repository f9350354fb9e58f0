//! Launches `histogram/count.cuh`, for counts and for weights that add up as integers.

use super::binned::Binned;
use super::edges::write_edges;
use super::finish::finish;
use super::locator::Locator;
use super::method::{Method, SPARE_BYTES};
use crate::backend::gpu::access::Access;
use crate::backend::gpu::kernel::{Entry, Template};
use crate::backend::gpu::plan::Plan;
use crate::backend::gpu::scratch::{COUNTER, Contents};
use crate::backend::gpu::tuning::items_in;
use crate::backend::primitive::{Composer, Output};
use crate::base::error::Result;
use crate::base::raw_array::RawArray;
use crate::base::record::Record;
use crate::histogram::counting::Counting;
use crate::histogram::linspace::Linspace;

static COUNT: Template = Template { header: "histogram/count", name: "Histogram" };
const PREPARE: Entry = Entry::new("prepare", 128, 1);
/// The totals that a thread clears.
const EACH: usize = 8;
/// The most samples that a thread locates in one step. More would only lengthen the code.
const MOST_LOCATED: usize = 16;
/// The most totals that the last block of a single launch moves to the results.
const MOST_MOVED: usize = 4096;

/// The samples of a run, and the runs of a step. A sample `is_cheap` if its counter is found in a step or two.
fn runs(counting: &Counting, is_cheap: bool, thread_bytes: usize) -> [usize; 2] {
    let arrays = || counting.samples.arrays.iter().chain(&counting.weights);
    let run = items_in(16, arrays().map(|array| array.dtype.size()).max().unwrap_or(1));
    let run = if counting.weights.is_some() { run.max(4) } else { run };
    let shifted = |array: &RawArray| if Access::for_runs(array, false).is_skewed() { 16 } else { 0 };
    let runs = items_in(thread_bytes, arrays().map(|array| run * array.dtype.size() + shifted(array)).sum());
    let is_plain = is_cheap && counting.weights.is_none();
    [run, if is_plain { runs } else { runs.min(MOST_LOCATED / run) }]
}

/// If there is a `line`, the bins' edges are yet to be written from it.
pub fn count(plan: &mut Plan, counting: &Counting, line: Option<&Linspace>) -> Result<()> {
    let (tuning, limits, Counting { samples, batches, .. }) = (&plan.tuning().histogram, plan.card.limits()?, counting);
    let capacity = (limits.shared_bytes - SPARE_BYTES).min(tuning.shared_bytes);
    let points = (!counting.grid.is_empty()).then(|| Binned::new(plan, counting)).transpose()?;
    let locator = Locator::new(plan, counting, (counting.bins, counting.sample), capacity);
    let (method, cleared) = (Method::new(tuning, limits, counting, capacity, locator.staged), counting.results.count());

    let is_small = (1..=tuning.single_launch_samples).contains(&samples.count()) && cleared <= MOST_MOVED;
    let (is_single, unwritten) =
        (plan.is_managed && is_small && locator.preparers() == 0 && !counting.density, line.zip(counting.bins.edges()));
    if let (Some((line, edges)), false) = (unwritten, is_single) {
        write_edges(plan, line, edges)?;
    }

    let zeros = || (COUNTER + cleared * counting.total.size()).next_multiple_of(COUNTER);
    let finished = if is_single { plan.reserve_prepared(Contents::Zeros, zeros(), COUNTER) } else { 0 };
    let kept = is_single.then(|| RawArray::dense(plan.card.device, finished + COUNTER, counting.total, &[cleared]));
    let apart = (!is_single && !counting.is_direct()).then(|| plan.temporary(&Output::list(counting.total, cleared)));
    let apart = apart.transpose()?;
    let totals = kept.as_ref().or(apart.as_deref()).unwrap_or(&counting.results);

    let count = Entry::new("count", method.threads, method.resident).with_sized_shared();
    let groups = if samples.count() == 0 { 0 } else { batches.outer.div_ceil(method.group_batches) };
    let launches = [
        (PREPARE, PREPARE.cover(cleared.div_ceil(EACH).max(locator.preparers()))?),
        (count, count.grid(groups * method.parts * method.slices)?.with_shared(locator.staged + method.table_bytes)),
    ];
    let ([run, runs], weights) =
        (runs(counting, method.by_value || locator.table.is_some(), tuning.thread_bytes), counting.weights.as_ref());
    let single = [(Entry { name: "whole", ..count }, launches[1].1)];
    plan.launch_each(&COUNT, if is_single { &single } else { &launches }, &|kernel| {
        kernel.constant("THREADS", method.threads).constant("RUN", run).constant("RUNS", runs);
        kernel.constant("IS_SLICED", method.slices > 1);
        kernel.constant("METHOD", method.table as usize).constant("BY_VALUE", method.by_value);
        kernel.constant("IS_WEIGHTED", weights.is_some()).constant("HAS_COLUMNS", batches.inner > 1);
        kernel
            .constant("HAS_BATCHES", method.group_batches > 1)
            .constant("WRITES_EDGES", is_single && unwritten.is_some());
        match &points {
            Some(points) => points.describe(kernel, "samples"),
            None => samples.describe(kernel, "samples", (Record::of(counting.sample), counting.sample.cpp()), false),
        }
        // A kernel with no weights never reads what stands for them.
        let weights = weights.unwrap_or(&samples.arrays[0]);
        kernel.array("weights", weights, Access::for_runs(weights, false)).array(
            "totals",
            totals,
            Access::for_items(totals),
        );
        locator.describe(kernel);
        kernel.number("count", samples.count()).number("cleared", cleared);
        kernel.divisor("batch", batches.len * batches.inner).divisor("inner", batches.inner);
        kernel
            .number("group_batches", method.group_batches)
            .number("parts", method.parts)
            .number("slices", method.slices);
        let params = kernel.member("table");
        method.shape.into_iter().for_each(|number| params.number(number));
        kernel.number("table_at", locator.staged / 16);
        kernel.array("results", &counting.results, Access::for_items(&counting.results));
        kernel.address("finished", finished).address("edges", unwritten.map_or(0, |(_, edges)| edges.address));
    })?;
    apart.map_or(Ok(()), |totals| finish(plan, counting, &totals))
}
