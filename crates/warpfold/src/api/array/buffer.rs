//! Owned arrays on a device.

use std::alloc::{Layout, alloc_zeroed};
use std::any::type_name;
use std::fmt;
use std::ops::RangeBounds;
use std::sync::Arc;

use super::element::Item;
use super::record::members_of;
use super::view::{Raw, View, ViewMut, array_of};
use crate::api::context::Context;
use crate::api::stream::OwnedStream;
use crate::base::array::Array;
use crate::base::device::Device;
use crate::base::dtype::DType;
use crate::base::error::{Result, ensure, error, reserved};

/// An array that a [`Context`] made on its device. It is freed in stream order, after the work that uses it.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let mut buffer = context.zeros::<i32>(3)?;
/// buffer.copy_from(&[4, 9, 2])?;
/// assert_eq!(context.reduce(&buffer.slice(1..)?, Sum)?.item()?, 11);
/// assert_eq!(buffer.to_vec()?, [4, 9, 2]);
/// # Ok::<(), Error>(())
/// ```
pub struct Buffer<T>(Memory<T>);

enum Memory<T> {
    Host(Vec<T>),
    Card { stream: Arc<OwnedStream>, address: usize, len: usize, is_ours: bool },
}

impl<T> Drop for Memory<T> {
    fn drop(&mut self) {
        if let Self::Card { stream, address, is_ours: true, .. } = self {
            // SAFETY: this stream is ordered after every use of the memory, which it or its card allocated.
            _ = unsafe { stream.queue.free(*address) };
        }
    }
}

impl Context {
    /// A copy of `items` on this context's device.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// assert_eq!(context.upload(&[4, 9, 2])?.to_vec()?, [4, 9, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn upload<T: Item>(&self, items: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.allocate(items.len())?;
        buffer.copy_from(items)?;
        Ok(buffer)
    }

    /// `len` zeros on this context's device.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// assert_eq!(context.zeros::<f32>(2)?.to_vec()?, [0.0, 0.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn zeros<T: Item>(&self, len: usize) -> Result<Buffer<T>> {
        let buffer = self.allocate(len)?;
        if let Memory::Card { stream, address, len: 1.., .. } = &buffer.0 {
            // SAFETY: the memory was just allocated on this stream, and zero bytes are a value of every element.
            unsafe { stream.queue.driver().fill(*address, 0, len * size_of::<T>(), stream.queue.stream())? };
        }
        Ok(buffer)
    }

    /// A copy of `buffer`, which may belong to any context of this device. The copy is queued after that context's
    /// earlier calls and before its later ones, and the host does not wait.
    ///
    /// ```
    /// # use warpfold::*;
    /// let (first, second) = (Context::new(Device::best())?, Context::new(Device::best())?);
    /// let items = first.upload(&[4, 9, 2])?;
    /// assert_eq!(second.reduce(&second.copy(&items)?, Max)?.item()?, 9);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn copy<T: Item>(&self, buffer: &Buffer<T>) -> Result<Buffer<T>> {
        let Some([ours, theirs]) = self.streams_with(buffer)? else { return self.upload(buffer.as_slice()?) };
        let (mut copy, is_other) = (self.allocate(buffer.len())?, !Arc::ptr_eq(ours, theirs));
        if is_other {
            theirs.record()?.awaited_by(Some(ours))?;
        }
        if !buffer.is_empty() {
            let (to, from) = (copy.as_mut_ptr() as usize, buffer.as_ptr() as usize);
            // SAFETY: both hold that many bytes, and the source's stream neither writes nor frees it until the copy ends.
            unsafe { ours.queue.driver().copy(to, from, buffer.len() * size_of::<T>(), ours.queue.stream())? };
        }
        if is_other {
            ours.record()?.awaited_by(Some(theirs))?;
        }
        Ok(copy)
    }

    /// This context's stream and the buffer's, unless both are the CPU's. It refuses what no event could order.
    fn streams_with<'s, T: Item>(&'s self, buffer: &'s Buffer<T>) -> Result<Option<[&'s Arc<OwnedStream>; 2]>> {
        buffer.raw().array.check("the buffer", self.device())?;
        let (Some(ours), Memory::Card { stream: theirs, .. }) = (&self.stream, &buffer.0) else { return Ok(None) };
        let is_free = Arc::ptr_eq(ours, theirs) || !ours.queue.is_capturing()? && !theirs.queue.is_capturing()?;
        ensure!(is_free, Value, "a buffer cannot pass between streams under graph capture: pass it before");
        Ok(Some([ours, theirs]))
    }

    /// On a card the items are not set: write them all before the buffer is handed out.
    pub(crate) fn allocate<T: Item>(&self, len: usize) -> Result<Buffer<T>> {
        const { assert!(size_of::<T>() > 0, "an item must have at least one lane") };
        let no_room = || error!(Memory, "cannot allocate {len} items of {} on {}", type_name::<T>(), self.device());
        let layout = Layout::array::<T>(len).map_err(|_| no_room())?;
        Ok(Buffer(match &self.stream {
            Some(stream) if len == 0 => Memory::Card { stream: stream.clone(), address: 0, len, is_ours: false },
            Some(stream) => {
                let address = stream.queue.allocate(layout.size())?;
                Memory::Card { stream: stream.clone(), address, len, is_ours: true }
            }
            None if len == 0 => Memory::Host(Vec::new()),
            // SAFETY: the layout is not empty, and is that of `len` items; zero bytes are a value of every element.
            None => unsafe {
                let items = std::ptr::NonNull::new(alloc_zeroed(layout)).ok_or_else(no_room)?;
                Memory::Host(Vec::from_raw_parts(items.as_ptr().cast(), len, len))
            },
        }))
    }
}

impl<T: Item> Buffer<T> {
    /// Your own memory on the GPU of `context`, as a buffer that never frees it.
    ///
    /// # Safety
    ///
    /// `items` must be a device pointer to `len` items. Until the buffer is dropped and the stream has run the
    /// calls that use it, the memory must stay allocated, and your own use of it must be ordered with the stream.
    /// That is the stream of `context`, until [`move_to`](Self::move_to) names another.
    ///
    /// ```no_run
    /// # use warpfold::*;
    /// # let (context, pointer) = (Context::new(Device::Cuda(0))?, std::ptr::null_mut::<f32>());
    /// // SAFETY: `pointer` is from `cudaMalloc`, holds 1024 floats, and is freed after `item` has waited.
    /// let theirs = unsafe { Buffer::from_raw_parts(&context, pointer, 1024)? };
    /// println!("{}", context.reduce(&theirs, Sum)?.item()?);
    /// # Ok::<(), Error>(())
    /// ```
    pub unsafe fn from_raw_parts(context: &Context, items: *mut T, len: usize) -> Result<Self> {
        let stream =
            context.stream.clone().ok_or_else(|| error!(Value, "on the cpu, pass a slice in place of a pointer"))?;
        ensure!(len == 0 || !items.is_null(), Value, "the pointer to {len} items is null");
        Ok(Self(Memory::Card { stream, address: items as usize, len, is_ours: false }))
    }

    /// How many items it holds.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let points = context.upload(&[[1, 8], [3, 2], [0, 5]])?;
    /// assert_eq!(points.len(), 3);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn len(&self) -> usize {
        match &self.0 {
            Memory::Host(items) => items.len(),
            Memory::Card { len, .. } => *len,
        }
    }

    /// Whether it holds no items.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// assert!(context.zeros::<f32>(0)?.is_empty());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The address of its first item on its device, for your own kernels.
    pub fn as_ptr(&self) -> *const T {
        match &self.0 {
            Memory::Host(items) => items.as_ptr(),
            Memory::Card { address, .. } => *address as _,
        }
    }

    /// As [`as_ptr`](Self::as_ptr), for writing.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let mut buffer = context.zeros::<i32>(2)?;
    /// // SAFETY: the buffer is on the host, and holds two items.
    /// unsafe { buffer.as_mut_ptr().write(7) };
    /// assert_eq!((buffer.as_slice()?, buffer.as_ptr()), (&[7, 0][..], buffer.as_slice()?.as_ptr()));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn as_mut_ptr(&mut self) -> *mut T {
        match &mut self.0 {
            Memory::Host(items) => items.as_mut_ptr(),
            Memory::Card { address, .. } => *address as _,
        }
    }

    /// Some of its items, as the input of a call.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<View<'_, T>> {
        Ok(View::new(self.raw().slice(range)?))
    }

    /// All its items in `shape`, in C order, as the input of a call.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let table = context.upload(&[1i32, 7, 3, 4])?;
    /// assert_eq!(context.reduce_axes(&table.shaped(&[2, 2])?, &[1], Max)?.to_vec()?, [7, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn shaped(&self, shape: &[usize]) -> Result<View<'_, T>> {
        Ok(View::new(self.raw().reshape::<T>(shape)?))
    }

    /// Its items in any layout, as the input of a call. The view starts at item `first`, and its strides count
    /// items: they may be negative or zero.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let items = context.upload(&[0, 1, 2, 3, 4, 5])?;
    /// let transposed = items.strided(0, &[3, 2], &[1, 3])?;
    /// assert_eq!(context.reduce_axes(&transposed, &[-1], Max)?.to_vec()?, [3, 4, 5]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn strided(&self, first: usize, shape: &[usize], strides: &[isize]) -> Result<View<'_, T>> {
        Ok(View::new(self.raw().restride::<T>(first, shape, strides)?))
    }

    /// Some of its items, as the output of a call.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let (items, mut maxima) = (context.upload(&[4i32, 9, 2])?, context.zeros(3)?);
    /// context.reduce_into(&items, Max, &mut maxima.slice_mut(1..2)?)?;
    /// assert_eq!(maxima.to_vec()?, [0, 9, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
        Ok(ViewMut::new(self.raw_mut().slice(range)?))
    }

    /// All its items in `shape`, in C order, as the output of a call.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let mut table = context.upload(&[1i32, 7, 3, 4])?;
    /// context.scan_axis_in_place(&mut table.shaped_mut(&[2, 2])?, 0, Max)?;
    /// assert_eq!(table.to_vec()?, [1, 7, 3, 7]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn shaped_mut(&mut self, shape: &[usize]) -> Result<ViewMut<'_, T>> {
        Ok(ViewMut::new(self.raw_mut().reshape::<T>(shape)?))
    }

    /// Replaces its items with as many from the host. On a GPU this waits for the stream.
    pub fn copy_from(&mut self, items: &[T]) -> Result<()> {
        ensure!(items.len() == self.len(), Value, "cannot copy {} items into a buffer of {}", items.len(), self.len());
        match &mut self.0 {
            Memory::Host(ours) => ours.copy_from_slice(items),
            Memory::Card { len: 0, .. } => {}
            // SAFETY: both sides hold that many bytes.
            Memory::Card { stream, address, .. } => unsafe {
                stream.queue.driver().upload(
                    *address,
                    items.as_ptr().cast(),
                    size_of_val(items),
                    stream.queue.stream(),
                )?;
            },
        }
        Ok(())
    }

    /// A copy of its items on the host. On a GPU this waits for the stream.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut items = reserved::<T>(self.len())?;
        match &self.0 {
            Memory::Host(ours) => items.extend_from_slice(ours),
            Memory::Card { len: 0, .. } => {}
            // SAFETY: the vector has room for the items, which the copy sets.
            Memory::Card { stream, address, len, .. } => unsafe {
                stream.queue.driver().download(
                    items.as_mut_ptr().cast(),
                    *address,
                    len * size_of::<T>(),
                    stream.queue.stream(),
                )?;
                // Foreign memory, or a result that bad offsets left unwritten, may hold any byte.
                for member in members_of::<T::Lane>().iter().filter(|member| member.dtype == DType::Bool) {
                    for at in (member.offset..len * size_of::<T>()).step_by(size_of::<T::Lane>()) {
                        let byte = items.as_mut_ptr().cast::<u8>().add(at);
                        byte.write((byte.read() != 0).into());
                    }
                }
                items.set_len(*len);
            },
        }
        Ok(items)
    }

    /// Its items, with no copy. A buffer on a GPU is an error: take [`to_vec`](Self::to_vec).
    ///
    /// ```
    /// # use warpfold::*;
    /// let sums = Context::new(Device::Cpu)?.scan(&[3i32, 1, 4], Sum)?;
    /// assert_eq!(sums.as_slice()?, [3, 4, 8]);
    /// assert_eq!(sums.into_vec()?, [3, 4, 8]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn as_slice(&self) -> Result<&[T]> {
        let Memory::Host(items) = &self.0 else {
            return Err(error!(
                Value,
                "the buffer is on {}, which the host cannot read: call to_vec",
                self.raw().array.device
            ));
        };
        Ok(items)
    }

    /// Its items on the host: on the CPU with no copy, and on a GPU as by [`to_vec`](Self::to_vec).
    pub fn into_vec(mut self) -> Result<Vec<T>> {
        if let Memory::Host(items) = &mut self.0 { Ok(std::mem::take(items)) } else { self.to_vec() }
    }

    /// Hands it to another context of its device, with no copy. That context's later calls wait for the earlier ones
    /// of its old context, and the host does not wait. So one stream can upload while another works.
    ///
    /// ```
    /// # use warpfold::*;
    /// let (loader, worker) = (Context::new(Device::best())?, Context::new(Device::best())?);
    /// let mut totals = Vec::new();
    /// for chunk in [[1i32, 2], [3, 4]] {
    ///     let mut items = loader.upload(&chunk)?;
    ///     items.move_to(&worker)?;
    ///     totals.push(worker.reduce(&items, Sum)?);
    /// }
    /// assert_eq!((totals[0].item()?, totals[1].item()?), (3, 7));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn move_to(&mut self, context: &Context) -> Result<()> {
        let Some([new, old]) = context.streams_with(self)?.map(|streams| streams.map(Arc::clone)) else {
            return Ok(());
        };
        if let (Memory::Card { stream, .. }, false) = (&mut self.0, Arc::ptr_eq(&new, &old)) {
            old.record()?.awaited_by(Some(&new))?;
            *stream = new;
        }
        Ok(())
    }

    /// Its only item, such as the result of [`Context::reduce`]. On a GPU this waits for the stream.
    pub fn item(&self) -> Result<T> {
        ensure!(self.len() == 1, Value, "the buffer holds {} items, not one", self.len());
        Ok(self.to_vec()?[0])
    }

    /// Forgets all but the first `count` items.
    pub(crate) fn truncate(&mut self, count: usize) {
        match &mut self.0 {
            Memory::Host(items) => items.truncate(count),
            Memory::Card { len, .. } => *len = count.min(*len),
        }
    }

    pub(crate) fn raw(&self) -> Raw<'_> {
        self.raw_at(self.as_ptr() as usize)
    }

    pub(crate) fn raw_mut(&mut self) -> Raw<'_> {
        let address = self.as_mut_ptr() as usize;
        self.raw_at(address)
    }

    fn raw_at(&self, address: usize) -> Raw<'_> {
        let stream = match &self.0 {
            Memory::Host(_) => None,
            Memory::Card { stream, .. } => Some(&**stream),
        };
        let device = stream.map_or(Device::Cpu, |stream| stream.queue.card().device);
        // SAFETY: the buffer is borrowed, and on a GPU is freed only in the order of its stream, the only one to use it.
        Raw { array: unsafe { Array::new(array_of::<T>(device, address, [(self.len(), 1)])) }, stream }
    }
}

impl<T: Item> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({:?})", self.raw())
    }
}
