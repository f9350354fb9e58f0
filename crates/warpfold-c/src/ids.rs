//! The numbers that name types, operators, semirings and methods. They are plain integers, so that any value can be refused.

use warpfold::Result;
use warpfold::erased::{Builtin, DType, QuantileMethod, Semiring};

use crate::status::invalid;

/// An element type. A complex one is named by the bits of both parts, so `WARPFOLD_C64` is two floats.
pub type warpfold_dtype = i32;
/// The values of `warpfold_dtype`.
pub const WARPFOLD_BOOL: warpfold_dtype = 1;
pub const WARPFOLD_I8: warpfold_dtype = 2;
pub const WARPFOLD_I16: warpfold_dtype = 3;
pub const WARPFOLD_I32: warpfold_dtype = 4;
pub const WARPFOLD_I64: warpfold_dtype = 5;
pub const WARPFOLD_U8: warpfold_dtype = 6;
pub const WARPFOLD_U16: warpfold_dtype = 7;
pub const WARPFOLD_U32: warpfold_dtype = 8;
pub const WARPFOLD_U64: warpfold_dtype = 9;
pub const WARPFOLD_F16: warpfold_dtype = 10;
pub const WARPFOLD_BF16: warpfold_dtype = 11;
pub const WARPFOLD_F32: warpfold_dtype = 12;
pub const WARPFOLD_F64: warpfold_dtype = 13;
pub const WARPFOLD_C32: warpfold_dtype = 14;
pub const WARPFOLD_C64: warpfold_dtype = 15;
pub const WARPFOLD_C128: warpfold_dtype = 16;

/// An operator, such as `WARPFOLD_SUM`. Its result has NumPy's type, so a sum of `WARPFOLD_I32` is `WARPFOLD_I64`.
pub type warpfold_op = i32;

/// A semiring, whose name gives its addition and then its multiplication.
pub type warpfold_semiring = i32;
/// The values of `warpfold_semiring`.
pub const WARPFOLD_PLUS_TIMES: warpfold_semiring = 201;
pub const WARPFOLD_MIN_PLUS: warpfold_semiring = 202;
pub const WARPFOLD_MAX_PLUS: warpfold_semiring = 203;
pub const WARPFOLD_MAX_TIMES: warpfold_semiring = 204;
pub const WARPFOLD_MAX_MIN: warpfold_semiring = 205;
pub const WARPFOLD_OR_AND: warpfold_semiring = 206;

/// How a quantile is found where it lies between two items: by a line, as one of them, or as their mean.
pub type warpfold_method = i32;
/// The values of `warpfold_method`.
pub const WARPFOLD_LINEAR: warpfold_method = 301;
pub const WARPFOLD_LOWER: warpfold_method = 302;
pub const WARPFOLD_HIGHER: warpfold_method = 303;
pub const WARPFOLD_MIDPOINT: warpfold_method = 304;
pub const WARPFOLD_NEAREST: warpfold_method = 305;

pub fn dtype(name: &str, id: warpfold_dtype) -> Result<DType> {
    Ok(match id {
        WARPFOLD_BOOL => DType::Bool,
        WARPFOLD_I8 => DType::I8,
        WARPFOLD_I16 => DType::I16,
        WARPFOLD_I32 => DType::I32,
        WARPFOLD_I64 => DType::I64,
        WARPFOLD_U8 => DType::U8,
        WARPFOLD_U16 => DType::U16,
        WARPFOLD_U32 => DType::U32,
        WARPFOLD_U64 => DType::U64,
        WARPFOLD_F16 => DType::F16,
        WARPFOLD_BF16 => DType::BF16,
        WARPFOLD_F32 => DType::F32,
        WARPFOLD_F64 => DType::F64,
        WARPFOLD_C32 => DType::C32,
        WARPFOLD_C64 => DType::C64,
        WARPFOLD_C128 => DType::C128,
        _ => return Err(invalid(format!("the dtype of {name} is {id}, which names no type"))),
    })
}

pub fn builtin(id: warpfold_op) -> Result<Builtin> {
    let found = Builtin::ALL.iter().find(|builtin| builtin.row().c_id == id);
    found.copied().ok_or_else(|| invalid(format!("op is {id}, which names no operator")))
}

pub fn semiring(id: warpfold_semiring) -> Result<Semiring> {
    Ok(match id {
        WARPFOLD_PLUS_TIMES => Semiring::PlusTimes,
        WARPFOLD_MIN_PLUS => Semiring::MinPlus,
        WARPFOLD_MAX_PLUS => Semiring::MaxPlus,
        WARPFOLD_MAX_TIMES => Semiring::MaxTimes,
        WARPFOLD_MAX_MIN => Semiring::MaxMin,
        WARPFOLD_OR_AND => Semiring::OrAnd,
        _ => return Err(invalid(format!("semiring is {id}, which names none"))),
    })
}

pub fn method(id: warpfold_method) -> Result<QuantileMethod> {
    Ok(match id {
        WARPFOLD_LINEAR => QuantileMethod::Linear,
        WARPFOLD_LOWER => QuantileMethod::Lower,
        WARPFOLD_HIGHER => QuantileMethod::Higher,
        WARPFOLD_MIDPOINT => QuantileMethod::Midpoint,
        WARPFOLD_NEAREST => QuantileMethod::Nearest,
        _ => return Err(invalid(format!("method is {id}, which names none"))),
    })
}
