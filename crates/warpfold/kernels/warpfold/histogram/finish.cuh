// The epilogue of a histogram: it turns totals into results of another type, or into densities. A density is a total
// divided by its bin's width and by the histogram's sum, so totals [1, 3] between edges [0, 1, 3] give [0.25, 0.375].
#pragma once
#include "warpfold/ops/operators.cuh"
#include "warpfold/source/arrays.cuh"

namespace wf {

WF_INLINE f64 divided(f64 a, f64 b) { return a / b; }
WF_INLINE c128 divided(c128 a, f64 b) { return {a.re / b, a.im / b}; }

// Both operands are scaled first, so that the squares cannot overflow.
WF_INLINE c128 divided(c128 a, c128 b) {
  f64 size = greater(greater(b.re, -b.re), greater(b.im, -b.im));
  b = divided(b, size);
  return divided(divided(a, size) * c128{b.re, -b.im}, b.re * b.re + b.im * b.im);
}

// Policy:
//   IS_DENSITY   whether the results are densities
template <class Results, class Edges, class Totals, class Policy> struct HistogramFinish : Policy {
  using Policy::IS_DENSITY;
  using Stored = typename Totals::Stored;
  using Result = typename Results::Stored;
  using Edge = typename Edges::Stored;

  struct Params {
    Results results;
    Edges edges;
    Totals totals;
    const Stored* sums;  // of each histogram
    i64 count;
    Divisor bins;
  };

  // Floats subtract in their own type, as NumPy's do.
  static WF_INLINE f64 width(const Params& p, i64 bin) {
    Edge low = load(p.edges.address(bin)), high = load(p.edges.address(bin + 1));
    if constexpr (is_exact<Edge>) return f64(cast<u64>(high) - cast<u64>(low));
    else return cast<f64>(cast<Edge>(cast<Computed<Edge>>(high) - cast<Computed<Edge>>(low)));
  }

  static WF_INLINE void finish(const Params& p) {
    i64 at = i64(blockIdx.x) * blockDim.x + threadIdx.x, histogram = p.bins.quotient(at);
    await_previous_kernel();
    if (at >= p.count) return;
    if constexpr (IS_DENSITY) {
      using Density = Doubled<Stored>;
      Density density = divided(cast<Density>(load(p.totals.address(at))), width(p, at - histogram * p.bins.value));
      density = divided(density, cast<Density>(load(p.sums + histogram)));
      store_result(p.results.address(at), cast<Result>(density));
    } else {
      store_result(p.results.address(at), cast<Result>(load(p.totals.address(at))));
    }
  }
};

}  // namespace wf
