//! What the gathering stages do on the CPU.

use super::{Gather, Join, PACKET_RECORD_BYTES, Tap, counts_bytes};
use crate::Element;
use crate::operator::RawCall;

pub fn run(gather: &Gather, call: RawCall<'_>) -> usize {
    match gather.join {
        Join::Zip => zip(gather, call),
        Join::Queued => zip_queued(gather, call),
        Join::Pack => pack(gather, call),
        Join::Unpack { records, word } => {
            let step_bytes = gather.taps[0].shape.record_bytes();
            let width = records * gather.output.record_bytes();
            let source = (call.taps)(0).get(4 * word..).unwrap_or_default();
            copy_rows(call.output, width, source, step_bytes, width, call.records);
            call.records * records
        }
    }
}

/// Copies `rows` runs of `width` bytes, which lie a stride apart on each side.
pub fn copy_rows(
    target: &mut [u8],
    target_stride: usize,
    source: &[u8],
    source_stride: usize,
    width: usize,
    rows: usize,
) {
    #[inline(always)]
    fn copy(target: &mut [u8], target_stride: usize, source: &[u8], source_stride: usize, width: usize, rows: usize) {
        for row in 0..rows {
            target[row * target_stride..][..width].copy_from_slice(&source[row * source_stride..][..width]);
        }
    }
    // A width that the compiler knows is one move, and any other is a call.
    match width {
        _ if width == target_stride && width == source_stride => copy(target, 0, source, 0, width * rows, 1),
        1 => copy(target, target_stride, source, source_stride, 1, rows),
        2 => copy(target, target_stride, source, source_stride, 2, rows),
        4 => copy(target, target_stride, source, source_stride, 4, rows),
        8 => copy(target, target_stride, source, source_stride, 8, rows),
        16 => copy(target, target_stride, source, source_stride, 16, rows),
        _ => copy(target, target_stride, source, source_stride, width, rows),
    }
}

fn zip(gather: &Gather, call: RawCall<'_>) -> usize {
    let stride = gather.output.record_bytes();
    let mut column = 0;
    for (index, tap) in gather.taps.iter().enumerate() {
        let width = tap.shape.record_bytes();
        let target = call.output.get_mut(column..).unwrap_or_default();
        copy_rows(target, stride, (call.taps)(index), width, width, call.records);
        column += width;
    }
    call.records
}

/// The state is laid out as gather_queued.wgsl has it, so that a snapshot can pass between the back ends.
fn zip_queued(gather: &Gather, RawCall { output, state, taps, records: most, .. }: RawCall<'_>) -> usize {
    let stride = gather.output.record_bytes();
    let arrived = |index: usize| taps(index).len() / gather.taps[index].shape.record_bytes();
    let queued = |state: &[u32], index: usize| (state[2 * index] as usize).min(gather.taps[index].queue_records);
    let records = (0..gather.taps.len()).map(|index| queued(state, index) + arrived(index)).fold(most, usize::min);
    let mut column = 0;
    for (index, tap) in gather.taps.iter().enumerate() {
        let Tap { shape, queue_records, .. } = tap;
        let width = shape.record_bytes();
        let waiting = queued(state, index);
        let oldest = state[2 * index + 1] as usize;
        let queue_at = gather.queue_at(index);
        let place = |record: usize| queue_at + (oldest + record) % queue_records * shape.record_words();

        let from_queue = waiting.min(records);
        for record in 0..from_queue {
            narrow(&mut output[record * stride + column..][..width], &state[place(record)..], shape.element());
        }
        let target = output.get_mut(from_queue * stride + column..).unwrap_or_default();
        copy_rows(target, stride, taps(index), width, width, records - from_queue);
        for (record, bytes) in taps(index).chunks_exact(width).enumerate().skip(records - from_queue) {
            widen(&mut state[place(waiting + record)..], bytes, shape.element());
        }
        state[2 * index] = (waiting + arrived(index) - records) as u32;
        state[2 * index + 1] = ((oldest + records) % queue_records) as u32;
        column += width;
    }
    records
}

fn narrow(record: &mut [u8], words: &[u32], element: &Element) {
    for (bytes, word) in record.chunks_exact_mut(element.bytes().min(4)).zip(words) {
        bytes.copy_from_slice(&word.to_le_bytes()[..bytes.len()]);
    }
}

fn widen(words: &mut [u32], record: &[u8], element: &Element) {
    for (word, bytes) in words.iter_mut().zip(record.chunks_exact(element.bytes().min(4))) {
        *word = match *bytes {
            [byte] => byte.into(),
            [low, high] => i16::from_le_bytes([low, high]) as u32,
            _ => bytemuck::pod_read_unaligned(bytes),
        };
    }
}

fn pack(gather: &Gather, call: RawCall<'_>) -> usize {
    let (counts, mut rest) = call.output.split_at_mut(counts_bytes(gather.taps.len()));
    counts.fill(0);
    for (index, tap) in gather.taps.iter().enumerate() {
        let bytes = (call.taps)(index);
        let records = (bytes.len() / tap.shape.record_bytes()) as u32;
        counts[4 * index..][..4].copy_from_slice(&records.to_le_bytes());
        let part;
        (part, rest) = rest.split_at_mut(bytes.len().next_multiple_of(PACKET_RECORD_BYTES));
        part[..bytes.len()].copy_from_slice(bytes);
        part[bytes.len()..].fill(0);
    }
    call.records
}
