// Between integers, with a whole offset and scale. Where the result fits, wrapping arithmetic is exact.
// Parameters: offset, scale, the least and greatest input that fit, the results below and above those.

fn map(x: In) -> Out {
    let fitting = (bitcast<u32>(x) + param(0u)) * param(1u);
    let below = x < bitcast<In>(param(2u));
    let above = x > bitcast<In>(param(3u));
    return bitcast<Out>(select(select(fitting, param(5u), above), param(4u), below));
}
