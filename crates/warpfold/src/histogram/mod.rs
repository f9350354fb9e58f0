//! Histograms: counts or weights of samples in bins, for a whole array or along axes.
//!
//! `checks.rs` checks a call, and `make_bins.rs` its bins. Both back ends privatise: each block or task counts in a
//! table of its own, which it adds to the totals at the end.

pub mod bins;
pub mod checks;
mod counting;
mod cpu;
mod gpu;
pub mod grid;
pub mod linspace;
pub mod make_bins;

use smallvec::SmallVec;

use self::bins::{Bins, Spacing, bins_between};
use self::checks::{Tally, sample_type};
use self::counting::Counting;
use self::linspace::Linspace;
use self::make_bins::check_edges;
use crate::backend::gpu::plan::Plan;
use crate::backend::primitive::{Composer, Host, Inputs, Output, Outputs, Primitive, Sinks};
use crate::backend::queue::Queue;
use crate::base::array::{Array, Arrays};
use crate::base::device::Device;
use crate::base::error::{Result, ensure};
use crate::base::layout::Axis;
use crate::base::raw_array::RawArray;
use crate::source::axes::{Axes, Order};

/// Writes a histogram for each position of the axes that `tally` keeps.
pub struct Histogram<'a> {
    pub tally: Tally<'a>,
    pub bins: Bins<'a>,
    /// The caller's word for the edges.
    pub edges_name: &'static str,
    /// Whether a call checks the edges first, and so learns their spacing. On a GPU that waits.
    pub wants_check: bool,
    /// Whether the results are zero already. The CPU then leaves alone the pages of bins that no sample reaches.
    pub is_cleared: bool,
}

impl<'a> Histogram<'a> {
    pub fn new(tally: Tally<'a>, bins: Bins<'a>) -> Self {
        Self { tally, bins, edges_name: "bins", wants_check: false, is_cleared: false }
    }

    /// How often each integer under `bins` is among the samples.
    pub(crate) fn of_integers(samples: Array<'a>, bins: usize) -> Self {
        let (samples, axes) = (samples.into(), Axes::ALL);
        Self::new(Tally { samples, weights: Vec::new(), axes, density: false, is_bincount: true }, Bins::Integers(bins))
    }

    /// A counting for each of the first `sinks`. Their samples are the same, in the same order.
    fn arranged<'s>(&'s self, sinks: &[Array<'s>]) -> Result<SmallVec<[Counting<'s>; 1]>> {
        self.tally.each_weights().zip(sinks).map(|(weights, sink)| self.counting(weights, sink)).collect()
    }

    /// If there is a `line`, the bins' edges are yet to be written from it.
    fn launch(&self, plan: &mut Plan, sinks: &[Array], line: Option<&Linspace>) -> Result<()> {
        gpu::histograms(plan, &self.arranged(sinks)?, line)
    }

    fn counting<'s>(&'s self, weights: Option<&Array<'s>>, sink: &Array<'s>) -> Result<Counting<'s>> {
        let (Tally { samples, axes, density, .. }, total) = (&self.tally, self.tally.total_type(weights));
        let (sample, mut samples, mut results) = (sample_type(samples)?, samples.clone(), Arrays::from(sink.clone()));
        // The weights move with the samples, and the first bin stands for all.
        let bin_axis = results[0].layout.0.len() - 1;
        let bins: Axis = results[0].layout.0[bin_axis];
        results[0] = results[0].slice(bin_axis, 0..1);
        results[0].permute(&SmallVec::<[usize; 4]>::from_iter(0..bin_axis));
        samples.arrays.extend(weights.cloned());
        let batches = axes.arrange(&mut samples, &mut results, Order::Free);
        let weights = samples.arrays.get(self.tally.samples.arrays.len()).cloned();
        samples.arrays = samples.arrays[..self.tally.samples.arrays.len()].iter().cloned().collect();
        let layout = results[0].layout.0.iter().copied().chain([bins]).collect();
        // SAFETY: these are the sink's own axes, with that of the bins put back.
        let results = unsafe { Array::new(RawArray { layout, ..*results[0] }) }.simplified();
        Ok(Counting {
            samples,
            sample,
            weights,
            results,
            batches,
            bins: &self.bins,
            grid: &[],
            total,
            density: *density,
        })
    }
}

impl Primitive for Histogram<'_> {
    fn outputs(&self, device: Device) -> Result<Outputs> {
        ensure!(self.tally.is_bincount == self.bins.edges().is_none(), Value, "only bincount has bins with no edges");
        let bins = self.bins.edges().map_or_else(|| Ok(self.bins.count()), bins_between)?;
        self.tally.outputs(device, bins)
    }

    fn inputs(&self) -> Inputs<'_> {
        self.tally.inputs().into_iter().chain(self.bins.edges().map(|edges| (self.edges_name, &**edges))).collect()
    }

    fn validate(&mut self, queue: &Queue) -> Result<()> {
        if let (Bins::Edges(edges, spacing), true) = (&mut self.bins, self.wants_check) {
            *spacing = check_edges(queue, edges)?;
        }
        Ok(())
    }

    fn cpu(&self, sinks: Sinks) -> Result<()> {
        cpu::histograms(&self.arranged(&sinks.0)?, self.is_cleared)
    }

    fn gpu(&self, plan: &mut Plan, sinks: Sinks) -> Result<()> {
        self.launch(plan, &sinks.0, None)
    }
}

/// A histogram of even bins.
pub struct EvenHistogram<'a> {
    pub tally: Tally<'a>,
    pub line: Linspace,
    /// Whether the edges are a last output.
    pub gives_edges: bool,
}

impl<'a> EvenHistogram<'a> {
    /// The sink of the edges, or else a temporary.
    fn edges<'s>(&self, composer: &mut impl Composer, sinks: &Sinks<'s>) -> Result<Array<'s>> {
        let list = Output::list(self.line.dtype, self.line.count + 1);
        sinks.0.last().filter(|_| self.gives_edges).cloned().map_or_else(|| composer.temporary(&list), Ok)
    }

    fn counts<'s>(&self, Sinks(sinks): &Sinks<'s>) -> Arrays<'s> {
        sinks[..sinks.len() - usize::from(self.gives_edges)].iter().cloned().collect()
    }

    fn between(&self, edges: Array<'a>) -> Histogram<'a> {
        Histogram::new(self.tally.clone(), Bins::Edges(edges, Spacing::of_line(self.line)))
    }
}

impl Primitive for EvenHistogram<'_> {
    fn outputs(&self, device: Device) -> Result<Outputs> {
        let (counts, edges) = (self.tally.outputs(device, self.line.count)?, self.line.outputs(device)?);
        Ok(counts.into_iter().chain(edges.into_iter().filter(|_| self.gives_edges)).collect())
    }

    fn inputs(&self) -> Inputs<'_> {
        self.tally.inputs()
    }

    fn cpu(&self, sinks: Sinks) -> Result<()> {
        let mut host = Host::default();
        let edges = self.edges(&mut host, &sinks)?;
        host.run_part(&self.line, edges.clone().into())?;
        host.run_part(&self.between(edges), self.counts(&sinks))
    }

    fn gpu(&self, plan: &mut Plan, sinks: Sinks) -> Result<()> {
        let (line, counts) = (&self.line, self.counts(&sinks));
        // Kernels work regular edges out, but for a density, so those are written only for the caller.
        if !self.gives_edges && !self.tally.density && matches!(Spacing::of_line(*line), Spacing::Regular(_)) {
            // SAFETY: only the type and the number of these edges are used.
            let edges = unsafe { Array::new(RawArray::dense(counts[0].device, 0, line.dtype, &[line.count + 1])) };
            return plan.run_part(&self.between(edges), counts);
        }
        let edges = self.edges(plan, &sinks)?;
        if counts[0].count() == 0 {
            return plan.run_part(line, edges.into());
        }
        self.between(edges).launch(plan, &counts, Some(line))
    }
}
