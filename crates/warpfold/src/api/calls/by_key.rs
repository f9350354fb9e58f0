//! The reduction of runs of equal keys.

use super::call::Reduced;
use super::sized::{Counted, Describe, WithSize};
use crate::api::array::buffer::Buffer;
use crate::api::array::element::{Element, Item};
use crate::api::array::shaped::Shaped;
use crate::api::array::source::{Lane, Source};
use crate::api::array::view::Input;
use crate::api::context::Context;
use crate::api::ops::operators::Operator;
use crate::base::error::{Result, ensure};
use crate::base::layout::Layout;
use crate::erased::{self, Bounded, Scalar};

/// The key and the result of each run, as flat lists and with their shapes.
type Runs<K, X, O> = (Buffer<<K as Source>::Item>, Buffer<Reduced<X, O>>);
type ShapedRuns<K, X, O> = (Shaped<<K as Source>::Item>, Shaped<Reduced<X, O>>);

/// A reduction of each run of equal keys.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (days, rain) = (context.upload(&[3u8, 3, 5])?, context.upload(&[1i32, 2, 3, 4, 5, 6])?);
/// let (days, totals) = ReduceByKey::new(&days, &rain.shaped(&[3, 2])?, Sum).run(&context)?;
/// assert_eq!((days.to_vec()?, totals.shape(), totals.to_vec()?), (vec![3, 5], &[2, 2][..], vec![4, 6, 5, 6]));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct ReduceByKey<'a, K: ?Sized, X: ?Sized, O> {
    keys: &'a K,
    x: &'a X,
    op: O,
}

impl<'a, K: Input<Item: Element> + ?Sized, X: Source + ?Sized, O: Operator<Lane<X>>> ReduceByKey<'a, K, X, O> {
    /// Reduces the items of `x` with `op`. There is one of the `keys` for each item of its first axis.
    pub fn new(keys: &'a K, x: &'a X, op: O) -> Self {
        Self { keys, x, op }
    }

    /// Gives the first key and the result of each run. On a GPU this waits for the stream, and manages its own scratch.
    pub fn run(&self, context: &Context) -> Result<ShapedRuns<K, X, O>> {
        self.reducing(context, |primitive| Self::run_bounded(context, primitive))
    }

    /// Cuts or pads the results to `size` runs, so that the call never waits.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let ((days, rain), runs) = ReduceByKey::new(&[3u8, 3, 5], &[1i32, 2, 4], Max).size(3).run(&context)?;
    /// assert_eq!((days.to_vec()?, rain.to_vec()?, runs.item()?), (vec![3, 5, 0], vec![2, 4, 0], 2));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn size(self, size: usize) -> WithSize<Self> {
        WithSize::new(self, size)
    }

    fn reducing<T>(&self, context: &Context, run: impl FnOnce(&mut dyn Bounded) -> Result<T>) -> Result<T> {
        let (keys, source) = (context.admit("keys", self.keys.to_read())?, context.source_of(self.x)?);
        let request = self.op.request()?;
        ensure!(!request.flags.absolute, Value, "absolute is for segment_reduce");
        let compound = request.reduction(&source)?;
        run(&mut erased::ReduceByKey::new(compound.job(source), keys))
    }

    fn run_bounded(context: &Context, primitive: &mut dyn Bounded) -> Result<ShapedRuns<K, X, O>> {
        let mut made: Option<ShapedRuns<K, X, O>> = None;
        let mut place = |outputs: &[erased::Output]| {
            let [of_keys, of_results] = [&outputs[0].shape, &outputs[1].shape];
            let (keys, results) =
                made.insert((context.allocate_results(of_keys)?, context.allocate_results(of_results)?));
            let keys = context.outs::<K::Item>(keys.buffer.raw_mut(), of_keys)?;
            let results = context.outs::<Reduced<X, O>>(results.buffer.raw_mut(), of_results)?;
            // SAFETY: `made` keeps the buffers until this is called again, when their arrays are of no more use.
            Ok(keys
                .arrays
                .iter()
                .chain(&results.arrays)
                .map(|it| unsafe { erased::ArrayMut::new(erased::RawArray::clone(it)) })
                .collect())
        };
        let runs = context.on_queue(|queue| erased::Checked::new(queue, primitive)?.run_bounded(false, &mut place))?;
        let (keys, results) = made.expect("a bounded primitive places its outputs");
        Ok((first_rows(keys, runs), first_rows(results, runs)))
    }
}

impl<K: Input<Item: Element> + ?Sized, X: Source + ?Sized, O: Operator<Lane<X>>> Counted for ReduceByKey<'_, K, X, O> {
    type Results = ShapedRuns<K, X, O>;
}

impl<K: Input<Item: Element> + ?Sized, X: Source + ?Sized, O: Operator<Lane<X>>> Describe for ReduceByKey<'_, K, X, O> {
    fn with_primitive<T>(
        &self,
        context: &Context,
        _: Scalar,
        run: impl FnOnce(&mut dyn Bounded) -> Result<T>,
    ) -> Result<T> {
        self.reducing(context, run)
    }
}

fn first_rows<T: Item>(mut results: Shaped<T>, rows: usize) -> Shaped<T> {
    results.shape.0[0] = rows;
    results.buffer.truncate(Layout::dense(&results.shape.0, 0).count());
    results
}

impl Context {
    /// Reduces each run of equal keys, of which there is one for each item of the first axis of `x`. It gives the first
    /// key of each run, and the results in C order. On a GPU this waits for the stream.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let (days, rain) = (context.upload(&[3u8, 3, 5, 3])?, context.upload(&[1.5f32, 2.0, 0.5, 4.0])?);
    /// let (days, totals) = context.reduce_by_key(&days, &rain, Sum)?;
    /// assert_eq!((days.to_vec()?, totals.to_vec()?), (vec![3, 5, 3], vec![3.5, 0.5, 4.0]));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn reduce_by_key<K: Input<Item: Element> + ?Sized, X: Source + ?Sized, O: Operator<Lane<X>>>(
        &self,
        keys: &K,
        x: &X,
        op: O,
    ) -> Result<Runs<K, X, O>> {
        ReduceByKey::new(keys, x, op).run(self).map(|(keys, results)| (keys.buffer, results.buffer))
    }
}
