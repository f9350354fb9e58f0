//! The calls that filter and expand.

use super::call::stored;
use super::sized::{Counted, Describe, WithSize, counted, paired};
use crate::api::array::element::{Index, Item};
use crate::api::array::shaped::Shaped;
use crate::api::array::source::Source;
use crate::api::array::view::{Input, Raw};
use crate::api::context::Context;
use crate::api::segments::Segments;
use crate::base::error::Result;
use crate::erased::{self, Bounded, Compact, Kept, Scalar};

/// Items with lanes are rows, so they cannot be flattened.
fn first_axis_of<T: Item>() -> Option<isize> {
    T::LANES.map(|_| 0)
}

/// Keeps the items whose flags are true, in their order. A flag is true if it is not zero.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (flags, x) = (context.upload(&[true, false, true])?, context.upload(&[5.0f32, 6.0, 7.0])?);
/// assert_eq!(Compress::new(&flags, &x).run(&context)?.to_vec()?, [5.0, 7.0]);
/// let large = Mapped::new(&x, |item| item.gt(5.5))?;
/// assert_eq!(Compress::new(&large, &x).run(&context)?.to_vec()?, [6.0, 7.0]);
/// let table = context.upload(&[1u8, 2, 3, 4, 5, 6])?;
/// assert_eq!(Compress::new(&flags, &table.shaped(&[2, 3])?).axis(1).run(&context)?.to_vec()?, [1, 3, 4, 6]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Compress<'a, F: ?Sized, X: ?Sized> {
    flags: &'a F,
    x: &'a X,
    axis: Option<isize>,
}

impl<'a, F: Source + ?Sized, X: Source + ?Sized> Compress<'a, F, X> {
    /// Filters all of `x`, as one list in C order. The `flags` may be [`Mapped`](crate::Mapped) items, which need no
    /// array.
    pub fn new(flags: &'a F, x: &'a X) -> Self {
        Self { flags, x, axis: first_axis_of::<X::Item>() }
    }

    /// Keeps rows along `axis` instead, with a flag for each.
    pub fn axis(self, axis: isize) -> Self {
        Self { axis: Some(axis), ..self }
    }

    counted!();
}

impl<F: Source + ?Sized, X: Source + ?Sized> Counted for Compress<'_, F, X> {
    type Results = Shaped<X::Item>;
}

impl<F: Source + ?Sized, X: Source + ?Sized> Describe for Compress<'_, F, X> {
    fn with_primitive<T>(
        &self,
        context: &Context,
        _: Scalar,
        run: impl FnOnce(&mut dyn Bounded) -> Result<T>,
    ) -> Result<T> {
        let kept = Kept::Rows { x: stored(context, "x", self.x)?, axis: self.axis };
        run(&mut Compact::new(self.flags.describe(context)?, kept))
    }
}

/// A [`Compress`] along the first axis that also gives the offsets of the segments among the kept rows.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (x, segments) = (context.upload(&[4i32, -9, -2, 7])?, Segments::from_lengths(&context, &[2, 1, 1])?);
/// let positive = Mapped::new(&x, |item| item.gt(0))?;
/// let (kept, offsets) = SegmentCompress::new(&positive, &x, &segments).run(&context)?;
/// assert_eq!((kept.to_vec()?, offsets.to_vec()?), (vec![4, 7], vec![0, 1, 1, 2]));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct SegmentCompress<'a, F: ?Sized, X: ?Sized> {
    flags: &'a F,
    x: &'a X,
    segments: &'a Segments<'a>,
}

impl<'a, F: Source + ?Sized, X: Source + ?Sized> SegmentCompress<'a, F, X> {
    /// Filters the rows of `x`, with one of the `flags` for each. Segments of ranges or of unsorted ids are refused.
    pub fn new(flags: &'a F, x: &'a X, segments: &'a Segments) -> Self {
        Self { flags, x, segments }
    }

    counted!();
}

impl<F: Source + ?Sized, X: Source + ?Sized> Counted for SegmentCompress<'_, F, X> {
    type Results = (Shaped<X::Item>, Shaped<i64>);
}

impl<F: Source + ?Sized, X: Source + ?Sized> Describe for SegmentCompress<'_, F, X> {
    fn with_primitive<T>(
        &self,
        context: &Context,
        _: Scalar,
        run: impl FnOnce(&mut dyn Bounded) -> Result<T>,
    ) -> Result<T> {
        let kept = Kept::segments(stored(context, "x", self.x)?, self.segments.admitted(context)?)?;
        run(&mut Compact::new(self.flags.describe(context)?, kept))
    }
}

/// The positions of the items that are not zero, in C order.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let x = context.upload(&[0.0f32, 2.0, -0.0, f32::NAN])?;
/// assert_eq!(FlatNonzero::new(&x).run(&context)?.to_vec()?, [1, 3]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct FlatNonzero<'a, X: ?Sized>(&'a X);

impl<'a, X: Source + ?Sized> FlatNonzero<'a, X> {
    /// Finds the items of `x` that are not zero. They may be [`Mapped`](crate::Mapped).
    pub fn new(x: &'a X) -> Self {
        Self(x)
    }

    counted!();
}

impl<X: Source + ?Sized> Counted for FlatNonzero<'_, X> {
    type Results = Shaped<i64>;
}

impl<X: Source + ?Sized> Describe for FlatNonzero<'_, X> {
    fn with_primitive<T>(
        &self,
        context: &Context,
        _: Scalar,
        run: impl FnOnce(&mut dyn Bounded) -> Result<T>,
    ) -> Result<T> {
        run(&mut Compact::new(self.0.describe(context)?, Kept::Positions))
    }
}

/// The first item and the length of each run of equal items. Each NaN is a run of its own.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (values, lengths) = RunLengths::new(&context.upload(&[7u8, 7, 3, 7])?).run(&context)?;
/// assert_eq!((values.to_vec()?, lengths.to_vec()?), (vec![7, 3, 7], vec![2, 1, 1]));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct RunLengths<'a, X: ?Sized>(&'a X);

impl<'a, X: Source + ?Sized> RunLengths<'a, X> {
    /// Finds the runs of `x`, which is a list of numbers, tuples or records.
    pub fn new(x: &'a X) -> Self {
        Self(x)
    }

    counted!();
}

impl<X: Source + ?Sized> Counted for RunLengths<'_, X> {
    type Results = (Shaped<X::Item>, Shaped<i64>);
}

impl<X: Source + ?Sized> Describe for RunLengths<'_, X> {
    fn with_primitive<T>(
        &self,
        context: &Context,
        _: Scalar,
        run: impl FnOnce(&mut dyn Bounded) -> Result<T>,
    ) -> Result<T> {
        run(&mut Compact::runs(stored(context, "x", self.0)?, 0)?)
    }
}

/// Puts the rows whose flags are true before the others, and counts them. Both parts keep their order.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let x = context.upload(&[5i32, -6, 7, -8])?;
/// let (parted, count) = PartitionBy::new(&Mapped::new(&x, |item| item.lt(0))?, &x).run(&context)?;
/// assert_eq!((parted.to_vec()?, count.item()?), (vec![-6, -8, 5, 7], 2));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct PartitionBy<'a, F: ?Sized, X: ?Sized> {
    flags: &'a F,
    x: &'a X,
}

impl<'a, F: Source + ?Sized, X: Source + ?Sized> PartitionBy<'a, F, X> {
    /// Partitions the rows along the first axis of `x`, with one of the `flags` for each.
    pub fn new(flags: &'a F, x: &'a X) -> Self {
        Self { flags, x }
    }

    paired!((Shaped<X::Item>, Shaped<i64>));

    fn primitive(&self, context: &Context) -> Result<erased::PartitionBy<'a>> {
        Ok(erased::PartitionBy { flags: self.flags.describe(context)?, x: stored(context, "x", self.x)? })
    }
}

#[derive(Clone, Debug)]
enum Counts<'a> {
    Each(usize),
    Listed(Raw<'a>),
    Segments(&'a Segments<'a>),
}

/// Repeats each item.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let (x, counts) = (context.upload(&[5u8, 6, 7])?, context.upload(&[2, 0, 1])?);
/// assert_eq!(Repeat::new(&x, &counts).run(&context)?.to_vec()?, [5, 5, 7]);
/// assert_eq!(Repeat::new(&x, &counts).unchecked().size(2).run(&context)?.0.to_vec()?, [5, 5]);
/// assert_eq!(Repeat::each(&x, 2).run(&context)?.to_vec()?, [5, 5, 6, 6, 7, 7]);
/// assert_eq!(Repeat::each(&x.shaped(&[1, 3])?, 2).axis(0).run(&context)?.to_vec()?, [5, 6, 7, 5, 6, 7]);
/// let groups = Segments::from_ids(&context, &[2, 0, 2, 1], 3)?;
/// assert_eq!(Repeat::over(&x, &groups).run(&context)?.to_vec()?, [7, 5, 7, 6]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Repeat<'a, X: ?Sized> {
    x: &'a X,
    counts: Counts<'a>,
    axis: Option<isize>,
    checks: bool,
}

impl<'a, X: Source + ?Sized> Repeat<'a, X> {
    /// Repeats each item of `x`, in C order, by its count. Counts that are negative or add up to 2^63 are an error, and
    /// on a GPU that check waits for the stream.
    pub fn new(x: &'a X, counts: &'a (impl Input<Item: Index> + ?Sized)) -> Self {
        Self { counts: Counts::Listed(counts.to_read()), ..Self::each(x, 0) }
    }

    /// Repeats each item `count` times.
    pub fn each(x: &'a X, count: usize) -> Self {
        Self { x, counts: Counts::Each(count), axis: first_axis_of::<X::Item>(), checks: true }
    }

    /// Hands each item of the `segments` its segment's row of `x`. Items before the first offset are padded. Ranges are
    /// refused.
    pub fn over(x: &'a X, segments: &'a Segments) -> Self {
        Self { counts: Counts::Segments(segments), axis: Some(0), ..Self::each(x, 0) }
    }

    /// Repeats the rows along `axis` instead.
    pub fn axis(self, axis: isize) -> Self {
        Self { axis: Some(axis), ..self }
    }

    /// Skips the check of the counts. Bad ones then give unspecified results, but never touch other memory.
    pub fn unchecked(self) -> Self {
        Self { checks: false, ..self }
    }

    counted!();
}

impl<X: Source + ?Sized> Counted for Repeat<'_, X> {
    type Results = Shaped<X::Item>;
}

impl<X: Source + ?Sized> Describe for Repeat<'_, X> {
    fn with_primitive<T>(
        &self,
        context: &Context,
        fill: Scalar,
        run: impl FnOnce(&mut dyn Bounded) -> Result<T>,
    ) -> Result<T> {
        let counts = match self.counts.clone() {
            Counts::Each(count) => erased::Counts::Each(count),
            Counts::Listed(raw) => {
                erased::Counts::Listed { counts: context.admit("counts", raw)?, wants_check: self.checks }
            }
            Counts::Segments(segments) => erased::Counts::Segments { segments: segments.admitted(context)?, fill },
        };
        run(&mut erased::Repeat::new(stored(context, "x", self.x)?, counts, self.axis))
    }
}
