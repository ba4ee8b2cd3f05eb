// Puts the channels of streams that are in step side by side. With one tap, it starts a branch.

fn gathered_records() -> u32 { return tap_at(0u).records; }

fn process(slot: Slot) -> u32 {
    let old_records = slot.records - gathered_records();
    for (var index = 0u; index < TAPS; index++) {
        let tap = tap_at(index);
        let start = tap.start - old_records * tap.record_words;
        for (var i = slot.thread; i < slot.records * tap.channels; i += THREADS) {
            emit_channel(tap, i, sample_at(start + i * SAMPLE_WORDS));
        }
    }
    return slot.records;
}
