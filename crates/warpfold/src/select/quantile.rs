//! Exact quantiles. Each of a few takes its own read of the items, and more share one sort.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::job::{Goal, Job, Parts, Rule};
use super::lists::{Listed, check_items, dense, run};
use crate::backend::gpu::plan::Plan;
use crate::backend::primitive::{Composer, Host, Inputs, Output, Outputs, Primitive, Sinks};
use crate::backend::queue::{Queue, Wait};
use crate::base::array::Array;
use crate::base::device::Device;
use crate::base::dtype::DType;
use crate::base::error::{Result, ensure};
use crate::base::layout::{MAX_RANK, Shape};
use crate::base::raw_array::memory_rank;
use crate::expression::tracer::{Operand, Tracer};
use crate::ops::builtin::{Builtin, Widening};
use crate::reduce::Reduce;
use crate::segments::formats::Segments;
use crate::sort::coding::Coding;
use crate::sort::{Sort, Sorted, Within};
use crate::source::axes::Axes;
use crate::source::items::Source;

/// The most quantiles that are selected from parts of this mean length. A sort takes less time than more reads would.
fn most_selected(device: Device, len: usize) -> usize {
    match len {
        _ if device != Device::Cpu => 3,
        // One sorting network selects from many tiny rows at once.
        0..=32 => 16,
        // A selection from a short part costs much of a sort.
        33..=2048 => 2,
        2049..=65_536 => 4,
        _ => 10,
    }
}

pub struct Quantiles<'a> {
    pub x: Array<'a>,
    pub q: Vec<f64>,
    /// Whether the results have a first axis for `q`. Otherwise there is one quantile.
    pub is_list: bool,
    pub rule: Rule,
    /// With segments, these are not used.
    pub axes: Axes,
    pub segments: Option<Segments<'a>>,
    /// Whether to refuse an empty segment, where the results' type has no NaN. On a GPU that waits.
    pub wants_check: bool,
    /// Whether to give what a gradient needs instead, with a last axis of 2: the share of the two items that decide
    /// each result, and then their positions, or -1. Those count through `x` in C order, with the reduced axes last.
    pub gives_neighbours: bool,
}

impl Quantiles<'_> {
    fn needs_items(&self) -> bool {
        self.rule.method.keeps_type() && self.x.dtype.is_exact() && !self.q.is_empty()
    }

    fn no_answer(&self) -> String {
        format!(
            "the method {} has no answer for no items of {}, which has no NaN",
            self.rule.method.name(),
            self.x.dtype
        )
    }

    fn rows(&self, composer: &mut impl Composer, count: usize) -> Result<Listed<'_>> {
        let (mut x, all) = (self.x.clone(), 0..self.x.layout.0.len());
        let (mut reduced, kept): (SmallVec<[usize; 4]>, SmallVec<_>) = all.partition(|&axis| self.axes.contains(axis));
        // Values are the same in any order, so the items need no copy if some order makes them dense.
        if !self.gives_neighbours {
            reduced.sort_by_key(|&axis| std::cmp::Reverse(memory_rank(x.layout.0[axis])));
            for &axis in reduced.iter().filter(|&&axis| self.x.layout.0[axis].stride < 0) {
                x.reverse(axis);
            }
        }
        x.permute(kept.iter().chain(&reduced));
        Ok(Listed { items: dense(composer, &x)?, parts: Parts::Rows { count, len: x.count() / count }, order: None })
    }

    /// A sorted copy of the items, unless they are of ranges.
    fn sorted(&self, composer: &mut impl Composer, list: &Listed) -> Result<Option<Array<'static>>> {
        let (shape, within) = match (&list.parts, &self.segments) {
            (&Parts::Rows { count, len }, _) => (vec![count, len], Within::Axis(1)),
            (_, Some(Segments::Offsets(offsets) | Segments::Shuffled { offsets, .. })) => {
                (vec![list.items.count()], Within::Segments(offsets.clone()))
            }
            _ => return Ok(None),
        };
        let sorted = composer.temporary(&Output::list(self.x.dtype, list.items.count()))?;
        let [keys, sink] = [&list.items, &sorted].map(|it| it.reshaped(&shape).expect("the shape holds the items"));
        let sort = Sort {
            keys: keys.into(),
            times: 0,
            within,
            descending: false,
            gives: Sorted::Items(Vec::new()),
            name: "x",
        };
        composer.run_part(&sort, sink.into()).map(|()| Some(sorted))
    }

    fn compose(&self, composer: &mut impl Composer, Sinks(sinks): Sinks) -> Result<()> {
        let list = match &self.segments {
            Some(segments) => Listed::new(composer, &self.x, segments)?,
            None => self.rows(composer, sinks[0].count() / self.q.len() / sinks.len())?,
        };
        let most = most_selected(self.x.device, list.items.count() / list.parts.count().max(1));
        let should_sort = self.q.len() > most && !self.gives_neighbours && self.x.count() > 0;
        let sorted = if should_sort { self.sorted(composer, &list)? } else { None };
        let (are_sorted, together) = (sorted.is_some(), if sorted.is_some() { self.q.len() } else { 1 });
        let (items, coding) = (sorted.unwrap_or(list.items), Coding::new(self.x.dtype, false, false));
        self.q.chunks(together).enumerate().try_for_each(|(first, q)| {
            let (items, parts, order) = (items.clone(), list.parts.clone(), list.order.clone());
            let (values, indices) = (sinks[0].simplified(), sinks.get(1).map(Array::simplified));
            let goal = Goal::Quantiles { q, first, rule: self.rule, are_sorted };
            run(composer, &Job { items, coding, parts, is_absolute: true, order, goal, values, indices })
        })
    }

    /// Refuses the first empty segment.
    fn check_filled(&self, queue: &Queue, segments: &Segments) -> Result<()> {
        queue.ensure_may(Wait { what: &"looking for an empty segment", cure: "pass check=False" })?;
        let bounds = match segments {
            Segments::Ranges(ranges) => [ranges.begins().clone(), ranges.ends().clone()],
            _ => [0, 1].map(|first| segments.first_list().rows(first..first + segments.count())),
        };
        let mut source = Source::new(bounds.iter().cloned().collect());
        let mut tracer = Tracer::for_map(&source.dtypes());
        let sides = Vec::from_iter(tracer.arguments().iter().map(|&symbol| Operand::from(symbol)));
        let is_empty = tracer.apply("equal", &sides)?;
        source.map(Arc::new(tracer.finish_map(&[is_empty.into()])?))?;
        let job = crate::ops::job::Job::new(Builtin::ArgMax.operator(DType::Bool, Widening::None)?, source);
        let first = queue.run_to_host(&mut Reduce { job, axes: Axes::ALL })?[0] as usize;
        let is_filled = queue.fetch_integer(&bounds[0], first)? != queue.fetch_integer(&bounds[1], first)?;
        ensure!(is_filled, Value, "segment {first} is empty, and {}", self.no_answer());
        Ok(())
    }
}

impl Primitive for Quantiles<'_> {
    fn outputs(&self, _: Device) -> Result<Outputs> {
        let (dtype, input) = (self.x.dtype, self.x.layout.shape());
        check_items(&self.x, self.segments.as_ref(), "quantiles")?;
        assert!(self.is_list || self.q.len() == 1);
        for q in &self.q {
            ensure!((0.0..=1.0).contains(q), Value, "a quantile must be from 0 to 1, not {q}");
        }
        let mut shape = match &self.segments {
            Some(segments) => Shape(smallvec![segments.count()]),
            None => self.axes.result_shape(&input),
        };
        let lacks_items = self.segments.is_none() && self.axes.items_per_result(&input) == 0;
        ensure!(!(lacks_items && self.needs_items()), Value, "{}", self.no_answer());
        shape.0.insert_many(0, self.is_list.then_some(self.q.len()));
        shape.0.extend(self.gives_neighbours.then_some(2));
        ensure!(shape.0.len() <= MAX_RANK, Value, "the result would have more than {MAX_RANK} dimensions");
        if self.gives_neighbours {
            return Ok([DType::F64, DType::I64].iter().map(|&dtype| Output::new(dtype, &shape.0)).collect());
        }
        let keeps_type = self.rule.method.keeps_type() || !dtype.is_exact();
        let casts = !self.rule.method.keeps_type();
        Ok(smallvec![Output { casts, ..Output::new(if keeps_type { dtype } else { DType::F64 }, &shape.0) }])
    }

    fn inputs(&self) -> Inputs<'_> {
        [("x", &*self.x)].into_iter().chain(self.segments.iter().flat_map(Segments::lists)).collect()
    }

    fn validate(&mut self, queue: &Queue) -> Result<()> {
        self.segments.iter_mut().try_for_each(|segments| segments.validate(queue, self.x.count()))?;
        let checked = self.segments.as_ref().filter(|it| self.wants_check && self.needs_items() && it.count() > 0);
        checked.map_or(Ok(()), |segments| self.check_filled(queue, segments))
    }

    fn cpu(&self, sinks: Sinks) -> Result<()> {
        self.compose(&mut Host::default(), sinks)
    }

    fn gpu(&self, plan: &mut Plan, sinks: Sinks) -> Result<()> {
        self.compose(plan, sinks)
    }
}
