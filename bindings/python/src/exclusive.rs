//! A part of an engine that one thread uses at a time, until it is closed.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use ringmill::ErrorKind;

use crate::error::{Failure, Result, failure};
use crate::fork::Process;
use crate::waiting::{self, NAP};

/// A holder sees within a slice that it has to let go, unless it waits for the user's own source of rows.
const LONGEST_CLOSING: Duration = Duration::from_secs(5);

/// Its holder runs signal handlers, and takes the GIL to do so. So nobody ever blocks on the lock: they try it between naps.
pub struct Exclusive<T> {
    value: Mutex<Option<T>>,
    /// The thread that has the lock, or 0.
    holder: AtomicUsize,
    /// Threads that wait for the lock. Others let them go first.
    waiting: AtomicUsize,
    is_closed: AtomicBool,
    process: Process,
}

#[inline]
pub fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

pub fn closed() -> Failure {
    failure(ErrorKind::Closed, "the engine is closed: open another")
}

impl<T: Send> Exclusive<T> {
    pub fn new(value: T) -> Self {
        Self {
            value: Mutex::new(Some(value)),
            holder: 0.into(),
            waiting: 0.into(),
            is_closed: false.into(),
            process: Process::current(),
        }
    }

    /// Whether it can still be used.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.process.check()?;
        if self.is_closed.load(Relaxed) { Err(closed()) } else { Ok(()) }
    }

    #[inline]
    fn acquire(&self) -> Option<Guard<'_, T>> {
        let value = match self.value.try_lock() {
            Ok(value) => value,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => return None,
        };
        self.holder.store(this_thread(), Relaxed);
        Some(Guard { value, owner: self })
    }

    /// The value, unless it is in use, wanted by another thread, or closed.
    #[inline]
    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        if self.waiting.load(Relaxed) > 0 { None } else { self.acquire().filter(|guard| guard.value.is_some()) }
    }

    #[inline]
    pub fn lock(&self, py: Python<'_>) -> Result<Guard<'_, T>> {
        self.check()?;
        self.try_lock().map_or_else(|| self.wait(py).and_then(|guard| self.check().map(|()| guard)), Ok)
    }

    #[cold]
    fn wait(&self, py: Python<'_>) -> Result<Guard<'_, T>> {
        if self.holder.load(Relaxed) == this_thread() {
            return Err(failure(
                ErrorKind::Batch,
                "this thread is in the middle of another call of the engine: make this one after it",
            ));
        }
        self.waiting.fetch_add(1, Relaxed);
        let guard = loop {
            py.detach(|| std::thread::sleep(NAP));
            if let Some(guard) = self.acquire() {
                break Ok(guard);
            }
            if let Err(interruption) = py.check_signals() {
                break Err(interruption.into());
            }
        };
        self.waiting.fetch_sub(1, Relaxed);
        guard
    }

    /// Makes the waits of other threads end. [`Self::close`] must follow.
    pub fn begin_closing(&self) {
        self.is_closed.store(true, Relaxed);
    }

    /// Drops the value once its holder lets go. A holder that takes too long drops it itself, and so does a call of this
    /// thread that a signal has interrupted.
    pub fn close(&self, py: Python<'_>) -> Result<()> {
        self.begin_closing();
        if !self.process.is_current() || self.holder.load(Relaxed) == this_thread() {
            return Ok(());
        }
        let began = Instant::now();
        waiting::until(
            py,
            || Ok(()),
            || {
                let is_over = self.acquire().is_some() || began.elapsed() > LONGEST_CLOSING;
                if !is_over {
                    std::thread::sleep(NAP);
                }
                Ok(is_over)
            },
        )
    }
}

impl<T> Drop for Exclusive<T> {
    fn drop(&mut self) {
        if !self.process.is_current() {
            // Its threads are not in this process, and would be waited for.
            std::mem::forget(std::mem::take(&mut self.value));
        }
    }
}

pub struct Guard<'a, T> {
    value: MutexGuard<'a, Option<T>>,
    owner: &'a Exclusive<T>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.value.as_ref().expect("only an open value is lent")
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        self.value.as_mut().expect("only an open value is lent")
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if self.owner.is_closed.load(Relaxed) && self.owner.process.is_current() {
            *self.value = None;
        }
        self.owner.holder.store(0, Relaxed);
    }
}
