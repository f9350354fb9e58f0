//! The safe, typed Rust API, over the type-erased layer.

pub mod bins;
pub mod buffer;
mod by_key;
pub mod context;
pub mod csr;
pub mod custom;
pub mod element;
mod histogram;
mod jobs;
mod lodging;
pub mod mapped;
pub mod operators;
pub mod record;
mod reduce;
mod request;
mod scan;
pub mod segments;
pub mod semirings;
mod softmax;
pub mod source;
mod spmv;
pub mod tally;
pub mod traced;
pub mod tracing;
pub mod view;
