//! A connection to a broker that is made again whenever it fails.

use std::io;
use std::time::Duration;

use super::Fault;
use crate::io::limits::brokers::{FIRST_RETRY, LONGEST_RETRY};

pub struct Link<C> {
    name: String,
    connection: Option<C>,
    /// Faults since anything last succeeded, and the last one that was told.
    faults: u32,
    told: Option<String>,
    warn: fn(&str),
    connected: metrics::Gauge,
    reconnections: metrics::Counter,
}

/// Each wait is up to twice the last, and partly random, so that a broker's clients do not all come back at once.
fn back_off(faults: u32) -> Duration {
    let longest = FIRST_RETRY.saturating_mul(2u32.saturating_pow(faults - 1)).min(LONGEST_RETRY);
    longest.mul_f64(0.5 + fastrand::f64() / 2.0)
}

impl<C> Link<C> {
    pub fn new(name: &str, connection: C, warn: fn(&str)) -> Self {
        let connected = metrics::gauge!("ringmill_broker_connected", "address" => name.to_owned());
        connected.set(1);
        Self {
            name: name.into(),
            connection: Some(connection),
            faults: 0,
            told: None,
            warn,
            connected,
            reconnections: metrics::counter!("ringmill_broker_reconnections_total", "address" => name.to_owned()),
        }
    }

    /// Makes one attempt at some work, first connecting if need be. After a passing fault it waits, and gives `None`.
    /// Both functions get the state, since both may change it.
    pub fn attempt<S, T>(
        &mut self,
        state: &mut S,
        connect: impl FnOnce(&mut S) -> Result<C, Fault>,
        work: impl FnOnce(&mut C, &mut S) -> Result<T, Fault>,
    ) -> io::Result<Option<T>> {
        let connection = self.connection.take().map_or_else(|| connect(state), Ok);
        match connection.and_then(|mut connection| Ok((work(&mut connection, state)?, connection))) {
            Ok((done, connection)) => {
                self.connection = Some(connection);
                self.count_success();
                Ok(Some(done))
            }
            Err(Fault::Passing(cause)) => {
                self.count_fault(cause);
                std::thread::sleep(back_off(self.faults));
                Ok(None)
            }
            Err(lasting) => Err(lasting.into()),
        }
    }

    fn count_success(&mut self) {
        if std::mem::take(&mut self.faults) == 0 {
            return;
        }
        self.connected.set(1);
        self.reconnections.increment(1);
        if self.told.take().is_some() {
            (self.warn)(&format!("{} is back", self.name));
        }
    }

    fn count_fault(&mut self, cause: String) {
        tracing::debug!(address = %self.name, %cause, "a connection to the broker failed");
        self.faults = self.faults.saturating_add(1);
        self.connected.set(0);
        // A fault that the first new connection cures has cost nothing.
        if self.faults > 1 && self.told.as_ref() != Some(&cause) {
            (self.warn)(&format!("{} is out of service, and will be tried until it is back: {cause}", self.name));
            self.told = Some(cause);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_the_longest() {
        for (faults, longest) in
            [(1, FIRST_RETRY), (3, 4 * FIRST_RETRY), (40, LONGEST_RETRY), (u32::MAX, LONGEST_RETRY)]
        {
            assert!((longest / 2..=longest).contains(&back_off(faults)), "{faults}");
        }
    }
}
