//! Element types as values.

use std::fmt;

/// The family that an element type belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    Bool,
    Signed,
    Unsigned,
    Float,
    Complex,
}

macro_rules! dtypes {
    ($($variant:ident $name:literal $cpp:literal $kind:ident $size:literal,)*) => {
        /// An element type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType { $($variant),* }

        impl DType {
            pub const ALL: [Self; 16] = [$(Self::$variant),*];

            /// NumPy's name for it.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            /// The kernels' name for it.
            pub const fn cpp(self) -> &'static str {
                match self { $(Self::$variant => concat!("wf::", $cpp)),* }
            }

            pub const fn kind(self) -> Kind {
                match self { $(Self::$variant => Kind::$kind),* }
            }

            pub const fn size(self) -> usize {
                match self { $(Self::$variant => $size),* }
            }
        }
    };
}

dtypes! {
    Bool "bool" "boolean" Bool 1,
    I8 "int8" "i8" Signed 1,
    I16 "int16" "i16" Signed 2,
    I32 "int32" "i32" Signed 4,
    I64 "int64" "i64" Signed 8,
    U8 "uint8" "u8" Unsigned 1,
    U16 "uint16" "u16" Unsigned 2,
    U32 "uint32" "u32" Unsigned 4,
    U64 "uint64" "u64" Unsigned 8,
    F16 "float16" "f16" Float 2,
    BF16 "bfloat16" "bf16" Float 2,
    F32 "float32" "f32" Float 4,
    F64 "float64" "f64" Float 8,
    C32 "complex32" "c32" Complex 4,
    C64 "complex64" "c64" Complex 8,
    C128 "complex128" "c128" Complex 16,
}

impl DType {
    pub const fn align(self) -> usize {
        match self.kind() {
            Kind::Complex => self.size() / 2,
            _ => self.size(),
        }
    }

    pub const fn is_integer(self) -> bool {
        matches!(self.kind(), Kind::Signed | Kind::Unsigned)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
