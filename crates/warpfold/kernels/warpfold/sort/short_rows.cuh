// Sorts short rows of keys that carry nothing, in registers, with the network of `block/network.cuh`. A few lanes take
// a row, which is padded to a power of two. Equal codes have equal bits, so it does not matter that it is not stable.
#pragma once
#include "warpfold/block/network.cuh"
#include "warpfold/sort/coding.cuh"

namespace wf {

// Policy:
//   KIND          the keys' KeyKind
//   THREADS       the threads of a block
//   LANES, EACH   so many lanes each hold EACH consecutive places of a row. Both are powers of two
//   ROWS          the rows that they hold at once
template <class Key, class Policy> struct SortShortRows : Policy {
  using Policy::THREADS, Policy::LANES, Policy::EACH, Policy::ROWS;
  using Code = typename Coding<Key, Policy::KIND, false>::Code;

  struct Params {
    const Key* keys;
    Key* sorted;
    Coding<Key, Policy::KIND, false> code;
    i64 count;
    u64 length;
  };

  static WF_INLINE void sort(const Params& p) {
    // A spare place for each thread avoids bank conflicts.
    using Staged = Code[THREADS * (EACH + 1)];
    WF_SHARED(Staged, staged);
    await_previous_kernel();
    constexpr u32 GROUPS = THREADS / LANES;
    u32 length = p.length, lane = threadIdx.x % LANES, group = threadIdx.x / LANES;
    i64 start = i64(blockIdx.x) * (GROUPS * ROWS) * length;
    u32 size = lesser<i64>(p.count - start, GROUPS * ROWS * length);
    // Neighbouring lanes read and write neighbouring keys.
    auto for_each = [&](int row, auto step) {
      u32 begin = (row * GROUPS + group) * length;
      int left = begin < size ? length - lane : 0;
      WF_UNROLL for (int j = 0; j < EACH; j++) step(j, start + begin + lane + j * LANES, j * LANES < left);
    };

    Code codes[ROWS][EACH], padding = p.code.key_of(p.code.ALL);
    WF_UNROLL for (int row = 0; row < ROWS; row++) {
      for_each(row, [&](int j, i64 at, bool is_key) { codes[row][j] = is_key ? load(p.keys + at) : padding; });
    }
    WF_UNROLL for (int row = 0; row < ROWS; row++) {
      WF_UNROLL for (Code& code : codes[row]) code = p.code(code);
      Network<Code, EACH>::template sort_runs<LANES * EACH>(codes[row]);
      if constexpr (EACH > 1) {
        rejoin_warp();
        WF_UNROLL for (int j = 0; j < EACH; j++) staged[threadIdx.x * (EACH + 1) + j] = codes[row][j];
        rejoin_warp();
        Code* own = staged + group * LANES * (EACH + 1) + lane + lane / EACH;
        WF_UNROLL for (int j = 0; j < EACH; j++) codes[row][j] = own[j * LANES + j * LANES / EACH];
      }
      for_each(row, [&](int j, i64 at, bool is_key) {
        if (is_key) store<Key>(p.sorted + at, p.code.key_of(codes[row][j]));
      });
    }
  }
};

}  // namespace wf
