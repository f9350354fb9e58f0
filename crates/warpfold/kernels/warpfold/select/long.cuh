// Searches segments that are too long for one block, in rounds that each take a step of `narrowing.cuh`. The long
// segments' tiles are laid end to end, and cut into even parts. The last block to end its part of a segment chooses
// that segment's next step. Blocks take parts by tickets, and wait only for earlier tickets, whose blocks are running.
// So one launch takes as many rounds as the keys need, and the host never waits.
//
//   tiles  [a a a a a b b c c c c c]    parts [a a a a] [a b b c] [c c c c]
#pragma once
#include "warpfold/block/search.cuh"
#include "warpfold/select/team.cuh"

namespace wf {

// A segment may hold TILE_KEYS keys for each of its tiles, of TILE items.
template <class Job, class Team, int TILE, int TILE_KEYS> struct LongSearches {
  using Key = typename Job::Key;
  using Count = typename Job::Count;
  using Segment = typename Job::Segment;
  using Search = Narrowing<Job>;
  using Pair = typename Team::Pair;
  static constexpr int CELLS = Team::CELLS, THREADS = Team::WARPS * WARP;
  // A claim has the number of its segments in its low bits, and above them that of their tiles.
  static constexpr int SEGMENT_BITS = 24;
  static constexpr u64 SEGMENTS = (1 << SEGMENT_BITS) - 1;

  // The last three are zero between the steps.
  struct Entry {
    Search search;
    Segment segment;
    u64 first_tile, listed;
    Tally<Count> tally;
    u32 finished_tiles;
  };
  static_assert(sizeof(Entry) <= 256, "`select/gpu/mod.rs` makes room for so much");

  struct Progress {
    u32 tickets, finished_parts, finished_segments;
  };

  // The rounds have a limit, since items that change during the call could keep a search from ending.
  i64 most_segments, most_tiles, most_rounds;
  u64* claims;  // all of them, and then the last that fits; zero at first
  Progress* progress;
  Entry* entries;
  Count* cells;      // [segment, CELLS]
  Key* held;         // [tile, TILE_KEYS]
  Key* finalists;    // [segment, room]
  Pair* straddlers;  // [tile]

  static WF_INLINE u64 tiles_of(Segment segment) { return (u64(segment.length) + TILE - 1) / TILE; }

  // Enters a ragged segment, and tells whether there was room. Segments that overlap may be too many.
  WF_INLINE bool enter(Segment segment) const {
    if ((poll_word(claims) & SEGMENTS) >= most_segments) return false;
    u64 own = tiles_of(segment) << SEGMENT_BITS | 1, before = atomicAdd(claims, own);
    if ((before & SEGMENTS) >= most_segments || (before + own) >> SEGMENT_BITS > most_tiles) return false;
    Entry* entry = entries + (before & SEGMENTS);
    store(&entry->segment, segment), store(&entry->first_tile, before >> SEGMENT_BITS);
    return atomicMax(claims + 1, before + own), true;
  }

  WF_INLINE u64 segment_count() const { return Job::IS_RAGGED ? load(claims + 1) & SEGMENTS : most_segments; }
  WF_INLINE u64 tile_count() const { return Job::IS_RAGGED ? load(claims + 1) >> SEGMENT_BITS : most_tiles; }

  WF_INLINE void start(const Team& team) const {
    if (blockIdx.x == 0 && threadIdx.x == 0) store(progress, Progress{});
    if (blockIdx.x >= segment_count()) return;
    Entry* entry = entries + blockIdx.x;
    Segment segment = Job::IS_RAGGED ? load(&entry->segment) : team.job.segment(blockIdx.x);
    for (u32 at = threadIdx.x; at < CELLS; at += THREADS) store(cells + u64(blockIdx.x) * CELLS + at, Count(0));
    Search search = team.guess(segment);
    if (threadIdx.x > 0) return;
    store(entry, {search, segment, Job::IS_RAGGED ? load(&entry->first_tile) : blockIdx.x * tiles_of(segment)});
  }

  // A list in global memory. Each warp gathers keys in its own part of the team's memory, and moves them many at once.
  struct List {
    u64* count;
    Key* keys;
    Count capacity;
    Key* staged;
    u32& staged_count;
    // A first filter counts its keys in cells too, which saves a round.
    Count* cells;
    Key low;
    int cell_bits;
    static constexpr u32 STAGED = sizeof(Team::Shared::held) / sizeof(Key) / Team::WARPS;
    bool is_full = false;

    WF_INLINE void add(Key key) const {
      if (is_full) return;
      if (cells) atomicAdd(cells + u32(u64((key - low) >> cell_bits)), Count(1));
      if (u32 at = atomicAdd(&staged_count, 1u); at < STAGED) staged[at] = key;
      else if (u64 to = atomicAdd(count, 1ull); to < capacity) store(keys + to, key);
    }

    WF_INLINE void after_step(u32 least = STAGED / 2) {
      rejoin_warp();
      u32 size = lesser(staged_count, STAGED);
      rejoin_warp();
      if (size < least) return;
      u64 first = shuffle(lane_id() == 0 ? atomicAdd(count, u64(size)) : 0, 0);
      for (u32 at = lane_id(); at < size && first + at < capacity; at += WARP) store(keys + first + at, staged[at]);
      if (lane_id() == 0) staged_count = 0;
      is_full = first + size > capacity;
      rejoin_warp();
    }
  };

  WF_INLINE Key* finalists_of(const Team& team, u64 index, Segment segment) const {
    return Job::IS_STAGED ? team.job.staged + segment.index * team.job.k : finalists + index * team.room;
  }

  // Takes the search's step over the tiles begin..end, which count from the segment's first.
  WF_INLINE void take_part(const Team& team, u64 index, const Entry& own, u64 begin, u64 end) const {
    const Search& search = own.search;
    Entry* entry = entries + index;
    u64 tiles = tiles_of(own.segment), count = search.is_held ? search.held : own.segment.length;
    u64 each = search.is_held ? (count / tiles + WARP) / WARP * WARP : TILE;
    Key* own_held = held + own.first_tile * TILE_KEYS;
    typename Team::Keys keys = {own.segment, own_held, search.is_held, Count(lesser(begin * each, count)),
                                Count(lesser(end * each, count))};
    int bits = search.template cell_bits<CELLS>();
    auto list_of = [&](Key* to, Count capacity) {
      if (lane_id() == 0) team.shared.appended[warp_id()] = 0;
      rejoin_warp();
      return List{&entry->listed,
                  to,
                  capacity,
                  team.shared.held + warp_id() * List::STAGED,
                  team.shared.appended[warp_id()],
                  search.is_measured ? nullptr : team.shared.cells,
                  search.low,
                  bits};
    };
    auto add_cells = [&] {
      for (u32 at = threadIdx.x; at < CELLS; at += THREADS) {
        if (Count found = team.shared.cells[at])
          atomicAdd(cells + index * CELLS + at, found), team.shared.cells[at] = 0;
      }
    };

    if (search.step == FILTER) {
      List list = list_of(own_held, tiles * TILE_KEYS);
      Tally<Count> tally = team.filter(keys, search, list);
      list.after_step(1), tally = team.total(tally), add_cells();
      if (threadIdx.x > 0) return;
      atomicAdd(&entry->tally.below, tally.below), atomicAdd(&entry->tally.inside, tally.inside);
      atomicAdd(&entry->tally.nans, tally.nans);
    } else if (search.step == NARROW) {
      team.template count_cells<Team::MANY>(keys, search, bits), add_cells();
    } else if (!Job::IS_TOP && search.step == STRADDLE) {
      Pair pair = team.template straddle<Team::MANY>(keys, search.low);
      for (u64 tile = begin + threadIdx.x; tile < end; tile += THREADS) store(straddlers + own.first_tile + tile, pair);
    } else {
      List list = list_of(finalists_of(team, index, own.segment), team.room);
      team.template collect<Team::MANY>(keys, search, list), list.after_step(1);
    }
  }

  // Ends a step that every part has taken.
  WF_INLINE void end_step(const Team& team, u64 index, Entry own) const {
    Search& search = own.search;
    Entry* entry = entries + index;
    u64 tiles = tiles_of(own.segment);
    Count capacity = tiles * TILE_KEYS;
    if (search.step == FILTER || search.step == NARROW) {
      bool is_counted = search.step == NARROW, is_first = !search.is_measured;
      if (!is_counted) search.after_filter(team.job, own.segment.length, load(&entry->tally), capacity, team.room);
      team.find_cells(cells + index * CELLS, search);
      if (is_counted || (is_first && search.is_held && search.step == NARROW))
        search.after_narrow(search.template cell_bits<CELLS>(), team.shared.found, capacity, team.room);
    } else if (!Job::IS_TOP && search.step == STRADDLE) {
      Pair pair = {Key(0), Job::last_key()};
      for (u64 at = threadIdx.x; at < tiles; at += THREADS)
        pair = Team::closer(pair, load(straddlers + own.first_tile + at));
      team.settle(own.segment, search, team.all(pair, Team::closer)), search.step = DONE;
    } else {
      if constexpr (!Job::IS_STAGED) {
        u32 count = lesser<u64>(load(&entry->listed), team.room);
        const Key* keys = finalists_of(team, index, own.segment);
        for (u32 at = threadIdx.x; at < count; at += THREADS) team.shared.finalists[at] = load(keys + at);
        __syncthreads();
        team.conclude(own.segment, search, count);
      }
      search.step = DONE;
    }
    if (search.step == SETTLED) team.settle(own.segment, search, {search.low, search.low}), search.step = DONE;
    __syncthreads();
    if (threadIdx.x > 0) return;
    store(entry, {search, own.segment, own.first_tile});
    if (search.step == DONE) atomicAdd(&progress->finished_segments, 1u);
  }

  // Takes one step of each segment in a part.
  WF_INLINE void step(const Team& team, u32 part) const {
    u64 tiles = tile_count(), tile = tiles * part / gridDim.x, stop = tiles * (part + 1) / gridDim.x;
    if (tile == stop) return;
    auto first_tile = [&](u64 index) { return load(&entries[index].first_tile); };
    u64 index = Job::IS_RAGGED ? count_less(tile + 1, segment_count(), first_tile) - 1 : tile / (tiles / most_segments);
    WF_NO_UNROLL for (; tile < stop; index++) {
      Entry* entry = entries + index;
      Entry own = {load(&entry->search), load(&entry->segment), first_tile(index)};
      u32 all = tiles_of(own.segment), begin = tile - own.first_tile, end = lesser<u64>(stop - own.first_tile, all);
      tile = own.first_tile + end;
      if (own.search.step == DONE) continue;
      __syncthreads();
      take_part(team, index, own, begin, end);

      // As in `block/last.cuh`, the fences order each part's writes before the last block's reads.
      __syncthreads();
      bool is_last = false;
      if (threadIdx.x == 0) {
        __threadfence();
        is_last = atomicAdd(&entry->finished_tiles, end - begin) + (end - begin) == all;
        __threadfence();
      }
      if (team.join_warps(u32(is_last), [](u32 a, u32 b) { return a | b; })) end_step(team, index, own);
    }
  }

  // A round has a part for each block.
  WF_INLINE void search(const Team& team) const {
    constexpr u32 NONE = ~0u;
    u32 segments = segment_count();
    if (segments == 0) return;
    WF_NO_UNROLL for (;;) {
      u32 ticket = 0;
      if (threadIdx.x == 0) {
        ticket = atomicAdd(&progress->tickets, 1u);
        u32 earlier = ticket / gridDim.x * gridDim.x;
        while (poll_word(&progress->finished_parts) < earlier) back_off();
        __threadfence();
        if (earlier >= most_rounds * gridDim.x || poll_word(&progress->finished_segments) == segments) ticket = NONE;
      }
      ticket = team.join_warps(ticket, [](u32 a, u32 b) { return a | b; });
      if (ticket != NONE) step(team, ticket % gridDim.x);
      __syncthreads();
      if (threadIdx.x == 0) __threadfence(), atomicAdd(&progress->finished_parts, 1u);
      if (ticket == NONE) return;
    }
  }
};

}  // namespace wf
