//! Tables of functions from a library that is loaded at run time.

/// Declares a struct of function pointers, each returning a status, and `bind`, which finds them by their symbols.
macro_rules! function_table {
    ($Table:ident { $($field:ident = $symbol:literal ($($parameter:ty),*) $(-> $returned:ty)?;)* }) => {
        pub struct $Table {
            $(pub $field: unsafe extern "C" fn($($parameter),*) -> function_table!(@or_status $($returned)?),)*
        }

        impl $Table {
            /// Keeps the library loaded for good. An error is the missing symbol.
            ///
            /// # Safety
            ///
            /// The library's functions must have the signatures declared for them.
            unsafe fn bind(library: libloading::Library) -> std::result::Result<Self, &'static str> {
                // SAFETY: the caller vouches for the signatures, and the library is never unloaded.
                let table = unsafe { Self { $($field: *library.get($symbol).map_err(|_| $symbol)?,)* } };
                std::mem::forget(library);
                Ok(table)
            }
        }
    };
    (@or_status) => { std::ffi::c_int };
    (@or_status $returned:ty) => { $returned };
}

pub(super) use function_table;

/// Why a library did not load, in the loader's own words.
pub fn loader_message(cause: &libloading::Error) -> String {
    std::error::Error::source(cause).map_or_else(|| cause.to_string(), ToString::to_string)
}
