//! Reads and makes NumPy's arrays through its C interface. In Python that takes longer than a small call does.

use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NPY_TYPES, PY_ARRAY_API};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use smallvec::SmallVec;
use warpfold::Device;
use warpfold::erased::{Axis, DType, Layout, RawArray};

use crate::package::{self, Any};

fn fields<'a>(array: &'a Bound<PyUntypedArray>) -> &'a npyffi::PyArrayObject_fields {
    // SAFETY: the object is a NumPy array, which lives as long as the borrow.
    unsafe { &*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr()) }
}

#[pyfunction]
pub fn address_of(array: &Bound<PyUntypedArray>) -> usize {
    fields(array).data as usize
}

/// None unless it is of NumPy's own numbers, in this machine's byte order.
pub fn plain_dtype(dtype: &Bound<PyArrayDescr>) -> Option<DType> {
    if dtype.is_native_byteorder() == Some(false) || dtype.num() > NPY_TYPES::NPY_HALF as i32 {
        return None;
    }
    Some(match (dtype.kind(), dtype.itemsize()) {
        (b'b', 1) => DType::Bool,
        (b'i', 1) => DType::I8,
        (b'i', 2) => DType::I16,
        (b'i', 4) => DType::I32,
        (b'i', 8) => DType::I64,
        (b'u', 1) => DType::U8,
        (b'u', 2) => DType::U16,
        (b'u', 4) => DType::U32,
        (b'u', 8) => DType::U64,
        (b'f', 2) => DType::F16,
        (b'f', 4) => DType::F32,
        (b'f', 8) => DType::F64,
        (b'c', 8) => DType::C64,
        (b'c', 16) => DType::C128,
        _ => return None,
    })
}

/// Whether it is an `ndarray`, and of no subclass.
pub fn is_array(array: &Any) -> bool {
    array.is_exact_instance_of::<PyUntypedArray>()
}

/// `None` unless it is an `ndarray` that can be used as it is.
pub fn read(array: &Any, is_written: bool) -> Option<RawArray> {
    let array = array.cast_exact::<PyUntypedArray>().ok()?;
    let is_usual = array.is_aligned() && (!is_written || fields(array).flags & NPY_ARRAY_WRITEABLE != 0);
    let dtype = plain_dtype(&array.dtype()).filter(|_| is_usual)?;
    let (shape, strides) = (array.shape(), array.strides());
    let layout = Layout::from_fn(shape.len(), |at| Axis { len: shape[at], stride: strides[at] });
    Some(RawArray { device: Device::Cpu, address: address_of(array), dtype, layout })
}

/// NumPy's object for a type.
pub fn descriptor_of(py: Python<'_>, dtype: DType) -> PyResult<&Any<'_>> {
    static DTYPES: [PyOnceLock<Py<PyAny>>; DType::ALL.len()] = [const { PyOnceLock::new() }; _];
    let find = || package::numpy_dtype(py)?.call1((dtype as usize,)).map(Bound::unbind);
    DTYPES[dtype as usize].get_or_try_init(py, find).map(|dtype| dtype.bind(py))
}

/// A new array in C order, and its address. If it `is_cleared`, a large one's pages are still mapped only when they are
/// first touched.
pub fn allocate<'py>(py: Python<'py>, shape: &[usize], dtype: DType, is_cleared: bool) -> PyResult<(Any<'py>, usize)> {
    let dtype = descriptor_of(py, dtype)?.clone().into_ptr().cast();
    let mut lens = SmallVec::<[isize; 4]>::from_iter(shape.iter().map(|&len| len.min(isize::MAX as usize) as isize));
    // SAFETY: each call reads that many lengths, takes over the reference to a dtype, and gives a new array or null.
    let array = unsafe {
        let array = match is_cleared {
            true => PY_ARRAY_API.PyArray_Zeros(py, lens.len() as i32, lens.as_mut_ptr(), dtype, 0),
            false => PY_ARRAY_API.PyArray_Empty(py, lens.len() as i32, lens.as_mut_ptr(), dtype, 0),
        };
        Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked::<PyUntypedArray>()
    };
    let address = address_of(&array);
    Ok((array.into_any(), address))
}

/// Gives an array of no axes as a scalar, as NumPy's reductions do.
pub fn scalar_if_single(array: Any) -> PyResult<Any> {
    let py = array.py();
    // SAFETY: the call takes over the reference, and gives a new one or null. It returns what is no array as it is.
    unsafe { Bound::from_owned_ptr_or_err(py, PY_ARRAY_API.PyArray_Return(py, array.into_ptr().cast())) }
}

/// Whether it is a NumPy array of datetimes or timedeltas.
pub fn holds_times(array: &Any) -> bool {
    is_array(array) && array.cast::<PyUntypedArray>().is_ok_and(|array| matches!(array.dtype().kind(), b'M' | b'm'))
}
