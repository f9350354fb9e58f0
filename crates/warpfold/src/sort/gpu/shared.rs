//! The shared memory of a sort within a block. The kernels assert that it is enough.

/// For a block whose threads each hold so many `items`, of keys of `size` bytes. Beside their codes it has 16 cells for
/// each thread, and the directory of their head flags.
pub fn block_bytes(threads: usize, items: usize, size: usize) -> usize {
    threads * (items * size.max(4) + 32 + 6) + 256
}
