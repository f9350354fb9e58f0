//! The reductions, and how their operators are chosen.

use std::ffi::c_void;

use warpfold::erased::{
    self, Absent, Array, Axes, Builtin, Compound, DType, Job, Kind, Offsets, Part, Ranges, SegmentRules, Segments,
    Shape, Widening, operator_named,
};
use warpfold::{Error, ErrorKind, Result};

use crate::arrays::{scalar, shaped, size, warpfold_input, warpfold_output};
use crate::ids::{WARPFOLD_ARGMAX, WARPFOLD_ARGMIN, operator_name, warpfold_op};
use crate::queue::{Call, on_queue, warpfold_queue};
use crate::status::{invalid, warpfold_status};

/// The operator that gives results of type `result`: from the items as they are, or else from items cast to that.
///
/// # Safety
///
/// Unless it is null, `initial` must point to a number of that type.
pub unsafe fn part(op: warpfold_op, item: DType, result: DType, initial: *const c_void) -> Result<Part> {
    let name = operator_name(op)?;
    let ways = [(item, Widening::NumPy), (item, Widening::PyTorch), (result, Widening::None)];
    // No operator drops the imaginary parts unasked.
    let ways = ways.into_iter().filter(|(cast_to, _)| item.kind() != Kind::Complex || cast_to.kind() == Kind::Complex);
    let mut operators = ways.filter_map(|(item, widening)| operator_named(name, item, widening).ok());
    let Some(operator) = operators.find(|operator| operator.result.dtypes()[0] == result) else {
        let usual = operator_named(name, item, Widening::NumPy)?.result.dtypes()[0];
        return Err(Error::new(ErrorKind::Type, format!("{name} of {item} gives {usual}, but out is of {result}")));
    };
    // SAFETY: the caller promises it.
    let initial = unsafe { scalar(initial, result) }.map(|initial| [initial].into());
    Ok(Part { operator: operator.clone(), initial, empty: None })
}

/// What every reduction is given.
struct Request {
    op: warpfold_op,
    x: warpfold_input,
    initial: *const c_void,
    out: warpfold_output,
    values: warpfold_output,
}

/// The same, checked.
struct Reduction {
    compound: Compound,
    x: Array,
    outputs: Vec<(&'static str, Array)>,
}

impl Request {
    /// # Safety
    ///
    /// As for [`part`].
    unsafe fn checked(self, call: &Call) -> Result<Reduction> {
        let (x, out) = (call.lists.required("x", self.x)?, call.lists.required("out", self.out)?);
        // SAFETY: the caller promises it.
        let mut parts = vec![unsafe { part(self.op, x.dtype, out.dtype, self.initial)? }];
        let mut outputs = vec![("out", out)];
        if let Some(values) = call.lists.optional("values", self.values)? {
            let extreme = match self.op {
                WARPFOLD_ARGMIN => Builtin::Min,
                WARPFOLD_ARGMAX => Builtin::Max,
                _ => return Err(invalid("values is for argmin and argmax: leave it out".into())),
            };
            if values.dtype != x.dtype {
                return Err(Error::new(
                    ErrorKind::Type,
                    format!("values must be of {}, not {}", x.dtype, values.dtype),
                ));
            }
            let overlaps = |other| !call.lists.are_notional && values.may_overlap(other);
            if let Some((name, _)) = [("x", &x), ("out", &outputs[0].1)].into_iter().find(|it| overlaps(it.1)) {
                return Err(invalid(format!("values overlaps {name}: give it memory of its own")));
            }
            parts.push(Part {
                operator: extreme.operator(x.dtype, Widening::None).clone(),
                initial: None,
                empty: None,
            });
            outputs.push(("values", values));
        }
        Ok(Reduction { compound: Compound::new(&parts, &[x.dtype], Absent::default())?, x, outputs })
    }
}

impl Reduction {
    fn job(&self, x: Array, results: impl FnOnce(&Job) -> Result<Shape>) -> Result<Job<'_>> {
        let mut job = self.compound.job(x.into());
        let shape = results(&job)?;
        job.results = self.outputs.iter().map(|(name, list)| shaped(name, list, &shape.0)).collect::<Result<_>>()?;
        Ok(job)
    }

    /// # Safety
    ///
    /// The call's queue and the arrays must be valid.
    unsafe fn along(&self, call: &Call, shape: &[usize], axes: Axes) -> Result<()> {
        let job = self.job(shaped("x", &self.x, shape)?, |job| erased::reduce_shape(&call.queue, job, axes))?;
        call.size_or_run(
            job,
            |job| erased::reduce_scratch(&call.queue, job, axes),
            // SAFETY: the caller promises it.
            |job| unsafe { erased::reduce(&call.queue, job, axes) },
        )
    }

    /// # Safety
    ///
    /// As for [`along`](Self::along), the segments included.
    unsafe fn over(&self, call: &Call, segments: &Segments) -> Result<()> {
        let job = self.job(self.x.clone(), |job| erased::segment_reduce_shape(&call.queue, job, segments))?;
        // SAFETY: the caller promises it.
        unsafe { reduce_segments(call, job, segments) }
    }
}

/// # Safety
///
/// The call's queue and the arrays must be valid.
pub unsafe fn reduce_segments(call: &Call, job: Job, segments: &Segments) -> Result<()> {
    call.size_or_run(
        job,
        |job| erased::segment_reduce_scratch(&call.queue, job, segments),
        // SAFETY: the caller promises it.
        |job| unsafe { erased::segment_reduce(&call.queue, job, segments, &SegmentRules::default()) },
    )
}

/// Reduces all of `x` to one result.
///
/// `out` is of NumPy's type for the result. Or it is of another, to which each item is then cast first; for complex
/// items that must be complex.
/// `initial`, unless it is null, is a number of that type that takes part once in every result.
/// `values` may be left out. For argmin and argmax it takes the least or greatest item beside each index.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfold_reduce(
    queue: *const warpfold_queue,
    op: warpfold_op,
    x: warpfold_input,
    initial: *const c_void,
    out: warpfold_output,
    values: warpfold_output,
) -> warpfold_status {
    // SAFETY: the caller promises what the header asks.
    unsafe {
        on_queue(queue, |call| {
            let reduction = Request { op, x, initial, out, values }.checked(call)?;
            reduction.along(call, &[reduction.x.count()], Axes::ALL)
        })
    }
}

/// Reduces `x`, of shape `[segments, length, width]` in C order, along its middle axis. With a `width` of 1 those are
/// plain segments of one length. The rest is as for `warpfold_reduce`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfold_reduce_fixed(
    queue: *const warpfold_queue,
    op: warpfold_op,
    x: warpfold_input,
    segments: i64,
    length: i64,
    width: i64,
    initial: *const c_void,
    out: warpfold_output,
    values: warpfold_output,
) -> warpfold_status {
    // SAFETY: the caller promises what the header asks.
    unsafe {
        on_queue(queue, |call| {
            let shape = [size("segments", segments)?, size("length", length)?, size("width", width)?];
            Request { op, x, initial, out, values }.checked(call)?.along(call, &shape, Axes::new(&[1], 3)?)
        })
    }
}

/// Reduces the items from each of `offsets` up to the next, which are 32- or 64-bit integers. An empty segment gives
/// `initial`, or else the identity. Indices count from a segment's start. The rest is as for `warpfold_reduce`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfold_reduce_segments(
    queue: *const warpfold_queue,
    op: warpfold_op,
    x: warpfold_input,
    offsets: warpfold_input,
    initial: *const c_void,
    out: warpfold_output,
    values: warpfold_output,
) -> warpfold_status {
    // SAFETY: the caller promises what the header asks.
    unsafe {
        on_queue(queue, |call| {
            let reduction = Request { op, x, initial, out, values }.checked(call)?;
            let mut offsets = Offsets::new(call.lists.required("offsets", offsets)?)?;
            call.check(|queue| offsets.check(queue, Some(reduction.x.count())))?;
            reduction.over(call, &offsets.into())
        })
    }
}

/// The same, from each of `begins` up to its end. They may have gaps and overlaps, and be in any order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfold_reduce_ranges(
    queue: *const warpfold_queue,
    op: warpfold_op,
    x: warpfold_input,
    begins: warpfold_input,
    ends: warpfold_input,
    initial: *const c_void,
    out: warpfold_output,
    values: warpfold_output,
) -> warpfold_status {
    // SAFETY: the caller promises what the header asks.
    unsafe {
        on_queue(queue, |call| {
            let reduction = Request { op, x, initial, out, values }.checked(call)?;
            let mut ranges = Ranges::new(call.lists.required("begins", begins)?, call.lists.required("ends", ends)?)?;
            call.check(|queue| ranges.check(queue, Some(reduction.x.count())))?;
            reduction.over(call, &Segments::Ranges(ranges))
        })
    }
}
