//! A file for each primitive: it checks a call, simplifies the layout, and hands it to a back end.

pub mod builtins;
pub mod devices;
pub mod offsets;
pub mod reduce;
pub mod scan;
pub mod segment_reduce;

use crate::gpu;
use crate::model::device::Device;

/// Where a call runs.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Queue {
    Cpu,
    Gpu(gpu::Queue),
}

impl Queue {
    pub fn device(&self) -> Device {
        match self {
            Self::Cpu => Device::Cpu,
            Self::Gpu(queue) => queue.card.device,
        }
    }
}
