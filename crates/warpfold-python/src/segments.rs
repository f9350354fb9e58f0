//! Reads, makes and checks segments.

use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyTuple;
use warpfold::erased::{Group, Offsets, OutOfRange, Ranges, SegmentFormat, Segments, Source};

use crate::call::Call;
use crate::convert::raise;
use crate::package::{self, Any};

/// The first item and the end that checked segments reach.
pub type Extent = Option<(usize, usize)>;

/// The slots of a `Segments` of `_segments.py`.
#[derive(FromPyObject)]
struct Slots<'py> {
    #[pyo3(attribute("_format"))]
    format: PyBackedStr,
    #[pyo3(attribute("_arrays"))]
    arrays: Bound<'py, PyTuple>,
    #[pyo3(attribute("_extent"))]
    extent: Extent,
}

pub fn is_segments(given: &Any) -> PyResult<bool> {
    given.get_type().is_subclass(package::segments_class(given.py())?)
}

/// Whether it is a `Segments` whose arrays have been read.
pub fn is_settled(given: &Any) -> PyResult<bool> {
    Ok(is_segments(given)? && given.getattr(intern!(given.py(), "_pending"))?.is_none())
}

/// Reads a `Segments`, or else offsets, which the call is then to `check`.
pub fn read_segments<'py>(call: &mut Call<'py>, given: &Any<'py>, check: bool) -> PyResult<Segments<'static>> {
    if !is_segments(given)? {
        let mut offsets = Offsets::new(call.reader.read_indices(given, "offsets")?).map_err(raise)?;
        offsets.wants_check = check;
        return Ok(offsets.into());
    }
    let Slots { format, arrays, extent } = given.extract()?;
    let mut read = |at| call.reader.read_indices(&arrays.get_item(at)?, &*format);
    let (first, second) = (read(0)?, (arrays.len() > 1).then(|| read(1)).transpose()?);
    match (SegmentFormat::ALL.into_iter().find(|known| known.name() == &*format), second) {
        (Some(format), order) => {
            let mut offsets = Offsets::named(format, first).map_err(raise)?;
            offsets.checked = extent.map(|(first, last)| first.min(last)..last);
            Ok(if let Some(order) = order { Segments::Shuffled { offsets, order } } else { offsets.into() })
        }
        (None, Some(ends)) => {
            let mut ranges = Ranges::new(first, ends).map_err(raise)?;
            ranges.checked = extent.map(|(_, last)| last);
            Ok(Segments::Ranges(ranges))
        }
        (None, None) => Err(PyValueError::new_err("ranges need their ends")),
    }
}

/// Has each array of `source` gather by its own member of `given`, unless that is None.
fn read_gathers<'py>(
    call: &mut Call<'py>,
    source: &mut Source,
    given: &Bound<'py, PyTuple>,
    check: bool,
) -> PyResult<()> {
    const NAMES: [&str; 4] = ["gather[0]", "gather[1]", "gather[2]", "gather[3]"];
    let (gathers, arrays) = (given.len(), source.arrays.len());
    if gathers != arrays {
        return Err(PyValueError::new_err(format!(
            "there must be a gather for each of {arrays} arrays, not {gathers}"
        )));
    }
    for (member, indices) in given.iter().enumerate().filter(|(_, indices)| !indices.is_none()) {
        let name = NAMES.get(member).filter(|_| gathers > 1).unwrap_or(&"gather");
        source.gather_member(member, name, call.reader.read_indices(&indices, name)?).map_err(raise)?;
    }
    if !check {
        return Ok(());
    }
    let (mut gathers, items, queue) = (source.own_gathers(), source.arrays[0].count(), call.queue);
    call.perform(items, || gathers.try_for_each(|gather| gather.check(&queue)))
}

/// Has `source` gather by indices, which the call is then to `check`, or by the ids of a `Segments`, which need none.
pub fn read_gather<'py>(call: &mut Call<'py>, source: &mut Source, given: &Any<'py>, check: bool) -> PyResult<()> {
    if let Ok(several) = given.cast::<PyTuple>() {
        return read_gathers(call, source, several, check);
    }
    let ids_for = |rows| given.call_method1(intern!(given.py(), "_ids_for"), (rows,));
    let ids = is_segments(given)?.then(|| ids_for(source.divided().map_err(raise)?)).transpose()?;
    source.indirection.checks_gather = check && ids.is_none();
    source.gather("gather", call.reader.read_indices(ids.as_ref().unwrap_or(given), "gather")?).map_err(raise)
}

/// The most items of a segment, if a check has found that.
pub fn read_longest(given: &Any) -> PyResult<Option<usize>> {
    if is_segments(given)? { given.getattr(intern!(given.py(), "_longest"))?.extract() } else { Ok(None) }
}

/// What a check has found: the extent, and the most items of a segment.
type Found = (Extent, Option<usize>);

fn found_of(segments: &Segments) -> Found {
    match segments {
        Segments::Offsets(offsets) | Segments::Shuffled { offsets, .. } => {
            (offsets.checked.as_ref().map(|it| (it.start, it.end)), offsets.longest)
        }
        Segments::Ranges(ranges) => (ranges.checked.map(|last| (0, last)), None),
        _ => (None, None),
    }
}

#[pyfunction]
pub fn check_segments<'py>(first: &Any<'py>, ends: Option<&Any<'py>>, check: bool) -> PyResult<Found> {
    let (mut call, first) = Call::on(first, if ends.is_some() { "begins" } else { "offsets" })?;
    let mut segments = match ends {
        Some(ends) => Ranges::new(first, call.reader.read(ends, "ends")?).map(Segments::Ranges),
        None => Offsets::new(first).map(Segments::Offsets),
    }
    .map_err(raise)?;
    if check {
        let queue = call.queue;
        call.perform(segments.count(), || match &mut segments {
            Segments::Offsets(offsets) => offsets.check(&queue, None),
            Segments::Ranges(ranges) => ranges.check(&queue, None),
            _ => Ok(()),
        })?;
    }
    Ok(found_of(&segments))
}

#[pyfunction]
#[pyo3(signature = (format, list, count, check, drop = false))]
pub fn make_segments<'py>(
    format: &str,
    list: &Any<'py>,
    count: usize,
    check: bool,
    drop: bool,
) -> PyResult<(Found, Bound<'py, PyTuple>)> {
    let ((mut call, list), out_of_range) = (Call::on(list, format)?, OutOfRange::new(drop, check));
    let (found, made) = call.run_allocating(list.count().max(count), |queue, allocate| {
        Ok(found_of(&match format {
            "starts" => Offsets::from_starts(queue, &list, count, check, allocate)?.into(),
            "lengths" => Offsets::from_lengths(queue, &list, check, allocate)?.into(),
            "grouping" => Segments::grouped(queue, Group { out_of_range, ..Group::new(&list, count) }, allocate)?,
            _ => Segments::from_ids(queue, &list, count, out_of_range, allocate)?,
        }))
    })?;
    Ok((found, PyTuple::new(call.py, made.into_iter().map(|(array, _)| array))?))
}
