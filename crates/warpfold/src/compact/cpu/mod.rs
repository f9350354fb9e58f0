//! Compacts in two passes. The first packs the flags into bits, and counts them. An exclusive scan of the counts then
//! tells each task of the second where its items go.
//!
//! ```text
//! flags [1 0 1 1 | 0 1 0 0]    counts [3, 1]    firsts [0, 3, 4]    positions [0 2 3 | 5]
//! ```

mod mask;

use std::ops::Range;

pub use self::mask::Mask;
use self::mask::{PIECE, TASK};
use super::job::{Also, Compaction};
use crate::backend::cpu::compress::{SPARE, compress, ones, positions_of};
use crate::backend::cpu::staging::store;
use crate::backend::cpu::threads::for_each_task;
use crate::base::array::Array;
use crate::base::error::Result;
use crate::permute::moves::Moves;

/// If fewer than one in so many items are kept, most lines of the cache hold none, and are not worth reading.
const SPARSE: usize = 256;

type Room = [usize; PIECE + SPARE];

/// Moves the items of a piece whose bits are set in `words`, the first of which is for item `start`. They go to the
/// first of `places`, and the others may be overwritten. It gives their number.
///
/// # Safety
///
/// A bit may be set only for an item. The places must have room for those, and be the caller's own where they exist.
unsafe fn move_piece(moves: Moves, words: &[u64], start: usize, places: Range<usize>, room: &mut Room) -> usize {
    let kept = ones(words);
    let is_slack = places.start + kept + SPARE <= places.end.min(moves.capacity());
    let is_whole = |from: &Array| from.is_dense() && start + 64 * words.len() <= from.count();
    let streams = is_slack && kept * SPARSE >= PIECE && moves.to.iter().all(|to| to.is_dense());
    // SAFETY: the items are in range. Vectors are used only where whole ones lie within both arrays, and the places.
    unsafe {
        match moves.from.filter(|from| streams && from.iter().all(is_whole)) {
            Some(from) => from.iter().zip(moves.to).for_each(|(from, to)| {
                compress(words, from.dtype.size(), from.address_of(start), to.address_of(places.start));
            }),
            None => moves.write(positions_of(words, start, room), places.start),
        }
    }
    kept
}

/// `counted` holds the job's flags, if they were read already.
pub fn compact(job: &Compaction, counted: Option<&Mask>) -> Result<()> {
    let &Compaction { flags, count, moves, size, also } = job;
    let fresh = counted.is_none().then(|| Mask::new(flags, count)).transpose()?;
    let mask = counted.or(fresh.as_ref()).expect("the flags have been read");
    // SAFETY: it is a sink of one number.
    unsafe { store(&[mask.total() as u64], size, 0) };

    for_each_task(mask.words.len(), |spare: &mut Vec<u64>, task| {
        let (mut room, mut done, last) = ([0; PIECE + SPARE], mask.firsts[task], mask.firsts[task + 1]);
        let mut run_start = if let Also::Lengths(_) = also { mask.run_start(task) } else { 0 };
        for (words, start) in mask.words[task].chunks(PIECE / 64).zip((task * TASK..).step_by(PIECE)) {
            spare.clear();
            // SAFETY: a bit is set only for an item, and the scan of the counts gives each task its own places.
            done += unsafe {
                if let Also::Rest = also {
                    let within = |at: usize| u64::MAX >> (64 - 64.min(count - start - 64 * at));
                    spare.extend(words.iter().enumerate().map(|(at, word)| !word & within(at)));
                    let others = mask.total() + start - done..mask.total() + count.min((task + 1) * TASK) - last;
                    move_piece(moves, spare, start, others, &mut room);
                }
                if let Also::Lengths(sink) = also
                    && sink.count() > 0
                {
                    let positions = positions_of(words, start, &mut room);
                    spare.extend(positions.iter_mut().map(|position| {
                        (*position, run_start) = (run_start, *position + 1);
                        (run_start - *position) as u64
                    }));
                    store(&spare[..spare.len().min(sink.count().saturating_sub(done))], sink, done);
                    moves.write(positions, done);
                    positions.len()
                } else {
                    move_piece(moves, words, start, done..last, &mut room)
                }
            };
        }
    })?;
    if let Also::Offsets { given, sink } = also { mask.rank(given, sink, moves.capacity()) } else { Ok(()) }
}
