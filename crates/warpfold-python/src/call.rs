//! One call: its arrays, its queue, and the running of its primitive.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;
use warpfold::erased::{Allocate, Array, Arrays, Checked, Output, Outs, Primitive, Queue};
use warpfold::{Device, Error, ErrorKind};

use crate::arrays::{Library, Origin, Reader, xla};
use crate::convert::{queue, raise, warn_of_cast};
use crate::exit::UnderWay;
use crate::package::Any;

/// Less work than this is over before another thread could take the GIL.
const LONG_WORK: usize = 1 << 14;

/// A call that has passed its checks, and may run without the GIL.
pub type Ready<'p> = Checked<'p, dyn Primitive + Send + 'p>;

/// New arrays, in the order of a primitive's outputs.
pub type Made<'py> = SmallVec<[Any<'py>; 2]>;

pub struct Call<'py> {
    pub py: Python<'py>,
    pub reader: Reader<'py>,
    pub origin: Origin<'py>,
    /// On the origin's current stream.
    pub queue: Queue,
    stream: usize,
    _under_way: UnderWay,
}

impl<'py> Call<'py> {
    /// Starts a call whose first array is `first`, and reads that. Errors call it `name`.
    pub fn on(first: &Any<'py>, name: &str) -> PyResult<(Self, Array<'static>)> {
        let (py, mut reader) = (first.py(), Reader::default());
        let under_way = UnderWay::begin(py);
        let (array, origin) = reader.read_first(first, name)?;
        let stream = origin.current_stream()?;
        Ok((Self { py, reader, queue: queue(origin.device, stream)?, origin, stream, _under_way: under_way }, array))
    }

    /// Starts a call on `x`, which is an array or a tuple of them.
    pub fn on_items(x: &Any<'py>) -> PyResult<(Self, Arrays<'static>)> {
        let Ok(members) = x.cast::<PyTuple>() else { return Self::on(x, "x").map(|(call, x)| (call, x.into())) };
        let (mut call, first) = Self::on(&members.get_item(0)?, "x")?;
        let others =
            members.iter().enumerate().skip(1).map(|(at, member)| call.reader.read(&member, &format_args!("x[{at}]")));
        let arrays = [Ok(first)].into_iter().chain(others).collect::<PyResult<_>>()?;
        Ok((call, arrays))
    }

    /// Reads an array, or a tuple of them.
    pub fn read_members(&mut self, given: &Any<'py>, name: &str) -> PyResult<Arrays<'static>> {
        match given.cast::<PyTuple>() {
            Ok(members) if !members.is_empty() => {
                members.iter().map(|member| self.reader.read(&member, name)).collect()
            }
            _ => self.reader.read(given, name).map(Arrays::from),
        }
    }

    /// What a call returns: its `results`, of which there may be several in a tuple, and then any new `size`.
    pub fn appended(&self, results: Any<'py>, are_several: bool, size: Option<Any<'py>>) -> PyResult<Any<'py>> {
        let Some(size) = size else { return Ok(results) };
        let mut all = if are_several { results.extract()? } else { vec![results] };
        all.push(self.origin.deliver(size, false)?);
        PyTuple::new(self.py, all).map(Bound::into_any)
    }

    /// Has the call run on `device`, so that an origin that is elsewhere is refused by name.
    pub fn move_to(&mut self, device: Device) -> PyResult<()> {
        queue(device, self.stream).map(|queue| self.queue = queue)
    }

    /// Runs `work`, which is on so many `items`. A GPU may wait for a compiler or a full stream, so there it is long.
    pub fn perform<T: Send>(&self, items: usize, work: impl Send + FnOnce() -> warpfold::Result<T>) -> PyResult<T> {
        if self.reader.is_abstract {
            return Err(xla::needs_values());
        }
        let (queue, must_wait) = (&self.queue, self.reader.must_wait);
        let work = || {
            let outcome = work();
            if must_wait { queue.synchronize().and(outcome) } else { outcome }
        };
        if queue.gpu().is_none() && items < LONG_WORK { work() } else { self.py.detach(work) }.map_err(raise)
    }

    /// Runs `primitive` into `outs`, and into new arrays for any further outputs, which it returns. Those are in C
    /// order, unless `order` lists their axes from the outermost in memory.
    pub fn run(
        &mut self,
        primitive: &mut (dyn Primitive + Send),
        mut outs: Outs<'static>,
        order: Option<&[usize]>,
    ) -> PyResult<Made<'py>> {
        let (checked, mut made): (Ready, _) = (Checked::new(&self.queue, primitive).map_err(raise)?, Made::new());
        let outputs = if outs.arrays.is_empty() { checked.new_outputs().map_err(raise)? } else { checked.outputs() };
        self.warn_of_casts(outputs, &outs)?;
        // Another library's allocator is trusted no more than a caller is.
        let is_trusted = !matches!(self.origin.library, Library::Xla(_) | Library::Other(_));
        let are_new = outs.arrays.is_empty() && order.is_none() && is_trusted;
        for output in outputs.iter().skip(outs.arrays.len()) {
            let (new, array) = self.origin.allocate(output, order)?;
            outs.arrays.push(array);
            made.push(new);
        }
        if self.reader.is_abstract {
            return Ok(made);
        }
        let items = if self.queue.gpu().is_some() { 0 } else { checked.work() };
        // SAFETY: NumPy, PyTorch or CuPy has just made each array for its output, in C order, beside an input of the call.
        self.perform(items, || if are_new { unsafe { checked.run_into_new(outs) } } else { checked.run(outs) })?;
        self.reader.finish(&self.origin, self.stream).map(|()| made)
    }

    pub fn warn_of_casts(&self, outputs: &[Output], outs: &Outs) -> PyResult<()> {
        let mut pairs = outputs.iter().zip(&outs.arrays).filter(|(output, _)| outs.casts && output.casts);
        pairs.try_for_each(|(output, out)| warn_of_cast(self.py, output.dtype, out.dtype))
    }

    /// Runs `work`, which allocates as it goes. It also gives the new arrays, in order, each with its count of rows.
    pub fn run_allocating<T: Send>(
        &mut self,
        items: usize,
        work: impl Send + FnOnce(&Queue, Allocate<'_, 'static>) -> warpfold::Result<T>,
    ) -> PyResult<(T, Vec<(Any<'py>, usize)>)> {
        let (origin, queue, mut made, mut failure) = (self.origin.unbind(), self.queue, Vec::new(), None);
        let mut allocate = |output: &Output| {
            let new =
                Python::attach(|py| origin.bind(py)?.allocate(output, None).map(|(new, array)| (new.unbind(), array)));
            let (new, array) = new.map_err(|error| {
                failure = Some(error);
                Error::new(ErrorKind::Memory, String::new())
            })?;
            made.push((new, output.shape.0[0]));
            Ok(array)
        };
        let outcome = self.perform(items, || work(&queue, &mut allocate));
        let outcome = failure.map_or(outcome, Err)?;
        self.reader.finish(&self.origin, self.stream)?;
        Ok((outcome, made.into_iter().map(|(new, rows)| (new.into_bound(self.py), rows)).collect()))
    }

    /// The bytes of scratch that `primitive` would take.
    pub fn scratch_size(&self, primitive: &mut dyn Primitive) -> PyResult<usize> {
        Checked::new(&self.queue, primitive).and_then(|call| call.scratch_size()).map_err(raise)
    }
}
