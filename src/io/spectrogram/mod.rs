//! Draws a stream of spectra as a PNG picture, in bounded memory.

mod canvas;
mod draw;

pub use canvas::heat;

use std::ops::Range;

use crate::Result;
use crate::error::{ensure, error};
use crate::io::limits::{MAX_SPECTROGRAM_CHANNELS, SPECTROGRAM_COLUMNS};
use crate::operator::{Frames, Transform};
use crate::pipeline::Stage;

pub struct Spectrogram {
    frames: Frames,
    /// Of the spectrum's input.
    rate: Option<f64>,
    /// A channel's height in pixels, and the bands of frequency that it is kept in.
    height: usize,
    bands: usize,
    /// Power summed over `per_column` spectra, or fewer in the last: by channel, then from the lowest band.
    columns: Vec<Vec<f64>>,
    per_column: usize,
    spectra: usize,
}

/// The items that fall to one of `parts`: at least one, so that few items stretch.
pub fn share(part: usize, parts: usize, items: usize) -> Range<usize> {
    let start = part * items / parts;
    start..((part + 1) * items / parts).max(start + 1)
}

impl Spectrogram {
    /// Takes the stage that gives the stream.
    pub fn new(last: Option<&Stage>) -> Result<Self> {
        let powers = |stage: &Stage| stage.plan.frames.filter(|frames| frames.transform == Transform::Power);
        let (frames, rate) = last.and_then(|stage| Some((powers(stage)?, stage.input.rate()))).ok_or_else(|| {
            error!(
                Options,
                "a PNG file is a spectrogram, but the pipeline {}: end it with a stage of op = \"spectrum\", size = 1024",
                last.map_or("has no stages".into(), |stage| format!("ends with `{}`", stage.name))
            )
        })?;
        ensure!(
            frames.channels <= MAX_SPECTROGRAM_CHANNELS,
            Options,
            "a spectrogram shows at most {MAX_SPECTROGRAM_CHANNELS} channels, not {}: write a .f32 file",
            frames.channels
        );
        let height = (512 >> frames.channels.ilog2()).max(128);
        Ok(Self {
            frames,
            rate,
            height,
            bands: frames.bins.min(height),
            columns: Vec::new(),
            per_column: 1,
            spectra: 0,
        })
    }

    /// Takes whole spectra, as the stream's bytes.
    pub fn add(&mut self, stream: &[u8]) {
        let Frames { bins, channels, is_complex, in_decibels, .. } = self.frames;
        // NumPy's order has the negative frequencies last.
        let lowest = if is_complex { bins.div_ceil(2) } else { 0 };
        for spectrum in stream.as_chunks().0.chunks_exact(bins * channels) {
            if self.spectra == SPECTROGRAM_COLUMNS * self.per_column {
                let sum = |pair: &[Vec<f64>]| pair[0].iter().zip(&pair[1]).map(|(a, b)| a + b).collect();
                self.columns = self.columns.chunks(2).map(sum).collect();
                self.per_column *= 2;
            }
            let column = self.spectra / self.per_column;
            self.columns.resize_with(column + 1, || vec![0.0; channels * self.bands]);
            for (index, sum) in self.columns[column].iter_mut().enumerate() {
                let value = |bin| f32::from_ne_bytes(spectrum[(lowest + bin) % bins * channels + index / self.bands]);
                // The peak, so that a narrow carrier keeps its level. What is not finite is left dark.
                let values = share(index % self.bands, self.bands, bins).map(value).filter(|value| value.is_finite());
                let peak = values.reduce(f32::max).map(f64::from);
                *sum += peak.map_or(0.0, |peak| if in_decibels { 10f64.powf(peak / 10.0) } else { peak });
            }
            self.spectra += 1;
        }
    }

    /// The mean level in dB of each band, in one of `width` equal stretches of the stream.
    fn levels(&self, x: usize, width: usize) -> Vec<f64> {
        let spectra = share(x, width, self.spectra);
        let first = spectra.start / self.per_column;
        let end = (spectra.end / self.per_column).max(first + 1);
        let count = (end * self.per_column).min(self.spectra) - first * self.per_column;
        let mean = |band: usize| self.columns[first..end].iter().map(|column| column[band]).sum::<f64>() / count as f64;
        (0..self.columns[0].len()).map(|band| 10.0 * mean(band).max(f32::MIN_POSITIVE.into()).log10()).collect()
    }

    pub fn png(&self) -> Result<Vec<u8>> {
        ensure!(
            self.spectra > 0,
            Io,
            "there is nothing to draw, because the input is too short for one spectrum: lower `size` or `average`"
        );
        self.draw().png().map_err(|cause| error!(Io, "cannot encode the spectrogram: {cause}").caused_by(cause))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Pipeline;
    use crate::operator::Spectrum;

    #[test]
    fn a_long_stream_keeps_its_levels_and_its_times_in_bounded_memory() {
        let pipeline = Pipeline::<f32, f32>::builder().stage(Spectrum::new(16)).build().unwrap();
        let mut picture = Spectrogram::new(pipeline.chain.stages.last()).unwrap();
        for index in 0..100_003 {
            picture.add(bytemuck::cast_slice(&[if index < 75_000 { 100f32 } else { 0.1 }; 9]));
            assert!(picture.columns.len() <= SPECTROGRAM_COLUMNS);
        }
        let levels = [0, 747, 752, 999].map(|x| picture.levels(x, 1000)[4]);
        assert_eq!(format!("{levels:.2?}"), "[20.00, 20.00, -10.00, -10.00]");
    }
}
