//! Calls whose number of results depends on the data, and calls that give several arrays.

use super::call::{Action, ScratchSize};
use crate::api::array::element::{Element, Item};
use crate::api::array::shaped::Shaped;
use crate::api::array::view::Output;
use crate::api::context::Context;
use crate::backend::primitive::{Bounded, Checked, Outs, Primitive};
use crate::base::error::Result;
use crate::base::number::Scalar;
use crate::erased;

/// A call's outputs that have no arrays yet, and the arrays of the others.
pub struct Placing<'c, 'a> {
    context: &'c Context,
    outputs: &'c [erased::Output],
    outs: Outs<'a>,
}

impl<'a> Placing<'_, 'a> {
    fn next(&self) -> &erased::Output {
        &self.outputs[self.outs.arrays.len()]
    }
}

/// New results: an array, or a pair of results.
pub trait Results: Sized {
    fn allocate(placing: &mut Placing) -> Result<Self>;

    /// Adds its arrays.
    fn lend<'a>(&'a mut self, placing: &mut Placing<'_, 'a>) -> Result<()>;
}

impl<T: Item> Results for Shaped<T> {
    fn allocate(placing: &mut Placing) -> Result<Self> {
        let results = placing.context.allocate_results(&placing.next().shape)?;
        placing.outputs = &placing.outputs[placing.context.source_at::<T>(results.buffer.raw())?.arrays.len()..];
        Ok(results)
    }

    fn lend<'a>(&'a mut self, placing: &mut Placing<'_, 'a>) -> Result<()> {
        Destination::<Self>::lend(&mut self.buffer, placing)
    }
}

impl<A: Results, B: Results> Results for (A, B) {
    fn allocate(placing: &mut Placing) -> Result<Self> {
        Ok((A::allocate(placing)?, B::allocate(placing)?))
    }

    fn lend<'a>(&'a mut self, placing: &mut Placing<'_, 'a>) -> Result<()> {
        self.0.lend(placing).and_then(|()| self.1.lend(placing))
    }
}

/// Your own arrays in place of results `R`: a mutable reference to an [`Output`] for each, in pairs as they are.
pub trait Destination<'a, R> {
    #[doc(hidden)]
    fn lend(self, placing: &mut Placing<'_, 'a>) -> Result<()>;
}

impl<'a, T: Item, O: Output<Item = T> + ?Sized> Destination<'a, Shaped<T>> for &'a mut O {
    fn lend(self, placing: &mut Placing<'_, 'a>) -> Result<()> {
        let own = placing.context.outs::<T>(self.to_write(), &placing.next().shape)?;
        placing.outs.arrays.extend(own.arrays);
        Ok(())
    }
}

impl<'a, A, B, First: Destination<'a, A>, Second: Destination<'a, B>> Destination<'a, (A, B)> for (First, Second) {
    fn lend(self, placing: &mut Placing<'_, 'a>) -> Result<()> {
        self.0.lend(placing).and_then(|()| self.1.lend(placing))
    }
}

impl Context {
    /// Runs `primitive` into the arrays that `lend` adds.
    fn run_lending<'a>(
        &self,
        call: Checked<dyn Primitive + '_>,
        lend: impl FnOnce(&mut Placing<'_, 'a>) -> Result<()>,
    ) -> Result<()> {
        let mut placing = Placing { context: self, outputs: call.outputs(), outs: Outs::default() };
        lend(&mut placing)?;
        let outs = placing.outs;
        call.run(outs)
    }

    pub(crate) fn run_to_results<R: Results>(&self, primitive: &mut dyn Primitive) -> Result<R> {
        self.on_queue(|queue| {
            let call = Checked::new(queue, primitive)?;
            let mut results =
                R::allocate(&mut Placing { context: self, outputs: call.outputs(), outs: Outs::default() })?;
            self.run_lending(call, |placing| results.lend(placing)).map(|()| results)
        })
    }

    pub(crate) fn run_to<'a, R>(&self, primitive: &mut dyn Primitive, out: impl Destination<'a, R>) -> Result<()> {
        self.on_queue(|queue| self.run_lending(Checked::new(queue, primitive)?, |placing| out.lend(placing)))
    }

    /// Counts the results, and then makes them. `fill` is for those that the call has no value for.
    pub(crate) fn run_exactly<C: Counted>(&self, call: &C, fill: Scalar) -> Result<C::Results> {
        call.with_primitive(self, fill, |primitive| {
            self.run_to_results(&mut self.on_queue(|queue| erased::WithSize::exact(queue, primitive))?)
        })
    }
}

/// A call whose number of results depends on the data. Only this crate implements it.
pub trait Counted: Describe {
    /// What the call gives.
    type Results: Results;
}

pub trait Describe {
    fn with_primitive<T>(
        &self,
        context: &Context,
        fill: Scalar,
        run: impl FnOnce(&mut dyn Bounded) -> Result<T>,
    ) -> Result<T>;
}

/// A call with a given number of results, which therefore waits for a GPU only to check a [`Repeat`](crate::Repeat)'s
/// counts, and otherwise can be captured. The results are cut to that size, or padded. It also gives the true size, on
/// the device.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let x = context.upload(&[0u8, 3, 0, 7])?;
/// let call = FlatNonzero::new(&x).size(3).fill(-1);
/// let (positions, size) = call.run(&context)?;
/// assert_eq!((positions.to_vec()?, size.item()?), (vec![1, 3, -1], 2));
///
/// let (mut positions, mut size) = (context.zeros(3)?, context.zeros(1)?);
/// let own = context.with_scratch(context.zeros(call.scratch_size(&context)?)?)?;
/// call.run_into(&own, (&mut positions, &mut size))?;
/// assert_eq!(positions.to_vec()?, [1, 3, -1]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct WithSize<C> {
    call: C,
    size: usize,
    fill: Scalar,
}

impl<C: Counted> WithSize<C> {
    pub(crate) fn new(call: C, size: usize) -> Self {
        Self { call, size, fill: Scalar::Int(0) }
    }

    /// Pads with this value, and not with 0. It must fit the results' types. Lengths are still padded with 0.
    pub fn fill(self, value: impl Element) -> Self {
        Self { fill: value.scalar(), ..self }
    }

    /// Runs the call on `context`, and gives its results and their true size. On a GPU it is only queued.
    pub fn run(&self, context: &Context) -> Result<(C::Results, Shaped<i64>)> {
        self.perform(context, |primitive| context.run_to_results(primitive))
    }

    /// Runs the call into `out`, which has an array in place of each that [`run`](Self::run) gives.
    pub fn run_into<'o>(&self, context: &Context, out: impl Destination<'o, (C::Results, Shaped<i64>)>) -> Result<()> {
        self.perform(context, |primitive| context.run_to(primitive, out))
    }

    /// The bytes that [`Context::with_scratch`] needs for the call.
    pub fn scratch_size(&self, context: &Context) -> Result<usize> {
        self.perform(context, |primitive| ScratchSize.apply(context, primitive))
    }

    fn perform<T>(&self, context: &Context, run: impl FnOnce(&mut dyn Primitive) -> Result<T>) -> Result<T> {
        self.call.with_primitive(context, self.fill, |primitive| {
            let mut sized = erased::WithSize::given(primitive, self.size, Some(self.fill));
            sized.gives_size = true;
            run(&mut sized)
        })
    }
}

/// The public methods of a call that is [`Counted`].
macro_rules! counted {
    () => {
        /// Runs the call on `context`. On a GPU this first waits for the stream, to count the results.
        pub fn run(&self, context: &Context) -> Result<<Self as Counted>::Results> {
            context.run_exactly(self, Scalar::Int(0))
        }

        /// Cuts or pads the results to `size`, so that they need not be counted. [`WithSize`] has an example.
        pub fn size(self, size: usize) -> WithSize<Self> {
            WithSize::new(self, size)
        }
    };
}
pub(crate) use counted;

/// The public methods of a call whose `primitive` gives `$Results`, which are several arrays.
macro_rules! paired {
    ($Results:ty) => {
        /// Runs the call on `context`, into new results. On a GPU it is only queued.
        pub fn run(&self, context: &Context) -> Result<$Results> {
            context.run_to_results(&mut self.primitive(context)?)
        }

        /// Runs the call into `out`, which has an array in place of each that [`run`](Self::run) gives.
        /// [`WithSize`](crate::WithSize) has an example.
        pub fn run_into<'o>(&self, context: &Context, out: impl super::sized::Destination<'o, $Results>) -> Result<()> {
            context.run_to(&mut self.primitive(context)?, out)
        }

        /// Gives the bytes of scratch that the call needs. [`Context::with_scratch`] has an example.
        pub fn scratch_size(&self, context: &Context) -> Result<usize> {
            super::call::Action::apply(super::call::ScratchSize, context, &mut self.primitive(context)?)
        }
    };
}
pub(crate) use paired;
