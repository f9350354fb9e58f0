//! Both gradients of a recurrence along an axis, in one scan the other way.
//!
//! The gradient of `b` follows `g[t] = a[t + 1] * g[t + 1] + upstream[t]`, and that of `a` is `g[t] * y[t - 1]`. So the
//! scan reads the factors one step ahead, and the states one step behind.

use smallvec::smallvec;

use super::affine::{self, Third};
use crate::backend::gpu::plan::Plan;
use crate::backend::primitive::{Composer, Host, Inputs, Output, Outputs, Primitive, Sinks};
use crate::base::array::Array;
use crate::base::device::Device;
use crate::base::dtype::Kind;
use crate::base::error::{Result, ensure};
use crate::base::layout::count_of;
use crate::ops::job::Job;
use crate::permute::copy;
use crate::scan::shape::{ScanRules, ScanShape};
use crate::scan::{self, Along, Scan};
use crate::source::items::Source;

/// Gives the gradients of `b` and of `a`. That of `a` is unspecified at each sequence's first step, whose earlier state
/// is not among the `states`.
pub struct RecurrenceGradient<'a> {
    pub a: Array<'a>,
    pub upstream: Array<'a>,
    pub states: Array<'a>,
    pub axis: usize,
    /// Whether the recurrence itself ran in reverse.
    pub reverse: bool,
}

impl RecurrenceGradient<'_> {
    fn job<'s>(&'s self, a: Array<'s>, states: Array<'s>) -> Result<Job<'s>> {
        let source = Source::new([a, self.upstream.clone(), states].into_iter().collect());
        Ok(Job::new(affine::operator(self.a.dtype, Third::Multiplier, !self.reverse)?, source))
    }

    fn rules(&self) -> ScanRules {
        ScanRules { exclusive: false, reverse: !self.reverse }
    }
}

impl Primitive for RecurrenceGradient<'_> {
    fn outputs(&self, _: Device) -> Result<Outputs> {
        let (dtype, shape) = (self.a.dtype, self.a.layout.shape());
        ensure!(dtype.kind() == Kind::Float && self.axis < shape.0.len(), Value, "a must be floats with that axis");
        for (name, array) in self.inputs() {
            let is_dense = array.layout.simplified().is_dense(dtype.size()) && array.address.is_multiple_of(16);
            let is_alike = array.dtype == dtype && array.layout.shape() == shape;
            ensure!(is_dense && is_alike, Value, "{name} must be dense, aligned, and of the type and shape of a");
        }
        Ok(smallvec![Output { shape, ..Output::list(dtype, 0) }; 2])
    }

    fn inputs(&self) -> Inputs<'_> {
        smallvec![("a", &*self.a), ("the gradient", &*self.upstream), ("y", &*self.states)]
    }

    fn cpu(&self, Sinks(sinks): Sinks) -> Result<()> {
        let (host, shape) = (&mut Host::default(), self.a.layout.shape());
        let mut lagged = |array: &Array, is_ahead: bool| {
            let (moved, steps) = (host.temporary(&Output::new(array.dtype, &shape.0))?, shape.0[self.axis]);
            let (from, to) = if is_ahead { (1..steps, 0..steps - 1) } else { (0..steps - 1, 1..steps) };
            copy(host, &array.slice(self.axis, from), &moved.slice(self.axis, to)).map(|()| moved)
        };
        let job = self.job(lagged(&self.a, !self.reverse)?, lagged(&self.states, self.reverse)?)?;
        host.run_part(&Scan { job, along: Along::Axis(self.axis as isize), rules: self.rules() }, sinks)
    }

    fn gpu(&self, plan: &mut Plan, sinks: Sinks) -> Result<()> {
        let job = self.job(self.a.clone(), self.states.clone())?.bound_to(sinks);
        let (job, shape) = ScanShape::along(job, self.axis..self.axis + 1, self.rules());
        let (dtype, is_wide, reverse) = (self.a.dtype, shape.width > 1, self.reverse);
        let width = count_of(self.a.layout.shape().0[self.axis + 1..].iter().copied());
        scan::gpu::scan_described(plan, &job, &shape, &|kernel| {
            job.describe_operator(kernel);
            // The operator tells the rest of this type.
            kernel.type_argument([u64::from(is_wide)], |_| {
                let name = dtype.cpp();
                let lagged = |is_ahead| format!("wf::Lagged<{name}, {is_ahead}, {is_wide}>");
                let arrays = [lagged(!reverse), format!("wf::Dense<{name}>"), lagged(reverse)].into_iter().zip(0..);
                let fields = arrays.map(|(array, at)| format!(", wf::Field<{array}, {name}, {}>", at * dtype.size()));
                format!("wf::Records<Op::Item{}>", String::from_iter(fields))
            });
            let params = kernel.member("source");
            for (array, is_lagged) in [(&self.a, true), (&self.upstream, false), (&self.states, true)] {
                params.address(array.address);
                [width, array.count()].into_iter().filter(|_| is_lagged).for_each(|number| params.number(number));
            }
            job.describe_results(kernel, "results");
        })
    }
}
