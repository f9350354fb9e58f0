//! Runs users' operators and maps. Each node of a graph is one vectorised loop over a few hundred numbers, which stay
//! in the first cache.

pub mod custom;
mod functions;
pub mod mapper;
mod program;
mod tree;

pub use functions::exp_f32;
