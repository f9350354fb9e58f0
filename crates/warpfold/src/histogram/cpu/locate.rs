//! Finds the bin of each sample, by one of three rules. The edges themselves always decide, so the bins are NumPy's.
//!
//! - [`Integers`]: the sample is its own bin.
//! - [`Regular`]: a multiplication finds the nearest edge, and one comparison the side of it. With edges `[0 2 4 6]`,
//!   3.9 × 0.5 rounds to edge 2, and 3.9 is under that, so its bin is 1.
//! - [`Lookup`]: a lookup table of cells, monotone in the sample, leaves only the edges within one cell to search.

use std::hint::select_unpredictable;
use std::marker::PhantomData;
use std::ops::Range;

use crate::backend::cpu::simd::vectorised;
use crate::backend::cpu::staging::{Staging, collect};
use crate::base::array::Array;
use crate::base::dtype::{DType, Kind};
use crate::base::error::{Result, reserved};
use crate::base::number::Number;
use crate::histogram::bins::{Bins, Cells, LookupRange, key_type};
use crate::histogram::counting::Counting;

/// The bin of a sample that is in none.
pub const DROPPED: u32 = u32::MAX;
/// Samples that go through each step together, so that their loads overlap and the rest vectorises.
const GROUP: usize = 8;
const CELLS_A_BIN: usize = 32;
const MOST_CELLS: usize = 1 << 22;
/// Marks a cell that holds several edges.
const CROWDED: u32 = 1 << 31;

pub trait Locate: Sync {
    /// Writes the bin of each sample in `range`, which is as long as `bins`.
    fn locate(&self, samples: &Array, range: Range<usize>, staging: &mut Staging, bins: &mut [u32]);
}

/// A rule for samples that have been cast to one type.
trait Rule: Sync {
    type Sample: Number;

    fn bins(&self, samples: [Self::Sample; GROUP]) -> [u32; GROUP];
}

/// As `array::from_fn`, which the compiler does not always inline.
#[inline(always)]
fn each<T: Copy>(value_at: impl Fn(usize) -> T) -> [T; GROUP] {
    let mut values = [value_at(0); GROUP];
    (1..GROUP).for_each(|j| values[j] = value_at(j));
    values
}

impl<R: Rule> Locate for R {
    fn locate(&self, samples: &Array, range: Range<usize>, staging: &mut Staging, bins: &mut [u32]) {
        let (groups, rest) = staging.read_as::<R::Sample>(samples, range).as_chunks::<GROUP>();
        let (bins, last_bins) = bins.as_chunks_mut::<GROUP>();
        vectorised(
            #[inline(always)]
            move |_| {
                // A `for_each` of so long a body may not be inlined, and would then be compiled for the baseline.
                for (bins, &samples) in bins.iter_mut().zip(groups) {
                    *bins = self.bins(samples);
                }
            },
        );
        if let Some(last) = rest.len().checked_sub(1) {
            last_bins.copy_from_slice(&self.bins(each(|j| rest[j.min(last)]))[..=last]);
        }
    }
}

/// Bytes are their own bins. Wider samples of a `bincount` are counted as they are, with no rule.
struct Integers(u32);

impl Rule for Integers {
    type Sample = u32;

    #[inline(always)]
    fn bins(&self, samples: [u32; GROUP]) -> [u32; GROUP] {
        each(|j| select_unpredictable(samples[j] < self.0, samples[j], DROPPED))
    }
}

/// A multiplication finds the edge nearest to a sample, and that edge decides.
struct Regular<K> {
    edges: Vec<K>,
    scale: K,
}

macro_rules! regular {
    ($($key:ty),*) => {$(
        impl Regular<$key> {
            /// There is none unless each edge is found as its own nearest. The estimate never falls as a sample rises,
            /// so it then gives every sample one of the two edges around it.
            fn of(edges: &[$key]) -> Result<Option<Box<dyn Locate>>> {
                let count = edges.len() - 1;
                let scale = count as $key / (edges[count] - edges[0]);
                let is_own = |(index, &edge)| Self::nearest(edges[0], scale, edge) as usize == index;
                if !(scale.is_normal() && scale > 0.0 && edges.iter().enumerate().all(is_own)) {
                    return Ok(None);
                }
                let mut own = reserved(edges.len())?;
                own.extend_from_slice(edges);
                Ok(Some(Box::new(Self { edges: own, scale })))
            }

            #[inline(always)]
            fn nearest(first: $key, scale: $key, sample: $key) -> u32 {
                // Adding this leaves the nearest whole number in the low bits.
                const SHIFTER: $key = (3u64 << (<$key>::MANTISSA_DIGITS - 2)) as $key;
                ((sample - first) * scale + SHIFTER).to_bits().wrapping_sub(SHIFTER.to_bits()) as u32
            }
        }

        impl Rule for Regular<$key> {
            type Sample = $key;

            #[inline(always)]
            fn bins(&self, samples: [$key; GROUP]) -> [u32; GROUP] {
                let (first, count) = (self.edges[0], self.edges.len() as u32 - 1);
                let last = self.edges[self.edges.len() - 1];
                let nearest = each(|j| Self::nearest(first, self.scale, samples[j]).min(count));
                // SAFETY: each was just clamped.
                let edges = each(|j| unsafe { *self.edges.get_unchecked(nearest[j] as usize) });
                let bins = each(|j| nearest[j].wrapping_sub((samples[j] < edges[j]).into()).min(count - 1));
                each(|j| bins[j] | u32::from((samples[j] >= first) & (samples[j] <= last)).wrapping_sub(1))
            }
        }
    )*};
}

regular!(f32, f64);

/// Samples of type `S` are searched for among the edges of their cell, as values of type `E`.
struct Lookup<S, E> {
    edges: Vec<E>,
    cells: Cells,
    /// For each cell and one more, the inner edges in the cells before it, and whether it is [`CROWDED`].
    before: Vec<u32>,
    sample: PhantomData<S>,
}

impl<S: Number, E: Copy + PartialOrd + From<S> + Sync> Lookup<S, E> {
    fn new(edges: Vec<E>, as_float: fn(E) -> f64, lookup: LookupRange, samples: usize) -> Result<Self> {
        let cells = lookup.cut((CELLS_A_BIN * edges.len()).min(MOST_CELLS).min(samples / 4 + 2));
        let mut before = reserved(cells.count + 1)?;
        for (passed, &edge) in edges[1..edges.len() - 1].iter().enumerate() {
            before.resize(before.len().max(cells.of(as_float(edge)) + 1), passed as u32);
        }
        before.resize(cells.count + 1, edges.len() as u32 - 2);
        for cell in 0..cells.count {
            before[cell] |= if before[cell + 1] - before[cell] > 1 { CROWDED } else { 0 };
        }
        Ok(Self { edges, cells, before, sample: PhantomData })
    }
}

impl<S: Number, E: Copy + PartialOrd + From<S> + Sync> Rule for Lookup<S, E> {
    type Sample = S;

    #[inline(always)]
    fn bins(&self, samples: [S; GROUP]) -> [u32; GROUP] {
        let (edges, values) = (&self.edges[..], each(|j| E::from(samples[j])));
        let cells = self.cells.of_each(each(|j| samples[j].cast()));
        // SAFETY: cells are clamped.
        let before = |j: usize, step: usize| unsafe { *self.before.get_unchecked(cells[j] as usize + step) };
        let (lows, first, last) = (each(|j| before(j, 0)), edges[0], edges[edges.len() - 1]);
        let dropped = each(|j| u32::from((values[j] >= first) & (values[j] <= last)).wrapping_sub(1));
        if (0..GROUP).fold(0, |any, j| any | lows[j]) < CROWDED {
            // Each sample can pass only the next edge, which lies in its cell or beyond.
            // SAFETY: `before` counts only inner edges, so there is a next one.
            let next = each(|j| unsafe { *edges.get_unchecked(lows[j] as usize + 1) });
            return each(|j| (lows[j] + u32::from(next[j] <= values[j])).min(edges.len() as u32 - 2) | dropped[j]);
        }
        // All lanes bisect in step.
        let (mut bins, mut highs) = (each(|j| lows[j] & !CROWDED), each(|j| before(j, 1) & !CROWDED));
        loop {
            let middles = each(|j| highs[j] - (highs[j] - bins[j]) / 2);
            // SAFETY: `before` holds only the numbers of edges, and a middle lies between two of those.
            let passes = each(|j| unsafe { *edges.get_unchecked(middles[j] as usize) } <= values[j]);
            highs = each(|j| select_unpredictable(passes[j], highs[j], middles[j] - u32::from(middles[j] > bins[j])));
            bins = each(|j| select_unpredictable(passes[j], middles[j], bins[j]));
            if (0..GROUP).fold(0, |open, j| open | (highs[j] ^ bins[j])) == 0 {
                break;
            }
        }
        each(|j| bins[j] | dropped[j])
    }
}

/// The rule for `count` samples of type `dtype`.
pub fn locator(bins: &Bins, dtype: DType, count: usize) -> Result<Box<dyn Locate>> {
    let Bins::Edges(edges, spacing) = bins else { return Ok(Box::new(Integers(bins.count() as u32))) };
    let is_exact = dtype.kind() != Kind::Float && edges.dtype.kind() != Kind::Float;
    let lookup = spacing.lookup_range();
    if is_exact {
        let (mut wide, is_signed) = (reserved(edges.count())?, edges.dtype.kind() == Kind::Signed);
        let widen = |bits: u64| if is_signed { i128::from(bits as i64) } else { i128::from(bits) };
        wide.extend(collect(edges)?.into_iter().map(widen));
        return Ok(match dtype {
            DType::U64 => Box::new(Lookup::<u64, i128>::new(wide, |edge| edge as f64, lookup, count)?),
            _ => Box::new(Lookup::<i64, i128>::new(wide, |edge| edge as f64, lookup, count)?),
        });
    }
    let floats = collect::<f64>(edges)?;
    if key_type(dtype, DType::F32) == DType::F32
        && let Some(rule) = Regular::<f32>::of(&rounded_inwards(&floats)?)?
    {
        return Ok(rule);
    }
    Ok(match (Regular::<f64>::of(&floats)?, key_type(dtype, edges.dtype)) {
        (Some(rule), _) => rule,
        (None, DType::F32) => Box::new(Lookup::<f32, f32>::new(collect(edges)?, f64::from, lookup, count)?),
        (None, _) => Box::new(Lookup::<f64, f64>::new(floats, f64::from, lookup, count)?),
    })
}

/// Edges that part every f32 as `edges` do, and take half the lanes: the last is rounded down, and the others up.
fn rounded_inwards(edges: &[f64]) -> Result<Vec<f32>> {
    let mut narrow = reserved(edges.len())?;
    narrow.extend(edges.iter().enumerate().map(|(at, &edge)| match edge as f32 {
        near if at + 1 < edges.len() && f64::from(near) < edge => near.next_up(),
        near if at + 1 == edges.len() && f64::from(near) > edge => near.next_down(),
        near => near,
    }));
    Ok(narrow)
}

/// The bin of each value of a byte of type `dtype`.
pub fn bins_of_bytes(locator: &dyn Locate, dtype: DType) -> [u32; 256] {
    let (bytes, mut bins) = (std::array::from_fn::<u8, 256, _>(|byte| byte as u8), [0; 256]);
    let values = Array::from_slice(&bytes).reinterpreted(dtype);
    locator.locate(&values, 0..256, &mut Staging::default(), &mut bins);
    bins
}

/// For each axis of a grid, its rule and its number of bins.
pub struct Grid(Vec<(Box<dyn Locate>, u32)>);

impl Grid {
    pub fn new(Counting { grid, samples, .. }: &Counting) -> Result<Option<Self>> {
        let axis = |(bins, list): (&Bins, &Array)| Ok((locator(bins, list.dtype, list.count())?, bins.count() as u32));
        let axes = grid.iter().zip(&*samples.arrays).map(axis).collect::<Result<Vec<_>>>()?;
        Ok((!axes.is_empty()).then_some(Self(axes)))
    }

    /// Writes the bin of each point in `range`, which is as long as `bins`. `spare` is at least as long.
    pub fn locate(
        &self,
        points: &[Array],
        range: Range<usize>,
        staging: &mut Staging,
        bins: &mut [u32],
        spare: &mut [u32],
    ) {
        let own = &mut spare[..bins.len()];
        self.0[0].0.locate(&points[0], range.clone(), staging, bins);
        for ((rule, count), list) in self.0.iter().zip(points).skip(1) {
            rule.locate(list, range.clone(), staging, own);
            // Only a dropped sample has the highest bit.
            let join =
                |bin: u32, own: u32| bin.wrapping_mul(*count).wrapping_add(own) | ((bin | own) as i32 >> 31) as u32;
            vectorised(
                #[inline(always)]
                |_| bins.iter_mut().zip(&*own).for_each(|(bin, &own)| *bin = join(*bin, own)),
            );
        }
    }
}
