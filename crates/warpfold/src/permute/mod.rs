//! Copies rows between arrays of any strides, in a given order. It is a step of the primitives that only move items.

pub mod cpu;
mod gpu;
pub mod moves;
pub mod permutation;

use smallvec::smallvec;

use self::moves::Moves;
use self::permutation::{ComplexPart, Permutation};
use crate::backend::gpu::plan::Plan;
use crate::backend::primitive::{Composer, Host, Inputs, Output, Outputs, Part, Primitive, Sinks};
use crate::base::array::{Array, Arrays};
use crate::base::device::Device;
use crate::base::dtype::DType;
use crate::base::error::{Result, ensure};
use crate::base::layout::{Shape, count_of};
use crate::source::items::Source;

/// The most arrays that a primitive's own kernel moves.
const MOST_MOVED: usize = 8;

/// Copies `from` to its one sink. [`Permutation`] says what the members are.
pub struct Permute<'a> {
    pub from: &'a Array<'a>,
    pub order: Option<&'a Array<'a>>,
    pub rows: usize,
    pub width: usize,
    pub part: Option<ComplexPart>,
    pub scatters: bool,
}

impl<'a> Permute<'a> {
    pub fn copy(from: &'a Array) -> Self {
        Self { from, order: None, rows: 0, width: 1, part: None, scatters: false }
    }

    /// Of batches of so many `rows`, of `width` numbers each.
    pub fn rows(from: &'a Array, order: &'a Array, rows: usize, width: usize) -> Self {
        Self { from, order: Some(order), rows, width, part: None, scatters: false }
    }

    /// The inverse of [`rows`](Self::rows), to batches of so many `rows`.
    pub fn scatter(from: &'a Array, order: &'a Array, rows: usize, width: usize) -> Self {
        Self { scatters: true, ..Self::rows(from, order, rows, width) }
    }

    fn permutation<'s>(&'s self, to: &'s Array) -> Permutation<'s> {
        let Self { from, order, rows, width, part, scatters } = *self;
        Permutation { from, to, order, rows: if order.is_some() { rows } else { to.count() }, width, part, scatters }
    }
}

impl Part for Permute<'_> {
    fn on_cpu(&self, sinks: Sinks) -> Result<()> {
        cpu::permute(&self.permutation(sinks.only()))
    }

    fn on_gpu(&self, plan: &mut Plan, sinks: Sinks) -> Result<()> {
        gpu::permute(plan, &self.permutation(sinks.only()))
    }
}

/// Result `i` is row `indices[i]` of `x`. Indices are clamped, not checked. It is the gradient of a sum by id.
pub struct Take<'a> {
    pub x: Array<'a>,
    pub indices: Array<'a>,
}

impl Primitive for Take<'_> {
    fn outputs(&self, _: Device) -> Result<Outputs> {
        let (mut source, mut shape) = (Source::from(self.x.clone()), self.x.layout.shape());
        source.gather("indices", self.indices.clone())?;
        shape.0[0] = self.indices.count();
        Ok(smallvec![Output::new(self.x.dtype, &shape.0)])
    }

    fn inputs(&self) -> Inputs<'_> {
        smallvec![("x", &*self.x), ("indices", &*self.indices)]
    }

    fn cpu(&self, sinks: Sinks) -> Result<()> {
        reorder(&mut Host::default(), (&self.x, sinks.only()), Some(0), &self.indices, false)
    }

    fn gpu(&self, plan: &mut Plan, sinks: Sinks) -> Result<()> {
        reorder(plan, (&self.x, sinks.only()), Some(0), &self.indices, false)
    }
}

/// Copies the bits of an array to a sink of as many items of its type, in C order.
pub fn copy(composer: &mut impl Composer, from: &Array, to: &Array) -> Result<()> {
    composer.run_part(&Permute::copy(&from.as_bits().simplified()), to.as_bits().simplified().into())
}

/// The one shape of the arrays of a tuple. `name` is the caller's word for it.
pub fn shape_of(name: &str, arrays: &[Array]) -> Result<Shape> {
    let shape = arrays[0].layout.shape();
    for (member, own) in arrays.iter().map(|array| array.layout.shape()).enumerate() {
        ensure!(own == shape, Value, "{name}[{member}] has shape {own}, but {name}[0] has shape {shape}");
    }
    Ok(shape)
}

/// Whether the rows of some arrays, along `axis` or else flattened, are few and narrow enough for [`Moves`].
pub fn are_narrow(arrays: &[Array], axis: Option<usize>) -> bool {
    let is_narrow = |array: &Array| {
        let is_list = |axis| array.layout.0.iter().enumerate().all(|(at, other)| at == axis || other.len == 1);
        array.dtype.size() <= 8 && axis.is_none_or(is_list)
    };
    arrays.len() <= MOST_MOVED && arrays.iter().all(is_narrow)
}

/// Two arrays whose rows are `width` numbers, as the widest numbers that tile those rows, and the rows' new width.
fn in_words(arrays: [Array; 2], width: usize) -> ([Array; 2], usize) {
    let bytes = width * arrays[0].dtype.size();
    let as_words = |word: DType| {
        let [from, to] =
            arrays.each_ref().map(|array| array.as_words(word).filter(|_| bytes.is_multiple_of(word.size())));
        Some(([from?, to?], bytes / word.size()))
    };
    [DType::U64, DType::U32, DType::U16].into_iter().find_map(as_words).unwrap_or_else(|| (arrays.clone(), width))
}

/// Fills the sinks `to` with the rows of `from` that `choose` picks, along `axis` or else flattened.
///
/// `choose` moves narrow rows itself. For others it writes positions, and a copy follows that is balanced by number.
pub fn move_rows<C: Composer>(
    composer: &mut C,
    (from, to): (&[Array], &[Array]),
    axis: Option<usize>,
    choose: impl FnOnce(&mut C, Moves) -> Result<()>,
) -> Result<()> {
    if are_narrow(from, axis) {
        let [from, to] = [from, to].map(|arrays| Arrays::from_iter(arrays.iter().map(Array::simplified)));
        return choose(composer, Moves { from: Some(&from), to: &to });
    }
    let positions = composer.temporary(&Output::list(DType::I64, to[0].layout.0[axis.unwrap_or(0)].len))?;
    choose(composer, Moves::positions(&positions))?;
    from.iter().zip(to).try_for_each(|(from, to)| reorder(composer, (from, to), axis, &positions, false))
}

/// Fills the sink `to` with the rows of `from` that `order` lists, along `axis` or else flattened. If it `scatters`,
/// `order` lists where each row of `from` goes instead.
pub fn reorder(
    composer: &mut impl Composer,
    (from, to): (&Array, &Array),
    axis: Option<usize>,
    order: &Array,
    scatters: bool,
) -> Result<()> {
    if from.count() == 0 {
        return Ok(());
    }
    let named = if scatters { to } else { from };
    let rows = axis.map_or(named.count(), |axis| named.layout.0[axis].len);
    let width = count_of(to.as_bits().layout.0[axis.unwrap_or(0) + 1..].iter().map(|axis| axis.len));
    let ([from, to], width) = in_words([from, to].map(|array| array.as_bits().simplified()), width);
    composer.run_part(&Permute { scatters, ..Permute::rows(&from, order, rows, width) }, to.into())
}
