//! Threads that decode the parts of a Parquet file ahead of its reader.
//!
//! A free thread takes the part that is needed soonest, decodes one batch of it, and puts it back. The reader does the
//! same while it would otherwise wait. It takes a batch from each part of the first row group, so the rows and any
//! error come as they would from one thread.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use super::arrays::Arrays;
use super::guard::decoded;
use super::parts::{Part, Plan};
use crate::Result;
use crate::backend::lock;
use crate::io::limits::files::DECODED_AHEAD_BYTES;
use crate::io::table::Format;

/// The first row group may have this many batches ready, whatever the later ones hold.
const FIRST_GROUP_AHEAD: usize = 2;

struct Queue {
    /// Absent while a thread has it, and after its end.
    part: Option<Part>,
    ready: VecDeque<Result<Option<(Arrays, usize)>>>,
}

#[derive(Default)]
struct State {
    /// The open row groups, each with a queue for each part.
    groups: VecDeque<Vec<Queue>>,
    first_group: usize,
    /// Of the batches that are ready.
    bytes: usize,
    is_closed: bool,
}

struct Shared {
    plan: Arc<Plan>,
    state: Mutex<State>,
    has_work: Condvar,
    has_batch: Condvar,
}

impl Shared {
    fn most_bytes(&self) -> usize {
        DECODED_AHEAD_BYTES * self.plan.threads
    }

    /// The places of the free part that is needed soonest, if there is room for a batch of it.
    fn find_work(&self, state: &mut State, most_bytes: usize) -> Option<(usize, usize)> {
        let has_room = state.bytes < most_bytes;
        for index in 0..self.plan.open_groups.min(self.plan.groups() - state.first_group) {
            if index > 0 && !has_room {
                break;
            }
            if index == state.groups.len() {
                let parts = self.plan.parts(state.first_group + index);
                state.groups.push_back(parts.map(|part| Queue { part: Some(part), ready: VecDeque::new() }).collect());
            }
            let free = state.groups[index].iter().enumerate().filter(|(_, queue)| queue.part.is_some());
            if let Some((place, queue)) = free.min_by_key(|(_, queue)| queue.ready.len())
                && (has_room || queue.ready.len() < FIRST_GROUP_AHEAD)
            {
                return Some((index, place));
            }
        }
        None
    }

    /// Decodes a batch, or waits for `news` if none can be begun.
    fn work_or_wait<'a>(&'a self, mut state: MutexGuard<'a, State>, news: &Condvar) -> MutexGuard<'a, State> {
        let Some((index, place)) = self.find_work(&mut state, self.most_bytes()) else {
            return news.wait(state).unwrap_or_else(PoisonError::into_inner);
        };
        let group = state.first_group + index;
        let mut part = state.groups[index][place].part.take().expect("it is free");
        drop(state);
        let next = part.decode();
        let bytes = if let Ok(Some((_, bytes))) = next { Some(bytes) } else { None };
        let part = bytes.map(|_| part);
        let mut state = lock(&self.state);
        state.bytes += bytes.unwrap_or(0);
        // A row group stays until the end of each part has been taken.
        let index = group - state.first_group;
        let queue = &mut state.groups[index][place];
        queue.part = part;
        queue.ready.push_back(next);
        if index == 0 {
            self.has_batch.notify_one();
        }
        state
    }
}

/// Its threads end when it is dropped.
pub struct DecodeAhead {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

impl DecodeAhead {
    pub fn start(plan: Plan) -> Self {
        let plan = Arc::new(plan);
        let shared = Shared { plan, state: Mutex::default(), has_work: Condvar::new(), has_batch: Condvar::new() };
        let mut ahead = Self { shared: Arc::new(shared), threads: Vec::new() };
        for _ in 0..ahead.shared.plan.threads {
            let shared = ahead.shared.clone();
            let work = move || {
                let mut state = lock(&shared.state);
                while !state.is_closed {
                    state = shared.work_or_wait(state, &shared.has_work);
                }
            };
            match thread::Builder::new().name("ringmill-read".into()).spawn(work) {
                Ok(thread) => ahead.threads.push(thread),
                Err(cause) => {
                    tracing::warn!(%cause, "fewer threads read the file");
                    break;
                }
            }
        }
        ahead
    }

    /// The next rows of all fields, or `None` at the end. It must not be called after an error.
    pub fn next_arrays(&mut self) -> Result<Option<Arrays>> {
        let shared = &*self.shared;
        let mut state = lock(&shared.state);
        while state.first_group < shared.plan.groups() {
            let is_ready = |queues: &&mut Vec<Queue>| queues.iter().all(|queue| !queue.ready.is_empty());
            let Some(queues) = state.groups.front_mut().filter(is_ready) else {
                state = shared.work_or_wait(state, &shared.has_batch);
                continue;
            };
            let taken = queues.iter_mut().map(|queue| queue.ready.pop_front().expect("it is ready"));
            let taken = taken.collect::<Result<Vec<_>>>()?;
            state.bytes -= taken.iter().flatten().map(|(_, bytes)| bytes).sum::<usize>();
            let has_ended = taken.iter().all(Option::is_none);
            if has_ended {
                state.groups.pop_front();
                state.first_group += 1;
            }
            // Waking a thread costs too much to do it for each batch.
            if shared.find_work(&mut state, shared.most_bytes() / 2).is_some() {
                shared.has_work.notify_all();
            }
            if !has_ended {
                drop(state);
                return decoded(&shared.plan.name, Format::Parquet, || {
                    Ok(Some(joined(taken).ok_or("the columns of a row group differ in length")?))
                });
            }
        }
        Ok(None)
    }
}

fn joined(parts: Vec<Option<(Arrays, usize)>>) -> Option<Arrays> {
    let mut parts = parts.into_iter();
    let (mut all, _) = parts.next()??;
    for part in parts {
        let (arrays, _) = part.filter(|(arrays, _)| arrays.rows == all.rows)?;
        all.readers.extend(arrays.readers);
        all.row_bytes += arrays.row_bytes;
    }
    Some(all)
}

impl Drop for DecodeAhead {
    fn drop(&mut self) {
        lock(&self.shared.state).is_closed = true;
        self.shared.has_work.notify_all();
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}
