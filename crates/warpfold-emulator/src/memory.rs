//! The emulated card's memory.

use std::alloc::{Layout, alloc, dealloc};
use std::collections::BTreeMap;

use warpfold::{Error, ErrorKind, Result};

use crate::fault;

/// More than this is refused, as a full card would.
const CAPACITY: usize = 8 << 30;

/// The size of each live allocation, by its address.
#[derive(Default)]
pub struct Memory(BTreeMap<usize, usize>);

fn layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes.max(1), 256).expect("the size is under the capacity")
}

impl Memory {
    pub fn allocate(&mut self, bytes: usize) -> Result<usize> {
        if bytes > CAPACITY {
            return Err(Error::new(ErrorKind::Memory, format!("cannot allocate {bytes} bytes on the emulator")));
        }
        // SAFETY: the layout is not empty, and the garbage fills no more than was allocated.
        let address = unsafe {
            let start = alloc(layout(bytes));
            assert!(!start.is_null(), "the host is out of memory");
            start.write_bytes(0xa5, bytes);
            start as usize
        };
        self.0.insert(address, bytes);
        Ok(address)
    }

    pub fn free(&mut self, address: usize) -> Result<()> {
        let bytes = self.0.remove(&address).ok_or_else(|| fault(format!("{address:#x} is not allocated")))?;
        // SAFETY: `allocate` made it with this layout.
        unsafe { dealloc(address as *mut u8, layout(bytes)) };
        Ok(())
    }

    pub fn check(&self, address: usize, bytes: usize) -> Result<()> {
        match self.0.range(..=address).next_back() {
            Some((start, size)) if address.saturating_add(bytes) <= start + size => Ok(()),
            _ => Err(fault(format!("{bytes} bytes at {address:#x} lie outside every allocation"))),
        }
    }
}
