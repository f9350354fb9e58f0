//! The safe, typed Rust API, over the type-erased layer.

pub mod bins;
pub mod buffer;
mod by_key;
pub mod context;
pub mod csr;
pub mod element;
mod histogram;
mod jobs;
mod lodging;
pub mod operators;
mod reduce;
mod scan;
pub mod segments;
pub mod semirings;
pub mod source;
mod spmv;
pub mod tally;
pub mod view;
