//! A compaction in the one form that back ends take. Every array is simplified.

use crate::base::array::Array;
use crate::permute::moves::Moves;
use crate::source::items::Source;

pub struct Compaction<'a> {
    /// One for each item. For runs, the last item has none, and counts as flagged.
    pub flags: &'a Source<'a>,
    pub count: usize,
    pub moves: Moves<'a>,
    /// The sink of the number of true flags, one i64.
    pub size: &'a Array<'a>,
    pub also: Also<'a>,
}

/// What a compaction writes beside the flagged items.
#[derive(Clone, Copy)]
pub enum Also<'a> {
    Nothing,
    /// The other items, after them. On a GPU, `size` must have been written already.
    Rest,
    /// Each flag ends a run. The run's first item is moved, and its length goes to this sink of i64. If the sink is
    /// empty, the CPU moves the run's last item instead, which is faster.
    Lengths(&'a Array<'a>),
    /// For each of some offsets, which are clamped, how many items are written from before it.
    Offsets {
        given: &'a Array<'a>,
        sink: &'a Array<'a>,
    },
}
