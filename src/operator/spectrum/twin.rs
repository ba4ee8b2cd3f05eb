//! The spectrum in Rust.

use std::cell::RefCell;

use super::Frames;
use super::fft::{Fft, Room};
use crate::operator::Call;

#[derive(Default)]
struct Buffers {
    room: Room,
    /// One channel's frame and spectrum, where the stream's are interleaved or averaged.
    frame: Vec<f32>,
    power: Vec<f32>,
    /// Stands in for the state, where a mean is not carried.
    sums: Vec<[f32; 2]>,
}

thread_local! {
    static BUFFERS: RefCell<Buffers> = RefCell::default();
}

pub fn run(frames: &Frames, fft: &Fft, call: Call<f32, f32>) -> usize {
    let &Frames { size, hop, average, channels, bins, is_carried, .. } = frames;
    let parts = if frames.is_complex { 2 } else { 1 };
    let spectra = frames.rate().yielded(call.due, call.records);
    let earlier = if is_carried { (call.due / hop).min(average - 1) } else { average - 1 };
    let first_start = frames.history() + call.due + 1 - earlier * hop - size;
    let count = match is_carried {
        true => call.records.saturating_sub(call.due - earlier * hop).div_ceil(hop),
        false => spectra * average,
    };
    BUFFERS.with_borrow_mut(|Buffers { room, frame: gathered, power, sums }| {
        power.resize(bins, 0.0);
        sums.resize(if is_carried || average == 1 { 0 } else { bins * channels }, [0.0; 2]);
        let sums = if is_carried { bytemuck::cast_slice_mut(call.state) } else { &mut sums[..] };
        for (index, channel) in (0..count).flat_map(|index| (0..channels).map(move |channel| (index, channel))) {
            let mut frame = &call.input[(first_start + index * hop) * channels * parts..][..size * channels * parts];
            let (spectrum, member) =
                ((average - 1 - earlier + index) / average, (average - 1 - earlier + index) % average);
            if channels * average == 1 {
                fft.power(frame, room, &mut call.output[spectrum * bins..][..bins]);
                continue;
            }
            if channels > 1 {
                gathered.clear();
                gathered.extend(frame.chunks_exact(parts).skip(channel).step_by(channels).flatten());
                frame = gathered;
            }
            fft.power(frame, room, power);
            if average > 1 {
                accumulate(&mut sums[channel * bins..][..bins], member, average, power);
            }
            if member == average - 1 {
                let output = call.output[spectrum * bins * channels + channel..].iter_mut().step_by(channels);
                output.zip(&*power).for_each(|(output, power)| *output = *power);
            }
        }
    });
    if frames.in_decibels {
        let floored = |power: f32| if power < f32::MIN_POSITIVE { f32::MIN_POSITIVE } else { power };
        call.output.iter_mut().for_each(|value| *value = 10.0 * floored(*value).log10());
    }
    spectra
}

/// Adds a frame's power to Kahan sums, and replaces it with their share of the mean.
fn accumulate(sums: &mut [[f32; 2]], member: usize, average: usize, power: &mut [f32]) {
    if member == 0 {
        sums.fill([0.0; 2]);
    }
    for ([sum, lost], power) in sums.iter_mut().zip(power) {
        let (before, step) = (*sum, *power + *lost);
        *sum += step;
        *lost = if sum.is_finite() { step - (*sum - before) } else { 0.0 };
        *power = *sum / average as f32;
    }
}
