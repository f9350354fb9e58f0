//! Reads, writes and allocates the arrays of any library.
//!
//! XLA's buffers and the usual arrays of NumPy, PyTorch and CuPy are read here. All others go through their library's
//! adapter in `_libraries`, which copies an odd array or says what is wrong with it.

pub mod adapter;
pub mod cupy;
pub mod dlpack;
pub mod numpy;
pub mod torch;
pub mod xla;

use std::cell::OnceCell;
use std::fmt::Display;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyTuple};
use smallvec::SmallVec;
use warpfold::Device;
use warpfold::erased::{Array, ArrayMut, DType, Output, RawArray, Shape};

use self::adapter::Adapter;
use self::cupy::CuPy;
use self::torch::Torch;
use self::xla::Execution;
use crate::convert::code_of;
use crate::package::{self, Any};
use crate::segments::is_settled;

/// What allocates the results of a call, and has its current stream.
#[derive(Clone)]
pub enum Library<'py> {
    NumPy,
    Torch(Torch<'py>),
    CuPy(CuPy),
    Xla(Arc<Execution>),
    Other(Adapter<'py>),
}

/// The first array of a call. The results are of its library, and on its device.
#[derive(Clone)]
pub struct Origin<'py> {
    pub library: Library<'py>,
    pub like: Any<'py>,
    pub device: Device,
}

/// An origin that is kept while the GIL is released.
pub struct UnboundOrigin {
    /// `None` for a library that is read natively.
    adapter: Option<Py<PyAny>>,
    like: Py<PyAny>,
    device: Device,
}

impl UnboundOrigin {
    pub fn bind<'py>(&self, py: Python<'py>) -> PyResult<Origin<'py>> {
        let like = self.like.bind(py).clone();
        let library = match &self.adapter {
            Some(adapter) => Library::Other(Adapter(adapter.bind(py).clone())),
            None if numpy::is_array(&like) => Library::NumPy,
            None => match CuPy::of(&like).map(Library::CuPy).or_else(|| Torch::now(py).map(Library::Torch)) {
                Some(library) => library,
                None => Library::Other(Adapter::of(&like)?),
            },
        };
        Ok(Origin { library, like, device: self.device })
    }
}

impl<'py> Origin<'py> {
    pub fn unbind(&self) -> UnboundOrigin {
        let adapter = if let Library::Other(adapter) = &self.library { Some(adapter.0.clone().unbind()) } else { None };
        UnboundOrigin { adapter, like: self.like.clone().unbind(), device: self.device }
    }

    pub fn adapter(&self) -> PyResult<Adapter<'py>> {
        match &self.library {
            Library::Other(adapter) => Ok(adapter.clone()),
            _ => Adapter::of(&self.like),
        }
    }

    pub fn current_stream(&self) -> PyResult<usize> {
        match &self.library {
            Library::NumPy => Ok(0),
            Library::Torch(torch) => torch.current_stream(self.device),
            Library::CuPy(cupy) => cupy.current_stream(self.like.py(), self.device),
            Library::Xla(execution) => Ok(execution.stream),
            Library::Other(adapter) => adapter.current_stream(self.device),
        }
    }

    /// Whether sums and products of unsigned integers are `i64`.
    pub fn sums_are_signed(&self) -> PyResult<bool> {
        match &self.library {
            Library::NumPy | Library::CuPy(_) | Library::Xla(_) => Ok(false),
            Library::Torch(_) => Ok(true),
            Library::Other(adapter) => adapter.sums_are_signed(),
        }
    }

    /// A new array for `output`. It is in C order, unless `order` lists its axes from the outermost in memory.
    pub fn allocate(&self, output: &Output, order: Option<&[usize]>) -> PyResult<(Any<'py>, ArrayMut<'static>)> {
        let reordered = order.map(|order| Shape(order.iter().map(|&axis| output.shape.0[axis]).collect()));
        let (shape, dtype) = (&reordered.as_ref().unwrap_or(&output.shape).0[..], output.dtype);
        let made = match &self.library {
            Library::NumPy => Some(numpy::allocate(self.like.py(), shape, dtype, false)?),
            Library::Torch(torch) => torch.allocate(self.device, shape, dtype),
            Library::CuPy(cupy) => cupy.allocate(self.like.py(), self.device, shape, dtype),
            Library::Xla(execution) => Some(execution.allocate(self.like.py(), shape, dtype)?),
            Library::Other(_) => None,
        };
        let (mut new, address) = made.map_or_else(|| self.adapter()?.allocate(&self.like, shape, dtype), Ok)?;
        let mut array = RawArray::dense(self.device, address, dtype, shape);
        if let Some(order) = order {
            let mut back = Vec::from_iter(0..order.len());
            back.sort_by_key(|&place| order[place]);
            array.layout = back.iter().map(|&place| array.layout.0[place]).collect();
            new = self.adapter()?.transposed(new, back)?;
        }
        // SAFETY: the library has just made such an array, and every caller keeps it until the call is over.
        Ok((new, unsafe { ArrayMut::new(array) }))
    }

    /// A new array as the caller gets it. If `is_reduced`, it takes the form of the library's own reductions.
    pub fn deliver(&self, array: Any<'py>, is_reduced: bool) -> PyResult<Any<'py>> {
        match &self.library {
            Library::NumPy if is_reduced => numpy::scalar_if_single(array),
            Library::NumPy | Library::Torch(_) | Library::CuPy(_) | Library::Xla(_) => Ok(array),
            Library::Other(adapter) => adapter.deliver(array, is_reduced),
        }
    }
}

/// Reads the arrays of one call, and keeps them alive.
#[derive(Default)]
pub struct Reader<'py> {
    torch: OnceCell<Option<Torch<'py>>>,
    held: SmallVec<[Any<'py>; 8]>,
    /// The adapters that must be told of a change to an `out`.
    written: Vec<(Adapter<'py>, Any<'py>)>,
    /// Whether an array's library cannot order its later work after ours, so that the call must wait.
    pub must_wait: bool,
    /// Whether an array is one of XLA's abstract buffers, so that nothing may run.
    pub is_abstract: bool,
}

impl<'py> Reader<'py> {
    fn read_natively(&self, array: &Any<'py>, is_written: bool) -> Option<(RawArray, Library<'py>)> {
        if let Some(raw) = numpy::read(array, is_written) {
            return Some((raw, Library::NumPy));
        }
        if let Some(cupy) = CuPy::of(array) {
            return cupy.read(array).map(|raw| (raw, Library::CuPy(cupy)));
        }
        if !torch::is_tensor(array) {
            return xla::read(array).filter(|_| !is_written).map(|(raw, execution)| (raw, Library::Xla(execution)));
        }
        let torch = self.torch.get_or_init(|| Torch::now(array.py())).clone()?;
        torch.read(array).map(|raw| (raw, Library::Torch(torch)))
    }

    fn keep_view(&mut self, view: &Any<'py>) -> PyResult<RawArray> {
        let (raw, owner) = adapter::from_view(view)?;
        self.must_wait |= owner.is_some();
        self.held.extend(owner);
        Ok(raw)
    }

    /// The array, for as long as this reader lives, and its origin. Errors call it `name`.
    pub fn read_first(
        &mut self,
        given: &Any<'py>,
        name: &(impl Display + ?Sized),
    ) -> PyResult<(Array<'static>, Origin<'py>)> {
        let (raw, library, like) = match self.read_natively(given, false) {
            Some((raw, library)) => (raw, library, given.clone()),
            None => {
                let adapter = Adapter::of(given)?;
                let (array, view) = adapter.read(given, &name.to_string())?;
                (self.keep_view(&view)?, Library::Other(adapter), array)
            }
        };
        self.held.push(like.clone());
        self.is_abstract |= matches!(&library, Library::Xla(execution) if execution.is_abstract);
        let device = raw.device;
        // SAFETY: the reader keeps the array alive during the call, and its library orders its later use after the stream.
        // An abstract buffer has no memory, but its call runs nothing.
        Ok((unsafe { Array::new(raw) }, Origin { library, like, device }))
    }

    pub fn read(&mut self, given: &Any<'py>, name: &(impl Display + ?Sized)) -> PyResult<Array<'static>> {
        self.read_first(given, name).map(|(array, _)| array)
    }

    /// Reads offsets, ids or indices. Back ends take those in 32 or 64 bits, so narrower ones are copied.
    pub fn read_indices(&mut self, given: &Any<'py>, name: &(impl Display + ?Sized)) -> PyResult<Array<'static>> {
        let array = self.read(given, name)?;
        if !matches!(array.dtype, DType::I8 | DType::I16 | DType::U8 | DType::U16) {
            return Ok(array);
        }
        self.read(&package::widened(given.py())?.call1((given,))?, name)
    }

    /// The array of an `out`, for as long as this reader lives.
    pub fn write(&mut self, out: &Any<'py>) -> PyResult<ArrayMut<'static>> {
        let raw = match self.read_natively(out, true) {
            Some((raw, Library::NumPy | Library::CuPy(_))) => raw,
            native => {
                let adapter = Adapter::of(out)?;
                self.written.push((adapter.clone(), out.clone()));
                native.map_or_else(|| self.keep_view(&adapter.write(out)?), |(raw, _)| Ok(raw))?
            }
        };
        self.held.push(out.clone());
        // SAFETY: the reader keeps it alive as it does any array, and an `out` that is read-only has been refused.
        Ok(unsafe { ArrayMut::new(raw) })
    }

    /// Once the work is queued on `stream`, tells the libraries what it writes, and keeps what it reads.
    pub fn finish(&mut self, origin: &Origin<'py>, stream: usize) -> PyResult<()> {
        self.written.drain(..).try_for_each(|(adapter, out)| adapter.mark_written(&out))?;
        let py = origin.like.py();
        let streams = package::allocation_streams(py)?.cast::<PyDict>()?;
        let is_away = |array: &&Any| {
            let own = streams.get_item(array.as_ptr() as usize).ok().flatten();
            own.is_some_and(|own| own.extract::<usize>().ok() != Some(stream))
        };
        if streams.is_empty() || !self.held.iter().any(|array| is_away(&array)) {
            return Ok(());
        }
        let arrays = Vec::from_iter(self.held.iter().filter(is_away));
        package::keep_until_read(py)?.call1((arrays, code_of(origin.device), stream)).map(drop)
    }
}

/// Whether a call can take its arguments as they are: `x`, or each of a tuple, is an array of NumPy's, CuPy's or PyTorch's
/// of which no other system need know, and each of `others` is one of the same library, None, a count or a `Segments`.
#[pyfunction]
pub fn are_plain(x: &Any, others: &Bound<PyTuple>) -> PyResult<bool> {
    let members = x.cast_exact::<PyTuple>().ok();
    let first = members.and_then(|members| members.get_item(0).ok()).unwrap_or_else(|| x.clone());
    let (kind, is_tensor) = (first.get_type(), torch::is_tensor(&first));
    let torch = if is_tensor { Torch::now(x.py()) } else { None };
    if !(torch.is_some() || numpy::is_array(&first) || CuPy::of(&first).is_some()) {
        return Ok(false);
    }
    let is_plain = |array: &Any| match &torch {
        Some(torch) => torch::is_tensor(array) && !torch.needs_gradient(array),
        None => array.get_type().is(&kind) && !numpy::holds_times(array),
    };
    if !members.map_or_else(|| is_plain(x), |members| members.iter().all(|member| is_plain(&member))) {
        return Ok(false);
    }
    for other in others {
        if !(other.is_none() || is_plain(&other) || other.is_exact_instance_of::<PyInt>() || is_settled(&other)?) {
            return Ok(false);
        }
    }
    Ok(true)
}
