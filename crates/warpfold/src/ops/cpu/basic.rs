//! The built-in operators on the CPU. Their accumulators are laid out as those of `ops/operators.cuh`.

use std::hint::select_unpredictable;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use fearless_simd::Level;
use num_complex::Complex;

use super::cells::{Compensated, Summed, SummedParts, chained};
use super::fold::{Fold, GROUP, fold_in_order};
use super::lanes::Lanewise;
use super::vtable::vtable_of;
use crate::backend::cpu::rows::Origin;
use crate::backend::cpu::simd::{cast_each, running_sums, widen_halves};
use crate::base::dtype::{DType, Kind};
use crate::base::number::{Flag, Number, Scalar};
use crate::ops::operator::CpuVTable;
use crate::ops::scatter::Scatter;

/// A type that operators compute in.
pub trait Arithmetic: Number {
    fn add(self, other: Self) -> Self;

    fn multiply(self, other: Self) -> Self;

    /// Whether this value lies strictly beyond `other`, towards the top if `MAX`. NaN lies beyond all else.
    fn beats<const MAX: bool>(self, other: Self) -> bool;
}

macro_rules! arithmetic {
    ($($type:ty),* => |$a:ident, $b:ident| $add:expr, $multiply:expr, $beats:expr) => {$(
        impl Arithmetic for $type {
            #[inline(always)]
            fn add(self, $b: Self) -> Self {
                let $a = self;
                $add
            }

            #[inline(always)]
            fn multiply(self, $b: Self) -> Self {
                let $a = self;
                $multiply
            }

            #[inline(always)]
            #[allow(clippy::neg_cmp_op_on_partial_ord)]
            fn beats<const MAX: bool>(self, $b: Self) -> bool {
                let $a = self;
                $beats
            }
        }
    )*};
}

arithmetic!(i8, i16, i32, i64, u8, u16, u32, u64 => |a, b| a.wrapping_add(b), a.wrapping_mul(b), if MAX { a > b } else { a < b });
arithmetic!(f32, f64 => |a, b| a + b, a * b, !(if MAX { a <= b } else { a >= b }) & !b.is_nan());
arithmetic!(Complex<f32>, Complex<f64> => |a, b| a + b, a * b, {
    let (high, low) = if MAX { (a, b) } else { (b, a) };
    ((high.re > low.re) | ((high.re == low.re) & (high.im > low.im)) | a.is_nan()) & !b.is_nan()
});

/// The value of `T` that beats no other.
#[inline(always)]
pub fn weakest<const MAX: bool, T: Number>() -> T {
    let (bits, infinity) = (8 * T::DTYPE.size(), if MAX { f64::NEG_INFINITY } else { f64::INFINITY });
    T::from_scalar(match T::DTYPE.kind() {
        Kind::Signed => Scalar::Int((1 << (bits - 1)) - i128::from(!MAX)),
        Kind::Bool | Kind::Unsigned => Scalar::Int(-i128::from(!MAX)),
        Kind::Float | Kind::Complex => Scalar::Complex(infinity, infinity),
    })
}

/// The greater or the lesser of two lanes, if they are floats. A NaN sets every bit, which takes fewer instructions than
/// choosing it, and only two of them wait for `a`.
#[inline(always)]
fn extreme<L: Number>(takes_greater: bool, a: L, b: L) -> Option<L> {
    macro_rules! of {
        ($float:ty, $bits:ty) => {{
            let (a, b) = (a.cast::<$float>(), b.cast::<$float>());
            let best = if (if takes_greater { b > a } else { b < a }) { b } else { a };
            Some(<$float>::from_bits(best.to_bits() | <$bits>::from(b.is_nan()).wrapping_neg()).cast())
        }};
    }
    match L::DTYPE {
        DType::F32 => of!(f32, u32),
        DType::F64 => of!(f64, u64),
        _ => None,
    }
}

/// Adds or multiplies items `T` in lanes `L`.
pub struct Accumulate<const MULTIPLY: bool, T, L>(PhantomData<(T, L)>);
/// The greatest or least of items `T`, in lanes `L`.
pub struct Extreme<const MAX: bool, T, L>(PhantomData<(T, L)>);
/// Whether all, or any, of items `T` are not zero.
pub struct Logical<const ALL: bool, T>(PhantomData<T>);

/// A [`Lanewise`] fold whose rule also serves accumulators of another type.
pub trait Rule: Lanewise + Send + Sync + 'static {
    /// Whether lanes would lose something that the order of the items decides.
    const ORDERED: bool = false;
    const ADDS: bool = false;
    /// For a rule that selects, whether it takes the greater.
    const TAKES_GREATER: bool = false;
    const SCANS: bool = true;
    /// The same rule, but that it skips NaN items.
    type Skipping: Rule<Item = Self::Item>;

    fn apply<A: Arithmetic>(left: A, right: A) -> A;
}

macro_rules! rule {
    ([$($generics:tt)*] $type:ty, $lane:ty, selects: $selects:literal, short_circuits: $short_circuits:expr, $neutral:expr, |$item:ident| $lift:expr, |$a:ident, $b:ident| $apply:expr $(, $constant:ident = $value:expr)*) => {
        impl<$($generics)*> Lanewise for $type {
            type Item = T;
            type Lane = $lane;
            const SELECTS: bool = $selects;
            const SHORT_CIRCUITS: bool = $short_circuits;

            #[inline(always)]
            fn neutral() -> $lane {
                $neutral
            }

            #[inline(always)]
            fn lift($item: T) -> $lane {
                $lift
            }

            #[inline(always)]
            fn merge(a: $lane, b: $lane) -> $lane {
                if $selects { extreme(Self::TAKES_GREATER, a, b) } else { None }.unwrap_or_else(|| Self::apply(a, b))
            }
        }

        impl<$($generics)*> Rule for $type {
            $(const $constant: bool = $value;)*
            type Skipping = SkipNan<Self>;

            #[inline(always)]
            fn apply<A: Arithmetic>($a: A, $b: A) -> A {
                $apply
            }
        }
    };
}

rule!([const MULTIPLY: bool, T: Number, L: Arithmetic] Accumulate<MULTIPLY, T, L>, L, selects: false,
    short_circuits: false, u8::from(MULTIPLY).cast(), |item| item.cast(), |a, b| if MULTIPLY { a.multiply(b) } else { a.add(b) },
    ADDS = !MULTIPLY);
// Of complex NaNs, the first wins as it is.
rule!([const MAX: bool, T: Number, L: Arithmetic] Extreme<MAX, T, L>, L, selects: true,
    short_circuits: matches!(T::DTYPE, DType::Bool),
    weakest::<MAX, T>().cast(), |item| item.cast(), |a, b| select_unpredictable(b.beats::<MAX>(a), b, a),
    TAKES_GREATER = MAX, ORDERED = matches!(T::DTYPE.kind(), Kind::Complex));
rule!([const ALL: bool, T: Number] Logical<ALL, T>, u8, selects: false, short_circuits: true,
    u8::from(ALL), |item| item.cast::<Flag>().0, |a, b| if a.beats::<ALL>(b) { b } else { a });

/// Rule `F`, with each NaN item lifted to the neutral lane. It has no scan, because a scan must repeat the running
/// result at such an item exactly, and a neutral lane would change how the others are grouped.
pub struct SkipNan<F>(PhantomData<F>);

impl<F: Rule> Lanewise for SkipNan<F> {
    type Item = F::Item;
    type Lane = F::Lane;
    const SELECTS: bool = F::SELECTS;

    #[inline(always)]
    fn neutral() -> F::Lane {
        F::neutral()
    }

    #[inline(always)]
    fn lift(item: F::Item) -> F::Lane {
        select_unpredictable(item.to_scalar().is_nan(), F::neutral(), F::lift(item))
    }

    #[inline(always)]
    fn merge(a: F::Lane, b: F::Lane) -> F::Lane {
        F::merge(a, b)
    }
}

impl<F: Rule> Rule for SkipNan<F> {
    const TAKES_GREATER: bool = F::TAKES_GREATER;
    const SCANS: bool = false;
    type Skipping = Self;

    #[inline(always)]
    fn apply<A: Arithmetic>(left: A, right: A) -> A {
        F::apply(left, right)
    }
}

/// The operator that folds by rule `F` into an accumulator `A`, and casts that to the result `R`.
pub struct ByRule<F, A, R>(pub PhantomData<(F, A, R)>);

impl<F: Rule, A: Arithmetic, R: Number> Fold for ByRule<F, A, R> {
    type Item = F::Item;
    type Acc = A;
    type Result = R;
    const COMMUTES: bool = !F::ORDERED;
    const SCANS: bool = F::SCANS;
    const IS_NUMBER: bool = !matches!(A::DTYPE.kind(), Kind::Complex);
    const FINISHES_AS_IS: bool = size_of::<A>() == size_of::<R>();
    const IS_EXACT: bool = F::SELECTS || matches!(A::DTYPE.kind(), Kind::Signed | Kind::Unsigned);
    const SELECTS_FLOATS: bool = F::SELECTS && matches!(A::DTYPE.kind(), Kind::Float);
    const ADDS_INTEGERS: bool = F::ADDS && Self::IS_EXACT;
    const MAY_ABSORB: bool = F::SHORT_CIRCUITS;
    const IS_USUAL: bool = (F::ADDS || F::SELECTS) && F::SCANS && matches!(F::Item::DTYPE, DType::F32 | DType::F64);

    #[inline(always)]
    fn identity(&self) -> A {
        F::neutral().cast()
    }

    #[inline(always)]
    fn lift(&self, item: F::Item, _: u64) -> A {
        F::lift(item).cast()
    }

    #[inline(always)]
    fn combine(&self, left: A, right: A) -> A {
        F::apply(left, right)
    }

    #[inline(always)]
    fn combine_serially(&self, left: A, right: A) -> A {
        // Out of line, or the compiler would merge the two choices into one that it has no instruction for.
        #[cold]
        #[inline(never)]
        fn with_nan<F: Rule, A: Arithmetic>(left: A, right: A) -> A {
            F::apply(left, right)
        }
        let (a, b) = (left.cast::<f64>(), right.cast::<f64>());
        match (Self::SELECTS_FLOATS, b.is_nan()) {
            (false, _) => F::apply(left, right),
            (true, true) => with_nan::<F, A>(left, right),
            (true, false) if (if F::TAKES_GREATER { b > a } else { b < a }) => right,
            (true, false) => left,
        }
    }

    #[inline(always)]
    fn finish(&self, acc: A) -> R {
        acc.cast()
    }

    fn finish_each(&self, accs: &[A], results: &mut [MaybeUninit<R>]) {
        cast_each(accs, results);
    }

    #[inline(always)]
    fn outlasts(&self, acc: A, items: &[F::Item]) -> bool {
        let lane = acc.cast::<F::Lane>();
        let is_taken = |item: F::Item| F::merge(lane, F::lift(item)).to_scalar() != lane.to_scalar();
        F::SELECTS && !F::ORDERED && !items.iter().fold(false, |any, &item| any | is_taken(item))
    }

    fn resume(&self, result: R) -> Option<A> {
        Some(result.cast())
    }

    fn is_absorbing(&self, acc: A) -> bool {
        F::SHORT_CIRCUITS && acc.cast::<u8>() != F::neutral().cast::<u8>()
    }

    fn skipping_nan(&self) -> Option<Box<dyn CpuVTable>> {
        // Each table takes time to compile, so only the usual floats have one. F16C would also bypass `lift`.
        if const { matches!(F::Item::DTYPE, DType::F32 | DType::F64) && !F::SHORT_CIRCUITS } {
            Some(vtable_of(ByRule::<F::Skipping, A, R>(PhantomData)))
        } else {
            None
        }
    }

    fn scatter(&self) -> Option<Box<dyn Scatter + '_>> {
        if const { Self::IS_EXACT && F::SCANS } {
            chained(self)
        } else if const { F::ADDS && matches!(A::DTYPE, DType::F32) } {
            Some(Box::new(Summed::<F::Item, f64, A>(PhantomData)))
        } else if const { F::ADDS && matches!(A::DTYPE, DType::F64) } {
            Some(Box::new(Summed::<F::Item, Compensated, A>(PhantomData)))
        } else if const { F::ADDS && matches!(A::DTYPE, DType::C64) } {
            Some(Box::new(SummedParts::<F::Item, f64, A>(PhantomData)))
        } else if const { F::ADDS && matches!(A::DTYPE, DType::C128) } {
            Some(Box::new(SummedParts::<F::Item, Compensated, A>(PhantomData)))
        } else {
            None
        }
    }

    #[inline(always)]
    fn fold(&self, items: &[F::Item], position: u64) -> A {
        if F::ORDERED { fold_in_order(self, items, position) } else { super::lanes::fold::<F>(items).cast() }
    }

    #[inline(always)]
    fn scan_group(&self, level: Level, items: &[F::Item; GROUP]) -> Option<[A; GROUP]> {
        if const { !(F::ADDS && matches!(A::DTYPE, DType::F32)) } {
            return None;
        }
        let floats = widen_halves(level, items).unwrap_or_else(|| items.map(Number::cast));
        running_sums(level, floats).map(|sums| sums.map(Number::cast))
    }

    #[inline(always)]
    fn fold_segments(&self, items: &[F::Item], bounds: &[u32], _: Origin, accs: &mut [MaybeUninit<A>]) {
        if F::ORDERED {
            for (pair, acc) in bounds.windows(2).zip(accs) {
                acc.write(fold_in_order(self, &items[pair[0] as usize..pair[1] as usize], 0));
            }
        } else {
            super::lanes::fold_segments::<F>(
                items,
                bounds,
                #[inline(always)]
                |index, lane| _ = accs[index].write(lane.cast()),
            );
        }
    }
}
