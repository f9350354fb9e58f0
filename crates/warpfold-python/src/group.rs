//! The calls that group by ids and by keys.

use pyo3::prelude::*;
use warpfold::erased::{Each, Extra, Group, OutOfRange, Outs, ReduceById, Unique, index_type};

use crate::call::Call;
use crate::convert::raise;
use crate::fold::{Fold, Items};
use crate::package::Any;
use crate::reduce::read_steps;
use crate::results::{Gives, Nesting};
use crate::sizing::Sizing;

#[pyfunction]
pub fn reduce_by_id<'py>(
    ids: &Any<'py>,
    x: &Any<'py>,
    fold: Fold<'py>,
    grouping: (usize, bool, bool, bool),
    gather: Option<&Any<'py>>,
    weights: Option<&Any<'py>>,
    out: Option<&Any<'py>>,
) -> PyResult<Any<'py>> {
    let (groups, drop, absolute, check) = grouping;
    let (mut call, mut items) = Items::read(x, fold.mask.as_ref())?;
    let (ids, out_of_range) = (call.reader.read(ids, "ids")?, OutOfRange::new(drop, check));
    read_steps(&mut call, &mut items.source, gather, weights, check)?;
    let (folding, outs) = fold.prepare(&mut call, &mut items, out)?;
    let job = folding.job(items.source);
    folding.run(&mut call, &mut ReduceById { job, ids, groups, out_of_range, absolute }, outs)
}

#[pyfunction]
#[pyo3(signature = (x, extras, sizing, times = 0))]
pub fn unique<'py>(x: &Any<'py>, extras: (bool, bool, bool), sizing: Sizing<'py>, times: u64) -> PyResult<Any<'py>> {
    let (mut call, arrays) = Call::on_items(x)?;
    let all = [(Extra::Index, extras.0), (Extra::Inverse, extras.1), (Extra::Counts, extras.2)];
    let extras = Vec::from_iter(all.into_iter().filter_map(|(extra, is_wanted)| is_wanted.then_some(extra)));
    let nesting = match extras.len() {
        0 => Nesting::One(Gives::like(x)),
        count => Nesting::Several([Gives::like(x)].into_iter().chain(vec![Gives::Array; count]).collect()),
    };
    sizing.move_items(&mut call, &mut Unique::new("x", arrays, times, &extras), nesting, None)
}

#[pyfunction]
pub fn group<'py>(ids: &Any<'py>, count: usize) -> PyResult<Vec<Any<'py>>> {
    let (mut call, ids) = Call::on(ids, "ids")?;
    let mut group = Group { out_of_range: OutOfRange::Drop, ..Group::new(&ids, count) };
    Ok(call.run(&mut group, Outs::default(), None)?.into_vec())
}

#[pyfunction]
pub fn numbers<'py>(like: &Any<'py>, count: usize) -> PyResult<Any<'py>> {
    let (mut call, _) = Call::on(like, "offsets")?;
    let mut each = Each::numbers(call.queue.device(), count, index_type(count)).map_err(raise)?;
    Ok(call.run(&mut each, Outs::default(), None)?.remove(0))
}
