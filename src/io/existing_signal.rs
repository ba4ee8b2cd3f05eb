//! Checks that an existing file holds the signal that a run writes, and finds the end of its last whole record.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use super::continuation::{Continuation, existing, mismatch};
use super::envelope::Envelope;
use super::limits::files::MAX_WAV_HEADER_BYTES;
use super::wav::{self, Riff, Trailer};
use super::{failed, npy};
use crate::Result;

struct ExistingSignal<'a> {
    path: &'a Path,
    file: File,
    bytes: u64,
}

/// Where a file's samples lie.
struct Extent {
    start: u64,
    end: u64,
    is_header_stale: bool,
}

/// `None` if there is nothing to continue. The envelope becomes that of the file, and nothing on the disk is changed.
pub fn inspect(path: &Path, envelope: &mut Envelope, stored_record_bytes: usize) -> Result<Option<Continuation>> {
    let found = existing(path)?;
    if let Envelope::Sigmf(description) = envelope {
        description.adopt(found.is_some())?;
    }
    let Some((file, bytes)) = found else { return Ok(None) };
    let signal = ExistingSignal { path, file, bytes };
    let header = envelope.header(None);
    if bytes < header.len() as u64 && header.starts_with(&signal.read(0, bytes)?) {
        return Ok(Some(Continuation::afresh(bytes)));
    }
    let Extent { start, end, is_header_stale } = match envelope {
        Envelope::Wav(layout) => {
            let (begun, extent) = signal.as_wav(*layout)?;
            *envelope = Envelope::BegunWav(begun);
            extent
        }
        Envelope::Npy(layout) => signal.as_array(layout)?,
        Envelope::None | Envelope::Sigmf(_) | Envelope::BegunWav(_) => signal.as_raw()?,
    };
    let cut = (end - start) % stored_record_bytes as u64;
    let records = (end - start) / stored_record_bytes as u64;
    let repairs = [
        is_header_stale.then(|| format!("its header did not count the {records} records that it had")),
        (cut > 0).then(|| format!("a last record with only {cut} of its {stored_record_bytes} bytes was removed")),
    ];
    Ok(Some(Continuation {
        found_bytes: bytes,
        kept_bytes: end - cut,
        repairs: repairs.into_iter().flatten().collect(),
    }))
}

impl ExistingSignal<'_> {
    /// Gives fewer bytes only at the file's end.
    fn read(&self, offset: u64, most: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let read =
            (&self.file).seek(SeekFrom::Start(offset)).and_then(|_| (&self.file).take(most).read_to_end(&mut bytes));
        read.map(|_| bytes).map_err(|cause| failed("read", self.path.display(), cause))
    }

    fn by_its_start(&self) -> Result<BufReader<&File>> {
        (&self.file).rewind().map_err(|cause| failed("read", self.path.display(), cause))?;
        Ok(BufReader::new(&self.file))
    }

    /// Raw samples do not say what they are, so all that can be refused is a file that does.
    fn as_raw(&self) -> Result<Extent> {
        let start = self.read(0, 12)?;
        if start.ends_with(b"WAVE") && wav::MAGICS.iter().any(|magic| start.starts_with(*magic)) {
            return Err(mismatch(self.path, "it is a WAV file, and the run writes raw samples"));
        }
        if start.starts_with(npy::MAGIC) {
            return Err(mismatch(self.path, "it is a .npy file, and the run writes raw samples"));
        }
        Ok(Extent { start: 0, end: self.bytes, is_header_stale: false })
    }

    fn as_wav(&self, layout: wav::Layout) -> Result<(wav::Begun, Extent)> {
        let refuse = |why: String| mismatch(self.path, why.replace(". For raw samples, give --input-format", ""));
        let (header, riff) = wav::read_header(self.by_its_start()?, Some(self.bytes)).map_err(refuse)?;
        layout.check_is_that_of(&header).map_err(refuse)?;
        let start = header.data_at;
        if start > MAX_WAV_HEADER_BYTES {
            return Err(refuse(format!("over {} MiB come before its samples", MAX_WAV_HEADER_BYTES >> 20)));
        }
        let begun = wav::Begun::new(self.read(0, start)?, layout).map_err(refuse)?;
        let promised = header.data_bytes.map(|bytes| start.saturating_add(bytes));
        let mut end = self.bytes;
        if let Some(promised) = promised.filter(|&promised| promised < self.bytes) {
            let next = self.read(promised, Riff::SEQUEL_BYTES as u64)?;
            let may_be_padded = (promised - start) % 2 == 1;
            let are_zeros = next.len() < Riff::SEQUEL_BYTES && next.iter().all(|&byte| byte == 0);
            if may_be_padded && next.len() == 1 {
                end = promised;
            } else if !are_zeros && riff.trailer(&next, promised, may_be_padded) != Trailer::Samples {
                return Err(refuse("tags or other chunks follow its samples, and would be written over".into()));
            }
        }
        Ok((begun, Extent { start, end, is_header_stale: promised.unwrap_or(start) != end }))
    }

    fn as_array(&self, layout: &mut npy::Layout) -> Result<Extent> {
        let array = npy::read_header(self.by_its_start()?).map_err(|why| mismatch(self.path, why))?;
        *layout = layout.as_begun_by(&array).map_err(|why| mismatch(self.path, why))?;
        let start = array.header.data_at;
        let promised = array.header.data_bytes.map(|bytes| start.saturating_add(bytes));
        if let Some(promised) = promised.filter(|&promised| promised < self.bytes)
            && self.read(promised, npy::MAGIC.len() as u64)? == npy::MAGIC
        {
            return Err(mismatch(self.path, "it holds several arrays"));
        }
        Ok(Extent { start, end: self.bytes, is_header_stale: promised != Some(self.bytes) })
    }
}
