//! Stable sorts: along an axis or within segments, of one key or a tuple, for the keys, their order or their values.
//!
//! A back end sorts only a dense list of one real type, with at most one number beside each key (`lists.rs`). Other
//! layouts are copied to that form and back. A tuple, or a complex key, is sorted member by member, the last one first,
//! and each sort carries the order so far:
//!
//! ```text
//! keys ([1 0 1], [5 9 2])    by [5 9 2]: order [2 0 1]    by [1 1 0], the first member in that order: [1 2 0]
//! ```

pub mod coding;
pub mod cpu;
mod gpu;
pub mod lists;
mod steps;

use smallvec::{SmallVec, smallvec};

use self::coding::Coding;
use self::lists::{Parts, position_type};
use self::steps::{Carries, SortIds, SortList};
use crate::backend::gpu::plan::Plan;
use crate::backend::primitive::{Composer, Host, Inputs, Output, OutputAccess, Outputs, Primitive, Sinks};
use crate::backend::queue::Queue;
use crate::base::array::{Array, Arrays};
use crate::base::device::Device;
use crate::base::dtype::{DType, Kind};
use crate::base::error::{Result, ensure, error};
use crate::permute::Permute;
use crate::permute::permutation::ComplexPart;
use crate::segments::formats::Segments;
use crate::segments::offsets::Offsets;
use crate::source::axes::index_of;

/// The most members of a tuple of keys.
const MAX_KEYS: usize = 64;

/// What is sorted by itself.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "a box would cost every ragged sort an allocation")]
pub enum Within<'a> {
    /// Each line along this axis, which counts from the last if it is negative.
    Axis(isize),
    /// All the items, in C order. The results are lists.
    Flat,
    /// Each segment of a list.
    Segments(Offsets<'a>),
}

impl<'a> Within<'a> {
    /// Refuses segments that do not lie one after another.
    pub fn segments(segments: Segments<'a>) -> Result<Self> {
        match segments {
            Segments::Offsets(offsets) => Ok(Self::Segments(offsets)),
            Segments::Shuffled { .. } => {
                Err(error!(Value, "a ragged sort needs sorted ids: for others, sort by the tuple (ids, keys)"))
            }
            Segments::Ranges(_) => Err(error!(Value, "a sort takes no ranges, as they may overlap: give it offsets")),
        }
    }
}

/// What a sort writes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Sorted<'a> {
    /// Each array of keys, and then each of these arrays of values.
    Items(Vec<Array<'a>>),
    /// Where each sorted key came from, as an i64: from the start of its line or segment, unless `absolute`.
    Indices { absolute: bool },
    /// Each array of keys, and then their absolute indices. It is for [`Within::Flat`].
    KeysAndIndices,
}

pub struct Sort<'a> {
    /// They are compared member by member, the first one first.
    pub keys: Arrays<'a>,
    /// A bit for each member, which is set if it is an i64 that stands for one of NumPy's times.
    pub times: u64,
    pub within: Within<'a>,
    pub descending: bool,
    pub gives: Sorted<'a>,
    /// The caller's word for the keys.
    pub name: &'static str,
}

impl<'a> Sort<'a> {
    fn values(&self) -> &[Array<'a>] {
        if let Sorted::Items(values) = &self.gives { values } else { &[] }
    }

    fn coding(&self, member: usize) -> Coding {
        Coding::new(self.keys[member].dtype, self.times >> member & 1 == 1, self.descending)
    }

    fn parts(&self) -> Result<Parts<'_>> {
        let axes = &self.keys[0].layout.0;
        Ok(match &self.within {
            Within::Axis(axis) => Parts::Rows(axes[index_of(*axis, axes.len())?].len),
            Within::Flat => Parts::Rows(self.keys[0].count()),
            Within::Segments(offsets) => {
                ensure!(
                    axes.len() == 1,
                    Value,
                    "{} must have one axis for a ragged sort, not {}",
                    self.name,
                    axes.len()
                );
                Parts::Segments(offsets)
            }
        })
    }

    /// An input or a sink as unsigned numbers, in the order that makes each sorted line consecutive.
    fn lined_up<'s>(&self, array: &Array<'s>) -> Result<Array<'s>> {
        let (mut array, rank) = (array.clone(), self.keys[0].layout.0.len());
        if let (Within::Axis(axis), 2..) = (&self.within, rank) {
            let axis = index_of(*axis, rank)?;
            array.permute(&SmallVec::<[usize; 4]>::from_iter((0..rank).filter(|&it| it != axis).chain([axis])));
        }
        Ok(array.as_bits().simplified())
    }

    fn compose<C: Composer>(&self, composer: &mut C, Sinks(sinks): Sinks) -> Result<()> {
        let inputs = self.keys.iter().chain(self.values()).map(|it| self.lined_up(it)).collect::<Result<Arrays>>()?;
        let order_sink = matches!(self.gives, Sorted::KeysAndIndices).then(|| sinks[inputs.len()].as_bits());
        let sinks = sinks.iter().map(|it| self.lined_up(it)).collect::<Result<Arrays>>()?;
        let count = self.keys[0].count();
        let is_plain_key = self.keys.len() == 1 && inputs[0].count() == count;

        if let Sorted::Indices { absolute } = self.gives {
            return through_lists(composer, &sinks, |composer, lists| self.order(composer, &inputs, !absolute, lists));
        }
        if is_plain_key && inputs.len() <= 2 && inputs[1..].iter().all(|value| value.count() == count) {
            let inputs = inputs.iter().map(|it| as_list(composer, it)).collect::<Result<Arrays>>()?;
            let carries = match inputs.get(1) {
                None if order_sink.is_none() => Carries::Nothing,
                given => Carries::Numbers { given, is_relative: false },
            };
            let sort =
                SortList { keys: &inputs[0], coding: self.coding(0), parts: self.parts()?, writes_keys: true, carries };
            return through_lists(composer, &sinks, |composer, lists| composer.run_part(&sort, lists));
        }

        let order = order_sink.map_or_else(|| composer.temporary(&positions(count)), Ok)?;
        composer.scoped(|composer| self.order(composer, &inputs, false, order.clone().into()))?;
        inputs.iter().zip(&*sinks).try_for_each(|(input, sink)| {
            composer.scoped(|composer| {
                let from = if input.coincides_with(sink) { copied(composer, input)? } else { input.clone() };
                composer.run_part(&Permute::rows(&from, &order, count, sink.count() / count), sink.clone().into())
            })
        })
    }

    /// Writes the position of each sorted key to a dense sink. `inputs` starts with the keys, lined up.
    fn order(&self, composer: &mut impl Composer, inputs: &[Array], is_relative: bool, sink: Arrays) -> Result<()> {
        let (count, parts) = (self.keys[0].count(), self.parts()?);
        let parts_of = |member: usize| match self.keys[member].dtype.kind() {
            Kind::Complex => &[Some(1), Some(0)][..],
            _ => &[None],
        };
        let steps = (0..self.keys.len()).rev().flat_map(|member| parts_of(member).iter().map(move |&it| (member, it)));
        let last = steps.clone().count() - 1;
        let so_far = if last > 0 { Some(composer.temporary(&positions(count))?) } else { None };
        steps.enumerate().try_for_each(|(step, (member, part))| {
            composer.scoped(|composer| {
                let (from, coding, given) =
                    (&inputs[member], self.coding(member), so_far.as_ref().filter(|_| step > 0));
                let mut keys = from.clone();
                if given.is_some() || part.is_some() || !from.is_dense() {
                    keys = composer.temporary(&Output::list(from.dtype, count))?;
                    let permute = given.map_or(Permute::copy(from), |order| Permute::rows(from, order, count, 1));
                    let part = part.map(|index| ComplexPart { index, infinity: coding.infinity });
                    composer.run_part(&Permute { part, ..permute }, keys.clone().into())?;
                }
                let carries = Carries::Numbers { given, is_relative: is_relative && step == last };
                let sink = so_far.clone().filter(|_| step < last).map_or_else(|| sink.clone(), Arrays::from);
                composer.run_part(&SortList { keys: &keys, coding, parts, writes_keys: false, carries }, sink)
            })
        })
    }
}

/// Writes to `order`, a dense list, the positions of a list of ids under `bound`: by id, and then in their order. It
/// gives the sorted ids, as unsigned numbers. Other ids give some order.
pub fn sort_ids<'a>(composer: &mut impl Composer, ids: &Array, bound: usize, order: &Array) -> Result<Array<'a>> {
    let (ids, order) = (ids.clone().as_bits().simplified(), order.clone().as_bits());
    let narrower = if ids.dtype.size() < order.dtype.size() { ids.dtype } else { order.dtype };
    let sorted = composer.temporary(&Output::list(narrower, ids.count()))?;
    composer.scoped(|composer| {
        let ids = &as_list(composer, &ids)?;
        composer.run_part(&SortIds { ids, bound }, [sorted.clone(), order].into_iter().collect())
    })?;
    Ok(sorted)
}

/// A list that can hold the position of each of so many items.
fn positions(count: usize) -> Output {
    Output::list(position_type(count), count)
}

fn copied<'a>(composer: &mut impl Composer, array: &Array) -> Result<Array<'a>> {
    let list = composer.temporary(&Output::list(array.dtype, array.count()))?;
    composer.run_part(&Permute::copy(array), list.clone().into()).map(|()| list)
}

/// A simplified array itself if it is dense, and else a dense copy.
fn as_list<'a>(composer: &mut impl Composer, array: &Array<'a>) -> Result<Array<'a>> {
    if array.is_dense() { Ok(array.clone()) } else { copied(composer, array) }
}

/// Has `write` fill dense lists in place of `sinks`: each sink itself if it is dense, or else one that is copied to it.
fn through_lists<C: Composer>(
    composer: &mut C,
    sinks: &[Array],
    write: impl FnOnce(&mut C, Arrays) -> Result<()>,
) -> Result<()> {
    let mut lists = Arrays::from_iter(sinks.iter().cloned());
    for list in lists.iter_mut().filter(|list| !list.is_dense()) {
        *list = composer.temporary(&Output::list(list.dtype, list.count()))?;
    }
    write(composer, lists.clone())?;
    let mut pairs = lists.iter().zip(sinks).filter(|(_, sink)| !sink.is_dense());
    pairs.try_for_each(|(list, sink)| composer.run_part(&Permute::copy(list), sink.clone().into()))
}

impl Primitive for Sort<'_> {
    fn outputs(&self, _: Device) -> Result<Outputs> {
        let (name, members) = (self.name, self.keys.len());
        ensure!((1..=MAX_KEYS).contains(&members), Value, "{name} must be from 1 to {MAX_KEYS} arrays, not {members}");
        let shape = self.keys[0].layout.shape();
        for (member, key) in self.keys.iter().enumerate() {
            let own = key.layout.shape();
            ensure!(own == shape, Value, "{name}[{member}] has shape {own}, but {name}[0] has shape {shape}");
            assert!(self.times >> member & 1 == 0 || key.dtype == DType::I64);
        }
        self.parts()?;
        let is_flat = matches!(self.within, Within::Flat);
        for own in self.values().iter().map(|value| value.layout.shape()) {
            let has_rows = shape.0.len() == 1 && own.0.first() == shape.0.first();
            ensure!(own == shape || has_rows, Value, "values have shape {own}, but {name} have shape {shape}");
        }
        let like = |array: &Array, dtype| match array.layout.shape() {
            own if is_flat && own == shape => Output::new(dtype, &[array.count()]),
            own => Output::new(dtype, &own.0),
        };
        if let Sorted::Indices { .. } = self.gives {
            return Ok(smallvec![like(&self.keys[0], DType::I64)]);
        }
        let arrays = self.keys.iter().chain(self.values());
        let order = Output { access: OutputAccess::Dense, ..like(&self.keys[0], DType::I64) };
        let items = arrays.map(|array| Output { access: OutputAccess::Replace, ..like(array, array.dtype) });
        Ok(items.chain(matches!(self.gives, Sorted::KeysAndIndices).then_some(order)).collect())
    }

    fn inputs(&self) -> Inputs<'_> {
        let keys = self.keys.iter().map(|key| (self.name, &**key));
        let offsets = if let Within::Segments(offsets) = &self.within { Some(offsets.list()) } else { None };
        keys.chain(self.values().iter().map(|value| ("values", &**value))).chain(offsets).collect()
    }

    fn validate(&mut self, queue: &Queue) -> Result<()> {
        let Within::Segments(offsets) = &mut self.within else { return Ok(()) };
        offsets.validate(queue, self.keys[0].count())
    }

    fn cpu(&self, sinks: Sinks) -> Result<()> {
        self.compose(&mut Host::default(), sinks)
    }

    fn gpu(&self, plan: &mut Plan, sinks: Sinks) -> Result<()> {
        self.compose(plan, sinks)
    }
}
