//! A run's inputs, each of which may be a listener or a broker, and what Ctrl-C means for them.

use std::cell::Cell;
use std::ops::Deref;

use serde_json::{Value, json};

use super::Args;
use crate::Result;
use crate::cli::sources::GivenInput;
use crate::cli::{tell, warn};
use crate::error::{ensure, error};
use crate::io::broker::{self, Place, Start, Subscription};
use crate::io::interrupt::is_interrupted;
use crate::io::net::{Listener, Protocol};
use crate::io::{Origin, Remote};

/// One for each source.
pub struct Inputs<'a>(Vec<Input<'a>>);

impl<'a> Inputs<'a> {
    pub fn new(args: &'a Args) -> Result<Self> {
        let given = &args.source.inputs;
        let has = |protocol| given.iter().filter_map(GivenInput::address).any(|(own, _)| own == protocol);
        ensure!(
            !args.once || has(Protocol::Tcp) || has(Protocol::Broker),
            Options,
            "--once waits for a connection to close or a backlog to end, so it needs -i tcp://:PORT or a broker: give \
             that, or leave it out"
        );
        ensure!(
            !args.brokers.skip_backlog || has(Protocol::Broker),
            Options,
            "--skip-backlog needs -i nats://…: leave it out"
        );
        given.iter().map(|given| Input::new(args, given)).collect::<Result<_>>().map(Self)
    }

    /// Whether Ctrl-C is the usual end.
    pub fn have_listener(&self) -> bool {
        self.iter().any(Input::is_listener)
    }

    /// Whether Ctrl-C came before the input's end. For a listener, Ctrl-C is the end.
    pub fn are_cut_short(&self) -> bool {
        is_interrupted() && !self.have_listener()
    }

    pub fn subscriptions(&self) -> impl Iterator<Item = &Subscription> {
        self.iter().filter_map(|input| input.subscription.as_ref())
    }

    /// Connects to the brokers, to read from where a checkpoint says.
    pub fn subscribe(&self, saved: &[Place], skips_backlog: bool) -> Result<()> {
        for (index, subscription) in self.subscriptions().enumerate() {
            let unsaved = if skips_backlog { Start::New } else { Start::First };
            subscription.start(saved.get(index).cloned().map_or(unsaved, Start::At))?;
        }
        Ok(())
    }

    pub fn check_are_not(&self, output: &Remote) -> Result<()> {
        ensure!(
            !self.subscriptions().any(|subscription| subscription.broker.hears(&output.name)),
            Options,
            "{} is also an input, so the run would read its own results: name another subject",
            output.name
        );
        Ok(())
    }
}

impl<'a> Deref for Inputs<'a> {
    type Target = [Input<'a>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

pub struct Input<'a> {
    pub given: &'a GivenInput,
    listener: Option<Listener>,
    subscription: Option<Subscription>,
    /// What tells it from the run's other inputs at the end of a line, if there are any.
    distinction: String,
    is_announced: Cell<bool>,
}

impl<'a> Input<'a> {
    fn new(args: &Args, given: &'a GivenInput) -> Result<Self> {
        let has_others = args.source.inputs.len() > 1;
        let distinction = if has_others { format!(" for {}", given.source) } else { String::new() };
        let mut input = Self { given, listener: None, subscription: None, distinction, is_announced: false.into() };
        match given.address() {
            Some((Protocol::Broker, address)) => {
                input.subscription = Some(Subscription::new(broker::parse(address)?, args.once, warn));
            }
            Some((protocol, address)) => {
                input.listener = Some(Listener::bind(protocol, address, args.once && protocol == Protocol::Tcp, warn)?);
            }
            None => {}
        }
        Ok(input)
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

    /// Tells senders, once, that they may begin. A run calls this only when it needs their data, so that the data does
    /// not pile up while the engine starts.
    pub fn announce(&self) {
        if let Some(listener) = self.listener.as_ref().filter(|_| !self.is_announced.replace(true)) {
            tell(format_args!("listening on {}{}", listener.name, self.distinction));
        }
        // Until the run has subscribed, there is no place to tell.
        if let Some(subscription) = &self.subscription
            && let next @ 1.. = subscription.cursor().place.next
        {
            tell(format_args!("reading {} from message {next}{}", subscription.broker.name(), self.distinction));
        }
    }

    pub fn origin(&self) -> Origin<'_> {
        let origin = self.listener.as_ref().map_or(self.given.origin(), Origin::Listener);
        self.subscription.as_ref().map_or(origin, Origin::Broker)
    }

    pub fn open<T>(&self, awaits_header: bool, open: impl FnOnce(Origin) -> Result<T>) -> Result<T> {
        if awaits_header {
            self.announce();
        }
        let origin = self.origin();
        let opened = open(origin).inspect_err(|_| self.tell_losses());
        opened.map_err(|error| {
            if is_interrupted() {
                error!(Closed, "interrupted before {} had given a header: nothing was written", origin.name())
            } else {
                error
            }
        })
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
        let whose = &self.distinction;
        if let Some(subscription) = &self.subscription {
            return format!(" (messages{whose}: {})", subscription.cursor().received);
        }
        self.listener.as_ref().map_or(String::new(), |Listener { protocol, traffic, .. }| {
            let received = traffic.received.get();
            let lost = traffic.losses().map(|loss| loss.count.get()).iter().sum::<u64>();
            match protocol {
                Protocol::Udp => {
                    format!(" (datagrams{whose}: {}, lost: {lost})", received + traffic.dropped_by_system.count.get())
                }
                Protocol::Tcp | Protocol::Broker => format!(" (connections{whose}: {received}, broken off: {lost})"),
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
