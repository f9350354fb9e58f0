//! Names and fills the source of a job: `wf::Records`, within the types of `picked.cuh` that it needs.

use super::arguments::Arguments;
use super::arrays::Access;
use crate::model::array::Array;
use crate::model::job::{Job, Source};
use crate::model::picks::Pick;
use crate::model::record::Record;

/// One type around the records.
enum Layer<'a> {
    Order(&'a Pick),
}

impl Layer<'_> {
    fn array(&self) -> (&Array, Access) {
        match self {
            Self::Order(pick) => (&pick.indices, Access::for_runs(&pick.indices, false).unsigned()),
        }
    }
}

/// From the innermost on.
fn layers(source: &Source) -> impl Iterator<Item = Layer<'_>> {
    source.picks.order.iter().map(Layer::Order)
}

/// Numbers that tell the types of sources apart.
pub fn codes(source: &Source, shifts: bool) -> impl Iterator<Item = u64> {
    let layer_code = |layer: Layer| {
        let kind = match layer {
            Layer::Order(_) => 1,
        };
        kind << 32 | layer.array().1.code()
    };
    source.arrays.iter().map(move |array| Access::for_runs(array, shifts).code()).chain(layers(source).map(layer_code))
}

pub fn type_name(job: &Job, shifts: bool) -> String {
    let fields = fields(&job.operator.item, job.source.arrays.iter().map(|array| Access::for_runs(array, shifts)));
    layers(&job.source).fold(format!("wf::Records<Op::Item{fields}>"), |inner, layer| match layer {
        Layer::Order(_) => format!("wf::Picked<{inner}, {}, true>", layer.array().1),
    })
}

pub fn pack(source: &Source, shifts: bool, arguments: &mut Arguments) {
    source.arrays.iter().for_each(|array| _ = arguments.array(array, Access::for_runs(array, shifts)));
    for layer in layers(source) {
        let (array, access) = layer.array();
        arguments.array(array, access);
        match layer {
            Layer::Order(pick) => arguments.numbers([pick.last()]),
        };
    }
}

/// The arguments of a `wf::Records` after its first.
pub fn fields(record: &Record, arrays: impl Iterator<Item = Access>) -> String {
    let pairs = arrays.zip(record.members());
    pairs.map(|(array, member)| format!(", wf::Field<{array}, {}, {}>", member.dtype.cpp(), member.offset)).collect()
}
