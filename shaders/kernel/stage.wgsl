// Copied for each workgroup stage, under that stage's prefix: the functions in interface.wgsl, and
// the work around a call of `process`. Every index is clamped to the stage's own part of the arena or slot.
// `decode`, `encode`, `buffered_word`, `words_at`, `store`, `state_base` and `new_records` are generated for the stage's types and place.

var<private> first_word: u32;
var<private> first_output: u32;
var<private> slot_position: vec2u;

fn input_word(i: i32) -> u32 { return buffered_word(min(first_word + u32(i), LAST_INPUT)); }
fn input(i: i32) -> In { return decode(words_at(i)); }

fn emit(i: u32, words: OutWords) {
    if i < OUTPUT_SAMPLES - first_output {
        store(first_output + i, words);
    }
}

fn output(i: u32, value: Out) { emit(i, encode(value)); }
fn state(i: u32) -> u32 { return arena[state_base() + STATE_AT + min(i, LAST_STATE)]; }
fn set_state(i: u32, value: u32) { arena[state_base() + STATE_AT + min(i, LAST_STATE)] = value; }
fn scratch(i: u32) -> u32 { return arena[lane_at + SCRATCH_AT + min(i, LAST_SCRATCH)]; }
fn set_scratch(i: u32, value: u32) { arena[lane_at + SCRATCH_AT + min(i, LAST_SCRATCH)] = value; }
fn stream_position() -> vec2u { return slot_position; }

// These two mirror `Rate`.
fn yielded(due: u32, records: u32) -> u32 { return (max(records * UP, due) - due + DOWN - 1u) / DOWN; }
fn phase_of(due: u32) -> u32 { return (DOWN - due % DOWN) % DOWN; }

fn history_word(at: u32, i: u32) -> u32 { return arena[lane_at + at + min(i, HISTORY_WORDS)]; }

fn set_history_word(at: u32, i: u32, word: u32) {
    if i < HISTORY_WORDS {
        arena[lane_at + at + i] = word;
    }
}

// Four words a step overlap their loads, and spare a driver's loop limit.
fn copy_history(thread: u32, source: u32, destination: u32) {
    for (var first = thread; first < HISTORY_WORDS; first += 4u * THREADS) {
        let i = first + vec4u(0u, 1u, 2u, 3u) * THREADS;
        let words = vec4u(history_word(source, i.x), history_word(source, i.y), history_word(source, i.z), history_word(source, i.w));
        set_history_word(destination, i.x, words.x);
        set_history_word(destination, i.y, words.y);
        set_history_word(destination, i.z, words.z);
        set_history_word(destination, i.w, words.w);
    }
}

fn run(job: Job, progress: Progress) -> u32 {
    // Position, when the next output is due, and how many old records to process again for the sake of the next stage.
    var place = vec4u();
    let carried_at = lane_at + POSITION_AT;
    if HAS_POSITIONS {
        place = position_of(job, STAGE);
    } else if CARRIES_POSITION {
        place = vec4u(arena[carried_at], arena[carried_at + 1u], arena[carried_at + 2u] + FIRST_DUE, 0u);
    }
    if IS_TAPPED && job.thread == 0u {
        arena[carried_at + 3u] = progress.records;
    }
    let records = place.w + new_records(progress.records);
    let redone = yielded(place.z, place.w);
    slot_position = place.xy;
    first_word = (LEAD - place.w) * RECORD_WORDS;
    first_output = (NEXT_LEAD - redone) * OUTPUT_CHANNELS;
    if HAS_POSITIONS && NEXT_LEAD > 0u {
        // What lies before the start of the stream is zero.
        for (var i = job.thread; i < first_output * STORED_WORDS; i += THREADS) {
            arena[lane_at + OUTPUT_AT + i] = 0u;
        }
    }
    if HISTORY_WORDS > 0u {
        if progress.round == 0u {
            copy_history(job.thread, HISTORY_AT, INPUT_AT);
        }
        storageBarrier();
    }

    let marks = job.descriptor;
    var written = process(Slot(job.thread, records, phase_of(place.z), place.z, progress.round, (marks & ENDS_BATCH) != 0u, (marks & ENDS_STREAM) != 0u));
    storageBarrier();
    if job.thread == 0u {
        agreed_count = written;
    }
    written = workgroupUniformLoad(&agreed_count);
    if RESUMABLE && written == UNFINISHED {
        return UNFINISHED;
    }
    if select(written > OUTPUT_RECORDS, written != yielded(place.z, records), FIXED_RATE) {
        atomicStore(&fault, FAULT_BAD_COUNT);
        written = redone;
    }

    if HISTORY_WORDS > 0u {
        copy_history(job.thread, INPUT_AT + records * RECORD_WORDS, HISTORY_AT);
    }
    if CARRIES_POSITION && job.thread == 0u {
        arena[carried_at] = place.x + records;
        arena[carried_at + 1u] = place.y + u32(place.x + records < records);
        // Kept less its first value, because the arena starts as zeros.
        arena[carried_at + 2u] = place.z + yielded(place.z, records) * DOWN - records * UP - FIRST_DUE;
    }
    return written - redone;
}
