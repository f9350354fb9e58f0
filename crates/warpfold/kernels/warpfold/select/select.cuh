// The top k or one quantile of each segment, with no sort of the whole. A segment's length decides who takes it:
//
//   short_segments   a few lanes, in registers (`registers.cuh`). Of ragged segments, a thread takes each of the
//                    shortest, and lists the others for the later launches, in an order that no result shows.
//   lanes            the same, for listed segments
//   warps, blocks    a team, in shared memory (`team.cuh`)
//   start, search    many blocks (`long.cuh`)
//   write            turns the staged top k, which the host has sorted, into results
#pragma once
#include "warpfold/select/long.cuh"
#include "warpfold/select/registers.cuh"

namespace wf {

// Policy, with that of `SelectJob`:
//   LANES, EACH                    the lanes of a segment in `short_segments`, and the keys of each
//   LISTED_LANES, LISTED_EACH      the same in `lanes`
//   METHOD, SHORT_THREADS          their ShortMethod, and the threads of their blocks
//   WARP_KEYS, WARP_FINALISTS      a warp's capacities, and WARP_BYTES its shared memory
//   THREADS, KEYS, FINALISTS       a block's threads and capacities, and BYTES its shared memory
//   LOADS, TILE, TILE_KEYS         see `SelectTeam` and `LongSearches`
template <class T, class Count, class Begins, class Ends, class Values, class Indices, class Policy> struct Select
    : Policy {
  using Job = SelectJob<T, Count, Begins, Ends, Values, Indices, Policy>;
  using Warp = SelectTeam<Job, WARP, Policy::WARP_KEYS, Policy::WARP_FINALISTS, Policy::LOADS>;
  using Block = SelectTeam<Job, Policy::THREADS, Policy::KEYS, Policy::FINALISTS, Policy::LOADS>;
  static_assert(sizeof(typename Warp::Shared) <= Policy::WARP_BYTES && sizeof(typename Block::Shared) <= Policy::BYTES);
  enum Tier { LANES_TIER, WARP_TIER, BLOCK_TIER, TIERS };

  struct Params {
    Job job;
    i64 room;
    i64 longest[TIERS];
    Count* listed;  // [tier], zero at first
    Count* lists;   // [tier, segment]
    LongSearches<Job, Block, Policy::TILE, Policy::TILE_KEYS> long_searches;
  };

  static WF_INLINE u64 thread() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }
  static WF_INLINE u64 count(const Params& p, Tier tier) {
    return Job::IS_RAGGED ? load(p.listed + tier) : p.job.segments;
  }
  static WF_INLINE auto segment(const Params& p, Tier tier, u64 at) {
    return p.job.segment(Job::IS_RAGGED ? load(p.lists + tier * p.job.segments + at) : at);
  }

  // Every thread of the block must make the call. The block takes its room in each list at once.
  static WF_INLINE void list(const Params& p, typename Job::Segment own, bool is_listed) {
    using Counts = Count[TIERS];
    WF_SHARED(Counts, counts);
    // In the emulator, the counts lie over the keys of a rescan.
    __syncthreads();
    if (threadIdx.x < TIERS) counts[threadIdx.x] = 0;
    __syncthreads();
    int tier = (own.length > p.longest[LANES_TIER]) + (own.length > p.longest[WARP_TIER]);
    if (is_listed && own.length > p.longest[BLOCK_TIER]) is_listed = !p.long_searches.enter(own);
    Count place = is_listed ? atomicAdd(counts + tier, Count(1)) : 0;
    __syncthreads();
    if (threadIdx.x < TIERS && counts[threadIdx.x])
      counts[threadIdx.x] = atomicAdd(p.listed + threadIdx.x, counts[threadIdx.x]);
    __syncthreads();
    if (is_listed) store(p.lists + tier * p.job.segments + counts[tier] + place, own.index);
  }

  static WF_INLINE void short_segments(const Params& p) {
    await_previous_kernel();
    u64 index = thread() / Policy::LANES;
    auto own = p.job.segment(lesser<u64>(index, p.job.segments - 1));
    bool exists = index < p.job.segments, is_short = own.length <= Policy::LANES * Policy::EACH;
    select_in_registers<Policy::LANES, Policy::EACH, Policy::METHOD, Policy::SHORT_THREADS>(p.job, own,
                                                                                            exists && is_short);
    if constexpr (Job::IS_RAGGED) list(p, own, exists && !is_short);
  }

  static WF_INLINE void lanes(const Params& p) {
    constexpr int LANES = Policy::LISTED_LANES, EACH = Policy::LISTED_EACH;
    await_previous_kernel();
    u64 listed = count(p, LANES_TIER), teams = u64(gridDim.x) * blockDim.x / LANES;
    WF_NO_UNROLL for (u64 first = thread() / WARP * (WARP / LANES); first < listed; first += teams) {
      u64 at = first + lane_id() / LANES;
      auto own = segment(p, LANES_TIER, lesser(at, listed - 1));
      select_in_registers<LANES, EACH, Policy::METHOD, Policy::SHORT_THREADS>(p.job, own, at < listed);
    }
  }

  template <class Team> static WF_INLINE Team team(const Params& p, u32 skipped_bytes = 0) {
    WF_DYNAMIC_SHARED(vectors);
    Team own(p.job, *(typename Team::Shared*)(vectors + skipped_bytes / 16), p.room);
    await_previous_kernel();
    return own;
  }

  static WF_INLINE void warps(const Params& p) {
    Warp warp = team<Warp>(p, warp_id() * Policy::WARP_BYTES);
    u64 listed = count(p, WARP_TIER), teams = u64(gridDim.x) * blockDim.x / WARP;
    WF_NO_UNROLL for (u64 at = thread() / WARP; at < listed; at += teams) warp.select(segment(p, WARP_TIER, at));
  }

  static WF_INLINE void blocks(const Params& p) {
    Block block = team<Block>(p);
    u64 listed = count(p, BLOCK_TIER);
    WF_NO_UNROLL for (u64 at = blockIdx.x; at < listed; at += gridDim.x) block.select(segment(p, BLOCK_TIER, at));
  }

  static WF_INLINE void start(const Params& p) { p.long_searches.start(team<Block>(p)); }
  static WF_INLINE void search(const Params& p) { p.long_searches.search(team<Block>(p)); }

  static WF_INLINE void write(const Params& p) {
    await_previous_kernel();
    u64 index = thread() / p.job.k;
    if (index >= p.job.segments) return;
    p.job.write_top(p.job.segment(index), thread() - index * p.job.k, load(p.job.staged + thread()));
  }
};

}  // namespace wf
