// Several sources and outputs, and the same calls on a plain pipeline.

#include "tests.h"

#define PAIRS "[[stage]]\nname = 'pairs'\nop = 'reduce'\nsize = 2\n"
#define BRANCHES PAIRS "[[stage]]\nname = 'sums'\nfrom = 'input'\nop = 'scan'\n"

static void ragged_sources_meet(void) {
  const char *toml =
      "[[source]]\nname = 'a'\n[[source]]\nname = 'b'\n"
      "[[stage]]\nname = 'sums'\nfrom = 'a'\nop = 'scan'\n"
      "[[stage]]\nop = 'zip'\nfrom = ['sums', 'b']\n";
  ringmill_engine *engine = open_small(toml, (ringmill_shape[]){words, words}, 2, NULL);
  ringmill_port port;
  OK(ringmill_get_source(engine, 1, &port, sizeof port));
  CHECK(strcmp(port.name, "b") == 0);

  ringmill_span result;
  ringmill_span batches[] = {{(uint32_t[]){1, 2, 3}, 12}, {(uint32_t[]){10}, 4}};
  FAILS(ringmill_push(engine, NULL, 0, 0), RINGMILL_ERROR_USAGE, "ringmill_process_graph");
  FAILS(ringmill_process_graph(engine, batches, 1, &result, 1), RINGMILL_ERROR_USAGE, "each source, 2 in all");
  FAILS(ringmill_process_graph(engine, batches, 2, &result, 0), RINGMILL_ERROR_USAGE, "each output, 1 in all");
  FAILS(ringmill_process_graph(engine, NULL, 2, &result, 1), RINGMILL_ERROR_USAGE, "`batches` is null");
  FAILS(ringmill_process_graph(engine, batches, 2, NULL, 1), RINGMILL_ERROR_USAGE, "`results` is null");
  FAILS(ringmill_end_source(engine, 2), RINGMILL_ERROR_USAGE, "no source 2");
  batches[1].bytes = 3;
  CHECK(ringmill_process_graph(engine, batches, 2, &result, 1) == RINGMILL_ERROR_BATCH);
  batches[1].bytes = 4;

  OK(ringmill_process_graph(engine, batches, 2, &result, 1));
  HOLDS(result, ((uint32_t[]){1, 10}));
  OK(ringmill_end_source(engine, 0));
  OK(ringmill_process_graph(engine, ((ringmill_span[]){{NULL, 0}, {(uint32_t[]){20, 30, 40}, 12}}), 2, &result, 1));
  HOLDS(result, ((uint32_t[]){3, 20, 6, 30}));
  OK(ringmill_finish_graph(engine, &result, 1));
  CHECK(result.bytes == 0);
  OK(ringmill_get_source(engine, 1, &port, sizeof port));
  CHECK(port.step_records == 1 && port.unused_records == 1);
  FAILS(ringmill_process_graph(engine, batches, 2, &result, 1), RINGMILL_ERROR_CLOSED, "finished");
  OK(ringmill_close(engine));
}

static void each_stage_that_nothing_reads_is_an_output(void) {
  ringmill_engine *engine = open_small(BRANCHES, &words, 1, NULL);
  ringmill_info info;
  ringmill_port port;
  OK(ringmill_get_info(engine, &info, sizeof info));
  CHECK(info.source_count == 1 && info.output_count == 2 && info.slot_bytes == 0);
  OK(ringmill_get_output(engine, 1, &port, sizeof port));
  CHECK(strcmp(port.name, "sums") == 0);

  ringmill_span results[2];
  OK(ringmill_process_graph(engine, &((ringmill_span){(uint32_t[]){1, 2, 4}, 12}), 1, results, 2));
  HOLDS(results[0], ((uint32_t[]){3}));
  HOLDS(results[1], ((uint32_t[]){1, 3, 7}));
  OK(ringmill_finish_graph(engine, results, 2));
  HOLDS(results[0], ((uint32_t[]){4}));
  CHECK(results[1].bytes == 0);
  OK(ringmill_close(engine));
}

static void one_chosen_output_takes_both_kinds_of_call(void) {
  ringmill_engine *engine = open_small(BRANCHES, &words, 1, "output=pairs");
  ringmill_span span = {(uint32_t[]){1, 2, 4}, 12};
  OK(ringmill_process_graph(engine, &span, 1, &span, 1));
  HOLDS(span, ((uint32_t[]){3}));
  OK(ringmill_push(engine, (uint32_t[]){8, 16}, 8, 0));
  OK(ringmill_end_source(engine, 0));
  OK(ringmill_finish_graph(engine, &span, 1));
  HOLDS(span, ((uint32_t[]){12, 16}));
  OK(ringmill_close(engine));
}

void test_graphs(void) {
  ragged_sources_meet();
  each_stage_that_nothing_reads_is_an_output();
  one_chosen_output_takes_both_kinds_of_call();
}
