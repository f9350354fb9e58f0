//! The part of `cuda.h` that warpfold calls.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use super::library::{function_table, loader_message};
use crate::model::error::{Error, Result, error};

/// Any opaque pointer of the driver's, or an address on a card.
pub type Handle = usize;

const OUT_OF_MEMORY: c_int = 2;
pub const COMPUTE_CAPABILITY_MAJOR: c_int = 75;
pub const COMPUTE_CAPABILITY_MINOR: c_int = 76;
pub const MULTIPROCESSOR_COUNT: c_int = 16;
pub const MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: c_int = 97;
pub const MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
pub const STREAM_NON_BLOCKING: c_uint = 1;
pub const CAPTURE_MODE_THREAD_LOCAL: c_int = 1;
pub const CAPTURE_MODE_RELAXED: c_int = 2;
pub const POOL_RELEASE_THRESHOLD: c_int = 4;
pub const ALLOCATION_PINNED: c_int = 1;
pub const LOCATION_DEVICE: c_int = 1;
pub const PROGRAMMATIC_STREAM_SERIALIZATION: c_int = 6;

/// `CUmemPoolProps`.
#[repr(C)]
pub struct PoolProperties {
    pub allocation_type: c_int,
    pub handle_types: c_int,
    pub location_type: c_int,
    pub location_id: c_int,
    pub unused: [u64; 9],
}

/// `CUlaunchAttribute`.
#[repr(C)]
pub struct LaunchAttribute {
    pub id: c_int,
    pub value: [u64; 8],
}

/// `CUlaunchConfig`.
#[repr(C)]
pub struct LaunchConfig {
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub stream: Handle,
    pub attributes: *const LaunchAttribute,
    pub attribute_count: c_uint,
}

function_table!(Api {
    init = "cuInit"(c_uint);
    driver_version = "cuDriverGetVersion"(*mut c_int);
    error_name = "cuGetErrorName"(c_int, *mut *const c_char);
    error_string = "cuGetErrorString"(c_int, *mut *const c_char);
    count_devices = "cuDeviceGetCount"(*mut c_int);
    device = "cuDeviceGet"(*mut c_int, c_int);
    device_name = "cuDeviceGetName"(*mut c_char, c_int, c_int);
    device_attribute = "cuDeviceGetAttribute"(*mut c_int, c_int, c_int);
    retain_primary_context = "cuDevicePrimaryCtxRetain"(*mut Handle, c_int);
    current_context = "cuCtxGetCurrent"(*mut Handle);
    push_context = "cuCtxPushCurrent_v2"(Handle);
    pop_context = "cuCtxPopCurrent_v2"(*mut Handle);
    load_module = "cuModuleLoadData"(*mut Handle, *const c_void);
    function = "cuModuleGetFunction"(*mut Handle, Handle, *const c_char);
    set_function_attribute = "cuFuncSetAttribute"(Handle, c_int, c_int);
    launch = "cuLaunchKernelEx"(*const LaunchConfig, Handle, *const *const c_void, *const *const c_void);
    create_pool = "cuMemPoolCreate"(*mut Handle, *const PoolProperties);
    set_pool_attribute = "cuMemPoolSetAttribute"(Handle, c_int, *const c_void);
    allocate = "cuMemAllocFromPoolAsync"(*mut Handle, usize, Handle, Handle);
    free = "cuMemFreeAsync"(Handle, Handle);
    fill = "cuMemsetD8Async"(Handle, u8, usize, Handle);
    upload = "cuMemcpyHtoDAsync_v2"(Handle, *const c_void, usize, Handle);
    download = "cuMemcpyDtoHAsync_v2"(*mut c_void, Handle, usize, Handle);
    create_stream = "cuStreamCreate"(*mut Handle, c_uint);
    destroy_stream = "cuStreamDestroy_v2"(Handle);
    synchronize = "cuStreamSynchronize"(Handle);
    stream_id = "cuStreamGetId"(Handle, *mut u64);
    capture_status = "cuStreamIsCapturing"(Handle, *mut c_int);
    exchange_capture_mode = "cuThreadExchangeStreamCaptureMode"(*mut c_int);
    begin_capture = "cuStreamBeginCapture_v2"(Handle, c_int);
    end_capture = "cuStreamEndCapture"(Handle, *mut Handle);
    instantiate = "cuGraphInstantiateWithFlags"(*mut Handle, Handle, u64);
    destroy_graph = "cuGraphDestroy"(Handle);
    launch_graph = "cuGraphLaunch"(Handle, Handle);
    destroy_instance = "cuGraphExecDestroy"(Handle);
});

/// Calls the driver. A first argument of `out` stands for the place where it writes the value returned.
macro_rules! cuda {
    ($api:expr, $function:ident(out $(, $argument:expr)*)) => {{
        let mut value = Default::default();
        cuda!($api, $function(&raw mut value $(, $argument)*)).map(|()| value)
    }};
    ($api:expr, $function:ident($($argument:expr),*)) => {
        match ($api.$function)($($argument),*) {
            0 => Ok(()),
            status => Err($api.failure(stringify!($function), status)),
        }
    };
}

pub(super) use cuda;

impl Api {
    /// The driver, loaded and started on first use.
    pub fn get() -> Result<&'static Self> {
        static API: OnceLock<Result<Api>> = OnceLock::new();
        API.get_or_init(Self::load).as_ref().map_err(Error::clone)
    }

    fn load() -> Result<Self> {
        // SAFETY: this is NVIDIA's driver, and the table follows its header.
        unsafe {
            let library = libloading::Library::new("libcuda.so.1")
                .map_err(|cause| error!(Device, "NVIDIA's driver is not installed ({})", loader_message(&cause)))?;
            let api = Self::bind(library)
                .map_err(|symbol| error!(Device, "NVIDIA's driver lacks {symbol}: install version 525 or later"))?;
            cuda!(api, init(0))?;
            Ok(api)
        }
    }

    pub fn device_count(&self) -> Result<u32> {
        // SAFETY: the driver writes one integer.
        unsafe { cuda!(self, count_devices(out)).map(|count: c_int| count as u32) }
    }

    pub fn version(&self) -> Result<(u32, u32)> {
        // SAFETY: the driver writes one integer.
        let version: c_int = unsafe { cuda!(self, driver_version(out))? };
        Ok((version as u32 / 1000, version as u32 % 1000 / 10))
    }

    #[cold]
    pub fn failure(&self, call: &str, status: c_int) -> Error {
        let [name, meaning] = [self.error_name, self.error_string].map(|describe| {
            let mut text = std::ptr::null();
            // SAFETY: the driver writes a static string, or null for a status that it does not know.
            unsafe {
                describe(status, &raw mut text);
                if text.is_null() { status.to_string() } else { CStr::from_ptr(text).to_string_lossy().into_owned() }
            }
        });
        let message = format!("NVIDIA's driver failed in {call}: {meaning} ({name})");
        if status == OUT_OF_MEMORY { error!(Memory, "{message}") } else { error!(Device, "{message}") }
    }
}
