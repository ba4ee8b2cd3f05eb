// Runs a pipeline file on raw samples, from standard input to standard output, with no copy on either side:
//   cc filter.c -o filter $(pkg-config --cflags --libs ringmill)
//   ./filter fm-receiver.toml cf32 backend=auto < radio.cf32 > audio.i16

#include <ringmill.h>
#include <stdio.h>

static bool is_error(ringmill_status status) {
  if (status < 0) fprintf(stderr, "%s\n", ringmill_last_error());
  return status < 0;
}

// Waits for the oldest slot, and writes its results.
static ringmill_status write_slot(ringmill_engine *engine) {
  ringmill_span result;
  ringmill_status status = ringmill_read(engine, RINGMILL_FOREVER, &result, NULL);
  if (status != RINGMILL_OK) return status;
  fwrite(result.data, 1, result.bytes, stdout);
  return ringmill_release(engine);
}

static bool run(ringmill_engine *engine) {
  ringmill_info info;
  if (is_error(ringmill_get_info(engine, &info, sizeof info))) return false;
  if (*info.notes) fprintf(stderr, "%s\n", info.notes);

  ringmill_status status;
  while (!feof(stdin) && !ferror(stdin) && !ferror(stdout)) {
    // Only this thread takes results, so it must not wait for room.
    void *slot;
    status = ringmill_reserve(engine, info.slot_bytes, 0, &slot);
    if (status == RINGMILL_OK) {
      status = ringmill_commit(engine, fread(slot, 1, info.slot_bytes, stdin), true);
    } else if (status == RINGMILL_PENDING) {
      status = write_slot(engine);
    }
    if (is_error(status)) return false;
  }

  status = ringmill_finish(engine);
  while (status == RINGMILL_OK) status = write_slot(engine);
  return !is_error(status);
}

int main(int argc, char **argv) {
  if (argc < 3) {
    fprintf(stderr, "Usage: %s PIPELINE u8|i16|i32|u32|f32|cf32 [NAME=VALUE...]\n", argv[0]);
    return 2;
  }
  // The file gives the channels and the rate.
  const ringmill_shape input = {.element = argv[2]};
  ringmill_engine *engine;
  if (is_error(ringmill_open_file(argv[1], &input, 1, (const char *const *)argv + 3, &engine))) return 2;
  bool is_whole = run(engine);
  ringmill_close(engine);
  if (fflush(stdout) != 0 || ferror(stdout) || ferror(stdin)) {
    fprintf(stderr, "cannot %s\n", ferror(stdin) ? "read the input" : "write the output");
    return 1;
  }
  return is_whole ? 0 : 1;
}
