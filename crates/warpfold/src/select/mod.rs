//! Selection by rank, with no sort of the whole: the top k and the quantiles, along axes or within segments.
//!
//! ```text
//! x [4 9 4 9 1]    top 3: values [9 9 4], indices [1 3 0]    median: 4
//! ```
//!
//! Both come down to a [`Job`](job::Job) on one dense list. A sample guesses where the wanted ranks lie, and one read
//! keeps the few keys that are there. The answers never depend on that guess.

mod cpu;
mod gpu;
pub mod job;
mod lists;
pub mod quantile;
pub mod top;
