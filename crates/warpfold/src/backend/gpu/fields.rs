//! Names and fills a `wf::Records`: a list of arrays that is read or written as one array of records.

use smallvec::SmallVec;

use super::access::{Access, Form};
use super::kernel::{Kernel, Params};
use crate::base::array::Array;
use crate::base::raw_array::RawArray;
use crate::base::record::{Member, Record};

pub struct Fields<'a> {
    arrays: &'a [Array<'a>],
    members: &'a [Member],
    accesses: SmallVec<[Access; 4]>,
    /// Whether the arrays are the members of one array of such records, which then moves in whole vectors.
    are_one: bool,
}

impl<'a> Fields<'a> {
    /// Of simplified arrays, for the first members of `record`.
    pub fn new(arrays: &'a [Array<'a>], record: &'a Record, access: impl Fn(&RawArray) -> Access) -> Self {
        let are_one = arrays.len() > 1 && record.align() >= 4 && record.is_laid_out_by(arrays);
        let accesses = match are_one {
            true => [access(&RawArray::dense(arrays[0].device, arrays[0].address, arrays[0].dtype, &[0]))][..].into(),
            false => arrays.iter().map(|array| access(array)).collect(),
        };
        Self { arrays, members: record.members(), accesses, are_one }
    }

    /// Of dense arrays that are read an item at a time, for all members of `record` but the first.
    pub fn after_first(arrays: &'a [Array<'a>], record: &'a Record) -> Self {
        Self {
            arrays,
            members: &record.members()[1..],
            accesses: arrays.iter().map(|array| Access::for_items(array)).collect(),
            are_one: false,
        }
    }

    /// Numbers that tell their types apart.
    pub fn codes(&self) -> impl Iterator<Item = u64> {
        self.accesses.iter().map(|access| access.code() | u64::from(self.are_one) << 31)
    }

    /// Whether every array is read in aligned vectors.
    pub fn are_aligned(&self) -> bool {
        self.accesses.iter().all(|access| matches!(access.form, Form::Dense | Form::Counted))
    }

    /// `name` is that of the record. `own_name` may give the array of a member another type.
    pub fn type_name(&self, name: &str, own_name: impl Fn(usize) -> Option<String>) -> String {
        if self.are_one {
            let form = if self.are_aligned() { "Dense" } else { "Shifted" };
            return format!("wf::Records<{name}, wf::Field<wf::{form}<{name}>, {name}, 0>>");
        }
        let fields = self.accesses.iter().zip(self.members).enumerate().map(|(index, (access, member))| {
            let array = own_name(index).unwrap_or_else(|| access.to_string());
            format!(", wf::Field<{array}, {}, {}>", member.dtype.cpp(), member.offset)
        });
        format!("wf::Records<{name}{}>", String::from_iter(fields))
    }

    pub fn pack(&self, params: &mut Params) {
        self.arrays.iter().zip(&self.accesses).for_each(|(array, &access)| params.array(array, access));
    }

    /// Adds them to `kernel`, as its next type argument and as `member`. `record` is the C++ name of their record.
    pub fn describe(&self, kernel: &mut Kernel, member: &str, record: &str) {
        kernel.type_argument(self.codes(), |_| self.type_name(record, |_| None));
        self.pack(kernel.member(member));
    }
}
