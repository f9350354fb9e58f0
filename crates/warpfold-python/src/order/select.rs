//! The top k, and quantiles.

use pyo3::prelude::*;
use warpfold::erased::{Outs, QuantileRule, Quantiles, Segments, TopK};

use crate::call::Call;
use crate::convert::{axes_of, number, optional_axis, raise};
use crate::package::Any;
use crate::results::{Gives, Nesting};
use crate::segments::{read_longest, read_segments};

/// A `Ranking` of `_call/__init__.py`: `k`, `axis`, `largest`, `absolute`, `empty`, `check` and `is_time`.
type Ranking<'py> = (usize, Option<Any<'py>>, bool, bool, Option<Any<'py>>, bool, bool);

/// A `Quantiling` of the same module: `q`, `is_list`, `axis`, `keepdims`, `method`, `skipna` and `check`.
type Quantiling<'py> = (Vec<f64>, bool, Option<Any<'py>>, bool, String, bool, bool);

fn read_any<'py>(call: &mut Call<'py>, given: Option<&Any<'py>>, check: bool) -> PyResult<Option<Segments<'static>>> {
    let Some(given) = given else { return Ok(None) };
    let mut segments = read_segments(call, given, check)?;
    if let Segments::Offsets(offsets) = &mut segments {
        offsets.longest = read_longest(given)?;
    }
    Ok(Some(segments))
}

#[pyfunction]
pub fn topk<'py>(
    x: &Any<'py>,
    segments: Option<&Any<'py>>,
    ranking: Ranking<'py>,
    out: Option<&Any<'py>>,
) -> PyResult<Any<'py>> {
    let ((k, axis, largest, absolute, empty, check, is_time), (mut call, x)) = (ranking, Call::on(x, "x")?);
    let (segments, axis) = (read_any(&mut call, segments, check)?, optional_axis(&x, axis.as_ref())?);
    let (empty, nesting) = (empty.map(|empty| number(&empty, "empty")).transpose()?, Gives::Array.then_array());
    let outs = Outs { casts: false, ..nesting.outs(&mut call, out)? };
    let made = call.run(&mut TopK { x, is_time, k, largest, axis, segments, absolute, empty }, outs, None)?;
    nesting.results(&call, out, made, false)
}

#[pyfunction]
#[pyo3(signature = (x, segments, quantiling, out, gives_neighbours = false))]
pub fn quantile<'py>(
    x: &Any<'py>,
    segments: Option<&Any<'py>>,
    quantiling: Quantiling<'py>,
    out: Option<&Any<'py>>,
    gives_neighbours: bool,
) -> PyResult<Any<'py>> {
    let ((q, is_list, axis, keepdims, method, skips_nan, wants_check), (mut call, x)) = (quantiling, Call::on(x, "x")?);
    let (segments, mut axes) = (read_any(&mut call, segments, wants_check)?, axes_of(&x, axis.as_ref())?);
    axes.keep = keepdims;
    let rule = QuantileRule { method: method.parse().map_err(raise)?, skips_nan };
    let nesting = if gives_neighbours { Gives::Array.then_array() } else { Nesting::ARRAY };
    let outs = nesting.outs(&mut call, out)?;
    let mut quantiles = Quantiles { x, q, is_list, rule, axes, segments, wants_check, gives_neighbours };
    let made = call.run(&mut quantiles, outs, None)?;
    nesting.results(&call, out, made, true)
}
