//! Turns an operator written over Rust types into a table of functions over whole runs.

use std::mem::MaybeUninit;
use std::slice;

use crate::model::operator::Table;

/// An operator over Rust types.
pub trait Fold: Send + Sync + 'static {
    type Item: Copy;
    type Acc: Copy;
    type Result: Copy;

    fn identity(&self) -> Self::Acc;

    fn lift(&self, item: Self::Item, position: u64) -> Self::Acc;

    fn combine(&self, left: Self::Acc, right: Self::Acc) -> Self::Acc;

    fn finish(&self, acc: Self::Acc) -> Self::Result;

    /// The accumulator that finishes as `result`, if a result says enough for that.
    fn resume(&self, result: Self::Result) -> Option<Self::Acc>;

    /// The accumulator of a run, whose first item is at `position`.
    #[inline(always)]
    fn fold(&self, items: &[Self::Item], position: u64) -> Self::Acc {
        fold_in_order(self, items, position)
    }

    /// As [`Table::fold_segments`].
    #[inline(always)]
    fn fold_segments(
        &self,
        items: &[Self::Item],
        bounds: &[u32],
        origin: Option<u64>,
        accs: &mut [MaybeUninit<Self::Acc>],
    ) {
        for (pair, acc) in bounds.windows(2).zip(accs) {
            acc.write(self.fold(&items[pair[0] as usize..pair[1] as usize], position_of(pair[0], origin)));
        }
    }
}

/// The position of the first item of a segment that begins at `begin`.
#[inline(always)]
pub fn position_of(begin: u32, origin: Option<u64>) -> u64 {
    origin.map_or(0, |origin| origin.wrapping_add(begin.into()))
}

/// Folds in blocks, so that rounding errors do not build up along one chain.
#[inline(always)]
pub fn fold_in_order<F: Fold + ?Sized>(op: &F, items: &[F::Item], mut position: u64) -> F::Acc {
    let mut total = op.identity();
    for block in items.chunks(128) {
        let mut acc = op.lift(block[0], position);
        for (j, &item) in block.iter().enumerate().skip(1) {
            acc = op.combine(acc, op.lift(item, position.wrapping_add(j as u64)));
        }
        total = op.combine(total, acc);
        position = position.wrapping_add(128);
    }
    total
}

/// The table of `op`.
pub fn table_of(op: impl Fold) -> Box<dyn Table> {
    Box::new(Erased(op))
}

struct Erased<F>(F);

impl<F: Fold> Table for Erased<F> {
    unsafe fn identity(&self, acc: *mut u8) {
        // SAFETY: the caller passes one accumulator.
        unsafe { acc.cast::<F::Acc>().write(self.0.identity()) }
    }

    unsafe fn fold(&self, items: *const u8, count: usize, position: u64, acc: *mut u8) {
        // SAFETY: the caller passes `count` items and one accumulator.
        let (items, acc) = unsafe { (slice::from_raw_parts(items.cast(), count), &mut *acc.cast::<MaybeUninit<_>>()) };
        acc.write(self.0.fold(items, position));
    }

    unsafe fn fold_segments(&self, items: *const u8, count: usize, bounds: &[u32], origin: Option<u64>, accs: *mut u8) {
        // SAFETY: the caller passes `count` items, and an accumulator for each segment.
        let (items, accs) = unsafe {
            (slice::from_raw_parts(items.cast(), count), slice::from_raw_parts_mut(accs.cast(), bounds.len() - 1))
        };
        self.0.fold_segments(items, bounds, origin, accs);
    }

    unsafe fn combine(&self, left: *const u8, accs: *mut u8, count: usize) {
        // SAFETY: the caller passes one accumulator, then `count` of them.
        let (left, accs) = unsafe { (left.cast::<F::Acc>().read(), slice::from_raw_parts_mut(accs.cast(), count)) };
        accs.iter_mut().for_each(|acc| *acc = self.0.combine(left, *acc));
    }

    unsafe fn finish(&self, accs: *const u8, count: usize, results: *mut u8) {
        // SAFETY: the caller passes `count` accumulators and as many results.
        let (accs, results): (&[F::Acc], &mut [MaybeUninit<F::Result>]) =
            unsafe { (slice::from_raw_parts(accs.cast(), count), slice::from_raw_parts_mut(results.cast(), count)) };
        for (&acc, result) in accs.iter().zip(results) {
            result.write(self.0.finish(acc));
        }
    }

    unsafe fn resume(&self, result: *const u8, acc: *mut u8) -> bool {
        // SAFETY: the caller passes one result and one accumulator.
        unsafe { self.0.resume(result.cast::<F::Result>().read()).map(|it| acc.cast::<F::Acc>().write(it)).is_some() }
    }
}
