//! Borrowed arrays with their types erased. They are unsafe to make, so that calls which take them need not be.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};

use super::device::Device;
use super::dtype::DType;
use super::layout::{Axis, Layout};
use super::number::Number;
use super::raw_array::RawArray;

/// An array that may be read during `'a`, and on a GPU by any work that is queued during `'a`.
#[derive(Clone, Debug)]
pub struct Array<'a>(RawArray, PhantomData<&'a [u8]>);

/// An array that may also be written. A call checks that it overlaps none of the call's other arrays.
#[derive(Debug)]
pub struct ArrayMut<'a>(Array<'a>);

/// A list of arrays, which for one allocates nothing. A `SmallVec` would not be covariant in `'a`.
#[derive(Clone, Debug)]
pub enum Arrays<'a> {
    One([Array<'a>; 1]),
    Many(Vec<Array<'a>>),
}

impl Deref for Array<'_> {
    type Target = RawArray;

    fn deref(&self) -> &RawArray {
        &self.0
    }
}

impl<'a> Deref for ArrayMut<'a> {
    type Target = Array<'a>;

    fn deref(&self) -> &Array<'a> {
        &self.0
    }
}

impl<'a> From<ArrayMut<'a>> for Array<'a> {
    fn from(array: ArrayMut<'a>) -> Self {
        array.0
    }
}

impl<'a> Array<'a> {
    /// # Safety
    ///
    /// Every item of `raw` must be allocated on its device during `'a`, and on a GPU until the stream has run the calls
    /// queued during `'a`. Nothing but those calls may write the items meanwhile.
    pub unsafe fn new(raw: RawArray) -> Self {
        Self(raw, PhantomData)
    }

    pub fn from_slice<T: Number>(items: &'a [T]) -> Self {
        Self(RawArray::dense(Device::Cpu, items.as_ptr() as usize, T::DTYPE, &[items.len()]), PhantomData)
    }

    /// An array of no items: `shape` with one more axis, of length 0.
    pub fn empty(device: Device, dtype: DType, shape: &[usize]) -> Self {
        Self(RawArray::dense(device, 0, dtype, &[shape, &[0]].concat()), PhantomData)
    }

    /// Puts the same items on the fewest axes.
    pub fn simplify(&mut self) {
        if !matches!(self.layout.0[..], [] | [Axis { len: 2.., .. }]) {
            self.0.layout = self.layout.simplified();
        }
    }

    /// The same items on the fewest axes.
    pub fn simplified(&self) -> Self {
        Self(RawArray { layout: self.layout.simplified(), ..self.0 }, PhantomData)
    }

    /// The first bytes of each item, as a `dtype` that is no larger.
    pub fn reinterpreted(&self, dtype: DType) -> Self {
        assert!(dtype.size() <= self.dtype.size());
        Self(RawArray { dtype, ..self.0.clone() }, PhantomData)
    }

    /// The same bytes as unsigned numbers. The two parts of a complex number make a last axis.
    pub(crate) fn as_bits(&self) -> Self {
        let (mut array, size) = (self.clone(), self.dtype.align());
        array.0.dtype = [DType::U8, DType::U16, DType::U32, DType::U64][size.ilog2() as usize];
        array.0.layout.0.extend((size < self.dtype.size()).then_some(Axis { len: 2, stride: size as isize }));
        array
    }

    /// The bytes of a simplified array as a list of `word`s, if it is dense and they tile it.
    pub(crate) fn as_words(&self, word: DType) -> Option<Self> {
        let bytes = self.count() * self.dtype.size();
        let tiles = self.is_dense() && (self.address | bytes).is_multiple_of(word.size());
        tiles.then(|| Self(RawArray::dense(self.device, self.address, word, &[bytes / word.size()]), PhantomData))
    }

    /// Part of one axis.
    pub fn slice(&self, axis: usize, range: Range<usize>) -> Self {
        let mut part = self.clone();
        let Axis { len, stride } = &mut part.0.layout.0[axis];
        assert!(range.end <= *len);
        *len = range.len();
        part.0.address = self.address.wrapping_add_signed((range.start as isize).wrapping_mul(*stride));
        part
    }

    /// Part of the first axis.
    pub fn rows(&self, rows: Range<usize>) -> Self {
        self.slice(0, rows)
    }

    /// The items of a list as `shape`, in C order, if that holds as many.
    pub fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        let ([list], mut layout) = (&self.layout.0[..], Layout::dense(shape, 1)) else { return None };
        layout.0.iter_mut().for_each(|axis| axis.stride = axis.stride.wrapping_mul(list.stride));
        (layout.count() == list.len).then_some(Self(RawArray { layout, ..self.0 }, PhantomData))
    }

    /// Walks one axis the other way.
    pub fn reverse(&mut self, axis: usize) {
        let Axis { len, stride } = &mut self.0.layout.0[axis];
        self.0.address = self.0.address.wrapping_add_signed((*len as isize).wrapping_sub(1).wrapping_mul(*stride));
        *stride = stride.wrapping_neg();
    }

    /// Inserts an axis that repeats each item `len` times.
    pub fn insert_axis(&mut self, axis: usize, len: usize) {
        self.0.layout.0.insert(axis, Axis { len, stride: 0 });
    }

    /// The items repeated to fill `shape`, by NumPy's rules, but that any more first axes of length 1 are dropped.
    pub fn broadcast_to(&self, shape: &[usize]) -> Option<Self> {
        let (mut own, mut layout) = (self.layout.0.iter().rev(), Layout::dense(shape, 0));
        for (axis, given) in layout.0.iter_mut().rev().zip(&mut own).filter(|(_, given)| given.len != 1) {
            axis.stride = (given.len == axis.len).then_some(given.stride)?;
        }
        own.all(|axis| axis.len == 1).then_some(Self(RawArray { layout, ..self.0 }, PhantomData))
    }

    /// Keeps these axes, in this order. Any other must have length 1.
    pub fn permute<'i>(&mut self, axes: impl IntoIterator<Item = &'i usize>) {
        let mut rest = self.0.layout.0.clone();
        let unit = Axis { len: 1, stride: 0 };
        self.0.layout = axes.into_iter().map(|&axis| std::mem::replace(&mut rest[axis], unit)).collect();
        assert!(rest.iter().all(|axis| axis.len == 1));
    }
}

impl<'a> ArrayMut<'a> {
    /// # Safety
    ///
    /// Every item of `raw` must be allocated and writable on its device during `'a`, and on a GPU until the stream has run
    /// the calls queued during `'a`. Nothing but those calls may read or write the items meanwhile.
    pub unsafe fn new(raw: RawArray) -> Self {
        Self(Array(raw, PhantomData))
    }

    pub fn from_slice<T: Number>(items: &'a mut [T]) -> Self {
        Self(Array(RawArray::dense(Device::Cpu, items.as_mut_ptr() as usize, T::DTYPE, &[items.len()]), PhantomData))
    }

    /// Part of the first axis.
    pub fn rows_mut(&mut self, rows: Range<usize>) -> ArrayMut<'_> {
        ArrayMut(self.0.rows(rows))
    }

    /// As [`Array::reshaped`].
    pub fn reshaped_mut(self, shape: &[usize]) -> Option<Self> {
        self.0.reshaped(shape).map(Self)
    }
}

impl<'a> Deref for Arrays<'a> {
    type Target = [Array<'a>];

    fn deref(&self) -> &[Array<'a>] {
        match self {
            Self::One(only) => only,
            Self::Many(all) => all,
        }
    }
}

impl DerefMut for Arrays<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        match self {
            Self::One(only) => only,
            Self::Many(all) => all,
        }
    }
}

impl<'a> From<Array<'a>> for Arrays<'a> {
    fn from(array: Array<'a>) -> Self {
        Self::One([array])
    }
}

impl<'a> FromIterator<Array<'a>> for Arrays<'a> {
    fn from_iter<I: IntoIterator<Item = Array<'a>>>(arrays: I) -> Self {
        let mut arrays = arrays.into_iter().fuse();
        match (arrays.next(), arrays.next()) {
            (Some(only), None) => only.into(),
            (first, second) => Self::Many(first.into_iter().chain(second).chain(arrays).collect()),
        }
    }
}

impl<'a> Extend<Array<'a>> for Arrays<'a> {
    fn extend<I: IntoIterator<Item = Array<'a>>>(&mut self, arrays: I) {
        let mut more = arrays.into_iter().peekable();
        if more.peek().is_some() {
            *self = self.iter().cloned().chain(more).collect();
        }
    }
}
