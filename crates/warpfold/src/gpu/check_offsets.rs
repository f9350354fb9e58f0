//! Launches `check_offsets.cuh`, and waits for its report.

use super::Queue;
use super::arguments::Arguments;
use super::arrays::Access;
use super::fetch::answer;
use super::program::{Entry, Program, Template};
use crate::model::error::Result;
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
    let (mut report, access) = ([0u64; 3], Access::for_offsets(offsets));
    let check = |queue: Queue, report: usize| {
        let mut arguments = Arguments::default();
        arguments.array(array, access).numbers([array.count(), limit as usize, report]);
        let functions = queue.card.kernels(&Program {
            template: &TEMPLATE,
            job: None,
            shifts: false,
            arrays: &[access],
            constants: &[THREADS, EACH],
            entries: &[ENTRY],
            words: arguments.words().len(),
        })?;
        // SAFETY: the arguments are this kernel's.
        unsafe { queue.launch_each(functions, &[ENTRY.grid(array.count().div_ceil(THREADS * EACH))?], &arguments) }
    };
    // SAFETY: the caller promises a valid queue.
    unsafe { answer(queue, &mut report, check)? };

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
