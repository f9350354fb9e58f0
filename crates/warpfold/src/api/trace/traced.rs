//! The numbers that users' operators and maps compute with.

use std::marker::PhantomData;
use std::ops;

use half::{bf16, f16};
use num_complex::Complex;

use super::tracing::Term;
use crate::api::array::element::Element;
use crate::api::array::record::Symbolic;

/// A number of type `T` within a [`Custom`](crate::Custom) operator or a [`Mapped`](crate::Mapped) source. It has no
/// value: the closure runs once, and what it does is recorded for every device.
///
/// It has Rust's operators, with another such number or a plain `T` on either side. They never panic: integers wrap, a
/// division by 0 gives 0, and a shift by the whole width or more leaves only the sign. For `if`, use
/// [`select`](Traced::select). A function that `T` does not have, such as the square root of an integer, is an error
/// where the closure is traced.
///
/// ```
/// # use warpfold::*;
/// let huber = |error: Traced<f32>| error.abs().le(1.0).select(0.5 * error * error, error.abs() - 0.5);
/// let context = Context::new(Device::Cpu)?;
/// assert_eq!(context.reduce(&Mapped::new(&[0.5f32, -3.0], huber)?, Sum)?.item()?, 2.625);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Traced<T>(Term, PhantomData<T>);

impl<T: Element> Symbolic for Traced<T> {
    type Value = T;

    fn assemble(next: &mut dyn FnMut() -> Term) -> Self {
        Self(next(), PhantomData)
    }

    fn take_apart(self, terms: &mut Vec<Term>) {
        terms.push(self.0);
    }
}

impl<T: Element> From<T> for Traced<T> {
    fn from(value: T) -> Self {
        Self(Term::constant(value.scalar(), T::DTYPE), PhantomData)
    }
}

fn apply<R: Element>(name: &str, terms: &[Term]) -> Traced<R> {
    Traced(Term::apply(name, terms, R::DTYPE), PhantomData)
}

/// An example in which `$method`, given any `$other`, turns the number `$x` into `$result`.
macro_rules! example {
    ($method:ident, $x:literal, $other:literal, $result:literal) => {
        concat!(
            "\n```\n# use warpfold::*;\n",
            concat!("let items = [", $x, "];\n"),
            concat!("let mapped = Mapped::new(&items, |x| x.", stringify!($method), "(", $other, "))?;\n"),
            "let result = Context::new(Device::Cpu)?.reduce(&mapped, First)?.item()?;\n",
            concat!("assert_eq!(format!(\"{result:.5}\"), \"", $result, "\");\n"),
            "# Ok::<(), Error>(())\n```"
        )
    };
}

macro_rules! methods {
    ($Result:ty, ($other:ident);
        $($method:ident $name:literal $doc:literal $x:literal $y:literal => $result:literal,)*) => {$(
        #[doc = $doc]
        #[doc = example!($method, $x, $y, $result)]
        pub fn $method(self, $other: impl Into<Self>) -> $Result {
            apply($name, &[self.0, $other.into().0])
        }
    )*};
    ($Result:ty; $($method:ident $name:literal $doc:literal $x:literal => $result:literal,)*) => {$(
        #[doc = $doc]
        #[doc = example!($method, $x, "", $result)]
        pub fn $method(self) -> $Result {
            apply($name, &[self.0])
        }
    )*};
}

impl<T: Element> Traced<T> {
    /// Converts the number to type `U`, as an operator's [`dtype`](crate::With::dtype) converts items.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// let whole = Mapped::new(&[1.9f32, -2.9], |x| x.cast::<i32>())?;
    /// assert_eq!(context.scan(&whole, Last)?.to_vec()?, [1, -2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn cast<U: Element>(self) -> Traced<U> {
        Traced(Term::step(&[self.0], |tracer, operands| tracer.cast(operands[0], U::DTYPE)), PhantomData)
    }

    methods! { Traced<bool>, (other);
        lt "less" "Whether `self < other`." "1.0f64" "2.0" => "true",
        le "less_equal" "Whether `self <= other`." "2.0f64" "2.0" => "true",
        gt "greater" "Whether `self > other`." "1.0f64" "2.0" => "false",
        ge "greater_equal" "Whether `self >= other`." "2.0f64" "2.0" => "true",
        eq "equal" "Whether `self == other`." "1.0f64" "2.0" => "false",
        ne "not_equal" "Whether `self != other`." "1.0f64" "2.0" => "true",
    }

    methods! { Traced<bool>;
        is_nan "isnan" "Whether it is NaN." "f64::NAN" => "true",
        is_infinite "isinf" "Whether it is an infinity." "f64::INFINITY" => "true",
        is_finite "isfinite" "Whether it is neither NaN nor an infinity." "f64::INFINITY" => "false",
    }

    methods! { Self, (other);
        minimum "minimum" "The lesser of the two. NaN wins, and -0 is less than +0." "1.0f64" "2.0" => "1.00000",
        maximum "maximum" "The greater of the two. NaN wins, and -0 is less than +0." "1.0f64" "2.0" => "2.00000",
        pow "power" "`self` to the power `other`. A negative power of an integer is truncated."
            "2.0f64" "3.0" => "8.00000",
        atan2 "arctan2" "The angle of the point whose y is `self` and whose x is `other`." "1.0f64" "1.0" => "0.78540",
        hypot "hypot" "`sqrt(self * self + other * other)`." "3.0f64" "4.0" => "5.00000",
        copysign "copysign" "The absolute value of `self`, with the sign of `other`." "3.0f64" "-1.0" => "-3.00000",
    }

    methods! { Self;
        abs "absolute" "The absolute value." "-2.5f64" => "2.50000",
        floor "floor" "The nearest whole number that is not above it." "-2.5f64" => "-3.00000",
        ceil "ceil" "The nearest whole number that is not below it." "-2.5f64" => "-2.00000",
        trunc "trunc" "Its whole part." "-2.5f64" => "-2.00000",
        round_ties_even "rint" "The nearest whole number, and of two the even one." "2.5f64" => "2.00000",
        sqrt "sqrt" "The square root." "9.0f64" => "3.00000",
        cbrt "cbrt" "The cube root." "8.0f64" => "2.00000",
        exp "exp" "e to the power `self`." "1.0f64" => "2.71828",
        exp2 "exp2" "2 to the power `self`." "3.0f64" => "8.00000",
        exp_m1 "expm1" "`exp(self) - 1`, accurate near 0." "0.5f64" => "0.64872",
        ln "log" "The natural logarithm." "10.0f64" => "2.30259",
        log2 "log2" "The logarithm to base 2." "8.0f64" => "3.00000",
        log10 "log10" "The logarithm to base 10." "100.0f64" => "2.00000",
        ln_1p "log1p" "`ln(1 + self)`, accurate near 0." "0.5f64" => "0.40547",
        sin "sin" "The sine." "0.5f64" => "0.47943",
        cos "cos" "The cosine." "0.5f64" => "0.87758",
        tan "tan" "The tangent." "0.5f64" => "0.54630",
        asin "arcsin" "The inverse sine." "0.5f64" => "0.52360",
        acos "arccos" "The inverse cosine." "0.5f64" => "1.04720",
        atan "arctan" "The inverse tangent." "0.5f64" => "0.46365",
        sinh "sinh" "The hyperbolic sine." "0.5f64" => "0.52110",
        cosh "cosh" "The hyperbolic cosine." "0.5f64" => "1.12763",
        tanh "tanh" "The hyperbolic tangent." "0.5f64" => "0.46212",
        asinh "arcsinh" "The inverse hyperbolic sine." "0.5f64" => "0.48121",
        acosh "arccosh" "The inverse hyperbolic cosine." "2.0f64" => "1.31696",
        atanh "arctanh" "The inverse hyperbolic tangent." "0.5f64" => "0.54931",
        erf "erf" "The error function." "0.5f64" => "0.52050",
    }
}

impl<T: Element> Traced<Complex<T>>
where
    Complex<T>: Element,
{
    methods! { Traced<T>;
        re "real" "The real part." "Complex::new(3.0f64, 4.0)" => "3.00000",
        im "imag" "The imaginary part." "Complex::new(3.0f64, 4.0)" => "4.00000",
        norm "absolute" "The absolute value." "Complex::new(3.0f64, 4.0)" => "5.00000",
    }

    methods! { Self;
        conj "conjugate" "The conjugate." "Complex::new(3.0f64, 4.0)" => "3.00000-4.00000i",
    }
}

impl Traced<bool> {
    /// Gives `then` where it is true, and else `otherwise`: two traced numbers, tuples or structs. Both are worked out.
    ///
    /// ```
    /// # use warpfold::*;
    /// let leaky = Mapped::new(&[-4.0f32, 3.0], |x| x.gt(0.0).select(x, 0.25 * x))?;
    /// assert_eq!(Context::new(Device::Cpu)?.scan(&leaky, Last)?.to_vec()?, [-1.0, 3.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn select<S: Symbolic>(self, then: S, otherwise: S) -> S {
        let (mut thens, mut otherwises) = (Vec::new(), Vec::new());
        then.take_apart(&mut thens);
        otherwise.take_apart(&mut otherwises);
        let mut chosen = thens.into_iter().zip(otherwises).map(|(then, otherwise)| {
            Term::step(&[self.0, then, otherwise], |tracer, operands| tracer.apply("where", operands))
        });
        S::assemble(&mut || chosen.next().unwrap_or(self.0))
    }
}

impl<T: Element> ops::Neg for Traced<T> {
    type Output = Self;

    fn neg(self) -> Self {
        apply("negative", &[self.0])
    }
}

impl<T: Element> ops::Not for Traced<T> {
    type Output = Self;

    fn not(self) -> Self {
        apply("invert", &[self.0])
    }
}

macro_rules! operators {
    ($($Trait:ident $method:ident, $Assign:ident $assign:ident, $name:expr;)*) => {$(
        impl<T: Element, Other: Into<Traced<T>>> ops::$Trait<Other> for Traced<T> {
            type Output = Self;

            fn $method(self, other: Other) -> Self {
                apply($name, &[self.0, other.into().0])
            }
        }

        impl<T: Element, Other: Into<Traced<T>>> ops::$Assign<Other> for Traced<T> {
            fn $assign(&mut self, other: Other) {
                *self = ops::$Trait::$method(*self, other);
            }
        }

        operators!(@plain $Trait $method: bool, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f16, bf16, f32, f64,
            Complex<f16>, Complex<f32>, Complex<f64>);
    )*};
    (@plain $Trait:ident $method:ident: $($type:ty),*) => {$(
        #[doc(hidden)]
        impl ops::$Trait<Traced<$type>> for $type {
            type Output = Traced<$type>;

            fn $method(self, other: Traced<$type>) -> Traced<$type> {
                ops::$Trait::$method(Traced::from(self), other)
            }
        }
    )*};
}

operators! {
    Add add, AddAssign add_assign, "add";
    Sub sub, SubAssign sub_assign, "subtract";
    Mul mul, MulAssign mul_assign, "multiply";
    Div div, DivAssign div_assign, if T::DTYPE.is_exact() { "truncated_divide" } else { "divide" };
    Rem rem, RemAssign rem_assign, "fmod";
    BitAnd bitand, BitAndAssign bitand_assign, "bitwise_and";
    BitOr bitor, BitOrAssign bitor_assign, "bitwise_or";
    BitXor bitxor, BitXorAssign bitxor_assign, "bitwise_xor";
    Shl shl, ShlAssign shl_assign, "left_shift";
    Shr shr, ShrAssign shr_assign, "right_shift";
}
