//! Reads offsets of any width and stride, as unsigned.

use super::simd::vectorised;
use crate::model::offsets::Offsets;

/// Offsets in host memory.
#[derive(Clone, Copy)]
pub struct HostOffsets {
    address: usize,
    stride: isize,
    is_wide: bool,
    len: usize,
}

impl HostOffsets {
    /// # Safety
    ///
    /// The offsets must stay valid while the result is used.
    pub unsafe fn new(offsets: &Offsets) -> Self {
        let (array, axis) = (offsets.array(), offsets.array().layout.0[0]);
        Self { address: array.address, stride: axis.stride, is_wide: array.dtype.size() == 8, len: axis.len }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> u64 {
        assert!(index < self.len);
        let address = self.address.wrapping_add_signed(index as isize * self.stride);
        // SAFETY: the index is in range, and `new` was promised valid offsets.
        unsafe { if self.is_wide { *(address as *const u64) } else { (*(address as *const u32)).into() } }
    }

    /// Fills `out` with `convert` of each offset from `first` on.
    #[inline(always)]
    pub fn read<T>(&self, first: usize, out: &mut [T], convert: impl Fn(u64) -> T) {
        assert!(first + out.len() <= self.len);
        vectorised(
            #[inline(always)]
            |_| {
                let (each, wide, narrow) =
                    (out.iter_mut().zip(first..), self.address as *const u64, self.address as *const u32);
                match (self.is_wide, self.stride) {
                    // SAFETY: the indices are in range, and `new` was promised valid offsets.
                    (true, 8) => each.for_each(|(to, i)| *to = convert(unsafe { *wide.add(i) })),
                    // SAFETY: as above.
                    (false, 4) => each.for_each(|(to, i)| *to = convert(unsafe { *narrow.add(i) }.into())),
                    _ => each.for_each(|(to, i)| *to = convert(self.get(i))),
                }
            },
        );
    }
}
