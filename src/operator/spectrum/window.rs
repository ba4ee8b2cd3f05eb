//! The tapers that a frame is multiplied by.

use std::f64::consts::TAU;

/// A [`Spectrum`](super::Spectrum)'s window. Each is periodic and unscaled, as SciPy's `get_window` gives it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Window {
    /// No taper.
    Rectangular,
    /// The usual choice.
    #[default]
    Hann,
    /// A lower first side lobe than Hann's, and slower decay.
    Hamming,
    /// Lower side lobes, and a wider peak.
    Blackman,
    /// For weak tones beside strong ones.
    BlackmanHarris,
    /// For reading a tone's level wherever it falls between bins.
    FlatTop,
}

impl Window {
    pub(super) fn samples(self, size: usize) -> impl Iterator<Item = f64> {
        let cosines: &[f64] = match self {
            Self::Rectangular => &[1.0],
            Self::Hann => &[0.5, -0.5],
            Self::Hamming => &[0.54, -0.46],
            Self::Blackman => &[0.42, -0.5, 0.08],
            Self::BlackmanHarris => &[0.35875, -0.48829, 0.14128, -0.01168],
            Self::FlatTop => &[0.215_578_95, -0.416_631_58, 0.277_263_158, -0.083_578_947, 0.006_947_368],
        };
        (0..size).map(move |n| {
            cosines.iter().enumerate().map(|(k, weight)| weight * (TAU * (k * n) as f64 / size as f64).cos()).sum()
        })
    }
}
