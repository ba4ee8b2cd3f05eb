//! Where input comes from. Whatever may stay silent is read on a thread, so that Ctrl-C can end the wait.

use std::cell::{RefCell, RefMut};
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use super::broker::Subscription;
use super::interrupt::{is_interrupted, is_past_grace};
use super::net::{Framing, Listener};
use super::piece::Piece;
use super::{Listing, failed};
use crate::Result;
use crate::error::error;
use crate::io::limits::live_input::{INTERRUPT_POLL, PIECE_BYTES, PIECES_AHEAD};

#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// `None` is standard input.
    Path(Option<&'a Path>),
    /// A folder or a glob that has been listed already.
    Listed(&'a Listing),
    Pipe(&'a Pipe),
    Listener(&'a Listener),
    Broker(&'a Subscription),
}

pub enum ByteSource {
    /// A regular file, and its size.
    File(File, u64),
    Live(Feed),
    /// Messages of records of this many bytes.
    Broker(Subscription, usize),
}

impl ByteSource {
    pub fn file_bytes(&self) -> Option<u64> {
        if let Self::File(_, bytes) = self { Some(*bytes) } else { None }
    }

    /// A pipe or a listener cannot seek, so for those only an offset of 0 succeeds.
    pub fn seek_to(&mut self, offset: u64) -> io::Result<()> {
        match self {
            Self::File(file, _) => file.seek(SeekFrom::Start(offset)).map(drop),
            _ if offset == 0 => Ok(()),
            _ => Err(io::ErrorKind::NotSeekable.into()),
        }
    }

    /// Waits for this long at most, and returns whether a read would still have to wait.
    pub fn is_silent(&mut self, wait: Duration) -> bool {
        match self {
            Self::File(..) => false,
            Self::Live(feed) => feed.is_silent(wait),
            // The read meets any error again.
            Self::Broker(subscription, size) => subscription.cursor().is_silent(*size, wait).unwrap_or(false),
        }
    }
}

impl Read for ByteSource {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::File(file, _) => file.read(room),
            Self::Live(feed) => feed.read(room),
            Self::Broker(subscription, size) => subscription.cursor().read(*size, room),
        }
    }
}

impl<'a> Origin<'a> {
    pub fn path(self) -> Option<&'a Path> {
        match self {
            Self::Path(path) => path,
            Self::Listed(listing) => Some(&listing.path),
            Self::Pipe(pipe) => pipe.path.as_deref(),
            Self::Listener(_) | Self::Broker(_) => None,
        }
    }

    pub fn name(self) -> String {
        match self {
            Self::Path(_) | Self::Listed(_) | Self::Pipe(_) => {
                self.path().map_or("standard input".into(), |path| path.display().to_string())
            }
            Self::Listener(listener) => listener.name.clone(),
            Self::Broker(subscription) => subscription.broker.name().into(),
        }
    }

    /// `framing` tells a listener where senders' bytes may be cut.
    pub fn open(self, framing: Framing) -> Result<ByteSource> {
        let open = |path: &Path| {
            let about = path.metadata()?;
            let path = path.to_owned();
            if about.is_file() {
                return Ok(ByteSource::File(File::open(path)?, about.len()));
            }
            // Opening a named pipe waits for its writer.
            Feed::of_pipe(|| File::open(path)).map(ByteSource::Live)
        };
        let opened = match self {
            Self::Listener(listener) => return Ok(ByteSource::Live(Feed::of_listener(listener.start(framing)?))),
            Self::Broker(subscription) => {
                let Framing::Records(size) = framing else {
                    return Err(error!(Options, "each message must stand alone: give --input-format with raw samples"));
                };
                return Ok(ByteSource::Broker(subscription.clone(), size));
            }
            Self::Path(None) => Feed::of_pipe(|| Ok(io::stdin())).map(ByteSource::Live),
            Self::Path(Some(path)) => open(path),
            Self::Listed(listing) => open(&listing.path),
            Self::Pipe(pipe) => Ok(ByteSource::Live(pipe.feed.take().expect("a pipe is opened once"))),
        };
        opened.map_err(|cause| failed("open", self.name(), cause))
    }
}

/// A pipe that is being read before anything parses it. So its writer can go on to open another pipe, and its first
/// bytes can be looked at.
pub struct Pipe {
    /// `None` is standard input.
    path: Option<PathBuf>,
    /// Until it is opened as an [`Origin`].
    feed: RefCell<Option<Feed>>,
}

impl Pipe {
    /// `None` for a regular file.
    pub fn start(path: Option<&Path>) -> Result<Option<Self>> {
        let ByteSource::Live(feed) = Origin::Path(path).open(Framing::Whole)? else { return Ok(None) };
        Ok(Some(Self { path: path.map(Path::to_owned), feed: Some(feed).into() }))
    }

    fn feed(&self) -> RefMut<'_, Feed> {
        RefMut::map(self.feed.borrow_mut(), |feed| feed.as_mut().expect("a pipe is looked at before it is opened"))
    }

    /// Waits for this long at most, and returns whether a read would still have to wait.
    pub fn is_silent(&self, wait: Duration) -> bool {
        self.feed().is_silent(wait)
    }

    /// Adds what has arrived to `head`, and returns false at the end.
    pub fn read_ahead(&self, head: &mut Vec<u8>) -> Result<bool> {
        let mut room = vec![0; PIECE_BYTES];
        let bytes = self.feed().read(&mut room).map_err(|cause| failed("read", Origin::Pipe(self).name(), cause))?;
        head.extend_from_slice(&room[..bytes]);
        Ok(bytes > 0)
    }

    /// Gives back all that was read ahead.
    pub fn put_back(&self, head: Vec<u8>) {
        self.feed().put_back = head.into();
    }
}

/// Reads the bytes that a thread has received. After Ctrl-C it still gives those that have arrived. Then a listener's
/// input ends, while a pipe's gives an error.
pub struct Feed {
    pieces: Receiver<Piece>,
    /// Bytes that come before `current`.
    put_back: VecDeque<u8>,
    current: Piece,
    is_pipe: bool,
}

impl Feed {
    fn of_listener(pieces: Receiver<Piece>) -> Self {
        Self { pieces, put_back: VecDeque::new(), current: Piece::new(Vec::new()), is_pipe: false }
    }

    fn of_pipe<R: Read>(open: impl FnOnce() -> io::Result<R> + Send + 'static) -> io::Result<Self> {
        let (sender, pieces) = sync_channel(PIECES_AHEAD);
        let ending = sender.clone();
        let pass_on = move || {
            let mut pipe = open()?;
            let mut room = vec![0; PIECE_BYTES];
            while !is_past_grace() {
                match pipe.read(&mut room) {
                    Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                    Err(cause) => return Err(cause),
                    Ok(bytes) if bytes > 0 && sender.send(Piece::new(room[..bytes].to_vec())).is_ok() => {}
                    Ok(_) => break,
                }
            }
            Ok(Piece::End)
        };
        let thread = std::thread::Builder::new().name("ringmill-input".into());
        thread.spawn(move || drop(ending.send(pass_on().unwrap_or_else(Piece::Failed))))?;
        Ok(Self { is_pipe: true, ..Self::of_listener(pieces) })
    }

    fn is_silent(&mut self, wait: Duration) -> bool {
        if !self.put_back.is_empty() {
            return false;
        }
        while matches!(&self.current, Piece::Bytes { bytes, .. } if bytes.position() == bytes.get_ref().len() as u64) {
            match self.pieces.recv_timeout(wait) {
                Ok(piece) => self.current = piece,
                // After Ctrl-C, a read knows how long to wait.
                Err(cause) => return cause == RecvTimeoutError::Timeout && !is_interrupted(),
            }
        }
        false
    }

    fn wait(&self) -> Piece {
        loop {
            let is_last_look = self.is_pipe && is_past_grace();
            match self.pieces.recv_timeout(INTERRUPT_POLL) {
                Ok(piece) => return piece,
                Err(RecvTimeoutError::Timeout) if is_last_look => return Piece::End,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Piece::Failed(io::Error::other("reading has stopped")),
            }
        }
    }
}

impl Read for Feed {
    /// Waits for the first byte only, and then gives all that has arrived.
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        if !self.put_back.is_empty() {
            return self.put_back.read(room);
        }
        let mut filled = 0;
        loop {
            match &mut self.current {
                Piece::Bytes { bytes, .. } => filled += bytes.read(&mut room[filled..])?,
                _ if filled > 0 => return Ok(filled),
                Piece::Failed(cause) => return Err(io::Error::new(cause.kind(), cause.to_string())),
                // Ctrl-C also ends the pipe's writer, perhaps in mid-row, which must not pass for the input's end.
                Piece::End if self.is_pipe && is_interrupted() => return Err(io::Error::other("interrupted")),
                Piece::End => return Ok(0),
            }
            let next = match filled {
                _ if filled == room.len() => None,
                0 => Some(self.wait()),
                _ => self.pieces.try_recv().ok(),
            };
            let Some(next) = next else { return Ok(filled) };
            self.current = next;
        }
    }
}
