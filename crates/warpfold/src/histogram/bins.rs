//! Bins that are known to be sound, and how a sample's is found.

use std::cmp::Ordering;

use super::linspace::Linspace;
use crate::base::array::Array;
use crate::base::dtype::{DType, Kind};
use crate::base::error::{Result, ensure, error};
use crate::base::number::Number;

pub const MAX_BINS: usize = i32::MAX as usize;
/// So many gaps between edges decide how cells are cut.
const SAMPLED_GAPS: usize = 64;

/// The bins of a histogram.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Bins<'a> {
    /// One for each integer under this, as in `bincount`.
    Integers(usize),
    Edges(Array<'a>, Spacing),
}

/// How edges lie.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Spacing {
    /// So evenly that a multiplication finds the one nearest to a sample.
    Regular(Linspace),
    Lookup(LookupRange),
}

/// The stretch of the line in which edges are told apart by cells. It affects only speed.
#[derive(Clone, Copy, Debug)]
pub struct LookupRange {
    low: f64,
    high: f64,
    /// Whether cells are even in the bits of an f32, and so nearly in the logarithm.
    pub(crate) by_bits: bool,
}

/// A lookup table, cut into cells.
#[derive(Clone, Copy)]
pub struct Cells {
    pub count: usize,
    pub by_bits: bool,
    pub origin: f64,
    pub scale: f64,
    pub origin_bits: i32,
    /// In units of 2^-32.
    pub bits_scale: u32,
}

pub fn check_bin_count(count: usize) -> Result<()> {
    ensure!(count <= MAX_BINS, Value, "there may be at most 2^31 - 1 bins, not {count}");
    Ok(())
}

/// How many bins lie between `edges`. It refuses an array that cannot be edges, whatever its values.
pub fn bins_between(edges: &Array) -> Result<usize> {
    let shape = edges.layout.shape();
    ensure!(edges.dtype.kind() != Kind::Complex, Type, "the edges must be real, not {}", edges.dtype);
    ensure!(shape.0.len() == 1, Value, "the edges must have one dimension, but their shape is {shape}");
    ensure!(shape.0[0] >= 2, Value, "there are no bins: n bins have n + 1 edges, and there are {}", shape.0[0]);
    check_bin_count(shape.0[0] - 1).map(|()| shape.0[0] - 1)
}

impl Bins<'_> {
    pub fn count(&self) -> usize {
        match self {
            Self::Integers(count) => *count,
            Self::Edges(edges, _) => edges.count() - 1,
        }
    }

    pub(crate) fn edges(&self) -> Option<&Array<'_>> {
        if let Self::Edges(edges, _) = self { Some(edges) } else { None }
    }
}

/// The float type in which samples meet edges. It holds both exactly, but for 64-bit integers, which round as in
/// NumPy. Integers meet integers exactly instead.
pub fn key_type(samples: DType, edges: DType) -> DType {
    let promoted = samples.promote(edges);
    if promoted.kind() == Kind::Float && promoted.size() <= 4 { DType::F32 } else { DType::F64 }
}

impl Spacing {
    /// For edges that were not looked at. All of them are searched.
    pub const UNKNOWN: Self = Self::Lookup(LookupRange { low: 0.0, high: 0.0, by_bits: false });

    pub fn of_line(line: Linspace) -> Self {
        if line.is_regular() { Self::Regular(line) } else { Self::Lookup(Self::Regular(line).lookup_range()) }
    }

    pub(crate) fn lookup_range(self) -> LookupRange {
        match self {
            Self::Regular(line) => LookupRange { low: line.edge(0), high: line.edge(line.count), by_bits: false },
            Self::Lookup(lookup) => lookup,
        }
    }

    /// Refuses edges that decrease or are NaN.
    pub fn of_edges<T: Number>(edges: &[T]) -> Result<Self> {
        let is_bad = |pair: &[T]| pair[0].to_scalar().order(pair[1].to_scalar()).is_none_or(Ordering::is_gt);
        // A loop that does not stop early is vectorised, and a GPU is idle meanwhile.
        if edges.windows(2).fold(false, |any, pair| any | is_bad(pair)) {
            let at = edges.windows(2).take_while(|pair| !is_bad(pair)).count();
            let (before, after) = (edges[at].to_scalar(), edges[at + 1].to_scalar());
            let found = format!("edges[{}] is {after} and edges[{at}] is {before}", at + 1);
            return Err(error!(Value, "edges must not decrease or be NaN, but {found}"));
        }
        let inner = &edges[1..edges.len() - 1];
        let value = |edge: &T| edge.cast::<f64>();
        let finite = &inner[..inner.partition_point(|edge| value(edge) < f64::INFINITY)];
        let above = |least: f64| finite.get(finite.partition_point(|edge| value(edge) <= least)).map_or(0.0, value);
        let high = finite.last().map_or(0.0, value);
        let lookups = [(f64::NEG_INFINITY, false), (0.0, true)].map(|(least, by_bits)| LookupRange {
            low: above(least),
            high,
            by_bits,
        });

        // Edges that share a cell cost a search, whose steps are the logarithm of their number.
        let [even, by_bits] = lookups.map(|lookup| {
            let (cells, reach) =
                (lookup.cut((8 * edges.len()).min(MAX_BINS)), finite.len().div_ceil(SAMPLED_GAPS).max(1));
            let pairs = finite.iter().step_by(reach).zip(finite.iter().step_by(reach).skip(1));
            let apart = pairs.map(|(low, high)| cells.of(value(high)) - cells.of(value(low)));
            apart.filter(|&apart| apart < reach).map(|apart| 1 + (reach / apart.max(1)).ilog2()).sum::<u32>()
        });
        Ok(Self::Lookup(lookups[usize::from(by_bits < even)]))
    }
}

impl LookupRange {
    pub fn cut(self, count: usize) -> Cells {
        let [origin_bits, high_bits] = [self.low, self.high].map(|end| ((end as f32).to_bits() as i32).max(0));
        let bits_apart = (high_bits - origin_bits).max(0) as usize;
        // These stay finite in f32 too, so that no cell is NaN.
        let (origin, scale) = (self.low.clamp(-1e38, 1e38), (count - 1) as f64 / (self.high - self.low));
        let scale = if scale > 0.0 { scale.clamp(1e-37, 1e37) } else { 1.0 };
        let bits_scale = ((count << 32) / (bits_apart + 1)).min(u32::MAX as usize) as u32;
        Cells { count, by_bits: self.by_bits, origin, scale, origin_bits, bits_scale }
    }
}

impl Cells {
    /// It never falls as `value` rises.
    pub fn of(&self, value: f64) -> usize {
        self.of_each([value])[0] as usize
    }

    #[inline(always)]
    pub fn of_each<const N: usize>(&self, values: [f64; N]) -> [u32; N] {
        let (mut cells, last) = ([0; N], self.count as u32 - 1);
        if self.by_bits {
            for (cell, value) in cells.iter_mut().zip(values) {
                let bits = ((value as f32).to_bits() as i32).max(self.origin_bits);
                *cell = ((((bits - self.origin_bits) as u64 * u64::from(self.bits_scale)) >> 32) as u32).min(last);
            }
        } else {
            for (cell, value) in cells.iter_mut().zip(values) {
                let place = (value - self.origin) * self.scale;
                let place = if place > 0.0 { place } else { 0.0 };
                // Adding 2^52 leaves the nearest whole number in the low bits.
                *cell = (if place < last.into() { place } else { last.into() } + (1u64 << 52) as f64).to_bits() as u32;
            }
        }
        cells
    }
}
