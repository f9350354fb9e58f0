//! Sources: what item *i* is, however it is strided, gathered, weighted or mapped.

pub mod axes;
pub mod cpu;
pub mod gather;
pub mod gpu;
pub mod items;
pub mod picked;
