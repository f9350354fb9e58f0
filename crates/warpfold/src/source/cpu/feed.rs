//! Hands a primitive the items of a source, a piece at a time: gathered, weighted, mapped and cast, in that order.

use std::ops::Range;

use smallvec::SmallVec;

use super::gather::{Gatherer, Wanted};
use super::order::Order;
use crate::backend::cpu::rows::Rows;
use crate::backend::cpu::staging::Staging;
use crate::base::array::Array;
use crate::base::record::Record;
use crate::expression::cpu::mapper::Mapper;
use crate::source::items::Source;

/// A source, and the form in which a primitive wants its items.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub source: &'a Source<'a>,
    pub item: &'a Record,
    /// Whether rows may be handed over where they lie, with other columns between them.
    pub may_skip: bool,
}

/// A thread's reusable space for the items of one source.
#[derive(Default)]
pub struct Feed {
    items: Gatherer,
    /// A gatherer for each argument of a map.
    arguments: Vec<Gatherer>,
    indices: Vec<usize>,
    mapper: Mapper,
    cast: Staging,
}

impl Feed {
    /// Some `columns` of a range of the items in `order`. They last until the next use of `self`.
    ///
    /// # Safety
    ///
    /// The rows that `order` gives for `range` must be among the source's, or its gather's, and have `width` items,
    /// among which lie `columns`. `self` must have read no source with another map.
    pub unsafe fn read(
        &mut self,
        Reading { source, item, may_skip }: Reading,
        order: &Order,
        range: Range<usize>,
        width: usize,
        columns: Range<usize>,
    ) -> Rows {
        let (gather, weights) = (source.indirection.gather.as_deref(), source.indirection.weights.as_deref());
        let Some(map) = &source.map else {
            let wanted = Wanted { arrays: &source.arrays, gather, weights, record: item, may_skip };
            // SAFETY: the order's rows and the columns lie in the source.
            return unsafe { self.items.read(wanted, order, range, width, columns) };
        };
        let (count, members) = (range.len() * columns.len(), map.input.members());
        self.arguments.resize_with(members.len(), Gatherer::default);
        let mut runs = SmallVec::<[*const u8; 8]>::new();
        for (index, (gatherer, member)) in self.arguments.iter_mut().zip(members).enumerate() {
            let (repeated, record) = (weights.filter(|_| index == source.arrays.len()), Record::of(member.dtype));
            let repeated = repeated.map(|weights| across(&weights.array, width));
            let wanted = match (&repeated, source.pick(index)) {
                (Some(weights), _) => Wanted::plain(std::slice::from_ref(weights), record),
                (None, Some(pick)) => {
                    Wanted { gather: Some(&pick.gather), ..Wanted::plain(std::slice::from_ref(&pick.rows), record) }
                }
                (None, None) => {
                    let weights = weights.filter(|_| !source.maps_weights());
                    Wanted { gather, weights, ..Wanted::plain(&source.arrays[index..=index], record) }
                }
            };
            runs.push(if source.is_indices {
                order.list(range.clone(), &mut self.indices);
                self.indices.iter_mut().for_each(|index| *index = source.arrays[0].address_of(*index) / 8);
                self.indices.as_ptr().cast()
            } else if let Some(pick) = source.pick(index).filter(|it| !it.is_unmoved(&source.arrays[index], width)) {
                gatherer.read_picked(pick, &source.arrays[index], order, range.clone(), width, columns.clone())
            } else {
                // SAFETY: the order's rows and the columns lie in each of the source's arrays, and in its weights.
                unsafe { gatherer.read(wanted, order, range.clone(), width, columns.clone()).items }
            });
        }
        // SAFETY: there is a run for each argument, with no gaps between its rows.
        unsafe {
            let mapped = Rows::dense(self.mapper.map(map, &runs, count), range.len(), columns.len());
            self.cast.cast_rows(mapped, &map.output, item)
        }
    }
}

/// A list of weights, with each repeated for every column of its row.
fn across<'a>(weights: &Array<'a>, width: usize) -> Array<'a> {
    let mut repeated = weights.clone();
    // A simplified list of one weight has no axis.
    repeated.insert_axis(weights.layout.0.len(), width);
    repeated.simplified()
}
