//! Chooses whether rows take the tables of `by_id/reduce.cuh`, and the shape of those.

use super::summary::Summary;
use crate::backend::gpu::driver::Limits;
use crate::backend::gpu::tuning::{ByIdTuning, items_in};
use crate::base::array::Array;
use crate::base::dtype::{DType, Kind};
use crate::ops::job::Job;
use crate::ops::operator::Skips;
use crate::ops::summary::Statistics;
use crate::segment_reduce::width;

/// With a copy of each cell for every bank, no two lanes meet.
const BANKS: usize = 32;
/// The most rows, and the most cells. A limb of the totals then cannot overflow, and a u32 can name each.
const MOST: usize = (1 << 31) - 1;
/// A bucket names its groups in 16 bits.
const MOST_WINDOW: usize = 1 << 16;
/// Blocks that take whole buckets should each have a few, so that they end at about one time.
const BUCKETS_A_BLOCK: usize = 4;
/// A table takes a spare limb only for so many rows to each of its slots.
const ROWS_A_WORD: usize = 4;

/// The rows that are to be added up by their ids.
#[derive(Clone, Copy)]
pub struct Rows {
    pub item: DType,
    pub statistics: Statistics,
    /// Whether the results depend on the items, as a plain count does not.
    pub has_items: bool,
    pub count: usize,
    pub width: usize,
    /// What is read to find one id.
    pub id_bytes: usize,
    pub groups: usize,
    /// Into how many even batches both the rows and the groups divide, so that each batch has groups of its own.
    pub batches: usize,
}

impl Rows {
    /// There are none if the job's operator cannot be made from a summary.
    pub fn of_job(job: &Job, ids: &Array, groups: usize) -> Option<Self> {
        let (item, own) = (job.operator.item.plain()?, job.operator.cuda.statistics?);
        let statistics = if job.written_if_empty().is_some() { own | Statistics::COUNT } else { own };
        let has_items = statistics != Statistics::COUNT || job.operator.skips != Skips::Nothing;
        let (count, width, id_bytes) = (ids.count(), width(&job.source.shape()), ids.dtype.size());
        Some(Self { item, statistics, has_items, count, width, id_bytes, groups, batches: 1 })
    }

    pub(super) fn summary(&self) -> Summary {
        Summary { item: self.item, statistics: self.statistics }
    }

    /// What one row takes in registers.
    pub(super) fn held_bytes(&self) -> usize {
        self.width.saturating_mul(self.item.size().max(4))
    }

    /// What the totals of so many groups take.
    pub(super) fn totals_bytes(&self, groups: usize) -> usize {
        groups.saturating_mul(self.width).saturating_mul(8 * self.summary().rows())
    }
}

/// How a block's table comes to hold the groups of the rows that it takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    /// It holds all the groups.
    Whole,
    /// It holds those of so many batches.
    Batches(usize),
    /// The rows are first split into buckets, by blocks of so many threads.
    Split(usize),
}

#[derive(Clone, Copy)]
pub struct Method {
    pub way: Way,
    /// The groups of one table.
    pub window: usize,
    pub copies: usize,
    /// Whether each thread has private slots.
    pub minds_skew: bool,
    pub slots: usize,
    pub spare_limbs: usize,
    /// The rows that a thread takes in each step.
    pub each: usize,
}

impl Method {
    /// There is none if sorting is the better way.
    pub fn new(tuning: &ByIdTuning, limits: Limits, rows: &Rows) -> Option<Self> {
        let &Rows { item, count, width, groups, batches, .. } = rows;
        let are_in_range = [count, groups.saturating_mul(width)].iter().all(|it| (1..=MOST).contains(it));
        if item.kind() == Kind::Complex || rows.held_bytes() > tuning.thread_bytes || !are_in_range {
            return None;
        }
        let (summary, capacity) = (rows.summary(), limits.shared_bytes.min(tuning.shared_bytes));
        let each = items_in(tuning.thread_bytes, rows.held_bytes());

        // These count in rows, each of which has a slot for every column.
        let all = capacity / (width * summary.slot_bytes(0));
        let room = all.saturating_sub(tuning.threads);
        let fits = |groups: usize| groups <= room || groups * BANKS <= all.min(tuning.copied_slots[0]);
        let enough = if fits(groups) { BUCKETS_A_BLOCK * tuning.blocks } else { tuning.blocks / 2 };
        let (way, window) = if batches > enough && fits(groups / batches) {
            let most = (tuning.block_totals_bytes / rows.totals_bytes(1)).min(room) / (groups / batches);
            let together = (batches / (BUCKETS_A_BLOCK * tuning.blocks)).min(most).max(1);
            (Way::Batches(together), together * (groups / batches))
        } else if fits(groups) {
            (Way::Whole, groups)
        } else {
            let threads = items_in(capacity, split_thread_bytes(rows, each)).min(tuning.split_threads);
            // Each block flushes a table to the totals, which few rows do not repay. But more buckets slow the split.
            let repaid = count / (tuning.blocks * tuning.rows_a_cell);
            let window = items_in(
                room.min(MOST_WINDOW).min(repaid.max(2 * groups.div_ceil(tuning.few_buckets.min(threads)))),
                1,
            );
            // Smaller blocks wait less at their barriers, but each bucket needs a thread, and rows enough in a tile.
            let buckets = groups.div_ceil(window);
            let is_halved = threads >= 1024 && 8 * buckets <= threads;
            (room > 0 && buckets <= threads).then_some((Way::Split(threads >> usize::from(is_halved)), window))?
        };
        let input_bytes = count * (width * item.size() + rows.id_bytes);
        let totalled = if let Way::Batches(_) = way { window * tuning.blocks.min(batches) } else { groups };
        if rows.totals_bytes(totalled) > input_bytes.clamp(tuning.small_totals_bytes, tuning.most_totals_bytes) {
            return None;
        }

        // A table is cleared and flushed for so many rows, which must repay its copies and its spare limbs.
        let added = if let Way::Batches(together) = way { together * count / batches } else { count / tuning.blocks };
        let copied = tuning.copied_slots[usize::from(added * tuning.blocks > tuning.single_launch_rows)];
        let minds_skew = window * BANKS > all.min(copied);
        let copies = if minds_skew { items_in(copied.min(room), window) } else { BANKS };
        let slots = width * (window * copies + if minds_skew { tuning.threads } else { 0 });
        let has_room = |&spare: &usize| slots * summary.slot_bytes(spare) <= capacity.min(tuning.roomy_bytes);
        let spare_limbs =
            (1..=tuning.most_spare_limbs.min(added * width / (ROWS_A_WORD * slots))).take_while(has_room).count();
        Some(Self { way, window, copies, minds_skew, slots, spare_limbs, each })
    }
}

/// The shared memory of each thread of a split.
pub fn split_thread_bytes(rows: &Rows, each: usize) -> usize {
    16 + each * (rows.width * rows.item.size() + 4)
}
