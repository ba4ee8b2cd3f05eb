// Many taps: each thread slides them over a block of 32 outputs, so that it loads a sample and a tap for every
// 32 products.

const BLOCK = 32u;

fn in_fours(slot: Slot) {
    let end = slot.records * CHANNELS;
    for (var job = slot.thread; job < (slot.records + BLOCK - 1u) / BLOCK * CHANNELS; job += THREADS) {
        let first = job / CHANNELS * BLOCK * CHANNELS + job % CHANNELS;
        var x = array<Four, 8>();
        for (var part = 0u; part < BLOCK; part += 4u) {
            x = array(x[1], x[2], x[3], x[4], x[5], x[6], x[7], four_from(i32(first + part * CHANNELS)));
        }
        var sums = array<Four, 8>();
        for (var tap = 0u; tap < TAPS; tap += 4u) {
            let taps = taps_from(tap);
            let older = four_from(i32(first) - i32((tap + 4u) * CHANNELS));
            sums = array(
                slide(sums[0], tap, taps, older, x[0]),
                slide(sums[1], tap, taps, x[0], x[1]),
                slide(sums[2], tap, taps, x[1], x[2]),
                slide(sums[3], tap, taps, x[2], x[3]),
                slide(sums[4], tap, taps, x[3], x[4]),
                slide(sums[5], tap, taps, x[4], x[5]),
                slide(sums[6], tap, taps, x[5], x[6]),
                slide(sums[7], tap, taps, x[6], x[7]),
            );
            x = array(older, x[0], x[1], x[2], x[3], x[4], x[5], x[6]);
        }
        for (var part = 0u; part < BLOCK; part += 4u) {
            output_four(end, first + part * CHANNELS, sums[0]);
            sums = array(sums[1], sums[2], sums[3], sums[4], sums[5], sums[6], sums[7], Four());
        }
    }
}
