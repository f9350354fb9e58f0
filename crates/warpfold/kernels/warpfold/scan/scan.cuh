// A single-pass segmented scan down the rows of [rows, width] items, by decoupled look-back (Merrill and Garland, 2016;
// see `scan/look_back.cuh`). A block takes a tile of rows, in three phases:
//
//   first pass    load the tile, and scan it locally as far as its aggregate
//   look-back     publish the aggregate, and get the tile's prefix
//   second pass   scan the items from that prefix, and store the results
//
//   tiles         [3 1 4]    [1 5 9]      [2 6 5]
//   aggregates    8          15           13
//   prefixes      0          8            23
//   results       [3 4 8]    [9 14 23]    [25 31 36]
//
// Memory stays busy during the look-back only if the waiting blocks hold a great deal, so a tile is several stages: the
// last stays in registers, and the others are parked in shared memory. Wide rows are cut into bands of columns, each
// with tile states of its own.
#pragma once
#include "warpfold/ops/lanewise.cuh"
#include "warpfold/scan/heads.cuh"
#include "warpfold/scan/look_back.cuh"

namespace wf {

// Policy:
//   THREADS       the threads of a block
//   STAGES        the stages of a tile
//   RUNS, RUN     in each stage a thread loads RUNS runs of RUN rows
//   LANES         the columns of a thread
//   ACROSS        the threads across a band, or 0 for a width of 1, whose runs are consecutive in memory
//   TILE_STATES   how many tile states share a band's columns, or 0 if the rows fit one tile
//   RADIX         the radix of the look-back
//   REVERSE       whether the scan starts from the last row
//   EXCLUSIVE     whether a row's result leaves out its own item
template <class Policy> struct ScanShape : Policy {
  static constexpr bool IS_WIDE = Policy::ACROSS > 0;
  static constexpr int ACROSS = IS_WIDE ? Policy::ACROSS : 1;
  static constexpr int TILE = Policy::THREADS / ACROSS * Policy::RUN * Policy::RUNS * Policy::STAGES;
};

template <class Base, class Source, class Results, class Heads, class Policy> struct Scan {
  using Shape = ScanShape<Policy>;
  static constexpr int THREADS = Shape::THREADS, RUN = Shape::RUN, RUNS = Shape::RUNS, STAGES = Shape::STAGES;
  static constexpr int LANES = Shape::LANES, ACROSS = Shape::ACROSS, TILE = Shape::TILE, STATES = Shape::TILE_STATES;
  static constexpr bool IS_WIDE = Shape::IS_WIDE, REVERSE = Shape::REVERSE, EXCLUSIVE = Shape::EXCLUSIVE;
  // A team is a warp, or the warps across one band. It takes consecutive rows, a run for each of its ranks in turn.
  static constexpr int TEAM = greater(WARP, ACROSS), TEAMS = THREADS / TEAM, RANKS = TEAM / ACROSS;
  // A run lies in memory as PIECES pieces of PIECE consecutive items.
  static constexpr int PIECE = IS_WIDE ? LANES : RUN, PIECES = IS_WIDE ? RUN : 1;
  static constexpr int COLUMNS = ACROSS * LANES, STATE_COLUMNS = STATES ? COLUMNS / STATES : 1;
  // With one row a run, the first pass can go on to the row itself, and need not keep the items.
  static constexpr bool KEEPS_INCLUSIVE = RUN == 1 && !EXCLUSIVE;

  using Op = Choose<REVERSE, Flipped<Base>, Base>;
  using Acc = typename Op::Acc;
  using Result = typename Op::Result;
  using Lanes = Lanewise<Op, LANES>;
  using Accs = typename Lanes::Acc;
  using Published = Lanewise<Op, STATE_COLUMNS>;
  using State = TileState<Published, Shape::RADIX, STATES>;
  using Piece = decltype(Source{}.template run<PIECE>(0).settled());

  struct Params {
    Source source;
    Results results;
    Heads heads;
    i64 rows, width, tiles;
    Divisor bands;
    u64* counter;  // null if no tile needs another's total
    u64* tile_states;
    i64 has_start;
    Argument<Acc> start;
    Argument<Result> first;    // of a head, in an exclusive scan
    Argument<Result> outside;  // of a row in no segment
  };

  static WF_INLINE void plan(const Params& p) { p.heads.template plan<Shape>(p.tiles); }

  // The aggregate of consecutive rows, for all columns of a band.
  struct BandAggregate {
    Acc accs[COLUMNS];
    bool has_head;

    template <class Columns> WF_INLINE Aggregate<Columns> part(u32 index) const {
      constexpr int N = sizeof(typename Columns::Acc) / sizeof(Acc);
      return {Columns::Acc::from([&](int j) { return accs[index * N + j]; }), Heads::HAS_HEADS && has_head};
    }

    template <class Columns> WF_INLINE void set_part(u32 index, const Aggregate<Columns>& tail) {
      constexpr int N = sizeof(typename Columns::Acc) / sizeof(Acc);
      WF_UNROLL for (int j = 0; j < N; j++) accs[index * N + j] = tail.acc.lanes[j];
      if (index == 0) has_head = tail.has_head;
    }
  };

  // What a thread keeps of one stage between the passes.
  struct Stage {
    Piece runs[RUNS][PIECES];
    Accs before[RUNS];  // the prefix of each run, within the team
    u32 open;           // a bit for each run: whether that prefix holds no head
  };

  // The stages before the last wait in shared memory.
  struct Parked {
    Piece runs[RUN > 1 ? RUNS * PIECES : 1][RUN > 1 ? THREADS : 1];
    Accs before[RUNS][THREADS];
    u32 open[Heads::HAS_HEADS ? THREADS : 1];

    template <class Move> WF_INLINE void exchange(Stage& stage, Move move) {
      if constexpr (RUN > 1) {
        WF_UNROLL for (int k = 0; k < RUNS * PIECES; k++)
            move(stage.runs[k / PIECES][k % PIECES], runs[k][threadIdx.x]);
      }
      WF_UNROLL for (int r = 0; r < RUNS; r++) move(stage.before[r], before[r][threadIdx.x]);
      if constexpr (Heads::HAS_HEADS) move(stage.open, open[threadIdx.x]);
    }
  };

  struct Shared {
    Choose<(STAGES > 1), Parked, char> parked[greater(STAGES - 1, 1)];
    BandAggregate teams[TEAMS];
    BandAggregate levels[STATES ? State::LEVELS : 1];
    HeadFlags<Heads::HAS_HEADS ? TILE : 1> flags;
    Ticket ticket;
  };

  // The tile and band of a block's number. Tiles count from row 0 either way, so that their loads are aligned.
  struct Place {
    u32 step, tile, band;

    WF_INLINE Place(const Params& p, u32 number) {
      step = IS_WIDE ? p.bands.quotient(number) : number;
      band = IS_WIDE ? number - step * u32(p.bands.value) : 0;
      tile = REVERSE ? u32(p.tiles) - 1 - step : step;
    }
  };

  // One thread's rows. `j` counts the rows of run `r` in the order of the scan.
  struct Share {
    u32 place;  // of its first row, within the tile, in the order of the scan
    int left;   // rows from that one to the array's end
    i64 first, width;

    WF_INLINE Share(const Params& p, Place at, int stage) {
      place = ((threadIdx.x / TEAM * STAGES + stage) * RUNS * RANKS + threadIdx.x % TEAM / ACROSS) * RUN;
      i64 start = i64(at.tile) * TILE, column = (i64(at.band) * ACROSS + threadIdx.x % ACROSS) * LANES;
      width = IS_WIDE ? p.width : 1;
      left = (IS_WIDE && column >= width ? 0 : int(lesser<i64>(p.rows - start, TILE))) - row(0, 0);
      first = (start + row(0, 0)) * width + (IS_WIDE ? column : 0);
    }

    static WF_INLINE int apart(int r, int j) { return (REVERSE ? -1 : 1) * (r * RANKS * RUN + j); }
    WF_INLINE int row(int r, int j) const { return (REVERSE ? TILE - 1 - place : place) + apart(r, j); }
    WF_INLINE i64 index(int r, int j) const { return first + apart(r, j) * width; }
    WF_INLINE bool has(int r, int j) const { return apart(r, j) < left; }

    // The row that comes first in memory of a piece, and how many of the piece's items exist.
    static WF_INLINE int lead(int piece) { return IS_WIDE ? piece : REVERSE ? RUN - 1 : 0; }
    WF_INLINE int count(int r, int piece) const { return IS_WIDE ? has(r, piece) * PIECE : left - apart(r, lead(0)); }

    WF_INLINE u32 heads(const Shared& shared, int r) const {
      if constexpr (Heads::HAS_HEADS) return shared.flags.template at<RUN>(place + r * RANKS * RUN);
      else return 0;
    }
  };

  // Where in a piece a row's lane lies.
  static WF_INLINE int slot(int j, int lane) { return IS_WIDE ? lane : REVERSE ? RUN - 1 - j : j; }

  static WF_INLINE Accs lift(const Share& share, const Piece (&run)[PIECES], int r, int j) {
    // In a forward scan, rows past the end come last, and change no result.
    if ((REVERSE || !Op::TAKES_PADDING) && !share.has(r, j)) return Lanes::identity();
    return Accs::from([&](int lane) { return Op::lift(run[j % PIECES][slot(j, lane)], 0); });
  }

  // Adds row `j` of a run to `acc`. A running product is normalised every LOOSE_ITEMS rows, and last if IS_KEPT.
  template <bool IS_KEPT> static WF_INLINE Accs follow(Accs acc, Accs row, int j) {
    if constexpr (Op::LOOSE_ITEMS > 0) {
      if (j == RUN - 1 ? !IS_KEPT : (j + 1) % Op::LOOSE_ITEMS)
        return Accs::from([&](int lane) { return Op::combine_loosely(acc.lanes[lane], row.lanes[lane]); });
    }
    return Lanes::combine(acc, row);
  }

  // `meanwhile` runs while the loads are in flight.
  template <class Work>
  static WF_INLINE void load_stage(const Params& p, const Share& share, Place at, Stage& stage, Work meanwhile) {
    decltype(p.source.template run<PIECE>(0)) loaded[RUNS * PIECES] = {};
    WF_UNROLL for (int k = 0; k < RUNS * PIECES; k++) {
      int r = k / PIECES, piece = k % PIECES;
      if (share.count(r, piece) >= PIECE) loaded[k] = p.source.template run<PIECE>(share.index(r, share.lead(piece)));
    }
    meanwhile();
    WF_UNROLL for (int k = 0; k < RUNS * PIECES; k++) stage.runs[k / PIECES][k % PIECES] = loaded[k].settled();
    if (!IS_WIDE && RUN > 1 && p.rows % RUN && at.tile == p.tiles - 1) {
      Piece last = p.source.template short_run<PIECE>(p.rows / RUN * RUN, p.rows % RUN);
      WF_UNROLL for (int r = 0; r < RUNS; r++) {
        if (share.count(r, 0) < PIECE) stage.runs[r][0] = last;
      }
    }
  }

  // The first pass over a stage. It extends the team's aggregate.
  static WF_INLINE void scan_team(const Share& share, const Shared& shared, Stage& stage, Aggregate<Lanes>& team) {
    auto& [runs, before, open] = stage;
    open = 0;
    WF_UNROLL for (int r = 0; r < RUNS; r++) {
      u32 heads = share.heads(shared, r);
      Aggregate<Lanes> own = {lift(share, runs[r], r, 0), bool(heads & 1)};
      WF_UNROLL for (int j = 1; j < RUN; j++) {
        Accs row = lift(share, runs[r], r, j);
        own = heads >> j & 1 ? Aggregate<Lanes>{row, true}
                             : Aggregate<Lanes>{follow<true>(own.acc, row, j), own.has_head};
      }

      Aggregate<Lanes> earlier = KEEPS_INCLUSIVE ? own : Aggregate<Lanes>::none(), all = own;
      if constexpr (RANKS > 1) {
        LaneMask lanes = Heads::HAS_HEADS ? ballot(heads) : 0;
        Accs inclusive = warp_segmented_scan<Lanes, ACROSS>(own.acc, lanes);
        all = {shuffle(inclusive, WARP - ACROSS + lane_id() % ACROSS), lanes != 0};
        if constexpr (!KEEPS_INCLUSIVE) inclusive = shuffle_up(inclusive, ACROSS);
        if (KEEPS_INCLUSIVE || lane_id() >= ACROSS) earlier.acc = inclusive;
        earlier.has_head |= (lanes & lanes_below() >> lane_id() % ACROSS) != 0;
      }
      earlier = team.then(earlier), team = team.then(all);
      before[r] = earlier.acc, open |= u32(!earlier.has_head) << r;
    }
  }

  // Publishes the tile's aggregates, and leaves its prefix in `shared.levels`. A warp takes a level of a tile state.
  static WF_INLINE void look_back(const Params& p, Shared& shared, Place at) {
    using Entry = Aggregate<Published>;
    auto state = [&](u32 index) { return State(p.tile_states, at.band, index, p.tiles, at.step, shared.ticket.epoch); };
    auto aggregate = [&](u32 index) {
      return (lane_id() < TEAMS ? shared.teams[lane_id()].template part<Published>(index) : Entry::none())
          .across_warp();
    };
    bool starts_afresh = Heads::HAS_HEADS && shared.flags.words[0] & 1;
    WF_NO_UNROLL for (u32 task = warp_id(); task < State::LEVELS * STATES; task += THREADS / WARP) {
      u32 level = task / STATES, index = task % STATES;
      Entry total = Entry::none();
      if (level == 0) total = aggregate(index);
      if (level == 0 && lane_id() == 0) state(index).publish(0, total);
      Entry earlier = starts_afresh ? Entry::none() : state(index).look_back(level);
      if (lane_id() == 0) shared.levels[level].set_part(index, earlier);
      if (level == 0 && lane_id() == 0) state(index).publish(1, earlier.then(total));
    }
    __syncthreads();
    if (at.step % (Shape::RADIX * Shape::RADIX) != Shape::RADIX * Shape::RADIX - 1) return;
    WF_NO_UNROLL for (u32 index = warp_id(); index < STATES; index += THREADS / WARP) {
      Entry total = aggregate(index);
      WF_NO_UNROLL for (auto& level : shared.levels) total = level.template part<Published>(index).then(total);
      if (lane_id() == 0) state(index).publish(2, total);
    }
  }

  // The second pass over a stage. `carry` is the team's prefix, from `start` on.
  static WF_INLINE void write_results(const Params& p, const Share& share, const Shared& shared, Stage& stage,
                                      Accs start, Accs carry) {
    auto& [runs, before, open] = stage;
    WF_UNROLL for (int r = 0; r < RUNS; r++) {
      u32 heads = share.heads(shared, r);
      Accs acc = Lanes::combine(!Heads::HAS_HEADS || open >> r & 1 ? carry : start, before[r]);
      Result results[PIECES][PIECE];
      WF_UNROLL for (int j = 0; j < RUN; j++) {
        if (RUN > 1 && j < PIECES) runs[r][j].repack();
        Accs earlier = acc;
        if (EXCLUSIVE ? j < RUN - 1 : RUN > 1)
          acc = follow<false>(heads >> j & 1 ? start : acc, lift(share, runs[r], r, j), j);
        WF_UNROLL for (int lane = 0; lane < LANES; lane++) {
          Result result = Op::finish((EXCLUSIVE ? earlier : acc).lanes[lane]);
          results[j % PIECES][slot(j, lane)] = EXCLUSIVE && heads >> j & 1 ? p.first.get() : result;
        }
      }
      WF_UNROLL for (int piece = 0; piece < PIECES; piece++) {
        p.results.set_run(share.index(r, share.lead(piece)), results[piece], share.count(r, piece));
      }
    }
  }

  // Writes over the results of a thread's rows that lie outside begin..end of the tile.
  static WF_INLINE void overwrite(const Params& p, Place at, int begin, int end, Result result) {
    Share share(p, at, 0);
    WF_NO_UNROLL for (int item = 0; item < STAGES * RUNS * RUN * LANES; item++) {
      int r = item / (RUN * LANES), j = item / LANES % RUN;
      bool is_outside = share.row(r, j) < begin || share.row(r, j) >= end;
      if (is_outside && share.has(r, j)) p.results.set(share.index(r, j) + item % LANES, result);
    }
  }

  // Loads and scans each stage, and extends the aggregate of the thread's `team`. The last stage stays in `stage`.
  static WF_INLINE void first_pass(const Params& p, Shared& shared, Place at, Stage& stage, Aggregate<Lanes>& team) {
    WF_NO_UNROLL for (int index = 0;; index++) {
      Share share(p, at, index);
      load_stage(p, share, at, stage, [&] {
        if constexpr (Heads::HAS_HEADS) {
          if (index > 0) return;
          p.heads.template mark<Shape>(at.step, at.tile, shared.flags);
          __syncthreads();
        }
      });
      scan_team(share, shared, stage, team);
      if (index == STAGES - 1) break;
      if constexpr (STAGES > 1) shared.parked[index].exchange(stage, [](auto& held, auto& slot) { slot = held; });
    }
  }

  // Stores the results of each stage, the last one first.
  static WF_INLINE void second_pass(const Params& p, Shared& shared, Place at, Stage& stage, Accs start, Accs carry) {
    WF_NO_UNROLL for (int index = STAGES - 1;; index--) {
      write_results(p, Share(p, at, index), shared, stage, start, carry);
      if (index == 0) break;
      if constexpr (STAGES > 1) shared.parked[index - 1].exchange(stage, [](auto& held, auto& slot) { held = slot; });
    }
  }

  static WF_INLINE void scan(const Params& p) {
    WF_SHARED(Shared, shared);
    bool is_chained = STATES && p.counter;
    await_previous_kernel();
    if (is_chained) shared.ticket.draw(p.counter);
    Place at(p, is_chained ? shared.ticket.number : blockIdx.x);

    Stage stage;
    Aggregate<Lanes> own = Aggregate<Lanes>::none();
    first_pass(p, shared, at, stage, own);
    u32 team = threadIdx.x / TEAM, column = threadIdx.x % ACROSS;
    if (threadIdx.x % TEAM < ACROSS) shared.teams[team].set_part(column, own);
    __syncthreads();

    // The team's prefix is that of the tile, from the look-back, and then the aggregates of the earlier teams.
    Aggregate<Lanes> tiles = Aggregate<Lanes>::none();
    if constexpr (STATES > 0) {
      if (is_chained) {
        look_back(p, shared, at);
        WF_UNROLL for (auto& level : shared.levels) tiles = level.template part<Lanes>(column).then(tiles);
      }
    }
    Aggregate<Lanes> teams = Aggregate<Lanes>::none();
    WF_NO_UNROLL for (u32 earlier = 0; earlier < team; earlier++) {
      teams = teams.then(shared.teams[earlier].template part<Lanes>(column));
    }
    Accs start = Accs::from([&](int) { return p.has_start ? p.start.get() : Op::identity(); });

    second_pass(p, shared, at, stage, start, Lanes::combine(start, tiles.then(teams).acc));

    // Rows in no segment, and the first row of an exclusive scan, have results of their own.
    if constexpr (Heads::HAS_GAPS) {
      int begin = shared.flags.begin, end = shared.flags.end;
      if (begin > 0 || end < TILE) overwrite(p, at, begin, end, p.outside.get());
    } else if constexpr (EXCLUSIVE && !Heads::HAS_HEADS) {
      if (at.step == 0) overwrite(p, at, !REVERSE, REVERSE ? (p.rows - 1) % TILE : TILE, p.first.get());
    }
  }
};

}  // namespace wf
