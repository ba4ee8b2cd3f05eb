//! Ctrl-C and SIGTERM. The first lets a command leave its files in order, and the second does not wait for that.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Instant;

use signal_hook::consts::{SIGINT, SIGTERM};

use super::failed;
use crate::Result;
use crate::error::ensure;
use crate::io::limits::live_input::{INTERRUPT_GRACE, STUCK_OUTPUT};

const SIGNALS: [i32; 2] = [SIGINT, SIGTERM];
/// Shells report a process that a signal ended as this plus the signal's number.
const SIGNALLED: i32 = 128;

/// Set in the handler itself, so before the end of a pipe whose writer the same Ctrl-C has ended.
static RAISED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn catch() -> Result<()> {
    let raise = |&signal: &i32| signal_hook::flag::register(signal, RAISED.clone()).map(drop);
    let caught = exit_at_the_second().and_then(|()| SIGNALS.iter().try_for_each(raise));
    caught.map_err(|cause| failed("catch", "Ctrl-C", cause))
}

#[cfg(unix)]
fn exit_at_the_second() -> std::io::Result<()> {
    let mut signals = signal_hook::iterator::Signals::new(SIGNALS)?;
    let watch = move || {
        let mut first = None;
        for signal in signals.forever() {
            if first.get_or_insert_with(Instant::now).elapsed() > crate::io::limits::live_input::INTERRUPT_ECHO {
                signal_hook::low_level::exit(SIGNALLED + signal);
            }
        }
    };
    std::thread::Builder::new().name("ringmill-signals".into()).spawn(watch).map(drop)
}

#[cfg(not(unix))]
fn exit_at_the_second() -> std::io::Result<()> {
    use signal_hook::flag::register_conditional_shutdown as exit_if;

    SIGNALS.iter().try_for_each(|&signal| exit_if(signal, SIGNALLED + signal, RAISED.clone()).map(drop))
}

pub fn is_interrupted() -> bool {
    RAISED.load(Relaxed)
}

/// For long work that has changed nothing yet.
pub fn check() -> Result<()> {
    ensure!(!is_interrupted(), Closed, "interrupted before the run had begun: nothing was changed");
    Ok(())
}

/// Whether input that was under way at the interrupt has had its time to arrive.
pub fn is_past_grace() -> bool {
    static NOTICED: OnceLock<Instant> = OnceLock::new();
    is_interrupted() && NOTICED.get_or_init(Instant::now).elapsed() > INTERRUPT_GRACE
}

/// For a wait on an output, which Ctrl-C ends only if nothing moves for some time, since results are at stake.
#[derive(Default)]
pub struct Patience(Option<Instant>);

impl Patience {
    pub fn has_run_out(&mut self) -> bool {
        is_interrupted() && self.0.get_or_insert_with(Instant::now).elapsed() > STUCK_OUTPUT
    }
}
