//! How fir_fft.wgsl cuts a long filter into partitions, and the spectra of those.

use std::f64::consts::TAU;

use rustfft::algorithm::Radix4;
use rustfft::num_complex::Complex64;
use rustfft::{Fft, FftDirection};

use super::{Convolution, Cost, Load, constants};
use crate::operator::frames::{FFT_WGSL, fft_cost};

pub const INVERSE_WGSL: &str = include_str!("../../../shaders/operator/fft_inverse.wgsl");

/// Two transforms take about as many instructions for each point as a phase of 200 taps does.
const LEAST_PHASE_TAPS: usize = 256;
/// Every slot transforms its whole history, which takes as long as the direct form does for about this many outputs.
const LEAST_OUTPUTS: usize = 256;
/// A slot's outputs times a phase's taps, below which the direct form is over before one block is transformed and back.
const LEAST_PRODUCTS: usize = 1 << 20;
/// The points of a transform: what fits the smallest GPU, a butterfly for each of 256 threads, and the largest tile.
const SIZES: [usize; 3] = [1024, 2048, 4096];

pub struct Partitions {
    filter: Convolution,
    load: Load,
    /// Points in a transform.
    pub size: usize,
}

fn best_size(filter: Convolution) -> usize {
    if filter.phase_taps() <= SIZES[1] / 2 { SIZES[1] } else { SIZES[2] }
}

fn least_outputs(filter: Convolution) -> usize {
    (LEAST_PRODUCTS / filter.phase_taps()).max(LEAST_OUTPUTS)
}

/// The taps in a partition.
fn length(filter: Convolution, size: usize) -> usize {
    filter.phase_taps().min(size / 2)
}

/// The partitions of a phase.
pub fn parts(filter: Convolution, size: usize) -> usize {
    filter.phase_taps().div_ceil(length(filter, size))
}

impl Partitions {
    pub fn suit(filter: Convolution) -> bool {
        filter.up == 1 && filter.down > 0 && filter.phase_taps() >= LEAST_PHASE_TAPS
    }

    /// None if the filter is too short or the tile too small.
    pub fn new(filter: Convolution, load: Load) -> Option<Self> {
        let tile = filter.tile(load).filter(|&tile| Self::suit(filter) && tile >= SIZES[0])?;
        Some(Self { filter, load, size: tile.min(best_size(filter)) })
    }

    pub fn wgsl(filter: Convolution) -> String {
        let numbers = [("BEST_SIZE", best_size(filter)), ("LEAST_FFT_OUTPUTS", least_outputs(filter))];
        let own = include_str!("../../../shaders/operator/fir_fft.wgsl");
        [&constants(&numbers), own, FFT_WGSL, INVERSE_WGSL].concat()
    }

    /// Room for a spectrum for each term, whichever size the device's transforms have.
    pub fn scratch_words(filter: Convolution, records: usize) -> usize {
        if !Self::suit(filter) || filter.outputs(records) < least_outputs(filter) {
            return 0;
        }
        let size = best_size(filter);
        2 * size * filter.down * parts(filter, size)
    }

    /// The length of [`Partitions::tables`].
    pub fn table_words(&self) -> usize {
        1 + self.size + 2 * self.filter.down * parts(self.filter, self.size) * self.size
    }

    /// The gain, the twiddles and the terms' spectra, computed in double precision.
    pub fn tables(&self, taps: &[f32]) -> Vec<u32> {
        let &Self { filter, size, .. } = self;
        let length = length(filter, size);
        let parts = parts(filter, size);
        // With taps scaled to about 1, no product of spectra overflows or underflows.
        let peak = taps.iter().fold(0f32, |peak, tap| peak.max(tap.abs()));
        let scale = f64::from(peak).log2().floor().max(-100.0).exp2();
        let mut spectra = vec![Complex64::ZERO; filter.down * parts * size];
        for (index, tap) in taps.chunks(filter.products.weight_words()).take(filter.taps).enumerate() {
            let in_phase = index / filter.down;
            let term = index % filter.down * parts + in_phase / length;
            let imag = tap.get(1).copied().unwrap_or_default();
            spectra[term * size + in_phase % length] = Complex64::new(tap[0].into(), imag.into()) / scale;
        }
        // A planner would bring all its algorithms into the program a second time, for f64.
        Radix4::new(size, FftDirection::Forward).process(&mut spectra);

        let twiddles = (0..size / 2).map(|k| Complex64::cis(-TAU * k as f64 / size as f64));
        let butterflies = size / 8;
        let bin_at = |place: usize| {
            let in_tile = place % butterflies * 8 + place / butterflies;
            in_tile.reverse_bits() >> (usize::BITS - size.ilog2())
        };
        let bins = spectra.chunks(size).flat_map(|spectrum| (0..size).map(|place| spectrum[bin_at(place)]));
        let numbers = twiddles.chain(bins).flat_map(|z| [z.re, z.im]);
        [scale / size as f64].into_iter().chain(numbers).map(|number| (number as f32).to_bits()).collect()
    }

    pub fn cost(&self, outputs: usize) -> Cost {
        let &Self { filter, load, size } = self;
        let parts = parts(filter, size);
        let hop = size - length(filter, size);
        let transform = Cost { taken: fft_cost(load, size, size), passed: 4 };
        let words = (load.records + filter.taps) * filter.channels * filter.products.sample_words();
        let checking = Cost::NONE.shared(load, words.div_ceil(4));
        let forward = (transform + Cost::NONE.shared(load, size / 8)).repeated(filter.down);
        let summing = Cost::NONE.repeated(filter.down * parts).shared(load, size / 8);
        let back = summing + transform + Cost::fixed(1).shared(load, hop);
        let blocks = filter.points(outputs).div_ceil(hop) * filter.channels;
        let history = (forward + back.only_if(false)).repeated((parts - 1) * filter.channels);
        (checking + history + (forward + back).repeated(blocks)).only_if(outputs >= least_outputs(filter))
    }
}
