//! The limits of a run's checkpoints, metrics and samples, each with its reason.

use std::time::Duration;

/// Far above a scraper's request, headers and all.
pub const MAX_REQUEST_BYTES: u64 = 16 << 10;
/// Prometheus gives up on a scrape after as long.
pub const SCRAPE_TIMEOUT: Duration = Duration::from_secs(10);
/// More than there are scrapers. Further connections wait their turn.
pub const MAX_SCRAPES: usize = 32;
/// The recorder holds latencies until they are folded, which must happen even if nobody scrapes.
pub const UPKEEP_EVERY: Duration = Duration::from_secs(5);

/// How far beyond the reader an input is checksummed: all of most files, for a fraction of a second.
pub const DIGEST_AHEAD_BYTES: u64 = 256 << 20;
/// Stays in a core's cache.
pub const DIGEST_READ_BYTES: usize = 256 << 10;
/// Results for a broker bring a checkpoint forward, to this many times the last one's duration after it, so that
/// saving takes at most a tenth of the run's time.
pub const WORK_PER_SAVE: u32 = 9;
/// A run that was killed holds its lock until the system has torn it down.
pub const LOCK_PATIENCE: Duration = Duration::from_secs(2);

/// How much of a pipe `ringmill sql` looks at to find its fields: all of a small table, and a moment's work.
pub const SAMPLE_BYTES: usize = 8 << 20;
/// How long it waits for that much after the first row, which delays a live pipe's first results.
pub const SAMPLE_WAIT: Duration = Duration::from_millis(500);
