//! The top k, and quantiles.

use warpfold::erased::{Axes, QuantileRule, Quantiles, TopK};

use crate::arrays::{size, warpfold_input, warpfold_output};
use crate::ids::{method, warpfold_method};
use crate::queue::{on_queue, warpfold_queue};
use crate::sort::{WARPFOLD_DESCENDING, offsets_of};
use crate::status::{invalid, warpfold_status};

/// A flag of `warpfold_quantiles`: NaN items are left out. If none is left, the result is NaN.
pub const WARPFOLD_SKIPNA: u32 = 64;

/// Gives the first `k` items of `warpfold_sort`, and their indices, with no sort of the whole. Items must be real.
///
/// - `offsets` may be left out, and `x` must then hold at least `k` items. Otherwise each of their segments gives `k`
///   results. A shorter one leaves spare places, whose index is -1 and whose value is the last number of the order.
/// - `flags` is `WARPFOLD_DESCENDING` for the greatest items, or 0 for the least.
/// - `values` takes items of the type of `x`.
/// - `indices` takes as many int64, which count from the start of their segment. Ties go to the lowest.
///
/// ```c
/// float x[] = {4, 9, 2, 9}, values[2];
/// int64_t indices[2];
/// warpfold_top_k(&cpu, IN(x, F32), no_input, 2, WARPFOLD_DESCENDING, OUT(values, F32), OUT(indices, I64));
/// assert(values[0] == 9 && values[1] == 9 && indices[0] == 1 && indices[1] == 3);
/// ```
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfold_top_k(
    queue: *const warpfold_queue,
    x: warpfold_input,
    offsets: warpfold_input,
    k: i64,
    flags: u32,
    values: warpfold_output,
    indices: warpfold_output,
) -> warpfold_status {
    // SAFETY: the queue and the arrays are as the header asks.
    unsafe {
        on_queue(queue, |call| {
            if flags & !WARPFOLD_DESCENDING != 0 {
                return Err(invalid(format!("the call's flags are {flags:#x}, which holds an unknown one")));
            }
            let (x, segments, k) =
                (call.lists.input("x", x)?, offsets_of(call, offsets)?.map(Into::into), size("k", k)?);
            let outs = [call.lists.output("values", values)?, call.lists.output("indices", indices)?];
            let mut top =
                TopK { x, is_time: false, k, largest: flags != 0, axis: None, segments, absolute: false, empty: None };
            call.run_named(&mut top, &["values", "indices"], outs)
        })
    }
}

/// Gives exact quantiles, as NumPy does. A NaN makes the result NaN, and so do no items. Items must be real.
///
/// - `offsets` may be left out. Otherwise each of their segments has its own quantiles.
/// - `q` points to `count` numbers from 0 to 1, in the host's memory.
/// - `method` says how a quantile is found between two items.
/// - `flags` is 0 or `WARPFOLD_SKIPNA`.
/// - `out` takes the results of the first `q`, then those of the next, and so on. They have the type of `x` if that is a
///   float or the method takes one item, and else `WARPFOLD_F64`. Where they are integers, no items are an error.
///
/// ```c
/// int32_t x[] = {7, 1, 4, 2};
/// double q[] = {0.5, 1}, found[2];
/// warpfold_quantiles(&cpu, IN(x, I32), no_input, q, 2, WARPFOLD_LINEAR, 0, OUT(found, F64));
/// assert(found[0] == 3 && found[1] == 7);
/// ```
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfold_quantiles(
    queue: *const warpfold_queue,
    x: warpfold_input,
    offsets: warpfold_input,
    q: *const f64,
    count: i64,
    method: warpfold_method,
    flags: u32,
    out: warpfold_output,
) -> warpfold_status {
    // SAFETY: the queue and the arrays are as the header asks, and a `q` that is not null holds `count` numbers.
    unsafe {
        on_queue(queue, |call| {
            if flags & !WARPFOLD_SKIPNA != 0 {
                return Err(invalid(format!("the call's flags are {flags:#x}, which holds an unknown one")));
            }
            let count = size("count", count)?;
            if q.is_null() && count > 0 {
                return Err(invalid("q is null".into()));
            }
            let q = Vec::from_iter((0..count).map(|at| q.add(at).read_unaligned()));
            let (x, segments) = (call.lists.input("x", x)?, offsets_of(call, offsets)?.map(Into::into));
            let (rule, axes) = (QuantileRule { method: self::method(method)?, skips_nan: flags != 0 }, Axes::ALL);
            let mut quantiles = Quantiles {
                x,
                q,
                is_list: true,
                rule,
                axes,
                segments,
                wants_check: call.checks,
                gives_neighbours: false,
            };
            call.run(&mut quantiles, [call.lists.output("out", out)?])
        })
    }
}
