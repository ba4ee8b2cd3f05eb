// The four-step FFT, for a frame that is longer than the tile. The frame is a matrix of ROWS rows. Its columns are
// transformed, a tileful at a time, on their way from the input to the scratch. Its rows are transformed on their
// way from there to the output. The passes over columns are the first passes of the whole frame's transform, so
// their twiddles include those that lie between the two steps.

const ROW_POINTS = max(POINTS / ROWS, 8u);
const PART_POINTS = max(RINGMILL_TILE_POINTS, LEAST_TILE);
const PART_COLUMNS = PART_POINTS / ROWS;
const PART_ROWS = PART_POINTS / ROW_POINTS;

// Columns lie side by side in the tile as they do in the frame, so neighbouring threads reach neighbouring points.
fn place_in_frame(part: u32, at: u32) -> u32 {
    return at / PART_COLUMNS * ROW_POINTS + part * PART_COLUMNS + at % PART_COLUMNS;
}

fn transform_columns(thread: u32, start: u32, part: u32) {
    for (var i = thread; i < PART_POINTS / 8u; i += THREADS) {
        let n = place_in_frame(part, i);
        put_eight(i, PART_POINTS / 8u, butterfly(frame_eight(start, n), n, POINTS / 8u));
    }
    share_points();
    if ROWS == 512u {
        for (var i = thread; i < PART_POINTS / 8u; i += THREADS) {
            let step = 8u * PART_COLUMNS;
            let at = first_point(i, step);
            put_eight(at, step, butterfly(get_eight(at, step), place_in_frame(part, at), 8u * ROW_POINTS));
        }
        share_points();
    }
    for (var i = thread; i < PART_POINTS / 8u; i += THREADS) {
        let at = first_point(i, PART_COLUMNS);
        let n = place_in_frame(part, at);
        let p = butterfly(get_eight(at, PART_COLUMNS), n, ROW_POINTS);
        set_scratch_four(n, ROW_POINTS, p.low);
        set_scratch_four(n + 4u * ROW_POINTS, ROW_POINTS, p.high);
    }
    share_points();
}

// A row gives every ROWS-th bin from this one on. A part takes rows whose bins are neighbours. If it JOINS them,
// its second half is the rows with their mirror images. Rows 0 and ROWS/2 are their own, and go together.
fn first_bin(part: u32, row: u32) -> u32 {
    if !JOINS {
        return part * PART_ROWS + row;
    }
    let bin = part * (PART_ROWS / 2u) + row % (PART_ROWS / 2u);
    return select(bin, select(ROWS - bin, ROWS / 2u, bin == 0u), row >= PART_ROWS / 2u);
}

fn transform_rows(thread: u32, part: u32) {
    let step = ROW_POINTS / 8u;
    for (var i = thread; i < PART_POINTS / 8u; i += THREADS) {
        let at = place_of_bin(first_bin(part, i / step), ROWS) * ROW_POINTS + i % step;
        fft_begin(i, ROW_POINTS, Eight(scratch_four(at, step), scratch_four(at + 4u * step, step)));
    }
    fft_complete(thread, PART_POINTS, ROW_POINTS);
}

fn bin_in_row(row: u32, bin: u32) -> vec2f { return get_point(row * ROW_POINTS + place_of_bin(bin / ROWS, ROW_POINTS)); }

fn finish_rows(thread: u32, first_frame: u32, job: u32, part: u32) {
    // A real frame has one bin more than points, which row 0 gives.
    let bins = PART_POINTS + u32(JOINS && part == 0u);
    for (var i = thread; i < bins; i += THREADS) {
        let row = i % PART_ROWS;
        let bin = first_bin(part, row) + i / PART_ROWS * ROWS;
        var z = bin_in_row(row, bin);
        if JOINS {
            let mirror_row = select(row ^ (PART_ROWS / 2u), row, bin % (ROWS / 2u) == 0u);
            z = joined(z, bin_in_row(mirror_row, POINTS - bin), bin);
        }
        finish_bin(first_frame, job, bin, z);
    }
    share_points();
}

fn transform_long(thread: u32, start: u32, first_frame: u32, job: u32) {
    for (var part = 0u; part < POINTS / PART_POINTS; part++) {
        transform_columns(thread, start, part);
    }
    storageBarrier();
    for (var part = 0u; part < POINTS / PART_POINTS; part++) {
        transform_rows(thread, part);
        finish_rows(thread, first_frame, job, part);
    }
    storageBarrier();
}
