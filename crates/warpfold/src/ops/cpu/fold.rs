//! What a built-in operator implements for the CPU: a monoid over accumulators, between a `lift` and a `finish`.
//!
//! ```text
//! mean of [3, 5]:  lift -> (3, 1), (5, 1)    combine -> (8, 2)    finish -> 4
//! ```
//!
//! The provided methods are plain loops over those, which an operator may replace with faster ones.

use std::mem::MaybeUninit;

use fearless_simd::Level;

use crate::backend::cpu::rows::{Origin, Rows, Windows};
use crate::backend::cpu::simd::vectorised_widest;
use crate::ops::operator::CpuVTable;
use crate::ops::scatter::Scatter;

/// The number of items that are scanned as one vector.
pub const GROUP: usize = 8;
/// Rows that are folded before they meet the total, which saves traffic to it and shortens its chain.
pub const ROWS: usize = 4;

/// At least one row of items. The rows start `pitch` items apart, and their positions are `step` apart.
#[derive(Clone, Copy)]
pub struct Table<'a, T> {
    pub items: &'a [T],
    pub rows: usize,
    pub pitch: usize,
    /// That of the first row.
    pub position: u64,
    pub step: u64,
}

/// An operator over Rust types.
pub trait Fold: Send + Sync + 'static {
    type Item: Copy;
    type Acc: Copy;
    type Result: Copy;

    /// Whether operands may be swapped.
    const COMMUTES: bool;
    /// An operator that uses positions has no scan, and is spared its code.
    const SCANS: bool = true;
    /// Whether an accumulator is one number, so that an array of them is a vector.
    const IS_NUMBER: bool = false;
    /// Whether a result has the bits of its accumulator.
    const FINISHES_AS_IS: bool = false;
    /// Whether every grouping of the items gives the same bits.
    const IS_EXACT: bool = false;
    /// Whether this is a minimum or a maximum of floats, which a serial chain scans faster than a tree does.
    const SELECTS_FLOATS: bool = false;
    /// Whether this is a sum of integers, which can start afresh with no branch.
    const ADDS_INTEGERS: bool = false;
    /// Whether this is a sum, a minimum or a maximum of f32 or f64, which are used enough to be worth more loops.
    const IS_USUAL: bool = false;
    /// Whether `combine` costs so much that even the shortest segments are better left to `fold_segments`.
    const IS_DEAR: bool = false;
    /// Whether any accumulator [`is_absorbing`](Self::is_absorbing).
    const MAY_ABSORB: bool = false;

    fn identity(&self) -> Self::Acc;

    fn lift(&self, item: Self::Item, position: u64) -> Self::Acc;

    fn combine(&self, left: Self::Acc, right: Self::Acc) -> Self::Acc;

    /// As `combine`, in a chain in which each step waits for the last. It may branch on what is rare.
    #[inline(always)]
    fn combine_serially(&self, left: Self::Acc, right: Self::Acc) -> Self::Acc {
        self.combine(left, right)
    }

    /// Replaces any position that `acc` holds with what `to` makes of it.
    #[inline(always)]
    fn relocate(&self, acc: Self::Acc, _to: impl Fn(u64) -> u64) -> Self::Acc {
        acc
    }

    /// Multiplies any position that `acc` holds by `scale`, and adds `by`.
    #[inline(always)]
    fn shift(&self, acc: Self::Acc, scale: u64, by: u64) -> Self::Acc {
        self.relocate(acc, |position| (position * scale).wrapping_add(by))
    }

    fn finish(&self, acc: Self::Acc) -> Self::Result;

    #[inline(always)]
    fn finish_each(&self, accs: &[Self::Acc], results: &mut [MaybeUninit<Self::Result>]) {
        accs.iter().zip(results).for_each(|(&acc, result)| _ = result.write(self.finish(acc)));
    }

    /// Whether each of `items` leaves `acc` as it is, if that is cheap to tell.
    #[inline(always)]
    fn outlasts(&self, _acc: Self::Acc, _items: &[Self::Item]) -> bool {
        false
    }

    /// The accumulator that finishes as `result`, if a result says enough for that.
    fn resume(&self, result: Self::Result) -> Option<Self::Acc>;

    /// Whether `acc` absorbs every other on either side, as true does in any.
    fn is_absorbing(&self, _acc: Self::Acc) -> bool {
        false
    }

    /// As [`CpuVTable::skipping_nan`].
    fn skipping_nan(&self) -> Option<Box<dyn CpuVTable>> {
        None
    }

    /// As [`CpuVTable::scatter`].
    fn scatter(&self) -> Option<Box<dyn Scatter + '_>> {
        None
    }

    /// The accumulator of a run, whose first item is at `position`.
    #[inline(always)]
    fn fold(&self, items: &[Self::Item], position: u64) -> Self::Acc {
        fold_in_order(self, items, position)
    }

    /// The accumulator of a few items that lie `pitch` apart, if there is a faster way than a chain of `combine`.
    #[inline(always)]
    fn fold_few(&self, _items: &[Self::Item], _count: usize, _pitch: usize, _position: u64) -> Option<Self::Acc> {
        None
    }

    /// Adds a run to `acc`. It is a later one, unless the operator commutes.
    #[inline(always)]
    fn extend(&self, acc: Self::Acc, items: &[Self::Item], position: u64) -> Self::Acc {
        self.combine(acc, self.fold(items, position))
    }

    /// Adds each column of `items` to its own of `totals`.
    #[inline(always)]
    fn add_rows(&self, items: Table<Self::Item>, totals: &mut [Self::Acc]) {
        add_rows(self, items, totals);
    }

    /// As `fold_segments`, for rows of `width` items that start `pitch` apart. It gives None, and writes nothing,
    /// unless the operator has a faster way than that of `columns.rs`.
    #[inline(always)]
    fn fold_wide_segments(
        &self,
        _items: &[Self::Item],
        _width_and_pitch: [usize; 2],
        _bounds: &[u32],
        _accs: &mut [MaybeUninit<Self::Acc>],
    ) -> Option<()> {
        None
    }

    /// As [`CpuVTable::slide`]. It gives None unless the operator has a faster way for these items than that of
    /// `windows.rs`.
    ///
    /// # Safety
    ///
    /// `rows` must point to items, among which the bounds lie in order, and `accs` have room for an accumulator for
    /// each.
    #[inline(always)]
    unsafe fn slide(&self, _rows: Rows, _windows: Windows, _accs: *mut Self::Acc) -> Option<()> {
        None
    }

    /// The running results of a group, if there are instructions that give the bits of `prefixes.rs`.
    #[inline(always)]
    fn scan_group(&self, _level: Level, _items: &[Self::Item; GROUP]) -> Option<[Self::Acc; GROUP]> {
        None
    }

    /// Writes the accumulator of the items between each pair of neighbours in `bounds`.
    #[inline(always)]
    fn fold_segments(&self, items: &[Self::Item], bounds: &[u32], origin: Origin, accs: &mut [MaybeUninit<Self::Acc>]) {
        for (pair, acc) in bounds.windows(2).zip(accs) {
            acc.write(self.fold(&items[pair[0] as usize..pair[1] as usize], origin.position(pair[0])));
        }
    }
}

/// The [`GROUP`] values from `first` on.
#[inline(always)]
pub fn group_at<T>(values: &[T], first: usize) -> &[T; GROUP] {
    values[first..].first_chunk().expect("the group lies within the values")
}

/// A [`Fold::finish_each`] in vectors, for a `finish` that is dear and has no branch.
#[inline(always)]
pub fn finish_in_vectors<F: Fold>(op: &F, accs: &[F::Acc], results: &mut [MaybeUninit<F::Result>]) {
    vectorised_widest(
        #[inline(always)]
        move |_| {
            for (&acc, result) in accs.iter().zip(results) {
                result.write(op.finish(acc));
            }
        },
    );
}

/// Folds in blocks, so that rounding errors do not build up along one chain.
#[inline(always)]
pub fn fold_in_order<F: Fold + ?Sized>(op: &F, items: &[F::Item], mut position: u64) -> F::Acc {
    let mut total = op.identity();
    for block in items.chunks(64) {
        total = op.combine(total, fold_chain(op, block, position));
        position = position.wrapping_add(64);
    }
    total
}

#[inline(always)]
pub fn fold_chain<F: Fold + ?Sized>(op: &F, items: &[F::Item], position: u64) -> F::Acc {
    let mut acc = op.lift(items[0], position);
    for (j, &item) in items.iter().enumerate().skip(1) {
        acc = op.combine(acc, op.lift(item, position.wrapping_add(j as u64)));
    }
    acc
}

/// The default of [`Fold::add_rows`].
#[inline(never)]
pub fn add_rows<F: Fold + ?Sized>(op: &F, table: Table<F::Item>, totals: &mut [F::Acc]) {
    let Table { items, rows, pitch, position, step } = table;
    vectorised_widest(
        #[inline(always)]
        |_| {
            let width = totals.len();
            let row = |index: usize| (&items[index * pitch..][..width], position.wrapping_add(index as u64 * step));
            for first in (0..rows / ROWS).map(|block| block * ROWS) {
                let (a, b, c, d) = (row(first), row(first + 1), row(first + 2), row(first + 3));
                for (j, total) in totals.iter_mut().enumerate() {
                    let near = op.combine(op.lift(a.0[j], a.1), op.lift(b.0[j], b.1));
                    let far = op.combine(op.lift(c.0[j], c.1), op.lift(d.0[j], d.1));
                    *total = op.combine(*total, op.combine(near, far));
                }
            }
            for (items, position) in (rows / ROWS * ROWS..rows).map(row) {
                for (total, &item) in totals.iter_mut().zip(items) {
                    *total = op.combine(*total, op.lift(item, position));
                }
            }
        },
    );
}
