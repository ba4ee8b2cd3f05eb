//! Threads that share the copying of a large batch, since one core moves only a fraction of what a bus can.

use std::sync::{Mutex, OnceLock, PoisonError};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::limits::{LEAST_BYTES_A_COPIER, MOST_BYTES_A_COPIER};

pub struct Copiers {
    /// The caller's is one of them.
    threads: usize,
    /// Started by the first large batch.
    pool: OnceLock<Option<ThreadPool>>,
}

impl Copiers {
    pub fn new(threads: usize) -> Self {
        Self { threads, pool: OnceLock::new() }
    }

    #[inline]
    pub fn are_several(&self) -> bool {
        self.threads > 1
    }

    /// Whether a second thread would gain on this many bytes.
    #[inline]
    pub fn suit(&self, bytes: usize) -> bool {
        bytes >= 2 * LEAST_BYTES_A_COPIER && self.are_several()
    }

    /// The most to copy in one go. No slot is handed on before all of it is done.
    pub fn round_bytes(&self) -> usize {
        self.threads * MOST_BYTES_A_COPIER
    }

    /// Does each of the jobs, which copy this many bytes in all.
    pub fn share<Job>(&self, bytes: usize, jobs: impl Iterator<Item = Job> + Send, work: impl Fn(Job) + Sync) {
        let jobs = Mutex::new(jobs);
        let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
        let take_part = || std::iter::from_fn(next).for_each(&work);
        let Some(pool) = self.pool() else { return take_part() };
        pool.in_place_scope(|scope| {
            for _ in 1..self.threads.min(bytes / LEAST_BYTES_A_COPIER) {
                scope.spawn(|_| take_part());
            }
            take_part();
        });
    }

    fn pool(&self) -> Option<&ThreadPool> {
        let start = || {
            let builder =
                ThreadPoolBuilder::new().num_threads(self.threads - 1).thread_name(|_| "ringmill-copy".into());
            builder.build().inspect_err(|cause| tracing::warn!(%cause, "copying on one thread")).ok()
        };
        self.pool.get_or_init(start).as_ref()
    }
}
