//! Users' operators and maps, as graphs that every back end can run.

pub mod graph;
mod lowering;
pub mod tracer;
