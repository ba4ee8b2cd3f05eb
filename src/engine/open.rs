//! From [`Options`] to running engines: one, one that resumes, or several on one kernel.

use super::auto::Governor;
use super::together::{Opened, Pipelines};
use super::{Engine, Options, Snapshot, tuned};
use crate::backend::{self, Assignment, Request, Started, relay};
use crate::error::{ensure, error};
use crate::gpu::adapter::{self, HOW_TO_GET_ONE};
use crate::{Backend, Memory, Pipeline, Record, Recovery, Result};

impl Options {
    /// Opens a device, compiles the pipeline for it and starts a stream.
    pub fn open<In: Record, Out: Record>(&self, pipeline: &Pipeline<In, Out>) -> Result<Engine<In, Out>> {
        Ok(self.engine(self.start_one(&Assignment::new(&pipeline.chain))?, None))
    }

    /// Like [`Options::open`], but the stream goes on from where `snapshot` was taken, in any mode and on any
    /// back end. Live stages get the parameters that they had then.
    pub fn restore<In: Record, Out: Record>(
        &self,
        pipeline: &Pipeline<In, Out>,
        snapshot: &Snapshot,
    ) -> Result<Engine<In, Out>> {
        let carried = Some(snapshot.starting_point(&pipeline.chain)?.into());
        let one_lane = self.clone().lanes(1);
        self.check()?;
        let options = if snapshot.needs_one_lane() { &one_lane } else { self };
        let mut started = options.start_one(&Assignment { carried, ..Assignment::new(&pipeline.chain) })?;
        let is_narrowed = snapshot.needs_one_lane() && !pipeline.chain.is_sequential();
        if is_narrowed && self.request.lanes.unwrap_or_else(|| default_lanes(&started)) > 1 {
            started.info.notes.push("running on one lane, because the snapshot was taken on one".into());
        }
        let mut engine = self.engine(started, Some(snapshot));
        snapshot.resume(&mut engine).map(|()| engine)
    }

    /// Opens several pipelines on one kernel, each on lanes of its own, so that none waits for another's lease.
    /// Give it a tuple of up to six pipelines, or a slice.
    ///
    /// The engines share their mode, which is never automatic, and their counts of launches and switches. A fault
    /// in one pipeline ends only its stream. On the CPU back end each simply has its own threads.
    ///
    /// ```
    /// use ringmill::operator::{Fir, Scan};
    /// use ringmill::{Options, Pipeline};
    ///
    /// let sums = Pipeline::<u32, u32>::builder().stage(Scan::new()).build()?;
    /// let means = Pipeline::<f32, f32>::builder().stage(Fir::new([0.5, 0.5])).build()?;
    /// let (mut summing, mut smoothing) = Options::new().open_together((&sums, &means))?;
    /// assert_eq!(summing.process(&[1, 2])?, [1, 3]);
    /// assert_eq!(smoothing.process(&[2.0, 4.0])?, [1.0, 3.0]);
    /// # Ok::<(), ringmill::Error>(())
    /// ```
    pub fn open_together<P: Pipelines>(&self, pipelines: P) -> Result<P::Engines> {
        ensure!(
            self.recovery == Recovery::Fail,
            Options,
            "a shared kernel cannot recover from a fault: leave `on_fault` out, or open each pipeline alone"
        );
        let assignments: Vec<_> = pipelines.chains().0.into_iter().map(Assignment::new).collect();
        let started = if assignments.is_empty() { Vec::new() } else { self.start_all(&assignments)? };
        Ok(P::engines(Opened { started: started.into_iter(), stall_timeout: self.request.stall_timeout }))
    }

    fn engine<In: Record, Out: Record>(&self, started: Started, resumes: Option<&Snapshot>) -> Engine<In, Out> {
        let Request { mode, park_after, stall_timeout, .. } = self.request;
        let governor =
            (mode.is_none() && started.info.can_persist).then(|| Governor::new(self.preference, &started, park_after));
        let is_relayed = self.recovery != Recovery::Fail && started.info.backend == Backend::Gpu;
        let stall_timeout = if is_relayed { relay::patience(stall_timeout) } else { stall_timeout };
        Engine::new(started, stall_timeout, governor, resumes)
    }

    #[cfg(feature = "cli")]
    pub(crate) fn start(&self, chain: &std::sync::Arc<crate::pipeline::Chain>) -> Result<Started> {
        self.start_one(&Assignment::new(chain))
    }

    fn start_one(&self, assignment: &Assignment) -> Result<Started> {
        if self.recovery == Recovery::Cpu {
            assignment.chain.twins("on a fault, reopen the device instead")?;
        }
        let started = self.start_all(std::slice::from_ref(assignment))?.remove(0);
        let (adapter, threads, memory) = (started.info.adapter.clone(), started.info.threads, started.info.memory);
        let reopen: relay::Reopen = match self.recovery {
            _ if started.info.backend == Backend::Cpu => return Ok(started),
            Recovery::Fail => return Ok(started),
            Recovery::Cpu => Box::new(|assignment, request| {
                backend::cpu::start(
                    assignment,
                    &Request { memory: None, threads: None, workgroups: None, ..request.clone() },
                )
            }),
            Recovery::Reopen => Box::new(move |assignment, request| {
                let adapter = adapter::find(Some(&adapter))?.ok_or_else(|| error!(Device, "{adapter} is gone"))?;
                let request = Request { memory: Some(memory), threads: Some(threads), ..request.clone() };
                Ok(backend::gpu::start(&adapter, std::slice::from_ref(assignment), &request)?.remove(0))
            }),
        };
        relay::start(started, assignment, &self.request, reopen)
    }

    fn start_all(&self, assignments: &[Assignment]) -> Result<Vec<Started>> {
        self.check()?;
        let on_cpu = || {
            assignments
                .iter()
                .map(|assignment| backend::cpu::start(assignment, &self.request))
                .collect::<Result<Vec<_>>>()
        };
        if self.backend == Some(Backend::Cpu) {
            return on_cpu();
        }
        let needs_gpu = self.backend.is_some()
            || self.request.threads.is_some()
            || self.request.memory.is_some_and(|memory| memory != Memory::Host);
        match adapter::find(self.adapter.as_deref())? {
            Some(adapter) => tuned::start(&adapter, assignments, &self.request, self.wishes),
            None if needs_gpu => {
                Err(error!(Unsupported, "these options need a GPU adapter, and there is none: {HOW_TO_GET_ONE}"))
            }
            None => {
                let mut started = on_cpu()?;
                let note = format!("running on the CPU back end, because there is no GPU adapter: {HOW_TO_GET_ONE}");
                started.iter_mut().for_each(|started| started.info.notes.push(note.clone()));
                Ok(started)
            }
        }
    }
}

/// About as many lanes as the back end would have chosen by itself.
fn default_lanes(started: &Started) -> usize {
    if started.info.backend == Backend::Gpu { usize::MAX } else { crate::limits::spare_cores() }
}
