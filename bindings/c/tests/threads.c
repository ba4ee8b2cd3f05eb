// The two sides of an engine, on two threads.

#include <pthread.h>
#include <sched.h>

#include "tests.h"

enum { BATCHES = 40, LONGEST = 100 };

// Some batches are empty, and some are longer than the ring.
static size_t length_of(size_t batch) { return batch * 37 % LONGEST; }

static void *push_ones(void *engine) {
  uint32_t ones[LONGEST];
  for (size_t i = 0; i < LONGEST; i++) ones[i] = 1;
  for (size_t batch = 0; batch < BATCHES; batch++) {
    OK(ringmill_push(engine, ones, 4 * length_of(batch), RINGMILL_FOREVER));
  }
  // The other thread's errors are its own.
  CHECK(strcmp(ringmill_last_error(), "") == 0);
  OK(ringmill_finish(engine));
  return NULL;
}

static void each_batch_comes_back_whole_and_in_order(void) {
  ringmill_engine *engine = open_small(SCAN, &words, 1, NULL);
  pthread_t producer;
  CHECK(ringmill_release(engine) == RINGMILL_ERROR_USAGE);
  CHECK(pthread_create(&producer, NULL, push_ones, engine) == 0);
  ringmill_span result;
  uint32_t sum = 0;
  for (size_t batch = 0; batch < BATCHES; batch++) {
    if (batch == BATCHES / 2) OK(ringmill_set_mode(engine, "per-batch"));
    // A short timeout often falls in the middle of a batch.
    ringmill_status status = ringmill_pull(engine, 50, &result);
    OK(status == RINGMILL_PENDING ? ringmill_pull(engine, RINGMILL_FOREVER, &result) : status);
    CHECK(result.bytes == 4 * length_of(batch));
    for (size_t i = 0; i < length_of(batch); i++) CHECK(((const uint32_t *)result.data)[i] == ++sum);
  }
  CHECK(ringmill_pull(engine, MINUTE, &result) == RINGMILL_END);
  CHECK(pthread_join(producer, NULL) == 0);
  OK(ringmill_close(engine));
}

static void *await_seven(void *engine) {
  ringmill_span result;
  ringmill_status status;
  while ((status = ringmill_pull(engine, RINGMILL_FOREVER, &result)) == RINGMILL_ERROR_USAGE) sched_yield();
  OK(status);
  HOLDS(result, ((uint32_t[]){7}));
  return NULL;
}

static void a_side_that_is_in_use_refuses_another_thread(void) {
  ringmill_engine *engine = open_small(SCAN, &words, 1, NULL);
  pthread_t consumer;
  CHECK(pthread_create(&consumer, NULL, await_seven, engine) == 0);
  ringmill_span result;
  while (ringmill_pull(engine, 0, &result) == RINGMILL_PENDING) sched_yield();
  CHECK(strstr(ringmill_last_error(), "another thread is using this engine's output side"));
  FAILS(ringmill_close(engine), RINGMILL_ERROR_USAGE, "another thread");
  OK(ringmill_push(engine, (uint32_t[]){7}, 4, 0));
  CHECK(pthread_join(consumer, NULL) == 0);
  OK(ringmill_close(engine));
}

static void *overfill(void *engine) {
  const uint32_t batch[1000] = {0};
  CHECK(ringmill_push(engine, batch, sizeof batch, RINGMILL_FOREVER) == RINGMILL_ERROR_CLOSED);
  return NULL;
}

static void abandoning_the_results_ends_a_wait_for_room(void) {
  ringmill_engine *engine = open_small(SCAN, &words, 1, NULL);
  pthread_t producer;
  CHECK(pthread_create(&producer, NULL, overfill, engine) == 0);
  ringmill_span result;
  OK(ringmill_read(engine, MINUTE, &result, NULL));
  OK(ringmill_release(engine));
  OK(ringmill_abandon(engine));
  CHECK(pthread_join(producer, NULL) == 0);
  OK(ringmill_close(engine));
}

void test_threads(void) {
  each_batch_comes_back_whole_and_in_order();
  a_side_that_is_in_use_refuses_another_thread();
  abandoning_the_results_ends_a_wait_for_room();
}
