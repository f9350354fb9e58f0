//! Parallel primitives at the speed of memory, whatever the shape of the data, with NumPy's answers and the same
//! bits every run. The same code runs on NVIDIA's and AMD's cards and on the CPU.
//!
//! ```
//! use warpfold::{Context, Device, Max, Segments, Sum};
//!
//! let context = Context::new(Device::best())?;
//! let delays = context.upload(&[5.0f32, 6.0, 3.0, -8.5, 4.0])?;
//! let planes = Segments::from_offsets(&context, &[0, 2, 5])?;
//!
//! assert_eq!(context.segment_reduce(&delays, &planes, Max)?.to_vec()?, [6.0, 4.0]);
//! assert_eq!(context.reduce(&delays, Sum)?.item()?, 9.5);
//! # Ok::<(), warpfold::Error>(())
//! ```
//!
//! Bad input is an [`Error`], never a panic, and leaves the output as it was.

#[cfg(not(target_pointer_width = "64"))]
compile_error!("warpfold's sizes and device addresses are 64-bit");

// These are public only through `erased`, where a name often says all.
#[allow(missing_docs)]
mod cpu;
#[doc(hidden)]
pub mod erased;
#[allow(missing_docs)]
mod gpu;
#[allow(missing_docs)]
mod model;
#[allow(missing_docs)]
mod primitives;
mod typed;

pub use cpu::threads::set_num_threads;
pub use gpu::headers::collective_headers;
pub use half::{bf16, f16};
pub use model::device::Device;
pub use model::error::{Error, ErrorKind, Result};
pub use num_complex::Complex;
pub use primitives::devices::{describe_devices, devices};
pub use typed::bins::Bins;
pub use typed::buffer::Buffer;
pub use typed::context::Context;
pub use typed::csr::Csr;
pub use typed::custom::Custom;
pub use typed::element::{Element, Index, Item};
pub use typed::mapped::Mapped;
pub use typed::operators::{
    All, Any, ArgMax, ArgMin, Count, LogSumExp, Max, Mean, Min, Operator, Prod, ReproducibleSum, Std, Sum, Var, With,
};
pub use typed::record::Record;
pub use typed::segments::Segments;
pub use typed::semirings::{CustomSemiring, MaxMin, MaxPlus, MaxTimes, MinPlus, OrAnd, PlusTimes, Scaled, Semiring};
pub use typed::source::{Picked, Source};
pub use typed::tally::{Density, Tally, Unweighted, Yields};
pub use typed::traced::Traced;
pub use typed::view::{Input, Output, View, ViewMut};
pub use warpfold_derive::Record;
