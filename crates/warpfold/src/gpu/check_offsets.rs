//! Launches `check_offsets.cuh`, and waits for its report.

use super::Queue;
use super::arguments::Arguments;
use super::arrays::Access;
use super::program::{Entry, Program, Template};
use super::scratch::{Need, Scratch};
use crate::model::error::{Result, ensure};
use crate::model::offsets::{Offsets, Verdict};

static TEMPLATE: Template = Template { header: "check_offsets", name: "CheckOffsets" };

const THREADS: usize = 256;
const EACH: usize = 8;
const ENTRY: Entry = Entry::new("check", THREADS, 1);

/// # Safety
///
/// The queue and the offsets must be valid.
pub(crate) unsafe fn check_offsets(queue: &Queue, offsets: &Offsets, limit: u64) -> Result<Verdict> {
    let (driver, stream, array) = (&queue.card.driver, queue.stream, offsets.array());
    ensure!(
        // SAFETY: the caller promises a valid queue.
        !unsafe { driver.is_capturing(stream)? },
        Value,
        "checking offsets waits for the card, which graph capture forbids: \
         make the Segments before the capture, or skip the check (check=False)"
    );
    let mut report = [0u64; 3];
    let mut need = Need::default();
    need.add(1, size_of_val(&report));
    // The caller's scratch is sized for a primitive, not for this.
    let queue = &Queue { scratch: None, ..*queue };
    // SAFETY: as above.
    let scratch = unsafe { Scratch::acquire(queue, need)? };

    let access = Access::for_offsets(offsets);
    let mut arguments = Arguments::default();
    arguments.array(array, access).numbers([array.count(), limit as usize, scratch.address]);
    let functions = queue.card.kernels(&Program {
        template: &TEMPLATE,
        job: None,
        shifts: false,
        arrays: &[access],
        constants: &[THREADS, EACH],
        entries: &[ENTRY],
        words: arguments.words().len(),
    })?;
    let grid = ENTRY.grid(array.count().div_ceil(THREADS * EACH))?;
    // SAFETY: the scratch holds one report, and the arguments are this kernel's.
    unsafe {
        driver.fill(scratch.address, 0xff, size_of_val(&report), stream)?;
        driver.launch(functions[0], grid, arguments.words(), stream)?;
        driver.download(report.as_mut_ptr().cast(), scratch.address, size_of_val(&report), stream)?;
    }

    let fetch = |position: usize| {
        let mut bytes = [0; 8];
        // SAFETY: the kernel reported a position within the offsets, and an offset takes at most 8 bytes.
        unsafe { driver.download(bytes.as_mut_ptr(), array.address_of(position), array.dtype.size(), stream)? };
        Ok(u64::from_le_bytes(bytes))
    };
    Ok(match report.map(|word| word as usize) {
        [usize::MAX, first, last] => Verdict::Sound(first..last),
        [0, ..] => Verdict::Bad { position: 0, bits: fetch(0)?, previous: 0 },
        [position, ..] => Verdict::Bad { position, bits: fetch(position)?, previous: fetch(position - 1)? },
    })
}
