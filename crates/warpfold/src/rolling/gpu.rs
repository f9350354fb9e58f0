//! Launches `rolling/rolling.cuh`.

use super::job::Slide;
use crate::backend::gpu::kernel::{Entry, Kernel, Template};
use crate::backend::gpu::plan::Plan;
use crate::backend::gpu::tuning::{RollingTuning, items_in, odd_up_to};
use crate::base::error::Result;
use crate::ops::operator::Skips;
use crate::scan::gpu::head_bits::HeadBits;

static TEMPLATE: Template = Template { header: "rolling/rolling", name: "Rolling" };
/// The lanes of a warp on every card.
const LANES: usize = 32;
/// Rows of fewer bytes pass through shared memory.
const LINE_BYTES: usize = 128;
/// What a block may take on every card, less room for padding.
const SHARED_BYTES: usize = 46 << 10;
/// Up to this window, each result is simply folded.
const LONGEST_FOLDED: usize = 8;
/// The most totals of tiles that a thread folds for itself.
const MOST_FOLDED: usize = 4;

/// The kernel's policy.
#[derive(Clone, Copy)]
struct Policy {
    threads: usize,
    across: usize,
    team: usize,
    rows: usize,
    is_staged: bool,
    /// The most tiles that a near window spans.
    reach: usize,
    window: usize,
}

impl Policy {
    fn new(tuning: &RollingTuning, Slide { job, shape, window, .. }: &Slide) -> Self {
        let (operator, window) = (job.operator, window.len);
        let size = operator.item.size().max(operator.result.size());
        let most_rows = odd_up_to((tuning.thread_bytes / size.max(4)).min(tuning.acc_bytes / operator.cuda.local_size));
        let threads = operator.block_threads(tuning.threads);
        let rows = if window <= LONGEST_FOLDED { most_rows } else { odd_up_to(most_rows.min(window)) };
        let with = |across: usize, is_staged, reach| {
            let team = if window <= LONGEST_FOLDED { 1 } else { items_in(window, rows).min(threads / across) };
            Self { threads, across, team, rows, is_staged, reach, window }
        };
        let across = shape.threads_across(threads, rows, LANES);
        let may_stage = shape.width <= across && size <= 16 && shape.width * size < LINE_BYTES;
        let staged = [2, 1].map(|reach| with(across, true, reach)).into_iter().filter(|_| may_stage);
        let plain = (0..=across.ilog2()).rev().map(|bits| with(1 << bits, false, 2));
        let fits = |policy: &Self| policy.shared_bytes(size, operator.accumulator.size()) <= SHARED_BYTES;
        staged.chain(plain).find(fits).unwrap_or_else(|| with(1, false, 2))
    }

    fn tile(&self) -> usize {
        self.threads / self.across * self.rows
    }

    fn is_far(&self) -> bool {
        self.window > (self.reach * self.tile()).max(LONGEST_FOLDED)
    }

    /// It is rounded up, so that few windows need kernels of their own.
    fn halo(&self) -> usize {
        if self.is_far() { 0 } else { self.window.next_power_of_two().min(self.reach * self.tile()).max(self.window) }
    }

    /// For items and results of up to `size` bytes.
    fn shared_bytes(&self, size: usize, acc_size: usize) -> usize {
        let staged = (self.tile() + if self.is_far() { self.tile() } else { self.halo() }) * self.across * size;
        usize::from(self.is_staged) * staged
            + 3 * self.threads / self.across.max(LANES) * self.across * part_size(acc_size)
    }

    fn describe(&self, kernel: &mut Kernel, Slide { job, order, .. }: &Slide) {
        let (operator, staged) = (job.operator, usize::from(self.is_staged));
        kernel.constant("THREADS", self.threads).constant("ACROSS", self.across).constant("TEAM", self.team);
        kernel
            .constant("ROWS", self.rows)
            .constant("WINDOW", if self.window <= LONGEST_FOLDED { self.window } else { 0 })
            .constant("HALO", self.halo());
        kernel.constant("RUN", staged * job.source.run_len().min(items_in(16, operator.item.size())));
        kernel.constant("OUT", staged * items_in(16, operator.result.size()));
        kernel.constant("IS_FAR", self.is_far()).constant("IS_ORDERED", order.is_some());
        kernel.constant("HAS_START", job.start.is_some());
        kernel.constant("COUNT_END", if let Skips::NanAndCounts(at) = operator.skips { at + 8 } else { 0 });
    }
}

/// At least the size of an accumulator with the row of its head, which may be aligned to 16 bytes.
fn part_size(acc_size: usize) -> usize {
    (acc_size + 8).next_multiple_of(16)
}

pub fn slide(plan: &mut Plan, slide: &Slide) -> Result<()> {
    let (Slide { job, shape, window, empty, order }, tuning) = (slide, &plan.tuning().rolling);
    let policy = Policy::new(tuning, slide);
    let (tile, bands) = (policy.tile(), shape.width.div_ceil(policy.across));
    let (tiles, middle) = (shape.rows.div_ceil(tile), window.len.saturating_sub(tile));
    let (whole, heads) = (middle / tile, HeadBits::new(plan, shape)?);
    let (is_far, scans) = (policy.is_far(), policy.is_far() && whole > MOST_FOLDED * policy.team);
    let size = part_size(job.operator.accumulator.size());
    let lists = [("totals", is_far), ("ends", is_far), ("prefixes", scans), ("suffixes", scans)]
        .map(|(name, is_needed)| (name, if is_needed { plan.reserve(tiles * shape.width, size) } else { 0 }));

    let resident = tuning.resident[usize::from(job.operator.cuda.local_size > 8) + usize::from(size > 32)];
    let [total, scan, last] = [("total", 1), ("scan", 1), ("slide", resident)]
        .map(|(name, resident)| Entry::new(name, policy.threads, resident));
    let launches = [
        is_far.then_some((total, total.grid(tiles * bands)?)),
        scans.then_some((scan, scan.grid(tiles.div_ceil(whole.max(1)) * shape.width)?)),
        Some((last, last.grid(tiles * bands)?)),
    ];
    plan.launch_each(&TEMPLATE, &Vec::from_iter(launches.into_iter().flatten()), &|kernel| {
        policy.describe(kernel, slide);
        job.describe(kernel, false);
        heads.describe(kernel);
        match order {
            Some(order) => kernel.list("order", order),
            None => kernel.type_argument([0], |_| "wf::Dense<wf::u32>".into()).number("order", 0usize),
        };
        kernel.number("window", window.len).number("least", window.least);
        kernel.number("width", shape.width).number("tiles", tiles).divisor("bands", bands);
        kernel.number("whole", whole).number("rest", middle % tile);
        lists.iter().for_each(|&(name, address)| _ = kernel.address(name, address));
        kernel.value("start", &job.start_or_identity()).value("empty", empty);
    })
}
