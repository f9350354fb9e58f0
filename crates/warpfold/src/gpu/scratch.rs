//! The memory that a call's kernels work in. No two calls that may run at once share any.

use std::collections::HashMap;
use std::sync::PoisonError;

use super::Queue;
use crate::model::error::{Result, ensure};

/// Parts of scratch start on multiples of this.
const ALIGN: usize = 16;
const COUNTER: usize = ALIGN;

/// A home is a counter, which its kernels leave at zero, and this many bytes. A stream keeps its home for good.
const HOME_BYTES: usize = 128 << 10;
/// Nothing tells us when a stream is destroyed, so later streams do without.
const MAX_HOMES: usize = 128;

/// The address of each stream's home, by the stream's id.
pub type Homes = HashMap<u64, usize>;

/// Memory on a card.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub address: usize,
    pub bytes: usize,
}

/// The scratch that a call needs.
#[derive(Clone, Copy, Default)]
pub struct Need {
    bytes: usize,
    /// Whether the call is one launch, which needs a counter at zero and leaves it so.
    counted: bool,
}

impl Need {
    pub fn with_counter() -> Self {
        Self { bytes: COUNTER, counted: true }
    }

    /// Adds room for `count` values of `size` bytes, and returns their offset.
    pub fn add(&mut self, count: usize, size: usize) -> usize {
        let offset = self.bytes;
        self.bytes = offset.saturating_add(count.saturating_mul(size).saturating_add(ALIGN - 1) & !(ALIGN - 1));
        offset
    }

    /// How much a caller must supply, at any alignment.
    pub fn supplied_bytes(&self) -> usize {
        if self.bytes == 0 { 0 } else { self.bytes.saturating_add(ALIGN - 1) }
    }
}

/// Scratch for the launches that are queued while this lives.
pub struct Scratch<'a> {
    /// Of the counter, if there is one.
    pub address: usize,
    free_on: Option<&'a Queue>,
}

impl<'a> Scratch<'a> {
    /// # Safety
    ///
    /// The queue's stream, and its scratch if it has any, must be valid.
    pub unsafe fn acquire(queue: &'a Queue, need: Need) -> Result<Self> {
        let (driver, stream) = (&queue.card.driver, queue.stream);
        let borrowed = |address| Self { address, free_on: None };
        if need.bytes == 0 {
            return Ok(borrowed(0));
        }
        // SAFETY: the caller promises a valid stream, and the counter lies in the memory just found.
        unsafe {
            let scratch = if let Some(Region { address, bytes }) = queue.scratch {
                let wanted = need.supplied_bytes();
                ensure!(bytes >= wanted, Value, "the scratch has {bytes} bytes, but this call needs {wanted}");
                borrowed(address.next_multiple_of(ALIGN))
            } else if let Some(address) = home(queue, need)? {
                return Ok(borrowed(address));
            } else {
                Self { address: driver.allocate(need.bytes, stream)?, free_on: Some(queue) }
            };
            if need.counted {
                driver.fill(scratch.address, 0, COUNTER, stream)?;
            }
            Ok(scratch)
        }
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        if let Some(queue) = self.free_on {
            // SAFETY: `acquire` allocated it on this stream. A failure means a device fault, which the next call reports.
            _ = unsafe { queue.card.driver.free(self.address, queue.stream) };
        }
    }
}

/// The stream's home, if it suits the call. A stream runs its launches in turn, so threads that share the stream
/// may share the home for single launches. A graph may be replayed on any stream, so it may not.
///
/// # Safety
///
/// The queue's stream must be valid.
unsafe fn home(queue: &Queue, need: Need) -> Result<Option<usize>> {
    let (driver, stream) = (&queue.card.driver, queue.stream);
    // SAFETY: the caller promises a valid stream, and the counter lies in the memory just allocated.
    unsafe {
        if !need.counted || need.bytes > COUNTER + HOME_BYTES || driver.is_capturing(stream)? {
            return Ok(None);
        }
        let id = driver.stream_id(stream)?;
        let mut homes = queue.card.homes.lock().unwrap_or_else(PoisonError::into_inner);
        if !homes.contains_key(&id) && homes.len() < MAX_HOMES {
            let address = driver.allocate(COUNTER + HOME_BYTES, stream)?;
            driver.fill(address, 0, COUNTER, stream)?;
            homes.insert(id, address);
        }
        Ok(homes.get(&id).copied())
    }
}
