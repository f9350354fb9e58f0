//! A user's own operator.

use super::operators::Operator;
use super::request::{Options, Request};
use crate::api::array::record::{Record, dtypes_of, scalars_of};
use crate::api::trace::tracing::trace;
use crate::base::error::Result;
use crate::erased;
use crate::expression::tracer::Tracer;
use crate::ops::custom::custom_operator;

/// Your own operator over items of type `T`, for every primitive and device. Pass it by reference.
///
/// `combine` must be associative, and `identity` must leave every item as it is. The closure runs once, on
/// [`Traced`](crate::Traced) values. Halves are rounded only at the end, so within it they are worked out as `f32`.
///
/// ```
/// # use warpfold::*;
/// // Each pair is the map y -> a y + b, and these are applied one after another.
/// let affine = Custom::new((1.0f32, 0.0f32), |(a, b), (c, d)| (a * c, c * b + d))?;
/// let context = Context::new(Device::best())?;
/// let (decays, inputs) = (context.upload(&[0.5f32; 3])?, context.upload(&[8.0f32, 0.0, 1.0])?);
/// assert_eq!(context.scan(&(&decays, &inputs), &affine)?.to_vec()?, [(0.5, 8.0), (0.25, 4.0), (0.125, 3.0)]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Custom<T> {
    operator: erased::Operator,
    options: Options<T>,
}

impl<T: Record> Custom<T> {
    /// An operator that is given its operands in order.
    #[track_caller]
    pub fn new(identity: T, combine: impl FnOnce(T::Traced, T::Traced) -> T::Traced) -> Result<Self> {
        Self::traced(identity, combine, false)
    }

    /// An operator whose operands may be swapped, which is faster.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let xor = Custom::commutative(0u8, |a, b| a ^ b)?;
    /// assert_eq!(context.reduce(&[6u8, 3, 6], &xor)?.item()?, 3);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn commutative(identity: T, combine: impl FnOnce(T::Traced, T::Traced) -> T::Traced) -> Result<Self> {
        Self::traced(identity, combine, true)
    }

    #[track_caller]
    fn traced(identity: T, combine: impl FnOnce(T::Traced, T::Traced) -> T::Traced, commutes: bool) -> Result<Self> {
        let members = dtypes_of::<T>();
        let operator = trace(
            "operator",
            Tracer::for_operator(&members),
            |(left, right)| combine(left, right),
            |tracer, combined| custom_operator(&members, tracer, combined, &scalars_of(identity), commutes),
        )?;
        Ok(Self { operator, options: Options::NONE })
    }

    fn with(&self, change: impl FnOnce(&mut Options<T>)) -> Self {
        let mut changed = self.clone();
        change(&mut changed.options);
        changed
    }

    /// Has `value` take part once in every result: on the left, but in a reverse scan on the right.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let xor = Custom::commutative(0u8, |a, b| a ^ b)?;
    /// assert_eq!(context.reduce(&[1u8, 2], &xor.initial(8))?.item()?, 11);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn initial(&self, value: T) -> Self {
        self.with(|options| options.initial = Some(value))
    }

    /// Gives an empty segment this result.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let xor = Custom::commutative(0u8, |a, b| a ^ b)?;
    /// let segments = Segments::from_lengths(&context, &[0, 2])?;
    /// assert_eq!(context.segment_reduce(&[1u8, 2], &segments, &xor.empty(255))?.to_vec()?, [255, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn empty(&self, value: T) -> Self {
        self.with(|options| options.empty = Some(value))
    }

    /// Skips each item in which any number is NaN. If all are skipped, the result is that of an empty segment.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let norm = Custom::commutative(0.0f64, |a, b| a.hypot(b))?;
    /// assert_eq!(context.reduce(&[3.0, f64::NAN, 4.0], &norm.skipna())?.item()?, 5.0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn skipna(&self) -> Self {
        self.with(|options| options.flags.skipna = true)
    }

    /// Has a scan leave each item out of its own result. It then starts with `initial`, or the identity.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let xor = Custom::commutative(0u8, |a, b| a ^ b)?;
    /// assert_eq!(context.scan(&[1u8, 2, 4], &xor.exclusive())?.to_vec()?, [0, 1, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn exclusive(&self) -> Self {
        self.with(|options| options.flags.scan.exclusive = true)
    }

    /// Has a scan give each item the result of the items from it to the end.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let xor = Custom::commutative(0u8, |a, b| a ^ b)?;
    /// assert_eq!(context.scan(&[1u8, 2, 4], &xor.reverse())?.to_vec()?, [7, 6, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn reverse(&self) -> Self {
        self.with(|options| options.flags.scan.reverse = true)
    }
}

impl<T: Record> Operator<T> for Custom<T> {
    type Output = T;

    fn request(&self) -> Result<Request> {
        Ok(self.options.request(self.operator.clone(), None))
    }
}
