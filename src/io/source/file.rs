//! Reads the samples of one file, pipe or listener.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::error::{ensure, error};
use crate::io::coding::Coding;
use crate::io::declared::Declared;
use crate::io::feed::{ByteSource, Origin};
use crate::io::format::{Format, Header, Quirks};
use crate::io::limits::files::SPARE_BYTE_SEARCH_BYTES;
use crate::io::net::Framing;
use crate::io::samples::Samples;
use crate::io::wav::{self, Trailer};
use crate::io::{failed, npy, sigmf};
use crate::operator::vector::{self, InstructionSet};
use crate::{Element, Result, Shape};

const MORE_THAN_24_BITS: &str = "should have 24 bits in every 4 bytes, but its samples do not keep to the same three of them. \
                                 Save it as PCM of 3 or 4 whole bytes, or as float";

pub struct SourceFile {
    pub shape: Shape,
    pub format: Format,
    /// The files that it consists of. The last has the samples.
    pub files: Vec<PathBuf>,
    /// The size of a regular file. Reading anything else may block for as long as its writer likes.
    pub file_bytes: Option<u64>,
    /// The speakers that a WAV file's channels are for, or 0.
    pub channel_mask: u32,
    name: String,
    input: Samples,
    coding: Coding,
    quirks: Quirks,
    stored_record_bytes: usize,
    /// The offset in the input of the first byte of `stored`.
    offset: u64,
    stored: Vec<u8>,
    /// How much of `stored` has been read, and how much of that the last call handed out.
    filled: usize,
    lent: usize,
    floats: Vec<f32>,
    /// The part of a record at which a recording broke off.
    broken_record_bytes: usize,
    /// What opening had to presume.
    presumptions: Vec<String>,
    /// The offset and the value of an integer that is too wide for the stream, which ends before its record.
    overflow: Option<(u64, i128)>,
    /// Whether a read in place has found less than the file's size promised.
    has_fallen_short: bool,
}

/// A WAV header does not say which byte is spare where 24 bits lie in four, so the first samples have to.
/// Returns whether it is the top one, unless they leave it open.
fn is_top_byte_spare(input: &mut Samples, header: &Header, name: &str) -> Result<Option<bool>> {
    let low_byte = if header.quirks.is_big_endian { 3 } else { 0 };
    let mut length = 64;
    while length <= SPARE_BYTE_SEARCH_BYTES {
        let mut stored = input.peek(length).map_err(|cause| failed("read", name, cause))?.to_vec();
        let may_be_bottom = stored.as_chunks::<4>().0.iter().all(|number| number[low_byte] == 0);
        let may_be_top = header.quirks.undo(header.coding, &mut stored);
        ensure!(may_be_top || may_be_bottom, Io, "{name} {MORE_THAN_24_BITS}");
        if may_be_top != may_be_bottom {
            return Ok(Some(may_be_top));
        }
        length *= 4;
    }
    Ok(None)
}

fn open_array(mut input: ByteSource, declared: &Declared, name: &str) -> Result<(Header, Samples)> {
    let refusal = |why| error!(Io, "cannot read {name} as .npy: {why}");
    let array = npy::read_header(&mut input).map_err(refusal)?;
    let columns = npy::Columns::of(&array, input.file_bytes()).map_err(refusal)?;
    let mut header = array.header;
    header.shape = header.shape.with_rate(declared.shape(header.shape.element().clone()).rate());
    declared.check_iq(header.shape.element(), name)?;
    declared.check_against(&header.shape, name)?;
    let samples = Samples::of_array(input, &header, columns);
    Ok((header, samples))
}

fn array_note(header: &Header, name: &str) -> Option<String> {
    let Some(bytes) = header.data_bytes else {
        return Some(format!("{name} has no length, as a run that was killed leaves it, so it was read to its end"));
    };
    let records = bytes / header.stored_record_bytes() as u64;
    let channels = header.shape.channels();
    (1..channels as u64).contains(&records).then(|| {
        format!(
            "{name} was read as {records} records of {channels} channels. If its first axis is the channels, save its \
             transpose"
        )
    })
}

impl SourceFile {
    /// Opens the input, and reads its header if it has one.
    pub fn open(origin: Origin, format: Option<Format>, declared: &Declared) -> Result<Self> {
        let path = origin.path();
        let format = Format::choose(format, path, "--input-format")?;
        ensure!(
            format != Some(Format::Png),
            Options,
            "a PNG file can be written but not read: give a signal as the input"
        );
        let recording = (format == Some(Format::Sigmf)).then(|| sigmf::open(path, declared)).transpose()?;
        let (origin, skipped) =
            recording.as_ref().map_or((origin, 0), |found| (Origin::Path(Some(&found.data)), found.header.data_at));
        let name = origin.name();
        let mut raw = None;
        if let Some((element, coding)) = format.and_then(Format::headerless) {
            declared.check_iq(&element, &name)?;
            let shape = declared.shape(element);
            shape.check()?;
            raw = Some(Header::new(shape, coding));
        }
        let framing = raw.as_ref().map_or(Framing::Whole, |raw| Framing::Records(raw.stored_record_bytes()));
        let mut input = origin.open(framing)?;
        let file_bytes = input.file_bytes();
        input.seek_to(skipped).map_err(|cause| failed("read", &name, cause))?;
        let mut files = Vec::from_iter(path.map(Path::to_owned));
        let mut presumptions = Vec::new();
        let with_samples = |input, header: Header, riff| {
            let samples = Samples::new(input, &header, riff);
            (header, samples)
        };
        let (mut header, mut input) = match (recording, raw) {
            (Some(recording), _) => {
                files = vec![recording.metadata, recording.data];
                with_samples(input, recording.header, None)
            }
            (None, Some(raw)) => with_samples(input, raw, None),
            (None, None) if format == Some(Format::Npy) => {
                let (header, samples) = open_array(input, declared, &name)?;
                presumptions.extend(array_note(&header, &name));
                (header, samples)
            }
            (None, None) => {
                let (mut header, riff) = wav::read_header(&mut input, file_bytes).map_err(|why| match format {
                    Some(_) => error!(Io, "cannot read {name} as WAV: {why}"),
                    None => error!(
                        Options,
                        "no --input-format was given ({}), and {name} cannot be read as WAV: {why}",
                        Format::names()
                    ),
                })?;
                header.shape = declared.pair_channels(header.shape, &name)?;
                if *header.shape.element() == Element::Complex {
                    header.channel_mask = 0;
                }
                declared.check_against(&header.shape, &name)?;
                with_samples(input, header, Some(riff))
            }
        };
        header.shape.check()?;
        if header.quirks.has_spare_top_byte {
            let shown = is_top_byte_spare(&mut input, &header, &name)?;
            header.quirks.has_spare_top_byte = shown.unwrap_or(true);
            if shown.is_none() {
                presumptions.push(format!(
                    "{name} does not show which three bytes of four hold a sample, so the low ones were read, as ALSA records them"
                ));
            }
        }

        Ok(Self {
            stored_record_bytes: header.stored_record_bytes(),
            shape: header.shape,
            coding: header.coding,
            offset: header.data_at,
            quirks: header.quirks,
            channel_mask: header.channel_mask,
            input,
            stored: Vec::new(),
            filled: 0,
            lent: 0,
            floats: Vec::new(),
            file_bytes,
            name,
            format: format.unwrap_or(Format::Wav),
            files,
            broken_record_bytes: 0,
            presumptions,
            overflow: None,
            has_fallen_short: false,
        })
    }

    /// Goes on with another file, in the memory that this one has used.
    pub fn give_way_to(&mut self, next: Self) {
        let earlier = std::mem::replace(self, next);
        self.stored = earlier.stored;
        self.floats = earlier.floats;
    }

    /// The whole records of a regular file that has just been opened, found without reading them.
    pub fn count_records(mut self) -> Result<u64> {
        let size = self.file_bytes.unwrap_or(0);
        let promised = self.input.promised_end.map_or(size, |end| end.min(size));
        if promised < size {
            // A read at that point judges what follows.
            let looked = self.input.seek_to(promised).and_then(|()| self.input.read(&mut [0]));
            looked.map_err(|cause| failed("read", &self.name, cause))?;
        }
        let end = if self.input.is_header_stale() { size } else { promised };
        Ok(end.saturating_sub(self.input.start) / self.stored_record_bytes as u64)
    }

    /// The next records, as the stream's bytes; none at the end. A file gives `most` records at a time,
    /// and a pipe gives as many as have arrived.
    pub fn read(&mut self, most: usize) -> Result<&[u8]> {
        self.check_overflow()?;
        self.stored.copy_within(self.lent..self.filled, 0);
        self.offset += self.lent as u64;
        self.filled -= self.lent;
        self.lent = 0;
        self.stored.resize(most * self.stored_record_bytes, 0);
        let enough = if self.file_bytes.is_some() { self.stored.len() } else { self.stored_record_bytes };
        while self.filled < enough {
            match self.input.read(&mut self.stored[self.filled..]) {
                Ok(0) => break,
                Ok(bytes) => self.filled += bytes,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => return Err(failed("read", &self.name, cause)),
            }
        }
        self.lent = self.filled - self.filled % self.stored_record_bytes;
        if self.lent == 0 {
            self.check_end()?;
        }
        let is_sound = self.quirks.undo(self.coding, &mut self.stored[..self.lent]);
        ensure!(is_sound, Io, "{} {MORE_THAN_24_BITS}", self.name);
        if let Some((at, value)) = self.coding.first_overflow(&self.stored[..self.lent]) {
            self.overflow = Some((self.offset + at as u64, value));
            self.lent = at - at % self.stored_record_bytes;
        }
        if self.lent == 0 {
            self.check_overflow()?;
        }
        Ok(self.coding.decode(vector::chosen()?, &self.stored[..self.lent], &mut self.floats))
    }

    fn check_overflow(&self) -> Result<()> {
        let Some((offset, value)) = self.overflow else { return Ok(()) };
        let record = (offset - self.input.start) / self.stored_record_bytes as u64;
        Err(error!(
            Io,
            "{} holds {value} at index {record} of its first axis, which does not fit {}. All records before it were \
             processed. Save the array as floats, or subtract an offset from it",
            self.name,
            self.shape.element()
        ))
    }

    /// Whether this many records lie ahead in a regular file, and need no more than decoding.
    pub fn can_read_in_place(&self, records: usize) -> bool {
        let end = self.file_bytes.unwrap_or(0).min(self.input.promised_end.unwrap_or(u64::MAX));
        let is_regular = self.quirks == Quirks::default() && self.filled == self.lent && !self.has_fallen_short;
        is_regular && !self.coding.may_overflow() && self.offset_after(records as u64) <= end
    }

    /// Fills `room` with the next records. If it cannot, it returns false, and leaves what it found to [`SourceFile::read`],
    /// which also meets the end or the error again.
    pub fn read_in_place(&mut self, set: Option<InstructionSet>, room: &mut [u8]) -> bool {
        self.offset += self.lent as u64;
        self.lent = 0;
        let bytes = room.len() / self.shape.record_bytes() * self.stored_record_bytes;
        let is_raw = matches!(self.coding, Coding::Raw(_));
        self.stored.resize(self.stored.len().max(bytes), 0);
        let target = if is_raw { &mut *room } else { &mut self.stored[..bytes] };
        let mut found = 0;
        while found < bytes
            && let Ok(more @ 1..) = self.input.read(&mut target[found..])
        {
            found += more;
        }
        if found < bytes {
            if is_raw {
                self.stored[..found].copy_from_slice(&room[..found]);
            }
            self.filled = found;
            self.has_fallen_short = true;
            return false;
        }
        if !is_raw {
            self.coding.decode_into(set, &self.stored[..bytes], bytemuck::cast_slice_mut(room));
        }
        self.filled = 0;
        self.offset += bytes as u64;
        true
    }

    /// What the last [`SourceFile::read`] returned, if it succeeded.
    pub fn last_read(&self) -> &[u8] {
        match self.coding {
            Coding::Raw(_) => &self.stored[..self.lent],
            _ => bytemuck::cast_slice(&self.floats),
        }
    }

    /// The offset in the input after this many more records.
    pub fn offset_after(&self, records: u64) -> u64 {
        (self.offset + self.lent as u64).saturating_add(records.saturating_mul(self.stored_record_bytes as u64))
    }

    /// The offset up to which the records so far depend on the input.
    pub fn bytes_used(&self) -> u64 {
        if self.input.is_by_columns() { u64::MAX } else { self.offset_after(0) }
    }

    /// Waits for this long at most, and returns whether a read would still have to wait.
    pub fn is_silent(&mut self, wait: std::time::Duration) -> bool {
        self.input.is_silent(wait)
    }

    /// Passes over the first records of a file that has just been opened. Live input does not bring them again.
    pub fn skip(&mut self, records: u64) -> Result<()> {
        if self.file_bytes.is_none() {
            return Ok(());
        }
        self.offset = self.offset_after(records);
        self.input.seek_to(self.offset).map_err(|cause| failed("read", &self.name, cause))
    }

    /// What was presumed, or found to differ from the header, so far.
    pub fn notes(&self) -> Vec<String> {
        self.presumptions.iter().cloned().chain(self.sequel_note()).collect()
    }

    fn sequel_note(&self) -> Option<String> {
        let name = &self.name;
        let end = self.input.promised_end?;
        match self.input.trailer? {
            Trailer::NoSamples => None,
            Trailer::AnotherFile if self.format == Format::Npy => Some(format!(
                "in {name}, more follows the array at byte offset {end}, and was not read: if that is another array, \
                 save them as one with numpy.concatenate"
            )),
            Trailer::AnotherFile => Some(format!(
                "in {name}, another WAV file follows byte offset {end}, and was not read: run it by itself"
            )),
            Trailer::Samples => {
                let mut note = format!(
                    "the header of {name} ends its samples at byte offset {end}, but they go on, as after an \
                     interrupted recording, so the rest was read too"
                );
                if self.broken_record_bytes > 0 {
                    note += &format!(", except for {} bytes of a last record", self.broken_record_bytes);
                }
                Some(note)
            }
        }
    }

    fn check_end(&mut self) -> Result<()> {
        if self.input.is_header_stale() {
            self.broken_record_bytes = self.filled;
            return Ok(());
        }
        let Self { name, offset, filled, stored_record_bytes, .. } = self;
        ensure!(
            *filled == 0,
            Io,
            "{name} ends in mid-record: the record at byte offset {offset} has {filled} of its {stored_record_bytes} bytes. \
             All records before it were processed. Check the format and the channel count, or whether the file was cut short"
        );
        let promised = self.input.promised_end.unwrap_or(*offset);
        ensure!(
            promised == *offset,
            Io,
            "{name} ends at byte offset {offset}, but its header promises samples up to {promised}. \
             All records before that were processed; the file was probably cut short"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_shrinks_under_a_read_in_place_loses_none_of_what_is_left() {
        for (format, stored_bytes) in [(Format::Cf32, 8), (Format::Cs16, 4)] {
            let file = tempfile::NamedTempFile::new().unwrap();
            let bytes: Vec<u8> = (0..100 * stored_bytes).map(|i| (i % 61) as u8).collect();
            std::fs::write(file.path(), bytes).unwrap();
            let open =
                || SourceFile::open(Origin::Path(Some(file.path())), Some(format), &Declared::default()).unwrap();
            let expected = open().read(70).unwrap().to_vec();

            let mut source = open();
            let mut room = [0f32; 2 * 40];
            assert!(source.can_read_in_place(100) && !source.can_read_in_place(101));
            assert!(source.read_in_place(None, bytemuck::cast_slice_mut(&mut room)));
            let mut records = bytemuck::cast_slice(&room).to_vec();
            file.as_file().set_len(70 * stored_bytes as u64).unwrap();
            assert!(!source.read_in_place(None, bytemuck::cast_slice_mut(&mut room)));
            assert!(!source.can_read_in_place(1));
            records.extend_from_slice(source.read(40).unwrap());
            assert!(records == expected && source.read(40).unwrap().is_empty(), "{format:?}");
        }
    }
}
