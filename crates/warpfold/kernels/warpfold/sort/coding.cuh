// Turns a key's bits into its code: an unsigned number that sorts as the key does (Herf, "Radix Tricks", 2001). The
// f16 keys [-1, -0, +0, NaN] have the codes [0x4000, 0x7c00, 0x7c01, 0xfa01]. `sort/coding.rs` holds the same rules.
#pragma once
#include "warpfold/platform.cuh"

namespace wf {

enum KeyKind { INTEGER_KEY, BOOL_KEY, FLOAT_KEY, TIME_KEY };

// If MERGES_TIES, keys that tie have one code. Else each has its own.
template <class Key, int KIND, bool MERGES_TIES> struct Coding {
  using Code = Choose<sizeof(Key) == 8, u64, u32>;
  static constexpr Code SIGN = Code(1) << (8 * sizeof(Key) - 1), ALL = SIGN | (SIGN - 1);

  u64 flip, infinity;

  WF_INLINE Code operator()(Code bits) const {
    if constexpr (KIND == FLOAT_KEY) {
      Code size = bits & (SIGN - 1), turned = MERGES_TIES && size == 0 ? 0 : bits ^ Code(flip);
      // The negative NaNs come first, and wrap round to the top.
      Code code = ((turned ^ (turned & SIGN ? ALL : SIGN)) - (SIGN - 1 - Code(infinity))) & ALL;
      return MERGES_TIES && size > Code(infinity) ? ALL : code;
    } else if constexpr (KIND == TIME_KEY) {
      return (((bits ^ flip) - flip) ^ SIGN) - 1;
    } else {
      return (KIND == BOOL_KEY && MERGES_TIES ? Code(bits != 0) : bits) ^ Code(flip);
    }
  }

  // These two are for floats. The value is negated for a descending order.
  WF_INLINE bool is_finite(Code bits) const { return (bits & (SIGN - 1)) < Code(infinity); }
  template <class Real> WF_INLINE Real value(Code bits) const { return bit_cast<Real>(Code(bits ^ Code(flip))); }

  // The key that has a code, if ties are not merged.
  WF_INLINE Code key_of(Code code) const {
    if constexpr (KIND == FLOAT_KEY) {
      code += SIGN - 1 - Code(infinity);
      return (code ^ (code & SIGN ? SIGN : ALL) ^ Code(flip)) & ALL;
    } else {
      return KIND == TIME_KEY ? (((code + 1) ^ SIGN) + flip) ^ flip : code ^ Code(flip);
    }
  }
};

// Whether a code comes before another, where a tie goes to the lesser place.
template <class Code> WF_INLINE bool precedes(Code code, u32 place, Code other, u32 other_place) {
  if constexpr (sizeof(Code) == 4) return (u64(code) << 32 | place) < (u64(other) << 32 | other_place);
  else return (code < other) | ((code == other) & (place < other_place));
}

}  // namespace wf
