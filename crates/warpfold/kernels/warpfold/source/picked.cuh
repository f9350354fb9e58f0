// An array (see `source/arrays.cuh`) whose rows are gathered by indices of its own, so that the members of one item may
// come from different rows. `source/picked.rs` names and fills it.
#pragma once
#include "warpfold/source/arrays.cuh"

namespace wf {

// `Places` is a stand-in for the gathered rows, of which only addresses are taken: that of an item tells its place
// among them, in C order. Indices are read as unsigned and clamped, so no value causes an access out of bounds. Runs are
// loaded GRAIN items at a time, which lie aligned and together in one row.
template <class Places, class Rows, class Indices, int GRAIN> struct Picked {
  using Stored = typename Rows::Stored;
  Places places;
  Rows rows;
  Indices indices;
  Divisor width;
  u64 origin, last;  // the address of place 0, and the last row

  WF_INLINE i64 place_of(i64 i) const { return (u64(places.address(i)) - origin) / sizeof(Stored); }

  WF_INLINE Stored* address(i64 i) const {
    i64 place = place_of(i), item = width.quotient(place);
    return rows.address(place + (i64(lesser<u64>(load(indices.address(item)), last)) - item) * i64(width.value));
  }

  template <int N, Reuse = Reuse::INPUT> WF_INLINE Packed<Stored, N> run(i64 first) const {
    constexpr int EACH = lesser(N & -N, GRAIN);
    Packed<Stored, EACH> parts[N / EACH];
    WF_UNROLL for (int k = 0; k < N / EACH; k++) {
      parts[k] = Dense<Stored>{address(first + k * EACH)}.template run<EACH, Reuse::GATHERED>(0);
    }
    if constexpr (EACH == N) return parts[0];
    else return Packed<Stored, N>::from([&](int j) { return parts[j / EACH][j % EACH]; });
  }
};

// A prefetch may come before the previous kernel has ended, so it cannot follow an index.
template <class Places, class Rows, class Indices, int GRAIN>
WF_INLINE void prefetch_item(const Picked<Places, Rows, Indices, GRAIN>& array, i64 i) {
  prefetch_line(array.indices.address(array.width.quotient(array.place_of(i))));
}

}  // namespace wf
