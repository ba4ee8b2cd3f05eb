//! What a sequential pipeline's stages carry from slot to slot, for threads that work on several slots at once.
//!
//! Slots visit each stage's carrier in order. A stage with state keeps it for as long as it runs. One with only history
//! or a position takes them, leaves those of the next slot, and runs after that, beside the slots before and behind.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crossbeam_utils::CachePadded;

use super::{Carried, Layout, Stage};
use crate::Result;
use crate::error::ensure;
use crate::limits::has_room;
use crate::ring::Backoff;

pub struct Carriers {
    /// None for a stage whose slots are independent.
    stages: Vec<Option<CachePadded<Carrier>>>,
    is_abandoned: AtomicBool,
}

struct Carrier {
    /// The slot whose turn it is.
    next: AtomicU64,
    cargo: Mutex<Cargo>,
}

pub struct Cargo {
    pub history: Vec<u8>,
    pub state: Vec<u32>,
    pub position: u64,
}

/// A slot's hold on a carrier. Only [`Turn::pass`] lets the next slot have it, so none sees what a panic left.
pub struct Turn<'a> {
    next: &'a AtomicU64,
    pub cargo: MutexGuard<'a, Cargo>,
}

/// The slots before this one will never be finished.
pub struct Abandoned;

impl Stage {
    /// Whether a sequential pipeline runs the stage on one slot at a time. A user's twin may count on that.
    pub fn runs_in_order(&self) -> bool {
        !self.plan.state.is_empty() || (self.has_users_twin() && !self.is_map())
    }
}

impl Carriers {
    /// `resumed` is what the stages start from, unless the stream is new.
    pub fn new(layout: &Layout, resumed: Option<&[Carried]>) -> Result<Self> {
        let mut stages = Vec::new();
        for (index, stage) in layout.chain.stages.iter().enumerate() {
            if !layout.sequential || !(stage.runs_in_order() || stage.plan.history > 0 || stage.is_positioned()) {
                stages.push(None);
                continue;
            }
            let history_bytes = stage.plan.history * stage.input.record_bytes();
            check_room(stage.number, history_bytes)?;
            let cargo = match resumed.map(|all| &all[index]) {
                Some(carried) => Cargo {
                    history: carried.packed_history(stage.input.element()),
                    state: carried.state.clone(),
                    position: carried.position,
                },
                None => Cargo { history: vec![0; history_bytes], state: stage.plan.state.clone(), position: 0 },
            };
            stages.push(Some(CachePadded::new(Carrier { next: 0.into(), cargo: Mutex::new(cargo) })));
        }
        Ok(Self { stages, is_abandoned: false.into() })
    }

    /// Waits for a slot's turn at a stage that carries anything. With no `sequence`, slots come one at a time.
    #[inline]
    pub fn turn(&self, stage: usize, sequence: Option<u64>) -> Result<Option<Turn<'_>>, Abandoned> {
        let Some(carrier) = &self.stages[stage] else { return Ok(None) };
        let mut backoff = Backoff::default();
        while sequence.is_some_and(|sequence| carrier.next.load(Acquire) != sequence) {
            self.check()?;
            backoff.pause();
        }
        Ok(Some(Turn { next: &carrier.next, cargo: carrier.cargo.lock().unwrap_or_else(PoisonError::into_inner) }))
    }

    /// Ends every wait for another slot, now and later.
    pub fn abandon(&self) {
        self.is_abandoned.store(true, Relaxed);
    }

    #[inline]
    pub fn check(&self) -> Result<(), Abandoned> {
        if self.is_abandoned.load(Relaxed) { Err(Abandoned) } else { Ok(()) }
    }

    /// What the next slot will start from. No slot may be under way.
    pub fn carried(&self, layout: &Layout) -> Vec<Carried> {
        let carried = |(stage, carrier): (&Stage, &Option<CachePadded<Carrier>>)| {
            let Some(carrier) = carrier else { return Carried { state: Vec::new(), history: Vec::new(), position: 0 } };
            let cargo = carrier.cargo.lock().unwrap_or_else(PoisonError::into_inner);
            Carried {
                state: cargo.state.clone(),
                history: Carried::widen(&cargo.history, stage.input.element()),
                position: if stage.is_positioned() { cargo.position } else { 0 },
            }
        };
        layout.chain.stages.iter().zip(&self.stages).map(carried).collect()
    }
}

impl Turn<'_> {
    #[inline]
    pub fn pass(self) {
        drop(self.cargo);
        self.next.store(self.next.load(Relaxed) + 1, Release);
    }
}

pub fn check_room(stage: usize, bytes: usize) -> Result<()> {
    ensure!(
        has_room(bytes),
        Unsupported,
        "stage {} would hold {} MiB, and there is no memory for that: use fewer channels or smaller slots",
        stage + 1,
        bytes >> 20
    );
    Ok(())
}
