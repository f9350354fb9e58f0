//! The keys of a call to `unique`, and what it gives beside the distinct ones.

use smallvec::SmallVec;

use crate::base::array::{Array, Arrays};

/// An output of i64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Extra {
    /// The first position of each distinct key.
    Index,
    /// For each item, in their shape, the number of its distinct key.
    Inverse,
    /// The number of items that have each distinct key.
    Counts,
}

pub struct Wanted<'a> {
    pub name: &'static str,
    pub x: Arrays<'a>,
    pub times: u64,
    /// None comes twice.
    pub extras: SmallVec<[Extra; 3]>,
    /// Whether keys that tie may differ in their bits, as floats do if any is -0 or NaN.
    pub ties_may_differ: bool,
}

impl Wanted<'_> {
    pub fn count(&self) -> usize {
        self.x[0].count()
    }

    pub fn has(&self, extra: Extra) -> bool {
        self.extras.contains(&extra)
    }

    /// Whether it matters which of a key's items is its first.
    pub fn needs_firsts(&self) -> bool {
        self.has(Extra::Index) || self.ties_may_differ
    }

    /// Whether a sort must make an order, beside the sorted keys.
    pub fn needs_order(&self) -> bool {
        self.needs_firsts() || self.has(Extra::Inverse)
    }

    /// The sink of an extra, if it is wanted.
    pub fn sink<'s>(&self, sinks: &[Array<'s>], extra: Extra) -> Option<Array<'s>> {
        self.extras.iter().position(|&own| own == extra).map(|at| sinks[self.x.len() + at].clone())
    }
}
