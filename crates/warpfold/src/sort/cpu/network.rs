//! Sorts 32-bit words by a bitonic network (Batcher, "Sorting networks and their applications", 1968), in vectors.
//!
//! Two sorted runs are merged by a *flip*, which orders each word of the first with its mirror image in the second, and
//! then by *cleaning*, which orders words at half that distance, a quarter, and so on:
//!
//! ```text
//! [1 4 6 7 | 2 3 5 8]    flipped [1 4 3 2 | 7 6 5 8]    at 2 [1 2 3 4 | 5 6 7 8]    at 1, the same
//! ```
//!
//! Every step puts the lesser word first. So the length need not be a power of two: the missing words count as the
//! greatest, and their steps are skipped. The steps within a block run in registers.

use fearless_simd::{Level, Select, Simd, SimdBase, SimdMask, mask32x8, u8x32, u32x8};

use crate::backend::cpu::simd::level;

const LANES: usize = 8;
const VECTORS: usize = 8;
/// The words of a block.
pub const BLOCK: usize = LANES * VECTORS;

type Block = [[u32; LANES]; VECTORS];

/// A level's vectors, if their shuffles and unsigned minima are cheap.
#[inline(always)]
pub fn vectors(level: Level) -> Option<impl Simd> {
    #[cfg(target_arch = "x86_64")]
    return level.as_avx2();
    #[cfg(target_arch = "aarch64")]
    return level.as_neon();
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    return (level, None::<fearless_simd::Fallback>).1;
}

pub fn is_available() -> bool {
    vectors(level()).is_some()
}

/// Sorts a whole number of blocks. The network must be available.
#[inline(never)]
pub fn sort(words: &mut [u32]) {
    let blocks = words.as_chunks_mut().0.as_chunks_mut().0;
    let simd = vectors(level()).expect("the caller has checked");
    simd.vectorize(
        #[inline(always)]
        || sort_with(simd, blocks),
    );
}

#[inline(always)]
fn sort_with<S: Simd>(simd: S, blocks: &mut [Block]) {
    for block in &mut *blocks {
        let mut vectors = load(simd, block);
        sort_block(simd, &mut vectors);
        store(vectors, block);
    }
    for depth in 0..blocks.len().next_power_of_two().ilog2() {
        let half = 1 << depth;
        for run in blocks.chunks_mut(2 * half).filter(|run| run.len() > half) {
            let (low, high) = run.split_at_mut(half);
            for (low, high) in low.iter_mut().rev().zip(high) {
                for (a, b) in low.iter_mut().rev().zip(high) {
                    let (x, y) = flipped(u32x8::load_array(simd, *a), u32x8::load_array(simd, *b));
                    (*a, *b) = (x.to_array(), y.to_array());
                }
            }
            clean(simd, run, depth);
        }
    }
}

/// Cleans each stretch of `1 << depths` blocks. It goes depth first, which keeps the short distances in the cache.
#[inline(always)]
fn clean<S: Simd>(simd: S, run: &mut [Block], depths: u32) {
    for first in 0..run.len() {
        for depth in (0..depths.min(first.trailing_zeros())).rev() {
            let Some((low, high)) = run[first..].split_at_mut_checked(1 << depth) else { continue };
            for (low, high) in low.iter_mut().zip(high) {
                for (a, b) in low.iter_mut().zip(high) {
                    let (x, y) = (u32x8::load_array(simd, *a), u32x8::load_array(simd, *b));
                    (*a, *b) = (x.min(y).to_array(), x.max(y).to_array());
                }
            }
        }
        let mut vectors = load(simd, &run[first]);
        clean_vectors::<S, 4>(&mut vectors);
        clean_vectors::<S, 2>(&mut vectors);
        clean_vectors::<S, 1>(&mut vectors);
        clean_lanes(simd, &mut vectors);
        store(vectors, &mut run[first]);
    }
}

type Vectors<S> = [u32x8<S>; VECTORS];

/// Repeats `body` for each vector of a block. The compiler would not unroll so long a loop, and so would spill.
macro_rules! for_each_vector {
    ($index:ident => $body:expr) => {
        for_each_vector!($index => $body, 0 1 2 3 4 5 6 7)
    };
    ($index:ident => $body:expr, $($value:literal)*) => {{
        $({
            let $index: usize = $value;
            $body;
        })*
    }};
}

#[inline(always)]
fn load<S: Simd>(simd: S, block: &Block) -> Vectors<S> {
    let mut vectors = [u32x8::splat(simd, 0); VECTORS];
    for_each_vector!(at => vectors[at] = u32x8::load_array(simd, block[at]));
    vectors
}

#[inline(always)]
fn store<S: Simd>(vectors: Vectors<S>, block: &mut Block) {
    for_each_vector!(at => block[at] = vectors[at].to_array());
}

#[inline(always)]
fn sort_block<S: Simd>(simd: S, vectors: &mut Vectors<S>) {
    for_each_vector!(at => {
        let pairs = order_lanes::<S, 1>(simd, vectors[at]);
        let fours = order_lanes::<S, 1>(simd, order_lanes::<S, 3>(simd, pairs));
        vectors[at] = order_lanes::<S, 1>(simd, order_lanes::<S, 2>(simd, order_lanes::<S, 7>(simd, fours)));
    });
    flip_vectors::<S, 1>(vectors);
    clean_lanes(simd, vectors);
    flip_vectors::<S, 3>(vectors);
    clean_vectors::<S, 1>(vectors);
    clean_lanes(simd, vectors);
    flip_vectors::<S, 7>(vectors);
    clean_vectors::<S, 2>(vectors);
    clean_vectors::<S, 1>(vectors);
    clean_lanes(simd, vectors);
}

/// The lesser and the greater of each lane of `a` and its mirror image in `b`. The greater stay reversed, which the
/// cleaning of lanes does not mind.
#[inline(always)]
fn flipped<S: Simd>(a: u32x8<S>, b: u32x8<S>) -> (u32x8<S>, u32x8<S>) {
    let b = b.reverse();
    (a.min(b), a.max(b))
}

/// Flips the vectors whose indices differ by the bits of `XOR`.
#[inline(always)]
fn flip_vectors<S: Simd, const XOR: usize>(vectors: &mut Vectors<S>) {
    for_each_vector!(at => if at < at ^ XOR {
        (vectors[at], vectors[at ^ XOR]) = flipped(vectors[at], vectors[at ^ XOR]);
    });
}

#[inline(always)]
fn clean_vectors<S: Simd, const XOR: usize>(vectors: &mut Vectors<S>) {
    for_each_vector!(at => if at < at ^ XOR {
        (vectors[at], vectors[at ^ XOR]) = (vectors[at].min(vectors[at ^ XOR]), vectors[at].max(vectors[at ^ XOR]));
    });
}

#[inline(always)]
fn clean_lanes<S: Simd>(simd: S, vectors: &mut Vectors<S>) {
    for_each_vector!(at => {
        vectors[at] = order_lanes::<S, 1>(simd, order_lanes::<S, 2>(simd, order_lanes::<S, 4>(simd, vectors[at])));
    });
}

/// Orders the lanes whose indices differ by the bits of `XOR`.
#[inline(always)]
fn order_lanes<S: Simd, const XOR: usize>(simd: S, x: u32x8<S>) -> u32x8<S> {
    let partners = x.swizzle_dyn(u8x32::from_fn(simd, |byte| (byte ^ (4 * XOR)) as u8));
    let is_later = mask32x8::from_bitmask(simd, [0xaa, 0xcc, 0xf0][XOR.ilog2() as usize]);
    is_later.select(x.max(partners), x.min(partners))
}
