// Polyphase resampling: one output sample a thread. The parameters are the filter at UP times the
// input's rate, of which an output meets every UP-th tap: TAPS in all, a multiple of four.

fn term(newest: i32, branch: u32, tap: u32) -> In {
    return bitcast<f32>(param(branch + tap * UP)) * input(newest - i32(tap * CHANNELS));
}

fn process(slot: Slot) -> u32 {
    let outputs = (slot.records * UP + DOWN - 1u - slot.due) / DOWN;
    for (var i = slot.thread; i < outputs * CHANNELS; i += THREADS) {
        let tick = slot.due + i / CHANNELS * DOWN;
        let newest = i32(tick / UP * CHANNELS + i % CHANNELS);
        let branch = tick % UP;
        var sum = In();
        for (var tap = 0u; tap < TAPS; tap += 4u) {
            sum += (term(newest, branch, tap) + term(newest, branch, tap + 1u)) + (term(newest, branch, tap + 2u) + term(newest, branch, tap + 3u));
        }
        output(i, sum);
    }
    return outputs;
}
