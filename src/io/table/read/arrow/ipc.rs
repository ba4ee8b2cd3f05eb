//! The messages of Arrow IPC. Arrow's own readers decode each one before its sizes can be checked.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::Buffer;

use arrow_ipc::convert::try_fb_to_schema;
use arrow_ipc::reader::{read_dictionary, read_footer_length, read_record_batch};
use arrow_schema::SchemaRef;

use super::guard::{Decoded, OLD, check_claim};
use crate::io::table::read::input::Bytes;

/// Comes before a message's length, except in files from before 2019.
const CONTINUATION: [u8; 4] = [0xff; 4];
/// The footer's length and the magic.
const TRAILER_BYTES: usize = 10;

enum MessageSource {
    Stream(BufReader<Bytes>),
    /// With the offsets of the dictionaries and batches that are left.
    File(BufReader<File>, std::vec::IntoIter<i64>),
}

pub struct Messages {
    pub schema: SchemaRef,
    /// The columns to decode, in the order of the schema, if not all.
    pub projection: Option<Vec<usize>>,
    source: MessageSource,
    dictionaries: HashMap<i64, ArrayRef>,
}

fn exactly(input: &mut dyn Read, length: i64) -> Decoded<Vec<u8>> {
    let length = u64::try_from(length).map_err(|_| "a length is negative")?;
    check_claim("a message", length, length)?;
    let mut bytes = Vec::with_capacity(length as usize);
    if input.take(length).read_to_end(&mut bytes)? as u64 == length {
        Ok(bytes)
    } else {
        Err("it ends within a message".into())
    }
}

/// A message's header, or `None` at the end of a stream.
fn header(input: &mut BufReader<impl Read>) -> Decoded<Option<Vec<u8>>> {
    if input.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut word = [0; 4];
    input.read_exact(&mut word)?;
    if word == CONTINUATION {
        input.read_exact(&mut word)?;
    }
    (word != [0; 4]).then(|| exactly(input, i32::from_le_bytes(word).into())).transpose()
}

fn schema(stored: Option<arrow_ipc::Schema>) -> Decoded<SchemaRef> {
    let stored = stored.ok_or("it has no schema")?;
    if stored.endianness().equals_to_target_endianness() {
        Ok(Arc::new(try_fb_to_schema(stored)?))
    } else {
        Err("it is big-endian".into())
    }
}

fn check_batch(batch: arrow_ipc::RecordBatch, body: &[u8]) -> Decoded<()> {
    // A compressed buffer begins with its whole length, or with -1 if it was left as it is.
    let unpacked = |buffer: &arrow_ipc::Buffer| {
        let stored = body.get(usize::try_from(buffer.offset()).ok()?..)?.get(..buffer.length().try_into().ok()?)?;
        u64::try_from(i64::from_le_bytes(*stored.first_chunk()?)).ok()
    };
    let buffers = batch.compression().and(batch.buffers()).into_iter().flatten();
    let bytes = buffers.filter_map(unpacked).fold(0, u64::saturating_add);
    // A column of nulls has rows and no bytes.
    let rows = (batch.length() as u64).saturating_mul(size_of::<u64>() as u64);
    Ok(check_claim("a record batch", body.len() as u64, bytes.max(rows))?)
}

impl Messages {
    pub fn of_stream(bytes: Bytes) -> Decoded<Self> {
        let mut input = BufReader::new(bytes);
        let header = header(&mut input)?.ok_or("it is empty")?;
        let message = arrow_ipc::root_as_message(&header).map_err(|_| "it does not begin with a schema")?;
        exactly(&mut input, message.bodyLength())?;
        Ok(Self {
            schema: schema(message.header_as_schema())?,
            projection: None,
            source: MessageSource::Stream(input),
            dictionaries: HashMap::new(),
        })
    }

    pub fn of_file(file: File) -> Decoded<Self> {
        let mut input = BufReader::new(file);
        let mut trailer = [0; TRAILER_BYTES];
        let end = input.seek(SeekFrom::End(-(TRAILER_BYTES as i64)))?;
        input.read_exact(&mut trailer)?;
        let length = read_footer_length(trailer)? as u64;
        input.seek(SeekFrom::Start(end.checked_sub(length).ok_or("its footer is longer than it is")?))?;
        let footer = exactly(&mut input, length as i64)?;
        let footer = arrow_ipc::root_as_footer(&footer).map_err(|_| "its footer is damaged")?;
        let batches = footer.recordBatches().ok_or("its footer lists no batches")?;
        let offsets: Vec<_> =
            footer.dictionaries().into_iter().flatten().chain(batches).map(|at| at.offset()).collect();
        let source = MessageSource::File(input, offsets.into_iter());
        Ok(Self { schema: schema(footer.schema())?, projection: None, source, dictionaries: HashMap::new() })
    }

    pub fn next_batch(&mut self) -> Decoded<Option<RecordBatch>> {
        loop {
            let (header, input): (_, &mut dyn Read) = match &mut self.source {
                MessageSource::Stream(input) => (header(input)?, input),
                MessageSource::File(input, offsets) => {
                    let Some(offset) = offsets.next() else { return Ok(None) };
                    input.seek(SeekFrom::Start(offset as u64))?;
                    (Some(header(input)?.ok_or("a batch is not where its footer says")?), input)
                }
            };
            let Some(header) = header else { return Ok(None) };
            let message = arrow_ipc::root_as_message(&header).map_err(|_| "a message's header is damaged")?;
            let body = Buffer::from_vec(exactly(input, message.bodyLength())?);
            let version = message.version();
            if version < arrow_ipc::MetadataVersion::V4 {
                return Err(format!("its batches are in a layout {OLD} 0.8").into());
            }
            if let Some(batch) = message.header_as_record_batch() {
                check_batch(batch, &body)?;
                return Ok(Some(read_record_batch(
                    &body,
                    batch,
                    self.schema.clone(),
                    &self.dictionaries,
                    self.projection.as_deref(),
                    &version,
                )?));
            }
            let dictionary = message.header_as_dictionary_batch().ok_or("a message is no record batch")?;
            check_batch(dictionary.data().ok_or("a dictionary has no values")?, &body)?;
            read_dictionary(&body, dictionary, &self.schema, &mut self.dictionaries, &version)?;
        }
    }
}
