//! Tunings, as plain values. They decide how operations are grouped, so none depends on the number of
//! multiprocessors.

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
    pub scan: ScanTuning,
    pub histogram: HistogramTuning,
    /// The most scratch that a stream keeps. More goes back to the pool, for other streams and for buffers.
    pub workspace_bytes: usize,
    /// A segmented call of up to so many blocks is one launch. Each block then searches the offsets for itself, and
    /// the last one does any fix-up: for one wave of blocks, that takes less time than the host takes to launch more.
    pub single_launch_blocks: usize,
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

/// For the kernels of `sort` and `grouping`.
#[derive(Clone, Copy, Debug)]
pub struct SortTuning {
    /// From 256 to 512.
    pub threads: usize,
    /// The ids that a thread holds.
    pub thread_bytes: usize,
    /// The most keys that a thread holds: if they and their values have at most 4 bytes, and if either has 8.
    pub items: usize,
    pub wide_items: usize,
    pub resident: usize,
    /// The threads, the items and the resident blocks for long rows of bare keys of at most 4 bytes.
    pub bare: [usize; 3],
    /// Segments that are this short on average are sorted by counting.
    pub tiny: usize,
    /// The most blocks of a sweep.
    pub most_blocks: usize,
}

/// For `sort/buckets.cuh` and `sort/split.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct SplitTuning {
    /// Fewer keys are swept, which takes fewer launches. It is over 2,048.
    pub least_keys: usize,
    /// The keys of a bucket on average: as wanted, and at most, once the buckets are as many as can be.
    pub mean_bucket: usize,
    pub most_mean_bucket: usize,
    /// The keys that a thread of the count loads at once.
    pub counted_bytes: usize,
    /// The keys of a thread of a split: of 4 bytes, and of 8.
    pub items: usize,
    pub wide_items: usize,
    pub resident: usize,
    /// The most keys of a thread that finishes a bucket: at most 16.
    pub held_items: usize,
    pub finish_resident: usize,
    /// The most blocks of a launch.
    pub most_blocks: usize,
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
}

impl Tuning {
    /// Safe on any card.
    pub const DEFAULT: Self = Self {
        workspace_bytes: 8 << 20,
        single_launch_blocks: 256,
        reduce: ReduceTuning {
            threads: 512,
            thread_bytes: 64,
            resident: 2,
            least_blocks: 1024,
            steps: 8,
            max_blocks: 4096,
        },
        axis: AxisTuning {
            threads: 256,
            thread_bytes: 64,
            resident: 4,
            row_steps: 4,
            max_row_parts: 4096,
            band_runs: 64,
            column_blocks: 4096,
            split_bytes: 512,
        },
        wide: WideTuning { threads: 256, thread_bytes: 64, resident: 4, band_runs: 16, rank_items: 16, group: 64 },
        ranges: RangeTuning {
            threads: 128,
            thread_bytes: 64,
            resident: 8,
            batch: 128,
            light_items: 4096,
            max_shares: 1 << 15,
            parts_bytes: 2 << 20,
            most_narrow_items: u32::MAX as usize,
        },
        keys: KeyTuning {
            threads: 256,
            thread_bytes: 128,
            resident: 4,
            stages: 4,
            stages_ahead: 512,
            samples: 1 << 16,
        },
        sort: SortTuning {
            threads: 512,
            thread_bytes: 64,
            items: 16,
            wide_items: 9,
            resident: 2,
            bare: [256, 24, 3],
            tiny: 12,
            most_blocks: 2048,
        },
        split: SplitTuning {
            least_keys: 1 << 23,
            mean_bucket: 4096,
            most_mean_bucket: 5120,
            counted_bytes: 64,
            items: 24,
            wide_items: 12,
            resident: 2,
            held_items: 16,
            finish_resident: 2,
            most_blocks: 8192,
        },
        scan: ScanTuning { threads: 256, thread_bytes: 168, resident: 4, band_bytes: 128, radix: 32 },
        histogram: HistogramTuning {
            threads: 1024,
            small_blocks: 4,
            small_bytes: 48 << 10,
            thread_bytes: 64,
            shared_bytes: 212 << 10,
            copied_bytes: 128 << 10,
            most_slices: 8,
            most_packed_slices: 6,
            group_samples: 1 << 15,
            cells_a_bin: 16,
            single_launch_samples: 1 << 24,
        },
        segments: SegmentTuning {
            threads: 256,
            thread_bytes: 64,
            thread_shared_bytes: 128,
            gathered_items: 8,
            kept: 2,
            resident: [4, 4, 4],
            heavy_threads: 128,
            heavy_thread_bytes: 128,
            fix_up_threads: 512,
            least_share: 4096,
            max_helpers: 2048,
        },
    };

    /// Measured on an H100.
    pub const HOPPER: Self = Self {
        segments: SegmentTuning { resident: [8, 6, 4], ..Self::DEFAULT.segments },
        ranges: RangeTuning { resident: 12, ..Self::DEFAULT.ranges },
        ..Self::DEFAULT
    };

    /// For a compute capability, such as 90.
    pub fn for_cuda(capability: u32) -> Self {
        if capability / 10 == 9 { Self::HOPPER } else { Self::DEFAULT }
    }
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
