//! Operators with their options, as the erased layer takes them.

use smallvec::{SmallVec, smallvec};

use super::record::{Fields, scalars_of};
use crate::model::dtype::DType;
use crate::model::error::{Result, ensure};
use crate::model::job::{Job, SegmentRules, Source};
use crate::model::operator::Operator;
use crate::model::scan::ScanRules;
use crate::primitives::compound::{Absent, Compound, Part};

/// The options that all operators of a call share.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flags {
    pub(super) skipna: bool,
    pub(super) absolute: bool,
    pub(super) scan: ScanRules,
}

/// For results of type `R`.
#[derive(Clone, Copy, Debug)]
pub struct Options<R> {
    pub(super) initial: Option<R>,
    pub(super) empty: Option<R>,
    pub(super) flags: Flags,
}

impl<R> Options<R> {
    pub(super) const NONE: Self = {
        let flags = Flags { skipna: false, absolute: false, scan: ScanRules { exclusive: false, reverse: false } };
        Self { initial: None, empty: None, flags }
    };
}

impl<R: Fields> Options<R> {
    pub(super) fn request(&self, operator: &Operator, cast: Option<DType>) -> Request {
        let part = Part {
            operator: operator.clone(),
            initial: self.initial.map(scalars_of),
            empty: self.empty.map(scalars_of),
        };
        Request { parts: smallvec![part], cast, flags: self.flags }
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    parts: SmallVec<[Part; 1]>,
    /// What all parts have items cast to.
    cast: Option<DType>,
    flags: Flags,
}

/// What a call keeps while its job borrows the operator.
pub(super) struct Task {
    compound: Compound,
    flags: Flags,
}

impl Request {
    pub(super) fn and(mut self, other: Self) -> Result<Self> {
        // Only some operators have positions to make absolute.
        let is_open = |request: &Self| request.parts.iter().all(|part| !part.operator.positional);
        let absolute = self.flags.absolute || other.flags.absolute;
        let settled = |request: &Self| Flags {
            absolute: request.flags.absolute || absolute && is_open(request),
            ..request.flags
        };
        let agree = settled(&self) == settled(&other) && (self.cast == other.cast || !self.flags.skipna);
        ensure!(
            agree,
            Value,
            "the operators of a tuple must agree on exclusive, reverse, absolute and skipna, and with that on dtype"
        );
        self.parts.extend(other.parts);
        Ok(Self {
            cast: self.cast.filter(|_| self.cast == other.cast),
            flags: Flags { absolute, ..self.flags },
            ..self
        })
    }

    pub(super) fn task(&self, source: &Source) -> Result<Task> {
        let members = self.cast.map_or_else(|| source.dtypes(), |dtype| smallvec![dtype]);
        Ok(Task {
            compound: Compound::new(&self.parts, &members, Absent { nan: self.flags.skipna, masked: false })?,
            flags: self.flags,
        })
    }
}

impl Task {
    pub(super) fn job(&self, source: Source) -> Job<'_> {
        self.compound.job(source)
    }

    pub(super) fn segment_rules(&self) -> Result<SegmentRules> {
        ensure!(self.flags.scan == ScanRules::default(), Value, "exclusive and reverse are for scans, not reductions");
        Ok(SegmentRules { empty: self.compound.empty.clone(), absolute: self.flags.absolute })
    }

    pub(super) fn scan_rules(&self) -> Result<ScanRules> {
        ensure!(self.compound.empty.is_none(), Value, "empty is for segment_reduce: a scan has a result for each item");
        Ok(self.flags.scan)
    }
}
