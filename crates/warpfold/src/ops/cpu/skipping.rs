//! The vtable of an operator that skips NaN or masked items, by stream compaction. The inner operator is handed the
//! items that are present, a column at a time, with bounds to match:
//!
//! ```text
//! items [1 NaN 3 | NaN 5], bounds [0 3 5]   ->   items [1 3 | 5], bounds [0 2 3]
//! ```
//!
//! In wide rows each item becomes an accumulator instead, and an absent one the identity. Sums, minima and maxima of
//! f32 and f64 skip NaN in their own loops, so they come this way only in a scan.

use std::hint::select_unpredictable;

use crate::backend::cpu::bits::marked;
use crate::backend::cpu::interleave::copy_spaced;
use crate::backend::cpu::rows::{Origin, Rows, Windows};
use crate::backend::cpu::simd::{prefetch_after, vectorised};
use crate::backend::cpu::staging::Staging;
use crate::base::dtype::DType;
use crate::base::number::Number;
use crate::base::record::{Member, Record};
use crate::ops::operator::{CpuVTable, Operator};
use crate::ops::scatter::{Cells, Routed, Scatter, WASTE};
use crate::source::cpu::rows::copy_listed;

/// From this width on, a call for each row costs less than one for each column.
const WIDE: usize = 12;
/// The items of wide rows whose accumulators stay in the cache.
const LIFTED: usize = 2048;

pub struct Skipping {
    pub inner: Operator,
    /// The inner operator's item, and then any mask.
    pub item: Record,
    /// The leaves of an item that must not be NaN.
    pub tested: Vec<Member>,
    /// The offset of a bool that is false where an item is absent.
    pub mask_at: Option<usize>,
    /// The inner operator's [`CpuVTable::skipping_nan`], if there is no mask.
    pub direct: Option<Box<dyn CpuVTable>>,
}

/// The items of one column that are present.
#[derive(Default)]
struct Present {
    rows: Vec<usize>,
    /// For each row, and for the end, how many of them come before it.
    before: Vec<u32>,
    items: Staging,
}

/// Marks the floats whose bits, but for the sign, are beyond those of infinity.
///
/// # Safety
///
/// There must be a float of that size for each mark, `pitch` bytes apart.
unsafe fn mark_nan<Bits: Copy + Ord + std::ops::Shl<u32, Output = Bits>>(
    floats: *const u8,
    pitch: usize,
    infinity: Bits,
    marks: &mut [bool],
) {
    // SAFETY: `at` is the offset of one of the floats, of which there is one for each mark.
    let is_nan = move |at: usize| unsafe { floats.add(at).cast::<Bits>().read() } << 1 > infinity << 1;
    vectorised(
        #[inline(always)]
        move |_| match pitch == size_of::<Bits>() {
            true => marks.iter_mut().enumerate().for_each(|(j, mark)| *mark |= is_nan(j * size_of::<Bits>())),
            false => marks.iter_mut().enumerate().for_each(|(j, mark)| *mark |= is_nan(j * pitch)),
        },
    );
}

/// Copies the floats that are not NaN to `kept`, and gives their number.
///
/// # Safety
///
/// `floats` must point to `count` of them, and `kept` to room for as many, apart from those.
unsafe fn compact_floats<T: Number>(floats: *const u8, count: usize, kept: *mut u8) -> usize {
    let mut len = 0;
    // SAFETY: there are `count` floats, and `len` never passes the number that have been read.
    unsafe {
        let (blocks, rest) = std::slice::from_raw_parts(floats.cast::<T>(), count).as_chunks::<8>();
        let mut keep = |&float: &T| {
            kept.cast::<T>().add(len).write(float);
            len += usize::from(!float.to_scalar().is_nan());
        };
        for block in blocks {
            prefetch_after(block);
            block.iter().for_each(&mut keep);
        }
        rest.iter().for_each(keep);
    }
    len
}

impl Skipping {
    /// Whether the inner operator may be handed whole rows.
    fn takes_whole(&self, rows: Rows) -> bool {
        rows.width >= WIDE && self.mask_at.is_none()
    }

    /// Whether each item of the rows is absent, unless the inner operator can take them as they are.
    ///
    /// # Safety
    ///
    /// `rows` must point to initialised records of `self.item`.
    unsafe fn absent(&self, rows: Rows) -> Option<Vec<bool>> {
        let (mut marks, size) = (vec![false; rows.count * rows.width], self.item.size());
        let joined = if rows.pitch == rows.width { marks.len().max(1) } else { rows.width };
        for (row, marks) in marks.chunks_mut(joined).enumerate() {
            // SAFETY: the marks are those of consecutive items of the rows, whose mask and leaves lie at these offsets.
            unsafe {
                let items = rows.items.add(row * rows.pitch * size);
                if let Some(at) = self.mask_at {
                    marks.iter_mut().enumerate().for_each(|(j, mark)| *mark = items.add(j * size + at).read() == 0);
                }
                for leaf in &self.tested {
                    let floats = items.add(leaf.offset);
                    match leaf.dtype {
                        DType::F16 => mark_nan(floats, size, half::f16::INFINITY.to_bits(), marks),
                        DType::BF16 => mark_nan(floats, size, half::bf16::INFINITY.to_bits(), marks),
                        DType::F32 => mark_nan(floats, size, f32::INFINITY.to_bits(), marks),
                        _ => mark_nan(floats, size, f64::INFINITY.to_bits(), marks),
                    }
                }
            }
        }
        marks.iter().fold(self.mask_at.is_some(), |any, mark| any | mark).then_some(marks)
    }

    /// The items that are not NaN, in one pass, if each is an f32 or an f64 and the operator needs no positions.
    ///
    /// # Safety
    ///
    /// `items` must point to `count` initialised records of `self.item`.
    unsafe fn without_nan(&self, items: *const u8, count: usize, space: &mut Staging) -> Option<Rows> {
        let [member] = self.item.members() else { return None };
        let compact = match member.dtype {
            DType::F32 if !self.inner.positional => compact_floats::<f32>,
            DType::F64 if !self.inner.positional => compact_floats::<f64>,
            _ => return None,
        };
        let kept = space.space(&self.item, count);
        // SAFETY: the items are floats of that type, and the space was just reserved for as many.
        Some(Rows::dense(kept, unsafe { compact(items, count, kept) }, 1))
    }

    /// Fills `present` for one column, and gives the items that are present.
    ///
    /// # Safety
    ///
    /// `rows` must point to records of `self.item` that have this column, and `absent` have a mark for each.
    unsafe fn compact(&self, rows: Rows, absent: &[bool], column: usize, present: &mut Present) -> Rows {
        let (given, size, mut count) = (self.item.size(), self.inner.item.size(), 0);
        present.rows.clear();
        present.rows.reserve(rows.count);
        present.before.resize(rows.count + 1, 0);
        // SAFETY: `count` never passes `row`, so each write is within the capacity, and the first `count` are kept.
        // There is a mark for each item, and the space is reserved for those that are kept.
        unsafe {
            let listed = present.rows.as_mut_ptr();
            for (row, before) in present.before[1..].iter_mut().enumerate() {
                listed.add(count).write(row);
                count += usize::from(!absent.get_unchecked(row * rows.width + column));
                *before = count as u32;
            }
            present.rows.set_len(count);
            let items = present.items.space(&self.inner.item, count);
            let from = (rows.items.wrapping_add(column * given), (rows.pitch * given) as isize);
            copy_listed(from, &present.rows, (items, size), size);
            Rows::dense(items, count, 1)
        }
    }

    /// Sets the accumulator of each absent item to the identity.
    ///
    /// # Safety
    ///
    /// There must be an accumulator for each mark.
    unsafe fn blank(&self, absent: &[bool], accs: *mut u8) {
        let (identity, size) = (self.inner.identity(), self.inner.accumulator.size());
        for (at, _) in absent.iter().enumerate().filter(|(_, is_absent)| **is_absent) {
            // SAFETY: `at` is the number of a mark, and each mark has an accumulator.
            unsafe { accs.add(at * size).copy_from_nonoverlapping(identity.as_ptr(), size) };
        }
    }

    /// As [`CpuVTable::fold_segments`].
    ///
    /// # Safety
    ///
    /// `rows` must point to the inner operator's items, with a mark in `absent` for each. `bounds` must be in order
    /// within them, and `accs` have room for an accumulator for each segment and column.
    unsafe fn fold_wide(&self, rows: Rows, absent: &[bool], bounds: &[u32], origin: Origin, accs: *mut u8) {
        let (table, width, most) = (self.inner.table(), rows.width, (LIFTED / rows.width).max(1));
        let (mut space, singles) = (Staging::default(), Vec::from_iter(0..=most as u32));
        let (lifted, pitch) =
            (space.space(&self.inner.accumulator, most * width), width * self.inner.accumulator.size());
        // SAFETY: each part lies in the rows, and has at most `most` of them, for which `lifted` has room.
        unsafe {
            for (segment, pair) in bounds.windows(2).enumerate() {
                let (total, begin, end) = (accs.add(segment * pitch), pair[0] as usize, pair[1] as usize);
                if begin == end {
                    table.fold_segments(rows, &[0, 0], origin, total);
                }
                for first in (begin..end).step_by(most) {
                    let (count, position) = (most.min(end - first), origin.position(pair[0]));
                    let origin = Origin::Item(position.wrapping_add((first - begin) as u64));
                    let part = rows.part(first..first + count, &self.inner.item);
                    table.fold_segments(part, &singles[..=count], origin, lifted);
                    self.blank(&absent[first * width..][..count * width], lifted);
                    (1..count).for_each(|row| {
                        table.combine(lifted.add((row - 1) * pitch), 1, lifted.add(row * pitch), width)
                    });
                    let last = lifted.add((count - 1) * pitch);
                    if first > begin {
                        table.combine(total, 1, last, width);
                    }
                    total.copy_from_nonoverlapping(last, pitch);
                }
            }
        }
    }

    /// As [`CpuVTable::scan`].
    ///
    /// # Safety
    ///
    /// `rows` must point to the inner operator's items. Each needs a mark in `absent`, and room in `accs`.
    unsafe fn scan_wide(&self, rows: Rows, absent: &[bool], heads: &[u64], flipped: bool, accs: *mut u8) {
        let (table, pitch) = (self.inner.table(), rows.width * self.inner.accumulator.size());
        let all = Vec::from_iter(
            (0..heads.len()).map(|word| !(u128::MAX << rows.count.saturating_sub(64 * word).min(64)) as u64),
        );
        // SAFETY: `accs` has room for each row, and the scan fills it before any row is read.
        unsafe {
            table.scan(rows, &all, flipped, accs);
            self.blank(absent, accs);
            for row in (1..rows.count).filter(|row| heads[row / 64] >> (row % 64) & 1 == 0) {
                table.prepend(accs.add((row - 1) * pitch), rows.width, flipped, accs.add(row * pitch), 1);
            }
        }
    }
}

/// Hands the methods that see no items to the inner operator.
macro_rules! forward {
    ($($method:ident($($name:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        unsafe fn $method(&self, $($name: $type),*) $(-> $result)? {
            // SAFETY: this operator's accumulators and results are the inner operator's.
            unsafe { self.inner.table().$method($($name),*) }
        }
    )*};
}

impl CpuVTable for Skipping {
    fn commutes(&self) -> bool {
        self.inner.commutes
    }

    fn may_absorb(&self) -> bool {
        self.inner.table().may_absorb()
    }

    fn scatter(&self) -> Option<Box<dyn Scatter + '_>> {
        Some(Box::new(SkippingCells { skipping: self, inner: self.inner.table().scatter()? }))
    }

    forward! {
        identity(acc: *mut u8);
        combine(lefts: *const u8, left_step: usize, accs: *mut u8, count: usize);
        prepend(row: *const u8, width: usize, flipped: bool, accs: *mut u8, count: usize);
        relocate(accs: *mut u8, count: usize, to: &dyn Fn(u64) -> u64);
        finish(accs: *const u8, count: usize, results: *mut u8);
        is_absorbing(acc: *const u8) -> bool;
        resume(result: *const u8, acc: *mut u8) -> bool;
    }

    unsafe fn fold(&self, items: *const u8, count: usize, position: u64, step: u64, acc: *mut u8) {
        let (table, rows, mut present) = (self.inner.table(), Rows::dense(items, count, 1), Present::default());
        // SAFETY: the caller passes `count` items and one accumulator.
        unsafe {
            if let Some(direct) = &self.direct {
                return direct.fold(items, count, position, step, acc);
            }
            if let Some(kept) = self.without_nan(items, count, &mut present.items) {
                return table.fold(kept.items, kept.count, position, step, acc);
            }
            let Some(absent) = self.absent(rows) else { return table.fold(items, count, position, step, acc) };
            let (kept, mut total) = (self.compact(rows, &absent, 0, &mut present), self.inner.identity());
            table.fold(kept.items, kept.count, 0, 1, total.as_mut_ptr());
            table.relocate(total.as_mut_ptr(), 1, &|at| position.wrapping_add(present.rows[at as usize] as u64 * step));
            table.combine(acc, 0, total.as_mut_ptr(), 1);
            acc.copy_from_nonoverlapping(total.as_ptr(), self.inner.accumulator.size());
        }
    }

    unsafe fn fold_segments(&self, rows: Rows, bounds: &[u32], origin: Origin, accs: *mut u8) {
        if let Some(direct) = &self.direct {
            // SAFETY: that table's records are this operator's.
            return unsafe { direct.fold_segments(rows, bounds, origin, accs) };
        }
        let (table, size, segments) = (self.inner.table(), self.inner.accumulator.size(), bounds.len() - 1);
        let (rows, bounds, origin) = rows.between(bounds, origin, &self.item);
        let (mut present, mut space) = (Present::default(), Staging::default());
        // SAFETY: the caller passes those rows, and an accumulator for each segment and column.
        unsafe {
            let Some(absent) = self.absent(rows) else { return table.fold_segments(rows, &bounds, origin, accs) };
            if self.takes_whole(rows) {
                return self.fold_wide(rows, &absent, &bounds, origin, accs);
            }
            let own = space.space(&self.inner.accumulator, segments);
            for column in 0..rows.width {
                let kept = self.compact(rows, &absent, column, &mut present);
                let closed = Vec::from_iter(bounds.iter().map(|&bound| present.before[bound as usize]));
                table.fold_segments(kept, &closed, Origin::Item(0), own);
                for (segment, &begin) in bounds[..segments].iter().enumerate().filter(|_| self.inner.positional) {
                    let as_passed =
                        |at| origin.position(begin).wrapping_add(present.rows[at as usize] as u64 - u64::from(begin));
                    table.relocate(own.add(segment * size), 1, &as_passed);
                }
                copy_spaced(size, (own, size), (accs.add(column * size), rows.width * size), segments);
            }
        }
    }

    unsafe fn slide(&self, rows: Rows, windows: Windows, accs: *mut u8) {
        let (mut space, size) = (Staging::default(), self.inner.item.size());
        // SAFETY: the caller passes those rows, and an accumulator for each item. An item starts with the inner one.
        unsafe {
            let (absent, mut own) = (self.absent(rows).unwrap_or_default(), rows);
            if self.mask_at.is_some() {
                let items = space.space(&self.inner.item, rows.count * rows.width);
                for row in 0..rows.count {
                    let from = rows.part(row..row + 1, &self.item).items.cast_mut();
                    copy_spaced(size, (from, self.item.size()), (items.add(row * rows.width * size), size), rows.width);
                }
                own = Rows::dense(items, rows.count, rows.width);
            }
            self.inner.table().slide(own, Windows { absent: &absent, ..windows }, accs);
        }
    }

    unsafe fn scan(&self, rows: Rows, heads: &[u64], flipped: bool, accs: *mut u8) {
        let (table, size) = (self.inner.table(), self.inner.accumulator.size());
        let (mut present, mut space, mut sources) = (Present::default(), Staging::default(), Vec::new());
        // SAFETY: the caller passes those rows, and an accumulator for each item.
        unsafe {
            let Some(absent) = self.absent(rows) else { return table.scan(rows, heads, flipped, accs) };
            if self.takes_whole(rows) {
                return self.scan_wide(rows, &absent, heads, flipped, accs);
            }
            // The identity, and then the result of each item that is present.
            let own = space.space(&self.inner.accumulator, 1 + rows.count);
            table.identity(own);
            for column in 0..rows.width {
                let (kept, mut closed) = (self.compact(rows, &absent, column, &mut present), vec![0; heads.len()]);
                sources.clear();
                sources.extend(present.before[1..].iter().map(|&count| count as usize));
                let mut starts = marked(heads).peekable();
                while let Some(head) = starts.next() {
                    let (first, end) = (present.before[head] as usize, starts.peek().copied().unwrap_or(rows.count));
                    closed[first / 64] |= u64::from(first < kept.count) << (first % 64);
                    sources[head..end].iter_mut().take_while(|source| **source == first).for_each(|source| *source = 0);
                }
                table.scan(kept, &closed, flipped, own.add(size));
                copy_listed((own, size as isize), &sources, (accs.add(column * size), rows.width * size), size);
            }
        }
    }
}

/// The inner operator's cells. An absent item goes to the waste.
struct SkippingCells<'a> {
    skipping: &'a Skipping,
    inner: Box<dyn Scatter + 'a>,
}

impl Scatter for SkippingCells<'_> {
    fn cell_size(&self) -> usize {
        self.inner.cell_size()
    }

    unsafe fn clear(&self, cells: Cells, count: usize) {
        // SAFETY: the cells are the inner operator's.
        unsafe { self.inner.clear(cells, count) }
    }

    unsafe fn add(&self, routed: Routed, cells: Cells) {
        let (Self { skipping, inner }, rows) = (self, Rows::dense(routed.items, routed.slots.len(), 1));
        // SAFETY: the caller passes an item for each slot, and the waste's slots name cells too.
        unsafe {
            let Some(absent) = skipping.absent(rows) else { return inner.add(routed, cells) };
            let slots = Vec::from_iter(routed.slots.iter().zip(absent).enumerate().map(|(at, (&slot, is_absent))| {
                select_unpredictable(is_absent, routed.waste + (at % WASTE) as u32, slot)
            }));
            let mut cast = Staging::default();
            let items = cast.cast_rows(rows, &skipping.item, &skipping.inner.item).items;
            inner.add(Routed { items, slots: &slots, ..routed }, cells);
        }
    }

    unsafe fn merge(&self, cells: Cells, later: Cells, count: usize) {
        // SAFETY: the cells are the inner operator's.
        unsafe { self.inner.merge(cells, later, count) }
    }

    unsafe fn accumulators(&self, cells: Cells, count: usize, accs: Cells) {
        // SAFETY: the cells and the accumulators are the inner operator's.
        unsafe { self.inner.accumulators(cells, count, accs) }
    }
}
