//! Moves items between arrays and runs of records. Casts and strides are dealt with here, a cache-sized piece at a
//! time, so that only an operator's vtable is generic. Items that already lie as such a run are read in place.
//!
//! ```text
//! arrays  x: i16 [1 . 2 . 3], of stride 2    y: f64 [7 8 9]
//! run of records (f32, f32)   [(1, 7) (2, 8) (3, 9)]
//! ```
//!
//! Reading is safe: an [`Array`] is borrowed, and each range is checked once. Writing needs the array to be a sink.

use std::iter::once;
use std::ops::Range;

use smallvec::SmallVec;

use super::interleave::transpose;
use super::simd::{cast_run, vectorised_widest};
use crate::backend::cpu::rows::Rows;
use crate::base::array::{Array, Arrays};
use crate::base::device::Device;
use crate::base::dtype::DType;
use crate::base::error::{Result, reserved};
use crate::base::layout::Axis;
use crate::base::number::{Number, with_number};
use crate::base::record::{Member, Record, Word};

/// A thread's reusable space for records.
#[derive(Default)]
pub struct Staging(Vec<Word>);

impl Staging {
    pub fn space(&mut self, record: &Record, count: usize) -> *mut u8 {
        self.bytes(record.size().saturating_mul(count))
    }

    pub fn bytes(&mut self, count: usize) -> *mut u8 {
        self.0.reserve(count.div_ceil(8));
        self.0.as_mut_ptr().cast()
    }

    /// Space for so many bytes, from the start of a cache line.
    pub fn lines(&mut self, bytes: usize) -> *mut u8 {
        self.bytes(bytes + 64).map_addr(|address| address.next_multiple_of(64))
    }

    /// The rows, whose items are `from`, cast to `to`. They last until the next use of `self`.
    ///
    /// # Safety
    ///
    /// `rows` must point to initialised records of `from`, which do not lie in `self`.
    pub unsafe fn cast_rows(&mut self, rows: Rows, from: &Record, to: &Record) -> Rows {
        if from == to {
            return rows;
        }
        let space = self.space(to, rows.count * rows.width);
        let joined = if rows.pitch == rows.width { rows.count.max(1) } else { 1 };
        for row in (0..rows.count).step_by(joined) {
            let own = rows.part(row..row + 1, from).items;
            // SAFETY: these are some of the rows, and their place in the space just reserved.
            unsafe { cast_records(from, own, to, space.add(row * rows.width * to.size()), joined * rows.width) };
        }
        Rows { items: space, pitch: rows.width, ..rows }
    }

    /// The items of `arrays` in `range`, as a run of such records. The run lasts until the next use of `self`.
    pub fn read_from(&mut self, arrays: &[Array], record: &Record, range: Range<usize>) -> *const u8 {
        let address = in_place(arrays, record, range.start).or_else(|| within_row(arrays, record, &range));
        match address.filter(|_| !range.is_empty()) {
            Some(address) => address,
            None => self.pack(arrays, record, range.len(), once(range)),
        }
    }

    /// Copies the items of `arrays` in each of `ranges` end to end, as a run of at most `count` such records.
    pub fn pack(
        &mut self,
        arrays: &[Array],
        record: &Record,
        count: usize,
        ranges: impl IntoIterator<Item = Range<usize>>,
    ) -> *mut u8 {
        let (space, size, mut done) = (self.space(record, count), record.size(), 0);
        for range in ranges {
            assert!(range.len() <= count - done && arrays.len() == record.members().len());
            arrays.iter().for_each(|array| assert_readable(array, &range));
            // SAFETY: the arrays hold the range, and the space has room for it after the records that are done.
            unsafe {
                let run = space.add(done * size);
                if arrays.len() > 1
                    && let Some(columns) = columns_of(arrays, record, range.start)
                {
                    transpose::<false>(run, size, record.members(), &columns, range.len());
                } else {
                    for (array, member) in arrays.iter().zip(record.members()) {
                        load_member(array, range.clone(), member.dtype, run as usize + member.offset, size);
                    }
                }
            }
            done += range.len();
        }
        space
    }

    /// The items of `array` in `range`, cast to `T`.
    #[inline]
    pub fn read_as<'s, T: Number>(&'s mut self, array: &Array<'s>, range: Range<usize>) -> &'s [T] {
        if let Some(items) = as_slice(array) {
            return &items[range];
        }
        assert_readable(array, &range);
        let space = self.space(Record::of(T::DTYPE), range.len());
        // SAFETY: the array holds the range, whose items fill the space just reserved.
        unsafe {
            load_member(array, range.clone(), T::DTYPE, space as usize, size_of::<T>());
            std::slice::from_raw_parts(space.cast(), range.len())
        }
    }

    /// Some `columns` of a range of the rows of `arrays`, which are `width` items long. If `may_skip`, other columns
    /// may lie between the rows that it gives. They last until the next use of `self`.
    pub fn read_rows(
        &mut self,
        (arrays, record): (&[Array], &Record),
        range: Range<usize>,
        width: usize,
        columns: Range<usize>,
        may_skip: bool,
    ) -> Rows {
        let (count, len) = (range.len(), columns.len());
        let rows = |items, pitch| Rows { items, count, width: len, pitch, are_even: false };
        if len == width || count == 0 {
            return rows(self.read_from(arrays, record, range.start * width..range.end * width), width);
        }
        if let Some(address) = in_place(arrays, record, range.start * width + columns.start).filter(|_| may_skip) {
            return rows(address, width);
        }
        if arrays.iter().all(|array| matches!(array.layout.0[..], [_, inner] if inner.len == width)) {
            let band = Arrays::from_iter(arrays.iter().map(|array| array.slice(1, columns.clone())));
            return rows(self.pack(&band, record, count * len, once(range.start * len..range.end * len)), len);
        }
        let each = range.map(|row| row * width + columns.start..row * width + columns.end);
        rows(self.pack(arrays, record, count * len, each), len)
    }
}

fn assert_readable(array: &Array, range: &Range<usize>) {
    assert!(array.device == Device::Cpu && (range.is_empty() || range.end <= array.count()));
}

/// The items of `array` where they lie, if they are consecutive `T`s on the host, and there are any.
#[inline]
pub fn as_slice<'a, T: Number>(array: &Array<'a>) -> Option<&'a [T]> {
    let (items, count) = (array.address as *const T, array.count());
    let is_slice = array.dtype == T::DTYPE && array.is_dense() && array.device == Device::Cpu;
    // SAFETY: the array is borrowed for `'a`, it is laid out as a slice, and every bit pattern is a `Number`.
    (is_slice && count > 0 && items.is_aligned()).then(|| unsafe { std::slice::from_raw_parts(items, count) })
}

/// All the items of `array`, cast to `T`.
pub fn collect<T: Number>(array: &Array) -> Result<Vec<T>> {
    assert_readable(array, &(0..0));
    let mut items = reserved::<T>(array.count())?;
    // SAFETY: the array is on the host, the vector has room for its items, and each is then set.
    unsafe {
        load_member(array, 0..array.count(), T::DTYPE, items.as_mut_ptr() as usize, size_of::<T>());
        items.set_len(array.count());
    }
    Ok(items)
}

/// Casts `items` to the type of `array`, and writes them there from `first` on.
///
/// # Safety
///
/// `array` must be a sink on the host that holds that range, and nothing else may use the range meanwhile.
pub unsafe fn store<T: Number>(items: &[T], array: &Array, first: usize) {
    // SAFETY: the range is ours to write, and a slice is a run of its type.
    unsafe { store_member(array, first..first + items.len(), T::DTYPE, items.as_ptr() as usize, size_of::<T>()) }
}

/// Casts the items of `array` in `range` to `dtype`, and writes them from the address `run` on, `pitch` bytes apart.
///
/// # Safety
///
/// `array` must be on the host and hold `range`. The run must be writable, and lie apart from the array.
pub unsafe fn load_member(array: &Array, range: Range<usize>, dtype: DType, run: usize, pitch: usize) {
    debug_assert!(range.is_empty() || range.end <= array.count());
    let copy = copier(array.dtype, dtype);
    // SAFETY: one patch lies in `range` of the array, and the other at the same items of the run.
    for_each_patch(array, range, run, pitch, |patch, run, size| unsafe { copy(patch, run, size) });
}

/// The reverse of [`load_member`].
///
/// # Safety
///
/// `array` must be a sink on the host that holds `range`, and nothing else may use the range meanwhile. The run must
/// hold as many values of `dtype`, and lie apart from the array.
pub unsafe fn store_member(array: &Array, range: Range<usize>, dtype: DType, run: usize, pitch: usize) {
    debug_assert!(range.is_empty() || range.end <= array.count());
    let copy = copier(dtype, array.dtype);
    // SAFETY: one patch lies in `range` of the array, and the other at the same items of the run.
    for_each_patch(array, range, run, pitch, |patch, run, size| unsafe { copy(run, patch, size) });
}

/// The address of record `first`, if the arrays are already a run of such records.
pub fn in_place(arrays: &[Array], record: &Record, first: usize) -> Option<*mut u8> {
    record.is_laid_out_by(arrays).then(|| (arrays[0].address + first * record.size()) as _)
}

/// The address of `range`, if it lies in one dense row of a single array of the record's plain numbers.
fn within_row(arrays: &[Array], record: &Record, range: &Range<usize>) -> Option<*mut u8> {
    let [array] = arrays else { return None };
    let (row, size) = (array.layout.0.last()?, array.dtype.size());
    let is_run = record.plain() == Some(array.dtype) && row.stride == size as isize && range.end <= array.count();
    let address = (is_run && !range.is_empty() && range.start % row.len + range.len() <= row.len)
        .then(|| array.address_of(range.start))?;
    (array.device == Device::Cpu && address.is_multiple_of(record.align())).then_some(address as _)
}

/// The address of item `first` of each array, if they are runs of the record's members.
pub fn columns_of(arrays: &[Array], record: &Record, first: usize) -> Option<SmallVec<[*mut u8; 8]>> {
    let is_run = |(array, member): (&Array, &Member)| array.dtype == member.dtype && array.is_dense();
    let are_runs = arrays.iter().zip(record.members()).all(is_run);
    are_runs.then(|| arrays.iter().map(|array| (array.address + first * array.dtype.size()) as _).collect())
}

/// Casts each member of `count` records.
///
/// # Safety
///
/// `records` must hold `count` of `from`, and `run` have room for as many of `to`. The two must not overlap.
pub unsafe fn cast_records(from: &Record, records: *const u8, to: &Record, run: *mut u8, count: usize) {
    let patch = |address, record: &Record| Patch { address, row_stride: 0, item_stride: record.size() as isize };
    // SAFETY: each copy stays within the `count` records of either run.
    unsafe {
        // A cast makes each bool 0 or 1.
        if from == to && to.members().iter().all(|member| member.dtype != DType::Bool) {
            return run.copy_from_nonoverlapping(records, count * to.size());
        }
        for (given, wanted) in from.members().iter().zip(to.members()) {
            let patches = (patch(records as usize + given.offset, from), patch(run as usize + wanted.offset, to));
            copier(given.dtype, wanted.dtype)(patches.0, patches.1, [1, count]);
        }
    }
}

/// Rows of items in memory.
#[derive(Clone, Copy)]
struct Patch {
    address: usize,
    row_stride: isize,
    item_stride: isize,
}

impl Patch {
    fn transposed(self) -> Self {
        Self { row_stride: self.item_stride, item_stride: self.row_stride, ..self }
    }
}

/// Divides `range` of an array into rectangles. `visit` gets each, its place in a run of records, and its rows and
/// columns.
fn for_each_patch(
    array: &Array,
    range: Range<usize>,
    run: usize,
    record_size: usize,
    visit: impl Fn(Patch, Patch, [usize; 2]),
) {
    let mut axes = array.layout.0.iter().rev().copied();
    let [inner, outer] = [(); 2].map(|()| axes.next().unwrap_or(Axis { len: 1, stride: 0 }));
    let mut at = range.start;
    while at < range.end {
        let columns = (inner.len - at % inner.len).min(range.end - at);
        let whole_rows = ((range.end - at) / inner.len).min(outer.len - at / inner.len % outer.len);
        let rows = if columns == inner.len { whole_rows } else { 1 };
        let patch = Patch { address: array.address_of(at), row_stride: outer.stride, item_stride: inner.stride };
        let run = Patch {
            address: run + (at - range.start) * record_size,
            row_stride: (columns * record_size) as isize,
            item_stride: record_size as isize,
        };
        if rows >= 8 && outer.stride.unsigned_abs() < inner.stride.unsigned_abs() {
            // The array is read in the order of its memory. The run is in cache either way.
            visit(patch.transposed(), run.transposed(), [columns, rows]);
        } else {
            visit(patch, run, [rows, columns]);
        }
        at += rows * columns;
    }
}

fn copier(from: DType, to: DType) -> unsafe fn(Patch, Patch, [usize; 2]) {
    match (from, to) {
        // A cast of a half to itself would widen it and round it again.
        (DType::F16, DType::F16) | (DType::BF16, DType::BF16) => copy::<u16, u16>,
        (DType::C32, DType::C32) => copy::<u32, u32>,
        _ => with_number!(from, From => with_number!(to, To => copy::<From, To>)),
    }
}

/// # Safety
///
/// `from` must be readable, and `to` writable, for that many rows and columns. The two must not overlap.
unsafe fn copy<From: Number, To: Number>(from: Patch, to: Patch, [rows, columns]: [usize; 2]) {
    let dense = from.item_stride == size_of::<From>() as isize && to.item_stride == size_of::<To>() as isize;
    for row in 0..rows as isize {
        let source = from.address.wrapping_add_signed(row * from.row_stride) as *const From;
        let target = to.address.wrapping_add_signed(row * to.row_stride) as *mut To;
        // SAFETY: the row lies in both patches.
        unsafe {
            if dense && columns >= 16 && From::DTYPE == To::DTYPE && To::DTYPE != DType::Bool {
                target.cast::<u8>().copy_from_nonoverlapping(source.cast(), columns * size_of::<To>());
            } else if dense && columns >= 16 {
                if const { is_costly(From::DTYPE, To::DTYPE) } {
                    vectorised_widest(
                        #[inline(always)]
                        move |_| cast_run(source, target, columns),
                    );
                } else {
                    cast_run(source, target, columns);
                }
            } else {
                for j in 0..columns as isize {
                    let item = source.byte_offset(j * from.item_stride).read_unaligned();
                    target.byte_offset(j * to.item_stride).write_unaligned(item.cast());
                }
            }
        }
    }
}

/// Whether a cast is common, and gains from the widest vectors. Only AVX-512 has an instruction for that of 64-bit
/// integers.
const fn is_costly(from: DType, to: DType) -> bool {
    use DType::{BF16, F16, F32, F64, I64, U64};
    matches!((from, to), (I64 | U64, F64) | (F16 | BF16, F32) | (F32, BF16))
}
