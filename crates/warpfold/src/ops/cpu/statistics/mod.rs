//! Counts, means, variances and logsumexp. Their accumulators are laid out as those of `ops/statistics.cuh`.

mod inexact;
mod log_sum_exp;
mod mean;
mod sliding_moments;
mod variance;

pub use self::inexact::Inexact;
pub use self::log_sum_exp::LogSumExp;
pub use self::mean::{Count, Mean};
pub use self::variance::Variance;
