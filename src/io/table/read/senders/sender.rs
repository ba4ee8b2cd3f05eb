//! One sender's text, and all that its lines have shown of how to read it.

use std::borrow::Cow;
use std::rc::Rc;
use std::time::{Duration, Instant};

use encoding_rs::{Encoding, UTF_8};
use serde::de::IgnoredAny;

use crate::Result;
use crate::io::net::{Protocol, Traffic};
use crate::io::piece::{Ending, Peer};
use crate::io::table::Format;
use crate::io::table::read::buffer::Buffer;
use crate::io::table::read::cell::Notation;
use crate::io::table::read::csv::Csv;
use crate::io::table::read::gather::{Gather, Gatherer, Stop};
use crate::io::table::read::header::{Expected, Header, Outcome, Search};
use crate::io::table::read::input::{UTF8_MARK, has_lines};
use crate::io::table::read::jsonl::Jsonl;
use crate::io::table::read::open::text_format;
use crate::io::table::read::records::Records;
use crate::io::table::read::{Bad, ChunkLimits, ReadOptions};
use crate::table::SenderId;

const NOT_TEXT: &str =
    "the sender's bytes are not lines of plain text: send them uncompressed and in UTF-8, or name their --input-format";
const CUT_OFF: &str =
    "the row has no line end, so it may have been cut off with its connection: end every row with one";

/// What all senders have in common.
pub struct Common {
    pub format: Option<Format>,
    pub reading: ReadOptions,
    pub expected: Rc<Expected>,
    /// The first header that any sender gave, which holds for those that give none.
    pub usual: Option<Header>,
    pub protocol: Protocol,
    /// Whether the one connection is the whole input, which then ends as a file does.
    pub once: bool,
}

enum Parser {
    /// Its format or its header is not known yet.
    Searching(Buffer, Search),
    Csv(Csv),
    Jsonl(Jsonl),
    /// It is not text, and is ignored.
    Refused,
}

pub struct Sender {
    pub id: SenderId,
    parser: Parser,
    /// `None` until its first bytes have come.
    encoding: Option<&'static Encoding>,
    /// Its decimal mark and its order of day and month.
    notation: Notation,
    /// Its lines that are counted among the run's.
    pub counted_lines: u64,
    pub heard_at: Instant,
    pub ending: Option<Ending>,
    /// What it sent that cannot be given to a parser.
    pub unread: Option<Bad>,
    /// Whether its last row was read though it had no line end.
    has_open_end: bool,
}

impl Sender {
    pub fn new(id: SenderId, peer: Peer, common: &Common) -> Self {
        Self {
            id,
            parser: Parser::Searching(Buffer::for_sender(format!("what {} sent", peer.address)), Search::new()),
            encoding: None,
            notation: common.reading.notation.clone(),
            counted_lines: 0,
            heard_at: Instant::now(),
            ending: None,
            unread: None,
            has_open_end: false,
        }
    }

    fn buffer(&mut self) -> Option<&mut Buffer> {
        match &mut self.parser {
            Parser::Searching(buffer, _) => Some(buffer),
            Parser::Csv(csv) => Some(&mut csv.buffer),
            Parser::Jsonl(jsonl) => Some(&mut jsonl.buffer),
            Parser::Refused => None,
        }
    }

    /// The lines that its parser has taken.
    pub fn lines(&self) -> u64 {
        match &self.parser {
            Parser::Csv(csv) => csv.lines,
            Parser::Jsonl(jsonl) => jsonl.place(),
            Parser::Searching(..) | Parser::Refused => 0,
        }
    }

    /// Counts a datagram that was cut, or a connection unless it has been counted.
    pub fn count_loss(&mut self, traffic: &Traffic) {
        if self.ending != Some(Ending::BrokenOff) {
            traffic.incomplete.add(1);
            self.ending = self.ending.and(Some(Ending::BrokenOff));
        }
    }

    pub fn has_sent_nothing(&self) -> bool {
        self.encoding.is_none()
    }

    pub fn is_refused(&self) -> bool {
        matches!(self.parser, Parser::Refused)
    }

    /// Whether it has lines that wait for a header or a closing quote.
    pub fn is_held_up(&mut self) -> bool {
        self.buffer().is_some_and(|buffer| !buffer.rest().is_empty())
    }

    /// Whether its rows would be misread under the usual header.
    pub fn has_own_columns(&self, common: &Common) -> bool {
        let is_usual = |header: &Header| common.usual.as_ref().is_none_or(|usual| usual.names == header.names);
        matches!(&self.parser, Parser::Csv(csv) if !is_usual(&csv.header))
    }

    pub fn notes(&self) -> Vec<String> {
        match &self.parser {
            Parser::Csv(csv) => {
                let name = &csv.buffer.name;
                let open_end =
                    || format!("the last row of {name} had no line end: if the sender failed, it may be cut");
                csv.notes().into_iter().chain(self.has_open_end.then(open_end)).collect()
            }
            Parser::Jsonl(jsonl) => jsonl.notes(),
            Parser::Searching(..) | Parser::Refused => Vec::new(),
        }
    }

    /// Takes whole lines, or at the ending what came after the last one.
    pub fn push(&mut self, bytes: &[u8], ending: Option<Ending>, common: &Common) {
        self.heard_at = Instant::now();
        self.ending = ending;
        if self.encoding.is_none() && !has_lines(bytes) {
            self.parser = Parser::Refused;
            self.unread = Some(unread(bytes.get(..16).unwrap_or(bytes).escape_ascii().to_string(), NOT_TEXT));
        }
        let declared = common.reading.encoding.filter(|_| !bytes.starts_with(UTF8_MARK));
        let is_first = self.encoding.is_none();
        let encoding = *self.encoding.get_or_insert(declared.unwrap_or(UTF_8));
        let text = decoded(bytes.strip_prefix(UTF8_MARK).filter(|_| is_first).unwrap_or(bytes), encoding);
        let is_json = match &self.parser {
            Parser::Searching(..) => common.format.unwrap_or(text_format(&text)) == Format::Jsonl,
            parser => matches!(parser, Parser::Jsonl(_)),
        };
        let Some(buffer) = self.buffer() else { return };
        // A sender that dies closes its connection just as one that is done, and only JSON shows where a row ends.
        if ending.is_none() || text.trim_ascii().is_empty() || (is_json && is_whole_json(&text)) {
            buffer.push(&text);
        } else if common.once && ending == Some(Ending::Closed) {
            buffer.push(&text);
            self.has_open_end = true;
        } else {
            self.unread = Some(unread(String::from_utf8_lossy(&text).into(), CUT_OFF));
        }
    }

    /// Gathers the rows that have arrived.
    pub fn gather(
        &mut self,
        gatherer: &mut Gatherer,
        limits: ChunkLimits,
        common: &mut Common,
        is_caught_up: bool,
    ) -> Result<Stop> {
        let has_ended = self.ending.is_some();
        if let Parser::Searching(buffer, _) = &mut self.parser {
            buffer.has_ended = has_ended;
            buffer.is_caught_up = is_caught_up;
            self.parser = choose_parser(std::mem::replace(&mut self.parser, Parser::Refused), common)?;
        }
        if let Some(buffer) = self.buffer() {
            // No row goes on in the next datagram.
            buffer.has_ended = has_ended || common.protocol == Protocol::Udp;
            buffer.is_caught_up = is_caught_up;
        }
        let limits = ChunkLimits { linger: Duration::ZERO, ..limits };
        std::mem::swap(&mut self.notation, &mut gatherer.notation);
        let stop = match &mut self.parser {
            Parser::Csv(csv) => csv.gather(gatherer, limits),
            Parser::Jsonl(jsonl) => jsonl.gather(gatherer, limits),
            Parser::Searching(..) | Parser::Refused => Ok(Stop::Paused),
        };
        std::mem::swap(&mut self.notation, &mut gatherer.notation);
        gatherer.precedent.decimal = gatherer.precedent.decimal.or(self.notation.decimal);
        gatherer.precedent.dates = gatherer.precedent.dates.or(self.notation.dates);
        stop
    }
}

/// Goes on with a search, and gives the parser if what has arrived is enough to choose it.
fn choose_parser(parser: Parser, common: &mut Common) -> Result<Parser> {
    let Parser::Searching(mut buffer, mut search) = parser else { return Ok(parser) };
    if common.format.unwrap_or(text_format(buffer.rest())) == Format::Jsonl {
        return Ok(Parser::Jsonl(Jsonl::open(buffer, &common.reading, None)));
    }
    let expected = common.expected.clone();
    Ok(match search.look(&expected, &mut buffer, common.usual.as_ref())? {
        Outcome::Waiting => Parser::Searching(buffer, search),
        Outcome::Missing(cause) => Parser::Csv(Csv::without_header(buffer, expected, cause)),
        Outcome::Found(header, preamble) => {
            let csv = Csv::under(buffer, expected, header, preamble);
            if common.usual.is_none() && csv.has_every_field() {
                common.usual = Some(csv.header.clone());
            }
            Parser::Csv(csv)
        }
    })
}

fn is_whole_json(line: &[u8]) -> bool {
    line.trim_ascii_end().ends_with(b"}")
        && !serde_json::from_slice::<IgnoredAny>(line).is_err_and(|cause| cause.is_eof())
}

/// Its place is given when the rows before it have been read.
fn unread(row: String, reason: &str) -> Bad {
    Bad { place: 0, column: None, value: None, reason: reason.into(), row }
}

/// Whole lines as UTF-8. One that is not valid in its encoding gets bytes that make it a bad row.
fn decoded<'a>(lines: &'a [u8], encoding: &'static Encoding) -> Cow<'a, [u8]> {
    if encoding == UTF_8 {
        return lines.into();
    }
    let mut text = Vec::new();
    for line in lines.split_inclusive(|&byte| byte == b'\n' || byte == b'\r') {
        match encoding.decode_without_bom_handling_and_without_replacement(line) {
            Some(line) => text.extend(line.bytes()),
            None => text.extend(line.iter().map(|&byte| if byte.is_ascii() { byte } else { 0xff })),
        }
    }
    text.into()
}
