//! Writes a signal in constant memory.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Seek, Write};
use std::path::{Path, PathBuf};

use super::appendable::{Appendable, reopen};
use super::broker::Packing;
use super::coding::Coding;
use super::continuation::{Continuation, is_named_file};
use super::envelope::Envelope;
use super::format::{Format, Header};
use super::spectrogram::Spectrogram;
use super::{Remote, Source, existing_signal, failed, npy, sigmf, wav};
use crate::error::{ensure, error};
use crate::operator::vector;
use crate::pipeline::Stage;
use crate::{Result, Shape};

const BUFFER_BYTES: usize = 256 << 10;
const TEMPORARY_FILE: &str = "the temporary file in which an array waits for a pipe";

/// The file is created at the first result, so a run that fails before then leaves an old one alone.
pub struct Sink {
    pub path: Option<PathBuf>,
    /// Set if the path is an address.
    pub remote: Option<Remote>,
    format: Format,
    output: Option<BufWriter<Box<dyn Write>>>,
    /// A second handle on a regular file, to complete its header.
    file: Option<File>,
    rate: Option<f64>,
    envelope: Envelope,
    /// A pipe that waits for a header with the length. Until the end, the output is a temporary file.
    waiting_pipe: Option<Box<dyn Write>>,
    /// Takes the stream in, if it is to be drawn at the end.
    picture: Option<Spectrogram>,
    coding: Coding,
    stored_record_bytes: usize,
    /// The existing file that is to be continued.
    continuation: Option<Continuation>,
    stored: Vec<u8>,
    data_bytes: u64,
    /// Whether the reader of a pipe has gone, which ends a run but is no failure.
    pub is_abandoned: bool,
}

fn is_regular(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.is_file())
}

fn writer(file: Option<File>, remote: Option<Remote>) -> Box<dyn Write> {
    match (file, remote) {
        (Some(file), _) => Box::new(file),
        (None, Some(remote)) => Box::new(remote),
        (None, None) => Box::new(io::stdout().lock()),
    }
}

/// The file that an output names, and the format that was named or that its extension names. An address has neither.
fn file_and_format(path: Option<&Path>, named: Option<Format>) -> (Option<&Path>, Result<Option<Format>>) {
    let file = path.filter(|path| !Remote::is_named(path));
    (file, Format::choose(named, file, "--output-format"))
}

impl Sink {
    /// The file of samples and the file of metadata, if the output consists of both.
    pub fn pair_of_files(path: Option<&Path>, format: Option<Format>) -> Result<Option<[PathBuf; 2]>> {
        let (file, format) = file_and_format(path, format);
        matches!(format, Ok(Some(Format::Sigmf))).then(|| sigmf::output_files(file)).transpose()
    }

    /// Checks that the format can hold the stream. With no path and no format, samples go out raw.
    /// `last` is the stage that gives it.
    pub fn new(
        path: Option<&Path>,
        format: Option<Format>,
        shape: &Shape,
        last: Option<&Stage>,
        source: &Source,
    ) -> Result<Self> {
        let element = shape.element();
        let (file, format) = file_and_format(path, format);
        let format = format?.or(Format::native_to(element));
        let format = format
            .ok_or_else(|| error!(Options, "no format holds {element}: end the pipeline with a map to a number"))?;
        let packing = format.headerless().map(|(_, coding)| Header::new(shape.clone(), coding).stored_record_bytes());
        let remote = Remote::of(path, packing.map(Packing::Records))?;
        let mut path = remote.as_ref().map(|remote| remote.name.as_ref()).or(path).map(Path::to_owned);
        let picture = (format == Format::Png).then(|| Spectrogram::new(last)).transpose()?;
        let channel_mask = if shape.channels() == source.shape().channels() { source.channel_mask() } else { 0 };
        let unchanged = Coding::Raw(element.bytes());
        let (coding, envelope) = match format.headerless() {
            None if picture.is_some() => (Coding::Raw(1), Envelope::None),
            None if format == Format::Npy => (unchanged, Envelope::Npy(npy::Layout::new(shape)?)),
            None if format == Format::Sigmf => {
                let [data, metadata] = sigmf::output_files(file)?;
                path = Some(data);
                (unchanged, Envelope::Sigmf(sigmf::Description::new(metadata, shape)?))
            }
            None => (unchanged, Envelope::Wav(wav::Layout::new(shape, channel_mask)?)),
            Some((stored, coding)) => {
                ensure!(
                    stored == *element,
                    Options,
                    "the pipeline produces {element}, but a .{} file holds {stored}: write a .{element} file, or end the pipeline with a `convert`",
                    format.name()
                );
                (coding, Envelope::None)
            }
        };
        ensure!(
            path.is_some() || !io::stdout().is_terminal(),
            Options,
            "samples are binary and standard output is a terminal: give -o FILE, or a pipe"
        );
        Ok(Self {
            path,
            remote,
            format,
            output: None,
            file: None,
            rate: shape.rate(),
            envelope,
            waiting_pipe: None,
            picture,
            coding,
            stored_record_bytes: packing.unwrap_or(shape.record_bytes()),
            continuation: None,
            stored: Vec::new(),
            data_bytes: 0,
            is_abandoned: false,
        })
    }

    /// The rate that the header states, where WAV's whole numbers cannot hold the stream's.
    pub fn rounded_rate(&self) -> Option<f64> {
        let (Envelope::Wav(layout) | Envelope::BegunWav(wav::Begun { layout, .. })) = &self.envelope else {
            return None;
        };
        Some(f64::from(layout.rate)).filter(|&rate| Some(rate) != self.rate)
    }

    fn checked(&mut self, outcome: io::Result<()>) -> Result<()> {
        match outcome {
            Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => self.is_abandoned = true,
            Err(cause) if self.waiting_pipe.is_some() => return Err(failed("write", TEMPORARY_FILE, cause)),
            Err(cause) => {
                return Err(failed(
                    "write",
                    self.path.as_deref().unwrap_or("standard output".as_ref()).display(),
                    cause,
                ));
            }
            Ok(()) => {}
        }
        Ok(())
    }

    fn attach(&mut self, file: Option<File>) {
        self.file = file.as_ref().and_then(|file| file.try_clone().ok()).filter(is_regular);
        self.output = Some(BufWriter::with_capacity(BUFFER_BYTES, writer(file, self.remote.clone())));
    }

    pub fn is_open(&self) -> bool {
        self.output.is_some()
    }

    /// Checks that an existing file can be continued, which [`Sink::open`] then does. Nothing is changed here.
    pub fn append(&mut self) -> Result<()> {
        let (true, Some(path)) = (is_named_file(self.path.as_deref())?, &self.path) else { return Ok(()) };
        ensure!(
            self.picture.is_none(),
            Options,
            "--append cannot continue the picture {}: append to a .npy file, and draw that afterwards",
            path.display()
        );
        self.continuation = existing_signal::inspect(path, &mut self.envelope, self.stored_record_bytes)?;
        Ok(())
    }

    /// What opening had to do to the end of an existing file.
    pub fn mended(&self) -> Option<String> {
        self.continuation.as_ref()?.note(self.path.as_ref()?)
    }

    /// Creates the file though there may be no result, unless it is for a picture.
    pub fn open(&mut self) -> Result<()> {
        if self.is_open() || self.picture.is_some() {
            return Ok(());
        }
        if let Some((continuation, path)) = self.continuation.as_ref().zip(self.path.as_ref()) {
            continuation.check_is_unchanged(path)?;
            if continuation.kept_bytes > 0 {
                return self.go_on_from(continuation.kept_bytes);
            }
        }
        let create = |path: &PathBuf| File::create(path).map_err(|cause| failed("create", path.display(), cause));
        let mut file = self.path.as_ref().filter(|_| self.remote.is_none()).map(create).transpose()?;
        // Only a regular file's header can be written again.
        let can_rewind = file.as_ref().is_some_and(is_regular);
        match &mut self.envelope {
            Envelope::Wav(layout) => layout.has_room_for_rf64 = can_rewind,
            Envelope::Npy(_) if !can_rewind => {
                let temporary = tempfile::tempfile().map_err(|cause| failed("create", TEMPORARY_FILE, cause))?;
                self.waiting_pipe = Some(writer(file.replace(temporary), self.remote.clone()));
            }
            Envelope::Sigmf(description) => description.write()?,
            Envelope::BegunWav(_) | Envelope::Npy(_) | Envelope::None => {}
        }
        self.attach(file);
        let written = self.output.as_mut().map_or(Ok(()), |output| output.write_all(&self.envelope.header(None)));
        self.checked(written)
    }

    pub fn appendable(&self) -> Result<Appendable> {
        let path = self.path.clone().filter(|_| self.picture.is_none()).ok_or_else(|| {
            error!(Options, "--checkpoint needs an output that can be appended to: write a WAV file or raw samples")
        })?;
        Ok(Appendable {
            format: self.format.name(),
            header_bytes: self.envelope.header(None).len() as u64,
            begun_header_bytes: self.envelope.begun_header_bytes(&path) as u64,
            path,
        })
    }

    /// Cuts the file back to this length, to go on from there.
    pub fn resume(&mut self, length: u64) -> Result<()> {
        self.continuation = None;
        self.go_on_from(length)
    }

    fn go_on_from(&mut self, length: u64) -> Result<()> {
        if let Some(path) = self.path.as_ref().filter(|_| length > 0) {
            match &mut self.envelope {
                Envelope::Wav(layout) => *layout = layout.as_begun_in(path),
                Envelope::Sigmf(description) => description.write()?,
                Envelope::BegunWav(_) | Envelope::Npy(_) | Envelope::None => {}
            }
            let header = self.envelope.header(None);
            self.attach(Some(reopen(path, &header, length)?));
            self.data_bytes = length.saturating_sub(header.len() as u64);
        }
        Ok(())
    }

    pub fn write(&mut self, stream: &[u8]) -> Result<()> {
        if let Some(picture) = &mut self.picture {
            picture.add(stream);
            return Ok(());
        }
        if !stream.is_empty() {
            self.open()?;
        }
        let stored = self.coding.encode(vector::chosen()?, stream, &mut self.stored);
        self.data_bytes += stored.len() as u64;
        let written = self.output.as_mut().map_or(Ok(()), |output| output.write_all(stored));
        self.checked(written)
    }

    pub fn flush(&mut self) -> Result<()> {
        let flushed = self.output.as_mut().map_or(Ok(()), Write::flush);
        self.checked(flushed)
    }

    /// Leaves a valid file with everything written so far.
    pub fn close(&mut self) -> Result<()> {
        if let Some(picture) = self.picture.take() {
            self.write(&picture.png()?)?;
        }
        self.flush()?;
        let header = self.envelope.header(Some(self.data_bytes));
        let Some(mut file) = self.file.take().filter(|_| !header.is_empty()) else { return Ok(()) };
        let padding = self.envelope.padding(self.data_bytes);
        self.checked(file.write_all(padding).and_then(|()| file.rewind()).and_then(|()| file.write_all(&header)))?;
        let Some(mut pipe) = self.waiting_pipe.take() else { return Ok(()) };
        self.checked(file.rewind().and_then(|()| io::copy(&mut file, &mut pipe)).and_then(|_| pipe.flush()))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::io::Origin;
    use crate::io::declared::Declared;

    /// Resuming far beyond a file's end leaves a hole, which takes no room on the disk.
    #[test]
    fn a_wav_file_that_outgrows_4_gib_becomes_rf64() {
        const FRAMES_BEFORE: u64 = 5 << 28;
        let folder = tempfile::tempdir().unwrap();
        let open = |path: &Path| Source::open(Origin::Path(Some(path)), None, &Declared::default()).unwrap();
        let input = folder.path().join("in.f32");
        File::create(&input).unwrap();
        let shape = Shape::of::<f32>().with_rate(8000.0);
        let path = folder.path().join("out.wav");
        let new_sink = || Sink::new(Some(&path), None, &shape, None, &open(&input)).unwrap();

        let mut sink = new_sink();
        sink.open().unwrap();
        sink.close().unwrap();
        let header_bytes = path.metadata().unwrap().len();
        // The second round resumes a file that is RF64 already.
        for frames in [FRAMES_BEFORE + 1, FRAMES_BEFORE + 2] {
            let mut sink = new_sink();
            sink.resume(header_bytes + 4 * (frames - 1)).unwrap();
            sink.write(&0.5f32.to_le_bytes()).unwrap();
            sink.close().unwrap();

            let mut start = [0; 48];
            io::Read::read_exact(&mut File::open(&path).unwrap(), &mut start).unwrap();
            let lengths = [path.metadata().unwrap().len() - 8, 4 * frames, frames].map(u64::to_le_bytes);
            assert_eq!(
                start[..],
                [b"RF64\xff\xff\xff\xffWAVEds64\x1c\0\0\0", lengths.as_flattened(), &[0; 4]].concat()
            );
        }
        let mut source = open(&path);
        source.skip(FRAMES_BEFORE - 1).unwrap();
        assert_eq!(source.read(9).unwrap(), bytemuck::cast_slice::<f32, u8>(&[0.0, 0.5, 0.5]));
        assert!(source.read(9).unwrap().is_empty() && source.notes().is_empty());
    }
}
