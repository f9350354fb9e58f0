// Sorts codes in registers, with a bitonic network (Batcher, "Sorting Networks and their Applications", 1968). Sorted
// runs merge in pairs: a code is first compared with its mirror image in the other run, and then with those at half the
// distance, and so on.
//
//   runs [3 8] [1 5]    by mirror [3 1 8 5]    by neighbour [1 3 5 8]
#pragma once
#include "warpfold/warp.cuh"

namespace wf {

// Neighbouring lanes each hold EACH consecutive places, a power of two. `sort_runs` sorts each LENGTH places.
template <class Code, int EACH> struct Network {
  // Compares each place of a run of 2 * HALF with its mirror image if IS_MIRRORED, and else with that HALF away.
  template <int HALF, bool IS_MIRRORED> static WF_INLINE void compare(Code (&codes)[EACH]) {
    constexpr int FLIP = IS_MIRRORED ? 2 * HALF - 1 : HALF;
    Code others[EACH];
    WF_UNROLL for (int j = 0; j < EACH; j++) {
      others[j] = HALF < EACH ? codes[j ^ FLIP % EACH] : shuffle_xor(codes[j ^ FLIP % EACH], FLIP / EACH);
    }
    WF_UNROLL for (int j = 0; j < EACH; j++) {
      bool is_upper = HALF < EACH ? j & HALF : threadIdx.x & HALF / EACH;
      if constexpr (sizeof(Code) == 4) codes[j] = is_upper ? greater(codes[j], others[j]) : lesser(codes[j], others[j]);
      else if (HALF < EACH && is_upper) codes[j] = codes[j] < others[j] ? others[j] : codes[j];
      else codes[j] = (others[j] < codes[j]) != is_upper ? others[j] : codes[j];
    }
    if constexpr (HALF > 1) compare<HALF / 2, false>(codes);
  }

  template <int LENGTH> static WF_INLINE void sort_runs(Code (&codes)[EACH]) {
    if constexpr (LENGTH > 1) sort_runs<LENGTH / 2>(codes), compare<LENGTH / 2, true>(codes);
  }
};

}  // namespace wf
