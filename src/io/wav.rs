//! WAV headers. Written here because streams need what WAV crates leave out: lengths that are unknown
//! or wrong, RF64, and samples that are read in bulk.

use std::io::{self, Read};

use super::format::Coding;
use crate::error::error;
use crate::{Element, Result, Shape};

const PCM: u16 = 1;
const FLOAT: u16 = 3;
const EXTENSIBLE: u16 = 0xfffe;
/// What follows the format tag in an extensible header's sub-format GUID.
const GUID_TAIL: [u8; 14] = [0, 0, 0, 0, 0x10, 0, 0x80, 0, 0, 0xaa, 0, 0x38, 0x9b, 0x71];

pub struct Header {
    pub shape: Shape,
    pub coding: Coding,
    /// Where the samples start, and how many bytes of them there are if the writer knew.
    pub data_at: u64,
    pub data_bytes: Option<u64>,
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    bytes.get(at..).and_then(|rest| rest.first_chunk().copied()).unwrap_or([0; N])
}

/// Reads up to the first sample. An error is a reason to put after the file's name.
pub fn read_header(input: &mut impl Read, file_bytes: Option<u64>) -> Result<Header, String> {
    let mut take = |kept: u64, total: u64| -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        let read =
            input.by_ref().take(kept.min(total)).read_to_end(&mut bytes).map_err(|cause| cause.to_string())? as u64;
        let skipped =
            io::copy(&mut input.by_ref().take(total - read), &mut io::sink()).map_err(|cause| cause.to_string())?;
        if read + skipped == total { Ok(bytes) } else { Err("it ends before its samples begin".into()) }
    };
    let riff = take(12, 12)?;
    if !matches!(&riff[..4], b"RIFF" | b"RF64" | b"BW64") || &riff[8..] != b"WAVE" {
        return Err("it does not begin like a little-endian WAV file. For raw samples, give --input-format".into());
    }
    let (mut at, mut format, mut long_length) = (12, None, None);
    loop {
        let chunk = take(8, 8)?;
        let length = u64::from(u32::from_le_bytes(field(&chunk, 4)));
        at += 8;
        if &chunk[..4] == b"data" {
            let (shape, coding) = format.ok_or("its samples come before their format")?;
            let riff_end = 8 + u64::from(u32::from_le_bytes(field(&riff, 4)));
            // Programs that write to a pipe put 0, or about 2³¹ or 2³², where the length belongs.
            let is_placeholder = |length| matches!(length, 0x7ff0_0000..=0x8010_0000 | 0xfff0_0000..);
            let unknown = match length {
                0 => riff_end <= at || is_placeholder(riff_end),
                _ => is_placeholder(length) && (length == u64::from(u32::MAX) || file_bytes != Some(riff_end)),
            };
            return Ok(Header {
                shape,
                coding,
                data_at: at,
                data_bytes: if unknown { long_length } else { Some(length) },
            });
        }
        let body = take(40, length.next_multiple_of(2))?;
        at += length.next_multiple_of(2);
        match &chunk[..4] {
            b"fmt " => format = Some(parse_format(&body)?),
            b"ds64" => {
                long_length =
                    Some(u64::from_le_bytes(field(&body, 8))).filter(|&length| length > 0 && length < u64::MAX)
            }
            _ => {}
        }
    }
}

fn parse_format(body: &[u8]) -> Result<(Shape, Coding), String> {
    let short = |at| u16::from_le_bytes(field(body, at));
    let (channels, rate, frame_bytes, bits) =
        (usize::from(short(2)), u32::from_le_bytes(field(body, 4)), usize::from(short(12)), short(14));
    let tag = if short(0) == EXTENSIBLE { short(24) } else { short(0) };
    if !matches!(tag, PCM | FLOAT) {
        return Err(format!("its samples are compressed (format {tag:#x}). Convert it to PCM or float"));
    }
    let bytes = usize::from(bits.div_ceil(8));
    if channels == 0 || rate == 0 || frame_bytes != channels * bytes {
        return Err(format!(
            "its header contradicts itself ({channels} channels of {bits} bits in {frame_bytes} bytes, at {rate} Hz)"
        ));
    }
    let coding = match (tag, bytes) {
        (PCM, 1) => Coding::Biased(128.0),
        (PCM, 2..=4) => Coding::Signed(bytes),
        (FLOAT, 4) => Coding::Raw(4),
        (FLOAT, 8) => Coding::Double,
        _ => return Err(format!("its samples have {bits} bits. Convert it to PCM of 8 to 32 bits, or to float")),
    };
    Ok((Shape::new(Element::F32).with_channels(channels).with_rate(f64::from(rate)), coding))
}

/// The header for a stream. With no length, or too great a one, readers go on to the end of the file.
pub fn header(shape: &Shape, data_bytes: Option<u64>) -> Result<Vec<u8>> {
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
    })? as u32;
    let frame_bytes = u16::try_from(shape.record_bytes())
        .map_err(|_| error!(Options, "{} channels are too many for WAV: write raw samples", shape.channels()))?;
    let (channels, bits) = (shape.channels() as u16, 8 * shape.element().bytes() as u16);
    let extensible = channels > 2 || (tag == PCM && bits > 16);

    let shorts = |values: &[u16]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
    let mut format = shorts(&[if extensible { EXTENSIBLE } else { tag }, channels]);
    format.extend([rate, rate.saturating_mul(frame_bytes.into())].iter().flat_map(|value| value.to_le_bytes()));
    format.extend(shorts(&[frame_bytes, bits]));
    if extensible {
        format.extend(shorts(&[22, bits, 0, 0, tag]).iter().chain(&GUID_TAIL));
    } else if tag == FLOAT {
        format.extend(shorts(&[0]));
    }
    let length =
        |bytes: Option<u64>| bytes.and_then(|bytes| u32::try_from(bytes).ok()).unwrap_or(u32::MAX).to_le_bytes();
    let mut chunks = [b"WAVEfmt ", &length(Some(format.len() as u64))[..], &format].concat();
    if tag == FLOAT {
        chunks.extend(
            [*b"fact", length(Some(4)), length(data_bytes.map(|bytes| bytes / u64::from(frame_bytes)))].as_flattened(),
        );
    }
    chunks.extend([*b"data", length(data_bytes)].as_flattened());
    Ok([b"RIFF", &length(data_bytes.map(|bytes| chunks.len() as u64 + bytes.next_multiple_of(2)))[..], &chunks]
        .concat())
}
