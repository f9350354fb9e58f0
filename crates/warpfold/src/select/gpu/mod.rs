//! Launches `select/select.cuh`, or for sorted segments `select/sorted.cuh`.

mod tiers;

use smallvec::SmallVec;

use self::tiers::{LANE_KEYS, LISTED_LANES, THREAD_KEYS, Team, Tiers};
use super::job::{Goal, Job, Parts};
use crate::backend::gpu::access::Access;
use crate::backend::gpu::driver::Grid;
use crate::backend::gpu::kernel::{Entry, Kernel, Template};
use crate::backend::gpu::plan::Plan;
use crate::backend::primitive::{Composer, Output};
use crate::base::array::{Array, Arrays};
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::raw_array::RawArray;
use crate::sort::{Sort, Sorted, Within};

static SELECT: Template = Template { header: "select/select", name: "Select" };
static SORTED: Template = Template { header: "select/sorted", name: "SortedQuantiles" };
const THREADS: usize = 256;
/// The quantiles of one launch on sorted segments.
const MOST_PICKED: usize = 32;
/// The most that an entry of `select/long.cuh` takes.
const ENTRY_BYTES: usize = 256;

/// Adds the type arguments of a `wf::SelectJob`, its policy, and the member `job`.
fn describe_job(kernel: &mut Kernel, job: &Job, tiers: &Tiers, staged: usize) {
    let Job { items, coding, parts, values, .. } = job;
    let no_list = RawArray::dense(items.device, 0, DType::U32, &[0]);
    let (len, bounds) = match parts {
        Parts::Rows { len, .. } => (*len, [&no_list; 2]),
        Parts::Ragged { begins, ends, .. } => (0, [&**begins, &**ends]),
    };
    let (goal, k, empty, q, first, rule) = match job.goal {
        Goal::Top { k, empty } => (0usize, k, empty, 0.0, 0, None),
        Goal::Quantiles { q, first, rule, .. } => {
            (1 + usize::from(job.indices.is_some()), 0, 0, q[0], first, Some(rule))
        }
    };
    kernel.constant("GOAL", goal).constant("KIND", coding.kind as usize).constant("IS_STAGED", tiers.is_staged);
    kernel.constant("IS_RAGGED", matches!(parts, Parts::Ragged { .. }));
    kernel.constant("LENGTH", if len <= THREAD_KEYS { len } else { 0 });
    kernel.constant("KEEPS_TYPE", rule.is_some_and(|rule| rule.method.keeps_type()));
    kernel.dtype(items.dtype).dtype(if tiers.count_bytes == 4 { DType::U32 } else { DType::U64 });

    kernel.address("job.items", items.address).number("job.code.flip", coding.flip as usize);
    kernel.number("job.code.infinity", coding.infinity as usize).number("job.last_number", job.last_number() as usize);
    kernel.number("job.count", items.count()).number("job.segments", parts.count()).number("job.length", len);
    kernel.list("job.begins", bounds[0]).list("job.ends", bounds[1]);
    let indices = job.indices.as_deref().unwrap_or(&no_list);
    kernel.array("job.values", values, Access::for_items(values));
    kernel.array("job.indices", indices, Access::for_items(indices)).number("job.is_absolute", job.is_absolute);
    let (order_bytes, order) = job.order.as_ref().map_or((0, 0), |order| (order.dtype.size(), order.address));
    kernel.number("job.order_bytes", order_bytes).address("job.order", order);
    kernel.number("job.k", k).number("job.empty", empty as usize).address("job.staged", staged);
    kernel.float("job.q", DType::F64, q).number("job.method", rule.map_or(0, |rule| rule.method as usize));
    kernel.number("job.skips_nan", rule.is_some_and(|rule| rule.skips_nan));
    kernel.number("job.first_result", first * parts.count());
}

pub fn select(plan: &mut Plan, job: &Job) -> Result<()> {
    let (tuning, limits) = (&plan.tuning().select, plan.card.limits()?);
    let tiers = Tiers::new(tuning, limits.shared_bytes, plan.card.warp, job);
    match job.goal {
        Goal::Quantiles { q, rule, are_sorted: true, .. } => {
            q.chunks(MOST_PICKED).enumerate().try_for_each(|(at, q)| {
                let goal = Goal::Quantiles { q, first: at * MOST_PICKED, rule, are_sorted: true };
                pick(plan, &Job { goal, ..job.clone() }, &tiers, q)
            })
        }
        _ => search(plan, job, &tiers),
    }
}

fn pick(plan: &mut Plan, job: &Job, tiers: &Tiers, q: &[f64]) -> Result<()> {
    let entry = Entry::new("pick", THREADS, 1);
    plan.launch_each(&SORTED, &[(entry, entry.cover(q.len() * job.parts.count())?)], &|kernel| {
        describe_job(kernel.constant("MOST", MOST_PICKED), job, tiers, 0);
        let params = kernel.number("count", q.len()).member("quantiles");
        (0..MOST_PICKED).for_each(|at| params.number(q.get(at).map_or(0, |q| q.to_bits() as usize)));
    })
}

/// The scratch of a `wf::LongSearches`.
struct LongSearches {
    segments: usize,
    tiles: usize,
    rounds: usize,
    /// The progress, the entries, the cells, the held keys, the finalists and the straddlers.
    addresses: [usize; 6],
}

impl LongSearches {
    /// For up to so many segments, of so many items in all.
    fn new(plan: &mut Plan, tiers: &Tiers, segments: usize, tiles: usize) -> Self {
        let (Tiers { key_bytes, count_bytes, .. }, tuning) = (*tiers, &plan.tuning().select);
        let finalists = if tiers.is_staged { 0 } else { segments * tiers.room };
        let addresses = [
            plan.reserve(3, 4),
            plan.reserve(segments, ENTRY_BYTES),
            plan.reserve(segments * Team::cells(tiers.block.threads), count_bytes),
            plan.reserve_lines(tiles * tuning.tile_keys, key_bytes),
            plan.reserve(finalists, key_bytes),
            plan.reserve(2 * tiles, key_bytes),
        ];
        // Beside the steps that narrow, a search may filter twice, and must end.
        let rounds = tiers.key_bits.div_ceil(Team::cells(tiers.block.threads).ilog2() as usize) + 3;
        Self { segments, tiles, rounds, addresses }
    }

    fn describe(&self, kernel: &mut Kernel, claims: usize) {
        kernel.number("long_searches.most_segments", self.segments).number("long_searches.most_tiles", self.tiles);
        let [progress, entries, cells, held, finalists, straddlers] = self.addresses;
        kernel.number("long_searches.most_rounds", self.rounds).address("long_searches.claims", claims);
        kernel.address("long_searches.progress", progress).address("long_searches.entries", entries);
        kernel.address("long_searches.cells", cells).address("long_searches.held", held);
        kernel.address("long_searches.finalists", finalists).address("long_searches.straddlers", straddlers);
    }
}

/// The most segments that each tier may have to take, and last the long ones.
fn counts(job: &Job, tiers: &Tiers) -> [usize; 5] {
    let (segments, items) = (job.parts.count(), job.items.count());
    match job.parts {
        Parts::Rows { len, .. } => {
            let own = tiers.longest.iter().position(|&longest| len <= longest).unwrap_or(4);
            std::array::from_fn(|tier| if tier == own { segments } else { 0 })
        }
        Parts::Ragged { longest, are_consecutive, .. } => std::array::from_fn(|tier| match tier.checked_sub(1) {
            None => segments,
            Some(earlier) if longest.unwrap_or(items) <= tiers.longest[earlier] => 0,
            Some(earlier) if are_consecutive || tier == 4 => segments.min(items / tiers.longest[earlier]),
            _ => segments,
        }),
    }
}

fn search(plan: &mut Plan, job: &Job, tiers: &Tiers) -> Result<()> {
    let (tuning, multiprocessors) = (&plan.tuning().select, plan.card.limits()?.multiprocessors);
    let (Tiers { warp, block, count_bytes, key_bytes, .. }, segments) = (*tiers, job.parts.count());
    let ([of_short, of_lanes, of_warps, of_blocks, of_long], items) = (counts(job, tiers), job.items.count());
    let (tiles, has_lists) = match job.parts {
        Parts::Rows { len, .. } => (of_long * len.div_ceil(tuning.tile), false),
        Parts::Ragged { .. } => (of_long.min(1) * (items / tuning.tile + of_long), true),
    };
    let long = LongSearches::new(plan, tiers, of_long, tiles);
    // The two claims of the long searches, and then the count of each list.
    let (counters, lists) = (plan.reserve(5, 8), plan.reserve(3 * segments * usize::from(has_lists), count_bytes));
    if has_lists {
        plan.fill(counters, 0, 5 * 8);
    }
    let staged_count = if tiers.is_staged { job.values.count() } else { 0 };
    let staged =
        plan.temporary(&Output::new(DType::U64, &[segments, staged_count / segments, key_bytes.div_ceil(8)]))?;
    if tiers.is_staged && has_lists {
        plan.fill(staged.address, 0xff, staged_count * key_bytes);
    }

    // Teams take one segment after another, so a list that may be long needs no more blocks than fill the card often.
    let capped = |blocks: usize| blocks.min(if has_lists { tuning.most_blocks } else { i32::MAX as usize });
    let resident = (tuning.resident_threads / block.threads).max(1);
    let [blocks, start, search] =
        ["blocks", "start", "search"].map(|it| Entry::new(it, block.threads, resident).with_sized_shared());
    let [short, lanes, write] = ["short_segments", "lanes", "write"].map(|name| Entry::new(name, THREADS, 1));
    let warps = Entry::new("warps", tiers.warps * warp.threads, tuning.warp_resident).with_sized_shared();
    let all = [
        (short, short.cover(of_short * tiers.short[0])?),
        (blocks, blocks.grid(capped(of_blocks))?.with_shared(block.bytes)),
        (warps, warps.grid(capped(of_warps.div_ceil(tiers.warps)))?.with_shared(tiers.warps * warp.bytes)),
        (lanes, lanes.grid(capped((of_lanes * LISTED_LANES).div_ceil(THREADS)))?),
        (start, start.grid(of_long)?.with_shared(block.bytes)),
        (search, search.grid(tiles.min(multiprocessors * resident))?.with_shared(block.bytes)),
        (write, write.cover(staged_count)?),
    ];
    // Only those that may have work are compiled.
    let launches = SmallVec::<[(Entry, Grid); 7]>::from_iter(all.into_iter().filter(|launch| launch.1.blocks > 0));
    let entries = SmallVec::<[Entry; 7]>::from_iter(launches.iter().map(|launch| launch.0));
    let kernels = plan.kernels(&SELECT, &entries, &|kernel| {
        kernel
            .constant("LANES", tiers.short[0])
            .constant("EACH", tiers.short[1])
            .constant("METHOD", tiers.method as usize);
        kernel
            .constant("SHORT_THREADS", THREADS)
            .constant("LISTED_LANES", LISTED_LANES)
            .constant("LISTED_EACH", LANE_KEYS);
        kernel.constant("WARP_KEYS", warp.keys).constant("WARP_FINALISTS", warp.finalists);
        kernel.constant("WARP_BYTES", warp.bytes).constant("THREADS", block.threads).constant("KEYS", block.keys);
        kernel.constant("FINALISTS", block.finalists).constant("BYTES", block.bytes);
        kernel.constant("LOADS", tuning.loads[usize::from(of_long > 0)]);
        kernel.constant("TILE", tuning.tile).constant("TILE_KEYS", tuning.tile_keys);
        describe_job(kernel, job, tiers, staged.address);
        let params = kernel.number("room", tiers.room).member("longest");
        tiers.longest[1..].iter().for_each(|&longest| params.number(longest));
        kernel.address("listed", counters + 16).address("lists", lists);
        long.describe(kernel, counters);
    })?;

    for (index, (entry, grid)) in launches.into_iter().enumerate() {
        if entry.name == write.name {
            sort_staged(plan, &staged)?;
        }
        plan.launch(kernels, index, grid);
    }
    Ok(())
}

/// Sorts each row of keys, which are `[segments, k, words]` with the low word first.
fn sort_staged(plan: &mut Plan, staged: &Array) -> Result<()> {
    let word = |index: usize| {
        let mut words = staged.slice(2, index..index + 1);
        words.permute(&[0, 1]);
        words
    };
    let keys = Arrays::from_iter((0..staged.layout.0[2].len).rev().map(word));
    let gives = Sorted::Items(Vec::new());
    plan.run_part(
        &Sort { keys: keys.clone(), times: 0, within: Within::Axis(1), descending: false, gives, name: "x" },
        keys,
    )
}
