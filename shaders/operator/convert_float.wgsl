// To f32, or from complex to complex. Parameters: offset, scale.

fn map(x: In) -> Out {
    return (Out(x) + bitcast<f32>(param(0u))) * bitcast<f32>(param(1u));
}
