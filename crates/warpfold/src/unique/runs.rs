//! Finds the distinct keys by a stable sort. The runs of the sorted keys give the keys, their first positions and their
//! counts. A scan numbers the runs, and the sort's order takes those numbers back to the items:
//!
//! ```text
//! x [7 3 7 7]    sorted [3 7 7 7], order [1 0 2 3]    numbers [0 1 1 1]    inverse [1 0 1 1]
//! ```

use super::wanted::{Extra, Wanted};
use crate::backend::primitive::{Composer, Output};
use crate::base::array::Array;
use crate::base::device::Device;
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::compact::{Compact, Equality, Kept, changes};
use crate::ops::builtin::{Builtin, Widening};
use crate::ops::job::Job;
use crate::permute::Permute;
use crate::reduce::Reduce;
use crate::scan::shape::ScanRules;
use crate::scan::{Along, Scan};
use crate::sort::lists::position_type;
use crate::sort::{Sort, Sorted, Within};

/// Its *lists* are each member of the sorted keys, and then any order. There is at least one key.
pub struct Runs<'a>(pub &'a Wanted<'a>);

impl<'a> Runs<'a> {
    pub fn lists(&self) -> impl Iterator<Item = Output> {
        let count = self.0.count();
        let order = if self.0.has(Extra::Index) { DType::I64 } else { position_type(count) };
        let dtypes = self.0.x.iter().map(|member| member.dtype).chain(self.0.needs_order().then_some(order));
        dtypes.map(move |dtype| Output::list(dtype, count))
    }

    /// The sort that writes the lists.
    pub fn sort(&self) -> Sort<'a> {
        let (Wanted { name, x, times, .. }, within) = (self.0, Within::Flat);
        let gives = if self.0.needs_order() { Sorted::KeysAndIndices } else { Sorted::Items(Vec::new()) };
        Sort { keys: x.clone(), times: *times, within, descending: false, gives, name }
    }

    /// It writes the keys, any index, the counts and the size.
    pub fn compaction<'l>(&self, lists: &[Array<'l>]) -> Result<Compact<'l>> {
        let (members, has_index) = (self.0.x.len(), self.0.has(Extra::Index));
        let moved = lists[..members + usize::from(has_index)].iter().cloned().collect();
        Ok(Compact::new(changes(&lists[..members], Equality::Ties)?, Kept::Runs(moved)))
    }

    pub fn write(&self, composer: &mut impl Composer, lists: &[Array], sinks: &[Array]) -> Result<()> {
        let (wanted, members, count) = (self.0, self.0.x.len(), self.0.count());
        composer.scoped(|composer| {
            // Without run lengths the CPU keeps each run's last key, and any nonzero byte is an equal bool.
            let has_bools = wanted.x.iter().any(|member| member.dtype == DType::Bool);
            let has_lengths = wanted.needs_firsts() || has_bools || sinks[0].device != Device::Cpu;
            let room = Output::list(DType::I64, if has_lengths { sinks[0].count() } else { 0 });
            let counts = wanted.sink(sinks, Extra::Counts).map_or_else(|| composer.temporary(&room), Ok)?;
            let others = wanted.sink(sinks, Extra::Index).into_iter().chain([counts, sinks[sinks.len() - 1].clone()]);
            composer.run_part(&self.compaction(lists)?, sinks[..members].iter().cloned().chain(others).collect())
        })?;

        let Some(inverse) = wanted.sink(sinks, Extra::Inverse) else { return Ok(()) };
        let numbers = composer.temporary(&Output::list(DType::I64, count))?;
        let changes = changes(&lists[..members], Equality::Ties)?;
        let job = Job::new(Builtin::Sum.operator(DType::Bool, Widening::NumPy)?, changes);
        composer.run_part(&Reduce::fill(inverse.device, DType::I64, 1, 0)?, numbers.rows(0..1).into())?;
        composer
            .run_part(&Scan { job, along: Along::Flat, rules: ScanRules::default() }, numbers.rows(1..count).into())?;
        composer.run_part(&Permute::scatter(&numbers, &lists[members], count, 1), inverse.simplified().into())
    }
}
