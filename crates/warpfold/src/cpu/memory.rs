//! How much memory the host has.

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// Asking takes longer than filling less than this.
const SURE_BYTES: usize = 64 << 20;

/// False if so many bytes exceed the memory and swap of the machine, or of the process's container.
pub fn could_hold(bytes: usize) -> bool {
    if bytes <= SURE_BYTES {
        return true;
    }
    let system = System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()));
    let memory = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    bytes as u64 <= memory + system.total_swap()
}
