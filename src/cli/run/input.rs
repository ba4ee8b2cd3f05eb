//! A run's input, which may be a listener or a broker, and what Ctrl-C means for it.

use std::cell::Cell;
use std::path::Path;

use serde_json::{Value, json};

use super::Args;
use crate::Result;
use crate::cli::{tell, warn};
use crate::error::{ensure, error};
use crate::io::broker::{self, Place, Start, Subscription};
use crate::io::interrupt::is_interrupted;
use crate::io::net::{Listener, Protocol};
use crate::io::{Origin, Remote};

pub struct Input<'a> {
    path: Option<&'a Path>,
    listener: Option<Listener>,
    pub subscription: Option<Subscription>,
    skips_backlog: bool,
    is_announced: Cell<bool>,
}

impl<'a> Input<'a> {
    pub fn new(args: &'a Args) -> Result<Self> {
        let address = args.source.address();
        let brokers_address = address.filter(|(protocol, _)| *protocol == Protocol::Broker).map(|(_, address)| address);
        ensure!(
            !args.once || matches!(address, Some((Protocol::Tcp | Protocol::Broker, _))),
            Options,
            "--once waits for a connection to close or a backlog to end, so it needs -i tcp://:PORT or a broker: give \
             that, or leave it out"
        );
        let skips_backlog = args.brokers.skip_backlog;
        ensure!(!skips_backlog || brokers_address.is_some(), Options, "--skip-backlog needs -i nats://…: leave it out");
        let broker = brokers_address.map(broker::parse).transpose()?;
        let listener = address.filter(|_| broker.is_none());
        let listener = listener.map(|(protocol, address)| Listener::bind(protocol, address, args.once, warn));
        Ok(Self {
            path: args.source.path(),
            listener: listener.transpose()?,
            subscription: broker.map(|broker| Subscription::new(broker, args.once, warn)),
            skips_backlog,
            is_announced: false.into(),
        })
    }

    /// Whether it is on the network, where Ctrl-C is the usual end. That includes a broker.
    pub fn is_listener(&self) -> bool {
        self.listener.is_some() || self.is_broker()
    }

    pub fn is_broker(&self) -> bool {
        self.subscription.is_some()
    }

    /// Whether silence means that nothing has happened, and not that a broker is down or has more to give.
    pub fn is_caught_up(&self) -> bool {
        self.subscription.as_ref().is_none_or(|subscription| subscription.cursor().is_caught_up())
    }

    /// Connects to any broker, to read from where a checkpoint says.
    pub fn subscribe(&self, saved: Option<Place>) -> Result<()> {
        let start = saved.map_or(if self.skips_backlog { Start::New } else { Start::First }, Start::At);
        self.subscription.as_ref().map_or(Ok(()), |subscription| subscription.start(start))
    }

    pub fn check_is_not(&self, output: &Remote) -> Result<()> {
        ensure!(
            !self.subscription.as_ref().is_some_and(|subscription| subscription.broker.hears(&output.name)),
            Options,
            "{} is also an input, so the run would read its own results: name another subject",
            output.name
        );
        Ok(())
    }

    /// Tells senders, once, that they may begin. A run calls this only when it needs their data, so that the data does
    /// not pile up while the engine starts.
    pub fn announce(&self) {
        if let Some(listener) = self.listener.as_ref().filter(|_| !self.is_announced.replace(true)) {
            tell(format_args!("listening on {}", listener.name));
        }
        // Until the run has subscribed, there is no place to tell.
        if let Some(subscription) = &self.subscription
            && let next @ 1.. = subscription.cursor().place.next
        {
            tell(format_args!("reading {} from message {next}", subscription.broker.name()));
        }
    }

    pub fn open<T>(&self, awaits_header: bool, open: impl FnOnce(Origin) -> Result<T>) -> Result<T> {
        if awaits_header {
            self.announce();
        }
        let origin = self.listener.as_ref().map_or(Origin::Path(self.path), Origin::Listener);
        let origin = self.subscription.as_ref().map_or(origin, Origin::Broker);
        let opened = open(origin).inspect_err(|_| self.tell_losses());
        opened.map_err(|error| {
            if is_interrupted() {
                error!(Closed, "interrupted before {} had given a header: nothing was written", origin.name())
            } else {
                error
            }
        })
    }

    /// Whether Ctrl-C came before the input's end. For a listener, Ctrl-C is the end.
    pub fn is_cut_short(&self) -> bool {
        is_interrupted() && !self.is_listener()
    }

    pub fn tell_losses(&self) {
        self.listener.iter().flat_map(|listener| listener.traffic.losses()).for_each(|loss| loss.tell());
        if let Some(cursor) = self.subscription.as_ref().map(Subscription::cursor) {
            if cursor.expired() > 0 {
                warn(&format!("lost messages that were deleted before they were read: up to {}", cursor.expired()));
            }
            if cursor.incomplete > 0 {
                warn(&format!("lost messages that are not whole records: {}", cursor.incomplete));
            }
        }
    }

    /// What follows the number of records in the summary.
    pub fn summary(&self) -> String {
        if let Some(subscription) = &self.subscription {
            return format!(" (messages: {})", subscription.cursor().received);
        }
        self.listener.as_ref().map_or(String::new(), |Listener { protocol, traffic, .. }| {
            let received = traffic.received.get();
            let lost = traffic.losses().map(|loss| loss.count.get()).iter().sum::<u64>();
            match protocol {
                Protocol::Udp => {
                    format!(" (datagrams: {}, lost: {lost})", received + traffic.dropped_by_system.count.get())
                }
                Protocol::Tcp | Protocol::Broker => format!(" (connections: {received}, broken off: {lost})"),
            }
        })
    }

    pub fn stats(&self) -> Option<Value> {
        if let Some(subscription) = &self.subscription {
            let is_caught_up = self.is_caught_up();
            let cursor = subscription.cursor();
            return Some(json!({
                "address": subscription.broker.name(),
                "received": cursor.received,
                "bytes": cursor.bytes,
                "next": cursor.place.next,
                "backlog": cursor.backlog(),
                "caught_up": is_caught_up,
                "expired": cursor.expired(),
                "incomplete": cursor.incomplete,
                "reconnections": cursor.reconnections(),
            }));
        }
        let Listener { name, traffic, .. } = self.listener.as_ref()?;
        Some(json!({
            "address": name,
            "received": traffic.received.get(),
            "bytes": traffic.bytes.get(),
            "dropped": traffic.dropped.count.get(),
            "dropped_by_system": traffic.system_drops(),
            "incomplete": traffic.incomplete.count.get(),
        }))
    }
}
