//! Checks the values of offsets.

use super::Queue;
use crate::model::error::{Result, error};
use crate::model::offsets::{Offsets, Verdict};
use crate::{cpu, gpu};

impl Offsets {
    /// Refuses offsets that are negative, decrease or pass `count`, if that is known. On a GPU this waits.
    ///
    /// # Safety
    ///
    /// The queue and the offsets must be valid.
    pub unsafe fn check(&mut self, queue: &Queue, count: Option<usize>) -> Result<()> {
        self.array().check("offsets", queue.device())?;
        let count = count.unwrap_or(usize::MAX);
        // SAFETY: the caller promises both.
        let verdict = unsafe {
            queue.ensure_may_wait(
                "checking offsets",
                "make the Segments before the capture, or skip the check (check=False)",
            )?;
            match queue {
                Queue::Cpu => cpu::check_offsets::check_offsets(self, self.limit(count))?,
                Queue::Gpu(queue) => gpu::check_offsets::check_offsets(queue, self, self.limit(count))?,
            }
        };
        match verdict {
            Verdict::Sound(reached) => self.checked = Some(reached),
            Verdict::Bad { position, bits, previous } => return Err(self.explain(position, bits, previous, count)),
        }
        Ok(())
    }

    /// Refuses checked offsets that pass `count`.
    ///
    /// # Safety
    ///
    /// The queue and the offsets must be valid.
    pub(crate) unsafe fn check_end(&self, queue: &Queue, count: usize) -> Result<()> {
        let Some(last) = self.checked.as_ref().map(|reached| reached.end).filter(|&last| last > count) else {
            return Ok(());
        };
        // SAFETY: the caller promises a valid queue.
        if !unsafe { queue.is_capturing()? } {
            // SAFETY: as above. This second pass finds the first offset past the end.
            unsafe { self.clone().check(queue, Some(count))? };
        }
        Err(error!(Value, "offsets must not pass the end, but the last is {last} and there are {count} items"))
    }
}
