//! A device, a stream and scratch.

use std::ffi::c_void;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use super::array::buffer::Buffer;
use super::array::view::Raw;
use super::stream::{Event, OwnedStream};
use crate::backend::devices::card_of;
use crate::backend::gpu::device::GpuDevice;
use crate::backend::gpu::driver::Stream;
use crate::backend::gpu::queue::GpuQueue;
use crate::backend::gpu::scratch::Region;
use crate::backend::queue::Queue;
use crate::base::array::Array;
use crate::base::device::Device;
use crate::base::error::{Result, ensure};

/// A device, and on a GPU a stream with its scratch.
///
/// On a GPU, calls are queued on the stream and return at once; reading a result waits for it. Clones share the
/// stream, and may be used from any thread. A GPU's [`Buffer`]s belong to the stream that made them, until
/// they are [moved](Buffer::move_to).
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let ones = context.upload(&[1u8; 1000])?;
/// assert_eq!(context.reduce(&ones, Sum)?.item()?, 1000);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Context {
    pub(crate) stream: Option<Arc<OwnedStream>>,
    /// The lock keeps one call's launches together.
    scratch: Option<Arc<Mutex<Buffer<u8>>>>,
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Context({})", self.device())
    }
}

impl Context {
    /// A context on `device`, with a new stream if that is a GPU.
    pub fn new(device: Device) -> Result<Self> {
        card_of(device)?.map_or(Ok(Self { stream: None, scratch: None }), Self::on_card)
    }

    #[doc(hidden)]
    pub fn on_card(card: &'static GpuDevice) -> Result<Self> {
        Ok(Self { stream: Some(Arc::new(OwnedStream::new(card)?)), scratch: None })
    }

    /// A context that queues its calls on your stream, a `cudaStream_t` or `hipStream_t`. Null is the default stream.
    ///
    /// The `_into` calls may be captured in a graph. Keep their arrays, and any scratch that you supplied, for
    /// as long as you replay it.
    ///
    /// # Safety
    ///
    /// The stream must be of `device` (in CUDA, of its primary context), and outlive this context, its clones and its
    /// buffers.
    ///
    /// ```no_run
    /// # use warpfold::*;
    /// // SAFETY: the default stream always exists.
    /// let context = unsafe { Context::from_stream(Device::Cuda(0), std::ptr::null_mut())? };
    /// # Ok::<(), Error>(())
    /// ```
    pub unsafe fn from_stream(device: Device, stream: *mut c_void) -> Result<Self> {
        let card = card_of(device)?;
        ensure!(card.is_some() || stream.is_null(), Value, "the cpu has no streams");
        // SAFETY: the stream is of this card, and outlives all that holds it.
        let stream = card.map(|card| Arc::new(unsafe { OwnedStream::borrowed(card, Stream(stream as usize)) }));
        Ok(Self { stream, scratch: None })
    }

    /// The device that calls run on.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// assert_eq!((context.device(), context.stream()), (Device::Cpu, std::ptr::null_mut()));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn device(&self) -> Device {
        self.stream.as_ref().map_or(Device::Cpu, |stream| stream.queue.card().device)
    }

    /// The stream's handle, for queuing your own work in order with warpfold's. It is null on the CPU.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// assert!(context.stream().is_null());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn stream(&self) -> *mut c_void {
        self.stream.as_ref().map_or(0, |stream| stream.queue.stream().0) as _
    }

    /// Waits until every call queued so far has run.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let total = context.reduce(&context.upload(&[1i32, 2])?, Sum)?;
    /// context.synchronize()?; // A timer would be read here.
    /// assert_eq!(total.item()?, 3);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn synchronize(&self) -> Result<()> {
        self.stream.as_ref().map_or(Ok(()), |stream| stream.queue.synchronize())
    }

    /// Makes an event that happens once every call queued so far has run. [`Event`] has an example.
    pub fn record(&self) -> Result<Event> {
        self.stream.as_ref().map_or(Ok(Event(None)), |stream| stream.record())
    }

    /// Has this context's later calls wait for `event`. If both are of one card, the host does not wait.
    ///
    /// ```
    /// # use warpfold::*;
    /// let (first, second) = (Context::new(Device::best())?, Context::new(Device::best())?);
    /// second.wait(&first.record()?)?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn wait(&self, event: &Event) -> Result<()> {
        event.awaited_by(self.stream.as_deref())
    }

    /// A context on the same stream whose calls work in `scratch`, so its `_into` forms allocate nothing. The scratch
    /// may have any alignment. A call for which it is too small is an error.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let (ones, mut total) = (context.upload(&[1.0f32; 50_000])?, context.zeros(1)?);
    /// let scratch = context.zeros(context.reduce_scratch_size(&ones, Sum)?)?;
    /// context.with_scratch(scratch)?.reduce_into(&ones, Sum, &mut total)?;
    /// assert_eq!(total.item()?, 50_000.0);
    ///
    /// // A call that is a value tells its own size.
    /// let (call, mut running) = (Scan::new(&ones, Sum), context.zeros(50_000)?);
    /// let scratch = context.zeros(call.scratch_size(&context)?)?;
    /// call.run_into(&context.with_scratch(scratch)?, &mut running)?;
    /// assert_eq!(running.to_vec()?[..3], [1.0, 2.0, 3.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn with_scratch(&self, scratch: Buffer<u8>) -> Result<Self> {
        self.admit("the scratch", scratch.raw())?.check("the scratch", self.device())?;
        Ok(Self { stream: self.stream.clone(), scratch: Some(Arc::new(Mutex::new(scratch))) })
    }

    /// Runs `call` on this context's queue.
    pub(crate) fn on_queue<T>(&self, call: impl FnOnce(&Queue) -> Result<T>) -> Result<T> {
        let Some(stream) = &self.stream else { return call(&Queue::Cpu) };
        let held = self.scratch.as_ref().map(|scratch| scratch.lock().unwrap_or_else(PoisonError::into_inner));
        let scratch = held.as_ref().map(|buffer| Region { address: buffer.as_ptr() as usize, bytes: buffer.len() });
        // SAFETY: the stream is this context's. The scratch is a buffer of that stream, and is locked for the call.
        call(&Queue::Gpu(unsafe { GpuQueue::new(stream.queue.card(), stream.queue.stream(), scratch) }))
    }

    /// The same stream with managed scratch.
    pub(crate) fn managed(&self) -> Self {
        Self { stream: self.stream.clone(), scratch: None }
    }

    /// Refuses another stream's memory: that stream could free it while this one still reads it.
    pub(crate) fn admit<'a>(&self, name: &str, raw: Raw<'a>) -> Result<Array<'a>> {
        if let (Some(ours), Some(theirs)) = (&self.stream, raw.stream) {
            ensure!(
                std::ptr::eq(&**ours, theirs) || raw.array.device != self.device(),
                Value,
                "{name} belongs to another context's stream: use that context, or a clone of it, or move the buffer"
            );
        }
        Ok(raw.array)
    }
}
