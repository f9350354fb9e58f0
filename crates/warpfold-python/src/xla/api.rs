//! The structs of XLA's foreign function interface that the handler uses, as `xla/ffi/api/c_api.h` lays them out.
//!
//! XLA only appends fields, so a struct that it owns is declared here up to its last field in use.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ops::RangeInclusive;
use std::{ptr, slice};

use warpfold::Device;
use warpfold::erased::{DType, RawArray};

/// The minor versions that these structs were compared with. The major version is 0.
const MINOR_VERSIONS: RangeInclusive<c_int> = 1..=6;
const METADATA_EXTENSION: c_int = 1;
const STRING_ATTRIBUTE: c_int = 4;
const UNKNOWN_ERROR: c_int = 2;

/// `XLA_FFI_Error`, which is opaque. Null stands for success.
pub type Status = *mut c_void;

/// The two fields that start most of XLA's structs.
#[repr(C)]
struct Head {
    size: usize,
    extension: *mut Extension,
}

impl Head {
    fn of<T>() -> Self {
        Self { size: size_of::<T>(), extension: ptr::null_mut() }
    }
}

/// `XLA_FFI_Metadata_Extension`. An extension of another kind ends before `metadata`.
#[repr(C)]
struct Extension {
    size: usize,
    kind: c_int,
    next: *mut Self,
    metadata: *mut Metadata,
}

#[repr(C)]
struct Version {
    head: Head,
    major: c_int,
    minor: c_int,
}

#[repr(C)]
struct Metadata {
    size: usize,
    version: Version,
    traits: u32,
}

#[repr(C)]
struct NewError {
    head: Head,
    message: *const c_char,
    code: c_int,
}

/// The arguments of a function that writes one fact about a call.
#[repr(C)]
struct Query<T> {
    head: Head,
    context: *mut c_void,
    answer: T,
}

type Getter<T> = unsafe extern "C" fn(*mut Query<T>) -> Status;

#[repr(C)]
struct Api {
    head: Head,
    version: Version,
    internal: usize,
    create_error: unsafe extern "C" fn(*mut NewError) -> Status,
    before_stream: [usize; 3],
    stream: Getter<usize>,
    before_ordinal: [usize; 12],
    device_ordinal: Getter<i32>,
}

#[repr(C)]
struct Buffer {
    head: Head,
    dtype: c_int,
    data: *mut c_void,
    rank: i64,
    shape: *const i64,
}

/// `XLA_FFI_Args` or `XLA_FFI_Rets`. Buffers are their only kind of member.
#[repr(C)]
struct Buffers {
    head: Head,
    count: i64,
    kinds: *const c_int,
    buffers: *const *const Buffer,
}

#[repr(C)]
struct Bytes {
    first: *const u8,
    len: usize,
}

#[repr(C)]
struct Attributes {
    head: Head,
    count: i64,
    kinds: *const c_int,
    names: *const *const Bytes,
    values: *const *const c_void,
}

/// `XLA_FFI_CallFrame`. Only XLA makes one, so its pointers are valid while it is borrowed.
#[repr(C)]
pub struct Frame {
    head: Head,
    api: *const Api,
    context: *mut c_void,
    stage: c_int,
    operands: Buffers,
    results: Buffers,
    attributes: Attributes,
}

/// # Safety
///
/// Unless `count` is 0, `first` must point to that many items, which outlive `'a`.
unsafe fn list<'a, T>(first: *const T, count: usize) -> &'a [T] {
    // SAFETY: there are items, so `first` points to them.
    if count == 0 { &[] } else { unsafe { slice::from_raw_parts(first, count) } }
}

/// Converts an `XLA_FFI_DataType`.
fn dtype_of(code: c_int) -> Option<DType> {
    use DType::*;
    match code {
        15 => Some(C64),
        16 => Some(BF16),
        18 => Some(C128),
        _ => [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64].get(usize::try_from(code - 1).ok()?).copied(),
    }
}

impl Frame {
    fn api(&self) -> &Api {
        // SAFETY: the frame of a call that runs points to XLA's table, which lasts as long as the process.
        unsafe { &*self.api }
    }

    /// If XLA only asks what the handler is, this answers and gives true. The handler claims no trait, so XLA keeps it
    /// out of command buffers.
    pub fn answers_metadata(&self) -> bool {
        let extension = self.head.extension;
        // SAFETY: every extension has a kind, and one of this kind points to metadata for the handler to fill.
        // The table is null or valid.
        unsafe {
            let is_asked = !extension.is_null() && (*extension).kind == METADATA_EXTENSION;
            if is_asked {
                // XLA refuses a handler of a later version than its own. That of JAX 0.8 asks with no table.
                let minor = self.api.as_ref().map_or(*MINOR_VERSIONS.start(), |api| api.version.minor);
                let minor = minor.min(*MINOR_VERSIONS.end());
                (*(*extension).metadata).version = Version { head: Head::of::<Version>(), major: 0, minor };
                (*(*extension).metadata).traits = 0;
            }
            is_asked
        }
    }

    pub fn error(&self, message: &str) -> Status {
        let message = CString::new(message.replace('\0', "")).unwrap_or_default();
        let mut error = NewError { head: Head::of::<NewError>(), message: message.as_ptr(), code: UNKNOWN_ERROR };
        // SAFETY: the message ends with a NUL, and XLA copies it before it returns.
        unsafe { (self.api().create_error)(&mut error) }
    }

    fn ask<T: Default>(&self, getter: Getter<T>) -> Result<T, Status> {
        let mut query = Query { head: Head::of::<Query<T>>(), context: self.context, answer: T::default() };
        // SAFETY: the getter is from this frame's table, and the context is that of the call under way.
        let status = unsafe { getter(&mut query) };
        if status.is_null() { Ok(query.answer) } else { Err(status) }
    }

    /// The card and the stream of a call on CUDA.
    pub fn card_and_stream(&self) -> Result<(Device, usize), Status> {
        Ok((Device::Cuda(self.ask(self.api().device_ordinal)? as u32), self.ask(self.api().stream)?))
    }

    /// The attribute `name`, if it is a string.
    pub fn text(&self, name: &str) -> Option<&str> {
        let Attributes { count, kinds, names, values, .. } = self.attributes;
        // SAFETY: each list has `count` members, and a name or the value of a string is a span of bytes.
        unsafe {
            let bytes = |span: *const Bytes| list((*span).first, (*span).len);
            let at = list(names, count as usize).iter().position(|&own| bytes(own) == name.as_bytes())?;
            (*kinds.add(at) == STRING_ATTRIBUTE).then(|| str::from_utf8(bytes((*values.add(at)).cast())).ok())?
        }
    }

    /// The operands and the results, which are in C order on `device`. `None` if warpfold lacks one's type.
    pub fn arrays(&self, device: Device) -> Option<(Vec<RawArray>, Vec<RawArray>)> {
        let describe = |&buffer: &*const Buffer| {
            // SAFETY: each member is a buffer, whose shape has `rank` numbers.
            let (buffer, shape) = unsafe { (&*buffer, list((*buffer).shape, (*buffer).rank as usize)) };
            let shape = Vec::from_iter(shape.iter().map(|&len| len as usize));
            Some(RawArray::dense(device, buffer.data as usize, dtype_of(buffer.dtype)?, &shape))
        };
        // SAFETY: the list has `count` members.
        let all = |own: &Buffers| unsafe { list(own.buffers, own.count as usize) }.iter().map(describe).collect();
        Option::zip(all(&self.operands), all(&self.results))
    }
}
