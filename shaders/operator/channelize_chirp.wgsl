// A channelizer with any number of bands, by Bluestein's method: the DFT is a convolution with a chirp.
// The table has half a turn of twiddles, the chirp, and the spectrum of its conjugate in the order of fft.wgsl's bins.

const CHIRP_AT = SIZE / 2u;
const SPECTRUM_AT = CHIRP_AT + BANDS;

fn weighted_sum(branch: u32, sum: vec2f) -> vec2f { return times(sum, table_point(CHIRP_AT + branch)); }

// What lies beyond a frame's sums is left from earlier work, and stands for zeros.
fn padded_point(i: u32) -> vec2f { return select(vec2f(), get_point(i), i % SIZE < BANDS); }
fn filtered_bin(i: u32) -> vec2f { return conjugate(times(get_point(i), table_point(SPECTRUM_AT + i % SIZE))); }

fn filtered_four(at: u32) -> mat4x2f {
    return mat4x2f(filtered_bin(at), filtered_bin(at + 1u), filtered_bin(at + 2u), filtered_bin(at + 3u));
}

// It leaves the convolution's conjugate.
fn transform(thread: u32, frames: u32) {
    let points = frames * SIZE;
    let step = SIZE / 8u;
    for (var i = thread; i < points / 8u; i += THREADS) {
        let at = first_point(i, step) + vec4u(0u, 1u, 2u, 3u) * step;
        let low = mat4x2f(padded_point(at.x), padded_point(at.y), padded_point(at.z), padded_point(at.w));
        // The second half of a frame is all padding.
        fft_begin(i, SIZE, Eight(low, mat4x2f()));
    }
    fft_complete(thread, points, SIZE);
    for (var at = 8u * thread; at < points; at += 8u * THREADS) {
        inverse_begin(at, SIZE, Eight(filtered_four(at), filtered_four(at + 4u)));
    }
    inverse_continue(thread, points, SIZE);
    for (var i = thread; i < points / 8u; i += THREADS) {
        put_four(first_point(i, step), step, inverse_end(i, SIZE).low);
    }
    share_points();
}

fn bin(frame: u32, k: u32) -> vec2f { return weighted_sum(k, conjugate(get_point(frame * SIZE + k))); }
