//! The header of a WAV file that is written before its length is known, and again once it is.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::{CHUNK_HEADER_BYTES, EXTENSIBLE, FLOAT, PCM};
use crate::error::error;
use crate::io::coding::Coding;
use crate::io::format::{Header, Quirks};
use crate::{Element, Result, Shape};

/// What follows the format tag in an extensible header's sub-format GUID.
const GUID_TAIL: [u8; 14] = [0, 0, 0, 0, 0x10, 0, 0x80, 0, 0, 0xaa, 0, 0x38, 0x9b, 0x71];
/// RF64's three lengths of 64 bits, and the size of its table of further ones.
pub const DS64_BYTES: usize = 28;
/// The speakers that a plain header implies: the front centre for one channel, and left and right for two.
const IMPLIED_MASKS: [(u16, u32); 2] = [(1, 0b100), (2, 0b11)];

/// All that a header says but its lengths. Its size does not depend on those.
#[derive(Clone, Copy)]
pub struct Layout {
    tag: u16,
    channels: u16,
    pub rate: u32,
    pub(super) frame_bytes: u16,
    bits: u16,
    channel_mask: u32,
    /// Whether a `JUNK` chunk holds the place of RF64's `ds64`.
    pub has_room_for_rf64: bool,
}

fn chunk(name: &[u8; 4], body: &[u8]) -> Vec<u8> {
    [name, &(body.len() as u32).to_le_bytes(), body].concat()
}

impl Layout {
    /// `channel_mask` is 0 where the channels belong to no speakers.
    pub fn new(shape: &Shape, channel_mask: u32) -> Result<Self> {
        let tag = match shape.element() {
            Element::F32 => FLOAT,
            Element::U8 | Element::I16 | Element::I32 => PCM,
            other => {
                return Err(error!(
                    Options,
                    "WAV holds f32, u8, i16 or i32, but the pipeline produces {other}: write a .{other} file, or add a stage"
                ));
            }
        };
        let rate = shape.rate().map(f64::round).filter(|&rate| (1.0..=f64::from(u32::MAX)).contains(&rate));
        let rate = rate.ok_or_else(|| {
            error!(
                Options,
                "WAV needs a rate of at least 1 Hz: give `rate` in the pipeline's [input], or write raw samples"
            )
        })?;
        let frame_bytes = u16::try_from(shape.record_bytes())
            .map_err(|_| error!(Options, "{} channels are too many for WAV: write raw samples", shape.channels()))?;
        Ok(Self {
            tag,
            channels: shape.channels() as u16,
            rate: rate as u32,
            frame_bytes,
            bits: 8 * shape.element().bytes() as u16,
            channel_mask,
            has_room_for_rf64: true,
        })
    }

    /// The layout in which to continue this file. Version 0.1.0 wrote no channel mask and left no room for RF64.
    pub fn as_begun_in(self, path: &Path) -> Self {
        let mut start = [0; 16];
        let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
        if read.is_ok() && start.ends_with(b"WAVEfmt ") {
            Self { channel_mask: 0, has_room_for_rf64: false, ..self }
        } else {
            self
        }
    }

    /// Fails with the words for the difference.
    pub fn check_is_that_of(&self, header: &Header) -> Result<(), String> {
        let words = |channels: usize, coding: Coding, rate: f64| {
            let kind = match coding {
                Coding::Raw(_) | Coding::Double => "float",
                Coding::ALaw => "A-law",
                Coding::MuLaw => "μ-law",
                _ => "PCM",
            };
            format!("{channels} × {}-bit {kind} at {rate} Hz", 8 * coding.bytes())
        };
        let bytes = usize::from(self.bits / 8);
        let coding = if self.tag == FLOAT { Coding::Raw(bytes) } else { Coding::Signed(bytes) };
        let own = words(self.channels.into(), coding, self.rate.into());
        let found = words(header.shape.channels(), header.coding, header.shape.rate().unwrap_or(0.0));
        if header.quirks != Quirks::default() {
            return Err(format!("its samples are big-endian or padded, and the run writes plain {own}"));
        }
        if found == own { Ok(()) } else { Err(format!("it holds {found}, and the run writes {own}")) }
    }

    fn format(&self) -> Vec<u8> {
        let needs_mask = self.channel_mask != 0 && !IMPLIED_MASKS.contains(&(self.channels, self.channel_mask));
        let is_extensible = needs_mask || self.channels > 2 || (self.tag == PCM && self.bits > 16);
        let mut format = Vec::new();
        format.extend(if is_extensible { EXTENSIBLE } else { self.tag }.to_le_bytes());
        format.extend(self.channels.to_le_bytes());
        format.extend(self.rate.to_le_bytes());
        format.extend(self.rate.saturating_mul(self.frame_bytes.into()).to_le_bytes());
        format.extend(self.frame_bytes.to_le_bytes());
        format.extend(self.bits.to_le_bytes());
        if is_extensible {
            let extension =
                [&self.bits.to_le_bytes()[..], &self.channel_mask.to_le_bytes(), &self.tag.to_le_bytes(), &GUID_TAIL]
                    .concat();
            format.extend((extension.len() as u16).to_le_bytes());
            format.extend(extension);
        } else if self.tag == FLOAT {
            format.extend(0u16.to_le_bytes());
        }
        format
    }

    /// With no length, or with too great a one and no room for RF64, readers go on to the end of the file.
    pub fn header(&self, data_bytes: Option<u64>) -> Vec<u8> {
        let frames = data_bytes.map(|bytes| bytes / u64::from(self.frame_bytes));
        let overhead = self.assemble(b"RIFF", &chunk(b"JUNK", &[0; DS64_BYTES]), [None; 3]).len() - CHUNK_HEADER_BYTES;
        let riff_bytes = data_bytes.map(|bytes| overhead as u64 + bytes.next_multiple_of(2));
        let lengths = [riff_bytes, data_bytes, frames];
        if !self.has_room_for_rf64 || riff_bytes.is_none_or(|bytes| bytes < u32::MAX.into()) {
            return self.assemble(b"RIFF", &chunk(b"JUNK", &[0; DS64_BYTES]), lengths);
        }
        let mut ds64: Vec<u8> = lengths.into_iter().flatten().flat_map(u64::to_le_bytes).collect();
        ds64.resize(DS64_BYTES, 0);
        self.assemble(b"RF64", &chunk(b"ds64", &ds64), [None; 3])
    }

    /// `first_chunk` is left out where there is no room for it.
    fn assemble(&self, magic: &[u8; 4], first_chunk: &[u8], lengths: [Option<u64>; 3]) -> Vec<u8> {
        let short = |length: Option<u64>| length.and_then(|length| u32::try_from(length).ok()).unwrap_or(u32::MAX);
        let [riff_bytes, data_bytes, frames] = lengths.map(|length| short(length).to_le_bytes());
        let mut header = [*magic, riff_bytes, *b"WAVE"].concat();
        if self.has_room_for_rf64 {
            header.extend(first_chunk);
        }
        header.extend(chunk(b"fmt ", &self.format()));
        if self.tag == FLOAT {
            header.extend(chunk(b"fact", &frames));
        }
        header.extend(b"data");
        header.extend(data_bytes);
        header
    }
}
