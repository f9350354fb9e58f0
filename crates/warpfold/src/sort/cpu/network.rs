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

use fearless_simd::{Level, Select, Simd, SimdBase, SimdMask, u32x8};

use crate::backend::cpu::simd::level;

/// The words of a block.
pub const BLOCK: usize = 64;
/// The vectors of a block, if they have eight lanes. Wider ones leave some unused.
const MOST_VECTORS: usize = 8;

type Block = [u32; BLOCK];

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
    let blocks = words.as_chunks_mut().0;
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = level().as_avx512() {
        return simd.vectorize(
            #[inline(always)]
            || sort_with::<_, fearless_simd::u32x16<_>>(simd, blocks),
        );
    }
    let simd = vectors(level()).expect("the caller has checked");
    simd.vectorize(
        #[inline(always)]
        || sort_with::<_, u32x8<_>>(simd, blocks),
    );
}

/// Eight or sixteen words.
trait Vector<S: Simd>: SimdBase<S, Element = u32> {
    const PER_BLOCK: usize = BLOCK / Self::LEN;
}

impl<S: Simd, V: SimdBase<S, Element = u32>> Vector<S> for V {}

#[inline(always)]
fn sort_with<S: Simd, V: Vector<S>>(simd: S, blocks: &mut [Block]) {
    for block in &mut *blocks {
        let mut vectors = load::<S, V>(simd, block);
        sort_block(simd, &mut vectors);
        store(vectors, block);
    }
    for depth in 0..blocks.len().next_power_of_two().ilog2() {
        let half = 1 << depth;
        for run in blocks.chunks_mut(2 * half).filter(|run| run.len() > half) {
            let (low, high) = run.split_at_mut(half);
            for (low, high) in low.iter_mut().rev().zip(high) {
                for (a, b) in low.chunks_exact_mut(V::LEN).rev().zip(high.chunks_exact_mut(V::LEN)) {
                    let (x, y) = flipped(V::from_slice(simd, a), V::from_slice(simd, b));
                    x.store_slice(a);
                    y.store_slice(b);
                }
            }
            clean::<S, V>(simd, run, depth);
        }
    }
}

/// Cleans each stretch of `1 << depths` blocks. It goes depth first, which keeps the short distances in the cache.
#[inline(always)]
fn clean<S: Simd, V: Vector<S>>(simd: S, run: &mut [Block], depths: u32) {
    for first in 0..run.len() {
        for depth in (0..depths.min(first.trailing_zeros())).rev() {
            let Some((low, high)) = run[first..].split_at_mut_checked(1 << depth) else { continue };
            for (low, high) in low.iter_mut().zip(high) {
                for (a, b) in low.chunks_exact_mut(V::LEN).zip(high.chunks_exact_mut(V::LEN)) {
                    let (x, y) = (V::from_slice(simd, a), V::from_slice(simd, b));
                    x.min(y).store_slice(a);
                    x.max(y).store_slice(b);
                }
            }
        }
        let mut vectors = load::<S, V>(simd, &run[first]);
        clean_vectors::<S, V, 4>(&mut vectors);
        clean_vectors::<S, V, 2>(&mut vectors);
        clean_vectors::<S, V, 1>(&mut vectors);
        clean_lanes(simd, &mut vectors);
        store(vectors, &mut run[first]);
    }
}

type Vectors<V> = [V; MOST_VECTORS];

/// Repeats `body` for each vector of a block. The compiler would not unroll so long a loop, and so would spill.
macro_rules! for_each_vector {
    ($index:ident => $body:expr) => {
        for_each_vector!($index => $body, 0 1 2 3 4 5 6 7)
    };
    ($index:ident => $body:expr, $($value:literal)*) => {{
        $(if const { $value < V::PER_BLOCK } {
            let $index: usize = $value;
            $body;
        })*
    }};
}

#[inline(always)]
fn load<S: Simd, V: Vector<S>>(simd: S, block: &Block) -> Vectors<V> {
    let mut vectors = [V::splat(simd, 0); MOST_VECTORS];
    for_each_vector!(at => vectors[at] = V::from_slice(simd, &block[at * V::LEN..][..V::LEN]));
    vectors
}

#[inline(always)]
fn store<S: Simd, V: Vector<S>>(vectors: Vectors<V>, block: &mut Block) {
    for_each_vector!(at => vectors[at].store_slice(&mut block[at * V::LEN..][..V::LEN]));
}

#[inline(always)]
fn sort_block<S: Simd, V: Vector<S>>(simd: S, vectors: &mut Vectors<V>) {
    for_each_vector!(at => {
        let pairs = order_lanes::<S, V, 1>(simd, vectors[at]);
        let fours = order_lanes::<S, V, 1>(simd, order_lanes::<S, V, 3>(simd, pairs));
        vectors[at] = clean_fours(simd, order_lanes::<S, V, 7>(simd, fours));
        if const { V::LEN == 16 } {
            vectors[at] = clean_fours(simd, order_lanes::<S, V, 4>(simd, order_lanes::<S, V, 15>(simd, vectors[at])));
        }
    });
    flip_vectors::<S, V, 1>(vectors);
    clean_lanes(simd, vectors);
    flip_vectors::<S, V, 3>(vectors);
    clean_vectors::<S, V, 1>(vectors);
    clean_lanes(simd, vectors);
    if const { V::PER_BLOCK == 8 } {
        flip_vectors::<S, V, 7>(vectors);
        clean_vectors::<S, V, 2>(vectors);
        clean_vectors::<S, V, 1>(vectors);
        clean_lanes(simd, vectors);
    }
}

/// The lesser and the greater of each lane of `a` and its mirror image in `b`. The greater stay reversed, which the
/// cleaning of lanes does not mind.
#[inline(always)]
fn flipped<S: Simd, V: Vector<S>>(a: V, b: V) -> (V, V) {
    let b = b.reverse();
    (a.min(b), a.max(b))
}

/// Flips the vectors whose indices differ by the bits of `XOR`.
#[inline(always)]
fn flip_vectors<S: Simd, V: Vector<S>, const XOR: usize>(vectors: &mut Vectors<V>) {
    for_each_vector!(at => if at < at ^ XOR {
        (vectors[at], vectors[at ^ XOR]) = flipped(vectors[at], vectors[at ^ XOR]);
    });
}

#[inline(always)]
fn clean_vectors<S: Simd, V: Vector<S>, const XOR: usize>(vectors: &mut Vectors<V>) {
    for_each_vector!(at => if at < at ^ XOR && XOR < V::PER_BLOCK {
        (vectors[at], vectors[at ^ XOR]) = (vectors[at].min(vectors[at ^ XOR]), vectors[at].max(vectors[at ^ XOR]));
    });
}

#[inline(always)]
fn clean_lanes<S: Simd, V: Vector<S>>(simd: S, vectors: &mut Vectors<V>) {
    for_each_vector!(at => {
        let eights = if const { V::LEN == 16 } { order_lanes::<S, V, 8>(simd, vectors[at]) } else { vectors[at] };
        vectors[at] = clean_fours(simd, order_lanes::<S, V, 4>(simd, eights));
    });
}

#[inline(always)]
fn clean_fours<S: Simd, V: Vector<S>>(simd: S, x: V) -> V {
    order_lanes::<S, V, 1>(simd, order_lanes::<S, V, 2>(simd, x))
}

/// Orders the lanes whose indices differ by the bits of `XOR`.
#[inline(always)]
fn order_lanes<S: Simd, V: Vector<S>, const XOR: usize>(simd: S, x: V) -> V {
    let partners = x.swizzle_dyn(V::ByteVector::from_fn(simd, |byte| (byte ^ (4 * XOR)) as u8));
    let is_later = V::Mask::from_bitmask(simd, [0xaaaa, 0xcccc, 0xf0f0, 0xff00][XOR.ilog2() as usize]);
    is_later.select(x.max(partners), x.min(partners))
}
