//! Which items belong together.

use std::fmt;

use super::buffer::Buffer;
use super::context::{Context, Line};
use super::element::Index;
use super::view::{Input, Raw};
use crate::model::array::Array;
use crate::model::device::Device;
use crate::model::error::{Result, reserved};
use crate::model::offsets::Offsets;
use crate::primitives::Queue;

/// A division of items into segments, checked once for any number of calls.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let items = context.upload(&[4i32, 9, 2])?;
/// let segments = Segments::from_offsets(&context, &[0, 0, 2, 3, 3])?;
/// assert_eq!(context.segment_reduce(&items, &segments, Sum)?.to_vec()?, [0, 13, 2, 0]);
/// # Ok::<(), Error>(())
/// ```
pub struct Segments<'a> {
    pub(super) offsets: Offsets,
    home: Home<'a>,
}

enum Home<'a> {
    Borrowed(Option<&'a Line>),
    Uploaded(Buffer<u8>),
}

impl<'a> Segments<'a> {
    /// Segment *i* is the items from `offsets[i]` up to `offsets[i + 1]`. The first offset may be above 0, and
    /// the last before the end of the items.
    ///
    /// Offsets that are negative or decrease are an error. Those on the context's device are borrowed, and on a GPU
    /// the check waits for the stream. Those on the host are checked there, and uploaded if the context is a GPU's.
    pub fn from_offsets(context: &Context, offsets: &'a (impl Input<Item: Index> + ?Sized)) -> Result<Self> {
        Self::new(context, offsets.to_read(), true)
    }

    /// As [`from_offsets`](Self::from_offsets), with no check and so no wait. Bad offsets then give unspecified
    /// results, but never touch other memory.
    pub fn from_offsets_unchecked(context: &Context, offsets: &'a (impl Input<Item: Index> + ?Sized)) -> Result<Self> {
        Self::new(context, offsets.to_read(), false)
    }

    fn new(context: &Context, raw: Raw<'a>, check: bool) -> Result<Self> {
        let line = raw.line;
        let mut offsets = Offsets::new(context.admit("offsets", raw)?)?;
        let Array { device, dtype, .. } = *offsets.array();
        let to_upload = device == Device::Cpu && context.device() != Device::Cpu;
        if check {
            // SAFETY: the offsets are borrowed, and a context's queue is valid.
            context.on_queue(|queue| unsafe { offsets.check(if to_upload { &Queue::Cpu } else { queue }, None) })?;
        }
        if !to_upload {
            offsets.array().check("offsets", context.device())?;
            return Ok(Self { offsets, home: Home::Borrowed(line) });
        }
        let len = offsets.array().count();
        // SAFETY: each is an integer of the borrowed input, which is on the host.
        let bytes_of =
            |index| unsafe { std::slice::from_raw_parts(offsets.array().address_of(index) as *const u8, dtype.size()) };
        let mut bytes = reserved(len.saturating_mul(dtype.size()))?;
        (0..len).for_each(|index| bytes.extend_from_slice(bytes_of(index)));
        let copy = context.upload(&bytes)?;
        let array = Array::dense(context.device(), copy.as_ptr() as usize, dtype, &[len]);
        Ok(Self { offsets: offsets.moved_to(array), home: Home::Uploaded(copy) })
    }

    /// How many segments there are.
    pub fn len(&self) -> usize {
        self.offsets.segments()
    }

    /// Whether there are no segments.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(super) fn raw(&self) -> Raw<'_> {
        let line = match &self.home {
            Home::Borrowed(line) => *line,
            Home::Uploaded(buffer) => buffer.raw().line,
        };
        Raw { array: self.offsets.array().clone(), line }
    }
}

impl fmt::Debug for Segments<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Segments({} on {})", self.len(), self.offsets.array().device)
    }
}
