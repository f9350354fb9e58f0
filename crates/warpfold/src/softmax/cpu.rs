//! The CPU's softmax, down the columns of `[rows, width]` items. A task takes whole segments that fit the cache, and
//! makes three passes there: for their greatest items, for the powers and their sums, and to scale those.
//!
//! A longer segment is cut into pieces. One round of tasks finds each piece's top and sum, which are then joined
//! (Milakov and Gimelshein, "Online Normalizer Calculation for Softmax", 2018), and a second round gives the results.

use std::ops::{Add, Mul, Range, Sub};
use std::slice;

use crate::backend::cpu::math::{exp, ln_1p};
use crate::backend::cpu::rows::{Origin, Rows};
use crate::backend::cpu::simd::{prefetch_after, vectorised_widest};
use crate::backend::cpu::staging::{in_place, store_member};
use crate::backend::cpu::threads::{for_each_task, map_tasks};
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::number::Number;
use crate::base::record::Record;
use crate::ops::builtin::{Builtin, Widening};
use crate::ops::job::BoundJob;
use crate::ops::operator::Operator;
use crate::scan::cpu::heads::Heads;
use crate::scan::shape::ScanShape;
use crate::source::cpu::feed::{Feed, Reading};
use crate::source::cpu::order::Order;

/// The items of a piece of several segments, and of one that is cut from a long segment.
const PIECE: usize = 1 << 12;
const LONG_PIECE: usize = 1 << 16;
const MOST_COLUMNS: usize = 1024;
/// Segments of one column that are so long on average, and rows that are so wide, fill the vectors by themselves.
const LEAST_LONG_MEAN: usize = 64;
/// The values that are spread at a time.
const LANES: usize = 16;

trait Float: Number + PartialOrd + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Default {
    const LOWEST: Self;
}

impl Float for f32 {
    const LOWEST: Self = Self::MIN;
}

impl Float for f64 {
    const LOWEST: Self = Self::MIN;
}

/// Whole segments, or else part of a long one.
struct Piece {
    rows: Range<usize>,
    /// The first row of that long segment.
    part_of: Option<usize>,
}

/// For each segment and column.
#[derive(Clone, Default)]
struct Totals<V> {
    tops: Vec<V>,
    sums: Vec<V>,
}

#[derive(Default)]
struct Space<V> {
    feed: Feed,
    flags: Vec<u64>,
    bounds: Vec<u32>,
    totals: Totals<V>,
    spread: Vec<V>,
    results: Vec<V>,
}

struct Call<'a> {
    job: &'a BoundJob<'a>,
    heads: Heads<'a>,
    width: usize,
    max: &'static Operator,
    sum: &'static Operator,
    log: bool,
}

pub fn softmax(job: &BoundJob, shape: &ScanShape, log: bool) -> Result<()> {
    if job.operator.item.size() == 8 { compute::<f64>(job, shape, log) } else { compute::<f32>(job, shape, log) }
}

fn compute<V: Float>(job: &BoundJob, shape: &ScanShape, log: bool) -> Result<()> {
    let [max, sum] = [Builtin::Max, Builtin::Sum].map(|op| op.operator(V::DTYPE, Widening::None));
    let call = Call { job, heads: Heads::new(shape), width: shape.width, max: max?, sum: sum?, log };
    let band = shape.width.div_ceil(shape.width.div_ceil(MOST_COLUMNS));
    let (pieces, bands) = (cut(&call.heads, shape.rows, band), shape.width.div_ceil(band));
    let columns = |task: usize| task % bands * band..shape.width.min((task % bands + 1) * band);

    let parts = Vec::from_iter(pieces.iter().filter(|piece| piece.part_of.is_some()));
    let mut totals = map_tasks(parts.len() * bands, |space: &mut Space<V>, task| {
        call.take(space, parts[task / bands], columns(task), Step::Total);
        space.totals.clone()
    })?;
    let mut first = 0;
    for segment in parts.chunk_by(|a, b| a.part_of == b.part_of) {
        (0..bands).for_each(|band| join(&mut totals[first * bands + band..(first + segment.len()) * bands], bands));
        first += segment.len();
    }

    for_each_task(pieces.len() * bands, |space: &mut Space<V>, task| {
        let piece = &pieces[task / bands];
        let first = piece.part_of.map(|head| parts.partition_point(|part| part.rows.start < head));
        let step = first.map_or(Step::Both, |first| Step::Finish(&totals[first * bands + task % bands]));
        call.take(space, piece, columns(task), step);
    })
}

/// Cuts the rows for bands of so many `columns`.
fn cut(heads: &Heads, rows: usize, columns: usize) -> Vec<Piece> {
    let (spacing, most) = ((PIECE / columns).max(1), LONG_PIECE / columns);
    let (mut pieces, mut first) = (Vec::new(), 0);
    while first < rows {
        let last = heads.around((first + spacing).min(rows) - 1);
        let long = if last.len() > most { last.start.max(first) } else { last.end };
        pieces.extend((first < long).then_some(Piece { rows: first..long, part_of: None }));
        let parts = (long..last.end).step_by(most).map(|begin| begin..last.end.min(begin + most));
        pieces.extend(parts.map(|rows| Piece { rows, part_of: Some(long) }));
        first = last.end;
    }
    pieces
}

/// Makes the first of `parts` the totals of every `step`th.
fn join<V: Float>(parts: &mut [Totals<V>], step: usize) {
    let (mut tops, mut sums) = (vec![f64::MIN; parts[0].tops.len()], vec![0.0; parts[0].tops.len()]);
    vectorised_widest(
        #[inline(always)]
        |_| {
            for part in parts.iter().step_by(step) {
                for (top, own) in tops.iter_mut().zip(&part.tops) {
                    *top = top.max(own.cast());
                }
            }
            for part in parts.iter().step_by(step) {
                for ((sum, top), (own_top, own)) in sums.iter_mut().zip(&tops).zip(part.tops.iter().zip(&part.sums)) {
                    *sum += own.cast::<f64>() * exp(own_top.cast::<f64>() - top);
                }
            }
        },
    );
    let [tops, sums] = [tops, sums].map(|wide| wide.into_iter().map(Number::cast).collect());
    parts[0] = Totals { tops, sums };
}

enum Step<'a, V> {
    /// Only finds the totals.
    Total,
    Finish(&'a Totals<V>),
    Both,
}

impl Call<'_> {
    /// Does one step for some `columns` of a piece.
    fn take<V: Float>(&self, space: &mut Space<V>, piece: &Piece, columns: Range<usize>, step: Step<V>) {
        let Space { feed, flags, bounds, totals, spread, results } = space;
        let (rows, record, width) = (piece.rows.clone(), Record::of(V::DTYPE), columns.len());
        bounds.clear();
        self.heads.for_each_bound(&rows, flags, |row| bounds.push(row as u32));
        if piece.part_of.is_some() {
            bounds.drain(1..bounds.len() - 1);
        }
        let (count, reading) =
            (rows.len() * width, Reading { source: &self.job.source, item: record, may_skip: false });
        let first = rows.start * self.width + columns.start;
        let direct = in_place(&self.job.results, record, first);
        let direct = direct.filter(|_| width == self.width && !matches!(step, Step::Total));
        results.resize(if direct.is_some() { 0 } else { results.len().max(count) }, V::default());
        let out = direct.map_or(results.as_mut_ptr(), <*mut u8>::cast);
        // SAFETY: the piece lies in the source, whose rows come with no gaps.
        let items = unsafe {
            let items = feed.read(reading, &Order::AsPassed, rows.clone(), self.width, columns).items;
            slice::from_raw_parts(items.cast::<V>(), count)
        };
        let mut segments = Segments { bounds, width, spread };

        // SAFETY: `out` has a place for each item, which is this task's own, and apart from the items. The first `map`
        // fills it.
        unsafe {
            match step {
                Step::Finish(joined) => totals.clone_from(joined),
                _ => segments.fold(self.max, items.as_ptr(), &mut totals.tops),
            }
            // A piece of -inf must add 0 to its segment's sum.
            totals.tops.iter_mut().for_each(|top| *top = if *top < V::LOWEST { V::LOWEST } else { *top });
            if !(self.log && matches!(step, Step::Finish(_))) {
                segments.map(items.as_ptr(), &totals.tops, out, |item, top| exp(item - top));
            }
            if !matches!(step, Step::Finish(_)) {
                segments.fold(self.sum, out, &mut totals.sums);
            }
            if matches!(step, Step::Total) {
                return;
            }
            invert(&mut totals.sums, self.log);
            if self.log {
                segments.map(items.as_ptr(), &totals.tops, out, |item, top| item - top);
                segments.map(out, &totals.sums, out, |below, factor| below + factor);
            } else {
                segments.map(out, &totals.sums, out, |power, factor| power * factor);
            }

            let covered = self.heads.covered();
            let [begin, end] = [covered.start, covered.end].map(|row| row.clamp(rows.start, rows.end) - rows.start);
            let out = slice::from_raw_parts_mut(out, count);
            out[..begin * width].fill(V::default());
            out[end * width..].fill(V::default());
            // The results of neighbouring rows are neighbours only if the band is the whole width.
            let joined = if width == self.width { count } else { width };
            for (row, run) in out.chunks(joined).enumerate().filter(|_| direct.is_none()) {
                let first = first + row * self.width;
                store_member(
                    &self.job.results[0],
                    first..first + joined,
                    V::DTYPE,
                    run.as_ptr() as usize,
                    size_of::<V>(),
                );
            }
        }
    }
}

/// Replaces each sum with its reciprocal, or with the logarithm of that.
fn invert<V: Float>(sums: &mut [V], log: bool) {
    vectorised_widest(
        #[inline(always)]
        |_| {
            for sum in sums.iter_mut() {
                let wide = sum.cast::<f64>();
                // The sum of a segment of -inf is 0, and must give NaN.
                *sum = if log { 0.0 / wide - ln_1p(wide - 1.0) } else { 1.0 / wide }.cast();
            }
        },
    );
}

/// The segments of a piece, whose rows have no gaps.
struct Segments<'a, V> {
    bounds: &'a [u32],
    width: usize,
    spread: &'a mut Vec<V>,
}

impl<V: Float> Segments<'_, V> {
    fn rows(&self) -> usize {
        self.bounds[self.bounds.len() - 1] as usize
    }

    /// Makes `accs` the accumulator of each segment and column.
    ///
    /// # Safety
    ///
    /// `items` must hold the piece.
    unsafe fn fold(&self, operator: &Operator, items: *const V, accs: &mut Vec<V>) {
        assert!(operator.accumulator.plain() == Some::<DType>(V::DTYPE));
        accs.resize((self.bounds.len() - 1) * self.width, V::default());
        let rows = Rows::dense(items.cast(), self.rows(), self.width);
        // SAFETY: the bounds are in order within the rows, and there is an accumulator for each segment and column.
        unsafe { operator.table().fold_segments(rows, self.bounds, Origin::Segment(0), accs.as_mut_ptr().cast()) }
    }

    /// Writes what `apply` makes of each item, and of the value of its segment and column.
    ///
    /// # Safety
    ///
    /// `items` must hold the piece, and `out` have room for it. They must be the same, or lie apart.
    #[inline(always)]
    unsafe fn map(&mut self, items: *const V, values: &[V], out: *mut V, apply: impl Fn(V, V) -> V + Copy) {
        let (bounds, count) = (self.bounds, self.rows() * self.width);
        let are_long = self.width == 1 && count >= LEAST_LONG_MEAN * values.len();
        let (width, are_wide) = (self.width, self.width >= LEAST_LONG_MEAN);
        let spread = if are_long || are_wide { values.as_ptr() } else { self.spread(values) };
        vectorised_widest(
            #[inline(always)]
            move |_| {
                let segments = bounds.windows(2).map(|pair| pair[0] as usize..pair[1] as usize);
                // SAFETY: each segment lies in the piece, and there is a value for each of its columns, or else each
                // item.
                unsafe {
                    if are_long {
                        for (segment, &value) in segments.zip(values) {
                            map_run(items, out, segment, |_, item| apply(item, value));
                        }
                    } else if are_wide {
                        for (segment, values) in segments.zip(values.chunks(width)) {
                            for first in segment.map(|row| row * width) {
                                let own = |at, item| apply(item, values.as_ptr().add(at).read());
                                map_run(items.add(first), out.add(first), 0..width, own);
                            }
                        }
                    } else {
                        map_run(items, out, 0..count, |at, item| apply(item, spread.add(at).read()));
                    }
                }
            },
        );
    }

    /// Repeats each segment's values for each of its rows.
    #[inline(never)]
    fn spread(&mut self, values: &[V]) -> *const V {
        let (width, len) = (self.width, self.rows() * self.width + LANES);
        self.spread.resize(len.max(self.spread.len()), V::default());
        for (pair, values) in self.bounds.windows(2).zip(values.chunks(width)) {
            let (begin, end) = (pair[0] as usize * width, pair[1] as usize * width);
            if width > LANES {
                self.spread[begin..end].chunks_mut(width).for_each(|row| row.copy_from_slice(values));
                continue;
            }
            // Whole vectors of whole rows. What runs on into the next segment's place is overwritten.
            let mut vector = [values[0]; LANES];
            if width > 1 {
                vector.iter_mut().zip(values.iter().cycle()).for_each(|(lane, &value)| *lane = value);
            }
            let mut at = begin;
            while at < end {
                self.spread[at..at + LANES].copy_from_slice(&vector);
                at += if width == 1 { LANES } else { LANES / width * width };
            }
        }
        self.spread.as_ptr()
    }
}

/// # Safety
///
/// `items` must hold `places`, and `out` have room for them. They must be the same, or lie apart.
#[inline(always)]
unsafe fn map_run<V: Float>(items: *const V, out: *mut V, places: Range<usize>, apply: impl Fn(usize, V) -> V) {
    let whole = places.end - places.len() % LANES;
    // SAFETY: each place is among `places`. A vector is read whole before it is written.
    unsafe {
        for first in (places.start..whole).step_by(LANES) {
            prefetch_after(out.add(first));
            let mut vector = items.add(first).cast::<[V; LANES]>().read();
            for (j, lane) in vector.iter_mut().enumerate() {
                *lane = apply(first + j, *lane);
            }
            out.add(first).cast::<[V; LANES]>().write(vector);
        }
        for at in whole..places.end {
            out.add(at).write(apply(at, items.add(at).read()));
        }
    }
}
