// Operators that are made of others. `Fused` runs several over one read of the items: min and max lift 3 to (3, 3), and
// combine member by member. `Skipping` leaves out NaN, as `nansum` does. `ops/compound.rs` lays out their records.
#pragma once
#include "warpfold/ops/operators.cuh"

namespace wf {

// One of several operators, and where its accumulator, its local one and its result lie among the others'.
template <class Op_, int AT_, int LOCAL_AT, int RESULT_AT_> struct Part {
  using Op = Op_;
  using Local = Part<typename Op::Local, LOCAL_AT, LOCAL_AT, RESULT_AT_>;
  static constexpr int AT = AT_, RESULT_AT = RESULT_AT_;

  template <class Acc> static WF_INLINE auto of(const Acc& acc) { return get<typename Op::Acc, AT>(acc); }
  // Only a count takes a struct in place of a number, and does not look at it.
  template <class Item> static WF_INLINE auto own(Item item) {
    using Own = typename Op::Item;
    if constexpr (is_bytes<Item> && !is_bytes<Own>) return Own{};
    else return cast<Own>(item);
  }

  template <class Run> static WF_INLINE auto fold(const Run& run, u32 position) {
    using Own = typename Op::Item;
    if constexpr (is_same<decltype(run[0]), Own>) return Op::fold(run, position);
    else return Op::fold(Held<Own, Run::SIZE>::from([&](int j) { return own(run[j]); }), position);
  }
};

// Several operators over the same items.
template <class Item_, class Acc_, class LocalAcc, class Result_, class... Parts> struct Fused
    : Operator<Fused<Item_, Acc_, LocalAcc, Result_, Parts...>> {
  using Item = Item_;
  using Acc = Acc_;
  using Result = Result_;
  using Local = Fused<Item, LocalAcc, LocalAcc, Result, typename Parts::Local...>;
  static constexpr bool COMMUTES = (Parts::Op::COMMUTES && ...);

#define WF_EACH(part)               \
  Acc all = {};                     \
  (put<Parts::AT>(all, part), ...); \
  return all
  static WF_INLINE Acc identity() { WF_EACH(Parts::Op::identity()); }
  static WF_INLINE Acc lift(Item item, u32 at) { WF_EACH(Parts::Op::lift(Parts::own(item), at)); }
  static WF_INLINE Acc combine(Acc left, Acc right) { WF_EACH(Parts::Op::combine(Parts::of(left), Parts::of(right))); }
  static WF_INLINE Acc append(Acc acc, Item item, u32 at) {
    WF_EACH(Parts::Op::append(Parts::of(acc), Parts::own(item), at));
  }
  static WF_INLINE Acc extend(Acc acc, Item item, u32 at) {
    WF_EACH(Parts::Op::extend(Parts::of(acc), Parts::own(item), at));
  }
  template <class Run> static WF_INLINE Acc fold(const Run& run, u32 at) { WF_EACH(Parts::fold(run, at)); }
  static WF_INLINE Acc widen(LocalAcc local) { WF_EACH(Parts::Op::widen(Parts::Local::of(local))); }
  static WF_INLINE Acc shift(Acc acc, i64 by) { WF_EACH(Parts::Op::shift(Parts::of(acc), by)); }
  static WF_INLINE Acc stretch(Acc acc, i64 scale) { WF_EACH(Parts::Op::stretch(Parts::of(acc), scale)); }
  template <class F> static WF_INLINE Acc relocate(Acc acc, F to) { WF_EACH(Parts::Op::relocate(Parts::of(acc), to)); }
  template <class All> static WF_INLINE Acc summarised(All summary) { WF_EACH(Parts::Op::summarised(summary)); }
#undef WF_EACH

  static WF_INLINE Result finish(Acc acc) {
    Result all = {};
    (put<Parts::RESULT_AT>(all, Parts::Op::finish(Parts::of(acc))), ...);
    return all;
  }
};

// A float, AT bytes into an item.
template <class T, int AT> struct Leaf {
  template <class Item> static WF_INLINE bool is_nan(Item item) {
    return wf::is_nan(cast<Computed<T>>(get<T, AT>(item)));
  }
};

// Takes an item to be absent if any of those leaves is NaN. Unless COUNT_AT is -1, the accumulator counts the others
// there.
template <class Op, int COUNT_AT, class... Leaves> struct Skipping : Op {
  using Item = typename Op::Item;
  using Acc = typename Op::Acc;
  using Local = Skipping<typename Op::Local, -1, Leaves...>;
  static constexpr bool COMES_FROM_SUMS = false;

  static WF_INLINE bool is_absent(Item item) { return (Leaves::is_nan(item) || ...); }

  static WF_INLINE Acc lift(Item item, u32 at) { return is_absent(item) ? Op::identity() : Op::lift(item, at); }
  static WF_INLINE Acc extend(Acc acc, Item item, u32 at) { return is_absent(item) ? acc : Op::extend(acc, item, at); }
  static WF_INLINE Acc append(Acc acc, Item item, u32 at) { return extend(acc, item, at); }
  template <class Run> static WF_INLINE Acc fold(const Run& run, u32 at) { return Operator<Skipping>::fold(run, at); }
  static WF_INLINE Acc stretch(Acc acc, i64 scale) {
    return Op::relocate(acc, [=](u64 at) { return at * scale; });
  }

  template <class Result> static WF_INLINE Result unless_emptied(Acc acc, Result result, Result empty) {
    if constexpr (COUNT_AT >= 0) return get<u64, COUNT_AT>(acc) ? result : empty;
    else return result;
  }
};

}  // namespace wf
