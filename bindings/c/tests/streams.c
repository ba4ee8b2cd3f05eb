// What one thread gets from calls that are right.

#include "tests.h"

static void every_way_in_and_out_carries_one_state(void) {
  ringmill_engine *engine = open_small(SCAN, &words, 1, NULL);
  ringmill_span result;
  OK(ringmill_process(engine, (uint32_t[]){1, 2}, 8, &result));
  HOLDS(result, ((uint32_t[]){1, 3}));

  // A result may be the next batch.
  OK(ringmill_process(engine, result.data, result.bytes, &result));
  HOLDS(result, ((uint32_t[]){4, 7}));

  OK(ringmill_push(engine, NULL, 0, 0));
  OK(ringmill_push(engine, (uint32_t[]){1}, 4, MINUTE));
  OK(ringmill_pull(engine, MINUTE, &result));
  CHECK(result.bytes == 0 && result.data && (uintptr_t)result.data % 4 == 0);
  OK(ringmill_pull(engine, RINGMILL_FOREVER, &result));
  HOLDS(result, ((uint32_t[]){8}));

  void *slot;
  OK(ringmill_reserve(engine, 4, MINUTE, &slot));
  *(uint32_t *)slot = 1000;
  OK(ringmill_cancel(engine));
  for (uint32_t part = 1; part <= 2; part++) {
    OK(ringmill_reserve(engine, 64, RINGMILL_FOREVER, &slot));
    *(uint32_t *)slot = part;
    OK(ringmill_commit(engine, 4, part == 2));
  }
  bool ends_batch;
  OK(ringmill_read(engine, MINUTE, &result, &ends_batch));
  HOLDS(result, ((uint32_t[]){9}));
  CHECK(!ends_batch);
  OK(ringmill_release(engine));
  OK(ringmill_read(engine, RINGMILL_FOREVER, &result, &ends_batch));
  HOLDS(result, ((uint32_t[]){11}));
  CHECK(ends_batch);
  OK(ringmill_release(engine));

  // It is far longer than the ring.
  uint32_t ones[1000];
  for (size_t i = 0; i < 1000; i++) ones[i] = 1;
  OK(ringmill_process(engine, ones, sizeof ones, &result));
  CHECK(result.bytes == sizeof ones);
  for (uint32_t i = 0; i < 1000; i++) CHECK(((const uint32_t *)result.data)[i] == 12 + i);

  ringmill_stats stats;
  OK(ringmill_get_stats(engine, &stats, sizeof stats));
  CHECK(stats.records_in == 1007 && stats.records_out == 1007 && stats.batches_in == 6 && stats.batches_out == 6);
  OK(ringmill_close(engine));
}

static void a_wait_that_times_out_loses_nothing(void) {
  ringmill_engine *engine = open_small(SCAN, &words, 1, NULL);
  ringmill_span result;
  for (int64_t timeout = 0; timeout <= 1000; timeout += 1000) {
    CHECK(ringmill_pull(engine, timeout, &result) == RINGMILL_PENDING && result.bytes == 0);
    CHECK(ringmill_read(engine, timeout, &result, NULL) == RINGMILL_PENDING && result.bytes == 0);
  }
  const uint32_t one = 1;
  for (int i = 0; i < 4; i++) OK(ringmill_push(engine, &one, 4, 0));
  for (int64_t timeout = 0; timeout <= 1000; timeout += 1000) {
    void *slot = &result;
    CHECK(ringmill_push(engine, &one, 4, timeout) == RINGMILL_PENDING);
    CHECK(ringmill_reserve(engine, 4, timeout, &slot) == RINGMILL_PENDING && slot == NULL);
  }
  OK(ringmill_finish(engine));
  for (uint32_t sum = 1; sum <= 4; sum++) {
    OK(ringmill_pull(engine, MINUTE, &result));
    HOLDS(result, ((uint32_t[]){sum}));
  }
  CHECK(ringmill_pull(engine, MINUTE, &result) == RINGMILL_END);
  CHECK(ringmill_pull(engine, RINGMILL_FOREVER, &result) == RINGMILL_END);
  CHECK(ringmill_read(engine, RINGMILL_FOREVER, &result, NULL) == RINGMILL_END);
  OK(ringmill_close(engine));
}

static void an_engine_describes_itself_and_gives_what_it_held_back(void) {
  const ringmill_shape stereo = {.element = "i16", .channels = 2, .rate = 8000};
  const char *toml = "[[stage]]\nop = 'convert'\nto = 'f32'\n[[stage]]\nop = 'reduce'\nsize = 2";
  ringmill_engine *engine = open_small(toml, &stereo, 1, NULL);
  ringmill_port port;
  OK(ringmill_get_source(engine, 0, &port, sizeof port));
  CHECK(strcmp(port.name, "input") == 0 && strcmp(port.shape.element, "i16") == 0 && port.record_bytes == 4);
  OK(ringmill_get_output(engine, 0, &port, sizeof port));
  CHECK(strcmp(port.shape.element, "f32") == 0 && port.shape.channels == 2 && port.shape.rate == 4000);
  CHECK(port.record_bytes == 8);

  // As from programs that were compiled with a later header, and with an earlier one.
  struct {
    ringmill_info info;
    size_t added;
  } later = {.added = 7};
  OK(ringmill_get_info(engine, &later.info, sizeof later));
  CHECK(strcmp(later.info.backend, backend + strlen("backend=")) == 0 && *later.info.adapter && later.added == 0);
  CHECK(later.info.slot_bytes == 64 && later.info.capacity_bytes == 256);
  ringmill_info earlier = {.capacity_bytes = 7};
  OK(ringmill_get_info(engine, &earlier, offsetof(ringmill_info, capacity_bytes)));
  CHECK(earlier.slot_bytes == 64 && earlier.capacity_bytes == 7);

  ringmill_span result;
  OK(ringmill_process(engine, (int16_t[]){1, 10, 2, 20, 3, 30}, 12, &result));
  HOLDS(result, ((float[]){3, 30}));
  OK(ringmill_finish(engine));
  OK(ringmill_pull(engine, MINUTE, &result));
  HOLDS(result, ((float[]){3, 30}));
  CHECK(ringmill_pull(engine, MINUTE, &result) == RINGMILL_END);
  OK(ringmill_close(engine));
}

static void a_live_stream_changes_its_mode_and_its_taps(void) {
  const ringmill_shape floats = {.element = "f32"};
  ringmill_engine *engine = open_small("[[stage]]\nname = 'a'\nop = 'fir'\ntaps = [1, 0]", &floats, 1, "live=a");
  ringmill_info info;
  ringmill_stats stats;
  ringmill_span result;
  OK(ringmill_get_info(engine, &info, sizeof info));
  if (info.can_persist) {
    OK(ringmill_set_mode(engine, "persistent"));
    OK(ringmill_get_stats(engine, &stats, sizeof stats));
    CHECK(stats.is_persistent);
  } else {
    CHECK(ringmill_set_mode(engine, "persistent") == RINGMILL_ERROR_UNSUPPORTED);
  }
  OK(ringmill_process(engine, (float[]){2, 4}, 8, &result));
  HOLDS(result, ((float[]){2, 4}));

  OK(ringmill_set_mode(engine, "per-batch"));
  OK(ringmill_get_stats(engine, &stats, sizeof stats));
  CHECK(!stats.is_persistent);
  CHECK(ringmill_retune(engine, "a", "op = 'fir'\ntaps = [1, 2, 3]") < 0);
  OK(ringmill_retune(engine, "a", "op = 'fir'\ntaps = [0.5, 0.5]"));
  OK(ringmill_process(engine, (float[]){6}, 4, &result));
  HOLDS(result, ((float[]){5}));
  OK(ringmill_close(engine));
}

void test_streams(void) {
  CHECK(strchr(ringmill_version(), '.'));
  every_way_in_and_out_carries_one_state();
  a_wait_that_times_out_loses_nothing();
  an_engine_describes_itself_and_gives_what_it_held_back();
  a_live_stream_changes_its_mode_and_its_taps();
}
