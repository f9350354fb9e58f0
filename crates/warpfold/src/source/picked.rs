//! Arrays of a source that are each gathered by indices of their own, so that a map can read both ends of an edge.
//!
//! Such an array is replaced by a *stand-in*: a dense array of the gathered shape, with no memory. A primitive may
//! rearrange its axes as any other's, and an item's address in it still tells which number of which row is meant.

use std::ops::Range;

use super::gather::{Gather, check_list};
use crate::backend::gpu::access::{Access, Form};
use crate::backend::gpu::kernel::Params;
use crate::base::array::Array;
use crate::base::error::{Result, ensure};
use crate::base::layout::count_of;
use crate::base::raw_array::RawArray;

/// The address of every stand-in. It is aligned, and not null.
const ORIGIN: usize = 256;

#[derive(Clone, Debug)]
pub struct Pick<'a> {
    /// Simplified.
    pub rows: Array<'a>,
    pub gather: Gather<'a>,
    /// The numbers of a row.
    pub width: usize,
}

impl<'a> Pick<'a> {
    /// Replaces `array` with the stand-in for its rows at `indices`, whose values are not looked at.
    ///
    /// # Safety
    ///
    /// The stand-in must be read only through the pick.
    pub unsafe fn new(array: &mut Array<'a>, name: &'static str, indices: Array<'a>) -> Result<Self> {
        check_list(name, &indices)?;
        let mut shape = array.layout.shape();
        ensure!(!shape.0.is_empty(), Value, "x must have an axis to gather from, but its shape is {shape}");
        let (rows, width) = (shape.0[0], count_of(shape.0[1..].iter().copied()));
        ensure!(rows > 0 || indices.count() == 0, Value, "x has no rows, so {name}[0] is out of range");
        shape.0[0] = indices.count();
        ensure!(count_of(shape.0.iter().copied()) < 1 << 58, Value, "{name} gives over 2^58 numbers, of shape {shape}");
        let pick = Self { rows: array.simplified(), gather: Gather { name, indices, rows }, width };
        // SAFETY: nothing is read at its addresses.
        *array = unsafe { Array::new(RawArray::dense(array.device, ORIGIN, array.dtype, &shape.0)) };
        Ok(pick)
    }

    /// Whether a simplified `stand_in` is still the gathered rows as they were made, each of `width` numbers.
    pub fn is_unmoved(&self, stand_in: &Array, width: usize) -> bool {
        stand_in.is_dense() && stand_in.address == ORIGIN && width == self.width
    }

    /// Adds the numbers of `rows` that some `items` of a simplified `stand_in` stand for. `row_of` reads an index.
    pub fn locate(
        &self,
        stand_in: &Array,
        mut items: Range<usize>,
        row_of: impl Fn(usize) -> usize,
        stretches: &mut Vec<Range<usize>>,
    ) {
        let (size, is_dense) = (stand_in.dtype.size(), stand_in.is_dense());
        while !items.is_empty() {
            let place = (stand_in.address_of(items.start) - ORIGIN) / size;
            let (item, column) = (place / self.width, place % self.width);
            let (first, len) = (row_of(item) * self.width + column, if is_dense { self.width - column } else { 1 });
            stretches.push(first..first + len.min(items.len()));
            items.start += len;
        }
    }

    /// How a kernel reaches the stand-in, the rows and the indices, and how many numbers it may load at once. With
    /// `shifts`, a run may start at any item.
    pub fn accesses(&self, stand_in: &RawArray, shifts: bool) -> ([Access; 3], usize) {
        let are_aligned = [stand_in, &self.rows].iter().all(|it| Access::for_runs(it, shifts).form == Form::Dense);
        let grain =
            if are_aligned { (16 / self.rows.dtype.size()).min(1 << self.width.trailing_zeros().min(4)) } else { 1 };
        ([Access::for_items(stand_in), Access::for_items(&self.rows), Access::for_list(&self.gather.indices)], grain)
    }

    /// Adds the members of a `wf::Picked`.
    pub fn pack(&self, stand_in: &RawArray, params: &mut Params) {
        let (arrays, (accesses, _)) = ([stand_in, &self.rows, &self.gather.indices], self.accesses(stand_in, false));
        arrays.into_iter().zip(accesses).for_each(|(array, access)| params.array(array, access));
        params.divisor(self.width);
        [ORIGIN, self.gather.last()].into_iter().for_each(|number| params.number(number));
    }
}
