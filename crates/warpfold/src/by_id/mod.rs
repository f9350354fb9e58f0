//! Reductions by unsorted ids: result `g` is that of the items whose id is `g`, in their order.
//!
//! Narrow items are added to tables with a cell for each group and column (`cpu.rs`, `gpu`). Otherwise the ids are
//! grouped by a stable sort, and the groups are reduced as segments. Neither way waits for a GPU, and both give the same
//! bits every run.

mod cpu;
pub mod gpu;

use crate::backend::cpu::memory::could_hold;
use crate::backend::gpu::plan::Plan;
use crate::backend::gpu::queue::GpuQueue;
use crate::backend::primitive::{Composer, Host, Inputs, Output, OutputAccess, Outputs, Primitive, Sinks};
use crate::backend::queue::Queue;
use crate::base::array::{Array, Arrays};
use crate::base::device::Device;
use crate::base::error::{Result, ensure};
use crate::base::raw_array::RawArray;
use crate::grouping::ids::{OutOfRange, check_ids};
use crate::grouping::sort::Group;
use crate::ops::job::Job;
use crate::ops::scatter::Scatter;
use crate::segment_reduce::{SegmentReduce, width};
use crate::segments::check::check_id_count;
use crate::segments::validate::Validation;

pub struct ReduceById<'a> {
    pub job: Job<'a>,
    /// One integer or bool for each item of the first axis.
    pub ids: Array<'a>,
    pub groups: usize,
    pub out_of_range: OutOfRange,
    /// Whether positions index the source, not the group.
    pub absolute: bool,
}

impl ReduceById<'_> {
    /// The operator's cells, if the CPU takes the job by tables.
    fn scatter(&self) -> Option<Box<dyn Scatter + '_>> {
        let (operator, width) = (self.job.operator, width(&self.job.source.shape()));
        let suits = cpu::suits(self.groups, width) && (self.absolute || !operator.positional);
        suits.then(|| operator.table().scatter()).flatten()
    }

    fn tables(&self, plan: &Plan) -> Result<Option<gpu::Tables>> {
        gpu::Rows::of_job(&self.job, &self.ids, self.groups).map_or(Ok(None), |rows| gpu::Tables::new(plan, rows))
    }

    /// Queues the call behind a check of its ids, and waits for that alone. A number under their count means a bad one.
    fn queue_with_check(&self, queue: &GpuQueue, sinks: &Arrays) -> Result<u64> {
        let (plan, group) = (Plan::new(queue.card(), false), Group::new(&self.ids, self.groups));
        let reports = self.tables(&plan)?.map_or_else(|| group.is_counted(&plan), |tables| tables.splits());
        // SAFETY: the plans' addresses are those of the borrowed inputs, of their sinks, and of the slot, which holds a
        // report and is written only by the steps before the event.
        queue.read_back_early(|slot, event| unsafe {
            if reports {
                let steps = |plan: &mut Plan| {
                    plan.report = slot;
                    plan.run_part(self, sinks.clone())
                };
                return Plan::run_marked(queue, steps, event);
            }
            let check = Validation::new(&self.ids, self.groups - 1);
            let Output { dtype, shape, .. } = &check.outputs(self.ids.device)?[0];
            let report = Array::new(RawArray::dense(self.ids.device, slot, *dtype, &shape.0));
            Queue::Gpu(queue.managed()).run_part(&check, report.into())?;
            *event = Some(queue.driver().record_event(queue.stream())?);
            Queue::Gpu(*queue).run_part(self, sinks.clone())
        })
    }

    fn by_grouping(&self, composer: &mut impl Composer, Sinks(sinks): Sinks) -> Result<()> {
        let group = Group { out_of_range: self.out_of_range, ..Group::new(&self.ids, self.groups) };
        let lists = group.outputs(self.ids.device)?.iter().map(|it| composer.temporary(it)).collect::<Result<_>>()?;
        let (segments, absolute) = (group.segments_of(&lists)?, self.absolute && self.job.operator.positional);
        composer.run_part(&group, lists)?;
        composer.run_part(&SegmentReduce { job: self.job.clone(), segments, absolute }, sinks)
    }
}

impl Primitive for ReduceById<'_> {
    fn outputs(&self, device: Device) -> Result<Outputs> {
        let Self { job, ids, groups, .. } = self;
        job.check(true).and(check_ids(ids, *groups))?;
        check_id_count(ids.count(), job.source.divided()?)?;
        let mut shape = job.source.shape();
        // A table's cell, or an offset, is about as large as an accumulator.
        let bytes = (job.written().size() + job.operator.accumulator.size()).saturating_mul(width(&shape));
        let bytes = bytes.saturating_mul(*groups);
        let fits = could_hold(device, bytes);
        ensure!(fits, Memory, "{groups} segments need {bytes} bytes, more than {device} has");
        shape.0[0] = *groups;
        Ok(job.outputs(&shape, OutputAccess::Write))
    }

    fn inputs(&self) -> Inputs<'_> {
        let mut inputs = self.job.source.inputs();
        inputs.push(("ids", &self.ids));
        inputs
    }

    fn validate(&mut self, queue: &Queue) -> Result<()> {
        // Tables check the ids as they read them.
        if queue.gpu().is_some() || self.scatter().is_none() {
            self.out_of_range.check(queue, &self.ids, self.groups)?;
        }
        let steps = &self.job.source.indirection;
        steps.gather.iter().filter(|_| steps.checks_gather).try_for_each(|gather| gather.check(queue))
    }

    fn run_validating(&self, queue: &GpuQueue, Sinks(sinks): &Sinks) -> Option<Result<()>> {
        let is_listed = self.ids.dtype.size() >= 4 && self.ids.count() > 0 && sinks[0].count() > 0;
        let suits = self.out_of_range == OutOfRange::Refuse && is_listed && self.job.source.indirection.is_plain();
        (suits && !queue.is_capturing().ok()?).then(|| {
            let is_suspect = self.queue_with_check(queue, sinks)? < self.ids.count() as u64;
            if is_suspect {
                self.out_of_range.check(&Queue::Gpu(queue.managed()), &self.ids, self.groups)
            } else {
                Ok(())
            }
        })
    }

    fn cpu(&self, sinks: Sinks) -> Result<()> {
        let Some(scatter) = self.scatter() else { return self.by_grouping(&mut Host::default(), sinks) };
        let job = self.job.bound_to(sinks).simplified();
        let tables = cpu::Tables::new(&job, &*scatter, &self.ids, self.groups);
        let (totals, met_bad_id) = tables.fill()?;
        if met_bad_id {
            self.out_of_range.check(&Queue::Cpu, &self.ids, self.groups)?;
        }
        tables.finish(&totals)
    }

    fn gpu(&self, plan: &mut Plan, sinks: Sinks) -> Result<()> {
        match self.tables(plan)? {
            Some(tables) => tables.reduce(plan, &self.job.bound_to(sinks).simplified(), &self.ids),
            None => self.by_grouping(plan, sinks),
        }
    }
}
