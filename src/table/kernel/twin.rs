//! The kernel's work on one slot, in Rust. It numbers keys where the kernel orders hashes, so the two may cut a group into
//! different partials, which merge to the same.

use super::DeviceProgram;
use super::numbering::{Numbered, Numbering};
use super::packing::{REFUSED, REFUSED_FLAG, SKIP_FLAG, TAG_SHIFT, UNMATCHED, read_wide, write_wide};
use crate::table::program::{Evaluation, Selection, State, Vector};
use crate::table::segment::SegmentOutput;
use crate::table::window::{Axis, Grid};

/// Where records are written.
pub trait RecordBuffer {
    /// Its first words, which keep what was written to them.
    fn words(&mut self, count: usize) -> &mut [u32];
}

impl RecordBuffer for [u32] {
    fn words(&mut self, count: usize) -> &mut [u32] {
        &mut self[..count]
    }
}

/// It grows only as far as it must, since a window's partials are far fewer than its rows.
impl RecordBuffer for Vec<u32> {
    fn words(&mut self, count: usize) -> &mut [u32] {
        self.resize(self.len().max(count), 0);
        &mut self[..count]
    }
}

/// For rows that came packed.
pub fn run(device: &DeviceProgram, words_in: &[u32], state: &mut [u32], output: &mut [u32]) -> usize {
    let input = &device.input;
    let records = words_in.chunks_exact(device.input.words);
    let admitted = Selection::passing(records.clone().map(|row| row[0] & (SKIP_FLAG | REFUSED_FLAG) == 0));
    let refused = records.enumerate().filter(|(_, record)| record[0] & REFUSED_FLAG != 0).map(|(row, _)| row);
    let unpack = |column: usize, rows: &Selection| {
        input.places[column].read(rows.iter().map(|row| &words_in[row * input.words..]))
    };
    run_on(device, admitted, refused, unpack, state, output)
}

/// `input` gives these rows of a column that is sent. Returns the number of records.
pub fn run_on(
    device: &DeviceProgram,
    admitted: Selection,
    refused: impl Iterator<Item = usize>,
    input: impl FnMut(usize, &Selection) -> Vector,
    state: &mut [u32],
    output: &mut (impl RecordBuffer + ?Sized),
) -> usize {
    let DeviceProgram { segment, record_words: words, .. } = device;
    let SegmentOutput { evaluation, kept, faults, unmatched } = segment.evaluate(admitted, input);
    let mut records = match &segment.grouping {
        Some(grouping) => group(device, grouping.grid, &evaluation, &kept, state, output),
        None => {
            let records = write_columns(device, &evaluation, &Selection::First(kept.len()), output);
            records.chunks_exact_mut(*words).zip(kept.iter()).for_each(|(record, row)| record[0] = row as u32);
            kept.len()
        }
    };
    let mut notify = |kind: State, number: usize, kept_before: usize| {
        let notice = [u32::from(kind) << TAG_SHIFT | number as u32, kept_before as u32];
        output.words((records + 1) * words)[records * words..][..notice.len()].copy_from_slice(&notice);
        records += 1;
    };
    refused.map(|row| (row, REFUSED)).chain(faults).for_each(|(row, fault)| notify(fault, row, kept.before(row)));
    if unmatched > 0 {
        notify(UNMATCHED, unmatched, 0);
    }
    records
}

/// Starts a record for each of these rows.
fn write_columns<'a>(
    device: &DeviceProgram,
    evaluation: &Evaluation,
    rows: &Selection,
    room: &'a mut (impl RecordBuffer + ?Sized),
) -> &'a mut [u32] {
    let records = room.words(rows.len() * device.record_words);
    records.fill(0);
    for (place, &id) in device.output.places.iter().zip(&device.segment.outputs) {
        place.write(records, device.record_words, evaluation.get(id), rows.iter());
    }
    records
}

fn group(
    device: &DeviceProgram,
    grid: Grid,
    evaluation: &Evaluation,
    kept: &Selection,
    state: &mut [u32],
    room: &mut (impl RecordBuffer + ?Sized),
) -> usize {
    let DeviceProgram { segment, output, record_words: words, .. } = device;
    let rows = kept.len();
    let (keys, values) = segment.outputs.split_at(output.places.len());
    let counted: Vec<i64>;
    let positions = match (grid.axis, values.last()) {
        (Axis::Time, Some(&time)) => evaluation.get(time).ints(),
        (Axis::Rows, _) => {
            let first = read_wide(state);
            write_wide(state, first + rows as u64);
            counted = (first as i64..).take(rows).collect();
            &counted
        }
        _ => &[],
    };
    let mut numbering = Numbering::new(rows);
    keys.iter().for_each(|&key| numbering.add_vector(evaluation.get(key)));
    if !grid.is_one_pane(positions) {
        numbering.add(&grid.panes(positions.iter().copied()).map(|pane| grid.number_of(pane)).collect::<Vec<_>>());
    }
    let numbered = numbering.finish();
    let Numbered { firsts, sizes, .. } = &numbered;

    let records = write_columns(device, evaluation, firsts, room);
    let panes = grid.panes(firsts.iter().take(positions.len()).map(|row| positions[row]));
    for (record, pane) in records.chunks_exact_mut(*words).zip(panes) {
        record[output.flags_at] |= u32::from(pane.is_second);
        write_wide(&mut record[output.spare_at..], pane.last as u64);
    }
    records.chunks_exact_mut(*words).zip(sizes).for_each(|(record, size)| record[0] += size);
    for (fold, at, operands) in device.folds() {
        let operands: Vec<&Vector> = operands.iter().map(|&id| evaluation.get(id)).collect();
        fold.apply(&operands, kept, &numbered, records.chunks_exact_mut(*words).map(|record| &mut record[at..]));
    }
    firsts.len()
}
