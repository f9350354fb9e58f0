//! Chooses where a block of `histogram.cuh` counts, and which samples it takes.

use super::driver::Limits;
use super::tuning::HistogramTuning;
use crate::model::axes::Slabs;
use crate::model::tally::Counting;

/// A counter of a block holds under 2^32, with room for a last tile.
const MOST_BLOCK_SAMPLES: usize = 1 << 31;
/// A table's copies stop growing once there are only so many samples for each.
const SAMPLES_A_COPY: usize = 8;
/// A slot of the cache has an owner beside its amount.
const OWNER_BYTES: usize = 8;

/// `Method` in `histogram.cuh`.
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
    pub group_slabs: usize,
    pub parts: usize,
    pub slices: usize,
    /// The counters of a block.
    pub window: usize,
    /// There are 2^this copies of each counter, or slots of the cache.
    pub table_bits: usize,
    pub table_bytes: usize,
}

impl Method {
    /// Whether it pays to count the 256 values of a byte, and find their bins at the end.
    pub fn suits_values(counting: &Counting, room: usize) -> bool {
        let Slabs { len, inner, .. } = counting.slabs;
        counting.samples.dtype.size() == 1 && len >= 4 * 256 && inner * 256 <= room / amount_bytes(counting)
    }

    /// `room` is the shared memory that a block may use, of which `staged` bytes are taken.
    pub fn new(tuning: &HistogramTuning, limits: Limits, counting: &Counting, room: usize, staged: usize) -> Self {
        let (Slabs { outer, len, inner }, amount) = (counting.slabs, amount_bytes(counting));
        let by_value = Self::suits_values(counting, room);
        let (slab_len, counters) = (len * inner, inner * if by_value { 256 } else { counting.bins.count() });
        let [slices, packed_slices] = [amount, 1].map(|bytes| counters.div_ceil((room - staged) / bytes / 4 * 4));
        let table = match counting.weights {
            _ if slab_len < counters && (slices > 1 || outer > 1) => Table::Cached,
            None if slices > tuning.most_slices && packed_slices <= tuning.most_passes => Table::Packed,
            _ if slices <= tuning.most_passes => Table::Replicated,
            _ => Table::Cached,
        };

        let (mut group_slabs, mut slices, mut table_bits) = (1, slices, 0);
        let small_room = (room / tuning.small_blocks).saturating_sub(staged);
        let (window, table_bytes) = match table {
            Table::Replicated => {
                if slab_len < tuning.group_samples {
                    group_slabs =
                        (tuning.group_samples / slab_len.max(1)).min(small_room / amount / counters).clamp(1, outer);
                }
                let window = (group_slabs * counters).div_ceil(slices);
                let samples = group_slabs * slab_len / limits.multiprocessors.div_ceil(outer);
                let copies_room =
                    if group_slabs > 1 || outer > limits.multiprocessors { small_room } else { room - staged };
                let copies = (copies_room.min(tuning.copied_bytes) / amount).min(samples / SAMPLES_A_COPY) / window;
                table_bits = copies.clamp(1, 32).ilog2() as usize;
                (window, (window << table_bits) * amount)
            }
            Table::Packed => {
                slices = packed_slices;
                let window = counters.div_ceil(slices).next_multiple_of(4);
                (window, window)
            }
            Table::Cached => {
                (group_slabs, slices) = (outer, 1);
                table_bits = ((room - staged) / tuning.small_blocks / (OWNER_BYTES + amount)).ilog2() as usize;
                (outer * counters, (OWNER_BYTES + amount) << table_bits)
            }
        };
        let resident = if table_bytes <= small_room { tuning.small_blocks } else { 1 };
        let threads = tuning.threads / resident;

        // Blocks run in waves, and each pays for its table whatever its samples.
        let (columns, samples) = (outer.div_ceil(group_slabs) * slices, group_slabs * slab_len);
        let (slots, overhead) = (limits.multiprocessors * resident, (table_bytes + staged) / 4 + 64 * threads);
        let fewest = samples.div_ceil(MOST_BLOCK_SAMPLES).max(1);
        let choices = (1..=8).map(|waves| (waves * slots / columns).min(samples / (16 * threads)).max(fewest));
        let parts = choices.min_by_key(|parts| (columns * parts).div_ceil(slots) * (samples / parts + overhead));
        let parts = parts.unwrap_or(fewest);
        Self { table, by_value, threads, resident, group_slabs, parts, slices, window, table_bits, table_bytes }
    }
}

fn amount_bytes(counting: &Counting) -> usize {
    if counting.weights.is_some() { counting.total.size() } else { 4 }
}
