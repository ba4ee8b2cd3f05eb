//! Signal formats, and how each stores a number.

use std::path::Path;

use crate::error::error;
use crate::{Element, Result};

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
    #[value(aliases = ["sigmf-meta", "sigmf-data"])]
    Sigmf,
    Png,
}

/// How one real number is stored. All but `Raw` stand for an f32.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Coding {
    /// As the stream has it, in this many bytes.
    Raw(usize),
    /// Unsigned, with this value for zero and for full scale.
    Biased(f32),
    /// Two's complement in this many bytes, with full scale at 1.
    Signed(usize),
    Double,
}

/// How stored numbers differ from what their [`Coding`] says.
#[derive(Clone, Copy, Default)]
pub struct Quirks {
    pub is_big_endian: bool,
    /// Whether zero is half way up the range, and not in two's complement.
    pub is_unsigned: bool,
}

impl Quirks {
    pub fn undo(self, coding: Coding, stored: &mut [u8]) {
        if self.is_big_endian {
            stored.chunks_exact_mut(coding.bytes()).for_each(<[u8]>::reverse);
        }
        if self.is_unsigned {
            stored.chunks_exact_mut(coding.bytes()).for_each(|number| number[coding.bytes() - 1] ^= 0x80);
        }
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
            Self::Wav | Self::Sigmf | Self::Png => return None,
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

const _: () = assert!(cfg!(target_endian = "little"), "raw samples are passed on as they are stored");

impl Coding {
    pub fn bytes(self) -> usize {
        match self {
            Self::Raw(bytes) | Self::Signed(bytes) => bytes,
            Self::Biased(_) => 1,
            Self::Double => 8,
        }
    }

    /// Turns stored numbers into the stream's bytes, using `floats` for room if they differ.
    pub fn decode<'a>(self, stored: &'a [u8], floats: &'a mut Vec<f32>) -> &'a [u8] {
        fn signed<const N: usize>(stored: &[u8]) -> impl Iterator<Item = f32> {
            stored.as_chunks::<N>().0.iter().map(|sample| {
                let mut word = [0; 4];
                word[4 - N..].copy_from_slice(sample);
                i32::from_le_bytes(word) as f32 / -(i32::MIN as f32)
            })
        }
        floats.clear();
        match self {
            Self::Raw(_) => return stored,
            Self::Biased(zero) => floats.extend(stored.iter().map(|&byte| (f32::from(byte) - zero) / zero)),
            Self::Signed(1) => floats.extend(signed::<1>(stored)),
            Self::Signed(2) => floats.extend(signed::<2>(stored)),
            Self::Signed(3) => floats.extend(signed::<3>(stored)),
            Self::Signed(_) => floats.extend(signed::<4>(stored)),
            Self::Double => floats.extend(stored.as_chunks().0.iter().map(|&sample| f64::from_le_bytes(sample) as f32)),
        }
        bytemuck::cast_slice(floats)
    }

    /// The reverse of `decode`. Rounds to nearest, and saturates.
    pub fn encode<'a>(self, stream: &'a [u8], stored: &'a mut Vec<u8>) -> &'a [u8] {
        let floats = stream.as_chunks().0.iter().map(|&sample| f32::from_le_bytes(sample));
        stored.clear();
        match self {
            Self::Raw(_) => return stream,
            Self::Biased(zero) => stored.extend(floats.map(|x| (x * zero + zero).round_ties_even() as u8)),
            Self::Signed(bytes) => {
                let scale = f64::from(1u32 << (8 * bytes - 1));
                let round = |x: f32| (f64::from(x) * scale).round_ties_even().clamp(-scale, scale - 1.0) as i32;
                floats.for_each(|x| stored.extend(&round(x).to_le_bytes()[..bytes]));
            }
            Self::Double => stored.extend(floats.flat_map(|x| f64::from(x).to_le_bytes())),
        }
        stored
    }
}
