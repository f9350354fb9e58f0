// The steps of `narrowing.cuh`, as a team takes them: one warp, or a whole block. Every thread of the team must make
// each call, and gets the same answer. `select` is the whole search of one segment, with its keys in shared memory.
#pragma once
#include "warpfold/select/narrowing.cuh"
#include "warpfold/warp.cuh"

namespace wf {

// It holds up to CAPACITY keys, and ranks up to FINALISTS, a power of two. In each step of a filter, a thread loads up
// to LOADS vectors.
template <class Job, int THREADS, int CAPACITY, int FINALISTS, int LOADS> struct SelectTeam {
  using Key = typename Job::Key;
  using Code = typename Job::Code;
  using Count = typename Job::Count;
  using Segment = typename Job::Segment;
  using Search = Narrowing<Job>;
  static constexpr int WARPS = THREADS / WARP, CELLS = lesser(8 * THREADS, 2048), OWN_CELLS = CELLS / THREADS;
  // So many finalists are ranked by counting, and more by a network.
  static constexpr int MOST_COUNTED = 128;
  static constexpr int MOST_SAMPLED = lesser(CAPACITY, Job::IS_TOP ? 4096 : 8192);

  // The keys on either side of a boundary, or the least and the greatest.
  struct Pair {
    Key first, second;
  };

  // `select/gpu/tiers.rs` counts its bytes.
  struct Shared {
    Key held[CAPACITY], finalists[FINALISTS];
    Count cells[CELLS];
    alignas(16) Vector slots[WARPS][2];
    Pair answers;
    FoundCell<Count> found[2];
    u32 appended[WARPS];
  };

  const Job& job;
  Shared& shared;
  // The most finalists that a search ends with.
  Count room;

  static WF_INLINE u32 rank() { return threadIdx.x % THREADS; }
  static WF_INLINE void sync() { WARPS == 1 ? rejoin_warp() : __syncthreads(); }

  WF_INLINE SelectTeam(const Job& job, Shared& shared, i64 room)
      : job(job), shared(shared), room(Job::IS_STAGED ? lesser(room, job.count) : lesser<i64>(room, FINALISTS)) {
    WF_UNROLL for (int j = 0; j < OWN_CELLS; j++) shared.cells[j * THREADS + rank()] = 0;
  }

  // Joins a value from each warp. It is a barrier too.
  template <class T, class Combine> WF_INLINE T join_warps(T value, Combine combine) const {
    static_assert(sizeof(T) <= sizeof(shared.slots[0]));
    sync();
    if constexpr (WARPS == 1) return value;
    if (lane_id() == 0) *(T*)shared.slots[warp_id()] = value;
    sync();
    return fold_lanes<WARPS, true>(*(T*)shared.slots[lane_id() % WARPS], combine, lane_id());
  }

  template <class T, class Combine> WF_INLINE T all(T value, Combine combine) const {
    return join_warps(fold_lanes<WARP, true>(value, combine, lane_id()), combine);
  }

  template <class T> WF_INLINE T total(T value) const {
    return all(value, [](T a, T b) { return a + b; });
  }

  // The sum of the earlier threads' counts.
  WF_INLINE Count before(Count count) const {
    Count running = warp_running_sum(count);
    if constexpr (WARPS == 1) return running - count;
    sync();
    if (lane_id() == WARP - 1) *(Count*)shared.slots[warp_id()] = running;
    sync();
    Count of_warp = lane_id() < warp_id() ? *(Count*)shared.slots[lane_id() % WARPS] : 0;
    return running - count + fold_lanes<WARP, true>(of_warp, [](Count a, Count b) { return a + b; }, lane_id());
  }

  // The keys that a step reads: begin..end of the held ones, or else of the segment's.
  struct Keys {
    Segment segment;
    const Key* held;
    bool is_held;
    Count begin, end;
  };

  // A warp takes only segments that it can hold. Keys in global memory need more loads in flight.
  static constexpr int FEW = WARPS == 1 ? 2 : 4, MANY = sizeof(Key) <= 4 ? 16 : sizeof(Key) <= 8 ? 8 : 4;

  template <int EACH, class Visit, class After> WF_INLINE void for_each_key(Keys keys, Visit visit, After after) const {
    WF_NO_UNROLL for (Count first = keys.begin; first < keys.end; first += THREADS * EACH) {
      Key own[EACH];
      auto at = [&](int j) { return lesser<Count>(first + rank() + j * THREADS, keys.end - 1); };
      if (WARPS == 1 || keys.is_held) {
        WF_UNROLL for (int j = 0; j < EACH; j++) own[j] = load(keys.held + at(j));
      } else {
        WF_UNROLL for (int j = 0; j < EACH; j++) own[j] =
            Job::key(job.code(load(job.items + keys.segment.begin + at(j))), at(j));
      }
      WF_UNROLL for (int j = 0; j < EACH; j++) {
        if (first + rank() + j * THREADS < keys.end) visit(own[j]);
      }
      after();
    }
  }

  template <int EACH = FEW, class Visit> WF_INLINE void for_each_key(Keys keys, Visit visit) const {
    for_each_key<EACH>(keys, visit, [] {});
  }

  // Hands `list` each key in the search's range, and gives the thread's tally. Whole vectors are sifted with no branch,
  // a step ahead, and only the few items in doubt are made into keys.
  template <class List> WF_INLINE Tally<Count> filter(Keys keys, const Search& search, List& list) const {
    using Bits = typename Job::Bits;
    constexpr int RUN = 16 / sizeof(Bits), RUNS = lesser(LOADS, 32 / RUN), STEP = THREADS * RUN * RUNS;
    Tally<Count> tally = {};
    Key low = search.floor(), high = search.high;
    bool lists = !search.is_one_key();
    auto visit = [&](Code code, Count at) {
      Key key = Job::key(code, at);
      tally.below += key < low, tally.nans += job.is_nan(code);
      if (key < low || high < key) return;
      tally.inside++;
      if (lists) list.add(key);
    };

    const Bits* items = job.items + keys.segment.begin;
    Count begin = lesser<Count>(keys.begin + -u64(items + keys.begin) % 16 / sizeof(Bits), keys.end);
    Count end = keys.end - (keys.end - begin) % RUN;
    Packed<Bits, RUN> next[RUNS];
    // Past the end, the last vector is loaded again.
    auto fetch = [&](Count first) {
      WF_UNROLL for (int r = 0; r < RUNS; r++) {
        Count at = lesser<Count>(first + (r * THREADS + rank()) * RUN, end - RUN);
        next[r] = Dense<Bits>{(Bits*)items}.template run<RUN>(at);
      }
    };
    typename Job::Sieve sieve(job, Job::code_of(low), Job::code_of(high));
    if (begin < end) fetch(begin);
    WF_NO_UNROLL for (Count first = begin; first < end; first += STEP) {
      Bits own[RUNS * RUN];
      WF_UNROLL for (int j = 0; j < RUNS * RUN; j++) own[j] = next[j / RUN][j % RUN];
      if (first + STEP < end) fetch(first + STEP);
      u32 doubts = 0;
      WF_UNROLL for (int r = 0; r < RUNS; r++) {
        u32 below = 0, marks = 0;
        WF_UNROLL for (int j = r * RUN; j < (r + 1) * RUN; j++) {
          if (sieve.is_before(own[j])) below++;
          else if (!sieve.is_after(own[j])) marks |= 1u << j;
        }
        if (first + (r * THREADS + rank()) * RUN < end) tally.below += below, doubts |= marks;
      }
      WF_NO_UNROLL for (; doubts; doubts &= doubts - 1) {
        u32 index = lowest_bit(doubts);
        visit(job.code(pick<RUNS * RUN>(own, index)), first + (index / RUN * THREADS + rank()) * RUN + index % RUN);
      }
      list.after_step();
    }
    // The items before the first vector, and after the last.
    Count at = rank() < RUN ? keys.begin + rank() : end + (rank() - RUN);
    if (at < (rank() < RUN ? begin : keys.end)) visit(job.code(load(items + at)), at);
    return tally;
  }

  template <int EACH = FEW, class List> WF_INLINE void collect(Keys keys, const Search& search, List& list) const {
    Key low = search.floor(), span = search.high - low;
    auto visit = [&](Key key) {
      if (!(span < key - low)) list.add(key);
    };
    for_each_key<EACH>(keys, visit, [&] { list.after_step(); });
  }

  // Adds the keys to the cells, which are zero between the steps.
  template <int EACH = FEW> WF_INLINE void count_cells(Keys keys, const Search& search, int bits) const {
    Key low = search.low, span = search.high - low;
    for_each_key<EACH>(keys, [&](Key key) {
      if (!(span < key - low)) atomicAdd(shared.cells + u32(u64((key - low) >> bits)), Count(1));
    });
    sync();
  }

  // Finds the cells of the search's ranks, and clears all.
  WF_INLINE void find_cells(Count* cells, const Search& search) const {
    Count counts[OWN_CELLS], sum = 0;
    cells += rank() * OWN_CELLS;
    WF_UNROLL for (int j = 0; j < OWN_CELLS; j++) sum += counts[j] = load(cells + j);
    WF_UNROLL for (int j = 0; j < OWN_CELLS; j++) store(cells + j, Count(0));
    Count first = search.below + before(sum);
    WF_NO_UNROLL for (int which = 0; which < 2; which++) {
      Count wanted = which ? search.ranks.upper : search.ranks.lower;
      // The last thread answers for a rank that is missing, as it may be if the items change during the call.
      if (wanted < first || (wanted - first >= sum && rank() < THREADS - 1)) continue;
      FoundCell<Count> found = {rank() * OWN_CELLS, first, counts[0]};
      WF_UNROLL for (int j = 1; j < OWN_CELLS; j++) {
        if (found.below + found.inside <= wanted) found = {found.cell + 1, found.below + found.inside, counts[j]};
      }
      shared.found[which] = wanted - first < sum ? found : FoundCell<Count>{0, first, 0};
    }
    sync();
  }

  static WF_INLINE Pair closer(Pair a, Pair b) { return {greater(a.first, b.first), lesser(a.second, b.second)}; }

  template <int EACH = FEW> WF_INLINE Pair straddle(Keys keys, Key boundary) const {
    Pair pair = {Key(0), Job::last_key()};
    for_each_key<EACH>(keys, [&](Key key) {
      if (key < boundary) pair.first = greater(pair.first, key);
      else pair.second = lesser(pair.second, key);
    });
    return all(pair, closer);
  }

  // Shrinks the range to the held keys. If there are `groups`, a power of two, the range ends at the greatest of their
  // least keys instead: at least so many keys reach that, and seldom three times as many.
  WF_INLINE void tighten(Keys keys, Search& search, int groups) const {
    Pair ends = {Job::last_key(), Key(0)};
    for_each_key(keys, [&](Key key) { ends = {lesser(ends.first, key), greater(ends.second, key)}; });
    if (groups) ends.second = ends.first;
    WF_UNROLL for (int bit = WARP / 2; bit > 0; bit /= 2) {
      Pair other = shuffle_xor(ends, bit);
      bool is_within = groups && bit >= groups;
      ends = {lesser(ends.first, other.first), (other.second < ends.second) == is_within ? other.second : ends.second};
    }
    ends = join_warps(ends, [=](Pair a, Pair b) {
      return Pair{lesser(a.first, b.first), (b.second < a.second) == bool(groups) ? b.second : a.second};
    });
    search.low = ends.first, search.high = lesser(search.high, ends.second);
  }

  // Guesses a range that holds the wanted ranks, from the keys of one run in each even stretch of the segment.
  WF_INLINE Search guess(Segment segment) const {
    u32 count = lesser<Count>(greater<Count>(segment.length / 16, THREADS), MOST_SAMPLED) / 8 * 8, nans = 0;
    // Whole sectors are read, unless the sample is a tiny part of the items.
    u32 run_bits = segment.length / count < 256 ? 3 : 0;
    Count stretch = segment.length / (count >> run_bits);
    u32 choices = lesser<Count>(stretch >> run_bits, ~0u);
    constexpr int EACH = THREADS < 1024 || Job::IS_TOP ? 4 : 8;
    WF_NO_UNROLL for (u32 first = rank(); first < count; first += THREADS * EACH) {
      Count places[EACH];
      Code bits[EACH];
      WF_UNROLL for (int j = 0; j < EACH; j++) {
        u32 at = lesser(first + j * THREADS, count - 1), run = at >> run_bits, noise = (run + 1) * 0x9e3779b9u;
        noise = multiply_high((noise ^ noise >> 15) * 0x85ebca6bu, choices);
        places[j] = run * stretch + (Count(noise) << run_bits) + at - (run << run_bits);
        bits[j] = load(job.items + segment.begin + places[j]);
      }
      WF_UNROLL for (int j = 0; j < EACH; j++) {
        if (first + j * THREADS >= count) break;
        nans += job.is_nan(job.code(bits[j])),
            shared.held[first + j * THREADS] = Job::key(job.code(bits[j]), places[j]);
      }
    }
    u32 numbers = count - total(nans);

    // A binomial rank strays by 3.5 standard deviations about once in 2,000 times.
    f32 part = Job::IS_TOP ? lesser(f32(job.k) / f32(segment.length), 1.0f) : f32(job.q), middle = part * numbers;
    f32 margin = 3.5f * sqrtf(middle * (1 - part)) + 3 + (1 << run_bits);
    Keys keys = {segment, shared.held, true, 0, count};
    Search all = Search::from_guess(Key(0), Job::last_key());
    Search found = Search::from_guess(Key(0), Job::COUNTS_NANS ? Job::last_key(job.last_number) : Job::last_key());
    tighten(keys, all, 0);
    WF_NO_UNROLL for (int side = Job::IS_TOP; side < 2; side++) {
      f32 wanted = side ? middle + margin : middle - margin;
      if (wanted < 0 || wanted >= numbers) continue;
      Search search = all;
      search.ranks.lower = search.ranks.upper = wanted, search.inside = count;
      WF_NO_UNROLL while (search.inside > margin / 4 && search.low < search.high) {
        int bits = search.template cell_bits<CELLS>();
        count_cells(keys, search, bits), find_cells(shared.cells, search);
        search.take_cells(bits, shared.found[0], shared.found[0]);
      }
      (side ? found.high : found.low) = side ? search.high : search.low;
    }
    sync();
    return found;
  }

  // Sorts so many finalists by a bitonic network.
  WF_INLINE void sort_finalists(u32 count) const {
    u32 places = 2 << highest_bit(count - 1);
    for (u32 at = count + rank(); at < places; at += THREADS) shared.finalists[at] = Job::last_key();
    WF_NO_UNROLL for (u32 run = 2; run <= places; run *= 2) {
      WF_NO_UNROLL for (u32 half = run / 2; half > 0; half /= 2) {
        sync();
        WF_NO_UNROLL for (u32 pair = rank(); pair < places / 2; pair += THREADS) {
          u32 left = 2 * pair - (pair & (half - 1)), right = left ^ (2 * half == run ? run - 1 : half);
          Key a = shared.finalists[left], b = shared.finalists[right];
          if (b < a) shared.finalists[left] = b, shared.finalists[right] = a;
        }
      }
    }
    sync();
  }

  // Writes the results, from so many finalists.
  WF_INLINE void conclude(Segment segment, const Search& search, u32 count) const {
    bool is_sorted = Job::IS_TOP && FINALISTS > MOST_COUNTED && count > MOST_COUNTED;
    if (is_sorted) sort_finalists(count);
    WF_NO_UNROLL for (u32 at = rank(); at < count; at += THREADS) {
      Key key = shared.finalists[at];
      u32 place = is_sorted ? at : 0;
      for (u32 other = 0; other < (is_sorted ? 0 : count); other++) {
        if constexpr (Job::IS_PLACED) place += shared.finalists[other] < key;
        else place += precedes(shared.finalists[other], other, key, at);
      }
      if constexpr (Job::IS_TOP) {
        if (place <= search.ranks.upper) job.put_top(segment, place, key);
      } else {
        if (search.below + place == search.ranks.lower) shared.answers.first = key;
        if (search.below + place == search.ranks.upper) shared.answers.second = key;
      }
    }
    sync();
    if constexpr (Job::IS_TOP) job.pad_top(segment, search.ranks.upper + 1 + rank(), THREADS);
    else if (rank() == 0) job.put_quantile(segment, search.ranks, shared.answers.first, shared.answers.second);
  }

  // Writes the result of a search that needs no finalists.
  WF_INLINE void settle(Segment segment, const Search& search, Pair keys) const {
    if constexpr (Job::IS_TOP) job.pad_top(segment, rank(), THREADS);
    else if (rank() == 0) job.put_quantile(segment, search.ranks, keys.first, keys.second);
  }

  // A list that the team fills in any order. It counts the keys that do not fit too.
  struct List {
    u32& count;
    Key* keys;
    Count capacity;

    WF_INLINE void add(Key key) const {
      if (u32 at = atomicAdd(&count, 1u); at < capacity) store(keys + at, key);
    }
    WF_INLINE void after_step() const {}
  };

  WF_INLINE List new_list(Key* keys, Count capacity) const {
    sync();
    if (rank() == 0) shared.appended[0] = 0;
    sync();
    return {shared.appended[0], keys, capacity};
  }

  // Holds every key of a segment that fits.
  WF_INLINE Search hold(Segment segment) const {
    Search search = Search::from_guess(Key(0), Job::last_key());
    Count nans = 0;
    const auto* items = job.items + segment.begin;
    WF_NO_UNROLL for (int first = rank(), length = segment.length; first < length; first += 8 * THREADS) {
      Code bits[8];
      WF_UNROLL for (int j = 0; j < 8; j++) bits[j] =
          j * THREADS < length - first ? load(items + first + j * THREADS) : 0;
      WF_UNROLL for (int j = 0; j < 8; j++) {
        if (j * THREADS >= length - first) break;
        Code code = job.code(bits[j]);
        nans += job.is_nan(code), shared.held[first + j * THREADS] = Job::key(code, first + j * THREADS);
      }
    }
    if (Job::COUNTS_NANS) nans = total(nans);
    else sync();
    search.after_filter(job, segment.length, {0, segment.length, nans}, CAPACITY, room);
    return search;
  }

  WF_INLINE void select(Segment segment) const {
    sync();
    Search search;
    if constexpr (WARPS == 1) search = hold({segment.index, segment.begin, lesser<Count>(segment.length, CAPACITY)});
    else search = segment.length <= CAPACITY ? hold(segment) : guess(segment);
    // The range is tightened once, as soon as its keys are held.
    bool is_loose = true;
    WF_NO_UNROLL while (search.step != SETTLED) {
      Keys keys = {segment, shared.held, search.is_held, 0, search.is_held ? search.held : segment.length};
      if (WARPS > 1 && search.step == FILTER) {
        List list = new_list(shared.held, CAPACITY);
        is_loose = !search.is_measured;
        search.after_filter(job, segment.length, total(filter(keys, search, list)), CAPACITY, room);
        is_loose &= search.is_held;
      } else if (search.step == NARROW && is_loose) {
        int groups = Job::IS_TOP && job.k <= 16 ? 1 << highest_bit(u32(2 * job.k - 1)) : 0;
        tighten(keys, search, groups), is_loose = false;
        // Collecting tells how many keys that has left.
        if (groups) search.step = COLLECT;
        else search.choose(CAPACITY, room);
      } else if (search.step == NARROW) {
        int bits = search.template cell_bits<CELLS>();
        count_cells(keys, search, bits), find_cells(shared.cells, search);
        search.after_narrow(bits, shared.found, CAPACITY, room);
      } else if (!Job::IS_TOP && search.step == STRADDLE) {
        return settle(segment, search, straddle(keys, search.low));
      } else {
        List list = new_list(Job::IS_STAGED ? job.staged + segment.index * job.k : shared.finalists, room);
        collect(keys, search, list);
        sync();
        if (Job::IS_TOP && list.count > room && search.kept() > room && search.low < search.high) {
          search.inside = list.count, search.step = NARROW;
          continue;
        }
        if (!Job::IS_STAGED) conclude(segment, search, lesser<Count>(list.count, room));
        return;
      }
    }
    settle(segment, search, {search.low, search.low});
  }
};

}  // namespace wf
