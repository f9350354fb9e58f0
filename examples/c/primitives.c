// Calls each primitive on the CPU, and prints the results.
//
//   cc primitives.c $(pkg-config --cflags --libs warpfold)
#include <stdio.h>
#include <stdlib.h>
#include <warpfold.h>

#define COUNT(array) (int64_t)(sizeof(array) / sizeof(*(array)))
#define IN(array, dtype) ((warpfold_input){array, dtype, COUNT(array)})
#define OUT(array, dtype) ((warpfold_output){array, dtype, COUNT(array)})

static void check(warpfold_status status) {
  if (status == WARPFOLD_OK) return;
  fprintf(stderr, "%s\n", warpfold_last_error());
  exit(EXIT_FAILURE);
}

int main(void) {
  const warpfold_queue cpu = {.device_type = WARPFOLD_CPU};
  const warpfold_input no_input = {0};
  const warpfold_output no_output = {0};
  const float delays[] = {5, 6, 3, -8.5f, 4, 1}, edges[] = {-10, 0, 5, 10};
  const int32_t offsets[] = {0, 2, 6}, begins[] = {3, 0}, ends[] = {6, 4}, columns[] = {0, 1, 0, 1, 2, 2};
  const warpfold_input x = IN(delays, WARPFOLD_F32), rows = IN(offsets, WARPFOLD_I32);

  float one[1], two[2], running[6];
  int64_t index[1], counts[3];
  check(warpfold_reduce(&cpu, WARPFOLD_ARGMIN, x, NULL, OUT(index, WARPFOLD_I64), OUT(one, WARPFOLD_F32)));
  printf("least: %g at %d\n", one[0], (int)index[0]);

  check(warpfold_reduce_fixed(&cpu, WARPFOLD_SUM, x, 2, 3, 1, NULL, OUT(two, WARPFOLD_F32), no_output));
  printf("sums of three: %g %g\n", two[0], two[1]);

  check(warpfold_reduce_segments(&cpu, WARPFOLD_MAX, x, rows, NULL, OUT(two, WARPFOLD_F32), no_output));
  printf("greatest of each segment: %g %g\n", two[0], two[1]);

  check(warpfold_reduce_ranges(&cpu, WARPFOLD_SUM, x, IN(begins, WARPFOLD_I32), IN(ends, WARPFOLD_I32), NULL,
                               OUT(two, WARPFOLD_F32), no_output));
  printf("sums of ranges: %g %g\n", two[0], two[1]);

  check(warpfold_scan(&cpu, WARPFOLD_SUM, x, no_input, WARPFOLD_EXCLUSIVE, NULL, OUT(running, WARPFOLD_F32)));
  printf("sum before the last: %g\n", running[5]);

  check(warpfold_histogram_even(&cpu, x, no_input, -9, 9, OUT(counts, WARPFOLD_I64)));
  printf("even bins: %d %d %d\n", (int)counts[0], (int)counts[1], (int)counts[2]);

  check(warpfold_histogram_edges(&cpu, x, no_input, IN(edges, WARPFOLD_F32), OUT(counts, WARPFOLD_I64)));
  printf("bins between edges: %d %d %d\n", (int)counts[0], (int)counts[1], (int)counts[2]);

  const float vector[] = {1, 10, 100};
  const warpfold_csr a = {2, 3, rows, IN(columns, WARPFOLD_I32), x};
  check(warpfold_spmv(&cpu, WARPFOLD_PLUS_TIMES, a, IN(vector, WARPFOLD_F32), NULL, NULL, OUT(two, WARPFOLD_F32)));
  printf("product: %g %g\n", two[0], two[1]);

  if (warpfold_reduce(&cpu, 7, x, NULL, OUT(one, WARPFOLD_F32), no_output) == WARPFOLD_ERROR_VALUE) {
    printf("refused: %s\n", warpfold_last_error());
  }
  return EXIT_SUCCESS;
}
