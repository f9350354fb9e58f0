//! Histograms of points, as NumPy's `histogramdd`: each axis has bins of its own, and a point's bin is their C order.
//!
//! ```text
//! point (0.5, 7)    edges [0 1 2] and [0 5 10 15]    bins 0 and 1    bin 0 * 3 + 1 of the grid
//! ```
//!
//! Both back ends find that bin as they count.

use std::sync::Arc;

use super::bins::{Bins, bins_between, check_bin_count};
use super::checks::Tally;
use super::counting::Counting;
use super::make_bins::check_edges;
use super::{cpu, gpu};
use crate::backend::gpu::plan::Plan;
use crate::backend::primitive::{Composer, Host, Inputs, Output, Outputs, Primitive, Sinks};
use crate::backend::queue::Queue;
use crate::base::array::{Array, Arrays};
use crate::base::device::Device;
use crate::base::dtype::{DType, Kind};
use crate::base::error::{Result, ensure};
use crate::base::layout::count_of;
use crate::expression::tracer::Tracer;
use crate::ops::builtin::{Builtin, Widening};
use crate::ops::job::Job;
use crate::permute::shape_of;
use crate::reduce::Reduce;
use crate::reduce::each::Each;
use crate::source::axes::{Axes, Batches};
use crate::source::items::Source;

/// It has an output for each array of weights, or else one of counts.
pub struct GridHistogram<'a> {
    /// For each axis, a list of that coordinate of each point.
    pub points: Arrays<'a>,
    /// For each axis, bins that have edges.
    pub axes: Vec<Bins<'a>>,
    pub weights: Vec<Array<'a>>,
    /// Whether each bin is divided by its volume and by the total.
    pub density: bool,
    /// Whether a call checks the edges first, and so learns their spacing. On a GPU that waits.
    pub wants_check: bool,
}

impl<'a> GridHistogram<'a> {
    pub const MAX_AXES: usize = 16;

    fn tally(&self) -> Tally<'a> {
        let (samples, weights) = (self.points[0].clone().into(), self.weights.clone());
        Tally { samples, weights, axes: Axes::ALL, density: self.density, is_bincount: false }
    }

    /// Checks the points and the weights, and gives the outputs for so many bins on each axis. A caller who has yet to
    /// make the bins calls this first.
    pub fn outputs_for(&self, device: Device, shape: &[usize]) -> Result<Outputs> {
        let (rank, given, points) = (self.points.len(), shape.len(), shape_of("sample", &self.points)?);
        ensure!(rank <= Self::MAX_AXES, Value, "a point may have at most {} coordinates, not {rank}", Self::MAX_AXES);
        ensure!(given == rank, Value, "a point has {rank} coordinates, but there are bins for {given}");
        ensure!(points.0.len() == 1, Value, "each array of sample must have one axis, but their shape is {points}");
        for dtype in self.points.iter().map(|list| list.dtype) {
            ensure!(dtype.kind() != Kind::Complex, Type, "samples must be real, not {dtype}");
        }
        for own in self.weights.iter().map(|weights| weights.layout.shape()) {
            ensure!(own == points, Value, "there must be a weight for each point, {points}, not {own}");
        }
        check_bin_count(count_of(shape.iter().copied()))?;
        let flat = self.tally().outputs(device, shape.iter().product())?;
        Ok(flat.into_iter().map(|output| Output { shape: shape.into(), ..output }).collect())
    }

    fn edges(&self) -> impl Iterator<Item = &Array<'_>> {
        self.axes.iter().map(|bins| bins.edges().expect("each axis has edges"))
    }

    /// Has `count` write the sinks, or the totals of their densities.
    fn compose<C: Composer>(
        &self,
        composer: &mut C,
        Sinks(sinks): Sinks,
        count: impl FnOnce(&mut C, Vec<Counting>) -> Result<()>,
    ) -> Result<()> {
        let (tally, shape, bins) = (self.tally(), sinks[0].layout.shape(), &Bins::Integers(sinks[0].count()));
        let (mut samples, mut countings) = (Source::new(self.points.clone()), Vec::new());
        samples.simplify();
        for (weights, sink) in tally.each_weights().zip(&*sinks) {
            let total = tally.total_type(weights);
            let results = if self.density { composer.temporary(&Output::new(total, &shape.0))? } else { sink.clone() };
            let (samples, weights, grid) = (samples.clone(), weights.map(Array::simplified), &self.axes[..]);
            let (sample, batches) = (samples.dtypes()[0], Batches { outer: 1, len: samples.count(), inner: 1 });
            let results = results.simplified();
            countings.push(Counting { samples, sample, weights, results, batches, bins, grid, total, density: false });
        }
        let totals = Vec::from_iter(countings.iter().map(|counting| counting.results.clone()));
        composer.scoped(|composer| count(composer, countings))?;
        let mut densities = totals.iter().zip(&*sinks).filter(|_| self.density);
        densities.try_for_each(|(totals, sink)| self.write_density(composer, totals, sink))
    }

    /// Divides by each width in turn and then by the sum, as NumPy does.
    fn write_density(&self, composer: &mut impl Composer, totals: &Array, sink: &Array) -> Result<()> {
        let (shape, sum) = (sink.layout.shape().0, composer.temporary(&Output::new(totals.dtype, &[]))?);
        let job = Job::new(Builtin::Sum.operator(totals.dtype, Widening::None)?, totals.clone().into());
        composer.run_part(&Reduce { job, axes: Axes::ALL }, sum.clone().into())?;
        let mut list = totals.clone();
        if list.layout.0.is_empty() {
            list.insert_axis(0, 1);
        }
        let mut arrays = vec![list.reshaped(&shape).expect("there is a total for each bin"), across(sum, &shape, None)];
        for (axis, edges) in self.edges().enumerate() {
            arrays.extend([0, 1].map(|side| across(edges.rows(side..side + shape[axis]), &shape, Some(axis))));
        }

        let mut source = Source::new(arrays.into_iter().collect());
        let (mut tracer, dtype) = (Tracer::for_map(&source.dtypes()), totals.dtype.promote(DType::F64));
        let members = tracer.arguments().to_vec();
        let mut density = tracer.cast(members[0].into(), dtype)?;
        for sides in members[2..].chunks(2) {
            // Integers subtract as u64, which holds every width.
            let own = if sides[0].dtype().is_exact() { DType::U64 } else { sides[0].dtype() };
            let sides = [tracer.cast(sides[1].into(), own)?.into(), tracer.cast(sides[0].into(), own)?.into()];
            let width = tracer.apply("subtract", &sides)?;
            density = tracer.apply("divide", &[density.into(), width.into()])?;
        }
        let density = tracer.apply("divide", &[density.into(), members[1].into()])?;
        source.map(Arc::new(tracer.finish_map(&[density.into()])?))?;
        composer.run_part(&Each { source, dtype }, sink.clone().into())
    }
}

/// A list along one `axis` of `shape`, or a single number, repeated along the others.
fn across<'a>(mut array: Array<'a>, shape: &[usize], axis: Option<usize>) -> Array<'a> {
    (0..shape.len()).filter(|&other| Some(other) != axis).for_each(|other| array.insert_axis(other, shape[other]));
    array
}

impl Primitive for GridHistogram<'_> {
    fn outputs(&self, device: Device) -> Result<Outputs> {
        self.outputs_for(device, &self.edges().map(bins_between).collect::<Result<Vec<_>>>()?)
    }

    fn inputs(&self) -> Inputs<'_> {
        let (points, weights) = (self.points.iter().map(|it| ("sample", &**it)), self.weights.iter());
        points.chain(weights.map(|it| ("weights", &**it))).chain(self.edges().map(|it| ("bins", &**it))).collect()
    }

    fn validate(&mut self, queue: &Queue) -> Result<()> {
        for bins in self.axes.iter_mut().filter(|_| self.wants_check) {
            if let Bins::Edges(edges, spacing) = bins {
                *spacing = check_edges(queue, edges)?;
            }
        }
        Ok(())
    }

    fn cpu(&self, sinks: Sinks) -> Result<()> {
        self.compose(&mut Host::default(), sinks, |_, countings| cpu::histograms(&countings, false))
    }

    fn gpu(&self, plan: &mut Plan, sinks: Sinks) -> Result<()> {
        self.compose(plan, sinks, |plan, countings| {
            let countings = Vec::from_iter(countings.into_iter().map(|it| Counting { sample: DType::U32, ..it }));
            gpu::histograms(plan, &countings, None)
        })
    }
}
