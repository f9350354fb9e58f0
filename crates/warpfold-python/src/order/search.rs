//! The calls on sorted arrays.

use pyo3::prelude::*;
use smallvec::smallvec;
use warpfold::erased::{Merge, Outs, SearchSorted};

use crate::call::Call;
use crate::package::Any;
use crate::results::{Gives, Nesting};

#[pyfunction]
#[pyo3(signature = (a, v, is_right, out, is_time = false))]
pub fn searchsorted<'py>(
    a: &Any<'py>,
    v: &Any<'py>,
    is_right: bool,
    out: Option<&Any<'py>>,
    is_time: bool,
) -> PyResult<Any<'py>> {
    let (mut call, table) = Call::on(a, "a")?;
    let (keys, outs) = (call.reader.read(v, "v")?, Nesting::ARRAY.outs(&mut call, out)?);
    let made = call.run(&mut SearchSorted { table, keys, is_right, is_time }, outs, None)?;
    Nesting::ARRAY.results(&call, out, made, true)
}

#[pyfunction]
#[pyo3(signature = (a, b, values, out, is_time = false))]
pub fn merge<'py>(
    a: &Any<'py>,
    b: &Any<'py>,
    values: Option<(Any<'py>, Any<'py>)>,
    out: Option<&Any<'py>>,
    is_time: bool,
) -> PyResult<Any<'py>> {
    let (mut call, a) = Call::on(a, "a")?;
    let keys = [a, call.reader.read(b, "b")?];
    let (values, nesting) = match values {
        Some((ours, theirs)) => (
            Some([call.read_members(&ours, "a_values")?, call.read_members(&theirs, "b_values")?]),
            Nesting::Several(smallvec![Gives::Array, Gives::like(&ours)]),
        ),
        None => (None, Nesting::ARRAY),
    };
    let outs = Outs { casts: false, ..nesting.outs(&mut call, out)? };
    let made = call.run(&mut Merge { keys, values, is_time }, outs, None)?;
    nesting.results(&call, out, made, false)
}
