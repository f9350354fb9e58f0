//! Operators: how items combine.

pub mod builtin;
pub mod compound;
pub mod cpu;
pub mod custom;
pub mod gpu;
pub mod job;
mod memo;
pub mod operator;
pub mod scatter;
pub mod summary;
mod words;
