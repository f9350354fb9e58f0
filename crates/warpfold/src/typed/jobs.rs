//! What every typed primitive does to hand its arguments to the erased layer.

use super::buffer::Buffer;
use super::context::Context;
use super::element::{Element, Item, Laned};
use super::operators::{Operator, Request};
use super::segments::Segments;
use super::source::Source;
use super::view::{Input, Raw};
use crate::model::array::Array;
use crate::model::error::{Result, ensure};
use crate::model::job::{self, Job};
use crate::model::layout::{Layout, Shape};

/// The type of each lane of an input's items.
pub type Lane<X> = <<X as Source>::Item as Item>::Lane;
/// The items that operator `O` makes of an input's.
pub type Reduced<X, O> = <<X as Source>::Item as Item>::With<<O as Operator<Lane<X>>>::Output>;

impl Context {
    pub(super) fn job<R: Element>(
        &self,
        source: job::Source,
        Request { operator, options }: &Request<R>,
    ) -> Result<Job<'static>> {
        let operator = operator.clone()?;
        let mut job = Job::new(operator, source);
        job.start = options.initial.map(|value| operator.start_from(&[value.scalar()])).transpose()?;
        Ok(job)
    }

    pub(super) fn admit_segments(&self, segments: &Segments) -> Result<()> {
        segments.raws().try_for_each(|(name, raw)| self.admit(name, raw).map(drop))
    }

    pub(super) fn allocate_results<T: Item>(&self, shape: &Shape) -> Result<Buffer<T>> {
        self.allocate(item_count::<T>(shape))
    }

    /// Gives `job` a new buffer for results of `shape`, and runs it.
    pub(super) fn run_to_new<T: Item>(
        &self,
        shape: &Shape,
        mut job: Job<'static>,
        run: impl FnOnce(Job<'static>) -> Result<()>,
    ) -> Result<Buffer<T>> {
        let mut out = self.allocate_results(shape)?;
        job.results.push(self.shaped::<T>(out.raw_mut(), shape)?);
        run(job).map(|()| out)
    }

    /// `out`, and if it is a plain list of items, as results of `shape` in C order.
    pub(super) fn shaped<T: Laned>(&self, out: Raw, shape: &Shape) -> Result<Array> {
        let out = self.admit("out", out)?;
        let is_list = out.layout.0.len() == 1 + usize::from(T::LANES.is_some());
        if !is_list || !out.layout.simplified().is_dense(out.dtype.size()) {
            return Ok(out);
        }
        let (wanted, given) = (item_count::<T>(shape), out.layout.0[0].len);
        ensure!(given == wanted, Value, "out must hold {wanted} items, not {given}");
        Ok(Array { layout: Layout::dense(&shape.0, out.dtype.size()), ..out })
    }
}

/// Lanes are not an axis that a caller can name.
pub fn rank<T: Laned>(x: &Raw) -> usize {
    x.array.layout.0.len() - usize::from(T::LANES.is_some())
}

fn item_count<T: Laned>(shape: &Shape) -> usize {
    Layout::dense(&shape.0[..shape.0.len() - usize::from(T::LANES.is_some())], 0).count()
}

pub fn every_axis<X: Input + ?Sized>(x: &X) -> smallvec::SmallVec<[isize; 4]> {
    (0..rank::<X::Item>(&x.to_read()) as isize).collect()
}
