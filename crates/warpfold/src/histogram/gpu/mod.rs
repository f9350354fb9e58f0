//! Histograms on a GPU. Integers are added with atomics (`count.rs`), and floats in ways that no order changes
//! (`weights.rs`).

mod binned;
mod count;
pub mod edges;
mod finish;
mod locator;
mod method;
mod weights;

use smallvec::SmallVec;

use self::edges::write_edges;
use super::counting::Counting;
use super::linspace::Linspace;
use crate::backend::gpu::plan::Plan;
use crate::base::error::Result;

/// The countings have the same samples and bins. If there is a `line`, the edges are yet to be written from it.
pub fn histograms(plan: &mut Plan, countings: &[Counting], mut line: Option<&Linspace>) -> Result<()> {
    let (of_integers, mut of_floats): (SmallVec<[_; 2]>, _) = countings.iter().partition(|it| it.total.is_exact());
    of_integers.iter().try_for_each(|counting| plan.scoped(|plan| count::count(plan, counting, line.take())))?;
    if let Some((line, edges)) = line.zip(countings[0].bins.edges()) {
        write_edges(plan, line, edges)?;
    }
    let weight = |counting: &Counting| counting.weights.as_ref().map(|weights| weights.dtype as u8);
    of_floats.sort_by_key(|counting| weight(counting));
    of_floats.chunk_by(|a, b| weight(a) == weight(b)).try_for_each(|alike| weights::add_weights(plan, alike))
}
