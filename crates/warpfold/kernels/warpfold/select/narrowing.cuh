// The state of a search for the keys of some ranks: a range of keys that holds them, which each step narrows.
//
//   FILTER     counts the keys before a range that a sample suggests, and holds those within it (Floyd and Rivest,
//              "Expected Time Bounds for Selection", 1975). If the sample has misled, the range becomes everything.
//   NARROW     counts the range's keys in even cells, and keeps the cell that holds the ranks (Alabi, Blanchard, Gordon
//              and Steinbach, "Fast k-selection Algorithms for Graphics Processing Units", 2012)
//   COLLECT    lists the few keys that are left, which are then ranked. For the top k, the earlier ones are among them.
//   STRADDLE   is for two ranks in different cells: one is the last key before `low`, and the other the first from it
//
//   rank 6 of [8 1 5 9 3 7 2 6]    filter 5..9: 3 before, [8 5 9 7 6]    cells 5..6 7..8 9: [2 2 1]    collect [8 7]: 8
//
// Steps read the held keys if there are such, and else the items again. Only the time depends on the sample.
#pragma once
#include "warpfold/select/job.cuh"

namespace wf {

enum Step : u32 { FILTER, NARROW, COLLECT, STRADDLE, SETTLED, DONE };

template <class Count> struct Tally {
  Count below, inside, nans;

  WF_INLINE Tally operator+(Tally other) const {
    return {below + other.below, inside + other.inside, nans + other.nans};
  }
};

// A cell that holds a rank, the keys before it, and its own.
template <class Count> struct FoundCell {
  Count cell, below, inside;
};

template <class Job> struct Narrowing {
  using Key = typename Job::Key;
  using Count = typename Job::Count;

  Key low, high;
  typename Job::Ranks ranks;
  Count below, inside, held;
  Step step;
  bool is_measured, is_held;

  static WF_INLINE Narrowing from_guess(Key low, Key high) { return {low, high, {}, 0, 0, 0, FILTER, false, false}; }

  // The keys that a filter or a collection keeps start here.
  WF_INLINE Key floor() const { return Job::IS_TOP ? Key(0) : low; }
  WF_INLINE Count kept() const { return Job::IS_TOP ? below + inside : inside; }
  // Equal keys need only be counted.
  WF_INLINE bool is_one_key() const { return !Job::IS_PLACED && low == high; }

  // There is room to hold `capacity` keys, and to rank `finalists`.
  WF_INLINE void choose(Count capacity, Count finalists) {
    if (!ranks.exist || is_one_key()) step = SETTLED;
    else if (kept() <= finalists || low == high) step = COLLECT;
    else step = !is_held && kept() <= capacity ? FILTER : NARROW;
  }

  WF_INLINE void after_filter(const Job& job, Count length, Tally<Count> tally, Count capacity, Count finalists) {
    if (is_measured) {
      is_held = true;
    } else {
      ranks = job.ranks(length, tally.nans, job.q), below = tally.below, inside = tally.inside, is_measured = true;
      is_held = inside <= capacity;
      if (ranks.lower < below || ranks.upper >= below + inside) {
        low = Key(0), high = Job::last_key(), below = 0, inside = length, is_held = false;
      }
    }
    held = lesser(tally.inside, capacity);
    choose(capacity, finalists);
  }

  // The keys of a cell, as a power of two.
  template <int CELLS> WF_INLINE int cell_bits() const {
    return greater(highest_bit(high - low) + 1 - highest_bit(u32(CELLS)), 0);
  }

  WF_INLINE void take_cells(int bits, FoundCell<Count> lower, FoundCell<Count> upper) {
    Key last = (Key(upper.cell) << bits) + ((Key(1) << bits) - Key(1));
    high = low + lesser(high - low, last), low = low + (Key(lower.cell) << bits);
    below = lower.below, inside = upper.below + upper.inside - lower.below;
  }

  WF_INLINE void after_narrow(int bits, const FoundCell<Count> (&found)[2], Count capacity, Count finalists) {
    Key boundary = low + (Key(found[1].cell) << bits);
    take_cells(bits, found[0], found[1]);
    choose(capacity, finalists);
    if (!Job::IS_TOP && found[0].cell != found[1].cell && step != COLLECT) step = STRADDLE, low = boundary;
  }
};

}  // namespace wf
