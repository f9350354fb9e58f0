//! The histograms.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyTuple};
use warpfold::erased::{
    self, Array, Arrays, Bins, Bound as End, EvenHistogram, GridHistogram, Histogram, Outs, Queue, Source, Spacing,
    Tally,
};

use crate::arrays::{Library, numpy};
use crate::call::Call;
use crate::convert::{axes_of, dtype, is_plain_number, raise, scalar};
use crate::fold::Items;
use crate::package::{self, Any};
use crate::results::{Gives, Nesting};

/// A `bincount` of at least this many bins allocates its result with `np.zeros`, and does not clear it.
const FEWEST_SPARSE_BINS: usize = 1 << 20;

/// A `Samples` of `_call/__init__.py`.
#[derive(FromPyObject)]
pub struct Samples<'py> {
    x: Any<'py>,
    weights: Option<Any<'py>>,
    axis: Option<Any<'py>>,
    map: Option<Any<'py>>,
}

/// An `Edges` of `_call/__init__.py`.
#[derive(FromPyObject)]
struct Edges<'py> {
    array: Any<'py>,
    on_host: Option<Any<'py>>,
}

impl<'py> Edges<'py> {
    /// The bins between these `edges`, which are the array as it was read.
    fn checked(&self, call: &mut Call<'py>, edges: Array<'static>) -> PyResult<Bins<'static>> {
        let on_host = self.on_host.as_ref().map(|list| call.reader.read(list, "bins")).transpose()?;
        // XLA's calls never wait, so only a copy on the host can be checked.
        if matches!(call.origin.library, Library::Xla(_)) {
            let spacing = on_host.map_or(Ok(Spacing::UNKNOWN), |list| erased::check_edges(&Queue::Cpu, &list));
            return Ok(Bins::Edges(edges, spacing.map_err(raise)?));
        }
        let (queue, list) = on_host.as_ref().map_or((&call.queue, &edges), |list| (&Queue::Cpu, list));
        let spacing = call.perform(list.count(), || erased::check_edges(queue, list))?;
        Ok(Bins::Edges(edges, spacing))
    }
}

fn count_of_bins(bins: &Any) -> PyResult<usize> {
    bins.extract::<i32>().ok().and_then(|count| usize::try_from(count).ok()).ok_or_else(|| {
        PyValueError::new_err(format!(
            "bins must be a count of bins, of which there may be at most 2^31 - 1, not {bins}"
        ))
    })
}

impl<'py> Samples<'py> {
    /// The results are nested as the weights are.
    fn nesting(&self) -> Nesting {
        Nesting::One(self.weights.as_ref().map_or(Gives::Array, Gives::like))
    }

    fn read_weights(&self, call: &mut Call<'py>) -> PyResult<Vec<Array<'static>>> {
        self.weights.as_ref().map_or(Ok(Vec::new()), |weights| Ok(call.read_members(weights, "weights")?.to_vec()))
    }

    /// Starts a call. It also gives the arrays of any `out`.
    fn start(&self, out: Option<&Any<'py>>) -> PyResult<(Call<'py>, Tally<'static>, Outs<'static>)> {
        // Only a map takes a tuple of arrays.
        let (mut call, mut items) = match self.map {
            Some(_) => Items::read(&self.x, None)?,
            None => {
                Call::on(&self.x, "x").map(|(call, x)| (call, Items { source: Source::from(x), are_tuples: false }))?
            }
        };
        items.map(self.map.as_ref(), false)?;
        let weights = self.read_weights(&mut call)?;
        let (axes, outs) =
            (axes_of(&items.source.arrays[0], self.axis.as_ref())?, self.nesting().outs(&mut call, out)?);
        Ok((call, Tally { samples: items.source, weights, axes, density: false, is_bincount: false }, outs))
    }
}

/// Each end comes with its type, on which NumPy's edges depend. A Python number has none.
fn ends_of(range: &Any) -> PyResult<[End; 2]> {
    let plain = range.cast_exact::<PyTuple>().ok().and_then(|ends| ends.extract::<(Any, Any)>().ok());
    let (low, high): ((Any, Option<usize>), _) = match plain {
        Some((low, high)) if is_plain_number(&low) && is_plain_number(&high) => ((low, None), (high, None)),
        _ => package::range_ends(range.py())?.call1((range,))?.extract()?,
    };
    let end = |(value, code): (Any, Option<usize>)| {
        PyResult::Ok(End { value: scalar(&value)?, dtype: code.map(dtype).transpose()? })
    };
    Ok([end(low)?, end(high)?])
}

#[pyfunction]
pub fn histogram<'py>(
    samples: Samples<'py>,
    bins: &Any<'py>,
    range: Option<&Any>,
    density: bool,
    out: Option<&Any<'py>>,
) -> PyResult<(Any<'py>, Any<'py>)> {
    let (mut call, tally, outs) = samples.start(out)?;
    let (queue, tally) = (call.queue, Tally { density, ..tally });
    // Results that are too large are refused before the bins are made.
    let admit = |count| tally.outputs(queue.device(), count).map(|_| count).map_err(raise);
    if !bins.is_instance_of::<PyInt>() {
        let given: Edges = bins.extract()?;
        let edges = call.reader.read(&given.array, "bins")?;
        admit(erased::bins_between(&edges).map_err(raise)?)?;
        let bins = given.checked(&mut call, edges)?;
        let made = call.run(&mut Histogram::new(tally, bins), outs, None)?;
        return Ok((samples.nesting().results(&call, out, made, false)?, given.array));
    }

    let (count, range) = (admit(count_of_bins(bins)?)?, range.map(ends_of).transpose()?);
    let find = || erased::even_edges(&queue, count, range, &tally.samples);
    let line = if range.is_some() { find().map_err(raise) } else { call.perform(tally.samples.count(), find) }?;
    let mut made = call.run(&mut EvenHistogram { tally, line, gives_edges: true }, outs, None)?;
    let edges = call.origin.deliver(made.pop().expect("the edges are the last output"), false)?;
    Ok((samples.nesting().results(&call, out, made, false)?, edges))
}

/// Starts a call on a tuple of lists of coordinates, on an array of points, or on one list.
fn on_points<'py>(sample: &Any<'py>) -> PyResult<(Call<'py>, Arrays<'static>)> {
    if let Ok(lists) = sample.cast::<PyTuple>() {
        let mut call = Call::on(&lists.get_item(0)?, "sample")?.0;
        return call.read_members(sample, "sample").map(|lists| (call, lists));
    }
    let (call, points) = Call::on(sample, "sample")?;
    let column = |axis| {
        let mut list = points.slice(1, axis..axis + 1);
        list.permute(&[0]);
        list
    };
    match points.layout.shape() {
        shape if shape.0.len() == 1 => Ok((call, points.into())),
        shape if matches!(shape.0[..], [_, 1..=GridHistogram::MAX_AXES]) => {
            Ok((call, (0..shape.0[1]).map(column).collect()))
        }
        shape => {
            let most = GridHistogram::MAX_AXES;
            Err(PyValueError::new_err(format!(
                "sample must be n points of 1 to {most} coordinates, not of shape {shape}"
            )))
        }
    }
}

/// `bins` is a count for every axis, or has a count or `Edges` for each. Any `ranges` have a pair or None for each.
#[pyfunction]
pub fn histogramdd<'py>(
    samples: Samples<'py>,
    bins: &Any<'py>,
    ranges: Option<Vec<Option<Any<'py>>>>,
    density: bool,
    out: Option<&Any<'py>>,
) -> PyResult<(Any<'py>, Vec<Any<'py>>)> {
    let (mut call, points) = on_points(&samples.x)?;
    let (queue, rank, weights) = (call.queue, points.len(), samples.read_weights(&mut call)?);
    let bins: Vec<Any> = if bins.is_instance_of::<PyInt>() { vec![bins.clone(); rank] } else { bins.extract()? };
    let ranges = ranges.unwrap_or_else(|| vec![None; rank]);
    if ranges.len() != rank {
        let message = format!("a point has {rank} coordinates, but there are ranges for {}", ranges.len());
        return Err(PyValueError::new_err(message));
    }
    let (mut given, mut shape) = (Vec::new(), Vec::new());
    let py = samples.x.py();
    // An error about bins or a range names its axis, since each axis has its own.
    let of_axis = |axis: usize| {
        move |error: PyErr| match error.get_type(py).is(py.get_type::<PyValueError>()) {
            true => PyValueError::new_err(format!("on axis {axis}, {}", error.value(py))),
            false => error,
        }
    };
    for (axis, own) in bins.iter().enumerate() {
        let edges = (!own.is_instance_of::<PyInt>()).then(|| own.extract::<Edges>()).transpose()?;
        let read = edges.map(|edges| call.reader.read(&edges.array, "bins").map(|list| (edges, list))).transpose()?;
        let count = read.as_ref().map_or_else(|| count_of_bins(own), |it| erased::bins_between(&it.1).map_err(raise));
        shape.push(count.map_err(of_axis(axis))?);
        given.push(read);
    }
    let mut histogram = GridHistogram { points, axes: Vec::new(), weights, density, wants_check: false };
    // Results that are too large are refused before the bins are made.
    histogram.outputs_for(queue.device(), &shape).map_err(raise)?;

    let mut all_edges = Vec::new();
    for (axis, (given, range)) in given.into_iter().zip(ranges).enumerate() {
        let (bins, edges) = if let Some((edges, list)) = given {
            (edges.checked(&mut call, list).map_err(of_axis(axis))?, edges.array)
        } else {
            let (range, points) = (range.as_ref().map(ends_of).transpose()?, &histogram.points[..]);
            let find = || erased::even_edges_of_axis(&queue, shape[axis], range, (points, axis));
            let line = if range.is_some() { find().map_err(raise) } else { call.perform(points[0].count(), find) };
            let mut line = line.map_err(of_axis(axis))?;
            let made = call.run(&mut line, Outs::default(), None)?.remove(0);
            (Bins::Edges(call.reader.read(&made, "bins")?, Spacing::of_line(line)), call.origin.deliver(made, false)?)
        };
        histogram.axes.push(bins);
        all_edges.push(edges);
    }
    let outs = samples.nesting().outs(&mut call, out)?;
    let made = call.run(&mut histogram, outs, None)?;
    Ok((samples.nesting().results(&call, out, made, false)?, all_edges))
}

#[pyfunction]
pub fn bincount<'py>(
    samples: Samples<'py>,
    minlength: usize,
    length: Option<usize>,
    out: Option<&Any<'py>>,
) -> PyResult<Any<'py>> {
    let (mut call, tally, mut outs) = samples.start(out)?;
    let (queue, tally) = (call.queue, Tally { is_bincount: true, ..tally });
    let find = || call.perform(tally.samples.count(), || erased::bincount_len(&queue, &tally.samples));
    let count = length.map_or_else(find, Ok)?.max(minlength);
    // Few samples leave most of a long result at zero, and the system gives zeros without touching their pages.
    let mut zeros = None;
    let is_one_array = matches!(samples.nesting(), Nesting::One(Gives::Array));
    if out.is_none() && is_one_array && matches!(call.origin.library, Library::NumPy) && count >= FEWEST_SPARSE_BINS {
        let output = tally.outputs(queue.device(), count).map_err(raise)?.remove(0);
        zeros = Some(numpy::allocate(call.py, &output.shape.0, output.dtype, true)?.0);
        outs = Nesting::ARRAY.outs(&mut call, zeros.as_ref())?;
    }
    let mut histogram = Histogram { is_cleared: zeros.is_some(), ..Histogram::new(tally, Bins::Integers(count)) };
    let made = call.run(&mut histogram, outs, None)?;
    samples.nesting().results(&call, out.or(zeros.as_ref()), made, false)
}

#[pyfunction]
pub fn histogram_scratch_size<'py>(samples: Samples<'py>, edges: &Any<'py>) -> PyResult<usize> {
    let (mut call, tally, _) = samples.start(None)?;
    let edges = call.reader.read(edges, "bins")?;
    let spacing = erased::check_edges(&call.queue, &edges).map_err(raise)?;
    call.scratch_size(&mut Histogram::new(tally, Bins::Edges(edges, spacing)))
}
