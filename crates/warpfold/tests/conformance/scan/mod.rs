//! Scans.

pub mod cases;
pub mod random;
pub mod recurrences;
