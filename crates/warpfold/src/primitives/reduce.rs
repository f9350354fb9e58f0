//! Reduces a whole array.

use super::Queue;
use crate::model::array::sort_by_address;
use crate::model::error::{Result, ensure};
use crate::model::job::Job;
use crate::model::layout::Shape;
use crate::{cpu, gpu};

/// Checks all of `job` but its results, and gives their shape.
pub fn reduce_shape(queue: &Queue, job: &Job) -> Result<Shape> {
    job.check_source(queue.device())?;
    let operator = job.operator;
    let has_answer = !operator.needs_items || job.start.is_some() || job.unfinished || job.source.count() > 0;
    let cure = if operator.positional { "" } else { ": pass an initial value" };
    ensure!(has_answer, Value, "{} of no items has no answer{cure}", operator.name);
    Ok(Shape::default())
}

/// The bytes of scratch that [`reduce`] needs from a caller who supplies it.
pub fn reduce_scratch(queue: &Queue, job: &Job) -> Result<usize> {
    reduce_shape(queue, job)?;
    Ok(match queue {
        Queue::Cpu => 0,
        Queue::Gpu(queue) => gpu::reduce::Plan::new(queue, job).need.supplied_bytes(),
    })
}

/// Reduces all the items of `job` to one result.
///
/// # Safety
///
/// The queue and the arrays must be valid until the queue has run the call, and nothing else may use the results
/// or write the source meanwhile. `job.start` must be an accumulator of the operator.
pub unsafe fn reduce(queue: &Queue, mut job: Job) -> Result<()> {
    job.check_results(queue.device(), &reduce_shape(queue, &job)?, None)?;
    if job.operator.commutes && !job.operator.positional && !job.source.arrays[0].is_dense() {
        sort_by_address(&mut job.source.arrays);
    }
    job.simplify();
    // SAFETY: the job is checked and simplified, and the caller promises the rest.
    unsafe {
        match queue {
            Queue::Cpu => cpu::reduce::reduce(&job),
            Queue::Gpu(queue) => gpu::reduce::reduce(queue, &job),
        }
    }
}
