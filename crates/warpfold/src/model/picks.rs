//! Sources whose items are picked by indices.

use super::array::Array;

/// Item *i* is row `indices[i]` of so many.
#[derive(Clone, Debug)]
pub struct Pick {
    pub indices: Array,
    pub rows: usize,
}

impl Pick {
    /// Back ends clamp each index to this.
    pub(crate) fn last(&self) -> usize {
        let widest = if self.indices.dtype.size() == 4 { u32::MAX as usize } else { usize::MAX };
        self.rows.saturating_sub(1).min(widest)
    }
}

/// The steps from an item's number to the item, in order.
#[derive(Clone, Debug, Default)]
pub struct Picks {
    /// Groups the items by segment. Absolute positions are those before it.
    pub(crate) order: Option<Pick>,
}

impl Picks {
    pub(crate) fn has_indices(&self) -> bool {
        self.order.is_some()
    }
}
