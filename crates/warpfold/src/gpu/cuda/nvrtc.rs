//! Finds NVRTC, and compiles kernels to cubins with it.

use std::ffi::{CStr, CString, c_char, c_int};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use libloading::os::unix::{Library, RTLD_LAZY};

use super::library::{function_table, loader_message};
use crate::gpu::driver::{Compiler, Header};
use crate::model::error::{Result, ensure, error};

/// The major versions that the kernels are written for, newest first.
const MAJORS: [u32; 2] = [13, 12];
/// glibc's flag to open a library only if the process already has it.
const RTLD_NOLOAD: c_int = 4;

function_table!(Api {
    version = "nvrtcVersion"(*mut c_int, *mut c_int);
    count_targets = "nvrtcGetNumSupportedArchs"(*mut c_int);
    targets = "nvrtcGetSupportedArchs"(*mut c_int);
    error_string = "nvrtcGetErrorString"(c_int) -> *const c_char;
    create = "nvrtcCreateProgram"(*mut usize, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char);
    compile = "nvrtcCompileProgram"(usize, c_int, *const *const c_char);
    log_size = "nvrtcGetProgramLogSize"(usize, *mut usize);
    log = "nvrtcGetProgramLog"(usize, *mut u8);
    cubin_size = "nvrtcGetCUBINSize"(usize, *mut usize);
    cubin = "nvrtcGetCUBIN"(usize, *mut u8);
    destroy = "nvrtcDestroyProgram"(*mut usize);
});

/// A loaded NVRTC.
pub struct Nvrtc {
    api: Api,
    pub version: (u32, u32),
    /// The compute capabilities that it compiles for.
    targets: Vec<c_int>,
    /// Where it was found, for people.
    pub origin: String,
}

struct Search {
    folders: Vec<PathBuf>,
    found: Option<&'static Nvrtc>,
}

static SEARCH: Mutex<Search> = Mutex::new(Search { folders: Vec::new(), found: None });

/// Adds a folder to look in before any toolkit. Python adds those of NVIDIA's wheels.
pub fn add_search_folder(folder: PathBuf) {
    SEARCH.lock().unwrap_or_else(PoisonError::into_inner).folders.push(folder);
}

impl Nvrtc {
    /// The NVRTC to use. A driver cannot load the cubins of a newer major version than its own.
    pub fn find(newest_major: u32) -> Result<&'static Self> {
        let mut search = SEARCH.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(found) = search.found {
            return Ok(found);
        }
        let found = match std::env::var_os("WARPFOLD_NVRTC").filter(|path| !path.is_empty()) {
            Some(path) => Self::open(Path::new(&path))
                .map_err(|cause| error!(Device, "WARPFOLD_NVRTC must name NVRTC's library file: {cause}"))?,
            None => Self::search(&search.folders, newest_major)?,
        };
        Ok(search.found.insert(Box::leak(Box::new(found))))
    }

    fn search(folders: &[PathBuf], newest_major: u32) -> Result<Self> {
        let majors: Vec<_> = MAJORS.into_iter().filter(|&major| major <= newest_major).collect();
        let names: Vec<_> = majors.iter().map(|major| format!("libnvrtc.so.{major}")).collect();
        let in_process = names.iter().find_map(|name| {
            // SAFETY: nothing is loaded; if the library is there, it is NVRTC.
            let library = unsafe { Library::open(Some(name), RTLD_LAZY | RTLD_NOLOAD).ok()? };
            Self::bind(library, format!("{name}, already in the process")).ok()
        });

        let toolkits = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].into_iter().filter_map(std::env::var_os);
        let toolkits = toolkits.map(PathBuf::from).chain(["/usr/local/cuda".into()]).filter(|root| root.is_absolute());
        let folders = folders.iter().cloned().chain(toolkits.flat_map(|root| [root.join("lib64"), root.join("lib")]));
        // The empty folder leaves the search to the loader.
        let mut paths =
            folders.chain([PathBuf::new()]).flat_map(|folder| names.iter().map(move |name| folder.join(name)));
        in_process.or_else(|| paths.find_map(|path| Self::open(&path).ok())).ok_or_else(|| {
            let major = majors.first().unwrap_or(&MAJORS[1]);
            error!(
                Device,
                "NVRTC, which compiles the kernels, was not found ({}): pip install 'warpfold[cuda{major}]', \
                 or install CUDA Toolkit {major}, or set WARPFOLD_NVRTC to the library file",
                names.join(" or ")
            )
        })
    }

    fn open(path: &Path) -> Result<Self, String> {
        // SAFETY: the path names NVRTC, whose initialisers are sound.
        let library = unsafe { Library::new(path) }.map_err(|cause| loader_message(&cause))?;
        let nvrtc = Self::bind(library, path.display().to_string())?;
        // NVRTC asks the loader for this by name, and the loader does not look in a wheel.
        let builtins = format!("libnvrtc-builtins.so.{}.{}", nvrtc.version.0, nvrtc.version.1);
        // SAFETY: as above. If it is not there, NVRTC finds it elsewhere or says that it is missing.
        std::mem::forget(unsafe { Library::new(path.with_file_name(builtins)) });
        Ok(nvrtc)
    }

    fn bind(library: Library, origin: String) -> Result<Self, String> {
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: the table follows `nvrtc.h`, and each call has room for what it writes.
        unsafe {
            let api = Api::bind(library.into()).map_err(|symbol| format!("{origin} lacks {symbol}"))?;
            (api.version)(&raw mut major, &raw mut minor);
            (api.count_targets)(&raw mut count);
            let mut targets = vec![0; count as usize];
            (api.targets)(targets.as_mut_ptr());
            Ok(Self { api, version: (major as u32, minor as u32), targets, origin })
        }
    }

    fn compile(&self, source: &str, headers: &[Header], options: &[String]) -> Result<Vec<u8>> {
        let api = &self.api;
        let text = |text: &str| CString::new(text).unwrap_or_default();
        let pointers = |texts: &[CString]| texts.iter().map(|text| text.as_ptr()).collect::<Vec<_>>();
        let (names, bodies): (Vec<_>, Vec<_>) = headers.iter().map(|(name, body)| (text(name), text(body))).unzip();
        let (source, options) = (text(source), options.iter().map(|option| text(option)).collect::<Vec<_>>());
        let (names_at, bodies_at, options_at) = (pointers(&names), pointers(&bodies), pointers(&options));
        // SAFETY: every string ends in a nul and outlives the program, and each buffer has the size NVRTC asked for.
        unsafe {
            let (mut program, count) = (0, headers.len() as c_int);
            let name = c"warpfold.cu".as_ptr();
            let status =
                (api.create)(&raw mut program, source.as_ptr(), name, count, bodies_at.as_ptr(), names_at.as_ptr());
            ensure!(status == 0, Device, "NVRTC failed to start: {:?}", CStr::from_ptr((api.error_string)(status)));
            let status = (api.compile)(program, options.len() as c_int, options_at.as_ptr());
            let (size_of, read) = if status == 0 { (api.cubin_size, api.cubin) } else { (api.log_size, api.log) };
            let mut size = 0;
            size_of(program, &raw mut size);
            let mut output = vec![0; size];
            read(program, output.as_mut_ptr());
            (api.destroy)(&raw mut program);
            let log = || String::from_utf8_lossy(&output).trim_end_matches(['\0', '\n']).to_owned();
            ensure!(status == 0, Device, "NVRTC ({}) failed to compile a kernel:\n{}", self.origin, log());
            Ok(output)
        }
    }
}

/// Compiles for one kind of card. NVRTC is looked for when it is first needed.
pub struct NvrtcCompiler {
    /// Such as 90.
    pub capability: u32,
    pub newest_major: u32,
}

impl NvrtcCompiler {
    fn options(&self, nvrtc: &Nvrtc) -> Vec<String> {
        // Fused multiply-adds would round otherwise than the CPU does.
        let fixed = ["--std=c++17", "--fmad=false", "-default-device"];
        // Leaving out the declarations that no kernel uses shortens each compilation.
        let minimal = (nvrtc.version >= (12, 4)).then_some("--minimal");
        fixed.into_iter().chain(minimal).map(String::from).chain([format!("-arch=sm_{}", self.capability)]).collect()
    }
}

// SAFETY: NVRTC compiles the text it is given.
unsafe impl Compiler for NvrtcCompiler {
    fn identity(&self) -> Result<String> {
        let (nvrtc, capability) = (Nvrtc::find(self.newest_major)?, self.capability);
        let ((major, minor), cure) = (nvrtc.version, "set WARPFOLD_NVRTC to the library file of one that suits");
        ensure!(major <= self.newest_major, Device, "NVRTC {major}.{minor} is newer than the driver: {cure}");
        ensure!(
            nvrtc.targets.contains(&(capability as c_int)),
            Device,
            "NVRTC {major}.{minor} cannot compile for sm_{capability}: {cure}"
        );
        Ok(format!("NVRTC {major}.{minor} {}", self.options(nvrtc).join(" ")))
    }

    fn compile(&self, source: &str, headers: &[Header]) -> Result<Vec<u8>> {
        let nvrtc = Nvrtc::find(self.newest_major)?;
        nvrtc.compile(source, headers, &self.options(nvrtc))
    }
}
