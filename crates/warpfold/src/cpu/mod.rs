//! The CPU back end. Chunks and lane counts are fixed, so neither threads nor SIMD width change the bits.

pub mod builtins;
mod columns;
mod counter;
mod heads;
pub mod histogram;
mod histogram_finish;
pub mod keys;
mod lanes;
mod locate;
pub mod memory;
mod offsets;
mod partials;
pub mod picks;
mod prefixes;
pub mod reduce;
pub mod scaled;
pub mod scan;
pub mod segment_reduce;
mod simd;
pub mod sort;
pub mod staging;
pub mod survey;
pub mod table;
pub mod threads;
mod turns;
mod weights;
