//! A stream of a card, on which calls are queued.

use std::sync::MutexGuard;

use super::device::GpuDevice;
use super::driver::{Driver, EventHandle, Stream};
use super::scratch::{Contents, DOWNLOAD_BUFFER, Region, SLOT};
use crate::base::array::Array;
use crate::base::error::{Result, ensure, reserved};
use crate::base::number::Number;

/// With wider gaps than this between the items of a list, each is downloaded by itself.
const WIDEST_COPIED_STEP: usize = 4096;

/// An interface's own words, for the errors that name its arguments.
pub struct Terms {
    /// What it calls scratch that the caller supplies.
    pub scratch: &'static str,
    /// How to avoid any wait, if there is one way for all calls.
    pub capture_cure: Option<&'static str>,
}

/// A live stream of a card, and any scratch that the caller supplies.
#[derive(Clone, Copy)]
pub struct GpuQueue {
    card: &'static GpuDevice,
    stream: Stream,
    supplied: Option<Region>,
    pub terms: &'static Terms,
}

/// Scratch for the launches that are queued while this lives.
pub(crate) struct Scratch {
    pub address: usize,
    free_on: Option<GpuQueue>,
    _workspace: Option<MutexGuard<'static, Region>>,
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // SAFETY: `scratch` allocated it on this queue. A failure means a device fault, which the next call reports.
        _ = self.free_on.map(|queue| unsafe { queue.free(self.address) });
    }
}

impl GpuQueue {
    /// # Safety
    ///
    /// While the queue is used, `stream` must be a live stream of `card`. Any `supplied` scratch must be memory of the
    /// card that only the queue's calls use, one call at a time, until the stream has run them.
    pub unsafe fn new(card: &'static GpuDevice, stream: Stream, supplied: Option<Region>) -> Self {
        Self { card, stream, supplied, terms: &Terms { scratch: "the scratch", capture_cure: None } }
    }

    pub fn card(&self) -> &'static GpuDevice {
        self.card
    }

    pub fn stream(&self) -> Stream {
        self.stream
    }

    pub(crate) fn driver(&self) -> &'static dyn Driver {
        &*self.card.driver
    }

    /// The same stream with managed scratch.
    pub fn managed(&self) -> Self {
        Self { supplied: None, ..*self }
    }

    pub(crate) fn is_managed(&self) -> bool {
        self.supplied.is_none()
    }

    pub(crate) fn supplied_bytes(&self) -> usize {
        self.supplied.map_or(0, |region| region.bytes)
    }

    pub fn is_capturing(&self) -> Result<bool> {
        // SAFETY: a queue's stream is live.
        unsafe { self.driver().capture_id(self.stream) }.map(|id| id.is_some())
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: a queue's stream is live.
        unsafe { self.driver().synchronize(self.stream) }
    }

    /// Allocates in stream order, aligned to 256 bytes. Under capture the memory lasts as long as the graph.
    pub(crate) fn allocate(&self, bytes: usize) -> Result<usize> {
        // SAFETY: a queue's stream is live, and of its card.
        unsafe { self.card.graph_memory.allocate(self.driver(), self.card.device, bytes, self.stream) }
    }

    /// # Safety
    ///
    /// `address` must be from [`allocate`](Self::allocate). Only work that this stream is already ordered after, and
    /// any graph that was being captured then, may still use the memory.
    pub(crate) unsafe fn free(&self, address: usize) -> Result<()> {
        // SAFETY: a queue's stream is live, and nothing that it does not wait for uses the allocation.
        unsafe { self.card.graph_memory.free(self.driver(), address, self.stream) }
    }

    /// The stream's id, if its calls may use the scratch that it keeps. A graph may be replayed on any stream.
    fn keeper(&self) -> Result<Option<u64>> {
        // SAFETY: a queue's stream is live.
        if self.is_capturing()? { Ok(None) } else { unsafe { self.driver().stream_id(self.stream) } }
    }

    /// The address of scratch that already holds `contents`, for a call of one launch.
    pub(crate) fn persistent_scratch(&self, contents: Contents, bytes: usize) -> Result<Option<usize>> {
        let suits = self.is_managed() && bytes <= contents.persistent_bytes();
        let Some(id) = (if suits { self.keeper()? } else { None }) else { return Ok(None) };
        // SAFETY: a queue's stream is live, and `keeper` gave its id outside any capture.
        unsafe { self.card.scratch.persistent(self.driver(), self.stream, id, contents) }
    }

    /// So many bytes, which hold anything: the caller's, or the stream's workspace, or else a new allocation.
    pub(crate) fn scratch(&self, bytes: usize, align: usize) -> Result<Scratch> {
        if let Some(Region { address, bytes: given }) = self.supplied {
            let (name, wanted) = (self.terms.scratch, bytes.saturating_add(align - 1));
            ensure!(given >= wanted, Value, "{name} has {given} bytes, but this call needs {wanted}");
            return Ok(Scratch { address: address.next_multiple_of(align), free_on: None, _workspace: None });
        }
        if bytes <= self.card.tuning.workspace_bytes
            && let Some(id) = self.keeper()?
            // SAFETY: a queue's stream is live, and `keeper` gave its id outside any capture.
            && let Some(workspace) = unsafe { self.card.scratch.workspace(self.driver(), self.stream, id, bytes)? }
        {
            return Ok(Scratch { address: workspace.address, free_on: None, _workspace: Some(workspace) });
        }
        Ok(Scratch { address: self.allocate(bytes)?, free_on: Some(*self), _workspace: None })
    }

    /// Gives `work` the address of [`SLOT`] bytes for its launches to write. It then waits, and returns those bytes.
    pub(crate) fn read_back(&self, work: impl FnOnce(usize) -> Result<()>) -> Result<[u64; SLOT / 8]> {
        self.card.scratch.with_slot(self.driver(), |slot| {
            // Work that fails may still have queued a store.
            work(slot).and(self.synchronize())?;
            // SAFETY: the slot is aligned memory of the host that only this call uses. The stream is done with it.
            Ok(unsafe { (slot as *const [u64; SLOT / 8]).read_volatile() })
        })
    }

    /// Has `work` queue steps, of which the first may write to a slot, and gives the slot's first word, which starts as
    /// all ones. It waits only for the event that `work` sets after those first steps.
    pub(crate) fn read_back_early(
        &self,
        work: impl FnOnce(usize, &mut Option<EventHandle>) -> Result<()>,
    ) -> Result<u64> {
        self.card.scratch.with_slot(self.driver(), |slot| {
            let (word, mut event) = (slot as *mut u64, None);
            // SAFETY: the slot is aligned memory of the host, which only this call uses. The event is this call's own,
            // and once it has passed, the stream is done with the slot.
            unsafe {
                word.write_volatile(!0);
                let queued = work(slot, &mut event);
                let Some(event) = event else { return queued.and(self.synchronize()).map(|()| word.read_volatile()) };
                let awaited = self.driver().await_event(event, None).and(self.driver().destroy_event(event));
                queued.and(awaited).map(|()| word.read_volatile())
            }
        })
    }

    /// Waits for the stream, and copies a list of type `T` to the host.
    pub(crate) fn download<T: Number>(&self, list: &Array) -> Result<Vec<T>> {
        let (len, stride) = (list.count(), list.layout.0[0].stride);
        assert!(list.dtype == T::DTYPE && list.layout.0.len() == 1);
        let step = stride.unsigned_abs();
        let together = if step > WIDEST_COPIED_STEP { 1 } else { (1 << 24) / step.max(1) };
        let (mut items, mut bytes) = (reserved::<T>(len)?, Vec::<u8>::new());
        for first in (0..len).step_by(together) {
            let count = together.min(len - first);
            let ends = [first, first + count - 1].map(|index| list.address_of(index));
            let lowest = ends[0].min(ends[1]);
            bytes.resize(ends[0].abs_diff(ends[1]) + size_of::<T>(), 0);
            // SAFETY: the bytes lie between two items of the array, and so in its allocation. Each item lies in them.
            unsafe {
                self.download_bytes(&mut bytes, lowest)?;
                let start = bytes.as_ptr().add(ends[0] - lowest);
                items
                    .extend((0..count as isize).map(|index| start.offset(index * stride).cast::<T>().read_unaligned()));
            }
        }
        Ok(items)
    }

    /// A copy to page-locked memory is queued behind the stream's work, where any other first waits for that.
    ///
    /// # Safety
    ///
    /// The card must hold as many bytes at `from`.
    unsafe fn download_bytes(&self, to: &mut [u8], from: usize) -> Result<()> {
        let (driver, count) = (self.driver(), to.len());
        // SAFETY: a queue's stream is live, and either place has room for the bytes. A download waits for its copy.
        unsafe {
            if count > DOWNLOAD_BUFFER {
                return driver.download(to.as_mut_ptr(), from, count, self.stream);
            }
            self.card.scratch.with_download_buffer(driver, |buffer| {
                driver.download(buffer as *mut u8, from, count, self.stream)?;
                to.as_mut_ptr().copy_from_nonoverlapping(buffer as *const u8, count);
                Ok(())
            })
        }
    }
}
