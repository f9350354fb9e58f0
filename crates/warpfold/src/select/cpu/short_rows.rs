//! Quantiles of short rows. Each row takes one lane of a vector, so one sorting network orders many rows at once, with
//! no shuffle and no spare lane. It is Batcher's merge exchange (Knuth, volume 3, algorithm 5.2.2M).

use std::ops::Range;

use super::keys::{Items, Key, PIECE, Reader};
use super::ranks::Found;
use crate::backend::cpu::simd::vectorised_widest;
use crate::backend::cpu::unsigned::Bits;
use crate::select::job::Rule;

const LANES: usize = 64;
/// Longer rows are sorted as fast one at a time.
pub const LONGEST_ROW: usize = PIECE / LANES;

/// Rows of `len` items, which is from 1 to [`LONGEST_ROW`].
pub struct ShortRows<'a> {
    pub items: Items<'a>,
    pub rows: Range<usize>,
    pub len: usize,
}

/// The pairs of places that sort `len` keys, if each pair in turn is put in order.
fn comparators(len: usize) -> Vec<[usize; 2]> {
    let (half, mut pairs) = (len.next_power_of_two() / 2, Vec::new());
    let halvings = |from: usize| std::iter::successors(Some(from), |it| Some(it / 2));
    for bit in halvings(half).take_while(|&bit| bit > 0) {
        let merges = halvings(half).take_while(|&span| span > bit).map(|span| (span - bit, bit));
        for (apart, side) in std::iter::once((bit, 0)).chain(merges) {
            pairs.extend((0..len - apart).filter(|at| at & bit == side).map(|at| [at, at + apart]));
        }
    }
    pairs
}

/// Sorts up to [`LANES`] rows of `codes`, each into a lane of `columns`.
fn sort_into_lanes<W: Copy + Ord>(codes: &[W], comparators: &[[usize; 2]], columns: &mut [[W; LANES]]) {
    let rows = LANES.min(codes.len() / columns.len());
    for (lane, row) in (0..rows).zip(codes.chunks_exact(columns.len())) {
        columns.iter_mut().zip(row).for_each(|(column, &code)| column[lane] = code);
    }
    vectorised_widest(
        #[inline(always)]
        |_| {
            for &pair in comparators {
                let [lower, upper] = columns.get_disjoint_mut(pair).expect("a comparator joins two columns");
                // With a constant count, the compiler unrolls this loop and leaves words of 8 bytes scalar.
                for (a, b) in lower[..rows].iter_mut().zip(upper) {
                    (*a, *b) = ((*a).min(*b), (*a).max(*b));
                }
            }
        },
    );
}

impl ShortRows<'_> {
    /// Hands `emit` what decides each row's quantile, in order. The keys have no positions.
    #[inline]
    pub fn find<K: Key>(&self, q: f64, rule: Rule, reader: &mut Reader<K>, mut emit: impl FnMut(Found<K>)) {
        let (len, last_number) = (self.len, K::Code::truncated(self.items.last_number));
        let (comparators, usual) = (comparators(len), rule.ranks(q, len, 0));
        let mut columns = vec![[last_number; LANES]; len];
        for first in self.rows.clone().step_by(LANES) {
            let count = LANES.min(self.rows.end - first);
            let codes = reader.codes(self.items, first * len..(first + count) * len, self.rows.end * len);
            sort_into_lanes(codes, &comparators, &mut columns);
            for lane in 0..count {
                let nans = columns.iter().rev().take_while(|column| column[lane] > last_number).count();
                let ranks = if nans == 0 { usual } else { rule.ranks(q, len, nans) };
                emit(ranks.map(|ranks| (ranks, [ranks.lower, ranks.upper].map(|at| K::new(columns[at][lane], 0)))));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_of_every_length_are_sorted() {
        let mut rng = fastrand::Rng::with_seed(0);
        for len in 1..=LONGEST_ROW {
            let mut codes = Vec::from_iter((0..len * LANES).map(|_| rng.u32(..)));
            let mut columns = vec![[0; LANES]; len];
            sort_into_lanes(&codes, &comparators(len), &mut columns);
            for (lane, row) in codes.chunks_exact_mut(len).enumerate() {
                row.sort_unstable();
                assert!(columns.iter().map(|column| &column[lane]).eq(&*row), "row {lane} of {len}");
            }
        }
    }
}
