//! The first k items of a stable sort, and their positions.

use smallvec::{SmallVec, smallvec};

use super::job::{Goal, Job, Parts};
use super::lists::{Listed, check_items, dense, run};
use crate::backend::cpu::memory::could_hold;
use crate::backend::gpu::plan::Plan;
use crate::backend::primitive::{Composer, Host, Inputs, Output, Outputs, Primitive, Sinks};
use crate::backend::queue::Queue;
use crate::base::array::Array;
use crate::base::device::Device;
use crate::base::dtype::DType;
use crate::base::error::{Result, ensure};
use crate::base::number::Scalar;
use crate::base::record::Record;
use crate::segments::formats::Segments;
use crate::sort::coding::{Coding, KeyKind};
use crate::source::axes::index_of;

/// Its outputs are the values, best first, and their positions.
pub struct TopK<'a> {
    pub x: Array<'a>,
    /// Whether the items are i64 that stand for NumPy's times.
    pub is_time: bool,
    pub k: usize,
    pub largest: bool,
    /// Without an axis or segments, `x` is flattened.
    pub axis: Option<isize>,
    pub segments: Option<Segments<'a>>,
    /// Whether positions index `x`, not the segment.
    pub absolute: bool,
    /// What fills the spare places of a short segment, in place of the worst number.
    pub empty: Option<Scalar>,
}

impl TopK<'_> {
    fn coding(&self) -> Coding {
        Coding::new(self.x.dtype, self.is_time, self.largest)
    }

    fn empty_bits(&self) -> Result<u64> {
        let (coding, dtype) = (self.coding(), self.x.dtype);
        Ok(match (self.empty, coding.kind) {
            (Some(empty), _) => Record::of(dtype).value_from("empty", &[empty])?.bits(dtype),
            (None, KeyKind::Float) => coding.infinity | coding.flip,
            (None, KeyKind::Bool) => u64::from(!self.largest),
            (None, _) => coding.key(coding.all()),
        })
    }

    /// `x` or a sink, with any axis last.
    fn lined_up<'s>(&self, array: &Array<'s>) -> Result<Array<'s>> {
        let (mut array, rank) = (array.clone(), self.x.layout.0.len());
        if let Some(axis) = self.axis.map(|axis| index_of(axis, rank)).transpose()? {
            array.permute(&SmallVec::<[usize; 4]>::from_iter((0..rank).filter(|&it| it != axis).chain([axis])));
        }
        Ok(array)
    }

    fn compose(&self, composer: &mut impl Composer, Sinks(sinks): Sinks) -> Result<()> {
        let Listed { items, parts, order } = match &self.segments {
            Some(segments) => Listed::new(composer, &self.x, segments)?,
            None => {
                let (items, count) = (dense(composer, &self.lined_up(&self.x)?)?, sinks[0].count() / self.k);
                Listed { parts: Parts::Rows { count, len: items.count() / count }, items, order: None }
            }
        };
        let (values, indices) =
            (self.lined_up(&sinks[0])?.as_bits().simplified(), self.lined_up(&sinks[1])?.simplified());
        let (goal, order) = (Goal::Top { k: self.k, empty: self.empty_bits()? }, order.filter(|_| self.absolute));
        let (items, coding, is_absolute) = (items.as_bits(), self.coding(), self.absolute);
        run(composer, &Job { items, coding, parts, is_absolute, order, goal, values, indices: Some(indices) })
    }
}

impl Primitive for TopK<'_> {
    fn outputs(&self, device: Device) -> Result<Outputs> {
        let (&Self { k, axis, .. }, mut shape) = (self, self.x.layout.shape());
        check_items(&self.x, self.segments.as_ref(), "the top k")?;
        self.empty_bits()?;
        assert!(!self.is_time || self.x.dtype == DType::I64);
        if let Some(segments) = &self.segments {
            ensure!(axis.is_none(), Value, "the top k are of segments or along an axis, not both");
            shape.0 = smallvec![segments.count(), k];
            let bytes = segments.count().saturating_mul(k).saturating_mul(self.x.dtype.size() + 8);
            ensure!(could_hold(device, bytes), Memory, "results of shape {shape} need more memory than {device} has");
        } else {
            ensure!(!self.absolute && self.empty.is_none(), Value, "absolute and empty are for segments");
            if axis.is_none() {
                shape.0 = smallvec![self.x.count()];
            }
            let index = index_of(axis.unwrap_or(0), shape.0.len())?;
            let len = std::mem::replace(&mut shape.0[index], k);
            ensure!(k <= len, Value, "k is {k}, but there are only {len} items to choose from");
        }
        let indices = Output { name: "the indices' out", ..Output::new(DType::I64, &shape.0) };
        Ok(smallvec![Output::new(self.x.dtype, &shape.0), indices])
    }

    fn inputs(&self) -> Inputs<'_> {
        [("x", &*self.x)].into_iter().chain(self.segments.iter().flat_map(Segments::lists)).collect()
    }

    fn validate(&mut self, queue: &Queue) -> Result<()> {
        self.segments.iter_mut().try_for_each(|segments| segments.validate(queue, self.x.count()))
    }

    fn cpu(&self, sinks: Sinks) -> Result<()> {
        self.compose(&mut Host::default(), sinks)
    }

    fn gpu(&self, plan: &mut Plan, sinks: Sinks) -> Result<()> {
        self.compose(plan, sinks)
    }
}
