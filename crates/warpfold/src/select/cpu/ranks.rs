//! The keys at a quantile's ranks (Floyd and Rivest, "Expected Time Bounds for Selection", 1975). A sample suggests two
//! codes around them. One read, in vectors, counts the keys up to the lower and keeps those between, among which the
//! ranks are then found. If the sample has misled, a second read opens the range on that side.

use std::ops::Range;

use super::few::{MOST_IN_NETWORK, at_ranks, have_network, sorted_codes};
use super::keys::{Items, Key, PIECE, Reader, keep_within};
use crate::backend::cpu::simd::vectorised_widest;
use crate::backend::cpu::threads::map_tasks;
use crate::backend::cpu::unsigned::Bits;
use crate::base::error::Result;
use crate::select::job::{Ranks, Rule};
use crate::sort::cpu::ranks::MAX_RANKED;

/// Up to so many keys are selected with no sample: if no network takes them, and if one does.
const MOST_UNSAMPLED: [usize; 2] = [160, MOST_IN_NETWORK];
const TASK: usize = 1 << 17;

/// The keys before a range, those that are before it or equal its lower end, those that do not pass it, and the NaNs.
type Tally = [usize; 4];

fn add(a: Tally, b: Tally) -> Tally {
    std::array::from_fn(|at| a[at] + b[at])
}

pub struct Quantile<'a> {
    pub items: Items<'a>,
    pub segment: Range<usize>,
    pub q: f64,
    pub rule: Rule,
    /// How far the items of later segments follow.
    pub reach: usize,
}

/// The ranks, and their keys.
pub type Found<K> = Option<(Ranks, [K; 2])>;

impl Quantile<'_> {
    /// Keys with no position that equal an end of the range are only counted, so that ties take no memory.
    fn scan<K: Key>(&self, reader: &mut Reader<K>, part: Range<usize>, ends: [K::Code; 2], keys: &mut Vec<K>) -> Tally {
        let ([low, high], last_number) = (ends, K::Code::truncated(self.items.last_number));
        let inner = [low.into().saturating_add(1), high.into().saturating_sub(1)].map(Bits::truncated);
        part.clone().step_by(PIECE).fold([0; 4], |tally, first| {
            let codes = reader.codes(self.items, first..part.end.min(first + PIECE), self.reach);
            if K::IS_TAGGED || low < high {
                keep_within(codes, first - self.segment.start, if K::IS_TAGGED { ends } else { inner }, keys);
            }
            let counts = vectorised_widest(
                #[inline(always)]
                |_| {
                    let mut counts = [0u32; 4];
                    for &code in codes {
                        let tests = [code < low, code <= low, code <= high, code > last_number];
                        counts.iter_mut().zip(tests).for_each(|(count, test)| *count += u32::from(test));
                    }
                    counts
                },
            );
            add(tally, counts.map(|count| count as usize))
        })
    }

    fn gather<K: Key>(&self, reader: &mut Reader<K>, ends: [K::Code; 2], keys: &mut Vec<K>) -> Result<Tally> {
        let Range { start, end } = self.segment.clone();
        keys.clear();
        if end - start <= TASK {
            return Ok(self.scan(reader, start..end, ends, keys));
        }
        let parts = map_tasks((end - start).div_ceil(TASK), |reader: &mut Reader<K>, index| {
            let (first, mut own) = (start + index * TASK, Vec::new());
            (self.scan(reader, first..end.min(first + TASK), ends, &mut own), own)
        })?;
        parts.iter().for_each(|(_, part)| keys.extend(part));
        Ok(parts.iter().map(|part| part.0).fold([0; 4], add))
    }

    fn guess<K: Key>(&self, reader: &mut Reader<K>) -> [K::Code; 2] {
        let (len, last_number) = (self.segment.len(), K::Code::truncated(self.items.last_number));
        let sample = reader.sample(self.items, &self.segment, (len / 12).min(12 * len.isqrt()));
        let numbers = sample.iter().filter(|&&code| code <= last_number).count() as f64;
        // A short segment is read again at little cost, so its range may be the narrower.
        let deviations = if len <= 4 * PIECE { 1.7 } else { 3.0 };
        let (middle, margin) = (self.q * numbers, deviations * (numbers * self.q * (1.0 - self.q)).sqrt() + 1.0);
        let (low, high) = (middle - margin, middle + margin);
        let [lower, upper] = [low, high].map(|rank| (rank as usize).min(sample.len() - 1));
        let found = at_ranks(sample, lower, upper);
        [if low >= 0.0 { found[0] } else { Bits::truncated(0) }, if high < numbers { found[1] } else { last_number }]
    }

    #[inline]
    fn find_in_short<K: Key>(&self, reader: &mut Reader<K>, keys: &mut Vec<K>) -> Found<K> {
        let (len, last_number) = (self.segment.len(), K::Code::truncated(self.items.last_number));
        let codes = reader.padded(self.items, self.segment.clone(), self.reach);
        if !K::IS_TAGGED && len <= MAX_RANKED {
            let sorted = sorted_codes(codes, len);
            let nans = sorted[..len].iter().rev().take_while(|&&code| code > last_number).count();
            let ranks = self.rule.ranks(self.q, len, nans)?;
            return Some((ranks, [ranks.lower, ranks.upper].map(|rank| K::new(sorted[rank], 0))));
        }
        let nans: u32 = codes[..len].iter().map(|&code| u32::from(code > last_number)).sum();
        let ranks = self.rule.ranks(self.q, len, nans as usize)?;
        keys.clear();
        keys.extend(codes[..len].iter().enumerate().map(|(at, &code)| K::new(code, at)));
        Some((ranks, at_ranks(keys, ranks.lower, ranks.upper)))
    }

    #[inline]
    pub fn find<K: Key>(&self, reader: &mut Reader<K>, keys: &mut Vec<K>) -> Result<Found<K>> {
        if self.segment.len() <= MOST_UNSAMPLED[usize::from(have_network::<K>())] {
            return Ok(self.find_in_short(reader, keys));
        }
        self.find_in_long(reader, keys)
    }

    fn find_in_long<K: Key>(&self, reader: &mut Reader<K>, keys: &mut Vec<K>) -> Result<Found<K>> {
        let mut ends = self.guess(reader);
        // A third read would mean that the items have changed during the call.
        for _ in 0..2 {
            let [before, to_low, to_high, nans] = self.gather(reader, ends, keys)?;
            let Some(ranks) = self.rule.ranks(self.q, self.segment.len(), nans) else { break };
            if ranks.lower < before {
                ends[0] = Bits::truncated(0);
            }
            if ranks.upper >= to_high {
                ends[1] = Bits::truncated(self.items.last_number);
            }
            if ranks.lower < before || ranks.upper >= to_high {
                continue;
            }
            // The ranks that the kept keys hold. Any other is that of a key at an end of the range.
            let first = if K::IS_TAGGED { before } else { to_low };
            let kept = first..first + keys.len();
            let within = |rank: usize| rank.clamp(first, kept.end.max(first + 1) - 1) - first;
            let found = if keys.is_empty() {
                [K::default(); 2]
            } else {
                at_ranks(keys, within(ranks.lower), within(ranks.upper))
            };
            let key =
                |rank, found| if kept.contains(&rank) { found } else { K::new(ends[usize::from(rank >= first)], 0) };
            return Ok(Some((ranks, [key(ranks.lower, found[0]), key(ranks.upper, found[1])])));
        }
        Ok(None)
    }

    /// The same, of a segment that is sorted.
    pub fn pick<K: Key>(&self) -> Found<K> {
        let (Range { start, end }, Items { column, coding, last_number }) = (self.segment.clone(), self.items);
        let code = |at: usize| {
            let mut bits = [0u64];
            column.read(at, &mut bits);
            coding.code(bits[0], false)
        };
        // NaNs come last.
        let mut nans = if start < end && code(end - 1) > last_number { start..end } else { end..end };
        while !nans.is_empty() {
            let middle = nans.start.midpoint(nans.end);
            if code(middle) > last_number { nans.end = middle } else { nans.start = middle + 1 }
        }
        let ranks = self.rule.ranks(self.q, end - start, end - nans.start)?;
        Some((ranks, [ranks.lower, ranks.upper].map(|rank| K::new(Bits::truncated(code(start + rank)), 0))))
    }
}
