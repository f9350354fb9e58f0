//! Folds down columns. Each loop runs along a row, with no dependence between columns, so it vectorises.

use std::mem::MaybeUninit;

use super::fold::{Fold, GROUP, ROWS, Table};
use crate::backend::cpu::rows::Origin;
use crate::backend::cpu::simd::{prefetch_after, vectorised, vectorised_widest};

/// Narrow rows are laid side by side up to this width, if the operator commutes.
const STACKED_WIDTH: usize = 128;
/// Rows of numbers up to this wide are folded in registers, a group of columns at a time.
const GROUPED_WIDTH: usize = STACKED_WIDTH;
/// The rows of one chain in registers.
const CHAIN_ROWS: usize = 32;

/// Whether so few items are folded row after row, since setting up the loops of `add_rows` would take longer.
#[inline(always)]
fn is_serial<F: Fold>(rows: usize, width: usize) -> bool {
    if F::IS_NUMBER { rows <= CHAIN_ROWS && width < GROUP } else { rows < ROWS && width <= GROUP }
}

/// Writes the folds of the columns of each segment between neighbours in `bounds`.
#[inline(always)]
pub fn fold_wide_segments<F: Fold>(
    op: &F,
    items: &[F::Item],
    [width, pitch]: [usize; 2],
    bounds: &[u32],
    origin: Origin,
    accs: &mut [MaybeUninit<F::Acc>],
) {
    if const { F::IS_NUMBER } && (GROUP..=GROUPED_WIDTH).contains(&width) {
        return fold_in_groups(op, items, [width, pitch], bounds, accs);
    }
    let mut index = 0;
    while index + 1 < bounds.len() {
        if const { F::IS_NUMBER } {
            index += fold_in_one_group(op, items, [width, pitch], &bounds[index..], &mut accs[index * width..]);
        }
        if let [begin, end, ..] = bounds[index..] {
            let (items, accs) =
                (&items[items.len().min(begin as usize * pitch)..], &mut accs[index * width..][..width]);
            fold_columns(op, items, (end - begin) as usize, pitch, origin.position(begin), accs);
            index += 1;
        }
    }
}

/// The folds of the [`GROUP`] columns from `first` on, in `rows` rows.
#[inline(always)]
fn fold_group<F: Fold>(op: &F, items: &[F::Item], first: usize, rows: usize, pitch: usize) -> [F::Acc; GROUP] {
    let mut totals = [op.identity(); GROUP];
    assert!(rows == 0 || first + (rows - 1) * pitch + GROUP <= items.len());
    for row in 0..rows {
        // SAFETY: the last row's group lies within the items, as was just asserted.
        let group = unsafe { &*items.as_ptr().add(first + row * pitch).cast::<[F::Item; GROUP]>() };
        prefetch_after(group.as_ptr().wrapping_add(CHAIN_ROWS * pitch));
        for j in 0..GROUP {
            totals[j] = op.combine(totals[j], op.lift(group[j], 0));
        }
    }
    totals
}

/// Folds each group of columns down [`CHAIN_ROWS`] rows at a time. The last group overlaps the one before it, so that no
/// column is left to a scalar loop.
#[inline(never)]
fn fold_in_groups<F: Fold>(
    op: &F,
    items: &[F::Item],
    [width, pitch]: [usize; 2],
    bounds: &[u32],
    accs: &mut [MaybeUninit<F::Acc>],
) {
    vectorised_widest(
        #[inline(always)]
        |_| {
            let mut earlier = [[op.identity(); GROUP]; GROUPED_WIDTH / GROUP];
            for (pair, accs) in bounds.windows(2).zip(accs.chunks_exact_mut(width)) {
                let (begin, end) = (pair[0] as usize, pair[1] as usize);
                for row in (begin..end.max(begin + 1)).step_by(CHAIN_ROWS) {
                    for (group, earlier) in earlier[..width.div_ceil(GROUP)].iter_mut().enumerate() {
                        let column = (group * GROUP).min(width - GROUP);
                        let mut totals = fold_group(op, items, row * pitch + column, CHAIN_ROWS.min(end - row), pitch);
                        if row > begin {
                            (0..GROUP).for_each(|j| totals[j] = op.combine(earlier[j], totals[j]));
                        }
                        *earlier = totals;
                        accs[column..][..GROUP].copy_from_slice(&totals.map(MaybeUninit::new));
                    }
                }
            }
        },
    );
}

/// Folds short segments of rows that are narrower than a group, with the bits of [`fold_columns`], and returns how many.
/// A row's vector runs on into the next row, and its spare results into the next segment's place. So it stops at the
/// first segment that is long, or near the end of the items or the accumulators.
#[inline(never)]
fn fold_in_one_group<F: Fold>(
    op: &F,
    items: &[F::Item],
    [width, pitch]: [usize; 2],
    bounds: &[u32],
    accs: &mut [MaybeUninit<F::Acc>],
) -> usize {
    vectorised(
        #[inline(always)]
        |_| {
            for (index, pair) in bounds.windows(2).enumerate() {
                let rows = pair[0] as usize..pair[1] as usize;
                let has_room = rows.end * pitch + GROUP <= items.len() && (index + 1) * width + GROUP <= accs.len();
                if !(has_room && is_serial::<F>(rows.len(), width)) {
                    return index;
                }
                let totals = fold_group(op, items, rows.start * pitch, rows.len(), pitch);
                accs[index * width..][..GROUP].copy_from_slice(&totals.map(MaybeUninit::new));
            }
            bounds.len() - 1
        },
    )
}

/// Writes the fold of each column of `rows` rows, which start `pitch` items apart.
#[inline(never)]
fn fold_columns<F: Fold>(
    op: &F,
    items: &[F::Item],
    rows: usize,
    pitch: usize,
    position: u64,
    accs: &mut [MaybeUninit<F::Acc>],
) {
    let (width, totals) = (accs.len(), identities(op, accs));
    if is_serial::<F>(rows, width) {
        for row in 0..rows {
            for (total, &item) in totals.iter_mut().zip(&items[row * pitch..]) {
                *total = op.combine(*total, op.lift(item, position.wrapping_add(row as u64)));
            }
        }
        return;
    }
    let stack = STACKED_WIDTH / width;
    let mut done = 0;
    if F::COMMUTES && stack > 1 && pitch == width && rows >= ROWS * stack {
        let mut wide = [MaybeUninit::uninit(); STACKED_WIDTH];
        let wide = if const { F::IS_NUMBER } {
            fold_in_groups(op, items, [stack * width; 2], &[0, (rows / stack) as u32], &mut wide);
            // SAFETY: the one segment has written an accumulator for each of its columns.
            unsafe { std::slice::from_raw_parts_mut(wide.as_mut_ptr().cast(), stack * width) }
        } else {
            let wide = identities(op, &mut wide[..stack * width]);
            op.add_rows(Table { items, rows: rows / stack, pitch: stack * width, position, step: stack as u64 }, wide);
            wide
        };
        for (row, accs) in wide.chunks(width).enumerate() {
            totals
                .iter_mut()
                .zip(accs)
                .for_each(|(total, &acc)| *total = op.combine(*total, op.shift(acc, 1, row as u64)));
        }
        done = rows / stack * stack;
    }
    if done < rows {
        let (items, position) = (&items[done * pitch..], position.wrapping_add(done as u64));
        op.add_rows(Table { items, rows: rows - done, pitch, position, step: 1 }, totals);
    }
}

#[inline(always)]
fn identities<'a, F: Fold>(op: &F, accs: &'a mut [MaybeUninit<F::Acc>]) -> &'a mut [F::Acc] {
    accs.fill(MaybeUninit::new(op.identity()));
    // SAFETY: every one was just set.
    unsafe { std::slice::from_raw_parts_mut(accs.as_mut_ptr().cast(), accs.len()) }
}
