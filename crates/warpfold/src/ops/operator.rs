//! An operator with its types erased: a value, which every primitive and back end can run.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::scatter::Scatter;
use super::summary::Statistics;
use crate::backend::cpu::rows::{Origin, Rows, Windows};
use crate::base::error::{Result, ensure};
use crate::base::number::Scalar;
use crate::base::record::{MAX_RECORD, Record, Value};
use crate::expression::graph::fingerprint_of;

/// An operator's CPU functions. Each works on a whole run, so nothing is called through a pointer per item.
///
/// # Safety
///
/// Every pointer must be aligned and valid for the stated number of the operator's records.
#[allow(clippy::missing_safety_doc)]
pub trait CpuVTable: Any + Send + Sync {
    /// Whether operands may be swapped.
    fn commutes(&self) -> bool;

    unsafe fn identity(&self, acc: *mut u8);

    /// Adds `count` items to `acc`. The first is at `position`, and they are `step` positions apart. Unless the
    /// operator commutes, that is 1 and they are later than those of `acc`.
    unsafe fn fold(&self, items: *const u8, count: usize, position: u64, step: u64, acc: *mut u8);

    /// Writes an accumulator for each pair of neighbours in `bounds`, and each column. Bounds are rows, in order.
    unsafe fn fold_segments(&self, rows: Rows, bounds: &[u32], origin: Origin, accs: *mut u8);

    /// Replaces each of `count` accumulators `acc` with `left` ∘ `acc`. The lefts are `left_step` apart: 0 or 1.
    unsafe fn combine(&self, lefts: *const u8, left_step: usize, accs: *mut u8, count: usize);

    /// Writes for each item the accumulator of its column, from the last head on or else from row 0. `heads` has a
    /// bit for each row. If `flipped`, a later row is the left operand.
    unsafe fn scan(&self, rows: Rows, heads: &[u64], flipped: bool, accs: *mut u8);

    /// Puts a row of `width` accumulators before each of `count` such rows. If `flipped`, it is the right operand.
    unsafe fn prepend(&self, row: *const u8, width: usize, flipped: bool, accs: *mut u8, count: usize);

    /// Writes for each item the accumulator of the window of its column that ends at it.
    unsafe fn slide(&self, rows: Rows, windows: Windows, accs: *mut u8);

    /// Replaces any position in each of `count` accumulators with what `to` makes of it.
    unsafe fn relocate(&self, accs: *mut u8, count: usize, to: &dyn Fn(u64) -> u64);

    unsafe fn finish(&self, accs: *const u8, count: usize, results: *mut u8);

    /// Whether any accumulator [`is_absorbing`](Self::is_absorbing).
    fn may_absorb(&self) -> bool {
        false
    }

    /// Whether `acc` absorbs every other on either side, so that no item can change the result.
    unsafe fn is_absorbing(&self, _acc: *const u8) -> bool {
        false
    }

    /// A table with the same records whose folds skip NaN items in their own loops, if there is one. It has no scan.
    fn skipping_nan(&self) -> Option<Box<dyn CpuVTable>> {
        None
    }

    /// Its cells for a reduction by id, if it has any.
    fn scatter(&self) -> Option<Box<dyn Scatter + '_>> {
        None
    }

    /// Whether `finish` only copies.
    fn finishes_as_is(&self) -> bool {
        false
    }

    /// Writes the accumulator that finishes as `result`. Returns false if a result says too little for that.
    unsafe fn resume(&self, result: *const u8, acc: *mut u8) -> bool;
}

/// An operator's C++ form, as `ops/operators.cuh` describes it.
#[derive(Clone, Debug, Hash)]
pub struct CudaSource {
    /// What must be declared before the type can be named.
    pub definitions: String,
    pub type_name: String,
    /// The size of `Local::Acc`, by which tiles are sized.
    pub local_size: usize,
    /// What its `summarised` reads, if it has one.
    pub statistics: Option<Statistics>,
}

/// All that an operator is but its CPU functions.
#[derive(Clone, Debug, Hash)]
pub struct Description {
    pub name: &'static str,
    pub item: Record,
    pub accumulator: Record,
    pub result: Record,
    /// Whether operands may be swapped.
    pub commutes: bool,
    /// Whether `lift` uses an item's position.
    pub positional: bool,
    /// Whether a whole array of no items is an error, as it is for NumPy's `min`.
    pub needs_items: bool,
    pub skips: Skips,
    pub cuda: CudaSource,
}

/// Whether an operator takes NaN items to be absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Skips {
    Nothing,
    Nan,
    /// And counts the others in a u64 so many bytes into its accumulator, which tells that a segment was emptied.
    NanAndCounts(usize),
}

/// How items combine. Clones share everything.
#[derive(Clone)]
pub struct Operator(Arc<Shared>);

struct Shared {
    description: Description,
    table: Box<dyn CpuVTable>,
    fingerprint: [u64; 2],
}

impl std::ops::Deref for Operator {
    type Target = Description;

    fn deref(&self) -> &Description {
        &self.0.description
    }
}

impl fmt::Debug for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.description.fmt(f)
    }
}

impl Operator {
    /// # Safety
    ///
    /// `table` must work on the records that `description` lays out, and the C++ text must be sound.
    pub unsafe fn new(description: Description, table: Box<dyn CpuVTable>) -> Result<Self> {
        let size = description.accumulator.size();
        ensure!(size <= MAX_RECORD, Value, "an accumulator may take {MAX_RECORD} bytes, not {size}");
        Ok(Self(Arc::new(Shared { fingerprint: fingerprint_of(&description), description, table })))
    }

    pub(crate) fn table(&self) -> &dyn CpuVTable {
        &*self.0.table
    }

    /// Whether they are clones of one operator.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Equal for operators whose kernels are equal.
    pub(crate) fn fingerprint(&self) -> [u64; 2] {
        self.0.fingerprint
    }

    pub fn identity(&self) -> Value {
        let mut acc = Value::zeroed(&self.accumulator);
        // SAFETY: `acc` is one accumulator.
        unsafe { self.table().identity(acc.as_mut_ptr()) };
        acc
    }

    /// The result of an accumulator.
    pub(crate) fn finish(&self, acc: &Value) -> Value {
        let mut result = Value::zeroed(&self.result);
        assert!(size_of_val(acc.words()) >= self.accumulator.size());
        // SAFETY: these are one accumulator and one result.
        unsafe { self.table().finish(acc.as_ptr(), 1, result.as_mut_ptr()) };
        result
    }

    /// Writes `empty` over each of `count` results whose accumulator has skipped all but under `least` items.
    ///
    /// # Safety
    ///
    /// There must be so many accumulators and results, and `empty` must be a result.
    pub(crate) unsafe fn replace_sparse(
        &self,
        accs: *const u8,
        count: usize,
        results: *mut u8,
        (empty, least): (&Value, usize),
    ) {
        let Skips::NanAndCounts(at) = self.skips else { return };
        let (acc_size, size) = (self.accumulator.size(), self.result.size());
        // SAFETY: there are `count` accumulators and results, and the count is aligned within an accumulator.
        unsafe {
            let emptied =
                (0..count).filter(|index| accs.add(index * acc_size + at).cast::<u64>().read() < least as u64);
            emptied.for_each(|index| results.add(index * size).copy_from_nonoverlapping(empty.as_ptr(), size));
        }
    }

    /// The accumulator to start from, so that `initial` takes part in each result.
    pub fn start_from(&self, initial: &[Scalar]) -> Result<Value> {
        let mut acc = Value::zeroed(&self.accumulator);
        let result = self.result.value_from("initial", initial);
        let zeros = Value::zeroed(&self.result);
        // SAFETY: these are one result and one accumulator.
        let resumed = unsafe { self.table().resume(result.as_ref().unwrap_or(&zeros).as_ptr(), acc.as_mut_ptr()) };
        ensure!(resumed, Value, "{} takes no initial value", self.name);
        result.map(|_| acc)
    }
}
