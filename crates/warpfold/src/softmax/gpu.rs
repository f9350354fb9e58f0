//! Launches `softmax/rows.cuh` for rows that fit a block's registers, and `softmax/tiles.cuh` for all else.

use crate::backend::gpu::kernel::{Entry, Template};
use crate::backend::gpu::plan::Plan;
use crate::backend::gpu::tuning::{SoftmaxTuning, items_in, odd_up_to};
use crate::base::error::Result;
use crate::ops::job::BoundJob;
use crate::scan::gpu::head_bits::HeadBits;
use crate::scan::shape::ScanShape;

static ROWS: Template = Template { header: "softmax/rows", name: "SoftmaxRows" };
static TILES: Template = Template { header: "softmax/tiles", name: "SoftmaxTiles" };
/// The lanes of a warp on every card.
const LANES: usize = 32;
/// Rows of fewer bytes pass through shared memory.
const LINE_BYTES: usize = 128;

/// The threads that take one row, and the runs of each.
struct Team {
    threads: usize,
    runs: usize,
}

impl Team {
    /// For rows of `len` items in runs of `run`, unless they are too short to fill vectors, or too long.
    fn new(tuning: &SoftmaxTuning, len: usize, run: usize) -> Option<Self> {
        let is_aligned = len.is_multiple_of(run);
        let runs = if is_aligned { len / run } else { (len + run - 1).div_ceil(run) };
        let threads = runs.div_ceil(tuning.runs[0]).next_power_of_two().clamp(4, tuning.most_threads);
        // A team of one warp needs no shared memory, but 16-bit items, once widened, would spill its registers.
        let threads = if runs <= LANES * tuning.runs[1] && run <= 4 { threads.min(LANES) } else { threads };
        let team = Self { threads, runs: runs.div_ceil(threads) };
        (runs >= tuning.least_runs[usize::from(!is_aligned)] && team.runs <= tuning.runs[1]).then_some(team)
    }
}

pub fn softmax(plan: &mut Plan, job: &BoundJob, shape: &ScanShape, log: bool) -> Result<()> {
    let (tuning, size) = (&plan.tuning().softmax, job.operator.item.size());
    let run = job.source.run_len().min(items_in(16, size));
    let len = shape.even_len();
    let Some((len, team)) = len.filter(|_| shape.width == 1).and_then(|len| Some((len, Team::new(tuning, len, run)?)))
    else {
        return in_tiles(plan, job, shape, (len, run), log);
    };
    let threads = if team.threads > LANES { team.threads } else { tuning.threads };
    let (entry, rows) = (Entry::new("softmax", threads, (tuning.resident_threads / threads).max(1)), shape.rows / len);
    plan.launch_each(&ROWS, &[(entry, entry.grid(rows.div_ceil(threads / team.threads))?)], &|kernel| {
        kernel.constant("THREADS", threads).constant("TEAM", team.threads).constant("RUNS", team.runs);
        kernel.constant("RUN", run).constant("IS_ALIGNED", len.is_multiple_of(run)).constant("IS_LOG", log);
        job.describe(kernel, false);
        kernel.number("rows", rows).number("length", len);
    })
}

/// `len` is that of every segment, if they have one.
fn in_tiles(
    plan: &mut Plan,
    job: &BoundJob,
    shape: &ScanShape,
    (len, run): (Option<usize>, usize),
    log: bool,
) -> Result<()> {
    let (tuning, size, width) = (&plan.tuning().softmax, job.operator.item.size(), shape.width);
    let (threads, own_rows) = (tuning.threads, odd_up_to(tuning.thread_bytes / size.max(4)));
    // A wide array of a few rows would leave most of each thread's places empty.
    let own_rows = if width >= threads { own_rows.min(shape.rows | 1) } else { own_rows };
    // Segments that may cross tiles are finished a warp to a band.
    let across = shape.threads_across(if len.is_some() { threads } else { 0 }, own_rows, LANES);
    let (most, bands) = (threads / across * own_rows, width.div_ceil(across));
    let (tile, tiles, crosses) = match len {
        Some(len) if len <= most => (most / len * len, shape.rows.div_ceil(most / len * len), false),
        // The last head is the row after the last.
        _ => (most, shape.rows / most + 1, true),
    };
    let heads = HeadBits::new(plan, shape)?;
    let mut reserve = |count, size| if crosses { plan.reserve(count, size) } else { 0 };
    let lists = ["closings", "carries", "totals"].map(|name| (name, reserve(tiles * width, 2 * size.max(4))));
    let entering = reserve(tiles + 1, 16);

    let [within, join, rest] = [("within", tuning.resident), ("join", 1), ("across", 1)]
        .map(|(name, resident)| Entry::new(name, threads, resident));
    let launches = [
        (within, within.grid(tiles * bands)?),
        (join, join.cover(tiles * width)?),
        (rest, rest.cover(tiles * bands * LANES)?),
    ];
    plan.launch_each(&TILES, &launches[..if crosses { 3 } else { 1 }], &|kernel| {
        kernel.constant("THREADS", threads).constant("ACROSS", across).constant("ROWS", own_rows);
        kernel.constant("RUN", if bands == 1 && width * size < LINE_BYTES { run } else { 0 });
        kernel.constant("CROSSES", crosses).constant("IS_LOG", log);
        job.describe(kernel, false);
        heads.describe(kernel);
        kernel.number("width", width).number("tiles", tiles).divisor("tile", tile).divisor("bands", bands);
        lists.iter().for_each(|&(name, address)| _ = kernel.address(name, address));
        kernel.address("entering", entering);
    })
}
