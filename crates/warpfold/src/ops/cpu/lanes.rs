//! Commutative folds in SIMD lanes. Item `i` goes to lane `i % N`, and at the end the lanes are merged by halves:
//!
//! ```text
//! N = 4   items a b c d e f   ->   lanes [a+e b+f c d]   ->   [(a+e)+c (b+f)+d]   ->   their sum
//! ```
//!
//! Lanes are plain arrays, which the compiler maps onto the vectors of each SIMD level. `N` depends on the type alone,
//! never on the processor, so the bits do not either. A long run has four such vectors, to hide the latency of a merge.

use std::array;
use std::hint::{black_box, select_unpredictable};
use std::mem::MaybeUninit;

use fearless_simd::Level;

use crate::backend::cpu::bits::marked;
use crate::backend::cpu::simd::{prefetch_after, vectorised, vectorised_widest, widen_halves};
use crate::base::dtype::{DType, Kind};
use crate::base::number::Number;

/// A commutative fold that needs no positions. A lane may be narrower than the operator's accumulator, so long
/// as it holds the fold of [`LONGEST_RUN`] items.
pub trait Lanewise {
    type Item: Number;
    type Lane: Number;

    /// Whether `merge` compares and selects, which AVX-512's mask registers make faster.
    const SELECTS: bool = false;

    fn neutral() -> Self::Lane;

    /// The lane of one item. If items are halves and lanes are floats this must be a cast, since F16C may do it.
    fn lift(item: Self::Item) -> Self::Lane;

    fn merge(a: Self::Lane, b: Self::Lane) -> Self::Lane;
}

/// No run handed to an operator's vtable is longer.
pub const LONGEST_RUN: usize = 1 << 15;

const TWO_STREAM_BYTES: usize = 16 << 10;
/// Steps of one chain before it is merged into the total, so that rounding errors do not build up.
const CHAIN_STEPS: usize = 32;
const LONGEST_SHORT_SEGMENT: usize = 128;
/// Segments whose lanes wait in memory to be collapsed.
const BATCH: usize = 32;

/// The fold of `items`. It is compiled once for all that use it.
#[inline(never)]
pub fn fold<L: Lanewise>(items: &[L::Item]) -> L::Lane {
    if const { L::SELECTS } {
        vectorised_widest(
            #[inline(always)]
            |level| fold_at::<L>(level, items),
        )
    } else {
        vectorised(
            #[inline(always)]
            |level| fold_at::<L>(level, items),
        )
    }
}

/// Folds in as many lanes as fill 32 bytes, but at least 4.
#[inline(always)]
fn fold_at<L: Lanewise>(level: Level, items: &[L::Item]) -> L::Lane {
    if const { size_of::<L::Lane>() == 1 } {
        fold_with::<L, 32>(level, items)
    } else if const { size_of::<L::Lane>() == 2 } {
        fold_with::<L, 16>(level, items)
    } else if const { size_of::<L::Lane>() == 4 } {
        fold_with::<L, 8>(level, items)
    } else {
        fold_with::<L, 4>(level, items)
    }
}

#[inline(always)]
fn fold_with<L: Lanewise, const N: usize>(level: Level, items: &[L::Item]) -> L::Lane {
    let mut total = [L::neutral(); N];
    let pairs = items.as_chunks::<N>().0.as_chunks::<2>().0;
    let steps = pairs.len() / 2;
    // A core draws more from memory in two streams than in one, if each is long enough to be prefetched.
    let (stride, apart) = if size_of_val(items) >= TWO_STREAM_BYTES { (1, steps) } else { (2, 1) };
    for first in (0..steps).step_by(CHAIN_STEPS) {
        let [mut a, mut b, mut c, mut d] = [[L::neutral(); N]; 4];
        for step in first..steps.min(first + CHAIN_STEPS) {
            let (near, far) = (&pairs[step * stride], &pairs[step * stride + apart]);
            if apart == 1 {
                prefetch_after(near);
                prefetch_after(far);
            }
            a = merge::<L, N>(a, lift::<L, N>(level, &near[0]));
            b = merge::<L, N>(b, lift::<L, N>(level, &near[1]));
            c = merge::<L, N>(c, lift::<L, N>(level, &far[0]));
            d = merge::<L, N>(d, lift::<L, N>(level, &far[1]));
        }
        total = merge::<L, N>(total, merge::<L, N>(merge::<L, N>(a, b), merge::<L, N>(c, d)));
    }
    let rest = &items[steps * 4 * N..];
    // The opaque store makes the compiler vectorise from the lanes, not from the scalar end of the tree.
    collapse::<L, N>(black_box(merge::<L, N>(total, fold_into_lanes::<L, N>(level, rest, rest.len()))))
}

/// Hands `emit` the index and the fold of each segment between neighbours in `bounds`.
#[inline(always)]
pub fn fold_segments<L: Lanewise>(items: &[L::Item], bounds: &[u32], mut emit: impl FnMut(usize, L::Lane)) {
    let mut folds = [L::neutral(); BATCH];
    for first in (0..bounds.len() - 1).step_by(BATCH) {
        let bounds = &bounds[first..bounds.len().min(first + BATCH + 1)];
        // The compiler does not vectorise lanes that fill less than 16 bytes.
        if const { size_of::<L::Lane>() == 1 } {
            fold_batch::<L, 16>(items, bounds, &mut folds);
        } else {
            fold_batch::<L, 8>(items, bounds, &mut folds);
        }
        for (index, &fold) in folds[..bounds.len() - 1].iter().enumerate() {
            emit(first + index, fold);
        }
    }
}

/// Folds at most [`BATCH`] segments, each in `N` lanes. It is compiled once for all that use it.
#[inline(never)]
fn fold_batch<L: Lanewise, const N: usize>(items: &[L::Item], bounds: &[u32], folds: &mut [L::Lane; BATCH]) {
    vectorised(
        #[inline(always)]
        |level| {
            let mut waiting = [MaybeUninit::<[L::Lane; N]>::uninit(); BATCH];
            let segments = bounds.windows(2).map(|pair| (pair[0] as usize, (pair[1] - pair[0]) as usize));
            let longest = bounds.iter().zip(&bounds[1..]).fold(0, |longest, (begin, end)| longest.max(end - begin));
            let mut filled = 0u32;
            for (index, (begin, end)) in bounds.iter().zip(&bounds[1..]).enumerate() {
                filled |= u32::from(begin < end) << index;
            }
            // Where most segments are empty, only the others are visited.
            if 2 * (filled.count_ones() as usize) < bounds.len() {
                *folds = [L::neutral(); BATCH];
                for index in marked(&[filled.into()]) {
                    folds[index] = collapse::<L, N>(segment_lanes::<L, N>(
                        level,
                        items,
                        bounds[index] as usize,
                        (bounds[index + 1] - bounds[index]) as usize,
                    ));
                }
                return;
            }
            let (vectors, end) = ((longest as usize).div_ceil(N), bounds[bounds.len() - 1] as usize);
            let has_room = end + vectors * N <= items.len();
            if has_room && vectors == 1 {
                // Each segment is one masked vector. This loop has a third of the instructions of the general one.
                for ((begin, count), lanes) in segments.zip(&mut waiting) {
                    let vector = items[begin..begin + N].first_chunk().expect("the slice is a window");
                    lanes.write(merge_masked::<L, N>(level, [L::neutral(); N], vector, count));
                }
            } else if has_room && pays_to_pad::<L>(vectors, N, bounds) {
                for ((begin, count), lanes) in segments.zip(&mut waiting) {
                    let window = items[begin..][..vectors * N].as_chunks::<N>().0.iter().enumerate();
                    lanes.write(window.fold([L::neutral(); N], |total, (at, vector)| {
                        merge_masked::<L, N>(level, total, vector, count.wrapping_sub(at * N))
                    }));
                }
            } else {
                for ((begin, count), lanes) in segments.zip(&mut waiting) {
                    lanes.write(segment_lanes::<L, N>(level, items, begin, count));
                }
            }
            for (lanes, fold) in waiting.iter().zip(folds).take(bounds.len() - 1) {
                // SAFETY: the loop above wrote one for each segment of the batch.
                *fold = collapse::<L, N>(unsafe { lanes.assume_init() });
            }
        },
    );
}

/// Whether each segment of a batch should take as many masked `vectors` as its longest. Then no branch depends on a
/// length. A mispredicted one costs as much as a few spare vectors, whose neutral lanes change no bit unless complex.
#[inline(always)]
fn pays_to_pad<L: Lanewise>(vectors: usize, lanes: usize, bounds: &[u32]) -> bool {
    let segments = bounds.len() - 1;
    let needed = (bounds[segments] - bounds[0]) as usize / lanes;
    let spare = if L::SELECTS { 4 } else { 6 };
    let is_complex = const { matches!(L::Lane::DTYPE.kind(), Kind::Complex) };
    !is_complex && vectors * lanes <= LONGEST_SHORT_SEGMENT && vectors * segments <= needed + spare * segments
}

/// Lanes that collapse to the fold of `count` items from `begin` on.
#[inline(always)]
fn segment_lanes<L: Lanewise, const N: usize>(
    level: Level,
    items: &[L::Item],
    begin: usize,
    count: usize,
) -> [L::Lane; N] {
    if count <= LONGEST_SHORT_SEGMENT {
        return fold_into_lanes::<L, N>(level, &items[begin..], count);
    }
    let mut lanes = [L::neutral(); N];
    lanes[0] = fold::<L>(&items[begin..][..count]);
    lanes
}

#[inline(always)]
fn lift<L: Lanewise, const N: usize>(level: Level, items: &[L::Item; N]) -> [L::Lane; N] {
    let mut lanes = [L::neutral(); N];
    match widen_halves(level, items).filter(|_| L::Lane::DTYPE == DType::F32) {
        Some(floats) => (0..N).for_each(|j| lanes[j] = floats[j % 8].cast()),
        None => (0..N).for_each(|j| lanes[j] = L::lift(items[j])),
    }
    lanes
}

#[inline(always)]
fn merge<L: Lanewise, const N: usize>(mut a: [L::Lane; N], b: [L::Lane; N]) -> [L::Lane; N] {
    for j in 0..N {
        a[j] = L::merge(a[j], b[j]);
    }
    a
}

/// Folds the first `count` items into N lanes. The last vector is masked, not cut short, so up to N items take no
/// branch that depends on their number.
#[inline(always)]
fn fold_into_lanes<L: Lanewise, const N: usize>(level: Level, items: &[L::Item], count: usize) -> [L::Lane; N] {
    let (mut total, mut padded) = ([L::neutral(); N], MaybeUninit::uninit());
    let (whole, last) = items.split_at(count.saturating_sub(1) / N * N);
    for vector in whole.as_chunks::<N>().0 {
        prefetch_after(vector);
        total = merge::<L, N>(total, lift::<L, N>(level, vector));
    }
    let last = last.first_chunk::<N>().unwrap_or_else(|| pad(last, &mut padded));
    merge_masked::<L, N>(level, total, last, count - whole.len())
}

/// Merges the first `count` items of `vector` into `total`.
#[inline(always)]
fn merge_masked<L: Lanewise, const N: usize>(
    level: Level,
    total: [L::Lane; N],
    vector: &[L::Item; N],
    count: usize,
) -> [L::Lane; N] {
    prefetch_after(vector);
    let mut lanes = lift::<L, N>(level, vector);
    for (j, lane) in lanes.iter_mut().enumerate() {
        *lane = select_unpredictable((j as i32) < count as i32, *lane, L::neutral());
    }
    merge::<L, N>(total, lanes)
}

/// The few items at the end of a run, as a whole vector.
#[inline(never)]
fn pad<'a, T: Number, const N: usize>(items: &[T], space: &'a mut MaybeUninit<[T; N]>) -> &'a [T; N] {
    space.write(array::from_fn(|j| items.get(j).copied().unwrap_or(0u8.cast())))
}

#[inline(always)]
fn collapse<L: Lanewise, const N: usize>(mut lanes: [L::Lane; N]) -> L::Lane {
    // Bytes merge exactly in any order, and the compiler vectorises their chain but not their tree.
    if const { size_of::<L::Lane>() == 1 } {
        return lanes.into_iter().fold(L::neutral(), L::merge);
    }
    // Spelled out, because the compiler does not unroll a loop over the halves.
    macro_rules! halve {
        ($($half:literal),*) => {$(
            if N > $half {
                for j in 0..$half {
                    lanes[j] = L::merge(lanes[j], lanes[j + $half]);
                }
            }
        )*};
    }
    halve!(16, 8, 4, 2, 1);
    lanes[0]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::cpu::basic::Accumulate;

    #[test]
    fn the_bits_of_a_segment_do_not_depend_on_its_neighbours() {
        type Sum = Accumulate<false, f32, f32>;
        let mut rng = fastrand::Rng::with_seed(0);
        for longest in [8, 12, 24, 64, 200] {
            let mut bounds = vec![0];
            (0..100).for_each(|at| bounds.push(bounds[at] + rng.u32(..=longest)));
            let items = Vec::from_iter((0..bounds[100]).map(|_| rng.f32() - 0.5));
            fold_segments::<Sum>(&items, &bounds, |at, total| {
                let own = &items[bounds[at] as usize..bounds[at + 1] as usize];
                let alone = collapse::<Sum, 8>(segment_lanes::<Sum, 8>(Level::baseline(), own, 0, own.len()));
                assert_eq!(total.to_bits(), alone.to_bits(), "segment {at}, of at most {longest}");
            });
        }
    }
}
