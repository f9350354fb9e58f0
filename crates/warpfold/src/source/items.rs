//! A source: the arrays that a primitive reads, and the steps by which they become its items.
//!
//! The steps are, in order: gather a row by an index, weigh it, map it, and cast it to the type that the primitive
//! wants. Each happens as the item is loaded, so none needs a temporary.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::gather::{Gather, Indirection, Multiply, Weights, check_list};
use super::picked::Pick;
use crate::backend::primitive::Inputs;
use crate::base::array::{Array, Arrays};
use crate::base::device::Device;
use crate::base::dtype::DType;
use crate::base::error::{Result, ensure};
use crate::base::layout::{Axis, Layout, Shape};
use crate::base::raw_array::RawArray;
use crate::expression::graph::Graph;

/// Says what item *i* is, for any primitive.
#[derive(Clone, Debug)]
pub struct Source<'a> {
    /// One for each member of an item. That is gathered, weighted, mapped, and then cast to the operator's item.
    pub arrays: Arrays<'a>,
    /// The position of item 0 in a larger job.
    pub base: u64,
    /// If the items were reordered: the position of each, as its offset in this layout.
    pub(crate) positions: Option<Box<Layout>>,
    /// Only segmented reductions take a source that has any.
    pub indirection: Indirection<'a>,
    /// A map that takes one member more than there are arrays is handed the weight, in place of a multiplication.
    pub(crate) map: Option<Arc<Graph>>,
    /// Whether the one array stands for the numbers from 0 on. Each is its own address, in words, and is never read.
    pub(crate) is_indices: bool,
    /// If any array is gathered by indices of its own: how each is. Only a map can read them.
    pub(crate) picks: Vec<Option<Pick<'a>>>,
}

impl<'a> From<Array<'a>> for Source<'a> {
    fn from(array: Array<'a>) -> Self {
        Self::new(array.into())
    }
}

impl<'a> Source<'a> {
    pub fn new(arrays: Arrays<'a>) -> Self {
        let (indirection, picks) = Default::default();
        Self { arrays, base: 0, positions: None, indirection, map: None, is_indices: false, picks }
    }

    /// What `map` makes of each u64 from 0 up to `count`.
    pub fn of_indices(device: Device, count: usize, map: Arc<Graph>) -> Result<Self> {
        ensure!(count < 1 << 60, Value, "there must be under 2^60 indices, not {count}");
        // SAFETY: readers of a source take each item's number from its address, and never read the array.
        let indices = unsafe { Array::new(RawArray::dense(device, 0, DType::U64, &[count])) };
        let mut source = Self { is_indices: true, ..indices.into() };
        source.map(map).map(|()| source)
    }

    /// Has each item be what `map` makes of it. It comes after any weights.
    pub fn map(&mut self, map: Arc<Graph>) -> Result<()> {
        ensure!(self.map.is_none(), Value, "the items are mapped already: write both steps as one map");
        ensure!(map.input.dtypes() == self.dtypes(), Type, "the map was traced for items of another type");
        self.map = Some(map);
        Ok(())
    }

    /// The types of an item's members, before they are cast to the operator's.
    pub fn dtypes(&self) -> SmallVec<[DType; 8]> {
        match (&self.map, &self.indirection.weights) {
            (Some(map), _) => map.output.dtypes(),
            (None, Some(weights)) => smallvec![weights.dtype],
            (None, None) => self.arrays.iter().map(|array| array.dtype).collect(),
        }
    }

    /// Whether the map is handed each item's weight.
    pub(crate) fn maps_weights(&self) -> bool {
        self.map.as_ref().is_some_and(|map| map.input.members().len() > self.arrays.len())
    }

    pub fn count(&self) -> usize {
        self.arrays[0].count()
    }

    /// The caller's arrays, with their names.
    pub(crate) fn inputs(&self) -> Inputs<'_> {
        let arrays = self.arrays.iter().enumerate().filter(|_| !self.is_indices);
        let arrays = arrays.map(|(member, array)| ("x", &**self.pick(member).map_or(array, |pick| &pick.rows)));
        let indices = self.own_gathers().map(|gather| (gather.name, &*gather.indices));
        arrays.chain(indices).chain(self.indirection.arrays()).collect()
    }

    pub(crate) fn pick(&self, member: usize) -> Option<&Pick<'a>> {
        self.picks.get(member)?.as_ref()
    }

    /// The gathers of single arrays.
    pub fn own_gathers(&self) -> impl Iterator<Item = &Gather<'a>> {
        self.picks.iter().flatten().map(|pick| &pick.gather)
    }

    /// Whether its arrays hold the numbers that a map is handed, so that a copy of them can stand for it.
    pub(crate) fn is_stored(&self) -> bool {
        !self.is_indices && self.picks.is_empty()
    }

    /// Refuses arrays of several shapes. A primitive that is not `segment_reduce` also refuses indirection.
    pub(crate) fn check(&self, may_gather: bool) -> Result<()> {
        ensure!(may_gather || self.indirection.is_plain(), Value, "gathered or weighted items are for segment_reduce");
        ensure!(self.picks.is_empty() || self.map.is_some(), Value, "arrays with gathers of their own need a map");
        let once = if self.picks.is_empty() { "" } else { ", once they are gathered" };
        for array in &self.arrays[1..] {
            let (first, other) = (self.shape(), array.layout.shape());
            ensure!(
                first == other,
                Value,
                "the arrays of x must have one shape{once}, but there are {first} and {other}"
            );
        }
        Ok(())
    }

    /// Puts every array on the fewest axes.
    pub(crate) fn simplify(&mut self) {
        let weights = self.indirection.weights.as_mut().map(|weights| &mut weights.array);
        self.arrays.iter_mut().chain(weights).for_each(Array::simplify);
    }

    pub fn shape(&self) -> Shape {
        self.arrays[0].layout.shape()
    }

    /// The bytes that are read for each item, or if more those that a map makes of them.
    pub fn item_bytes(&self) -> usize {
        let read: usize = self.arrays.iter().map(|array| array.dtype.size()).sum();
        read.max(self.map.as_ref().map_or(0, |map| map.output.size()))
    }

    /// The first axis, and the shape of each of its items.
    fn rows(&self) -> Result<(usize, Shape)> {
        let mut shape = self.shape();
        ensure!(!shape.0.is_empty(), Value, "x must have an axis for the segments to divide, but its shape is {shape}");
        Ok((shape.0.remove(0), shape))
    }

    /// How many items segments divide, before the source is simplified.
    pub fn divided(&self) -> Result<usize> {
        self.rows().map(|(rows, _)| self.indirection.gather.as_ref().map_or(rows, |gather| gather.indices.count()))
    }

    /// How many items of `width` columns segments divide.
    pub(crate) fn items(&self, width: usize) -> usize {
        self.indirection.gather.as_ref().map_or_else(|| self.count() / width, |gather| gather.indices.count())
    }

    /// Has item *i* be row `indices[i]`. Their values are not looked at. `name` is the caller's word for them.
    pub fn gather(&mut self, name: &'static str, indices: Array<'a>) -> Result<()> {
        check_list(name, &indices)?;
        let rows = self.rows()?.0;
        ensure!(rows > 0 || indices.count() == 0, Value, "x has no rows, so {name}[0] is out of range");
        self.indirection.gather = Some(Box::new(Gather { name, indices, rows }));
        Ok(())
    }

    /// Has `member` of item *i* be row `indices[i]` of its array, as [`gather`](Self::gather) does for all members.
    pub fn gather_member(&mut self, member: usize, name: &'static str, indices: Array<'a>) -> Result<()> {
        assert!(self.pick(member).is_none() && self.map.is_none() && self.indirection.is_plain());
        self.picks.resize(self.arrays.len(), None);
        // SAFETY: a source with picks is refused unless it has a map, whose readers go through the picks.
        self.picks[member] = Some(unsafe { Pick::new(&mut self.arrays[member], name, indices) }?);
        Ok(())
    }

    /// Multiplies item *i*, after any gather, by `weights[i]`, which is broadcast to its shape.
    pub fn weigh(&mut self, name: &'static str, weights: Array<'a>) -> Result<()> {
        ensure!(self.picks.is_empty(), Type, "{name} are not for a tuple of gathers: let the map multiply");
        ensure!(self.arrays.len() == 1, Type, "{name} are for one array, not a tuple of them");
        let (items, row, given) = (self.divided()?, self.rows()?.1, weights.layout.shape());
        ensure!(
            given.0.first() == Some(&items),
            Value,
            "{name} must have a row for each of {items} items, but their shape is {given}"
        );
        let own = &weights.layout.0[1..];
        let fits = own.len() <= row.0.len()
            && own.iter().rev().zip(row.0.iter().rev()).all(|(axis, &len)| axis.len == 1 || axis.len == len);
        ensure!(fits, Value, "{name} of shape {given} cannot be broadcast to items of shape {row}");

        let are_by_column = own.iter().any(|axis| axis.len != 1);
        let mut strides = own.iter().rev().map(|axis| if axis.len == 1 { 0 } else { axis.stride });
        let across = Vec::from_iter(row.0.iter().rev().map(|&len| Axis { len, stride: strides.next().unwrap_or(0) }));
        let layout =
            [weights.layout.0[0]].into_iter().chain(across.into_iter().rev().filter(|_| are_by_column)).collect();
        // SAFETY: each new axis is one of the weights' own, or has a stride of 0.
        let weights = unsafe { Array::new(RawArray { layout, ..*weights }) };
        let dtype = self.arrays[0].dtype.promote(weights.dtype);
        self.indirection.weights =
            Some(Box::new(Weights { name, array: weights, are_by_column, dtype, multiply: Multiply::Times }));
        Ok(())
    }

    /// Has item *i* be what `multiply` makes of its members and of `weights[i]`, in that order.
    pub fn weigh_by(&mut self, name: &'static str, weights: Array<'a>, multiply: Arc<Graph>) -> Result<()> {
        let (items, given, dtype) = (self.divided()?, weights.layout.shape(), weights.dtype);
        ensure!(given.0[..] == [items], Value, "{name} must be a list of {items} numbers, but their shape is {given}");
        let members = self.arrays.iter().map(|array| array.dtype).chain([dtype]);
        ensure!(members.eq(multiply.input.dtypes()), Type, "the multiplication was traced for other types");
        self.indirection.weights =
            Some(Box::new(Weights { name, array: weights, are_by_column: false, dtype, multiply: Multiply::Times }));
        self.map = Some(multiply);
        Ok(())
    }
}
