//! The scans.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use warpfold::erased::{self, Along, Job, Layout, ScanRules, Shape};

use crate::call::{Any, Call, Segments, run};
use crate::convert::raise;

fn along(axis: Option<isize>) -> Along<'static> {
    axis.map_or(Along::Leading(usize::MAX), Along::Axis)
}

/// Gives `job` results that are a flat list, and sees them in the shape of its source.
fn place_flat_results<'py>(call: &Call<'py>, job: &mut Job, shape: &Shape) -> PyResult<Option<Any<'py>>> {
    let flat = Shape([job.source.count()][..].into());
    let result = call.place_results(job, &flat)?;
    let layout = &mut job.results[0].layout;
    if layout.shape() != flat {
        return Err(PyValueError::new_err(format!("out must have shape {flat}, not {}", layout.shape())));
    }
    let step = layout.0[0].stride;
    *layout = Layout::dense(&shape.0, 1);
    layout.0.iter_mut().for_each(|axis| axis.stride = axis.stride.wrapping_mul(step));
    Ok(result)
}

#[pyfunction]
pub fn scan<'py>(
    py: Python<'py>,
    call: Call<'py>,
    axis: Option<isize>,
    exclusive: bool,
    reverse: bool,
) -> PyResult<Option<Any<'py>>> {
    let ((queue, mut job), along) = (call.job()?, along(axis));
    let shape = erased::scan_shape(&queue, &job, &along).map_err(raise)?;
    let result = match axis {
        Some(_) => call.place_results_alike(&mut job)?,
        None => place_flat_results(&call, &mut job, &shape)?,
    };
    let rules = ScanRules { exclusive, reverse };
    // SAFETY: the views are of live arrays, and the stream is their library's current one.
    run(py, &queue, job.source.count(), || unsafe { erased::scan(&queue, job, &along, rules) })?;
    Ok(result)
}

#[pyfunction]
pub fn segment_scan<'py>(
    py: Python<'py>,
    call: Call<'py>,
    segments: Segments,
    exclusive: bool,
    reverse: bool,
) -> PyResult<Option<Any<'py>>> {
    let ((queue, mut job), (mut offsets, check)) = (call.job()?, segments.offsets()?);
    let shape = erased::scan_shape(&queue, &job, &Along::Segments(&offsets)).map_err(raise)?;
    let result = call.place_results(&mut job, &shape)?;
    // SAFETY: the views are of live arrays, and the stream is their library's current one.
    run(py, &queue, job.source.count() + offsets.segments(), || unsafe {
        if check {
            offsets.check(&queue, Some(shape.0[0]))?;
        }
        erased::scan(&queue, job, &Along::Segments(&offsets), ScanRules { exclusive, reverse })
    })?;
    Ok(result)
}

#[pyfunction]
pub fn scan_scratch_size(call: Call, axis: Option<isize>, segments: Option<Segments>) -> PyResult<usize> {
    let (queue, job) = call.job()?;
    let offsets = segments.map(|segments| segments.offsets()).transpose()?;
    let along = offsets.as_ref().map_or(along(axis), |(offsets, _)| Along::Segments(offsets));
    erased::scan_scratch(&queue, job, &along).map_err(raise)
}
