//! Each primitive's call as a value, and the methods of `Context` that are shorthands for it.

pub mod by_key;
pub mod call;
pub mod histogram;
pub mod reduce;
pub mod scan;
pub mod softmax;
pub mod sort;
pub mod spmv;
