// The epilogue of the reductions along an axis. Their input is [outer, length, inner] in C order, and their results
// are [outer, inner]. A long axis is cut into parts, each of which leaves a partial, and a second kernel, `join`,
// combines those in order. So [2, 3000, 5] in 3 parts leaves partials of [2, 3, 5], and then results of [2, 5].
#pragma once
#include "warpfold/block/fold.cuh"
#include "warpfold/ops/operators.cuh"
#include "warpfold/source/arrays.cuh"

namespace wf {

template <class Op, class Results> struct Epilogue {
  using Acc = typename Op::Acc;

  Results results;
  i64 outer, length;
  Divisor inner, parts;
  i64 origin;     // the position of the axis' first item
  i64 join_bits;  // 2^this threads join the parts of one result
  Acc* partials;  // [outer, parts, inner]
  Argument<Acc> start;

  WF_INLINE auto result_of(Acc acc) const { return Op::finish(Op::combine(start.get(), Op::shift(acc, origin))); }
  WF_INLINE void finish(i64 result, Acc acc) const { results.set(result, result_of(acc)); }

  // Takes the accumulator of one part and column. `piece` counts the parts of all batches.
  WF_INLINE void put(i64 piece, i64 column, Acc acc) const {
    if (parts.value == 1) finish(piece * inner.value + column, acc);
    else store(partials + piece * inner.value + column, acc);
  }

  template <int THREADS> WF_INLINE void join() const {
    using Accs = Acc[THREADS];
    WF_SHARED(Accs, accs);
    await_previous_kernel();

    u32 abreast = THREADS >> join_bits, rank = threadIdx.x / abreast;
    u32 each = u32((parts.value - 1) >> join_bits) + 1, first = lesser<u32>(rank * each, parts.value);
    i64 result = i64(blockIdx.x) * abreast + threadIdx.x % abreast, batch = inner.quotient(result);
    const Acc* mine = partials + (batch * (parts.value - 1) + first) * inner.value + result;
    Acc acc = fold_strided<Op>(mine, batch < outer ? lesser<u32>(each, parts.value - first) : 0, inner.value);
    WF_NO_UNROLL for (u32 apart = 1; apart >> join_bits == 0; apart *= 2) {
      if (rank % (2 * apart) == apart) accs[threadIdx.x] = acc;
      __syncthreads();
      if (rank % (2 * apart) == 0) acc = Op::combine(acc, accs[threadIdx.x + apart * abreast]);
    }
    if (rank == 0 && batch < outer) finish(result, acc);
  }
};

}  // namespace wf
