//! The keys that a selection compares, and the reading of their codes.

use std::ops::Range;

use crate::backend::cpu::compress::{SPARE, compress, ones};
use crate::backend::cpu::simd::{bits_of, vectorised_widest};
use crate::backend::cpu::unsigned::Bits;
use crate::sort::coding::Coding;
use crate::sort::cpu::column::Column;
use crate::sort::cpu::ranks::MAX_RANKED;
use crate::sort::cpu::words::{Item, Word, encode};

/// The most items that are encoded at a time, which stay in the first-level cache.
pub const PIECE: usize = 2048;

/// A sort's item that can be compared. Its tag, if it has one, is its position, so that ties go to the first.
pub trait Key: Item + Ord + Send + Sync + 'static {}

impl<K: Item + Ord + Send + Sync + 'static> Key for K {}

/// A code in the high half of a number, and a position in its low half.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Placed<N>(N);

macro_rules! placed {
    ($($whole:ty: $half:ty),*) => {$(
        impl Item for Placed<$whole> {
            type Code = $half;
            const IS_TAGGED: bool = true;

            #[inline(always)]
            fn new(code: $half, position: usize) -> Self {
                Self(<$whole>::from(code) << <$half>::BITS | position as $whole)
            }

            #[inline(always)]
            fn code(self) -> $half {
                (self.0 >> <$half>::BITS) as $half
            }

            #[inline(always)]
            fn tag(self) -> usize {
                self.0 as $half as usize
            }
        }
    )*};
}
placed!(u64: u32, u128: u64);

/// The items, and how they are coded.
#[derive(Clone, Copy)]
pub struct Items<'a> {
    pub column: Column<'a>,
    pub coding: Coding,
    /// The greatest code that is no NaN's.
    pub last_number: u64,
}

/// A thread's buffers, which keep the codes of the last piece that it read, since short segments share one.
#[derive(Default)]
pub struct Reader<K: Key> {
    bits: Vec<K::Code>,
    codes: Vec<K::Code>,
    piece: Range<usize>,
}

impl<K: Key> Reader<K> {
    /// The codes of up to a piece of items. It may read on as far as `reach`.
    #[inline]
    pub fn codes(&mut self, items: Items, range: Range<usize>, reach: usize) -> &[K::Code] {
        &self.padded(items, range.clone(), reach)[..range.len()]
    }

    /// The same, followed by at least [`MAX_RANKED`] others.
    #[inline]
    pub fn padded(&mut self, items: Items, range: Range<usize>, reach: usize) -> &[K::Code] {
        if range.start < self.piece.start || range.end > self.piece.end || self.codes.is_empty() {
            self.piece = range.start..reach.min(range.start + PIECE).max(range.end);
            self.bits.resize(self.piece.len(), Bits::truncated(0));
            items.column.read(range.start, &mut self.bits);
            self.encode(items);
        }
        &self.codes[range.start - self.piece.start..]
    }

    fn encode(&mut self, items: Items) {
        self.codes.resize(self.bits.len() + MAX_RANKED, Bits::truncated(0));
        let encode = if K::IS_TAGGED { encode::<K::Code, true> } else { encode::<K::Code, false> };
        encode(items.coding, &self.bits, &mut self.codes);
    }

    /// The codes of one item from each of `count` even stretches of a range, which has at least so many.
    pub fn sample(&mut self, items: Items, range: &Range<usize>, count: usize) -> &mut Vec<K::Code> {
        let stretch = range.len() / count;
        self.bits.resize(count, Bits::truncated(0));
        for (at, bits) in self.bits.chunks_exact_mut(1).enumerate() {
            let noise = (at as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let noise = (noise ^ noise >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            items
                .column
                .read(range.start + at * stretch + ((u128::from(noise) * stretch as u128) >> 64) as usize, bits);
        }
        self.piece = 0..0;
        self.encode(items);
        self.bits.copy_from_slice(&self.codes[..count]);
        &mut self.bits
    }
}

/// The bitmask of up to 64 codes: bit `i` is set if code `i` is within `low..=high`.
#[inline(always)]
fn marks_of<W: Word>(codes: &[W], [low, high]: [W; 2]) -> u64 {
    let is_within = |code: W| (low <= code) & (code <= high);
    let ((groups, rest), mut marks) = (codes.as_chunks::<16>(), 0);
    for &code in rest.iter().rev() {
        marks = marks << 1 | u64::from(is_within(code));
    }
    for group in groups.iter().rev() {
        let mut flags = [0; 16];
        for (flag, &code) in flags.iter_mut().zip(group) {
            *flag = u8::from(is_within(code)) * u8::MAX;
        }
        marks = marks << 16 | u64::from(bits_of(flags));
    }
    marks
}

/// Adds the keys of up to a piece of codes that are within `ends`, both included. Their positions count from `first`.
#[inline]
pub fn keep_within<K: Key>(codes: &[K::Code], first: usize, ends: [K::Code; 2], keys: &mut Vec<K>) {
    vectorised_widest(
        #[inline(always)]
        |_| {
            // An untagged key is its own code, so a vector compress keeps those with no branch.
            let (blocks, rest) = if K::IS_TAGGED { (&[][..], codes) } else { codes.as_chunks::<64>() };
            if !blocks.is_empty() {
                let words = &mut [0; PIECE / 64][..blocks.len()];
                for (word, block) in words.iter_mut().zip(blocks) {
                    *word = marks_of(block, ends);
                }
                let kept = ones(words);
                assert_eq!(size_of::<K>(), size_of::<K::Code>());
                keys.reserve(kept + SPARE);
                // SAFETY: each word has a block of codes, which are keys, and the room was just reserved.
                unsafe {
                    let to = keys.as_mut_ptr().add(keys.len());
                    compress(words, size_of::<K>(), blocks.as_ptr() as usize, to as usize);
                    keys.set_len(keys.len() + kept);
                }
            }
            for (block, first) in rest.chunks(64).zip((first + 64 * blocks.len()..).step_by(64)) {
                let mut marks = marks_of(block, ends);
                while marks != 0 {
                    let at = marks.trailing_zeros() as usize;
                    keys.push(K::new(block[at], first + at));
                    marks &= marks - 1;
                }
            }
        },
    );
}
