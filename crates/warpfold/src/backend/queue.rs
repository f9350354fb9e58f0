//! Where a call runs.

use super::cpu::staging::collect;
use super::devices::card_of;
use super::gpu::driver::Stream;
use super::gpu::queue::GpuQueue;
use super::gpu::scratch::{Region, SLOT};
use crate::base::array::{Array, ArrayMut};
use crate::base::device::Device;
use crate::base::dtype::DType;
use crate::base::error::{Result, error};
use crate::base::number::{Number, Scalar, with_number};
use crate::base::raw_array::RawArray;

/// The calling thread and its pool, or a stream of a card.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Queue {
    Cpu,
    Gpu(GpuQueue),
}

impl Queue {
    /// A stream of `device`, with any scratch that the caller supplies. The CPU takes neither.
    ///
    /// # Safety
    ///
    /// For a card, as for [`GpuQueue::new`].
    pub unsafe fn new(device: Device, stream: Stream, supplied: Option<Region>) -> Result<Self> {
        // SAFETY: the stream and the scratch are of `device`, and stay valid while the queue is used.
        Ok(card_of(device)?.map_or(Self::Cpu, |card| Self::Gpu(unsafe { GpuQueue::new(card, stream, supplied) })))
    }

    pub fn gpu(&self) -> Option<&GpuQueue> {
        if let Self::Gpu(queue) = self { Some(queue) } else { None }
    }

    pub fn device(&self) -> Device {
        self.gpu().map_or(Device::Cpu, |queue| queue.card().device)
    }

    /// The same stream with managed scratch, for work that a caller's scratch was not sized for.
    pub fn managed(&self) -> Self {
        self.gpu().map_or(Self::Cpu, |queue| Self::Gpu(queue.managed()))
    }

    pub fn is_capturing(&self) -> Result<bool> {
        self.gpu().map_or(Ok(false), GpuQueue::is_capturing)
    }

    pub fn synchronize(&self) -> Result<()> {
        self.gpu().map_or(Ok(()), GpuQueue::synchronize)
    }

    /// Refuses `wait` under graph capture.
    pub(crate) fn ensure_may(&self, Wait { what, cure }: Wait) -> Result<()> {
        let (Some(queue), true) = (self.gpu(), self.is_capturing()?) else { return Ok(()) };
        let cure = queue.terms.capture_cure.unwrap_or(cure);
        Err(error!(Value, "{what} waits for the card, which graph capture forbids: {cure}"))
    }

    /// The items of a list of type `T`, on the host. On a GPU this waits.
    pub(crate) fn fetch<T: Number>(&self, list: &Array) -> Result<Vec<T>> {
        list.check("the list", self.device())?;
        match self {
            Self::Cpu => collect(list),
            Self::Gpu(queue) => queue.download(list),
        }
    }

    /// One integer of a list, on the host. On a GPU this waits.
    pub(crate) fn fetch_integer(&self, list: &Array, position: usize) -> Result<i128> {
        let one = list.rows(position..position + 1);
        let number = with_number!(list.dtype, T => self.fetch::<T>(&one)?[0].to_scalar());
        Ok(if let Scalar::Int(integer) = number { integer } else { 0 })
    }

    /// Has `work` write a small array, with no atomics, and gives its bytes. On a GPU this waits, and `work` is given
    /// managed scratch.
    pub(crate) fn read_back(
        &self,
        (dtype, shape): (DType, &[usize]),
        work: impl FnOnce(&Self, ArrayMut) -> Result<()>,
    ) -> Result<[u64; SLOT / 8]> {
        assert!(shape.iter().product::<usize>() * dtype.size() <= SLOT);
        let (queue, mut words) = (self.managed(), [0; _]);
        let write_to = |address| {
            // SAFETY: the address is that of `words` or of a slot, which hold the array and outlive the work.
            work(&queue, unsafe { ArrayMut::new(RawArray::dense(self.device(), address, dtype, shape)) })
        };
        match self {
            Self::Cpu => write_to(words.as_mut_ptr() as usize).map(|()| words),
            Self::Gpu(queue) => queue.read_back(write_to),
        }
    }
}

/// Why a call waits for the card, and how a caller can avoid that.
#[derive(Clone, Copy)]
pub struct Wait<'a> {
    pub what: &'a dyn std::fmt::Display,
    pub cure: &'static str,
}
