//! Launches `softmax/short.cuh` for a short axis, `softmax/rows.cuh` for other rows, and `softmax/tiles.cuh` for all
//! else.

use crate::backend::gpu::kernel::{Entry, Template};
use crate::backend::gpu::plan::Plan;
use crate::backend::gpu::tuning::{SoftmaxTuning, items_in, odd_up_to};
use crate::base::error::Result;
use crate::ops::job::BoundJob;
use crate::scan::gpu::head_bits::HeadBits;
use crate::scan::shape::ScanShape;

static ROWS: Template = Template { header: "softmax/rows", name: "SoftmaxRows" };
static SHORT: Template = Template { header: "softmax/short", name: "SoftmaxShort" };
static TILES: Template = Template { header: "softmax/tiles", name: "SoftmaxTiles" };
/// The lanes of a warp on every card.
const LANES: usize = 32;
/// Rows of fewer bytes pass through shared memory.
const LINE_BYTES: usize = 128;
const SECTOR_BYTES: usize = 32;
/// The longest axis whose lines go to single threads, and about what each such thread holds.
const LONGEST_SHORT: usize = 16;
const SHORT_BYTES: usize = 64;

/// The most runs that a row of `len` items touches.
fn runs_of_row(len: usize, run: usize) -> usize {
    if len.is_multiple_of(run) { len / run } else { (len + run - 1).div_ceil(run) }
}

/// The threads that take one row, and the runs of each.
struct Team {
    threads: usize,
    runs: usize,
}

impl Team {
    /// For rows of `len` items in runs of `run`, unless they are too short to fill vectors, or too long.
    fn new(tuning: &SoftmaxTuning, len: usize, run: usize) -> Option<Self> {
        let (is_aligned, runs) = (len.is_multiple_of(run), runs_of_row(len, run));
        let threads = runs.div_ceil(tuning.runs[0]).next_power_of_two().clamp(4, tuning.most_threads);
        // A team of one warp needs no shared memory, but 16-bit items, once widened, would spill its registers.
        let threads = if runs <= LANES * tuning.runs[1] && run <= 4 { threads.min(LANES) } else { threads };
        let team = Self { threads, runs: runs.div_ceil(threads) };
        (runs >= tuning.least_runs[usize::from(!is_aligned)] && team.runs <= tuning.runs[1]).then_some(team)
    }
}

pub fn softmax(plan: &mut Plan, job: &BoundJob, shape: &ScanShape, log: bool) -> Result<()> {
    let (tuning, size, width) = (&plan.tuning().softmax, job.operator.item.size(), shape.width);
    let run = job.source.run_len().min(items_in(16, size));
    let Some(len) = shape.even_len() else { return in_tiles(plan, job, shape, (None, run), log) };
    // Threads that take a line each must together write whole sectors, in one store or a few.
    let is_coalesced = width * size >= SECTOR_BYTES || size >= 4 && len * width * size <= 16;
    match Team::new(tuning, len, run).filter(|_| width == 1) {
        _ if len <= LONGEST_SHORT && is_coalesced => along_short_axis(plan, job, shape, len, log),
        Some(team) => in_rows(plan, job, [shape.rows / len, len, run], team, log),
        None if width == 1 && len > tuning.threads * run => {
            let team = Team { threads: tuning.threads, runs: tuning.runs[usize::from(size == 8)] };
            in_rows(plan, job, [shape.rows / len, len, run], team, log)
        }
        None => in_tiles(plan, job, shape, (Some(len), run), log),
    }
}

fn along_short_axis(plan: &mut Plan, job: &BoundJob, shape: &ScanShape, len: usize, log: bool) -> Result<()> {
    let (tuning, lines) = (&plan.tuning().softmax, shape.rows / len * shape.width);
    let each = (SHORT_BYTES / (len * job.operator.item.size().max(4))).clamp(1, 4);
    let entry = Entry::new("softmax", tuning.threads, 1);
    plan.launch_each(&SHORT, &[(entry, entry.cover(lines.div_ceil(each))?)], &|kernel| {
        kernel.constant("THREADS", tuning.threads).constant("LENGTH", len).constant("LINES", each);
        kernel.constant("IS_LOG", log);
        job.describe(kernel, false);
        kernel.number("lines", lines).divisor("width", shape.width);
    })
}

/// Rows that do not fit the `team` are cut into parts that do.
fn in_rows(plan: &mut Plan, job: &BoundJob, [rows, len, run]: [usize; 3], team: Team, log: bool) -> Result<()> {
    let (tuning, is_aligned) = (&plan.tuning().softmax, len.is_multiple_of(run));
    let threads = if team.threads > LANES { team.threads } else { tuning.threads };
    let entry = |name| Entry::new(name, threads, (tuning.resident_threads / threads).max(1));
    let is_whole = runs_of_row(len, run) <= team.threads * team.runs;
    let part_len = (team.threads * team.runs - usize::from(!is_aligned)) * run;
    let parts = if is_whole { 1 } else { len.div_ceil(part_len) };
    let total_bytes = 2 * job.operator.item.size().max(4);
    let [part_totals, row_totals] =
        [rows * parts, rows].map(|count| if is_whole { 0 } else { plan.reserve(count, total_bytes) });

    let launch = |name, blocks| entry(name).grid(blocks).map(|grid| (entry(name), grid));
    let launches: &[_] = if is_whole {
        &[launch("softmax", rows.div_ceil(threads / team.threads))?]
    } else {
        &[launch("total_parts", rows * parts)?, launch("join_parts", rows)?, launch("finish_parts", rows * parts)?]
    };
    plan.launch_each(&ROWS, launches, &|kernel| {
        kernel.constant("THREADS", threads).constant("TEAM", team.threads).constant("RUNS", team.runs);
        kernel.constant("RUN", run).constant("IS_ALIGNED", is_aligned).constant("IS_LOG", log);
        job.describe(kernel, false);
        kernel.number("rows", rows).number("length", len).divisor("parts", parts).number("part_length", part_len);
        kernel.address("part_totals", part_totals).address("row_totals", row_totals);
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
