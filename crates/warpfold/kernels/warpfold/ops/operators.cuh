// The built-in operators, and the defaults that any operator inherits.
//
// An operator is a monoid with a way in and a way out, as a struct of static members:
//   Item, Acc, Result      its types
//   COMMUTES               whether operands may be swapped
//   identity()             the accumulator of no items
//   lift(item, position)   the accumulator of one item; positions are local to a tile
//   combine(left, right)   the accumulator of both; it must be associative
//   finish(acc)            the result
//   summarised(summary)    if it has one: the accumulator of the items that have a `Summary` (`by_id/summary.cuh`)
//
// An argmax lifts [3, 7] to (3, at 0) and (7, at 1), combines those to (7, at 1), and finishes as 1.
#pragma once
#include "warpfold/numbers.cuh"
#include "warpfold/ops/scaled.cuh"
#include "warpfold/platform_halves.cuh"
#include "warpfold/source/runs.cuh"

namespace wf {

// No tile holds more items than this, so a `Local` operator may count on it.
constexpr int MAX_TILE = 1 << 15;

template <class Op> struct Operator {
  // The operator used within a tile. One may name a cheaper one here, and `widen` its accumulators.
  using Local = Op;
  template <class Acc> static WF_INLINE Acc widen(Acc acc) { return acc; }

  // Whether `finish_locally` gives the result of a tile's accumulator, at less cost than by way of a full one.
  static constexpr bool FINISHES_LOCALLY = false;

  // Whether it commutes, uses no positions, and takes far longer to combine two accumulators than to fold an item more.
  static constexpr bool FOLDS_LONG_RUNS = false;

  // Whether items of zero change nothing, and so may stand for those of a run that are to be left out.
  static constexpr bool IGNORES_ZEROS = false;

  // Whether a scan may apply the operator to the padding of a partial tile. Users' operators see only real items.
  static constexpr bool TAKES_PADDING = false;

  // Whether `of_sums` makes an accumulator from the sums of items' distances from one of them, and of their squares.
  static constexpr bool COMES_FROM_SUMS = false;

  // If not 0, `combine_loosely` adds an item at less cost than `combine`, up to so many times in a row.
  static constexpr int LOOSE_ITEMS = 0;

  // Whether the operator skips an item.
  template <class Item> static WF_INLINE bool is_absent(Item) { return false; }

  // Adds `by` to any position that `acc` holds.
  template <class Acc> static WF_INLINE Acc shift(Acc acc, i64 /*by*/) { return acc; }

  // Replaces any position that `acc` holds with what `to` makes of it.
  template <class Acc, class To> static WF_INLINE Acc relocate(Acc acc, To /*to*/) { return acc; }

  // Multiplies the position, if any, in an accumulator that holds at least one item.
  template <class Acc> static WF_INLINE Acc stretch(Acc acc, i64 /*scale*/) { return acc; }

  // Adds a later item to an accumulator that holds at least one.
  template <class Acc, class Item> static WF_INLINE Acc append(Acc acc, Item item, u32 position) {
    return Op::combine(acc, Op::lift(item, position));
  }

  // Adds a later item to any accumulator.
  template <class Acc, class Item> static WF_INLINE Acc extend(Acc acc, Item item, u32 position) {
    return Op::combine(acc, Op::lift(item, position));
  }

  // The result of a segment, given what an empty one gets. An operator that skips items may have seen none.
  template <class Acc, class Result> static WF_INLINE Result unless_emptied(Acc, Result result, Result /*empty*/) {
    return result;
  }

  template <class Run> static WF_INLINE auto fold(const Run& run, u32 position) {
    auto acc = Op::lift(run[0], position);
    WF_UNROLL for (int j = 1; j < Run::SIZE; j++) acc = Op::append(acc, run[j], position + j);
    return acc;
  }
};

// A tile's accumulator as a full one, whose positions count from `origin` items before the tile.
template <class Op> WF_INLINE typename Op::Acc promote(typename Op::Local::Acc local, i64 origin) {
  return Op::shift(Op::widen(local), origin);
}

// Folds loaded runs from anywhere, up to 16 items at a time, for an operator that FOLDS_LONG_RUNS.
template <class Op, class Run, int RUNS> WF_INLINE typename Op::Acc fold_together(const Run (&runs)[RUNS]) {
  constexpr int EACH = lesser(RUNS, greater(16 / Run::SIZE, 1));
  typename Op::Acc acc;
  WF_UNROLL for (int first = 0; first < RUNS; first += EACH) {
    decltype(runs[0].settled()) ready[EACH];
    WF_UNROLL for (int r = 0; r < EACH; r++) ready[r] = runs[first + r].settled();
    auto item_at = [&](int j) { return ready[j / Run::SIZE][j % Run::SIZE]; };
    auto own = Op::fold(Held<typename Op::Item, EACH * Run::SIZE>::from(item_at), 0);
    acc = first ? Op::combine(acc, own) : own;
  }
  return acc;
}

// Whether a run is whole words of narrow items, which can be folded a word at a time.
template <class T, class Run> constexpr bool is_in_words =
    sizeof(T) < 4 && is_same<Run, Packed<T, Run::SIZE>> && Run::SIZE * sizeof(T) % 4 == 0;

// Sets the top bit of each byte that is not 0: the carry out of its low seven bits says that one of them is set.
WF_INLINE u32 set_bytes(u32 word) { return ((word & 0x7f7f7f7f) + 0x7f7f7f7f) | word; }

// Whether ALL bytes of a run are set, or else any.
template <bool ALL, class Run> WF_INLINE bool test_bytes(const Run& run) {
  u32 bits = ALL ? 0x80808080 : 0;
  WF_UNROLL for (u32 word : run.words) bits = ALL ? bits & set_bytes(word) : bits | word;
  return ALL ? bits == 0x80808080 : bits != 0;
}

// Gives accumulators as results, so that the chunks of a larger job can be joined.
template <class Op> struct Unfinished : Op {
  using Result = typename Op::Acc;
  static constexpr bool FINISHES_LOCALLY = false;
  static WF_INLINE Result finish(Result acc) { return acc; }
};

// The operator of a scan that walks backwards, and so meets its operands last first.
template <class Op> struct Flipped : Op {
  static WF_INLINE auto combine(typename Op::Acc later, typename Op::Acc earlier) {
    return Op::combine(earlier, later);
  }
};

template <class T> using Doubled = Choose<is_complex<T>, c128, f64>;

// Integers add and multiply unsigned, which wraps.
template <class R> using Arithmetic = Choose<is_exact<R>, Choose<sizeof(R) == 8, u64, u32>, Computed<R>>;

template <class T, class R> struct Sum : Operator<Sum<T, R>> {
  using Item = T;
  using Acc = Arithmetic<R>;
  using Result = R;
  static constexpr bool COMMUTES = true, TAKES_PADDING = true;
  static constexpr bool NARROW = is_exact<T> && sizeof(T) <= 2 && sizeof(R) == 8;
  using Local = Choose<NARROW, Sum<T, u32>, Sum>;

  // Only -0.0 leaves every float as it is. A reduction is +0.0 all the same, because the host starts it from that.
  static WF_INLINE Acc identity() { return cast<Acc>(c64{-0.0f, -0.0f}); }
  static WF_INLINE Acc lift(T item, u32) { return cast<Acc>(item); }
  static WF_INLINE Acc combine(Acc left, Acc right) { return left + right; }
  static WF_INLINE R finish(Acc acc) { return cast<R>(acc); }
  template <class All> static WF_INLINE Acc summarised(All all) {
    return is_exact<R> ? Acc(all.wrapped_sum) : Acc(all.sum);
  }

  template <class Part> static WF_INLINE Acc widen(Part part) {
    if constexpr (NARROW && is_signed<T>) return i32(part);
    else return part;
  }

  template <class Run> static WF_INLINE Acc fold(const Run& run, u32 position) {
    if constexpr (sizeof(T) == 1 && is_in_words<T, Run>) {
      u32 total = 0;
      WF_UNROLL for (u32 word : run.words) {
        if (is_same<T, boolean>) word = set_bytes(word) >> 7 & 0x01010101;
        total = add_bytes<is_signed<T>>(total, word);
      }
      return i32(total);
    } else {
      return Operator<Sum>::fold(run, position);
    }
  }
};

// The product of integers.
template <class T, class R> struct Prod : Operator<Prod<T, R>> {
  using Item = T;
  using Acc = Arithmetic<R>;
  using Result = R;
  static constexpr bool COMMUTES = true, TAKES_PADDING = true;

  static WF_INLINE Acc identity() { return cast<Acc>(1); }
  static WF_INLINE Acc lift(T item, u32) { return cast<Acc>(item); }
  static WF_INLINE Acc combine(Acc left, Acc right) { return left * right; }
  static WF_INLINE R finish(Acc acc) { return cast<R>(acc); }
};

// The product of floats. Any group of factors might overflow where the whole does not, so the exponent is kept apart.
// All types multiply in f64: near 1 the roundings of a product are biased, and in f32 they would add up to percents.
template <class T> struct ScaledProd : Operator<ScaledProd<T>> {
  using Item = T;
  using V = Doubled<T>;
  using Acc = Scaled<V>;
  using Result = T;
  static constexpr bool COMMUTES = true, TAKES_PADDING = true;
  // An f64 has the range for the product of four narrower items, so they need not be normalised one by one.
  static constexpr bool IS_NARROW = !is_same<T, V>;
  static constexpr int GROUP = IS_NARROW ? 4 : 1, LOOSE_ITEMS = IS_NARROW ? GROUP : 0;

  static WF_INLINE Acc identity() { return {cast<V>(1), 0}; }
  static WF_INLINE Acc lift(T item, u32) {
    return IS_NARROW ? Acc{cast<V>(item), 0} : Acc::normalised(cast<V>(item), 0);
  }
  static WF_INLINE Acc combine(Acc left, Acc right) {
    return Acc::normalised(left.value * right.value, left.exponent + right.exponent);
  }
  static WF_INLINE Acc combine_loosely(Acc acc, Acc item) { return {acc.value * item.value, acc.exponent}; }
  static WF_INLINE T finish(Acc acc) { return cast<T>(IS_NARROW ? acc.get_narrow() : acc.get()); }

  template <class Run> static WF_INLINE Acc fold(const Run& run, u32) {
    Acc acc = lift(run[0], 0);
    WF_UNROLL for (int j = 1; j < Run::SIZE; j++) {
      if (j % GROUP == 0 || j == Run::SIZE - 1) acc = combine(acc, lift(run[j], 0));
      else acc = combine_loosely(acc, lift(run[j], 0));
    }
    return acc;
  }
};

template <bool MAX, class T> struct Extreme : Operator<Extreme<MAX, T>> {
  using Item = T;
  using Acc = Computed<T>;
  using Result = T;
  // Of complex NaNs, the first wins as it is.
  static constexpr bool COMMUTES = !is_complex<T>, TAKES_PADDING = true;

  static WF_INLINE Acc identity() { return weakest<MAX, T>(); }
  static WF_INLINE Acc lift(T item, u32) { return cast<Acc>(item); }
  static WF_INLINE Acc combine(Acc left, Acc right) {
    if constexpr (is_same<Acc, f32>) return extreme<MAX>(left, right);
    else return beats<MAX>(right, left) ? right : left;
  }
  static WF_INLINE T finish(Acc acc) { return cast<T>(acc); }
  template <class All> static WF_INLINE Acc summarised(All all) { return MAX ? all.greatest : all.least; }

  template <class Run> static WF_INLINE Acc fold(const Run& run, u32 position) {
    if constexpr (is_same<T, boolean> && is_in_words<T, Run>) {
      return test_bytes<!MAX>(run);
    } else if constexpr (is_half<T> && is_in_words<T, Run> && HAS_PAIRED_EXTREMES) {
      u32 pair = run.words[0];
      WF_UNROLL for (int w = 1; w < Run::WORDS; w++) {
        pair = combine_halves<MAX ? Basic::MAX : Basic::MIN, T, 2>(pair, run.words[w]);
      }
      return combine(lift(T{u16(pair)}, 0), lift(T{u16(pair >> 16)}, 0));
    } else {
      return Operator<Extreme>::fold(run, position);
    }
  }
};

template <class Value, class Position> struct alignas(8) Located {
  Value value;
  Position position;
};

template <bool MAX, class T, class Position = u64> struct ArgExtreme : Operator<ArgExtreme<MAX, T, Position>> {
  using Item = T;
  using Value = Computed<T>;
  using Acc = Located<Value, Position>;
  using Result = i64;
  using Local = ArgExtreme<MAX, T, u32>;
  static constexpr bool COMMUTES = true;
  // The identity's position loses every tie, and finishes as -1.
  static constexpr Position NOWHERE = ~Position(0);

  static WF_INLINE Acc identity() { return {weakest<MAX, T>(), NOWHERE}; }
  static WF_INLINE Acc lift(T item, u32 position) { return {cast<Value>(item), position}; }
  static WF_INLINE Acc combine(Acc left, Acc right) {
    bool take =
        beats<MAX>(right.value, left.value) | (!beats<MAX>(left.value, right.value) & (right.position < left.position));
    return {take ? right.value : left.value, take ? right.position : left.position};
  }
  static WF_INLINE i64 finish(Acc acc) { return acc.position; }

  static WF_INLINE Acc widen(Located<Value, u32> part) { return {part.value, Position(i32(part.position))}; }
  static WF_INLINE Acc shift(Acc acc, i64 by) {
    return {acc.value, acc.position == NOWHERE ? NOWHERE : Position(acc.position + by)};
  }
  template <class To> static WF_INLINE Acc relocate(Acc acc, To to) {
    return {acc.value, acc.position == NOWHERE ? NOWHERE : Position(to(acc.position))};
  }
  static WF_INLINE Acc stretch(Acc acc, i64 scale) { return {acc.value, Position(acc.position * scale)}; }
  static WF_INLINE Acc append(Acc acc, T item, u32 position) {
    Value value = cast<Value>(item);
    bool take = beats<MAX>(value, acc.value);
    return {take ? value : acc.value, take ? position : acc.position};
  }

  template <class Run> static WF_INLINE Acc fold(const Run& run, u32 position) {
    if constexpr (is_exact<T> && sizeof(T) <= 2) {
      // A value and its place fit in one key, so an item costs one integer min or max.
      constexpr int FLIP = MAX ? 255 : 0;
      i32 best = i32(cast<Value>(run[0])) * 256 + FLIP;
      WF_UNROLL for (int j = 1; j < Run::SIZE; j++) {
        i32 key = i32(cast<Value>(run[j])) * 256 + (j ^ FLIP);
        best = MAX ? greater(best, key) : lesser(best, key);
      }
      return {Value(best >> 8), position + ((best & 255) ^ FLIP)};
    } else {
      return Operator<ArgExtreme>::fold(run, position);
    }
  }
};

template <bool ALL, class T> struct Logical : Operator<Logical<ALL, T>> {
  using Item = T;
  using Acc = u32;
  using Result = boolean;
  static constexpr bool COMMUTES = true, TAKES_PADDING = true;

  static WF_INLINE Acc identity() { return ALL; }
  static WF_INLINE Acc lift(T item, u32) { return cast<boolean>(item).byte != 0; }
  static WF_INLINE Acc combine(Acc left, Acc right) { return ALL ? left & right : left | right; }
  static WF_INLINE boolean finish(Acc acc) { return {u8(acc)}; }

  template <class Run> static WF_INLINE Acc fold(const Run& run, u32 position) {
    if constexpr (sizeof(T) == 1 && is_in_words<T, Run>) return test_bytes<ALL>(run);
    else return Operator<Logical>::fold(run, position);
  }
};

}  // namespace wf
