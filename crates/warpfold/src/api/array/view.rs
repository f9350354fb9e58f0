//! Borrowed arrays: what calls read and write.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use super::buffer::Buffer;
use super::element::Item;
use super::record::members_of;
use super::source::{Describe, Source};
use crate::api::context::Context;
use crate::api::stream::OwnedStream;
use crate::base::array::Array;
use crate::base::device::Device;
use crate::base::error::{Result, ensure};
use crate::base::layout::{Axis, Layout, Shape, reach};
use crate::base::raw_array::RawArray;
use crate::erased;

/// A borrowed array, and on a GPU the stream that it belongs to.
#[derive(Clone)]
pub struct Raw<'a> {
    pub(crate) array: Array<'a>,
    pub(crate) stream: Option<&'a OwnedStream>,
}

/// An array of `T`, whose lanes are its last axis. Strides are in items. For a struct it has the type of the first
/// number, and serves only to make the array of each.
pub(crate) fn array_of<T: Item>(
    device: Device,
    address: usize,
    axes: impl IntoIterator<Item = (usize, isize)>,
) -> RawArray {
    let dtype = members_of::<T::Lane>()[0].dtype;
    let axes = axes.into_iter().map(|(len, stride)| Axis { len, stride: stride.wrapping_mul(size_of::<T>() as isize) });
    RawArray {
        device,
        address,
        dtype,
        layout: axes.chain(T::LANES.map(|len| Axis { len, stride: size_of::<T::Lane>() as isize })).collect(),
    }
}

impl Raw<'_> {
    /// # Safety
    ///
    /// The items must be borrowed for the lifetime of the result.
    unsafe fn host<T: Item>(address: usize, axes: impl IntoIterator<Item = (usize, isize)>) -> Self {
        // SAFETY: the items are borrowed, and are on the host.
        Self { array: unsafe { Array::new(array_of::<T>(Device::Cpu, address, axes)) }, stream: None }
    }

    /// Sees consecutive items through other axes, from item `first`. They must reach no other memory.
    pub(crate) fn restride<T: Item>(self, first: usize, shape: &[usize], strides: &[isize]) -> Result<Self> {
        ensure!(shape.len() == strides.len(), Value, "there are {} lengths but {} strides", shape.len(), strides.len());
        let (len, axes) = (self.array.layout.0[0].len, shape.iter().copied().zip(strides.iter().copied()));
        let in_items: Layout = axes.clone().map(|(len, stride)| Axis { len, stride }).collect();
        let fits = || {
            let reached = reach(&in_items.0, 1);
            first as i128 + reached.start >= 0 && first as i128 + reached.end <= len as i128
        };
        let is_sound = in_items.count() == 0 || in_items.count() <= isize::MAX as usize && fits();
        ensure!(
            is_sound,
            Value,
            "shape {} with strides {strides:?} from item {first} does not lie within {len} items",
            in_items.shape()
        );
        let address = self.array.address.wrapping_add(first.wrapping_mul(size_of::<T>()));
        // SAFETY: the new axes reach only items of the old array, as was just checked.
        Ok(Self { array: unsafe { Array::new(array_of::<T>(self.array.device, address, axes)) }, ..self })
    }

    /// Sees all of some consecutive items as `shape`, in C order.
    pub(crate) fn reshape<T: Item>(self, shape: &[usize]) -> Result<Self> {
        let (layout, len) = (Layout::dense(shape, 1), self.array.layout.0[0].len);
        ensure!(layout.count() == len, Value, "shape {} does not hold {len} items", Shape(shape.into()));
        self.restride::<T>(0, shape, &Vec::from_iter(layout.0.iter().map(|axis| axis.stride)))
    }

    /// Part of the first axis.
    pub(crate) fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let axis = self.array.layout.0[0];
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => axis.len,
        };
        ensure!(start <= end && end <= axis.len, Value, "{start}..{end} does not lie within {} items", axis.len);
        Ok(Self { array: self.array.rows(start..end), ..self })
    }
}

impl fmt::Debug for Raw<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} on {}", self.array.dtype, self.array.layout.shape(), self.array.device)
    }
}

/// Part of a [`Buffer`], or its items in a shape, to read.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let items = context.upload(&[1, 2, 3, 4])?;
/// assert_eq!(context.reduce(&items.slice(..2)?, Max)?.item()?, 2);
/// # Ok::<(), Error>(())
/// ```
///
/// A view cannot outlive its buffer:
///
/// ```compile_fail,E0505
/// # use warpfold::*;
/// let context = Context::new(Device::Cpu)?;
/// let items = context.upload(&[1, 2, 3, 4])?;
/// let half = items.slice(..2)?;
/// drop(items);
/// context.reduce(&half, Max)?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct View<'a, T>(Raw<'a>, PhantomData<&'a [T]>);

/// Part of a [`Buffer`], or its items in a shape, to write.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (items, mut range) = (context.upload(&[3, 1, 4])?, context.zeros(2)?);
/// context.reduce_into(&items, Min, &mut range.slice_mut(..1)?)?.reduce_into(&items, Max, &mut range.slice_mut(1..)?)?;
/// assert_eq!(range.to_vec()?, [1, 4]);
/// # Ok::<(), Error>(())
/// ```
///
/// A call cannot write what it reads:
///
/// ```compile_fail,E0502
/// # use warpfold::*;
/// let context = Context::new(Device::Cpu)?;
/// let mut items = context.upload(&[3, 1, 4])?;
/// context.reduce_into(&items, Min, &mut items.slice_mut(..1)?)?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
pub struct ViewMut<'a, T>(Raw<'a>, PhantomData<&'a mut [T]>);

impl<'a, T> View<'a, T> {
    pub(crate) fn new(raw: Raw<'a>) -> Self {
        Self(raw, PhantomData)
    }
}

impl<'a, T> ViewMut<'a, T> {
    pub(crate) fn new(raw: Raw<'a>) -> Self {
        Self(raw, PhantomData)
    }

    /// The same items, to read.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let mut items = context.upload(&[4i32, 9, 2])?;
    /// assert_eq!(context.reduce(&items.slice_mut(1..)?.view(), Min)?.item()?, 2);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn view(&self) -> View<'_, T> {
        View::new(self.0.clone())
    }
}

impl<T: Item> View<'_, T> {
    /// The lengths of its axes.
    ///
    /// ```
    /// # use warpfold::*;
    /// let mut items = Context::new(Device::best())?.zeros::<f32>(6)?;
    /// assert_eq!(items.shaped(&[2, 3])?.shape(), [2, 3]);
    /// assert_eq!(items.slice_mut(1..)?.view().shape(), [5]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn shape(&self) -> Vec<usize> {
        self.0.array.layout.shape().0[..rank::<T>(&self.0.array)].to_vec()
    }
}

/// The number of axes of an array of `T`. Its lanes are not an axis that a caller can name.
pub(crate) fn rank<T: Item>(array: &RawArray) -> usize {
    array.layout.0.len() - usize::from(T::LANES.is_some())
}

pub trait Readable {
    fn to_read(&self) -> Raw<'_>;
}

pub trait Writable {
    fn to_write(&mut self) -> Raw<'_>;
}

/// What a call can read: a [`Buffer`] or a [`View`] on any device, and on the CPU also a slice, an array or a
/// `Vec`, with no copy. The feature `ndarray` adds that crate's arrays and views.
///
/// ```
/// # use warpfold::*;
/// assert_eq!(Context::new(Device::Cpu)?.reduce(&vec![1.5f32, 2.5], Sum)?.item()?, 4.0);
/// # Ok::<(), Error>(())
/// ```
pub trait Input: Source + Readable {}

impl<X: Source + Readable + ?Sized> Input for X {}

/// What a call can write: a [`Buffer`] or a [`ViewMut`] on any device, and on the CPU also a slice, an array or
/// a `Vec`. The feature `ndarray` adds that crate's arrays and mutable views.
///
/// ```
/// # use warpfold::*;
/// let mut total = [0.0];
/// Context::new(Device::Cpu)?.reduce_into(&[1.5, 2.5], Sum, &mut total)?;
/// assert_eq!(total, [4.0]);
/// # Ok::<(), Error>(())
/// ```
pub trait Output: Writable {
    /// The type of its items.
    type Item: Item;
}

macro_rules! arrays {
    (inputs { $([$($generics:tt)*] $type:ty, |$it:ident| $raw:expr;)* }) => {
        arrays!(Source, Readable::to_read(&Self) { $([$($generics)*] $type, |$it| $raw;)* });
        $(impl<T: Item, $($generics)*> Describe for $type {
            fn describe(&self, context: &Context) -> Result<erased::Source<'_>> {
                context.source_at::<T>(self.to_read())
            }
        })*
    };
    ($Public:ident, $Private:ident::$method:ident($Receiver:ty) { $([$($generics:tt)*] $type:ty, |$it:ident| $raw:expr;)* }) => {$(
        impl<T: Item, $($generics)*> $Private for $type {
            fn $method(self: $Receiver) -> Raw<'_> {
                let $it = self;
                $raw
            }
        }

        impl<T: Item, $($generics)*> $Public for $type {
            type Item = T;
        }
    )*};
}

arrays!(inputs {
    // SAFETY: the slice is borrowed.
    [] [T], |items| unsafe { Raw::host::<T>(items.as_ptr() as usize, [(items.len(), 1)]) };
    [const N: usize] [T; N], |items| items[..].to_read();
    [] Vec<T>, |items| items[..].to_read();
    [] Buffer<T>, |buffer| buffer.raw();
    [] View<'_, T>, |view| view.0.clone();
});

arrays!(Output, Writable::to_write(&mut Self) {
    // SAFETY: the slice is borrowed.
    [] [T], |items| unsafe { Raw::host::<T>(items.as_mut_ptr() as usize, [(items.len(), 1)]) };
    [const N: usize] [T; N], |items| items[..].to_write();
    [] Vec<T>, |items| items[..].to_write();
    [] Buffer<T>, |buffer| buffer.raw_mut();
    [] ViewMut<'_, T>, |view| view.0.clone();
});

#[cfg(feature = "ndarray")]
mod with_ndarray {
    use ndarray::{ArrayBase, ArrayRef, Data, DataMut, Dimension};

    use super::*;

    fn raw<T: Item, D: Dimension>(address: usize, array: &ArrayRef<T, D>) -> Raw<'_> {
        let axes = array.shape().iter().copied().zip(array.strides().iter().copied());
        // SAFETY: `address` is that of the array, which is borrowed.
        unsafe { Raw::host::<T>(address, axes) }
    }

    arrays!(inputs {
        [D: Dimension] ArrayRef<T, D>, |array| raw(array.as_ptr() as usize, array);
        [D: Dimension, S: Data<Elem = T>] ArrayBase<S, D, T>, |array| ArrayRef::to_read(array);
    });

    arrays!(Output, Writable::to_write(&mut Self) {
        [D: Dimension] ArrayRef<T, D>, |array| raw(array.as_mut_ptr() as usize, array);
        [D: Dimension, S: DataMut<Elem = T>] ArrayBase<S, D, T>, |array| ArrayRef::to_write(array);
    });
}

impl<I: Readable + ?Sized> Readable for &I {
    fn to_read(&self) -> Raw<'_> {
        (**self).to_read()
    }
}

impl<I: Input + ?Sized> Describe for &I {
    fn describe(&self, context: &Context) -> Result<erased::Source<'_>> {
        (**self).describe(context)
    }
}

impl<I: Input + ?Sized> Source for &I {
    type Item = I::Item;
}
