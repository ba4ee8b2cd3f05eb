// Summaries of one value, and of two summaries. Mirrors partial.rs: the first word counts the values.

fn begin_count(x: i64) -> array<u32, 1> { return array(1u); }
fn merge_count(a: array<u32, 1>, b: array<u32, 1>) -> array<u32, 1> { return array(a[0] + b[0]); }

fn begin_whole_sum(x: i64) -> array<u32, 4> { return array(1u, low_word(x), high_word(x), high_word(x >> 63u)); }

fn merge_whole_sum(a: array<u32, 4>, b: array<u32, 4>) -> array<u32, 4> {
    let sum = join(a[1], a[2]) + join(b[1], b[2]);
    let carry = u32(bitcast<u64>(sum) < bitcast<u64>(join(a[1], a[2])));
    return array(a[0] + b[0], low_word(sum), high_word(sum), a[3] + b[3] + carry);
}

// A sum, and what rounding has taken from it.
fn begin_real_sum(x: Wide) -> array<u32, 5> { return array(1u, wide_words(x).x, wide_words(x).y, 0u, 0u); }

fn merge_real_sum(a: array<u32, 5>, b: array<u32, 5>) -> array<u32, 5> {
    let both = wide_two_sum(wide_of_words(a[1], a[2]), wide_of_words(b[1], b[2]));
    let sum = wide_words(both[0]);
    let lost = wide_words(wide_of_words(a[3], a[4]) + wide_of_words(b[3], b[4]) + both[1]);
    return array(a[0] + b[0], sum.x, sum.y, lost.x, lost.y);
}

// Distances are from one of the values, so a large mean cancels no digits.
fn begin_spread(x: Wide) -> array<u32, 7> { return array(1u, wide_words(x).x, wide_words(x).y, 0u, 0u, 0u, 0u); }

fn merge_spread(a: array<u32, 7>, b: array<u32, 7>) -> array<u32, 7> {
    if a[0] == 0u {
        return b;
    }
    if b[0] == 0u {
        return a;
    }
    let gap = wide_sum(wide_of_words(b[1], b[2]), -wide_of_words(a[1], a[2]));
    let own = wide_of_words(b[3], b[4]);
    let moved = wide_sum(own, wide_product(wide_of_real(Real(b[0])), gap));
    let moved_squares = wide_sum(wide_of_words(b[5], b[6]), wide_product(gap, wide_sum(own, moved)));
    let distances = wide_words(wide_sum(wide_of_words(a[3], a[4]), moved));
    let squares = wide_words(wide_sum(wide_of_words(a[5], a[6]), moved_squares));
    return array(a[0] + b[0], a[1], a[2], distances.x, distances.y, squares.x, squares.y);
}

fn begin_least(x: i64) -> array<u32, 3> { return array(1u, low_word(x), high_word(x)); }
fn begin_greatest(x: i64) -> array<u32, 3> { return begin_least(x); }
fn merge_least(a: array<u32, 3>, b: array<u32, 3>) -> array<u32, 3> { return extreme(a, b, true); }
fn merge_greatest(a: array<u32, 3>, b: array<u32, 3>) -> array<u32, 3> { return extreme(a, b, false); }

fn extreme(a: array<u32, 3>, b: array<u32, 3>, least: bool) -> array<u32, 3> {
    let takes_b = a[0] == 0u || (b[0] != 0u && (join(b[1], b[2]) < join(a[1], a[2])) == least);
    return array(a[0] + b[0], select(a[1], b[1], takes_b), select(a[2], b[2], takes_b));
}

// A picked row: its rank, its place in the slot with the top bit set if its value is null, and that value.
// The rows behind `a` always come before those behind `b`.
alias PickedRow = array<u32, 6>;

fn begin_row(rank: i64, row: u32, value: i64, value_state: u32) -> PickedRow {
    let place = row | (u32(value_state != 0u) << 31u);
    return PickedRow(1u, low_word(rank), high_word(rank), place, low_word(value), high_word(value));
}

fn merge_least_row(a: PickedRow, b: PickedRow) -> PickedRow { return either_row(a, b, join(b[1], b[2]) < join(a[1], a[2])); }
fn merge_greatest_row(a: PickedRow, b: PickedRow) -> PickedRow { return either_row(a, b, join(a[1], a[2]) < join(b[1], b[2])); }
fn merge_last_row(a: PickedRow, b: PickedRow) -> PickedRow { return either_row(a, b, true); }

fn either_row(a: PickedRow, b: PickedRow, prefers_b: bool) -> PickedRow {
    let takes_b = a[0] == 0u || (b[0] != 0u && prefers_b);
    let front = select(vec3u(a[1], a[2], a[3]), vec3u(b[1], b[2], b[3]), takes_b);
    let value = select(vec2u(a[4], a[5]), vec2u(b[4], b[5]), takes_b);
    return PickedRow(a[0] + b[0], front.x, front.y, front.z, value.x, value.y);
}
