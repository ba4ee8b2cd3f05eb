//! What describes the samples in an output.

use std::path::Path;

use super::{npy, sigmf, wav};

pub enum Envelope {
    None,
    Wav(wav::Layout),
    /// A WAV file that is appended to keeps its own header.
    BegunWav(wav::Begun),
    Npy(npy::Layout),
    Sigmf(sigmf::Description),
}

impl Envelope {
    /// What comes before the samples. Its size is the same whether their length is known or not.
    pub fn header(&self, data_bytes: Option<u64>) -> Vec<u8> {
        match self {
            Self::Wav(layout) => layout.header(data_bytes),
            Self::BegunWav(begun) => begun.header(data_bytes),
            Self::Npy(layout) => layout.header(data_bytes),
            Self::None | Self::Sigmf(_) => Vec::new(),
        }
    }

    /// What comes after them.
    pub fn padding(&self, data_bytes: u64) -> &'static [u8] {
        if matches!(self, Self::Wav(_) | Self::BegunWav(_)) && data_bytes % 2 == 1 { &[0] } else { &[] }
    }

    /// The size of the header in a file that an earlier version may have begun.
    pub fn begun_header_bytes(&self, path: &Path) -> usize {
        match self {
            Self::Wav(layout) => layout.as_begun_in(path).header(None).len(),
            _ => self.header(None).len(),
        }
    }
}
