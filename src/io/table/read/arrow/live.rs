//! An Arrow stream from a pipe or a connection. A thread reads it, so that a wait for the next batch can time out.

use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use super::arrays::{Arrays, NextArrays};
use crate::Result;
use crate::error::error;
use crate::io::failed;

pub struct LiveBatches {
    name: String,
    batches: Receiver<Result<Option<Arrays>>>,
}

impl LiveBatches {
    pub fn start(mut next_arrays: NextArrays, name: &str) -> Result<Self> {
        // A batch may be huge, so the thread is only one ahead.
        let (sender, batches) = sync_channel(0);
        let pass_on = move || {
            loop {
                let next = next_arrays();
                let is_last = !matches!(next, Ok(Some(_)));
                if sender.send(next).is_err() || is_last {
                    break;
                }
            }
        };
        let thread = std::thread::Builder::new().name("ringmill-arrow".into());
        thread.spawn(pass_on).map_err(|cause| failed("read", name, cause))?;
        Ok(Self { name: name.into(), batches })
    }

    /// The next batch or the end, unless nothing has come in this time.
    pub fn wait(&self, longest: Duration) -> Option<Result<Option<Arrays>>> {
        match self.batches.recv_timeout(longest) {
            Ok(next) => Some(next),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(Err(error!(Io, "reading {} has stopped", self.name))),
        }
    }
}
