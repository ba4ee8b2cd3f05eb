// Calls that are wrong get an error that says why, and leave the stream as it was.

#include "tests.h"

#define MISUSE(call, words) FAILS(call, RINGMILL_ERROR_USAGE, words)

static ringmill_status try_open(const char *toml, const ringmill_shape *source, const char *option) {
  const char *options[] = {backend, option, NULL};
  ringmill_engine *engine = (ringmill_engine *)options;
  ringmill_status status = ringmill_open_toml(toml, "bindings/c/tests", source, 1, options, &engine);
  CHECK((engine != NULL) == (status == RINGMILL_OK));
  OK(ringmill_close(engine));
  return status;
}

static void opening(void) {
  ringmill_engine *engine;
  MISUSE(ringmill_open_file(NULL, &words, 1, NULL, &engine), "`path` is null");
  MISUSE(ringmill_open_toml(SCAN, NULL, &words, 1, NULL, NULL), "`engine` is null");
  MISUSE(ringmill_open_toml(SCAN, NULL, &words, 0, NULL, &engine), "one shape for each of the sources input");
  MISUSE(try_open(NULL, &words, NULL), "`toml` is null");
  MISUSE(try_open("# \xff", &words, NULL), "not UTF-8 from byte 2");
  MISUSE(try_open(SCAN, NULL, NULL), "`sources` is null");
  MISUSE(try_open(SCAN, &(ringmill_shape){.channels = 1}, NULL), "`element` is null");
  FAILS(ringmill_open_file("absent\xff.toml", &words, 1, NULL, &engine), RINGMILL_ERROR_PIPELINE, "cannot read absent");

  FAILS(try_open("[[stage]]\nop = 'scam'", &words, NULL), RINGMILL_ERROR_PIPELINE, "pipeline:2:");
  FAILS(try_open("[[stage]]\nop = 'magnitude'", &words, NULL), RINGMILL_ERROR_PIPELINE, "pipeline:2:");
  CHECK(try_open("[[stage]]\nop = 'fir'\ntaps = 'absent.txt'", &words, NULL) < 0);
  CHECK(strstr(ringmill_last_error(), "bindings/c/tests/absent.txt"));
  FAILS(try_open(SCAN, &(ringmill_shape){.element = "f64"}, NULL), RINGMILL_ERROR_OPTIONS, "f32");
  FAILS(try_open(SCAN, &((ringmill_shape){"u32", SIZE_MAX, 0}), NULL), RINGMILL_ERROR_PIPELINE, "channels");
  FAILS(try_open(SCAN, &((ringmill_shape){"u32", 1, -1}), NULL), RINGMILL_ERROR_PIPELINE, "rate");

  const char *options[][2] = {
      {"backend", "name=value"},
      {"bakend=cpu", "There are: backend"},
      {"backend=tpu", "gpu, cpu"},
      {"mode=fast", "persistent, per-batch"},
      {"like=h1", "h100"},
      {"prefer=", "latency"},
      {"memory=auto1", "host"},
      {"on-fault=retry", "reopen"},
      {"profile=no", "`true`"},
      {"lanes=-1", "not a count"},
      {"lanes=0", "lanes must"},
      {"threads=3", "threads must"},
      {"slots=3", "slots must"},
      {"slot-bytes=0", "slot bytes must"},
      {"park-after-ms=1s", "digits"},
      {"stall-timeout-ms=0", "stall timeout"},
  };
  for (size_t i = 0; i < sizeof options / sizeof *options; i++) {
    FAILS(try_open(SCAN, &words, options[i][0]), RINGMILL_ERROR_OPTIONS, options[i][1]);
  }
  CHECK(try_open(SCAN, &words, "adapter=no such adapter") < 0 && strstr(ringmill_last_error(), "adapter"));
  CHECK(try_open(SCAN, &words, "live=absent") < 0 && strstr(ringmill_last_error(), "absent"));
  CHECK(try_open(SCAN, &words, "output=absent") < 0 && strstr(ringmill_last_error(), "absent"));
  OK(try_open(SCAN, &words, " mode = auto"));
}

static void a_null_engine(void) {
  ringmill_span span = {0};
  ringmill_info info;
  ringmill_port port;
  ringmill_stats stats;
  void *slot;
  const ringmill_status statuses[] = {
      ringmill_process(NULL, NULL, 0, &span),
      ringmill_push(NULL, NULL, 0, 0),
      ringmill_reserve(NULL, 0, 0, &slot),
      ringmill_commit(NULL, 0, true),
      ringmill_cancel(NULL),
      ringmill_finish(NULL),
      ringmill_pull(NULL, 0, &span),
      ringmill_read(NULL, 0, &span, NULL),
      ringmill_release(NULL),
      ringmill_abandon(NULL),
      ringmill_process_graph(NULL, &span, 1, &span, 1),
      ringmill_end_source(NULL, 0),
      ringmill_finish_graph(NULL, &span, 1),
      ringmill_get_info(NULL, &info, sizeof info),
      ringmill_get_source(NULL, 0, &port, sizeof port),
      ringmill_get_output(NULL, 0, &port, sizeof port),
      ringmill_get_stats(NULL, &stats, sizeof stats),
      ringmill_set_mode(NULL, "per-batch"),
      ringmill_retune(NULL, "a", ""),
  };
  for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++) MISUSE(statuses[i], "`engine` is null");
}

static void wrong_arguments(ringmill_engine *engine) {
  const uint32_t batch[100] = {0};
  ringmill_span result;
  ringmill_port port;
  void *slot;
  MISUSE(ringmill_push(engine, NULL, 4, 0), "`data` is null");
  MISUSE(ringmill_push(engine, batch, (size_t)-4, 0), "negative");
  MISUSE(ringmill_process(engine, NULL, 4, &result), "`data` is null");
  MISUSE(ringmill_process(engine, batch, 4, NULL), "`result` is null");
  MISUSE(ringmill_reserve(engine, 4, 0, NULL), "`data` is null");
  MISUSE(ringmill_pull(engine, 0, NULL), "`result` is null");
  MISUSE(ringmill_read(engine, 0, NULL, NULL), "`result` is null");
  MISUSE(ringmill_get_info(engine, NULL, sizeof(ringmill_info)), "`info` is null");
  MISUSE(ringmill_get_source(engine, 0, &port, 0), "`sizeof`");
  MISUSE(ringmill_get_output(engine, 1, &port, sizeof port), "no output 1");
  MISUSE(ringmill_set_mode(engine, NULL), "`mode` is null");
  MISUSE(ringmill_retune(engine, "a", NULL), "`toml` is null");
  FAILS(ringmill_set_mode(engine, "fast"), RINGMILL_ERROR_OPTIONS, "persistent, per-batch");
  FAILS(ringmill_push(engine, batch, 6, RINGMILL_FOREVER), RINGMILL_ERROR_BATCH, "mid-record");
  FAILS(ringmill_process(engine, batch, 6, &result), RINGMILL_ERROR_BATCH, "mid-record");
  FAILS(ringmill_reserve(engine, 6, 0, &slot), RINGMILL_ERROR_BATCH, "mid-record");
  FAILS(ringmill_push(engine, batch, sizeof batch, MINUTE), RINGMILL_ERROR_BATCH, "never fit");
  FAILS(ringmill_reserve(engine, SIZE_MAX, 0, &slot), RINGMILL_ERROR_BATCH, "a slot holds 64");
}

static void calls_out_of_turn(ringmill_engine *engine) {
  ringmill_span result;
  void *slot;
  void *second;
  MISUSE(ringmill_commit(engine, 0, true), "no reservation");
  MISUSE(ringmill_cancel(engine), "no reservation");
  MISUSE(ringmill_release(engine), "no slot");

  OK(ringmill_reserve(engine, 8, 0, &slot));
  memcpy(slot, (uint32_t[]){5, 6}, 8);
  MISUSE(ringmill_reserve(engine, 4, 0, &second), "a reservation is open");
  MISUSE(ringmill_push(engine, NULL, 0, 0), "a reservation is open");
  MISUSE(ringmill_process(engine, NULL, 0, &result), "a reservation is open");
  MISUSE(ringmill_finish(engine), "a reservation is open");
  FAILS(ringmill_commit(engine, 12, true), RINGMILL_ERROR_BATCH, "8 bytes were reserved");
  FAILS(ringmill_commit(engine, 6, true), RINGMILL_ERROR_BATCH, "mid-record");
  OK(ringmill_commit(engine, 8, true));

  ringmill_span other;
  OK(ringmill_read(engine, MINUTE, &result, NULL));
  MISUSE(ringmill_read(engine, 0, &other, NULL), "a slot is being read");
  MISUSE(ringmill_pull(engine, 0, &other), "a slot is being read");
  MISUSE(ringmill_process(engine, NULL, 0, &other), "a slot is being read");
  MISUSE(ringmill_abandon(engine), "a slot is being read");
  HOLDS(result, ((uint32_t[]){5, 11}));
  OK(ringmill_release(engine));

  OK(ringmill_finish(engine));
  OK(ringmill_finish(engine));
  FAILS(ringmill_push(engine, NULL, 0, 0), RINGMILL_ERROR_CLOSED, "finished");
  FAILS(ringmill_reserve(engine, 4, 0, &slot), RINGMILL_ERROR_CLOSED, "finished");
  FAILS(ringmill_process(engine, NULL, 0, &result), RINGMILL_ERROR_CLOSED, "finished");
  CHECK(ringmill_pull(engine, MINUTE, &result) == RINGMILL_END);
  OK(ringmill_abandon(engine));
  FAILS(ringmill_pull(engine, 0, &result), RINGMILL_ERROR_CLOSED, "abandoned");
}

static void closing_with_work_under_way(void) {
  ringmill_engine *engine = open_small(SCAN, &words, 1, NULL);
  ringmill_span result;
  void *slot;
  OK(ringmill_push(engine, (uint32_t[32]){0}, 128, 0));
  OK(ringmill_reserve(engine, 4, 0, &slot));
  OK(ringmill_read(engine, MINUTE, &result, NULL));
  OK(ringmill_close(engine));
}

static void a_stage_that_breaks_its_bounds(void) {
  const char *toml =
      "[[stage]]\nop = 'wgsl'\nkind = 'workgroup'\noutput = 'u32'\n"
      "code = 'fn process(slot: Slot) -> u32 { return 1000000u; }'";
  ringmill_engine *engine = open_small(toml, &words, 1, NULL);
  ringmill_span result;
  FAILS(ringmill_process(engine, (uint32_t[]){1}, 4, &result), RINGMILL_ERROR_OPERATOR, "pipeline:2:");
  CHECK(ringmill_pull(engine, 0, &result) == RINGMILL_ERROR_OPERATOR);
  CHECK(ringmill_push(engine, NULL, 0, 0) == RINGMILL_ERROR_OPERATOR);
  OK(ringmill_close(engine));
}

void test_errors(void) {
  opening();
  a_null_engine();
  ringmill_engine *engine = open_small(SCAN, &words, 1, NULL);
  wrong_arguments(engine);
  calls_out_of_turn(engine);
  OK(ringmill_close(engine));
  closing_with_work_under_way();
  if (strcmp(backend, "backend=gpu") == 0) a_stage_that_breaks_its_bounds();
}
