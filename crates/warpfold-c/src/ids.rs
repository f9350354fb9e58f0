//! The numbers that name types, operators and semirings. They are plain integers, so that any value can be refused.

use warpfold::Result;
use warpfold::erased::{DType, Semiring};

use crate::status::invalid;

/// An element type. A complex one is named by the bits of both parts.
pub type warpfold_dtype = i32;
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

/// An operator.
pub type warpfold_op = i32;
pub const WARPFOLD_SUM: warpfold_op = 101;
pub const WARPFOLD_PROD: warpfold_op = 102;
pub const WARPFOLD_MIN: warpfold_op = 103;
pub const WARPFOLD_MAX: warpfold_op = 104;
pub const WARPFOLD_ARGMIN: warpfold_op = 105;
pub const WARPFOLD_ARGMAX: warpfold_op = 106;
pub const WARPFOLD_ANY: warpfold_op = 107;
pub const WARPFOLD_ALL: warpfold_op = 108;
pub const WARPFOLD_COUNT: warpfold_op = 109;
pub const WARPFOLD_MEAN: warpfold_op = 110;
pub const WARPFOLD_VAR: warpfold_op = 111;
pub const WARPFOLD_STD: warpfold_op = 112;
pub const WARPFOLD_LOGSUMEXP: warpfold_op = 113;
pub const WARPFOLD_REPRODUCIBLE_SUM: warpfold_op = 114;

/// A semiring: its addition, then its multiplication.
pub type warpfold_semiring = i32;
pub const WARPFOLD_PLUS_TIMES: warpfold_semiring = 201;
pub const WARPFOLD_MIN_PLUS: warpfold_semiring = 202;
pub const WARPFOLD_MAX_PLUS: warpfold_semiring = 203;
pub const WARPFOLD_MAX_TIMES: warpfold_semiring = 204;
pub const WARPFOLD_MAX_MIN: warpfold_semiring = 205;
pub const WARPFOLD_OR_AND: warpfold_semiring = 206;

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

pub fn operator_name(id: warpfold_op) -> Result<&'static str> {
    Ok(match id {
        WARPFOLD_SUM => "sum",
        WARPFOLD_PROD => "prod",
        WARPFOLD_MIN => "min",
        WARPFOLD_MAX => "max",
        WARPFOLD_ARGMIN => "argmin",
        WARPFOLD_ARGMAX => "argmax",
        WARPFOLD_ANY => "any",
        WARPFOLD_ALL => "all",
        WARPFOLD_COUNT => "count",
        WARPFOLD_MEAN => "mean",
        WARPFOLD_VAR => "var",
        WARPFOLD_STD => "std",
        WARPFOLD_LOGSUMEXP => "logsumexp",
        WARPFOLD_REPRODUCIBLE_SUM => "reproducible_sum",
        _ => return Err(invalid(format!("op is {id}, which names no operator"))),
    })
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
