//! Names and fills the source of a job: `wf::Records`, within the types of `picked.cuh` and `weights.cuh` that it
//! needs.

use super::arguments::Arguments;
use super::arrays::Access;
use crate::model::array::Array;
use crate::model::job::{Job, Source};
use crate::model::picks::{Pick, Weights};
use crate::model::record::Record;

/// One type around the records.
#[derive(Clone, Copy)]
enum Layer<'a> {
    Gather(&'a Pick),
    Weigh(&'a Weights),
    Order(&'a Pick),
}

impl<'a> Layer<'a> {
    /// From the innermost on.
    fn all(source: &'a Source) -> impl Iterator<Item = Self> {
        let picks = &source.picks;
        picks
            .gather
            .iter()
            .map(Self::Gather)
            .chain(picks.weights.iter().map(Self::Weigh))
            .chain(picks.order.iter().map(Self::Order))
    }

    fn array(self) -> (&'a Array, Access) {
        match self {
            Self::Gather(pick) | Self::Order(pick) => {
                (&pick.indices, Access::for_runs(&pick.indices, false).unsigned())
            }
            Self::Weigh(weights) => (&weights.array, Access::for_runs(&weights.array, false)),
        }
    }

    fn code(self) -> u64 {
        let kind = match self {
            Self::Gather(_) => 1,
            Self::Order(_) => 2,
            Self::Weigh(it) => {
                3 | u64::from(it.are_by_column) << 2 | (it.multiply as u64) << 8 | (it.dtype as u64) << 16
            }
        };
        kind << 32 | self.array().1.code()
    }

    fn around(self, inner: &str) -> String {
        let access = self.array().1;
        match self {
            Self::Gather(_) => format!("wf::Picked<{inner}, {access}, false>"),
            Self::Order(_) => format!("wf::Picked<{inner}, {access}, true>"),
            Self::Weigh(Weights { dtype, multiply, are_by_column, .. }) => {
                let weights = format!("wf::Records<{0}, wf::Field<{access}, {0}, 0>>", dtype.cpp());
                format!("wf::Weighted<{inner}, {weights}, wf::{multiply:?}, Op::Item, {are_by_column}>")
            }
        }
    }
}

/// Numbers that tell the types of sources apart.
pub fn codes(source: &Source, shifts: bool) -> impl Iterator<Item = u64> {
    source
        .arrays
        .iter()
        .map(move |array| Access::for_runs(array, shifts).code())
        .chain(Layer::all(source).map(Layer::code))
}

pub fn type_name(job: &Job, shifts: bool) -> String {
    let arrays = job.source.arrays.iter().map(|array| Access::for_runs(array, shifts));
    let records = match &job.source.picks.weights {
        Some(weights) => records(weights.dtype.cpp(), Record::of(weights.dtype), arrays),
        None => records("Op::Item", &job.operator.item, arrays),
    };
    Layer::all(&job.source).fold(records, |inner, layer| layer.around(&inner))
}

pub fn pack(source: &Source, shifts: bool, arguments: &mut Arguments) {
    source.arrays.iter().for_each(|array| _ = arguments.array(array, Access::for_runs(array, shifts)));
    for layer in Layer::all(source) {
        let (array, access) = layer.array();
        arguments.array(array, access);
        if let Layer::Gather(pick) | Layer::Order(pick) = layer {
            arguments.numbers([pick.last()]);
        }
    }
}

/// The `wf::Records` of such a record, whose type is `name`.
pub fn records(name: &str, record: &Record, arrays: impl Iterator<Item = Access>) -> String {
    let fields = arrays
        .zip(record.members())
        .map(|(array, member)| format!(", wf::Field<{array}, {}, {}>", member.dtype.cpp(), member.offset));
    format!("wf::Records<{name}{}>", String::from_iter(fields))
}
