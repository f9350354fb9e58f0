//! The sorts.

use std::marker::PhantomData;

use super::call::{Action, Into, runnable, stored};
use crate::api::array::element::Item;
use crate::api::array::shaped::Shaped;
use crate::api::array::source::Source;
use crate::api::array::view::Output;
use crate::api::context::Context;
use crate::api::segments::Segments;
use crate::base::array::Arrays;
use crate::base::error::{Result, ensure};
use crate::erased::{self, Sorted};

/// The sorted keys of source `K`, and the values of source `V`.
type Pairs<K, V> = (Shaped<<K as Source>::Item>, Shaped<<V as Source>::Item>);

#[derive(Clone, Copy, Debug, Default)]
enum Within<'a> {
    #[default]
    All,
    Axis(isize),
    Segments(&'a Segments<'a>),
}

/// The options of every sort.
#[derive(Clone, Copy, Debug, Default)]
struct Order<'a> {
    within: Within<'a>,
    descending: bool,
}

impl<'a> Order<'a> {
    /// The default, for keys of type `K`.
    fn of<K: Item>() -> Self {
        const { assert!(K::LANES.is_none(), "a key is a number, a tuple or a record: sort arrays along an axis") };
        Self::default()
    }

    fn sort(
        self,
        context: &Context,
        name: &'static str,
        keys: Arrays<'a>,
        gives: Sorted<'a>,
    ) -> Result<erased::Sort<'a>> {
        let within = match self.within {
            Within::All => erased::Within::Flat,
            Within::Axis(axis) => erased::Within::Axis(axis),
            Within::Segments(segments) => erased::Within::segments(segments.admitted(context)?)?,
        };
        Ok(erased::Sort { keys, times: 0, within, descending: self.descending, gives, name })
    }
}

/// The methods that set a sort's `order`.
macro_rules! ordered {
    () => {
        /// Sorts each line along `axis` instead, which counts from the last if it is negative.
        pub fn axis(self, axis: isize) -> Self {
            Self { order: Order { within: Within::Axis(axis), ..self.order }, ..self }
        }

        /// Sorts each segment of a list instead. Items in no segment stay where they are. Ranges and unsorted ids are
        /// refused.
        pub fn segments(self, segments: &'a Segments) -> Self {
            Self { order: Order { within: Within::Segments(segments), ..self.order }, ..self }
        }

        /// Puts the greatest first. NaN is still last, and ties still keep their order.
        pub fn descending(self) -> Self {
            Self { order: Order { descending: true, ..self.order }, ..self }
        }
    };
}

/// A sort. NaN comes last, complex numbers go by their real parts first, and tuples and records by their first members.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (x, segments) = (context.upload(&[4i32, 9, 2, 7])?, Segments::from_lengths(&context, &[3, 1])?);
/// assert_eq!(Sort::new(&x).run(&context)?.to_vec()?, [2, 4, 7, 9]);
/// assert_eq!(Sort::new(&x).segments(&segments).descending().run(&context)?.to_vec()?, [9, 4, 2, 7]);
/// assert_eq!(Sort::new(&x.shaped(&[2, 2])?).axis(0).run(&context)?.to_vec()?, [2, 7, 4, 9]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Sort<'a, X: ?Sized> {
    x: &'a X,
    order: Order<'a>,
}

impl<'a, X: Source + ?Sized> Sort<'a, X> {
    /// Sorts all of `x` into one list.
    pub fn new(x: &'a X) -> Self {
        Self { x, order: Order::of::<X::Item>() }
    }

    ordered!();
    runnable!(X::Item);

    fn perform<A: Action>(&self, context: &Context, action: A) -> Result<A::Done> {
        let keys = stored(context, "x", self.x)?;
        action.apply(context, &mut self.order.sort(context, "x", keys, Sorted::Items(Vec::new()))?)
    }
}

/// The indices that put keys in the order of a [`Sort`]. Keys that tie keep their own order.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (days, rain) = (context.upload(&[1u8, 0, 1])?, context.upload(&[5.0f32, 9.0, 2.0])?);
/// assert_eq!(ArgSort::new(&days).descending().run(&context)?.to_vec()?, [0, 2, 1]);
/// assert_eq!(ArgSort::new(&(&days, &rain)).run(&context)?.to_vec()?, [1, 2, 0]);
/// let segments = Segments::from_lengths(&context, &[1, 2])?;
/// assert_eq!(ArgSort::new(&rain).segments(&segments).run(&context)?.to_vec()?, [0, 1, 0]);
/// assert_eq!(ArgSort::new(&rain).segments(&segments).absolute().run(&context)?.to_vec()?, [0, 2, 1]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct ArgSort<'a, K: ?Sized> {
    keys: &'a K,
    order: Order<'a>,
    absolute: bool,
}

impl<'a, K: Source + ?Sized> ArgSort<'a, K> {
    /// Orders all of `keys`, as one list in C order.
    pub fn new(keys: &'a K) -> Self {
        Self { keys, order: Order::of::<K::Item>(), absolute: false }
    }

    ordered!();

    /// Counts indices from the start of the keys in C order, and not from that of their segment. An item in no segment
    /// then gives its own index, and not -1.
    pub fn absolute(self) -> Self {
        Self { absolute: true, ..self }
    }

    runnable!(i64);

    fn perform<A: Action>(&self, context: &Context, action: A) -> Result<A::Done> {
        let is_axis = matches!(self.order.within, Within::Axis(_));
        ensure!(!(self.absolute && is_axis), Value, "absolute is for segments: along an axis, indices count along it");
        let (keys, gives) = (stored(context, "keys", self.keys)?, Sorted::Indices { absolute: self.absolute });
        action.apply(context, &mut self.order.sort(context, "keys", keys, gives)?)
    }
}

/// A [`Sort`] that moves a value with each key. Keys that tie keep their own order.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (cells, points) = (context.upload(&[2u32, 0, 2])?, context.upload(&[[1.0f32, 1.5], [2.0, 2.5], [3.0, 3.5]])?);
/// let call = SortByKey::new(&cells, &points);
/// let (mut cells, mut points) = call.run(&context).map(|it| (it.0.into_buffer(), it.1.into_buffer()))?;
/// assert_eq!((cells.to_vec()?, points.to_vec()?), (vec![0, 2, 2], vec![[2.0, 2.5], [1.0, 1.5], [3.0, 3.5]]));
/// call.descending().run_into(&context, (&mut cells, &mut points))?;
/// assert_eq!(points.to_vec()?, [[1.0, 1.5], [3.0, 3.5], [2.0, 2.5]]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct SortByKey<'a, K: ?Sized, V: ?Sized> {
    keys: &'a K,
    values: &'a V,
    order: Order<'a>,
}

impl<'a, K: Source + ?Sized, V: Source + ?Sized> SortByKey<'a, K, V> {
    /// Sorts all of `keys` into one list. The `values` have their shape, or beside a list of keys any more axes.
    pub fn new(keys: &'a K, values: &'a V) -> Self {
        Self { keys, values, order: Order::of::<K::Item>() }
    }

    ordered!();

    /// Runs the call on `context`, and gives the sorted keys and their values. On a GPU it is only queued.
    pub fn run(&self, context: &Context) -> Result<Pairs<K, V>> {
        context.run_to_results(&mut self.primitive(context)?)
    }

    /// Runs the call into `keys` and `values`, which have the results' shapes or hold them in C order.
    pub fn run_into(
        &self,
        context: &Context,
        (keys, values): (&mut (impl Output<Item = K::Item> + ?Sized), &mut (impl Output<Item = V::Item> + ?Sized)),
    ) -> Result<()> {
        context.run_to::<Pairs<K, V>>(&mut self.primitive(context)?, (keys, values))
    }

    /// Gives the bytes of scratch that the call needs. [`Context::with_scratch`] has an example.
    pub fn scratch_size(&self, context: &Context) -> Result<usize> {
        super::call::ScratchSize.apply(context, &mut self.primitive(context)?)
    }

    fn primitive(&self, context: &Context) -> Result<erased::Sort<'a>> {
        let values = Sorted::Items(stored(context, "values", self.values)?.to_vec());
        self.order.sort(context, "keys", stored(context, "keys", self.keys)?, values)
    }
}

impl Context {
    /// Has each line along the last axis of `x` replaced by its [`Sort`]. It returns the context, so calls chain.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let mut x = context.upload(&[3i32, 1, 2])?;
    /// context.sort_in_place(&mut x)?;
    /// assert_eq!(x.to_vec()?, [1, 2, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn sort_in_place<X: Output + ?Sized>(&self, x: &mut X) -> Result<&Self> {
        let (x, order) = (x.to_write(), Order { within: Within::Axis(-1), ..Order::of::<X::Item>() });
        let keys = self.source_at::<X::Item>(x.clone())?.arrays;
        let mut sort = order.sort(self, "x", keys, Sorted::Items(Vec::new()))?;
        Into::<X::Item>(x, PhantomData).apply(self, &mut sort).map(|()| self)
    }
}
