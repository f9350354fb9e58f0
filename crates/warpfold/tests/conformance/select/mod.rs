//! The top k, and quantiles.

pub mod cases;
pub mod random;
