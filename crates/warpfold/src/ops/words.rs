//! Turns a minimum or a maximum down narrow columns into one down words of them, for `ops/words.cuh`. A kernel then has
//! half or a quarter as many items, and none to widen.

use std::sync::OnceLock;

use super::builtin::{Builtin, Widening};
use super::cpu::vtable::{Fold, vtable_of};
use super::job::{BoundJob, Job};
use super::operator::{CudaSource, Description, Operator};
use crate::base::dtype::DType;
use crate::base::record::{Record, Value};

/// Folds each number of a word by `inner`. The host needs only its identity and its results.
struct InWords {
    inner: &'static Operator,
    identity: u32,
}

impl Fold for InWords {
    type Item = u32;
    type Acc = u32;
    type Result = u32;
    const COMMUTES: bool = true;
    const SCANS: bool = false;

    fn identity(&self) -> u32 {
        self.identity
    }

    fn lift(&self, word: u32, _: u64) -> u32 {
        word
    }

    #[inline(never)]
    fn combine(&self, left: u32, right: u32) -> u32 {
        let (inner, words, mut both) = (self.inner, [left, right], 0u32);
        for at in (0..4).step_by(inner.item.size()) {
            let mut acc = inner.identity();
            // SAFETY: each word holds an item at that place, and `both` has room for a result there.
            unsafe {
                let items = words.iter().map(|word| std::ptr::from_ref(word).cast::<u8>().add(at));
                items.for_each(|item| inner.table().fold(item, 1, 0, 1, acc.as_mut_ptr()));
                inner.table().finish(acc.as_ptr(), 1, (&raw mut both).cast::<u8>().add(at));
            }
        }
        both
    }

    fn finish(&self, acc: u32) -> u32 {
        acc
    }

    fn resume(&self, result: u32) -> Option<u32> {
        Some(result)
    }
}

/// A word of copies of one of the operator's results.
fn word_of(operator: &Operator, result: &Value) -> Value {
    result.repeated(&operator.result, 4 / operator.result.size())
}

/// The operator over words that does as `operator`, if that is the minimum or the maximum of a narrow `item`.
fn over_words(operator: &Operator, item: DType) -> Option<&'static Operator> {
    static KEPT: [[OnceLock<Option<Operator>>; 2]; DType::ALL.len()] = [const { [const { OnceLock::new() }; _] }; _];
    let truths = [(Builtin::All, false), (Builtin::Any, true)].into_iter().filter(|_| item == DType::Bool);
    let (inner, is_max) =
        [(Builtin::Min, false), (Builtin::Max, true)].into_iter().chain(truths).find_map(|(op, is_max)| {
            let mut forms = [Widening::NumPy, Widening::PyTorch, Widening::None].into_iter();
            forms.find_map(|widening| op.operator(item, widening).ok().filter(|it| it.is(operator))).zip(Some(is_max))
        })?;
    let make = || {
        let (word, identity) = (Record::of(DType::U32), word_of(inner, &inner.finish(&inner.identity())));
        let cuda = CudaSource {
            definitions: "#include \"warpfold/ops/words.cuh\"".into(),
            type_name: format!("wf::WordExtreme<{is_max}, {}>", item.cpp()),
            local_size: 4,
            statistics: None,
        };
        let [item, accumulator, result] = [(); 3].map(|()| word.clone());
        let description = Description { item, accumulator, result, cuda, ..(**inner).clone() };
        // SAFETY: the records, the table and the C++ type are all of one u32.
        unsafe { Operator::new(description, vtable_of(InWords { inner, identity: identity.bits(DType::U32) as u32 })) }
            .ok()
    };
    KEPT[item as usize][usize::from(is_max)].get_or_init(make).as_ref()
}

impl<'a> BoundJob<'a> {
    /// This simplified job over words, and the words of each of its rows of `width` items, if it can be put so.
    pub(crate) fn in_words(&self, width: usize) -> Option<(BoundJob<'a>, usize)> {
        let (Job { operator, source, .. }, item) = (&self.job, self.operator.item.plain()?);
        let ([items], [results]) = (&source.arrays[..], &self.results[..]) else { return None };
        let is_plain =
            source.map.is_none() && source.indirection.is_plain() && !self.unfinished && self.axpby.is_none();
        let are_words = item.size() < 4 && (width * item.size()).is_multiple_of(4);
        if !(is_plain && are_words && items.dtype == item && results.dtype == item) {
            return None;
        }
        let (items, results) = (items.as_words(DType::U32)?, results.as_words(DType::U32)?);
        let mut job = Job::new(over_words(operator, item)?, items.into());
        job.start = self.start.as_ref().map(|start| word_of(operator, &operator.finish(start)));
        job.empty = self.empty.as_ref().map(|empty| word_of(operator, empty));
        Some((BoundJob { job, results: results.into() }, width * item.size() / 4))
    }
}
