//! Where and how a call runs.

use std::ffi::c_void;

use warpfold::erased::{Queue, Region, Stream};
use warpfold::{Device, Error, Result};

use crate::arrays::{Lists, size};
use crate::status::{guarded, invalid, warpfold_status};

/// A kind of device, by DLPack's number for it.
pub type warpfold_device_type = i32;
pub const WARPFOLD_CPU: warpfold_device_type = 1;
pub const WARPFOLD_CUDA: warpfold_device_type = 2;
pub const WARPFOLD_HIP: warpfold_device_type = 10;

/// A queue's flag: offsets, indices and edges are not checked, so no call waits, as graph capture requires. Bad ones
/// then give unspecified results, but no other memory is touched.
pub const WARPFOLD_UNCHECKED: u32 = 1;

/// Where and how a call runs. All but `device_type` may be zero.
#[repr(C)]
pub struct warpfold_queue {
    pub device_type: warpfold_device_type,
    /// The card's number.
    pub device_id: i32,
    /// A `cudaStream_t` of the card's primary context, or a `hipStream_t`. Null is the default stream.
    pub stream: *mut c_void,
    /// Memory on the card for the call to work in, at any alignment. If it is null, warpfold brings its own.
    pub workspace: *mut c_void,
    pub workspace_bytes: i64,
    /// Unless this is null, the call only writes here the `workspace_bytes` that it needs. Its arrays may then be null.
    pub needed_bytes: *mut i64,
    /// Unknown ones are refused, so a later release can mark with one a queue that has more fields.
    pub flags: u32,
}

pub struct Call {
    pub queue: Queue,
    pub lists: Lists,
    is_checked: bool,
    needed_bytes: *mut i64,
}

impl warpfold_queue {
    fn call(&self) -> Result<Call> {
        let ordinal = size("device_id", self.device_id.into())? as u32;
        let device = match self.device_type {
            WARPFOLD_CPU if self.stream.is_null() => Device::Cpu,
            WARPFOLD_CPU => return Err(invalid("the cpu has no streams: leave stream null".into())),
            WARPFOLD_CUDA => Device::Cuda(ordinal),
            WARPFOLD_HIP => Device::Hip(ordinal),
            other => return Err(invalid(format!("device_type is {other}, which names no kind of device"))),
        };
        if self.flags & !WARPFOLD_UNCHECKED != 0 {
            return Err(invalid(format!("the queue's flags are {:#x}, which holds an unknown one", self.flags)));
        }
        let (address, bytes) = (self.workspace as usize, size("workspace_bytes", self.workspace_bytes)?);
        if address == 0 && bytes > 0 {
            return Err(invalid(format!("workspace is null, but workspace_bytes is {bytes}")));
        }
        let mut queue = Queue::new(device, Stream(self.stream as usize))?;
        if let Queue::Gpu(queue) = &mut queue {
            queue.scratch = (address != 0).then_some(Region { address, bytes });
        }
        let lists = Lists { device, are_notional: !self.needed_bytes.is_null() };
        Ok(Call { queue, lists, is_checked: self.flags & WARPFOLD_UNCHECKED == 0, needed_bytes: self.needed_bytes })
    }
}

/// # Safety
///
/// Unless it is null, `queue` must point to one whose pointers are valid.
pub unsafe fn on_queue(queue: *const warpfold_queue, work: impl FnOnce(&Call) -> Result<()>) -> warpfold_status {
    // SAFETY: the caller promises it.
    let queue = unsafe { queue.as_ref() };
    guarded(|| work(&queue.ok_or_else(|| invalid("queue is null".into()))?.call()?).map_err(in_the_headers_words))
}

fn in_the_headers_words(cause: Error) -> Error {
    let message = cause.to_string().replace("the scratch", "the workspace").replace("overlaps bins", "overlaps edges");
    let cured =
        message.split_once("capture forbids: ").map(|it| format!("{}capture forbids: set WARPFOLD_UNCHECKED", it.0));
    Error::new(cause.kind(), cured.unwrap_or(message))
}

impl Call {
    /// Runs `job`, or else answers with what `needed` gives, if the call only asks for the size of its workspace.
    pub fn size_or_run<J>(
        &self,
        job: J,
        needed: impl FnOnce(J) -> Result<usize>,
        run: impl FnOnce(J) -> Result<()>,
    ) -> Result<()> {
        if !self.lists.are_notional {
            return run(job);
        }
        // SAFETY: `on_queue` was promised the pointer.
        needed(job).map(|bytes| unsafe { self.needed_bytes.write(bytes as i64) })
    }

    /// Runs `check` unless the queue says not to. It takes nothing of the workspace.
    pub fn check<T>(&self, check: impl FnOnce(&Queue) -> Result<T>) -> Result<Option<T>> {
        (self.is_checked && !self.lists.are_notional).then(|| check(&self.queue.managed())).transpose()
    }
}
