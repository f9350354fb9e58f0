//! Chooses where a block of `histogram/count.cuh` counts, and which samples it takes.

use crate::backend::gpu::driver::Limits;
use crate::backend::gpu::tuning::HistogramTuning;
use crate::histogram::counting::Counting;
use crate::source::axes::Batches;

/// A counter of a block holds under 2^32, with room for a last tile.
const MOST_BLOCK_SAMPLES: usize = 1 << 31;
/// A table's copies stop growing once there are only so many samples for each.
const SAMPLES_A_COPY: usize = 8;
/// Packed counters are dealt out to slices in rows of this many.
const DEALT: usize = 64;
/// A slot of the cache has an owner beside its amount.
const OWNER_BYTES: usize = 8;

/// For the copies of the counter past a window.
pub const SPARE_BYTES: usize = 32 * 16;

/// `Method` in `histogram/count.cuh`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Table {
    Replicated,
    Packed,
    Cached,
}

#[derive(Clone, Copy, Debug)]
pub struct Method {
    pub table: Table,
    pub by_value: bool,
    pub threads: usize,
    /// Blocks on a multiprocessor.
    pub resident: usize,
    pub group_batches: usize,
    pub parts: usize,
    pub slices: usize,
    /// A `wf::TableShape`.
    pub shape: [usize; 3],
    pub table_bytes: usize,
}

impl Method {
    /// Whether it pays to count the 256 values of a byte, and find their bins at the end.
    pub fn suits_values(counting: &Counting, capacity: usize) -> bool {
        let Batches { len, inner, .. } = counting.batches;
        counting.sample.size() == 1 && len >= 4 * 256 && inner * 256 <= capacity / amount_bytes(counting)
    }

    /// `capacity` is the shared memory that a block may use, of which `staged` bytes are taken.
    pub fn new(tuning: &HistogramTuning, limits: Limits, counting: &Counting, capacity: usize, staged: usize) -> Self {
        let (Batches { outer, len, inner }, amount) = (counting.batches, amount_bytes(counting));
        let by_value = Self::suits_values(counting, capacity - staged);
        let (batch_len, counters) = (len * inner, inner * if by_value { 256 } else { counting.bins.count() });
        let (plain_slices, dealt_rows) = (counters.div_ceil((capacity - staged) / amount), dealt_rows(counters));
        let packed_slices = DEALT.div_ceil(((capacity - staged) / dealt_rows).max(1));
        let table = match counting.weights {
            _ if batch_len < counters && (plain_slices > 1 || outer > 1) => Table::Cached,
            _ if plain_slices == 1 => Table::Replicated,
            // Weights take no slices: under skew, one slice's would all queue on a few multiprocessors.
            // Each slice locates every sample, which for points costs more than packed counters do.
            None if plain_slices <= tuning.most_slices && counting.grid.is_empty() => Table::Replicated,
            None if packed_slices <= tuning.most_packed_slices => Table::Packed,
            _ => Table::Cached,
        };

        let (mut group_batches, mut slices) = (1, plain_slices);
        let small_capacity = (capacity / tuning.small_blocks).min(tuning.small_bytes).saturating_sub(staged);
        let (window, detail, table_bytes) = match table {
            Table::Replicated => {
                if batch_len < tuning.group_samples {
                    group_batches = (tuning.group_samples / batch_len.max(1))
                        .min(small_capacity / amount / counters)
                        .clamp(1, outer);
                }
                let window = (group_batches * counters).div_ceil(slices);
                let samples = group_batches * batch_len / limits.multiprocessors.div_ceil(outer);
                let copies_capacity = if group_batches > 1 || outer > limits.multiprocessors {
                    small_capacity
                } else {
                    capacity - staged
                };
                let copies = (copies_capacity.min(tuning.copied_bytes) / amount).min(samples / SAMPLES_A_COPY) / window;
                let detail = copies.clamp(1, 32).ilog2() as usize;
                (window, detail, ((window + 1) << detail) * amount)
            }
            Table::Packed => {
                slices = packed_slices;
                let detail = DEALT.div_ceil(slices);
                let window = dealt_rows * detail;
                (window, detail, window)
            }
            Table::Cached => {
                (group_batches, slices) = (outer, 1);
                let detail = ((capacity - staged).min(tuning.small_bytes) / (OWNER_BYTES + amount)).ilog2() as usize;
                (0, detail, (OWNER_BYTES + amount) << detail)
            }
        };
        let resident =
            if small_capacity > 0 && table_bytes <= small_capacity + SPARE_BYTES { tuning.small_blocks } else { 1 };
        let threads = tuning.threads / resident;

        // Blocks run in waves, and each pays for its table whatever its samples.
        let (columns, samples) = (outer.div_ceil(group_batches) * slices, group_batches * batch_len);
        let (slots, overhead) = (limits.multiprocessors * resident, (table_bytes + staged) / 4 + 64 * threads);
        let fewest = samples.div_ceil(MOST_BLOCK_SAMPLES).max(1);
        let choices = (1..=8).map(|waves| (waves * slots / columns).min(samples / (16 * threads)).max(fewest));
        let parts = choices.min_by_key(|parts| (columns * parts).div_ceil(slots) * (samples / parts + overhead));
        let parts = parts.unwrap_or(fewest);
        Self {
            table,
            by_value,
            threads,
            resident,
            group_batches,
            parts,
            slices,
            shape: [counters, window, detail],
            table_bytes,
        }
    }
}

/// An odd number of words, so that the columns start in different banks.
fn dealt_rows(counters: usize) -> usize {
    4 * (counters.div_ceil(4 * DEALT) | 1)
}

fn amount_bytes(counting: &Counting) -> usize {
    if counting.weights.is_some() { counting.total.size() } else { 4 }
}
