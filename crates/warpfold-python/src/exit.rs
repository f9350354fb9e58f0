//! Keeps daemon threads out of native calls once the interpreter is about to exit.
//!
//! Before Python 3.14, a thread that asks for the GIL during finalisation is ended by a forced unwind, which aborts the
//! process if it meets a frame of Rust's. Calls do ask for it, whenever they call back into Python. So at exit, the calls
//! under way are left to finish, and later ones from other threads never start.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::SeqCst};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

/// A call that takes longer is at work without the GIL, and PyO3 stops its thread safely when it comes back.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

static CALLS_UNDER_WAY: AtomicIsize = AtomicIsize::new(0);
static EXITING_THREAD: OnceLock<ThreadId> = OnceLock::new();

thread_local! {
    /// Whether this thread is within a handler of XLA's. XLA waits for its threads at exit, so they must never park.
    static IS_XLAS: Cell<bool> = const { Cell::new(false) };
}

fn is_shut_out() -> bool {
    EXITING_THREAD.get().is_some_and(|&exiting| exiting != thread::current().id())
}

/// Lives as long as a call that may run Python code.
pub struct UnderWay(());

impl UnderWay {
    pub fn begin(py: Python) -> Self {
        while is_shut_out() && !IS_XLAS.get() {
            py.detach(thread::park);
        }
        CALLS_UNDER_WAY.fetch_add(1, SeqCst);
        Self(())
    }

    /// Runs the `work` of a handler of XLA's, unless the interpreter is about to exit.
    pub fn for_xla<T>(work: impl FnOnce(Python) -> T) -> Option<T> {
        CALLS_UNDER_WAY.fetch_add(1, SeqCst);
        let (_under_way, was_xlas) = (Self(()), IS_XLAS.replace(true));
        let outcome = if is_shut_out() { None } else { Python::try_attach(work) };
        IS_XLAS.set(was_xlas);
        outcome
    }
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        CALLS_UNDER_WAY.fetch_sub(1, SeqCst);
    }
}

/// A handler of `atexit` that acts when it is dropped. That is after every other handler, which may still need the
/// threads.
#[pyclass(frozen)]
struct LastHandler {
    /// `multiprocessing` drops the handlers of a child without running them.
    has_run: AtomicBool,
}

#[pymethods]
impl LastHandler {
    fn __call__(&self) {
        self.has_run.store(true, SeqCst);
    }
}

impl Drop for LastHandler {
    fn drop(&mut self) {
        if self.has_run.load(SeqCst) && EXITING_THREAD.set(thread::current().id()).is_ok() {
            let started = Instant::now();
            while CALLS_UNDER_WAY.load(SeqCst) > 0 && started.elapsed() < LONGEST_WAIT {
                Python::attach(|py| py.detach(|| thread::sleep(Duration::from_millis(1))));
            }
        }
    }
}

/// A forked child has none of its parent's other threads.
#[pyfunction]
fn forget_calls() {
    CALLS_UNDER_WAY.store(0, SeqCst);
}

pub fn register_handlers(py: Python) -> PyResult<()> {
    py.import("atexit")?.call_method1("register", (LastHandler { has_run: AtomicBool::new(false) },))?;
    if !cfg!(unix) {
        return Ok(());
    }
    let in_child = [("after_in_child", wrap_pyfunction!(forget_calls, py)?)].into_py_dict(py)?;
    py.import("os")?.call_method("register_at_fork", (), Some(&in_child)).map(drop)
}
