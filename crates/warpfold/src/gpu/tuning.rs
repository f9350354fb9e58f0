//! Tunings, as plain values. They decide how operations are grouped, so none depends on the number of
//! multiprocessors.

use crate::model::operator::Operator;

/// The tunings of a family of cards.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    pub reduce: ReduceTuning,
    pub segments: SegmentTuning,
}

/// For `reduce.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct ReduceTuning {
    pub threads: usize,
    /// What a thread loads in each step.
    pub thread_bytes: usize,
    /// Beyond this, blocks take several steps.
    pub max_blocks: usize,
}

/// For `segment_reduce.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct SegmentTuning {
    pub threads: usize,
    /// What a thread loads.
    pub thread_bytes: usize,
    /// What a thread's items may take as accumulators, in shared memory.
    pub thread_shared_bytes: usize,
    /// How many segments' bounds a thread keeps in registers.
    pub kept: usize,
    /// Blocks on a multiprocessor: for the leanest kernels, and for others with small accumulators. A kernel that
    /// is held to too few registers spills, which costs more than the extra blocks gain.
    pub resident: [usize; 2],
    pub stitch_threads: usize,
    /// The fewest segments that a helping block takes, a power of two.
    pub least_share: usize,
    /// Beyond this, helping blocks take more segments each.
    pub max_helpers: usize,
}

impl Tuning {
    /// Safe on any card.
    pub const DEFAULT: Self = Self {
        reduce: ReduceTuning { threads: 512, thread_bytes: 64, max_blocks: 4096 },
        segments: SegmentTuning {
            threads: 256,
            thread_bytes: 64,
            thread_shared_bytes: 128,
            kept: 2,
            resident: [4, 4],
            stitch_threads: 512,
            least_share: 4096,
            max_helpers: 2048,
        },
    };

    /// Measured on an H100.
    pub const HOPPER: Self =
        Self { segments: SegmentTuning { resident: [8, 6], ..Self::DEFAULT.segments }, ..Self::DEFAULT };

    /// For a compute capability, such as 90.
    pub fn for_cuda(capability: u32) -> Self {
        if capability / 10 == 9 { Self::HOPPER } else { Self::DEFAULT }
    }
}

/// How many items of `size` bytes fit in `bytes`: a power of two, and at least one.
pub fn items_in(bytes: usize, size: usize) -> usize {
    1 << (bytes / size).max(1).ilog2()
}

/// Large accumulators need the registers, and the shared memory, of fewer threads.
pub fn threads_for(operator: &Operator, threads: usize) -> usize {
    if operator.accumulator.size() > 32 { threads.min(128) } else { threads }
}
