// Collectives over a block. Include `collectives.cuh`, not this.
#pragma once
#include "warpfold/block_room.cuh"

namespace warpfold {

// Declare it `__shared__`, in a kernel whose blocks have X by Y by Z threads. Every thread must make a call, and a
// `__syncthreads()` must come between two calls. With N items each, thread t holds items t * N up to t * N + N.
template <class T, int X, int Y = 1, int Z = 1> class Block {
  using Room = wf::BlockRoom<T, X, Y, Z>;
  static constexpr int THREADS = X * Y * Z;
  static_assert(X >= 1 && Y >= 1 && Z >= 1 && THREADS <= 1024, "a block has from 1 to 1024 threads");

 public:
  // Thread 0 holds the result.
  template <class Op> WF_INLINE T reduce(T value, Op op) { return room.template fold<true>(value, op, THREADS); }
  template <int N, class Op> WF_INLINE T reduce(const T (&items)[N], Op op) { return reduce(fold(items, op), op); }

  // Of the first `valid` items, which is at least 1 and the same in all threads. `op` never sees the others.
  template <class Op> WF_INLINE T reduce(T value, Op op, int valid) {
    return room.template fold<false>(value, op, wf::lesser(valid, THREADS));
  }

  template <int N, class Op> WF_INLINE T reduce(const T (&items)[N], Op op, int valid) {
    T value = items[0];
    WF_UNROLL for (int j = 1; j < N; j++) {
      if (Room::thread() * N + j < valid) value = op(value, items[j]);
    }
    return reduce(value, op, (valid - 1) / N + 1);
  }

  // Each item's result is that of those up to and including it. An array is scanned in place.
  template <class Op> WF_INLINE T inclusive_scan(T value, Op op) { return room.template scan<true>(value, op); }

  template <int N, class Op> WF_INLINE void inclusive_scan(T (&items)[N], Op op) {
    if constexpr (N == 1) {
      items[0] = inclusive_scan(items[0], op);
    } else {
      T before = room.template scan<false>(fold(items, op), op);
      if (follows<Op>()) items[0] = op(before, items[0]);
      WF_UNROLL for (int j = 1; j < N; j++) items[j] = op(items[j - 1], items[j]);
    }
  }

  // Each item's result is that of `initial` and of those before it. Sum, Prod, Min and Max need no `initial`.
  template <class Op> WF_INLINE T exclusive_scan(T value, Op op) {
    T before = room.template scan<false>(value, op);
    return follows<Op>() ? before : wf::Known<Op, T>::identity();
  }

  template <class Op> WF_INLINE T exclusive_scan(T value, Op op, T initial) {
    T before = room.template scan<false>(value, op);
    return follows<Op>() ? T(op(initial, before)) : initial;
  }

  template <int N, class Op> WF_INLINE void exclusive_scan(T (&items)[N], Op op) {
    run_from(exclusive_scan(fold(items, op), op), items, op);
  }

  template <int N, class Op> WF_INLINE void exclusive_scan(T (&items)[N], Op op, T initial) {
    run_from(exclusive_scan(fold(items, op), op, initial), items, op);
  }

  // After one of those scans, and with no barrier between: the result of all its items, without any `initial`. Any
  // thread may ask.
  template <class Op> WF_INLINE T total(Op op) { return room.scanned_total(op); }

  // The same scans, which start afresh at each head.
  template <int N, class Op> WF_INLINE void inclusive_segmented_scan(T (&items)[N], const bool (&heads)[N], Op op) {
    T before = carried_in(items, heads, op);
    if (Room::thread() > 0 && !heads[0]) items[0] = op(before, items[0]);
    WF_UNROLL for (int j = 1; j < N; j++) {
      if (!heads[j]) items[j] = op(items[j - 1], items[j]);
    }
  }

  template <int N, class Op> WF_INLINE void exclusive_segmented_scan(T (&items)[N], const bool (&heads)[N], Op op,
                                                                     T initial = wf::Known<Op, T>::identity()) {
    T before = carried_in(items, heads, op);
    before = Room::thread() > 0 ? T(op(initial, before)) : initial;
    WF_UNROLL for (int j = 0; j < N; j++) {
      if (heads[j]) before = initial;
      T through = op(before, items[j]);
      items[j] = before, before = through;
    }
  }

 private:
  Room room;

  // Whether an exclusive result of `room` means anything in this thread.
  template <class Op> static WF_INLINE bool follows() { return wf::Known<Op, T>::SUBTRACTS || Room::thread() > 0; }

  // In pairs: the compiler would keep a chain's results for thread 0's scan, which costs registers and a branch.
  template <int N, class Op> static WF_INLINE T fold(const T (&items)[N], Op op) {
    return wf::fold_tree<N>([&](int j) { return items[j]; }, op);
  }

  template <int N, class Op> static WF_INLINE void run_from(T before, T (&items)[N], Op op) {
    WF_UNROLL for (int j = 0; j < N; j++) {
      T through = op(before, items[j]);
      items[j] = before, before = through;
    }
  }

  // What earlier threads hold of the segment that is open before this one's first item.
  template <int N, class Op> WF_INLINE T carried_in(const T (&items)[N], const bool (&heads)[N], Op op) {
    T open = items[0];
    bool has_head = heads[0];
    WF_UNROLL for (int j = 1; j < N; j++) open = heads[j] ? items[j] : T(op(open, items[j])), has_head |= heads[j];
    return room.segmented_scan(open, has_head, op);
  }
};

}  // namespace warpfold
