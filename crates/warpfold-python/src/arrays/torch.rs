//! Reads PyTorch's tensors, and finds their stream, through DLPack's C exchange API, which PyTorch has from 2.10 on.
//!
//! Results are not made through that API. Its tensors own foreign storage, so they cannot be resized, and
//! `record_stream` ignores them. They come from the functions that PyTorch's own compiled code allocates with.
//!
//! Whatever is unusual gives `None`, and the adapter of `_libraries/_torch.py` then serves or refuses it.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyCapsule, PyTuple};
use smallvec::SmallVec;
use warpfold::Device;
use warpfold::erased::{DType, Kind, RawArray};

use super::dlpack::{ExchangeApi, Tensor, device_of};
use crate::package::Any;

/// The addresses of CPU memory that a tensor may have if its storage was resized to nothing.
const NEAR_NULL: usize = 1 << 40;

/// What this module needs of PyTorch, which `_libraries/_torch.py` names.
#[derive(FromPyObject)]
pub struct Hooks {
    tensor_types: [Py<PyAny>; 2],
    dtypes: Vec<Py<PyAny>>,
    empty_on_cpu: Py<PyAny>,
    empty_on_gpu: Py<PyAny>,
    current_gpu: Py<PyAny>,
    is_grad_enabled: Py<PyAny>,
    is_tracing: Py<PyAny>,
    are_transforms_active: Py<PyAny>,
    forward_ad: Py<PyAny>,
    count_dispatch_modes: Py<PyAny>,
    count_function_modes: Py<PyAny>,
    function_mode_at: Py<PyAny>,
    device_mode: Py<PyAny>,
    without_function_modes: Py<PyAny>,
}

static INSTALLED: PyOnceLock<(Hooks, &'static ExchangeApi)> = PyOnceLock::new();

#[pyfunction]
pub fn install_torch(hooks: Hooks, exchange_api: &Bound<PyCapsule>) -> PyResult<()> {
    if let Some(api) = ExchangeApi::of(exchange_api)? {
        _ = INSTALLED.set(exchange_api.py(), (hooks, api));
    }
    Ok(())
}

/// Whether it is a plain tensor or a parameter. A subclass may change the meaning of anything.
pub fn is_tensor(array: &Any) -> bool {
    let is_of = |kind: &Py<PyAny>| kind.as_ptr() == array.get_type_ptr().cast();
    INSTALLED.get(array.py()).is_some_and(|(hooks, _)| hooks.tensor_types.iter().any(is_of))
}

/// Whether nothing intercepts PyTorch's operators, and each of `arrays` is None or a plain tensor that has memory.
#[pyfunction]
pub fn are_tensors(arrays: &Bound<PyTuple>) -> bool {
    let is_usual = |torch: &Torch, array: &Any| array.is_none() || is_tensor(array) && torch.describe(array).is_some();
    Torch::now(arrays.py()).is_some_and(|torch| arrays.iter().all(|array| is_usual(&torch, &array)))
}

/// PyTorch, while nothing intercepts its operators.
#[derive(Clone)]
pub struct Torch<'py> {
    py: Python<'py>,
    hooks: &'static Hooks,
    api: &'static ExchangeApi,
    /// Under `torch.set_default_device`, each attribute of a tensor goes through Python unless that mode is suspended.
    has_device_mode: bool,
}

impl<'py> Torch<'py> {
    pub fn now(py: Python<'py>) -> Option<Self> {
        let (hooks, api) = INSTALLED.get(py)?;
        let count = |function: &Py<PyAny>| function.bind(py).call0().ok()?.extract::<usize>().ok();
        let level: isize = hooks.forward_ad.bind(py).getattr(intern!(py, "_current_level")).ok()?.extract().ok()?;
        let is_device_mode =
            |at| hooks.function_mode_at.bind(py).call1((at,)).is_ok_and(|mode| mode.get_type().is(&hooks.device_mode));
        let modes = count(&hooks.count_function_modes)?;
        let watchers = [&hooks.count_dispatch_modes, &hooks.is_tracing, &hooks.are_transforms_active];
        let is_traced = level >= 0 || watchers.into_iter().any(|function| count(function) != Some(0));
        (!is_traced && (0..modes).all(is_device_mode)).then_some(Self { py, hooks, api, has_device_mode: modes > 0 })
    }

    /// Runs `ask`, which reads attributes of tensors.
    fn asking(&self, ask: impl FnOnce() -> PyResult<bool>) -> PyResult<bool> {
        if !self.has_device_mode {
            return ask();
        }
        let (py, none) = (self.py, || self.py.None());
        let suspension = self.hooks.without_function_modes.bind(py).call0()?;
        suspension.call_method0(intern!(py, "__enter__"))?;
        let answer = ask();
        suspension.call_method1(intern!(py, "__exit__"), (none(), none(), none())).and(answer)
    }

    fn is_recorded(&self, tensor: &Any) -> PyResult<bool> {
        Ok(tensor.getattr(intern!(self.py, "requires_grad"))?.is_truthy()?
            && self.hooks.is_grad_enabled.bind(self.py).call0()?.is_truthy()?)
    }

    pub fn needs_gradient(&self, tensor: &Any) -> bool {
        self.asking(|| self.is_recorded(tensor)).unwrap_or(true)
    }

    fn describe(&self, tensor: &Any) -> Option<RawArray> {
        let mut described = MaybeUninit::<Tensor>::uninit();
        // SAFETY: the object is a tensor. The call fills the struct, whose pointers hold until Python next runs, or else
        // it sets an exception.
        unsafe {
            if (self.api.describe?)(tensor.as_ptr().cast(), described.as_mut_ptr()) != 0 {
                PyErr::take(self.py);
                return None;
            }
            described.assume_init().to_array()
        }
    }

    /// The array of an object for which [`is_tensor`] holds.
    pub fn read(&self, tensor: &Any) -> Option<RawArray> {
        let (py, array) = (self.py, self.describe(tensor)?);
        let (size, is_complex) = (array.dtype.size(), array.dtype.kind() == Kind::Complex);
        let holds = |method| tensor.call_method0(method)?.is_truthy();
        let offset = || tensor.call_method0(intern!(py, "storage_offset"))?.extract::<usize>();
        let is_unusual = self.asking(|| {
            Ok(self.is_recorded(tensor)?
                || holds(intern!(py, "is_neg"))?
                || is_complex && holds(intern!(py, "is_conj"))?
                || array.address < NEAR_NULL && array.address == offset()?.wrapping_mul(size))
        });
        (array.address.is_multiple_of(size >> usize::from(is_complex)) && !is_unusual.ok()?).then_some(array)
    }

    pub fn current_stream(&self, device: Device) -> PyResult<usize> {
        let (Some([kind, ordinal]), mut stream) = (device_of(device), std::ptr::null_mut::<c_void>()) else {
            return Ok(0);
        };
        // SAFETY: the call writes one handle, or else it sets an exception.
        let status = unsafe { (self.api.current_stream)(kind, ordinal, &raw mut stream) };
        if status == 0 { Ok(stream as usize) } else { Err(PyErr::fetch(self.py)) }
    }

    /// A new tensor in C order, and its address.
    pub fn allocate(&self, device: Device, shape: &[usize], dtype: DType) -> Option<(Any<'py>, usize)> {
        let (py, hooks) = (self.py, self.hooks);
        let current = || hooks.current_gpu.bind(py).call0().ok()?.extract::<i32>().ok();
        let empty = match device_of(device) {
            None => &hooks.empty_on_cpu,
            Some([_, ordinal]) => (current()? == ordinal).then_some(&hooks.empty_on_gpu)?,
        };
        let (mut strides, mut stride) = (SmallVec::<[isize; 4]>::from_elem(0, shape.len()), 1isize);
        for (own, &len) in strides.iter_mut().zip(shape).rev() {
            (*own, stride) = (stride, stride.checked_mul(len.max(1).try_into().ok()?)?);
        }
        let arguments = (PyTuple::new(py, shape).ok()?, PyTuple::new(py, strides).ok()?, &hooks.dtypes[dtype as usize]);
        let tensor = empty.bind(py).call1(arguments).ok()?;
        self.describe(&tensor).map(|array| (tensor, array.address))
    }
}
