// The softmax along a short axis, of [outer, LENGTH, width] items. A thread holds whole lines in its registers, so
// threads share nothing, and neighbouring threads take neighbouring columns (`softmax/totals.cuh` has the arithmetic).
#pragma once
#include "warpfold/softmax/totals.cuh"
#include "warpfold/source/arrays.cuh"

namespace wf {

// Policy:
//   THREADS   the threads of a block
//   LENGTH    the items of a line
//   LINES     the lines of a thread, which are THREADS apart
//   IS_LOG    whether to give logarithms
template <class Op, class Source, class Results, class Policy> struct SoftmaxShort : Policy {
  using Policy::THREADS, Policy::LENGTH, Policy::LINES, Policy::IS_LOG;
  using Item = typename Op::Item;
  using Totals = SoftmaxTotals<Item, bool(IS_LOG)>;
  using V = typename Totals::V;

  struct Params {
    Source source;
    Results results;
    i64 lines;
    Divisor width;
  };

  static WF_INLINE void softmax(const Params& p) {
    await_previous_kernel();
    i64 first_line = i64(blockIdx.x) * (THREADS * LINES) + threadIdx.x, width = p.width.value, firsts[LINES];
    Item items[LINES][LENGTH];
    WF_UNROLL for (int k = 0; k < LINES; k++) {
      i64 line = lesser(first_line + k * THREADS, p.lines - 1);
      firsts[k] = line + p.width.quotient(line) * (LENGTH - 1) * width;
      WF_UNROLL for (int j = 0; j < LENGTH; j++) items[k][j] = p.source[firsts[k] + j * width];
    }
    WF_UNROLL for (int k = 0; k < LINES; k++) {
      if (first_line + k * THREADS >= p.lines) break;
      V top = Totals::LOWEST, sum = 0, powers[LENGTH];
      WF_UNROLL for (Item item : items[k]) top = Totals::higher(top, cast<V>(item));
      WF_UNROLL for (int j = 0; j < LENGTH; j++) sum += powers[j] = Totals::power(cast<V>(items[k][j]) - top);
      V factor = Totals::factor(sum);
      WF_UNROLL for (int j = 0; j < LENGTH; j++) {
        V result = IS_LOG ? cast<V>(items[k][j]) - top + factor : powers[j] * factor;
        p.results.set(firsts[k] + j * width, cast<Item>(result));
      }
    }
  }
};

}  // namespace wf
