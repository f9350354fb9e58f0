//! The segmented scan of one piece, by one thread. Rows go in blocks of 64, whose head flags are one word.
//!
//! A block of one column with no head takes Sklansky's scan (1960) in groups of eight, as three shuffles and adds:
//!
//! ```text
//! items   a  b   c    d     e   f   g    h
//! pairs   a  ab  c    cd    e   ef  g    gh
//! fours   a  ab  abc  abcd  e   ef  efg  efgh
//! eights  a  ab  abc  abcd  a-e a-f a-g  a-h
//! ```
//!
//! A block with heads is scanned serially, as is a minimum or a maximum of floats. Wide rows are scanned a row at a
//! time, in vectors across the columns. Each block is summed apart from what comes before it, so that rounding errors
//! do not build up along one chain.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::ops::RangeInclusive;

use fearless_simd::Level;

use super::fold::{Fold, GROUP, group_at};
use crate::backend::cpu::simd::{prefetch_after, vectorised};

/// The rows whose heads are one word.
const BLOCK: usize = 64;
/// With more heads than this in a block, mispredicted branches cost more than chains that pass through memory.
const MOST_BRANCHES: u32 = 4;
/// The widths that `scan_in_groups` takes. Narrower rows waste most lanes, and wider ones are faster a row at a time.
const GROUPED_WIDTHS: RangeInclusive<usize> = 4..=2 * GROUP;
const LINE_BYTES: usize = 64;

/// An operator, and the order in which a scan meets its operands.
pub struct Ordered<'a, F> {
    pub op: &'a F,
    pub flipped: bool,
}

impl<F: Fold> Ordered<'_, F> {
    #[inline(always)]
    fn join(&self, earlier: F::Acc, later: F::Acc) -> F::Acc {
        if !F::COMMUTES && self.flipped { self.op.combine(later, earlier) } else { self.op.combine(earlier, later) }
    }

    /// As `join`, where `earlier` is the result of the step before.
    #[inline(always)]
    fn follow(&self, earlier: F::Acc, later: F::Acc) -> F::Acc {
        if F::COMMUTES { self.op.combine_serially(earlier, later) } else { self.join(earlier, later) }
    }

    /// As [`CpuVTable::scan`](crate::ops::operator::CpuVTable::scan).
    #[inline(always)]
    pub fn scan(&self, items: &[F::Item], width: usize, pitch: usize, heads: &[u64], accs: &mut [MaybeUninit<F::Acc>]) {
        let rows = accs.len() / width;
        let mut first = 0;
        while first < rows {
            let (done, rest) = accs.split_at_mut(first * width);
            // SAFETY: earlier blocks wrote all that is done.
            let last_row = unsafe { assume_written(&mut done[first.saturating_sub(1) * width..]) };
            let (items, heads) = (&items[first * pitch..], &heads[first / BLOCK..]);
            if pitch == 1 && first > 0 && first + BLOCK <= rows && heads[0] == 0 {
                let plain = heads.iter().take((rows - first) / BLOCK).take_while(|&&word| word == 0).count() * BLOCK;
                self.scan_plain_blocks(last_row[0], &items[..plain], rest);
                first += plain;
                continue;
            }
            let count = BLOCK.min(rows - first);
            // A vector's load and store overrun a row that is narrower than it, so later rows must follow the block.
            let has_room = width >= GROUP || first + count + GROUP <= rows;
            if const { F::IS_NUMBER } && GROUPED_WIDTHS.contains(&width) && has_room {
                self.scan_in_groups(last_row, items, [count, width, pitch], heads[0], rest);
                first += BLOCK;
                continue;
            }
            let block = &mut rest[..count * width];
            if pitch == 1 {
                let items = &items[..block.len()];
                prefetch_lines_after(items);
                // With the strides known, the scan takes half the time.
                self.scan_column(last_row.first(), items, 1, heads[0], block, 1);
            } else if width < GROUP {
                for column in 0..width {
                    let (items, accs) = (&items[column..], &mut block[column..]);
                    self.scan_column(last_row.get(column), items, pitch, heads[0], accs, width);
                }
            } else {
                // Where nothing rounds, a block need not be summed apart.
                self.scan_rows(if F::IS_EXACT { last_row } else { &[] }, items, [width, pitch], heads[0], block);
                if first > 0 && !F::IS_EXACT {
                    let open = block.len().min(heads[0].trailing_zeros() as usize * width);
                    // SAFETY: the whole block was just written.
                    self.prepend(last_row, unsafe { assume_written(&mut block[..open]) });
                }
            }
            first += BLOCK;
        }
    }

    /// Whole blocks of one column, with no head.
    #[inline(never)]
    fn scan_plain_blocks(&self, carry: F::Acc, items: &[F::Item], accs: &mut [MaybeUninit<F::Acc>]) {
        vectorised(
            #[inline(always)]
            move |level| {
                let mut total = carry;
                for (items, accs) in items.as_chunks::<BLOCK>().0.iter().zip(accs.as_chunks_mut::<BLOCK>().0) {
                    // A running minimum or maximum seldom moves.
                    if self.op.outlasts(total, items) {
                        prefetch_lines_after(items);
                        accs.fill(MaybeUninit::new(total));
                        continue;
                    }
                    if F::SELECTS_FLOATS {
                        prefetch_lines_after(items);
                        for (acc, &item) in accs.iter_mut().zip(items) {
                            total = *acc.write(self.follow(total, self.op.lift(item, 0)));
                        }
                        continue;
                    }
                    let (before, mut within) = (total, None);
                    for (items, accs) in items.as_chunks().0.iter().zip(accs.as_chunks_mut::<GROUP>().0) {
                        prefetch_after(items.as_ptr());
                        let group = self.scan_group(level, items);
                        for j in 0..GROUP {
                            accs[j].write(self.join(total, group[j]));
                        }
                        let so_far = within.map_or(group[GROUP - 1], |within| self.join(within, group[GROUP - 1]));
                        (total, within) = (self.join(before, so_far), Some(so_far));
                    }
                }
            },
        );
    }

    /// The second half of each pair, then of each four, then of all, takes in the first.
    #[inline(always)]
    fn scan_group(&self, level: Level, items: &[F::Item; GROUP]) -> [F::Acc; GROUP] {
        if let Some(accs) = self.op.scan_group(level, items) {
            return accs;
        }
        let mut accs = [self.op.lift(items[0], 0); GROUP];
        for j in 1..GROUP {
            accs[j] = self.op.lift(items[j], 0);
        }
        // Spelled out, because the compiler does not unroll a loop over the halves.
        macro_rules! take_in {
            ($($from:literal: $($to:literal)+,)*) => { $($(accs[$to] = self.join(accs[$from], accs[$to]);)+)* };
        }
        take_in!(0: 1, 2: 3, 4: 5, 6: 7, 1: 2 3, 5: 6 7, 3: 4 5 6 7,);
        accs
    }

    /// One column of a block of narrow rows. `above` is its accumulator in the row before the block.
    #[inline(always)]
    fn scan_column(
        &self,
        above: Option<&F::Acc>,
        items: &[F::Item],
        pitch: usize,
        heads: u64,
        accs: &mut [MaybeUninit<F::Acc>],
        width: usize,
    ) {
        let (rows, lift) = (accs.len().div_ceil(width), |row: usize| self.op.lift(items[row * pitch], 0));
        if F::ADDS_INTEGERS {
            let (mut acc, mut heads) = (above.copied().unwrap_or_else(|| self.op.identity()), heads);
            for row in 0..rows {
                acc = self.join(select_unpredictable(heads & 1 == 1, self.op.identity(), acc), lift(row));
                accs[row * width].write(acc);
                heads >>= 1;
            }
            return;
        }
        let (mut acc, open) = (lift(0), above.map_or(0, |_| rows.min(heads.trailing_zeros() as usize)));
        if let Some(&above) = above.filter(|_| F::SELECTS_FLOATS) {
            acc = above;
            (0..open).for_each(|row| acc = *accs[row * width].write(self.follow(acc, lift(row))));
        } else if let Some(&above) = above.filter(|_| open > 0) {
            accs[0].write(self.join(above, acc));
            for row in 1..open {
                acc = self.join(acc, lift(row));
                accs[row * width].write(self.join(above, acc));
            }
        }
        if heads.count_ones() > MOST_BRANCHES && !are_evenly_spaced(heads) {
            // A choice between floats would be compiled as a branch, so the loop visits only rows that are no heads.
            (open..rows).for_each(|row| _ = accs[row * width].write(lift(row)));
            let mut followers = !heads & u64::MAX >> (BLOCK - rows) & u64::MAX << open << 1;
            while followers != 0 {
                let row = followers.trailing_zeros() as usize;
                // SAFETY: the rows from `open` on were just written, and this one is later.
                let (earlier, own) =
                    unsafe { (accs[(row - 1) * width].assume_init(), accs[row * width].assume_init()) };
                accs[row * width].write(self.follow(earlier, own));
                followers &= followers - 1;
            }
            return;
        }
        let mut head = open;
        while head < rows {
            let end = rows.min(head + 1 + (heads >> head >> 1).trailing_zeros() as usize);
            acc = *accs[head * width].write(lift(head));
            (head + 1..end).for_each(|row| acc = *accs[row * width].write(self.follow(acc, lift(row))));
            head = end;
        }
    }

    /// A block of rows of a few numbers, with the bits of `scan_column`. Each group of columns goes down the block in
    /// one vector. The last group overlaps the one before it, so that no column is left to a scalar loop.
    #[inline(never)]
    fn scan_in_groups(
        &self,
        above: &[F::Acc],
        items: &[F::Item],
        [rows, width, pitch]: [usize; 3],
        heads: u64,
        accs: &mut [MaybeUninit<F::Acc>],
    ) {
        let open = if above.is_empty() { 0 } else { rows.min(heads.trailing_zeros() as usize) };
        vectorised(
            #[inline(always)]
            move |_| {
                for first in (0..width).step_by(GROUP).map(|first| first.min(width.saturating_sub(GROUP))) {
                    let (mut carry, mut chain) = ([self.op.identity(); GROUP], [self.op.identity(); GROUP]);
                    carry.iter_mut().zip(above.iter().skip(first)).for_each(|(to, &acc)| *to = acc);
                    for row in 0..rows {
                        let (items, is_head) = (group_at(items, row * pitch + first), (heads | 1) >> row & 1 == 1);
                        prefetch_after(items);
                        if is_head {
                            for j in 0..GROUP {
                                chain[j] = self.op.lift(items[j], 0);
                            }
                        } else {
                            for j in 0..GROUP {
                                chain[j] = self.join(chain[j], self.op.lift(items[j], 0));
                            }
                        }
                        let accs = &mut accs[row * width + first..][..GROUP];
                        if row < open {
                            for j in 0..GROUP {
                                accs[j].write(self.join(carry[j], chain[j]));
                            }
                        } else {
                            for j in 0..GROUP {
                                accs[j].write(chain[j]);
                            }
                        }
                    }
                }
            },
        );
    }

    /// A block of wide rows. It goes on from the row `above`, unless that is empty.
    #[inline(never)]
    fn scan_rows(
        &self,
        above: &[F::Acc],
        items: &[F::Item],
        [width, pitch]: [usize; 2],
        heads: u64,
        accs: &mut [MaybeUninit<F::Acc>],
    ) {
        vectorised(
            #[inline(always)]
            move |_| {
                let mut above = above;
                for (row, (accs, items)) in accs.chunks_mut(width).zip(items.chunks(pitch)).enumerate() {
                    let each = accs.iter_mut().zip(&items[..width]);
                    if above.is_empty() || heads >> row & 1 == 1 {
                        for (acc, &item) in each {
                            acc.write(self.op.lift(item, 0));
                        }
                    } else {
                        for ((acc, &item), &above) in each.zip(above) {
                            acc.write(self.join(above, self.op.lift(item, 0)));
                        }
                    }
                    // SAFETY: the whole row was just written.
                    above = unsafe { assume_written(accs) };
                }
            },
        );
    }

    /// As [`CpuVTable::prepend`](crate::ops::operator::CpuVTable::prepend).
    #[inline(never)]
    pub fn prepend(&self, row: &[F::Acc], accs: &mut [F::Acc]) {
        // Narrow rows lie side by side, so that the loop is long enough to vectorise.
        let (mut row, mut stacked) = (row, [MaybeUninit::uninit(); BLOCK]);
        if (2..=BLOCK / GROUP).contains(&row.len()) {
            let stacked = &mut stacked[..GROUP * row.len()];
            stacked.iter_mut().zip(row.iter().cycle()).for_each(|(to, &acc)| _ = to.write(acc));
            // SAFETY: each was just written.
            row = unsafe { assume_written(stacked) };
        }
        vectorised(
            #[inline(always)]
            move |_| match *row {
                [earlier] => {
                    for acc in accs {
                        *acc = self.join(earlier, *acc);
                    }
                }
                _ => {
                    for accs in accs.chunks_mut(row.len()) {
                        for (acc, &earlier) in accs.iter_mut().zip(row) {
                            *acc = self.join(earlier, *acc);
                        }
                    }
                }
            },
        );
    }
}

/// Whether two or more head flags have a fixed stride, as along an axis, so that branches on them are predictable.
#[inline(always)]
fn are_evenly_spaced(heads: u64) -> bool {
    let gap = (heads & (heads - 1)).trailing_zeros() - heads.trailing_zeros();
    gap > 2 && heads >> gap == heads & u64::MAX >> gap
}

#[inline(always)]
fn prefetch_lines_after<T>(items: &[T]) {
    items.chunks(LINE_BYTES.div_ceil(size_of::<T>())).for_each(|line| prefetch_after(line.as_ptr()));
}

/// # Safety
///
/// Every value must have been written.
#[inline(always)]
unsafe fn assume_written<T>(values: &mut [MaybeUninit<T>]) -> &mut [T] {
    // SAFETY: every value is written, and a `MaybeUninit<T>` is laid out as a `T`.
    unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), values.len()) }
}
