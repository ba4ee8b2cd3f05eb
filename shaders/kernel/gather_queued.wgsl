// Puts the channels of streams side by side when some run ahead of others. What is ahead waits in a circular queue.
// The state begins with two words for each tap: the records in its queue, and the place of the oldest.

fn gathered_records() -> u32 {
    var most = 0u;
    for (var index = 0u; index < TAPS; index++) {
        most = max(most, tap_at(index).records);
    }
    return most;
}

fn queued_records(index: u32) -> u32 { return state(2u * index); }

// Where word `i` of a queue lies in the state, counted from its oldest record.
fn place_in_queue(tap: Tap, index: u32, i: u32) -> u32 {
    return tap.queue_at + (state(2u * index + 1u) * tap.record_words + i) % (tap.queue_records * tap.record_words);
}

fn process(slot: Slot) -> u32 {
    var records = slot.records;
    for (var index = 0u; index < TAPS; index++) {
        records = min(records, queued_records(index) + tap_at(index).records);
    }
    for (var index = 0u; index < TAPS; index++) {
        let tap = tap_at(index);
        let queued_words = queued_records(index) * tap.record_words;
        for (var i = slot.thread; i < records * tap.channels; i += THREADS) {
            let word = i * SAMPLE_WORDS;
            let in_queue = state_base() + STATE_AT + place_in_queue(tap, index, word);
            emit_channel(tap, i, sample_at(select(tap.start + word - queued_words, in_queue, word < queued_words)));
        }
    }
    storageBarrier();
    for (var index = 0u; index < TAPS; index++) {
        let tap = tap_at(index);
        let queued_words = queued_records(index) * tap.record_words;
        let end = queued_words + tap.records * tap.record_words;
        for (var i = max(queued_words, records * tap.record_words) + slot.thread; i < end; i += THREADS) {
            set_state(place_in_queue(tap, index, i), arena[tap.start + i - queued_words]);
        }
    }
    storageBarrier();
    for (var index = slot.thread; index < TAPS; index += THREADS) {
        let tap = tap_at(index);
        set_state(2u * index, min(queued_records(index) + tap.records - records, tap.queue_records));
        set_state(2u * index + 1u, (state(2u * index + 1u) + records) % tap.queue_records);
    }
    return records;
}
