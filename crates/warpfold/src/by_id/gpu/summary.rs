//! The sizes of what `by_id/summary.cuh` keeps for each cell.

use crate::backend::gpu::kernel::Kernel;
use crate::base::dtype::{DType, Kind};
use crate::ops::summary::Statistics;

/// What is kept of each cell.
#[derive(Clone, Copy)]
pub struct Summary {
    pub item: DType,
    pub statistics: Statistics,
}

impl Summary {
    /// The limbs that one term of the sum or of the squares may touch, and those of the total. `Term` in
    /// `by_id/exact_sum.cuh` counts them in the same way.
    fn limbs(self) -> [Option<(usize, usize)>; 2] {
        [(Statistics::SUM, 1usize), (Statistics::SQUARES, 2)].map(|(statistic, power)| {
            let is_wide = self.item.size() == 8;
            let (digits, top_bit) = if is_wide { (53, 2045) } else { (24, 253) };
            let (pieces, below) = match self.item.kind() {
                Kind::Float => ((power * digits).div_ceil(32) + 1, (power * top_bit).div_ceil(32)),
                _ => (if power == 2 || is_wide || self.item == DType::U32 { 2 } else { 1 }, 1),
            };
            self.statistics.has(statistic).then_some((pieces, below + pieces + 1))
        })
    }

    /// The limbs that a block holds, if that is so many more than the least.
    pub fn held(self, spare: usize) -> [usize; 2] {
        self.limbs().map(|limbs| limbs.map_or(0, |(pieces, all)| (pieces + 1 + spare).min(all - 1)))
    }

    fn count(self, statistics: &[Statistics]) -> usize {
        statistics.iter().filter(|&&one| self.statistics.has(one)).count()
    }

    pub fn slot_bytes(self, spare: usize) -> usize {
        let extremes = self.count(&[Statistics::LEAST, Statistics::GREATEST]) * self.item.size().max(4);
        extremes + 4 * (self.count(&[Statistics::COUNT]) + self.held(spare).iter().sum::<usize>())
    }

    /// The words of a cell's totals. A sum of floats has one for the items that are not finite.
    pub fn rows(self) -> usize {
        let special = usize::from(self.statistics.has(Statistics::SUM) && self.item.kind() == Kind::Float);
        let limbs = self.limbs().iter().flatten().map(|limbs| limbs.1).sum::<usize>();
        self.count(&[Statistics::COUNT, Statistics::LEAST, Statistics::GREATEST]) + special + limbs
    }

    /// Adds the policy of a `wf::Totals`.
    pub fn describe(self, kernel: &mut Kernel) {
        let has = |one| self.statistics.has(one);
        kernel.constant("COUNT", has(Statistics::COUNT)).constant("ROWS", self.rows());
        kernel.constant("LEAST", has(Statistics::LEAST)).constant("GREATEST", has(Statistics::GREATEST));
        kernel.constant("SUM", has(Statistics::SUM)).constant("SQUARES", has(Statistics::SQUARES));
    }
}
