//! What a sort reads and writes, and the plain copy of items that are already in their places.

use std::ops::Range;

use super::column::Column;
use super::words::{Word, encode};
use crate::backend::cpu::threads::for_each_task;
use crate::base::error::Result;
use crate::sort::coding::Coding;

/// The items that a pass over a long part holds in the first-level cache.
pub const PIECE: usize = 512;
/// The items that a thread copies at a time.
const COPY_TASK: usize = 1 << 16;

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub keys: Column<'a>,
    /// Without them, each key's value is its position.
    pub values: Option<Column<'a>>,
}

#[derive(Clone, Copy)]
pub struct Sink<'a> {
    pub keys: Option<Column<'a>>,
    pub values: Option<Column<'a>>,
}

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub coding: Coding,
    pub from: Source<'a>,
    pub to: Sink<'a>,
    /// Whether the start of each part is subtracted from its values.
    pub is_relative: bool,
    /// Whether the parts are the buckets of a split, so that `from` may be written.
    pub is_split: bool,
}

impl Source<'_> {
    /// Fills `out` with the values from `first` on, each less `base`.
    pub fn read_values(&self, first: usize, base: usize, out: &mut [u64]) {
        match self.values {
            Some(values) => values.read(first, out),
            None => out.iter_mut().zip(first..).for_each(|(value, position)| *value = position as u64),
        }
        if base > 0 {
            out.iter_mut().for_each(|value| *value = value.wrapping_sub(base as u64));
        }
    }
}

impl Job<'_> {
    /// What is subtracted from the values of this part.
    pub fn base(&self, part: &Range<usize>) -> usize {
        if self.is_relative { part.start } else { 0 }
    }

    pub fn encode<W: Word>(&self, keys: &[W], codes: &mut [W]) {
        match self.to.values {
            Some(_) => encode::<W, true>(self.coding, keys, codes),
            None => encode::<W, false>(self.coding, keys, codes),
        }
    }

    /// Copies items that stay in their order. `base` is subtracted from the values, and with none they are all ones.
    pub fn copy(&self, range: Range<usize>, base: Option<usize>) -> Result<()> {
        let keys = self.to.keys.filter(|keys| !keys.is(self.from.keys));
        let values = self.to.values.filter(|&to| base != Some(0) || !self.from.values.is_some_and(|from| from.is(to)));
        if keys.is_none() && values.is_none() {
            return Ok(());
        }
        for_each_task(range.len().div_ceil(COPY_TASK), |(), task| {
            let mut buffer = [0; PIECE];
            for piece in pieces(nth(task, COPY_TASK, &range)) {
                let numbers = &mut buffer[..piece.len()];
                if let Some(keys) = keys {
                    self.from.keys.read(piece.start, numbers);
                    keys.write(piece.start, numbers);
                }
                if let Some(values) = values {
                    match base {
                        Some(base) => self.from.read_values(piece.start, base, numbers),
                        None => numbers.fill(!0),
                    }
                    values.write(piece.start, numbers);
                }
            }
        })
    }
}

/// One of the stretches of `range` that are each `step` long.
pub fn nth(index: usize, step: usize, range: &Range<usize>) -> Range<usize> {
    range.end.min(range.start + index * step)..range.end.min(range.start + (index + 1) * step)
}

pub fn pieces(range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    (0..range.len().div_ceil(PIECE)).map(move |index| nth(index, PIECE, &range))
}
