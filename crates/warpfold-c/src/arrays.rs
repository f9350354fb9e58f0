//! Callers' arrays and numbers.

use std::ffi::c_void;
use std::fmt::Display;

use warpfold::erased::{Array, DType, Scalar};
use warpfold::{Device, Result};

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

/// Room for exactly `count` results. It must overlap no other array, but a scan may write over its input.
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

pub fn size(name: impl Display, given: i64) -> Result<usize> {
    usize::try_from(given).map_err(|_| invalid(format!("{name} must not be negative, but it is {given}")))
}

/// Makes arrays of a call's device.
#[derive(Clone, Copy)]
pub struct Lists {
    pub device: Device,
    /// Whether they will not be touched, and so may be null.
    pub are_notional: bool,
}

impl Lists {
    /// `name` is the parameter's.
    pub fn required(self, name: &str, given: impl Into<warpfold_input>) -> Result<Array> {
        let warpfold_input { data, dtype: id, count } = given.into();
        let (dtype, count) = (dtype(name, id)?, size(format_args!("the count of {name}"), count)?);
        if data.is_null() && count > 0 && !self.are_notional {
            return Err(invalid(format!("{name} is null, but its count is {count}")));
        }
        let end = count.checked_mul(dtype.size()).and_then(|bytes| (data as usize).checked_add(bytes));
        if end.is_none_or(|end| end > isize::MAX as usize) {
            return Err(invalid(format!("{name} cannot hold {count} items: no memory is that large")));
        }
        let list = Array::dense(self.device, data as usize, dtype, &[count]);
        list.check(name, self.device).map(|()| list)
    }

    pub fn optional(self, name: &str, given: impl Into<warpfold_input>) -> Result<Option<Array>> {
        match given.into() {
            warpfold_input { data, dtype: 0, count: 0 } if data.is_null() => Ok(None),
            given => self.required(name, given).map(Some),
        }
    }
}

/// A list in C order as `shape`, which must hold as many items.
pub fn shaped(name: &str, list: &Array, shape: &[usize]) -> Result<Array> {
    let (wanted, given) = (shape.iter().try_fold(1usize, |count, &len| count.checked_mul(len)), list.count());
    if wanted != Some(given) {
        let wanted = Vec::from_iter(shape.iter().map(usize::to_string)).join(" x ");
        return Err(invalid(format!(
            "the count of {name} must be {}, not {given}",
            if shape.is_empty() { "1" } else { &wanted }
        )));
    }
    Ok(Array::dense(list.device, list.address, list.dtype, shape))
}

/// # Safety
///
/// Unless it is null, `number` must point to one of that type.
pub unsafe fn scalar(number: *const c_void, dtype: DType) -> Option<Scalar> {
    // SAFETY: the caller promises it.
    (!number.is_null()).then(|| unsafe { Scalar::read(dtype, number.cast()) })
}
