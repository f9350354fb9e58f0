// CUB behind a C interface, so that a benchmark times it on the same buffers as every other peer.
// Each function follows CUB's two-phase protocol: a null workspace asks for the size.
#include <cub/cub.cuh>
#include <cub/device/device_segmented_scan.cuh>
#include <cub/device/device_topk.cuh>
#include <cuda/execution>
#include <cuda/iterator>
#include <cuda/std/complex>
#include <cuda_fp16.h>
#include <cstdint>

using i64 = long long;
using c64 = cuda::std::complex<float>;
#define PEER(name, ...) extern "C" int name(void* w, size_t* wb, cudaStream_t s, __VA_ARGS__)

struct NanMax {
  __device__ float operator()(float a, float b) const { return (a != a || a > b) ? a : b; }
};
struct Widen {
  __device__ float operator()(__half h) const { return __half2float(h); }
};

PEER(sum_f32, const float* x, float* y, i64 n) { return cub::DeviceReduce::Sum(w, *wb, x, y, n, s); }
PEER(sum_f64, const double* x, double* y, i64 n) { return cub::DeviceReduce::Sum(w, *wb, x, y, n, s); }
PEER(sum_u8, const uint8_t* x, unsigned long long* y, i64 n) { return cub::DeviceReduce::Sum(w, *wb, x, y, n, s); }
PEER(sum_c64, const c64* x, c64* y, i64 n) { return cub::DeviceReduce::Sum(w, *wb, x, y, n, s); }
PEER(sum_f16, const __half* x, float* y, i64 n) {
  return cub::DeviceReduce::TransformReduce(w, *wb, x, y, n, cuda::std::plus<>{}, Widen{}, 0.f, s);
}
PEER(sum_f32_portable, const float* x, float* y, i64 n) {  // the same bits on every GPU
  namespace ex = cuda::execution;
  if (!w) return *wb = 1, 0;
  return cub::DeviceReduce::Sum(x, y, int(n), cuda::std::execution::env{cuda::stream_ref{s}, ex::require(ex::determinism::gpu_to_gpu)});
}
PEER(max_f32, const float* x, float* y, i64 n) { return cub::DeviceReduce::Reduce(w, *wb, x, y, n, NanMax{}, -INFINITY, s); }
PEER(argmax_f32, const float* x, float* y, i64* at, i64 n) { return cub::DeviceReduce::ArgMax(w, *wb, x, y, at, n, s); }
PEER(argmax_u8, const uint8_t* x, uint8_t* y, i64* at, i64 n) { return cub::DeviceReduce::ArgMax(w, *wb, x, y, at, n, s); }

PEER(seg_sum_f32, const float* x, float* y, const int* o, i64 m) {
  return cub::DeviceSegmentedReduce::Sum(w, *wb, x, y, m, o, o + 1, s);
}
PEER(seg_argmax_f32, const float* x, cub::KeyValuePair<int, float>* y, const int* o, i64 m) {
  return cub::DeviceSegmentedReduce::ArgMax(w, *wb, x, y, m, o, o + 1, s);
}
PEER(range_sum_f32, const float* x, float* y, const int* begins, const int* ends, i64 m) {
  return cub::DeviceSegmentedReduce::Sum(w, *wb, x, y, m, begins, ends, s);
}
PEER(sort_pairs, const unsigned* k, unsigned* ko, const unsigned* v, unsigned* vo, i64 n, i64 bits) {
  return cub::DeviceRadixSort::SortPairs(w, *wb, k, ko, v, vo, int(n), 0, int(bits), s);
}
PEER(rows_sum_f32, const float* x, float* y, i64 m, i64 k) {
  return cub::DeviceSegmentedReduce::Sum(w, *wb, x, y, m, int(k), s);
}
PEER(by_key_f32, const int* k, int* ko, const float* x, float* y, int* runs, i64 n) {
  return cub::DeviceReduce::ReduceByKey(w, *wb, k, ko, x, y, runs, cuda::std::plus<>{}, int(n), s);
}

PEER(scan_f32, const float* x, float* y, i64 n) { return cub::DeviceScan::InclusiveSum(w, *wb, x, y, int(n), s); }
PEER(scan_f32_repeatable, const float* x, float* y, i64 n) {  // the same bits on every run; allocates for itself
  namespace ex = cuda::execution;
  if (!w) return *wb = 1, 0;
  return cub::DeviceScan::InclusiveSum(x, y, int(n), cuda::std::execution::env{cuda::stream_ref{s}, ex::require(ex::determinism::run_to_run)});
}
PEER(scan_f64, const double* x, double* y, i64 n) { return cub::DeviceScan::InclusiveSum(w, *wb, x, y, int(n), s); }
PEER(scan_i32, const int* x, int* y, i64 n) { return cub::DeviceScan::InclusiveSum(w, *wb, x, y, int(n), s); }
PEER(scan_i64, const i64* x, i64* y, i64 n) { return cub::DeviceScan::InclusiveSum(w, *wb, x, y, int(n), s); }
PEER(seg_scan_f32, const float* x, float* y, const int* o, i64 m) {
  return cub::DeviceSegmentedScan::InclusiveSegmentedSum(w, *wb, x, y, o, o + 1, m, s);
}
PEER(scan_by_key_f32, const int* k, const float* x, float* y, i64 n) {
  return cub::DeviceScan::InclusiveSumByKey(w, *wb, k, x, y, int(n), cuda::std::equal_to<>{}, s);
}

#define RADIX_SORTS(tag, Key)                                                                   \
  PEER(radix_keys_##tag, const Key* x, Key* y, i64 n) {                                         \
    return cub::DeviceRadixSort::SortKeys(w, *wb, x, y, int(n), 0, 8 * sizeof(Key), s);         \
  }                                                                                             \
  PEER(radix_pairs_##tag, const Key* x, Key* y, const unsigned* v, unsigned* vo, i64 n) {       \
    return cub::DeviceRadixSort::SortPairs(w, *wb, x, y, v, vo, int(n), 0, 8 * sizeof(Key), s); \
  }
RADIX_SORTS(u32, unsigned)
RADIX_SORTS(u64, unsigned long long)
RADIX_SORTS(f32, float)
PEER(seg_keys_f32, const float* x, float* y, const int* o, i64 m, i64 n) {
  return cub::DeviceSegmentedSort::StableSortKeys(w, *wb, x, y, n, m, o, o + 1, s);
}
PEER(seg_pairs_f32, const float* x, float* y, const unsigned* v, unsigned* vo, const int* o, i64 m, i64 n) {
  return cub::DeviceSegmentedSort::StableSortPairs(w, *wb, x, y, v, vo, n, m, o, o + 1, s);
}

struct Under {
  float limit;
  __device__ bool operator()(float x) const { return x < limit; }
};
PEER(select_f32, const float* x, float* y, int* count, i64 percent, i64 n) {
  return cub::DeviceSelect::If(w, *wb, x, y, count, n, Under{percent / 100.f}, s);
}
PEER(flagged_f32, const float* x, const bool* flags, float* y, int* count, i64 n) {
  return cub::DeviceSelect::Flagged(w, *wb, x, flags, y, count, n, s);
}
PEER(partition_f32, const float* x, float* y, int* count, i64 percent, i64 n) {
  return cub::DevicePartition::If(w, *wb, x, y, count, int(n), Under{percent / 100.f}, s);
}
PEER(runs_i32, const int* x, int* keys, int* lengths, int* count, i64 n) {
  return cub::DeviceRunLengthEncode::Encode(w, *wb, x, keys, lengths, count, int(n), s);
}
PEER(search_f32, const float* sorted, const float* x, i64* y, i64 m, i64 n) {
  return cub::DeviceFind::LowerBound(w, *wb, sorted, int(m), x, int(n), y, cuda::std::less<>{}, s);
}
PEER(merge_f32, const float* a, const float* b, float* y, i64 m, i64 n) {
  return cub::DeviceMerge::MergeKeys(w, *wb, a, m, b, n, y, cuda::std::less<>{}, s);
}

PEER(hist_u8, const uint8_t* x, unsigned* h, i64 n) { return cub::DeviceHistogram::HistogramEven(w, *wb, x, h, 257, 0, 256, int(n), s); }
PEER(hist_i32, const int* x, unsigned* h, i64 bins, i64 n) {
  return cub::DeviceHistogram::HistogramEven(w, *wb, x, h, int(bins + 1), 0, int(bins), int(n), s);
}
PEER(hist_f32, const float* x, unsigned* h, i64 bins, i64 n) {
  return cub::DeviceHistogram::HistogramEven(w, *wb, x, h, int(bins + 1), 0.f, 1.f, int(n), s);
}
PEER(hist_edges_f32, const float* x, unsigned* h, const float* edges, i64 bins, i64 n) {
  return cub::DeviceHistogram::HistogramRange(w, *wb, x, h, int(bins + 1), edges, int(n), s);
}

// CUB's self-allocating calls draw on the default pool: keep its memory, so they pay for no allocation.
extern "C" int keep_pool() {
  cudaMemPool_t pool;
  unsigned long long all = ~0ull;
  cudaDeviceGetDefaultMemPool(&pool, 0);
  return cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &all);
}

PEER(topk_f32, const float* x, float* y, int* at, i64 n, i64 k) {  // in no order, and ties vary between runs
  namespace ex = cuda::execution;
  auto env = cuda::std::execution::env{cuda::stream_ref{s}, ex::require(ex::determinism::not_guaranteed, ex::output_ordering::unsorted)};
  return cub::DeviceTopK::MaxPairs(w, *wb, x, y, cuda::counting_iterator<int>(0), at, int(n), int(k), env);
}
