//! What primitives do with lists of offsets, ids or indices, on any back end.

use super::Queue;
use super::builtins::{Builtin, Widening};
use super::reduce::reduce;
use crate::model::array::Array;
use crate::model::axes::Axes;
use crate::model::dtype::DType;
use crate::model::error::Result;
use crate::model::job::Job;
use crate::model::layout::Shape;
use crate::model::number::{Number, Scalar, with_number};
use crate::model::operator::Operator;
use crate::model::survey::{Findings, Survey};
use crate::{cpu, gpu};

/// Makes an array in C order on the device of a call. The binding that offers this keeps the array.
pub type Allocate<'a> = &'a mut dyn FnMut(DType, &Shape) -> Result<Array>;

pub fn allocate_list(allocate: Allocate, dtype: DType, len: usize) -> Result<Array> {
    allocate(dtype, &Shape([len][..].into()))
}

/// The sum that widens nothing.
pub fn sum_of(dtype: DType) -> &'static Operator {
    Builtin::Sum.operator(dtype, Widening::None)
}

impl Queue {
    /// # Safety
    ///
    /// The queue and the lists must be valid.
    pub(super) unsafe fn survey(&self, survey: &Survey) -> Result<Findings> {
        // SAFETY: the caller promises it.
        unsafe {
            match self {
                _ if survey.values.count() == 0 => Ok(Findings { over: None, under: None, first: 0, greatest: 0 }),
                Self::Cpu => cpu::survey::survey(survey),
                Self::Gpu(queue) => gpu::survey::survey(queue, survey),
            }
        }
    }

    /// One integer of a list, on the host.
    ///
    /// # Safety
    ///
    /// The queue and the list must be valid, and the position in it.
    pub(super) unsafe fn integer_at(&self, list: &Array, position: usize) -> Result<i128> {
        // SAFETY: the caller promises it.
        let number = with_number!(list.dtype, T => unsafe { self.fetch::<T>(&list.rows(position..position + 1))?[0].to_scalar() });
        Ok(if let Scalar::Int(integer) = number { integer } else { 0 })
    }

    /// Writes one integer of a list, in a way that a graph can capture: as the sum of no items.
    ///
    /// # Safety
    ///
    /// The queue and the list must be valid, the position in it, and nothing else may use that place.
    pub(super) unsafe fn set_integer(&self, list: &Array, position: usize, integer: usize) -> Result<()> {
        let mut job = Job::new(sum_of(list.dtype), Array::dense(list.device, 0, list.dtype, &[0]).into());
        job.start = Some(job.operator.start_from(&[Scalar::Int(integer as i128)])?);
        job.results.push(Array::dense(list.device, list.address_of(position), list.dtype, &[]));
        // SAFETY: the caller promises it.
        unsafe { reduce(self, job, Axes::ALL) }
    }
}
