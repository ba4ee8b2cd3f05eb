// To an integer by way of f32. Parameters: offset, scale, the least and the greatest result.

fn map(x: In) -> Out {
    let y = round((f32(x) + bitcast<f32>(param(0u))) * bitcast<f32>(param(1u)));
    let least = bitcast<Out>(param(2u));
    let greatest = bitcast<Out>(param(3u));
    let saturated = select(select(Out(y), least, y <= f32(least)), greatest, y >= f32(greatest));
    return select(saturated, Out(), (bitcast<u32>(y) & 0x7fffffffu) > 0x7f800000u);
}
