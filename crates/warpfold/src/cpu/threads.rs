//! The one work splitter.

use std::num::NonZero;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::model::error::{Result, ensure, error, reserved};

/// Below this many tasks, waking a thread costs more than it saves.
const FEWEST_SHARED_TASKS: usize = 4;
const MAX_THREADS: usize = 4096;

/// Zero until it is set or first needed.
static THREADS: AtomicUsize = AtomicUsize::new(0);

/// The threads that help the calling one. A forked child inherits this but none of the threads, and perhaps a
/// held lock, so it makes its own.
struct Helpers {
    process: u32,
    pool: Mutex<Option<Arc<ThreadPool>>>,
}

static HELPERS: AtomicPtr<Helpers> = AtomicPtr::new(std::ptr::null_mut());

/// Sets how many threads each CPU call may use, the calling one included. Results do not depend on it.
///
/// The default is the number of processors that the process may run on.
///
/// ```
/// warpfold::set_num_threads(2)?;
/// # Ok::<(), warpfold::Error>(())
/// ```
pub fn set_num_threads(threads: usize) -> Result<()> {
    ensure!((1..=MAX_THREADS).contains(&threads), Value, "the number of threads must be from 1 to {MAX_THREADS}");
    THREADS.store(threads, Ordering::Relaxed);
    Ok(())
}

pub fn num_threads() -> usize {
    if THREADS.load(Ordering::Relaxed) == 0 {
        let default = std::thread::available_parallelism().map_or(1, NonZero::get);
        _ = THREADS.compare_exchange(0, default, Ordering::Relaxed, Ordering::Relaxed);
    }
    THREADS.load(Ordering::Relaxed)
}

fn helpers_of_this_process() -> &'static Helpers {
    let process = std::process::id();
    loop {
        let seen = HELPERS.load(Ordering::Acquire);
        // SAFETY: the pointer is null or a leaked box.
        match unsafe { seen.as_ref() } {
            Some(helpers) if helpers.process == process => return helpers,
            _ => {
                let fresh = Box::into_raw(Box::new(Helpers { process, pool: Mutex::new(None) }));
                _ = HELPERS.compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Acquire);
            }
        }
    }
}

fn pool_of(size: usize) -> Result<Arc<ThreadPool>> {
    let mut current = helpers_of_this_process().pool.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(pool) = current.as_ref().filter(|pool| pool.current_num_threads() == size) {
        return Ok(pool.clone());
    }
    let builder = ThreadPoolBuilder::new().num_threads(size).thread_name(|index| format!("warpfold-{index}"));
    let pool = builder.build().map_err(|cause| error!(Memory, "cannot start {size} threads: {cause}"))?;
    Ok(current.insert(Arc::new(pool)).clone())
}

/// Runs `work` for each task under `tasks`, in any order. Each thread has a `State` of its own.
pub fn for_each_task<State: Default>(tasks: usize, work: impl Fn(&mut State, usize) + Sync) -> Result<()> {
    share_tasks(tasks, usize::MAX, work)
}

/// The same, and gives what each task returned.
pub fn map_tasks<State: Default, T: Send + Sync>(
    tasks: usize,
    work: impl Fn(&mut State, usize) -> T + Sync,
) -> Result<Vec<T>> {
    let mut results = reserved(tasks)?;
    results.resize_with(tasks, OnceLock::new);
    for_each_task(tasks, |state, task| _ = results[task].set(work(state, task)))?;
    Ok(results.into_iter().filter_map(OnceLock::into_inner).collect())
}

/// As [`for_each_task`], but a task starts only once every earlier one has, so it may wait for them.
pub fn for_each_task_in_order<State: Default>(tasks: usize, work: impl Fn(&mut State, usize) + Sync) -> Result<()> {
    share_tasks(tasks, 1, work)
}

fn share_tasks<State: Default>(tasks: usize, most: usize, work: impl Fn(&mut State, usize) + Sync) -> Result<()> {
    let next = AtomicUsize::new(0);
    let threads = if tasks < FEWEST_SHARED_TASKS { 1 } else { num_threads() };
    let take_tasks = || {
        let mut state = State::default();
        loop {
            // Neighbouring tasks go to one thread while there are many left, which keeps its reads in one stream.
            let batch = (tasks.saturating_sub(next.load(Ordering::Relaxed)) / (4 * threads)).clamp(1, most);
            let first = next.fetch_add(batch, Ordering::Relaxed);
            if first >= tasks {
                break;
            }
            (first..tasks.min(first + batch)).for_each(|task| work(&mut state, task));
        }
    };
    if threads == 1 {
        take_tasks();
    } else {
        pool_of(threads - 1)?.in_place_scope(|scope| {
            (1..threads.min(tasks / 2)).for_each(|_| scope.spawn(|_| take_tasks()));
            take_tasks();
        });
    }
    Ok(())
}
