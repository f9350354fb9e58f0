//! Borrowed arrays: what calls read and write.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use super::buffer::Buffer;
use super::context::Line;
use super::element::Element;
use crate::model::array::Array;
use crate::model::device::Device;
use crate::model::error::{Result, ensure};

/// A borrowed array, and on a GPU the stream that it belongs to.
#[derive(Clone)]
pub struct Raw<'a> {
    pub(super) array: Array,
    pub(super) line: Option<&'a Line>,
}

impl Raw<'_> {
    fn host<T: Element>(address: usize, len: usize) -> Self {
        Self { array: Array::dense(Device::Cpu, address, T::DTYPE, &[len]), line: None }
    }

    /// Part of the first axis.
    pub(super) fn slice(mut self, range: impl RangeBounds<usize>) -> Result<Self> {
        let axis = &mut self.array.layout.0[0];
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
        axis.len = end - start;
        self.array.address += start * axis.stride as usize;
        Ok(self)
    }
}

impl fmt::Debug for Raw<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} on {}", self.array.dtype, self.array.layout.shape(), self.array.device)
    }
}

/// Part of a [`Buffer`], to read.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let items = context.upload(&[1, 2, 3, 4])?;
/// assert_eq!(context.reduce(&items.slice(..2)?, Max)?.item()?, 2);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct View<'a, T>(Raw<'a>, PhantomData<&'a [T]>);

/// Part of a [`Buffer`], to write.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (items, mut range) = (context.upload(&[3, 1, 4])?, context.zeros(2)?);
/// context.reduce_into(&items, Min, &mut range.slice_mut(..1)?)?.reduce_into(&items, Max, &mut range.slice_mut(1..)?)?;
/// assert_eq!(range.to_vec()?, [1, 4]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
pub struct ViewMut<'a, T>(Raw<'a>, PhantomData<&'a mut [T]>);

impl<'a, T> View<'a, T> {
    pub(super) fn new(raw: Raw<'a>) -> Self {
        Self(raw, PhantomData)
    }
}

impl<'a, T> ViewMut<'a, T> {
    pub(super) fn new(raw: Raw<'a>) -> Self {
        Self(raw, PhantomData)
    }
}

pub trait Readable {
    fn to_read(&self) -> Raw<'_>;
}

pub trait Writable {
    fn to_write(&mut self) -> Raw<'_>;
}

/// What a call can read: a [`Buffer`] or a [`View`] on any device, and on the CPU also a slice, an array or a
/// `Vec`, with no copy.
///
/// ```
/// # use warpfold::*;
/// assert_eq!(Context::new(Device::Cpu)?.reduce(&vec![1.5, 2.5], Sum)?.item()?, 4.0);
/// # Ok::<(), Error>(())
/// ```
pub trait Input: Readable {
    /// The type of its items.
    type Item: Element;
}

/// What a call can write: a [`Buffer`] or a [`ViewMut`] on any device, and on the CPU also a slice, an array or
/// a `Vec`.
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
    type Item: Element;
}

macro_rules! arrays {
    ($Public:ident, $Private:ident::$method:ident($Receiver:ty) { $([$($generics:tt)*] $type:ty, |$it:ident| $raw:expr;)* }) => {$(
        impl<T: Element, $($generics)*> $Private for $type {
            fn $method(self: $Receiver) -> Raw<'_> {
                let $it = self;
                $raw
            }
        }

        impl<T: Element, $($generics)*> $Public for $type {
            type Item = T;
        }
    )*};
}

arrays!(Input, Readable::to_read(&Self) {
    [] [T], |items| Raw::host::<T>(items.as_ptr() as usize, items.len());
    [const N: usize] [T; N], |items| items[..].to_read();
    [] Vec<T>, |items| items[..].to_read();
    [] Buffer<T>, |buffer| buffer.raw();
    [] View<'_, T>, |view| view.0.clone();
});

arrays!(Output, Writable::to_write(&mut Self) {
    [] [T], |items| Raw::host::<T>(items.as_mut_ptr() as usize, items.len());
    [const N: usize] [T; N], |items| items[..].to_write();
    [] Vec<T>, |items| items[..].to_write();
    [] Buffer<T>, |buffer| buffer.raw_mut();
    [] ViewMut<'_, T>, |view| view.0.clone();
});

impl<I: Readable + ?Sized> Readable for &I {
    fn to_read(&self) -> Raw<'_> {
        (**self).to_read()
    }
}

impl<I: Input + ?Sized> Input for &I {
    type Item = I::Item;
}
