//! Turns a key's bits into its *code*: an unsigned number of the same size, which sorts as the key does (Herf, "Radix
//! Tricks", 2001). `sort/coding.cuh` holds the same rules. For f16, rising:
//!
//! ```text
//! key    -inf   -1.0   -0.0   +0.0   +1.0   +inf   NaN    -NaN
//! code   0000   4000   7c00   7c01   b801   f801   fa01   fe00
//! ```

use crate::base::dtype::{DType, Kind};

/// `KeyKind` in `sort/coding.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    Integer,
    /// Any byte but zero is true.
    Bool,
    Float,
    /// NumPy's datetimes and timedeltas: an i64, whose least value is NaT and comes last.
    Time,
}

/// The order of keys of one real type.
#[derive(Clone, Copy, Debug)]
pub struct Coding {
    pub kind: KeyKind,
    /// The highest bit of a key.
    pub sign: u64,
    /// The bits that are inverted first: for a signed type, and for a descending order.
    pub flip: u64,
    /// The bits of a float's infinity.
    pub infinity: u64,
}

impl Coding {
    /// The parts of a complex type are coded as its real type is.
    pub fn new(dtype: DType, is_time: bool, descending: bool) -> Self {
        let (sign, leaf) = (1u64 << (8 * dtype.align() - 1), dtype.leaf());
        let reversal = |bits| if descending { bits } else { 0 };
        let (kind, flip) = match dtype.kind() {
            _ if is_time => (KeyKind::Time, reversal(!0)),
            Kind::Bool => (KeyKind::Bool, reversal(0xff)),
            Kind::Unsigned => (KeyKind::Integer, reversal(sign | (sign - 1))),
            Kind::Signed => (KeyKind::Integer, sign ^ reversal(sign | (sign - 1))),
            Kind::Float | Kind::Complex => (KeyKind::Float, reversal(sign)),
        };
        let fraction = match leaf {
            DType::BF16 => 7,
            DType::F16 => 10,
            DType::F32 => 23,
            _ => 52,
        };
        Self { kind, sign, flip, infinity: (sign - 1) >> fraction << fraction }
    }

    /// Every bit of a key.
    pub fn all(self) -> u64 {
        self.sign | (self.sign - 1)
    }

    pub fn is_nan(self, bits: u64) -> bool {
        bits & (self.sign - 1) > self.infinity
    }

    /// If `merges_ties`, keys that tie have one code. Else each has its own, so the sorted bits are the same whatever
    /// the method, stable or not.
    #[inline(always)]
    pub fn code(self, bits: u64, merges_ties: bool) -> u64 {
        let Self { sign, flip, infinity, .. } = self;
        match self.kind {
            KeyKind::Bool if merges_ties => u64::from(bits != 0) ^ flip,
            KeyKind::Integer | KeyKind::Bool => bits ^ flip,
            // Negation keeps NaT as it is, and the subtraction wraps it round to the top.
            KeyKind::Time => ((bits ^ flip).wrapping_sub(flip) ^ sign).wrapping_sub(1),
            KeyKind::Float if merges_ties && self.is_nan(bits) => self.all(),
            KeyKind::Float => {
                let bits = if merges_ties && bits & (sign - 1) == 0 { 0 } else { bits ^ flip };
                let ordered = bits ^ if bits & sign == 0 { sign } else { self.all() };
                // The negative NaNs come first, and wrap round to the top.
                ordered.wrapping_sub(sign - 1 - infinity) & self.all()
            }
        }
    }

    /// The bits of the key that has this code, if ties were not merged.
    #[inline(always)]
    pub fn key(self, code: u64) -> u64 {
        let Self { sign, flip, infinity, .. } = self;
        match self.kind {
            KeyKind::Integer | KeyKind::Bool => code ^ flip,
            KeyKind::Time => (code.wrapping_add(1) ^ sign).wrapping_add(flip) ^ flip,
            KeyKind::Float => {
                let ordered = code.wrapping_add(sign - 1 - infinity) & self.all();
                ordered ^ flip ^ if ordered & sign == 0 { self.all() } else { sign }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_holds() {
        let keys = [0xfc00, 0xbc00, 0x8000, 0, 0x3c00, 0x7c00, 0x7e00, 0xfe00];
        let codes = keys.map(|bits| Coding::new(DType::F16, false, false).code(bits, false));
        assert_eq!(codes, [0, 0x4000, 0x7c00, 0x7c01, 0xb801, 0xf801, 0xfa01, 0xfe00]);
    }
}
