//! Sorts.

pub mod cases;
pub mod random;
