// Minima and maxima down the columns of bytes or halves, a word of neighbouring columns at a time (SIMD within a
// register). `ops/words.rs` says when. The maximum of the bytes [1 9 4 0] and [3 2 4 7] is the word [3 9 4 7].
#pragma once
#include "warpfold/ops/operators.cuh"

namespace wf {

template <bool MAX, class T> struct WordExtreme : Operator<WordExtreme<MAX, T>> {
  using Item = u32;
  using Acc = u32;
  using Result = u32;
  static constexpr bool COMMUTES = true, TAKES_PADDING = true;

  static WF_INLINE Acc identity() {
    return Packed<T, 4 / sizeof(T)>::from([](int) { return cast<T>(weakest<MAX, T>()); }).words[0];
  }
  static WF_INLINE Acc lift(u32 word, u32) { return is_same<T, boolean> ? set_bytes(word) >> 7 & 0x01010101 : word; }
  static WF_INLINE u32 finish(Acc acc) { return acc; }

  static WF_INLINE Acc combine(Acc left, Acc right) {
    if constexpr (is_same<T, boolean>) {
      return MAX ? left | right : left & right;
    } else if constexpr (is_half<T>) {
      return combine_halves<MAX ? Basic::MAX : Basic::MIN, T, 2>(left, right);
    } else {
      constexpr int BITS = 8 * sizeof(T);
      constexpr u32 TOPS = BITS == 8 ? 0x80808080 : 0x80008000;
      // A number's top bit says whether `left` is at least `right`. No borrow passes from one number to the next.
      u32 lows = (left | TOPS) - (right & ~TOPS), differ = left ^ right;
      u32 tops = ((differ & (is_signed<T> ? right : left)) | (~differ & lows)) & TOPS;
      u32 is_at_least = (tops >> (BITS - 1)) * ((1u << BITS) - 1);
      return (MAX ? right : left) ^ (differ & is_at_least);
    }
  }
};

}  // namespace wf
