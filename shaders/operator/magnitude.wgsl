fn map(z: vec2f) -> f32 {
    // Scaling by a power of two is exact, and keeps the squares within f32's range.
    let larger = max(abs(z.x), abs(z.y));
    let scale = select(select(1.0, 0x1p80f, larger < 0x1p-50f), 0x1p-80f, larger > 0x1p50f);
    let scaled = z * scale;
    return sqrt(dot(scaled, scaled)) / scale;
}
