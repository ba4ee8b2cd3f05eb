// WGSL's functions that pack small numbers into a word and take them out again, for the CPU.

fn pack4xU8(v: vec4u) -> u32 {
    let bytes = v & vec4u(0xffu);
    return bytes.x | (bytes.y << 8u) | (bytes.z << 16u) | (bytes.w << 24u);
}

fn pack4xI8(v: vec4i) -> u32 { return pack4xU8(bitcast<vec4u>(v)); }
fn pack4xU8Clamp(v: vec4u) -> u32 { return pack4xU8(min(v, vec4u(255u))); }
fn pack4xI8Clamp(v: vec4i) -> u32 { return pack4xI8(clamp(v, vec4i(-128), vec4i(127))); }
fn pack4x8unorm(v: vec4f) -> u32 { return pack4xI8(vec4i(floor(0.5 + 255.0 * saturate(v)))); }
fn pack4x8snorm(v: vec4f) -> u32 { return pack4xI8(vec4i(floor(0.5 + 127.0 * clamp(v, vec4f(-1.0), vec4f(1.0))))); }

fn unpack4xU8(word: u32) -> vec4u { return (vec4u(word) >> vec4u(0u, 8u, 16u, 24u)) & vec4u(0xffu); }
fn unpack4xI8(word: u32) -> vec4i { return (vec4i(i32(word)) << vec4u(24u, 16u, 8u, 0u)) >> vec4u(24u); }
fn unpack4x8unorm(word: u32) -> vec4f { return vec4f(vec4i(unpack4xU8(word))) / 255.0; }
fn unpack4x8snorm(word: u32) -> vec4f { return max(vec4f(unpack4xI8(word)) / 127.0, vec4f(-1.0)); }

fn dot4U8Packed(a: u32, b: u32) -> u32 { return dot(unpack4xU8(a), unpack4xU8(b)); }
fn dot4I8Packed(a: u32, b: u32) -> i32 { return dot(unpack4xI8(a), unpack4xI8(b)); }

fn pack_halves(v: vec2i) -> u32 { return u32((v.x & 0xffff) | (v.y << 16u)); }
fn pack2x16unorm(v: vec2f) -> u32 { return pack_halves(vec2i(floor(0.5 + 65535.0 * saturate(v)))); }
fn pack2x16snorm(v: vec2f) -> u32 { return pack_halves(vec2i(floor(0.5 + 32767.0 * clamp(v, vec2f(-1.0), vec2f(1.0))))); }
fn pack2x16float(v: vec2f) -> u32 { return to_half(v.x) | (to_half(v.y) << 16u); }

fn unpack2x16unorm(word: u32) -> vec2f { return vec2f(vec2u(word & 0xffffu, word >> 16u)) / 65535.0; }
fn unpack2x16snorm(word: u32) -> vec2f { return max(vec2f(vec2i(i32(word << 16u), i32(word)) >> vec2u(16u)) / 32767.0, vec2f(-1.0)); }
fn unpack2x16float(word: u32) -> vec2f { return vec2f(from_half(word & 0xffffu), from_half(word >> 16u)); }

fn quantizeToF16(x: f32) -> f32 { return from_half(to_half(x)); }

// The bits of the nearest f16, and of the even one if two are as near.
fn to_half(x: f32) -> u32 {
    let size = bitcast<u32>(abs(x));
    // Beside a half, an f32's last place is worth as much as a subnormal f16's.
    let subnormal = bitcast<u32>(abs(x) + 0.5) - 0x3f000000u;
    let normal = (size - (112u << 23u) + 0xfffu + ((size >> 13u) & 1u)) >> 13u;
    let finite = select(min(normal, 0x7c00u), subnormal, abs(x) < 0x1p-14f);
    return select(finite, 0x7e00u, size > INFINITY) | (sign_of(x) >> 16u);
}

fn from_half(bits: u32) -> f32 {
    let size = bits & 0x7fffu;
    let normal = bitcast<f32>((size << 13u) + select(112u << 23u, 224u << 23u, size >= 0x7c00u));
    return flipped(select(normal, f32(i32(size)) * 0x1p-24f, size < 0x400u), (bits << 16u) & SIGN);
}
