//! The kernel's work on one slot, in Rust. It groups by hashing where the kernel sorts, so the two may cut a group
//! into different partials, which merge to the same.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::Device;
use super::packing::{REFUSED, REFUSED_FLAG, SKIP_FLAG, TAG_SHIFT, UNMATCHED, read_wide, write_wide};
use crate::table::program::{Evaluation, FIRST_FAULT, State};
use crate::table::segment::KEPT;
use crate::table::window::{Axis, Grid};

pub fn run(device: &Device, words_in: &[u32], state: &mut [u32], output: &mut [u32]) -> usize {
    let Device { segment, input, record_words: words, .. } = device;
    let rows = words_in.chunks_exact(input.words);
    let mut verdicts: Vec<State> = rows
        .clone()
        .map(|row| if row[0] & REFUSED_FLAG == 0 { (row[0] & SKIP_FLAG) as State } else { REFUSED })
        .collect();
    let mut evaluation = Evaluation::new(&segment.program, verdicts.len());
    evaluation.run(&segment.roots(), |column| input.places[column].read(rows.clone()));
    let unmatched = segment.judge(&evaluation, &mut verdicts);

    let (mut kept, mut notices) = (Vec::with_capacity(verdicts.len()), Vec::new());
    for (row, &verdict) in verdicts.iter().enumerate() {
        match verdict {
            KEPT => kept.push(row),
            FIRST_FAULT.. => notices.push([u32::from(verdict) << TAG_SHIFT | row as u32, kept.len() as u32]),
            _ => {}
        }
    }
    notices.extend((unmatched > 0).then_some([u32::from(UNMATCHED) << TAG_SHIFT | unmatched as u32, 0]));

    let results = match &segment.grouping {
        Some(grouping) => group(device, grouping.grid, &evaluation, &kept, state, output),
        None => {
            let records = &mut output[..kept.len() * words];
            write_columns(device, &evaluation, &kept, records, *words);
            records.chunks_exact_mut(*words).zip(&kept).for_each(|(record, &row)| record[0] = row as u32);
            kept.len()
        }
    };
    let records = output[results * words..].chunks_exact_mut(*words);
    records.zip(&notices).for_each(|(record, notice)| record[..2].copy_from_slice(notice));
    results + notices.len()
}

fn write_columns(device: &Device, evaluation: &Evaluation, rows: &[usize], records: &mut [u32], words: usize) {
    records.fill(0);
    for (place, &id) in device.output.places.iter().zip(&device.segment.outputs) {
        place.write(records, words, evaluation.get(id), rows.iter().copied());
    }
}

fn group(
    device: &Device,
    grid: Grid,
    evaluation: &Evaluation,
    kept: &[usize],
    state: &mut [u32],
    records: &mut [u32],
) -> usize {
    let Device { segment, output, summaries, record_words: words, .. } = device;
    let mut keys = vec![0; kept.len() * output.words];
    write_columns(device, evaluation, kept, &mut keys, output.words);
    let positions: Vec<i64> = match (grid.axis, segment.outputs.last()) {
        (Axis::Time, Some(&time)) => kept.iter().map(|&row| evaluation.get(time).ints()[row]).collect(),
        (Axis::Rows, _) => {
            let first = read_wide(state);
            write_wide(state, first + kept.len() as u64);
            (first as i64..).take(kept.len()).collect()
        }
        _ => Vec::new(),
    };
    for (key, pane) in keys.chunks_exact_mut(output.words).zip(grid.panes(positions.into_iter())) {
        key[output.flags_at] |= u32::from(pane.is_second);
        write_wide(&mut key[output.spare_at..], pane.last as u64);
    }

    let (hasher, mut starts, mut end) = (RandomState::default(), HashTable::<usize>::with_capacity(kept.len()), 0);
    let mut start_of_group = |key: &[u32]| {
        let hash = hasher.hash_one(&key[1..]);
        let is_same = |&start: &usize| records[start + 1..].iter().zip(&key[1..]).all(|(a, b)| a == b);
        let start = starts.find(hash, is_same).copied().unwrap_or_else(|| {
            records[end..][..*words].fill(0);
            records[end..][..key.len()].copy_from_slice(key);
            starts.insert_unique(hash, end, |_| unreachable!("the table has room for every row"));
            end += words;
            end - words
        });
        records[start] += 1;
        start
    };
    let groups: Vec<usize> = keys.chunks_exact(output.words).map(&mut start_of_group).collect();
    for (&(fold, at), &id) in summaries.iter().zip(&segment.outputs[output.places.len()..]) {
        fold.apply(evaluation.get(id), kept.iter().zip(&groups).map(|(&row, start)| (row, start + at)), records);
    }
    end / words
}
