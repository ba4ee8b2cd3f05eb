//! The start of a pipe, saved to a file so that it can be surveyed.

use std::io::{Read, Write};
use std::time::Instant;

use tempfile::NamedTempFile;

use crate::Result;
use crate::cli::limits::{SAMPLE_BYTES, SAMPLE_WAIT};
use crate::io::table::Format;
use crate::io::{Pipe, failed};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

pub struct Sample {
    pub file: NamedTempFile,
    /// Whether the pipe has no more.
    pub is_whole: bool,
}

impl Sample {
    /// `None` for a format that carries its types, unless all of the input is there. The pipe still gives every byte.
    pub fn of(pipe: &Pipe, format: Option<Format>) -> Result<Option<Self>> {
        let mut head = Vec::new();
        let mut is_whole = false;
        let mut first_row_at = None;
        while !is_whole && (head.len() < SAMPLE_BYTES || first_row_at.is_none()) {
            let waited = first_row_at.map(|first: Instant| first.elapsed());
            if waited.is_some_and(|waited| waited >= SAMPLE_WAIT || pipe.is_silent(SAMPLE_WAIT - waited)) {
                break;
            }
            is_whole = !pipe.read_ahead(&mut head)?;
            if first_row_at.is_none() && (head.len() >= SAMPLE_BYTES || is_binary(&head, format) || has_row(&head)) {
                first_row_at = Some(Instant::now());
            }
        }
        let unzipped = (!is_whole && head.starts_with(GZIP_MAGIC)).then(|| unzipped(&head));
        let content = unzipped.as_deref().unwrap_or(&head);
        let sample = match (is_whole, is_binary(content, format)) {
            (true, _) => Some(content),
            (false, true) => None,
            (false, false) => Some(whole_lines(content)),
        };
        let save = |bytes: &[u8]| {
            let mut file = NamedTempFile::new()?;
            file.write_all(bytes).map(|()| Self { file, is_whole })
        };
        let sample = sample.map(save).transpose().map_err(|cause| failed("save", "the start of a pipe", cause));
        pipe.put_back(head);
        sample
    }
}

fn is_binary(head: &[u8], named: Option<Format>) -> bool {
    named.or(Format::of_content(head)).is_some_and(|format| !format.is_text())
}

/// A line of JSON is a row, while the first line of anything else may be a header.
fn has_row(head: &[u8]) -> bool {
    let unzipped = head.starts_with(GZIP_MAGIC).then(|| unzipped(head));
    let text = unzipped.as_deref().unwrap_or(head).trim_ascii_start();
    let lines = whole_lines(text).split(|byte| b"\r\n".contains(byte)).filter(|line| !line.is_empty());
    lines.count() > usize::from(!text.starts_with(b"{"))
}

/// As much as has arrived, so the error at its end says nothing.
fn unzipped(head: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    let _ = flate2::read::MultiGzDecoder::new(head).take(SAMPLE_BYTES as u64).read_to_end(&mut text);
    text
}

fn whole_lines(text: &[u8]) -> &[u8] {
    let end = memchr::memrchr2(b'\n', b'\r', text).map_or(0, |last| last + 1);
    let is_utf16 = text.starts_with(b"\xff\xfe") || text.get(1) == Some(&0);
    &text[..if is_utf16 { end.next_multiple_of(2).min(text.len() & !1) } else { end }]
}
