//! Launches `by_id/reduce.cuh`.

mod method;
mod summary;

pub use self::method::Rows;
use self::method::{Method, Way, split_thread_bytes};
use crate::backend::gpu::driver::Grid;
use crate::backend::gpu::kernel::{Entry, Kernel, Template};
use crate::backend::gpu::plan::Plan;
use crate::backend::gpu::scratch::{COUNTER, Contents};
use crate::backend::gpu::tuning::items_in;
use crate::base::array::Array;
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::record::Record;
use crate::ops::job::BoundJob;
use crate::source::items::Source;

static REDUCE: Template = Template { header: "by_id/reduce", name: "ReduceById" };
const FINISH: Entry = Entry::new("finish", 256, 1);
/// So many ids of 4 bytes fill a vector.
const LONGEST_RUN: usize = 4;

/// Adds the type arguments `Op`, `Source`, `Results` and `Ids`, their members, and then `rules`.
pub type Describe<'a> = &'a dyn Fn(&mut Kernel);

/// The members of `Params` that depend on the way. Those that it does not use are zero.
#[derive(Clone, Copy, Default)]
struct Members {
    /// The rows of these launches.
    range: [usize; 2],
    bucket_rows: usize,
    buckets: usize,
    /// The buckets' cursors follow their sizes.
    sizes: usize,
    bounds: usize,
    locals: usize,
    moved: usize,
    totals: usize,
    typical_bit: usize,
    finished: usize,
    report: usize,
}

/// Rows, and how they are added up in tables.
pub struct Tables {
    rows: Rows,
    method: Method,
    multiprocessors: usize,
}

impl Tables {
    /// There are none if sorting is the better way.
    pub fn new(plan: &Plan, rows: Rows) -> Result<Option<Self>> {
        let limits = plan.card.limits()?;
        let method = Method::new(&plan.tuning().by_id, limits, &rows);
        Ok(method.map(|method| Self { rows, method, multiprocessors: limits.multiprocessors }))
    }

    pub fn splits(&self) -> bool {
        matches!(self.method.way, Way::Split(_))
    }

    /// `job` is simplified.
    pub fn reduce(&self, plan: &mut Plan, job: &BoundJob, ids: &Array) -> Result<()> {
        // A negative id is out of range as unsigned too.
        let (id, ids) = (if ids.dtype.size() == 8 { DType::U64 } else { DType::U32 }, Source::from(ids.simplified()));
        self.launch(plan, &|kernel| {
            job.describe(kernel, false);
            ids.describe(kernel, "ids", (Record::of(id), id.cpp()), false);
            job.describe_rules(kernel, false, 1);
        })
    }

    pub fn launch(&self, plan: &mut Plan, describe: Describe) -> Result<()> {
        let (Rows { count, width, groups, batches, .. }, tuning) = (self.rows, &plan.tuning().by_id);
        let (all, totals_bytes) = (Members { range: [0, count], ..Members::default() }, self.rows.totals_bytes(groups));
        let is_small =
            count <= tuning.single_launch_rows && COUNTER + totals_bytes <= Contents::Zeros.persistent_bytes();
        match self.method.way {
            Way::Whole if plan.is_managed && is_small => {
                let finished = plan.reserve_prepared(Contents::Zeros, COUNTER + totals_bytes, COUNTER);
                let launch = self.adding(plan, "whole", self.sharers(plan, count))?;
                self.add(plan, &[launch], Members { totals: finished + COUNTER, finished, ..all }, describe)
            }
            Way::Whole => {
                let members = Members { totals: zeros(plan, totals_bytes), typical_bit: plan.reserve(1, 4), ..all };
                let launches =
                    [self.adding(plan, "add", self.sharers(plan, count))?, (FINISH, FINISH.cover(groups * width)?)];
                self.add(plan, &launches, members, describe)
            }
            Way::Batches(together) => {
                let blocks = batches.div_ceil(together).min(self.multiprocessors);
                let totals = zeros(plan, self.rows.totals_bytes(blocks * self.method.window));
                let members = Members { bucket_rows: together * (count / batches), totals, ..all };
                self.add(plan, &[self.adding(plan, "batches", blocks)?], members, describe)
            }
            Way::Split(threads) => self.split(plan, threads, describe),
        }
    }

    /// Rows are split a chunk at a time, which bounds the scratch. The totals are exact, so no bit shows that.
    fn split(&self, plan: &mut Plan, threads: usize, describe: Describe) -> Result<()> {
        let (Rows { item, count, width, groups, has_items, .. }, each) = (self.rows, self.method.each);
        let chunk = items_in(plan.tuning().by_id.split_bytes, 2 + width * item.size()).min(count);
        let (buckets, totals_bytes) = (groups.div_ceil(self.method.window), self.rows.totals_bytes(groups));
        // Each chunk's sizes and cursors follow the totals, so that one step clears them all.
        let totals = zeros(plan, totals_bytes + 8 * buckets * count.div_ceil(chunk));
        let (locals, moved) =
            (plan.reserve_lines(chunk, 2), plan.reserve_lines(chunk * width * usize::from(has_items), item.size()));
        let (bounds, typical_bit) = (plan.reserve(buckets + 1, 4), plan.reserve(1, 4));
        let members = Members { buckets, bounds, locals, moved, totals, typical_bit, ..Members::default() };

        let (measure, split) = (Entry::new("measure", threads, 1), Entry::new("split", threads, 1).with_sized_shared());
        (0..count).step_by(chunk).try_for_each(|begin| {
            let (end, sizes) = (count.min(begin + chunk), totals + totals_bytes + 8 * buckets * (begin / chunk));
            let grid = split.grid((end - begin).div_ceil(threads * each).min(self.multiprocessors))?;
            let launches = [
                (measure, grid),
                (split, grid.with_shared(threads * split_thread_bytes(&self.rows, each))),
                self.adding(plan, "add", self.sharers(plan, end - begin))?,
                (FINISH, FINISH.cover(if end == count { groups * width } else { 0 })?),
            ];
            let report = plan.report_next();
            self.add(plan, &launches, Members { range: [begin, end], sizes, report, ..members }, describe)
        })
    }

    /// The blocks that share so many rows. Each takes at least a tile, and a number for each slot that it clears.
    fn sharers(&self, plan: &Plan, rows: usize) -> usize {
        let least = (self.method.slots / self.rows.width).max(plan.tuning().by_id.threads * self.method.each);
        rows.div_ceil(least).min(self.multiprocessors)
    }

    /// A launch of an entry that keeps a table.
    fn adding(&self, plan: &Plan, name: &'static str, blocks: usize) -> Result<(Entry, Grid)> {
        let entry = Entry::new(name, plan.tuning().by_id.threads, 1).with_sized_shared();
        let table_bytes = self.method.slots * self.rows.summary().slot_bytes(self.method.spare_limbs);
        Ok((entry, entry.grid(blocks)?.with_shared(table_bytes)))
    }

    fn add(&self, plan: &mut Plan, launches: &[(Entry, Grid)], members: Members, describe: Describe) -> Result<()> {
        let (Rows { count, width, groups, has_items, .. }, summary) = (self.rows, self.rows.summary());
        let (Method { way, window, copies, minds_skew, slots, spare_limbs, each }, threads) =
            (self.method, plan.tuning().by_id.threads);
        plan.launch_each(&REDUCE, launches, &|kernel| {
            summary.describe(kernel);
            kernel.constant("THREADS", threads).constant("SPLIT_THREADS", launches[0].0.threads as usize);
            kernel.constant("RUN", each.min(LONGEST_RUN)).constant("RUNS", each.div_ceil(LONGEST_RUN));
            kernel.constant("WIDTH", width).constant("HAS_ITEMS", has_items);
            kernel.constant("IS_SPLIT", matches!(way, Way::Split(_))).constant("MINDS_SKEW", minds_skew);
            describe(kernel);
            kernel.number("count", count).number("groups", groups);
            kernel.number("begin", members.range[0]).number("end", members.range[1]);
            kernel.number("bucket_rows", members.bucket_rows).number("table.window", window * width);
            kernel.number("table.copy_bits", copies.ilog2() as usize).number("table.slots", slots);
            let params = kernel.member("table.held");
            summary.held(spare_limbs).into_iter().for_each(|limbs| params.number(limbs));
            kernel.number("buckets.count", members.buckets).number("buckets.window_bits", window.ilog2() as usize);
            kernel.address("buckets.sizes", members.sizes);
            kernel.address("buckets.cursors", members.sizes + 4 * members.buckets);
            kernel.address("buckets.bounds", members.bounds).address("buckets.locals", members.locals);
            kernel.address("buckets.rows", members.moved).address("totals", members.totals);
            kernel.address("typical_bit", members.typical_bit).address("finished", members.finished);
            kernel.address("report", members.report);
        })
    }
}

/// Adds scratch, and the step that clears it.
fn zeros(plan: &mut Plan, bytes: usize) -> usize {
    let address = plan.reserve_lines(bytes, 1);
    plan.fill(address, 0, bytes);
    address
}
