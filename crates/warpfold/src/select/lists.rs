//! The steps that a top k and a quantile share: lining the items up as one list, and running a job on it.

use super::job::{Job, Parts};
use super::{cpu, gpu};
use crate::backend::primitive::{Composer, Output};
use crate::base::array::Array;
use crate::base::dtype::Kind;
use crate::base::error::{Result, ensure};
use crate::permute::{copy, reorder};
use crate::segments::formats::Segments;

/// `what` is the call's word for its results.
pub fn check_items(x: &Array, segments: Option<&Segments>, what: &str) -> Result<()> {
    ensure!(x.dtype.kind() != Kind::Complex, Type, "{what} are for real items, not {}", x.dtype);
    let shape = x.layout.shape();
    ensure!(
        segments.is_none() || shape.0.len() == 1,
        Value,
        "x must have one axis for segments, but its shape is {shape}"
    );
    Ok(())
}

/// The items of `x` in C order, as a dense list. That is a copy only if it must be.
pub fn dense<'a>(composer: &mut impl Composer, x: &Array<'a>) -> Result<Array<'a>> {
    let mut list = x.simplified();
    if !list.is_dense() || list.count() == 0 {
        list = composer.temporary(&Output::list(x.dtype, x.count()))?;
        copy(composer, x, &list)?;
    }
    if list.layout.0.is_empty() {
        list.insert_axis(0, 1);
    }
    Ok(list)
}

/// Rows or segments as one dense list. The items of unsorted ids are copied into their order.
pub struct Listed<'a> {
    pub items: Array<'a>,
    pub parts: Parts<'a>,
    pub order: Option<Array<'a>>,
}

impl<'a> Listed<'a> {
    pub fn new(composer: &mut impl Composer, x: &Array<'a>, segments: &Segments<'a>) -> Result<Self> {
        let (offsets, order) = match segments {
            Segments::Ranges(ranges) => {
                let (begins, ends) = (ranges.begins().clone(), ranges.ends().clone());
                let parts = Parts::Ragged { begins, ends, are_consecutive: false, longest: None };
                return Ok(Self { items: dense(composer, x)?, parts, order: None });
            }
            Segments::Offsets(offsets) => (offsets, None),
            Segments::Shuffled { offsets, order } => (offsets, Some(dense(composer, order)?)),
        };
        let items = match &order {
            Some(order) => {
                let items = composer.temporary(&Output::list(x.dtype, x.count()))?;
                reorder(composer, (x, &items), None, order, false).map(|()| items)?
            }
            None => dense(composer, x)?,
        };
        let [begins, ends] = [0, 1].map(|first| offsets.array().rows(first..first + offsets.segments()));
        Ok(Self {
            items,
            parts: Parts::Ragged { begins, ends, are_consecutive: true, longest: offsets.longest },
            order,
        })
    }
}

pub fn run(composer: &mut impl Composer, job: &Job) -> Result<()> {
    composer.run_either(|| cpu::select(job), |plan| gpu::select(plan, job))
}
