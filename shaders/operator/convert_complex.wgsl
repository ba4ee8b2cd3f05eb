// From a real number to a complex one. Parameters: offset, scale.

fn map(x: In) -> vec2f {
    return vec2f((f32(x) + bitcast<f32>(param(0u))) * bitcast<f32>(param(1u)), 0.0);
}
