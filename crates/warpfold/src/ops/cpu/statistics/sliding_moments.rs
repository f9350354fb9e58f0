//! The moments of sliding windows, from plain sums. As in `ops/cpu/windows.rs`, a segment is cut into blocks of the
//! window's length, and a window is a suffix of the block before and a prefix of its own. All the windows that end in a
//! block hold its first item, so their sums are of the distances from that. With a window of 3:
//!
//! ```text
//! items       4  7  5 | 6  9  8
//! distances      1 -1 | 0  3  2      the window 5 6 9 has the sum 2 and the squares 10, so its variance is
//!                                    (10 - 2 * 2 / 3) / 3
//! ```
//!
//! No item is ever subtracted, so a huge one spoils no window but its own.

use std::mem::MaybeUninit;

use super::inexact::{Inexact, Moments};
use crate::backend::cpu::rows::Windows;
use crate::backend::cpu::simd::{prefetch_after, vectorised};
use crate::base::number::Number;

/// Longer chains of additions would build up rounding errors.
pub const LONGEST_WINDOW: usize = 1 << 12;
/// The squares may cancel by this factor. In a window of fewer items they cannot cancel more.
const MOST_CANCELLED: f64 = 64.0;

/// Writes the moments of each item's window. It gives None if any is not finite or has lost too many digits.
#[inline(never)]
pub fn slide<T: Number, V: Inexact<Real = f64>>(
    items: &[T],
    Windows { len, bounds, .. }: Windows,
    accs: &mut [MaybeUninit<Moments<V>>],
) -> Option<()> {
    let zero = (0u8.cast::<V>(), 0.0);
    let (mut suffixes, mut prefixes) = (vec![zero; len], vec![zero; len]);
    let shares = Vec::from_iter((1..=len).map(|count| 1.0 / count as f64));
    vectorised(
        #[inline(always)]
        |_| {
            for pair in bounds.windows(2) {
                for block in (pair[0]..pair[1]).step_by(len) {
                    let (own, is_first) = (&items[block..pair[1].min(block + len)], block == pair[0]);
                    let pivot = own[0].cast::<V>();
                    let add = |(sum, squares): &mut (V, f64), item: &T| {
                        let distance = item.cast::<V>() - pivot;
                        (*sum, *squares) = (sum.add(distance), *squares + distance.squared_size());
                        (*sum, *squares)
                    };
                    let (mut prefix, mut suffix) = (zero, zero);
                    for (item, sums) in own.iter().zip(&mut prefixes) {
                        prefetch_after(item);
                        *sums = add(&mut prefix, item);
                    }
                    // The last suffix is always empty.
                    let earlier = &items[if is_first { block } else { block + 1 - len }..block];
                    for (item, sums) in earlier.iter().zip(&mut suffixes).rev() {
                        *sums = add(&mut suffix, item);
                    }

                    let (mut serves, accs) = (true, &mut accs[block..block + own.len()]);
                    let mut write = |acc: &mut MaybeUninit<_>, (sum, around): (V, f64), share: f64, count: usize| {
                        let squares = around - sum.squared_size() * share;
                        serves &= (squares * MOST_CANCELLED >= around) & (around < f64::MAX / MOST_CANCELLED);
                        acc.write(Moments { mean: pivot.add(sum * share), squares, count: count as u64 });
                    };
                    if is_first {
                        for (at, ((acc, &sums), &share)) in accs.iter_mut().zip(&prefixes).zip(&shares).enumerate() {
                            write(acc, sums, share, at + 1);
                        }
                    } else {
                        for ((acc, prefix), suffix) in accs.iter_mut().zip(&prefixes).zip(&suffixes) {
                            write(acc, (suffix.0.add(prefix.0), suffix.1 + prefix.1), shares[len - 1], len);
                        }
                    }
                    serves.then_some(())?;
                }
            }
            Some(())
        },
    )
}
