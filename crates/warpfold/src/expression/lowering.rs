//! NumPy's functions in terms of the few that back ends have, so that each means the same on all of them.

use smallvec::SmallVec;

use super::graph::Binary;
use super::graph::Binary::*;
use super::graph::{Id, Unary};
use super::tracer::{Operand, Symbol, Tracer, common_type, promotion};
use crate::base::dtype::{DType, Kind};
use crate::base::error::{Result, ensure, error};
use crate::base::number::{Scalar, with_number};

/// How many operands a function takes, and the type that it takes these in.
fn signature(name: &str, operands: &[Operand]) -> Result<(usize, DType)> {
    let common = common_type(operands);
    let (kind, is_exact) = (common.kind(), common.is_exact());
    let floating = if is_exact { promotion(DType::F16, operands) } else { common };
    let numeric = if kind == Kind::Bool { DType::I8 } else { common };
    let refuse = |cure: &str| Err(error!(Type, "{name} does not take {common}: {cure}"));
    match name {
        "negative" | "positive" | "subtract" | "sign" if kind == Kind::Bool => {
            refuse("write ~ or ^, or cast to an integer first")
        }
        "logical_not" => Ok((1, DType::Bool)),
        "logical_and" | "logical_or" | "logical_xor" => Ok((2, DType::Bool)),
        "negative" | "positive" | "absolute" | "real" | "imag" => Ok((1, common)),
        "isnan" | "isinf" | "isfinite" => Ok((1, common)),
        "square" | "conjugate" => Ok((1, numeric)),
        "add" | "subtract" | "multiply" | "equal" | "not_equal" => Ok((2, common)),
        "divide" => Ok((2, if is_exact { DType::F64 } else { common })),
        "exp" => Ok((1, floating)),
        "invert" | "bitwise_and" | "bitwise_or" | "bitwise_xor" | "left_shift" | "right_shift" if !is_exact => {
            refuse("cast to an integer first, and put comparisons in brackets")
        }
        _ => {
            let found = match name {
                "invert" | "floor" | "ceil" | "trunc" | "sign" => (1, common),
                "minimum" | "maximum" | "fmin" | "fmax" | "bitwise_and" | "bitwise_or" | "bitwise_xor" => (2, common),
                "less" | "less_equal" | "greater" | "greater_equal" => (2, common),
                "floor_divide" | "remainder" | "fmod" | "power" | "left_shift" | "right_shift" => (2, numeric),
                // What `/` means in Rust.
                "truncated_divide" => (2, numeric),
                "arctan2" | "hypot" | "copysign" | "logaddexp" => (2, floating),
                "signbit" | "fabs" => (1, floating),
                _ if Unary::named(name).is_some() => (1, floating),
                _ => return Err(error!(Type, "{name} cannot be traced: write it with arithmetic, where and the like")),
            };
            if kind == Kind::Complex { refuse("write it with the real and imaginary parts") } else { Ok(found) }
        }
    }
}

impl Tracer {
    /// NumPy's function of that name, or `where`.
    pub fn apply(&mut self, name: &str, operands: &[Operand]) -> Result<Symbol> {
        self.count()?;
        self.lower(name, operands)
    }

    pub(crate) fn lower(&mut self, name: &str, operands: &[Operand]) -> Result<Symbol> {
        if let ("where", &[condition, then, otherwise]) = (name, operands) {
            let dtype = common_type(&operands[1..]);
            let condition = self.as_type(condition, common_type(&[condition]))?;
            let condition = self.as_type(condition.into(), DType::Bool)?.parts[0];
            let (then, otherwise) = (self.as_type(then, dtype)?, self.as_type(otherwise, dtype)?);
            return Ok(self.assemble(dtype, |it, part| it.select(condition, then.parts[part], otherwise.parts[part])));
        }
        let (count, dtype) = signature(name, operands)?;
        ensure!(operands.len() == count, Type, "{name} takes {count} operands, not {}", operands.len());
        match (name, operands) {
            ("greater", &[left, right]) => return self.compare(Less, right, left),
            ("greater_equal", &[left, right]) => return self.compare(LessEqual, right, left),
            (_, &[left, right]) if Binary::named(name).is_some_and(Binary::compares) => {
                return self.compare(Binary::named(name).unwrap_or(Equal), left, right);
            }
            _ => {}
        }
        let mut symbols = SmallVec::<[Symbol; 2]>::new();
        for &operand in operands {
            // The truth of a Python number needs no type that holds it.
            let own =
                if dtype == DType::Bool { self.as_type(operand, common_type(&[operand]))?.into() } else { operand };
            symbols.push(self.as_type(own, dtype)?);
        }
        let (a, b) = (symbols[0], symbols[count - 1]);
        if let Some(truth) = self.classify(name, a) {
            return Ok(Symbol { dtype: DType::Bool, parts: [truth; 2] });
        }
        let (dtype, parts) = match dtype.kind() {
            Kind::Complex => self.of_complex(name, dtype, a.parts, b.parts),
            Kind::Bool => (dtype, [self.of_bools(name, a.parts[0], b.parts[0]); 2]),
            _ => (dtype, [self.of_reals(name, a.parts[0], b.parts[0]); 2]),
        };
        Ok(self.assemble(dtype, |it, part| it.rounded(parts[part], dtype)))
    }

    /// Integers compare exactly, whatever their types.
    fn compare(&mut self, function: Binary, left: Operand, right: Operand) -> Result<Symbol> {
        let (mut operands, common) = ([left, right], common_type(&[left, right]));
        for operand in operands.iter_mut().filter(|_| common.is_integer()) {
            if let Operand::Weak(value @ Scalar::Int(integer)) = *operand
                && with_number!(common, T => value.fit::<T>().is_none())
            {
                let held = [DType::I64, DType::U64, DType::F64];
                let place = if i64::try_from(integer).is_ok() { 0 } else { 1 + usize::from(integer >> 64 != 0) };
                *operand = self.constant(value, held[place])?.into();
            }
        }
        let dtype = common_type(&operands);
        let truth = match operands {
            [Operand::Symbol(a), Operand::Symbol(b)]
                if a.dtype.is_integer() && b.dtype.is_integer() && dtype == DType::F64 =>
            {
                let is_left_signed = a.dtype.kind() == Kind::Signed;
                let is_negative = self.with(Less, if is_left_signed { a } else { b }.parts[0], 0);
                let [a, b] = [a, b].map(|symbol| self.convert(symbol.parts[0], DType::U64));
                let unsigned = self.binary(function, a, b);
                let if_negative = function == NotEqual || function != Equal && is_left_signed;
                let if_negative = self.literal(u8::from(if_negative), DType::U8);
                self.select(is_negative, if_negative, unsigned)
            }
            [left, right] => {
                let (a, b) = (self.as_type(left, dtype)?, self.as_type(right, dtype)?);
                let [re, im] = self.assemble(dtype, |it, part| it.binary(function, a.parts[part], b.parts[part])).parts;
                if re == im { re } else { self.binary(if function == NotEqual { Or } else { And }, re, im) }
            }
        };
        Ok(Symbol { dtype: DType::Bool, parts: [truth; 2] })
    }

    /// The functions that ask what kind of number this is.
    fn classify(&mut self, name: &str, symbol: Symbol) -> Option<Id> {
        let is_nan = |it: &mut Self, part| it.binary(NotEqual, part, part);
        let is_infinite = |it: &mut Self, part| {
            let size = it.convert(part, it.type_of(part).promote(DType::F32));
            let size = it.unary(Unary::Absolute, size);
            it.with(Equal, size, f64::INFINITY)
        };
        Some(match name {
            "isnan" => self.any_part(symbol, is_nan),
            "isinf" => self.any_part(symbol, is_infinite),
            "isfinite" => {
                let (nan, infinite) = (self.any_part(symbol, is_nan), self.any_part(symbol, is_infinite));
                let either = self.binary(Or, nan, infinite);
                self.with(Xor, either, 1)
            }
            "signbit" => {
                let one = self.literal(1, symbol.dtype.computed());
                let sign = self.binary(Copysign, one, symbol.parts[0]);
                self.with(Less, sign, 0)
            }
            _ => return None,
        })
    }

    fn of_bools(&mut self, name: &str, a: Id, b: Id) -> Id {
        match name {
            "add" | "maximum" | "fmax" | "bitwise_or" | "logical_or" => self.binary(Or, a, b),
            "multiply" | "minimum" | "fmin" | "bitwise_and" | "logical_and" => self.binary(And, a, b),
            "bitwise_xor" | "logical_xor" => self.binary(Xor, a, b),
            "invert" | "logical_not" => self.with(Xor, a, 1),
            "imag" => self.literal(0, DType::U8),
            _ => a,
        }
    }

    fn of_reals(&mut self, name: &str, a: Id, b: Id) -> Id {
        let dtype = self.type_of(a);
        match name {
            "floor" | "ceil" | "trunc" if dtype.is_integer() => a,
            "imag" => self.literal(0, dtype),
            "square" => self.binary(Multiply, a, a),
            "fabs" => self.unary(Unary::Absolute, a),
            "truncated_divide" => self.binary(Divide, a, b),
            "floor_divide" if !dtype.is_integer() => self.floor_division(a, b).0,
            "remainder" if !dtype.is_integer() => self.floor_division(a, b).1,
            "sign" => {
                let (zero, one) = (self.literal(0, dtype), self.literal(1, dtype));
                let (minus_one, is_zero) = (self.unary(Unary::Negative, one), self.binary(Equal, a, zero));
                let (is_above, is_below) = (self.binary(Less, zero, a), self.binary(Less, a, zero));
                let rest = self.select(is_zero, zero, a);
                let rest = self.select(is_below, minus_one, rest);
                self.select(is_above, one, rest)
            }
            "fmin" | "fmax" => {
                let (a_is_nan, b_is_nan) = (self.binary(NotEqual, a, a), self.binary(NotEqual, b, b));
                let (a, b) = (self.select(a_is_nan, b, a), self.select(b_is_nan, a, b));
                self.binary(if name == "fmin" { Minimum } else { Maximum }, a, b)
            }
            "logaddexp" => {
                let (high, low) = (self.binary(Maximum, a, b), self.binary(Minimum, a, b));
                // Equal infinities are no distance apart.
                let (are_equal, zero, below) =
                    (self.binary(Equal, a, b), self.literal(0, dtype), self.binary(Subtract, low, high));
                let below = self.select(are_equal, zero, below);
                let rest = self.unary(Unary::Exp, below);
                let rest = self.unary(Unary::Log1p, rest);
                self.binary(Add, high, rest)
            }
            _ => match (Unary::named(name), Binary::named(name)) {
                (Some(function), _) => self.unary(function, a),
                (_, Some(function)) => self.binary(function, a, b),
                _ => a,
            },
        }
    }

    /// The quotient of floats, rounded down, and the remainder, which has the sign of `b`.
    fn floor_division(&mut self, a: Id, b: Id) -> (Id, Id) {
        let (dtype, ratio, rest) = (self.type_of(a), self.binary(Divide, a, b), self.binary(Fmod, a, b));
        let (has_rest, is_rest_negative, is_b_negative) =
            (self.is_nonzero(rest), self.with(Less, rest, 0), self.with(Less, b, 0));
        let signs_differ = self.binary(Xor, is_rest_negative, is_b_negative);
        let steps_down = self.binary(And, has_rest, signs_differ);
        let (step, moved) = (self.convert(steps_down, dtype), self.binary(Add, rest, b));
        let remainder = self.select(steps_down, moved, rest);
        // This is a whole number but for rounding, and is taken to the nearest one.
        let quotient = self.binary(Subtract, a, rest);
        let quotient = self.binary(Divide, quotient, b);
        let quotient = self.binary(Subtract, quotient, step);
        let floor = self.unary(Unary::Floor, quotient);
        let (fraction, next) = (self.binary(Subtract, quotient, floor), self.with(Add, floor, 1));
        let stays = self.with(LessEqual, fraction, 0.5);
        let (nearest, zero) = (self.select(stays, floor, next), self.literal(0, dtype));
        let (is_nonzero, signed_zero) = (self.is_nonzero(quotient), self.binary(Copysign, zero, ratio));
        let (quotient, is_defined) = (self.select(is_nonzero, nearest, signed_zero), self.is_nonzero(b));
        let no_rest = self.binary(Copysign, zero, b);
        (self.select(is_defined, quotient, ratio), self.select(has_rest, remainder, no_rest))
    }

    /// Also gives the type of the result.
    fn of_complex(&mut self, name: &str, dtype: DType, [a, b]: [Id; 2], [c, d]: [Id; 2]) -> (DType, [Id; 2]) {
        let parts = match name {
            "real" => return (dtype.leaf(), [a; 2]),
            "imag" => return (dtype.leaf(), [b; 2]),
            "absolute" => return (dtype.leaf(), [self.binary(Hypot, a, b); 2]),
            "negative" => [a, b].map(|part| self.unary(Unary::Negative, part)),
            "conjugate" => [a, self.unary(Unary::Negative, b)],
            "add" => [self.binary(Add, a, c), self.binary(Add, b, d)],
            "subtract" => [self.binary(Subtract, a, c), self.binary(Subtract, b, d)],
            "multiply" | "square" => {
                let [ac, bd, ad, bc] = [(a, c), (b, d), (a, d), (b, c)].map(|(x, y)| self.binary(Multiply, x, y));
                [self.binary(Subtract, ac, bd), self.binary(Add, ad, bc)]
            }
            "divide" => self.complex_quotient([a, b], [c, d]),
            "exp" => {
                let [size, cos, sin] =
                    [(Unary::Exp, a), (Unary::Cos, b), (Unary::Sin, b)].map(|(f, x)| self.unary(f, x));
                let (turned, is_turned) = (self.binary(Multiply, size, sin), self.is_nonzero(b));
                [self.binary(Multiply, size, cos), self.select(is_turned, turned, b)]
            }
            _ => [a, b],
        };
        (dtype, parts)
    }

    /// Divides by the larger part of the divisor first, so that nothing overflows on the way (Smith, 1962).
    fn complex_quotient(&mut self, [a, b]: [Id; 2], [c, d]: [Id; 2]) -> [Id; 2] {
        let [c_size, d_size] = [c, d].map(|part| self.unary(Unary::Absolute, part));
        let is_wide = self.binary(LessEqual, d_size, c_size);
        let [large, small, first, second] = [(c, d), (d, c), (a, b), (b, a)].map(|(x, y)| self.select(is_wide, x, y));
        let ratio = self.binary(Divide, small, large);
        let [small_part, first_part, second_part] = [small, first, second].map(|x| self.binary(Multiply, x, ratio));
        let (one, divisor) = (self.literal(1, self.type_of(a)), self.binary(Add, large, small_part));
        let (scale, is_defined) = (self.binary(Divide, one, divisor), self.is_nonzero(large));
        let (wide, tall) = (self.binary(Subtract, second, first_part), self.binary(Subtract, first_part, second));
        let numerators = [(self.binary(Add, first, second_part), a), (self.select(is_wide, wide, tall), b)];
        numerators.map(|(numerator, own)| {
            let (quotient, by_zero) = (self.binary(Multiply, numerator, scale), self.binary(Divide, own, c_size));
            self.select(is_defined, quotient, by_zero)
        })
    }
}
