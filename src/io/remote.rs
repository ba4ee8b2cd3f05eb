//! Outputs that are addresses. To a writer of signals or tables, each is only somewhere to write bytes.

use std::cell::{RefCell, RefMut};
use std::io::{self, Write};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use super::broker::{self, Broker, Outbox, Packing, Unsent};
use super::failed;
use super::net::{Connection, Protocol};
use crate::Result;
use crate::error::{ensure, error};

#[derive(Clone)]
enum Target {
    /// A host and a port.
    Tcp(String),
    Broker(Arc<dyn Broker>, Packing),
}

enum Outlet {
    Tcp(Connection),
    Broker(Outbox),
}

/// A handle that the writer, the run and its checkpoints share.
#[derive(Clone)]
pub struct Remote {
    /// The address, without any secret.
    pub name: String,
    target: Target,
    outlet: Rc<RefCell<Option<Outlet>>>,
}

impl Remote {
    pub fn is_named(path: &Path) -> bool {
        matches!(Protocol::split(path), Some((Protocol::Tcp | Protocol::Broker, _)))
    }

    pub fn is_broker(path: &Path) -> bool {
        matches!(Protocol::split(path), Some((Protocol::Broker, _)))
    }

    /// `None` for a file. `packing` is `None` for a format that cannot be cut into messages. Nothing is connected yet.
    pub fn of(path: Option<&Path>, packing: Option<Packing>) -> Result<Option<Self>> {
        let (name, target) = match path.and_then(Protocol::split) {
            Some((Protocol::Tcp, address)) => {
                let (host, port) = address.trim().trim_end_matches('/').rsplit_once(':').unwrap_or(("", address));
                ensure!(
                    port.parse::<std::num::NonZeroU16>().is_ok(),
                    Options,
                    "tcp://{address} has no port from 1 to 65535: write tcp://HOST:PORT"
                );
                let address = format!("{}:{port}", if host.is_empty() { "127.0.0.1" } else { host });
                (format!("tcp://{address}"), Target::Tcp(address))
            }
            Some((Protocol::Broker, address)) => {
                let broker = broker::parse(address)?;
                let packing = packing.ok_or_else(|| {
                    error!(
                        Options,
                        "each message must stand alone: give --output-format with raw samples, jsonl, csv or tsv"
                    )
                })?;
                (broker.name().into(), Target::Broker(broker, packing))
            }
            Some((Protocol::Udp, _)) | None => return Ok(None),
        };
        Ok(Some(Self { name, target, outlet: Rc::default() }))
    }

    /// Refuses an address before any input is taken. A receiver would take a trial connection for the real one, so
    /// only a broker is tried.
    pub fn check(path: &Path) -> Result<()> {
        match Self::of(Some(path), Some(Packing::Lines))? {
            Some(Self { name, target: Target::Broker(broker, _), .. }) => {
                broker.producer().map(drop).map_err(|fault| failed("write", name, fault.into()))
            }
            _ => Ok(()),
        }
    }

    /// The other arguments are those of [`Outbox::open`].
    pub fn connect(&self, most_records: Option<usize>, saved: Option<Unsent>, warn: fn(&str)) -> Result<()> {
        let outlet = match self.target.clone() {
            Target::Tcp(address) => Connection::open(address).map(Outlet::Tcp),
            Target::Broker(broker, packing) => {
                Outbox::open(broker, packing, most_records, saved, warn).map(Outlet::Broker)
            }
        };
        self.outlet.replace(Some(self.checked(outlet)?));
        Ok(())
    }

    pub fn has_outbox(&self) -> bool {
        matches!(self.target, Target::Broker(..))
    }

    /// For a broker that has been connected.
    pub fn outbox(&self) -> RefMut<'_, Outbox> {
        RefMut::map(self.outlet.borrow_mut(), |outlet| match outlet {
            Some(Outlet::Broker(outbox)) => outbox,
            _ => unreachable!("only a connected broker is asked for its outbox"),
        })
    }

    pub fn checked<T>(&self, outcome: io::Result<T>) -> Result<T> {
        outcome.map_err(|cause| failed("write", &self.name, cause))
    }

    /// Waits until all that was written has been taken.
    pub fn close(&self) -> Result<()> {
        self.checked(match &mut *self.outlet.borrow_mut() {
            Some(Outlet::Tcp(connection)) => connection.close(),
            Some(Outlet::Broker(outbox)) => outbox.settle(),
            None => Ok(()),
        })
    }
}

impl Write for Remote {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut *self.outlet.borrow_mut() {
            Some(Outlet::Tcp(connection)) => connection.write(bytes),
            Some(Outlet::Broker(outbox)) => outbox.write(bytes).map(|()| bytes.len()),
            None => Err(io::ErrorKind::NotConnected.into()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
