//! Variances. A run takes one pass over its items' distances from the first, and runs are merged as Chan, Golub and
//! LeVeque do (1979), so nothing large cancels.

use std::hint::select_unpredictable;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use fearless_simd::Level;
use smallvec::SmallVec;

use super::inexact::{Inexact, LANES, Moments, sum_of};
use super::sliding_moments::{self, LONGEST_WINDOW};
use crate::backend::cpu::bits::marked;
use crate::backend::cpu::rows::{Origin, Rows, Windows};
use crate::backend::cpu::simd::{in_vectors, prefetch_after, vectorised, vectorised_widest};
use crate::base::number::Number;
use crate::ops::cpu::basic::Accumulate;
use crate::ops::cpu::cells::Cellwise;
use crate::ops::cpu::fold::{Fold, Table, add_rows, finish_in_vectors};
use crate::ops::cpu::lanes::{BATCH, collapse, first_vector};
use crate::ops::cpu::windows::are_plain;
use crate::ops::scatter::Scatter;

/// Chains are short, since what cancels later multiplies their rounding errors.
const CHAIN_STEPS: usize = 32;

/// The variance of items `T`, as a real `R`, computed in `V`.
pub struct Variance<T, V, R> {
    /// Whether to give the standard deviation.
    pub is_root: bool,
    /// The squares are divided by the count less this.
    pub ddof: f64,
    pub types: PhantomData<(T, V, R)>,
}

/// The cells of a variance. Along a chain, a large mean would move by less than its last bit, so a cell keeps the
/// moments of the distances from its first item. All are halved, so that no distance between finite items overflows.
struct VarianceCells<'a, T, V, R>(&'a Variance<T, V, R>);

#[derive(Clone, Copy)]
struct Pivoted<V> {
    pivot: V,
    distances: Moments<V>,
}

impl<T: Number, V: Inexact<Real = f64>, R: Number> Cellwise for VarianceCells<'_, T, V, R> {
    type Item = T;
    type Acc = Moments<V>;
    type Cell = Pivoted<V>;

    fn empty(&self) -> Pivoted<V> {
        Pivoted { pivot: 0u8.cast(), distances: self.0.identity() }
    }

    #[inline(always)]
    fn with(&self, cell: Pivoted<V>, item: T, _: u64) -> Pivoted<V> {
        let pivot = item.cast::<V>() * 0.5;
        // An infinity's distance from itself is NaN, as in NumPy.
        let distances = Moments { mean: 0u8.cast(), squares: (pivot * 0.0).squared_size(), count: 1 };
        self.joined(cell, Pivoted { pivot, distances })
    }

    #[inline(always)]
    fn joined(&self, cell: Pivoted<V>, later: Pivoted<V>) -> Pivoted<V> {
        if cell.distances.count == 0 {
            return later;
        }
        let moved = Moments { mean: later.distances.mean.add(later.pivot - cell.pivot), ..later.distances };
        Pivoted { distances: self.0.combine(cell.distances, moved), ..cell }
    }

    fn accumulator(&self, Pivoted { pivot, distances }: Pivoted<V>) -> Moments<V> {
        Moments { mean: pivot.add(distances.mean) * 2.0, squares: distances.squares * 4.0, ..distances }
    }
}

/// In lanes, the sums of the distances of the first `count` items from `pivot`, and of their squares.
#[inline(always)]
fn power_sums<T: Number, V: Inexact<Real = f64>>(
    level: Level,
    items: &[T],
    count: usize,
    pivot: V,
) -> ([V; LANES], [f64; LANES]) {
    let (whole, last) = items.split_at((count - 1) / LANES * LANES);
    let (mut padded, left, zero) = (MaybeUninit::uninit(), (count - whole.len()) as i32, 0u8.cast::<V>());
    let (last, mut sums) = (first_vector::<T, LANES>(last, &mut padded), [zero; LANES]);
    prefetch_after(last);
    for j in 0..LANES {
        sums[j] = select_unpredictable((j as i32) < left, last[j].cast::<V>() - pivot, zero);
    }
    let mut squares = [0.0; LANES];
    (0..LANES).for_each(|j| squares[j] = sums[j].squared_size());
    for chain in whole.as_chunks::<LANES>().0.chunks(CHAIN_STEPS) {
        let (mut own_sums, mut own_squares) = ([zero; LANES], [0.0; LANES]);
        for vector in chain {
            prefetch_after(vector);
            for j in 0..LANES {
                let distance = vector[j].cast::<V>() - pivot;
                (own_sums[j], own_squares[j]) = (own_sums[j].add(distance), own_squares[j] + distance.squared_size());
            }
            (own_sums, own_squares) = (in_vectors(level, own_sums), in_vectors(level, own_squares));
        }
        (0..LANES).for_each(|j| (sums[j], squares[j]) = (sums[j].add(own_sums[j]), squares[j] + own_squares[j]));
    }
    (sums, squares)
}

/// The moments of `items` by a second pass, given how far their mean lies beyond the first.
#[inline(never)]
fn in_two_passes<T: Number, V: Inexact<Real = f64>>(items: &[T], beyond_first: V) -> Moments<V> {
    let (first, count) = (items[0].cast::<V>(), items.len() as u64);
    let squares = vectorised(
        #[inline(always)]
        |_| sum_of(items, |item| (item.cast::<V>() - first - beyond_first).squared_size()),
    );
    // Finite items give no finite squares only if those, or the distances themselves, overflow.
    if !squares.is_finite() && sum_of(items, |item| item.cast::<V>() * 0.0).squared_size() == 0.0 {
        return Moments { mean: first, squares: f64::INFINITY, count };
    }
    Moments { mean: first.add(beyond_first), squares, count }
}

/// Writes the moments of at most [`BATCH`] segments. Each step is a loop over them all, so none waits for the last.
#[inline(never)]
fn fold_batch<T: Number, V: Inexact<Real = f64>>(items: &[T], bounds: &[u32], accs: &mut [MaybeUninit<Moments<V>>]) {
    vectorised_widest(
        #[inline(always)]
        move |level| {
            let (len, zero) = (accs.len(), 0u8.cast::<V>());
            let (mut firsts, mut sums, mut squares) = ([zero; BATCH], [zero; BATCH], [0.0; BATCH]);
            assert!(len <= BATCH && bounds.len() == len + 1);
            for index in 0..len {
                let (items, count) = (&items[bounds[index] as usize..], bounds[index + 1] - bounds[index]);
                if count == 0 {
                    continue;
                }
                firsts[index] = items[0].cast();
                let lanes = power_sums(level, items, count as usize, firsts[index]);
                sums[index] = collapse::<Accumulate<false, V, V>, LANES>(level, lanes.0);
                squares[index] = collapse::<Accumulate<false, f64, f64>, LANES>(level, lanes.1);
            }
            let mut doubtful = 0u64;
            for index in 0..len {
                let (count, around_first) = ((bounds[index + 1] - bounds[index]) as i32, squares[index]);
                sums[index] = sums[index] / f64::from(count.max(1));
                squares[index] -= sums[index].squared_size() * f64::from(count);
                // One pass serves unless the first item lies so far out that more than three bits cancel.
                let serves = (squares[index] >= around_first / 8.0) & (squares[index] < f64::INFINITY);
                doubtful |= u64::from(!serves) << index;
            }
            for index in 0..len {
                let count = u64::from(bounds[index + 1] - bounds[index]);
                accs[index].write(Moments { mean: firsts[index].add(sums[index]), squares: squares[index], count });
            }
            for index in marked(&[doubtful]) {
                accs[index]
                    .write(in_two_passes(&items[bounds[index] as usize..bounds[index + 1] as usize], sums[index]));
            }
        },
    );
}

impl<T: Number, V: Inexact<Real = f64>, R: Number> Fold for Variance<T, V, R> {
    type Item = T;
    type Acc = Moments<V>;
    type Result = R;
    const COMMUTES: bool = true;
    const IS_DEAR: bool = true;

    #[inline(always)]
    fn identity(&self) -> Self::Acc {
        Moments { mean: 0u8.cast(), squares: 0.0, count: 0 }
    }

    #[inline(always)]
    fn lift(&self, item: T, _: u64) -> Self::Acc {
        // An infinity's distance from itself is NaN, as in NumPy.
        let mean = item.cast::<V>();
        Moments { mean, squares: (mean * 0.0).squared_size(), count: 1 }
    }

    #[inline]
    fn combine(&self, left: Self::Acc, right: Self::Acc) -> Self::Acc {
        if left.count == 0 || right.count == 0 {
            return if left.count > 0 { left } else { right };
        }
        let (apart, count) = (right.mean - left.mean, left.count + right.count);
        let share = right.count as i64 as f64 / count as i64 as f64;
        let squares = left.squares + right.squares + apart.squared_size() * (left.count as i64 as f64 * share);
        // Once the squares have overflowed, a mean that overflowed too would turn them to NaN.
        Moments {
            mean: if squares == f64::INFINITY { left.mean } else { left.mean.add(apart * share) },
            squares,
            count,
        }
    }

    #[inline(always)]
    fn finish(&self, acc: Self::Acc) -> R {
        let freedom = acc.count as i64 as f64 - self.ddof;
        let variance = if freedom > 0.0 { acc.squares / freedom } else { f64::NAN };
        (if self.is_root { variance.sqrt() } else { variance }).cast()
    }

    fn finish_each(&self, accs: &[Self::Acc], results: &mut [MaybeUninit<R>]) {
        finish_in_vectors(self, accs, results);
    }

    fn scatter(&self) -> Option<Box<dyn Scatter + '_>> {
        Some(Box::new(VarianceCells(self)))
    }

    fn resume(&self, _: R) -> Option<Self::Acc> {
        None
    }

    unsafe fn slide(&self, rows: Rows, windows: Windows, accs: *mut Self::Acc) -> Option<()> {
        (are_plain(rows, windows) && windows.len <= LONGEST_WINDOW).then_some(())?;
        // SAFETY: the rows are one dense column, and there is room for an accumulator for each.
        let (items, accs) = unsafe {
            (from_raw_parts(rows.items.cast::<T>(), rows.count), from_raw_parts_mut(accs.cast(), rows.count))
        };
        sliding_moments::slide::<T, V>(items, windows, accs)
    }

    fn fold(&self, items: &[T], _: u64) -> Self::Acc {
        let mut acc = [MaybeUninit::uninit()];
        self.fold_segments(items, &[0, items.len() as u32], Origin::Item(0), &mut acc);
        // SAFETY: there is one segment, whose accumulator was just written.
        unsafe { acc[0].assume_init() }
    }

    fn fold_segments(&self, items: &[T], bounds: &[u32], _: Origin, accs: &mut [MaybeUninit<Self::Acc>]) {
        for (batch, accs) in accs[..bounds.len() - 1].chunks_mut(BATCH).enumerate() {
            fold_batch(items, &bounds[batch * BATCH..][..=accs.len()], accs);
        }
    }

    /// Takes two passes over each column's distances from the first row. Those vectorise, where merging items does not.
    #[inline(never)]
    fn add_rows(&self, table: Table<T>, totals: &mut [Self::Acc]) {
        let (width, rows) = (totals.len(), table.rows);
        let mut means = SmallVec::<[V; 128]>::from_elem(0u8.cast(), width);
        let mut squares = SmallVec::<[f64; 128]>::from_elem(0.0, width);
        let row = |index: usize| &table.items[index * table.pitch..][..width];
        vectorised_widest(
            #[inline(always)]
            |_| {
                let (means, squares, firsts) = (&mut means[..width], &mut squares[..width], row(0));
                for items in (1..rows).map(row) {
                    for j in 0..width {
                        means[j] = means[j].add(items[j].cast::<V>() - firsts[j].cast());
                    }
                }
                means.iter_mut().for_each(|mean| *mean = *mean / rows as f64);
                for items in (0..rows).map(row) {
                    for j in 0..width {
                        squares[j] += (items[j].cast::<V>() - firsts[j].cast() - means[j]).squared_size();
                    }
                }
            },
        );
        for (j, total) in totals.iter_mut().enumerate() {
            if squares[j].is_finite() {
                let own =
                    Moments { mean: row(0)[j].cast::<V>().add(means[j]), squares: squares[j], count: rows as u64 };
                *total = self.combine(*total, own);
            } else {
                // Merging item by item tells an overflow from an item that is not finite.
                add_rows(self, Table { items: &table.items[j..], ..table }, std::slice::from_mut(total));
            }
        }
    }
}
