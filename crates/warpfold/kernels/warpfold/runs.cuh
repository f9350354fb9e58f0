// A run is the consecutive items that one thread holds in registers.
#pragma once
#include "warpfold/platform.cuh"

namespace wf {

// N items as they lay in memory. Narrow items stay packed, which saves registers and lets an operator
// fold several at a time. Index it with constants only, or it moves to local memory.
template <class T, int N> struct Packed {
  static constexpr int SIZE = N;
  static constexpr int WORDS = (N * sizeof(T) + 3) / 4;
  u32 words[WORDS];

  WF_INLINE T operator[](int j) const {
    if constexpr (sizeof(T) < 4) {
      return bit_cast<T>(Choose<sizeof(T) == 1, u8, u16>(words[j * sizeof(T) / 4] >> j * sizeof(T) % 4 * 8));
    } else {
      T item;
      copy_bytes<sizeof(T)>(&item, words + j * (sizeof(T) / 4));
      return item;
    }
  }

  template <class ItemAt> static WF_INLINE Packed from(ItemAt item_at) {
    Packed run = {};
    WF_UNROLL for (int j = 0; j < N; j++) {
      T item = item_at(j);
      if constexpr (sizeof(T) < 4) {
        run.words[j * sizeof(T) / 4] |= u32(bit_cast<Choose<sizeof(T) == 1, u8, u16>>(item)) << j * sizeof(T) % 4 * 8;
      } else {
        copy_bytes<sizeof(T)>(run.words + j * (sizeof(T) / 4), &item);
      }
    }
    return run;
  }
};

// Any value as whole words: a kernel argument whose size and alignment the host can tell from sizeof alone.
template <class T> struct Argument {
  u64 words[(sizeof(T) + 7) / 8];
  WF_INLINE T get() const { return bit_cast<T>(*this); }
};

}  // namespace wf
