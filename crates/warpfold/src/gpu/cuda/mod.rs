//! NVIDIA's cards. The driver and the compiler are loaded at run time, so building needs neither.

mod api;
mod driver;
mod library;
pub mod nvrtc;

use std::sync::{Mutex, PoisonError};

use self::api::Api;
use self::driver::CudaDriver;
use self::nvrtc::NvrtcCompiler;
use super::card::Card;
use super::tuning::Tuning;
use crate::model::device::Device;
use crate::model::error::{Result, ensure};

/// How many cards the driver offers.
pub fn count() -> Result<u32> {
    Api::get()?.device_count()
}

/// The newest CUDA that the driver supports, as major and minor.
pub fn driver_version() -> Result<(u32, u32)> {
    Api::get()?.version()
}

/// A card by its number. Looking at one takes none of its memory.
pub fn card(ordinal: u32) -> Result<&'static Card> {
    static CARDS: Mutex<Vec<&'static Card>> = Mutex::new(Vec::new());
    let (device, mut cards) = (Device::Cuda(ordinal), CARDS.lock().unwrap_or_else(PoisonError::into_inner));
    if let Some(card) = cards.iter().find(|card| card.device == device) {
        return Ok(card);
    }
    let count = count()?;
    ensure!(ordinal < count, Device, "there is no {device}: the driver offers {count} cards");
    let driver = CudaDriver::new(Api::get()?, ordinal)?;
    let (name, capability) = (driver.name()?, driver.capability);
    let compiler = NvrtcCompiler { capability, newest_major: driver_version()?.0 };
    let card = Card::new(device, name, Box::new(driver), Box::new(compiler), Tuning::for_cuda(capability));
    cards.push(Box::leak(Box::new(card)));
    Ok(cards[cards.len() - 1])
}
