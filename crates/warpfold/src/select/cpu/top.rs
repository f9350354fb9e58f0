//! The first k keys of a segment. A bound on their codes lets most items be passed over in vectors. It starts from a
//! sample, and falls to the k-th key whenever twice as many have been kept.

use std::ops::Range;

use super::few::{MOST_COUNTED, at_ranks, sort_distinct};
use super::keys::{Items, Key, PIECE, Reader, keep_within};
use crate::backend::cpu::simd::vectorised;
use crate::backend::cpu::threads::map_tasks;
use crate::backend::cpu::unsigned::Bits;
use crate::base::error::Result;
use crate::sort::cpu::ranks::{MAX_RANKED, sort_by_ranks};
use crate::sort::cpu::words::Word;

/// Up to so many of the top are bounded by the least codes of as many lanes.
const LANES: usize = MAX_RANKED;
const TASK: usize = 1 << 17;

/// A code that at least k of these reach.
fn lane_bound<W: Word>(codes: &[W], k: usize) -> W {
    let (true, [first, rows @ ..]) = (k <= LANES, codes.as_chunks::<LANES>().0) else { return W::truncated(u64::MAX) };
    vectorised(
        #[inline(always)]
        |level| {
            let mut least = *first;
            for row in rows {
                least = std::array::from_fn(|lane| least[lane].min(row[lane]));
            }
            // For a small k, 8 lanes give nearly as tight a bound as 16, and take a quarter of the comparisons to rank.
            let lanes = if k <= LANES / 4 { LANES / 2 } else { LANES };
            if lanes < LANES {
                least = std::array::from_fn(|lane| least[lane].min(least[lane ^ (LANES / 2)]));
            }
            let mut sorted = [W::truncated(0); LANES];
            sort_by_ranks(level, &least, &mut sorted, lanes);
            sorted[k - 1]
        },
    )
}

/// Leaves the first k, in any order.
fn cut<K: Key>(keys: &mut Vec<K>, k: usize) {
    if keys.len() > k {
        keys.select_nth_unstable(k - 1);
        keys.truncate(k);
    }
}

pub struct Top<'a> {
    pub items: Items<'a>,
    pub segment: Range<usize>,
    /// It is not 0, and no more than the segment holds.
    pub k: usize,
    /// How far the items of later segments follow.
    pub reach: usize,
}

impl Top<'_> {
    /// Adds the keys of `part` that may be among the first k, of those whose codes reach `bound`.
    fn scan<K: Key>(&self, reader: &mut Reader<K>, part: Range<usize>, mut bound: K::Code, keys: &mut Vec<K>) {
        let (k, zero) = (self.k, K::Code::truncated(0));
        for first in part.clone().step_by(PIECE) {
            if keys.len() >= 2 * k {
                cut(keys, k);
                // A later item must beat the k-th, since it would lose a tie.
                let Some(below) = keys[k - 1].code().into().checked_sub(1) else { return };
                bound = Bits::truncated(below);
            }
            let codes = reader.codes(self.items, first..part.end.min(first + PIECE), self.reach);
            let before = keys.len();
            if first == part.start {
                bound = bound.min(lane_bound(codes, k));
            }
            keep_within(codes, first - self.segment.start, [zero, bound], keys);
            // Where most pass, as in sorted input, this piece's own bound is the better one.
            if k <= LANES && keys.len() - before > PIECE / 8 {
                let own = lane_bound(codes, k);
                keys.retain(|key| key.code() <= own);
            }
        }
    }

    fn gather<K: Key>(&self, reader: &mut Reader<K>, bound: K::Code, keys: &mut Vec<K>) -> Result<()> {
        let (Range { start, end }, task) = (self.segment.clone(), TASK.max(4 * self.k));
        keys.clear();
        if end - start <= task {
            self.scan(reader, start..end, bound, keys);
            return Ok(());
        }
        let parts = map_tasks((end - start).div_ceil(task), |reader: &mut Reader<K>, index| {
            let (first, mut own) = (start + index * task, Vec::new());
            self.scan(reader, first..end.min(first + task), bound, &mut own);
            cut(&mut own, self.k);
            own
        })?;
        parts.into_iter().for_each(|part| keys.extend(part));
        Ok(())
    }

    /// Leaves the first k keys, in their order.
    pub fn find<K: Key>(&self, reader: &mut Reader<K>, keys: &mut Vec<K>) -> Result<()> {
        let (len, k, everything) = (self.segment.len(), self.k, K::Code::truncated(u64::MAX));
        let mut bound = everything;
        if len > PIECE || (k > LANES && len >= 8 * k) {
            let count = (2 * len.isqrt()).min(len / 8);
            let middle = (k * count) as f64 / len as f64;
            let rank = (middle + 3.0 * middle.sqrt()) as usize + 3;
            if rank < count {
                bound = at_ranks(reader.sample(self.items, &self.segment, count), rank, rank)[0];
            }
        }
        self.gather(reader, bound, keys)?;
        if keys.len() < k {
            self.gather(reader, everything, keys)?;
        }
        if keys.len() > MOST_COUNTED {
            cut(keys, k);
        }
        sort_distinct(keys);
        keys.truncate(k);
        Ok(())
    }
}
