//! Text from a listener. Each sender has a parser of its own, so that nothing one sends can spoil another's rows.
//!
//! The listener labels each piece with its sender. One thread hands the pieces to their parsers in the order of
//! arrival, so a chunk is a series of runs of rows, each from one sender.

mod journal;
mod sender;

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Instant;

use super::buffer::LONGEST_WAIT;
use super::gather::{Gatherer, Stop};
use super::header::Expected;
use super::split::UNCLOSED;
use super::{Bad, ChunkLimits, ReadOptions, Reader, RowSource};
use crate::Result;
use crate::error::ensure;
use crate::io::failed;
use crate::io::limits::live_input::{MAX_DATAGRAM_SENDERS, MAX_SENDER_NOTES};
use crate::io::net::{Framing, Listener, Protocol, Traffic};
use crate::io::piece::{Ending, Label, Peer, Piece};
use crate::io::table::Format;
use crate::table::Arrivals;
use journal::Journal;
use sender::{Common, Sender};

impl Reader {
    /// Waits for the first line to a listener, so that a run to which nothing is sent leaves its outputs as they were.
    pub fn await_first_line(&mut self) -> Result<()> {
        if let RowSource::Senders(senders) = &mut self.source { senders.await_first_line() } else { Ok(()) }
    }

    /// Whether rows can come from several senders.
    pub fn has_senders(&self) -> bool {
        matches!(&self.source, RowSource::Senders(senders) if !senders.common.once)
    }

    /// What the senders to a listener did while the last chunk was read. It must be taken after each one.
    pub fn take_arrivals(&mut self) -> Option<Arrivals> {
        if let RowSource::Senders(senders) = &mut self.source { Some(senders.journal.take()) } else { None }
    }
}

pub struct Senders {
    pub name: String,
    traffic: Arc<Traffic>,
    pieces: Receiver<Piece>,
    /// How the listener ended, once it has.
    ending: Option<Result<()>>,
    common: Common,
    senders: BTreeMap<Peer, Sender>,
    /// The senders that may have rows to give. No further piece is taken until they have given them.
    ready: VecDeque<Peer>,
    /// When those that are held up were last given the chance to time out.
    woken_at: Instant,
    /// The lines of all senders, which rows are placed by.
    lines: u64,
    /// The notes of the senders that have gone, and how many more there were.
    notes: Vec<String>,
    further_notes: usize,
    journal: Journal,
}

impl Senders {
    pub fn open(listener: &Listener, format: Option<Format>, reading: &ReadOptions) -> Result<Self> {
        let expected = Rc::new(Expected::new(format.unwrap_or(Format::Csv), reading));
        Ok(Self {
            name: listener.name.clone(),
            traffic: listener.traffic.clone(),
            pieces: listener.start(Framing::Lines)?,
            ending: None,
            common: Common {
                format,
                reading: reading.clone(),
                expected,
                usual: None,
                protocol: listener.protocol,
                once: listener.once,
            },
            senders: BTreeMap::new(),
            ready: VecDeque::new(),
            woken_at: Instant::now(),
            lines: 0,
            notes: Vec::new(),
            further_notes: 0,
            journal: Journal::new(Instant::now()),
        })
    }

    fn await_first_line(&mut self) -> Result<()> {
        while self.ready.is_empty() && self.ending.is_none() {
            self.wait(None);
        }
        self.ending.clone().transpose()?;
        ensure!(!self.ready.is_empty(), Io, "{} is empty: nothing was sent to it", self.name);
        Ok(())
    }

    /// Where none was named, each sender has its own.
    pub fn format(&self) -> Format {
        self.common.format.unwrap_or(Format::Csv)
    }

    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.notes.clone();
        notes.extend(self.senders.values().flat_map(Sender::notes));
        let further = self.further_notes + notes.len().saturating_sub(MAX_SENDER_NOTES);
        notes.truncate(MAX_SENDER_NOTES);
        notes.extend((further > 0).then(|| format!("further notes on what was sent are left out: {further}")));
        notes
    }

    pub fn gather(&mut self, gatherer: &mut Gatherer, limits: ChunkLimits) -> Result<Stop> {
        let first_deadline = gatherer.patience.map(|patience| Instant::now() + patience);
        let mut deadline = None;
        let mut is_caught_up = false;
        loop {
            while let Some(&peer) = self.ready.front() {
                if self.gather_from(peer, gatherer, limits, is_caught_up)? {
                    self.ready.pop_front();
                }
                if gatherer.is_full(limits) {
                    return Ok(Stop::Paused);
                }
            }
            if let Some(ending) = &self.ending {
                return ending.clone().map(|()| Stop::End);
            }
            if gatherer.rows > 0 || !gatherer.bad.is_empty() {
                deadline.get_or_insert_with(|| Instant::now() + limits.linger);
            }
            // Pieces without rows may keep coming, and time must pass all the same.
            if deadline.is_none() && self.journal.has_caught_up() {
                return Ok(Stop::Paused);
            }
            is_caught_up = false;
            if let Ok(piece) = self.pieces.try_recv() {
                self.take(piece);
                continue;
            }
            self.journal.find_nothing_waiting(Instant::now());
            if self.woken_at.elapsed() >= LONGEST_WAIT {
                is_caught_up = true;
                self.wake_held_up();
            } else if !self.wait(deadline.or(first_deadline))
                && deadline.is_none_or(|deadline| Instant::now() >= deadline)
            {
                return Ok(Stop::Paused);
            }
        }
    }

    fn wake_held_up(&mut self) {
        self.woken_at = Instant::now();
        self.ready.extend(self.senders.iter_mut().filter_map(|(peer, sender)| sender.is_held_up().then_some(*peer)));
    }

    /// Returns whether a piece came.
    fn wait(&mut self, deadline: Option<Instant>) -> bool {
        let left = deadline.map_or(LONGEST_WAIT, |deadline| deadline.saturating_duration_since(Instant::now()));
        match self.pieces.recv_timeout(left.min(LONGEST_WAIT)) {
            Ok(piece) => self.take(piece),
            Err(RecvTimeoutError::Timeout) => return false,
            Err(RecvTimeoutError::Disconnected) => self.take(Piece::Failed(io::Error::other("reading has stopped"))),
        }
        true
    }

    fn take(&mut self, piece: Piece) {
        match piece {
            Piece::Bytes { bytes, label, .. } => {
                self.push(bytes.get_ref(), label.expect("a listener labels its pieces"))
            }
            Piece::End => self.end(Ok(())),
            Piece::Failed(cause) => self.end(Err(failed("read", &self.name, cause))),
        }
    }

    fn push(&mut self, bytes: &[u8], Label { peer, ending }: Label) {
        self.journal.read(bytes.len(), Instant::now);
        let is_known = self.senders.contains_key(&peer);
        // A connection's first piece is empty, and says that it has been accepted.
        let is_accepted = self.common.protocol == Protocol::Tcp && ending.is_none();
        if bytes.is_empty() && !is_known && !is_accepted {
            return;
        }
        if !is_known && self.senders.len() >= MAX_DATAGRAM_SENDERS {
            self.end_quiet_senders();
        }
        let new = || Sender::new(self.journal.join(peer.address.to_string()), peer, &self.common);
        let sender = self.senders.entry(peer).or_insert_with(new);
        if bytes.is_empty() && ending.is_none() {
            return;
        }
        if bytes.is_empty() && sender.has_sent_nothing() {
            self.journal.leave_without_rows(sender.id);
            self.senders.remove(&peer);
            return;
        }
        sender.push(bytes, ending, &self.common);
        self.ready.push_back(peer);
    }

    fn end(&mut self, ending: Result<()>) {
        self.ending = Some(ending);
        self.senders.retain(|_, sender| !sender.has_sent_nothing());
        for (peer, sender) in &mut self.senders {
            sender.ending.get_or_insert(Ending::Closed);
            self.ready.push_back(*peer);
        }
    }

    /// Makes room for further senders of datagrams. Those go first that can begin anew under the usual header.
    fn end_quiet_senders(&mut self) {
        let mut senders: Vec<_> = self.senders.iter_mut().collect();
        senders.sort_by_key(|(_, sender)| (sender.has_own_columns(&self.common), sender.heard_at));
        let mut forgets_a_header = false;
        for (peer, sender) in senders.into_iter().take(MAX_DATAGRAM_SENDERS / 8) {
            forgets_a_header |= sender.has_own_columns(&self.common);
            sender.ending = Some(Ending::Closed);
            self.ready.push_back(*peer);
        }
        let note = format!(
            "of {MAX_DATAGRAM_SENDERS} senders, most had headers of their own, and the quietest were forgotten: put the \
             header in each datagram, or use tcp://"
        );
        if forgets_a_header && !self.notes.contains(&note) {
            self.notes.insert(0, note);
        }
    }

    /// Returns whether the sender has given all that it can for now.
    fn gather_from(
        &mut self,
        peer: Peer,
        gatherer: &mut Gatherer,
        limits: ChunkLimits,
        is_caught_up: bool,
    ) -> Result<bool> {
        let sender = self.senders.get_mut(&peer).expect("a sender that is ready has not gone");
        let is_udp = self.common.protocol == Protocol::Udp;
        let first_place = gatherer.places.len();
        let first_bad = gatherer.bad.len();
        let first_row = gatherer.rows;
        let stop = sender.gather(gatherer, limits, &mut self.common, is_caught_up);
        self.journal.add_rows(sender.id, first_row..gatherer.rows);
        let stop = stop?;
        let is_done = !gatherer.is_full(limits) && !matches!(stop, Stop::Ambiguous(_));
        if let Stop::Ambiguous(bad) = stop {
            gatherer.bad.push(bad);
        }

        // Places are the sender's own lines so far.
        let lines_of_others = self.lines - sender.counted_lines;
        sender.counted_lines = sender.lines();
        self.lines = lines_of_others + sender.counted_lines;
        gatherer.places[first_place..].iter_mut().for_each(|(_, place)| *place += lines_of_others);
        let may_be_cut = is_udp || (sender.ending.is_some() && !self.common.once);
        for bad in gatherer.bad.split_off(first_bad) {
            // A datagram or a connection that ends within quotes is a loss of the network, like any other cut.
            let is_cut = may_be_cut && bad.reason.ends_with(UNCLOSED);
            if is_cut {
                sender.count_loss(&self.traffic);
            }
            if !(is_cut && limits.stops_at_bad_row) {
                gatherer.bad.push(traced(bad, peer, lines_of_others));
            }
        }
        if !is_done {
            return Ok(false);
        }

        // What was cut off is a loss of the network, which is counted and does not end the run.
        if let Some(bad) = sender.unread.take() {
            sender.count_loss(&self.traffic);
            self.lines += 1;
            if sender.is_refused() || !limits.stops_at_bad_row {
                gatherer.bad.push(traced(Bad { place: sender.counted_lines + 1, ..bad }, peer, lines_of_others));
            }
        }
        if sender.ending.is_some() || (is_udp && sender.is_refused()) {
            self.notes.extend(sender.notes());
            self.further_notes += self.notes.len().saturating_sub(MAX_SENDER_NOTES);
            self.notes.truncate(MAX_SENDER_NOTES);
            self.journal.leave(sender.id);
            self.senders.remove(&peer);
        }
        Ok(true)
    }
}

/// Says whose a bad row is, and places it among the lines of all senders.
fn traced(bad: Bad, peer: Peer, lines_of_others: u64) -> Bad {
    let reason = format!("{} (line {} from {})", bad.reason, bad.place, peer.address);
    Bad { place: bad.place + lines_of_others, reason, ..bad }
}
