// Finds the bin of a sample.
//
//   IntegerBins   the sample is its bin, as in NumPy's `bincount`
//   EvenBins      a multiplication, then one comparison. With 5 bins over 0..10, the sample 5.5 scales to 2.75. The
//                 nearest edge is number 3, at 6.0, and the sample lies below it, so its bin is 2.
//   LookupBins    a lookup table, then a binary search among the few edges of one cell
//   TabledBins    a table of the bins of all 65,536 values of a 16-bit sample
//
// Each kind is a kernel argument, from which a thread makes a `Locator`. That may fill shared memory, so a barrier must
// follow. A locator's `guess` takes no branch, so that the guesses of several samples overlap. `settle` makes several
// guesses sure, and `bin` reads one. Key is the float type in which samples are compared with edges.
#pragma once
#include "warpfold/histogram/edges.cuh"

namespace wf {

// The bin of a sample that is in none.
constexpr u32 DROPPED = ~0u;

// The whole number nearest to a value that is not negative, as an integer and as a float. It must be under 2^22 in
// f32 and 2^32 in f64. An addition leaves it in the low bits, at less cost than a conversion.
template <class Key> struct Nearest {
  u32 index;
  Key value;

  WF_INLINE explicit Nearest(Key number) {
    constexpr Key SHIFTER = sizeof(Key) == 4 ? 0x1.8p23 : 0x1.8p52;
    Key shifted = number + SHIFTER;
    index = sizeof(Key) == 4 ? bit_cast<u32>(shifted) - 0x4b400000 : bit_cast<u32>(shifted), value = shifted - SHIFTER;
  }
};

struct SureGuess {
  template <class Guess, int N> static WF_INLINE void settle(Guess (&)[N]) {}
  static WF_INLINE u32 bin(u32 guess) { return guess; }
};

// Stands in for a locator while the values of bytes are counted.
struct ByteValues : SureGuess {
  template <class Locator> WF_INLINE ByteValues(const Locator&) {}
  template <class T> static WF_INLINE u32 guess(T sample) { return bit_cast<u8>(sample); }
};

// A sample is its own bin.
struct IntegerBins {
  i64 count;

  WF_INLINE void prepare(i64) const {}

  struct Locator : SureGuess {
    u32 count;

    WF_INLINE Locator(const IntegerBins& bins, Vector*) : count(bins.count) {}

    template <class T> WF_INLINE u32 guess(T sample) const {
      auto value = cast<Choose<sizeof(T) == 8, u64, u32>>(sample);
      return value < count ? u32(value) : DROPPED;
    }
  };
};

// Bins so even that a multiplication finds the edge nearest to a sample. That edge then decides. If IS_STAGED, a block
// keeps the edges in shared memory, because rounding them to halves takes several slow conversions.
template <class Key, class Work, class Edge, bool IS_STAGED> struct EvenBins {
  i64 count;
  Linspace<Work, Edge> line;
  Argument<Key> first, last, scale;

  WF_INLINE void prepare(i64) const {}

  // The threads of the grid share the edges.
  WF_INLINE void write_edges(void* edges) const {
    for (u32 at = blockIdx.x * blockDim.x + threadIdx.x; at <= u32(count); at += gridDim.x * blockDim.x)
      store((Edge*)edges + at, at < u32(count) ? line[at] : cast<Edge>(last.get()));
  }

  struct Locator : SureGuess {
    const EvenBins& bins;
    Key* edges;

    WF_INLINE Locator(const EvenBins& bins, Vector* shared) : bins(bins), edges((Key*)shared) {
      if constexpr (IS_STAGED) {
        for (u32 at = threadIdx.x; at <= u32(bins.count); at += blockDim.x) store(edges + at, cast<Key>(bins.line[at]));
      }
    }

    template <class T> WF_INLINE u32 guess(T sample) const {
      Key value = cast<Key>(sample);
      Nearest<Key> edge((value - bins.first.get()) * bins.scale.get());
      Key nearest = IS_STAGED ? load(edges + lesser(edge.index, u32(bins.count))) : cast<Key>(bins.line[edge.value]);
      u32 bin = lesser(edge.index - (value < nearest), u32(bins.count) - 1);
      return value >= bins.first.get() && value <= bins.last.get() ? bin : DROPPED;
    }
  };
};

// Exact for integers of any two types.
template <class A, class B> WF_INLINE bool is_at_least(A a, B b) {
  if constexpr (is_signed<A> == is_signed<B>) return a >= b;
  else if constexpr (is_signed<A>) return a >= 0 && u64(a) >= b;
  else return b < 0 || a >= u64(b);
}

// The type in which an edge is compared with a sample. Integers meet integers exactly.
template <class Key, class Edges, class Sample> using EdgeFor =
    Choose<is_exact<Sample> && is_exact<typename Edges::Stored>, Computed<typename Edges::Stored>, Key>;

// Bins between any edges. The line is cut into cells, evenly or BY_BITS of a float, and a lookup table says among which
// bins to search for a sample of each cell. Samples and edges get their cells by one monotonic rule, so rounding cannot
// mislead the search. If IS_STAGED, a block copies the table and the edges to shared memory.
template <class Key, class Edges, class Sample, bool BY_BITS, bool IS_STAGED> struct LookupBins {
  using Edge = EdgeFor<Key, Edges, Sample>;
  using Index = Choose<IS_STAGED, u16, u32>;
  struct alignas(2 * sizeof(Index)) Cell {
    Index low, high;
  };

  i64 count;
  Edges edges;
  Cell* lookup;
  i64 cells;  // a multiple of four
  Argument<Key> origin, scale;
  i64 origin_bits, bits_scale;

  WF_INLINE Edge edge(i64 index) const { return cast<Edge>(load(edges.address(index))); }

  WF_INLINE u32 cell_of(Key value) const {
    if constexpr (BY_BITS) {
      i32 bits = greater(bit_cast<i32>(f32(value)), i32(origin_bits));
      return lesser(multiply_high(u32(bits - i32(origin_bits)), u32(bits_scale)), u32(cells) - 1);
    } else {
      // The bits of a subnormal float count its units, so one multiplication also rounds and converts.
      using Bits = Choose<sizeof(Key) == 4, u32, u64>;
      Key along = clamped((value - origin.get()) * (scale.get() / Key(u32(cells) - 1)), Key(0), Key(1));
      return u32(bit_cast<Bits>(along * bit_cast<Key>(Bits(cells - 1))));
    }
  }

  // Fills the lookup table at one cell, by counting the inner edges in the cells before it.
  WF_INLINE void prepare(i64 cell) const {
    if (cell > cells) return;
    u32 low = 0, high = u32(count) - 1;
    while (low < high) {
      u32 middle = (low + high + 1) / 2;
      if (cell_of(cast<Key>(edge(middle))) < cell) low = middle;
      else high = middle - 1;
    }
    if (cell < cells) store(&lookup[cell].low, Index(low));
    if (cell > 0) store(&lookup[cell - 1].high, Index(low));
  }

  struct Locator {
    const LookupBins& bins;
    Edge first, last;
    Cell* lookup;
    Edge* edges;

    WF_INLINE Locator(const LookupBins& of, Vector* shared)
        : bins(of), first(of.edge(0)), last(of.edge(of.count)), lookup(IS_STAGED ? (Cell*)shared : of.lookup) {
      if constexpr (IS_STAGED) {
        edges = (Edge*)((char*)shared + opaque(u32(bins.cells) * u32(sizeof(Cell))));
        for (u32 at = threadIdx.x; at < u32(bins.cells) / 4; at += blockDim.x) {
          store(shared + at, load((const Vector*)bins.lookup + at));
        }
        for (u32 at = threadIdx.x; at < u32(bins.count); at += blockDim.x) store(edges + at, bins.edge(at));
      }
    }

    // The bin is right if the cell holds at most one edge, as nearly all do.
    struct Guess {
      Choose<is_exact<Edge>, Computed<Sample>, Key> value;
      u32 bin, high;
    };

    WF_INLINE bool reaches(const Guess& guess, u32 index) const {
      return is_at_least(guess.value, IS_STAGED ? load(edges + index) : bins.edge(index));
    }

    WF_INLINE Guess guess(Sample sample) const {
      auto value = cast<decltype(Guess::value)>(sample);
      Cell cell = load(lookup + bins.cell_of(cast<Key>(value)));
      Guess guess = {value, cell.low, cell.high};
      if (guess.bin < guess.high && reaches(guess, guess.high)) guess.bin = guess.high;
      return guess;
    }

    template <int N> WF_INLINE void settle(Guess (&guesses)[N]) const {
      u32 gaps = 0;
      WF_UNROLL for (const Guess& guess : guesses) gaps |= guess.high - guess.bin;
      if (gaps <= 1) return;
      WF_UNROLL for (Guess& guess : guesses) {
        WF_NO_UNROLL while (guess.high - guess.bin > 1) {
          u32 middle = (guess.bin + guess.high) / 2;
          if (reaches(guess, middle)) guess.bin = middle;
          else guess.high = middle;
        }
      }
    }

    WF_INLINE u32 bin(const Guess& guess) const {
      return is_at_least(guess.value, first) && is_at_least(last, guess.value) ? guess.bin : DROPPED;
    }
  };
};

// Under 2^15 bins between any edges, for samples of two bytes. Each block copies the table to shared memory.
template <class Key, class Edges, class Sample> struct TabledBins {
  using Edge = EdgeFor<Key, Edges, Sample>;
  static constexpr u32 VALUES = 1 << 16;

  i64 count;
  Edges edges;
  i16* table;

  // Fills the table at the sample that has these bits.
  WF_INLINE void prepare(i64 bits) const {
    if (bits >= VALUES) return;
    auto value = cast<Choose<is_exact<Edge>, Computed<Sample>, Key>>(bit_cast<Sample>(u16(bits)));
    auto edge = [&](u32 index) { return cast<Edge>(load(edges.address(index))); };
    u32 low = 0, high = u32(count) - 1;
    bool is_within = is_at_least(value, edge(0)) & is_at_least(edge(count), value);
    while (is_within && low < high) {
      u32 middle = (low + high + 1) / 2;
      if (is_at_least(value, edge(middle))) low = middle;
      else high = middle - 1;
    }
    store(table + bits, i16(is_within ? low : DROPPED));
  }

  struct Locator : SureGuess {
    const i16* table;

    WF_INLINE Locator(const TabledBins& bins, Vector* shared) : table((const i16*)shared) {
      for (u32 at = threadIdx.x; at < VALUES / 8; at += blockDim.x)
        store(shared + at, load((const Vector*)bins.table + at));
    }

    WF_INLINE u32 guess(Sample sample) const { return i32(load(table + bit_cast<u16>(sample))); }
  };
};

template <class Locator, class Sample> WF_INLINE u32 locate(const Locator& locator, Sample sample) {
  decltype(locator.guess(sample)) guesses[] = {locator.guess(sample)};
  locator.settle(guesses);
  return locator.bin(guesses[0]);
}

}  // namespace wf
