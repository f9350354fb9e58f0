//! What an operator offers to a reduction by id on the CPU: a *cell* for each group, to which items are added one at a
//! time, in any order of the groups.

/// A table ends with so many cells that take the items of no group. There are several, so that their stores overlap.
pub const WASTE: usize = 16;
/// Neighbouring items go to different copies of a small table, so that equal ids do not wait for each other.
pub const MOST_COPIES: usize = 8;

/// Cells in memory, `pitch` bytes apart and at any alignment.
#[derive(Clone, Copy)]
pub struct Cells {
    pub address: usize,
    pub pitch: usize,
}

impl Cells {
    #[inline(always)]
    pub fn at<T>(self, index: usize) -> *mut T {
        self.address.wrapping_add(index.wrapping_mul(self.pitch)) as _
    }

    /// The cells from `first` on.
    pub fn from(self, first: usize) -> Self {
        Self { address: self.at::<u8>(first) as usize, ..self }
    }

    /// The member that lies so many bytes into each.
    pub fn member(self, offset: usize) -> Self {
        Self { address: self.address + offset, ..self }
    }
}

/// A run of items, and the cell that each goes to.
#[derive(Clone, Copy)]
pub struct Routed<'a> {
    pub items: *const u8,
    pub slots: &'a [u32],
    /// The position of the first item.
    pub position: u64,
    /// The first of the [`WASTE`] slots.
    pub waste: u32,
    /// Any memory that is worth prefetching meanwhile, at its pitch for each item: the ids of the next run.
    pub next_ids: Cells,
}

/// A run of items, and the id of each. Item `i` goes to the cell of its id in copy `i % MOST_COPIES` of the table.
#[derive(Clone, Copy)]
pub struct Identified {
    pub items: *const u8,
    /// The ids are read as unsigned, and have 4 or 8 bytes.
    pub ids: Cells,
    pub count: usize,
    /// Each copy has so many cells, and then its waste.
    pub groups: usize,
}

/// A cell is as accurate after a chain of additions as the operator's accumulator is after a tree of them.
///
/// # Safety
///
/// Every cell that a call names must exist, be the caller's own, and but for `clear` have been cleared before. Items
/// and accumulators are the operator's records.
#[allow(clippy::missing_safety_doc)]
pub trait Scatter: Sync {
    fn cell_size(&self) -> usize;

    unsafe fn clear(&self, cells: Cells, count: usize);

    unsafe fn add(&self, routed: Routed, cells: Cells);

    /// As `add`, in one pass with no list of slots. It tells whether any id was out of range. Most operators have no
    /// such loop, give None, and add nothing.
    unsafe fn add_by_ids(&self, _run: Identified, _copies: &[Cells; MOST_COPIES]) -> Option<bool> {
        None
    }

    /// Adds `later[i]` to `cells[i]`, for each `i` under `count`.
    unsafe fn merge(&self, cells: Cells, later: Cells, count: usize);

    /// Writes the accumulator of each of `count` cells.
    unsafe fn accumulators(&self, cells: Cells, count: usize, accs: Cells);
}
