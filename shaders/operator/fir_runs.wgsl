// Up to 64 taps: each thread keeps them all, and slides them along one long run of outputs, so that it loads each
// sample once.

fn in_fours(slot: Slot) {
    let end = slot.records * CHANNELS;
    let runs = max(THREADS / CHANNELS, 1u);
    let length = (slot.records + 4u * runs - 1u) / (4u * runs) * 4u;
    let lead = (TAPS + 3u) / 4u * 4u;
    let taps = array(
        taps_from(0u), taps_from(4u), taps_from(8u), taps_from(12u), taps_from(16u), taps_from(20u), taps_from(24u), taps_from(28u),
        taps_from(32u), taps_from(36u), taps_from(40u), taps_from(44u), taps_from(48u), taps_from(52u), taps_from(56u), taps_from(60u),
    );
    for (var job = slot.thread; job < runs * CHANNELS; job += THREADS) {
        let first = job / CHANNELS * length * CHANNELS + job % CHANNELS;
        // The newest first.
        var x = array<Four, 16>();
        for (var step = 0u; step < lead + length; step += 4u) {
            let at = first + (step - lead) * CHANNELS;
            let newest = four_from(i32(at));
            var sum = slide(Four(), 0u, taps[0], x[0], newest);
            sum = slide(sum, 4u, taps[1], x[1], x[0]);
            sum = slide(sum, 8u, taps[2], x[2], x[1]);
            sum = slide(sum, 12u, taps[3], x[3], x[2]);
            sum = slide(sum, 16u, taps[4], x[4], x[3]);
            sum = slide(sum, 20u, taps[5], x[5], x[4]);
            sum = slide(sum, 24u, taps[6], x[6], x[5]);
            sum = slide(sum, 28u, taps[7], x[7], x[6]);
            sum = slide(sum, 32u, taps[8], x[8], x[7]);
            sum = slide(sum, 36u, taps[9], x[9], x[8]);
            sum = slide(sum, 40u, taps[10], x[10], x[9]);
            sum = slide(sum, 44u, taps[11], x[11], x[10]);
            sum = slide(sum, 48u, taps[12], x[12], x[11]);
            sum = slide(sum, 52u, taps[13], x[13], x[12]);
            sum = slide(sum, 56u, taps[14], x[14], x[13]);
            sum = slide(sum, 60u, taps[15], x[15], x[14]);
            x = array(newest, x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7], x[8], x[9], x[10], x[11], x[12], x[13], x[14]);
            output_four(select(0u, end, step >= lead), at, sum);
        }
    }
}
