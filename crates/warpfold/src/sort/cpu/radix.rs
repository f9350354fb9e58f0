//! Sorts items by a few digits of their codes, by a least-significant-digit radix sort (Knuth, The Art of Computer
//! Programming, volume 3, section 5.2.5). Each pass counts the values of one digit, and moves the items stably:
//!
//! ```text
//! codes [53 20 13 51]    by the last digit [20 51 53 13]    by the first [13 20 51 53]
//! ```

use super::words::{Item, Word};

pub const MAX_DIGIT_BITS: u32 = 11;
pub const MAX_DIGITS: usize = 3;

/// A counter for each value of each digit.
pub type Counts = [[u32; 1 << MAX_DIGIT_BITS]; MAX_DIGITS];

/// The bits from `shift` up of a code less `least`.
#[derive(Clone, Copy)]
pub struct Prefix<W> {
    pub least: W,
    pub shift: u32,
}

impl<W: Word> Prefix<W> {
    #[inline(always)]
    pub fn of(self, code: W) -> u64 {
        ((code - self.least) >> self.shift).into()
    }
}

/// A prefix, cut into `count` digits of `bits` each.
#[derive(Clone, Copy)]
pub struct Digits<W> {
    pub prefix: Prefix<W>,
    pub bits: u32,
    pub count: u32,
}

impl<W: Word> Digits<W> {
    /// Sorts `from` into `to`, and spoils it.
    #[inline(always)]
    pub fn sort<T: Item<Code = W>>(self, from: &mut [T], to: &mut [T], counts: &mut Counts) {
        match self.count {
            1 => self.find_starts::<T, 1>(from, counts),
            2 => self.find_starts::<T, 2>(from, counts),
            _ => self.find_starts::<T, MAX_DIGITS>(from, counts),
        }
        let (mut source, mut sink) = (from, to);
        for (digit, places) in counts[..self.count as usize].iter_mut().enumerate() {
            for &item in &*source {
                let place = &mut places[self.get(item.code(), digit)];
                sink[std::mem::replace(place, *place + 1) as usize] = item;
            }
            (source, sink) = (sink, source);
        }
        if self.count.is_multiple_of(2) {
            sink.copy_from_slice(source);
        }
    }

    #[inline(always)]
    fn get(self, code: W, digit: usize) -> usize {
        // The remainder tells the compiler that a digit is in bounds.
        let mask = ((1 << self.bits) - 1) % (1 << MAX_DIGIT_BITS);
        Prefix { shift: self.prefix.shift + digit as u32 * self.bits, ..self.prefix }.of(code) as usize & mask
    }

    /// Sets each counter to the place of the first item that has that value of that digit.
    #[inline(always)]
    fn find_starts<T: Item<Code = W>, const COUNT: usize>(self, items: &[T], counts: &mut Counts) {
        let values = (1 << self.bits).min(counts[0].len());
        counts[..COUNT].iter_mut().for_each(|counts| counts[..values].fill(0));
        for item in items {
            for (digit, counts) in counts[..COUNT].iter_mut().enumerate() {
                counts[self.get(item.code(), digit)] += 1;
            }
        }
        let mut sums = [0; COUNT];
        for value in 0..values {
            for (counts, sum) in counts.iter_mut().zip(&mut sums) {
                *sum += std::mem::replace(&mut counts[value], *sum);
            }
        }
    }
}
