//! The sorts.

use warpfold::Result;
use warpfold::erased::{Offsets, Sort, Sorted, Within};

use crate::arrays::{warpfold_input, warpfold_output};
use crate::queue::{Call, on_queue, warpfold_queue};
use crate::status::{invalid, warpfold_status};

/// A sort's flag: the greatest come first. NaN is still last, and ties still keep their order.
pub const WARPFOLD_DESCENDING: u32 = 8;

/// Offsets that may be left out, which the call is then to check.
pub fn offsets_of<'a>(call: &'a Call, offsets: warpfold_input) -> Result<Option<Offsets<'a>>> {
    let mut offsets = call.lists.optional("offsets", offsets)?.map(Offsets::new).transpose()?;
    offsets.iter_mut().for_each(|offsets| offsets.wants_check = call.checks);
    Ok(offsets)
}

/// A sort of `keys`, within the segments of any `offsets`.
fn sort_of<'a>(
    call: &'a Call,
    (name, keys): (&'static str, warpfold_input),
    offsets: warpfold_input,
    flags: u32,
    gives: Sorted<'a>,
) -> Result<Sort<'a>> {
    if flags & !WARPFOLD_DESCENDING != 0 {
        return Err(invalid(format!("the sort's flags are {flags:#x}, which holds an unknown one")));
    }
    let offsets = offsets_of(call, offsets)?;
    let (keys, within) = (call.lists.input(name, keys)?.into(), offsets.map_or(Within::Flat, Within::Segments));
    Ok(Sort { keys, times: 0, within, descending: flags & WARPFOLD_DESCENDING != 0, gives, name })
}

/// Sorts the items of `x`. NaN comes last, and complex numbers go by their real parts first.
///
/// - `offsets` may be left out. Otherwise each of their segments is sorted by itself, and an item that is in no segment
///   stays where it is.
/// - `flags` is 0 or `WARPFOLD_DESCENDING`.
/// - `out` has the type and the count of `x`, and may be `x` itself.
///
/// ```c
/// int32_t x[] = {4, 9, 2};
/// warpfold_sort(&cpu, IN(x, I32), no_input, WARPFOLD_DESCENDING, OUT(x, I32));
/// assert(x[0] == 9 && x[1] == 4 && x[2] == 2);
/// ```
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfold_sort(
    queue: *const warpfold_queue,
    x: warpfold_input,
    offsets: warpfold_input,
    flags: u32,
    out: warpfold_output,
) -> warpfold_status {
    // SAFETY: the queue and the arrays are as the header asks.
    unsafe {
        on_queue(queue, |call| {
            let mut sort = sort_of(call, ("x", x), offsets, flags, Sorted::Items(Vec::new()))?;
            call.run(&mut sort, [call.lists.output("out", out)?])
        })
    }
}

/// Gives the indices that put `keys` in the order of `warpfold_sort`. Keys that tie keep their own order.
///
/// - `offsets` and `flags` are as for `warpfold_sort`.
/// - `out` takes an int64 for each key, which counts from the start of its segment. One in no segment gives -1.
///
/// ```c
/// float keys[] = {4, 9, 2, 7, 1};
/// int32_t offsets[] = {0, 3, 5};
/// int64_t order[5];
/// warpfold_argsort(&cpu, IN(keys, F32), IN(offsets, I32), 0, OUT(order, I64));
/// assert(order[0] == 2 && order[1] == 0 && order[2] == 1 && order[3] == 1 && order[4] == 0);
/// ```
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfold_argsort(
    queue: *const warpfold_queue,
    keys: warpfold_input,
    offsets: warpfold_input,
    flags: u32,
    out: warpfold_output,
) -> warpfold_status {
    // SAFETY: the queue and the arrays are as the header asks.
    unsafe {
        on_queue(queue, |call| {
            let mut sort = sort_of(call, ("keys", keys), offsets, flags, Sorted::Indices { absolute: false })?;
            call.run(&mut sort, [call.lists.output("out", out)?])
        })
    }
}

/// Puts `keys` in the order of `warpfold_sort`, and moves a value with each. Keys that tie keep their own order.
///
/// - `values` has one item of any type for each key.
/// - `offsets` and `flags` are as for `warpfold_sort`.
/// - `out_keys` and `out_values` have the types and counts of those inputs, and each may be its input itself.
///
/// ```c
/// uint8_t keys[] = {2, 0, 2};
/// double values[] = {0.5, 1.5, 2.5};
/// warpfold_sort_by_key(&cpu, IN(keys, U8), IN(values, F64), no_input, 0, OUT(keys, U8), OUT(values, F64));
/// assert(keys[0] == 0 && values[0] == 1.5 && values[1] == 0.5 && values[2] == 2.5);
/// ```
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfold_sort_by_key(
    queue: *const warpfold_queue,
    keys: warpfold_input,
    values: warpfold_input,
    offsets: warpfold_input,
    flags: u32,
    out_keys: warpfold_output,
    out_values: warpfold_output,
) -> warpfold_status {
    // SAFETY: the queue and the arrays are as the header asks.
    unsafe {
        on_queue(queue, |call| {
            const NAMES: &[&str] = &["out_keys", "out_values"];
            let values = Sorted::Items(vec![call.lists.input("values", values)?]);
            let outs = [call.lists.output(NAMES[0], out_keys)?, call.lists.output(NAMES[1], out_values)?];
            call.run_named(&mut sort_of(call, ("keys", keys), offsets, flags, values)?, NAMES, outs)
        })
    }
}
