//! Adds weights up as floats, in an order that no timing changes: see `histogram/weights.cuh`.

use super::binned::Binned;
use super::finish::finish;
use crate::backend::gpu::access::Access;
use crate::backend::gpu::fields::Fields;
use crate::backend::gpu::kernel::{Entry, Kernel, Template};
use crate::backend::gpu::plan::Plan;
use crate::backend::primitive::{Composer, Output};
use crate::base::array::{Array, Arrays};
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::record::{Record, Value};
use crate::by_id::gpu::{Rows, Tables};
use crate::by_key::ReduceByKey;
use crate::histogram::counting::Counting;
use crate::ops::builtin::{Builtin, Widening};
use crate::ops::gpu::SegmentRules;
use crate::ops::job::Job;
use crate::ops::summary::Statistics;
use crate::reduce::Reduce;
use crate::sort::{Sort, Sorted, Within};
use crate::source::axes::Axes;
use crate::source::items::Source;

static ROWS: Template = Template { header: "histogram/weights", name: "WeightRows" };
static SORTED: Template = Template { header: "histogram/weights", name: "SortedWeights" };

fn weights_of<'a>(counting: &'a Counting) -> &'a Array<'a> {
    counting.weights.as_ref().expect("only weights have float totals")
}

/// The countings have the same samples, and weights of one type. As many as fit a table share a pass.
pub fn add_weights(plan: &mut Plan, countings: &[&Counting]) -> Result<()> {
    let Counting { samples, batches, results, .. } = countings[0];
    plan.may_manage = true;
    let rows = Rows {
        item: weights_of(countings[0]).dtype,
        statistics: Statistics::SUM,
        has_items: true,
        count: samples.count(),
        width: countings.len(),
        id_bytes: samples.item_bytes(),
        groups: results.count(),
        batches: batches.outer,
    };
    // Tables keep a u64 as an i64, which serves only sums that wrap.
    match (Tables::new(plan, rows)?.filter(|_| rows.item != DType::U64), countings) {
        (Some(tables), _) => plan.scoped(|plan| in_tables(plan, &tables, countings)),
        (None, [only]) => plan.scoped(|plan| by_sorting(plan, only)),
        _ => countings.chunks(countings.len().div_ceil(2)).try_for_each(|half| add_weights(plan, half)),
    }
}

/// Adds a source whose rows have a weight from each array, as the next type argument and as `source`.
fn describe_rows(kernel: &mut Kernel, weights: &[Array]) {
    let (dtype, width) = (weights[0].dtype, weights.len());
    if let [only] = weights {
        return Source::from(only.clone()).describe(kernel, "source", (Record::of(dtype), dtype.cpp()), false);
    }
    let (record, name) = (Record::new(&vec![dtype; width]), format!("wf::WeightRow<{}, {width}>", dtype.cpp()));
    let fields = Fields::new(weights, &record, |array| Access::for_runs(array, false));
    kernel.nested("source", &ROWS, |kernel| fields.describe(kernel, "inner", &name));
}

fn in_tables(plan: &mut Plan, tables: &Tables, countings: &[&Counting]) -> Result<()> {
    let (binned, weights) =
        (Binned::new(plan, countings[0])?, Arrays::from_iter(countings.iter().map(|it| weights_of(it).clone())));
    let (item, results) = (weights[0].dtype, &countings[0].results);
    let is_apart = countings.len() > 1 || countings[0].density;
    let apart = is_apart.then(|| plan.temporary(&Output::new(DType::F64, &[results.count(), countings.len()])));
    let apart = apart.transpose()?;
    let totals = [apart.as_ref().unwrap_or(results).simplified()];
    tables.launch(plan, &|kernel| {
        kernel.type_argument([item as u64], |_| format!("wf::Sum<{}, wf::f64>", item.cpp()));
        describe_rows(kernel, &weights);
        Fields::new(&totals, Record::of(DType::F64), Access::for_items).describe(kernel, "results", "wf::f64");
        binned.describe(kernel, "ids");
        let zero = Value::zeroed(Record::of(DType::F64));
        SegmentRules { absolute: false, origin: 0, has_start: false, start: &zero, empty: &zero }.describe(kernel);
    })?;
    let Some(totals) = apart else { return Ok(()) };
    let mut columns = countings.iter().enumerate();
    columns.try_for_each(|(column, counting)| finish(plan, counting, &totals.slice(1, column..column + 1).simplified()))
}

fn by_sorting(plan: &mut Plan, counting: &Counting) -> Result<()> {
    let (binned, weights, total) = (Binned::new(plan, counting)?, weights_of(counting), counting.total);
    let (count, all_bins, chunk) =
        (counting.samples.count(), counting.results.count(), plan.tuning().histogram.sorted_samples);
    let apart = (!counting.is_direct()).then(|| plan.temporary(&Output::list(total, all_bins))).transpose()?;
    let (totals, sum) = (apart.as_ref().unwrap_or(&counting.results), Builtin::Sum.operator(total, Widening::None)?);
    let nothing = Array::empty(totals.device, total, &totals.layout.shape().0);
    let axes = Axes::new(&[-1], nothing.layout.0.len())?;
    plan.run_part(&Reduce { job: Job::new(sum, nothing.into()), axes }, totals.clone().into())?;

    let [pair, add] = ["pair", "add"].map(|name| Entry::new(name, 256, 1));
    (0..count).step_by(chunk).try_for_each(|first| {
        plan.scoped(|plan| {
            let len = chunk.min(count - first);
            let mut lists = |dtypes: [DType; 2]| -> Result<Arrays> {
                dtypes.iter().map(|&dtype| plan.temporary(&Output::list(dtype, len))).collect()
            };
            let (pairs, mut runs) = (lists([binned.number, weights.dtype])?, lists([binned.number, total])?);
            runs.extend([plan.temporary(&Output::new(DType::I64, &[]))?]);
            let kernels = plan.kernels(&SORTED, &[pair, add], &|kernel| {
                binned.describe(kernel, "bins");
                kernel.array("weights", weights, Access::for_items(weights));
                kernel.array("totals", totals, Access::for_items(totals));
                kernel.number("first", first).number("count", len).number("all_bins", all_bins);
                kernel.address("numbers", pairs[0].address).address("copies", pairs[1].address);
                kernel.address("run_numbers", runs[0].address).address("sums", runs[1].address);
                kernel.address("runs", runs[2].address);
            })?;
            plan.launch(kernels, 0, pair.cover(len)?);
            let (keys, gives) = (pairs[0].clone().into(), Sorted::Items(vec![pairs[1].clone()]));
            let sort = Sort { keys, times: 0, within: Within::Flat, descending: false, gives, name: "x" };
            plan.run_part(&sort, pairs.clone())?;
            plan.run_part(&ReduceByKey::new(Job::new(sum, pairs[1].clone().into()), pairs[0].clone()), runs)?;
            plan.launch(kernels, 1, add.cover(len)?);
            Ok(())
        })
    })?;
    apart.map_or(Ok(()), |totals| finish(plan, counting, &totals))
}
