//! Parallel primitives at the speed of memory, whatever the shape of the data, with NumPy's answers and the same
//! bits every run. The same code runs on NVIDIA's and AMD's cards and on the CPU.
//!
//! Ragged data is one flat array of *items*, which offsets cut into *segments*. Here the offsets `[0, 2, 5]` give items
//! 0 and 1 to one aircraft, and items 2 to 4 to another:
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
//! A [`Context`] is a device and a stream, and a [`Buffer`] is an array on that device. Each primitive is a value that
//! describes a call. Its methods set the options, and its `run` method runs it. The commonest calls are also methods of
//! [`Context`], as above.
//!
//! | to | use |
//! |---|---|
//! | reduce | [`Reduce`], [`ReduceByKey`], [`ReduceById`] |
//! | compute running results | [`Scan`], [`Rolling`], [`LinearRecurrence`] |
//! | normalise | [`Softmax`] |
//! | sort, or select by rank | [`Sort`], [`ArgSort`], [`SortByKey`], [`TopK`], [`Quantiles`] |
//! | filter | [`Compress`], [`SegmentCompress`], [`FlatNonzero`], [`PartitionBy`] |
//! | encode runs, or expand them | [`RunLengths`], [`Repeat`] |
//! | search or merge sorted arrays | [`SearchSorted`], [`Merge`], [`MergeByKey`] |
//! | group | [`Segments`], [`Unique`] |
//! | count in bins | [`Histogram`], [`GridHistogram`] |
//! | multiply by a sparse matrix | [`Spmv`], [`Csr`] |
//! | use a function of your own | [`Custom`], [`Mapped`], [`CustomSemiring`] |
//!
//! Bad input is an [`Error`], never a panic, and leaves the output as it was.

#[cfg(not(target_pointer_width = "64"))]
compile_error!("warpfold's sizes and device addresses are 64-bit");

mod api;
// These are public only through `erased`, where a name often says all.
#[allow(missing_docs)]
mod backend;
#[allow(missing_docs)]
mod base;
#[allow(missing_docs)]
mod broadcast;
#[allow(missing_docs)]
mod by_id;
#[allow(missing_docs)]
mod by_key;
#[allow(missing_docs)]
mod compact;
#[allow(missing_docs)]
mod dots;
#[allow(missing_docs)]
mod expression;
#[allow(missing_docs)]
mod grouping;
#[allow(missing_docs)]
mod histogram;
#[allow(missing_docs)]
mod join;
#[allow(missing_docs)]
mod merge;
#[allow(missing_docs)]
mod ops;
#[allow(missing_docs)]
mod permute;
#[allow(missing_docs)]
mod recurrence;
#[allow(missing_docs)]
mod reduce;
#[allow(missing_docs)]
mod repeat;
#[allow(missing_docs)]
mod rolling;
#[allow(missing_docs)]
mod scan;
#[allow(missing_docs)]
mod search;
#[allow(missing_docs)]
mod segment_reduce;
#[allow(missing_docs)]
mod segments;
#[allow(missing_docs)]
mod select;
#[allow(missing_docs)]
mod sizing;
#[allow(missing_docs)]
mod softmax;
#[allow(missing_docs)]
mod sort;
#[allow(missing_docs)]
mod source;
#[allow(missing_docs)]
mod sparse;
#[allow(missing_docs)]
mod unique;

#[doc(hidden)]
pub mod erased;

/// The traits and types that generic code over warpfold's calls may need to name.
///
/// ```
/// use warpfold::generic::{Lane, Reduced};
/// use warpfold::{Context, Device, Operator, Reduce, Result, Source, Sum};
///
/// fn reduce<X: Source, O: Operator<Lane<X>>>(x: &X, op: O) -> Result<Reduced<X, O>> {
///     Reduce::new(x, op).run(&Context::new(Device::Cpu)?)?.item()
/// }
/// assert_eq!(reduce(&[[1i32, 8], [3, 2]], Sum)?, [4, 10]);
/// # Ok::<(), warpfold::Error>(())
/// ```
pub mod generic {
    pub use crate::api::array::record::{Fields, Symbolic};
    pub use crate::api::array::source::Lane;
    pub use crate::api::calls::call::Reduced;
    pub use crate::api::calls::sized::{Counted, Destination};
    pub use crate::api::ops::operators::{Casting, Named, Uncast};
}

/// What the code of `#[derive(Record)]` names.
#[doc(hidden)]
pub mod derive_support {
    pub use crate::api::array::record::{Fields, Members, Symbolic};
    pub use crate::api::trace::tracing::Term;
}

pub use api::array::buffer::Buffer;
pub use api::array::element::{Element, Index, Item};
pub use api::array::record::Record;
pub use api::array::shaped::Shaped;
pub use api::array::source::{Picked, Source};
pub use api::array::view::{Input, Output, View, ViewMut};
pub use api::bins::Bins;
pub use api::calls::by_key::ReduceByKey;
pub use api::calls::compact::{Compress, FlatNonzero, PartitionBy, Repeat, RunLengths, SegmentCompress};
pub use api::calls::group::{ReduceById, Unique};
pub use api::calls::histogram::{GridHistogram, Histogram};
pub use api::calls::recurrence::LinearRecurrence;
pub use api::calls::reduce::Reduce;
pub use api::calls::rolling::Rolling;
pub use api::calls::scan::Scan;
pub use api::calls::search::{Merge, MergeByKey, SearchSorted};
pub use api::calls::select::{Quantiles, TopK};
pub use api::calls::sized::WithSize;
pub use api::calls::softmax::Softmax;
pub use api::calls::sort::{ArgSort, Sort, SortByKey};
pub use api::calls::spmv::Spmv;
pub use api::context::Context;
pub use api::csr::Csr;
pub use api::ops::custom::Custom;
pub use api::ops::operators::builtin::*;
pub use api::ops::operators::{Operator, With};
pub use api::ops::semirings::{CustomSemiring, MaxMin, MaxPlus, MaxTimes, MinPlus, OrAnd, PlusTimes, Scaled, Semiring};
pub use api::ops::tally::{Density, Tally, Unweighted, Yields};
pub use api::segments::Segments;
pub use api::stream::Event;
pub use api::trace::mapped::Mapped;
pub use api::trace::traced::Traced;
pub use backend::cpu::threads::set_num_threads;
pub use backend::devices::{describe_devices, devices};
pub use backend::gpu::headers::collective_headers;
pub use base::device::Device;
pub use base::error::{Error, ErrorKind, Result};
pub use half::{bf16, f16};
pub use num_complex::Complex;
pub use warpfold_derive::Record;
