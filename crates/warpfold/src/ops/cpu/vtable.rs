//! Erases the types of a [`Fold`]. Its vtable's functions each work on a whole run, so no call is indirect per item.

use std::mem::MaybeUninit;
use std::slice;

use super::columns::fold_wide_segments;
pub use super::fold::Fold;
use super::fold::fold_chain;
use super::prefixes::Ordered;
use super::windows::slide;
use crate::backend::cpu::rows::{Origin, Rows, Windows};
use crate::ops::operator::CpuVTable;
use crate::ops::scatter::Scatter;

/// Even segments up to this long are folded by a plain loop.
const LONGEST_PLAIN_SEGMENT: u32 = 6;

#[inline(always)]
fn fold_even<F: Fold>(
    op: &F,
    items: &[F::Item],
    bounds: &[u32],
    len: usize,
    origin: Origin,
    accs: &mut [MaybeUninit<F::Acc>],
) {
    for ((segment, &begin), acc) in items[bounds[0] as usize..].chunks_exact(len).zip(bounds).zip(accs) {
        let position = origin.position(begin);
        acc.write(match op.fold_few(segment, len, 1, position) {
            Some(total) => total,
            None => op.combine(op.identity(), fold_chain(op, segment, position)),
        });
    }
}

/// The vtable of `op`.
pub fn vtable_of(op: impl Fold) -> Box<dyn CpuVTable> {
    Box::new(Erased(op))
}

struct Erased<F>(F);

impl<F: Fold> CpuVTable for Erased<F> {
    fn commutes(&self) -> bool {
        F::COMMUTES
    }

    unsafe fn identity(&self, acc: *mut u8) {
        // SAFETY: the caller passes one accumulator.
        unsafe { acc.cast::<F::Acc>().write(self.0.identity()) }
    }

    unsafe fn fold(&self, items: *const u8, count: usize, position: u64, step: u64, acc: *mut u8) {
        // SAFETY: the caller passes `count` items and one accumulator.
        let (items, acc) = unsafe { (slice::from_raw_parts(items.cast(), count), &mut *acc.cast::<F::Acc>()) };
        let op = &self.0;
        // One call, so that the operator's loop is compiled once.
        let (earlier, first) = if step == 1 { (*acc, position) } else { (op.identity(), 0) };
        let run = op.extend(earlier, items, first);
        *acc = if step == 1 { run } else { op.combine(*acc, op.shift(run, step, position)) };
    }

    unsafe fn fold_segments(&self, rows: Rows, bounds: &[u32], origin: Origin, accs: *mut u8) {
        let (Rows { width, pitch, .. }, op) = (rows, &self.0);
        let span = rows.span();
        // SAFETY: the caller passes those rows, and an accumulator for each segment and column.
        let (items, accs): (&[F::Item], &mut [MaybeUninit<F::Acc>]) = unsafe {
            (
                slice::from_raw_parts(rows.items.cast(), span),
                slice::from_raw_parts_mut(accs.cast(), (bounds.len() - 1) * width),
            )
        };
        let first_len = bounds[1] - bounds[0];
        let is_plain = const { !F::IS_DEAR } && rows.are_even && (1..=LONGEST_PLAIN_SEGMENT).contains(&first_len);
        if is_plain && (2..8).contains(&pitch) {
            for (&begin, accs) in bounds.iter().zip(accs.chunks_mut(width)) {
                let (batch, position) = (&items[begin as usize * pitch..], origin.position(begin));
                for (column, acc) in accs.iter_mut().enumerate() {
                    let lift = |row: usize| op.lift(batch[row * pitch + column], position.wrapping_add(row as u64));
                    let chain = || (0..first_len as usize).fold(op.identity(), |acc, row| op.combine(acc, lift(row)));
                    acc.write(op.fold_few(&batch[column..], first_len as usize, pitch, position).unwrap_or_else(chain));
                }
            }
        } else if pitch > 1 {
            if op.fold_wide_segments(items, [width, pitch], bounds, accs).is_none() {
                fold_wide_segments(op, items, [width, pitch], bounds, origin, accs);
            }
        } else if is_plain {
            // With its length known, the loop vectorises across segments.
            match first_len {
                2 => fold_even(op, items, bounds, 2, origin, accs),
                3 => fold_even(op, items, bounds, 3, origin, accs),
                4 => fold_even(op, items, bounds, 4, origin, accs),
                len => fold_even(op, items, bounds, len as usize, origin, accs),
            }
        } else {
            op.fold_segments(items, bounds, origin, accs);
        }
    }

    unsafe fn combine(&self, lefts: *const u8, left_step: usize, accs: *mut u8, count: usize) {
        // SAFETY: the caller passes `count` accumulators, and a left for each.
        unsafe {
            for (j, acc) in slice::from_raw_parts_mut(accs.cast(), count).iter_mut().enumerate() {
                *acc = self.0.combine(lefts.cast::<F::Acc>().add(j * left_step).read(), *acc);
            }
        }
    }

    unsafe fn scan(&self, rows: Rows, heads: &[u64], flipped: bool, accs: *mut u8) {
        assert!(F::SCANS);
        // SAFETY: the caller passes those rows, and an accumulator for each item.
        let (items, accs) = unsafe {
            (
                slice::from_raw_parts(rows.items.cast(), rows.span()),
                slice::from_raw_parts_mut(accs.cast(), rows.count * rows.width),
            )
        };
        Ordered { op: &self.0, flipped }.scan(items, rows.width, rows.pitch, heads, accs);
    }

    unsafe fn prepend(&self, row: *const u8, width: usize, flipped: bool, accs: *mut u8, count: usize) {
        assert!(F::SCANS);
        // SAFETY: the caller passes one row, and `count` others.
        let (row, accs) = unsafe {
            (slice::from_raw_parts(row.cast(), width), slice::from_raw_parts_mut(accs.cast(), count * width))
        };
        Ordered { op: &self.0, flipped }.prepend(row, accs);
    }

    unsafe fn slide(&self, rows: Rows, windows: Windows, accs: *mut u8) {
        // SAFETY: the caller passes those rows, and an accumulator for each item.
        unsafe {
            self.0.slide(rows, windows, accs.cast()).unwrap_or_else(|| slide(&self.0, rows, windows, accs.cast()))
        }
    }

    unsafe fn relocate(&self, accs: *mut u8, count: usize, to: &dyn Fn(u64) -> u64) {
        // SAFETY: the caller passes `count` accumulators.
        let accs: &mut [F::Acc] = unsafe { slice::from_raw_parts_mut(accs.cast(), count) };
        accs.iter_mut().for_each(|acc| *acc = self.0.relocate(*acc, to));
    }

    unsafe fn finish(&self, accs: *const u8, count: usize, results: *mut u8) {
        // SAFETY: the caller passes `count` accumulators and as many results.
        let (accs, results): (&[F::Acc], &mut [MaybeUninit<F::Result>]) =
            unsafe { (slice::from_raw_parts(accs.cast(), count), slice::from_raw_parts_mut(results.cast(), count)) };
        self.0.finish_each(accs, results);
    }

    fn finishes_as_is(&self) -> bool {
        F::FINISHES_AS_IS
    }

    fn may_absorb(&self) -> bool {
        F::MAY_ABSORB
    }

    unsafe fn is_absorbing(&self, acc: *const u8) -> bool {
        // SAFETY: the caller passes one accumulator.
        self.0.is_absorbing(unsafe { acc.cast::<F::Acc>().read() })
    }

    fn skipping_nan(&self) -> Option<Box<dyn CpuVTable>> {
        self.0.skipping_nan()
    }

    fn scatter(&self) -> Option<Box<dyn Scatter + '_>> {
        self.0.scatter()
    }

    unsafe fn resume(&self, result: *const u8, acc: *mut u8) -> bool {
        // SAFETY: the caller passes one result and one accumulator.
        unsafe { self.0.resume(result.cast::<F::Result>().read()).map(|it| acc.cast::<F::Acc>().write(it)).is_some() }
    }
}
