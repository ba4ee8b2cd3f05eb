// clang-format off
// Ringmill for C99 and C++. docs/c.md is the manual.
//
// A call returns a ringmill_status. After a negative one, ringmill_last_error() gives the cause and the remedy.
// Lengths are in bytes, and are whole records. Text ends in a zero byte, and is UTF-8 unless it is a path.
// A timeout is in microseconds: 0 does not wait, and RINGMILL_FOREVER has no deadline.
//
// Each call on an engine is marked with the side that it uses. A side serves one thread at a time, and the two sides
// may be used at once. Calls marked "any thread" may run beside every call but ringmill_close().

#ifndef RINGMILL_H
#define RINGMILL_H

// cbindgen writes this file from bindings/c/src, and tests/c_library.rs checks that it is current.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The timeout of a call that waits for as long as it takes. Any negative timeout does the same.
#define RINGMILL_FOREVER -1

// How a call ended. Every error is negative, and later versions may add errors.
typedef enum {
  // It did what was asked.
  RINGMILL_OK = 0,
  // There was no room, or no result, within the timeout. Nothing was sent or lost, so try again.
  RINGMILL_PENDING = 1,
  // The stream has ended, and every result has been delivered.
  RINGMILL_END = 2,
  // A pointer is null, or the call is out of turn. The stream is unharmed.
  RINGMILL_ERROR_USAGE = -1,
  // The pipeline cannot be read, or its settings, types or WGSL are wrong.
  RINGMILL_ERROR_PIPELINE = -2,
  // An option is unknown or out of range, or contradicts another.
  RINGMILL_ERROR_OPTIONS = -3,
  // The request is sound, but this machine cannot honour it.
  RINGMILL_ERROR_UNSUPPORTED = -4,
  // A batch holds part of a record, or more than could ever fit. The stream is unharmed.
  RINGMILL_ERROR_BATCH = -5,
  // The stream takes no more input, or gives no more results, because the program said so.
  RINGMILL_ERROR_CLOSED = -6,
  // A stage broke its declared bounds. The stream has ended.
  RINGMILL_ERROR_OPERATOR = -7,
  // The device or its driver failed. The stream has ended.
  RINGMILL_ERROR_DEVICE = -8,
  // A result did not come back within the stall timeout. The stream has ended.
  RINGMILL_ERROR_STALLED = -9,
  // Some other file could not be read, or is damaged.
  RINGMILL_ERROR_IO = -10,
  // A fault in Ringmill itself. Close the engine, and report the message.
  RINGMILL_ERROR_INTERNAL = -11,
} ringmill_status;

// One running stream through one pipeline.
typedef struct ringmill_engine ringmill_engine;

// What a stream is made of. A record is one sample of every channel, interleaved.
typedef struct {
  // The type of a sample: "u8", "i16", "i32", "u32", "f32", or "cf32" for a pair of floats.
  const char *element;
  // To open an engine, 0 takes what the pipeline's file says, or else 1.
  size_t channels;
  // Records a second. To open an engine, 0 takes what the pipeline's file says. From an engine, 0 is unknown.
  double rate;
} ringmill_shape;

// Whole records that lie end to end. In a result, `data` is aligned for its samples and is never null.
typedef struct {
  const void *data;
  size_t bytes;
} ringmill_span;

// What an engine was opened on. Its text is valid until the engine is closed. Later versions may add to its end.
typedef struct {
  // "gpu" or "cpu".
  const char *backend;
  // Why it runs there, as a clause to follow "because".
  const char *backend_reason;
  // The adapter's name, or "CPU".
  const char *adapter;
  // A line for each fallback that was taken and each setting that is probably not meant, or "". Show them to your user.
  const char *notes;
  // Whether the adapter is a driver that runs shaders on the CPU. Its speed says nothing of a GPU's.
  bool is_software;
  // Whether the engine can switch to persistent mode.
  bool can_persist;
  size_t source_count;
  size_t output_count;
  // The most that one reservation holds, or 0 if there are several sources or outputs.
  size_t slot_bytes;
  // The most that the empty ring takes at once, or 0 likewise.
  size_t capacity_bytes;
} ringmill_info;

// A source or an output. Its text is valid until the engine is closed. Later versions may add to its end.
typedef struct {
  const char *name;
  ringmill_shape shape;
  size_t record_bytes;
  // Sources that are given records in this proportion never wait for each other. It is 0 for an output.
  size_t step_records;
  // After ringmill_finish_graph(), this source's last records that were not used, because another ended first.
  uint64_t unused_records;
} ringmill_port;

// An engine's mode and counters. Later versions may add to its end.
typedef struct {
  // Whether the mode is "persistent" now. Otherwise it is "per-batch".
  bool is_persistent;
  uint64_t records_in;
  uint64_t records_out;
  uint64_t batches_in;
  uint64_t batches_out;
  // Dispatches in either mode, or 0 on the CPU back end.
  uint64_t launches;
  // Changes of mode.
  uint64_t switches;
  // Failures of the device that the option "on-fault" has made good.
  uint64_t recoveries;
} ringmill_stats;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The message of the last call that failed on this thread, or "" if none has. It may have several lines.
// It is valid until another call fails on this thread, or the thread ends.
const char *ringmill_last_error(void);

// Opens an engine on a pipeline file, given the shape of each of its sources. Most files have one source.
// `options` is null, or a list of "name=value" that ends in a null. After an error, `*engine` is null.
ringmill_status ringmill_open_file(const char *path,
                                   const ringmill_shape *sources,
                                   size_t source_count,
                                   const char *const *options,
                                   ringmill_engine **engine);

// The same for the text of a pipeline file. The files that it names are looked for in `folder`, or in the working
// directory if that is null.
ringmill_status ringmill_open_toml(const char *toml,
                                   const char *folder,
                                   const ringmill_shape *sources,
                                   size_t source_count,
                                   const char *const *options,
                                   ringmill_engine **engine);

// Stops an engine and frees it, with all that it has lent. Results that were not taken are lost. A null engine is
// left alone. No other thread may be in a call on the engine, or begin one.
ringmill_status ringmill_close(ringmill_engine *engine);

// Both sides. Sends a batch of any length and waits for its result, which follows any that were still to be pulled.
// It cannot deadlock on a full ring. If the stream fails, `result` has what came back before that.
// The result is valid until the next call on the output side.
ringmill_status ringmill_process(ringmill_engine* engine, const void *data, size_t bytes, ringmill_span *result);

// Input side. Copies a batch into the ring. With a timeout, it sends the whole batch or returns RINGMILL_PENDING,
// and refuses a batch that is larger than `capacity_bytes`. With RINGMILL_FOREVER it takes any length, and waits
// whenever the ring is full until another thread takes results.
ringmill_status ringmill_push(ringmill_engine* engine, const void *data, size_t bytes, int64_t timeout_us);

// Input side. Lends this many bytes of a slot, at most `slot_bytes`, to be filled in place. They hold leftovers, and
// may be slow to read. The side then takes no call but ringmill_commit() or ringmill_cancel().
// Unless it returns RINGMILL_OK, `*data` is null.
ringmill_status ringmill_reserve(ringmill_engine* engine, size_t bytes, int64_t timeout_us, void **data);

// Input side. Sends the first `bytes` of the reservation. Unless `ends_batch` is true, the next commit or push
// continues the same batch. After an error the reservation is still open.
ringmill_status ringmill_commit(ringmill_engine* engine, size_t bytes, bool ends_batch);

// Input side. Ends the reservation, and sends nothing.
ringmill_status ringmill_cancel(ringmill_engine* engine);

// Input side. Ends the stream, without waiting. The output side then gives the results still under way, whatever
// the stages were holding back (as one more batch, if there is any), and RINGMILL_END.
ringmill_status ringmill_finish(ringmill_engine* engine);

// Output side. Gives the whole result of the next batch, or returns RINGMILL_PENDING or RINGMILL_END and an empty
// span. Every batch has one result, which may be empty. It is valid until the next call on the output side.
ringmill_status ringmill_pull(ringmill_engine* engine, int64_t timeout_us, ringmill_span *result);

// Output side. Lends the next slot's results where they lie, or returns RINGMILL_PENDING or RINGMILL_END and an
// empty span. `ends_batch`, unless it is null, is told whether they are the last of their batch.
// After RINGMILL_OK the side takes no call but ringmill_release().
ringmill_status ringmill_read(ringmill_engine* engine, int64_t timeout_us, ringmill_span *result, bool *ends_batch);

// Output side. Gives back the slot that ringmill_read() lent, so that it can be filled again.
ringmill_status ringmill_release(ringmill_engine* engine);

// Output side. Says that no more results will be taken. From then on the input side returns RINGMILL_ERROR_CLOSED
// in place of waiting for room, even in a call that is waiting already.
ringmill_status ringmill_abandon(ringmill_engine* engine);

// Both sides. Like ringmill_process(), for any pipeline: it takes a batch for each source, and gives a result for
// each output. The batches may differ in length, and records that cannot be sent yet wait in the engine.
ringmill_status ringmill_process_graph(ringmill_engine* engine,
                                       const ringmill_span *batches,
                                       size_t batch_count,
                                       ringmill_span *results,
                                       size_t result_count);

// Both sides. Says that the source with this index has no more records, so that the others need not wait for it.
// Once every source has ended, call ringmill_finish_graph().
ringmill_status ringmill_end_source(ringmill_engine* engine, size_t index);

// Both sides. Ends the stream of any pipeline, and waits for all that is left of each output. The results are valid
// until the next call on the output side.
ringmill_status ringmill_finish_graph(ringmill_engine* engine, ringmill_span *results, size_t result_count);

// The library's version, such as "0.1.0".
const char *ringmill_version(void);

// Any thread. `size` is `sizeof *info`.
ringmill_status ringmill_get_info(ringmill_engine* engine, ringmill_info *info, size_t size);

// Any thread. Describes the source with this index, counted from 0 in the file's order. `size` is `sizeof *source`.
ringmill_status ringmill_get_source(ringmill_engine* engine, size_t index, ringmill_port *source, size_t size);

// Any thread. Describes the output with this index, counted from 0. `size` is `sizeof *output`.
ringmill_status ringmill_get_output(ringmill_engine* engine, size_t index, ringmill_port *output, size_t size);

// Any thread. `size` is `sizeof *stats`.
ringmill_status ringmill_get_stats(ringmill_engine* engine, ringmill_stats *stats, size_t size);

// Any thread. Switches a live stream to "persistent" or "per-batch". No record is lost, repeated or reordered, and
// state carries over. From then on the engine no longer chooses its mode itself.
ringmill_status ringmill_set_mode(ringmill_engine* engine, const char *mode);

// Any thread. Gives new parameters to a stage that the option "live" named. `toml` has the stage's keys, `op` among
// them. Batches that are begun afterwards get the new parameters, and the stage keeps its state and history.
ringmill_status ringmill_retune(ringmill_engine* engine, const char *stage, const char *toml);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* RINGMILL_H */
