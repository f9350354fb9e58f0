// warpfold's C interface. cbindgen writes this file.
//
// Arrays are dense, and aligned to their items. One whose fields are all zero, `{0}`, is left out. Pointers must be of
// the queue's device, but those to single numbers and to the queue are the host's. On a GPU a call waits for any
// checks, is queued and returns, so its arrays must last until the stream has run it. Any thread may make calls.
//
// The examples run on the CPU. They leave out the test of each call's status, and assume these definitions:
//
// ```c
// #include <assert.h>
// #include <string.h>
// #include <warpfold.h>
//
// #define IN(array, type) ((warpfold_input){array, WARPFOLD_##type, sizeof array / sizeof *array})
// #define OUT(array, type) ((warpfold_output){array, WARPFOLD_##type, sizeof array / sizeof *array})
//
// const warpfold_queue cpu = {.device_type = WARPFOLD_CPU};
// const warpfold_input no_input = {0};
// const warpfold_output no_output = {0};
// ```

#ifndef WARPFOLD_H
#define WARPFOLD_H

#include <stdint.h>

// A flag of the calls that take ids: an item whose id is out of range, such as -1, is in no group. The ids then need
// no check, so the call never waits.
#define WARPFOLD_DROP 32

// This header's release, as major * 1000000 + minor * 1000 + patch. A later library serves its callers too.
#define WARPFOLD_VERSION 2000

// A queue's flag: offsets, ids, indices, counts and edges are not checked, so no call waits, as graph capture
// requires. Bad ones then give unspecified results, but no other memory is touched.
#define WARPFOLD_UNCHECKED 1

// A scan's flag: each item is left out of its own result, so the first is `initial`, or else the identity.
#define WARPFOLD_EXCLUSIVE 2

// A scan's flag: the scan runs backwards, so each result is that of the items from there to the end.
#define WARPFOLD_REVERSE 4

// A search's flag: the items that tie with a key are counted too.
#define WARPFOLD_RIGHT 16

// A flag of `warpfold_quantiles`: NaN items are left out. If none is left, the result is NaN.
#define WARPFOLD_SKIPNA 64

// A sort's flag: the greatest come first. NaN is still last, and ties still keep their order.
#define WARPFOLD_DESCENDING 8

// What a call returns. After any error but the device's or an internal one, nothing has been written.
typedef int32_t warpfold_status;

// A kind of device, by DLPack's number for it.
typedef int32_t warpfold_device_type;

// Where and how a call runs. All but `device_type` may be zero.
typedef struct warpfold_queue {
  warpfold_device_type device_type;
  // The GPU's number, counted from 0.
  int32_t device_id;
  // A `cudaStream_t` of the card's primary context, or a `hipStream_t`. Null is the default stream.
  void *stream;
  // Memory on the card for the call to work in, at any alignment. If it is null, warpfold brings its own.
  void *workspace;
  int64_t workspace_bytes;
  // Unless this is null, the call only writes here the `workspace_bytes` that it needs. Its arrays may then be null.
  int64_t *needed_bytes;
  // 0 or `WARPFOLD_UNCHECKED`. Unknown flags are refused, so a later release can use one to mark a longer struct.
  uint32_t flags;
} warpfold_queue;

// An element type. A complex one is named by the bits of both parts, so `WARPFOLD_C64` is two floats.
typedef int32_t warpfold_dtype;

// `count` items that are read. If there are none, `data` may be null.
typedef struct warpfold_input {
  const void *data;
  warpfold_dtype dtype;
  int64_t count;
} warpfold_input;

// Room for exactly `count` results. It must overlap no other array, but a scan or a sort may write over its input.
typedef struct warpfold_output {
  void *data;
  warpfold_dtype dtype;
  int64_t count;
} warpfold_output;

// An operator, such as `WARPFOLD_SUM`. Its result has NumPy's type, so a sum of `WARPFOLD_I32` is `WARPFOLD_I64`.
typedef int32_t warpfold_op;

// How a quantile is found where it lies between two items: by a line, as one of them, or as their mean.
typedef int32_t warpfold_method;

// A semiring, whose name gives its addition and then its multiplication.
typedef int32_t warpfold_semiring;

// A sparse matrix in compressed rows, with 32- or 64-bit row pointers and indices.
typedef struct warpfold_csr {
  int64_t rows;
  int64_t columns;
  // Row `r` is the entries from `indptr[r]` up to, but not including, `indptr[r + 1]`.
  struct warpfold_input indptr;
  // The column of each entry. Within a row they may be unsorted, and may repeat.
  struct warpfold_input indices;
  // The value of each entry. If it is left out the matrix is a pattern, whose products skip the multiplication.
  struct warpfold_input data;
} warpfold_csr;

// The values of `warpfold_dtype`.
#define WARPFOLD_BOOL 1

#define WARPFOLD_I8 2

#define WARPFOLD_I16 3

#define WARPFOLD_I32 4

#define WARPFOLD_I64 5

#define WARPFOLD_U8 6

#define WARPFOLD_U16 7

#define WARPFOLD_U32 8

#define WARPFOLD_U64 9

#define WARPFOLD_F16 10

#define WARPFOLD_BF16 11

#define WARPFOLD_F32 12

#define WARPFOLD_F64 13

#define WARPFOLD_C32 14

#define WARPFOLD_C64 15

#define WARPFOLD_C128 16

// The values of `warpfold_op`.
#define WARPFOLD_SUM 101

#define WARPFOLD_PROD 102

#define WARPFOLD_MIN 103

#define WARPFOLD_MAX 104

#define WARPFOLD_ARGMIN 105

#define WARPFOLD_ARGMAX 106

#define WARPFOLD_ANY 107

#define WARPFOLD_ALL 108

#define WARPFOLD_COUNT 109

#define WARPFOLD_MEAN 110

#define WARPFOLD_VAR 111

#define WARPFOLD_STD 112

#define WARPFOLD_LOGSUMEXP 113

#define WARPFOLD_REPRODUCIBLE_SUM 114

#define WARPFOLD_FIRST 115

#define WARPFOLD_LAST 116

// The values of `warpfold_semiring`.
#define WARPFOLD_PLUS_TIMES 201

#define WARPFOLD_MIN_PLUS 202

#define WARPFOLD_MAX_PLUS 203

#define WARPFOLD_MAX_TIMES 204

#define WARPFOLD_MAX_MIN 205

#define WARPFOLD_OR_AND 206

// The values of `warpfold_method`.
#define WARPFOLD_LINEAR 301

#define WARPFOLD_LOWER 302

#define WARPFOLD_HIGHER 303

#define WARPFOLD_MIDPOINT 304

#define WARPFOLD_NEAREST 305

// The values of `warpfold_device_type`.
#define WARPFOLD_CPU 1

#define WARPFOLD_CUDA 2

#define WARPFOLD_HIP 10

// The values of `warpfold_status`, of which this one is success.
#define WARPFOLD_OK 0

// A null pointer, an unknown id, a bad size or value, or too small a workspace.
#define WARPFOLD_ERROR_VALUE 1

// An element type that the call cannot take.
#define WARPFOLD_ERROR_TYPE 2

// An allocation failed.
#define WARPFOLD_ERROR_MEMORY 3

// A missing driver or compiler, or a failed launch.
#define WARPFOLD_ERROR_DEVICE 4

// A fault of warpfold's own.
#define WARPFOLD_ERROR_INTERNAL 5

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Keeps the items of `x` whose flags are not zero, in their order. It never waits.
//
// - `flags` has one item of any type for each of `x`.
// - `out` has the type of `x`, and any count. It takes as many of the first results as fit, and the rest of it is
//   unspecified.
// - `out_size` is one int64 on the device, which takes the true number of results.
//
// ```c
// uint8_t flags[] = {1, 0, 1};
// float x[] = {5, 6, 7}, kept[3];
// int64_t size[1];
// warpfold_compress(&cpu, IN(flags, U8), IN(x, F32), OUT(kept, F32), OUT(size, I64));
// assert(size[0] == 2 && kept[0] == 5 && kept[1] == 7);
// ```
warpfold_status warpfold_compress(const struct warpfold_queue *queue,
                                  struct warpfold_input flags,
                                  struct warpfold_input x,
                                  struct warpfold_output out,
                                  struct warpfold_output out_size);

// Gives the positions of the items of `x` that are not zero, as int64. `out` and `out_size` are as for
// `warpfold_compress`.
//
// ```c
// double x[] = {0, 2, 0, -1};
// int64_t positions[4], size[1];
// warpfold_flatnonzero(&cpu, IN(x, F64), OUT(positions, I64), OUT(size, I64));
// assert(size[0] == 2 && positions[0] == 1 && positions[1] == 3);
// ```
warpfold_status warpfold_flatnonzero(const struct warpfold_queue *queue,
                                     struct warpfold_input x,
                                     struct warpfold_output out,
                                     struct warpfold_output out_size);

// Puts the items of `x` whose `flags` are not zero before the others. Both parts keep their order.
//
// - `out` has the type and the count of `x`.
// - `out_size` is one int64 on the device, which takes the size of the first part.
//
// ```c
// uint8_t flags[] = {0, 1, 0, 1};
// int32_t x[] = {5, 6, 7, 8}, parted[4];
// int64_t size[1];
// warpfold_partition_by(&cpu, IN(flags, U8), IN(x, I32), OUT(parted, I32), OUT(size, I64));
// assert(size[0] == 2 && parted[0] == 6 && parted[1] == 8 && parted[2] == 5 && parted[3] == 7);
// ```
warpfold_status warpfold_partition_by(const struct warpfold_queue *queue,
                                      struct warpfold_input flags,
                                      struct warpfold_input x,
                                      struct warpfold_output out,
                                      struct warpfold_output out_size);

// Gives the first item and the length of each run of equal items of `x`. Each NaN is a run of its own.
//
// - `out_values` and `out_size` are as `out` and `out_size` are for `warpfold_compress`.
// - `out_lengths` has an int64 for each place of `out_values`.
//
// ```c
// int16_t x[] = {7, 7, 3}, values[3];
// int64_t lengths[3], size[1];
// warpfold_run_lengths(&cpu, IN(x, I16), OUT(values, I16), OUT(lengths, I64), OUT(size, I64));
// assert(size[0] == 2 && values[0] == 7 && lengths[0] == 2 && values[1] == 3 && lengths[1] == 1);
// ```
warpfold_status warpfold_run_lengths(const struct warpfold_queue *queue,
                                     struct warpfold_input x,
                                     struct warpfold_output out_values,
                                     struct warpfold_output out_lengths,
                                     struct warpfold_output out_size);

// Repeats each item of `x` by its count.
//
// - `counts` has a 32- or 64-bit integer for each item, or one for all. Unless the queue is `WARPFOLD_UNCHECKED`,
//   counts that are negative or add up to 2^63 are refused.
// - `out` and `out_size` are as for `warpfold_compress`.
//
// ```c
// float x[] = {5, 6, 7}, repeated[3];
// int32_t counts[] = {2, 0, 1};
// int64_t size[1];
// warpfold_repeat(&cpu, IN(x, F32), IN(counts, I32), OUT(repeated, F32), OUT(size, I64));
// assert(size[0] == 3 && repeated[0] == 5 && repeated[1] == 5 && repeated[2] == 7);
// ```
warpfold_status warpfold_repeat(const struct warpfold_queue *queue,
                                struct warpfold_input x,
                                struct warpfold_input counts,
                                struct warpfold_output out,
                                struct warpfold_output out_size);

// Reduces the items of each id, in any order of the ids, with the same bits every run.
//
// - `ids` has an integer or a bool for each item of `x`, from 0 to under the count of `out`.
// - `flags` is 0 or `WARPFOLD_DROP`.
// - `out` takes a result for each id. argmin and argmax count from the start of `x`.
// - `op`, `initial` and `values` are as for `warpfold_reduce_segments`.
//
// ```c
// int32_t ids[] = {2, 0, 2, -1};
// float x[] = {4, 9, 2, 7}, sums[3];
// warpfold_reduce_by_id(&cpu, WARPFOLD_SUM, IN(ids, I32), IN(x, F32), WARPFOLD_DROP, NULL, OUT(sums, F32), no_output);
// assert(sums[0] == 9 && sums[1] == 0 && sums[2] == 6);
// ```
warpfold_status warpfold_reduce_by_id(const struct warpfold_queue *queue,
                                      warpfold_op op,
                                      struct warpfold_input ids,
                                      struct warpfold_input x,
                                      uint32_t flags,
                                      const void *initial,
                                      struct warpfold_output out,
                                      struct warpfold_output values);

// Groups items by their ids, as a router does with tokens. The items of id `g` are `order[offsets[g]]` up to, but not
// including, `order[offsets[g + 1]]`, in their own order.
//
// - `ids` and `flags` are as for `warpfold_reduce_by_id`. Dropped items come last in `order`.
// - `offsets` takes one more integer than there are groups, of `WARPFOLD_I32` or `WARPFOLD_I64`.
// - `order` takes one of the same type for each id.
//
// ```c
// uint8_t ids[] = {1, 0, 1};
// int32_t offsets[3], order[3];
// warpfold_group_ids(&cpu, IN(ids, U8), 0, OUT(offsets, I32), OUT(order, I32));
// assert(offsets[1] == 1 && offsets[2] == 3 && order[0] == 1 && order[1] == 0 && order[2] == 2);
// ```
warpfold_status warpfold_group_ids(const struct warpfold_queue *queue,
                                   struct warpfold_input ids,
                                   uint32_t flags,
                                   struct warpfold_output offsets,
                                   struct warpfold_output order);

// Gives the distinct items of `x`, sorted, with all NaNs as one and both zeros as one. It never waits.
//
// - `out` and `out_size` are as for `warpfold_compress`.
// - `index` may be left out. It takes the first position of each distinct item, and has the count of `out`.
// - `inverse` may be left out. It takes, for each item of `x`, its position among the distinct ones.
// - `counts` may be left out. It takes how often each distinct item occurs, and has the count of `out`.
//
// Those three are of `WARPFOLD_I64`.
//
// ```c
// uint64_t x[] = {7, 3, 7}, keys[3];
// int64_t inverse[3], size[1];
// warpfold_unique(&cpu, IN(x, U64), OUT(keys, U64), no_output, OUT(inverse, I64), no_output, OUT(size, I64));
// assert(size[0] == 2 && keys[0] == 3 && keys[1] == 7 && inverse[0] == 1 && inverse[1] == 0);
// ```
warpfold_status warpfold_unique(const struct warpfold_queue *queue,
                                struct warpfold_input x,
                                struct warpfold_output out,
                                struct warpfold_output index,
                                struct warpfold_output inverse,
                                struct warpfold_output counts,
                                struct warpfold_output out_size);

// Counts samples in bins of one width, whose edges are NumPy's. A bin holds its lower edge, and the last bin holds its
// upper edge too. NaN and samples outside the bins are dropped.
//
// - `x` holds the samples, which must be real.
// - `weights` may be left out. Otherwise each sample adds its weight to its bin, in place of 1.
// - `low` and `high` are the first and the last edge.
// - `out` takes a result for each bin, so its count is the number of bins. Its type is `WARPFOLD_I64`, or that of the
//   weights if they are floats or complex.
//
// ```c
// float x[] = {1, 2, 2, 9, 50};
// int64_t counts[2];
// warpfold_histogram_even(&cpu, IN(x, F32), no_input, 0, 10, OUT(counts, I64));
// assert(counts[0] == 3 && counts[1] == 1);
// ```
warpfold_status warpfold_histogram_even(const struct warpfold_queue *queue,
                                        struct warpfold_input x,
                                        struct warpfold_input weights,
                                        double low,
                                        double high,
                                        struct warpfold_output out);

// Counts samples in the bins between given edges. Bin `b` holds those with `edges[b] <= x < edges[b + 1]`, and the
// last bin holds its upper edge too.
//
// - `edges` must not decrease, and there is one more of them than there are bins. They are slower to search under
//   `WARPFOLD_UNCHECKED`.
// - `x`, `weights` and `out` are as for `warpfold_histogram_even`.
//
// ```c
// float x[] = {0.5f, 7, 2}, edges[] = {0, 1, 10};
// double weights[] = {1, 0.25, 2}, sums[2];
// warpfold_histogram_edges(&cpu, IN(x, F32), IN(weights, F64), IN(edges, F32), OUT(sums, F64));
// assert(sums[0] == 1 && sums[1] == 2.25);
// ```
warpfold_status warpfold_histogram_edges(const struct warpfold_queue *queue,
                                         struct warpfold_input x,
                                         struct warpfold_input weights,
                                         struct warpfold_input edges,
                                         struct warpfold_output out);

// Counts points in a grid, as NumPy's `histogramdd` does. Each coordinate has edges of its own.
//
// - `axes` is the number of coordinates of a point, from 1 to 16.
// - `points` points to `axes` descriptions of arrays, each of which lists one coordinate of every point.
// - `edges` points to as many, each of which is as for `warpfold_histogram_edges`.
// - `out` takes a result for each bin of the grid, in C order.
// - `weights` and the type of `out` are as for `warpfold_histogram_even`.
//
// ```c
// float x[] = {0.5f, 1.5f, 2}, y[] = {7, 1, 2}, across[] = {0, 1, 2}, down[] = {0, 5, 10};
// warpfold_input points[] = {IN(x, F32), IN(y, F32)}, edges[] = {IN(across, F32), IN(down, F32)};
// int64_t counts[4];
// warpfold_histogram_grid(&cpu, 2, points, no_input, edges, OUT(counts, I64));
// assert(counts[0] == 0 && counts[1] == 1 && counts[2] == 2 && counts[3] == 0);
// ```
warpfold_status warpfold_histogram_grid(const struct warpfold_queue *queue,
                                        int32_t axes,
                                        const struct warpfold_input *points,
                                        struct warpfold_input weights,
                                        const struct warpfold_input *edges,
                                        struct warpfold_output out);

// Gives the `WARPFOLD_VERSION` of the library that is loaded.
//
// ```c
// assert(warpfold_version() >= WARPFOLD_VERSION);
// ```
int32_t warpfold_version(void);

// Sets how many `threads` each CPU call may use, the calling one included. Results do not depend on it. The default is
// the number of processors that the process may run on.
//
// ```c
// warpfold_status status = warpfold_set_num_threads(2);
// assert(status == WARPFOLD_OK);
// ```
warpfold_status warpfold_set_num_threads(int64_t threads);

// Reduces all of `x` to one result. With `WARPFOLD_SUM` that is `initial + x[0] + ... + x[n - 1]`.
//
// - `op` is the operator.
// - `initial` is null, or points to a number of the type of `out`, which takes part once in every result. argmin,
//   argmax, mean, var, std, first and last refuse it.
// - `out` takes the result. If its type is not NumPy's for that result, each item is first cast to it. Complex items
//   are never cast to a real type.
// - `values` may be left out. For argmin and argmax it takes the least or the greatest item, in the type of `x`.
//
// ```c
// float x[] = {5, -8, 3}, least[1];
// int64_t index[1];
// warpfold_reduce(&cpu, WARPFOLD_ARGMIN, IN(x, F32), NULL, OUT(index, I64), OUT(least, F32));
// assert(index[0] == 1 && least[0] == -8);
// ```
warpfold_status warpfold_reduce(const struct warpfold_queue *queue,
                                warpfold_op op,
                                struct warpfold_input x,
                                const void *initial,
                                struct warpfold_output out,
                                struct warpfold_output values);

// Reduces segments that all have one length, such as the rows or the columns of a table.
//
// - `x` has the shape `[segments, length, width]` in C order, and is reduced along its middle axis.
// - `segments`, `length` and `width` are that shape. Rows have a width of 1, and columns are one segment.
// - `out` takes `segments * width` results, in C order.
// - `op`, `initial` and `values` are as for `warpfold_reduce`.
//
// ```c
// float table[] = {1, 2, 3, 4, 5, 6}, rows[2], columns[3];
// warpfold_reduce_fixed(&cpu, WARPFOLD_SUM, IN(table, F32), 2, 3, 1, NULL, OUT(rows, F32), no_output);
// warpfold_reduce_fixed(&cpu, WARPFOLD_SUM, IN(table, F32), 1, 2, 3, NULL, OUT(columns, F32), no_output);
// assert(rows[0] == 6 && rows[1] == 15 && columns[2] == 9);
// ```
warpfold_status warpfold_reduce_fixed(const struct warpfold_queue *queue,
                                      warpfold_op op,
                                      struct warpfold_input x,
                                      int64_t segments,
                                      int64_t length,
                                      int64_t width,
                                      const void *initial,
                                      struct warpfold_output out,
                                      struct warpfold_output values);

// Reduces each segment of `x` to one result. Segment `s` is the items from `offsets[s]` up to, but not including,
// `offsets[s + 1]`.
//
// - `offsets` are 32- or 64-bit integers that do not decrease. There is one more of them than there are segments.
// - `out` takes a result for each segment. An empty segment gives `initial`, or else the operator's identity. argmin
//   and argmax count from the segment's start, and give -1 for an empty one.
// - `op`, `initial` and `values` are as for `warpfold_reduce`.
//
// ```c
// float x[] = {5, 6, 3, 8, 4}, sums[3];
// int32_t offsets[] = {0, 2, 2, 5};
// warpfold_reduce_segments(&cpu, WARPFOLD_SUM, IN(x, F32), IN(offsets, I32), NULL, OUT(sums, F32), no_output);
// assert(sums[0] == 11 && sums[1] == 0 && sums[2] == 15);
// ```
warpfold_status warpfold_reduce_segments(const struct warpfold_queue *queue,
                                         warpfold_op op,
                                         struct warpfold_input x,
                                         struct warpfold_input offsets,
                                         const void *initial,
                                         struct warpfold_output out,
                                         struct warpfold_output values);

// Reduces each range of `x` to one result. Range `s` is the items from `begins[s]` up to, but not including,
// `ends[s]`. Ranges may leave gaps, overlap and come in any order.
//
// - `begins` and `ends` are 32- or 64-bit integers, with one of each for every range.
// - `op`, `initial`, `out` and `values` are as for `warpfold_reduce_segments`.
//
// ```c
// float x[] = {4, 9, 2, 7}, sums[2];
// int32_t begins[] = {1, 0}, ends[] = {4, 2};
// warpfold_reduce_ranges(&cpu, WARPFOLD_SUM, IN(x, F32), IN(begins, I32), IN(ends, I32), NULL, OUT(sums, F32),
//                        no_output);
// assert(sums[0] == 18 && sums[1] == 13);
// ```
warpfold_status warpfold_reduce_ranges(const struct warpfold_queue *queue,
                                       warpfold_op op,
                                       struct warpfold_input x,
                                       struct warpfold_input begins,
                                       struct warpfold_input ends,
                                       const void *initial,
                                       struct warpfold_output out,
                                       struct warpfold_output values);

// Gives the running results of an operator. With `WARPFOLD_SUM`, `out[i]` is `initial + x[0] + ... + x[i]`.
//
// - `op` is any operator but argmin and argmax.
// - `offsets` may be left out. Otherwise the scan starts afresh in each of their segments, and an item that is in no
//   segment gives the operator's identity.
// - `flags` is 0, `WARPFOLD_EXCLUSIVE`, `WARPFOLD_REVERSE` or both.
// - `out` takes a result for each item of `x`, and may be `x` itself.
// - `initial` and the type of `out` are as for `warpfold_reduce`.
//
// ```c
// int32_t lengths[] = {3, 1, 4}, starts[3];
// warpfold_scan(&cpu, WARPFOLD_SUM, IN(lengths, I32), no_input, WARPFOLD_EXCLUSIVE, NULL, OUT(starts, I32));
// assert(starts[0] == 0 && starts[1] == 3 && starts[2] == 4);
// ```
warpfold_status warpfold_scan(const struct warpfold_queue *queue,
                              warpfold_op op,
                              struct warpfold_input x,
                              struct warpfold_input offsets,
                              uint32_t flags,
                              const void *initial,
                              struct warpfold_output out);

// For each key of `v`, counts the items of `a` that come before it in the order of `warpfold_sort`.
//
// - `a` must be sorted, or else the results are unspecified. It and `v` may be of different types.
// - `flags` is 0 or `WARPFOLD_RIGHT`.
// - `out` takes an int64 for each key.
//
// ```c
// int32_t a[] = {1, 4, 4, 9}, v[] = {4, 10};
// int64_t found[2];
// warpfold_searchsorted(&cpu, IN(a, I32), IN(v, I32), WARPFOLD_RIGHT, OUT(found, I64));
// assert(found[0] == 3 && found[1] == 4);
// ```
warpfold_status warpfold_searchsorted(const struct warpfold_queue *queue,
                                      struct warpfold_input a,
                                      struct warpfold_input v,
                                      uint32_t flags,
                                      struct warpfold_output out);

// Merges `a` and `b`, which are sorted lists of one type. `out` has that type, and room for both.
//
// ```c
// float a[] = {1, 4}, b[] = {2}, merged[3];
// warpfold_merge(&cpu, IN(a, F32), IN(b, F32), OUT(merged, F32));
// assert(merged[0] == 1 && merged[1] == 2 && merged[2] == 4);
// ```
warpfold_status warpfold_merge(const struct warpfold_queue *queue,
                               struct warpfold_input a,
                               struct warpfold_input b,
                               struct warpfold_output out);

// Merges `a` and `b` into `out_keys`, as `warpfold_merge` does. Of keys that tie, those of `a` come first.
//
// `a_values` and `b_values` have one type, and a value for each key. Each moves with its key, to `out_values`.
//
// ```c
// int32_t a[] = {1, 4}, b[] = {4}, keys[3];
// double of_a[] = {0.5, 1.5}, of_b[] = {2.5}, values[3];
// warpfold_merge_by_key(&cpu, IN(a, I32), IN(of_a, F64), IN(b, I32), IN(of_b, F64), OUT(keys, I32), OUT(values, F64));
// assert(keys[2] == 4 && values[1] == 1.5 && values[2] == 2.5);
// ```
warpfold_status warpfold_merge_by_key(const struct warpfold_queue *queue,
                                      struct warpfold_input a,
                                      struct warpfold_input a_values,
                                      struct warpfold_input b,
                                      struct warpfold_input b_values,
                                      struct warpfold_output out_keys,
                                      struct warpfold_output out_values);

// Gives the first `k` items of `warpfold_sort`, and their indices, with no sort of the whole. Items must be real.
//
// - `offsets` may be left out, and `x` must then hold at least `k` items. Otherwise each of their segments gives `k`
//   results. A shorter one leaves spare places, whose index is -1 and whose value is the last number of the order.
// - `flags` is `WARPFOLD_DESCENDING` for the greatest items, or 0 for the least.
// - `values` takes items of the type of `x`.
// - `indices` takes as many int64, which count from the start of their segment. Ties go to the lowest.
//
// ```c
// float x[] = {4, 9, 2, 9}, values[2];
// int64_t indices[2];
// warpfold_top_k(&cpu, IN(x, F32), no_input, 2, WARPFOLD_DESCENDING, OUT(values, F32), OUT(indices, I64));
// assert(values[0] == 9 && values[1] == 9 && indices[0] == 1 && indices[1] == 3);
// ```
warpfold_status warpfold_top_k(const struct warpfold_queue *queue,
                               struct warpfold_input x,
                               struct warpfold_input offsets,
                               int64_t k,
                               uint32_t flags,
                               struct warpfold_output values,
                               struct warpfold_output indices);

// Gives exact quantiles, as NumPy does. A NaN makes the result NaN, and so do no items. Items must be real.
//
// - `offsets` may be left out. Otherwise each of their segments has its own quantiles.
// - `q` points to `count` numbers from 0 to 1, in the host's memory.
// - `method` says how a quantile is found between two items.
// - `flags` is 0 or `WARPFOLD_SKIPNA`.
// - `out` takes the results of the first `q`, then those of the next, and so on. They have the type of `x` if that is a
//   float or the method takes one item, and else `WARPFOLD_F64`. Where they are integers, no items are an error.
//
// ```c
// int32_t x[] = {7, 1, 4, 2};
// double q[] = {0.5, 1}, found[2];
// warpfold_quantiles(&cpu, IN(x, I32), no_input, q, 2, WARPFOLD_LINEAR, 0, OUT(found, F64));
// assert(found[0] == 3 && found[1] == 7);
// ```
warpfold_status warpfold_quantiles(const struct warpfold_queue *queue,
                                   struct warpfold_input x,
                                   struct warpfold_input offsets,
                                   const double *q,
                                   int64_t count,
                                   warpfold_method method,
                                   uint32_t flags,
                                   struct warpfold_output out);

// Sorts the items of `x`. NaN comes last, and complex numbers go by their real parts first.
//
// - `offsets` may be left out. Otherwise each of their segments is sorted by itself, and an item that is in no segment
//   stays where it is.
// - `flags` is 0 or `WARPFOLD_DESCENDING`.
// - `out` has the type and the count of `x`, and may be `x` itself.
//
// ```c
// int32_t x[] = {4, 9, 2};
// warpfold_sort(&cpu, IN(x, I32), no_input, WARPFOLD_DESCENDING, OUT(x, I32));
// assert(x[0] == 9 && x[1] == 4 && x[2] == 2);
// ```
warpfold_status warpfold_sort(const struct warpfold_queue *queue,
                              struct warpfold_input x,
                              struct warpfold_input offsets,
                              uint32_t flags,
                              struct warpfold_output out);

// Gives the indices that put `keys` in the order of `warpfold_sort`. Keys that tie keep their own order.
//
// - `offsets` and `flags` are as for `warpfold_sort`.
// - `out` takes an int64 for each key, which counts from the start of its segment. One in no segment gives -1.
//
// ```c
// float keys[] = {4, 9, 2, 7, 1};
// int32_t offsets[] = {0, 3, 5};
// int64_t order[5];
// warpfold_argsort(&cpu, IN(keys, F32), IN(offsets, I32), 0, OUT(order, I64));
// assert(order[0] == 2 && order[1] == 0 && order[2] == 1 && order[3] == 1 && order[4] == 0);
// ```
warpfold_status warpfold_argsort(const struct warpfold_queue *queue,
                                 struct warpfold_input keys,
                                 struct warpfold_input offsets,
                                 uint32_t flags,
                                 struct warpfold_output out);

// Puts `keys` in the order of `warpfold_sort`, and moves a value with each. Keys that tie keep their own order.
//
// - `values` has one item of any type for each key.
// - `offsets` and `flags` are as for `warpfold_sort`.
// - `out_keys` and `out_values` have the types and counts of those inputs, and each may be its input itself.
//
// ```c
// uint8_t keys[] = {2, 0, 2};
// double values[] = {0.5, 1.5, 2.5};
// warpfold_sort_by_key(&cpu, IN(keys, U8), IN(values, F64), no_input, 0, OUT(keys, U8), OUT(values, F64));
// assert(keys[0] == 0 && values[0] == 1.5 && values[1] == 0.5 && values[2] == 2.5);
// ```
warpfold_status warpfold_sort_by_key(const struct warpfold_queue *queue,
                                     struct warpfold_input keys,
                                     struct warpfold_input values,
                                     struct warpfold_input offsets,
                                     uint32_t flags,
                                     struct warpfold_output out_keys,
                                     struct warpfold_output out_values);

// Multiplies a sparse matrix by a dense vector: `out = alpha * a x + beta * out`.
//
// - `semiring` is `WARPFOLD_PLUS_TIMES` for the usual product. With `WARPFOLD_MIN_PLUS`, `out[r]` is the least of
//   `a[r, c] + x[c]` over the stored entries of row `r`, and likewise for the others.
// - `a` is the matrix, and `x` has an item for each of its columns.
// - `alpha` and `beta` are null, which stands for 1 and for 0, or point to numbers of the type of `out`. Only
//   `WARPFOLD_PLUS_TIMES` takes them.
// - `out` takes a result for each row, in NumPy's promotion of the types of `a` and `x`.
//
// ```c
// int32_t indptr[] = {0, 2, 3}, indices[] = {0, 2, 1};
// float data[] = {1, 2, 3}, x[] = {1, 10, 100}, y[2];
// warpfold_csr a = {2, 3, IN(indptr, I32), IN(indices, I32), IN(data, F32)};  // [[1, 0, 2], [0, 3, 0]]
// warpfold_spmv(&cpu, WARPFOLD_PLUS_TIMES, a, IN(x, F32), NULL, NULL, OUT(y, F32));
// assert(y[0] == 201 && y[1] == 30);
// ```
warpfold_status warpfold_spmv(const struct warpfold_queue *queue,
                              warpfold_semiring semiring,
                              struct warpfold_csr a,
                              struct warpfold_input x,
                              const void *alpha,
                              const void *beta,
                              struct warpfold_output out);

// Says why this thread's last failed call failed. The text is never null, and lasts until the thread's next failure.
//
// ```c
// warpfold_status status = warpfold_set_num_threads(-1);
// assert(status == WARPFOLD_ERROR_VALUE && strstr(warpfold_last_error(), "threads"));
// ```
const char *warpfold_last_error(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* WARPFOLD_H */
