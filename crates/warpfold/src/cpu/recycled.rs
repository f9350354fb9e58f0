//! Memory that a thread uses again. A table takes space for each run, and an allocator might hand that back to the
//! system every time, to be faulted in anew.

use std::cell::RefCell;

use crate::model::record::Word;

/// What a thread keeps at most: so many spaces, of so many words.
const MOST_KEPT: usize = 8;
const LARGEST_KEPT: usize = 64 << 10;

thread_local! {
    static KEPT: RefCell<Vec<Vec<Word>>> = const { RefCell::new(Vec::new()) };
}

#[derive(Default)]
pub struct Recycled(Vec<Word>);

impl Recycled {
    /// Room for so many bytes, of any content. It lasts until the next use of `self`.
    pub fn bytes(&mut self, count: usize) -> *mut u8 {
        if self.0.capacity() == 0 && count > 0 {
            self.0 = KEPT.try_with(|kept| kept.borrow_mut().pop()).ok().flatten().unwrap_or_default();
        }
        self.0.reserve(count.div_ceil(8));
        self.0.as_mut_ptr().cast()
    }
}

impl Drop for Recycled {
    fn drop(&mut self) {
        if (1..=LARGEST_KEPT).contains(&self.0.capacity()) {
            _ = KEPT.try_with(|kept| {
                let mut kept = kept.borrow_mut();
                if kept.len() < MOST_KEPT {
                    kept.push(std::mem::take(&mut self.0));
                }
            });
        }
    }
}
