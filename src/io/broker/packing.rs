//! Cuts what a file would get into messages that each stand alone.

use std::io;

use bytes::Bytes;

/// What an output's bytes consist of.
#[derive(Clone, Copy, PartialEq)]
pub enum Packing {
    /// Records of this many bytes.
    Records(usize),
    /// A row on each line.
    Lines,
    /// A header and then rows, whose cells may hold line ends within quotes. Each message begins with the header.
    Delimited,
}

pub struct Packer {
    packing: Packing,
    /// The most rows or records, and the most bytes, in a message.
    most: usize,
    largest: usize,
    header: Option<Vec<u8>>,
    /// The start of a row or a record.
    rest: Vec<u8>,
}

impl Packer {
    /// By default a message has one row, or as many records as fit.
    pub fn new(packing: Packing, most: Option<usize>, largest: usize) -> Self {
        let most = most.unwrap_or(if matches!(packing, Packing::Records(_)) { usize::MAX } else { 1 });
        Self { packing, most, largest, header: (packing != Packing::Delimited).then(Vec::new), rest: Vec::new() }
    }

    /// Gives all the whole rows or records that there are with these bytes, so that none waits for a message to fill.
    pub fn pack(&mut self, bytes: &[u8], mut give: impl FnMut(Bytes)) -> io::Result<()> {
        let mut text = std::mem::take(&mut self.rest);
        text.extend_from_slice(bytes);
        let mut text = Bytes::from(text);
        if self.header.is_none() {
            self.header = self.row_length(&text).map(|length| text.split_to(length).to_vec());
        }
        while let Some(header) = &self.header
            && let length @ 1.. = self.message_length(&text, header.len())?
        {
            let rows = text.split_to(length);
            give(if header.is_empty() { rows } else { [&header[..], &rows[..]].concat().into() });
        }
        self.rest = text.to_vec();
        Ok(())
    }

    /// The length of the rows or records for the next message, or 0 if none is whole.
    fn message_length(&self, text: &[u8], header_bytes: usize) -> io::Result<usize> {
        let room = self.largest.saturating_sub(header_bytes);
        let Some(mut length) = self.row_length(text) else { return Ok(0) };
        if length > room {
            return Err(io::Error::other(format!(
                "a result of {} bytes does not fit its largest message, of {}: raise the broker's limit (for NATS, \
                 max_payload and the stream's max_msg_size), or make results smaller",
                header_bytes + length,
                self.largest
            )));
        }
        if let Packing::Records(size) = self.packing {
            return Ok((text.len().min(room) / size).min(self.most) * size);
        }
        for _ in 1..self.most {
            match self.row_length(&text[length..]) {
                Some(row) if length + row <= room => length += row,
                _ => break,
            }
        }
        Ok(length)
    }

    /// The length of the first row or record, if it is whole.
    fn row_length(&self, text: &[u8]) -> Option<usize> {
        match self.packing {
            Packing::Records(size) => (size <= text.len()).then_some(size),
            Packing::Lines => memchr::memchr(b'\n', text).map(|end| end + 1),
            Packing::Delimited => {
                let mut is_quoted = false;
                let ends_row = |&at: &usize| {
                    is_quoted ^= text[at] == b'"';
                    text[at] == b'\n' && !is_quoted
                };
                memchr::memchr2_iter(b'\n', b'"', text).find(ends_row).map(|end| end + 1)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(mut packer: Packer, text: &str, step: usize) -> Vec<Bytes> {
        let mut messages = Vec::new();
        text.as_bytes().chunks(step).for_each(|bytes| packer.pack(bytes, |message| messages.push(message)).unwrap());
        messages
    }

    #[test]
    fn messages_hold_whole_rows_under_the_header_however_the_bytes_come() {
        for step in 1..30 {
            let messages = packed(Packer::new(Packing::Delimited, None, 99), "\"a\nb\"\n\"x\"\"\ny\"\nz\n", step);
            assert_eq!(messages, ["\"a\nb\"\n\"x\"\"\ny\"\n", "\"a\nb\"\nz\n"]);
        }
    }

    #[test]
    fn messages_keep_to_both_limits() {
        let rows = "1\n\"\n3\n4444\n5\n";
        assert_eq!(packed(Packer::new(Packing::Lines, Some(2), 6), rows, 99), ["1\n\"\n", "3\n", "4444\n", "5\n"]);
        assert_eq!(packed(Packer::new(Packing::Records(3), None, 8), "aaabbbcccd", 99), ["aaabbb", "ccc"]);
        assert_eq!(packed(Packer::new(Packing::Records(3), Some(1), 8), "aaabbb", 4), ["aaa", "bbb"]);
        let error = Packer::new(Packing::Delimited, None, 4).pack(b"a\nbb\n", drop).unwrap_err();
        assert!(error.to_string().contains("5 bytes"), "{error}");
    }
}
