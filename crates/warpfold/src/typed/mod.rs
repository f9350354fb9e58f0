//! The safe, typed Rust API, over the type-erased layer.

pub mod buffer;
pub mod context;
pub mod element;
pub mod operators;
mod reduce;
pub mod segments;
pub mod view;
