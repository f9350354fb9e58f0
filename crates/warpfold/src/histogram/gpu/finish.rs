//! Launches `histogram/finish.cuh`, for results that are not the totals themselves.

use crate::backend::gpu::access::Access;
use crate::backend::gpu::kernel::{Entry, Template};
use crate::backend::gpu::plan::Plan;
use crate::backend::primitive::{Composer, Output};
use crate::base::array::Array;
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::raw_array::RawArray;
use crate::histogram::counting::Counting;
use crate::ops::builtin::{Builtin, Widening};
use crate::ops::job::Job;
use crate::reduce::Reduce;
use crate::source::axes::Axes;

static TEMPLATE: Template = Template { header: "histogram/finish", name: "HistogramFinish" };
const FINISH: Entry = Entry::new("finish", 256, 1);

/// Turns a list of totals into the results.
pub fn finish(plan: &mut Plan, counting: &Counting, totals: &Array) -> Result<()> {
    let (results, count, bins) = (&counting.results, counting.results.count(), counting.bins.count());
    let sums = plan.temporary(&Output::list(totals.dtype, if counting.density { count / bins } else { 0 }))?;
    if counting.density {
        let mut list = totals.clone();
        if list.layout.0.is_empty() {
            list.insert_axis(0, 1);
        }
        let histograms = list.reshaped(&[count / bins, bins]).expect("there is a total for each bin");
        let job = Job::new(Builtin::Sum.operator(totals.dtype, Widening::None)?, histograms.into());
        plan.run_part(&Reduce { job, axes: Axes::new(&[1], 2)? }, sums.clone().into())?;
    }
    let no_edges = RawArray::dense(plan.card.device, 0, DType::F64, &[]);
    let edges = counting.bins.edges().filter(|_| counting.density).map_or(&no_edges, |edges| edges);
    plan.launch_each(&TEMPLATE, &[(FINISH, FINISH.cover(count)?)], &|kernel| {
        kernel.constant("IS_DENSITY", counting.density);
        for (name, array) in [("results", &**results), ("edges", edges), ("totals", totals)] {
            kernel.array(name, array, Access::for_items(array));
        }
        kernel.address("sums", sums.address).number("count", count).divisor("bins", bins);
    })
}
