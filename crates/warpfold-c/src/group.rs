//! The calls that group by ids and by keys.

use std::ffi::c_void;

use warpfold::Result;
use warpfold::erased::{Extra, Group, OutOfRange, Unique};

use crate::arrays::{size, warpfold_input, warpfold_output};
use crate::compact::run_sized;
use crate::ids::warpfold_op;
use crate::queue::{Call, on_queue, warpfold_queue};
use crate::reduce::{Over, reduce};
use crate::status::{invalid, warpfold_status};

/// A flag of the calls that take ids: an item whose id is out of range, such as -1, is in no group. The ids then need
/// no check, so the call never waits.
pub const WARPFOLD_DROP: u32 = 32;

fn out_of_range(call: &Call, flags: u32) -> Result<OutOfRange> {
    if flags & !WARPFOLD_DROP != 0 {
        return Err(invalid(format!("the call's flags are {flags:#x}, which holds an unknown one")));
    }
    Ok(OutOfRange::new(flags != 0, call.checks))
}

/// Reduces the items of each id, in any order of the ids, with the same bits every run.
///
/// - `ids` has an integer or a bool for each item of `x`, from 0 to under the count of `out`.
/// - `flags` is 0 or `WARPFOLD_DROP`.
/// - `out` takes a result for each id. argmin and argmax count from the start of `x`.
/// - `op`, `initial` and `values` are as for `warpfold_reduce_segments`.
///
/// ```c
/// int32_t ids[] = {2, 0, 2, -1};
/// float x[] = {4, 9, 2, 7}, sums[3];
/// warpfold_reduce_by_id(&cpu, WARPFOLD_SUM, IN(ids, I32), IN(x, F32), WARPFOLD_DROP, NULL, OUT(sums, F32), no_output);
/// assert(sums[0] == 9 && sums[1] == 0 && sums[2] == 6);
/// ```
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfold_reduce_by_id(
    queue: *const warpfold_queue,
    op: warpfold_op,
    ids: warpfold_input,
    x: warpfold_input,
    flags: u32,
    initial: *const c_void,
    out: warpfold_output,
    values: warpfold_output,
) -> warpfold_status {
    // SAFETY: the queue, the arrays and any single numbers are as the header asks.
    unsafe {
        on_queue(queue, |call| {
            let over = Over::Ids(call.lists.input("ids", ids)?, out_of_range(call, flags)?);
            reduce(call, op, call.lists.input("x", x)?, over, initial, [out, values])
        })
    }
}

/// Groups items by their ids, as a router does with tokens. The items of id `g` are `order[offsets[g]]` up to, but not
/// including, `order[offsets[g + 1]]`, in their own order.
///
/// - `ids` and `flags` are as for `warpfold_reduce_by_id`. Dropped items come last in `order`.
/// - `offsets` takes one more integer than there are groups, of `WARPFOLD_I32` or `WARPFOLD_I64`.
/// - `order` takes one of the same type for each id.
///
/// ```c
/// uint8_t ids[] = {1, 0, 1};
/// int32_t offsets[3], order[3];
/// warpfold_group_ids(&cpu, IN(ids, U8), 0, OUT(offsets, I32), OUT(order, I32));
/// assert(offsets[1] == 1 && offsets[2] == 3 && order[0] == 1 && order[1] == 0 && order[2] == 2);
/// ```
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfold_group_ids(
    queue: *const warpfold_queue,
    ids: warpfold_input,
    flags: u32,
    offsets: warpfold_output,
    order: warpfold_output,
) -> warpfold_status {
    // SAFETY: the queue and the arrays are as the header asks.
    unsafe {
        on_queue(queue, |call| {
            let segments = size("the count of offsets", offsets.count)?.checked_sub(1);
            let segments = segments.ok_or_else(|| invalid("offsets must not be empty: n groups have n + 1".into()))?;
            let (ids, out_of_range) = (call.lists.input("ids", ids)?, out_of_range(call, flags)?);
            let outs = [call.lists.output("offsets", offsets)?, call.lists.output("order", order)?];
            let mut group = Group { out_of_range, index: outs[0].dtype, ..Group::new(&ids, segments) };
            call.run_named(&mut group, &["offsets", "order"], outs)
        })
    }
}

/// Gives the distinct items of `x`, sorted, with all NaNs as one and both zeros as one. It never waits.
///
/// - `out` and `out_size` are as for `warpfold_compress`.
/// - `index` may be left out. It takes the first position of each distinct item, and has the count of `out`.
/// - `inverse` may be left out. It takes, for each item of `x`, its position among the distinct ones.
/// - `counts` may be left out. It takes how often each distinct item occurs, and has the count of `out`.
///
/// Those three are of `WARPFOLD_I64`.
///
/// ```c
/// uint64_t x[] = {7, 3, 7}, keys[3];
/// int64_t inverse[3], size[1];
/// warpfold_unique(&cpu, IN(x, U64), OUT(keys, U64), no_output, OUT(inverse, I64), no_output, OUT(size, I64));
/// assert(size[0] == 2 && keys[0] == 3 && keys[1] == 7 && inverse[0] == 1 && inverse[1] == 0);
/// ```
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfold_unique(
    queue: *const warpfold_queue,
    x: warpfold_input,
    out: warpfold_output,
    index: warpfold_output,
    inverse: warpfold_output,
    counts: warpfold_output,
    out_size: warpfold_output,
) -> warpfold_status {
    // SAFETY: the queue and the arrays are as the header asks.
    unsafe {
        on_queue(queue, |call| {
            let all = [
                (Extra::Index, "index", index),
                (Extra::Inverse, "inverse", inverse),
                (Extra::Counts, "counts", counts),
            ];
            let given = || all.iter().filter(|(.., list)| !warpfold_input::from(*list).is_left_out());
            let extras = Vec::from_iter(given().map(|(extra, ..)| *extra));
            let outs = [("out", out)].into_iter().chain(given().map(|&(_, name, list)| (name, list)));
            let (names, outs): (Vec<_>, Vec<_>) = outs.chain([("out_size", out_size)]).unzip();
            run_sized(call, &mut Unique::new("x", call.lists.input("x", x)?.into(), 0, &extras), &names, &outs)
        })
    }
}
