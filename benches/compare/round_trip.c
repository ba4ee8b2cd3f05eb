// The other end of from_c.rs, whose round trips it mirrors. It takes a pipeline's text and its options, and answers
// each line of its input with the median seconds of a round trip.

#include <ringmill.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WORDS = 16, STRIDE = 32, BLOCKS = 300 };

static void check(ringmill_status status) {
  if (status == RINGMILL_OK) return;
  fprintf(stderr, "%s\n", ringmill_last_error());
  exit(1);
}

static void round_trip(ringmill_engine *engine, uint32_t number) {
  uint32_t batch[WORDS];
  uint32_t expected[WORDS];
  for (uint32_t i = 0; i < WORDS; i++) {
    batch[i] = number + i;
    expected[i] = 2 * batch[i];
  }
  void *slot;
  check(ringmill_reserve(engine, sizeof batch, RINGMILL_FOREVER, &slot));
  memcpy(slot, batch, sizeof batch);
  check(ringmill_commit(engine, sizeof batch, true));
  ringmill_span result;
  check(ringmill_read(engine, RINGMILL_FOREVER, &result, NULL));
  if (result.bytes != sizeof expected || memcmp(result.data, expected, sizeof expected) != 0) {
    fprintf(stderr, "round trip %u gave a wrong result\n", number);
    exit(1);
  }
  check(ringmill_release(engine));
}

static double time_block(ringmill_engine *engine, uint32_t block) {
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (uint32_t i = 0; i < STRIDE; i++) round_trip(engine, block * STRIDE + i);
  clock_gettime(CLOCK_MONOTONIC, &end);
  return (end.tv_sec - start.tv_sec) + (end.tv_nsec - start.tv_nsec) / 1e9;
}

static int by_value(const void *a, const void *b) {
  const double difference = *(const double *)a - *(const double *)b;
  return (difference > 0) - (difference < 0);
}

int main(int argc, char **argv) {
  if (argc < 2) return 2;
  const ringmill_shape words = {.element = "u32"};
  ringmill_engine *engine;
  check(ringmill_open_toml(argv[1], NULL, &words, 1, (const char *const *)argv + 2, &engine));
  check(ringmill_set_mode(engine, "per-batch"));
  while (getchar() == '\n') {
    double seconds[BLOCKS];
    check(ringmill_set_mode(engine, "persistent"));
    for (uint32_t block = 0; block < BLOCKS; block++) seconds[block] = time_block(engine, block);
    // This leaves the cores to the next contender.
    check(ringmill_set_mode(engine, "per-batch"));
    qsort(seconds, BLOCKS, sizeof *seconds, by_value);
    printf("%.12f\n", seconds[BLOCKS / 2] / STRIDE);
    fflush(stdout);
  }
  check(ringmill_close(engine));
  return 0;
}
