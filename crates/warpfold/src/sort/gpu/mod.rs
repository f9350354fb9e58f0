//! Launches the kernels of `sort`: `onesweep.cuh` for any long parts, `in_block.cuh` for any short ones, and
//! `permute.cuh`. Which of a list's segments are long is known only on the card, so a ragged sort launches both.
//! Likewise a long list of bare keys launches the faster method of `split.rs`, and the sweeps in case that declines.

mod shared;
mod split;

use self::shared::block_bytes;
use super::lists::{Lists, Parts, Permutation};
use crate::backend::gpu::access::Access;
use crate::backend::gpu::kernel::{Entry, Kernel, Template};
use crate::backend::gpu::plan::Plan;
use crate::base::array::Array;
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::segment_reduce::gpu::partition::PARTITION;

static IN_BLOCK: Template = Template { header: "sort/in_block", name: "SortInBlock" };
static ONESWEEP: Template = Template { header: "sort/onesweep", name: "Onesweep" };
static PERMUTE: Template = Template { header: "sort/permute", name: "Permute" };

const DIGITS: usize = 256;
/// The most items that `IN_BLOCK` can number.
const MOST_CAPACITY: usize = 1 << 13;
/// Past so many blocks, each block of the count takes more windows, and so adds fewer tables to the totals.
const COUNTING_BLOCKS: usize = 2048;

/// How a list is cut into windows: the `SortLists` of `sort/lists.cuh`.
struct Cut<'a> {
    lists: &'a Lists<'a>,
    threads: usize,
    resident: usize,
    /// The most items of a thread of `IN_BLOCK`. A thread of `ONESWEEP` takes one fewer, so that a window's last
    /// segment mostly fits beside the others.
    items: usize,
    window: usize,
    /// The type of a position, and of what each key carries.
    index: DType,
    value: DType,
    /// The address of each window's first segment.
    firsts: usize,
}

impl<'a> Cut<'a> {
    fn new(plan: &mut Plan, lists: &'a Lists) -> Result<Self> {
        let (tuning, count) = (plan.tuning().sort, lists.keys.count());
        let index = if count < u32::MAX as usize { DType::U32 } else { DType::U64 };
        let value = lists.payload.as_ref().map_or(DType::U32, |it| it.given.map_or(index, |given| given.dtype));
        let widest = lists.keys.dtype.size().max(value.size());
        let is_bare = lists.payload.is_none() && matches!(lists.parts, Parts::Rows(len) if len > MOST_CAPACITY);
        let [threads, items, resident] = if is_bare && widest == 4 {
            tuning.bare
        } else {
            let fit =
                (plan.card.limits()?.shared_bytes - block_bytes(tuning.threads, 0, 0)) / (tuning.threads * widest);
            [tuning.threads, fit.min(if widest == 8 { tuning.wide_items } else { tuning.items }), tuning.resident]
        };
        let capacity = threads * items;
        let window = match lists.parts {
            Parts::Rows(len) if len <= capacity => capacity / len * len,
            _ if count <= capacity => capacity,
            _ => capacity - threads,
        };
        let is_planned = matches!(lists.parts, Parts::Segments(_)) && count > window;
        let firsts = if is_planned { plan.reserve(count.div_ceil(window), 8) } else { 0 };
        Ok(Self { lists, threads, resident, items, window, index, value, firsts })
    }

    fn windows(&self) -> usize {
        self.lists.keys.count().div_ceil(self.window)
    }

    /// The length of a row, or else of a window.
    fn length(&self) -> usize {
        if let Parts::Rows(len) = self.lists.parts { len } else { self.window }
    }

    fn describe(&self, kernel: &mut Kernel) {
        let Lists { keys, coding, parts, sorted_keys, payload } = self.lists;
        let (given, sorted) = (payload.as_ref().and_then(|it| it.given), payload.as_ref().map(|it| it.sorted));
        kernel.constant("THREADS", self.threads).constant("ITEMS", self.items).constant("KIND", coding.kind as usize);
        kernel.constant("HAS_PAYLOAD", payload.is_some()).constant("IS_RAGGED", matches!(parts, Parts::Segments(_)));
        kernel.dtype(keys.dtype).dtype(self.value).dtype(sorted.map_or(self.value, |it| it.dtype));
        let address = |list: Option<&Array>| list.map_or(0, |list| list.address);
        kernel.address("lists.keys", keys.address).address("lists.sorted_keys", address(*sorted_keys));
        kernel.address("lists.values", address(given)).address("lists.results", address(sorted));
        kernel.number("lists.is_relative", payload.as_ref().is_some_and(|it| it.is_relative));
        kernel.number("lists.code.flip", coding.flip as usize).number("lists.code.infinity", coding.infinity as usize);
        // Rows never read what stands for their offsets.
        let (offsets, segments) = match parts {
            Parts::Rows(len) => (*keys, keys.count() / len),
            Parts::Segments(offsets) => (offsets.array(), offsets.segments()),
        };
        kernel.list("lists.offsets", offsets).number("lists.count", keys.count()).number("lists.segments", segments);
        kernel.number("lists.window", self.window).number("lists.windows", self.windows());
        kernel.divisor("lists.length", self.length()).address("lists.firsts", self.firsts);
    }
}

pub fn sort(plan: &mut Plan, lists: &Lists) -> Result<()> {
    let cut = Cut::new(plan, lists)?;
    let (capacity, windows) = (cut.threads * cut.items, cut.windows());
    let (has_short, has_long) = match lists.parts {
        Parts::Rows(len) => (len <= capacity, len > capacity),
        Parts::Segments(_) => (true, lists.keys.count() > capacity),
    };
    if !has_short {
        return sort_long(plan, &cut);
    }
    let entry = Entry::new("sort", cut.threads, cut.resident).with_sized_shared();
    let (bytes, tiny) = (block_bytes(cut.threads, cut.items, lists.keys.dtype.size()), plan.tuning().sort.tiny);
    let kernels = plan.kernels(&IN_BLOCK, &[PARTITION, entry], &|kernel| {
        cut.describe(kernel.constant("TINY", tiny).constant("SHARED_BYTES", bytes));
    })?;
    if cut.firsts != 0 {
        plan.launch(kernels, 0, PARTITION.cover(windows)?);
    }
    // The sweeps use the results' memory for narrower values, so the short segments' results come after them.
    if has_long {
        sort_long(plan, &cut)?;
    }
    plan.launch(kernels, 1, entry.grid(windows)?.with_shared(bytes));
    Ok(())
}

fn sort_long(plan: &mut Plan, cut: &Cut) -> Result<()> {
    let (lists, windows, is_in_place) = (cut.lists, cut.windows(), cut.lists.is_in_place());
    let (count, key_bytes) = (lists.keys.count(), lists.keys.dtype.size());
    let passes = key_bytes.max(1 + usize::from(is_in_place));

    let mut spare = |size, is_needed| if is_needed { plan.reserve(count, size) } else { 0 };
    let even_keys = lists.sorted_keys.map_or_else(|| spare(key_bytes, passes > 2), |sorted| sorted.address);
    let odd_keys = spare(key_bytes, passes > 1);
    let even_values = lists.payload.as_ref().map_or(0, |payload| payload.sorted.address);
    let odd_values = spare(cut.value.size(), passes > 1 && lists.payload.is_some());

    let verdict = split::try_to_sort(plan, lists, odd_keys)?.unwrap_or(0);

    let (tickets, counts) = (16, 64);
    let bytes = counts + count.div_ceil(cut.length()) * passes * DIGITS * cut.index.size();
    let (zeros, states) = (plan.reserve(bytes, 1), plan.reserve(windows * DIGITS, 8));
    plan.fill(zeros, 0, bytes);

    let entries = ["count", "sweep"].map(|name| Entry::new(name, cut.threads, cut.resident));
    // Blocks take several windows, so that a sweep which is not needed is short.
    let blocks = windows.min(plan.tuning().sort.most_blocks);
    let counted_windows = windows.div_ceil(COUNTING_BLOCKS);
    for pass in 0..passes {
        let kernels = plan.kernels(&ONESWEEP, &entries, &|kernel| {
            cut.describe(kernel);
            kernel.dtype(cut.index).constant("SWEPT", cut.items - 1).constant("PASSES", passes);
            kernel.address("spare_keys[0]", even_keys).address("spare_keys[1]", odd_keys);
            kernel.address("spare_values[0]", even_values).address("spare_values[1]", odd_values);
            kernel.address("verdict", verdict).address("states", states);
            kernel.address("varying", zeros).address("tickets", zeros + tickets).address("counts", zeros + counts);
            kernel.number("is_in_place", is_in_place);
            kernel.number("counted_windows", counted_windows).number("pass", pass);
        })?;
        if pass == 0 {
            plan.launch(kernels, 0, entries[0].grid(windows.div_ceil(counted_windows))?);
        }
        plan.launch(kernels, 1, entries[1].grid(blocks)?);
    }
    Ok(())
}

pub fn permute(plan: &mut Plan, &Permutation { from, to, order, width, part }: &Permutation) -> Result<()> {
    const THREADS: usize = 256;
    const EACH: usize = 4;
    let entry = Entry::new("permute", THREADS, 1);
    plan.launch_each(&PERMUTE, &[(entry, entry.cover(to.count().div_ceil(EACH))?)], &|kernel| {
        kernel.constant("THREADS", THREADS).constant("EACH", EACH);
        kernel.constant("IS_ORDERED", order.is_some()).constant("TAKES_PART", part.is_some());
        kernel.array("from", from, Access::for_items(from)).array("to", to, Access::for_items(to));
        kernel.list("order", order.unwrap_or(to)).divisor("width", width);
        kernel.number("count", to.count()).number("last_row", to.count() / width - 1);
        let (part, infinity) = part.map_or((0, 0), |(part, coding)| (part, coding.infinity as usize));
        kernel.number("part", part).number("infinity", infinity);
    })
}
