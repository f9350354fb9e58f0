//! The handler that a program of JAX's calls, through XLA's foreign function interface.
//!
//! It describes the operands as [`Buffer`]s, and hands them to `_integrations/_jax/calls.py` with the name of a call.
//! That makes the ordinary native call, which is queued on XLA's stream and takes XLA's results as its new arrays.

mod api;
mod fence;
mod subnormals;

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{self, NonNull};

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use warpfold::Device;

use self::api::{Frame, Status};
use crate::arrays::xla::{Buffer, Execution};
use crate::exit::UnderWay;
use crate::package;

fn execute(frame: &Frame, device: Device, stream: usize) -> Result<(), String> {
    let name = frame.text("call").ok_or("the custom call names no call of warpfold's")?;
    let (operands, results) = frame.arrays(device).ok_or("a buffer is of a type that warpfold lacks")?;
    let run = |py: Python| {
        let call = |operands: Vec<Buffer>| package::execute_for_xla(py)?.call1((name, operands)).map(drop);
        // SAFETY: XLA keeps the buffers until the handler has returned and its stream has run what was queued.
        unsafe { Execution::lend(stream, operands, results, call) }.map_err(|error| error.to_string())
    };
    UnderWay::for_xla(run).ok_or("Python is exiting, so warpfold makes no more calls")??;
    // SAFETY: the stream is that of the call under way.
    unsafe { fence::queue(device, stream) }.map_err(|error| error.to_string())
}

extern "C" fn handler<const IS_CUDA: bool>(frame: &Frame) -> Status {
    if frame.answers_metadata() {
        return ptr::null_mut();
    }
    let (device, stream) = match if IS_CUDA { frame.card_and_stream() } else { Ok((Device::Cpu, 0)) } {
        Ok(place) => place,
        Err(status) => return status,
    };
    match subnormals::kept(|| catch_unwind(AssertUnwindSafe(|| execute(frame, device, stream)))) {
        Ok(Ok(())) => ptr::null_mut(),
        Ok(Err(message)) => frame.error(&message),
        Err(_) => frame.error("warpfold panicked"),
    }
}

#[pyfunction]
pub fn xla_handler(py: Python<'_>, is_cuda: bool) -> PyResult<Bound<'_, PyCapsule>> {
    let handler: extern "C" fn(&Frame) -> Status = if is_cuda { handler::<true> } else { handler::<false> };
    let pointer = NonNull::new(handler as *mut c_void).expect("a function has an address");
    // SAFETY: the pointer is that of a function, which lasts as long as the process.
    unsafe { PyCapsule::new_with_pointer(py, pointer, c"xla._CUSTOM_CALL_TARGET") }
}
