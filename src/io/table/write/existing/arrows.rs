//! The schema and the last whole message of an existing Arrow stream.

use std::io;

use arrow_ipc::convert::try_fb_to_schema;

use super::Ending;
use super::contents::Contents;
use crate::io::limits::files::MAX_ROW_BYTES;
use crate::table::Schema;
use crate::{Error, Result};

/// Comes before the length of each message's header. A length of 0 ends the stream.
const MARKER: [u8; 4] = [0xff; 4];

fn columns(schema: &arrow_schema::Schema) -> String {
    let column = |field: &arrow_schema::FieldRef| {
        format!("{} {}{}", field.name(), field.data_type(), if field.is_nullable() { "" } else { " not null" })
    };
    schema.fields().iter().map(column).collect::<Vec<_>>().join(", ")
}

fn damaged(contents: &Contents, offset: u64) -> Error {
    match offset {
        0 => contents.mismatch("it does not begin like an Arrow stream"),
        _ => contents.refusal(format_args!("it is damaged at byte offset {offset}. Name another file")),
    }
}

fn check_schema(contents: &Contents, message: arrow_ipc::Message, expected: &Schema) -> Result<()> {
    let stored = message.header_as_schema().filter(|schema| schema.endianness().equals_to_target_endianness());
    let stored = stored.and_then(|schema| try_fb_to_schema(schema).ok()).ok_or_else(|| damaged(contents, 0))?;
    let found = columns(&stored);
    let expected = columns(&expected.to_arrow());
    if found == expected {
        return Ok(());
    }
    Err(contents.mismatch(format_args!("its columns are {found}, and the run writes {expected}")))
}

/// `schema_message` is what a new file would begin with.
pub fn ending(contents: &mut Contents, schema: &Schema, schema_message: &[u8]) -> Result<Ending> {
    const LEAD_BYTES: usize = MARKER.len() + size_of::<u32>();
    loop {
        let start = contents.offset;
        let mut bytes = Vec::new();
        let mut is_whole = contents.take_exactly(LEAD_BYTES as u64, &mut bytes)?;
        let length = bytes.last_chunk().filter(|_| is_whole).map_or(0, |&length| u32::from_le_bytes(length));
        if bytes.iter().zip(MARKER).any(|(&byte, marker)| byte != marker) || length as usize > MAX_ROW_BYTES {
            return Err(damaged(contents, start));
        }
        if start > 0 && (bytes.is_empty() || is_whole && length == 0) {
            if contents.take_exactly(1, &mut io::sink())? {
                return Err(contents.mismatch("more follows the end of its stream"));
            }
            return Ok(Ending::at(start, None));
        }
        is_whole = is_whole && contents.take_exactly(length.into(), &mut bytes)?;
        if is_whole {
            let message = arrow_ipc::root_as_message(&bytes[LEAD_BYTES..]).map_err(|_| damaged(contents, start))?;
            if start == 0 {
                check_schema(contents, message, schema)?;
            }
            let body_bytes = message.bodyLength().try_into().map_err(|_| damaged(contents, start))?;
            is_whole = contents.take_exactly(body_bytes, &mut io::sink())?;
        } else if start == 0 && !schema_message.starts_with(&bytes) {
            return Err(damaged(contents, start));
        }
        if !is_whole {
            let cut = contents.offset - start;
            let repair = format!("its last message was cut short, and its {cut} bytes were removed");
            return Ok(Ending::at(start, Some(repair)));
        }
    }
}
