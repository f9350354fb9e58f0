//! The sliding windows of one piece, by one thread. Each segment is cut into blocks of the window's length. A result is
//! a suffix of the block before, and then a prefix of its own. With a window of 3:
//!
//! ```text
//! items      a    b    c  |  d    e    f  |  g
//! prefixes   a    ab   abc   d    de   def   g
//! suffixes   bc   c    -     ef   f    -     -      each leaves its own item out, and lies a window before its result
//! results    a    ab   abc   bcd  cde  def   efg
//! ```
//!
//! One loop makes a block's prefixes and its suffixes, so that the two chains overlap. A long block goes in stretches,
//! whose totals are folded apart, so that rounding errors do not build up along one chain.
//!
//! Short windows of the usual operators, in long segments, go by doubling instead, whose few passes are in vectors. The
//! totals of windows of 2, 4, 8 and so on each come from two of the size before, and a result joins those that its
//! length has bits for.

use super::fold::Fold;
use crate::backend::cpu::rows::{Rows, Windows};
use crate::backend::cpu::simd::{prefetch, prefetch_after, vectorised};

const SHORTEST_STRETCH: usize = 64;
const LONGEST_DOUBLED: usize = 64;
/// The results that go through the passes of doubling together, and the fewest rows for each segment, on average.
const DOUBLED_ROWS: usize = 512;

/// Whether the items are one dense column, of which none is absent.
#[inline(always)]
pub fn are_plain(rows: Rows, windows: Windows) -> bool {
    rows.pitch == 1 && windows.absent.is_empty()
}

/// As [`CpuVTable::slide`](crate::ops::operator::CpuVTable::slide).
///
/// # Safety
///
/// `rows` must point to items, among which the bounds lie in order, and `accs` have room for an accumulator for each.
#[inline(always)]
pub unsafe fn slide<F: Fold + ?Sized>(op: &F, rows: Rows, windows: Windows, accs: *mut F::Acc) {
    let (Windows { position, absent, .. }, Rows { width, pitch, .. }) = (windows, rows);
    let mut space = Vec::new();
    // SAFETY: each row that is lifted or stored is one of a segment's.
    unsafe {
        if const { F::IS_NUMBER } && are_plain(rows, windows) {
            return slide_plainly(op, rows, windows, move |row, acc| accs.add(row).write(acc));
        }
        for column in 0..width {
            let lift = |row: usize| {
                let acc = op.lift(rows.items.cast::<F::Item>().add(row * pitch + column).read(), position + row as u64);
                if !absent.is_empty() && *absent.get_unchecked(row * width + column) { op.identity() } else { acc }
            };
            slide_column(op, windows, &mut space, lift, |row, acc| accs.add(row * width + column).write(acc));
        }
    }
}

/// As [`slide_column`], for items that [`are_plain`].
///
/// # Safety
///
/// `rows` must point to items, among which the bounds lie in order.
#[inline(never)]
pub unsafe fn slide_plainly<F: Fold + ?Sized>(
    op: &F,
    rows: Rows,
    windows: Windows,
    store: impl Fn(usize, F::Acc) + Copy,
) {
    let items = rows.items.cast::<F::Item>();
    // SAFETY: the row is one of a segment's.
    let lift = move |row: usize| op.lift(unsafe { items.add(row).read() }, 0);
    if const { F::IS_USUAL }
        && windows.len <= LONGEST_DOUBLED
        && rows.count >= DOUBLED_ROWS * (windows.bounds.len() - 1)
    {
        for pair in windows.bounds.windows(2) {
            // SAFETY: the segment lies among the items.
            let segment = unsafe { std::slice::from_raw_parts(items.add(pair[0]), pair[1] - pair[0]) };
            let begin = pair[0];
            slide_by_doubling(op, segment, windows.len, move |row, acc| store(begin + row, acc));
        }
        return;
    }
    let store = move |row: usize, acc| {
        // The hardware prefetcher loses track of a loop that reads both ways.
        prefetch_after(items.wrapping_add(row));
        store(row, acc);
    };
    slide_column(op, windows, &mut Vec::new(), lift, store);
}

/// Hands `store` each row of one segment, with the accumulator of its window of `len`.
#[inline(always)]
fn slide_by_doubling<F: Fold + ?Sized>(op: &F, items: &[F::Item], len: usize, store: impl Fn(usize, F::Acc) + Copy) {
    let [totals, spare, results] = &mut [[op.identity(); DOUBLED_ROWS + LONGEST_DOUBLED]; 3];
    vectorised(
        #[inline(always)]
        move |_| {
            // A copy on this stack cannot be changed by its own stores, which lets those be vectorised.
            let (store, mut totals, mut spare, top) = (store, &mut totals[..], &mut spare[..], len.ilog2());
            let share = (DOUBLED_ROWS * size_of::<F::Item>()).div_ceil(top as usize + 1);
            for first in (0..items.len()).step_by(DOUBLED_ROWS) {
                let (count, missing) = (DOUBLED_ROWS.min(items.len() - first), (len - 1).saturating_sub(first));
                let (results, next) = (&mut results[..count], items.as_ptr().wrapping_add(first + count));
                totals[..missing].fill(op.identity());
                for (total, &item) in totals[missing..].iter_mut().zip(&items[first + missing + 1 - len..first + count])
                {
                    *total = op.lift(item, 0);
                }
                results.fill(op.identity());
                // `totals[i]` is of `size` items from place `i` on, and `results[i]` of the first `len % size` of them.
                for (bit, size) in (0..=top as usize).map(|bit| (bit, 1 << bit)) {
                    // Each pass fetches its share of the next rows.
                    (bit * share..(bit + 1) * share).step_by(64).for_each(|at| prefetch(next.wrapping_byte_add(at)));
                    let own = &totals[len % size..][..count];
                    if 2 * size > len {
                        for (row, (&result, &own)) in (first..).zip(results.iter().zip(own)) {
                            store(row, op.combine(result, own));
                        }
                        break;
                    }
                    if len & size != 0 {
                        for (result, &own) in results.iter_mut().zip(own) {
                            *result = op.combine(*result, own);
                        }
                    }
                    let pairs = totals.iter().zip(&totals[size..]);
                    for (total, (&near, &far)) in spare[..count + len - 2 * size].iter_mut().zip(pairs) {
                        *total = op.combine(near, far);
                    }
                    (totals, spare) = (spare, totals);
                }
            }
        },
    );
}

/// Hands `store` each row of a segment, with the accumulator of its window.
#[inline(always)]
fn slide_column<F: Fold + ?Sized>(
    op: &F,
    Windows { len, bounds, .. }: Windows,
    space: &mut Vec<F::Acc>,
    lift: impl Fn(usize) -> F::Acc,
    store: impl Fn(usize, F::Acc),
) {
    let (stretch, identity) = (len.isqrt().max(SHORTEST_STRETCH), op.identity());
    let held = len.min(bounds[bounds.len() - 1]);
    let each = held + held.div_ceil(stretch);
    // For no block, the block before and this one: each row's suffix within its stretch, and what follows each stretch.
    space.resize(3 * each, identity);
    let (none, rest) = space.split_at_mut(each);
    let (mut before, mut own) = rest.split_at_mut(each);
    // Takes the rows from `first` on, which follow `prefix`, and gives their total.
    let take = |first: usize, mut prefix: F::Acc, earlier: &[F::Acc], own: &mut [F::Acc]| {
        let (mut suffix, count) = (identity, own.len().min(earlier.len()));
        for (up, &earlier) in earlier[..count].iter().enumerate() {
            let down = count - 1 - up;
            prefix = op.combine(prefix, lift(first + up));
            store(first + up, op.combine(earlier, prefix));
            // SAFETY: `down` is under `count`.
            unsafe { own.as_mut_ptr().add(down).write(suffix) };
            suffix = op.combine(lift(first + down), suffix);
        }
        suffix
    };
    for pair in bounds.windows(2) {
        let mut block = pair[0];
        while block < pair[1] {
            let (earlier, count) = (if block == pair[0] { &*none } else { &*before }, len.min(pair[1] - block));
            let (mut carry, mut first, mut index) = (identity, 0, held);
            while first < count {
                let end = count.min(first + stretch);
                let (prefix, earlier) = (op.combine(earlier[index], carry), &earlier[first..end]);
                let total = take(block + first, prefix, earlier, &mut own[first..end]);
                (own[index], carry, first, index) = (total, op.combine(carry, total), end, index + 1);
            }
            own[held..index]
                .iter_mut()
                .rfold(identity, |later, total| op.combine(std::mem::replace(total, later), later));
            (before, own, block) = (own, before, block + count);
        }
    }
}
