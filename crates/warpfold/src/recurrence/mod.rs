//! First-order linear recurrences: `y[t] = a[t] * y[t - 1] + b[t]`, along an axis or within segments.
//!
//! A recurrence is a scan of affine maps (`affine.rs`), so it has no kernel of its own.

mod affine;
pub mod gradient;

use smallvec::smallvec;

use self::affine::Third;
use crate::backend::gpu::plan::Plan;
use crate::backend::primitive::{Composer, Host, Inputs, Output, OutputAccess, Outputs, Primitive, Sinks};
use crate::backend::queue::Queue;
use crate::base::array::{Array, Arrays};
use crate::base::device::Device;
use crate::base::dtype::DType;
use crate::base::error::{Result, error};
use crate::base::layout::Shape;
use crate::base::number::{Number, Scalar};
use crate::base::record::Record;
use crate::broadcast::{Broadcast, Items};
use crate::expression::tracer::Tracer;
use crate::ops::builtin::{Builtin, Widening};
use crate::ops::job::Job;
use crate::permute::copy;
use crate::reduce::Reduce;
use crate::scan::shape::ScanRules;
use crate::scan::{Along, Scan};
use crate::segments::formats::Segments;
use crate::source::axes::{Axes, index_of};
use crate::source::items::Source;

/// A number, which takes the type of the arrays beside it as in NumPy, or an array that is broadcast.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum NumberOrArray<'a> {
    Number(Scalar),
    Array(Array<'a>),
}

impl<'a> NumberOrArray<'a> {
    fn array(&self) -> Option<&Array<'a>> {
        if let Self::Array(array) = self { Some(array) } else { None }
    }

    /// Refuses a number that `dtype` cannot hold, and an array that cannot be broadcast to `shape`, which is `what`.
    fn check(&self, name: &str, dtype: DType, (shape, what): (&Shape, &str)) -> Result<()> {
        match self {
            Self::Number(number) => Record::of(dtype).value_from(name, &[*number]).map(drop),
            Self::Array(array) => array.broadcast_to(&shape.0).map(drop).ok_or_else(|| {
                error!(Value, "{name} of shape {} cannot be broadcast to {shape}, {what}", array.layout.shape())
            }),
        }
    }

    /// As an array of `shape`. A number is first stored, in a way that a graph can capture.
    fn spread(&self, composer: &mut impl Composer, like: &Array, dtype: DType, shape: &Shape) -> Result<Array<'a>> {
        let array = match self {
            Self::Array(array) => array.clone(),
            Self::Number(number) => {
                let none = Array::empty(like.device, dtype, &[]);
                let mut job = Job::new(Builtin::Sum.operator(dtype, Widening::None)?, none.into());
                job.start = Some(job.operator.start_from(&[*number])?);
                let stored = composer.temporary(&Output::new(dtype, &[]))?;
                composer.run_part(&Reduce { job, axes: Axes::ALL }, stored.clone().into()).map(|()| stored)?
            }
        };
        Ok(array.broadcast_to(&shape.0).expect("its shape was checked"))
    }
}

/// The type of the states, given those of the arrays, and the numbers. As in NumPy, a number decides only its kind.
pub fn state_type(arrays: impl Iterator<Item = DType>, numbers: impl Iterator<Item = Scalar>) -> DType {
    let dtype = numbers.fold(arrays.fold(DType::Bool, DType::promote), |dtype, number| match number {
        Scalar::Float(_) if dtype.is_exact() => DType::F64,
        Scalar::Complex(..) => dtype.promote(if dtype.is_exact() { DType::C128 } else { DType::C64 }),
        _ => dtype,
    });
    if dtype == DType::Bool { DType::I64 } else { dtype }
}

pub struct LinearRecurrence<'a> {
    pub a: NumberOrArray<'a>,
    pub b: Array<'a>,
    /// The state before each sequence's first step. There is one for each line along the axis, or for each segment.
    pub initial: Option<NumberOrArray<'a>>,
    pub axis: isize,
    /// They divide the axis. An item in none gives 0.
    pub segments: Option<Segments<'a>>,
    /// Whether each state follows from the next one.
    pub reverse: bool,
}

impl<'a> LinearRecurrence<'a> {
    fn dtype(&self) -> DType {
        let operands = || [&self.a].into_iter().chain(&self.initial);
        let numbers =
            operands().filter_map(|it| if let NumberOrArray::Number(number) = it { Some(*number) } else { None });
        state_type(operands().filter_map(NumberOrArray::array).chain([&self.b]).map(|array| array.dtype), numbers)
    }

    fn axis(&self) -> Result<usize> {
        index_of(self.axis, self.b.layout.0.len())
    }

    /// The shape of the initial states.
    fn sequences(&self) -> Result<Shape> {
        let (mut shape, axis) = (self.b.layout.shape(), self.axis()?);
        shape.0.remove(axis);
        shape.0.insert_many(axis, self.segments.as_ref().map(Segments::count));
        Ok(shape)
    }

    /// A view with the axis first, if segments divide it.
    fn arranged<'s>(&self, mut array: Array<'s>) -> Result<Array<'s>> {
        let (axis, rank) = (self.axis()?, array.layout.0.len());
        if self.segments.is_some() {
            array.permute(&Vec::from_iter([axis].into_iter().chain((0..rank).filter(|&other| other != axis))));
        }
        Ok(array)
    }

    /// Gives each step the initial state of its sequence.
    fn initial_of_each(&self, composer: &mut impl Composer, initial: &Array<'a>) -> Result<Array<'a>> {
        let (mut states, axis) = (initial.broadcast_to(&self.sequences()?.0).expect("it was checked"), self.axis()?);
        let Some(segments) = self.segments.clone() else {
            states.insert_axis(axis, self.b.layout.0[axis].len);
            return Ok(states);
        };
        let (states, shape) = (self.arranged(states)?, self.arranged(self.b.clone())?.layout.shape());
        let dense = composer.temporary(&Output::new(states.dtype, &states.layout.shape().0))?;
        copy(composer, &states, &dense)?;
        let mut tracer = Tracer::new(&[DType::I64, states.dtype], 1);
        let state = tracer.arguments()[1];
        let (map, each) = (&tracer.finish(&[state])?, composer.temporary(&Output::new(states.dtype, &shape.0))?);
        let broadcast = Broadcast { items: Items::Rows(shape), values: dense.into(), map, segments };
        composer.run_part(&broadcast, each.clone().into()).map(|()| each)
    }

    fn scan<'s>(&'s self, arrays: Arrays<'s>) -> Result<Scan<'s>> {
        let third = if arrays.len() > 2 { Third::Initial } else { Third::Nothing };
        let mut job = Job::new(affine::operator(self.dtype(), third, self.reverse)?, Source::new(arrays));
        if let Some(NumberOrArray::Number(state)) = self.initial {
            // Integers are worked out unsigned.
            let state = if self.dtype().is_exact() { Scalar::Int(u64::from_scalar(state).into()) } else { state };
            job.start = Some(job.operator.accumulator.value_from("initial", &[Scalar::Int(1), state])?);
        }
        let along = self.segments.clone().map_or(Ok(Along::Axis(self.axis)), Along::segments)?;
        Ok(Scan { job, along, rules: ScanRules { exclusive: false, reverse: self.reverse } })
    }

    fn compose(&self, composer: &mut impl Composer, sinks: Sinks) -> Result<()> {
        let a = self.a.spread(composer, &self.b, self.dtype(), &self.b.layout.shape())?;
        let initial = self.initial.as_ref().and_then(NumberOrArray::array);
        let initial = initial.map(|initial| self.initial_of_each(composer, initial)).transpose()?;
        let arrays = [self.arranged(a)?, self.arranged(self.b.clone())?].into_iter().chain(initial).collect();
        composer.run_part(&self.scan(arrays)?, self.arranged(sinks.only().clone())?.into())
    }
}

impl Primitive for LinearRecurrence<'_> {
    fn outputs(&self, device: Device) -> Result<Outputs> {
        let (dtype, shape, sequences) = (self.dtype(), self.b.layout.shape(), self.sequences()?);
        self.a.check("a", dtype, (&shape, "the shape of b"))?;
        self.initial.iter().try_for_each(|it| it.check("initial", dtype, (&sequences, "one for each sequence")))?;
        self.scan(std::iter::repeat_n(self.arranged(self.b.clone())?, 2).collect())?.outputs(device)?;
        Ok(smallvec![Output { access: OutputAccess::Replace, casts: true, ..Output::new(dtype, &shape.0) }])
    }

    fn inputs(&self) -> Inputs<'_> {
        let others = [("a", self.a.array()), ("initial", self.initial.as_ref().and_then(NumberOrArray::array))];
        let others = others.into_iter().filter_map(|(name, array)| Some((name, &**array?)));
        [("b", &*self.b)].into_iter().chain(others).chain(self.segments.iter().flat_map(Segments::lists)).collect()
    }

    fn validate(&mut self, queue: &Queue) -> Result<()> {
        let steps = self.b.layout.0[self.axis()?].len;
        self.segments.iter_mut().try_for_each(|segments| segments.validate(queue, steps))
    }

    fn cpu(&self, sinks: Sinks) -> Result<()> {
        self.compose(&mut Host::default(), sinks)
    }

    fn gpu(&self, plan: &mut Plan, sinks: Sinks) -> Result<()> {
        self.compose(plan, sinks)
    }
}
