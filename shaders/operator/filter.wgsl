// Keeps the samples that pass, in order. Each thread tests a run of up to 32 and remembers the
// answers as bits; a scan of the counts tells it where to write. Samples move as raw words.

fn combine(earlier: vec4u, later: vec4u, level: u32) -> vec4u { return earlier + later; }

fn process(slot: Slot) -> u32 {
    let team = team_of(slot.thread, 1u);
    let share = clamp((slot.records + THREADS - 1u) / THREADS, 1u, 32u);
    var kept = 0u;
    for (var tile = 0u; tile < slot.records; tile += THREADS * share) {
        let start = tile + slot.thread * share;
        let end = min(start + share, slot.records);
        var passed = 0u;
        for (var i = start; i < end; i++) {
            passed |= u32(passes(words_at(i32(i)))) << (i - start);
        }
        let prefix = team_prefix(team, vec4u(countOneBits(passed), 0u, 0u, 0u));
        var at = kept + select(prefix.before.x, 0u, slot.thread == 0u);
        for (; passed != 0u; passed &= passed - 1u) {
            emit(at, words_at(i32(start + firstTrailingBit(passed))));
            at++;
        }
        kept += prefix.total.x;
    }
    return kept;
}
