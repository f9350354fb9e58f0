//! The type-erased layer, on which the typed API and every binding stand. It is not part of the stable surface.

pub use crate::cpu::table::{Fold, table_of};
pub use crate::gpu::Queue as GpuQueue;
pub use crate::gpu::card::Card;
pub use crate::gpu::driver::{Compiler, Driver, Function, Graph, Grid, Header, Limits, Stream};
pub use crate::gpu::headers::HEADERS;
pub use crate::gpu::scratch::Region;
pub use crate::gpu::tuning::Tuning;
pub use crate::gpu::vendor::hiprtc::HiprtcCompiler;
pub use crate::gpu::vendor::nvrtc::{NvrtcCompiler, add_search_folder};
pub use crate::model::array::{Array, Arrays};
pub use crate::model::axes::Axes;
pub use crate::model::bins::{Bins, Spacing, bins_between};
pub use crate::model::dtype::{DType, Kind};
pub use crate::model::expression::graph::Graph as Expression;
pub use crate::model::expression::tracer::{Operand, Symbol, Tracer};
pub use crate::model::job::{Job, SegmentRules, Source};
pub use crate::model::layout::{Axis, Layout, Shape};
pub use crate::model::linspace::{Bound, Linspace};
pub use crate::model::matrix::Matrix;
pub use crate::model::number::Scalar;
pub use crate::model::offsets::{KeptPlan, Naming, Offsets};
pub use crate::model::operator::{Description, Operator, Origin, Rows, Skips, Table, Text};
pub use crate::model::record::{Member, Record, Value, Word};
pub use crate::model::scan::ScanRules;
pub use crate::model::segments::{Ranges, Segments};
pub use crate::model::tally::Tally;
pub use crate::primitives::Queue;
pub use crate::primitives::bins::{bincount_len, check_edges, even_edges, write_edges};
pub use crate::primitives::builtins::{Builtin, Widening};
pub use crate::primitives::compound::{Compound, Part, Scalars};
pub use crate::primitives::custom::custom_operator;
pub use crate::primitives::devices::card_of;
pub use crate::primitives::histogram::{
    even_histogram, even_histogram_scratch, histogram, histogram_scratch, histogram_shape,
};
pub use crate::primitives::key_reduce::{RunOutputs, reduce_by_key};
pub use crate::primitives::lists::Allocate;
pub use crate::primitives::reduce::{reduce, reduce_scratch, reduce_shape};
pub use crate::primitives::scan::{Along, scan, scan_scratch, scan_shape};
pub use crate::primitives::segment_reduce::{segment_reduce, segment_reduce_scratch, segment_reduce_shape};
pub use crate::primitives::softmax::{segment_softmax, softmax_job};
pub use crate::primitives::spmv::{Semiring, product_source, spmv_job};
pub use crate::primitives::statistics::{Statistic, operator_named};
pub use crate::typed::record::{Fields, Members, Symbolic};
pub use crate::typed::tracing::Term;
