//! The SIMD layer: folds over fixed arrays of lanes, which the compiler maps onto whatever vectors there are.

use std::array;
use std::hint::select_unpredictable;
use std::mem::MaybeUninit;

/// A commutative fold that needs no positions. A lane may be narrower than the operator's accumulator, so long
/// as it holds the fold of [`LONGEST_RUN`] items.
pub trait Lanewise {
    type Item: Copy;
    type Lane: Copy;

    fn neutral() -> Self::Lane;

    fn lift(item: Self::Item) -> Self::Lane;

    fn merge(a: Self::Lane, b: Self::Lane) -> Self::Lane;
}

/// No run handed to an operator's table is longer.
pub const LONGEST_RUN: usize = 1 << 15;

/// Vectors in flight, to cover the latency of `merge`.
const CHAINS: usize = 4;
/// Steps of one chain before it is merged into the total, so that rounding errors do not build up.
const CHAIN_STEPS: usize = 32;
/// Segments whose lanes wait in memory to be collapsed.
const BATCH: usize = 32;

/// Calls a function with as many lanes as fill 32 bytes, but at least 4.
macro_rules! with_lanes {
    ($L:ty, $function:ident($($argument:expr),*)) => {
        if const { size_of::<<$L>::Lane>() == 1 } {
            $function::<$L, 32>($($argument),*)
        } else if const { size_of::<<$L>::Lane>() == 2 } {
            $function::<$L, 16>($($argument),*)
        } else if const { size_of::<<$L>::Lane>() == 4 } {
            $function::<$L, 8>($($argument),*)
        } else {
            $function::<$L, 4>($($argument),*)
        }
    };
}

/// The fold of `items`.
#[inline(always)]
pub fn fold<L: Lanewise>(items: &[L::Item]) -> L::Lane {
    with_lanes!(L, fold_with(items))
}

/// Hands `emit` the index and the fold of each segment between neighbours in `bounds`.
#[inline(always)]
pub fn fold_segments<L: Lanewise>(items: &[L::Item], bounds: &[u32], emit: impl FnMut(usize, L::Lane)) {
    with_lanes!(L, fold_segments_with(items, bounds, emit))
}

#[inline(always)]
fn fold_with<L: Lanewise, const N: usize>(items: &[L::Item]) -> L::Lane {
    // The opaque store makes the compiler vectorise from the lanes, not from the scalar end of the tree.
    collapse::<L, N>(std::hint::black_box(spread::<L, N>(items, items.len())))
}

#[inline(always)]
fn fold_segments_with<L: Lanewise, const N: usize>(
    items: &[L::Item],
    bounds: &[u32],
    mut emit: impl FnMut(usize, L::Lane),
) {
    let mut waiting = [MaybeUninit::<[L::Lane; N]>::uninit(); BATCH];
    for first in (0..bounds.len() - 1).step_by(BATCH) {
        let bounds = &bounds[first..bounds.len().min(first + BATCH + 1)];
        for (pair, lanes) in bounds.windows(2).zip(&mut waiting) {
            lanes.write(spread::<L, N>(&items[pair[0] as usize..], (pair[1] - pair[0]) as usize));
        }
        for (index, lanes) in waiting[..bounds.len() - 1].iter().enumerate() {
            // SAFETY: the loop above wrote one for each segment of the batch.
            emit(first + index, collapse::<L, N>(unsafe { lanes.assume_init() }));
        }
    }
}

#[inline(always)]
fn merge_items<L: Lanewise, const N: usize>(lanes: &mut [L::Lane; N], items: &[L::Item; N]) {
    for j in 0..N {
        lanes[j] = L::merge(lanes[j], L::lift(items[j]));
    }
}

/// Folds the first `count` items into N lanes. The last vector is masked, not cut short, so a short segment
/// takes no branch that depends on its length.
#[inline(always)]
fn spread<L: Lanewise, const N: usize>(items: &[L::Item], count: usize) -> [L::Lane; N] {
    let mut total = [L::neutral(); N];
    let whole = count.saturating_sub(1) / N * N;
    let mut vectors = items[..whole].as_chunks::<N>().0;
    while vectors.len() >= 2 * CHAINS {
        let block;
        (block, vectors) = vectors.split_at((vectors.len() / CHAINS).min(CHAIN_STEPS) * CHAINS);
        let mut chains = [[L::neutral(); N]; CHAINS];
        for step in block.as_chunks::<CHAINS>().0 {
            for chain in 0..CHAINS {
                merge_items::<L, N>(&mut chains[chain], &step[chain]);
            }
        }
        let [a, b, c, d] = chains;
        for j in 0..N {
            total[j] = L::merge(total[j], L::merge(L::merge(a[j], b[j]), L::merge(c[j], d[j])));
        }
    }
    for vector in vectors {
        merge_items::<L, N>(&mut total, vector);
    }

    let mut padded = MaybeUninit::uninit();
    let last = match items[whole..].first_chunk::<N>() {
        Some(last) => last,
        None if whole == items.len() => return total,
        None => pad(&items[whole..], &mut padded),
    };
    let rest = (count - whole) as i32;
    for j in 0..N {
        total[j] = L::merge(total[j], select_unpredictable((j as i32) < rest, L::lift(last[j]), L::neutral()));
    }
    total
}

/// The few items at the end of a run, as a whole vector.
#[cold]
fn pad<'a, T: Copy, const N: usize>(items: &[T], space: &'a mut MaybeUninit<[T; N]>) -> &'a [T; N] {
    space.write(array::from_fn(|j| items[j.min(items.len() - 1)]))
}

#[inline(always)]
fn collapse<L: Lanewise, const N: usize>(mut lanes: [L::Lane; N]) -> L::Lane {
    for level in 1..=N.ilog2() {
        for j in 0..N >> level {
            lanes[j] = L::merge(lanes[j], lanes[j + (N >> level)]);
        }
    }
    lanes[0]
}

/// The index of the first item that matches, or the number of items if none does.
#[inline(always)]
pub fn find<T: Copy>(items: &[T], matches: impl Fn(T) -> bool) -> usize {
    const N: usize = 8;
    let (vectors, rest) = items.as_chunks::<N>();
    for (index, vector) in vectors.iter().enumerate() {
        let mut found = 0u32;
        for (j, &item) in vector.iter().enumerate() {
            found |= u32::from(matches(item)) << j;
        }
        if found != 0 {
            return index * N + found.trailing_zeros() as usize;
        }
    }
    vectors.len() * N + rest.iter().position(|&item| matches(item)).unwrap_or(rest.len())
}
