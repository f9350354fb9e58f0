//! Which bin each sample of a run falls in.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::simd::vectorised;
use super::staging::{Staging, collect};
use crate::model::array::Array;
use crate::model::bins::{Bins, Cells, Guide, Spacing, key_type};
use crate::model::device::Device;
use crate::model::dtype::{DType, Kind};
use crate::model::error::{Result, reserved};
use crate::model::number::Number;

/// The bin of a sample that is in none.
pub const DROPPED: u32 = u32::MAX;
/// With fewer samples, a table of the 256 values of a byte costs more than it saves.
const FEWEST_LOOKED_UP: usize = 1024;
const CELLS_A_BIN: usize = 32;
const MOST_CELLS: usize = 1 << 22;

pub trait Locate: Sync {
    /// Writes the bin of each sample in `range`.
    ///
    /// # Safety
    ///
    /// The samples must be valid, simplified and hold `range`, which is as long as `bins`.
    unsafe fn locate(&self, samples: &Array, range: Range<usize>, staging: &mut Staging, bins: &mut [u32]);
}

/// A rule for samples that have been cast to one type.
trait Rule: Sync {
    type Sample: Number;

    fn bin(&self, sample: Self::Sample) -> u32;
}

impl<R: Rule> Locate for R {
    unsafe fn locate(&self, samples: &Array, range: Range<usize>, staging: &mut Staging, bins: &mut [u32]) {
        // SAFETY: the caller promises it.
        let samples = unsafe { staging.read_as::<R::Sample>(samples, range) };
        vectorised(
            #[inline(always)]
            move |_| bins.iter_mut().zip(samples).for_each(|(bin, &sample)| *bin = self.bin(sample)),
        );
    }
}

/// Samples of type `S` are their own bins.
struct Integers<S>(u32, std::marker::PhantomData<S>);

impl<S: Number> Rule for Integers<S> {
    type Sample = S;

    #[inline(always)]
    fn bin(&self, sample: S) -> u32 {
        if sample.cast::<u64>() < self.0.into() { sample.cast() } else { DROPPED }
    }
}

/// The bin of each value of a byte.
struct ByValue([u32; 256]);

impl Locate for ByValue {
    unsafe fn locate(&self, samples: &Array, range: Range<usize>, staging: &mut Staging, bins: &mut [u32]) {
        // SAFETY: the caller promises the samples, which are bytes.
        let bytes = unsafe { staging.read_as::<u8>(&Array { dtype: DType::U8, ..samples.clone() }, range) };
        bins.iter_mut().zip(bytes).for_each(|(bin, &byte)| *bin = self.0[usize::from(byte)]);
    }
}

/// A multiplication finds the edge nearest to a sample, and that edge decides.
struct Regular<K> {
    edges: Vec<K>,
    scale: K,
}

macro_rules! regular {
    ($($key:ty),*) => {$(
        impl Rule for Regular<$key> {
            type Sample = $key;

            #[inline(always)]
            fn bin(&self, sample: $key) -> u32 {
                // Adding this leaves the nearest whole number in the low bits.
                const SHIFTER: $key = (3u64 << (<$key>::MANTISSA_DIGITS - 2)) as $key;
                let (first, count) = (self.edges[0], self.edges.len() - 1);
                let shifted = (sample - first) * self.scale + SHIFTER;
                let nearest = (shifted.to_bits().wrapping_sub(SHIFTER.to_bits()) as u32).min(count as u32);
                // SAFETY: it was just clamped.
                let is_before = sample < unsafe { *self.edges.get_unchecked(nearest as usize) };
                let bin = nearest.wrapping_sub(is_before.into()).min(count as u32 - 1);
                select_unpredictable((sample >= first) & (sample <= self.edges[count]), bin, DROPPED)
            }
        }
    )*};
}

regular!(f32, f64);

/// Samples of type `S` are searched for among the edges of their cell, as values of type `E`.
struct Guided<S, E> {
    edges: Vec<E>,
    cells: Cells,
    /// For each cell and one more, the inner edges in the cells before it.
    before: Vec<u32>,
    sample: std::marker::PhantomData<S>,
}

impl<S: Number, E: Copy + PartialOrd + From<S> + Sync> Guided<S, E> {
    fn new(edges: Vec<E>, as_float: fn(E) -> f64, guide: Guide, samples: usize) -> Result<Self> {
        let cells = guide.cut((CELLS_A_BIN * edges.len()).min(MOST_CELLS).min(samples / 4 + 2));
        let mut before = reserved(cells.count + 1)?;
        for (passed, &edge) in edges[1..edges.len() - 1].iter().enumerate() {
            before.resize(before.len().max(cells.of(as_float(edge)) + 1), passed as u32);
        }
        before.resize(cells.count + 1, edges.len() as u32 - 2);
        Ok(Self { edges, cells, before, sample: std::marker::PhantomData })
    }
}

impl<S: Number, E: Copy + PartialOrd + From<S> + Sync> Rule for Guided<S, E> {
    type Sample = S;

    #[inline(always)]
    fn bin(&self, sample: S) -> u32 {
        let (cell, value, edges) = (self.cells.of(sample.cast()), E::from(sample), &self.edges[..]);
        let (mut low, high) = (self.before[cell] as usize, self.before[cell + 1] as usize);
        // Few cells hold more than one edge, so the first step takes no branch.
        if high > low + 1 {
            low += edges[low + 1..=high].partition_point(|&edge| edge <= value);
        } else {
            low += usize::from((low < high) & (edges[high] <= value));
        }
        select_unpredictable((value >= edges[0]) & (value <= edges[edges.len() - 1]), low as u32, DROPPED)
    }
}

/// # Safety
///
/// Any edges must be valid.
unsafe fn by_rule(bins: &Bins, samples: &Array) -> Result<Box<dyn Locate>> {
    let (dtype, count) = (samples.dtype, samples.count());
    let Bins::Edges(edges, spacing) = bins else {
        let bins = bins.count() as u32;
        // Negative values of either width stay too large.
        return Ok(match dtype.size() {
            8 => Box::new(Integers::<i64>(bins, Default::default())),
            _ => Box::new(Integers::<i32>(bins, Default::default())),
        });
    };
    let is_exact = dtype.kind() != Kind::Float && edges.dtype.kind() != Kind::Float;
    // SAFETY: the caller promises valid edges.
    unsafe {
        Ok(match (*spacing, key_type(dtype, edges.dtype)) {
            (Spacing::Regular(line), DType::F32) => {
                Box::new(Regular { edges: collect(edges)?, scale: line.step.recip() as f32 })
            }
            (Spacing::Regular(line), _) => Box::new(Regular { edges: collect(edges)?, scale: line.step.recip() }),
            (Spacing::Guided(guide), _) if is_exact => {
                let (mut wide, is_signed) = (reserved(edges.count())?, edges.dtype.kind() == Kind::Signed);
                let widen = |bits: u64| if is_signed { i128::from(bits as i64) } else { i128::from(bits) };
                wide.extend(collect(edges)?.into_iter().map(widen));
                match dtype {
                    DType::U64 => Box::new(Guided::<u64, i128>::new(wide, |edge| edge as f64, guide, count)?),
                    _ => Box::new(Guided::<i64, i128>::new(wide, |edge| edge as f64, guide, count)?),
                }
            }
            (Spacing::Guided(guide), DType::F32) => {
                Box::new(Guided::<f32, f32>::new(collect(edges)?, f64::from, guide, count)?)
            }
            (Spacing::Guided(guide), _) => Box::new(Guided::<f64, f64>::new(collect(edges)?, f64::from, guide, count)?),
        })
    }
}

/// # Safety
///
/// Any edges must be valid.
pub unsafe fn locator(bins: &Bins, samples: &Array) -> Result<Box<dyn Locate>> {
    // SAFETY: the caller promises it.
    let rule = unsafe { by_rule(bins, samples)? };
    if samples.dtype.size() > 1 || samples.count() < FEWEST_LOOKED_UP {
        return Ok(rule);
    }
    let (bytes, mut table) = (std::array::from_fn::<u8, 256, _>(|byte| byte as u8), [0; 256]);
    let values = Array::dense(Device::Cpu, bytes.as_ptr() as usize, samples.dtype, &[256]);
    // SAFETY: there are 256 of each.
    unsafe { rule.locate(&values, 0..256, &mut Staging::default(), &mut table) };
    Ok(Box::new(ByValue(table)))
}
