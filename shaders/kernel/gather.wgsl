// What the stages that join and part a graph's branches share. They read the inputs of earlier passes, which stay in
// the arena until the slot is finished. `TAPS`, `tap_at` and `sample_at` are generated.

// A stream that the stage reads.
struct Tap {
    // Where the slot's first new record lies in the arena, and how many there are.
    start: u32,
    records: u32,
    channels: u32,
    record_words: u32,
    // The size of a sample outside the kernel.
    sample_bytes: u32,
    // The channels of the taps before it.
    first_channel: u32,
    // Where its waiting records lie in the stage's state, and how many fit.
    queue_at: u32,
    queue_records: u32,
}

// The records that the stage before this one has left.
var<private> arrived_here: u32;

fn new_records(arrived: u32) -> u32 {
    arrived_here = arrived;
    return gathered_records();
}

fn emit_channel(tap: Tap, i: u32, words: OutWords) {
    emit(i / tap.channels * OUTPUT_CHANNELS + tap.first_channel + i % tap.channels, words);
}
