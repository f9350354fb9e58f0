//! Launches `scan/scan.cuh`, unless `bands.rs` takes the scan.

mod bands;
pub mod head_bits;
pub mod look_back;
mod policy;

use self::bands::{Bands, describe_start};
use self::head_bits::even_flags;
use self::look_back::LookBack;
use self::policy::{ScanPolicy, takes_double_runs};
use super::shape::{Partition, ScanShape};
use crate::backend::gpu::access::Access;
use crate::backend::gpu::kernel::Kernel;
use crate::backend::gpu::kernel::{Entry, Template};
use crate::backend::gpu::plan::Plan;
use crate::base::error::Result;
use crate::ops::job::BoundJob;

static TEMPLATE: Template = Template { header: "scan/scan", name: "Scan" };
/// A large ragged scan first searches the offsets, with a thread for each tile.
const SEARCH: Entry = Entry::new("plan", 128, 1);

/// Blocks on a multiprocessor, by how many registers the kernel will want.
fn resident_blocks(job: &BoundJob, scan: &ScanShape, usual: usize) -> usize {
    match job.operator.accumulator.size() {
        ..=8 if job.is_aligned() && scan.width == 1 => usual,
        ..=16 if job.is_aligned() && scan.width == 1 && takes_double_runs(job) => usual,
        ..=16 => usual.min(3),
        _ => 1,
    }
}

/// Adds one of the types of `scan/heads.cuh`. A reverse scan meets `padding` places before the last row.
/// `firsts` is where an earlier launch leaves its search, if there is one.
fn describe_heads(kernel: &mut Kernel, partition: Partition, padding: usize, firsts: Option<usize>) {
    match partition {
        Partition::Whole => kernel.type_argument([0], |_| "wf::NoHeads".into()).number("heads.unused", 0usize),
        Partition::Even(len) => kernel
            .type_argument([1], |_| "wf::EvenHeads".into())
            .divisor("heads.length", len)
            .number("heads.phase", (len - padding % len) % len)
            .number("heads.pattern", even_flags(len)),
        Partition::Ragged(offsets) => {
            let (access, is_planned) = (Access::for_list(offsets.array()), firsts.is_some());
            let key = [access.code(), is_planned.into()];
            kernel.type_argument(key, |_| format!("wf::StoredHeads<{access}, {is_planned}>"));
            kernel.member("heads.offsets").array(offsets.array(), access);
            kernel.number("heads.count", offsets.segments() + 1).address("heads.firsts", firsts.unwrap_or(0))
        }
    };
}

pub fn scan(plan: &mut Plan, job: &BoundJob, scan: &ScanShape) -> Result<()> {
    let in_words = job.in_words(scan.width);
    let (job, width) = in_words.as_ref().map_or((job, scan.width), |(job, width)| (job, *width));
    scan_described(plan, job, &ScanShape { width, ..*scan }, &|kernel| job.describe(kernel, false))
}

/// `describe` stands for [`BoundJob::describe`], and may give the job's arrays types of its own.
pub fn scan_described(plan: &mut Plan, job: &BoundJob, scan: &ScanShape, describe: &dyn Fn(&mut Kernel)) -> Result<()> {
    if let Some(bands) = Bands::new(&plan.tuning().bands, job, scan) {
        return bands.launch(plan, job, scan, describe);
    }
    let tuning = &plan.tuning().scan;
    let policy = ScanPolicy::new(tuning, job, scan);
    let (tiles, bands) = (scan.rows.div_ceil(policy.tile()), scan.width.div_ceil(policy.columns()));
    let is_planned =
        matches!(scan.partition, Partition::Ragged(_)) && tiles * bands > plan.tuning().single_launch_blocks;
    // Where segments divide a tile, no tile needs another's total.
    let is_chained = tiles > 1 && !matches!(scan.partition, Partition::Even(len) if policy.tile().is_multiple_of(len));
    let look_back = is_chained.then(|| {
        let bytes = policy.columns() / policy.tile_states * job.operator.accumulator.size();
        LookBack::reserve(plan, tiles, bands, policy.tile_states, bytes)
    });
    let (look_back, firsts) = (look_back.unwrap_or_default(), is_planned.then(|| plan.reserve(tiles + 1, 8)));

    let entry = Entry::new("scan", policy.threads, resident_blocks(job, scan, tuning.resident));
    let launches = [(SEARCH, SEARCH.cover(tiles + 1)?), (entry, entry.grid(tiles * bands)?)];
    plan.launch_each(&TEMPLATE, &launches[usize::from(!is_planned)..], &|kernel| {
        policy.describe(kernel);
        kernel.constant("RADIX", tuning.radix);
        kernel.constant("REVERSE", scan.rules.reverse).constant("EXCLUSIVE", scan.rules.exclusive);
        describe(kernel);
        let padding = if scan.rules.reverse { tiles * policy.tile() - scan.rows } else { 0 };
        describe_heads(kernel, scan.partition, padding, firsts);
        kernel.number("rows", scan.rows).number("width", scan.width).number("tiles", tiles).divisor("bands", bands);
        kernel.address("counter", look_back.counter).address("tile_states", look_back.states);
        describe_start(kernel, job);
        kernel.value("outside", &job.written_for(job.operator.identity()));
    })
}
