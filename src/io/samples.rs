//! The bytes of an input that are its samples.

use std::collections::VecDeque;
use std::io::{self, Read};

use super::feed::ByteSource;
use super::format::Header;
use super::npy::Columns;
use super::wav::{Riff, Trailer};

pub struct Samples {
    input: ByteSource,
    /// What has been looked at, and is still to be handed out.
    ahead: VecDeque<u8>,
    /// The offset in the input of the first sample.
    pub start: u64,
    /// The offset in the input of the next byte to hand out.
    offset: u64,
    /// Where the header says that they end.
    pub promised_end: Option<u64>,
    /// A WAV file's length is checked against what follows it, once the reader gets there.
    riff: Option<Riff>,
    pub trailer: Option<Trailer>,
    /// An array's length is trusted, and whatever follows it counts as another file.
    is_array: bool,
    columns: Option<Columns>,
}

impl Samples {
    /// `input` is at the first sample.
    pub fn new(input: ByteSource, header: &Header, riff: Option<Riff>) -> Self {
        Self {
            input,
            ahead: VecDeque::new(),
            start: header.data_at,
            offset: header.data_at,
            promised_end: header.data_bytes.map(|bytes| header.data_at.saturating_add(bytes)),
            riff,
            trailer: None,
            is_array: false,
            columns: None,
        }
    }

    pub fn of_array(input: ByteSource, header: &Header, columns: Option<Columns>) -> Self {
        Self { is_array: true, columns, ..Self::new(input, header, None) }
    }

    /// Whether the first records already come from all over the file.
    pub fn is_by_columns(&self) -> bool {
        self.columns.is_some()
    }

    /// Whether they have gone on beyond the promised end.
    pub fn is_header_stale(&self) -> bool {
        self.trailer == Some(Trailer::Samples)
    }

    /// The next samples' bytes, which stay to be read. There are fewer only at the end.
    pub fn peek(&mut self, bytes: usize) -> io::Result<&[u8]> {
        self.look_ahead(bytes.min(self.left()))
    }

    fn look_ahead(&mut self, bytes: usize) -> io::Result<&[u8]> {
        let missing = bytes.saturating_sub(self.ahead.len());
        io::copy(&mut self.input.by_ref().take(missing as u64), &mut self.ahead)?;
        Ok(self.ahead.make_contiguous())
    }

    pub fn is_silent(&mut self, wait: std::time::Duration) -> bool {
        self.ahead.is_empty() && self.left() > 0 && self.input.is_silent(wait)
    }

    fn left(&self) -> usize {
        let end = self.promised_end.filter(|_| !self.is_header_stale()).unwrap_or(u64::MAX);
        end.saturating_sub(self.offset).try_into().unwrap_or(usize::MAX)
    }

    /// Goes to an offset that an earlier run reached in the same file.
    pub fn seek_to(&mut self, offset: u64) -> io::Result<()> {
        if self.riff.is_some() && self.promised_end.is_some_and(|end| offset > end) {
            self.trailer = Some(Trailer::Samples);
        }
        self.ahead.clear();
        self.offset = offset;
        self.input.seek_to(offset)
    }
}

impl Read for Samples {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        if let Some(riff) = self.riff.filter(|_| self.trailer.is_none() && self.left() == 0) {
            let offset = self.offset;
            let may_be_padded = (offset - self.start) % 2 == 1;
            self.trailer = Some(riff.trailer(self.look_ahead(Riff::SEQUEL_BYTES)?, offset, may_be_padded));
        }
        if self.is_array && self.trailer.is_none() && self.left() == 0 {
            let goes_on = !self.look_ahead(1)?.is_empty();
            self.trailer = Some(if goes_on { Trailer::AnotherFile } else { Trailer::NoSamples });
        }
        let most = room.len().min(self.left());
        let bytes = match &mut self.columns {
            _ if most == 0 => 0,
            Some(columns) => columns.read(&mut self.input, self.offset, &mut room[..most])?,
            _ if self.ahead.is_empty() => self.input.read(&mut room[..most])?,
            _ => self.ahead.read(&mut room[..most])?,
        };
        self.offset += bytes as u64;
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use crate::Shape;
    use crate::io::declared::Declared;
    use crate::io::wav::Layout;
    use crate::io::{Origin, Source};

    #[test]
    fn a_run_resumes_on_either_side_of_a_stale_length() {
        let samples: Vec<f32> = (0..10).map(|at| at as f32).collect();
        let header = Layout::new(&Shape::of::<f32>().with_rate(8000.0), 0).unwrap().header(Some(4 * 4));
        let file = tempfile::Builder::new().suffix(".wav").tempfile().unwrap();
        std::fs::write(&file, [&header, bytemuck::cast_slice(&samples)].concat()).unwrap();
        for skipped in 0..=samples.len() {
            let mut source = Source::open(Origin::Path(Some(file.path())), None, &Declared::default()).unwrap();
            source.skip(skipped as u64).unwrap();
            assert_eq!(source.read(99).unwrap(), bytemuck::cast_slice::<f32, u8>(&samples[skipped..]));
            assert_eq!(source.notes().len(), 1);
        }
    }
}
