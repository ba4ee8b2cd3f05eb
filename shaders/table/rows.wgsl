// With no window, each row that is kept goes out, in order, tagged with its place in the slot.

fn take_row(i: u32, row: u32, rank: u32, kept_earlier: u32, first_result: u32) {
    var record = load(i);
    record[0] = row;
    send(first_result + rank, record);
}

fn finish_tile(thread: u32, kept: u32, first_result: u32) -> u32 { return kept; }
fn finish_slot(kept: u32) {}
