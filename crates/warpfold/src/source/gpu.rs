//! Names and fills the source of a job: `wf::Records`, within the types of `source/gather.cuh`, `source/weights.cuh` and
//! `source/mapped.cuh` that it needs.

use super::gather::{Gather, Weights};
use super::items::Source;
use crate::backend::gpu::access::Access;
use crate::backend::gpu::fields::Fields;
use crate::backend::gpu::kernel::Kernel;
use crate::backend::gpu::tuning::items_in;
use crate::base::raw_array::RawArray;
use crate::base::record::Record;
use crate::expression::gpu::{definition, name_of, pack, type_of};
use crate::expression::graph::Graph;

/// One type around the records.
#[derive(Clone, Copy)]
enum Layer<'a> {
    Gather(&'a Gather<'a>),
    Weigh(&'a Weights<'a>),
    Order(&'a Gather<'a>),
}

impl<'a> Layer<'a> {
    /// From the innermost on.
    fn all(source: &'a Source) -> impl Iterator<Item = Self> {
        let steps = &source.indirection;
        (steps.gather.as_deref().map(Self::Gather).into_iter())
            .chain(steps.weights.as_deref().map(Self::Weigh))
            .chain(steps.order.as_deref().map(Self::Order))
    }

    fn array(self) -> (&'a RawArray, Access) {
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

    /// `inner` holds records whose type is `name`. A map may have the weight put `beside` them, so many bytes in.
    fn around(self, inner: &str, name: &str, beside: Option<usize>) -> String {
        let access = self.array().1;
        match self {
            Self::Gather(_) => format!("wf::Gathered<{inner}, {access}, false>"),
            Self::Order(_) => format!("wf::Gathered<{inner}, {access}, true>"),
            Self::Weigh(Weights { dtype, multiply, are_by_column, .. }) => {
                let weights = format!("wf::Records<{0}, wf::Field<{access}, {0}, 0>>", dtype.cpp());
                let multiply = beside.map_or(format!("{multiply:?}"), |at| format!("Beside<{at}>"));
                format!("wf::Weighted<{inner}, {weights}, wf::{multiply}, {name}, {are_by_column}>")
            }
        }
    }
}

impl Source<'_> {
    /// The items in one vector of the widest array.
    pub(crate) fn run_len(&self) -> usize {
        items_in(16, self.arrays.iter().map(|array| array.dtype.size()).max().unwrap_or(1))
    }

    /// The arrays, as the records that the first step towards an `item` takes.
    pub(crate) fn fields<'s>(&'s self, item: &'s Record, shifts: bool) -> Fields<'s> {
        let record = match (&self.map, &self.indirection.weights) {
            (Some(map), _) => &map.input,
            (None, Some(weights)) => Record::of(weights.dtype),
            (None, None) => item,
        };
        let access = |array: &RawArray| if self.is_indices { Access::COUNTED } else { Access::for_runs(array, shifts) };
        Fields::new(&self.arrays, record, access)
    }

    /// Adds it to `kernel`, as the next type argument and as `member`. It gives an `item`, whose C++ type is `name`,
    /// and which the kernel's key must already tell. With `shifts`, a run may start at any item.
    pub(crate) fn describe(&self, kernel: &mut Kernel, member: &str, (item, name): (&Record, &str), shifts: bool) {
        let fields = self.fields(item, shifts);
        let picked = |member| self.pick(member).map(|pick| pick.accesses(&self.arrays[member], shifts));
        let picks_key = (0..self.picks.len()).map(|member| {
            picked(member).map_or(0, |(all, grain)| all.iter().fold(grain as u64, |key, it| key << 16 | it.code()))
        });
        let map_key = self.map.iter().flat_map(|map| map.fingerprint());
        let key = fields.codes().chain(Layer::all(self).map(Layer::code)).chain(picks_key).chain(map_key);
        kernel.type_argument(key, |definitions| {
            definitions.extend((!self.picks.is_empty()).then_some("#include \"warpfold/source/picked.cuh\"\n"));
            let own_name = |member| {
                picked(member)
                    .map(|([places, rows, list], grain)| format!("wf::Picked<{places}, {rows}, {list}, {grain}>"))
            };
            let layered = |read: &str, weighted: &str, beside| {
                Layer::all(self)
                    .fold(fields.type_name(read, own_name), |inner, layer| layer.around(&inner, weighted, beside))
            };
            let Some(map) = &self.map else {
                let read = self.indirection.weights.as_ref().map_or(name, |weights| weights.dtype.cpp());
                return layered(read, name, None);
            };
            let beside = self.maps_weights().then(|| map.input.members()[self.arrays.len()].offset);
            let (input, cast) = (type_of(&map.input), Graph::cast(&map.output.dtypes(), &item.dtypes()));
            definitions.extend([definition(map, 1), definition(&cast, 1)]);
            format!("wf::Mapped<{}, {}, {}, {name}>", layered(&input, &input, beside), name_of(map), name_of(&cast))
        });
        let params = kernel.member(member);
        match self.picks.is_empty() {
            true => fields.pack(params),
            false => self.arrays.iter().zip(&self.picks).for_each(|(array, pick)| match pick {
                Some(pick) => pick.pack(array, params),
                None => params.array(array, Access::for_runs(array, shifts)),
            }),
        }
        for layer in Layer::all(self) {
            let (array, access) = layer.array();
            params.array(array, access);
            if let Layer::Gather(gather) | Layer::Order(gather) = layer {
                params.number(gather.last());
            }
        }
        self.map.iter().for_each(|map| pack(map, params));
    }
}
