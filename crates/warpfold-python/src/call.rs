//! What every primitive is given. The package keeps each array alive during a call, and its library orders their
//! later use.

use std::cmp::Reverse;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use warpfold::erased::{Allocate, Array, DType, Job, Queue, Shape, Source, Stream, Widening, operator_named};
use warpfold::{Device, Error, ErrorKind};

use crate::convert::{array, dtype, raise, scalar};

/// Less work than this is over before another thread could take the GIL.
const LONG_WORK: usize = 1 << 14;

pub type Any<'py> = Bound<'py, PyAny>;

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
    pub fn job(&self) -> PyResult<(Queue, Job<'static>)> {
        self.job_over(self.x()?.into())
    }

    pub fn x(&self) -> PyResult<Array> {
        array(&self.2)
    }

    pub fn op(&self) -> &str {
        &self.3
    }

    pub fn queue(&self, device: Device) -> PyResult<Queue> {
        Queue::new(device, Stream(self.7)).map_err(raise)
    }

    /// For a source that was made of the input.
    pub fn job_over(&self, source: Source) -> PyResult<(Queue, Job<'static>)> {
        let Self(library, _, _, op, cast_to, initial, ..) = self;
        let widening = match cast_to {
            Some(_) => Widening::None,
            None if library.getattr(intern!(library.py(), "sums_are_signed"))?.is_truthy()? => Widening::PyTorch,
            None => Widening::NumPy,
        };
        let operator = operator_named(op, cast_to.map_or(Ok(source.dtype()), dtype)?, widening).map_err(raise)?;
        let queue = self.queue(source.arrays[0].device)?;
        let mut job = Job::new(operator, source);
        if let Some(initial) = initial {
            job.start = Some(operator.start_from(&[scalar(initial)?]).map_err(raise)?);
        }
        Ok((queue, job))
    }

    /// The input's library, and the input.
    pub fn origin(&self) -> [&Any<'py>; 2] {
        [&self.0, &self.1]
    }

    pub fn has_out(&self) -> bool {
        self.6.is_some()
    }

    /// As [`place_results`](Self::place_results) for the input's shape, but a new array lies in memory as the input
    /// does, so that neither is walked across its strides.
    pub fn place_results_alike(&self, job: &mut Job) -> PyResult<Option<Any<'py>>> {
        let (axes, shape) = (&job.source.arrays[0].layout.0, job.source.shape());
        let long_axes = || axes.iter().filter(|axis| axis.len > 1).map(|axis| Reverse(axis.stride.unsigned_abs()));
        if self.has_out() || long_axes().is_sorted() || long_axes().any(|stride| stride.0 == 0) {
            return self.place_results(job, &shape);
        }
        let (mut order, mut back) = (Vec::from_iter(0..axes.len()), Vec::from_iter(0..axes.len()));
        order.sort_by_key(|&axis| Reverse(axes[axis].stride.unsigned_abs()));
        back.sort_by_key(|&place| order[place]);
        let result = self.place_results(job, &Shape(order.iter().map(|&axis| shape.0[axis]).collect()))?;
        job.results[0].permute(&back);
        self.0.call_method1("transposed", (result, back)).map(Some)
    }

    /// Gives `job` its results: `out`, or else a new array from the input's library, which is returned.
    pub fn place_results(&self, job: &mut Job, shape: &Shape) -> PyResult<Option<Any<'py>>> {
        let Self(library, x, .., out, _) = self;
        if let Some(out) = out {
            job.results.push(array(out)?);
            return Ok(None);
        }
        let dtype = job.result_types().next().expect("a built-in operator has one result");
        let (result, array) = allocate(library, x, job.source.arrays[0].device, dtype, shape)?;
        job.results.push(array);
        Ok(Some(result))
    }
}

/// A new array in C order, from the library of `like` and on its device.
pub fn allocate<'py>(
    library: &Any<'py>,
    like: &Any<'py>,
    device: Device,
    dtype: DType,
    shape: &Shape,
) -> PyResult<(Any<'py>, Array)> {
    let arguments = (like, PyTuple::new(library.py(), &shape.0)?, dtype as usize);
    let (new, address) = library.call_method1(intern!(library.py(), "allocate"), arguments)?.extract()?;
    Ok((new, Array::dense(device, address, dtype, &shape.0)))
}

/// Runs a call that allocates as it goes, from the library of `like`. It also gives the new arrays, in order.
pub fn run_allocating<T: Send>(
    [library, like]: [&Any; 2],
    queue: &Queue,
    work: usize,
    call: impl Send + FnOnce(Allocate) -> warpfold::Result<T>,
) -> PyResult<(T, Vec<Py<PyAny>>)> {
    let (py, library, like) = (library.py(), library.as_unbound(), like.as_unbound());
    let (mut made, mut failure) = (Vec::new(), None);
    let mut allocator = |dtype, shape: &Shape| {
        let new = Python::attach(|py| {
            allocate(library.bind(py), like.bind(py), queue.device(), dtype, shape)
                .map(|(new, array)| (new.unbind(), array))
        });
        let (new, array) = new.map_err(|error| {
            failure = Some(error);
            Error::new(ErrorKind::Memory, String::new())
        })?;
        made.push(new);
        Ok(array)
    };
    let outcome = run(py, queue, work, || call(&mut allocator));
    failure.map_or(outcome.map(|outcome| (outcome, made)), Err)
}

/// A call on a GPU may wait for a compiler or a full stream, so it always counts as long.
pub fn run<T: Send>(
    py: Python,
    queue: &Queue,
    work: usize,
    call: impl Send + FnOnce() -> warpfold::Result<T>,
) -> PyResult<T> {
    if matches!(queue, Queue::Cpu) && work < LONG_WORK { call() } else { py.detach(call) }.map_err(raise)
}
