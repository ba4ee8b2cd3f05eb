// Puts a graph's outputs in one packet: the number of records in each, and then the samples of each. Every part is
// padded with zeros to whole vectors, which are this stage's records.

const COUNT_VECTORS = (TAPS + 3u) / 4u;

fn vectors_of(tap: Tap) -> u32 { return (tap.records * tap.channels * tap.sample_bytes + 15u) / 16u; }

fn gathered_records() -> u32 {
    var vectors = COUNT_VECTORS;
    for (var index = 0u; index < TAPS; index++) {
        vectors += vectors_of(tap_at(index));
    }
    return vectors;
}

fn word_or_zero(tap: Tap, i: u32) -> u32 {
    return select(0u, arena[tap.start + i], i < tap.records * tap.record_words);
}

// In the arena a narrow sample fills a word.
fn packed_word(tap: Tap, i: u32) -> u32 {
    if tap.sample_bytes == 1u {
        let low = word_or_zero(tap, 4u * i) | (word_or_zero(tap, 4u * i + 1u) << 8u);
        return low | (word_or_zero(tap, 4u * i + 2u) << 16u) | (word_or_zero(tap, 4u * i + 3u) << 24u);
    }
    if tap.sample_bytes == 2u {
        return (word_or_zero(tap, 2u * i) & 0xffffu) | (word_or_zero(tap, 2u * i + 1u) << 16u);
    }
    return word_or_zero(tap, i);
}

fn process(slot: Slot) -> u32 {
    var at = 4u * COUNT_VECTORS;
    for (var index = slot.thread; index < at; index += THREADS) {
        emit(index, OutWords(select(0u, tap_at(index).records, index < TAPS)));
    }
    for (var index = 0u; index < TAPS; index++) {
        let tap = tap_at(index);
        let words = 4u * vectors_of(tap);
        for (var i = slot.thread; i < words; i += THREADS) {
            emit(at + i, OutWords(packed_word(tap, i)));
        }
        at += words;
    }
    return slot.records;
}
