//! Launches `unique/hash.cuh`. The host waits to size the table from a sample, and again to learn that the keys fit.

use std::sync::Arc;

use super::wanted::{Extra, Wanted};
use crate::backend::gpu::access::Access;
use crate::backend::gpu::fields::Fields;
use crate::backend::gpu::kernel::{Entry, Kernel, Template};
use crate::backend::gpu::plan::Plan;
use crate::backend::gpu::queue::GpuQueue;
use crate::backend::gpu::tuning::HashTuning;
use crate::backend::held::Held;
use crate::backend::primitive::{Composer, Output};
use crate::backend::queue::Queue;
use crate::base::array::{Array, Arrays};
use crate::base::dtype::{DType, Kind};
use crate::base::error::Result;
use crate::base::number::Scalar;
use crate::base::record::Record;
use crate::expression::tracer::{Operand, Tracer};
use crate::histogram::Histogram;
use crate::permute::reorder;
use crate::sort::coding::Coding;
use crate::sort::{Sort, Sorted, Within};
use crate::source::items::Source;

static ENTER: Template = Template { header: "unique/hash", name: "EnterKeys" };
static NUMBER: Template = Template { header: "unique/hash", name: "NumberKeys" };
/// The items of a thread of `invert`.
const INVERTED: usize = 8;
/// A position has 32 bits, and one value stands for none.
const MOST_KEYS: usize = u32::MAX as usize - 1;

/// Each key as one word, which is equal for keys that tie.
fn words<'a>(wanted: &Wanted<'a>) -> Result<Source<'a>> {
    let as_bits = |member: &Array<'a>| if member.dtype == DType::Bool { member.clone() } else { member.as_bits() };
    let mut source = Source::new(wanted.x.iter().map(|member| as_bits(member).simplified()).collect());
    if matches!(&wanted.x[..], [only] if only.dtype.is_exact()) {
        return Ok(source);
    }
    let (mut tracer, mut word) = (Tracer::for_map(&source.dtypes()), None);
    let number = |value: u64| Operand::Weak(Scalar::Int(value.into()));
    for (symbol, member) in tracer.arguments().to_vec().into_iter().zip(&*wanted.x) {
        let mut bits = Operand::from(tracer.cast(symbol.into(), DType::U64)?);
        let mut apply = |name, operands: &[Operand]| tracer.apply(name, operands).map(Operand::from);
        if member.dtype.kind() == Kind::Float {
            let Coding { sign, infinity, .. } = Coding::new(member.dtype, false, false);
            let size = apply("bitwise_and", &[bits, number(sign - 1)])?;
            let (is_nan, is_zero) = (apply("greater", &[size, number(infinity)])?, apply("equal", &[size, number(0)])?);
            bits = apply("where", &[is_zero, size, bits])?;
            bits = apply("where", &[is_nan, number(sign - 1), bits])?;
        }
        if let Some(earlier) = word {
            let shifted = apply("left_shift", &[earlier, number(8 * member.dtype.size() as u64)])?;
            bits = apply("bitwise_or", &[shifted, bits])?;
        }
        word = Some(bits);
    }
    source.map(Arc::new(tracer.finish_map(word.as_slice())?)).map(|()| source)
}

/// A `wf::KeyTable`, and the slot of each item if an extra needs that.
pub struct HashTable {
    capacity: usize,
    /// The words, the first positions, and then the count of keys.
    lists: [Array<'static>; 3],
    slots: Option<Array<'static>>,
    pub distinct: usize,
    _memory: Held,
}

impl HashTable {
    /// There is none if a sort is the better way. It waits.
    pub fn new(queue: &GpuQueue, wanted: &Wanted) -> Result<Option<Self>> {
        let tuning = &queue.card().tuning.hash;
        let (count, bytes) = (wanted.count(), wanted.x.iter().map(|member| member.dtype.size()).sum::<usize>());
        let is_real = wanted.x.iter().all(|member| member.dtype.kind() != Kind::Complex);
        if !is_real || bytes > 8 || !(tuning.least_keys..=MOST_KEYS).contains(&count) {
            return Ok(None);
        }
        let words = words(wanted)?;
        let fill = |capacity, is_sample| Self::fill(queue, wanted, &words, capacity, is_sample);

        // Among so many draws from `d` even keys, about `draws² / 2d` repeat an earlier one.
        // A long search counts as more keys than were drawn.
        let met = fill(4 * tuning.samples, true)?.distinct.min(tuning.samples);
        let estimate = met + met * met / (2 * (tuning.samples - met) + 1);
        let most = tuning.most_slots[usize::from(wanted.needs_order())].min(count / 2);
        // Skewed keys are more than they seem, so a table that overflows is followed by a larger one.
        let mut capacities = vec![tuning.sparse_slots.min(most), (3 * estimate).max(count / 32).min(most), most];
        capacities.dedup();
        for capacity in capacities.into_iter().filter(|&capacity| 2 * estimate <= capacity) {
            let table = fill(capacity, false)?;
            if table.distinct <= table.most_keys() {
                return Ok(Some(table));
            }
        }
        Ok(None)
    }

    fn most_keys(&self) -> usize {
        self.capacity / 8 * 5
    }

    /// Enters a sample of the keys in a new table, and then all of them unless it `is_sample`.
    fn fill(queue: &GpuQueue, wanted: &Wanted, words: &Source, capacity: usize, is_sample: bool) -> Result<Self> {
        let (count, mut memory) = (wanted.count(), Held::default());
        let mut list = |dtype, len| memory.temporary(&Queue::Gpu(*queue), &Output::list(dtype, len));
        let lists = [list(DType::U64, capacity + 1)?, list(DType::U32, capacity + 1)?, list(DType::U64, 1)?];
        let notes_slots = wanted.has(Extra::Inverse) || wanted.has(Extra::Counts);
        let slots = (notes_slots && !is_sample).then(|| list(DType::U32, count)).transpose()?;
        let table = Self { capacity, lists, slots, distinct: 0, _memory: memory };

        let steps = |plan: &mut Plan| {
            for (list, byte) in table.lists.iter().zip([0xff, 0xff, 0]) {
                plan.fill(list.address, byte, list.count() * list.dtype.size());
            }
            let HashTuning { block, samples, .. } = plan.tuning().hash;
            let [sample, enter] = ["sample", "enter"].map(|name| Entry::new(name, block.threads, block.resident));
            let runs = if is_sample { 0 } else { count.div_ceil(block.items) };
            plan.launch_each(&ENTER, &[(sample, sample.cover(samples)?), (enter, enter.cover(runs)?)], &|kernel| {
                kernel.constant("THREADS", block.threads).constant("RUN", block.items);
                kernel.constant("FINDS_FIRST", wanted.needs_firsts()).constant("NOTES_SLOTS", notes_slots);
                words.describe(kernel, "words", (Record::of(DType::U64), DType::U64.cpp()), false);
                table.describe(kernel).number("count", count).number("most_keys", table.most_keys());
                kernel.address("entered", table.lists[2].address).address("slots", table.slots_address());
            })
        };
        // SAFETY: the steps read the borrowed keys, and write the table's own lists, which are freed in stream order.
        unsafe { Plan::run_steps(&queue.managed(), steps)? };
        Ok(Self { distinct: queue.download::<u64>(&table.lists[2])?[0] as usize, ..table })
    }

    fn slots_address(&self) -> usize {
        self.slots.as_ref().map_or(0, |slots| slots.address)
    }

    fn describe<'k>(&self, kernel: &'k mut Kernel) -> &'k mut Kernel {
        kernel.number("table.capacity", self.capacity).address("table.words", self.lists[0].address);
        kernel.address("table.firsts", self.lists[1].address)
    }

    /// The sinks have a row for each distinct key.
    pub fn write(&self, plan: &mut Plan, wanted: &Wanted, sinks: &[Array]) -> Result<()> {
        let (Wanted { name, x, times, .. }, &Self { capacity, distinct, .. }) = (wanted, self);
        assert!(sinks[0].count() == distinct);
        let [taken, positions, sorted] = [(); 3].map(|()| plan.temporary(&Output::list(DType::U32, distinct)));
        let (taken, positions, sorted, listed) = (taken?, positions?, sorted?, plan.reserve(1, 4));
        plan.fill(listed, 0, 4);
        let counted = self.slots.as_ref().filter(|_| wanted.has(Extra::Counts));
        let tallies = plan.temporary(&Output::list(DType::I64, if counted.is_some() { capacity + 1 } else { 0 }))?;
        if let Some(slots) = counted {
            plan.run_part(&Histogram::of_integers(slots.clone(), capacity + 1), tallies.clone().into())?;
        }

        let [list, number, invert] = ["list", "number", "invert"].map(|name| Entry::new(name, 256, 1));
        let kernels = plan.kernels(&NUMBER, &[list, number, invert], &|kernel| {
            kernel.constant("RUN", INVERTED).constant("HAS_INDEX", wanted.has(Extra::Index));
            kernel.constant("HAS_COUNTS", counted.is_some());
            for (member, extra) in [("index", Extra::Index), ("counts", Extra::Counts), ("inverse", Extra::Inverse)] {
                // An extra that is not wanted is never written.
                let sink = [wanted.sink(sinks, extra).unwrap_or(tallies.clone()).simplified()];
                Fields::new(&sink, Record::of(DType::I64), Access::for_items).describe(kernel, member, "wf::i64");
            }
            self.describe(kernel).number("count", wanted.count()).number("distinct", distinct);
            kernel.address("slots", self.slots_address()).address("tallies", tallies.address).address("listed", listed);
            kernel.address("taken", taken.address).address("positions", positions.address);
            kernel.address("sorted", sorted.address);
        })?;
        plan.launch(kernels, 0, list.cover(capacity + 1)?);

        let keys = x.iter().map(|it| plan.temporary(&Output::list(it.dtype, distinct))).collect::<Result<Arrays>>()?;
        x.iter().zip(&*keys).try_for_each(|pair| reorder(plan, pair, None, &positions, false))?;
        let gives = Sorted::Items(vec![taken]);
        let sort = Sort { keys, times: *times, within: Within::Flat, descending: false, gives, name };
        plan.run_part(&sort, sinks[..x.len()].iter().cloned().chain([sorted]).collect())?;

        let inverted = if wanted.has(Extra::Inverse) { wanted.count().div_ceil(INVERTED) } else { 0 };
        plan.launch(kernels, 1, number.cover(distinct)?);
        plan.launch(kernels, 2, invert.cover(inverted)?);
        Ok(())
    }
}
