// Finds Mode S messages in magnitudes at 2 Msps, for adsb.toml. Each thread asks whether one ends at its own sample.
//
// A message is sent in chips of 0.5 µs, so there is one sample for each. The preamble has 16, with pulses in chips
// 0, 2, 7 and 9. Each bit then has two: a 1 has its pulse in the first, and a 0 in the second.

const PREAMBLE_CHIPS = 16;
const SHORT_BITS = 56;
const LONG_BITS = 112;
const CRC_POLYNOMIAL = 0x1fff409u;
const NO_MESSAGE = vec4u();

// The sender's clock is not ours, so a pulse falls partly in its own sample and partly in the next.
struct Levels {
    own: i32,
    spill: i32,
    quiet: i32,
}

// One way to read the bits so far.
struct Path {
    // The squared error, less that of the better path.
    error: i32,
    bits: vec4u,
    remainder: u32,
}

// However a pulse is shared, these two samples hold all of it.
fn pair(i: i32) -> i32 {
    return input(i) + input(i + 1);
}

// The first pulse is not asked for, because a squelch or the end of another message may have spoilt it.
fn has_preamble(start: i32) -> bool {
    let weakest_pulse = min(pair(start + 2), min(pair(start + 7), pair(start + 9)));
    let loudest_gap = max(pair(start + 4), max(pair(start + 11), pair(start + 13)));
    return 2 * weakest_pulse > 3 * loudest_gap;
}

fn mean_of_pulses(start: i32) -> i32 {
    return (input(start + 2) + input(start + 7) + input(start + 9)) / 3;
}

fn levels_of_preamble(start: i32) -> Levels {
    let quiet = (pair(start + 4) + pair(start + 11) + pair(start + 13)) / 6;
    return Levels(mean_of_pulses(start), mean_of_pulses(start + 1), quiet);
}

fn distance_squared(a: vec2i, b: vec2i) -> i32 {
    return dot(a - b, a - b);
}

// The path with one more bit, whose samples were this far from what that bit would give.
fn extend(path: Path, bit: u32, error: i32) -> Path {
    let bits = (path.bits << vec4u(1u)) | vec4u(path.bits.yzw >> vec3u(31u), bit);
    let remainder = (path.remainder << 1u) | bit;
    return Path(path.error + error, bits, remainder ^ select(0u, CRC_POLYNOMIAL, remainder > 0xffffffu));
}

fn better(a: Path, b: Path) -> Path {
    if b.error < a.error {
        return b;
    }
    return a;
}

// Only these downlink formats have a plain CRC. The others mix the aircraft's address into theirs.
fn is_checkable(first_byte: u32, bits: i32) -> bool {
    let downlink_format = first_byte >> 3u;
    if bits == SHORT_BITS {
        return downlink_format == 11u;
    }
    return downlink_format == 17u || downlink_format == 18u;
}

// The message of this length that ends at the sample `last`. The pulse of a 0 spills into the next bit, so bits cannot
// be judged alone. Viterbi's algorithm keeps the best path that ends in a 0 and the best that ends in a 1.
fn decode(last: i32, bits: i32) -> vec4u {
    let first_chip = last + 1 - 2 * bits;
    if !has_preamble(first_chip - PREAMBLE_CHIPS) {
        return NO_MESSAGE;
    }
    let level = levels_of_preamble(first_chip - PREAMBLE_CHIPS);
    // The preamble ends with no pulse, as a 1 does, so the other path starts far behind.
    var zero = Path(1 << 29, NO_MESSAGE, 0u);
    var one = Path(0, NO_MESSAGE, 0u);
    for (var bit = 0; bit < bits; bit++) {
        // Noise that passed for a preamble nearly always stops here.
        if bit == 8 && !is_checkable(zero.bits.w, bits) && !is_checkable(one.bits.w, bits) {
            return NO_MESSAGE;
        }
        let seen = vec2i(input(first_chip + 2 * bit), input(first_chip + 2 * bit + 1));
        let zero_after_zero = extend(zero, 0u, distance_squared(seen, vec2i(level.spill, level.own)));
        let zero_after_one = extend(one, 0u, distance_squared(seen, vec2i(level.quiet, level.own)));
        let one_after_zero = extend(zero, 1u, distance_squared(seen, vec2i(level.own + level.spill, level.spill)));
        let one_after_one = extend(one, 1u, distance_squared(seen, vec2i(level.own, level.spill)));
        zero = better(zero_after_zero, zero_after_one);
        one = better(one_after_zero, one_after_one);
        let least = min(zero.error, one.error);
        zero.error -= least;
        one.error -= least;
    }
    let best = better(zero, one);
    let first_byte = select(best.bits.x >> 8u, best.bits.z >> 16u, bits == SHORT_BITS);
    return select(NO_MESSAGE, best.bits, best.remainder == 0u && is_checkable(first_byte, bits));
}

fn message_ending_at(last: i32) -> vec4u {
    let message = decode(last, LONG_BITS);
    if any(message != NO_MESSAGE) {
        return message;
    }
    return decode(last, SHORT_BITS);
}

// A message whose pulses are shared about evenly can be read at two neighbouring samples. The first one reports it.
fn new_message_ending_at(last: i32) -> vec4u {
    let message = message_ending_at(last);
    if all(message == NO_MESSAGE) {
        return NO_MESSAGE;
    }
    return select(message, NO_MESSAGE, all(message == message_ending_at(last - 1)));
}

fn process(slot: Slot) -> u32 {
    var found = 0u;
    // Every thread goes round equally often, because all must call `prefix_sum` together.
    for (var start = 0u; start < slot.records; start += THREADS) {
        let i = start + slot.thread;
        var message = NO_MESSAGE;
        if i < slot.records {
            message = new_message_ending_at(i32(i));
        }
        let has_message = any(message != NO_MESSAGE);
        let counts = prefix_sum(slot.thread, u32(has_message));
        if has_message {
            let at = 5u * (found + counts.x);
            output(at, stream_position().x + i);
            output(at + 1u, message.x);
            output(at + 2u, message.y);
            output(at + 3u, message.z);
            output(at + 4u, message.w);
        }
        found += counts.y;
    }
    return found;
}
