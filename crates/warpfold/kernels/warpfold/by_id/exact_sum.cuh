// An exact sum as one long fixed-point number (Kulisch, "Computer Arithmetic and Validity", 2013), in signed limbs of
// 32 bits. Integer atomics add to it in any order with the same result, and it is rounded once, at the end.
//
// A float is an integer times a power of two, so it touches two or three neighbouring limbs. With limbs of 3 digits:
//
//   12.5 + 0.0004    limbs for 10^-6, 10^-3 and 1:    [0 500 12] + [400 0 0] = [400 500 12]
//
// The totals, in global memory, have every limb, each in 64 bits, so that none carries. A block holds only the limbs
// around the typical item, in shared memory, and the thread whose addition wraps one carries into the next.
#pragma once
#include "warpfold/ops/scaled.cuh"

namespace wf {

// An item of type T, or its square, as `whole * 2^(bit + LOWEST)`. `by_id/gpu/summary.rs` counts the limbs in the same
// way.
template <class T, int POWER> struct Term {
  using V = Computed<T>;
  static constexpr bool IS_WIDE = sizeof(V) == 8;
  static constexpr int FRACTION = IS_WIDE ? 52 : 23, TOP_EXPONENT = IS_WIDE ? 2047 : 255;
  static constexpr int LOWEST = is_float<T> ? POWER * (1 - TOP_EXPONENT / 2 - FRACTION) : 0;
  using Whole = Choose<POWER == 1 && !IS_WIDE && !is_same<T, u32>, i32, i64>;
  // The limbs that one term may touch, and those of a sum, the last of which takes only carries.
  static constexpr int PIECES = is_float<T> ? (POWER * (FRACTION + 1) + 63) / 32 : sizeof(Whole) / 4;
  static constexpr int LIMBS = (is_float<T> ? (POWER * (TOP_EXPONENT - 2) + 31) / 32 : 1) + PIECES + 1;

  // How far a term may be shifted and still fit PIECES limbs.
  static constexpr u32 REACH = is_float<T> ? 32 * PIECES - 1 - POWER * (FRACTION + 1) : 0;

  Whole whole;
  u32 bit = 0;
  bool is_finite = true;

  // Taking a float to be normal is quicker. If it is zero or subnormal instead, its `bit` is then out of all reach.
  WF_INLINE Term(V value, bool as_normal = false) {
    if constexpr (is_float<T>) {
      auto bits = bit_cast<Choose<IS_WIDE, i64, i32>>(value);
      u32 exponent = bits >> FRACTION & TOP_EXPONENT, is_normal = as_normal || exponent > 0;
      whole = (bits & ((Whole(1) << FRACTION) - 1)) | Whole(is_normal) << FRACTION;
      whole = POWER == 1 && bits < 0 ? -whole : whole, bit = POWER * (exponent - is_normal);
      is_finite = exponent != TOP_EXPONENT;
    } else {
      whole = value;
    }
    if constexpr (POWER == 2) whole *= whole;
  }
};

// A sum of doubles with its rounding errors, which is as accurate as one of twice the digits (Ogita, Rump and Oishi,
// "Accurate Sum and Dot Product", 2005).
struct Compensated {
  f64 sum, errors;

  WF_INLINE Compensated plus(f64 term) const {
    f64 total = sum + term, part = total - sum;
    return {total, errors + ((sum - (total - part)) + (term - part))};
  }
  WF_INLINE Compensated minus_product(f64 factor, Compensated other) const {
    auto minus = [=](Compensated from, f64 part) {
      return from.plus(-(factor * part)).plus(multiply_add(-factor, part, factor * part));
    };
    return minus(minus(*this, other.sum), other.errors);
  }
  WF_INLINE Compensated times_two_to(i32 power) const {
    return {Scaled<f64>::times_two_to(sum, power), Scaled<f64>::times_two_to(errors, power)};
  }
  WF_INLINE f64 get() const { return sum + errors; }
};

// The sums of one power of the items, for every cell.
template <class T, int POWER> struct ExactSums {
  using Own = Term<T, POWER>;
  static constexpr int LIMBS = Own::LIMBS;

  u64* totals;  // [limb, cell]
  u32 cells;
  // The terms from `main_bit` to REACH beyond it touch only the main limbs. Adding `lift` makes that bit a limb's
  // first.
  u32 main_bit = 0, lift, main_limb;

  WF_INLINE ExactSums(u64* totals, u32 cells, u32 typical_bit) : totals(totals), cells(cells) {
    // Small items are commoner than large ones. The clamp keeps zeros and infinities out of reach.
    u32 typical = lesser<u32>(greater(typical_bit, 32u), Own::TOP_EXPONENT - 32);
    if constexpr (is_float<T>) main_bit = POWER * typical - Own::REACH * 5 / 8;
    lift = -main_bit % 32, main_limb = (main_bit + lift) / 32;
  }

  WF_INLINE u64* total(u32 limb, u32 cell) const { return totals + u64(limb) * cells + cell; }

  // The low 64 bits of a sum of integers.
  WF_INLINE u64 wrapped(u32 cell) const { return load(total(0, cell)) + (load(total(1, cell)) << 32); }

  // The sum is the result times 2^exponent. Limbs may cancel, so they are carried into balanced digits, which cannot.
  WF_INLINE Compensated rounded(u32 cell, i32& exponent) const {
    constexpr int IN_FLIGHT = lesser(LIMBS + 1, 12);
    Compensated sum = {};
    i64 carry = 0;
    int top = 0;
    WF_NO_UNROLL for (int first = 0; first <= LIMBS; first += IN_FLIGHT) {
      i64 limbs[IN_FLIGHT];
      WF_UNROLL for (int j = 0; j < IN_FLIGHT; j++) limbs[j] = first + j < LIMBS ? load(total(first + j, cell)) : 0;
      WF_UNROLL for (int j = 0; j < IN_FLIGHT; j++) {
        i32 digit = i32(carry += limbs[j]);
        carry = (carry - digit) >> 32;
        if (digit) sum = sum.times_two_to(-32 * lesser(first + j - top, 16)).plus(digit), top = first + j;
      }
    }
    exponent = 32 * top + Own::LOWEST - i32(lift);
    return sum;
  }
};

// The `held` limbs of such sums that a block keeps in shared memory, for each slot of its table.
template <class T, int POWER> struct HeldSums {
  using Sums = ExactSums<T, POWER>;
  using Own = Term<T, POWER>;

  Sums sums;
  u32* words;  // [limb - first, slot]
  u32 slots, held, first;

  // The last limb is never held, so that every carry ends.
  WF_INLINE HeldSums(Sums sums, u32* words, u32 slots, u32 held) : sums(sums), words(words), slots(slots), held(held) {
    u32 below = lesser((held - Own::PIECES) / 2, sums.main_limb);
    first = lesser(sums.main_limb - below, Own::LIMBS - 1 - held);
  }

  WF_INLINE u32* word(u32 limb, u32 slot) const { return words + (limb - first) * slots + slot; }

  // Adds 32 bits, as unsigned, to a signed limb, and tells whether it has wrapped.
  static WF_INLINE bool wraps(u32* word, u32 piece) {
    u32 old = atomicAdd(word, piece);
    return i32(old + piece) < i32(old);
  }

  // Adds `high:low` from `limb` on, whether those limbs are held or not.
  template <class Whole> WF_INLINE void spill(u32 slot, u32 cell, u32 limb, u32 low, Whole high) const {
    WF_NO_UNROLL for (; low || high; limb++, low = u32(high), high = high >> 31 >> 1) {
      if (limb - first < held) high += wraps(word(limb, slot), low);
      else if (low) atomicAdd(sums.total(limb, cell), u64(i32(low))), high += i32(low) < 0;
    }
  }

  // Adds an item if it touches only the main limbs, as nearly all do, and tells whether it has.
  WF_INLINE bool add_typical(u32 slot, u32 cell, Computed<T> value) const {
    Own term(value, true);
    u32 shift = term.bit - sums.main_bit;
    if (shift > Own::REACH) return false;
    u64 shifted = u64(i64(term.whole)) << shift;
    u32 low = u32(shifted);
    typename Own::Whole high = i64(shifted) >> 32;
    if constexpr (Own::PIECES == 3) high = u64(term.whole >> 1 >> (63 - shift)) << 32 | shifted >> 32;
    WF_UNROLL for (int piece = 0; piece < Own::PIECES; piece++) {
      high += wraps(word(sums.main_limb + piece, slot), low);
      low = u32(high), high = high >> 31 >> 1;
    }
    spill(slot, cell, sums.main_limb + Own::PIECES, low, high);
    return true;
  }

  // Adds any finite item.
  WF_INLINE void add(u32 slot, u32 cell, Own term) const {
    u32 limb = (term.bit + sums.lift) / 32, shift = (term.bit + sums.lift) % 32;
    spill(slot, cell, limb, u32(term.whole) << shift, term.whole >> 1 >> (31 - shift));
  }

  // Adds a slot of the thread's own to another, and clears it.
  WF_INLINE void move(u32 from, u32 slot, u32 cell) const {
    WF_NO_UNROLL for (u32 limb = first; limb < first + held; limb++) {
      i32 own = *word(limb, from);
      *word(limb, from) = 0;
      spill(slot, cell, limb, u32(own), own >> 31);
    }
  }
};

}  // namespace wf
