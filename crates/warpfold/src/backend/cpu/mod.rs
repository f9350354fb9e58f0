//! The CPU back end. The lengths of tasks and the numbers of lanes depend on types and shapes alone, so neither threads
//! nor SIMD change the bits.
//!
//! A *task* is what a thread takes at a time, and a *piece* the part of it that is in the cache. A *run* is consecutive
//! records in memory, and a *band* some of the columns of wide rows.

pub mod bits;
pub mod compress;
mod crowding;
mod helping;
pub mod indices;
pub mod interleave;
pub mod math;
pub mod memory;
pub mod ordered_section;
pub mod rows;
pub mod simd;
pub mod staging;
pub mod threads;
pub mod unsigned;
