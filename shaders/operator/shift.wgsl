// Multiplies each sample by a phasor. Its phase is worked out from the sample's position, in whole
// numbers that wrap once a turn, so it cannot drift. Parameters: the phase of one record, in 2⁻⁶⁴
// turns, as a low and a high word. The operator supplies `as_complex`.

fn high_product(a: u32, b: u32) -> u32 {
    let cross = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
    let other = (a & 0xffffu) * (b >> 16u) + (cross & 0xffffu);
    return (a >> 16u) * (b >> 16u) + (cross >> 16u) + (other >> 16u);
}

// The phase is in 2⁻³² turns. WGSL's own `sin` and `cos` may be out by 2⁻¹¹, so these are Taylor
// series around the nearest quarter turn.
fn phasor(phase: u32) -> vec2f {
    let quarter = (phase + 0x20000000u) >> 30u;
    let x = f32(bitcast<i32>(phase - (quarter << 30u))) * (6.283185307179586 / 0x1p32);
    let s = x * x;
    let cosine = 1.0 + s * (-1.0 / 2.0 + s * (1.0 / 24.0 + s * (-1.0 / 720.0 + s * (1.0 / 40320.0))));
    let sine = x + x * s * (-1.0 / 6.0 + s * (1.0 / 120.0 + s * (-1.0 / 5040.0 + s * (1.0 / 362880.0))));
    let turned = select(vec2f(cosine, sine), vec2f(-sine, cosine), (quarter & 1u) != 0u);
    return select(turned, -turned, quarter >= 2u);
}

fn process(slot: Slot) -> u32 {
    let start = stream_position();
    let step = vec2u(param(0u), param(1u));
    for (var i = slot.thread; i < slot.records * CHANNELS; i += THREADS) {
        let low = start.x + i / CHANNELS;
        let high = start.y + u32(low < start.x);
        let w = phasor(high * step.x + low * step.y + high_product(low, step.x));
        let z = as_complex(input(i32(i)));
        output(i, vec2f(z.x * w.x - z.y * w.y, z.x * w.y + z.y * w.x));
    }
    return slot.records;
}
