//! Which axes are reduced, and the one simple form that every such reduction takes.

use smallvec::SmallVec;

use super::items::Source;
use crate::base::array::{Array, Arrays};
use crate::base::error::{Result, ensure};
use crate::base::layout::{Layout, MAX_RANK, Shape};
use crate::base::raw_array::memory_rank;

/// Under this, working out positions costs more than reading out of order does.
const SHORTEST_REORDERED_ROW: usize = 16;

/// The axes that a call reduces.
#[derive(Clone, Copy, Debug)]
pub struct Axes {
    reduced: u32,
    /// Whether they stay in the results' shape, with length 1.
    pub keep: bool,
}

/// Items as `[outer, len, inner]` in C order. The middle axis is reduced, which leaves `[outer, inner]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Batches {
    pub outer: usize,
    pub len: usize,
    pub inner: usize,
}

/// In which order the items of one result may be taken.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    /// Any order.
    Free,
    /// Any order. If at most `splits` neighbours in memory belong to each result, in at least `rows` places, they are
    /// left as the innermost part of `inner`, for the kernel to join.
    SplitInner { rows: usize, splits: usize },
    /// Any order, because the operator is given each item's index.
    AnyWithPositions,
    /// C order, because the operator does not commute.
    Kept,
}

/// A negative axis counts from the last.
pub fn index_of(axis: isize, rank: usize) -> Result<usize> {
    let index = if axis < 0 { rank.wrapping_add_signed(axis) } else { axis as usize };
    ensure!(index < rank, Axis, "axis {axis} is out of bounds for an array of dimension {rank}");
    Ok(index)
}

impl Axes {
    pub const ALL: Self = Self { reduced: u32::MAX, keep: false };

    /// Negative axes count from the last.
    pub fn new(axes: &[isize], rank: usize) -> Result<Self> {
        ensure!(rank <= MAX_RANK, Value, "x has {rank} dimensions, and the limit is {MAX_RANK}");
        let mut reduced = 0;
        for &axis in axes {
            let index = index_of(axis, rank)?;
            ensure!(reduced >> index & 1 == 0, Value, "axis {index} is named twice");
            reduced |= 1 << index;
        }
        Ok(Self { reduced, keep: false })
    }

    pub(crate) fn contains(self, axis: usize) -> bool {
        self.reduced >> axis & 1 == 1
    }

    pub fn items_per_result(self, input: &Shape) -> usize {
        let lens = input.0.iter().enumerate().filter(|(axis, _)| self.contains(*axis));
        lens.fold(1, |count, (_, &len)| len.saturating_mul(count))
    }

    pub fn result_shape(self, input: &Shape) -> Shape {
        let len = |(axis, &len): (usize, &usize)| if self.contains(axis) { self.keep.then_some(1) } else { Some(len) };
        Shape(input.0.iter().enumerate().filter_map(len).collect())
    }

    /// Reorders the axes of a checked source, and of its results alike, so that it is read forwards through memory.
    pub(crate) fn arrange<'a>(self, source: &mut Source<'a>, results: &mut Arrays<'a>, order: Order) -> Batches {
        let simplify = |source: &mut Source, results: &mut Arrays| {
            source.simplify();
            results.iter_mut().for_each(Array::simplify);
        };
        if let ([array], true) = (&source.arrays[..], self.reduced == Self::ALL.reduced)
            && array.is_dense()
        {
            // The commonest call, and the one whose overhead shows.
            simplify(source, results);
            return Batches { outer: 1, len: source.count(), inner: 1 };
        }
        let lead = source.arrays[0].layout.0.clone();
        let all = 0..lead.len();
        let (mut reduced, mut kept): (SmallVec<[usize; 4]>, SmallVec<[usize; 4]>) =
            all.clone().filter(|&axis| lead[axis].len != 1).partition(|&axis| self.contains(axis));
        // With an axis of length 1 for each reduced one, the results' axes are numbered as the source's.
        for axis in all.filter(|&axis| self.contains(axis) && !self.keep) {
            results.iter_mut().for_each(|array| array.insert_axis(axis, 1));
        }

        let is_free = matches!(order, Order::Free | Order::SplitInner { .. });
        for &axis in kept.iter().chain(reduced.iter().filter(|_| is_free)).filter(|&&axis| lead[axis].stride < 0) {
            source.arrays.iter_mut().chain(results.iter_mut()).for_each(|array| array.reverse(axis));
        }
        let outermost_first = |&axis: &usize| std::cmp::Reverse(memory_rank(lead[axis]));
        kept.sort_by_key(outermost_first);
        if is_free {
            reduced.sort_by_key(outermost_first);
        } else if order == Order::AnyWithPositions && kept.is_empty() && !reduced.is_sorted_by_key(outermost_first) {
            // A single result can still be read in memory's order, if each item is told its position.
            let mut sorted = reduced.clone();
            sorted.sort_by_key(outermost_first);
            if lead[sorted[sorted.len() - 1]].len >= SHORTEST_REORDERED_ROW && source.count() > 0 {
                let positions = Layout::dense(&source.shape().0, 1);
                source.positions = Some(Box::new(sorted.iter().map(|&axis| positions.0[axis]).collect()));
                reduced = sorted;
            }
        }

        let count = |axes: &[usize]| axes.iter().fold(1, |count, &axis| lead[axis].len.saturating_mul(count));
        let mut split = SmallVec::<[usize; 4]>::new();
        if let (Order::SplitInner { rows, splits }, Some(&last)) = (order, kept.last()) {
            let within = reduced.partition_point(|&axis| memory_rank(lead[axis]) >= memory_rank(lead[last]));
            if count(&reduced[..within]) >= rows && (2..=splits).contains(&count(&reduced[within..])) {
                split.extend(reduced.drain(within..));
            }
        }
        let innermost = reduced.last().filter(|_| count(&reduced) > 0).map_or(0, |&axis| memory_rank(lead[axis]));
        let (outer, inner) = kept.split_at(kept.partition_point(|&axis| memory_rank(lead[axis]) >= innermost));
        source
            .arrays
            .iter_mut()
            .for_each(|array| array.permute(outer.iter().chain(&reduced).chain(inner).chain(&split)));
        results.iter_mut().for_each(|array| array.permute(&kept));
        simplify(source, results);
        Batches { outer: count(outer), len: count(&reduced), inner: count(inner) * count(&split) }
    }
}
