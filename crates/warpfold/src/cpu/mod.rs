//! The CPU back end. Chunks and lane counts are fixed, so neither threads nor SIMD width change the bits.

pub mod builtins;
pub mod check_offsets;
mod columns;
mod heads;
mod lanes;
mod offsets;
mod partials;
mod prefixes;
pub mod reduce;
pub mod scaled;
pub mod scan;
pub mod segment_reduce;
mod simd;
mod staging;
pub mod table;
pub mod threads;
mod turns;
