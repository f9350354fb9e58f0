//! A histogram in the one form that back ends take.

use super::bins::Bins;
use crate::base::array::Array;
use crate::base::dtype::DType;
use crate::source::axes::Batches;
use crate::source::items::Source;

/// Samples as `[outer, len, inner]`, and results as `[outer, inner, bins]`, each on the fewest axes.
pub struct Counting<'a> {
    pub samples: Source<'a>,
    /// The type of a sample, after any map.
    pub sample: DType,
    pub weights: Option<Array<'a>>,
    pub results: Array<'a>,
    pub batches: Batches,
    pub bins: &'a Bins<'a>,
    /// If each sample is a point: the bins of each of its arrays. `bins` are then integers, and on a GPU `sample` is
    /// the type that numbers them.
    pub grid: &'a [Bins<'a>],
    /// The type that bins add up in.
    pub total: DType,
    pub density: bool,
}

impl Counting<'_> {
    /// Whether the results can take the totals as they are.
    pub fn is_direct(&self) -> bool {
        !self.density && self.results.dtype == self.total
    }
}
