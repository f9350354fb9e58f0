//! The host's side of `segment_plan.cuh`.

use super::arguments::Arguments;
use super::arrays::Access;
use super::program::Entry;
use super::scratch::Need;
use crate::model::job::{Job, SegmentRules};
use crate::model::offsets::Offsets;

pub const PLAN: Entry = Entry::new("plan", 128, 1);

/// How items are cut into tiles.
pub struct Tiling {
    skipped: usize,
    pub tiles: usize,
    helpers: usize,
    share: usize,
}

impl Tiling {
    /// A helping block takes at least `least_share` segments, and more if there would be over `max_helpers`.
    pub fn new(offsets: &Offsets, count: usize, tile: usize, least_share: usize, max_helpers: usize) -> Self {
        let reached = offsets.checked.clone().unwrap_or(0..count);
        let skipped = reached.start / tile * tile;
        let share = (offsets.segments() / max_helpers).next_power_of_two().max(least_share);
        let helpers = offsets.segments().div_ceil(share).saturating_sub(2);
        Self { skipped, tiles: (reached.end - skipped).div_ceil(tile).max(1), helpers, share }
    }

    /// The blocks that the plan assigns work to.
    pub fn blocks(&self) -> usize {
        self.tiles + self.helpers
    }

    /// Room for the assignments, at the start of the scratch.
    pub fn need(&self) -> Need {
        let mut need = Need::default();
        need.add(self.blocks(), 16);
        need
    }

    /// Adds a `wf::Tiling` and a `wf::SegmentRules`, for an operator of so many `lanes`.
    pub fn pack(
        &self,
        arguments: &mut Arguments,
        job: &Job,
        lanes: usize,
        offsets: &Offsets,
        rules: &SegmentRules,
        scratch: usize,
    ) {
        arguments.array(offsets.array(), Access::for_list(offsets.array()));
        arguments.numbers([offsets.segments(), self.skipped, self.tiles, self.helpers, self.share, scratch]);
        pack_rules(arguments, job, lanes, rules);
    }
}

/// Adds a `wf::SegmentRules`, for an operator of so many `lanes`.
pub fn pack_rules(arguments: &mut Arguments, job: &Job, lanes: usize, rules: &SegmentRules) {
    let empty = rules.empty.clone().unwrap_or_else(|| job.written_for_no_items());
    arguments
        .numbers([rules.absolute.into(), job.source.base as usize])
        .value(&job.start_or_identity().repeated(&job.operator.accumulator, lanes))
        .value(&empty.repeated(job.written(), lanes));
}
