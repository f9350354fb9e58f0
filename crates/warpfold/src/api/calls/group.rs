//! Reductions by id, and distinct keys.

use std::marker::PhantomData;

use super::call::{Action, Reduced, runnable, stored};
use super::sized::{Counted, Describe, Results, WithSize, counted};
use crate::api::array::element::{Element, Laned};
use crate::api::array::shaped::Shaped;
use crate::api::array::source::{Lane, Source};
use crate::api::array::view::{Input, Output, Raw};
use crate::api::context::Context;
use crate::api::ops::operators::Operator;
use crate::base::error::{Result, ensure};
use crate::erased::{self, Bounded, Extra, OutOfRange, Scalar};

/// A reduction of the items of each id, in any order of the ids. It needs no [`Segments`](crate::Segments), and gives
/// the same bits every run.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (ids, x) = (context.upload(&[2, 0, 2, -1])?, context.upload(&[4.0f32, 9.0, 2.0, 7.0])?);
/// assert_eq!(ReduceById::new(&ids, &x, 3, Sum).dropping().run(&context)?.to_vec()?, [9.0, 0.0, 6.0]);
/// assert!(ReduceById::new(&ids, &x, 3, Sum).run(&context).is_err());
///
/// let ids = context.upload(&[1u8, 0, 1, 1])?;
/// assert_eq!(ReduceById::new(&ids, &x, 2, ArgMax).unchecked().run(&context)?.to_vec()?, [1, 3]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct ReduceById<'a, X: ?Sized, O> {
    ids: Raw<'a>,
    x: &'a X,
    groups: usize,
    op: O,
    out_of_range: OutOfRange,
}

impl<'a, X: Source + ?Sized, O: Operator<Lane<X>>> ReduceById<'a, X, O> {
    /// Reduces the items of each id with `op`, into `num_segments` results. Positions index `x`.
    ///
    /// There is one of the `ids` for each item of the first axis of `x`: an integer from 0 to under `num_segments`, or
    /// a bool. Any other is an error, and on a GPU that check waits for the stream.
    pub fn new(ids: &'a (impl Input<Item: Element> + ?Sized), x: &'a X, num_segments: usize, op: O) -> Self {
        Self { ids: ids.to_read(), x, groups: num_segments, op, out_of_range: OutOfRange::Refuse }
    }

    /// Leaves out each item whose id is out of range, such as -1. The call then never waits.
    pub fn dropping(self) -> Self {
        Self { out_of_range: OutOfRange::Drop, ..self }
    }

    /// Skips the check of the ids. Bad ones then give unspecified results, but never touch other memory.
    pub fn unchecked(self) -> Self {
        Self { out_of_range: OutOfRange::new(self.out_of_range == OutOfRange::Drop, false), ..self }
    }

    runnable!(Reduced<X, O>);

    fn perform<A: Action>(&self, context: &Context, action: A) -> Result<A::Done> {
        let (ids, source) = (context.admit("ids", self.ids.clone())?, context.source_of(self.x)?);
        let (compound, &Self { groups, out_of_range, .. }) = (self.op.request()?.reduction(&source)?, self);
        let job = compound.job(source);
        action.apply(context, &mut erased::ReduceById { job, ids, groups, out_of_range, absolute: true })
    }
}

/// The distinct items of `x`, sorted, with all NaNs as one and both zeros as one. Each method that asks for more pairs
/// the results `R` with a list of `i64`.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let x = context.upload(&[7u64, 3, 7, 7])?;
/// assert_eq!(Unique::new(&x).run(&context)?.to_vec()?, [3, 7]);
///
/// let (((_, index), inverse), counts) = Unique::new(&x).index().inverse().counts().run(&context)?;
/// assert_eq!((index.to_vec()?, inverse.to_vec()?, counts.to_vec()?), (vec![1, 0], vec![1, 0, 1, 1], vec![1, 3]));
/// assert_eq!(Unique::new(&x).size(3).run(&context)?.0.to_vec()?, [3, 7, 0]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Unique<'a, X: Source + ?Sized, R = Shaped<<X as Source>::Item>> {
    x: &'a X,
    extras: Vec<Extra>,
    results: PhantomData<fn() -> R>,
}

impl<'a, X: Source + ?Sized> Unique<'a, X> {
    /// Finds the distinct items of `x`, which holds numbers, tuples or records, in any shape.
    pub fn new(x: &'a X) -> Self {
        Self { x, extras: Vec::new(), results: PhantomData }
    }
}

impl<'a, X: Source + ?Sized, R: Results> Unique<'a, X, R> {
    /// Also gives the first position of each distinct item.
    pub fn index(self) -> Unique<'a, X, (R, Shaped<i64>)> {
        self.with(Extra::Index)
    }

    /// Also gives, for each item of `x`, its position among the distinct ones.
    pub fn inverse(self) -> Unique<'a, X, (R, Shaped<i64>)> {
        self.with(Extra::Inverse)
    }

    /// Also gives how often each distinct item occurs.
    pub fn counts(self) -> Unique<'a, X, (R, Shaped<i64>)> {
        self.with(Extra::Counts)
    }

    fn with(mut self, extra: Extra) -> Unique<'a, X, (R, Shaped<i64>)> {
        self.extras.push(extra);
        Unique { x: self.x, extras: self.extras, results: PhantomData }
    }

    counted!();
}

impl<X: Source + ?Sized, R: Results> Counted for Unique<'_, X, R> {
    type Results = R;
}

impl<X: Source + ?Sized, R> Describe for Unique<'_, X, R> {
    fn with_primitive<T>(
        &self,
        context: &Context,
        _: Scalar,
        run: impl FnOnce(&mut dyn Bounded) -> Result<T>,
    ) -> Result<T> {
        ensure!(X::Item::LANES.is_none(), Type, "unique takes numbers, tuples or records, not arrays of them");
        run(&mut erased::Unique::new("x", stored(context, "x", self.x)?, 0, &self.extras))
    }
}
