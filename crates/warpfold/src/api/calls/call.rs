//! What can be done with any call: run it into new results or into a caller's, or ask for the size of its scratch.

use std::marker::PhantomData;

use smallvec::SmallVec;

use crate::api::array::element::Item;
use crate::api::array::record::arrays_of;
use crate::api::array::shaped::Shaped;
use crate::api::array::source::{Lane, Source};
use crate::api::array::view::{Raw, rank};
use crate::api::context::Context;
use crate::api::ops::operators::Operator;
use crate::backend::primitive::{Checked, Outs, Primitive};
use crate::base::array::{ArrayMut, Arrays};
use crate::base::error::{Result, ensure};
use crate::base::layout::{Layout, Shape};
use crate::base::raw_array::RawArray;
use crate::source::axes::Axes;

/// The items that operator `O` makes of those of source `X`.
pub type Reduced<X, O> = <<X as Source>::Item as Item>::With<<O as Operator<Lane<X>>>::Output>;

/// What to do with a call's primitive.
pub(crate) trait Action {
    type Done;

    fn apply(self, context: &Context, primitive: &mut dyn Primitive) -> Result<Self::Done>;
}

/// Runs it into new results, which are items `T`.
pub(crate) struct ToNew<T>(pub PhantomData<T>);

/// Runs it into items `T` that are borrowed for writing.
pub(crate) struct Into<'a, T>(pub Raw<'a>, pub PhantomData<T>);

pub(crate) struct ScratchSize;

impl<T: Item> Action for ToNew<T> {
    type Done = Shaped<T>;

    fn apply(self, context: &Context, primitive: &mut dyn Primitive) -> Result<Shaped<T>> {
        context.on_queue(|queue| {
            let call = Checked::new(queue, primitive)?;
            let shape = &call.new_outputs()?[0].shape;
            let mut results = context.allocate_results(shape)?;
            let outs = context.outs::<T>(results.buffer.raw_mut(), shape)?;
            call.run(outs).map(|()| results)
        })
    }
}

impl<T: Item> Action for Into<'_, T> {
    type Done = ();

    fn apply(self, context: &Context, primitive: &mut dyn Primitive) -> Result<()> {
        context.on_queue(|queue| {
            let call = Checked::new(queue, primitive)?;
            let outs = context.outs::<T>(self.0, &call.outputs()[0].shape)?;
            call.run(outs)
        })
    }
}

impl Action for ScratchSize {
    type Done = usize;

    fn apply(self, context: &Context, primitive: &mut dyn Primitive) -> Result<usize> {
        context.on_queue(|queue| Checked::new(queue, primitive)?.scratch_size())
    }
}

/// The public methods of a call whose `perform` hands its primitive to an [`Action`], and whose results are `$Item`s.
macro_rules! runnable {
    ($Item:ty) => {
        /// Runs the call on `context`, into new results. On a GPU it is only queued.
        pub fn run(&self, context: &Context) -> Result<$crate::api::array::shaped::Shaped<$Item>> {
            self.perform(context, super::call::ToNew(std::marker::PhantomData))
        }

        /// Runs the call into `out`, which has the results' shape or holds them in C order.
        /// [`Context::with_scratch`] has an example.
        pub fn run_into(&self, context: &Context, out: &mut (impl Output<Item = $Item> + ?Sized)) -> Result<()> {
            self.perform(context, super::call::Into::<$Item>(out.to_write(), std::marker::PhantomData))
        }

        /// Gives the bytes of scratch that the call needs. [`Context::with_scratch`] has an example.
        pub fn scratch_size(&self, context: &Context) -> Result<usize> {
            self.perform(context, super::call::ScratchSize)
        }
    };
}
pub(crate) use runnable;

/// The arrays of a source that only reads them.
pub(crate) fn stored<'a>(context: &Context, name: &str, source: &'a (impl Source + ?Sized)) -> Result<Arrays<'a>> {
    let source = source.describe(context)?;
    let is_stored = source.map.is_none() && source.indirection.is_plain() && source.is_stored();
    ensure!(is_stored, Value, "this call moves stored items, but {name} is mapped, gathered or weighted");
    Ok(source.arrays)
}

/// The shape of some items `T`, whose numbers are in `shape`.
fn without_lanes<T: Item>(shape: &Shape) -> Shape {
    Shape(shape.0[..shape.0.len() - usize::from(T::LANES.is_some())].into())
}

impl Context {
    /// Results whose numbers are in `shape`. On a card they are not set.
    pub(crate) fn allocate_results<T: Item>(&self, shape: &Shape) -> Result<Shaped<T>> {
        let shape = without_lanes::<T>(shape);
        Ok(Shaped { buffer: self.allocate(Layout::dense(&shape.0, 0).count())?, shape })
    }

    /// An array for each member of `out`, which is borrowed for writing. A plain list is seen in `shape`, in C order.
    pub(crate) fn outs<'a, T: Item>(&self, out: Raw<'a>, shape: &Shape) -> Result<Outs<'a>> {
        let (mut out, size) = (RawArray::clone(&*self.admit("out", out)?), size_of::<T::Lane>());
        if rank::<T>(&out) == 1 && out.layout.simplified().is_dense(size) {
            let (wanted, given) = (Layout::dense(&without_lanes::<T>(shape).0, 0).count(), out.layout.0[0].len);
            ensure!(given == wanted, Value, "out must hold {wanted} items, not {given}");
            out.layout = Layout::dense(&shape.0, size);
        }
        // SAFETY: each array is one member of the same items, which are borrowed for writing for as long.
        Ok(arrays_of::<T::Lane>(&out).map(|member| unsafe { ArrayMut::new(member) }).collect())
    }
}

/// The named axes of an array of `T`, or else all but its lanes.
pub(crate) fn axes_of<T: Item>(x: &RawArray, axes: Option<&[isize]>) -> Result<Axes> {
    Axes::new(axes.unwrap_or(&SmallVec::<[_; 4]>::from_iter(0..rank::<T>(x) as isize)), rank::<T>(x))
}
