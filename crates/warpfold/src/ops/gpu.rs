//! Describes a job to a kernel: its operator, its source and its results.

use std::fmt::Write;

use super::job::{Axpby, BoundJob, Job};
use super::operator::Operator;
use crate::backend::gpu::access::Access;
use crate::backend::gpu::fields::Fields;
use crate::backend::gpu::kernel::Kernel;
use crate::base::record::Value;

/// Larger accumulators need the registers, and the shared memory, of fewer threads.
pub const SMALL_ACCUMULATOR: usize = 32;

impl Operator {
    /// The threads of a block, where small accumulators would have `usual`.
    pub(crate) fn block_threads(&self, usual: usize) -> usize {
        if self.accumulator.size() > SMALL_ACCUMULATOR { usual.min(128) } else { usual }
    }
}

/// The members of a `wf::SegmentRules`.
pub(crate) struct SegmentRules<'a> {
    pub absolute: bool,
    pub origin: usize,
    pub has_start: bool,
    pub start: &'a Value,
    pub empty: &'a Value,
}

impl SegmentRules<'_> {
    pub fn describe(&self, kernel: &mut Kernel) {
        kernel
            .number("rules.flags", usize::from(self.absolute) | usize::from(self.has_start) << 1)
            .number("rules.origin", self.origin)
            .value("rules.start", self.start)
            .value("rules.empty", self.empty);
    }
}

impl Job<'_> {
    /// Whether every array of the source is read in aligned vectors.
    pub(crate) fn is_aligned(&self) -> bool {
        self.source.fields(&self.operator.item, false).are_aligned()
    }

    /// Adds the type argument `Op`, and has the compiler check the sizes that the host counts on.
    pub(crate) fn describe_operator(&self, kernel: &mut Kernel) {
        let (operator, cuda) = (self.operator, &self.operator.cuda);
        kernel.type_argument(operator.fingerprint().into_iter().chain([self.unfinished.into()]), |text| {
            let name = if self.unfinished { &format!("wf::Unfinished<{}>", cuda.type_name) } else { &cuda.type_name };
            _ = writeln!(text, "{}\nusing Op = {name};", cuda.definitions);
            for (name, size) in [
                ("Item", operator.item.size()),
                ("Acc", operator.accumulator.size()),
                ("Local::Acc", cuda.local_size),
                ("Result", self.written().size()),
            ] {
                _ = writeln!(text, "static_assert(sizeof(Op::{name}) == {size});");
            }
            _ = writeln!(text, "static_assert(Op::COMMUTES == {});", operator.commutes);
            "Op".into()
        });
    }

    /// Adds the member `rules`, a `wf::SegmentRules`, for an operator that takes so many `columns` at once.
    pub(crate) fn describe_rules(&self, kernel: &mut Kernel, absolute: bool, columns: usize) {
        let start = &self.start_or_identity().repeated(&self.operator.accumulator, columns);
        let empty = &self.written_for_no_items().repeated(self.written(), columns);
        let (origin, has_start) = (self.source.base as usize, self.start.is_some());
        SegmentRules { absolute, origin, has_start, start, empty }.describe(kernel);
    }
}

impl BoundJob<'_> {
    /// Adds the type arguments `Op`, `Source` and `Results`, and the members `source` and `results`.
    pub fn describe(&self, kernel: &mut Kernel, shifts: bool) {
        self.describe_input(kernel, shifts);
        self.describe_results(kernel, "results");
    }

    /// Adds `Op`, `Source` and the member `source`. With `shifts`, a run may start at any item.
    pub fn describe_input(&self, kernel: &mut Kernel, shifts: bool) {
        self.describe_operator(kernel);
        self.source.describe(kernel, "source", (&self.operator.item, "Op::Item"), shifts);
    }

    pub fn describe_results(&self, kernel: &mut Kernel, member: &str) {
        let Some(Axpby { alpha, beta, .. }) = &self.axpby else {
            return Fields::new(&self.results, self.written(), Access::for_items).describe(
                kernel,
                member,
                "Op::Result",
            );
        };
        let (access, unused) = (Access::for_items(&self.results[0]), Value::zeroed(self.written()));
        kernel.type_argument([!access.code()], |_| format!("wf::AxpbyResults<{access}, Op::Result>"));
        let params = kernel.member(member);
        params.array(&self.results[0], access);
        [alpha, beta].iter().for_each(|scale| params.number(scale.is_some().into()));
        [alpha, beta]
            .iter()
            .for_each(|scale| params.words.extend_from_slice(scale.as_ref().unwrap_or(&unused).words()));
    }
}
