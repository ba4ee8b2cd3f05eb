//! Connections. A full buffer makes their senders wait, so only a connection that breaks off loses anything.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use super::framing::{Framer, Framing};
use super::{Ending, Label, Peer, PieceQueue, Timeout, briefly};
use crate::io::limits::live_input::{MAX_CONNECTIONS, MAX_NETWORK_ROW_BYTES, MAX_WAITING_CONNECTIONS, PIECE_BYTES};

/// After this much silence a sender is asked whether it is still there, so that a dead one gives up its place.
const KEEP_ALIVE: Duration = Duration::from_secs(30);

pub async fn serve(socket: TcpListener, queue: &PieceQueue, once: bool) -> io::Result<()> {
    socket.set_nonblocking(true)?;
    let socket = tokio::net::TcpListener::from_std(socket)?;
    let mut connections = JoinSet::new();
    // Rows from several senders can take turns, but samples cannot.
    let most = if queue.framing == Framing::Lines { MAX_CONNECTIONS } else { 1 };
    loop {
        if connections.len() == most {
            connections.join_next().await.transpose()?;
        }
        match briefly(socket.accept()).await {
            Ok(Ok((stream, address))) => drop(connections.spawn(receive(stream, address, queue.clone()))),
            Ok(Err(cause)) if cause.kind() == io::ErrorKind::ConnectionAborted => queue.traffic.incomplete.add(1),
            // No descriptor is left, until a connection ends.
            Ok(Err(cause)) => connections.join_next().await.ok_or(cause)??,
            Err(Timeout::Retry) => {}
            Err(Timeout::Final) => break,
        }
        if once && !connections.is_empty() {
            break;
        }
    }
    turn_away(socket.into_std()?, queue);
    connections.join_all().await;
    Ok(())
}

/// Closes the socket. Senders that were waiting their turn may think that they were heard, so they are counted.
fn turn_away(socket: TcpListener, queue: &PieceQueue) {
    let waiting = socket.incoming().take(MAX_WAITING_CONNECTIONS).map_while(Result::ok).count() as u64;
    queue.traffic.received.add(waiting);
    queue.traffic.incomplete.add(waiting);
}

async fn receive(mut stream: TcpStream, address: SocketAddr, queue: PieceQueue) {
    let _ = socket2::SockRef::from(&stream).set_tcp_keepalive(&socket2::TcpKeepalive::new().with_time(KEEP_ALIVE));
    let mut framer = Framer::new(queue.framing);
    let mut room = vec![0; PIECE_BYTES];
    let traffic = &queue.traffic;
    let peer = Peer { connection: traffic.received.add(1) + 1, address };
    let is_text = queue.framing == Framing::Lines;
    if is_text {
        // Windows wait for a sender from the moment that it connects.
        queue.send(Vec::new(), Label { peer, ending: None }).await;
    }
    let ending = loop {
        match briefly(stream.read(&mut room)).await {
            // Whether text may end without a line end is for its parser to say.
            Ok(Ok(0)) if is_text || framer.held_bytes() == 0 => break Ending::Closed,
            Ok(Ok(length @ 1..)) => {
                traffic.bytes.add(length as u64);
                queue.send(framer.cut(&room[..length]), Label { peer, ending: None }).await;
            }
            Err(Timeout::Retry) => {}
            // A sender that was silent between two records has lost nothing.
            Err(Timeout::Final) if framer.held_bytes() == 0 && !has_more(&stream) => break Ending::Closed,
            Ok(_) | Err(Timeout::Final) => break Ending::BrokenOff,
        }
        if is_text && framer.held_bytes() > MAX_NETWORK_ROW_BYTES {
            break Ending::BrokenOff;
        }
    };
    if ending == Ending::BrokenOff {
        traffic.incomplete.add(1);
    }
    if is_text {
        queue.send(framer.into_held(), Label { peer, ending: Some(ending) }).await;
    }
}

fn has_more(stream: &TcpStream) -> bool {
    stream.try_read(&mut [0]).is_ok_and(|length| length > 0)
}
