// Selects from a short segment in the registers of a few lanes, in one of three ways:
//
//   NETWORK   sorts all its keys
//   RESCAN    finds the least key after the last one, k times:            [5 2 8 3]      2, then of [5 . 8 3], 3
//   MERGE     sorts each lane's keys, and takes the least head k times:   [2 5] [3 8]    2, then of [5] [3 8], 3
//
// Before a merge, a whole warp tries a bound: the k-th least of its lanes' least codes. Few keys are within it, unless
// many tie.
#pragma once
#include "warpfold/block/network.cuh"
#include "warpfold/select/job.cuh"

namespace wf {

enum ShortMethod { NETWORK, RESCAN, MERGE };
constexpr int MOST_RESCANNED = 3;

template <int LANES, class Key> WF_INLINE Key least_of_lanes(Key key) {
  if constexpr (LANES == WARP && is_same<Key, u32> && reduces_at_once<Basic::MIN, u32>) {
    return reduce_at_once<Basic::MIN>(key);
  } else if constexpr (LANES == WARP && is_same<Key, u64> && reduces_at_once<Basic::MIN, u32>) {
    u32 high = reduce_at_once<Basic::MIN>(u32(key >> 32));
    return u64(high) << 32 | reduce_at_once<Basic::MIN>(u32(key >> 32) == high ? u32(key) : ~0u);
  } else {
    return fold_lanes<LANES, true>(key, [](Key a, Key b) { return lesser(a, b); }, lane_id());
  }
}

// Ranks the keys within the bound by counting, if there is a lane for each, and tells whether there was. The warp's
// block has THREADS threads.
template <int EACH, int THREADS, class Job>
WF_INLINE bool select_by_bound(const Job& job, typename Job::Segment segment, const typename Job::Code (&codes)[EACH]) {
  using Code = typename Job::Code;
  using Keys = typename Job::Key[THREADS];
  WF_SHARED(Keys, of_block);
  Code least = codes[0], bound = 0;
  WF_UNROLL for (int j = 1; j < EACH; j++) least = lesser(least, codes[j]);
  for (u32 taken = 0; taken < u32(job.k); taken++) {
    bound = least_of_lanes<WARP>(least);
    if (least == bound) least = Job::Coder::ALL;
  }
  // Padding has the last code too.
  if (bound == Job::Coder::ALL) return false;

  auto* keys = of_block + warp_id() * WARP;
  u32 count = 0, lane = lane_id();
  WF_UNROLL for (int j = 0; j < EACH; j++) {
    LaneMask within = ballot(codes[j] <= bound);
    u32 at = count + count_bits(within & ((LaneMask(1) << lane) - 1));
    if (codes[j] <= bound && at < WARP) keys[at] = Job::key(codes[j], j * WARP + lane);
    count += count_bits(within);
  }
  if (count > WARP) return false;
  rejoin_warp();
  if (lane >= count) return true;
  auto own = keys[lane];
  u32 place = 0;
  for (u32 other = 0; other < count; other++) place += keys[other] < own;
  if (place < u32(job.k)) job.put_top(segment, place, own);
  return true;
}

// The least key from `floor` on. The earlier keys wrap round to the top.
template <int LANES, int EACH, class Key> WF_INLINE Key least_from(const Key* keys, Key floor) {
  Key least = keys[0] - floor;
  WF_UNROLL for (int j = 1; j < EACH; j++) least = lesser(least, keys[j] - floor);
  return least_of_lanes<LANES>(least) + floor;
}

// A rescan of a segment by each thread. The warp writes its results side by side, since parts of sectors are slow to
// write. For that, it pads the segments that a later launch takes.
template <int EACH, int THREADS, class Job>
WF_INLINE void rescan_by_threads(const Job& job, typename Job::Segment segment, const typename Job::Key (&keys)[EACH]) {
  using Key = typename Job::Key;
  using Keys = Key[THREADS * MOST_RESCANNED];
  WF_SHARED(Keys, of_block);
  Key *of_warp = of_block + warp_id() * WARP * MOST_RESCANNED, floor = Key(0);
  u32 k = job.k;
  WF_NO_UNROLL for (u32 place = 0; place < k; place++) {
    floor = (of_warp[lane_id() * k + place] = least_from<1, EACH>(keys, floor)) + Key(1);
  }
  rejoin_warp();
  u64 first = u64(blockIdx.x) * THREADS + warp_id() * WARP;
  WF_NO_UNROLL for (u32 at = lane_id(); at < k * WARP; at += WARP) {
    u32 lane = k == 3 ? at / 3 : at >> (k - 1);
    typename Job::Segment own = shuffle(segment, lane);
    if (own.length > EACH) own.length = 0;
    if (first + lane < job.segments) job.write_top(own, at - lane * k, of_warp[at]);
  }
}

// LANES lanes hold EACH keys each. Every lane of the warp must make the call, and those that are not `active` write
// nothing.
template <int LANES, int EACH, int METHOD, int THREADS, class Job>
WF_INLINE void select_in_registers(const Job& job, typename Job::Segment segment, bool is_active) {
  using Key = typename Job::Key;
  u32 lane = threadIdx.x % LANES, length = segment.length, nans = 0;
  const auto* items = job.items + segment.begin + lane;
  typename Job::Code bits[EACH];
  Key keys[EACH];
  WF_UNROLL for (u32 j = 0; j < EACH; j++) bits[j] =
      is_active && j * LANES + lane < length ? load(items + j * LANES) : 0;
  if constexpr (METHOD == MERGE && LANES == WARP) {
    typename Job::Code codes[EACH];
    WF_UNROLL for (u32 j = 0; j < EACH; j++) codes[j] = j * LANES + lane < length ? job.code(bits[j]) : Job::Coder::ALL;
    if (!is_active || select_by_bound<EACH, THREADS>(job, segment, codes)) return;
  }
  WF_UNROLL for (u32 j = 0; j < EACH; j++) {
    auto code = job.code(bits[j]);
    nans += job.is_nan(code);
    keys[j] = j * LANES + lane < length ? Job::key(code, j * LANES + lane) : Job::last_key();
  }

  if constexpr (METHOD == RESCAN && LANES == 1) {
    return rescan_by_threads<EACH, THREADS>(job, segment, keys);
  } else if constexpr (METHOD == RESCAN || (METHOD == MERGE && LANES > 1)) {
    if constexpr (METHOD == MERGE) Network<Key, EACH>::template sort_runs<EACH>(keys);
    Key floor = Key(0), own = Key(0);
    WF_NO_UNROLL for (u32 first = 0; first < u32(job.k); first += LANES) {
      WF_NO_UNROLL for (u32 taker = 0; taker < lesser<u32>(job.k - first, LANES); taker++) {
        Key least = least_from<LANES, METHOD == RESCAN ? EACH : 1>(keys, floor);
        if (lane == taker) own = least;
        if constexpr (METHOD == RESCAN) {
          floor = least + Key(1);
        } else if (keys[0] == least) {
          WF_UNROLL for (int j = 0; j < EACH; j++) keys[j] = j + 1 < EACH ? keys[(j + 1) % EACH] : Job::last_key();
        }
      }
      if (is_active && first + lane < u32(job.k)) job.put_top(segment, first + lane, own);
    }
    return;
  }

  Network<Key, EACH>::template sort_runs<LANES * EACH>(keys);
  if constexpr (Job::IS_TOP) {
    if (!is_active) return;
    u32 kept = lesser<i64>(job.k, length);
    WF_UNROLL for (u32 j = 0; j < EACH; j++) {
      if (lane * EACH + j < kept) job.put_top(segment, lane * EACH + j, keys[j]);
    }
    job.pad_top(segment, kept + lane, LANES);
  } else {
    nans = fold_lanes<LANES, true>(nans, [](u32 a, u32 b) { return a + b; }, lane);
    auto ranks = job.ranks(is_active ? length : nans, nans, job.q);
    auto at_rank = [&](u32 rank) {
      Key key = pick<EACH>(keys, rank);
      return LANES == 1 ? key : shuffle(key, lane_id() - lane + rank / EACH);
    };
    Key lower = at_rank(ranks.lower), upper = at_rank(ranks.upper);
    if (is_active && lane == 0) job.put_quantile(segment, ranks, lower, upper);
  }
}

}  // namespace wf
