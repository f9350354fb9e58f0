//! What PyTorch's operators need beyond the primitives.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use warpfold::erased::{
    Broadcast, BroadcastItems, BuiltinCall, Outs, PairDots, RecurrenceGradient, Shape, Take, Widening, state_type,
};

use crate::call::Call;
use crate::convert::{dtype, raise, scalars};
use crate::package::Any;
use crate::segments::read_segments;
use crate::trace::Expression;

#[pyfunction]
pub fn result_type(op: &str, item: usize, weight: Option<usize>, is_widened: bool) -> PyResult<usize> {
    let (item, widening) = (dtype(item)?, if is_widened { Widening::PyTorch } else { Widening::None });
    let item = weight.map(dtype).transpose()?.map_or(item, |weight| item.promote(weight));
    let operator = op.parse::<BuiltinCall>().and_then(|call| call.operator(item, widening)).map_err(raise)?;
    Ok(operator.result.members()[0].dtype as usize)
}

#[pyfunction]
pub fn recurrence_type(codes: Vec<usize>, numbers: Vec<Any>) -> PyResult<usize> {
    let arrays = codes.into_iter().map(dtype).collect::<PyResult<Vec<_>>>()?;
    Ok(state_type(arrays.into_iter(), scalars(&numbers)?.into_iter()) as usize)
}

/// A `Numbered` of `_integrations/_torch/gradients.py`.
#[derive(FromPyObject)]
struct Numbered<'py> {
    like: Any<'py>,
    shape: Vec<usize>,
    by_segment: bool,
}

#[pyfunction]
pub fn broadcast<'py>(
    x: &Any<'py>,
    values: Vec<Any<'py>>,
    map: &Expression,
    segments: &Any<'py>,
) -> PyResult<Any<'py>> {
    let (mut call, items) = if x.is_instance_of::<PyTuple>() {
        let Numbered { like, shape, by_segment } = x.extract()?;
        let numbered = if by_segment { BroadcastItems::Segments } else { BroadcastItems::Rows };
        (Call::on(&like, "x")?.0, numbered(Shape(shape.into())))
    } else {
        Call::on(x, "x").map(|(call, x)| (call, BroadcastItems::Array(x)))?
    };
    let values = values.iter().map(|values| call.reader.read(values, "x")).collect::<PyResult<_>>()?;
    let segments = read_segments(&mut call, segments, false)?;
    Ok(call.run(&mut Broadcast { items, values, map: &map.0, segments }, Outs::default(), None)?.remove(0))
}

#[pyfunction]
pub fn pair_dots<'py>(
    left: &Any<'py>,
    left_rows: &Any<'py>,
    right: &Any<'py>,
    right_rows: &Any<'py>,
) -> PyResult<Any<'py>> {
    let (mut call, left) = Call::on(left, "x")?;
    let reader = &mut call.reader;
    let sides =
        [(left, reader.read(left_rows, "gather")?), (reader.read(right, "x")?, reader.read(right_rows, "gather")?)];
    Ok(call.run(&mut PairDots(sides), Outs::default(), None)?.remove(0))
}

#[pyfunction]
pub fn recurrence_gradient<'py>(
    a: &Any<'py>,
    upstream: &Any<'py>,
    states: &Any<'py>,
    axis: usize,
    reverse: bool,
) -> PyResult<Vec<Any<'py>>> {
    let (mut call, a) = Call::on(a, "a")?;
    let (upstream, states) = (call.reader.read(upstream, "the gradient")?, call.reader.read(states, "y")?);
    Ok(call.run(&mut RecurrenceGradient { a, upstream, states, axis, reverse }, Outs::default(), None)?.into_vec())
}

#[pyfunction]
pub fn take<'py>(x: &Any<'py>, indices: &Any<'py>) -> PyResult<Any<'py>> {
    let (mut call, x) = Call::on(x, "x")?;
    let indices = call.reader.read(indices, "indices")?;
    Ok(call.run(&mut Take { x, indices }, Outs::default(), None)?.remove(0))
}
