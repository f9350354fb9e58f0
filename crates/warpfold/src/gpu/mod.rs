//! The GPU back end: it chooses kernels and grids, and launches them through a [`driver::Driver`].

mod arguments;
mod arrays;
mod cache;
pub mod card;
pub mod check_offsets;
pub mod cuda;
pub mod driver;
mod program;
pub mod reduce;
pub mod scratch;
pub mod segment_reduce;
pub mod tuning;

/// A stream of a card, on which calls are queued.
#[derive(Clone, Copy)]
pub struct Queue {
    pub card: &'static card::Card,
    pub stream: driver::Stream,
    /// The caller's scratch, at any alignment. Without it, scratch is managed.
    pub scratch: Option<scratch::Region>,
}
