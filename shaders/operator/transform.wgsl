// What `spectrum`, `fft` and `ifft` share: forward FFTs of POINTS complex points. A *job* is one channel of one frame,
// and SIDE of them run side by side. In a PACKED frame, even and odd samples are the two parts of half as many points.
// The operator supplies `start_of` and `frame_point`, which fetch a job, and `finish` and `finish_bin`, which take its
// result. transform_eights or transform_mixed supplies `transform_jobs` and `transformed`.
// Parameters: zero, any window, then exp(-2πik/SIZE) for k up to SIZE/2.

const SIDE = max(min(min(8u * THREADS, SIDE_POINTS), RINGMILL_TILE_POINTS) / POINTS, 1u);
const ROUND_JOBS = ROUND_TILES * SIDE;
const TURN = SIZE;

fn number(i: u32) -> f32 { return bitcast<f32>(param(1u + i)); }
fn twiddle(k: u32) -> vec2f { return vec2f(number(WEIGHTS + 2u * k), number(WEIGHTS + 2u * k + 1u)); }

// Parts the spectra of a real frame's even and odd samples, and joins them. The result is twice the bin.
fn joined(z: vec2f, opposite: vec2f, bin: u32) -> vec2f {
    let mirror = conjugate(opposite);
    return z + mirror + times(twiddle(bin), times_minus_i(z - mirror));
}

// The job before which this round stops.
fn round_end(round: u32, jobs: u32) -> u32 {
    // Zero means one round. With a limit of 2³² − 1 instead, Mesa 26 never ends its count of a loop's trips.
    return select(min(jobs, (round + 1u) * ROUND_JOBS), jobs, ROUND_JOBS == 0u);
}
