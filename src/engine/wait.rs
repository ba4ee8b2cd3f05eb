//! How long a call may wait, and how long the device may keep it waiting.

use std::time::{Duration, Instant};

use super::control::Shared;
use crate::Result;
use crate::backend::Launch;
use crate::error::error;

#[derive(Clone, Copy, PartialEq)]
pub enum Wait {
    Never,
    Until(Instant),
    Indefinitely,
}

impl Wait {
    pub fn at_most(timeout: Duration) -> Self {
        Instant::now().checked_add(timeout).map_or(Self::Indefinitely, Self::Until)
    }

    pub fn left(self) -> Duration {
        match self {
            Self::Never => Duration::ZERO,
            Self::Until(deadline) => deadline.saturating_duration_since(Instant::now()),
            Self::Indefinitely => Duration::MAX,
        }
    }

    /// Only a call with no deadline may be held up by the queue.
    #[inline]
    pub fn launch(self) -> Launch {
        if self == Self::Indefinitely { Launch::Here } else { Launch::Elsewhere }
    }
}

/// Notices that the oldest outstanding slot is not coming back.
#[derive(Default)]
pub struct StallWatch {
    /// The slot, when it was last found outstanding, and for how long it has been.
    watched: Option<(u64, Instant, Duration)>,
}

impl StallWatch {
    /// A longer gap between two looks means that this process was not running, which is no stall.
    const LONGEST_GAP: Duration = Duration::from_secs(1);

    pub fn check(&mut self, shared: &Shared, oldest: u64) -> Result<()> {
        let now = Instant::now();
        let waited = match self.watched {
            Some((slot, last, waited)) if slot == oldest => waited + (now - last).min(Self::LONGEST_GAP),
            _ => Duration::ZERO,
        };
        self.watched = Some((oldest, now, waited));
        if waited <= shared.stall_timeout {
            return Ok(());
        }
        Err(shared.status.fail(error!(
            Stalled,
            "batch {} has not come back from {} in {:?}: look for a stage that never finishes, or raise the stall timeout",
            shared.pulled.batches() + 1,
            shared.info.adapter,
            shared.stall_timeout
        )))
    }
}
