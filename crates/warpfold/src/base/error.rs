//! The one error type.

use std::fmt;

/// The result of a fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::Cpu)?;
/// let error = Segments::from_offsets(&context, &[0, 5, 2]).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Value);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An element type that the call cannot take.
    Type,
    /// A bad value or shape, or arrays on different devices.
    Value,
    /// An axis that the array does not have.
    Axis,
    /// An allocation failed.
    Memory,
    /// A missing driver or compiler, or a failed launch.
    Device,
}

/// A failed call. Its message names the cause. Unless the device itself failed, nothing was written.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::Cpu)?;
/// let error = Segments::from_offsets(&context, &[0, 5, 2]).unwrap_err();
/// assert_eq!(error.to_string(), "offsets must not decrease, but offsets[2] is 2 and offsets[1] is 5");
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    #[doc(hidden)]
    #[cold]
    pub fn new(kind: ErrorKind, message: String) -> Self {
        Self { kind, message }
    }

    /// What kind of thing went wrong.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let error = Segments::from_offsets(&context, &[2, 0]).unwrap_err();
    /// assert_eq!(error.kind(), ErrorKind::Value);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// An [`Error`] of the named kind, with a formatted message.
macro_rules! error {
    ($kind:ident, $($message:tt)*) => {
        $crate::base::error::Error::new($crate::base::error::ErrorKind::$kind, format!($($message)*))
    };
}

/// Returns an [`Error`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)*) => {
        if !$condition {
            return Err($crate::base::error::error!($($error)*));
        }
    };
}

pub(crate) use {ensure, error};

/// An empty vector with room for `count` values, or an error where `Vec` would abort.
pub fn reserved<T>(count: usize) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    let bytes = count.saturating_mul(size_of::<T>());
    vector.try_reserve_exact(count).map_err(|_| error!(Memory, "cannot allocate {bytes} bytes on the cpu"))?;
    Ok(vector)
}

/// `count` copies of `value`, or an error where `vec!` would abort.
pub fn filled<T: Clone>(count: usize, value: T) -> Result<Vec<T>> {
    let mut vector = reserved(count)?;
    vector.resize(count, value);
    Ok(vector)
}
