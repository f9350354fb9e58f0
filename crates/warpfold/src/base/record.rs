//! Items, accumulators and results as C structs of numbers.

use std::mem::MaybeUninit;
use std::sync::LazyLock;

use smallvec::SmallVec;

use super::array::Array;
use super::dtype::DType;
use super::error::{Result, ensure, error};
use super::number::{Scalar, with_number};

/// The most bytes that an accumulator, or the result of a map, may take.
pub const MAX_RECORD: usize = 256;

/// One member of a [`Record`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    pub dtype: DType,
    pub offset: usize,
}

/// The layout of a C struct of numbers. A plain number is a record of one member.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Record {
    members: Vec<Member>,
    size: usize,
}

impl Record {
    pub fn new(dtypes: &[DType]) -> Self {
        let mut end = 0usize;
        let place = |&dtype: &DType| {
            let offset = end.next_multiple_of(dtype.align());
            end = offset + dtype.size();
            Member { dtype, offset }
        };
        let members = dtypes.iter().map(place).collect();
        Self { members, size: end.next_multiple_of(dtypes.iter().map(|dtype| dtype.align()).max().unwrap_or(1)) }
    }

    /// The parts one after another, each on a boundary of whole words, and where each starts.
    pub(crate) fn joined<'a>(parts: impl IntoIterator<Item = &'a Self>) -> (Self, Vec<usize>) {
        let (mut members, mut starts, mut end, mut align) = (Vec::new(), Vec::new(), 0usize, 4);
        for part in parts {
            let start = end.next_multiple_of(part.align().max(4));
            members.extend(part.members.iter().map(|member| Member { offset: start + member.offset, ..*member }));
            starts.push(start);
            (end, align) = (start + part.size, align.max(part.align()));
        }
        (Self { members, size: end.next_multiple_of(align) }, starts)
    }

    /// The same, but with its last member left as padding.
    pub(crate) fn without_last(mut self) -> Self {
        self.members.pop();
        self
    }

    /// A plain number.
    pub(crate) fn of(dtype: DType) -> &'static Self {
        static PLAIN: LazyLock<[Record; DType::ALL.len()]> =
            LazyLock::new(|| DType::ALL.map(|dtype| Record::new(&[dtype])));
        &PLAIN[dtype as usize]
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn dtypes(&self) -> SmallVec<[DType; 8]> {
        self.members.iter().map(|member| member.dtype).collect()
    }

    pub(crate) fn align(&self) -> usize {
        self.members.iter().map(|member| member.dtype.align()).max().unwrap_or(1)
    }

    /// Its type, if it is a plain number.
    pub(crate) fn plain(&self) -> Option<DType> {
        matches!(self.members[..], [only] if only.dtype.size() == self.size).then(|| self.members[0].dtype)
    }

    /// The real numbers that it is stored as.
    pub(crate) fn leaves(&self) -> impl Iterator<Item = Member> {
        self.members.iter().flat_map(|&Member { dtype, offset }| {
            let leaf = dtype.leaf();
            (offset..offset + dtype.size()).step_by(leaf.size()).map(move |offset| Member { dtype: leaf, offset })
        })
    }

    /// Whether simplified arrays, one for each member, are together an array of such records with no padding.
    pub(crate) fn is_laid_out_by(&self, arrays: &[Array]) -> bool {
        let is_in_place = |(array, member): (&Array, &Member)| {
            (array.dtype, array.address) == (member.dtype, arrays[0].address.wrapping_add(member.offset))
                && array.layout.is_dense(self.size)
        };
        arrays.iter().map(|array| array.dtype.size()).sum::<usize>() == self.size
            && arrays.iter().zip(&self.members).all(is_in_place)
    }

    /// `scalars` as such a record. `name` is the caller's word for them.
    pub fn value_from(&self, name: &str, scalars: &[Scalar]) -> Result<Value> {
        ensure!(
            scalars.len() == self.members.len(),
            Value,
            "{name} must be {}, not {}",
            numbers(self.members.len()),
            scalars.len()
        );
        let mut value = Value::zeroed(self);
        for (member, scalar) in self.members.iter().zip(scalars) {
            let unfit = || error!(Value, "{name} is {scalar}, which the result's type, {}, cannot hold", member.dtype);
            with_number!(member.dtype, T => {
                let number = scalar.fit::<T>().ok_or_else(unfit)?;
                // SAFETY: the record has an aligned `T` at this offset.
                unsafe { value.as_mut_ptr().add(member.offset).cast::<T>().write(number) }
            });
        }
        Ok(value)
    }
}

/// So many, in words.
pub fn numbers(count: usize) -> String {
    if count == 1 { "one number".into() } else { format!("{count} numbers") }
}

/// Storage that suits any record. Padding within a record may be uninitialised.
pub type Word = MaybeUninit<u64>;

/// One record, on the host.
#[derive(Clone, Debug)]
pub struct Value(SmallVec<[Word; 4]>);

impl Value {
    pub fn zeroed(record: &Record) -> Self {
        Self(smallvec::smallvec![Word::new(0); record.size.div_ceil(8)])
    }

    /// An array of `count` copies of this value, which is a `record`.
    pub(crate) fn repeated(&self, record: &Record, count: usize) -> Self {
        let mut row = Self(smallvec::smallvec![Word::new(0); (record.size * count).div_ceil(8)]);
        assert!(record.size <= size_of_val(self.words()));
        for index in 0..count {
            // SAFETY: both hold a record at these places.
            unsafe { row.as_mut_ptr().add(index * record.size).copy_from_nonoverlapping(self.as_ptr(), record.size) };
        }
        row
    }

    /// Copies `part`, which is a `record`, to the bytes from `start` on.
    pub(crate) fn set_part(&mut self, start: usize, part: &Self, record: &Record) {
        assert!(start + record.size <= size_of_val(self.words()) && record.size <= size_of_val(part.words()));
        // SAFETY: both hold those bytes.
        unsafe { self.as_mut_ptr().add(start).copy_from_nonoverlapping(part.as_ptr(), record.size) };
    }

    /// The bits of one real number.
    pub(crate) fn bits(&self, dtype: DType) -> u64 {
        // SAFETY: the value starts with a number of that type.
        let bytes = unsafe { std::slice::from_raw_parts(self.as_ptr(), dtype.size()) };
        bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    pub fn words(&self) -> &[Word] {
        &self.0
    }

    pub fn as_ptr(&self) -> *const u8 {
        self.0.as_ptr().cast()
    }

    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}
