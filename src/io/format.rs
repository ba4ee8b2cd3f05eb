//! Signal formats, and what their headers say.

use std::path::Path;

use super::coding::Coding;
use crate::error::error;
use crate::{Element, Result, Shape};

/// A signal file's format.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    Wav,
    U8,
    I16,
    I32,
    U32,
    F32,
    Cu8,
    Cs8,
    Cs16,
    Cf32,
    Npy,
    #[value(aliases = ["sigmf-meta", "sigmf-data"])]
    Sigmf,
    Png,
}

/// What is known of an input before its samples are read.
pub struct Header {
    pub shape: Shape,
    pub coding: Coding,
    pub quirks: Quirks,
    /// Where the samples start, and how many bytes of them there are if the writer knew.
    pub data_at: u64,
    pub data_bytes: Option<u64>,
    /// The speakers that a WAV file's channels are for, or 0.
    pub channel_mask: u32,
}

impl Header {
    pub fn new(shape: Shape, coding: Coding) -> Self {
        Self { shape, coding, quirks: Quirks::default(), data_at: 0, data_bytes: None, channel_mask: 0 }
    }

    pub fn stored_record_bytes(&self) -> usize {
        let components = if *self.shape.element() == Element::Complex { 2 } else { 1 };
        self.shape.channels() * components * self.coding.bytes()
    }
}

/// A shape in the words of a message.
pub fn describe(shape: &Shape) -> String {
    let channels = if shape.channels() == 1 { "1 channel".into() } else { format!("{} channels", shape.channels()) };
    let rate = shape.rate().map_or(" with no rate".into(), |rate| format!(" at {rate} Hz"));
    format!("{channels} of {}{rate}", shape.element())
}

/// How stored numbers differ from what their [`Coding`] says.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Quirks {
    pub is_big_endian: bool,
    /// Whether zero is half way up the range, and not in two's complement.
    pub is_unsigned: bool,
    /// Whether 24 bits lie in the low three of four bytes, as ALSA records them.
    pub has_spare_top_byte: bool,
}

impl Quirks {
    /// Returns false if a byte that should be spare holds part of a number.
    #[must_use]
    pub fn undo(self, coding: Coding, stored: &mut [u8]) -> bool {
        if self.is_big_endian {
            stored.chunks_exact_mut(coding.bytes()).for_each(<[u8]>::reverse);
        }
        if self.is_unsigned {
            stored.chunks_exact_mut(coding.bytes()).for_each(|number| number[coding.bytes() - 1] ^= 0x80);
        }
        let mut are_spare = true;
        if self.has_spare_top_byte {
            for number in stored.as_chunks_mut().0 {
                let [low, middle, high, top] = *number;
                are_spare &= top == 0 || (top == 0xff && high >= 0x80);
                *number = [0, low, middle, high];
            }
        }
        are_spare
    }
}

impl Format {
    /// The format that was named with `option`, or else the one that the extension names.
    pub fn choose(named: Option<Self>, path: Option<&Path>, option: &str) -> Result<Option<Self>> {
        let (None, Some(path)) = (named, path) else { return Ok(named) };
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        let format = clap::ValueEnum::from_str(&extension, true).map_err(|_| {
            error!(
                Options,
                "the extension of {} names no known format: give {option} with one of {}",
                path.display(),
                Self::names()
            )
        });
        format.map(Some)
    }

    pub fn names() -> String {
        <Self as clap::ValueEnum>::value_variants().iter().map(|format| format.name()).collect::<Vec<_>>().join(" ")
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// The format that stores a stream of this type unchanged.
    pub fn native_to(element: &Element) -> Option<Self> {
        clap::ValueEnum::from_str(&element.to_string(), false).ok()
    }

    /// The stream's type and its coding, for the formats with no header.
    pub fn headerless(self) -> Option<(Element, Coding)> {
        Some(match self {
            Self::Wav | Self::Npy | Self::Sigmf | Self::Png => return None,
            Self::U8 => (Element::U8, Coding::Raw(1)),
            Self::I16 => (Element::I16, Coding::Raw(2)),
            Self::I32 => (Element::I32, Coding::Raw(4)),
            Self::U32 => (Element::U32, Coding::Raw(4)),
            Self::F32 => (Element::F32, Coding::Raw(4)),
            Self::Cu8 => (Element::Complex, Coding::Biased(127.5)),
            Self::Cs8 => (Element::Complex, Coding::Signed(1)),
            Self::Cs16 => (Element::Complex, Coding::Signed(2)),
            Self::Cf32 => (Element::Complex, Coding::Raw(4)),
        })
    }
}
