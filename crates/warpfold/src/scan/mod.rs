//! Scans: each item gets the result of the items up to it, along an axis or within its segment.
//!
//! `shape.rs` puts every scan in one form. The GPU runs that in one pass with a decoupled look-back
//! (`kernels/warpfold/scan/look_back.cuh`), and the CPU hands a carry from piece to piece.

mod cpu;
pub mod gpu;
pub mod shape;

use std::ops::Range;

use self::shape::{ScanRules, ScanShape};
use crate::backend::gpu::plan::Plan;
use crate::backend::primitive::{Composer, Host, Inputs, Output, OutputAccess, Outputs, Primitive, Sinks};
use crate::backend::queue::Queue;
use crate::base::array::{Array, Arrays};
use crate::base::device::Device;
use crate::base::dtype::DType;
use crate::base::error::{Result, ensure, error};
use crate::base::layout::Shape;
use crate::ops::builtin::{Builtin, Widening};
use crate::ops::job::{BoundJob, Job};
use crate::permute::reorder;
use crate::segments::check::check_id_count;
use crate::segments::formats::Segments;
use crate::segments::offsets::Offsets;
use crate::source::axes::index_of;
use crate::source::items::Source;

/// What a scan runs along.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Along<'a> {
    /// One axis, which counts from the last if it is negative.
    Axis(isize),
    /// So many of the first axes, as one, in C order.
    Leading(usize),
    /// All the items in C order. The results are a list, as NumPy's are.
    Flat,
    /// Each segment of the first axis. Offsets that were not checked may hold anything: the results are then
    /// unspecified, but no other memory is touched.
    Segments(Offsets<'a>),
    /// Each group of the first axis, as [`Segments::Shuffled`] has them. Each result is at its item's place.
    Groups { offsets: Offsets<'a>, order: Array<'a> },
}

impl<'a> Along<'a> {
    /// Refuses ranges.
    pub fn segments(segments: Segments<'a>) -> Result<Self> {
        match segments {
            Segments::Offsets(offsets) => Ok(Self::Segments(offsets)),
            Segments::Shuffled { offsets, order } => Ok(Self::Groups { offsets, order }),
            Segments::Ranges(_) => Err(error!(Value, "a scan takes no ranges, as they may overlap: give it offsets")),
        }
    }
}

pub struct Scan<'a> {
    pub job: Job<'a>,
    pub along: Along<'a>,
    pub rules: ScanRules,
}

impl<'a> Scan<'a> {
    /// The running sums of a list, in a `dtype` that is not widened, for a primitive that needs offsets.
    pub(crate) fn running_sum(list: Array<'a>, dtype: DType, exclusive: bool) -> Result<Self> {
        let job = Job::new(Builtin::Sum.operator(dtype, Widening::None)?, list.into());
        Ok(Self { job, along: Along::Axis(0), rules: ScanRules { exclusive, reverse: false } })
    }

    fn axes(&self) -> Result<Range<usize>> {
        let rank = self.job.source.arrays[0].layout.0.len();
        match self.along {
            Along::Axis(axis) => index_of(axis, rank).map(|index| index..index + 1),
            Along::Leading(count) => Ok(0..count.min(rank)),
            Along::Flat => Ok(0..rank),
            Along::Segments(_) | Along::Groups { .. } => self.job.source.divided().map(|_| 0..1),
        }
    }

    /// Gathers the items group by group, scans those as segments, and scatters the results.
    fn of_groups(
        &self,
        composer: &mut impl Composer,
        (offsets, order): (&Offsets, &Array),
        sinks: Sinks,
    ) -> Result<()> {
        let mut like = |array: &Array| composer.temporary(&Output::new(array.dtype, &array.layout.shape().0));
        let items = self.job.source.arrays.iter().map(&mut like).collect::<Result<Arrays>>()?;
        let results = sinks.0.iter().map(like).collect::<Result<Arrays>>()?;
        let mut given = self.job.source.arrays.iter().zip(&*items);
        given.try_for_each(|arrays| reorder(composer, arrays, Some(0), order, false))?;
        let job = Job { source: Source { arrays: items.clone(), ..self.job.source.clone() }, ..self.job.clone() };
        composer
            .run_part(&Scan { job, along: Along::Segments(offsets.clone()), rules: self.rules }, results.clone())?;
        results.iter().zip(&*sinks.0).try_for_each(|arrays| reorder(composer, arrays, Some(0), order, true))
    }

    fn arranged<'s>(&'s self, mut sinks: Sinks<'s>) -> Result<(BoundJob<'s>, ScanShape<'s>)> {
        for list in sinks.0.iter_mut().filter(|_| matches!(self.along, Along::Flat)) {
            *list = list.reshaped(&self.job.source.shape().0).expect("the list has a place for each item");
        }
        let job = self.job.bound_to(sinks);
        Ok(match &self.along {
            Along::Segments(offsets) => ScanShape::ragged(job, offsets, self.rules),
            _ => ScanShape::along(job, self.axes()?, self.rules),
        })
    }
}

impl Primitive for Scan<'_> {
    fn outputs(&self, _: Device) -> Result<Outputs> {
        let (job, cure) = (&self.job, "choose operators that give no position");
        ensure!(!job.operator.positional, Value, "there is no scan of argmin or argmax: {cure}");
        ensure!(job.empty.is_none(), Value, "empty is for segment_reduce: a scan has a result for each item");
        job.check(false).and(self.axes())?;
        if let Along::Groups { order, .. } = &self.along {
            ensure!(
                job.source.is_stored(),
                Value,
                "a scan over unsorted ids takes stored items, not indices or gathered ones"
            );
            check_id_count(order.count(), job.source.divided()?)?;
        }
        let shape =
            if let Along::Flat = self.along { Shape([job.source.count()][..].into()) } else { job.source.shape() };
        Ok(job.outputs(&shape, OutputAccess::InPlace))
    }

    fn inputs(&self) -> Inputs<'_> {
        let mut inputs = self.job.source.inputs();
        match &self.along {
            Along::Segments(offsets) => inputs.push(offsets.list()),
            Along::Groups { offsets, order } => inputs.extend([offsets.list(), ("ids", &**order)]),
            _ => {}
        }
        inputs
    }

    fn validate(&mut self, queue: &Queue) -> Result<()> {
        let Along::Segments(offsets) = &mut self.along else { return Ok(()) };
        offsets.validate(queue, self.job.source.divided()?)
    }

    fn cpu(&self, sinks: Sinks) -> Result<()> {
        if let Along::Groups { offsets, order } = &self.along {
            return self.of_groups(&mut Host::default(), (offsets, order), sinks);
        }
        let (job, shape) = self.arranged(sinks)?;
        cpu::scan(job, &shape)
    }

    fn gpu(&self, plan: &mut Plan, sinks: Sinks) -> Result<()> {
        if let Along::Groups { offsets, order } = &self.along {
            return self.of_groups(plan, (offsets, order), sinks);
        }
        let (job, shape) = self.arranged(sinks)?;
        gpu::scan(plan, &job, &shape)
    }
}
