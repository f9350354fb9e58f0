//! Launches `histogram/count.cuh`, and `histogram/finish.cuh` if the results are not the totals themselves.

pub mod edges;
mod method;

use self::edges::write_edges;
use self::method::{Method, SPARE_BYTES};
use super::bins::{Bins, Cells, Spacing, key_type};
use super::counting::Counting;
use super::linspace::Linspace;
use crate::backend::gpu::access::Access;
use crate::backend::gpu::kernel::Kernel;
use crate::backend::gpu::kernel::{Entry, Template};
use crate::backend::gpu::plan::Plan;
use crate::backend::gpu::scratch::{COUNTER, Contents};
use crate::backend::gpu::tuning::{HistogramTuning, items_in};
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::raw_array::RawArray;
use crate::base::record::Record;

static COUNT: Template = Template { header: "histogram/count", name: "Histogram" };
static FINISH: Template = Template { header: "histogram/finish", name: "HistogramFinish" };
const PREPARE: Entry = Entry::new("prepare", 128, 1);
/// The totals that a thread clears or sums.
const EACH: usize = 8;
/// The most samples that a thread locates in one step. More would only lengthen the code.
const MOST_LOCATED: usize = 16;
/// The most cells of a lookup table in global memory.
const MOST_CELLS: usize = 1 << 21;
/// The most totals that the last block of a single launch moves to the results.
const MOST_MOVED: usize = 4096;

/// How a kernel finds the bin of a sample.
#[derive(Default)]
struct Locator {
    /// The lookup table, for edges that are not even.
    cells: Option<Cells>,
    /// The bytes that the table and any edges take in shared memory.
    staged: usize,
}

impl Locator {
    /// `capacity` is the shared memory that a block may use.
    fn new(tuning: &HistogramTuning, counting: &Counting, capacity: usize) -> Self {
        let (Bins::Edges(edges, spacing), bins) = (counting.bins, counting.bins.count()) else {
            return Self::default();
        };
        let key_size = key_type(counting.sample, edges.dtype).size();
        let Spacing::Lookup(range) = spacing else {
            // Rounding to a half is slow, so such edges are looked up.
            let staged = if edges.dtype.size() == 2 { ((bins + 1) * key_size).next_multiple_of(16) } else { 0 };
            return Self { cells: None, staged };
        };
        // Each block copies the table, so it stays small beside the samples of a group.
        let batch = counting.batches.len * counting.batches.inner;
        let samples = batch.max(tuning.group_samples).min(counting.samples.count());
        let (wanted, edge_bytes) =
            ((tuning.cells_a_bin * bins).min(samples / 8).max(4).next_power_of_two(), bins * key_size);
        let is_staged = edge_bytes <= capacity / 3 && bins <= samples && !Method::suits_values(counting, capacity);
        let table_capacity = if edge_bytes <= capacity / 16 { capacity * 2 / 3 } else { capacity / 3 };
        let count = wanted.min(if is_staged { items_in(table_capacity, 4) } else { MOST_CELLS });
        let staged = if is_staged { (4 * count + edge_bytes).next_multiple_of(16) } else { 0 };
        Self { cells: Some(range.cut(count)), staged }
    }

    /// Adds one of the types of `histogram/bins.cuh`, whose lookup table is at `table`.
    fn describe(&self, kernel: &mut Kernel, counting: &Counting, table: usize) {
        kernel.number("bins.count", counting.bins.count());
        let Bins::Edges(edges, spacing) = counting.bins else {
            kernel.type_argument([0], |_| "wf::IntegerBins".into());
            return;
        };
        let key = key_type(counting.sample, edges.dtype);
        if let Spacing::Regular(line) = spacing {
            let types = [key, line.work, line.dtype];
            let codes = [1].into_iter().chain(types.map(|dtype| dtype as u64));
            kernel.type_argument(codes, |_| format!("wf::EvenBins<{}>", types.map(DType::cpp).join(", ")));
            kernel.float("bins.line.start", line.work, line.start).float("bins.line.step", line.work, line.step);
            kernel.float("bins.first", key, line.edge(0)).float("bins.last", key, line.edge(line.count));
            kernel.float("bins.scale", key, line.step.recip());
        } else if let Some(cells) = self.cells {
            let (access, is_staged) = (Access::for_items(edges), self.staged > 0);
            kernel.type_argument([2, access.code(), cells.by_bits.into(), is_staged.into()], |_| {
                let (key, sample) = (key.cpp(), counting.sample.cpp());
                format!("wf::LookupBins<{key}, {access}, {sample}, {}, {is_staged}>", cells.by_bits)
            });
            kernel.member("bins.edges").array(edges, access);
            kernel.address("bins.lookup", table).number("bins.cells", cells.count);
            kernel.float("bins.origin", key, cells.origin).float("bins.scale", key, cells.scale);
            kernel.number("bins.origin_bits", cells.origin_bits as usize);
            kernel.number("bins.bits_scale", cells.bits_scale as usize);
        }
    }
}

/// The samples of a run, and the runs of a step.
fn runs(counting: &Counting, method: &Method, thread_bytes: usize) -> [usize; 2] {
    let arrays = || counting.samples.arrays.iter().chain(&counting.weights);
    let run = items_in(16, arrays().map(|array| array.dtype.size()).max().unwrap_or(1));
    let run = if counting.weights.is_some() { run.max(4) } else { run };
    let shifted = |array: &RawArray| if Access::for_runs(array, false).is_skewed() { 16 } else { 0 };
    let runs = items_in(thread_bytes, arrays().map(|array| run * array.dtype.size() + shifted(array)).sum());
    let is_plain = method.by_value && counting.weights.is_none();
    [run, if is_plain { runs } else { runs.min(MOST_LOCATED / run) }]
}

/// If there is a `line`, the bins' edges are yet to be written from it.
pub fn histogram(plan: &mut Plan, counting: &Counting, line: Option<&Linspace>) -> Result<()> {
    let (tuning, limits, Counting { samples, batches, .. }) = (&plan.tuning().histogram, plan.card.limits()?, counting);
    let capacity = (limits.shared_bytes - SPARE_BYTES).min(tuning.shared_bytes);
    let locator = Locator::new(tuning, counting, capacity);
    let (method, cells) =
        (Method::new(tuning, limits, counting, capacity, locator.staged), locator.cells.map(|it| it.count));

    // For a density, each histogram's sum follows the totals.
    let cleared = batches.outer * batches.inner * (counting.bins.count() + usize::from(counting.density));
    let is_small = (1..=tuning.single_launch_samples).contains(&samples.count()) && cleared <= MOST_MOVED;
    let (is_single, unwritten) =
        (plan.is_managed && is_small && cells.is_none() && !counting.density, line.zip(counting.bins.edges()));
    if let (Some((line, edges)), false) = (unwritten, is_single) {
        write_edges(plan, line, edges)?;
    }

    let (table, size) =
        (plan.reserve(cells.unwrap_or(0), if locator.staged > 0 { 4 } else { 8 }), counting.total.size());
    let zeros = || (COUNTER + cleared * size).next_multiple_of(COUNTER);
    let finished = if is_single { plan.reserve_prepared(Contents::Zeros, zeros(), COUNTER) } else { 0 };
    let apart = (is_single || !counting.is_direct()).then(|| {
        let address = if is_single { finished + COUNTER } else { plan.reserve(cleared, size) };
        RawArray::dense(plan.card.device, address, counting.total, &[cleared])
    });
    let totals = apart.as_ref().unwrap_or(&counting.results);

    let count = Entry::new("count", method.threads, method.resident).with_sized_shared();
    let groups = if samples.count() == 0 { 0 } else { batches.outer.div_ceil(method.group_batches) };
    let launches = [
        (PREPARE, PREPARE.cover(cleared.div_ceil(EACH).max(cells.map_or(0, |cells| cells + 1)))?),
        (count, count.grid(groups * method.parts * method.slices)?.with_shared(locator.staged + method.table_bytes)),
    ];
    let ([run, runs], weights) = (runs(counting, &method, tuning.thread_bytes), counting.weights.as_ref());
    let single = [(Entry { name: "whole", ..count }, launches[1].1)];
    plan.launch_each(&COUNT, if is_single { &single } else { &launches }, &|kernel| {
        kernel.constant("THREADS", method.threads).constant("RUN", run).constant("RUNS", runs);
        kernel.constant("IS_SLICED", method.slices > 1);
        kernel.constant("METHOD", method.table as usize).constant("BY_VALUE", method.by_value);
        kernel.constant("IS_WEIGHTED", weights.is_some()).constant("HAS_COLUMNS", batches.inner > 1);
        kernel
            .constant("HAS_BATCHES", method.group_batches > 1)
            .constant("WRITES_EDGES", is_single && unwritten.is_some());
        samples.describe(kernel, "samples", (Record::of(counting.sample), counting.sample.cpp()), false);
        // A kernel with no weights never reads what stands for them.
        let weights = weights.unwrap_or(&samples.arrays[0]);
        kernel.array("weights", weights, Access::for_runs(weights, false)).array(
            "totals",
            totals,
            Access::for_items(totals),
        );
        locator.describe(kernel, counting, table);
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
    apart.filter(|_| !is_single).map_or(Ok(()), |totals| finish(plan, counting, totals.address))
}

/// Turns the totals at `totals` into the results.
fn finish(plan: &mut Plan, counting: &Counting, totals: usize) -> Result<()> {
    let (results, count) = (&counting.results, counting.results.count());
    let no_edges = RawArray::dense(plan.card.device, 0, DType::F64, &[]);
    let edges = counting.bins.edges().filter(|_| counting.density).map_or(&no_edges, |edges| edges);
    let [sum, finish] = ["sum", "finish"].map(|name| Entry::new(name, 256, 1));
    let summed = if counting.density { count.div_ceil(EACH) } else { 0 };
    plan.launch_each(&FINISH, &[(sum, sum.cover(summed)?), (finish, finish.cover(count)?)], &|kernel| {
        kernel.constant("IS_DENSITY", counting.density).constant("EACH", EACH).dtype(counting.total);
        kernel.array("results", results, Access::for_items(results)).array("edges", edges, Access::for_items(edges));
        kernel.address("totals", totals).address("sums", totals + count * counting.total.size());
        kernel.number("count", count).divisor("bins", counting.bins.count());
    })
}
