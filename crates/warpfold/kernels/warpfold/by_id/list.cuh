// Reads the rows of a source, each with its id, a tile at a time.
//
//   ids [2 -1 0], rows [a b] [c d] [e f]    gives (2, [a b]) (NO_GROUP, [c d]) (0, [e f])
#pragma once
#include "warpfold/source/arrays.cuh"

namespace wf {

constexpr u32 NO_GROUP = ~0u;

// A block's even share of the rows from..to. It starts a whole number of cache lines after `from`.
struct Share {
  u32 begin, end;

  WF_INLINE Share(u32 from, u32 to) {
    u64 each = ((to - from) / gridDim.x + 128) / 128 * 128;
    begin = lesser<u64>(from + blockIdx.x * each, to), end = lesser<u64>(begin + each, to);
  }
};

// In each step a thread takes RUNS runs of RUN rows, of WIDTH numbers each. Unless HAS_ITEMS, it reads only their ids.
template <class Item, class Source, class Ids, int THREADS, class Policy, bool HAS_ITEMS> struct RowList {
  static constexpr int RUN = Policy::RUN, RUNS = Policy::RUNS, WIDTH = Policy::WIDTH;
  static constexpr int EACH = RUN * RUNS, TILE = THREADS * EACH;

  const Source& source;
  const Ids& ids;
  // Only so many ids from `first_id` on are in range. A step counts its ids from there.
  u32 groups, first_id = 0;

  struct Step {
    u32 ids[EACH];
    Item items[EACH][WIDTH];
  };

  struct Loaded {
    decltype(Ids{}.template run<RUN>(0)) ids[RUNS];
    decltype(Source{}.template rows<RUN, WIDTH>(0)) rows[RUNS];
  };

  template <class Id> WF_INLINE u32 in_range(Id id) const {
    return id - first_id < groups ? u32(id) - first_id : NO_GROUP;
  }

  WF_INLINE void fetch(u32 tile, Loaded& loaded) const {
    WF_UNROLL for (int r = 0; r < RUNS; r++) {
      u32 first = tile + (r * THREADS + threadIdx.x) * RUN;
      loaded.ids[r] = ids.template run<RUN>(first);
      if constexpr (HAS_ITEMS) loaded.rows[r] = source.template rows<RUN, WIDTH>(first);
    }
  }

  WF_INLINE void settle(const Loaded& loaded, Step& step) const {
    WF_UNROLL for (int r = 0; r < RUNS; r++) {
      auto own = loaded.ids[r].settled();
      WF_UNROLL for (int j = 0; j < RUN; j++) step.ids[r * RUN + j] = in_range(own[j]);
      if constexpr (HAS_ITEMS) {
        auto items = source.template follow<WIDTH>(loaded.rows[r]).settled();
        WF_UNROLL for (int j = 0; j < RUN * WIDTH; j++) step.items[r * RUN + j / WIDTH][j % WIDTH] = items[j];
      }
    }
  }

  // The loads take no branch, so that they overlap. Past the end they repeat the last row.
  WF_INLINE void read_singly(u32 begin, u32 end, Step& step) const {
    WF_UNROLL for (int j = 0; j < EACH; j++) {
      u32 wanted = begin + j * THREADS + threadIdx.x, at = lesser(wanted, end - 1), id = in_range(ids[at]);
      step.ids[j] = wanted < end ? id : NO_GROUP;
      if constexpr (HAS_ITEMS) {
        auto row = source.row(at, WIDTH);
        WF_UNROLL for (int column = 0; column < WIDTH; column++) step.items[j][column] = row[column];
      }
    }
  }

  // Calls `visit` with each step of begin..end, in all threads of the block alike. Whole tiles are read in runs, a step
  // ahead: `visit` must call its second argument once, which starts those loads.
  template <class Visit> WF_INLINE void for_each_step(u32 begin, u32 end, Visit visit) const {
    Loaded next;
    auto is_whole = [&] { return begin % RUN == 0 && end - begin >= TILE; };
    auto fetch_next = [&] {
      if (is_whole()) fetch(begin, next);
    };
    fetch_next();
    WF_NO_UNROLL while (begin < end) {
      Step step = {};
      u32 stop = lesser(end, begin - begin % RUN + (begin % RUN ? RUN : TILE));
      if (is_whole()) settle(next, step);
      else read_singly(begin, stop, step);
      begin = stop;
      visit(step, fetch_next);
    }
  }
};

}  // namespace wf
