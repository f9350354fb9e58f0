//! The distinct keys, in the order of a sort, with all NaNs as one and both zeros as one. Each is its first occurrence.
//!
//! ```text
//! x [7 3 7 7]    keys [3 7]    index [1 0]    inverse [1 0 1 1]    counts [1 3]
//! ```
//!
//! The keys are sorted, and their runs found (`runs.rs`). Where few are distinct, they go in a hash table instead, and
//! only those are sorted (`cpu.rs`, `gpu.rs`). A call that must count its results keeps either for writing them. A GPU
//! must be waited for to learn that the keys are few, so there a call with a given size always sorts.

mod cpu;
mod gpu;
mod runs;
mod wanted;

use self::cpu::Dictionary;
use self::gpu::HashTable;
use self::runs::Runs;
pub use self::wanted::Extra;
use self::wanted::Wanted;
use crate::backend::gpu::plan::Plan;
use crate::backend::held::Held;
use crate::backend::primitive::{Bounded, Composer, Host, Inputs, Output, Outputs, Primitive, Sinks};
use crate::backend::queue::{Queue, Wait};
use crate::base::array::Arrays;
use crate::base::device::Device;
use crate::base::dtype::DType;
use crate::base::error::{Result, ensure};
use crate::permute::shape_of;
use crate::sizing::write_size;

/// The most members of a key. Those of two neighbours make one record, and complex numbers take 16 bytes.
const MAX_MEMBERS: usize = 16;

/// Its outputs are each member of the keys, and then the extras in their order.
pub struct Unique<'a> {
    wanted: Wanted<'a>,
    /// What counting the results has left.
    found: Option<Found>,
}

#[expect(clippy::large_enum_variant, reason = "a call makes one")]
enum Found {
    Hashed(Dictionary),
    HashedOnGpu(HashTable),
    Sorted { lists: Arrays<'static>, _memory: Held },
}

impl<'a> Unique<'a> {
    /// `x` is flattened. `times` has a bit for each of its members that holds NumPy's times, and `name` is the caller's
    /// word for it.
    pub fn new(name: &'static str, x: Arrays<'a>, times: u64, extras: &[Extra]) -> Self {
        let ties_may_differ = x.iter().any(|member| !member.dtype.is_exact());
        Self { wanted: Wanted { name, x, times, extras: extras.into(), ties_may_differ }, found: None }
    }

    fn by_sorting(&self, composer: &mut impl Composer, Sinks(sinks): Sinks) -> Result<()> {
        let runs = Runs(&self.wanted);
        if self.wanted.count() == 0 {
            return write_size(composer, &sinks[sinks.len() - 1], 0);
        }
        if let Some(Found::Sorted { lists, .. }) = &self.found {
            return runs.write(composer, lists, &sinks);
        }
        let lists = runs.lists().map(|list| composer.temporary(&list)).collect::<Result<Arrays>>()?;
        composer.run_part(&runs.sort(), lists.clone())?;
        runs.write(composer, &lists, &sinks)
    }
}

impl Primitive for Unique<'_> {
    fn outputs(&self, _: Device) -> Result<Outputs> {
        let Wanted { name, x, extras, .. } = &self.wanted;
        ensure!(x.len() <= MAX_MEMBERS, Value, "{name} may be at most {MAX_MEMBERS} arrays, not {}", x.len());
        ensure!((1..extras.len()).all(|at| !extras[..at].contains(&extras[at])), Value, "a result is asked for twice");
        let (shape, list) = (shape_of(name, x)?, |dtype| Output::new(dtype, &[x[0].count()]).bounded_along(0));
        let extras = extras.iter().map(|extra| match extra {
            Extra::Inverse => Output::new(DType::I64, &shape.0),
            Extra::Index | Extra::Counts => Output { holds_lengths: true, ..list(DType::I64) },
        });
        Ok(x.iter().map(|member| list(member.dtype)).chain(extras).collect())
    }

    fn inputs(&self) -> Inputs<'_> {
        self.wanted.x.iter().map(|member| (self.wanted.name, &**member)).collect()
    }

    fn cpu(&self, sinks: Sinks) -> Result<()> {
        let fresh = if self.found.is_none() { Dictionary::new(&self.wanted)?.map(Found::Hashed) } else { None };
        match self.found.as_ref().or(fresh.as_ref()) {
            Some(Found::Hashed(dictionary)) => dictionary.write(&self.wanted, &sinks.0),
            _ => self.by_sorting(&mut Host::default(), sinks),
        }
    }

    fn gpu(&self, plan: &mut Plan, sinks: Sinks) -> Result<()> {
        let Some(Found::HashedOnGpu(table)) = &self.found else { return self.by_sorting(plan, sinks) };
        table.write(plan, &self.wanted, &sinks.0)?;
        write_size(plan, &sinks.0[sinks.0.len() - 1], table.distinct)
    }
}

impl Bounded for Unique<'_> {
    fn wait(&self) -> Option<Wait<'static>> {
        Some(Wait { what: &"counting the distinct keys", cure: "give a size" })
    }

    fn estimate(&mut self, queue: &Queue, _: bool) -> Result<usize> {
        if self.wanted.count() == 0 {
            return Ok(0);
        }
        let hashed = match queue.gpu() {
            None => Dictionary::new(&self.wanted)?.map(|it| (it.len(), Found::Hashed(it))),
            Some(on_card) => HashTable::new(on_card, &self.wanted)?.map(|it| (it.distinct, Found::HashedOnGpu(it))),
        };
        if let Some((count, found)) = hashed {
            self.found = Some(found);
            return Ok(count);
        }
        // A read of the keys costs far less than the order that it may spare the sort. A GPU would have to wait for it.
        if queue.gpu().is_none() && !self.wanted.has(Extra::Index) && !self.wanted.has(Extra::Inverse) {
            self.wanted.ties_may_differ = cpu::ties_may_differ(&self.wanted.x)?;
        }
        let (runs, mut memory) = (Runs(&self.wanted), Held::default());
        let lists = runs.lists().map(|list| memory.temporary(queue, &list)).collect::<Result<Arrays>>()?;
        queue.managed().run_part(&runs.sort(), lists.clone())?;
        let count = runs.compaction(&lists)?.estimate(queue, true)?;
        self.found = Some(Found::Sorted { lists, _memory: memory });
        Ok(count)
    }
}
