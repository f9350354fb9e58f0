//! Sorts a batch of short parts that lie end to end. They are read, coded, decoded and written as one, so a tiny part
//! costs little more than its own sort.
//!
//! ```text
//! keys [7 2 | 9 4 5]    tags, sorted [1 0 | 3 4 2]    relative positions [1 0 | 1 2 0]
//! ```

use super::job::Job;
use super::radix::Counts;
use super::short::{SLACK, Tables, sort_each};
use super::words::{Item, decode, encode};
use crate::backend::cpu::simd::vectorised;
use crate::base::error::{Result, filled};

/// A thread's buffers.
#[derive(Default)]
pub struct Batch<T: Item> {
    keys: Vec<T::Code>,
    items: Vec<T>,
    sorted: Vec<T>,
    /// These two are for tagged items only.
    numbers: Vec<u64>,
    fetched: Vec<u64>,
    counts: Vec<Counts>,
    words: Vec<u32>,
}

/// The first `len` values of a buffer, which grows if it must.
fn room<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) -> Result<&mut [T]> {
    if buffer.len() < len {
        *buffer = filled(len + len / 2, T::default())?;
    }
    Ok(&mut buffer[..len])
}

impl<T: Item> Batch<T> {
    /// Sorts the parts between neighbouring `bounds`, which do not decrease.
    pub fn sort(&mut self, job: &Job, bounds: &[usize]) -> Result<()> {
        let (first, len) = (bounds[0], bounds[bounds.len() - 1] - bounds[0]);
        if len == 0 {
            return Ok(());
        }
        let (keys, items) = (room(&mut self.keys, len)?, room(&mut self.items, len + SLACK)?);
        let sorted = room(&mut self.sorted, len + SLACK)?;
        if self.counts.is_empty() {
            self.counts = filled(1, [[0; _]; _])?;
        }
        let tables = &mut Tables { counts: &mut self.counts[0], words: room(&mut self.words, Tables::words_for(len))? };

        job.from.keys.read(first, keys);
        if T::IS_TAGGED {
            encode::<T, true>(job.coding, keys, items);
        } else {
            encode::<T, false>(job.coding, keys, items);
        }
        sort_each(items, sorted, bounds, tables);
        let sorted = &sorted[..len];
        if T::IS_TAGGED {
            let (numbers, fetched) = (room(&mut self.numbers, len)?, room(&mut self.fetched, len)?);
            vectorised(
                #[inline(always)]
                |_| fetch(job, bounds, sorted, keys, numbers, fetched),
            );
        } else if let Some(to) = job.to.keys {
            decode(job.coding, sorted, keys);
            to.write(first, keys);
        }
        Ok(())
    }
}

/// Writes the keys and the values that the tags of `sorted` name. The last two arguments are buffers.
#[inline(always)]
fn fetch<T: Item>(job: &Job, bounds: &[usize], sorted: &[T], keys: &[T::Code], numbers: &mut [u64], out: &mut [u64]) {
    let first = bounds[0];
    if let Some(to) = job.to.keys {
        out.iter_mut().zip(sorted).for_each(|(key, item)| *key = keys[item.tag()].into());
        to.write(first, out);
    }
    if let Some(values) = job.from.values {
        values.read(first, numbers);
        for (value, item) in out.iter_mut().zip(sorted) {
            *value = numbers[item.tag()];
        }
    } else {
        for (value, item) in out.iter_mut().zip(sorted) {
            *value = (first + item.tag()) as u64;
        }
    }
    if job.is_relative {
        // A running maximum of the starts takes no branch on the parts' lengths.
        numbers.fill(0);
        for &start in bounds.iter().take_while(|&&start| start < first + out.len()) {
            numbers[start - first] = start as u64;
        }
        let mut start = 0;
        for (value, &mark) in out.iter_mut().zip(&*numbers) {
            start = mark.max(start);
            *value = value.wrapping_sub(start);
        }
    }
    if let Some(to) = job.to.values {
        to.write(first, out);
    }
}
