//! Linear recurrences.

use super::call::{Action, runnable};
use crate::api::array::element::{Element, Item};
use crate::api::array::view::{Input, Output, Raw, rank};
use crate::api::context::Context;
use crate::api::segments::Segments;
use crate::base::error::{Result, ensure};
use crate::erased::{self, NumberOrArray};
use crate::source::axes::index_of;

/// A first-order linear recurrence: `y[t] = a[t] * y[t - 1] + b[t]`. The results have the shape of `b`.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (discount, rewards) = (context.upload(&[0.5f32])?, context.upload(&[0.0f32, 0.0, 8.0])?);
/// let returns = LinearRecurrence::new(&discount, &rewards).reverse();
/// assert_eq!(returns.run(&context)?.to_vec()?, [2.0, 4.0, 8.0]);
///
/// let (episodes, before) = (Segments::from_lengths(&context, &[2, 1])?, context.upload(&[4.0f32, 2.0])?);
/// let states = LinearRecurrence::new(&discount, &rewards).segments(&episodes).initial(&before);
/// assert_eq!(states.run(&context)?.to_vec()?, [2.0, 1.0, 9.0]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct LinearRecurrence<'a, A: ?Sized, B: ?Sized> {
    a: &'a A,
    b: &'a B,
    initial: Option<Raw<'a>>,
    axis: isize,
    segments: Option<&'a Segments<'a>>,
    reverse: bool,
}

impl<'a, T: Item<Lane: Element>, A: Input<Item: Item<Lane = T::Lane>> + ?Sized, B: Input<Item = T> + ?Sized>
    LinearRecurrence<'a, A, B>
{
    /// Runs along the first axis of `b`, from a state of 0. `a` is broadcast to the numbers of `b` from the last axis,
    /// so a list of one number serves every step.
    pub fn new(a: &'a A, b: &'a B) -> Self {
        Self { a, b, initial: None, axis: 0, segments: None, reverse: false }
    }

    /// Runs along `axis` instead, which counts from the last if it is negative.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let steps = context.upload(&[8.0f32, 0.0, 2.0, 1.0])?;
    /// let states = LinearRecurrence::new(&[0.5f32], &steps.shaped(&[2, 2])?).axis(1).run(&context)?;
    /// assert_eq!(states.to_vec()?, [8.0, 4.0, 2.0, 2.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn axis(self, axis: isize) -> Self {
        Self { axis, ..self }
    }

    /// Starts afresh in each segment of the axis. Items in no segment give 0.
    pub fn segments(self, segments: &'a Segments) -> Self {
        Self { segments: Some(segments), ..self }
    }

    /// Gives the state before each sequence's first step. It is broadcast to the shape of `b` without the axis, or with
    /// the number of any segments in its place.
    pub fn initial(self, initial: &'a (impl Input<Item: Item<Lane = T::Lane>> + ?Sized)) -> Self {
        Self { initial: Some(initial.to_read()), ..self }
    }

    /// Runs from the last step to the first: `y[t] = a[t] * y[t + 1] + b[t]`, as a discounted return does.
    pub fn reverse(self) -> Self {
        Self { reverse: true, ..self }
    }

    runnable!(T);

    fn perform<Act: Action>(&self, context: &Context, action: Act) -> Result<Act::Done> {
        let (a, b) = (self.a.describe(context)?.arrays[0].clone(), self.b.describe(context)?.arrays[0].clone());
        ensure!(b.dtype != erased::DType::Bool, Type, "a recurrence takes numbers, not bools");
        let initial = self.initial.clone().map(|initial| context.admit("initial", initial)).transpose()?;
        let mut recurrence = erased::LinearRecurrence {
            a: NumberOrArray::Array(a),
            initial: initial.map(NumberOrArray::Array),
            axis: index_of(self.axis, rank::<T>(&b))? as isize,
            segments: self.segments.map(|segments| segments.admitted(context)).transpose()?,
            reverse: self.reverse,
            b,
        };
        action.apply(context, &mut recurrence)
    }
}
