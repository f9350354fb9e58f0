//! How much memory the host has, and the allocation of large temporaries.

use std::alloc::{Layout, alloc_zeroed};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use crate::base::device::Device;
use crate::base::error::{Result, error, reserved};

/// The largest size that is admitted without asking the system, which is slow. It rises to the highest limit that the
/// system has reported, so a container's limit that is lowered later is not seen.
static SURE_BYTES: AtomicU64 = AtomicU64::new(64 << 20);

/// False if so many bytes exceed the memory and swap of the machine, or of the process's container. A GPU's allocator
/// refuses too many by itself, so there they need only fit an address.
pub fn could_hold(device: Device, bytes: usize) -> bool {
    if device != Device::Cpu {
        return bytes <= isize::MAX as usize;
    }
    if bytes as u64 <= SURE_BYTES.load(Relaxed) {
        return true;
    }
    let system = System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()));
    let memory = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    let limit = memory + system.total_swap();
    SURE_BYTES.fetch_max(limit, Relaxed);
    bytes as u64 <= limit
}

/// How many of `wanted` allocations of `bytes` each the process's limits (`ulimit -v` and `-d`) leave room for now. It
/// halves the number until they fit.
pub fn how_many_fit(wanted: usize, bytes: usize) -> usize {
    if !is_limited() {
        return wanted;
    }
    let halves = std::iter::successors(Some(wanted), |count| Some(count / 2)).take_while(|&count| count > 0);
    // The compiler would drop an allocation that nothing sees.
    halves.into_iter().find(|count| std::hint::black_box(reserved::<u8>(count * bytes)).is_ok()).unwrap_or(0)
}

/// So many zeros, or an error where `vec!` would abort. The system maps many as they are first touched, so threads
/// share that cost.
pub fn zeroed_words(count: usize) -> Result<Vec<u64>> {
    let failure = || error!(Memory, "cannot allocate {} bytes on the cpu", count.saturating_mul(8));
    let layout = Layout::array::<u64>(count.max(1)).map_err(|_| failure())?;
    // SAFETY: the layout is not empty.
    let words = std::ptr::NonNull::new(unsafe { alloc_zeroed(layout) }).ok_or_else(failure)?;
    ask_for_huge_pages(words.as_ptr() as usize, layout.size());
    // SAFETY: the global allocator has just made this layout, and zeros are numbers.
    Ok(unsafe { Vec::from_raw_parts(words.as_ptr().cast(), count, count.max(1)) })
}

/// Linux often gives huge pages only on request, as NumPy makes for its arrays. They take a fraction of the faults.
pub fn ask_for_huge_pages(address: usize, bytes: usize) {
    advise(address, bytes, true);
}

/// Runs `work`, which writes a few places of new memory, without huge pages: the system clears a whole page for each
/// place. What stays untouched may take huge pages afterwards.
pub fn in_small_pages<T>(address: usize, bytes: usize, work: impl FnOnce() -> T) -> T {
    advise(address, bytes, false);
    let outcome = work();
    advise(address, bytes, true);
    outcome
}

#[cfg(target_os = "linux")]
fn advise(address: usize, bytes: usize, wants_huge_pages: bool) {
    use rustix::mm::{Advice, madvise};
    // A multiple of every small page.
    const ALIGNMENT: usize = 64 << 10;
    const HUGE_PAGE: usize = 2 << 20;
    let (start, end) = (address.next_multiple_of(ALIGNMENT), (address + bytes) / ALIGNMENT * ALIGNMENT);
    if start + HUGE_PAGE <= end {
        let advice = if wants_huge_pages { Advice::LinuxHugepage } else { Advice::LinuxNoHugepage };
        // SAFETY: this advice changes neither what any memory holds nor who may use it.
        let _ = unsafe { madvise(start as _, end - start, advice) };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise(_address: usize, _bytes: usize, _wants_huge_pages: bool) {}

#[cfg(unix)]
fn is_limited() -> bool {
    use rustix::process::{Resource, getrlimit};
    [Resource::As, Resource::Data].into_iter().any(|resource| getrlimit(resource).current.is_some())
}

#[cfg(not(unix))]
fn is_limited() -> bool {
    false
}
