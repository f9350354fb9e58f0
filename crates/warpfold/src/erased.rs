//! The type-erased layer, on which the typed API and every binding stand. It is not part of the stable surface.

pub use crate::cpu::table::{Fold, table_of};
pub use crate::gpu::Queue as GpuQueue;
pub use crate::gpu::card::Card;
pub use crate::gpu::cuda::nvrtc::{NvrtcCompiler, add_search_folder};
pub use crate::gpu::driver::{Compiler, Driver, Function, Graph, Grid, Header, Stream};
pub use crate::gpu::scratch::Region;
pub use crate::gpu::tuning::Tuning;
pub use crate::model::array::{Array, Arrays};
pub use crate::model::axes::Axes;
pub use crate::model::dtype::{DType, Kind};
pub use crate::model::job::{Job, SegmentRules, Source};
pub use crate::model::layout::{Axis, Layout, Shape};
pub use crate::model::number::Scalar;
pub use crate::model::offsets::Offsets;
pub use crate::model::operator::{Description, Operator, Origin, Rows, Table, Text};
pub use crate::model::record::{Member, Record, Value, Word};
pub use crate::model::scan::ScanRules;
pub use crate::primitives::Queue;
pub use crate::primitives::builtins::{Builtin, Widening};
pub use crate::primitives::devices::card_of;
pub use crate::primitives::reduce::{reduce, reduce_scratch, reduce_shape};
pub use crate::primitives::scan::{Along, scan, scan_scratch, scan_shape};
pub use crate::primitives::segment_reduce::{segment_reduce, segment_reduce_scratch, segment_reduce_shape};
