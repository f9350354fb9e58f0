//! The CPU's histogram, by privatised tables: samples of `[outer, len, inner]` give totals of `[outer, inner, bins]`.
//!
//! A task takes a group of whole batches, or a part of one batch. It finds each sample's bin (`locate.rs`), counts it
//! in a table of its own (`counter.rs`), and adds that table to the totals in an ordered section, so that the order of
//! float additions depends on position alone. Integer tables are added in any order.
//!
//! ```text
//! bins of the samples   task 0: 2 0 2    task 1: 1 2 2
//! privatised tables     [1 0 2]          [0 1 2]
//! totals                [1 0 2]   then   [1 1 4]
//! ```

pub mod counter;
pub mod finish;
pub mod locate;

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use num_complex::Complex;
use smallvec::SmallVec;

use self::counter::{Counter, MOST_COPIES};
use self::finish::{Total, finish};
use self::locate::{Grid, bins_of_bytes, locator};
use super::counting::Counting;
use crate::backend::cpu::memory::in_small_pages;
use crate::backend::cpu::ordered_section::OrderedSection;
use crate::backend::cpu::threads::{FEWEST_TASKS, for_each_task_in_order, num_threads};
use crate::base::dtype::DType;
use crate::base::error::{Result, reserved};
use crate::base::number::Number;
use crate::ops::cpu::basic::Arithmetic;
use crate::source::axes::Batches;

const LEAST_TASK: usize = 1 << 15;
const USUAL_TASK: usize = 1 << 18;
/// With fewer samples, a counter for each value of a byte costs more than it saves.
const FEWEST_BY_VALUE: usize = 1024;
/// A task has this many samples for each of its counters, so that clearing and adding them up costs little.
const SAMPLES_A_COUNTER: usize = 8;
/// What the copies of a table would take as totals. Narrow counters take half, rather than more copies.
const COPIED_BYTES: usize = 128 << 10;
/// With so many bytes of results for each sample, mapping a small page for each costs less than clearing huge ones.
const SPARSE_BYTES: usize = 64 << 10;

/// The `countings` differ only in their weights and results, and those with one type of totals take one pass.
/// `is_cleared` says that the results are zero already.
pub fn histograms(countings: &[Counting], is_cleared: bool) -> Result<()> {
    if let ([Counting { samples, results, .. }], true) = (countings, is_cleared) {
        let bytes = results.count() * results.dtype.size();
        if samples.count() < bytes / SPARSE_BYTES {
            return in_small_pages(results.address, bytes, || by_type(countings, true));
        }
    }
    by_type(countings, is_cleared)
}

fn by_type(countings: &[Counting], is_cleared: bool) -> Result<()> {
    for total in [DType::I64, DType::F64, DType::C128] {
        let alike = SmallVec::<[_; 2]>::from_iter(countings.iter().filter(|counting| counting.total == total));
        let Some(first) = alike.first() else { continue };
        match total {
            // Narrow counters let twice as many stay in the cache.
            DType::I64 if first.weights.is_none() && u32::try_from(first.batches.len).is_ok() => {
                histograms_in::<i64, u32>(&alike, is_cleared)
            }
            DType::I64 => histograms_in::<i64, i64>(&alike, is_cleared),
            DType::F64 => histograms_in::<f64, f64>(&alike, is_cleared),
            _ => histograms_in::<Complex<f64>, Complex<f64>>(&alike, is_cleared),
        }?;
    }
    Ok(())
}

/// Totals are of type `T`, and the counters of tasks' tables of type `C`.
fn histograms_in<T: Total, C: Arithmetic>(countings: &[&Counting], is_cleared: bool) -> Result<()> {
    let counting = countings[0];
    let (Batches { outer, len, inner }, bins, zero) = (counting.batches, counting.bins.count(), 0u8.cast::<C>());
    let (batch_len, batch_span) = (len * inner, inner * bins);
    let by_value = counting.sample.size() == 1
        && counting.grid.is_empty()
        && len >= FEWEST_BY_VALUE
        && (bins >= 256 || inner * 256 * size_of::<T>() <= COPIED_BYTES);
    let span = if by_value { 256 } else { bins };
    let copies = (COPIED_BYTES / size_of::<T>()).min(batch_len / SAMPLES_A_COUNTER) / (inner * span);
    let copies = 1 << copies.clamp(1, MOST_COPIES).ilog2();
    let task_len = (counting.samples.count() / FEWEST_TASKS).clamp(LEAST_TASK, USUAL_TASK);
    let part_len = task_len.max(SAMPLES_A_COUNTER * inner * span * copies);
    let (parts, group) = (batch_len.div_ceil(part_len).max(1), (task_len / batch_len.max(batch_span)).max(1));
    let tasks = outer.div_ceil(group) * parts;
    let locator = locator(counting.bins, counting.sample, counting.samples.count())?;
    let bins_of_values = by_value.then(|| bins_of_bytes(&*locator, counting.sample));
    let counter = Counter { countings, locator, grid: Grid::new(counting)?, bins_of_values, span, copies };

    // All is allocated before the results are touched.
    let has_tables = parts > 1 || copies > 1 || by_value;
    let table_len = group.min(outer) * inner * span * copies;
    let tables = 0..if has_tables { num_threads().min(tasks) } else { 0 };
    let tables = tables.map(|_| reserved::<C>(countings.len() * table_len));
    let tables = Mutex::new(tables.collect::<Result<Vec<_>>>()?);
    let idle_tables = || tables.lock().unwrap_or_else(PoisonError::into_inner);
    // The address of each counting's totals, and their memory if they lie apart from its results.
    let mut totals = SmallVec::<[(usize, Option<Vec<T>>); 2]>::new();
    for counting @ Counting { results, .. } in countings {
        let is_direct = counting.is_direct() && results.is_dense();
        let mut apart = (!is_direct).then(|| reserved::<T>(outer * batch_span)).transpose()?;
        totals.push((apart.as_mut().map_or(results.address, |apart| apart.as_mut_ptr() as usize), apart));
    }

    let clear = |batches: Range<usize>| {
        for &(address, _) in totals.iter().filter(|(_, apart)| apart.is_some() || !is_cleared) {
            // SAFETY: there are so many totals, and zero bytes are a zero of each type.
            unsafe { (address as *mut T).add(batches.start * batch_span).write_bytes(0, batches.len() * batch_span) }
        }
    };
    if parts > 1 {
        clear(0..outer);
    }
    let section = OrderedSection::new(());
    for_each_task_in_order(tasks, |space, task| {
        let (batches, part) = (task / parts * group..outer.min((task / parts + 1) * group), task % parts);
        let begin = batches.start * batch_len + part * part_len;
        let range = begin..(batches.end * batch_len).min(begin + part_len);
        if parts == 1 {
            clear(batches.clone());
        }
        // SAFETY: these totals are the group's, and if it has several parts only one at a time asks for them.
        let own_totals = totals.iter().map(|&(address, _)| unsafe {
            let first = (address as *mut T).add(batches.start * batch_span);
            std::slice::from_raw_parts_mut(first, batches.len() * batch_span)
        });
        if !has_tables {
            // SAFETY: the range lies in the samples, the only source that `space` reads.
            return unsafe { counter.count(range, own_totals.collect(), space) };
        }
        let (ticket, mut table) = (
            (parts > 1 && T::DTYPE != DType::I64).then(|| section.ticket(task)),
            idle_tables().pop().unwrap_or_default(),
        );
        table.clear();
        table.resize(countings.len() * table_len, zero);
        // SAFETY: the range lies in the samples, the only source that `space` reads.
        unsafe { counter.count(range, table.chunks_mut(table_len).collect(), space) };
        let add_table = |_: &mut ()| {
            table.chunks(table_len).zip(own_totals).for_each(|(table, totals)| counter.add_table(table, totals));
        };
        match ticket {
            Some(mut ticket) => ticket.enter(add_table),
            None if parts > 1 => section.enter_unordered(add_table),
            None => add_table(&mut ()),
        }
        idle_tables().push(table);
    })?;
    for (counting, (_, apart)) in countings.iter().zip(totals) {
        let Some(mut apart) = apart else { continue };
        // SAFETY: the tasks have ended, and filled a total for each result.
        unsafe {
            apart.set_len(outer * batch_span);
            finish(counting, &apart)?;
        }
    }
    Ok(())
}
