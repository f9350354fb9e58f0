//! Results that know their shape.

use std::ops::Deref;

use super::buffer::Buffer;
use super::element::Item;
use super::source::{Describe, Source};
use super::view::{Raw, Readable};
use crate::api::context::Context;
use crate::base::error::Result;
use crate::base::layout::Shape;
use crate::erased;

/// The results of a call: a [`Buffer`] in C order, and its shape. As the input of another call it has that shape.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let items = context.upload(&[1i32, 7, 3, 4, 5, 6])?;
/// let running = Scan::new(&items.shaped(&[2, 3])?, Sum).axis(1).run(&context)?;
/// assert_eq!((running.shape(), running.len()), (&[2, 3][..], 6));
/// assert_eq!(Reduce::new(&running, Max).axes(&[1]).run(&context)?.into_buffer().into_vec()?, [11, 15]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
pub struct Shaped<T: Item> {
    pub(crate) buffer: Buffer<T>,
    /// It leaves out the lanes, and holds as many items as the buffer.
    pub(crate) shape: Shape,
}

impl<T: Item> Shaped<T> {
    /// The lengths of its axes. A single result has none.
    pub fn shape(&self) -> &[usize] {
        &self.shape.0
    }

    /// Its items as a flat list.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let sorted = Sort::new(&[4i32, 9, 2]).run(&context)?;
    /// assert_eq!(sorted.shape(), [3]);
    /// assert_eq!(sorted.into_buffer().into_vec()?, [2, 4, 9]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn into_buffer(self) -> Buffer<T> {
        self.buffer
    }
}

impl<T: Item> Deref for Shaped<T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.buffer
    }
}

impl<T: Item> Readable for Shaped<T> {
    fn to_read(&self) -> Raw<'_> {
        self.buffer.raw().reshape::<T>(self.shape()).expect("the shape holds the buffer's items")
    }
}

impl<T: Item> Describe for Shaped<T> {
    fn describe(&self, context: &Context) -> Result<erased::Source<'_>> {
        context.source_at::<T>(self.to_read())
    }
}

impl<T: Item> Source for Shaped<T> {
    type Item = T;
}
