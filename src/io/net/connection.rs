//! Output to a TCP connection. A receiver that falls behind makes the run wait.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::channel;
use std::time::Instant;

use crate::io::interrupt::Patience;
use crate::io::limits::brokers::ANSWER_TIMEOUT;
use crate::io::limits::live_input::{INTERRUPT_GRACE, INTERRUPT_POLL};

pub struct Connection {
    stream: TcpStream,
    /// Whether Ctrl-C has ended a wait, after which no other begins.
    is_given_up: bool,
}

fn is_timeout(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut | io::ErrorKind::Interrupted)
}

/// Unlike the reader of a pipe, a receiver that goes away has lost results, so this must not pass for a broken pipe.
fn broken(cause: io::Error) -> io::Error {
    io::Error::other(format!("the receiver went away before the results' end ({cause})"))
}

impl Connection {
    pub fn open(address: String) -> io::Result<Self> {
        // Neither looking up a name nor connecting can be interrupted.
        let (sender, outcome) = channel();
        let connect = move || drop(sender.send(TcpStream::connect(address)));
        std::thread::Builder::new().name("ringmill-connect".into()).spawn(connect)?;
        let start = Instant::now();
        let mut patience = Patience::default();
        let stream = loop {
            match outcome.recv_timeout(INTERRUPT_POLL) {
                Ok(connected) => break connected,
                Err(_) if patience.has_run_out() => return Err(io::Error::other("interrupted")),
                Err(_) if start.elapsed() > ANSWER_TIMEOUT => break Err(io::ErrorKind::TimedOut.into()),
                Err(_) => {}
            }
        };
        let stream = stream.map_err(|cause| io::Error::other(format!("{cause}. Start the receiver first")))?;
        // The writers gather results themselves.
        stream.set_nodelay(true)?;
        stream.set_write_timeout(Some(INTERRUPT_POLL))?;
        stream.set_read_timeout(Some(INTERRUPT_POLL))?;
        Ok(Self { stream, is_given_up: false })
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut patience = Patience::default();
        while !self.is_given_up {
            match self.stream.write(bytes) {
                Err(cause) if is_timeout(&cause) => self.is_given_up = patience.has_run_out(),
                outcome => return outcome.map_err(broken),
            }
        }
        Err(io::Error::other("interrupted while the receiver was taking no more, so it lacks the last results"))
    }

    /// Ends the stream. Closing a socket with unread input would discard what it has yet to send, so this reads
    /// whatever the receiver says, until that closes too or has had time to.
    pub fn close(&mut self) -> io::Result<()> {
        self.stream.shutdown(Shutdown::Write).map_err(broken)?;
        let start = Instant::now();
        while start.elapsed() < INTERRUPT_GRACE {
            match self.stream.read(&mut [0; 4096]) {
                Ok(0) => break,
                Err(cause) if !is_timeout(&cause) => return Err(broken(cause)),
                _ => {}
            }
        }
        self.stream.take_error()?.map_or(Ok(()), |cause| Err(broken(cause)))
    }
}
