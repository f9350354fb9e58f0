//! The safe, typed Rust API, over the type-erased layer.

pub mod buffer;
pub mod context;
pub mod element;
mod jobs;
pub mod operators;
mod reduce;
mod scan;
pub mod segments;
pub mod view;
