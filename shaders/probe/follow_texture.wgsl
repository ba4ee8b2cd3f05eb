// A fetch through the texture unit. A texel holds the next one's x and y.

@group(0) @binding(3) var chain: texture_2d<u32>;

fn follow(at: u32) -> u32 { return textureLoad(chain, vec2u(at & 0xffffu, at >> 16u), 0).x; }
