//! Launches `scan/bands.cuh`, for the shapes that suit it.

use crate::backend::gpu::kernel::{Entry, Kernel, Template};
use crate::backend::gpu::plan::Plan;
use crate::backend::gpu::tuning::{BandTuning, items_in};
use crate::base::error::Result;
use crate::ops::job::BoundJob;
use crate::ops::operator::Skips;
use crate::scan::shape::{Partition, ScanShape};

static TEMPLATE: Template = Template { header: "scan/bands", name: "BandScan" };
/// Larger accumulators would not leave a thread the registers for two tiles.
const MOST_ACC_BYTES: usize = 24;
const LONGEST_RUN: usize = 8;

/// How a scan's columns are shared among blocks that each walk down a band.
pub struct Bands {
    threads: usize,
    across: usize,
    lanes: usize,
    run: usize,
    length: usize,
    count: usize,
}

impl Bands {
    /// There are none if they would be too few, too narrow, too short or too long.
    pub fn new(tuning: &BandTuning, job: &BoundJob, scan: &ScanShape) -> Option<Self> {
        let length = match scan.partition {
            Partition::Whole => scan.rows,
            Partition::Even(length) => length,
            Partition::Ragged(_) => return None,
        };
        let widest = job.source.arrays.iter().chain(&*job.results).map(|array| array.dtype.size()).max()?;
        let acc = job.operator.accumulator.size();
        let lanes = items_in(16, widest).min(items_in(tuning.acc_bytes, acc)).min(1 << scan.width.trailing_zeros());
        let across = items_in(tuning.band_bytes, lanes * widest).min(32);
        let run = items_in(tuning.thread_bytes, (lanes * job.source.item_bytes()).max(4)).min(LONGEST_RUN);
        let bands =
            Self { threads: tuning.threads, across, lanes, run, length, count: scan.width.div_ceil(across * lanes) };
        let is_full = 4 * scan.width >= 3 * bands.count * across * lanes && across * lanes * widest >= 32;
        let tiles = length / (tuning.threads / across * run);
        // With accumulators no wider than the numbers, a look-back costs little, and it shares out the work more evenly.
        let suits = is_full
            && (widest + 1..=MOST_ACC_BYTES).contains(&acc)
            && (tuning.tiles[0]..=tuning.tiles[1]).contains(&tiles);
        (suits && scan.rows / length * bands.count >= tuning.least_blocks).then_some(bands)
    }

    pub fn launch(
        &self,
        plan: &mut Plan,
        job: &BoundJob,
        scan: &ScanShape,
        describe: &dyn Fn(&mut Kernel),
    ) -> Result<()> {
        let entry = Entry::new("scan", self.threads, plan.tuning().bands.resident);
        plan.launch_each(&TEMPLATE, &[(entry, entry.grid(scan.rows / self.length * self.count)?)], &|kernel| {
            kernel.constant("THREADS", self.threads).constant("ACROSS", self.across);
            kernel.constant("RUN", self.run).constant("LANES", self.lanes);
            kernel.constant("REVERSE", scan.rules.reverse).constant("EXCLUSIVE", scan.rules.exclusive);
            describe(kernel);
            kernel.number("length", self.length).number("width", scan.width).divisor("bands", self.count);
            describe_start(kernel, job);
        })
    }
}

/// Adds the members `has_start`, `start` and `first`, which both kernels have.
pub fn describe_start(kernel: &mut Kernel, job: &BoundJob) {
    // A sum of skipped items would else be -0.0.
    kernel.number("has_start", job.start.is_some() || job.operator.skips != Skips::Nothing);
    kernel.value("start", &job.start_or_identity()).value("first", &job.written_for(job.start_or_identity()));
}
