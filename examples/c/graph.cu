// Captures a kernel of its own and four of warpfold's calls in a CUDA graph, with one workspace of its own. It replays
// the graph on new data, and checks the results on the host.
//
//   nvcc -std=c++17 -arch=native graph.cu $(pkg-config --cflags --libs warpfold)
#include <warpfold.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <vector>
#include <warpfold/collectives.cuh>

constexpr int THREADS = 256, COUNT = 4000 * THREADS, BINS = 64;

void require(bool holds, const char* otherwise) {
  if (!holds) std::fprintf(stderr, "%s\n", otherwise), std::exit(EXIT_FAILURE);
}
void check(cudaError_t error) { require(error == cudaSuccess, cudaGetErrorString(error)); }
void check(warpfold_status status) { require(status == WARPFOLD_OK, warpfold_last_error()); }

template <class T, warpfold_dtype DTYPE> struct Array {
  T* data;
  int64_t count;

  explicit Array(int64_t count) : count(count) { check(cudaMalloc(&data, count * sizeof(T))); }
  Array(const Array&) = delete;
  ~Array() { cudaFree(data); }

  operator warpfold_input() const { return {data, DTYPE, count}; }
  operator warpfold_output() { return {data, DTYPE, count}; }

  void upload(const std::vector<T>& items, cudaStream_t stream) {
    check(cudaMemcpyAsync(data, items.data(), count * sizeof(T), cudaMemcpyHostToDevice, stream));
  }

  std::vector<T> download() const {
    std::vector<T> items(count);
    check(cudaMemcpy(items.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
    return items;
  }
};

// How far each item is below the greatest of its block so far.
__global__ void drops(const int* prices, int* below) {
  __shared__ warpfold::Block<int, THREADS> block;
  int item = blockIdx.x * THREADS + threadIdx.x;
  below[item] = block.inclusive_scan(prices[item], warpfold::Max{}) - prices[item];
}

int main() {
  std::vector<int> bounds = {0};
  while (bounds.back() < COUNT) bounds.push_back(std::min(COUNT, bounds.back() + std::rand() % 300));
  Array<int, WARPFOLD_I32> prices(COUNT), below(COUNT), offsets(bounds.size()), deepest(1);
  Array<int64_t, WARPFOLD_I64> where(1), sums(bounds.size() - 1), running(COUNT), counts(BINS);

  warpfold_queue queue = {WARPFOLD_CUDA};
  queue.flags = WARPFOLD_UNCHECKED;
  std::function<warpfold_status()> calls[] = {
      [&] { return warpfold_reduce(&queue, WARPFOLD_ARGMAX, below, nullptr, where, deepest); },
      [&] { return warpfold_reduce_segments(&queue, WARPFOLD_SUM, below, offsets, nullptr, sums, {}); },
      [&] { return warpfold_scan(&queue, WARPFOLD_SUM, below, {}, 0, nullptr, running); },
      [&] { return warpfold_histogram_even(&queue, below, {}, 0, 1024, counts); },
  };

  // Calls on one stream run in turn, so they can share the largest workspace.
  int64_t needed = 0, most = 0;
  queue.needed_bytes = &needed;
  for (auto& call : calls) check(call()), most = std::max(most, needed);
  Array<char, WARPFOLD_U8> workspace(most);
  queue.workspace = workspace.data, queue.workspace_bytes = most, queue.needed_bytes = nullptr;

  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  check(cudaStreamCreate(&stream));
  queue.stream = stream;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  drops<<<COUNT / THREADS, THREADS, 0, stream>>>(prices.data, below.data);
  check(cudaGetLastError());
  for (auto& call : calls) check(call());
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiateWithFlags(&replay, graph, 0));

  offsets.upload(bounds, stream);
  for (int round = 1; round <= 3; round++) {
    std::vector<int> items(COUNT);
    for (int& item : items) item = std::rand() % (300 * round);
    prices.upload(items, stream);
    check(cudaGraphLaunch(replay, stream));
    check(cudaStreamSynchronize(stream));

    std::vector<int64_t> totals(COUNT), tally(BINS), parts;
    for (int at = 0, top = 0; at < COUNT; at++) {
      top = std::max(at % THREADS ? top : 0, items[at]), items[at] = top - items[at];
      totals[at] = (at ? totals[at - 1] : 0) + items[at], tally[items[at] / 16]++;
    }
    for (size_t k = 1; k < bounds.size(); k++) {
      parts.push_back(std::accumulate(items.begin() + bounds[k - 1], items.begin() + bounds[k], int64_t(0)));
    }
    auto greatest = std::max_element(items.begin(), items.end());
    require(deepest.download()[0] == *greatest && where.download()[0] == greatest - items.begin(), "argmax is wrong");
    require(sums.download() == parts, "a segment's sum is wrong");
    require(running.download() == totals, "the scan is wrong");
    require(counts.download() == tally, "the histogram is wrong");
    std::printf("replay %d is right: the deepest drop is %d\n", round, *greatest);
  }
}
