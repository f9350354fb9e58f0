//! The reductions. The package keeps every array alive during a call, and its library orders their later use.

use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use warpfold::erased::{self, Array, Axes, Builtin, Job, Offsets, Queue, SegmentRules, Shape, Stream, Widening};

use crate::convert::{array, dtype, raise, scalar};

/// Less work than this is over before another thread could take the GIL.
const LONG_WORK: usize = 1 << 14;

type Any<'py> = Bound<'py, PyAny>;

/// A `Call` of `_call.py`: what every primitive is given.
#[derive(FromPyObject)]
pub struct Call<'py>(
    Any<'py>,
    Any<'py>,
    Any<'py>,
    pyo3::pybacked::PyBackedStr,
    Option<usize>,
    Option<Any<'py>>,
    Option<Any<'py>>,
    usize,
);

impl<'py> Call<'py> {
    fn job(&self) -> PyResult<(Queue, Job<'static>)> {
        let Self(library, _, view, op, cast_to, initial, _, stream) = self;
        let x = array(view)?;
        let widening = match cast_to {
            Some(_) => Widening::None,
            None if library.getattr(intern!(library.py(), "sums_are_signed"))?.is_truthy()? => Widening::PyTorch,
            None => Widening::NumPy,
        };
        let operator = Builtin::from_name(op).map_err(raise)?.operator(cast_to.map_or(Ok(x.dtype), dtype)?, widening);
        let queue = Queue::new(x.device, Stream(*stream)).map_err(raise)?;
        let mut job = Job::new(operator, x.into());
        if let Some(initial) = initial {
            job.start = Some(operator.start_from(&[scalar(initial)?]).map_err(raise)?);
        }
        Ok((queue, job))
    }

    /// Gives `job` its results: `out`, or else a new array from the input's library, which is returned.
    fn place_results(&self, job: &mut Job, shape: &Shape) -> PyResult<Option<Any<'py>>> {
        let Self(library, x, .., out, _) = self;
        if let Some(out) = out {
            job.results.push(array(out)?);
            return Ok(None);
        }
        let (py, dtype) = (library.py(), job.written().members()[0].dtype);
        let arguments = (x, PyTuple::new(py, &shape.0)?, dtype as usize);
        let (result, address) = library.call_method1(intern!(py, "allocate"), arguments)?.extract()?;
        job.results.push(Array::dense(job.source.arrays[0].device, address, dtype, &shape.0));
        Ok(Some(result))
    }
}

/// A call on a GPU may wait for a compiler or a full stream, so it always counts as long.
fn run<T: Send>(
    py: Python,
    queue: &Queue,
    work: usize,
    call: impl Send + FnOnce() -> warpfold::Result<T>,
) -> PyResult<T> {
    if matches!(queue, Queue::Cpu) && work < LONG_WORK { call() } else { py.detach(call) }.map_err(raise)
}

fn axes_of(job: &Job, axes: Option<Vec<isize>>) -> PyResult<Axes> {
    axes.map_or(Ok(Axes::ALL), |axes| Axes::new(&axes, job.source.arrays[0].layout.0.len()).map_err(raise))
}

#[pyfunction]
pub fn reduce<'py>(
    py: Python<'py>,
    call: Call<'py>,
    axes: Option<Vec<isize>>,
    keepdims: bool,
) -> PyResult<Option<Any<'py>>> {
    let (queue, mut job) = call.job()?;
    let mut axes = axes_of(&job, axes)?;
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
    call: Call<'py>,
    offsets: &Any,
    reached: Option<(usize, usize)>,
    check: bool,
    empty: Option<&Any>,
    absolute: bool,
) -> PyResult<Option<Any<'py>>> {
    let (queue, mut job) = call.job()?;
    let mut offsets = Offsets::new(array(offsets)?).map_err(raise)?;
    offsets.checked = reached.map(|(first, last)| first.min(last)..last);
    if absolute && !job.operator.positional {
        return Err(PyValueError::new_err(format!("absolute is for argmin and argmax, not {}", job.operator.name)));
    }
    let as_result = |empty| job.operator.result.value_from("empty", &[scalar(empty)?]).map_err(raise);
    let rules = SegmentRules { empty: empty.map(as_result).transpose()?, absolute };
    let shape = erased::segment_reduce_shape(&queue, &job, &offsets).map_err(raise)?;
    let result = call.place_results(&mut job, &shape)?;
    // SAFETY: the views are of live arrays, and the stream is their library's current one.
    run(call.0.py(), &queue, job.source.count() + offsets.segments(), || unsafe {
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
        None => erased::reduce_scratch(&queue, job.clone(), axes_of(&job, axes)?),
    }
    .map_err(raise)
}
