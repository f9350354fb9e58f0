//! The inner loops of a compaction, in the processor's widest vectors. Each compresses a vector by its bits and stores
//! all of it, so the next store overwrites the lanes that were not kept:
//!
//! ```text
//! items [a b c d] [e f g h]    bits 1 0 1 0, 0 1 1 1    stores [a c . .] at 0, and [f g h .] at 2
//! ```

use fearless_simd::{Simd, SimdBase, SimdMask, dispatch};

use crate::backend::cpu::simd::{level, prefetch_after, vectorised};

/// The most lanes of a vector, by which a store may pass the last item that is kept.
pub const SPARE: usize = 64;

pub fn ones(words: &[u64]) -> usize {
    vectorised(
        #[inline(always)]
        |_| words.iter().map(|word| word.count_ones() as usize).sum(),
    )
}

/// Adds a bit to `words` for each byte, which is set if that is not zero.
pub fn pack(bytes: &[u8], words: &mut Vec<u64>) {
    #[inline(always)]
    fn pack_whole<S: Simd>(simd: S, whole: &[[u8; 64]], words: &mut [u64]) {
        for (word, bytes) in words.iter_mut().zip(whole) {
            prefetch_after(bytes);
            let mut zeros = 0;
            for (at, bytes) in bytes.chunks_exact(S::u8s::LEN).enumerate() {
                zeros |= S::u8s::from_slice(simd, bytes).simd_eq(0).to_bitmask() << (at * S::u8s::LEN);
            }
            *word = !zeros;
        }
    }
    let ((whole, rest), done) = (bytes.as_chunks(), words.len());
    words.resize(done + whole.len(), 0);
    dispatch!(level(), simd => pack_whole(simd, whole, &mut words[done..]));
    words.extend((!rest.is_empty()).then(|| rest.iter().rev().fold(0, |bits, &byte| bits << 1 | u64::from(byte != 0))));
}

/// Stores the lanes whose bits are set in `word`, of the vectors that `vector_at` gives. It gives the end of those.
///
/// # Safety
///
/// `to` must have room for them, and for [`SPARE`] more.
#[inline(always)]
unsafe fn store_kept<S: Simd, V: SimdBase<S>>(
    simd: S,
    word: u64,
    mut to: *mut V::Element,
    vector_at: impl Fn(usize) -> V,
) -> *mut V::Element {
    for lane in (0..64).step_by(V::LEN) {
        let bits = word >> lane & u64::MAX >> (64 - V::LEN);
        // SAFETY: the store starts at the end of the lanes kept so far, and is no longer than the spare room.
        unsafe {
            to.cast::<V::Array>()
                .write_unaligned(vector_at(lane).compress(V::Mask::from_bitmask(simd, bits)).to_array());
            to = to.add(bits.count_ones() as usize);
        }
    }
    to
}

/// Copies the items of `size` bytes whose bits are set, from one address to another.
///
/// # Safety
///
/// `from` must hold 64 items for each word, and `to` have room for the kept ones and for [`SPARE`] more.
pub unsafe fn compress(words: &[u64], size: usize, from: usize, to: usize) {
    #[inline(always)]
    unsafe fn compress_as<S: Simd, V: SimdBase<S>>(simd: S, words: &[u64], from: usize, to: usize) {
        let (from, mut to) = (from as *const V::Element, to as *mut V::Element);
        for (at, &word) in words.iter().enumerate() {
            // SAFETY: the vector lies among the word's items, and `to` has room.
            to = unsafe {
                store_kept(
                    simd,
                    word,
                    to,
                    #[inline(always)]
                    |lane| {
                        prefetch_after(from.add(64 * at + lane));
                        V::load_array(simd, from.add(64 * at + lane).cast::<V::Array>().read_unaligned())
                    },
                )
            };
        }
    }
    #[inline(always)]
    unsafe fn by_size<S: Simd>(simd: S, words: &[u64], size: usize, from: usize, to: usize) {
        // SAFETY: each vector's lanes have the items' size.
        unsafe {
            match size {
                1 => compress_as::<S, S::u8s>(simd, words, from, to),
                2 => compress_as::<S, S::u16s>(simd, words, from, to),
                4 => compress_as::<S, S::u32s>(simd, words, from, to),
                _ => compress_as::<S, S::u64s>(simd, words, from, to),
            }
        }
    }
    // SAFETY: the caller has promised the items and the room.
    dispatch!(level(), simd => unsafe { by_size(simd, words, size, from, to) });
}

/// Lists the positions of the bits that are set in `words`, whose first bit is at `start`.
pub fn positions_of<'r>(words: &[u64], start: usize, room: &'r mut [usize]) -> &'r mut [usize] {
    /// Fewer bits than this are found faster one by one.
    const FEW: u32 = 4;
    #[inline(always)]
    fn list<S: Simd>(simd: S, words: &[u64], start: usize, room: &mut [usize]) -> usize {
        let (lanes, mut count) = (S::u64s::from_fn(simd, |lane| lane as u64), 0);
        for (&word, start) in words.iter().zip((start..).step_by(64)) {
            let room = &mut room[count..count + 64 + SPARE];
            if word.count_ones() > FEW {
                // SAFETY: the room was just checked, and a usize is a u64.
                unsafe { store_kept(simd, word, room.as_mut_ptr().cast(), |lane| lanes + (start + lane) as u64) };
            } else {
                let mut rest = word;
                for position in &mut room[..FEW as usize] {
                    (*position, rest) = (start + rest.trailing_zeros() as usize, rest & rest.wrapping_sub(1));
                }
            }
            count += word.count_ones() as usize;
        }
        count
    }
    let count = dispatch!(level(), simd => list(simd, words, start, room));
    &mut room[..count]
}
