//! The cells of the built-in operators, for a reduction by id.
//!
//! Most are the accumulator itself. A sum of floats would lose accuracy along one chain, so its cell is wider: an f64
//! for f32, and for f64 a sum with its rounding errors (Dekker's Fast2Sum, 1971). That finds an error exactly unless
//! the item outweighs the sum, and then to within the item's own last bit. So the bound does not grow with the count.

use std::hint::select_unpredictable;
use std::marker::PhantomData;

use num_complex::Complex;

use super::fold::Fold;
use crate::backend::cpu::simd::{prefetch, prefetch_after};
use crate::base::dtype::DType;
use crate::base::number::Number;
use crate::ops::scatter::{Cells, Identified, MOST_COPIES, Routed, Scatter};

/// The items that are added between prefetches.
const GROUP: usize = 4;
/// The cells of a table that is larger than the cache are fetched so many groups ahead.
const GROUPS_AHEAD: usize = 8;
const CACHED_BYTES: usize = 256 << 10;

/// A [`Scatter`] over Rust types.
pub trait Cellwise: Sync {
    type Item: Copy;
    type Acc: Copy;
    type Cell: Copy;
    /// Whether the operator is common enough to get a one-pass loop over ids, which passes it no positions.
    const IS_USUAL: bool = false;

    fn empty(&self) -> Self::Cell;

    fn with(&self, cell: Self::Cell, item: Self::Item, position: u64) -> Self::Cell;

    fn joined(&self, cell: Self::Cell, later: Self::Cell) -> Self::Cell;

    fn accumulator(&self, cell: Self::Cell) -> Self::Acc;
}

impl<C: Cellwise> Scatter for C {
    fn cell_size(&self) -> usize {
        size_of::<C::Cell>()
    }

    unsafe fn clear(&self, cells: Cells, count: usize) {
        // SAFETY: the caller passes `count` cells.
        (0..count).for_each(|index| unsafe { cells.at::<C::Cell>(index).write_unaligned(self.empty()) });
    }

    unsafe fn add(&self, Routed { items, slots, position, waste, next_ids }: Routed, cells: Cells) {
        let items = items.cast::<C::Item>();
        // SAFETY: the caller passes an item for each slot, which names a cell.
        let add = |index: usize, slot: u32| unsafe {
            let cell = cells.at::<C::Cell>(slot as usize);
            cell.write_unaligned(self.with(cell.read_unaligned(), items.add(index).read(), position + index as u64));
        };
        let (groups, rest) = slots.as_chunks::<GROUP>();
        for (group, slots) in groups.iter().enumerate() {
            prefetch_after(items.wrapping_add(group * GROUP));
            prefetch(next_ids.at::<u8>(group * GROUP));
            if let Some(later) =
                groups.get(group + GROUPS_AHEAD).filter(|_| waste as usize * cells.pitch > CACHED_BYTES)
            {
                later.iter().for_each(|&slot| prefetch(cells.at::<u8>(slot as usize)));
            }
            (0..GROUP).for_each(|at| add(group * GROUP + at, slots[at]));
        }
        rest.iter().zip(groups.len() * GROUP..).for_each(|(&slot, index)| add(index, slot));
    }

    unsafe fn add_by_ids(&self, run: Identified, copies: &[Cells; MOST_COPIES]) -> Option<bool> {
        if const { !C::IS_USUAL } || copies[0].pitch != size_of::<C::Cell>() {
            return None;
        }
        // SAFETY: the caller passes an id of that size for each item, and copies with those groups and their waste.
        Some(unsafe {
            match (run.ids.pitch, run.groups * size_of::<C::Cell>() > CACHED_BYTES) {
                (4, false) => add_by_ids::<C, u32, false>(self, run, copies),
                (4, true) => add_by_ids::<C, u32, true>(self, run, copies),
                (_, false) => add_by_ids::<C, u64, false>(self, run, copies),
                (_, true) => add_by_ids::<C, u64, true>(self, run, copies),
            }
        })
    }

    unsafe fn merge(&self, cells: Cells, later: Cells, count: usize) {
        for (cell, later) in (0..count).map(|index| (cells.at::<C::Cell>(index), later.at::<C::Cell>(index))) {
            // SAFETY: the caller passes `count` cells on either side.
            unsafe { cell.write_unaligned(self.joined(cell.read_unaligned(), later.read_unaligned())) };
        }
    }

    unsafe fn accumulators(&self, cells: Cells, count: usize, accs: Cells) {
        for (cell, acc) in (0..count).map(|index| (cells.at::<C::Cell>(index), accs.at::<C::Acc>(index))) {
            // SAFETY: the caller passes `count` cells, and as many accumulators.
            unsafe { acc.write_unaligned(self.accumulator(cell.read_unaligned())) };
        }
    }
}

/// # Safety
///
/// The ids must be of type `I`, and the copies hold dense cells, which are the caller's own.
#[inline(always)]
unsafe fn add_by_ids<C: Cellwise, I: Copy + Into<u64>, const IS_LARGE: bool>(
    op: &C,
    Identified { items, ids, count, groups }: Identified,
    copies: &[Cells; MOST_COPIES],
) -> bool {
    const AHEAD: usize = 8 * MOST_COPIES;
    // SAFETY: there is an id for each item.
    let (items, ids) = (items.cast::<C::Item>(), unsafe { std::slice::from_raw_parts(ids.at::<I>(0), count) });
    let (copies, mut met_bad_id) = (copies.map(|copy| copy.at::<C::Cell>(0)), false);
    let mut add = |index: usize, copy: usize, id: I| {
        let id = id.into() as usize;
        met_bad_id |= id >= groups;
        // SAFETY: the cell is a group's or is waste, and the item is one of the run's.
        unsafe {
            let cell = copies[copy].add(select_unpredictable(id < groups, id, groups + copy));
            cell.write_unaligned(op.with(cell.read_unaligned(), items.add(index).read(), 0));
        }
    };
    let (whole, rest) = ids.as_chunks::<MOST_COPIES>();
    for (own, first) in whole.iter().zip((0..).step_by(MOST_COPIES)) {
        prefetch_after(items.wrapping_add(first));
        prefetch_after(own);
        if let Some(later) = ids.get(first + AHEAD..first + AHEAD + MOST_COPIES).filter(|_| IS_LARGE) {
            later.iter().for_each(|&id| prefetch(copies[0].wrapping_add(id.into() as usize)));
        }
        for (copy, &id) in own.iter().enumerate() {
            add(first + copy, copy, id);
        }
    }
    rest.iter().enumerate().for_each(|(copy, &id)| add(count - rest.len() + copy, copy, id));
    met_bad_id
}

/// For an operator whose accumulator loses nothing along a chain.
pub fn chained<F: Fold>(op: &F) -> Option<Box<dyn Scatter + '_>> {
    Some(Box::new(Chained(op)))
}

struct Chained<'a, F>(&'a F);

impl<F: Fold> Cellwise for Chained<'_, F> {
    type Item = F::Item;
    type Acc = F::Acc;
    type Cell = F::Acc;

    fn empty(&self) -> F::Acc {
        self.0.identity()
    }

    #[inline(always)]
    fn with(&self, cell: F::Acc, item: F::Item, position: u64) -> F::Acc {
        self.0.combine(cell, self.0.lift(item, position))
    }

    fn joined(&self, cell: F::Acc, later: F::Acc) -> F::Acc {
        self.0.combine(cell, later)
    }

    fn accumulator(&self, cell: F::Acc) -> F::Acc {
        cell
    }
}

/// A running sum of real numbers, whose default is 0.
pub trait Total: Copy + Default + Sync + 'static {
    fn plus(self, item: f64) -> Self;

    fn joined(self, later: Self) -> Self;

    fn value(self) -> f64;
}

impl Total for f64 {
    #[inline(always)]
    fn plus(self, item: f64) -> f64 {
        self + item
    }

    fn joined(self, later: f64) -> f64 {
        self + later
    }

    fn value(self) -> f64 {
        self
    }
}

#[derive(Clone, Copy, Default)]
pub struct Compensated {
    sum: f64,
    /// What the additions to `sum` have rounded away.
    error: f64,
}

impl Total for Compensated {
    #[inline(always)]
    fn plus(self, item: f64) -> Self {
        let sum = self.sum + item;
        Self { sum, error: self.error + (item - (sum - self.sum)) }
    }

    fn joined(self, later: Self) -> Self {
        Self { error: self.error + later.error, ..self }.plus(later.sum)
    }

    /// Beside an infinity the error is NaN, so it is left out.
    fn value(self) -> f64 {
        if self.error.is_finite() { self.sum + self.error } else { self.sum }
    }
}

/// The sum of real items `T` in cells `S`, for an accumulator `A`.
pub struct Summed<T, S, A>(pub PhantomData<(T, S, A)>);

impl<T: Number, S: Total, A: Number> Cellwise for Summed<T, S, A> {
    type Item = T;
    type Acc = A;
    type Cell = S;
    const IS_USUAL: bool = matches!(T::DTYPE, DType::F32 | DType::F64);

    fn empty(&self) -> S {
        S::default()
    }

    #[inline(always)]
    fn with(&self, cell: S, item: T, _: u64) -> S {
        cell.plus(item.cast())
    }

    fn joined(&self, cell: S, later: S) -> S {
        cell.joined(later)
    }

    fn accumulator(&self, cell: S) -> A {
        cell.value().cast()
    }
}

/// The sum of complex items `T`, with a cell `S` for the real part and one for the imaginary.
pub struct SummedParts<T, S, A>(pub PhantomData<(T, S, A)>);

impl<T: Number, S: Total, A: Number> Cellwise for SummedParts<T, S, A> {
    type Item = T;
    type Acc = A;
    type Cell = [S; 2];

    fn empty(&self) -> [S; 2] {
        Default::default()
    }

    #[inline(always)]
    fn with(&self, [re, im]: [S; 2], item: T, _: u64) -> [S; 2] {
        let item = item.cast::<Complex<f64>>();
        [re.plus(item.re), im.plus(item.im)]
    }

    fn joined(&self, [re, im]: [S; 2], later: [S; 2]) -> [S; 2] {
        [re.joined(later[0]), im.joined(later[1])]
    }

    fn accumulator(&self, [re, im]: [S; 2]) -> A {
        Complex::new(re.value(), im.value()).cast()
    }
}
