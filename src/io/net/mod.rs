//! Sockets. Listeners hand on whole records, through a bounded buffer, and count what they lose.

mod address;
mod connection;
mod framing;
mod tcp;
mod traffic;
mod udp;

pub use address::{Protocol, cannot_listen, resolve};
pub use connection::Connection;
pub use framing::Framing;
pub use traffic::Traffic;

use std::cell::Cell;
use std::io;
use std::net::{TcpListener, UdpSocket};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use tokio::sync::Semaphore;

use super::failed;
use super::interrupt::{is_interrupted, is_past_grace};
use super::piece::{Ending, Label, Peer, Piece};
use crate::Result;
use crate::error::ensure;
use crate::io::limits::live_input::{INTERRUPT_POLL, LISTENER_BYTES, PIECE_OVERHEAD_BYTES};

enum Socket {
    Udp(UdpSocket),
    Tcp(TcpListener),
}

pub struct Listener {
    /// Its address, with the port that it got.
    pub name: String,
    pub protocol: Protocol,
    pub traffic: Arc<Traffic>,
    /// Whether the input ends with the first connection.
    pub once: bool,
    socket: Cell<Option<Socket>>,
}

impl Listener {
    pub fn bind(protocol: Protocol, address: &str, once: bool, warn: fn(&str)) -> Result<Self> {
        let address = resolve(address)?;
        let bound = match protocol {
            Protocol::Udp => udp::bind(address).and_then(|socket| Ok((socket.local_addr()?, Socket::Udp(socket)))),
            Protocol::Broker => unreachable!("a broker is connected to"),
            Protocol::Tcp => {
                TcpListener::bind(address).and_then(|socket| Ok((socket.local_addr()?, Socket::Tcp(socket))))
            }
        };
        let (address, socket) = bound.map_err(|cause| cannot_listen(address, cause))?;
        let traffic = Arc::new(Traffic::new(protocol == Protocol::Udp, warn));
        Ok(Self {
            name: format!("{}://{address}", protocol.name()),
            protocol,
            traffic,
            once,
            socket: Some(socket).into(),
        })
    }

    /// Starts to receive. The pieces end after Ctrl-C, with the last that was received.
    pub(super) fn start(&self, framing: Framing) -> Result<Receiver<Piece>> {
        ensure!(
            framing != Framing::Whole || self.protocol == Protocol::Tcp,
            Options,
            "a datagram may be lost, so each must stand alone: give --input-format with raw samples, csv, tsv or jsonl, \
             or use tcp://"
        );
        let socket = self.socket.take().expect("a listener is read once");
        let (pieces, received) = channel();
        let once = self.once || framing == Framing::Whole;
        let room = Arc::new(Semaphore::new(LISTENER_BYTES));
        let queue = PieceQueue { pieces, room, framing, traffic: self.traffic.clone() };
        let listen = async move {
            let outcome = match socket {
                Socket::Udp(socket) => udp::receive(socket, &queue).await,
                Socket::Tcp(socket) => tcp::serve(socket, &queue, once).await,
            };
            let _ = queue.pieces.send(outcome.map_or_else(Piece::Failed, |()| Piece::End));
        };
        spawn("ringmill-listener", listen).map_err(|cause| failed("listen on", &self.name, cause))?;
        Ok(received)
    }
}

/// Runs a task on a thread and a runtime of its own.
pub fn spawn(name: &str, task: impl Future<Output = ()> + Send + 'static) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    std::thread::Builder::new().name(name.into()).spawn(move || runtime.block_on(task)).map(drop)
}

/// Carries pieces from a socket to the run. A send fails only once the run has ended, so failures are ignored.
#[derive(Clone)]
struct PieceQueue {
    pieces: Sender<Piece>,
    /// A permit for each free byte of the buffer.
    room: Arc<Semaphore>,
    framing: Framing,
    traffic: Arc<Traffic>,
}

impl PieceQueue {
    fn cost(records: &[u8]) -> u32 {
        (records.len() + PIECE_OVERHEAD_BYTES).min(LISTENER_BYTES) as u32
    }

    /// Returns whether there was room.
    fn offer(&self, records: Vec<u8>, label: Label) -> bool {
        let room = self.room.clone().try_acquire_many_owned(Self::cost(&records));
        room.map(|room| self.pieces.send(Piece::received(records, label, Some(room)))).is_ok()
    }

    async fn send(&self, records: Vec<u8>, label: Label) {
        let room = self.room.clone().acquire_many_owned(Self::cost(&records)).await;
        let _ = self.pieces.send(Piece::received(records, label, room.ok()));
    }
}

/// Why a wait ended with nothing.
#[derive(PartialEq)]
enum Timeout {
    /// There is no reason not to wait again.
    Retry,
    /// Ctrl-C has been pressed, and all that was sent before it is in.
    Final,
}

/// Waits for a short while. The arrival must lose nothing if it is cancelled.
async fn briefly<T>(arrival: impl Future<Output = T>) -> Result<T, Timeout> {
    let timeout = if is_interrupted() { Timeout::Final } else { Timeout::Retry };
    if is_past_grace() {
        return Err(Timeout::Final);
    }
    tokio::time::timeout(INTERRUPT_POLL, arrival).await.map_err(|_| timeout)
}
