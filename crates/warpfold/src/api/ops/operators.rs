//! The built-in operators as types, and their options.

use std::marker::PhantomData;

use super::request::{Options, Request};
use crate::api::array::element::Element;
use crate::api::array::record::{Record, for_tuples};
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::ops::builtin::{Builtin, BuiltinCall, Gives, Widening, registry};

/// What a call can reduce or scan items of type `T` with: a built-in operator such as [`Sum`], [`Max`] or [`Mean`], alone
/// or [`With`] options; a [`Custom`](crate::Custom) one; or a tuple of up to eight of those, which reads the items once.
///
/// ```
/// # use warpfold::*;
/// fn reduce<O: Operator<f32>>(items: &[f32], op: O) -> Result<O::Output> {
///     Context::new(Device::Cpu)?.reduce(items, op)?.item()
/// }
/// assert_eq!((reduce(&[2.0, 5.0], Max)?, reduce(&[2.0, 5.0], ArgMax)?), (5.0, 1));
/// assert_eq!(reduce(&[2.0, 5.0], (Min, Mean, Count))?, (2.0, 3.5, 2));
/// # Ok::<(), Error>(())
/// ```
pub trait Operator<T: Record> {
    /// The type of its results.
    type Output: Record;

    #[doc(hidden)]
    const SCANS: bool = true;

    #[doc(hidden)]
    fn request(&self) -> Result<Request>;
}

impl<T: Record, O: Operator<T>> Operator<T> for &O {
    type Output = O::Output;
    const SCANS: bool = O::SCANS;

    fn request(&self) -> Result<Request> {
        O::request(self)
    }
}

macro_rules! fused {
    ($First:ident $first:tt, $($Other:ident $other:tt),*) => {
        impl<T: Record, $First: Operator<T>, $($Other: Operator<T>),*> Operator<T> for ($First, $($Other),*) {
            type Output = ($First::Output, $($Other::Output),*);
            const SCANS: bool = $First::SCANS $(&& $Other::SCANS)*;

            fn request(&self) -> Result<Request> {
                self.0.request()$(?.and(self.$other.request()?))*
            }
        }
    };
}
for_tuples!(fused);

/// A built-in operator, before any option. Only this crate implements it.
pub trait Named {
    /// The result for items `T`.
    type Widened<T: Element>: Element;
    /// The result for items that were cast to `T`.
    type Exact<T: Element>: Element;
    #[doc(hidden)]
    const BUILTIN: Builtin;
    #[doc(hidden)]
    const SCANS: bool;
}

/// Says whether items are cast before they are reduced: [`Uncast`], or the [`Element`] that they are cast to.
pub trait Casting {
    /// What operator `O` then gives for items `T`.
    type Result<O: Named, T: Element>: Element;
    #[doc(hidden)]
    const DTYPE: Option<DType>;
}

/// Items that are reduced as they are.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Uncast;

impl Casting for Uncast {
    const DTYPE: Option<DType> = None;
    type Result<O: Named, T: Element> = O::Widened<T>;
}

impl<D: Element> Casting for D {
    const DTYPE: Option<DType> = Some(D::DTYPE);
    type Result<O: Named, T: Element> = O::Exact<D>;
}

/// Operator `O` with options. `R` is the type of its results, and `D` the type that items are cast to, if any.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::Cpu)?;
/// let (items, segments) = ([200u8, 100, 7], Segments::from_offsets(&context, &[0, 2, 2, 3])?);
/// let sums = |op| context.segment_reduce(&items, &segments, op)?.to_vec();
/// assert_eq!(sums(Sum.initial(1))?, [301, 1, 8]);
/// assert_eq!(sums(Sum.initial(1).empty(99))?, [301, 99, 8]);
/// assert_eq!(context.segment_reduce(&items, &segments, Sum.dtype::<u8>())?.to_vec()?, [44, 0, 7]);
/// assert_eq!(context.segment_reduce(&items, &segments, ArgMax.absolute())?.to_vec()?, [0, -1, 2]);
/// assert_eq!(context.scan(&items, Sum.exclusive())?.to_vec()?, [0, 200, 300]);
/// assert_eq!(context.scan(&items, Sum.reverse())?.to_vec()?, [307, 107, 7]);
/// assert_eq!(context.reduce(&[1.0f64, 3.0], Var.ddof(1))?.item()?, 2.0);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct With<O, R, D = Uncast>(Options<R>, PhantomData<(O, D)>);

impl<O, R, D> With<O, R, D> {
    /// Gives an empty segment this result.
    pub fn empty(self, value: R) -> Self {
        Self(Options { empty: Some(value), ..self.0 }, PhantomData)
    }

    /// Skips NaN items. Positions still count them, and in a scan they repeat the running result.
    ///
    /// **If all are skipped, the result is that of an empty segment**, which is -inf for [`Max`] and -1 for [`ArgMax`].
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// assert_eq!(context.reduce(&[1.0, f64::NAN, 4.0], Mean.skipna())?.item()?, 2.5);
    /// assert_eq!(context.reduce(&[f64::NAN], Max.skipna())?.item()?, f64::NEG_INFINITY);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn skipna(mut self) -> Self {
        self.0.flags.skipna = true;
        self
    }
}

impl<O, R> With<O, R> {
    /// Casts each item to `D` first, and widens nothing.
    pub fn dtype<D: Element>(self) -> With<O, R, D> {
        With(self.0, PhantomData)
    }
}

impl<T: Element, O: Named, R: Element, D: Casting<Result<O, T> = R>> Operator<T> for With<O, R, D> {
    type Output = R;
    const SCANS: bool = O::SCANS;

    fn request(&self) -> Result<Request> {
        let widening = if D::DTYPE.is_some() { Widening::None } else { Widening::NumPy };
        let call = BuiltinCall { builtin: O::BUILTIN, ddof: self.0.ddof };
        Ok(self.0.request(call.operator(D::DTYPE.unwrap_or(T::DTYPE), widening)?, D::DTYPE))
    }
}

/// The result type of an operator that `Gives` this, for items `$T` that are `widened` or `cast`.
macro_rules! result {
    (Total, $T:ident, widened) => {
        $T::Total
    };
    (Inexact, $T:ident, $how:ident) => {
        $T::Inexact
    };
    (Real, $T:ident, $how:ident) => {
        $T::Real
    };
    (Position, $T:ident, $how:ident) => {
        i64
    };
    (Count, $T:ident, $how:ident) => {
        i64
    };
    (Truth, $T:ident, $how:ident) => {
        bool
    };
    ($gives:ident, $T:ident, $how:ident) => {
        $T
    };
}

/// Gives an operator the methods of one option of the registry, alone and after other options.
macro_rules! option {
    (initial, $Name:ident) => {
        option!(@method $Name,
            /// Has `value` take part once in every result: on the left, but in a reverse scan on the right.
            initial(value: R), |options| options.initial = Some(value));
    };
    (scan, $Name:ident) => {
        option!(@method $Name,
            /// Has a scan leave each item out of its own result. It then starts with `initial`, or the identity.
            exclusive(), |options| options.flags.scan.exclusive = true);
        option!(@method $Name,
            /// Has a scan give each item the result of the items from it to the end.
            reverse(), |options| options.flags.scan.reverse = true);
    };
    (ddof, $Name:ident) => {
        option!(@method $Name,
            /// Divides by the count less `ddof`, and gives NaN if that is not positive. With 1 the variance is unbiased.
            ddof(ddof: impl Into<f64>), |options| options.ddof = ddof.into());
    };
    (absolute, $Name:ident) => {
        impl $Name {
            /// Counts from the first item passed, not from the start of each segment. [`With`] has an example.
            pub fn absolute(self) -> With<Self, i64> {
                Self::plain().absolute()
            }
        }

        impl<R, D> With<$Name, R, D> {
            /// Counts from the first item passed, not from the start of each segment.
            pub fn absolute(mut self) -> Self {
                self.0.flags.absolute = true;
                self
            }
        }
    };
    (@method $Name:ident, $(#[$doc:meta])* $method:ident($($argument:ident: $Type:ty)?), |$options:ident| $set:expr) => {
        impl $Name {
            $(#[$doc])*
            /// [`With`] has an example.
            pub fn $method<R>(self $(, $argument: $Type)?) -> With<Self, R> {
                Self::plain().$method($($argument)?)
            }
        }

        impl<R, D> With<$Name, R, D> {
            $(#[$doc])*
            pub fn $method(mut self $(, $argument: $Type)?) -> Self {
                let $options = &mut self.0;
                $set;
                self
            }
        }
    };
}

/// Makes a unit struct of each row of the registry.
macro_rules! operators {
    ($($(#[$doc:meta])* $Name:ident, $name:literal, $id:literal, $gives:ident, [$($option:ident)*], $form:expr,
        $items:literal => $result:literal;)*) => {
        /// The built-in operators, all of which the crate's root exports.
        pub mod builtin {$(
            $(#[$doc])*
            ///
            /// ```
            /// # use warpfold::*;
            /// let context = Context::new(Device::Cpu)?;
            #[doc = concat!("assert_eq!(context.reduce(&", $items, ", ", stringify!($Name), ")?.item()?, ", $result, ");")]
            /// # Ok::<(), Error>(())
            /// ```
            #[derive(Clone, Copy, Debug, Default)]
            pub struct $Name;
        )*}
        use builtin::*;
    $(
        impl Named for $Name {
            type Widened<T: Element> = result!($gives, T, widened);
            type Exact<T: Element> = result!($gives, T, cast);
            const BUILTIN: Builtin = Builtin::$Name;
            const SCANS: bool = !matches!(Gives::$gives, Gives::Position);
        }

        impl<T: Element> Operator<T> for $Name {
            type Output = result!($gives, T, widened);
            const SCANS: bool = <Self as Named>::SCANS;

            fn request(&self) -> Result<Request> {
                Operator::<T>::request(&Self::plain::<result!($gives, T, widened)>())
            }
        }

        impl $Name {
            fn plain<R>() -> With<Self, R> {
                With(Options::NONE, PhantomData)
            }

            /// Gives an empty segment this result. [`With`] has an example.
            pub fn empty<R>(self, value: R) -> With<Self, R> {
                Self::plain().empty(value)
            }

            /// Skips NaN items. If all are skipped, the result is that of an empty segment: see [`With::skipna`].
            pub fn skipna<R>(self) -> With<Self, R> {
                Self::plain().skipna()
            }

            /// Casts each item to `T` first, and widens nothing. [`With`] has an example.
            pub fn dtype<T: Element>(self) -> With<Self, result!($gives, T, cast), T> {
                Self::plain().dtype()
            }
        }

        $(option!($option, $Name);)*
    )*};
}
registry!(operators);
