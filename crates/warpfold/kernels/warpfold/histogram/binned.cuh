// A source whose items are the numbers of the bins that samples fall in, among all the bins of a call. Each axis adds a
// digit to that number, and the first digit is the sample's histogram:
//
//   point (0.5, 7) of histogram 4    edges [0 1 2] and [0 5 10 15]    bins 0 and 1    (4 * 2 + 0) * 3 + 1
//
// A sample that is in no bin has a number of all ones. These bins keep nothing in shared memory, so any kernel that
// reads a list of ids can read this in its place.
#pragma once
#include "warpfold/histogram/bins.cuh"

namespace wf {

// The histogram of each sample of [outer, length, inner], among [outer, inner].
template <class Number, bool HAS_BATCHES, bool HAS_COLUMNS> struct Histograms {
  Divisor batch, inner;  // in samples

  WF_INLINE Number operator[](i64 i) const {
    Number column = HAS_COLUMNS ? Number(i) - Number(inner.quotient(i)) * Number(inner.value) : 0;
    return HAS_BATCHES ? Number(batch.quotient(i)) * Number(inner.value) + column : column;
  }

  template <int N, Reuse = Reuse::INPUT> WF_INLINE auto run(i64 first) const {
    return Loose<Number, N>::from([&](int j) { return (*this)[first + j]; });
  }
};

template <class Earlier, class Samples, class Bins> struct Binned {
  using Number = decltype(Earlier{}[0]);
  static constexpr Number NOWHERE = ~Number(0);

  Earlier earlier;
  Samples samples;
  Bins bins;

  static WF_INLINE Number joined(const Bins& bins, Number before, u32 bin) {
    return before == NOWHERE || bin == DROPPED ? NOWHERE : before * Number(bins.count) + bin;
  }

  WF_INLINE Number operator[](i64 i) const {
    return joined(bins, earlier[i], locate(typename Bins::Locator(bins, nullptr), samples[i]));
  }

  // Samples are located as they settle.
  template <int N> struct Run {
    decltype(Earlier{}.template run<N>(0)) earlier;
    decltype(Samples{}.template run<N>(0)) samples;
    Bins bins;

    WF_INLINE auto settled() const {
      typename Bins::Locator locator(bins, nullptr);
      auto before = earlier.settled();
      auto values = samples.settled();
      decltype(locator.guess(values[0])) guesses[N];
      WF_UNROLL for (int j = 0; j < N; j++) guesses[j] = locator.guess(values[j]);
      locator.settle(guesses);
      return Loose<Number, N>::from([&](int j) { return joined(bins, before[j], locator.bin(guesses[j])); });
    }
  };

  template <int N, Reuse REUSE = Reuse::INPUT> WF_INLINE Run<N> run(i64 first) const {
    return {earlier.template run<N, REUSE>(first), samples.template run<N, REUSE>(first), bins};
  }
};

// Builds the lookup table of some bins.
template <class Bins> struct Lookup {
  struct Params {
    Bins bins;
  };

  static WF_INLINE void prepare(const Params& p) {
    await_previous_kernel();
    p.bins.prepare(i64(blockIdx.x) * blockDim.x + threadIdx.x);
  }
};

}  // namespace wf
