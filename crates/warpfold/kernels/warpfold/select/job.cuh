// What every kernel of a selection shares: where a segment's items lie, their keys, which ranks are wanted, and how the
// results are written. `select/job.rs` holds the same rules for the CPU.
//
// A key is an item's code (`sort/coding.cuh`). Where positions are wanted, the item's position follows as its low bits,
// so no two keys are equal, and ties go to the first:
//
//   items [4 9 4]    keys [(4, 0) (9, 1) (4, 2)]    rank 1 is (4, 2)
#pragma once
#include "warpfold/sort/coding.cuh"
#include "warpfold/source/arrays.cuh"

namespace wf {

// An unsigned number of 128 bits.
struct alignas(16) Wide {
  u64 low, high;

  Wide() = default;
  WF_INLINE Wide(u64 low, u64 high = 0) : low(low), high(high) {}
  WF_INLINE explicit operator u64() const { return low; }

  WF_INLINE bool operator==(Wide other) const { return (low == other.low) & (high == other.high); }
  WF_INLINE bool operator<(Wide other) const {
    return (high < other.high) | ((high == other.high) & (low < other.low));
  }
  WF_INLINE Wide operator+(Wide other) const { return {low + other.low, high + other.high + (low + other.low < low)}; }
  WF_INLINE Wide operator-(Wide other) const { return {low - other.low, high - other.high - (low < other.low)}; }
  WF_INLINE Wide operator<<(int bits) const {
    return bits < 64 ? Wide(low << bits, high << bits | low >> 1 >> (63 - bits)) : Wide(0, low << (bits - 64));
  }
  WF_INLINE Wide operator>>(int bits) const {
    return bits < 64 ? Wide(low >> bits | high << 1 << (63 - bits), high >> bits) : Wide(high >> (bits - 64));
  }
};

WF_INLINE int highest_bit(Wide bits) { return bits.high ? 64 + highest_bit(bits.high) : highest_bit(bits.low); }

// One of COUNT values in registers, a power of two, by a tree of selections.
template <int COUNT, class T> WF_INLINE T pick(const T* values, u32 index) {
  if constexpr (COUNT == 1) {
    return values[0];
  } else {
    T low = pick<COUNT / 2>(values, index), high = pick<COUNT / 2>(values + COUNT / 2, index);
    return index & COUNT / 2 ? high : low;
  }
}

// NEIGHBOURS are the two items between which a quantile lies, with the share of each.
enum Goal { TOP, QUANTILE, NEIGHBOURS };
enum QuantileMethod { LINEAR, LOWER, HIGHER, MIDPOINT, NEAREST };

// A Count holds the number of the items and that of the segments. Policy:
//   GOAL, KIND   a Goal, and the items' KeyKind
//   IS_RAGGED    whether segments have begins and ends, and are not rows
//   LENGTH       the length of a row, if it is short enough to be a constant; else 0
//   IS_STAGED    whether the top k are written as keys, in any order, for the host to sort
//   KEEPS_TYPE   whether a quantile is always one of the items
template <class T, class Count_, class Begins, class Ends, class Values, class Indices, class Policy> struct SelectJob {
  static constexpr bool IS_TOP = Policy::GOAL == TOP, IS_PLACED = Policy::GOAL != QUANTILE;
  static constexpr bool IS_RAGGED = Policy::IS_RAGGED, IS_STAGED = Policy::IS_STAGED;
  static constexpr bool COUNTS_NANS = !IS_TOP && Policy::KIND == FLOAT_KEY;
  using Count = Count_;
  using Bits = Choose<sizeof(T) <= 2, Choose<sizeof(T) == 1, u8, u16>, Choose<sizeof(T) == 4, u32, u64>>;
  using Coder = Coding<Bits, Policy::KIND, IS_PLACED>;
  using Code = typename Coder::Code;
  using Key = Choose<IS_PLACED, Choose<sizeof(Code) + sizeof(Count) == 8, u64, Wide>, Code>;
  static constexpr int PLACE_BITS = IS_PLACED ? 8 * sizeof(Count) : 0;

  const Bits* items;
  Coder code;
  u64 last_number;  // the greatest code that is no NaN's
  i64 count, segments, length;
  Begins begins;
  Ends ends;
  Values values;
  Indices indices;
  // Absolute positions are looked up in any order, whose numbers have so many bytes.
  i64 is_absolute, order_bytes;
  const void* order;
  i64 k;
  u64 empty;
  Key* staged;
  f64 q;
  i64 method, skips_nan, first_result;

  struct Segment {
    Count index, begin, length;
  };

  // Bad bounds are clamped.
  WF_INLINE Segment segment(Count index) const {
    if constexpr (IS_RAGGED) {
      u64 end = lesser<u64>(load(ends.address(index)), count), begin = lesser<u64>(load(begins.address(index)), end);
      return {index, Count(begin), Count(end - begin)};
    } else {
      Count each = Policy::LENGTH ? Policy::LENGTH : length;
      return {index, index * each, each};
    }
  }

  static WF_INLINE Key key(Code code, Count at) { return IS_PLACED ? (Key(code) << PLACE_BITS) + Key(at) : Key(code); }
  static WF_INLINE Code code_of(Key key) { return Code(u64(key >> PLACE_BITS)); }
  static WF_INLINE Key last_key(Code code = Coder::ALL) { return key(code, ~Count(0)); }
  WF_INLINE bool is_nan(Code own) const { return COUNTS_NANS && own > Code(last_number); }

  // Tells in a few instructions most of the items whose codes are outside first..last. It doubts every NaN.
  struct Sieve {
    static constexpr bool IS_REAL = Policy::KIND == FLOAT_KEY && sizeof(Bits) >= 4;
    using Value = Choose<IS_REAL, Choose<sizeof(Bits) == 4, f32, f64>, Code>;
    const SelectJob& job;
    Value first, last;

    WF_INLINE Value value(Bits bits) const {
      if constexpr (IS_REAL) return IS_TOP ? job.code.template value<Value>(bits) : bit_cast<Value>(bits);
      else return job.code(bits);
    }

    WF_INLINE Sieve(const SelectJob& job, Code low, Code high) : job(job), first(low), last(high) {
      if constexpr (IS_REAL) first = value(job.code.key_of(low)), last = value(job.code.key_of(high));
    }

    WF_INLINE bool is_before(Bits bits) const { return !IS_TOP && value(bits) < first; }
    WF_INLINE bool is_after(Bits bits) const { return value(bits) > last && (IS_REAL || !job.is_nan(job.code(bits))); }
  };

  // The ranks of the keys that decide the results, which are equal or neighbours, and the upper one's share.
  struct Ranks {
    Count lower, upper;
    f64 share;
    bool exist;
  };

  WF_INLINE Ranks ranks(Count length, Count nans, f64 of) const {
    if constexpr (IS_TOP) {
      Count last = lesser<u64>(k, length) - 1;
      return {last, last, 0, length > 0};
    } else {
      if (length == nans || (nans && !skips_nan)) return {};
      f64 position = of * f64(length - nans - 1);
      Count lower = position;
      f64 share = position - f64(lower);
      bool is_nearer_up = share > 0.5 || (share == 0.5 && lower % 2);
      if (share == 0 || method == LOWER || (method == NEAREST && !is_nearer_up)) return {lower, lower, 0, true};
      if (method == HIGHER || method == NEAREST) return {lower + 1, lower + 1, 0, true};
      return {lower, lower + 1, method == MIDPOINT ? 0.5 : share, true};
    }
  }

  WF_INLINE i64 position(Segment segment, Key key) const {
    i64 at = Count(u64(key)), absolute = segment.begin + at;
    if (!IS_RAGGED || !order_bytes) return is_absolute ? absolute : at;
    return order_bytes == 4 ? load((const u32*)order + absolute) : load((const u64*)order + absolute);
  }

  // Writes one of the top k, whose key counts only if the segment has so many items.
  WF_INLINE void write_top(Segment segment, i64 place, Key key) const {
    bool exists = place < segment.length;
    // Keys are spoilt only if the items change during the call.
    if (exists && Count(u64(key)) >= segment.length) key = Key(0);
    Bits value = exists ? Bits(code.key_of(code_of(key))) : Bits(empty);
    // Items that tie may differ in their bits.
    bool is_shared = Policy::KIND == FLOAT_KEY && (code_of(key) == Coder::ALL || code_of(key) == code(0));
    if (exists && (is_shared || Policy::KIND == BOOL_KEY)) value = load(items + segment.begin + Count(u64(key)));
    store_result(values.address(segment.index * k + place), value);
    store_result(indices.address(segment.index * k + place), exists ? position(segment, key) : -1);
  }

  WF_INLINE void put_top(Segment segment, i64 place, Key key) const {
    if constexpr (IS_STAGED) store(staged + segment.index * k + place, key);
    else write_top(segment, place, key);
  }

  // Some threads write the places from `first` on that a short segment leaves. Staged keys start as padding.
  WF_INLINE void pad_top(Segment segment, i64 first, int threads) const {
    if constexpr (IS_RAGGED && !IS_STAGED) {
      WF_NO_UNROLL for (i64 place = first; place < k; place += threads) write_top(segment, place, Key(0));
    }
  }

  // NumPy's formulas, but for a sum or a difference that is not finite.
  WF_INLINE f64 between(f64 lower, f64 upper, f64 share) const {
    f64 apart = upper - lower;
    if (lower == upper) return lower;
    if (f64 sum = lower + upper; method == MIDPOINT && sum - sum == 0) return sum * 0.5;
    if (method == MIDPOINT || apart - apart != 0) return lower * (1 - share) + upper * share;
    return share < 0.5 ? lower + apart * share : upper - apart * (1 - share);
  }

  WF_INLINE void write_quantile(Segment segment, i64 at, Ranks ranks, Key lower, Key upper) const {
    using Result = typename Values::Stored;
    if constexpr (IS_PLACED) {
      auto found = [&](Key key) {
        return ranks.exist && Count(u64(key)) < segment.length ? position(segment, key) : -1;
      };
      store_result(indices.address(2 * at), found(lower)), store_result(values.address(2 * at), 1 - ranks.share);
      store_result(indices.address(2 * at + 1), found(upper)), store_result(values.address(2 * at + 1), ranks.share);
    } else {
      auto item = [&](Key key) {
        return bit_cast<T>(Bits(code.key_of(Policy::KIND == BOOL_KEY ? lesser(key, Key(1)) : key)));
      };
      Result result = is_exact<Result> ? Result{} : cast<Result>(bit_cast<f64>(u64(0x7ff8) << 48));
      if (ranks.exist) {
        if constexpr (Policy::KEEPS_TYPE) result = item(lower);
        else result = cast<Result>(between(cast<f64>(item(lower)), cast<f64>(item(upper)), ranks.share));
      }
      store_result(values.address(at), result);
    }
  }

  WF_INLINE void put_quantile(Segment segment, Ranks ranks, Key lower, Key upper) const {
    write_quantile(segment, first_result + segment.index, ranks, lower, upper);
  }
};

}  // namespace wf
