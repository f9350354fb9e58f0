// The arrays that kernels read and write: where item i lies, how to load a run of items, and where result i goes.
// `backend/gpu/access.rs` chooses among these forms, and fills them. For a NumPy array `x` of one axis:
//
//   Dense     x         aligned vector loads
//   Shifted   x[1:]     the aligned vectors around a run, shifted in registers
//   Strided   x[::2]    an address for each item, with no division instruction
//
// `Records` joins one such array for each member of an item or a result, and casts them.
#pragma once
#include "warpfold/numbers.cuh"
#include "warpfold/source/runs.cuh"

namespace wf {

// Divides numbers under 2^63 by a multiplication (Granlund and Montgomery, 1994).
struct Divisor {
  u64 value, magic, shift;
  WF_INLINE i64 quotient(i64 of) const { return multiply_high(u64(of) << 1, magic) >> shift; }
};

// The widest access that divides `bytes`. An array's `is_vector(first, count)` says whether a run is consecutive in
// memory, and on a boundary of this size.
WF_INLINE constexpr u32 vector_bytes(u32 bytes) { return lesser(bytes & -bytes, 16u); }

// Consecutive items. Runs may be loaded only if item 0 is on a 16-byte boundary, and only at
// multiples of their length.
template <class T> struct Dense {
  using Stored = T;
  T* data;

  WF_INLINE T* address(i64 i) const { return data + i; }
  WF_INLINE Dense from(i64 i) const { return {data + i}; }
  WF_INLINE bool is_vector(i64, int count) const { return u64(data) % vector_bytes(count * sizeof(T)) == 0; }

  template <int N, Reuse REUSE = Reuse::INPUT> WF_INLINE Packed<T, N> run(i64 first) const {
    constexpr int BYTES = N * sizeof(T);
    if constexpr (BYTES % 16 == 0) {
      Packed<T, N> run;
      WF_UNROLL for (int v = 0; v < BYTES / 16; v++) {
        Vector vector = load_vector<REUSE>((const Vector*)(data + first) + v);
        WF_UNROLL for (int w = 0; w < 4; w++) run.words[4 * v + w] = vector.words[w];
      }
      return run;
    } else if constexpr (BYTES == 4 || BYTES == 8) {
      return bit_cast<Packed<T, N>>(load((const Choose<BYTES == 4, u32, u64>*)(data + first)));
    } else if constexpr (BYTES == 2 && N == 2) {
      return {{load((const u16*)(data + first))}};
    } else {
      return Packed<T, N>::from([&](int j) { return load(data + first + j); });
    }
  }
};

// Consecutive items that start anywhere. A few are loaded one by one, which takes no more registers than they fill. For
// more, it loads the vectors around them, and shifts them into place.
template <class T> struct Shifted {
  using Stored = T;
  T* data;
  i64 count;

  WF_INLINE T* address(i64 i) const { return data + i; }

  template <int N, Reuse REUSE = Reuse::INPUT> WF_INLINE auto run(i64 first) const {
    auto one_by_one = [&] { return Packed<T, N>::from([&](int j) { return load(data + first + j); }); };
    if constexpr (may_fray<T, N> && N * sizeof(T) % 16 != 0) {
      return Frayed<T, N>::at(data + first);
    } else if constexpr (N * sizeof(T) % 16 != 0 || (N * sizeof(T) == 16 && N <= 4)) {
      return one_by_one();
    } else {
      constexpr int WORDS = Packed<T, N>::WORDS, MARGIN = (15 + sizeof(T)) / sizeof(T);
      Skewed<T, N> run = {};
      if (first >= MARGIN && first <= count - N - MARGIN) {
        u64 start = u64(data + first);
        run.skew = start % 16;
        WF_UNROLL for (int v = 0; v <= WORDS / 4; v++) {
          Vector vector = load_vector<REUSE>((const Vector*)(start & ~15ull) + v);
          WF_UNROLL for (int w = 0; w < 4; w++) run.words[4 * v + w] = vector.words[w];
        }
      } else if constexpr (sizeof(T) < 4) {
        // Were these loads unrolled, each would take a register from the whole kernel.
        WF_NO_UNROLL for (int j = 0; j < N; j++) {
          run.words[WORDS] = bit_cast<Choose<sizeof(T) == 1, u8, u16>>(load(data + first + j));
          WF_UNROLL for (int w = 0; w < WORDS; w++) run.words[w] =
              funnel(run.words[w], run.words[w + 1], 8 * sizeof(T));
        }
      } else {
        Packed<T, N> packed = one_by_one();
        WF_UNROLL for (int w = 0; w < WORDS; w++) run.words[w] = packed.words[w];
      }
      return run;
    }
  }
};

// Items in C order over RANK axes of any strides. The innermost axis comes first.
template <class T, int RANK> struct Strided {
  using Stored = T;
  char* data;
  struct {
    Divisor length;
    u64 jump;  // its stride in bytes, less the length times the stride of the axis within it; it may wrap
  } axes[RANK];

  WF_INLINE T* address(i64 i) const {
    u64 offset = i * axes[0].jump;
    WF_UNROLL for (int axis = 1; axis < RANK; axis++) {
      i = axes[axis - 1].length.quotient(i), offset += i * axes[axis].jump;
    }
    return (T*)(data + i64(offset));
  }

  WF_INLINE Strided from(i64 i) const {
    static_assert(RANK == 1);
    return {(char*)address(i), {axes[0]}};
  }

  // The items from `first` to the end of its innermost row.
  WF_INLINE u64 left_in_row(i64 first) const {
    return RANK == 1 ? ~0ull : (axes[0].length.quotient(first) + 1) * axes[0].length.value - first;
  }

  WF_INLINE bool is_vector(i64 first, u32 count) const {
    return axes[0].jump == sizeof(T) && left_in_row(first) >= count && u64(address(first)) % (count * sizeof(T)) == 0;
  }

  template <int N, Reuse REUSE = Reuse::INPUT> WF_INLINE auto run(i64 first) const {
    using Run = Choose<may_fray<T, N>, Frayed<T, N>, Packed<T, N>>;
    const T* at = address(first);
    auto step = [&](u64 bytes) { at = (const T*)((const char*)at + i64(bytes)); };
    u64 left = N == 1 ? 1 : left_in_row(first);
    if (left >= N) {
      if (N * sizeof(T) % 16 == 0 && axes[0].jump == sizeof(T) && u64(at) % 16 == 0) {
        return Run::of(Dense<T>{(T*)at}.template run<N, REUSE>(0));
      }
      if constexpr (may_fray<T, N> && N * sizeof(T) > 4) {
        if (axes[0].jump == sizeof(T)) return Run::at(at);
      }
      return Run::from([&](int j) { return step(j > 0 ? axes[0].jump : 0), load(at); });
    }
    if constexpr (RANK == 2) {
      // Within a run, a row's end is found without a division.
      u32 end = left, length = lesser<u64>(axes[0].length.value, N);
      return Run::from([&](int j) {
        if (j > 0) step(axes[0].jump + (j == end ? axes[1].jump : 0));
        if (j == end) end += length;
        return load(at);
      });
    } else {
      // Only the first item of each row takes divisions.
      u32 end = left, length = lesser<u64>(axes[0].length.value, N);
      return Run::from([&](int j) {
        if (j == end) at = address(first + j), end += length;
        else if (j > 0) step(axes[0].jump);
        return load(at);
      });
    }
  }
};

template <class Array> WF_INLINE void prefetch_item(const Array& array, i64 i) { prefetch_line(array.address(i)); }

// Prefetches some items of an array that is read in runs, if they are consecutive. They take a multiple of 16 bytes.
template <class Array> WF_INLINE void prefetch_items(const Array& array, i64 first, u32 count) {
  using T = typename Array::Stored;
  if constexpr (is_same<Array, Dense<T>> || is_same<Array, Shifted<T>>) {
    prefetch_bytes((const void*)(u64(array.address(first)) & ~15ull), count * sizeof(T));
  }
}

// An array that holds one member of a record: of type T, AT bytes in. It is cast from and to the array's type.
template <class Array, class T, int AT> struct Field {
  using Stored = typename Array::Stored;
  Array array;

  template <class Record> static WF_INLINE void put(Record& record, Stored stored) {
    wf::put<AT>(record, cast<T>(stored));
  }

  template <class Record> WF_INLINE void read(i64 i, Record& record) const { put(record, load(array.address(i))); }

  template <class Record> WF_INLINE void write(i64 i, const Record& record) const {
    store_result(array.address(i), cast<Stored>(get<T, AT>(record)));
  }

  template <class Record, int N> WF_INLINE void write_vector(i64 first, const Record (&records)[N]) const {
    auto members = Packed<Stored, N>::from([&](int j) { return cast<Stored>(get<T, AT>(records[j])); });
    constexpr int BYTES = N * sizeof(Stored), EACH = vector_bytes(BYTES);
    WF_UNROLL for (int at = 0; at < BYTES; at += EACH)
        store_results<EACH>((char*)array.address(first) + at, members.words + at / 4);
  }
};

template <class Field, class Run> struct FieldRun {
  Run run;

  template <class Record> WF_INLINE void put(Record& record, int j) const { Field::put(record, run[j]); }
  WF_INLINE auto settled() const { return FieldRun<Field, decltype(run.settled())>{run.settled()}; }
  WF_INLINE void repack() { run.repack(); }
};

template <class Record, int N, class... Runs> struct RecordRun : Runs... {
  static constexpr int SIZE = N;

  WF_INLINE Record operator[](int j) const {
    Record record;
    (Runs::put(record, j), ...);
    return record;
  }

  WF_INLINE auto settled() const { return RecordRun<Record, N, decltype(Runs{}.settled())...>{Runs::settled()...}; }
  WF_INLINE void repack() { (Runs::repack(), ...); }
};

// The columns of one row of some records.
template <class Records> struct RowOf {
  const Records* records;
  i64 first;

  WF_INLINE auto operator[](i64 column) const { return (*records)[first + column]; }
  template <int N, Reuse REUSE> WF_INLINE auto run(i64 column) const {
    return records->template run<N, REUSE>(first + column);
  }
};

// A list of arrays, read or written as one array of records: the source or the results of a call.
template <class Record, class... Fields> struct Records : Fields... {
  WF_INLINE Record operator[](i64 i) const {
    Record record;
    (Fields::read(i, record), ...);
    return record;
  }

  // Whether `set` reads the old result, and so may be called only once for each.
  static constexpr bool ARE_READ = false;
  WF_INLINE void set(i64 i, const Record& record) const { (Fields::write(i, record), ...); }

  // Sets the first `count` of N records, from a multiple of N on.
  template <int N> WF_INLINE void set_run(i64 first, const Record (&records)[N], int count) const {
    if ((N > 1 || is_bytes<Record>) && count >= N && (Fields::array.is_vector(first, N) && ...)) {
      (Fields::write_vector(first, records), ...);
    } else {
      WF_UNROLL for (int j = 0; j < N; j++) {
        if (j < count) set(first + j, records[j]);
      }
    }
  }

  WF_INLINE void prefetch(i64 i) const { (prefetch_item(Fields::array, i), ...); }

  // Starts to load the items first..first + N.
  template <int N, Reuse REUSE = Reuse::INPUT> WF_INLINE auto run(i64 first) const {
    if constexpr ((is_same<Record, typename decltype(Fields::array)::Stored> && ...)) {
      return (Fields::array.template run<N, REUSE>(first), ...);
    } else {
      return RecordRun<Record, N, FieldRun<Fields, decltype(Fields{}.array.template run<N>(0))>...>{
          {Fields::array.template run<N, REUSE>(first)}...};
    }
  }

  // As `run`, but settled, for a run that the end cuts short after `count` items. The rest must not be used.
  template <int N> WF_INLINE auto short_run(i64 first, int count) const {
    auto members = [&](auto array) {
      using Stored = typename decltype(array)::Stored;
      return Packed<Stored, N>::from([&](int j) { return j < count ? load(array.address(first + j)) : Stored{}; });
    };
    if constexpr ((is_same<Record, typename decltype(Fields::array)::Stored> && ...)) {
      return (members(Fields::array), ...);
    } else {
      return decltype(run<N>(0).settled()){{members(Fields::array)}...};
    }
  }

  // The interface of a segmented reduction's source, which `source/gather.cuh` describes.
  static constexpr Reuse ROW_REUSE = Reuse::INPUT;
  WF_INLINE RowOf<Records> row(i64 i, i64 width) const { return {this, i * width}; }
  WF_INLINE void prefetch_row(i64 i, i64 width, i64 column) const { prefetch(i * width + column); }
  WF_INLINE void prefetch_rows(i64 first, u32 count, u32 width) const {
    (prefetch_items(Fields::array, first * width, count * width), ...);
  }
  template <int ROWS, int WIDTH> WF_INLINE auto rows(i64 first) const { return run<ROWS * WIDTH>(first * WIDTH); }
  template <int WIDTH, class Run> WF_INLINE Run follow(const Run& rows) const { return rows; }
  template <class Run> WF_INLINE bool lie_together(const Run&) const { return false; }
  template <class Op> WF_INLINE typename Op::Acc restore(typename Op::Acc acc) const { return acc; }
};

}  // namespace wf
