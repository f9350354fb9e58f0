//! The scratch that streams keep for good, so that a repeated call allocates nothing.
//!
//! A stream runs its launches in turn, so a call of one launch may share *persistent scratch* with every other such
//! call. It needs no clearing either, because its kernel leaves it fit for the next. A call of several launches locks
//! the stream's *workspace* until it has queued them all. Both are found by the stream's id, as handles get reused.
//!
//! A few bytes that the host waits for are written straight to a *mapped slot* in its own memory, which saves a copy.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use super::driver::{Driver, Place, Stream};
use super::graph_memory::lock;
use crate::base::error::Result;

/// The bytes of a counter.
pub const COUNTER: usize = 16;
/// The bytes of a mapped slot, and of the page that slots are cut from.
pub const SLOT: usize = 64;
const PAGE: usize = 4096;
/// The most bytes of a download that go through page-locked memory of our own.
pub const DOWNLOAD_BUFFER: usize = 64 << 10;
/// Nothing tells us when a stream is destroyed, so later streams do without.
const MAX_PERSISTENT: usize = 128;
const MAX_WORKSPACES: usize = 32;
/// Persistent scratch is cleared again after so many calls, before the epochs of `scan/look_back.cuh` could repeat.
const USES_BETWEEN_CLEARS: u32 = 1 << 30;

/// What a launch counts on finding in its scratch, and leaves there.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Contents {
    /// A counter at zero, and then anything.
    Counter,
    /// A counter and tile states: zeros, or what an earlier launch left.
    TileStates,
    /// Zeros throughout.
    Zeros,
}

impl Contents {
    pub fn persistent_bytes(self) -> usize {
        match self {
            Self::Counter => COUNTER + (128 << 10),
            Self::TileStates => 512 << 10,
            Self::Zeros => COUNTER + (256 << 10),
        }
    }

    /// How many of `bytes` must be cleared.
    pub fn cleared(self, bytes: usize) -> usize {
        if self == Self::Counter { COUNTER } else { bytes }
    }
}

/// Memory on a card.
#[derive(Clone, Copy, Debug, Default)]
pub struct Region {
    pub address: usize,
    pub bytes: usize,
}

struct Persistent {
    address: usize,
    uses: u32,
}

/// What the streams of one card keep.
#[derive(Default)]
pub struct StreamScratch {
    persistent: Mutex<HashMap<(u64, Contents), Persistent>>,
    workspaces: Mutex<HashMap<u64, &'static Mutex<Region>>>,
    idle_slots: Mutex<Vec<usize>>,
    idle_buffers: Mutex<Vec<usize>>,
}

impl StreamScratch {
    /// The address of a stream's persistent scratch, unless too many streams have some.
    ///
    /// # Safety
    ///
    /// `stream` must be a live stream of the driver whose id is `id`, and not be under capture.
    pub unsafe fn persistent(
        &self,
        driver: &dyn Driver,
        stream: Stream,
        id: u64,
        contents: Contents,
    ) -> Result<Option<usize>> {
        let (mut all, bytes) = (lock(&self.persistent), contents.persistent_bytes());
        let is_new = !all.contains_key(&(id, contents));
        if is_new && all.keys().filter(|key| key.1 == contents).count() < MAX_PERSISTENT {
            all.insert(
                (id, contents),
                Persistent { address: driver.allocate_persistent(bytes, Place::Card)?, uses: 0 },
            );
        }
        let Some(Persistent { address, uses }) = all.get_mut(&(id, contents)) else { return Ok(None) };
        if *uses == 0 {
            // SAFETY: the stream is live, and the bytes cleared lie in the allocation.
            unsafe { driver.fill(*address, 0, contents.cleared(bytes), stream)? };
        }
        *uses = (*uses + 1) % USES_BETWEEN_CLEARS;
        Ok(Some(*address))
    }

    /// Lends `work` the address of a mapped slot. Whatever it has the card write there must be done when it returns.
    pub fn with_slot<T>(&self, driver: &dyn Driver, work: impl FnOnce(usize) -> Result<T>) -> Result<T> {
        lend(&self.idle_slots, SLOT, driver, work)
    }

    /// As [`with_slot`](Self::with_slot), for [`DOWNLOAD_BUFFER`] bytes.
    pub fn with_download_buffer<T>(&self, driver: &dyn Driver, work: impl FnOnce(usize) -> Result<T>) -> Result<T> {
        lend(&self.idle_buffers, DOWNLOAD_BUFFER, driver, work)
    }

    /// A stream's workspace, grown to at least `bytes`, unless it is in use or too many streams have one.
    ///
    /// # Safety
    ///
    /// `stream` must be a live stream of the driver whose id is `id`, and not be under capture.
    pub unsafe fn workspace(
        &self,
        driver: &dyn Driver,
        stream: Stream,
        id: u64,
        bytes: usize,
    ) -> Result<Option<MutexGuard<'static, Region>>> {
        let mut all = lock(&self.workspaces);
        if all.len() < MAX_WORKSPACES {
            all.entry(id).or_insert_with(|| Box::leak(Box::default()));
        }
        let Some(Ok(mut workspace)) = all.get(&id).copied().map(Mutex::try_lock) else { return Ok(None) };
        drop(all);
        if workspace.bytes < bytes {
            let bytes = bytes.next_power_of_two();
            // SAFETY: the stream is live, and only it has used the memory that is freed in its order.
            unsafe {
                let grown = Region { address: driver.allocate(bytes, stream)?, bytes };
                let old = std::mem::replace(&mut *workspace, grown);
                if old.bytes > 0 {
                    driver.free(old.address, stream)?;
                }
            }
        }
        Ok(Some(workspace))
    }
}

/// Lends `work` so many `bytes` of page-locked memory, from among the `idle` addresses or else from a new allocation.
fn lend<T>(
    idle: &Mutex<Vec<usize>>,
    bytes: usize,
    driver: &dyn Driver,
    work: impl FnOnce(usize) -> Result<T>,
) -> Result<T> {
    let mut addresses = lock(idle);
    if addresses.is_empty() {
        let first = driver.allocate_persistent(bytes.max(PAGE), Place::Host)?;
        addresses.extend((first..first + bytes.max(PAGE)).step_by(bytes));
    }
    let address = addresses.pop().expect("an allocation holds at least one");
    drop(addresses);
    let outcome = work(address);
    lock(idle).push(address);
    outcome
}
