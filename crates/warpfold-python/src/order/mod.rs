//! The calls that stand on the order of items.

pub mod search;
pub mod select;
pub mod sort;
