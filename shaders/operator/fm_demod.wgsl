// The angle from each complex sample to the next. Parameter: the output for one radian.

const PI = 3.141592653589793;

// Scaling by a power of two is exact, and keeps products within f32's range.
fn tamed(z: vec2f) -> vec2f {
    let larger = max(abs(z.x), abs(z.y));
    return z * select(select(1.0, 0x1p80f, larger < 0x1p-50f), 0x1p-80f, larger > 0x1p50f);
}

// WGSL's own `atan2` may be out by 4,096 units in the last place, so this is a Taylor series around
// the nearest multiple of π/4.
fn angle(z: vec2f) -> f32 {
    let size = abs(z);
    let is_steep = size.y > size.x;
    let sides = select(size, size.yx, is_steep);
    let is_diagonal = sides.y > 0.41421356 * sides.x;
    let t = select(sides.y, sides.y - sides.x, is_diagonal) / max(select(sides.x, sides.y + sides.x, is_diagonal), 0x1p-126f);
    let s = t * t;
    let series = -1.0 / 3.0 + s * (1.0 / 5.0 + s * (-1.0 / 7.0 + s * (1.0 / 9.0 + s * (-1.0 / 11.0 + s * (1.0 / 13.0 - s * (1.0 / 15.0))))));
    var radians = select(0.0, PI / 4.0, is_diagonal) + (t + t * s * series);
    radians = select(radians, PI / 2.0 - radians, is_steep);
    radians = select(radians, PI - radians, z.x < 0.0);
    return select(radians, -radians, z.y < 0.0);
}

fn process(slot: Slot) -> u32 {
    for (var i = slot.thread; i < slot.records * CHANNELS; i += THREADS) {
        let now = tamed(input(i32(i)));
        let before = tamed(input(i32(i) - i32(CHANNELS)));
        output(i, bitcast<f32>(param(0u)) * angle(vec2f(dot(now, before), now.y * before.x - now.x * before.y)));
    }
    return slot.records;
}
