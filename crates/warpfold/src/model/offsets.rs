//! Segments named by n + 1 offsets.

use std::ops::Range;

use super::array::Array;
use super::dtype::{DType, Kind};
use super::error::{Error, Result, ensure, error};

/// Offsets of a sound type and shape.
#[derive(Clone, Debug)]
pub struct Offsets {
    array: Array,
    /// From the first offset to the last, once they are known to be in order.
    pub checked: Option<Range<usize>>,
}

/// What a back end finds in one pass over offsets.
pub(crate) enum Verdict {
    Sound(Range<usize>),
    /// The first bad offset, with its bits and those of the one before.
    Bad {
        position: usize,
        bits: u64,
        previous: u64,
    },
}

impl Offsets {
    pub fn new(array: Array) -> Result<Self> {
        let (dtype, shape) = (array.dtype, array.layout.shape());
        ensure!(dtype.is_integer() && dtype.size() >= 4, Type, "offsets must be 32- or 64-bit integers, not {dtype}");
        ensure!(shape.0.len() == 1, Value, "offsets must have one dimension, but their shape is {shape}");
        ensure!(shape.0[0] > 0, Value, "offsets must not be empty: n segments have n + 1 offsets");
        array.check("offsets", array.device)?;
        Ok(Self { array, checked: None })
    }

    pub fn array(&self) -> &Array {
        &self.array
    }

    pub fn segments(&self) -> usize {
        self.array.layout.0[0].len - 1
    }

    /// The same checked offsets, after a copy to `array`.
    pub(crate) fn moved_to(self, array: Array) -> Self {
        Self { array, ..self }
    }

    /// Back ends read offsets as this type, so that a negative one is merely too large.
    pub(crate) fn unsigned(&self) -> DType {
        self.array.dtype.unsigned()
    }

    /// The largest offset, read as unsigned, that is neither negative nor past `count`.
    pub(crate) fn limit(&self, count: usize) -> u64 {
        let top = if self.array.dtype == DType::I32 { i32::MAX as u64 } else { i64::MAX as u64 };
        top.min(count as u64)
    }

    pub(crate) fn explain(&self, position: usize, bits: u64, previous: u64, count: usize) -> Error {
        let value = match (self.array.dtype.kind(), self.array.dtype.size()) {
            (Kind::Signed, 4) => i128::from(bits as i32),
            (Kind::Signed, _) => i128::from(bits as i64),
            _ => i128::from(bits),
        };
        let found = format!("offsets[{position}] is {value}");
        if value < 0 {
            error!(Value, "offsets must not be negative, but {found}")
        } else if bits < previous {
            error!(Value, "offsets must not decrease, but {found} and offsets[{}] is {previous}", position - 1)
        } else if count == usize::MAX {
            error!(Value, "offsets must be under 2^63, but {found}")
        } else {
            error!(Value, "offsets must not pass the end, but {found} and there are {count} items")
        }
    }
}
