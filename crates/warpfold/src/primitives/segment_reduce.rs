//! Reduces the segments between offsets.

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
    ensure!(shape.0.len() == 1, Value, "x must have one dimension, but its shape is {shape}");
    shape.0[0] = offsets.segments();
    Ok(shape)
}

/// The bytes of scratch that [`segment_reduce`] needs from a caller who supplies it.
pub fn segment_reduce_scratch(queue: &Queue, job: &Job, offsets: &Offsets) -> Result<usize> {
    segment_reduce_shape(queue, job, offsets)?;
    Ok(match queue {
        Queue::Cpu => 0,
        Queue::Gpu(queue) => gpu::segment_reduce::Plan::new(queue, job, offsets).need.supplied_bytes(),
    })
}

/// Reduces each segment of the items of `job` to one result. Offsets that were not checked may hold anything:
/// the results are then unspecified, but no other memory is touched.
///
/// # Safety
///
/// As for [`super::reduce::reduce`], the offsets included. `rules.empty` must be a record of the kind written.
pub unsafe fn segment_reduce(queue: &Queue, mut job: Job, offsets: &Offsets, rules: &SegmentRules) -> Result<()> {
    let shape = segment_reduce_shape(queue, &job, offsets)?;
    job.check_results(queue.device(), &shape, Some(("offsets", offsets.array())))?;
    job.simplify();
    // SAFETY: the job is checked and simplified, and the caller promises the rest.
    unsafe {
        offsets.check_end(queue, job.source.count())?;
        match queue {
            _ if shape.0.contains(&0) => Ok(()),
            Queue::Cpu => cpu::segment_reduce::segment_reduce(&job, offsets, rules),
            Queue::Gpu(queue) => gpu::segment_reduce::segment_reduce(queue, &job, offsets, rules),
        }
    }
}
