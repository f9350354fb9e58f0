//! argmin and argmax on the CPU. A value with its position does not suit vectors, so the loops keep the two apart.
//! Along a row, a fold finds the value and a search then finds its place. Down columns, each has an array of its own.

use std::hint::select_unpredictable;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use smallvec::SmallVec;

use super::basic::{Arithmetic, Extreme, weakest};
use super::cells::chained;
use super::fold::{Fold, ROWS, Table, add_rows};
use super::lanes::{self, Lanewise};
use crate::backend::cpu::rows::Origin;
use crate::backend::cpu::simd::{bits_of, vectorised_widest};
use crate::base::dtype::Kind;
use crate::base::number::Number;
use crate::ops::scatter::Scatter;

/// With fewer rows or columns, keeping values and positions apart costs more than it saves.
const LEAST_SIDE: usize = 8;
/// A long run is folded so many bytes at a time, and only the best of those blocks is searched.
const BLOCK_BYTES: usize = 16 << 10;

/// A value and where it was found.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Located<A> {
    value: A,
    position: u64,
}

/// The identity's position. It loses every tie, and finishes as -1.
const NOWHERE: u64 = u64::MAX;

/// The first position of the greatest or least of items `T`. Values are compared in lanes `L`.
pub struct ArgExtreme<const MAX: bool, T, L, A>(pub PhantomData<(T, L, A)>);

impl<const MAX: bool, T: Number, L: Arithmetic, A: Arithmetic> ArgExtreme<MAX, T, L, A> {
    /// `best` is the extreme of the first `count` items.
    #[inline(always)]
    fn locate(items: &[T], count: usize, best: L, position: u64) -> Located<A> {
        let is_best = |value: L| !best.beats::<MAX>(value);
        let index = if const { size_of::<T>() == size_of::<L>() && !matches!(T::DTYPE.kind(), Kind::Complex) } {
            find(items, is_best)
        } else {
            // Halves and complex numbers are searched one at a time, so a fold passes over a block of them faster.
            let (block, mut skipped) = (1024 / size_of::<T>(), 0);
            while count - skipped > block && !is_best(lanes::fold::<Extreme<MAX, T, L>>(&items[skipped..][..block])) {
                skipped += block;
            }
            skipped + find(&items[skipped..], is_best)
        };
        Located { value: best.cast(), position: position.wrapping_add(index as u64) }
    }

    /// Updates each column's extreme and its row from [`ROWS`] later rows, from `first` on. With one row at a time the
    /// compiler would use masked stores, which are slow on AMD's Zen 3.
    #[inline(always)]
    fn meet(table: &Table<T>, first: usize, bests: &mut [L], places: &mut [u32]) {
        let (width, places) = (bests.len(), &mut places[..bests.len()]);
        // A row that is met again beats nothing.
        let row = |index: usize| &table.items[(first + index).min(table.rows - 1) * table.pitch..][..width];
        let rows: [&[T]; ROWS] = [row(0), row(1), row(2), row(3)];
        for column in 0..width {
            let (mut best, mut place) = (bests[column], 0);
            for (index, row) in rows.iter().enumerate() {
                let wins = row[column].cast::<L>().beats::<MAX>(best);
                best = select_unpredictable(wins, row[column].cast(), best);
                place = select_unpredictable(wins, (first + index) as u32, place);
            }
            (bests[column], places[column]) = (best, places[column].max(place));
        }
    }
}

impl<const MAX: bool, T: Number, L: Arithmetic, A: Arithmetic> Fold for ArgExtreme<MAX, T, L, A> {
    type Item = T;
    type Acc = Located<A>;
    type Result = i64;
    const COMMUTES: bool = true;
    const SCANS: bool = false;

    #[inline(always)]
    fn identity(&self) -> Located<A> {
        Located { value: weakest::<MAX, T>().cast(), position: NOWHERE }
    }

    #[inline(always)]
    fn lift(&self, item: T, position: u64) -> Located<A> {
        Located { value: item.cast(), position }
    }

    #[inline(always)]
    fn combine(&self, left: Located<A>, right: Located<A>) -> Located<A> {
        let ties_earlier = !left.value.beats::<MAX>(right.value) & (right.position < left.position);
        select_unpredictable(right.value.beats::<MAX>(left.value) | ties_earlier, right, left)
    }

    #[inline(always)]
    fn relocate(&self, acc: Located<A>, to: impl Fn(u64) -> u64) -> Located<A> {
        Located { position: if acc.position == NOWHERE { NOWHERE } else { to(acc.position) }, ..acc }
    }

    #[inline(always)]
    fn finish(&self, acc: Located<A>) -> i64 {
        acc.position as i64
    }

    fn scatter(&self) -> Option<Box<dyn Scatter + '_>> {
        chained(self)
    }

    fn resume(&self, _: i64) -> Option<Located<A>> {
        None
    }

    /// Finds the extreme value and then its first index. Selecting both at once compiles to a mispredicted branch.
    #[inline(always)]
    fn fold_few(&self, items: &[T], count: usize, pitch: usize, position: u64) -> Option<Located<A>> {
        let (mut best, mut place) = (items[0].cast::<L>(), count - 1);
        for index in 1..count {
            best = Extreme::<MAX, T, L>::merge(best, items[index * pitch].cast());
        }
        for index in (0..count - 1).rev() {
            place = select_unpredictable(best.beats::<MAX>(items[index * pitch].cast()), place, index);
        }
        Some(Located { value: best.cast(), position: position.wrapping_add(place as u64) })
    }

    #[inline(never)]
    fn extend(&self, acc: Located<A>, items: &[T], position: u64) -> Located<A> {
        let (len, mut best, mut first) = (BLOCK_BYTES / size_of::<T>(), weakest::<MAX, T>().cast::<L>(), 0);
        for (index, block) in items.chunks(len).enumerate() {
            let own = lanes::fold::<Extreme<MAX, T, L>>(block);
            if own.beats::<MAX>(best) {
                (best, first) = (own, index * len);
            }
        }
        let (block, position) = (&items[first..items.len().min(first + len)], position.wrapping_add(first as u64));
        // Most runs could not win even from their best block's first position, and are read only once. A tie can, since
        // a transposed array is read in the order of its memory.
        if block.is_empty() || self.combine(acc, Located { value: best.cast(), position }).position != position {
            return acc;
        }
        let found = vectorised_widest(
            #[inline(always)]
            |_| Self::locate(block, block.len(), best, position),
        );
        self.combine(acc, found)
    }

    #[inline(always)]
    fn add_rows(&self, table: Table<T>, totals: &mut [Located<A>]) {
        let (Table { rows, position, step, .. }, width) = (table, totals.len());
        if rows.min(width) < LEAST_SIDE {
            return add_rows(self, table, totals);
        }
        let mut bests = SmallVec::<[L; 128]>::from_elem(weakest::<MAX, T>().cast(), width);
        let mut places = SmallVec::<[u32; 128]>::from_elem(0, width);
        vectorised_widest(
            #[inline(always)]
            |_| {
                for first in (0..rows).step_by(ROWS) {
                    Self::meet(&table, first, &mut bests, &mut places);
                }
            },
        );
        for ((total, best), place) in totals.iter_mut().zip(bests).zip(places) {
            let position = position.wrapping_add(u64::from(place) * step);
            *total = self.combine(*total, Located { value: best.cast(), position });
        }
    }

    #[inline(always)]
    fn fold_segments(&self, items: &[T], bounds: &[u32], origin: Origin, accs: &mut [MaybeUninit<Located<A>>]) {
        if let [begin, end] = *bounds {
            accs[0].write(self.extend(self.identity(), &items[begin as usize..end as usize], origin.position(begin)));
            return;
        }
        vectorised_widest(
            #[inline(always)]
            |_| {
                lanes::fold_segments::<Extreme<MAX, T, L>>(
                    items,
                    bounds,
                    #[inline(always)]
                    |index, best| {
                        // An empty segment's extreme is the weakest value, so its search ends at once.
                        let begin = bounds[index];
                        let mut acc = Self::locate(
                            &items[begin as usize..],
                            (bounds[index + 1] - begin) as usize,
                            best,
                            origin.position(begin),
                        );
                        acc.position = select_unpredictable(begin == bounds[index + 1], NOWHERE, acc.position);
                        accs[index].write(acc);
                    },
                );
            },
        );
    }
}

/// The index of the first item that matches as an `L`, or the number of items if none does.
#[inline(always)]
fn find<T: Number, L: Number>(items: &[T], matches: impl Fn(L) -> bool) -> usize {
    const N: usize = 16;
    let (blocks, rest) = items.as_chunks::<N>();
    for (index, block) in blocks.iter().enumerate() {
        let mut flags = [0u8; N];
        for j in 0..N {
            flags[j] = u8::from(matches(block[j].cast())).wrapping_neg();
        }
        let found = bits_of(flags);
        if found != 0 {
            return index * N + found.trailing_zeros() as usize;
        }
    }
    blocks.len() * N + rest.iter().position(|item| matches(item.cast())).unwrap_or(rest.len())
}
