//! The CPU back end. Chunks and lane counts are fixed, so neither threads nor SIMD width change the bits.

pub mod builtins;
pub mod check_offsets;
mod columns;
mod counter;
mod heads;
pub mod histogram;
mod histogram_finish;
mod lanes;
mod locate;
pub mod memory;
mod offsets;
mod partials;
mod prefixes;
pub mod reduce;
pub mod scaled;
pub mod scan;
pub mod segment_reduce;
mod simd;
pub mod staging;
pub mod table;
pub mod threads;
mod turns;
