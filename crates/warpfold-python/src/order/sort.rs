//! The sorts.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::smallvec;
use warpfold::erased::{Outs, Sort, Sorted, Within};

use crate::call::Call;
use crate::convert::{optional_axis, raise};
use crate::package::Any;
use crate::results::{Gives, Nesting};
use crate::segments::{read_longest, read_segments};

/// An `Ordering` of `_call/__init__.py`.
pub struct Ordering<'py> {
    axis: Option<Any<'py>>,
    descending: bool,
    gives_indices: bool,
    absolute: bool,
    check: bool,
    times: u64,
}

impl<'py> FromPyObject<'_, 'py> for Ordering<'py> {
    type Error = PyErr;

    fn extract(ordering: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (axis, descending, gives_indices, absolute, check, times) = ordering.extract()?;
        Ok(Self { axis, descending, gives_indices, absolute, check, times })
    }
}

/// The arrays of an argument that is one array or a tuple of them, and how its results are nested.
fn members<'py>(given: &Any<'py>) -> (Vec<Any<'py>>, Gives) {
    match given.cast::<PyTuple>() {
        Ok(tuple) if !tuple.is_empty() => (tuple.iter().collect(), Gives::Tuple(tuple.len())),
        _ => (vec![given.clone()], Gives::Array),
    }
}

#[pyfunction]
pub fn sort<'py>(
    keys: &Any<'py>,
    values: Option<&Any<'py>>,
    segments: Option<&Any<'py>>,
    ordering: Ordering<'py>,
    out: Option<&Any<'py>>,
) -> PyResult<Any<'py>> {
    let Ordering { axis, descending, gives_indices, absolute, check, times } = ordering;
    let (name, (keys, like_keys)) = (if values.is_some() || gives_indices { "keys" } else { "x" }, members(keys));
    let (mut call, first) = Call::on(&keys[0], name)?;
    let mut within = match segments {
        Some(segments) => Within::segments(read_segments(&mut call, segments, check)?).map_err(raise)?,
        None => optional_axis(&first, axis.as_ref())?.map_or(Within::Flat, Within::Axis),
    };
    if let (Within::Segments(offsets), Some(segments)) = (&mut within, segments) {
        offsets.longest = read_longest(segments)?;
    }
    let others = keys.iter().enumerate().skip(1).map(|(at, key)| call.reader.read(key, &format_args!("{name}[{at}]")));
    let keys = [Ok(first)].into_iter().chain(others).collect::<PyResult<_>>()?;
    let (gives, nesting) = match values.map(members) {
        Some((values, like_values)) => {
            let values = values.iter().map(|it| call.reader.read(it, "values")).collect::<PyResult<_>>()?;
            (Sorted::Items(values), Nesting::Several(smallvec![like_keys, like_values]))
        }
        None if gives_indices => (Sorted::Indices { absolute }, Nesting::ARRAY),
        None => (Sorted::Items(Vec::new()), Nesting::One(like_keys)),
    };
    // A sort only moves items, so it casts none.
    let outs = Outs { casts: false, ..nesting.outs(&mut call, out)? };
    let made = call.run(&mut Sort { keys, times, within, descending, gives, name }, outs, None)?;
    nesting.results(&call, out, made, false)
}
