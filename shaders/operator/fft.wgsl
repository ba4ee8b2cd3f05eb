// Complex FFTs in place, by decimation in frequency with eight points a thread and pass. Transforms of one
// `size`, a power of two from 8, lie end to end and have `points` points in all. A pass needs one barrier, and
// any number of threads will do. Bins end up in bit-reversed order.
// The operator supplies `IN_TILE`, which says whether the points lie in workgroup memory or at the start of the
// scratch; `TURN`, a power of two that no size exceeds; and `twiddle(k)`, exp(-2πik/TURN) for k under TURN/2.

struct Eight {
    low: mat4x2f,
    high: mat4x2f,
}

// Points a power of two apart would otherwise share a bank.
fn scrambled(i: u32) -> u32 { return i ^ (((i >> 4u) ^ (i >> 8u)) & 15u); }

fn scratch_point(i: u32) -> vec2f { return bitcast<vec2f>(vec2u(scratch(2u * i), scratch(2u * i + 1u))); }

fn set_scratch_point(i: u32, z: vec2f) {
    set_scratch(2u * i, bitcast<u32>(z.x));
    set_scratch(2u * i + 1u, bitcast<u32>(z.y));
}

fn scratch_four(at: u32, step: u32) -> mat4x2f {
    return mat4x2f(scratch_point(at), scratch_point(at + step), scratch_point(at + 2u * step), scratch_point(at + 3u * step));
}

fn set_scratch_four(at: u32, step: u32, p: mat4x2f) {
    set_scratch_point(at, p[0]);
    set_scratch_point(at + step, p[1]);
    set_scratch_point(at + 2u * step, p[2]);
    set_scratch_point(at + 3u * step, p[3]);
}

fn get_point(i: u32) -> vec2f {
    if IN_TILE {
        return ringmill_tile(scrambled(i));
    }
    return scratch_point(i);
}

fn put_point(i: u32, z: vec2f) {
    if IN_TILE {
        set_ringmill_tile(scrambled(i), z);
    } else {
        set_scratch_point(i, z);
    }
}

fn share_points() {
    if IN_TILE {
        workgroupBarrier();
    } else {
        storageBarrier();
    }
}

fn get_four(at: u32, step: u32) -> mat4x2f {
    return mat4x2f(get_point(at), get_point(at + step), get_point(at + 2u * step), get_point(at + 3u * step));
}

fn put_four(at: u32, step: u32, p: mat4x2f) {
    put_point(at, p[0]);
    put_point(at + step, p[1]);
    put_point(at + 2u * step, p[2]);
    put_point(at + 3u * step, p[3]);
}

fn get_eight(at: u32, step: u32) -> Eight { return Eight(get_four(at, step), get_four(at + 4u * step, step)); }

fn put_eight(at: u32, step: u32, p: Eight) {
    put_four(at, step, p.low);
    put_four(at + 4u * step, step, p.high);
}

fn conjugate(z: vec2f) -> vec2f { return vec2f(z.x, -z.y); }
fn times(a: vec2f, b: vec2f) -> vec2f { return vec2f(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
fn times_minus_i(a: vec2f) -> vec2f { return vec2f(a.y, -a.x); }

fn two_dfts_of_two(p: mat4x2f) -> mat4x2f { return mat4x2f(p[0] + p[1], p[0] - p[1], p[2] + p[3], p[2] - p[3]); }

// Bins 0, 2, 1, 3.
fn dft_of_four(p: mat4x2f) -> mat4x2f {
    return two_dfts_of_two(mat4x2f(p[0] + p[2], p[1] + p[3], p[0] - p[2], times_minus_i(p[1] - p[3])));
}

// Bins 0, 4, 2, 6, then 1, 5, 3, 7.
fn dft_of_eight(p: Eight) -> Eight {
    let root_half = 0.70710678119;
    let d = p.low - p.high;
    let turned = mat4x2f(d[0], (times_minus_i(d[1]) + d[1]) * root_half, times_minus_i(d[2]), (times_minus_i(d[3]) - d[3]) * root_half);
    return Eight(dft_of_four(p.low + p.high), dft_of_four(turned));
}

// The bins of a butterfly times the powers of `twiddle(k)`.
fn twiddled_by(p: Eight, k: u32) -> Eight {
    let w1 = twiddle(k);
    let w2 = twiddle(2u * k);
    let w4 = twiddle(4u * k);
    let w6 = times(w2, w4);
    let even = mat4x2f(p.low[0], times(p.low[1], w4), times(p.low[2], w2), times(p.low[3], w6));
    let odd = mat4x2f(times(p.high[0], w1), times(p.high[1], times(w1, w4)), times(p.high[2], times(w1, w2)), times(p.high[3], times(w1, w6)));
    return Eight(even, odd);
}

// The same where its points are `step` apart in their transform, and the first is at `at`.
fn twiddled(p: Eight, at: u32, step: u32) -> Eight {
    return twiddled_by(p, (at & (step - 1u)) << (firstLeadingBit(TURN / 8u) - firstLeadingBit(step)));
}

fn butterfly(p: Eight, at: u32, step: u32) -> Eight { return twiddled(dft_of_eight(p), at, step); }

// Where the first point of a pass's butterfly lies, when its points are `step` apart.
fn first_point(index: u32, step: u32) -> u32 {
    let within = index & (step - 1u);
    return (index - within) * 8u + within;
}

// One butterfly of the first pass, of which there are `points / 8`. It takes its points from the caller, who can
// thus fetch them from anywhere: those from `first_point(index, size / 8)` on, `size / 8` apart.
fn fft_begin(index: u32, size: u32, p: Eight) {
    let at = first_point(index, size / 8u);
    put_eight(at, size / 8u, butterfly(p, at, size / 8u));
}

// The other passes. It begins and ends with a barrier.
fn fft_complete(thread: u32, points: u32, size: u32) {
    share_points();
    for (var step = size / 64u; step > 1u; step /= 8u) {
        for (var i = thread; i < points / 8u; i += THREADS) {
            let at = first_point(i, step);
            put_eight(at, step, butterfly(get_eight(at, step), at, step));
        }
        share_points();
    }
    if size > 8u {
        let levels = firstLeadingBit(size) % 3u;
        for (var at = 8u * thread; at < points; at += 8u * THREADS) {
            let p = get_eight(at, 1u);
            if levels == 0u {
                put_eight(at, 1u, dft_of_eight(p));
            } else if levels == 2u {
                put_eight(at, 1u, Eight(dft_of_four(p.low), dft_of_four(p.high)));
            } else {
                put_eight(at, 1u, Eight(two_dfts_of_two(p.low), two_dfts_of_two(p.high)));
            }
        }
        share_points();
    }
}

// Where bin `k` of a transform ends up within it. Bin `size` is bin 0.
fn place_of_bin(k: u32, size: u32) -> u32 { return reverseBits(k) >> (32u - firstLeadingBit(size)); }
