//! Groups items by their ids, with a stable radix sort of (id, position) pairs.

use super::offsets::HostOffsets;
use super::staging::scatter;
use super::threads::{for_each_task, map_tasks};
use crate::model::array::Array;
use crate::model::error::{Result, reserved};
use crate::model::grouping::Grouping;
use crate::model::number::Number;

/// A task writes to this many bits' worth of places at once, whose lines stay in the cache.
const DIGIT_BITS: u32 = 10;
const TASK: usize = 1 << 18;
const BATCH: usize = 512;

/// # Safety
///
/// The grouping's arrays must be valid, and nothing else may use its results.
pub unsafe fn group(grouping: &Grouping) -> Result<()> {
    // SAFETY: the caller promises it.
    unsafe {
        match &grouping.order {
            None => bisect(&grouping.ids, &grouping.offsets),
            Some(order) if order.dtype.size() == 4 => sort::<u32>(grouping, order.address),
            Some(order) => sort::<u64>(grouping, order.address),
        }
    }
}

/// Calls `visit` with the position and the id of each item of a task.
fn for_each_id(ids: HostOffsets, count: usize, task: usize, mut visit: impl FnMut(usize, usize)) {
    let mut batch = [0; BATCH];
    for first in (task * TASK..count.min((task + 1) * TASK)).step_by(BATCH) {
        let batch = &mut batch[..BATCH.min(count - first)];
        ids.read(first, batch, |id| id as usize);
        batch.iter().zip(first..).for_each(|(&id, at)| visit(at, id));
    }
}

/// # Safety
///
/// As for [`group`]. `order` must be the address of the grouping's, whose items are of the size of `I`.
unsafe fn sort<I: Number>(grouping: &Grouping, order: usize) -> Result<()> {
    let (count, digits) = (grouping.ids.count(), grouping.digits(DIGIT_BITS));
    let spare = if digits.passes > 1 { count } else { 0 };
    let mut spaces = [reserved::<I>(count)?, reserved(spare)?, reserved(spare)?];
    // Ids that change meanwhile could leave places unwritten.
    spaces.iter_mut().zip([count, spare, spare]).for_each(|(space, len)| space.resize(len, 0u8.cast()));
    let [last_ids, other_ids, other_positions] = spaces.each_mut().map(|space| space.as_mut_ptr() as usize);

    let (mut list, mut positions) = (grouping.ids.clone(), None);
    for pass in 0..digits.passes {
        let targets = [[last_ids, order], [other_ids, other_positions]][(digits.passes - 1 - pass) as usize % 2];
        // SAFETY: these are the caller's ids, or the last pass's.
        let ids = unsafe { HostOffsets::new(&list) };
        let digit = |id: usize| id >> (pass * digits.bits) & digits.mask();
        let mut firsts = map_tasks(count.div_ceil(TASK), |(), task| {
            let mut counts = vec![0; digits.mask() + 1];
            for_each_id(ids, count, task, |_, id| counts[digit(id)] += 1);
            counts
        })?;
        let mut total = 0;
        for digit in 0..=digits.mask() {
            firsts.iter_mut().for_each(|counts| total += std::mem::replace(&mut counts[digit], total));
        }
        for_each_task(firsts.len(), |next: &mut Vec<usize>, task| {
            next.clone_from(&firsts[task]);
            for_each_id(ids, count, task, |at, id| {
                let place = next[digit(id)].min(count - 1);
                next[digit(id)] = place + 1;
                // SAFETY: each list holds `count` indices, and the counts give each item a place of its own.
                unsafe {
                    let position =
                        positions.map_or((at as u64).cast(), |list: usize| (list as *const I).add(at).read());
                    (targets[0] as *mut I).add(place).write((id as u64).cast());
                    (targets[1] as *mut I).add(place).write(position);
                }
            });
        })?;
        (list, positions) = (Array::dense(list.device, targets[0], I::DTYPE, &[count]), Some(targets[1]));
    }
    // SAFETY: the last pass wrote the list, and the caller promises the offsets.
    unsafe { bisect(&list, &grouping.offsets) }
}

/// Writes at each offset how many of a sorted list are less than its position.
///
/// # Safety
///
/// Both lists must be valid, and nothing else may use the offsets.
pub unsafe fn bisect(sorted: &Array, offsets: &Array) -> Result<()> {
    // SAFETY: the caller promises it.
    let (count, ids) = (sorted.count(), unsafe { HostOffsets::new(sorted) });
    for_each_task(offsets.count().div_ceil(BATCH), |(), task| {
        let (mut found, mut low) = ([0u64; BATCH], 0);
        let found = &mut found[..BATCH.min(offsets.count() - task * BATCH)];
        for (offset, id) in found.iter_mut().zip(task * BATCH..) {
            low = ids.first_from(id as u64, low..count);
            *offset = low as u64;
        }
        // SAFETY: each task writes offsets of its own.
        unsafe { scatter(found, offsets, task * BATCH) };
    })
}
