//! The edges of even bins, bit for bit those of NumPy's `histogram`. `histogram/edges.cuh` holds the same rules.

use std::cmp::Ordering;

use crate::base::dtype::{DType, Kind};
use crate::base::error::{Result, ensure, error};
use crate::base::number::{Number, Scalar, with_number};

/// One end of a range. With no type it is as weak as a Python number, and takes the samples'.
#[derive(Clone, Copy, Debug)]
pub struct Bound {
    pub value: Scalar,
    pub dtype: Option<DType>,
}

/// The edges of `count` bins.
#[derive(Clone, Copy, Debug)]
pub struct Linspace {
    pub count: usize,
    /// Of the edges.
    pub dtype: DType,
    /// The type that each step rounds to.
    pub(crate) work: DType,
    pub(crate) start: f64,
    pub(crate) step: f64,
    stop: f64,
}

/// `value` as the nearest number of a float type.
#[inline(always)]
pub fn rounded(value: f64, dtype: DType) -> f64 {
    // The usual types are apart from the rest, so that a loop over edges has no jump table.
    #[cold]
    fn narrowed(value: f64, dtype: DType) -> f64 {
        with_number!(dtype, T => value.cast::<T>().cast())
    }
    match dtype {
        DType::F64 => value,
        DType::F32 => (value as f32).into(),
        _ => narrowed(value, dtype),
    }
}

/// What NumPy makes of a type beside a Python float.
fn beside_float(dtype: DType) -> DType {
    match dtype {
        DType::BF16 => DType::F32,
        _ if dtype.kind() == Kind::Float => dtype,
        _ => DType::F64,
    }
}

impl Bound {
    /// Its value in a comparison: a Python number takes the other's float type.
    fn beside(self, other: Self) -> Scalar {
        let float = other.dtype.filter(|dtype| self.dtype.is_none() && dtype.kind() == Kind::Float);
        float.map_or(self.value, |dtype| Scalar::Float(rounded(self.value.parts().0, beside_float(dtype))))
    }

    fn plus(self, amount: f64) -> Self {
        let dtype = self.dtype.map(beside_float);
        Self { value: Scalar::Float(rounded(self.value.parts().0 + amount, dtype.unwrap_or(DType::F64))), dtype }
    }
}

impl Linspace {
    /// For samples of a real type. The edges may yet turn out not to rise: see [`check`](Self::check).
    pub fn new(count: usize, mut range: [Bound; 2], samples: DType) -> Result<Self> {
        let [low, high] = range.map(|bound| bound.value);
        let is_real = |bound: &Bound| !matches!(bound.value, Scalar::Complex(..));
        ensure!(range.iter().all(is_real), Type, "range must be real, not ({low}, {high})");
        ensure!(low.parts().0.is_finite() && high.parts().0.is_finite(), Value, "range ({low}, {high}) is not finite");
        let order = range[0].beside(range[1]).order(range[1].beside(range[0]));
        ensure!(order != Some(Ordering::Greater), Value, "range must not decrease, but it is ({low}, {high})");
        if order == Some(Ordering::Equal) {
            range = [range[0].plus(-0.5), range[1].plus(0.5)];
        }

        let types = || range.iter().filter_map(|bound| bound.dtype);
        let has_weak_float = range.iter().any(|bound| bound.dtype.is_none() && matches!(bound.value, Scalar::Float(_)));
        // A float goes first: it may hold two integer types but not their promotion.
        let first = types().find(|dtype| dtype.kind() == Kind::Float).unwrap_or(samples);
        let dtype = types().fold(first.promote(samples), DType::promote);
        let dtype = if dtype == DType::BF16 && !has_weak_float { dtype } else { beside_float(dtype) };
        let work = types().reduce(DType::promote).map_or(DType::F64, beside_float);

        let [start, stop] = range.map(|bound| rounded(bound.value.parts().0, work));
        let step = rounded(rounded(stop - start, work) / rounded(count as f64, work), work);
        Ok(Self { count, dtype, work, start, step, stop })
    }

    #[inline(always)]
    pub fn edge(&self, index: usize) -> f64 {
        let product = rounded(rounded(index as i64 as f64, self.work) * self.step, self.work);
        let inner = rounded(product + self.start, self.work);
        rounded(if index == self.count { self.stop } else { inner }, self.dtype)
    }

    /// Whether a multiplication is sure to come within half a bin of the truth. The roundings of an edge and of the
    /// estimate add up to under nine epsilons of the largest edge. Only two of them are to the edges' type, that of an
    /// edge and that of the first, and for halves the estimate is far finer.
    pub(crate) fn is_regular(&self) -> bool {
        self.has_step_of([20.0, if self.dtype.size() == 2 { 3.0 } else { 20.0 }])
    }

    /// Whether the edges rise, if that can be told with no look at each. The roundings of two neighbours add up to
    /// under five epsilons of the largest edge, and one more in the edges' type.
    fn surely_rises(&self) -> bool {
        self.has_step_of([8.0, 3.0])
    }

    /// Whether a step is at least so many epsilons of the largest edge, in the working type and in the edges'.
    fn has_step_of(&self, margins: [f64; 2]) -> bool {
        let largest = self.start.abs().max(self.stop.abs());
        [self.work, self.dtype].into_iter().zip(margins).all(|(dtype, margin)| {
            let (epsilon, least_normal, most) = match dtype {
                DType::F16 => (1e-3, 7e-5, 3e4),
                DType::BF16 => (8e-3, 2e-38, 1e37),
                DType::F32 => (f32::EPSILON.into(), 2e-38, 1e37),
                _ => (f64::EPSILON, 1e-300, 1e300),
            };
            self.step >= (margin * epsilon * largest).max(least_normal) && largest <= most
        })
    }

    /// Refuses edges that do not rise, as NumPy does.
    pub(crate) fn check(&self) -> Result<()> {
        let rises = |bin: usize| self.edge(bin) < self.edge(bin + 1);
        // Floats are sparsest at one of the ends.
        if self.surely_rises() || (0..self.count.div_ceil(2)).all(|bin| rises(bin) && rises(self.count - 1 - bin)) {
            return Ok(());
        }
        let Self { count, start, stop, dtype, .. } = self;
        Err(error!(
            Value,
            "too many bins for the range: {dtype} cannot hold {count} rising edges from {start:?} to {stop:?}; \
             ask for fewer, or give the edges in a wider type"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edges_that_surely_rise_do() {
        let (mut rng, types) = (fastrand::Rng::with_seed(0), [DType::F16, DType::BF16, DType::F32, DType::F64]);
        let mut unlooked = 0;
        for _ in 0..20_000 {
            let (samples, dtype) = (types[rng.usize(..4)], types.get(rng.usize(..6)).copied());
            let (count, low) = (rng.usize(1..300), (rng.f64() - 0.5) * 64.0);
            let high = low + low.abs() * count as f64 * (-54.0 * rng.f64()).exp2();
            let range = [low, high].map(|end| Bound { value: Scalar::Float(end), dtype });
            let line = Linspace::new(count, range, samples).unwrap();
            if line.surely_rises() {
                assert!((0..count).all(|bin| line.edge(bin) < line.edge(bin + 1)), "{line:?}");
                unlooked += usize::from(!line.is_regular());
            }
        }
        assert!(unlooked > 100);
    }
}
