//! The CPU's reduction by id, by privatised tables with a cell for each group and column.
//!
//! The items are cut into *parts*, by the shapes alone. A task adds one part to a table of its own, and merges that
//! with the totals in an ordered section, so the number of threads changes no bit. Where there are too many groups for
//! each thread to have a part, the groups are also cut into *shares*: a task then reads its whole part, but keeps only
//! the items of its share. That changes no cell's order of additions.
//!
//! ```text
//! ids, items    part 0: (2, a) (0, b) (2, c)    part 1: (1, d) (2, e)
//! tables        [b . a+c]                       [. d e]
//! totals        [b . a+c]            then       [b d a+c+e]
//! ```

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::backend::cpu::memory::zeroed_words;
use crate::backend::cpu::ordered_section::OrderedSection;
use crate::backend::cpu::simd::vectorised;
use crate::backend::cpu::staging::{Staging, in_place};
use crate::backend::cpu::threads::{FEWEST_TASKS, for_each_long_task_in_order, for_each_task, num_threads};
use crate::base::array::Array;
use crate::base::error::Result;
use crate::ops::job::BoundJob;
use crate::ops::operator::Skips;
use crate::ops::scatter::{Cells, Identified, MOST_COPIES, Routed, Scatter, WASTE};
use crate::source::cpu::feed::Feed;
use crate::source::cpu::order::Order;

/// Wider items are gathered in vectors faster than they are added one by one.
const WIDEST: usize = 16;
/// The numbers that are added at a time, and the cells that are finished at a time.
const PIECE: usize = 1024;
const LEAST_PART: usize = 1 << 16;
const USUAL_PART: usize = 1 << 18;
/// A part has this many numbers for each cell, so that clearing and merging its table costs little.
const NUMBERS_A_CELL: usize = 16;
const FEWEST_NUMBERS_A_CELL: usize = 2;
const COPIED_BYTES: usize = 32 << 10;
/// A share's table is at least so large. A smaller one stays in the cache, where reading the ids twice gains nothing.
const LEAST_SHARE_BYTES: usize = 1 << 20;

/// Whether there are results, and a u32 can name each cell. A negative id is then out of range as a u32 too.
pub fn suits(groups: usize, width: usize) -> bool {
    width <= WIDEST && (1..1 << 31).contains(&groups.saturating_mul(width))
}

/// The cells of one share: each copy of them, and after each copy its waste.
pub struct Table {
    cells: Cells,
    _words: Vec<u64>,
}

/// The groups that a table holds, and where its waste starts.
struct Share {
    first: u32,
    groups: u32,
    width: u32,
    waste: u32,
}

#[derive(Default)]
struct Space {
    table: Option<Table>,
    items: Feed,
    ids: Staging,
}

pub struct Tables<'a> {
    job: &'a BoundJob<'a>,
    scatter: &'a dyn Scatter,
    ids: Array<'a>,
    groups: usize,
    width: usize,
    pitch: usize,
    /// Where a cell has a byte that tells whether it has any item, if empty groups have a result of their own.
    seen_at: Option<usize>,
    copies: usize,
    part_rows: usize,
    share_groups: usize,
}

impl<'a> Tables<'a> {
    /// `job` is simplified, and [`suits`] tables.
    pub fn new(job: &'a BoundJob, scatter: &'a dyn Scatter, ids: &Array<'a>, groups: usize) -> Self {
        let (cells, size) = (job.results[0].count(), scatter.cell_size());
        let (width, numbers) = (cells / groups, ids.count() * (cells / groups));
        let counts = matches!(job.operator.skips, Skips::NanAndCounts(_));
        let seen_at = (job.written_if_empty().is_some() && !counts).then_some(size);
        let pitch = if seen_at.is_some() { size + size.min(8) } else { size };

        let affordable = (COPIED_BYTES / pitch).min(numbers / NUMBERS_A_CELL) / cells;
        let copies = if job.operator.commutes { 1 << affordable.clamp(1, MOST_COPIES).ilog2() } else { 1 };
        let part = (numbers / FEWEST_TASKS).clamp(LEAST_PART, USUAL_PART).max(NUMBERS_A_CELL * cells * copies);
        // A second part costs a table, but saves a second thread from reading every item.
        let fewest = (numbers / LEAST_PART.max(FEWEST_NUMBERS_A_CELL * cells)).clamp(1, 2);
        let wanted = (numbers / part).max(fewest);
        // Threads share a few parts evenly only if they are a power of two.
        let parts = if wanted < FEWEST_TASKS { 1 << wanted.ilog2() } else { wanted };
        let shares = num_threads().div_ceil(parts).min(cells * pitch / LEAST_SHARE_BYTES).max(1);
        let (part_rows, share_groups) = (ids.count().div_ceil(parts).max(1), groups.div_ceil(shares));
        Self { job, scatter, ids: ids.simplified(), groups, width, pitch, seen_at, copies, part_rows, share_groups }
    }

    fn share(&self, index: usize) -> Range<usize> {
        index * self.share_groups..self.groups.min((index + 1) * self.share_groups)
    }

    /// The cells of one copy. The row of a dropped item may start at any of the waste.
    fn stride(&self) -> usize {
        self.share_groups * self.width + WASTE + WIDEST
    }

    /// Gives the totals of each share, and whether any id was out of range.
    pub fn fill(&self) -> Result<(Vec<Table>, bool)> {
        let (rows, shares) = (self.ids.count(), self.groups.div_ceil(self.share_groups));
        let totals = Vec::from_iter((0..shares).map(|_| OrderedSection::new(None::<Table>)));
        let (met_bad_id, failure) = (AtomicBool::new(false), OnceLock::new());
        for_each_long_task_in_order(rows.div_ceil(self.part_rows).max(1) * shares, |space: &mut Space, task| {
            let (part, share) = (task / shares, task % shares);
            let mut ticket = totals[share].ticket(part);
            let table = match self.cleared(space.table.take()) {
                Ok(table) => table,
                Err(error) => return drop(failure.set(error)),
            };
            let own = part * self.part_rows..rows.min((part + 1) * self.part_rows);
            let in_one_pass = self.add_by_ids(own.clone(), table.cells);
            if in_one_pass.unwrap_or_else(|| self.add(own, self.share(share), table.cells, space)) {
                met_bad_id.store(true, Relaxed);
            }
            (1..self.copies).for_each(|copy| self.merge(table.cells, table.cells.from(copy * self.stride())));
            ticket.enter(|totals| match totals {
                None => *totals = Some(table),
                Some(totals) => self.merge(totals.cells, space.table.insert(table).cells),
            });
        })?;
        let totals = totals.into_iter().filter_map(OrderedSection::into_inner).collect();
        failure.into_inner().map_or(Ok((totals, met_bad_id.into_inner())), Err)
    }

    fn cleared(&self, used: Option<Table>) -> Result<Table> {
        let count = self.copies * self.stride();
        let new = || {
            let mut words = zeroed_words((count * self.pitch).div_ceil(8) + 8)?;
            let address = (words.as_mut_ptr() as usize).next_multiple_of(64);
            Ok(Table { cells: Cells { address, pitch: self.pitch }, _words: words })
        };
        let table = used.map_or_else(new, Ok)?;
        // SAFETY: every table of this job has so many cells.
        unsafe {
            self.scatter.clear(table.cells, count);
            self.seen_at.inspect(|&at| (0..count).for_each(|cell| *table.cells.member(at).at(cell) = false));
        }
        Ok(table)
    }

    /// Adds one copy of some `later` cells to one of `cells`.
    fn merge(&self, cells: Cells, later: Cells) {
        let count = self.share_groups * self.width;
        // SAFETY: both are copies in cleared tables, which only this task uses meanwhile.
        unsafe {
            self.scatter.merge(cells, later, count);
            if let Some([seen, later]) = self.seen_at.map(|at| [cells.member(at), later.member(at)]) {
                (0..count).for_each(|cell| *seen.at::<bool>(cell) |= *later.at::<bool>(cell));
            }
        }
    }

    /// As [`add`](Self::add), if the items and the ids can be read where they lie, and the operator has a loop for
    /// that.
    fn add_by_ids(&self, rows: Range<usize>, cells: Cells) -> Option<bool> {
        let (source, groups) = (&self.job.source, self.groups);
        let ids = Cells { address: self.ids.address_of(rows.start), pitch: self.ids.dtype.size() };
        let is_plain = source.map.is_none() && source.indirection.is_plain();
        if !(is_plain && self.width == 1 && self.share_groups == groups && self.ids.is_dense() && ids.pitch >= 4) {
            return None;
        }
        let items = in_place(&source.arrays, &self.job.operator.item, rows.start)?;
        let copies = std::array::from_fn(|at| cells.from((at & (self.copies - 1)) * self.stride()));
        // SAFETY: the items and the ids are dense and hold the rows, and the table is this task's own.
        unsafe { self.scatter.add_by_ids(Identified { items, ids, count: rows.len(), groups }, &copies) }
    }

    /// Adds the items of some `rows` whose ids are in `share`, and tells whether any id is out of range.
    fn add(&self, rows: Range<usize>, share: Range<usize>, cells: Cells, space: &mut Space) -> bool {
        let (width, waste, mut greatest) = (self.width, (self.share_groups * self.width) as u32, 0);
        let share = &Share { first: share.start as u32, groups: share.len() as u32, width: width as u32, waste };
        let copies =
            &Vec::from_iter((0..PIECE.min(rows.len())).map(|at| ((at & (self.copies - 1)) * self.stride()) as u32));
        let (mut firsts, mut spread) = ([0; PIECE], [0; PIECE]);
        let bits = self.ids.reinterpreted(self.ids.dtype.unsigned());
        for piece in rows.clone().step_by(PIECE / width).map(|first| first..rows.end.min(first + PIECE / width)) {
            let mut slots = &mut firsts[..piece.len()];
            greatest = greatest.max(match self.ids.dtype.size() {
                8 => find_slots(space.ids.read_as::<u64>(&bits, piece.clone()), share, copies, slots),
                4 => find_slots(space.ids.read_as::<u32>(&bits, piece.clone()), share, copies, slots),
                _ => find_slots(space.ids.read_as::<u32>(&self.ids, piece.clone()), share, copies, slots),
            });
            if width > 1 {
                for (row, &first) in spread.chunks_mut(width).zip(&*slots) {
                    row.iter_mut().zip(first..).for_each(|(slot, cell)| *slot = cell);
                }
                slots = &mut spread[..piece.len() * width];
            }
            let position = (piece.start * width) as u64;
            let next_ids = Cells { address: self.ids.address_of(piece.end), pitch: self.ids.dtype.size() / width };
            // SAFETY: there is an item for each id, and the space reads no other source. Each slot names a cell of the
            // share or of its waste, in a table that is this task's own.
            unsafe {
                let items = space.items.read(self.job.reading(), &Order::AsPassed, piece, width, 0..width).items;
                self.scatter.add(Routed { items, slots, position, waste, next_ids }, cells);
                self.seen_at.inspect(|&at| slots.iter().for_each(|&slot| *cells.member(at).at(slot as usize) = true));
            }
        }
        greatest as usize >= self.groups
    }

    /// Writes the results of the totals that [`fill`](Self::fill) gave.
    pub fn finish(&self, totals: &[Table]) -> Result<()> {
        let (job, width, operator) = (self.job, self.width, self.job.operator);
        let (task_cells, size) = (32 * PIECE, job.written().size());
        let tasks = (self.share_groups * width).div_ceil(task_cells);
        for_each_task(totals.len() * tasks, |(accs, results): &mut (Staging, Staging), task| {
            let (share, first) = (self.share(task / tasks), task % tasks * task_cells);
            let (accs, end) = (accs.space(&operator.accumulator, PIECE), (share.len() * width).min(first + task_cells));
            for at in (first..end).step_by(PIECE) {
                let (cells, count) = (totals[task / tasks].cells.from(at), PIECE.min(end - at));
                // SAFETY: the share has these cells, the space holds their accumulators, and `records` their results,
                // whose places are this task's own.
                unsafe {
                    let run = Cells { address: accs as usize, pitch: operator.accumulator.size() };
                    self.scatter.accumulators(cells, count, run);
                    if operator.positional {
                        operator.table().relocate(accs, count, &|number| job.source.base + number / width as u64);
                    }
                    job.write(results, share.start * width + at, accs, count, |records| {
                        let Some(empty) = job.written_if_empty() else { return };
                        operator.replace_sparse(accs, count, records, (empty, 1));
                        let is_empty =
                            |&cell: &usize| self.seen_at.is_some_and(|at| !*cells.member(at).at::<bool>(cell));
                        for cell in (0..count).filter(is_empty) {
                            records.add(cell * size).copy_from_nonoverlapping(empty.as_ptr(), size);
                        }
                    });
                }
            }
        })
    }
}

/// Writes the first cell of each id's row, in the copy of the table that starts at `copies[i]` for id `i`. It gives the
/// greatest id, or all ones if that does not fit.
fn find_slots<I: Copy + Into<u64>>(ids: &[I], share: &Share, copies: &[u32], slots: &mut [u32]) -> u32 {
    let &Share { first, groups, width, waste } = share;
    vectorised(
        #[inline(always)]
        move |_| {
            let mut greatest = 0;
            for (((slot, &id), &copy), at) in slots.iter_mut().zip(ids).zip(copies).zip(0u32..) {
                let id = id.into() as u32 | 0u32.wrapping_sub((id.into() >> 32 != 0).into());
                let (own, wasted) = (id.wrapping_sub(first), waste + at % WASTE as u32);
                *slot = select_unpredictable(own < groups, own.wrapping_mul(width).wrapping_add(copy), wasted);
                greatest = id.max(greatest);
            }
            greatest
        },
    )
}
