//! XLA's buffers, as the arrays of a call.
//!
//! While JAX traces, a buffer is *abstract*: it has a type and a shape, but no memory. A call on abstract buffers makes
//! its checks and its results, which are abstract too, and runs nothing.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use warpfold::Device;
use warpfold::erased::{DType, RawArray};

use crate::convert::dtype;
use crate::package::Any;

/// What the buffers of one call share.
pub struct Execution {
    pub stream: usize,
    pub is_abstract: bool,
    results: Mutex<Results>,
}

#[derive(Default)]
struct Results {
    /// XLA's, in the order in which the call allocates them.
    arrays: Vec<RawArray>,
    taken: usize,
    /// Whether the handler has returned, so that no buffer may be used.
    are_gone: bool,
}

#[pyclass(frozen, module = "warpfold._native")]
pub struct Buffer {
    array: RawArray,
    execution: Arc<Execution>,
    /// Its place among the results of its call, or `None` for an operand.
    #[pyo3(get)]
    place: Option<usize>,
}

#[pymethods]
impl Buffer {
    #[getter]
    fn code(&self) -> usize {
        self.array.dtype as usize
    }

    #[getter]
    fn shape(&self) -> Vec<usize> {
        self.array.layout.shape().0.to_vec()
    }
}

impl Execution {
    fn new(stream: usize, is_abstract: bool, arrays: Vec<RawArray>) -> Arc<Self> {
        Arc::new(Self { stream, is_abstract, results: Mutex::new(Results { arrays, ..Results::default() }) })
    }

    fn results(&self) -> MutexGuard<'_, Results> {
        self.results.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn operand(self: &Arc<Self>, array: RawArray) -> Buffer {
        Buffer { array, execution: self.clone(), place: None }
    }

    /// Has `call` run on the `operands`. It must allocate all the `results`, in their order.
    ///
    /// # Safety
    ///
    /// The arrays must stay valid until `call` has returned and `stream` has run what it queued, and only `call` may
    /// use the results meanwhile.
    pub unsafe fn lend(
        stream: usize,
        operands: Vec<RawArray>,
        results: Vec<RawArray>,
        call: impl FnOnce(Vec<Buffer>) -> PyResult<()>,
    ) -> PyResult<()> {
        let execution = Self::new(stream, false, results);
        let outcome = call(operands.into_iter().map(|array| execution.operand(array)).collect());
        let mut results = execution.results();
        results.are_gone = true;
        outcome.and_then(|()| if results.taken == results.arrays.len() { Ok(()) } else { Err(changed()) })
    }

    /// The next result, and its address.
    pub fn allocate<'py>(
        self: &Arc<Self>,
        py: Python<'py>,
        shape: &[usize],
        dtype: DType,
    ) -> PyResult<(Any<'py>, usize)> {
        let mut results = self.results();
        let place = results.taken;
        let array = match results.arrays.get(place) {
            _ if self.is_abstract => RawArray::dense(Device::Cpu, 0, dtype, shape),
            Some(array) if array.dtype == dtype && array.layout.shape().0[..] == *shape => array.clone(),
            _ => return Err(changed()),
        };
        results.taken += 1;
        drop(results);
        let address = array.address;
        Ok((Bound::new(py, Buffer { array, execution: self.clone(), place: Some(place) })?.into_any(), address))
    }
}

fn changed() -> PyErr {
    PyRuntimeError::new_err("the call gives other results than when it was traced")
}

/// Why a call on abstract buffers cannot take a step that reads its arrays.
pub fn needs_values() -> PyErr {
    PyValueError::new_err("this call needs the values of its arrays, which JAX does not have while it traces")
}

/// `None` unless `given` is a buffer that may still be used.
pub fn read(given: &Any) -> Option<(RawArray, Arc<Execution>)> {
    let Buffer { array, execution, .. } = given.cast_exact::<Buffer>().ok()?.get();
    (!execution.results().are_gone).then(|| (array.clone(), execution.clone()))
}

#[pyfunction]
pub fn abstract_buffers(operands: Vec<(usize, Vec<usize>)>) -> PyResult<Vec<Buffer>> {
    let execution = Execution::new(0, true, Vec::new());
    let buffer =
        |(code, shape): (_, Vec<_>)| Ok(execution.operand(RawArray::dense(Device::Cpu, 0, dtype(code)?, &shape)));
    operands.into_iter().map(buffer).collect()
}
