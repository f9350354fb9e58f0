//! Finds the first offset that passes a limit or is under the one before it.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::offsets::HostOffsets;
use super::simd::vectorised;
use super::threads::for_each_task;
use crate::model::error::Result;
use crate::model::offsets::{Offsets, Verdict};

const TASK: usize = 1 << 16;
const BATCH: usize = 512;

/// `limit` must be under 2^63.
///
/// # Safety
///
/// The offsets must be valid.
pub(crate) unsafe fn check_offsets(offsets: &Offsets, limit: u64) -> Result<Verdict> {
    // SAFETY: the caller promises valid offsets.
    let (count, offsets) = (offsets.segments() + 1, unsafe { HostOffsets::new(offsets) });
    let before = |position: usize| position.checked_sub(1).map_or(0, |previous| offsets.get(previous));
    // The top bit is set if `offset` is 2^63 or more, over the limit or under `previous`.
    let fault = |previous: u64, offset: u64| offset | limit.wrapping_sub(offset) | offset.wrapping_sub(previous);
    let first_bad = AtomicUsize::new(usize::MAX);
    for_each_task(count.div_ceil(TASK), |(), task| {
        let mut batch = [0; BATCH + 1];
        for first in (task * TASK..count.min((task + 1) * TASK)).step_by(BATCH) {
            let batch = &mut batch[..=BATCH.min(count - first)];
            batch[0] = before(first);
            offsets.read(first, &mut batch[1..], |offset| offset);
            let faults = || batch.iter().zip(&batch[1..]).map(|(&previous, &offset)| fault(previous, offset));
            let any = vectorised(
                #[inline(always)]
                |_| faults().fold(0, |any, fault| any | fault),
            );
            if any >> 63 == 1 {
                first_bad.fetch_min(first + faults().take_while(|fault| fault >> 63 == 0).count(), Ordering::Relaxed);
                return;
            }
        }
    })?;
    Ok(match first_bad.into_inner() {
        usize::MAX => Verdict::Sound(offsets.get(0) as usize..offsets.get(count - 1) as usize),
        position => Verdict::Bad { position, bits: offsets.get(position), previous: before(position) },
    })
}
