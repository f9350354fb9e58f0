//! Reduces the segments between offsets, along the first axis.

use super::Queue;
use crate::model::error::{Result, ensure};
use crate::model::job::{Job, SegmentRules};
use crate::model::layout::Shape;
use crate::model::offsets::Offsets;
use crate::{cpu, gpu};

/// Checks all of `job` but its results, and gives their shape.
pub fn segment_reduce_shape(queue: &Queue, job: &Job, offsets: &Offsets) -> Result<Shape> {
    job.check_source(queue.device())?;
    offsets.array().check("offsets", queue.device())?;
    let mut shape = job.source.shape();
    ensure!(!shape.0.is_empty(), Value, "x must have an axis for the segments to divide, but its shape is {shape}");
    shape.0[0] = offsets.segments();
    Ok(shape)
}

/// The columns of an item, or none if there are no results.
fn width(results: &Shape) -> Option<usize> {
    (!results.0.contains(&0)).then(|| results.0[1..].iter().fold(1, |width: usize, &len| width.saturating_mul(len)))
}

/// The bytes of scratch that [`segment_reduce`] needs from a caller who supplies it.
pub fn segment_reduce_scratch(queue: &Queue, job: &Job, offsets: &Offsets) -> Result<usize> {
    let shape = segment_reduce_shape(queue, job, offsets)?;
    Ok(match (queue, width(&shape)) {
        (Queue::Cpu, _) | (_, None) => 0,
        (Queue::Gpu(queue), Some(width)) if gpu::segment_reduce::suits(job, width) => {
            gpu::segment_reduce::Plan::new(queue, job, width, offsets).need.supplied_bytes()
        }
        (Queue::Gpu(queue), Some(width)) => {
            gpu::segment_columns::Plan::new(queue, job, width, offsets).need.supplied_bytes()
        }
    })
}

/// Reduces each segment of the items of `job` to one result, column by column. Offsets that were not checked may
/// hold anything: the results are then unspecified, but no other memory is touched.
///
/// # Safety
///
/// As for [`super::reduce::reduce`], the offsets included. `rules.empty` must be a record of the kind written.
pub unsafe fn segment_reduce(queue: &Queue, mut job: Job, offsets: &Offsets, rules: &SegmentRules) -> Result<()> {
    let shape = segment_reduce_shape(queue, &job, offsets)?;
    job.check_results(queue.device(), &shape, Some(("offsets", offsets.array())))?;
    // SAFETY: the job is checked and then simplified, and the caller promises the rest.
    unsafe {
        offsets.check_end(queue, job.source.shape().0[0])?;
        job.simplify();
        match (queue, width(&shape)) {
            (_, None) => Ok(()),
            (Queue::Cpu, Some(width)) => cpu::segment_reduce::segment_reduce(&job, width, offsets, rules),
            (Queue::Gpu(queue), Some(width)) if gpu::segment_reduce::suits(&job, width) => {
                gpu::segment_reduce::segment_reduce(queue, &job, width, offsets, rules)
            }
            (Queue::Gpu(queue), Some(width)) => {
                gpu::segment_columns::segment_columns(queue, &job, width, offsets, rules)
            }
        }
    }
}
