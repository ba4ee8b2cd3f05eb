//! The header of a WAV file that any program has begun. Only its lengths are changed.

use super::write::DS64_BYTES;
use super::{CHUNK_HEADER_BYTES, Layout};

/// Where the first chunk begins, after the magic, the length and `WAVE`.
const FIRST_CHUNK: usize = 12;
const FIRST_BODY: usize = FIRST_CHUNK + CHUNK_HEADER_BYTES;

pub struct Begun {
    pub layout: Layout,
    header: Vec<u8>,
    /// Where a `fact` chunk counts the frames.
    frames_at: Option<usize>,
}

impl Begun {
    /// `header` is all that comes before the first sample. An error is a reason to put after the file's name.
    pub fn new(header: Vec<u8>, mut layout: Layout) -> Result<Self, String> {
        let chunk = |at: usize| {
            let (name, rest) = header.get(at..)?.split_first_chunk::<4>()?;
            Some((at, name, u32::from_le_bytes(*rest.first_chunk()?) as usize))
        };
        let next =
            |&(at, _, length): &(usize, _, usize)| chunk((at + CHUNK_HEADER_BYTES).saturating_add(length) + length % 2);
        let fact = std::iter::successors(chunk(FIRST_CHUNK), next)
            .find(|&(at, name, length)| name == b"fact" && length >= 4 && at + CHUNK_HEADER_BYTES + 4 <= header.len());
        let frames_at = fact.map(|(at, ..)| at + CHUNK_HEADER_BYTES);
        layout.has_room_for_rf64 = matches!(chunk(FIRST_CHUNK), Some((_, b"JUNK" | b"ds64", DS64_BYTES)));
        if !layout.has_room_for_rf64 && !header.starts_with(b"RIFF") {
            return Err("it is not a plain RIFF or RF64 file".into());
        }
        Ok(Self { layout, header, frames_at })
    }

    /// With no length, or with too great a one and no room for RF64, readers go on to the end of the file.
    pub fn header(&self, data_bytes: Option<u64>) -> Vec<u8> {
        let mut header = self.header.clone();
        let end = header.len();
        let riff_bytes = data_bytes.map(|bytes| (end - CHUNK_HEADER_BYTES) as u64 + bytes.next_multiple_of(2));
        let mut lengths = [riff_bytes, data_bytes, data_bytes.map(|bytes| bytes / u64::from(self.layout.frame_bytes))];
        let mut put = |at: usize, bytes: &[u8]| header[at..at + bytes.len()].copy_from_slice(bytes);
        if self.layout.has_room_for_rf64 {
            let is_long = riff_bytes.is_some_and(|bytes| bytes >= u32::MAX.into());
            put(0, if is_long { b"RF64" } else { b"RIFF" });
            put(FIRST_CHUNK, if is_long { b"ds64" } else { b"JUNK" });
            put(FIRST_BODY, &[0; DS64_BYTES]);
            if is_long {
                put(FIRST_BODY, lengths.map(|length| length.unwrap_or(0).to_le_bytes()).as_flattened());
                lengths = [None; 3];
            }
        }
        for (at, length) in [Some(4), Some(end - 4), self.frames_at].into_iter().zip(lengths) {
            let short = length.and_then(|length| u32::try_from(length).ok()).unwrap_or(u32::MAX);
            at.into_iter().for_each(|at| put(at, &short.to_le_bytes()));
        }
        header
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Shape;

    #[test]
    fn a_header_of_ours_is_continued_as_it_would_have_been_written() {
        let lengths = [None, Some(0), Some(7), Some(u64::from(u32::MAX) - 50), Some(5 << 30)];
        for shape in [Shape::of::<f32>().with_channels(3), Shape::of::<u8>()] {
            let layout = Layout::new(&shape.with_rate(8000.0), 0).unwrap();
            for found in lengths {
                let begun = Begun::new(layout.header(found), layout).unwrap();
                lengths.into_iter().for_each(|length| assert_eq!(begun.header(length), layout.header(length)));
            }
        }
    }
}
