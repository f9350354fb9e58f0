//! Segmented reductions, and the ways to describe segments.

pub mod cases;
pub mod formats;
pub mod gathers;
pub mod gradients;
pub mod pairs;
pub mod shapes;
