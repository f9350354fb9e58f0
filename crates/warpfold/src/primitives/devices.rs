//! Which devices and compilers there are.

use std::fmt::Write;

use super::Queue;
use crate::cpu::threads::num_threads;
use crate::gpu::card::Card;
use crate::gpu::cuda::{self, nvrtc::Nvrtc};
use crate::gpu::{self, driver::Stream};
use crate::model::device::Device;
use crate::model::error::{Result, error};

/// The devices that can run warpfold's calls: each card that has a driver and a compiler, then the CPU.
///
/// ```
/// # use warpfold::*;
/// assert_eq!(devices().last(), Some(&Device::Cpu));
/// ```
pub fn devices() -> Vec<Device> {
    let usable = |&ordinal: &u32| cuda::card(ordinal).and_then(|card| card.compiler.identity()).is_ok();
    (0..cuda::count().unwrap_or(0)).filter(usable).map(Device::Cuda).chain([Device::Cpu]).collect()
}

impl Device {
    /// The first usable card, or else the CPU. [`describe_devices`] says why a card is not usable.
    pub fn best() -> Self {
        devices()[0]
    }
}

/// The devices and compilers found, and why any is missing, for people to read.
///
/// ```
/// assert!(warpfold::describe_devices().contains("cpu"));
/// ```
pub fn describe_devices() -> String {
    let mut text = String::new();
    let mut line = |label: &str, found: Result<String>| {
        _ = writeln!(text, "{label:8}{}", found.unwrap_or_else(|cause| format!("not available: {cause}")));
    };
    line("cpu", Ok(format!("{} threads", num_threads())));
    let driver = cuda::driver_version();
    line("driver", driver.clone().map(|(major, minor)| format!("CUDA {major}.{minor}")));
    for ordinal in 0..cuda::count().unwrap_or(0) {
        let describe = |card: &Card| match card.compiler.identity() {
            Ok(_) => card.name.clone(),
            Err(cause) => format!("{}, not usable: {cause}", card.name),
        };
        line(&Device::Cuda(ordinal).to_string(), cuda::card(ordinal).map(describe));
    }
    let nvrtc = Nvrtc::find(driver.map_or(u32::MAX, |version| version.0));
    line("nvrtc", nvrtc.map(|nvrtc| format!("{}.{}, {}", nvrtc.version.0, nvrtc.version.1, nvrtc.origin)));
    text
}

/// The card of `device`, or none for the CPU.
pub fn card_of(device: Device) -> Result<Option<&'static Card>> {
    match device {
        Device::Cpu => Ok(None),
        Device::Cuda(ordinal) => cuda::card(ordinal).map(Some),
        Device::Emulated(_) => Err(error!(Device, "{device} exists only in the test suite")),
    }
}

impl Queue {
    /// A stream of `device`, with managed scratch. The CPU has no streams.
    pub fn new(device: Device, stream: Stream) -> Result<Self> {
        Ok(card_of(device)?.map_or(Self::Cpu, |card| Self::Gpu(gpu::Queue { card, stream, scratch: None })))
    }
}
