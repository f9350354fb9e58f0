//! Orders a few keys with no branch that depends on them, since a comparison of random keys is mispredicted half the
//! time.

use std::any::Any;

use super::keys::Key;
use crate::backend::cpu::simd::vectorised;
use crate::backend::cpu::unsigned::Bits;
use crate::sort::cpu::network::{self, BLOCK};
use crate::sort::cpu::ranks::{MAX_RANKED, sort_by_ranks};
use crate::sort::cpu::words::Word;

/// The most keys that are placed by counting the lesser ones.
pub const MOST_COUNTED: usize = 24;
/// The most words that a network sorts sooner than the standard library selects among them.
pub const MOST_IN_NETWORK: usize = 1 << 10;

/// Sorts keys that differ.
#[inline]
pub fn sort_distinct<K: Key>(keys: &mut [K]) {
    if keys.len() > MOST_COUNTED {
        return keys.sort_unstable();
    }
    let mut copy = [K::default(); MOST_COUNTED];
    let copy = &mut copy[..keys.len()];
    copy.copy_from_slice(keys);
    copy.iter().for_each(|key| keys[copy.iter().filter(|other| *other < key).count()] = *key);
}

/// Sorts up to [`MAX_RANKED`] codes, which are the first `count` of `from`.
#[inline]
pub fn sorted_codes<W: Word>(from: &[W], count: usize) -> [W; MAX_RANKED] {
    let mut to = [Bits::truncated(0); MAX_RANKED];
    vectorised(
        #[inline(always)]
        |level| sort_by_ranks(level, from, &mut to, count),
    );
    to
}

/// Whether [`at_ranks`] takes a network for a few such keys.
pub fn have_network<K: Key>() -> bool {
    size_of::<K>() == 4 && network::is_available()
}

/// The keys of two ranks, of which the upper is no less. It reorders the keys.
#[expect(clippy::ptr_arg, reason = "the network pads the keys")]
pub fn at_ranks<K: Key>(keys: &mut Vec<K>, lower: usize, upper: usize) -> [K; 2] {
    let count = keys.len();
    if let Some(words) = (keys as &mut dyn Any).downcast_mut::<Vec<u32>>()
        && count <= MOST_IN_NETWORK
        && network::is_available()
    {
        words.resize(count.next_multiple_of(BLOCK), u32::MAX);
        network::sort(words);
        words.truncate(count);
        return [keys[lower], keys[upper]];
    }
    if K::IS_TAGGED && count <= MOST_COUNTED {
        sort_distinct(keys);
        return [keys[lower], keys[upper]];
    }
    let (earlier, &mut found, _) = keys.select_nth_unstable(upper);
    [if lower == upper { found } else { *earlier.select_nth_unstable(lower).1 }, found]
}
