//! Commutative folds in SIMD lanes. Item `i` goes to lane `i % N`, and at the end the lanes are merged by halves:
//!
//! ```text
//! N = 4   items a b c d e f   ->   lanes [a+e b+f c d]   ->   [(a+e)+c (b+f)+d]   ->   their sum
//! ```
//!
//! Lanes are plain arrays, which the compiler maps onto the vectors of each SIMD level. `N` depends on the type alone,
//! never on the processor, so the bits do not either. A long run is folded as two halves.

use std::array;
use std::hint::select_unpredictable;
use std::mem::MaybeUninit;

use fearless_simd::Level;

use crate::backend::cpu::bits::marked;
use crate::backend::cpu::simd::{
    from_vectors, in_vectors, prefers_one_stream, prefetch_after, vectorised_widest, widen_halves,
};
use crate::base::dtype::{DType, Kind};
use crate::base::number::Number;

/// A commutative fold that needs no positions. A lane may be narrower than the operator's accumulator, so long
/// as it holds the fold of [`LONGEST_RUN`] items.
pub trait Lanewise {
    type Item: Number;
    type Lane: Number;

    /// Whether `merge` gives one of its operands, or else NaN.
    const SELECTS: bool = false;
    /// Whether a lane that is not neutral stays as it is.
    const SHORT_CIRCUITS: bool = false;

    fn neutral() -> Self::Lane;

    /// The lane of one item. If items are halves and lanes are floats this must be a cast, since F16C may do it.
    fn lift(item: Self::Item) -> Self::Lane;

    fn merge(a: Self::Lane, b: Self::Lane) -> Self::Lane;
}

/// No run handed to an operator's vtable is longer.
pub const LONGEST_RUN: usize = 1 << 15;

/// A run of so many bytes is folded as two halves, which may be read side by side.
const HALVED_BYTES: usize = 16 << 10;
/// Steps of one chain before it is merged into the total, so that rounding errors do not build up.
const CHAIN_STEPS: usize = 32;
/// Steps between two tests of whether a fold that short-circuits is decided.
const TESTED_STEPS: usize = 4;
/// The most vectors that a segment is padded to, and how many of those may be spare on average.
const MOST_PADDED: usize = 8;
const MOST_SPARE: usize = 3;
/// The segments for which one way is chosen.
pub const BATCH: usize = 64;

/// Evaluates `$body` with `$n` as the number of lanes that fill 64 bytes, but at least 8.
macro_rules! with_lanes {
    ($lane:ty, $n:ident => $body:expr) => {
        with_lanes!(@each $lane, $n, $body, 1 64, 2 32, 4 16)
    };
    (@each $lane:ty, $n:ident, $body:expr, $($size:literal $lanes:literal),*) => {
        $(if const { size_of::<$lane>() == $size } {
            const $n: usize = $lanes;
            $body
        } else)* {
            const $n: usize = 8;
            $body
        }
    };
}

/// The fold of `items`.
#[inline(always)]
pub fn fold<L: Lanewise>(items: &[L::Item]) -> L::Lane {
    with_lanes!(L::Lane, N => fold_first::<L, N>(items, items.len()))
}

/// The fold of the first `count` items. It is compiled once for all that use it.
#[inline(never)]
fn fold_first<L: Lanewise, const N: usize>(items: &[L::Item], count: usize) -> L::Lane {
    vectorised_widest(
        #[inline(always)]
        |level| {
            let half = if is_halved::<L>(count) { count / (2 * N) } else { 0 };
            let (near, far) = items.as_chunks::<N>().0[..2 * half].split_at(half);
            let [mut a, mut b] = [[L::neutral(); N]; 2];
            if prefers_one_stream(level) {
                [a] = fold_streams::<L, N, 1>(level, [near]);
                [b] = fold_streams::<L, N, 1>(level, [far]);
            } else if half > 0 {
                [a, b] = fold_streams::<L, N, 2>(level, [near, far]);
            }
            let rest = fold_into_lanes::<L, N>(level, &items[2 * half * N..], count - 2 * half * N);
            collapse::<L, N>(
                level,
                if half > 0 { merge::<L, N>(level, merge::<L, N>(level, a, b), rest) } else { rest },
            )
        },
    )
}

#[inline(always)]
fn is_halved<L: Lanewise>(count: usize) -> bool {
    count * size_of::<L::Item>() >= HALVED_BYTES
}

/// Folds `S` lists of vectors, of one length, side by side.
#[inline(always)]
fn fold_streams<L: Lanewise, const N: usize, const S: usize>(
    level: Level,
    streams: [&[[L::Item; N]]; S],
) -> [[L::Lane; N]; S] {
    let is_exact = L::SELECTS || L::Lane::DTYPE.is_exact();
    let chain_steps = if L::SHORT_CIRCUITS {
        TESTED_STEPS
    } else if is_exact {
        LONGEST_RUN
    } else {
        CHAIN_STEPS
    };
    let (mut totals, mut first, steps) = ([[L::neutral(); N]; S], 0, streams[0].len());
    assert!(streams[S - 1].len() == steps);
    while first < steps {
        let (mut chains, mut next, end) = ([[L::neutral(); N]; S], first, steps.min(first + chain_steps));
        // A choice between floats takes several cycles, so two vectors meet before they join the chain.
        while const { L::SELECTS && matches!(L::Lane::DTYPE.kind(), Kind::Float) } && next + 2 <= end {
            for stream in 0..S {
                let (near, far) = (&streams[stream][next], &streams[stream][next + 1]);
                prefetch_after(near);
                prefetch_after(far);
                let pair = merge::<L, N>(level, lift::<L, N>(level, near), lift::<L, N>(level, far));
                chains[stream] = merge::<L, N>(level, chains[stream], pair);
            }
            next += 2;
        }
        #[allow(clippy::needless_range_loop, reason = "it indexes each of the streams")]
        for step in next..end {
            for stream in 0..S {
                prefetch_after(&streams[stream][step]);
                chains[stream] = merge::<L, N>(level, chains[stream], lift::<L, N>(level, &streams[stream][step]));
            }
        }
        for stream in 0..S {
            totals[stream] = merge::<L, N>(level, totals[stream], chains[stream]);
        }
        let flags = |all: u8, lane: &L::Lane| all | (lane.cast::<u8>() ^ L::neutral().cast::<u8>());
        if L::SHORT_CIRCUITS && totals[0].iter().fold(0, flags) != 0 {
            break;
        }
        first += chain_steps;
    }
    totals
}

/// Hands `emit` the index and the fold of each segment between neighbours in `bounds`.
#[inline(always)]
pub fn fold_segments<L: Lanewise>(items: &[L::Item], bounds: &[u32], mut emit: impl FnMut(usize, L::Lane)) {
    let mut folds = [L::neutral(); BATCH];
    for first in (0..bounds.len() - 1).step_by(BATCH) {
        let bounds = &bounds[first..bounds.len().min(first + BATCH + 1)];
        // The compiler does not vectorise lanes that fill less than 16 bytes.
        if const { size_of::<L::Lane>() == 1 } {
            fold_batch::<L, 64, 16>(items, bounds, &mut folds);
        } else {
            with_lanes!(L::Lane, N => fold_batch::<L, N, 8>(items, bounds, &mut folds));
        }
        for (index, &fold) in folds[..bounds.len() - 1].iter().enumerate() {
            emit(first + index, fold);
        }
    }
}

/// Folds at most [`BATCH`] segments, each in `N` lanes, or in `FEW` if those hold it. Lanes that stay neutral change no
/// bit, so every way gives those of [`fold`]. It is compiled once for all that use it.
#[inline(never)]
fn fold_batch<L: Lanewise, const N: usize, const FEW: usize>(
    items: &[L::Item],
    bounds: &[u32],
    folds: &mut [L::Lane; BATCH],
) {
    vectorised_widest(
        #[inline(always)]
        |level| {
            let segments = bounds.windows(2).map(|pair| (pair[0] as usize, (pair[1] - pair[0]) as usize));
            let longest = bounds.iter().zip(&bounds[1..]).fold(0, |longest, (begin, end)| longest.max(end - begin));
            let (longest, end) = (longest as usize, bounds[bounds.len() - 1] as usize);
            if longest <= FEW && end + FEW <= items.len() {
                // Each segment is one masked vector. This loop has a third of the instructions of the general one.
                for ((begin, count), fold) in segments.zip(folds) {
                    let vector = items[begin..begin + FEW].first_chunk().expect("the slice is a window");
                    *fold = collapse::<L, FEW>(
                        level,
                        merge_masked::<L, FEW>(level, [L::neutral(); FEW], vector, count as i32),
                    );
                }
                return;
            }
            let mut filled = 0u64;
            for (index, (begin, end)) in bounds.iter().zip(&bounds[1..]).enumerate() {
                filled |= u64::from(begin < end) << index;
            }
            // Where most segments are empty, or some are long, only those with items are visited.
            if 2 * (filled.count_ones() as usize) < bounds.len() || is_halved::<L>(longest) {
                *folds = [L::neutral(); BATCH];
                for index in marked(&[filled]) {
                    let (begin, end) = (bounds[index] as usize, bounds[index + 1] as usize);
                    folds[index] = fold_first::<L, N>(&items[begin..], end - begin);
                }
                return;
            }
            let vectors = longest.div_ceil(N);
            if end + vectors * N <= items.len() && pays_to_pad::<L>(longest, N, bounds) {
                for ((begin, count), fold) in segments.zip(folds) {
                    let mut total = [L::neutral(); N];
                    for (at, vector) in items[begin..][..vectors * N].as_chunks::<N>().0.iter().enumerate() {
                        total = merge_masked::<L, N>(level, total, vector, count as i32 - (at * N) as i32);
                    }
                    *fold = collapse::<L, N>(level, total);
                }
            } else {
                for ((begin, count), fold) in segments.zip(folds) {
                    *fold = collapse::<L, N>(level, fold_into_lanes::<L, N>(level, &items[begin..], count));
                }
            }
        },
    );
}

/// Whether each segment of a batch should take as many masked vectors as the `longest`. Then no branch depends on a
/// length. A mispredicted one costs as much as a few spare vectors, whose neutral lanes change no bit unless complex.
#[inline(always)]
fn pays_to_pad<L: Lanewise>(longest: usize, lanes: usize, bounds: &[u32]) -> bool {
    let (segments, vectors) = (bounds.len() - 1, longest.div_ceil(lanes));
    let items = (bounds[segments] - bounds[0]) as usize;
    let is_predictable = vectors > 1 && items == longest * segments;
    let is_complex = const { matches!(L::Lane::DTYPE.kind(), Kind::Complex) };
    !(is_complex || is_predictable)
        && vectors <= MOST_PADDED
        && vectors * segments <= items / lanes + MOST_SPARE * segments
}

#[inline(always)]
fn lift<L: Lanewise, const N: usize>(level: Level, items: &[L::Item; N]) -> [L::Lane; N] {
    let mut lanes = [L::neutral(); N];
    for (lanes, items) in lanes.as_chunks_mut::<8>().0.iter_mut().zip(items.as_chunks::<8>().0) {
        match widen_halves(level, items).filter(|_| L::Lane::DTYPE == DType::F32) {
            Some(floats) => {
                for j in 0..8 {
                    lanes[j] = floats[j].cast();
                }
            }
            None => {
                for j in 0..8 {
                    lanes[j] = L::lift(items[j]);
                }
            }
        }
    }
    lanes
}

#[inline(always)]
fn merge<L: Lanewise, const N: usize>(level: Level, mut a: [L::Lane; N], b: [L::Lane; N]) -> [L::Lane; N] {
    for j in 0..N {
        a[j] = L::merge(a[j], b[j]);
    }
    if const { matches!(L::Lane::DTYPE.kind(), Kind::Float) } { in_vectors(level, a) } else { a }
}

/// Folds the first `count` items into N lanes. The last vector is masked, not cut short, so up to N items take no
/// branch that depends on their number.
#[inline(always)]
fn fold_into_lanes<L: Lanewise, const N: usize>(level: Level, items: &[L::Item], count: usize) -> [L::Lane; N] {
    let ((whole, last), mut padded) = (items.split_at(count.saturating_sub(1) / N * N), MaybeUninit::uninit());
    let last = first_vector(last, &mut padded);
    let [total] = fold_streams::<L, N, 1>(level, [whole.as_chunks().0]);
    merge_masked::<L, N>(level, total, last, (count - whole.len()) as i32)
}

/// Merges the first `count` items of `vector`, which may be none or all, into `total`.
#[inline(always)]
fn merge_masked<L: Lanewise, const N: usize>(
    level: Level,
    total: [L::Lane; N],
    vector: &[L::Item; N],
    count: i32,
) -> [L::Lane; N] {
    prefetch_after(vector);
    let mut lanes = lift::<L, N>(level, vector);
    let counts = if const { size_of::<L::Lane>() == 1 } {
        in_vectors(level, [count.clamp(0, N as i32) as i8; N])
    } else {
        [0; N]
    };
    for (j, lane) in lanes.iter_mut().enumerate() {
        // A comparison as wide as a lane gives a mask that needs no packing.
        let is_taken = match size_of::<L::Lane>() {
            1 => (j as i8) < counts[j],
            2 => (j as i16) < count as i16,
            _ => (j as i32) < count,
        };
        *lane = select_unpredictable(is_taken, *lane, L::neutral());
    }
    merge::<L, N>(level, total, lanes)
}

/// The first N items. If there are fewer, they are copied to `space`, and zeros follow them.
#[inline(always)]
pub fn first_vector<'a, T: Number, const N: usize>(items: &'a [T], space: &'a mut MaybeUninit<[T; N]>) -> &'a [T; N] {
    #[inline(never)]
    fn pad<'a, T: Number, const N: usize>(items: &[T], space: &'a mut MaybeUninit<[T; N]>) -> &'a [T; N] {
        let padded = space.write(array::from_fn(|_| 0u8.cast()));
        padded[..items.len()].copy_from_slice(items);
        padded
    }
    items.first_chunk().unwrap_or_else(|| pad(items, space))
}

/// Merges the lanes by halves.
#[inline(always)]
pub fn collapse<L: Lanewise, const N: usize>(level: Level, lanes: [L::Lane; N]) -> L::Lane {
    let mut lanes = from_vectors(level, lanes);
    // Integers merge exactly in any order, and the compiler vectorises their chain better than their tree.
    if const { L::Lane::DTYPE.is_exact() } {
        return lanes.into_iter().fold(L::neutral(), L::merge);
    }
    macro_rules! halve {
        ($($half:literal),*) => {$(
            if const { N > $half } {
                let mut merged = [L::neutral(); $half];
                (0..$half).for_each(|j| merged[j] = L::merge(lanes[j], lanes[j + $half]));
                lanes[..$half].copy_from_slice(&in_vectors(level, merged));
            }
        )*};
    }
    halve!(8, 4, 2, 1);
    if L::SELECTS && lanes[0].to_scalar().is_nan() { f32::NAN.cast() } else { lanes[0] }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::cpu::basic::Accumulate;

    #[test]
    fn the_bits_of_a_segment_do_not_depend_on_its_neighbours() {
        type Sum = Accumulate<false, f32, f32>;
        let mut rng = fastrand::Rng::with_seed(0);
        for longest in [8, 12, 24, 64, 200, 1200, 5000] {
            let mut bounds = vec![0];
            (0..100).for_each(|at| bounds.push(bounds[at] + rng.u32(..=longest)));
            let items = Vec::from_iter((0..bounds[100]).map(|_| rng.f32() - 0.5));
            fold_segments::<Sum>(&items, &bounds, |at, total| {
                let alone = fold::<Sum>(&items[bounds[at] as usize..bounds[at + 1] as usize]);
                assert_eq!(total.to_bits(), alone.to_bits(), "segment {at}, of at most {longest}");
            });
        }
    }
}
