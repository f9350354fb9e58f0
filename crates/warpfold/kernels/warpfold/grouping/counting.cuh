// Groups a few thousand ids in one launch, by a counting sort (Seward, 1954). Each block reads every id, and places
// those of its own window of segments. With windows of 2:
//
//   ids [2 0 2 1]    block 0: none before it, offsets [0 1], order [1 3 . .]    block 1: 2 before, [2 4], [. . 0 2]
#pragma once
#include "warpfold/block/radix_rank.cuh"
#include "warpfold/source/arrays.cuh"

namespace wf {

// Ids out of range come last, after the last offset. Policy:
//   THREADS   the threads of a block
//   WINDOW    the offsets of a block
template <class Ids, class Index, class Policy> struct CountingSort : Policy {
  using Policy::THREADS, Policy::WINDOW;
  using Rank = BlockRadixRank<THREADS, u32>;
  // The digit of the ids in earlier windows. Those in later ones have the last digit.
  static constexpr u32 EARLIER = 0, LATER = WINDOW + 1, IN_FLIGHT = 4;
  static_assert(LATER < Rank::DIGITS);

  struct Params {
    Ids ids;
    Index* order;
    Index* offsets;
    u64 count, segments;
    u64* report;  // unless it is null, it is cleared if an id is out of range
  };

  static WF_INLINE void group(const Params& p) {
    WF_SHARED(Rank, rank);
    rank.clear();
    rejoin_warp();
    await_previous_kernel();
    u32 count = p.count, rounds = (count + THREADS - 1) / THREADS, first_id = blockIdx.x * WINDOW;

    // A warp takes consecutive ids.
    auto for_each_digit = [&](auto visit) {
      WF_NO_UNROLL for (u32 round = 0; round < rounds; round += IN_FLIGHT) {
        u32 first = (warp_id() * rounds + round) * WARP + lane_id(), ids[IN_FLIGHT];
        WF_UNROLL for (u32 j = 0; j < IN_FLIGHT; j++) ids[j] =
            lesser<u64>(load(p.ids.address(lesser(first + j * WARP, count - 1))), p.segments);
        WF_UNROLL for (u32 j = 0; j < IN_FLIGHT; j++) {
          u32 at = first + j * WARP, digit = ids[j] < first_id ? EARLIER : lesser(ids[j] - first_id + 1, LATER);
          if (round + j < rounds) visit(at, at < count ? digit : LATER);
        }
      }
    };

    for_each_digit([&](u32, u32 digit) { rank.count(digit); });
    __syncthreads();
    rank.scan_counts([&](u32 place, u32) {
      u32 own = threadIdx.x - 1;
      if (own < WINDOW && first_id + own <= p.segments) store<Index>(p.offsets + first_id + own, place);
      if (own < WINDOW && first_id + own == p.segments && place < count && p.report) store<u64>(p.report, 0);
    });
    __syncthreads();
    for_each_digit([&](u32 at, u32 digit) {
      u32 place = rank.rank_in_warp(digit);
      if (digit != EARLIER && digit != LATER) store<Index>(p.order + place, at);
    });
  }
};

}  // namespace wf
