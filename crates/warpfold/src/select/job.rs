//! The one form that a back end sees: a selection from the segments of one dense list. `select/job.cuh` holds the same
//! rules for the GPU.

use std::str::FromStr;

use crate::base::array::Array;
use crate::base::error::{Error, Result, error};
use crate::sort::coding::{Coding, KeyKind};

/// How a quantile is found where it lies between two items, as in NumPy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    Linear,
    Lower,
    Higher,
    Midpoint,
    Nearest,
}

impl Method {
    pub const ALL: [Self; 5] = [Self::Linear, Self::Lower, Self::Higher, Self::Midpoint, Self::Nearest];
    const NAMES: [&str; 5] = ["linear", "lower", "higher", "midpoint", "nearest"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// Whether its result is always one of the items.
    pub fn keeps_type(self) -> bool {
        !matches!(self, Self::Linear | Self::Midpoint)
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|method| method.name() == name);
        found.ok_or_else(|| error!(Value, "there is no method {name:?}: choose from {}", Self::NAMES.join(", ")))
    }
}

/// The ranks of the two items that decide a quantile, which are equal or neighbours, and the upper one's share.
#[derive(Clone, Copy)]
pub struct Ranks {
    pub lower: usize,
    pub upper: usize,
    pub share: f64,
}

/// What is particular to a call's quantiles.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub method: Method,
    pub skips_nan: bool,
}

impl Rule {
    /// There are none if the result is NaN.
    #[inline]
    pub(super) fn ranks(self, q: f64, len: usize, nans: usize) -> Option<Ranks> {
        let last = len.checked_sub(nans + 1).filter(|_| nans == 0 || self.skips_nan)?;
        let position = q * last as f64;
        let (lower, only) = (position as usize, |rank| Ranks { lower: rank, upper: rank, share: 0.0 });
        let share = position - lower as f64;
        Some(match self.method {
            _ if share == 0.0 => only(lower),
            Method::Lower => only(lower),
            Method::Higher => only(lower + 1),
            Method::Nearest => only(position.round_ties_even() as usize),
            Method::Linear => Ranks { lower, upper: lower + 1, share },
            Method::Midpoint => Ranks { lower, upper: lower + 1, share: 0.5 },
        })
    }

    /// NumPy's formulas, but for a sum or a difference that is not finite.
    #[inline]
    pub(super) fn between(self, lower: f64, upper: f64, share: f64) -> f64 {
        let apart = upper - lower;
        if lower == upper {
            lower
        } else if self.method == Method::Midpoint && (lower + upper).is_finite() {
            (lower + upper) * 0.5
        } else if self.method == Method::Midpoint || !apart.is_finite() {
            lower * (1.0 - share) + upper * share
        } else if share < 0.5 {
            lower + apart * share
        } else {
            upper - apart * (1.0 - share)
        }
    }
}

/// The segments of a list. Bounds may hold anything: they are clamped to the list.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a box would cost every ragged call an allocation")]
pub enum Parts<'a> {
    Rows {
        count: usize,
        len: usize,
    },
    Ragged {
        begins: Array<'a>,
        ends: Array<'a>,
        /// Whether each begins where the last has ended.
        are_consecutive: bool,
        /// The most items of one, if that is known.
        longest: Option<usize>,
    },
}

impl Parts<'_> {
    pub fn count(&self) -> usize {
        match self {
            Self::Rows { count, .. } => *count,
            Self::Ragged { ends, .. } => ends.count(),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Goal<'a> {
    /// The values are the sink's bits, `[segments, k]`. A short segment's spare places take those of `empty`.
    Top { k: usize, empty: u64 },
    /// The values are `[quantiles, segments]`, of which this writes the rows from `first` on. Only segments that are
    /// sorted take several at once. With indices, each result is the position and the share of its two neighbours.
    Quantiles { q: &'a [f64], first: usize, rule: Rule, are_sorted: bool },
}

/// Its arrays are simplified. There is at least one result.
#[derive(Clone)]
pub struct Job<'a> {
    /// A dense list of real numbers.
    pub items: Array<'a>,
    pub coding: Coding,
    pub parts: Parts<'a>,
    /// Whether positions count from the start of the list.
    pub is_absolute: bool,
    /// A dense list in which absolute positions are then looked up.
    pub order: Option<Array<'a>>,
    pub goal: Goal<'a>,
    pub values: Array<'a>,
    pub indices: Option<Array<'a>>,
}

impl Job<'_> {
    /// The greatest code of a rising order that is no NaN's.
    pub fn last_number(&self) -> u64 {
        let coding = self.coding;
        if coding.kind == KeyKind::Float { coding.code(coding.infinity, false) } else { coding.all() }
    }
}
