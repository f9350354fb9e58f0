//! Reads offsets of any width and stride, as unsigned.

use super::simd::vectorised;
use crate::model::offsets::Offsets;

/// Offsets that the host can read.
#[derive(Clone, Copy)]
pub enum HostOffsets {
    Stored {
        address: usize,
        stride: isize,
        is_wide: bool,
        len: usize,
    },
    /// The multiples of one length.
    Even(usize),
}

impl HostOffsets {
    /// # Safety
    ///
    /// The offsets must stay valid while the result is used.
    pub unsafe fn new(offsets: &Offsets) -> Self {
        let (array, axis) = (offsets.array(), offsets.array().layout.0[0]);
        Self::Stored { address: array.address, stride: axis.stride, is_wide: array.dtype.size() == 8, len: axis.len }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> u64 {
        match *self {
            Self::Even(len) => (index * len) as u64,
            Self::Stored { address, stride, is_wide, len } => {
                assert!(index < len);
                let address = address.wrapping_add_signed(index as isize * stride);
                // SAFETY: the index is in range, and `new` was promised valid offsets.
                unsafe { if is_wide { *(address as *const u64) } else { (*(address as *const u32)).into() } }
            }
        }
    }

    /// Fills `out` with `convert` of each offset from `first` on.
    #[inline(always)]
    pub fn read<T>(&self, first: usize, out: &mut [T], convert: impl Fn(u64) -> T) {
        let end = first + out.len();
        vectorised(
            #[inline(always)]
            |_| {
                let each = out.iter_mut().zip(first..);
                match *self {
                    Self::Stored { address, stride: 8, is_wide: true, len } if end <= len => {
                        // SAFETY: the indices are in range, and `new` was promised valid offsets.
                        each.for_each(|(to, i)| *to = convert(unsafe { *(address as *const u64).add(i) }));
                    }
                    Self::Stored { address, stride: 4, is_wide: false, len } if end <= len => {
                        // SAFETY: as above.
                        each.for_each(|(to, i)| *to = convert(unsafe { *(address as *const u32).add(i) }.into()));
                    }
                    Self::Even(len) => each.for_each(|(to, i)| *to = convert((i * len) as u64)),
                    Self::Stored { .. } => each.for_each(|(to, i)| *to = convert(self.get(i))),
                }
            },
        );
    }
}
