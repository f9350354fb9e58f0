//! The operator of a recurrence, which composes affine maps. `recurrence/affine.cuh` holds the same rules for the GPU.
//!
//! An accumulator `[a, b]` takes a state `y` to `a * y + b`. A product of factors may overflow where no state does, so
//! such a product times a state or a factor of exactly 0 is taken as 0. A NaN factor spoils its own term instead.

use std::marker::PhantomData;
use std::sync::OnceLock;

use half::{bf16, f16};
use num_complex::Complex;

use crate::base::dtype::DType;
use crate::base::error::{Error, Result};
use crate::base::number::{Flag, Number};
use crate::base::record::Record;
use crate::ops::cpu::basic::Arithmetic;
use crate::ops::cpu::vtable::{Fold, vtable_of};
use crate::ops::operator::{CudaSource, Description, Operator, Skips};

/// What an item holds after its factor and its term. A third number passes to the item's own result, so the identity is
/// one only on the earlier side, which is all that an inclusive scan needs.
#[derive(Clone, Copy, PartialEq)]
pub enum Third {
    Nothing,
    /// The state before its sequence.
    Initial,
    /// A number by which the state is multiplied, for a second result.
    Multiplier,
}

/// The operator for states of type `dtype`. Integers are all worked out as i64, which wraps as they do.
pub fn operator(dtype: DType, third: Third, reverse: bool) -> Result<&'static Operator> {
    type Kept = [[OnceLock<Result<Operator>>; 6]; DType::ALL.len()];
    static KEPT: Kept = [const { [const { OnceLock::new() }; _] }; _];
    let make = match dtype {
        DType::F16 => of_floats::<f16, f32>,
        DType::BF16 => of_floats::<bf16, f32>,
        DType::F32 => of_floats::<f32, f32>,
        DType::F64 => of_floats::<f64, f64>,
        DType::C32 | DType::C64 => of_any::<Complex<f32>, Complex<f32>>,
        DType::C128 => of_any::<Complex<f64>, Complex<f64>>,
        _ => of_any::<i64, u64>,
    };
    let kept = &KEPT[dtype as usize][2 * third as usize + usize::from(reverse)];
    kept.get_or_init(|| make(third, reverse)).as_ref().map_err(Error::clone)
}

fn of_floats<T: Number, C: Arithmetic>(third: Third, reverse: bool) -> Result<Operator> {
    if third == Third::Multiplier { Affine::<T, C, 3, 2>::operator(reverse) } else { of_any::<T, C>(third, reverse) }
}

fn of_any<T: Number, C: Arithmetic>(third: Third, reverse: bool) -> Result<Operator> {
    assert!(third != Third::Multiplier);
    (if third == Third::Nothing { Affine::<T, C, 2, 1>::operator } else { Affine::<T, C, 3, 1>::operator })(reverse)
}

/// Items `T` are worked out as `C`. An item has `ITEMS` numbers, and a result `RESULTS`.
struct Affine<T, C, const ITEMS: usize, const RESULTS: usize> {
    /// Whether the right operand's steps come first.
    reverse: bool,
    types: PhantomData<(T, C)>,
}

impl<T: Number, C: Arithmetic, const ITEMS: usize, const RESULTS: usize> Affine<T, C, ITEMS, RESULTS> {
    fn operator(reverse: bool) -> Result<Operator> {
        let (accumulator, [item, computed]) = (Record::new(&[C::DTYPE; ITEMS]), [T::DTYPE, C::DTYPE].map(DType::cpp));
        let description = Description {
            name: "a recurrence",
            item: Record::new(&[T::DTYPE; ITEMS]),
            result: Record::new(&[T::DTYPE; RESULTS]),
            commutes: false,
            positional: false,
            needs_items: false,
            skips: Skips::Nothing,
            cuda: CudaSource {
                definitions: "#include \"warpfold/recurrence/affine.cuh\"".into(),
                type_name: format!("wf::Affine<{item}, {computed}, {ITEMS}, {RESULTS}, {reverse}>"),
                local_size: accumulator.size(),
                statistics: None,
            },
            accumulator,
        };
        // SAFETY: the records, the table and the C++ type are of the same types and counts.
        unsafe { Operator::new(description, vtable_of(Self { reverse, types: PhantomData })) }
    }
}

#[inline(always)]
fn is_zero(number: impl Number) -> bool {
    number.cast::<Flag>().0 == 0
}

#[inline(always)]
fn step<C: Arithmetic>(factor: C, state: C, term: C) -> C {
    if is_zero(state) { term } else { factor.multiply(state).add(term) }
}

impl<T: Number, C: Arithmetic, const ITEMS: usize, const RESULTS: usize> Fold for Affine<T, C, ITEMS, RESULTS> {
    type Item = [T; ITEMS];
    type Acc = [C; ITEMS];
    type Result = [T; RESULTS];
    const COMMUTES: bool = false;

    fn identity(&self) -> [C; ITEMS] {
        std::array::from_fn(|at| u8::from(at == 0).cast())
    }

    #[inline(always)]
    fn lift(&self, item: [T; ITEMS], _: u64) -> [C; ITEMS] {
        let mut acc: [C; ITEMS] = item.map(Number::cast);
        // A gradient's first factor is read from another sequence, and must not show.
        if RESULTS == 1 && acc[0].to_scalar().is_nan() {
            acc[1] = acc[0];
        }
        acc
    }

    #[inline(always)]
    fn combine(&self, left: [C; ITEMS], right: [C; ITEMS]) -> [C; ITEMS] {
        let (earlier, mut later) = if self.reverse { (right, left) } else { (left, right) };
        later[1] = step(later[0], earlier[1], later[1]);
        later[0] = if is_zero(earlier[0]) | is_zero(later[0]) { 0u8.cast() } else { later[0].multiply(earlier[0]) };
        later
    }

    #[inline(always)]
    fn finish(&self, acc: [C; ITEMS]) -> [T; RESULTS] {
        std::array::from_fn(|at| match (ITEMS, RESULTS, at) {
            (3, 1, _) => step(acc[0], acc[ITEMS - 1], acc[1]).cast(),
            (_, _, 0) => acc[1].cast(),
            _ => acc[1].multiply(acc[ITEMS - 1]).cast(),
        })
    }

    fn resume(&self, _: [T; RESULTS]) -> Option<[C; ITEMS]> {
        None
    }
}
