// A long filter by partitioned overlap-save, with the transforms of fft.wgsl and fft_inverse.wgsl.
//
// A decimating filter is the sum of DOWN filters at the output's rate, one for each *phase* of the taps. Each phase is
// cut into PARTS partitions of LENGTH taps. A *term* is one partition of one phase, and a block's spectrum is the sum
// over the terms of the taps' spectrum times that of a window of the input. The scratch has each phase's last PARTS
// windows as spectra. A thread reads only those bins of them that it wrote, so they need no barrier.
// The parameters after the taps are a gain, the twiddles, and the terms' spectra.

// These mirror `Partitions`.
const SIZE = min(TILE, BEST_SIZE);
const LENGTH = min(PHASE_TAPS, SIZE / 2u);
const HOP = SIZE - LENGTH;
const PARTS = (PHASE_TAPS + LENGTH - 1u) / LENGTH;
const TERMS = DOWN * PARTS;
const BUTTERFLIES = SIZE / 8u;

const IN_TILE = true;
const TURN = SIZE;
const GAIN_AT = TAPS * WEIGHT_WORDS;
const TWIDDLES_AT = GAIN_AT + 1u;
const SPECTRA_AT = TWIDDLES_AT + SIZE;
// The bits of 2⁶⁰. No sum of smaller samples overflows.
const OUTLIER = 0x5d800000u;

fn param_point(at: u32, i: u32) -> vec2f { return bitcast<vec2f>(vec2u(param(at + 2u * i), param(at + 2u * i + 1u))); }
fn twiddle(k: u32) -> vec2f { return param_point(TWIDDLES_AT, k); }

// Shader compilers may assume that no value is NaN or infinite, so this looks at the bits.
fn magnitude_bits(word: u32, end: u32) -> u32 {
    return select(0u, input_word(i32(word)) & 0x7fffffffu, i32(word) < i32(end));
}

// Whether the slot or its history has a NaN, an infinity or a huge sample, which would spoil whole blocks.
fn has_outlier(slot: Slot) -> bool {
    let end = slot.records * CHANNELS * SAMPLE_WORDS;
    let words = (slot.records + TAPS - 1u) * CHANNELS * SAMPLE_WORDS;
    var largest = 0u;
    for (var i = slot.thread; i < words; i += 4u * THREADS) {
        let at = end - words + i + vec4u(0u, 1u, 2u, 3u) * THREADS;
        largest = max(largest, max(magnitude_bits(at.x, end), magnitude_bits(at.y, end)));
        largest = max(largest, max(magnitude_bits(at.z, end), magnitude_bits(at.w, end)));
    }
    if slot.thread == 0u {
        set_ringmill_tile(0u, vec2f());
    }
    workgroupBarrier();
    if largest >= OUTLIER {
        set_ringmill_tile(0u, vec2f(1.0));
    }
    workgroupBarrier();
    let is_found = ringmill_tile(0u).x != 0.0;
    workgroupBarrier();
    return is_found;
}

// Every DOWN-th sample of a channel, from record `first` on, which is negative in the history.
struct Window {
    first: u32,
    channel: u32,
    // Records between the halves, and in the slot.
    apart: u32,
    records: u32,
}

// What lies beyond the slot and its history is left from other slots, and must not sway the rounding.
fn window_point(window: Window, n: u32) -> vec2f {
    let record = window.first + n * DOWN;
    let from_oldest = record + TAPS - 1u + vec2u(0u, (HALVES - 1u) * window.apart);
    let point = input_point(record * CHANNELS + window.channel, window.apart * CHANNELS);
    return select(vec2f(), point, from_oldest < vec2u(window.records + TAPS - 1u));
}

fn window_four(window: Window, first: u32) -> mat4x2f {
    let n = first + vec4u(0u, 1u, 2u, 3u) * BUTTERFLIES;
    return mat4x2f(window_point(window, n.x), window_point(window, n.y), window_point(window, n.z), window_point(window, n.w));
}

// Outside the tile, the eight bins of a butterfly lie BUTTERFLIES apart, so that neighbours load neighbouring words.
fn filtered_four(bins: mat4x2f, first: u32) -> mat4x2f {
    let at = first + vec4u(0u, 1u, 2u, 3u) * BUTTERFLIES;
    return mat4x2f(
        times(bins[0], param_point(SPECTRA_AT, at.x)),
        times(bins[1], param_point(SPECTRA_AT, at.y)),
        times(bins[2], param_point(SPECTRA_AT, at.z)),
        times(bins[3], param_point(SPECTRA_AT, at.w)),
    );
}

// Leaves the window's spectrum in the tile if there is one term, and otherwise at this place in the scratch.
fn transform_window(thread: u32, window: Window, place: u32) {
    for (var i = thread; i < BUTTERFLIES; i += THREADS) {
        fft_begin(i, SIZE, Eight(window_four(window, i), window_four(window, i + SIZE / 2u)));
    }
    fft_complete(thread, SIZE, SIZE);
    if TERMS > 1u {
        for (var i = thread; i < BUTTERFLIES; i += THREADS) {
            let bins = get_eight(8u * i, 1u);
            set_scratch_four(place * SIZE + i, BUTTERFLIES, bins.low);
            set_scratch_four(place * SIZE + SIZE / 2u + i, BUTTERFLIES, bins.high);
        }
        share_points();
    }
}

// Eight bins of the block that ends with window `newest`.
fn sum_terms(i: u32, newest: u32) -> Eight {
    if TERMS == 1u {
        let bins = get_eight(8u * i, 1u);
        return Eight(filtered_four(bins.low, i), filtered_four(bins.high, i + SIZE / 2u));
    }
    var sum = Eight();
    for (var term_index = 0u; term_index < TERMS; term_index++) {
        let part = term_index % PARTS;
        let kept = (term_index - part + (newest - part) % PARTS) * SIZE + i;
        let taps = term_index * SIZE + i;
        let low = filtered_four(scratch_four(kept, BUTTERFLIES), taps);
        let high = filtered_four(scratch_four(kept + SIZE / 2u, BUTTERFLIES), taps + SIZE / 2u);
        sum = Eight(sum.low + low, sum.high + high);
    }
    return sum;
}

fn conjugates(p: mat4x2f) -> mat4x2f { return mat4x2f(conjugate(p[0]), conjugate(p[1]), conjugate(p[2]), conjugate(p[3])); }

// Leaves the block's conjugate in the tile. Its first LENGTH points have wrapped around, and are of no use.
fn transform_back(thread: u32, newest: u32) {
    for (var i = thread; i < BUTTERFLIES; i += THREADS) {
        let bins = sum_terms(i, newest);
        inverse_begin(8u * i, SIZE, Eight(conjugates(bins.low), conjugates(bins.high)));
    }
    inverse_continue(thread, SIZE, SIZE);
    for (var i = thread; i < BUTTERFLIES; i += THREADS) {
        put_eight(i, BUTTERFLIES, inverse_end(i, SIZE));
    }
    share_points();
}

fn by_fft(slot: Slot, outputs: u32) -> bool {
    if outputs < LEAST_FFT_OUTPUTS {
        return false;
    }
    if has_outlier(slot) {
        return false;
    }
    let points = (outputs + HALVES - 1u) / HALVES;
    let windows = (points + HOP - 1u) / HOP + PARTS - 1u;
    let gain = bitcast<f32>(param(GAIN_AT)) * vec2f(1.0, -1.0);
    for (var job = 0u; job < windows * CHANNELS; job++) {
        let channel = job / windows;
        let newest = job % windows;
        let first_output = (newest + 1u - PARTS) * HOP;
        for (var phase = 0u; phase < DOWN; phase++) {
            let window = Window(slot.due + (first_output - LENGTH) * DOWN - phase, channel, points * DOWN, slot.records);
            transform_window(slot.thread, window, phase * PARTS + newest % PARTS);
        }
        // The first windows hold only history.
        if newest + 1u >= PARTS {
            transform_back(slot.thread, newest);
            for (var n = slot.thread; n < min(points - first_output, HOP); n += THREADS) {
                output_point((first_output + n) * CHANNELS + channel, points * CHANNELS, outputs * CHANNELS, get_point(LENGTH + n) * gain);
            }
            share_points();
        }
    }
    return true;
}
