//! Launches the kernel that suits a reduction along an axis: `reduce/batches.cuh`, `reduce/rows.cuh` or
//! `reduce/columns.cuh`.

use smallvec::{SmallVec, smallvec};

use crate::backend::gpu::access::{Access, Form};
use crate::backend::gpu::kernel::Kernel;
use crate::backend::gpu::kernel::{Entry, Template};
use crate::backend::gpu::plan::Plan;
use crate::backend::gpu::tuning::{AxisTuning, Band, MAX_TILE, Tuning, items_in};
use crate::base::error::Result;
use crate::ops::job::{BoundJob, Job};
use crate::source::axes::{Batches, Order};

static BATCHES: Template = Template { header: "reduce/batches", name: "ReduceBatches" };
static ROWS: Template = Template { header: "reduce/rows", name: "ReduceRows" };
static COLUMNS: Template = Template { header: "reduce/columns", name: "ReduceColumns" };

/// The narrowest warp.
const LANES: usize = 32;
/// With fewer batches in a tile, too much of it would be idle.
const FEWEST_TILE_BATCHES: usize = 5;
/// Many rows of up to so many items are worth a kernel for their length.
const LONGEST_SHORT_ROW: usize = 15;
const MANY_ROWS: usize = 1 << 16;
/// With fewer rows, joining the columns of a split axis costs more than gathering them does.
const FEWEST_SPLIT_ROWS: usize = 8;
/// A thread that holds more accumulators needs the registers of a whole multiprocessor's blocks.
const MOST_HELD_BYTES: usize = 64;
/// A thread that writes more results side by side leaves each store's sectors part full.
const MOST_DIRECT_BYTES: usize = 32;
/// Partial accumulators may take this share of the input, and a few megabytes more.
const PARTIALS_SHARE: usize = 128;

/// One kernel's share of the work, and what its `Params` hold after the epilogue.
struct Method {
    template: &'static Template,
    threads: usize,
    constants: SmallVec<[(&'static str, usize); 6]>,
    numbers: SmallVec<[(&'static str, usize); 5]>,
    divisor: Option<(&'static str, usize)>,
    /// Whether runs may start at any item.
    shifts: bool,
    /// The bytes of the accumulators that each thread holds.
    held_bytes: usize,
    blocks: usize,
    parts: usize,
}

/// The largest power of two that divides `number`.
fn even_part(number: usize) -> usize {
    1 << number.trailing_zeros().min(30)
}

/// Whether joining two lanes costs as much as folding several items.
fn is_dear(job: &Job) -> bool {
    job.operator.cuda.local_size > 8
}

impl Method {
    fn new(tuning: AxisTuning, job: &BoundJob, batches: Batches, splits: usize) -> Self {
        let threads = job.operator.block_threads(tuning.threads);
        Self::batches(tuning, threads, job, batches).filter(|_| splits == 1).unwrap_or_else(|| match batches.inner {
            1 => Self::rows(tuning, threads, job, batches),
            _ => Self::columns(tuning, threads, job, batches, splits),
        })
    }

    /// None unless several batches fit in a tile.
    fn batches(
        tuning: AxisTuning,
        threads: usize,
        job: &BoundJob,
        Batches { outer, len, inner }: Batches,
    ) -> Option<Self> {
        let size = job.operator.item.size();
        let run = job.source.run_len().min(items_in(16, size));
        let runs = items_in(tuning.thread_bytes, run * size.max(job.source.item_bytes()));
        let (batch, capacity) = (len * inner, threads * run * runs);
        // A tile that starts within a run copies the start of that run too.
        let tile_batches = (capacity - if batch % run == 0 { 0 } else { run - 1 }) / batch.max(1);
        if tile_batches < FEWEST_TILE_BATCHES {
            return None;
        }
        // Whole warps then write whole lines.
        let tile_batches = if tile_batches > 4 * LANES { tile_batches / LANES * LANES } else { tile_batches };

        let is_packed = inner == 1 && job.operator.item.plain().is_some();
        let aligned = if is_packed { even_part(len).min(items_in(16, size)).min(run) } else { 1 };
        let straddles = is_packed && aligned * size < 4 && len * size >= 8;
        let unit = if straddles {
            4 / size
        } else if aligned * size < 4 {
            1
        } else {
            aligned
        };
        // Enough lanes to keep the block busy, and to spread an even number of units over the banks.
        let (units, busy) = ((len / unit).max(1), threads / (tile_batches.min(outer) * inner));
        let banked = if inner > 1 || straddles { 1 } else { even_part(units) };
        let lanes = busy.max(banked.min(if is_dear(job) { 2 } else { 8 })).min(units).clamp(1, LANES);
        // Threads that read such rows an item at a time seldom meet in a bank.
        let is_short = is_packed
            && (2..=LONGEST_SHORT_ROW).contains(&len)
            && outer >= MANY_ROWS
            && even_part(len) * size <= size.max(4);
        // The results of a transposed array run across its batches.
        let by_column = matches!(job.results[0].layout.0[..], [.., far, near] if far.stride.abs() < near.stride.abs())
            && inner > 1
            && len > 0
            && lanes == 1;
        Some(Self {
            template: &BATCHES,
            threads,
            constants: smallvec![
                ("RUN", run),
                ("RUNS", runs),
                ("UNIT", unit),
                ("STRADDLES", straddles.into()),
                ("LENGTH", if is_short { len } else { 0 }),
                ("BY_COLUMN", by_column.into())
            ],
            numbers: smallvec![("count", job.source.count()), ("lane_bits", lanes.ilog2() as usize)],
            divisor: Some(("tile_batches", tile_batches)),
            shifts: false,
            held_bytes: 2 * job.operator.accumulator.size(),
            blocks: outer.div_ceil(tile_batches),
            parts: 1,
        })
    }

    fn rows(tuning: AxisTuning, threads: usize, job: &Job, Batches { outer, len, .. }: Batches) -> Self {
        let run = job.source.run_len();
        let runs = items_in(tuning.thread_bytes, run * job.source.item_bytes());
        let step = LANES * run * runs;
        let steps = if is_dear(job) { 2 * tuning.row_steps } else { tuning.row_steps };
        // A piece is counted in 32 bits.
        let parts = len.div_ceil(steps * step).min(tuning.max_row_parts).max(len.div_ceil(1 << 30));
        let part_len = len.div_ceil(parts).next_multiple_of(step);
        let (parts, block_pieces) = (len.div_ceil(part_len), threads / LANES);
        Self {
            template: &ROWS,
            threads,
            constants: smallvec![("RUN", run), ("RUNS", runs)],
            numbers: smallvec![("part_length", part_len), ("block_pieces", block_pieces)],
            divisor: None,
            shifts: false,
            held_bytes: 2 * job.operator.accumulator.size(),
            blocks: (outer * parts).div_ceil(block_pieces),
            parts,
        }
    }

    /// Each result takes so many `splits`, which are neighbouring columns.
    fn columns(
        tuning: AxisTuning,
        threads: usize,
        job: &Job,
        Batches { outer, len, inner }: Batches,
        splits: usize,
    ) -> Self {
        let (operator, item_bytes) = (job.operator, job.source.item_bytes());
        let run = job.source.run_len().min(items_in(tuning.thread_bytes, operator.cuda.local_size));
        let stack = run / even_part(inner).min(run);
        let is_stacked = stack > 1 && operator.commutes && stack * inner <= threads * run && len >= 4 * stack;
        let (stack, run) = if is_stacked { (stack, run) } else { (1, run.min(inner.next_power_of_two())) };
        let (rows, step_rows) = (len.div_ceil(stack), items_in(tuning.thread_bytes, run * item_bytes));
        // Parts fill the card, but their accumulators stay a small part of the input.
        let budget = job.source.count() / PARTIALS_SHARE * item_bytes + (2 << 20);
        let most_parts = (budget / (outer * inner / splits).saturating_mul(operator.accumulator.size())).max(1);
        // Where few parts can be afforded, narrower bands give more blocks. With few rows, a band must be wide.
        let wanted_bands = tuning.column_blocks.div_ceil(2 * outer * most_parts);
        let band_runs = (inner / run / wanted_bands).clamp(tuning.band_runs / 4, tuning.band_runs);
        let is_one_band = is_stacked || inner <= tuning.band_runs * run;
        let widest = if is_one_band { threads } else { band_runs.max(threads / rows.div_ceil(4 * step_rows)) };
        let mut band = Band::new(stack * inner, run, items_in(widest, 1).min(threads));
        let mut band_columns = if band.count == 1 { inner } else { band.runs * run };
        if splits > 1 && band.count > 1 {
            // A band holds whole results, and whole runs too if it has room for that.
            let aligned = splits * run / even_part(splits).min(run);
            let unit = if aligned <= threads * run { aligned } else { splits };
            band_columns = (band_columns / unit).max(1) * unit;
            band = Band { count: inner.div_ceil(band_columns), runs: band_columns.div_ceil(run) };
        }

        let step = threads / band.runs * step_rows;
        let part_rows = rows.div_ceil(tuning.column_blocks.div_ceil(outer * band.count).min(most_parts)).max(4 * step);
        let part_rows = rows.div_ceil(rows.div_ceil(part_rows)).next_multiple_of(step).min(MAX_TILE / stack / splits);
        let parts = rows.div_ceil(part_rows);
        let is_direct = parts * stack * splits == 1
            && 2 * band.runs > threads
            && (outer == 1 || inner % run == 0)
            && run * job.written().size() <= MOST_DIRECT_BYTES;
        Self {
            template: &COLUMNS,
            threads,
            constants: smallvec![("RUN", run), ("ROWS", step_rows), ("IS_DIRECT", is_direct.into())],
            numbers: smallvec![
                ("stack", stack),
                ("part_rows", part_rows),
                ("band_runs", band.runs),
                ("band_columns", band_columns),
                ("splits", splits)
            ],
            divisor: Some(("bands", band.count)),
            shifts: stack * inner % run != 0
                || (band.count > 1 && band_columns % run != 0)
                || (outer > 1 && len * inner % run != 0),
            held_bytes: run * operator.cuda.local_size,
            blocks: outer * parts * band.count,
            parts,
        }
    }

    /// Blocks on a multiprocessor, by how many registers the kernel will want.
    fn resident(&self, job: &Job, usual: usize) -> usize {
        let access = (!job.source.is_indices).then(|| Access::for_runs(&job.source.arrays[0], self.shifts));
        let is_dear_row = std::ptr::eq(self.template, &ROWS) && is_dear(job);
        let is_tight =
            access.is_some_and(|it| it.is_skewed() || is_dear_row && matches!(it.form, Form::Strided { .. }));
        // Shifted runs would spill beside many columns' accumulators of several words.
        let holds_many = std::ptr::eq(self.template, &COLUMNS) && 2 * self.held_bytes > MOST_HELD_BYTES;
        let spills = holds_many && job.operator.cuda.local_size > 4 && access.is_some_and(Access::is_skewed);
        if self.held_bytes <= MOST_HELD_BYTES {
            (usual - usize::from(is_tight) - usize::from(spills)).max(1)
        } else {
            1
        }
    }
}

/// A short reduced axis within a kept one would make every read a small gather. So it is split off, and its items are
/// taken as columns of their own.
pub fn free_order(tuning: &Tuning, job: &Job) -> Order {
    let splits =
        (tuning.axis.split_bytes / job.source.item_bytes().max(1)).min(job.operator.block_threads(tuning.axis.threads));
    Order::SplitInner { rows: FEWEST_SPLIT_ROWS, splits }
}

/// What the kernel `join` of `reduce/epilogue.cuh` does: it joins `parts` accumulators at `partials` for each result
/// of `batches`.
struct Epilogue {
    batches: Batches,
    parts: usize,
    partials: usize,
}

impl Epilogue {
    /// The threads that join one result. Each takes about 16 parts, and a block reads whole sectors if it can.
    fn joiners(&self, threads: usize) -> usize {
        self.parts.div_ceil(16).next_power_of_two().min(threads / items_in(self.batches.inner.min(8), 1))
    }

    fn blocks(&self, threads: usize) -> usize {
        (self.batches.outer * self.batches.inner).div_ceil(threads / self.joiners(threads))
    }

    fn describe(&self, kernel: &mut Kernel, job: &BoundJob, method: &Method) {
        kernel.constant("THREADS", method.threads);
        method.constants.iter().for_each(|&(name, value)| _ = kernel.constant(name, value));
        job.describe_input(kernel, method.shifts);
        job.describe_results(kernel, "epilogue.results");
        kernel.number("epilogue.outer", self.batches.outer).number("epilogue.length", self.batches.len);
        kernel.divisor("epilogue.inner", self.batches.inner).divisor("epilogue.parts", self.parts);
        kernel.number("epilogue.origin", job.source.base as usize);
        kernel.number("epilogue.join_bits", self.joiners(method.threads).ilog2() as usize);
        kernel.address("epilogue.partials", self.partials);
        kernel.value("epilogue.start", &job.start_or_identity());
        method.numbers.iter().for_each(|&(name, value)| _ = kernel.number(name, value));
        method.divisor.into_iter().for_each(|(name, value)| _ = kernel.divisor(name, value));
    }
}

pub fn reduce(plan: &mut Plan, job: &BoundJob, batches: Batches) -> Result<()> {
    let (tuning, results) = (plan.tuning().axis, job.results[0].count());
    let splits = batches.outer * batches.inner / results;
    let method @ &Method { template, threads, parts, .. } = &Method::new(tuning, job, batches, splits);
    let partials = plan.reserve(if parts > 1 { results * parts } else { 0 }, job.operator.accumulator.size());
    let epilogue = Epilogue { batches: Batches { inner: batches.inner / splits, ..batches }, parts, partials };

    let (reduce, join) =
        (Entry::new("reduce", threads, method.resident(job, tuning.resident)), Entry::new("join", threads, 1));
    let joined = if parts > 1 { epilogue.blocks(threads) } else { 0 };
    let launches = [(reduce, reduce.grid(method.blocks)?), (join, join.grid(joined)?)];
    let entries = if std::ptr::eq(template, &BATCHES) { 1 } else { 2 };
    plan.launch_each(template, &launches[..entries], &|kernel| epilogue.describe(kernel, job, method))
}
