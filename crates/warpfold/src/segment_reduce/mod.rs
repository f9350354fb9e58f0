//! Segmented reductions: one result for each segment of the first axis, column by column.
//!
//! Both back ends cut the work evenly, wherever segments end, so that no mix of lengths slows them. The CPU cuts the
//! merge path of items and offsets (`cpu.rs`). The GPU gives a tile the segments that end in it (`gpu/partition.rs`).

pub mod cpu;
pub mod gpu;

use crate::backend::gpu::plan::Plan;
use crate::backend::primitive::{Inputs, OutputAccess, Outputs, Primitive, Sinks};
use crate::backend::queue::Queue;
use crate::base::device::Device;
use crate::base::error::{Result, ensure};
use crate::base::layout::{Shape, count_of};
use crate::ops::job::{BoundJob, Job};
use crate::segments::formats::Segments;
use crate::source::gather::Gather;

/// Segments that were not checked may hold anything: the results are then unspecified, but no other memory is touched.
#[derive(Clone)]
pub struct SegmentReduce<'a> {
    pub job: Job<'a>,
    pub segments: Segments<'a>,
    /// Whether positions index the source, not the segment.
    pub absolute: bool,
}

/// The columns of each row of an array of `shape`.
pub(crate) fn width(shape: &Shape) -> usize {
    count_of(shape.0[1..].iter().copied())
}

impl<'a> SegmentReduce<'a> {
    pub fn new(job: Job<'a>, segments: Segments<'a>) -> Self {
        Self { job, segments, absolute: false }
    }

    /// The job, simplified and following any order of the segments, and the columns of its items.
    fn arranged<'s>(&'s self, sinks: Sinks<'s>) -> (BoundJob<'s>, usize) {
        let mut job = self.job.bound_to(sinks);
        if let Segments::Shuffled { order, .. } = &self.segments {
            job.job.source.indirection.order =
                Some(Box::new(Gather { name: "ids", indices: order.clone(), rows: order.count() }));
        }
        (job.simplified(), width(&self.job.source.shape()))
    }
}

impl Primitive for SegmentReduce<'_> {
    fn outputs(&self, _: Device) -> Result<Outputs> {
        let Self { job, segments, absolute } = self;
        job.check(true).and(job.source.divided())?;
        ensure!(
            !absolute || job.operator.positional,
            Value,
            "absolute is for argmin and argmax, and the call has neither"
        );
        let (mut shape, why) = (job.source.shape(), "beta scales what out holds, so it needs an out");
        shape.0[0] = segments.count();
        let reads_out = job.axpby.as_ref().is_some_and(|axpby| axpby.beta.is_some());
        Ok(job.outputs(&shape, if reads_out { OutputAccess::Update(why) } else { OutputAccess::Write }))
    }

    fn inputs(&self) -> Inputs<'_> {
        let mut inputs = self.job.source.inputs();
        inputs.extend(self.segments.lists());
        inputs
    }

    fn validate(&mut self, queue: &Queue) -> Result<()> {
        let steps = &self.job.source.indirection;
        self.segments.validate(queue, self.job.source.divided()?)?;
        steps.gather.iter().filter(|_| steps.checks_gather).try_for_each(|gather| gather.check(queue))
    }

    fn cpu(&self, sinks: Sinks) -> Result<()> {
        let (job, width) = self.arranged(sinks);
        match &self.segments {
            Segments::Ranges(ranges) => cpu::range_reduce(&job, width, ranges, self.absolute),
            Segments::Offsets(offsets) | Segments::Shuffled { offsets, .. } => {
                cpu::segment_reduce(&job, width, offsets, self.absolute)
            }
        }
    }

    fn gpu(&self, plan: &mut Plan, sinks: Sinks) -> Result<()> {
        let (job, width) = self.arranged(sinks);
        match &self.segments {
            Segments::Ranges(ranges) => gpu::ranges::reduce(plan, &job, width, ranges, self.absolute),
            Segments::Offsets(offsets) | Segments::Shuffled { offsets, .. } => {
                let (job, width) = job.in_words(width).unwrap_or((job, width));
                let reduce = if gpu::narrow::suits(&job, width) { gpu::narrow::reduce } else { gpu::wide::reduce };
                reduce(plan, &job, width, offsets, self.absolute)
            }
        }
    }
}
