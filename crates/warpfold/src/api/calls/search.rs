//! The calls on sorted arrays.

use super::call::{Action, runnable, stored};
use super::sized::paired;
use crate::api::array::element::Element;
use crate::api::array::shaped::Shaped;
use crate::api::array::source::Source;
use crate::api::array::view::{Input, Output};
use crate::api::context::Context;
use crate::base::error::Result;
use crate::erased;

/// For each key, how many items of a sorted table come before it in the order of a [`Sort`](crate::Sort).
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (table, keys) = (context.upload(&[1i32, 4, 4, 9])?, context.upload(&[4.0f32, 10.0, 0.5])?);
/// assert_eq!(SearchSorted::new(&table, &keys).run(&context)?.to_vec()?, [1, 4, 0]);
/// assert_eq!(SearchSorted::new(&table, &keys).right().run(&context)?.to_vec()?, [3, 4, 0]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct SearchSorted<'a, A: ?Sized, V: ?Sized> {
    a: &'a A,
    v: &'a V,
    is_right: bool,
}

impl<'a, A: Input<Item: Element> + ?Sized, V: Input<Item: Element> + ?Sized> SearchSorted<'a, A, V> {
    /// Searches the table `a` for the keys `v`. The table is one list, or has a list along its last axis for each row
    /// of the keys. If it is not sorted, the results are unspecified.
    pub fn new(a: &'a A, v: &'a V) -> Self {
        Self { a, v, is_right: false }
    }

    /// Also counts the items that tie with a key.
    pub fn right(self) -> Self {
        Self { is_right: true, ..self }
    }

    runnable!(i64);

    fn perform<Do: Action>(&self, context: &Context, action: Do) -> Result<Do::Done> {
        let (table, keys) = (context.admit("a", self.a.to_read())?, context.admit("v", self.v.to_read())?);
        action.apply(context, &mut erased::SearchSorted { table, keys, is_right: self.is_right, is_time: false })
    }
}

/// Merges two sorted lists into one.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (a, b) = (context.upload(&[1u8, 4])?, context.upload(&[2u8, 4, 9])?);
/// assert_eq!(Merge::new(&a, &b).run(&context)?.to_vec()?, [1, 2, 4, 4, 9]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Merge<'a, A: ?Sized, B: ?Sized>(&'a A, &'a B);

impl<'a, A: Input<Item: Element> + ?Sized, B: Input<Item = A::Item> + ?Sized> Merge<'a, A, B> {
    /// Merges `a` and `b`. If either is not in the order of a [`Sort`](crate::Sort), the results are unspecified.
    pub fn new(a: &'a A, b: &'a B) -> Self {
        Self(a, b)
    }

    runnable!(A::Item);

    fn primitive(&self, context: &Context) -> Result<erased::Merge<'a>> {
        let keys = [context.admit("a", self.0.to_read())?, context.admit("b", self.1.to_read())?];
        Ok(erased::Merge { keys, values: None, is_time: false })
    }

    fn perform<Do: Action>(&self, context: &Context, action: Do) -> Result<Do::Done> {
        action.apply(context, &mut self.primitive(context)?)
    }
}

/// A [`Merge`] that moves a value with each key. Of keys that tie, the first list's come first.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (a, a_values) = (context.upload(&[1u8, 4])?, context.upload(&[10i32, 11])?);
/// let (b, b_values) = (context.upload(&[2u8, 4])?, context.upload(&[20i32, 21])?);
/// let (keys, values) = MergeByKey::new(&a, &a_values, &b, &b_values).run(&context)?;
/// assert_eq!((keys.to_vec()?, values.to_vec()?), (vec![1, 2, 4, 4], vec![10, 20, 11, 21]));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct MergeByKey<'a, A: ?Sized, U: ?Sized, B: ?Sized, V: ?Sized> {
    keys: Merge<'a, A, B>,
    values: (&'a U, &'a V),
}

impl<'a, A, U, B, V> MergeByKey<'a, A, U, B, V>
where
    A: Input<Item: Element> + ?Sized,
    U: Source + ?Sized,
    B: Input<Item = A::Item> + ?Sized,
    V: Source<Item = U::Item> + ?Sized,
{
    /// Merges the sorted keys `a` and `b`. Their values have a row for each key.
    pub fn new(a: &'a A, a_values: &'a U, b: &'a B, b_values: &'a V) -> Self {
        Self { keys: Merge(a, b), values: (a_values, b_values) }
    }

    paired!((Shaped<A::Item>, Shaped<U::Item>));

    fn primitive(&self, context: &Context) -> Result<erased::Merge<'a>> {
        let values = [stored(context, "a_values", self.values.0)?, stored(context, "b_values", self.values.1)?];
        Ok(erased::Merge { values: Some(values), ..self.keys.primitive(context)? })
    }
}
