//! Rows of text in a broker's messages. No row goes on in the next message, so a bad one spoils no other.

use std::rc::Rc;
use std::time::Instant;

use encoding_rs::UTF_8;

use super::ReadOptions;
use super::buffer::{Buffer, LONGEST_WAIT};
use super::cell::Cell;
use super::csv::Csv;
use super::gather::Gather;
use super::header::{Expected, Outcome, Search};
use super::input::UTF8_MARK;
use super::jsonl::Jsonl;
use super::records::{Records, Step, bad_bookmark};
use crate::Result;
use crate::error::ensure;
use crate::io::broker::{Arrival, Subscription};
use crate::io::failed;
use crate::io::table::Format;
use crate::table::Type;

pub struct Messages {
    subscription: Subscription,
    /// With none named, each message shows whether it is JSON.
    format: Option<Format>,
    reading: ReadOptions,
    expected: Rc<Expected>,
    jsonl: Jsonl,
    /// From the first message that is not JSON. A header holds until another comes.
    csv: Option<Csv>,
    /// Whether the current message went to the first of those.
    is_json: bool,
    sequence: u64,
}

fn buffer_for(subscription: &Subscription) -> Buffer {
    let mut buffer = Buffer::for_sender(subscription.broker.name().into());
    buffer.has_ended = true;
    buffer
}

impl Messages {
    pub fn new(subscription: &Subscription, format: Option<Format>, reading: &ReadOptions) -> Result<Self> {
        ensure!(
            format.is_none_or(Format::is_text),
            Options,
            "each message must stand alone: give --input-format with jsonl, csv or tsv, or leave it out"
        );
        Ok(Self {
            subscription: subscription.clone(),
            format,
            reading: reading.clone(),
            expected: Rc::new(Expected::new(format.unwrap_or(Format::Csv), reading)),
            jsonl: Jsonl::open(buffer_for(subscription), reading, None),
            csv: None,
            is_json: true,
            sequence: 0,
        })
    }

    fn buffer(&mut self) -> &mut Buffer {
        match &mut self.csv {
            Some(csv) if !self.is_json => &mut csv.buffer,
            _ => &mut self.jsonl.buffer,
        }
    }

    /// Gives a message to its parser, or only its last bytes if an earlier run has read the others.
    #[inline]
    fn begin(&mut self, message: &[u8], left: Option<usize>) -> Result<()> {
        let encoding = self.reading.encoding.filter(|&encoding| encoding != UTF_8 && !message.starts_with(UTF8_MARK));
        // What cannot be decoded is not UTF-8 either, as a rule, and so makes a bad row.
        let decoded =
            encoding.and_then(|encoding| encoding.decode_without_bom_handling_and_without_replacement(message));
        let text = decoded.as_ref().map_or(message, |text| text.as_bytes());
        let text = text.strip_prefix(UTF8_MARK).unwrap_or(text);
        let first = text.trim_ascii_start().first();
        self.is_json = first.is_none() || self.format.map_or(first == Some(&b'{'), |format| format == Format::Jsonl);
        let text = &text[text.len() - left.unwrap_or(text.len()).min(text.len())..];
        if !self.is_json && self.csv.as_ref().is_none_or(|csv| !csv.has_every_field()) {
            return self.begin_csv(text);
        }
        self.buffer().push(text);
        Ok(())
    }

    /// Until a message has a header, its lines are bad rows.
    #[cold]
    fn begin_csv(&mut self, text: &[u8]) -> Result<()> {
        let mut buffer = buffer_for(&self.subscription);
        buffer.push(text);
        let expected = self.expected.clone();
        self.csv = Some(match Search::new().look(&expected, &mut buffer, None)? {
            Outcome::Found(header, preamble) => Csv::under(buffer, expected, header, preamble),
            Outcome::Missing(cause) => Csv::without_header(buffer, expected, cause),
            Outcome::Waiting => unreachable!("a search of text that has ended has nothing to wait for"),
        });
        Ok(())
    }
}

/// Calls a method of the current message's parser.
macro_rules! current {
    ($self:ident, $csv:expr, $($call:tt)+) => {
        match $csv {
            Some(csv) if !$self.is_json => csv.$($call)+,
            _ => $self.jsonl.$($call)+,
        }
    };
}

impl Gather for Messages {}

impl Records for Messages {
    fn columns(&self) -> Vec<(String, Option<Type>)> {
        self.jsonl.columns()
    }

    #[inline]
    fn advance(&mut self, deadline: Option<Instant>) -> Result<Step> {
        loop {
            match current!(self, &mut self.csv, advance(None))? {
                Step::End => {}
                step => return Ok(step),
            }
            let subscription = self.subscription.shared();
            let mut cursor = subscription.borrow_mut();
            let wait =
                || deadline.map_or(LONGEST_WAIT, |end| end.saturating_duration_since(Instant::now()).min(LONGEST_WAIT));
            match cursor.advance(wait).map_err(|cause| failed("read", self.subscription.broker.name(), cause))? {
                Arrival::Message { left } => self.begin(cursor.message(), left)?,
                Arrival::Silence => return Ok(Step::Waited),
                Arrival::End => return Ok(Step::End),
            }
            self.sequence = cursor.sequence;
        }
    }

    #[inline]
    fn cell(&self, field: usize) -> Cell<'_> {
        current!(self, &self.csv, cell(field))
    }

    fn take_as_header(&mut self) -> bool {
        current!(self, &mut self.csv, take_as_header())
    }

    /// The message's sequence number.
    fn place(&self) -> u64 {
        self.sequence
    }

    fn size(&self) -> usize {
        current!(self, &self.csv, size())
    }

    fn text(&self) -> Option<String> {
        current!(self, &self.csv, text())
    }

    fn presumes_point(&self) -> bool {
        current!(self, &self.csv, presumes_point())
    }

    fn notes(&self) -> Vec<String> {
        let of_csv = self.csv.iter().flat_map(Csv::notes_but_repeats);
        self.jsonl.notes().into_iter().chain(of_csv).collect()
    }

    fn is_replayed(&self) -> bool {
        true
    }

    /// The header in force. The place in the stream is the subscription's, which this brings up to date.
    fn bookmark(&mut self) -> Result<Vec<u64>> {
        let left = self.buffer().rest().len();
        self.subscription.cursor().keep(left);
        let header = self.csv.iter().filter_map(|csv| csv.header.text.as_ref()).flatten();
        Ok(header.map(|&byte| u64::from(byte)).collect())
    }

    fn go_to(&mut self, bookmark: &[u64]) -> Result<()> {
        let header: Vec<u8> =
            bookmark.iter().map(|&byte| byte.try_into()).collect::<Result<_, _>>().map_err(|_| bad_bookmark())?;
        if !header.is_empty() {
            self.begin_csv(&header)?;
            // If the header lacks a field, it is still there.
            let buffer = &mut self.csv.as_mut().expect("it has just begun").buffer;
            buffer.take(buffer.rest().len());
        }
        Ok(())
    }
}
