//! What concerns the library as a whole.

use crate::arrays::size;
use crate::status::{guarded, warpfold_status};

/// This header's release, as major * 1000000 + minor * 1000 + patch. A later library serves its callers too.
pub const WARPFOLD_VERSION: i32 = 2000;

/// Gives the `WARPFOLD_VERSION` of the library that is loaded.
///
/// ```c
/// assert(warpfold_version() >= WARPFOLD_VERSION);
/// ```
#[unsafe(no_mangle)]
pub extern "C" fn warpfold_version() -> i32 {
    WARPFOLD_VERSION
}

/// Sets how many `threads` each CPU call may use, the calling one included. Results do not depend on it. The default is
/// the number of processors that the process may run on.
///
/// ```c
/// warpfold_status status = warpfold_set_num_threads(2);
/// assert(status == WARPFOLD_OK);
/// ```
#[unsafe(no_mangle)]
pub extern "C" fn warpfold_set_num_threads(threads: i64) -> warpfold_status {
    guarded(|| warpfold::set_num_threads(size("threads", threads)?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::status::{WARPFOLD_ERROR_VALUE, WARPFOLD_OK};

    #[test]
    fn the_version_is_the_packages() {
        let parts = env!("CARGO_PKG_VERSION").split('.').map(|part| part.parse::<i32>().unwrap());
        assert_eq!(parts.reduce(|version, part| 1000 * version + part), Some(warpfold_version()));
    }

    #[test]
    fn there_must_be_a_thread() {
        let statuses = [-1, 0, 1].map(|threads| warpfold_set_num_threads(threads));
        assert_eq!(statuses, [WARPFOLD_ERROR_VALUE, WARPFOLD_ERROR_VALUE, WARPFOLD_OK]);
    }
}
