//! Where a scan starts afresh. Rows are numbered as the scan meets them: from the last, if it is reversed.

use std::ops::Range;

use super::offsets::HostOffsets;
use crate::model::scan::{Partition, Scan};

/// With more offsets than this for each row, nearly all segments are empty, and bisecting beats reading.
const MOST_READ: usize = 16;

/// A scan's partition. Offsets are clamped, so whatever they hold no access strays.
pub struct Heads {
    offsets: HostOffsets,
    count: usize,
    rows: usize,
    reverse: bool,
}

impl Heads {
    /// # Safety
    ///
    /// Any offsets must stay valid while the result is used.
    pub unsafe fn new(scan: &Scan) -> Self {
        let (offsets, segments) = match scan.partition {
            Partition::Whole => (HostOffsets::Even(scan.rows), 1),
            Partition::Even(len) => (HostOffsets::Even(len), scan.rows / len),
            // SAFETY: the caller promises it.
            Partition::Ragged(offsets) => (unsafe { HostOffsets::new(offsets.array()) }, offsets.segments()),
        };
        Self { offsets, count: segments + 1, rows: scan.rows, reverse: scan.rules.reverse }
    }

    /// Bounds are numbered as the scan meets them too.
    #[inline(always)]
    fn bound(&self, index: usize) -> usize {
        let stored = |index| self.offsets.get(index).min(self.rows as u64) as usize;
        if self.reverse { self.rows - stored(self.count - 1 - index) } else { stored(index) }
    }

    /// The answer never falls as `row` rises, so even bad offsets are each read for one range of rows.
    fn first_from(&self, row: usize, Range { start: mut low, end: mut high }: Range<usize>) -> usize {
        while low < high {
            let middle = low.midpoint(high);
            if self.bound(middle) >= row { high = middle } else { low = middle + 1 }
        }
        low
    }

    /// The rows that lie in a segment.
    pub fn covered(&self) -> Range<usize> {
        self.bound(0)..self.bound(self.count - 1)
    }

    /// Makes `words` a bit for each of `rows`, set for a head. Row 0 always is one.
    pub fn mark(&self, rows: &Range<usize>, words: &mut Vec<u64>) {
        words.clear();
        words.resize(rows.len().div_ceil(64), 0);
        words[0] = (rows.start == 0).into();
        let mut set = |row: usize| {
            if rows.contains(&row) {
                words[(row - rows.start) / 64] |= 1 << ((row - rows.start) % 64);
            }
        };
        if let HostOffsets::Even(len) = self.offsets {
            return (rows.start.next_multiple_of(len)..rows.end).step_by(len).for_each(set);
        }
        let mut bounds = self.first_from(rows.start, 0..self.count)..self.first_from(rows.end, 0..self.count);
        if bounds.len() <= MOST_READ * rows.len() {
            return bounds.for_each(|index| set(self.bound(index)));
        }
        let mut row = rows.start;
        while !bounds.is_empty() && row < rows.end {
            row = row.max(self.bound(bounds.start));
            set(row);
            row += 1;
            bounds.start = self.first_from(row, bounds.clone());
        }
    }
}

/// The rows whose bits are set.
pub fn marked(words: &[u64]) -> impl Iterator<Item = usize> {
    words.iter().enumerate().filter(|(_, word)| **word != 0).flat_map(|(index, &word)| {
        let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|&rest| rest != 0).map(move |rest| 64 * index + rest.trailing_zeros() as usize)
    })
}
