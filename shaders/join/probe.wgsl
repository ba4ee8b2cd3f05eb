// Probes a window join: a thread tests one left row against a run of right rows, and answers with a bit for each.
// Neighbouring threads mostly have the same run, so they share its loads. The left row stays in registers.
// `Left`, `load_left` and `verdict_of` are generated. kernel.rs shows the form of a slot.

// A verdict is one of these, or a fault.
const MATCHED = 0u;
const DROPPED = 1u;

fn process(slot: Slot) -> u32 {
    // An empty slot has no count.
    let probes = select(input_word(0), 0u, slot.records == 0u);
    let runs_at = 1u + probes * LEFT_WORDS;
    for (var probe = slot.thread; probe < probes; probe += THREADS) {
        let left = load_left(i32(1u + probe * LEFT_WORDS));
        let run_at = runs_at + (left[RUN_AT] >> RUN_SHIFT);
        let rows = left[RUN_AT] & ((1u << RUN_SHIFT) - 1u);
        var matches = vec2u();
        var has_failed = false;
        for (var row = 0u; row < rows; row++) {
            let verdict = verdict_of(left, i32(run_at + row * RIGHT_WORDS));
            let bit = u32(verdict != DROPPED) << (row & 31u);
            matches |= select(vec2u(bit, 0u), vec2u(0u, bit), row >= 32u);
            has_failed |= verdict > DROPPED;
        }
        output(probe * ANSWER_WORDS, matches.x);
        output(probe * ANSWER_WORDS + 1u, matches.y);
        if CAN_FAIL {
            output(probe * ANSWER_WORDS + 2u, u32(has_failed));
        }
    }
    return probes;
}
