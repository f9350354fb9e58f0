//! Flags packed into bits, and counted by task.

use crate::backend::cpu::compress::{ones, pack};
use crate::backend::cpu::indices::HostOffsets;
use crate::backend::cpu::staging::store;
use crate::backend::cpu::threads::{for_each_task, map_tasks};
use crate::base::array::Array;
use crate::base::dtype::DType;
use crate::base::error::{Result, reserved};
use crate::base::record::Record;
use crate::source::cpu::feed::{Feed, Reading};
use crate::source::cpu::order::Order;
use crate::source::items::Source;

pub const TASK: usize = 1 << 16;
pub const PIECE: usize = 1 << 11;

/// Flags as bits, by task.
pub struct Mask {
    pub words: Vec<Vec<u64>>,
    /// For each task and one more, the flags that are set before it.
    pub firsts: Vec<usize>,
}

impl Mask {
    /// Of `count` items. A last one that has no flag is set.
    pub fn new(flags: &Source, count: usize) -> Result<Self> {
        let reading = Reading { source: flags, item: Record::of(DType::Bool), may_skip: false };
        let of_task = |feed: &mut Feed, task: usize| -> Result<_> {
            let (start, end) = (task * TASK, count.min((task + 1) * TASK));
            let (mut words, flagged) = (reserved::<u64>((end - start).div_ceil(64))?, end.min(flags.count()));
            for piece in (start..flagged).step_by(PIECE).map(|first| first..flagged.min(first + PIECE)) {
                // SAFETY: the piece lies among the flags, and the feed gives a byte for each.
                let bytes = unsafe {
                    std::slice::from_raw_parts(
                        feed.read(reading, &Order::AsPassed, piece.clone(), 1, 0..1).items,
                        piece.len(),
                    )
                };
                pack(bytes, &mut words);
            }
            if flagged < end {
                words.resize((end - start).div_ceil(64), 0);
                words[(flagged - start) / 64] |= 1 << (flagged % 64);
            }
            Ok((ones(&words), words))
        };
        let (mut words, mut firsts) = (Vec::new(), vec![0]);
        for found in map_tasks(count.div_ceil(TASK), of_task)? {
            let (ones, own) = found?;
            firsts.push(firsts[words.len()] + ones);
            words.push(own);
        }
        Ok(Self { words, firsts })
    }

    pub fn total(&self) -> usize {
        self.firsts[self.words.len()]
    }

    /// The position after the last flag that is set before a task, or else 0.
    pub fn run_start(&self, task: usize) -> usize {
        let Some(earlier) = self.firsts.partition_point(|&first| first < self.firsts[task]).checked_sub(1) else {
            return 0;
        };
        let last = self.words[earlier].iter().enumerate().rfind(|(_, word)| **word != 0);
        earlier * TASK + last.map_or(0, |(at, word)| 64 * (at + 1) - word.leading_zeros() as usize)
    }

    /// Writes to `sink` the flags that are set before each of the `offsets`, but at most `most`.
    pub fn rank(&self, offsets: &Array, sink: &Array, most: usize) -> Result<()> {
        let (count, offsets) = (offsets.count(), HostOffsets::new(offsets));
        for_each_task(count.div_ceil(PIECE), |ranks: &mut Vec<u64>, piece| {
            ranks.resize(PIECE.min(count - piece * PIECE), 0);
            offsets.read(piece * PIECE, ranks, |offset| offset);
            // Offsets rise, so each count goes on from the last within a task.
            let (mut reached, mut before) = (usize::MAX, 0);
            for rank in ranks.iter_mut() {
                let (word, bit) = (*rank as usize / 64, *rank % 64);
                let (task, at) = (word / (TASK / 64), word % (TASK / 64));
                let Some(words) = self.words.get(task).filter(|words| at < words.len()) else {
                    *rank = self.total().min(most) as u64;
                    continue;
                };
                if word < reached || word - reached > at {
                    (reached, before) = (word - at, self.firsts[task]);
                }
                (reached, before) = (word, before + ones(&words[at - (word - reached)..at]));
                *rank = (before + (words[at] & ((1 << bit) - 1)).count_ones() as usize).min(most) as u64;
            }
            // SAFETY: the sink has a place for each offset, and these are the task's own.
            unsafe { store(ranks, sink, piece * PIECE) };
        })
    }
}
