//! Chooses how a kernel finds the bin of a sample, among the types of `histogram/bins.cuh`.

use super::method::Method;
use crate::backend::gpu::access::Access;
use crate::backend::gpu::kernel::Kernel;
use crate::backend::gpu::plan::Plan;
use crate::backend::gpu::tuning::items_in;
use crate::base::dtype::DType;
use crate::histogram::bins::{Bins, Cells, Spacing, key_type};
use crate::histogram::counting::Counting;

/// The most cells of a lookup table in global memory.
const MOST_CELLS: usize = 1 << 21;
/// The values of a 16-bit sample. A table of their bins takes two bytes for each.
const VALUES: usize = 1 << 16;

pub struct Locator<'a> {
    bins: &'a Bins<'a>,
    sample: DType,
    /// The lookup table, for edges that are not even, and its address.
    lookup: Option<(Cells, usize)>,
    /// The address of the bins of all values, if those are tabled.
    pub table: Option<usize>,
    /// The bytes that the table and any edges take in shared memory.
    pub staged: usize,
}

impl<'a> Locator<'a> {
    /// For the samples of `counting`, or one axis of its points. A block may use `capacity` bytes of shared memory, and
    /// with none nothing is staged.
    pub fn new(plan: &mut Plan, counting: &Counting, (bins, sample): (&'a Bins, DType), capacity: usize) -> Self {
        let (tuning, count, plain) =
            (&plan.tuning().histogram, bins.count(), Self { bins, sample, lookup: None, table: None, staged: 0 });
        let Bins::Edges(edges, spacing) = bins else { return plain };
        let batch = counting.batches.len * counting.batches.inner;
        // The counters must fit beside the table, which also keeps them under 2^15.
        let has_room = 2 * VALUES + 8 * count * counting.batches.inner <= capacity.min(3 * VALUES);
        // Programs count on even bins needing none of the scratch that they pass.
        if sample.size() == 2 && plan.is_managed && has_room && batch >= tuning.least_tabled {
            return Self { table: Some(plan.reserve(VALUES, 2)), staged: 2 * VALUES, ..plain };
        }
        let key_size = key_type(sample, edges.dtype).size();
        let Spacing::Lookup(range) = spacing else {
            // Rounding to a half is slow, so such edges are looked up.
            let is_staged = edges.dtype.size() == 2 && capacity > 0;
            return Self { staged: if is_staged { ((count + 1) * key_size).next_multiple_of(16) } else { 0 }, ..plain };
        };
        // Each block copies the table, so it stays small beside the samples of a group.
        let samples = batch.max(tuning.group_samples).min(counting.samples.count());
        let (wanted, edge_bytes) =
            ((tuning.cells_a_bin * count).min(samples / 8).max(4).next_power_of_two(), count * key_size);
        let is_staged = edge_bytes <= capacity / 3 && count <= samples && !Method::suits_values(counting, capacity);
        let table_capacity = if edge_bytes <= capacity / 16 { capacity * 2 / 3 } else { capacity / 3 };
        let cells = wanted.min(if is_staged { items_in(table_capacity, 4) } else { MOST_CELLS });
        let staged = if is_staged { (4 * cells + edge_bytes).next_multiple_of(16) } else { 0 };
        Self { lookup: Some((range.cut(cells), plan.reserve(cells, if is_staged { 4 } else { 8 }))), staged, ..plain }
    }

    /// The threads that build the lookup table.
    pub fn preparers(&self) -> usize {
        self.lookup.map_or(self.table.map_or(0, |_| VALUES), |(cells, _)| cells.count + 1)
    }

    /// Adds it as the next type argument, and as the member `bins`.
    pub fn describe(&self, kernel: &mut Kernel) {
        kernel.number("bins.count", self.bins.count());
        let Bins::Edges(edges, spacing) = self.bins else {
            kernel.type_argument([0], |_| "wf::IntegerBins".into());
            return;
        };
        let (key, is_staged) = (key_type(self.sample, edges.dtype), self.staged > 0);
        let access = Access::for_items(edges);
        if let Some(table) = self.table {
            let name = |_: &mut _| format!("wf::TabledBins<{}, {access}, {}>", key.cpp(), self.sample.cpp());
            kernel.type_argument([3, access.code(), self.sample as u64], name);
            kernel.member("bins.edges").array(edges, access);
            kernel.address("bins.table", table);
        } else if let Spacing::Regular(line) = spacing {
            let types = [key, line.work, line.dtype];
            let codes = [1, is_staged.into()].into_iter().chain(types.map(|dtype| dtype as u64));
            kernel.type_argument(codes, |_| format!("wf::EvenBins<{}, {is_staged}>", types.map(DType::cpp).join(", ")));
            kernel.float("bins.line.start", line.work, line.start).float("bins.line.step", line.work, line.step);
            kernel.float("bins.first", key, line.edge(0)).float("bins.last", key, line.edge(line.count));
            kernel.float("bins.scale", key, line.step.recip());
        } else if let Some((cells, address)) = self.lookup {
            kernel.type_argument(
                [2, access.code(), self.sample as u64, cells.by_bits.into(), is_staged.into()],
                |_| {
                    let (key, sample) = (key.cpp(), self.sample.cpp());
                    format!("wf::LookupBins<{key}, {access}, {sample}, {}, {is_staged}>", cells.by_bits)
                },
            );
            kernel.member("bins.edges").array(edges, access);
            kernel.address("bins.lookup", address).number("bins.cells", cells.count);
            kernel.float("bins.origin", key, cells.origin).float("bins.scale", key, cells.scale);
            kernel.number("bins.origin_bits", cells.origin_bits as usize);
            kernel.number("bins.bits_scale", cells.bits_scale as usize);
        }
    }
}
