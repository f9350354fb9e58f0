//! The contract of every primitive, and what is written once over it: checking or allocating the results, sizing the
//! scratch, choosing the back end, and fitting results whose size depends on the data.
//!
//! ```text
//! let call = Checked::new(&queue, &mut primitive)?;   // outputs(): every check that reads no array
//! call.outputs();                                     // types and shapes, for a binding to allocate
//! call.scratch_size();                                // gpu(), with nothing compiled
//! call.run(sinks);                                    // the sinks' checks, validate(), then cpu() or gpu()
//! ```

use smallvec::SmallVec;

use super::cpu::memory::zeroed_words;
use super::gpu::plan::Plan;
use super::gpu::queue::GpuQueue;
use super::gpu::scratch::SLOT;
use super::queue::{Queue, Wait};
use crate::base::array::{Array, ArrayMut, Arrays};
use crate::base::device::Device;
use crate::base::dtype::DType;
use crate::base::error::{Result, ensure, error};
use crate::base::layout::{Shape, count_of};
use crate::base::raw_array::RawArray;

/// One array that a primitive writes.
#[derive(Clone, Debug)]
pub struct Output {
    /// The caller's word for it.
    pub name: &'static str,
    pub dtype: DType,
    pub shape: Shape,
    pub access: OutputAccess,
    /// Whether the primitive can cast the results to a sink of another type.
    pub casts: bool,
    /// For a [`Bounded`] primitive, the axis whose length depends on the data.
    pub bounded_axis: Option<usize>,
    /// Whether it holds lengths or positions, whose spare places are padded with 0 whatever the caller's fill value.
    pub holds_lengths: bool,
}

/// How a primitive uses the memory of an output.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum OutputAccess {
    Write,
    /// Each result is written after its item was read, so the output may be the input `x` itself.
    InPlace,
    /// The output may be the input of the same index itself.
    Replace,
    /// What the output holds takes part, so it must be the caller's. The text says why.
    Update(&'static str),
    /// The primitive can only write consecutive items.
    Dense,
}

impl Output {
    pub fn new(dtype: DType, shape: &[usize]) -> Self {
        let (shape, access) = (shape.into(), OutputAccess::Write);
        Self { name: "out", dtype, shape, access, casts: false, bounded_axis: None, holds_lengths: false }
    }

    pub fn bounded_along(self, axis: usize) -> Self {
        Self { bounded_axis: Some(axis), ..self }
    }

    /// A list that only a dense array can hold.
    pub fn list(dtype: DType, len: usize) -> Self {
        Self { access: OutputAccess::Dense, ..Self::new(dtype, &[len]) }
    }

    pub fn count(&self) -> usize {
        count_of(self.shape.0.iter().copied())
    }
}

pub type Outputs = SmallVec<[Output; 1]>;

/// The arrays that a primitive reads, each with the caller's word for it.
pub type Inputs<'a> = SmallVec<[(&'static str, &'a RawArray); 4]>;

/// The arrays that a caller offers for the outputs.
#[derive(Default)]
pub struct Outs<'a> {
    pub arrays: SmallVec<[ArrayMut<'a>; 1]>,
    /// Whether they may be of other types, to which the results are cast, where an output `casts`.
    pub casts: bool,
    /// The caller's words for the first of them, in place of the outputs' own.
    pub names: &'a [&'static str],
}

impl<'a> FromIterator<ArrayMut<'a>> for Outs<'a> {
    fn from_iter<I: IntoIterator<Item = ArrayMut<'a>>>(arrays: I) -> Self {
        Self { arrays: arrays.into_iter().collect(), ..Self::default() }
    }
}

impl<'a> From<ArrayMut<'a>> for Outs<'a> {
    fn from(array: ArrayMut<'a>) -> Self {
        Self::from_iter([array])
    }
}

/// Arrays that match a primitive's outputs, are writable and overlap nothing else. At least one has items. Only this
/// crate can make them, which is what lets [`Primitive::cpu`] and [`Primitive::gpu`] be safe.
pub struct Sinks<'a>(pub(crate) Arrays<'a>);

impl Sinks<'_> {
    /// Those of a primitive with one output.
    pub(crate) fn only(&self) -> &Array<'_> {
        &self.0[0]
    }
}

/// A call of one primitive, with its inputs.
pub trait Primitive {
    /// Makes every check that reads no array, but for where the [`inputs`](Self::inputs) lie.
    fn outputs(&self, device: Device) -> Result<Outputs>;

    fn inputs(&self) -> Inputs<'_>;

    /// Makes the checks that read arrays. On a GPU they wait.
    fn validate(&mut self, _queue: &Queue) -> Result<()> {
        Ok(())
    }

    /// Validates and runs at once, so that a card need not idle while the host waits, or else gives None and does
    /// neither. The sinks are new, so an error spoils nothing.
    fn run_validating(&self, _queue: &GpuQueue, _sinks: &Sinks) -> Option<Result<()>> {
        None
    }

    fn cpu(&self, sinks: Sinks) -> Result<()>;

    fn gpu(&self, plan: &mut Plan, sinks: Sinks) -> Result<()>;
}

/// A primitive whose number of results depends on the data. A sink may have any length along its output's
/// `bounded_axis`, and takes as many of the first results as fit. Its spare places are unspecified. A last sink, one
/// i64, takes the true number.
pub trait Bounded: Primitive {
    /// Why [`estimate`](Self::estimate) waits on a GPU, unless it does not.
    fn wait(&self) -> Option<Wait<'static>>;

    /// The number of results if `is_exact`, and else one that they are all but sure to stay within. On a GPU it waits.
    fn estimate(&mut self, queue: &Queue, is_exact: bool) -> Result<usize>;

    /// Tells it the length of its sinks, in place of an estimate.
    fn expect(&mut self, _size: usize) {}
}

/// Makes an array in C order on the device of a call. The binding that offers this keeps the array.
pub type Allocate<'f, 'a> = &'f mut dyn FnMut(&Output) -> Result<ArrayMut<'a>>;

/// A primitive that has passed the checks that read no array.
pub struct Checked<'p, P: ?Sized = dyn Primitive + 'p> {
    queue: Queue,
    primitive: &'p mut P,
    outputs: Outputs,
}

impl<'p, P: Primitive + ?Sized> Checked<'p, P> {
    pub fn new(queue: &Queue, primitive: &'p mut P) -> Result<Self> {
        primitive.inputs().iter().try_for_each(|(name, array)| array.check(name, queue.device()))?;
        Ok(Self { queue: *queue, outputs: primitive.outputs(queue.device())?, primitive })
    }

    pub fn outputs(&self) -> &[Output] {
        &self.outputs
    }

    /// The outputs of a caller who has no arrays for them yet.
    pub fn new_outputs(&self) -> Result<&[Output]> {
        for output in &self.outputs {
            if let OutputAccess::Update(why) = output.access {
                return Err(error!(Value, "{why}"));
            }
        }
        Ok(&self.outputs)
    }

    /// The items of its largest array, which tell a binding whether the call is long.
    pub fn work(&self) -> usize {
        let read = self.primitive.inputs().into_iter().map(|(_, array)| array.count());
        read.chain(self.outputs.iter().map(Output::count)).max().unwrap_or(0)
    }

    /// The bytes of scratch that a caller who supplies it must, for results in C order.
    pub fn scratch_size(&self) -> Result<usize> {
        let Queue::Gpu(queue) = self.queue else { return Ok(0) };
        let (mut plan, device) = (Plan::new(queue.card(), false), self.queue.device());
        // SAFETY: the plan is never run, so nothing is read or written at these addresses.
        let unplaced =
            |output: &Output| unsafe { Array::new(RawArray::dense(device, 0, output.dtype, &output.shape.0)) };
        plan.run_part(self.primitive, self.outputs.iter().map(unplaced).collect())?;
        Ok(plan.supplied_bytes())
    }

    /// Checks `outs`, validates the inputs and runs the primitive. On a GPU it is only queued.
    pub fn run(self, outs: Outs) -> Result<()> {
        let sinks = self.check(outs)?;
        self.validate_and_execute(sinks)
    }

    /// As [`run`](Self::run), into arrays that need no check.
    ///
    /// # Safety
    ///
    /// `outs` must hold an array on the call's device for each output, which was allocated for it, dense and in C
    /// order.
    pub unsafe fn run_into_new(self, outs: Outs) -> Result<()> {
        let sinks = Sinks(outs.arrays.into_iter().map(Array::from).collect());
        let done = self.queue.gpu().and_then(|queue| self.primitive.run_validating(queue, &sinks));
        done.unwrap_or_else(|| self.validate_and_execute(sinks.0))
    }

    fn validate_and_execute(self, sinks: Arrays) -> Result<()> {
        self.primitive.validate(&self.queue.managed())?;
        self.queue.run_part(self.primitive, sinks)
    }

    /// Makes those checks of `outs` that hold wherever they lie.
    pub fn check_forms(&self, Outs { arrays, casts, names }: &Outs) -> Result<()> {
        let wanted = self.outputs.len();
        ensure!(arrays.len() == wanted, Value, "out must be {wanted} arrays, not {}", arrays.len());
        for (index, (out, Output { name, dtype, shape, .. })) in arrays.iter().zip(&self.outputs).enumerate() {
            let name = names.get(index).unwrap_or(name);
            out.check(name, self.queue.device())?;
            let is_cast = *casts && self.outputs[index].casts;
            ensure!(is_cast || out.dtype == *dtype, Type, "{name} must be of type {dtype}, not {}", out.dtype);
            ensure!(out.layout.shape() == *shape, Value, "{name} must have shape {shape}, not {}", out.layout.shape());
        }
        Ok(())
    }

    fn check<'a>(&self, outs: Outs<'a>) -> Result<Arrays<'a>> {
        self.check_forms(&outs)?;
        let (Outs { arrays, names, .. }, inputs) = (outs, self.primitive.inputs());
        let name_of = |index: usize| names.get(index).copied().unwrap_or(self.outputs[index].name);
        for (index, (out, Output { access, .. })) in arrays.iter().zip(&self.outputs).enumerate() {
            let name = name_of(index);
            ensure!(!out.may_overlap_itself(), Value, "{name} overlaps itself: each result needs memory of its own");
            ensure!(*access != OutputAccess::Dense || out.simplified().is_dense(), Value, "{name} must be dense");
            let may_coincide = |at, other| match access {
                OutputAccess::InPlace => other == "x",
                OutputAccess::Replace => at == index,
                _ => false,
            };
            let earlier =
                (0..index).map(|at| (if name_of(at) == name { "itself" } else { name_of(at) }, &**arrays[at]));
            for (at, (other, array)) in inputs.iter().copied().chain(earlier).enumerate() {
                let is_apart = !out.may_overlap(array) || may_coincide(at, other) && array.coincides_with(out);
                ensure!(is_apart, Value, "{name} overlaps {other}: give it memory of its own");
            }
        }
        Ok(arrays.into_iter().map(Array::from).collect())
    }
}

impl<P: Bounded + ?Sized> Checked<'_, P> {
    /// Runs a primitive whose outputs are all bounded along their first axes, and gives its number of results. On a GPU
    /// this waits.
    ///
    /// `place` gives arrays for some outputs. If `is_exact` those have exactly as many rows as there are results.
    /// Else they may have rows to spare, and `place` may be asked again, when its earlier arrays are of no more use.
    pub fn run_bounded<'a>(
        mut self,
        is_exact: bool,
        place: &mut dyn FnMut(&[Output]) -> Result<Outs<'a>>,
    ) -> Result<usize> {
        const CHANGED: &str = "the input changed during the call";
        self.primitive.wait().map_or(Ok(()), |wait| self.queue.ensure_may(wait))?;
        self.primitive.validate(&self.queue.managed())?;
        let mut capacity = self.primitive.estimate(&self.queue, is_exact)?;
        // Counting first would take a pass of its own. Repeating the call in the rare case of an overflow costs less.
        for _ in 0..2 {
            self.outputs.iter_mut().for_each(|output| output.shape.0[0] = capacity);
            let sinks = self.check(place(&self.outputs)?)?;
            if capacity == 0 {
                return Ok(0);
            }
            let [count, ..] = self.queue.read_back((DType::I64, &[]), |queue, count| {
                queue.run_part(self.primitive, sinks.iter().cloned().chain([count.into()]).collect())
            })?;
            if count as usize <= capacity {
                return Ok(count as usize);
            }
            ensure!(!is_exact, Value, "{CHANGED}");
            capacity = count as usize;
        }
        Err(error!(Value, "{CHANGED}"))
    }
}

impl Queue {
    /// Checks `primitive`, and runs it into `outs`.
    pub fn run<'a>(&self, primitive: &mut dyn Primitive, outs: impl Into<Outs<'a>>) -> Result<()> {
        Checked::new(self, primitive)?.run(outs.into())
    }

    /// Checks `primitive`, and runs it into new arrays, which it returns.
    pub fn run_to_new<'a>(&self, primitive: &mut dyn Primitive, allocate: Allocate<'_, 'a>) -> Result<Arrays<'a>> {
        let call = Checked::new(self, primitive)?;
        let outs = call.new_outputs()?.iter().map(allocate).collect::<Result<Outs>>()?;
        let arrays = outs.arrays.iter().map(|array| Array::clone(array)).collect();
        call.run(outs).map(|()| arrays)
    }

    /// Runs a part into sinks that have been checked against its inputs, or were made for its outputs.
    pub(crate) fn run_part<P: Part + ?Sized>(&self, part: &P, sinks: Arrays) -> Result<()> {
        let Self::Gpu(queue) = self else { return Host::default().run_part(part, sinks) };
        // SAFETY: the plan's addresses are those of the borrowed inputs, and of sinks that overlap none of them.
        unsafe { Plan::run_steps(queue, |plan| plan.run_part(part, sinks)) }
    }

    /// Runs a primitive with one small output, and gives its bytes. On a GPU this waits.
    pub(crate) fn run_to_host(&self, primitive: &mut dyn Primitive) -> Result<[u64; SLOT / 8]> {
        let call = Checked::new(&self.managed(), primitive)?;
        let output = call.outputs[0].clone();
        self.read_back((output.dtype, &output.shape.0), |_, out| call.run(out.into()))
    }
}

/// The work of a primitive, with none of its checks. A step that only serves as a part of others has no more.
pub(crate) trait Part {
    fn on_cpu(&self, sinks: Sinks) -> Result<()>;

    fn on_gpu(&self, plan: &mut Plan, sinks: Sinks) -> Result<()>;
}

impl<P: Primitive + ?Sized> Part for P {
    fn on_cpu(&self, sinks: Sinks) -> Result<()> {
        self.cpu(sinks)
    }

    fn on_gpu(&self, plan: &mut Plan, sinks: Sinks) -> Result<()> {
        self.gpu(plan, sinks)
    }
}

/// What either back end gives a primitive that is made of others, so that it is written once.
pub(crate) trait Composer {
    /// A new array, which holds anything, for the sinks and then the inputs of this composer's parts.
    fn temporary(&mut self, output: &Output) -> Result<Array<'static>>;

    /// Runs a part into sinks that match its outputs: temporaries, or the whole's own sinks. It makes no check.
    fn run_part<P: Part + ?Sized>(&mut self, part: &P, sinks: Arrays) -> Result<()>;

    /// Runs the one of two closures that suits the back end, for a step that holds its own sinks.
    fn run_either(&mut self, cpu: impl FnOnce() -> Result<()>, gpu: impl FnOnce(&mut Plan) -> Result<()>)
    -> Result<()>;

    /// Runs some steps, whose temporaries must not be used after them.
    fn scoped(&mut self, steps: impl FnOnce(&mut Self) -> Result<()>) -> Result<()>;
}

/// The CPU's composer, which owns its temporaries. They start as zeros.
#[derive(Default)]
pub(crate) struct Host(Vec<Vec<u64>>);

impl Composer for Host {
    fn temporary(&mut self, output: &Output) -> Result<Array<'static>> {
        let mut words = zeroed_words(output.count().saturating_mul(output.dtype.size()).div_ceil(8))?;
        let array = RawArray::dense(Device::Cpu, words.as_mut_ptr() as usize, output.dtype, &output.shape.0);
        self.0.push(words);
        // SAFETY: only this composer's parts use the array, and it keeps the words until they have run.
        Ok(unsafe { Array::new(array) })
    }

    fn run_part<P: Part + ?Sized>(&mut self, part: &P, sinks: Arrays) -> Result<()> {
        if sinks.iter().all(|sink| sink.count() == 0) { Ok(()) } else { part.on_cpu(Sinks(sinks)) }
    }

    fn run_either(&mut self, cpu: impl FnOnce() -> Result<()>, _: impl FnOnce(&mut Plan) -> Result<()>) -> Result<()> {
        cpu()
    }

    fn scoped(&mut self, steps: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let kept = self.0.len();
        steps(self).map(|()| self.0.truncate(kept))
    }
}

impl Composer for Plan {
    fn temporary(&mut self, output: &Output) -> Result<Array<'static>> {
        let address = self.reserve(output.count(), output.dtype.size());
        // SAFETY: only this plan's steps use the array, and when they run its address is one in their scratch.
        Ok(unsafe { Array::new(RawArray::dense(self.card.device, address, output.dtype, &output.shape.0)) })
    }

    fn run_part<P: Part + ?Sized>(&mut self, part: &P, sinks: Arrays) -> Result<()> {
        if sinks.iter().all(|sink| sink.count() == 0) {
            Ok(())
        } else {
            self.scoped(|plan| part.on_gpu(plan, Sinks(sinks)))
        }
    }

    fn run_either(&mut self, _: impl FnOnce() -> Result<()>, gpu: impl FnOnce(&mut Plan) -> Result<()>) -> Result<()> {
        self.scoped(gpu)
    }

    fn scoped(&mut self, steps: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        Plan::scoped(self, steps)
    }
}
