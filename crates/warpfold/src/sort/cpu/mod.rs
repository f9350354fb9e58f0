//! Sorts on the CPU, by a distribution sort: a long part is split into buckets that fit the cache (`split.rs`), and
//! short parts and buckets alike are sorted in a thread's own buffers (`batch.rs`, `short.rs`).
//!
//! A task takes the parts that start in its stretch of the items. It sets a long one aside, for all threads to share:
//!
//! ```text
//! offsets [0 2 3 5 40 42], 4 items a task    task 0 sorts 0..2, 2..3, 3..5    task 1 sets 5..40 aside
//! ```

mod batch;
mod buckets;
pub mod column;
mod job;
pub mod network;
mod radix;
pub mod ranks;
mod short;
mod split;
pub mod words;

use std::ops::Range;

use self::batch::Batch;
use self::column::Column;
use self::job::{Job, Sink, Source};
use self::split::{is_in_order, room_for_buckets, split};
use self::words::{Item, Tagged};
use super::lists::{Lists, Parts};
use crate::backend::cpu::indices::HostOffsets;
use crate::backend::cpu::threads::{map_tasks, num_threads};
use crate::base::array::Array;
use crate::base::error::{Result, reserved};

/// The most items of a part that one thread sorts in its buffers.
const MAX_SHORT: usize = 1 << 17;
const TASK_ITEMS: usize = 1 << 14;
/// A batch ends once it has this many items, so that tiny parts stay in the first-level cache.
const BATCH_ITEMS: usize = 1 << 10;
/// The offsets that are read at a time.
const BATCH_PARTS: usize = 256;

pub fn sort(lists: &Lists) -> Result<()> {
    let (count, payload) = (lists.keys.count(), lists.payload.as_ref());
    let job = Job {
        coding: lists.coding,
        from: Source { keys: Column::new(lists.keys), values: payload.and_then(|it| it.given).map(Column::new) },
        to: Sink { keys: lists.sorted_keys.map(Column::new), values: payload.map(|it| Column::new(it.sorted)) },
        is_relative: payload.is_some_and(|it| it.is_relative),
        is_split: false,
    };
    let (offsets, parts) = match lists.parts {
        Parts::Rows(len) => (HostOffsets::Even(len), count / len),
        Parts::Segments(offsets) => (HostOffsets::new(offsets.array()), offsets.segments()),
    };
    let start = offsets.get(0).min(count as u64) as usize;
    let end = offsets.get(parts).clamp(start as u64, count as u64) as usize;
    for outside in [0..start, end..count] {
        job.copy(outside, (!job.is_relative).then_some(0))?;
    }
    let sort_parts = match (lists.key_type().size(), payload) {
        (..=4, None) => sort_parts::<u32>,
        (..=4, Some(_)) => sort_parts::<Tagged<u32>>,
        (_, None) => sort_parts::<u64>,
        (_, Some(_)) => sort_parts::<Tagged<u64>>,
    };
    sort_parts(&job, offsets, parts, start..end)
}

/// Where a task starts.
#[derive(Clone, Copy)]
struct Cut {
    part: usize,
    item: usize,
}

/// Sorts so many parts, which cover `items`.
fn sort_parts<T: Item>(job: &Job, offsets: HostOffsets, parts: usize, items: Range<usize>) -> Result<()> {
    // The cuts rise whatever the offsets hold, so no two tasks share an item or a part.
    let mut cuts = reserved(items.len() / TASK_ITEMS + 2)?;
    let mut cut = Cut { part: 0, item: items.start };
    cuts.push(cut);
    while cut.item < items.end {
        let least = items.end.min(cut.item + TASK_ITEMS) as u64;
        let part = offsets.first_from(least, cut.part..parts);
        cut = Cut { part, item: offsets.get(part).clamp(least, items.end as u64) as usize };
        cuts.push(cut);
    }
    let set_aside = map_tasks(cuts.len() - 1, |batch, task| sort_short::<T>(job, offsets, &cuts[task..], batch))?;
    let mut long = Vec::new();
    for parts in set_aside {
        long.extend(parts?);
    }

    // Where there are enough long parts to go round, threads take whole ones, and so wait for each other less.
    let share = long.iter().map(Range::len).sum::<usize>() / (4 * num_threads());
    let (shared, whole): (Vec<_>, Vec<_>) = long.into_iter().partition(|part| part.len() > share);
    shared.iter().try_for_each(|part| sort_long::<T>(job, part))?;
    map_tasks(whole.len(), |(), task| sort_long::<T>(job, &whole[task]))?.into_iter().collect()
}

/// Sorts the short parts between the first two cuts, and gives the long ones.
fn sort_short<T: Item>(
    job: &Job,
    offsets: HostOffsets,
    cuts: &[Cut],
    batch: &mut Batch<T>,
) -> Result<Vec<Range<usize>>> {
    let (mut long, mut bounds, last) = (Vec::new(), [cuts[0].item; BATCH_PARTS + 1], cuts[1].item as u64);
    for part in (cuts[0].part..cuts[1].part).step_by(BATCH_PARTS) {
        let count = BATCH_PARTS.min(cuts[1].part - part);
        offsets.read(part + 1, &mut bounds[1..=count], |offset| offset.min(last) as usize);
        let mut first = 0;
        for end in 1..=count {
            bounds[end] = bounds[end].max(bounds[end - 1]);
            if bounds[end] - bounds[end - 1] > MAX_SHORT {
                long.push(bounds[end - 1]..bounds[end]);
                batch.sort(job, &bounds[first..end])?;
                first = end;
            } else if end == count || bounds[end] - bounds[first] >= BATCH_ITEMS {
                batch.sort(job, &bounds[first..=end])?;
                first = end;
            }
        }
        bounds[0] = bounds[count];
    }
    Ok(long)
}

fn sort_long<T: Item>(job: &Job, part: &Range<usize>) -> Result<()> {
    if is_in_order::<T::Code>(job, part)? {
        return job.copy(part.clone(), Some(job.base(part)));
    }
    let mut store = Vec::new();
    let from = room_for_buckets(job, part, &mut store)?;
    let (offsets, are_exact) = split::<T::Code>(job, part, from)?;
    // One bucket holds every key only if the keys changed meanwhile, and splitting it again might never end.
    if offsets.windows(2).any(|pair| pair[1] - pair[0] == part.len() as u64) {
        return Ok(());
    }
    let job = Job { from, is_relative: false, is_split: true, ..*job };
    let sort_buckets = |offsets: &[u64]| {
        let items = offsets[0] as usize..offsets[offsets.len() - 1] as usize;
        sort_parts::<T>(&job, HostOffsets::new(&Array::from_slice(offsets)), offsets.len() - 1, items)
    };
    match offsets[..] {
        [first, second, .., next_to_last, last] if are_exact => {
            job.copy(second as usize..next_to_last as usize, Some(0))?;
            sort_buckets(&[first, second]).and_then(|()| sort_buckets(&[next_to_last, last]))
        }
        _ => sort_buckets(&offsets),
    }
}
