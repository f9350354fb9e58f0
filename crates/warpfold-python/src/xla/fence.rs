//! Keeps XLA's next kernel from starting before a call has ended.
//!
//! From sm_90 on, each of warpfold's kernels lets the next start early, which must then wait before it reads. XLA's
//! kernels start early too, but XLA takes their operands for constant, so their loads may come before that wait. A
//! memset between the two lets nothing start early.

use std::sync::{Mutex, PoisonError};

use warpfold::Device;
use warpfold::erased::{self, Place, Stream};

const BYTES: usize = 4;

/// The address on each card that the memsets write, and that nothing reads.
static TARGETS: Mutex<Vec<(Device, usize)>> = Mutex::new(Vec::new());

/// Queues the memset. On the CPU it does nothing.
///
/// # Safety
///
/// On a card, `stream` must be a live stream of it.
pub unsafe fn queue(device: Device, stream: usize) -> warpfold::Result<()> {
    let Some(card) = erased::card_of(device)? else { return Ok(()) };
    let mut targets = TARGETS.lock().unwrap_or_else(PoisonError::into_inner);
    let target = match targets.iter().find(|(own, _)| *own == device) {
        Some(&(_, target)) => target,
        None => {
            let target = card.driver.allocate_persistent(BYTES, Place::Card)?;
            targets.push((device, target));
            target
        }
    };
    drop(targets);
    // SAFETY: the stream is live, and the target has that many bytes for the life of the process.
    unsafe { card.driver.fill(target, 0, BYTES, Stream(stream)) }
}
