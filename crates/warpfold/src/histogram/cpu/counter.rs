//! Adds samples to a privatised table that has several copies of each counter. Sample `i` goes to copy `i % copies`, so
//! that in a run of equal samples no addition waits for the store of the one before.

use std::hint::{black_box, select_unpredictable};
use std::ops::Range;

use smallvec::SmallVec;

use super::locate::{Grid, Locate};
use crate::backend::cpu::simd::prefetch_after;
use crate::backend::cpu::staging::Staging;
use crate::base::array::Array;
use crate::base::device::Device;
use crate::base::dtype::DType;
use crate::base::number::Number;
use crate::base::raw_array::RawArray;
use crate::base::record::Record;
use crate::histogram::bins::Bins;
use crate::histogram::counting::Counting;
use crate::ops::cpu::basic::Arithmetic;
use crate::source::axes::Batches;
use crate::source::cpu::feed::{Feed, Reading};
use crate::source::cpu::order::Order;

/// Samples whose bins are found at a time.
const PIECE: usize = 1024;
/// Neighbouring samples go to different copies of a counter, so that equal ones do not wait for each other.
pub const MOST_COPIES: usize = 8;
/// If none of a piece's first so many samples is dropped, few of the others will be.
const FORETELLING: usize = 32;
/// A place is common if so many of a piece's first samples share it.
const COMMON: usize = 12;

#[derive(Default)]
pub struct Space {
    mapped: Feed,
    samples: Staging,
    weights: Staging,
    spare: Vec<u32>,
}

type Tables<'a, T> = SmallVec<[&'a mut [T]; 2]>;

pub struct Counter<'a> {
    /// They differ only in their weights and results.
    pub countings: &'a [&'a Counting<'a>],
    pub locator: Box<dyn Locate>,
    pub grid: Option<Grid>,
    /// If the 256 values of a byte are counted, and put in their bins at the end: the bin of each.
    pub bins_of_values: Option<[u32; 256]>,
    /// The counters of one histogram.
    pub span: usize,
    /// The copies of each counter: a power of two.
    pub copies: usize,
}

/// What says which counter of its histogram a sample goes to: a byte's value, a bin, or an integer sample itself.
trait Place: Copy + Into<u64> {
    /// Every byte has a counter.
    #[inline(always)]
    fn is_dropped(self, span: usize) -> bool {
        size_of::<Self>() > 1 && self.into() >= span as u64
    }
}

impl Place for u8 {}
impl Place for u16 {}
impl Place for u32 {}
impl Place for u64 {}

impl Counter<'_> {
    /// Adds the samples of `range` to a table for each counting, whose first counter is that of the batch in which they
    /// start.
    ///
    /// # Safety
    ///
    /// The samples must hold `range`, and `space` must have read no other source.
    pub unsafe fn count<T: Arithmetic>(&self, range: Range<usize>, mut tables: Tables<T>, space: &mut Space) {
        let &Counting { ref samples, sample, batches: Batches { len, inner, .. }, .. } = self.countings[0];
        let (reading, mut bins) = (Reading { source: samples, item: Record::of(sample), may_skip: false }, [0; PIECE]);
        let batch_start = range.start - range.start % (len * inner).max(1);
        let Space { mapped, samples: staging, weights, spare } = space;
        for first in range.clone().step_by(PIECE) {
            let piece = first..range.end.min(first + PIECE);
            let to = (&mut tables, first - batch_start, first, &mut *weights);
            let bins = &mut bins[..piece.len()];
            if let Some(grid) = &self.grid {
                spare.resize(PIECE, 0);
                grid.locate(&samples.arrays, piece, staging, bins, spare);
                self.add_to_each(to, bins);
                continue;
            }
            let (samples, piece) = if samples.map.is_some() {
                // SAFETY: the piece lies in `range`. What the feed maps is a dense run, which lasts until it next
                // reads.
                let run = unsafe {
                    let items = mapped.read(reading, &Order::AsPassed, piece.clone(), 1, 0..1).items;
                    Array::new(RawArray::dense(Device::Cpu, items as usize, sample, &[piece.len()]))
                };
                (&{ run }, 0..piece.len())
            } else {
                (&samples.arrays[0], piece)
            };
            if self.bins_of_values.is_some() {
                self.add_to_each(to, staging.read_as::<u8>(&samples.reinterpreted(DType::U8), piece));
            } else if let Bins::Integers(_) = self.countings[0].bins {
                // A negative sample wraps to beyond the last counter.
                let words = match samples.dtype {
                    DType::I16 if self.span <= 1 << 15 => &samples.reinterpreted(DType::U16),
                    DType::I32 => &samples.reinterpreted(DType::U32),
                    DType::I64 => &samples.reinterpreted(DType::U64),
                    _ => samples,
                };
                match sample.size() {
                    2 if words.dtype == DType::U16 => self.add_to_each(to, staging.read_as::<u16>(words, piece)),
                    8 => self.add_to_each(to, staging.read_as::<u64>(words, piece)),
                    _ => self.add_to_each(to, staging.read_as::<u32>(words, piece)),
                }
            } else {
                self.locator.locate(samples, piece, staging, bins);
                self.add_to_each(to, bins);
            }
        }
    }

    /// Adds a piece to each table, with its own weights. The piece starts `within` samples after the tables' first
    /// batch, at sample `first`.
    fn add_to_each<T: Arithmetic, P: Place>(
        &self,
        (tables, within, first, staging): (&mut Tables<T>, usize, usize, &mut Staging),
        places: &[P],
    ) {
        for (counting, table) in self.countings.iter().zip(tables) {
            let weights = counting.weights.as_ref().map(|it| staging.read_as::<T>(it, first..first + places.len()));
            self.add_piece(table, within, places, weights);
        }
    }

    /// Adds a piece that may span batches. `first` counts samples from the table's first batch.
    fn add_piece<T: Arithmetic, P: Place>(&self, table: &mut [T], first: usize, places: &[P], weights: Option<&[T]>) {
        let Batches { len, inner, .. } = self.countings[0].batches;
        let (batch_len, batch_span) = (len * inner, inner * self.span * self.copies);
        let (mut at, mut within) = (0, first % batch_len);
        for table in table[first / batch_len * batch_span..].chunks_exact_mut(batch_span) {
            let end = places.len().min(at + batch_len - within);
            let column = if within == 0 { 0 } else { within % inner };
            match weights.map(|weights| &weights[at..end]) {
                Some(weights) => self.add(table, column, &places[at..end], move |index| weights[index]),
                None => self.add(table, column, &places[at..end], |_| 1u8.cast()),
            }
            (at, within) = (end, 0);
            if at == places.len() {
                break;
            }
        }
    }

    /// Adds consecutive samples of one batch, from a column on, to the batch's table.
    #[inline(always)]
    fn add<T: Arithmetic, P: Place>(&self, table: &mut [T], column: usize, places: &[P], amount: impl Fn(usize) -> T) {
        let (span, batch_span) = (self.span * self.copies, table.len());
        let mut next = column * span;
        let next_histogram = move || {
            let first = next;
            next = if next + span == batch_span { 0 } else { next + span };
            first
        };
        let counters = self.span;
        if span == batch_span
            && self.copies < MOST_COPIES
            && let Some(common) = common_place(places, counters)
        {
            // SAFETY: the table is one histogram of so many counters, and the common place is not dropped.
            return unsafe { add_around(table, places, [counters, self.copies], common, amount) };
        }
        // SAFETY: each of these starts a histogram of the table, which has so many counters: 256, if places are bytes.
        unsafe {
            match (span == batch_span, self.copies) {
                (true, MOST_COPIES) => add_each(table, places, [counters, MOST_COPIES], || 0, amount),
                (false, MOST_COPIES) => add_each(table, places, [counters, MOST_COPIES], next_histogram, amount),
                (true, 4) => add_each(table, places, [counters, 4], || 0, amount),
                (true, 2) => add_each(table, places, [counters, 2], || 0, amount),
                (true, 1) => add_each(table, places, [counters, 1], || 0, amount),
                (_, copies) => add_each(table, places, [counters, copies], next_histogram, amount),
            }
        }
    }

    /// Adds up the copies in `table`, and adds each to its bin of `totals`.
    pub fn add_table<C: Arithmetic, T: Arithmetic>(&self, table: &[C], totals: &mut [T]) {
        if self.copies == 1 && self.bins_of_values.is_none() {
            return totals.iter_mut().zip(table).for_each(|(total, counter)| *total = total.add(counter.cast()));
        }
        let histograms = totals.chunks_mut(self.countings[0].bins.count()).zip(table.chunks(self.span * self.copies));
        for (totals, table) in histograms {
            for (counter, copies) in table.chunks(self.copies).enumerate() {
                let bin = self.bins_of_values.as_ref().map_or(counter, |bins| bins[counter] as usize);
                if let Some(total) = totals.get_mut(bin) {
                    *total = copies.iter().fold(*total, |total, copy| total.add(copy.cast()));
                }
            }
        }
    }
}

/// # Safety
///
/// Each place that is not dropped must name `copies` counters of the table, from where its histogram starts.
#[inline(always)]
unsafe fn add_each<T: Arithmetic, P: Place>(
    table: &mut [T],
    places: &[P],
    [span, copies]: [usize; 2],
    mut next_histogram: impl FnMut() -> usize,
    amount: impl Fn(usize) -> T,
) {
    let table = table.as_mut_ptr();
    let mut counters =
        |place: P| table.wrapping_add(next_histogram()).wrapping_add((place.into() as usize).wrapping_mul(copies));
    let add = |counters: *mut T, index: usize, copy: usize| {
        let counter = counters.wrapping_add(copy & (copies - 1));
        // SAFETY: the counter is in `waste`, or is a copy of one that a place names in the table.
        unsafe { *counter = Arithmetic::add(*counter, amount(index)) };
    };
    if size_of::<P>() == 1 || !places.iter().take(FORETELLING).any(|place| place.is_dropped(span)) {
        // A branch that is seldom taken costs less than a choice of addresses.
        return in_groups(places, |index, copy, place| {
            let counters = counters(place);
            if !place.is_dropped(span) {
                add(counters, index, copy);
            }
        });
    }
    // Dropped samples go here, with no branch. The compiler would make one if it saw that nothing reads these.
    let mut waste = [0u8.cast::<T>(); MOST_COPIES];
    let waste = black_box(waste.as_mut_ptr());
    in_groups(places, |index, copy, place| {
        add(select_unpredictable(place.is_dropped(span), waste, counters(place)), index, copy)
    });
}

/// The place that many of the first samples share, if none of those is dropped. Only the first three are candidates.
fn common_place<P: Place>(places: &[P], span: usize) -> Option<u64> {
    let first = places.first_chunk::<FORETELLING>()?;
    let [a, b, c] = [0, 1, 2].map(|index| first[index].into());
    let candidate = if b == c { b } else { a };
    let is_common = first.iter().filter(|&&place| place.into() == candidate).count() >= COMMON;
    (is_common && !first.iter().any(|place| place.is_dropped(span))).then_some(candidate)
}

/// As [`add_each`], for one histogram whose table is too large for many copies. The `common` place gets them anyway.
///
/// # Safety
///
/// `common`, and each place that is not dropped, must name `copies` counters of the table.
#[inline(never)]
unsafe fn add_around<T: Arithmetic, P: Place>(
    table: &mut [T],
    places: &[P],
    [span, copies]: [usize; 2],
    common: u64,
    amount: impl Fn(usize) -> T,
) {
    let mut apart = [0u8.cast::<T>(); MOST_COPIES];
    let (first, own) = (table.as_mut_ptr(), apart.as_mut_ptr());
    in_groups(places, |index, copy, place| {
        let counter = first.wrapping_add((place.into() as usize).wrapping_mul(copies));
        let counter = select_unpredictable(place.into() == common, own.wrapping_add(copy), counter);
        if !place.is_dropped(span) {
            // SAFETY: the counter is in `apart`, or is one that a place names in the table.
            unsafe { *counter = Arithmetic::add(*counter, amount(index)) };
        }
    });
    let counter = &mut table[common as usize * copies];
    *counter = apart.iter().fold(*counter, |total, &copy| total.add(copy));
}

/// Visits each place with its index and its copy. They go in groups, so that each copy's number is a constant.
#[inline(always)]
fn in_groups<P: Place>(places: &[P], mut visit: impl FnMut(usize, usize, P)) {
    let (groups, rest) = places.as_chunks::<MOST_COPIES>();
    for (group, places) in groups.iter().enumerate() {
        prefetch_after(places);
        (0..MOST_COPIES).for_each(|copy| visit(group * MOST_COPIES + copy, copy, places[copy]));
    }
    rest.iter().enumerate().for_each(|(copy, &place)| visit(groups.len() * MOST_COPIES + copy, copy, place));
}
