//! What can be tuned; `presets.rs` has the values. They decide how operations are grouped, so none depends on the
//! number of multiprocessors.

/// `MAX_TILE` in `ops/operators.cuh`.
pub const MAX_TILE: usize = 1 << 15;

/// The tunings of a family of cards.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    pub reduce: ReduceTuning,
    pub axis: AxisTuning,
    pub segments: SegmentTuning,
    pub wide: WideTuning,
    pub ranges: RangeTuning,
    pub keys: KeyTuning,
    pub sort: SortTuning,
    pub split: SplitTuning,
    pub compact: CompactTuning,
    pub repeat: RepeatTuning,
    pub search: SearchTuning,
    /// Its items are for keys of up to 4 bytes.
    pub merge: BlockShape,
    pub scan: ScanTuning,
    pub bands: BandTuning,
    pub histogram: HistogramTuning,
    pub by_id: ByIdTuning,
    pub counting: CountingTuning,
    pub hash: HashTuning,
    pub select: SelectTuning,
    pub softmax: SoftmaxTuning,
    pub rolling: RollingTuning,
    pub packed: PackedTuning,
    /// The most scratch that a stream keeps. More goes back to the pool, for other streams and for buffers.
    pub workspace_bytes: usize,
    /// A segmented call of up to so many blocks is one launch. Each block then searches the offsets for itself, and
    /// the last one does any fix-up: for one wave of blocks, that takes less time than the host takes to launch more.
    pub single_launch_blocks: usize,
}

/// For `by_id/reduce.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct ByIdTuning {
    /// The threads of a block of `add`, which has a multiprocessor to itself.
    pub threads: usize,
    /// About how many such blocks a card holds. It helps to choose between tables and a sort, which rounds otherwise.
    pub blocks: usize,
    /// The most threads of a block of `split`. It has one for each bucket, so this is also the most buckets.
    pub split_threads: usize,
    /// The bytes of items that a thread loads in each step, beside their ids. A narrow item counts as 4. Wider rows are
    /// sorted by id, and then gathered.
    pub thread_bytes: usize,
    /// The most shared memory that a table takes. The L1 cache needs the rest, for loads in flight.
    pub shared_bytes: usize,
    /// A small table is replicated, against bank conflicts, up to so many rows of slots: where a block adds few rows to
    /// it, and where it adds many.
    pub copied_slots: [usize; 2],
    /// A table holds more limbs than it must, for items of many sizes, while it stays within so many bytes.
    pub roomy_bytes: usize,
    pub most_spare_limbs: usize,
    /// Totals may take so many bytes even if the input takes fewer.
    pub small_totals_bytes: usize,
    pub most_totals_bytes: usize,
    /// The most that the buckets of a split take.
    pub split_bytes: usize,
    /// A split makes its tables smaller until a block has so many rows for each group, or it has about `few_buckets`.
    pub rows_a_cell: usize,
    pub few_buckets: usize,
    /// A call of up to so many rows, and few groups, is one launch.
    pub single_launch_rows: usize,
    /// Short batches share a table, while the totals of a block take at most so many bytes.
    pub block_totals_bytes: usize,
}

/// For `grouping/counting.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct CountingTuning {
    /// At least 256.
    pub threads: usize,
    /// The most ids, and the most offsets. Every block reads all the ids.
    pub most_ids: usize,
}

/// For `select/select.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct SelectTuning {
    /// The greatest k for which the keys of a short segment's lanes are merged.
    pub most_merged: usize,
    /// The longest ragged segment that one thread takes, a power of two.
    pub thread_items: usize,
    /// The threads of a block that is one team: the fewest, the fewest for ragged segments, and the most.
    pub threads: [usize; 3],
    /// Such a block has room for the keys of one in so many items of its row: for the top k, and for a quantile.
    pub row_shares: [usize; 2],
    /// So few rows take the largest blocks.
    pub few_rows: usize,
    /// The threads of such blocks on a multiprocessor.
    pub resident_threads: usize,
    /// The blocks on a multiprocessor whose warps are each a team.
    pub warp_resident: usize,
    /// The bytes of keys that a block holds for each of its threads, and that a warp holds.
    pub thread_bytes: usize,
    pub warp_bytes: usize,
    /// The most bytes of the top k that a block sorts.
    pub finalist_bytes: usize,
    /// The vectors that a thread of a filter loads in each step, and the same where segments may take many blocks.
    pub loads: [usize; 2],
    /// Longer rows, and longer ragged segments, take many blocks.
    pub row_items: usize,
    pub segment_items: usize,
    /// The items of their tiles, and the keys that are held for each.
    pub tile: usize,
    pub tile_keys: usize,
    /// The most blocks that share a list of segments.
    pub most_blocks: usize,
    /// From so many items on, counts have 64 bits.
    pub most_narrow_items: usize,
}

/// For `unique/hash.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct HashTuning {
    /// Its items are a thread's keys, whose first probes overlap.
    pub block: BlockShape,
    /// Fewer keys are sorted sooner than a table is sized.
    pub least_keys: usize,
    /// The keys that are drawn to size the table.
    pub samples: usize,
    /// A table that fits the L1 cache is kept sparse, for short searches. It has up to so many slots.
    pub sparse_slots: usize,
    /// The most slots, where a sort would move bare keys and where it would make an order.
    pub most_slots: [usize; 2],
}

/// For `reduce/whole.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct ReduceTuning {
    pub threads: usize,
    /// What a thread loads in each step.
    pub thread_bytes: usize,
    /// Blocks on a multiprocessor, for operators with small accumulators.
    pub resident: usize,
    /// Beyond this, blocks take several steps, because each block ends with a fence and an atomic.
    pub least_blocks: usize,
    /// Once they take so many, there are more of them again.
    pub steps: usize,
    /// Beyond this, they take more steps again.
    pub max_blocks: usize,
}

/// For `reduce/batches.cuh`, `reduce/rows.cuh` and `reduce/columns.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct AxisTuning {
    pub threads: usize,
    /// What a thread loads in each step.
    pub thread_bytes: usize,
    /// Blocks on a multiprocessor, for operators with small accumulators.
    pub resident: usize,
    /// The steps that a warp takes along a row.
    pub row_steps: usize,
    /// Beyond this, warps take more steps.
    pub max_row_parts: usize,
    /// The most runs across a band, if there are many rows.
    pub band_runs: usize,
    /// Columns are cut into parts until there are this many blocks.
    pub column_blocks: usize,
    /// The most bytes of items that a short reduced axis may span, to be split off as more columns.
    pub split_bytes: usize,
}

/// For `segment_reduce/wide.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct WideTuning {
    pub threads: usize,
    /// What a thread loads in each step.
    pub thread_bytes: usize,
    /// Blocks on a multiprocessor, for the leanest kernels.
    pub resident: usize,
    /// The most runs across a band.
    pub band_runs: usize,
    /// The fewest items that a thread walks.
    pub rank_items: usize,
    /// The tiles whose carries are totalled ahead.
    pub group: usize,
    /// A call of at most so many tiles takes smaller ones, by a factor that is a power of two.
    pub few_tiles: usize,
    pub shrink: usize,
}

/// For `segment_reduce/narrow.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct SegmentTuning {
    pub threads: usize,
    /// What a thread loads.
    pub thread_bytes: usize,
    /// What a thread's items may take as accumulators, in shared memory.
    pub thread_shared_bytes: usize,
    /// The most items that a thread picks by their indices.
    pub gathered_items: usize,
    /// How many segments' bounds a thread keeps in registers.
    pub kept: usize,
    /// Blocks on a multiprocessor: for the leanest kernels, for others with small accumulators, and for heavy ones. A
    /// kernel that is held to too few registers spills, which costs more than the extra blocks gain.
    pub resident: [usize; 3],
    /// For accumulators that are much larger than items.
    pub heavy_threads: usize,
    pub heavy_thread_bytes: usize,
    pub fix_up_threads: usize,
    /// The fewest segments that a helping block takes, a power of two.
    pub least_share: usize,
    /// Beyond this, helping blocks take more segments each.
    pub max_helpers: usize,
}

/// For `segment_reduce/ranges.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct RangeTuning {
    pub threads: usize,
    /// What a thread holds in each step: at most 64.
    pub thread_bytes: usize,
    /// Blocks on a multiprocessor, for operators with small accumulators.
    pub resident: usize,
    /// The ranges that a warp lays out together, a multiple of 64.
    pub batch: usize,
    /// The most that a warp reduces before the work is shared out.
    pub light_items: usize,
    pub max_shares: usize,
    /// The most that the shares' closing partials and carries take.
    pub parts_bytes: usize,
    /// Beyond this, items are numbered in 64 bits.
    pub most_narrow_items: usize,
}

/// For `by_key/count_runs.cuh` and `by_key/reduce.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct KeyTuning {
    pub threads: usize,
    /// What a thread holds: keys, and items or their accumulators.
    pub thread_bytes: usize,
    /// Blocks on a multiprocessor, for operators with small accumulators.
    pub resident: usize,
    /// The most that make a tile: at most 8.
    pub stages: usize,
    /// How far ahead short runs are prefetched.
    pub stages_ahead: usize,
    /// The keys that are looked at to size the results.
    pub samples: usize,
}

/// The blocks of a kernel.
#[derive(Clone, Copy, Debug)]
pub struct BlockShape {
    pub threads: usize,
    /// The most items of a thread. They are fewer if the card's shared memory is short.
    pub items: usize,
    pub resident: usize,
}

/// For the kernels of `sort`. Each pair is for keys and values of at most 4 bytes, and for those of which either has 8.
#[derive(Clone, Copy, Debug)]
pub struct SortTuning {
    /// For segments and short rows: from 256 to 512 threads, of at most 16 items.
    pub blocks: [BlockShape; 2],
    /// For long rows: at least 256 threads.
    pub key_sweeps: [BlockShape; 2],
    pub pair_sweeps: [BlockShape; 2],
    /// The codes of floats take longer to find, so two blocks should take turns with memory.
    pub float_pair_sweeps: [BlockShape; 2],
    /// Long rows of so few keys in all take these smaller blocks, so that every multiprocessor has a tile. So
    /// do rows that would leave much of a larger tile empty.
    pub few_keys: usize,
    pub few_sweeps: BlockShape,
    /// The longest rows of bare keys that a network sorts: at most 512.
    pub network_keys: [usize; 2],
    /// Segments of at most so many keys on average are sorted by counting.
    pub counted_keys: usize,
    /// The tile states that a look-back loads at once.
    pub polled_states: usize,
    /// The most keys whose tile states have 32 bits.
    pub most_narrow_keys: usize,
    /// The most blocks of a sweep.
    pub most_blocks: usize,
}

/// For the sorts by the buckets of `sort/buckets.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct SplitTuning {
    /// Fewer keys are swept, which takes fewer launches. It is over 2,048.
    pub least_keys: usize,
    /// The keys of a bucket on average, until the buckets are as many as can be.
    pub mean_bucket: usize,
    /// A bucket may overflow a block if it holds at most one in so many keys. One block's time then hardly shows.
    pub fullest_share: usize,
    /// The bytes that a thread loads at once: of the count, and of a split.
    pub counted_bytes: usize,
    pub split_bytes: usize,
    pub resident: usize,
    /// The most items of a thread that finishes a bucket, without a payload and with one: at most 16.
    pub held_keys: usize,
    pub held_pairs: usize,
    /// For keys of 4 bytes, and of 8.
    pub finish_resident: [usize; 2],
    /// The most blocks of a launch.
    pub most_blocks: usize,
}

/// For `compact/compact.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct CompactTuning {
    pub threads: usize,
    /// What a thread loads in each stage.
    pub run_bytes: usize,
    /// What a tile reads.
    pub tile_bytes: usize,
    pub resident: usize,
    /// Beside an array of flags, items are gathered if the results have room for under one in so many.
    pub sparse: usize,
}

/// For `repeat/expand.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct RepeatTuning {
    /// Its items are a thread's in a window, and it is for rows of up to 4 bytes.
    pub block: BlockShape,
    /// The segments of a thread.
    pub segments: usize,
    /// The windows of a share.
    pub windows: usize,
    /// From the tile of segments that is loaded to the one that is prefetched.
    pub tiles_ahead: usize,
}

/// For `search/search.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct SearchTuning {
    /// Its items are a thread's keys, whose searches overlap.
    pub block: BlockShape,
    /// Past this size of a table, a thread takes one key, so that its cell stays in the cache between probes.
    pub cached_bytes: usize,
    /// Fewer keys bisect the whole table, in one launch.
    pub least_keys: usize,
    /// A lookup table has at most so many cells for each item, and at least so many keys for each cell.
    pub cells_an_item: usize,
    pub keys_a_cell: usize,
}

/// For `scan/scan.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct ScanTuning {
    pub threads: usize,
    /// What a thread holds of each stage: items, and an accumulator for each run.
    pub thread_bytes: usize,
    /// Blocks on a multiprocessor, for operators with small accumulators.
    pub resident: usize,
    /// Across a band, or twice that for many columns that are widened.
    pub band_bytes: usize,
    /// The entries of a tile state's level that make one of the next: at most 32.
    pub radix: usize,
}

/// For `scan/bands.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct BandTuning {
    pub threads: usize,
    /// Blocks on a multiprocessor.
    pub resident: usize,
    /// Across a band.
    pub band_bytes: usize,
    /// The items that a thread holds of each tile.
    pub thread_bytes: usize,
    /// The most that the accumulators of a thread's columns may take.
    pub acc_bytes: usize,
    /// The fewest and the most tiles down a band. The most bounds the chain of roundings.
    pub tiles: [usize; 2],
    /// Fewer blocks would leave memory idle.
    pub least_blocks: usize,
}

/// For `histogram/count.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct HistogramTuning {
    /// On a multiprocessor: one block, or several if their tables are small.
    pub threads: usize,
    pub small_blocks: usize,
    pub small_bytes: usize,
    /// What a thread loads in each step.
    pub thread_bytes: usize,
    /// The most that a multiprocessor's blocks take. Loads in flight need the rest.
    pub shared_bytes: usize,
    /// The most that the copies of a table take.
    pub copied_bytes: usize,
    /// Beyond this many slices, counters are packed into bytes.
    pub most_slices: usize,
    /// Beyond this many, reading the samples again costs more than adding to global memory.
    pub most_packed_slices: usize,
    /// Shorter batches are grouped, up to this many samples.
    pub group_samples: usize,
    /// Of a lookup table.
    pub cells_a_bin: usize,
    /// A call of up to so many samples, and few bins, is one launch.
    pub single_launch_samples: usize,
    /// Histograms of so many 16-bit samples look up their bins in a table of all values.
    pub least_tabled: usize,
    /// Weights that take no tables are sorted by their bins, so many at a time.
    pub sorted_samples: usize,
}

/// For `softmax/rows.cuh` and `softmax/tiles.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct SoftmaxTuning {
    /// Of a tile, and of a block of several rows.
    pub threads: usize,
    /// The most threads of one row, and those on a multiprocessor.
    pub most_threads: usize,
    pub resident_threads: usize,
    /// The runs of such a thread: as a rule, and at most.
    pub runs: [usize; 2],
    /// Shorter rows go in tiles: if they are whole runs, and if they are not.
    pub least_runs: [usize; 2],
    /// What a thread of a tile holds, of at most 31 items. A half counts as 4 bytes.
    pub thread_bytes: usize,
    /// Tiles on a multiprocessor.
    pub resident: usize,
    /// A ragged call of up to so many items is a reduction and a broadcast, which take fewer launches.
    pub few_items: usize,
}

/// For `rolling/rolling.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct RollingTuning {
    pub threads: usize,
    /// What a thread holds, of at most 25 rows: as items or results, which count as 4 bytes or more, and as
    /// accumulators.
    pub thread_bytes: usize,
    pub acc_bytes: usize,
    /// Blocks on a multiprocessor, from the leanest kernels to the heaviest.
    pub resident: [usize; 3],
}

/// For `sparse/pack.cuh` and `sparse/packed.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct PackedTuning {
    pub threads: usize,
    /// The most that a band's accumulators take. The L1 cache needs the rest, for the vector.
    pub shared_bytes: usize,
    /// A smaller matrix stays plain.
    pub least_entries: usize,
    pub least_columns: usize,
    /// So does one whose plain product touches fewer sectors of the vector for each 100 entries.
    pub least_sectors_percent: usize,
    /// So does one whose packed product touches more sectors for each 100 of those, or takes more rounds in a step.
    pub most_sectors_percent: usize,
    pub most_rounds: usize,
    /// Slots take fewer entries, to be at least so many.
    pub least_slots: usize,
}

/// The greatest odd number up to `most`, and at least 1.
pub fn odd_up_to(most: usize) -> usize {
    most.saturating_sub(1) | 1
}

/// How many items of `size` bytes fit in `bytes`: a power of two, and at least one.
pub fn items_in(bytes: usize, size: usize) -> usize {
    1 << (bytes / size).max(1).ilog2()
}

/// Columns, cut evenly into bands of whole runs.
#[derive(Clone, Copy)]
pub struct Band {
    pub count: usize,
    /// Across each.
    pub runs: usize,
}

impl Band {
    pub fn new(width: usize, run: usize, most_runs: usize) -> Self {
        let count = width.div_ceil(run).div_ceil(most_runs);
        Self { count, runs: width.div_ceil(run).div_ceil(count) }
    }
}
