// Takes the option that chooses a back end. With --leak it leaves engines open, to show that the sanitizer sees that.

#include <stdio.h>
#include <stdlib.h>

#include "tests.h"

const char *backend = "backend=cpu";
const ringmill_shape words = {.element = "u32"};

void check(bool holds, const char *text, const char *file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: with %s, %s is false. The last error is:\n%s\n", file, line, backend, text,
          ringmill_last_error());
  _Exit(1);
}

ringmill_engine *open_small(const char *toml, const ringmill_shape *sources, size_t source_count, const char *option) {
  const char *options[] = {backend, "lanes=1", "slots=4", "slot-bytes=64", option, NULL};
  ringmill_engine *engine;
  OK(ringmill_open_toml(toml, NULL, sources, source_count, options, &engine));
  return engine;
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  if (strcmp(argv[1], "--leak") == 0) {
    // The stack may still hold the address of the last.
    for (int i = 0; i < 4; i++) open_small(SCAN, &words, 1, NULL);
    return 0;
  }
  backend = argv[1];
  CHECK(strcmp(ringmill_last_error(), "") == 0);
  test_streams();
  test_errors();
  test_threads();
  test_graphs();
  return 0;
}
