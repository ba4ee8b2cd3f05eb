//! Addresses to listen on. With no host, only this machine can reach them.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::Path;

use crate::Result;
use crate::error::{ensure, error};

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Udp,
    Tcp,
    Broker,
}

impl Protocol {
    /// The protocol and what follows it, if an input's name begins with one. A broker's address stays whole.
    pub fn split(input: &Path) -> Option<(Self, &str)> {
        let input = input.to_str()?;
        if crate::io::broker::is_address(input) {
            return Some((Self::Broker, input));
        }
        let (scheme, rest) = input.split_once("://")?;
        let protocol = [Self::Udp, Self::Tcp].into_iter().find(|known| scheme.eq_ignore_ascii_case(known.name()))?;
        Some((protocol, rest))
    }

    pub fn name(self) -> &'static str {
        if self == Self::Udp { "udp" } else { "tcp" }
    }
}

/// `PORT`, `:PORT` or `HOST:PORT`.
pub fn resolve(text: &str) -> Result<SocketAddr> {
    let refuse = |why: &dyn std::fmt::Display| {
        error!(Options, "cannot listen on `{text}` ({why}): give a port, as in :9000, or 0.0.0.0:9000 for any sender")
    };
    let trimmed = text.trim().trim_end_matches('/');
    let (host, port) = trimmed.rsplit_once(':').unwrap_or(("", trimmed));
    let port: u16 = port.parse().map_err(|_| refuse(&"it has no port from 0 to 65535"))?;
    if host.is_empty() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    // `localhost` has an address of each kind, and senders that try only one take IPv4.
    let found = trimmed.to_socket_addrs().map_err(|cause| refuse(&cause))?.min_by_key(SocketAddr::is_ipv6);
    let address = found.ok_or_else(|| refuse(&"the host has no address"))?;
    ensure!(
        !address.ip().is_multicast(),
        Options,
        "{} is a multicast group, which Ringmill does not join: pipe it in through `socat`",
        address.ip()
    );
    Ok(address)
}

pub fn cannot_listen(address: SocketAddr, cause: std::io::Error) -> crate::Error {
    error!(Io, "cannot listen on {address}: {cause}. Give an address of this machine, and a free port or 0")
        .caused_by(cause)
}
