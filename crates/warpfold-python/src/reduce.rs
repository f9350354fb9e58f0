//! The reductions.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use warpfold::erased::{self, Offsets, Queue, SegmentRules, Stream};

use crate::call::{Any, Call, Segments, run};
use crate::convert::{array, axes_of, raise, scalar};

#[pyfunction]
pub fn reduce<'py>(
    py: Python<'py>,
    call: Call<'py>,
    axes: Option<Vec<isize>>,
    keepdims: bool,
) -> PyResult<Option<Any<'py>>> {
    let (queue, mut job) = call.job()?;
    let mut axes = axes_of(&job.source.arrays[0], axes.as_deref())?;
    axes.keep = keepdims;
    let shape = erased::reduce_shape(&queue, &job, axes).map_err(raise)?;
    let result = call.place_results(&mut job, &shape)?;
    // SAFETY: the views are of live arrays, and the stream is their library's current one.
    run(py, &queue, job.source.count().max(job.results[0].count()), || unsafe { erased::reduce(&queue, job, axes) })?;
    Ok(result)
}

#[pyfunction]
pub fn check_offsets(py: Python, offsets: &Any, check: bool, stream: usize) -> PyResult<Option<(usize, usize)>> {
    let mut offsets = Offsets::new(array(offsets)?).map_err(raise)?;
    if check {
        let queue = Queue::new(offsets.array().device, Stream(stream)).map_err(raise)?;
        // SAFETY: the view is of a live array, and the stream is its library's current one.
        run(py, &queue, offsets.segments(), || unsafe { offsets.check(&queue, None) })?;
    }
    Ok(offsets.checked.map(|reached| (reached.start, reached.end)))
}

#[pyfunction]
pub fn segment_reduce<'py>(
    py: Python<'py>,
    call: Call<'py>,
    segments: Segments,
    empty: Option<&Any>,
    absolute: bool,
) -> PyResult<Option<Any<'py>>> {
    let (queue, mut job) = call.job()?;
    let (mut offsets, check) = segments.offsets()?;
    if absolute && !job.operator.positional {
        return Err(PyValueError::new_err(format!("absolute is for argmin and argmax, not {}", job.operator.name)));
    }
    let as_result = |empty| job.operator.result.value_from("empty", &[scalar(empty)?]).map_err(raise);
    let rules = SegmentRules { empty: empty.map(as_result).transpose()?, absolute };
    let shape = erased::segment_reduce_shape(&queue, &job, &offsets).map_err(raise)?;
    let result = call.place_results(&mut job, &shape)?;
    // SAFETY: the views are of live arrays, and the stream is their library's current one.
    run(py, &queue, job.source.count() + offsets.segments(), || unsafe {
        if check {
            offsets.check(&queue, Some(job.source.shape().0[0]))?;
        }
        erased::segment_reduce(&queue, job, &offsets, &rules)
    })?;
    Ok(result)
}

#[pyfunction]
pub fn scratch_size(call: Call, axes: Option<Vec<isize>>, offsets: Option<&Any>) -> PyResult<usize> {
    let (queue, job) = call.job()?;
    match offsets {
        Some(offsets) => erased::segment_reduce_scratch(&queue, &job, &Offsets::new(array(offsets)?).map_err(raise)?),
        None => erased::reduce_scratch(&queue, job.clone(), axes_of(&job.source.arrays[0], axes.as_deref())?),
    }
    .map_err(raise)
}
