//! Callers' arrays and numbers.

use std::ffi::c_void;
use std::fmt::Display;

use warpfold::erased::{Array, ArrayMut, DType, RawArray, Scalar};
use warpfold::{Device, Error, Result};

use crate::ids::{dtype, warpfold_dtype};
use crate::status::invalid;

/// `count` items that are read. If there are none, `data` may be null.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct warpfold_input {
    pub data: *const c_void,
    pub dtype: warpfold_dtype,
    pub count: i64,
}

/// Room for exactly `count` results. It must overlap no other array, but a scan or a sort may write over its input.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct warpfold_output {
    pub data: *mut c_void,
    pub dtype: warpfold_dtype,
    pub count: i64,
}

impl From<warpfold_output> for warpfold_input {
    fn from(warpfold_output { data, dtype, count }: warpfold_output) -> Self {
        Self { data, dtype, count }
    }
}

impl warpfold_input {
    pub(crate) fn is_left_out(self) -> bool {
        self.data.is_null() && self.dtype == 0 && self.count == 0
    }
}

pub fn size(name: impl Display, given: i64) -> Result<usize> {
    usize::try_from(given).map_err(|_| invalid(format!("{name} must not be negative, but it is {given}")))
}

/// Makes arrays of a call's device, which last as long as the call.
#[derive(Clone, Copy)]
pub struct Lists {
    device: Device,
    /// Whether they will not be touched, and so may be null.
    are_notional: bool,
}

impl Lists {
    /// # Safety
    ///
    /// Unless they `are_notional`, every input and output that this is handed must be as the header asks.
    pub unsafe fn new(device: Device, are_notional: bool) -> Self {
        Self { device, are_notional }
    }

    /// `name` is the parameter's.
    fn raw(&self, name: &str, warpfold_input { data, dtype: id, count }: warpfold_input) -> Result<RawArray> {
        let (dtype, count) = (dtype(name, id)?, size(format_args!("the count of {name}"), count)?);
        if data.is_null() && count > 0 && !self.are_notional {
            return Err(invalid(format!("{name} is null, but its count is {count}")));
        }
        let end = count.checked_mul(dtype.size()).and_then(|bytes| (data as usize).checked_add(bytes));
        if end.is_none_or(|end| end > isize::MAX as usize) {
            return Err(invalid(format!("{name} cannot hold {count} items: no memory is that large")));
        }
        let list = RawArray::dense(self.device, data as usize, dtype, &[count]);
        list.check(name, self.device).map(|()| list)
    }

    pub fn input(&self, name: &str, given: warpfold_input) -> Result<Array<'_>> {
        // SAFETY: the header asks that an input lasts until the stream has run the call. A notional one is never read.
        self.raw(name, given).map(|list| unsafe { Array::new(list) })
    }

    pub fn output(&self, name: &str, given: warpfold_output) -> Result<ArrayMut<'_>> {
        // SAFETY: the header asks the same of an output, and that it is writable. A notional one is never written.
        self.raw(name, given.into()).map(|list| unsafe { ArrayMut::new(list) })
    }

    pub fn optional(&self, name: &str, given: warpfold_input) -> Result<Option<Array<'_>>> {
        (!given.is_left_out()).then(|| self.input(name, given)).transpose()
    }
}

/// The error for a list that does not hold the items of `shape`.
pub fn wrong_count(name: &str, given: usize, shape: &[usize]) -> Error {
    let wanted =
        if shape.is_empty() { "1".into() } else { Vec::from_iter(shape.iter().map(usize::to_string)).join(" x ") };
    invalid(format!("the count of {name} must be {wanted}, not {given}"))
}

/// A list in C order as `shape`, which must hold as many items.
pub fn shaped<'a>(name: &str, list: &Array<'a>, shape: &[usize]) -> Result<Array<'a>> {
    list.reshaped(shape).ok_or_else(|| wrong_count(name, list.count(), shape))
}

/// # Safety
///
/// Unless it is null, `number` must point to one of that type.
pub unsafe fn scalar(number: *const c_void, dtype: DType) -> Option<Scalar> {
    // SAFETY: it is not null, and so is a number of that type.
    (!number.is_null()).then(|| unsafe { Scalar::read(dtype, number.cast()) })
}
