//! The policy of `scan/scan.cuh`: how a tile is shared among a block's threads.

use crate::backend::gpu::kernel::Kernel;
use crate::backend::gpu::tuning::{ScanTuning, items_in};
use crate::ops::job::BoundJob;
use crate::scan::shape::ScanShape;

/// What every card gives a block without being asked, less what is too small to count.
const SHARED_BYTES: usize = 46 << 10;
/// The most that a band's accumulators may take. Shared memory holds several such rows.
const BAND_ACC_BYTES: usize = 4096;
/// Across narrower bands, neighbouring threads take neighbouring rows, so that each access is of whole sectors.
const LEAST_BLOCKED_BYTES: usize = 64;
/// A thread has a bit of one word for each of its runs, and for each row of a run.
const MOST: usize = 32;

#[derive(Clone, Copy, Debug)]
pub struct ScanPolicy {
    pub threads: usize,
    run: usize,
    runs: usize,
    stages: usize,
    lanes: usize,
    /// Zero for a width of 1.
    across: usize,
    pub tile_states: usize,
}

/// Whether joining threads costs more than the stores of a run of two vectors do, as for a product of floats.
pub fn takes_double_runs(job: &BoundJob) -> bool {
    job.operator.accumulator.size() == 16 && job.source.item_bytes() == 4 && job.written().size() == 4
}

impl ScanPolicy {
    pub fn new(tuning: &ScanTuning, job: &BoundJob, scan: &ScanShape) -> Self {
        let (threads, acc) = (job.operator.block_threads(tuning.threads), job.operator.accumulator.size());
        let read = job.source.arrays.iter().map(|array| array.dtype.size());
        let widest = read.chain(job.written().members().iter().map(|member| member.dtype.size())).max().unwrap_or(1);
        // Results may lie together as structs, and a thread that stores two vectors side by side is slower.
        let run = items_in(16, widest.max(1 << job.written().size().trailing_zeros()));
        let run = if takes_double_runs(job) { 2 * run } else { run };
        let mut shape = Self { threads, run, runs: 1, stages: 2, lanes: 1, across: 0, tile_states: 1 };
        if scan.width > 1 {
            shape.lanes = items_in(16, widest.max(acc)).min(1 << scan.width.trailing_zeros());
            // Items that are widened would else be read a sector or two at a time.
            let is_doubled = widest > job.source.item_bytes() && scan.width >= 256;
            shape.across = items_in(tuning.band_bytes << usize::from(is_doubled), shape.lanes * widest)
                .min(items_in(BAND_ACC_BYTES, shape.lanes * acc))
                .min((scan.width / shape.lanes).next_power_of_two())
                .min(32);
            let rows = items_in(tuning.thread_bytes.saturating_sub(shape.lanes * acc), shape.piece_bytes(job));
            // The compiler widens a whole run at once, and would spill a long one.
            let most = if acc > job.source.item_bytes() { acc.clamp(4, 8) } else { MOST };
            shape.run = if shape.columns() * widest < LEAST_BLOCKED_BYTES { 1 } else { rows.min(items_in(most, 1)) };
            shape.tile_states = shape.columns().min(threads / 32);
        }
        shape.runs = (tuning.thread_bytes / shape.run_bytes(job)).clamp(1, MOST);
        // Round tiles more often end where rows do.
        shape.runs &= if shape.runs > 8 { !3 } else { !0 };
        while shape.stages > 1 && shape.shared_bytes(job) > SHARED_BYTES {
            if shape.runs > 4 { shape.runs -= 1 } else { shape.stages = 1 }
        }
        if scan.width > 1 && scan.rows <= shape.tile() {
            shape.fit_to(scan, acc);
        }
        shape
    }

    /// Makes a single tile lower and wider, so that few rows still keep every thread busy.
    fn fit_to(&mut self, scan: &ScanShape, acc: usize) {
        self.tile_states = 0;
        while scan.rows <= self.tile() / 2 {
            let may_widen = self.across < self.threads && 2 * self.columns() * acc <= BAND_ACC_BYTES;
            if self.stages > 1 {
                self.stages = 1;
            } else if may_widen && self.columns() < scan.width {
                self.across *= 2;
            } else if self.run > 2 && self.columns() < scan.width {
                self.run /= 2;
            } else {
                break;
            }
        }
        // Rounding up keeps the kernels few.
        self.runs = self.runs.min(scan.rows.div_ceil(self.tile() / self.runs).next_multiple_of(4));
    }

    pub fn tile(&self) -> usize {
        self.threads / self.across.max(1) * self.run * self.runs * self.stages
    }

    /// Of a band.
    pub fn columns(&self) -> usize {
        self.across.max(1) * self.lanes
    }

    /// What the consecutive items of one load take in registers.
    fn piece_bytes(&self, job: &BoundJob) -> usize {
        let items = if self.across == 0 { self.run } else { self.lanes };
        // A `Packed` of whole vectors is aligned as they are.
        let read = job.source.arrays.iter().map(|array| array.dtype.size()).filter(|_| job.source.map.is_none());
        let sizes = read.chain(job.source.map.as_ref().map(|_| job.operator.item.size()));
        let (end, align) = sizes.fold((0usize, 4), |(end, most), size| {
            let bytes = (items * size).next_multiple_of(4);
            let align = if bytes.is_multiple_of(16) { 16 } else { 4 };
            (end.next_multiple_of(align) + bytes, align.max(most))
        });
        end.next_multiple_of(align)
    }

    /// What a thread keeps of each run between the passes.
    fn run_bytes(&self, job: &BoundJob) -> usize {
        let pieces = if self.run == 1 {
            0
        } else if self.across == 0 {
            1
        } else {
            self.run
        };
        pieces * self.piece_bytes(job) + self.lanes * job.operator.accumulator.size()
    }

    /// For parked stages, the tails of teams and levels, and the marks of heads.
    fn shared_bytes(&self, job: &BoundJob) -> usize {
        (self.stages - 1) * self.threads * self.runs * self.run_bytes(job)
            + (self.threads / 32 + 3) * self.columns() * job.operator.accumulator.size()
            + self.tile() / 8
    }

    pub fn describe(&self, kernel: &mut Kernel) {
        kernel.constant("THREADS", self.threads).constant("RUN", self.run).constant("RUNS", self.runs);
        kernel.constant("STAGES", self.stages).constant("LANES", self.lanes).constant("ACROSS", self.across);
        kernel.constant("TILE_STATES", self.tile_states);
    }
}
