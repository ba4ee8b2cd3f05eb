// Takes one source out of a graph's input, whose records are steps. Its samples start at word `SOURCE_AT` of each.

fn gathered_records() -> u32 { return tap_at(0u).records; }

fn process(slot: Slot) -> u32 {
    let tap = tap_at(0u);
    let start = tap.start - (slot.records - tap.records) * tap.record_words + SOURCE_AT;
    let step_samples = UP * OUTPUT_CHANNELS;
    for (var i = slot.thread; i < slot.records * step_samples; i += THREADS) {
        let byte = i % step_samples * SAMPLE_BYTES;
        var words = sample_at(start + i / step_samples * tap.record_words + byte / 4u);
        if SAMPLE_BYTES == 1u {
            words[0] = extractBits(words[0], byte % 4u * 8u, 8u);
        } else if SAMPLE_BYTES == 2u {
            words[0] = bitcast<u32>(extractBits(bitcast<i32>(words[0]), byte % 4u * 8u, 16u));
        }
        emit(i, words);
    }
    return slot.records * UP;
}
