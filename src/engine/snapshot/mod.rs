//! All that a stream carries past a batch boundary, taken from one engine and given to another.

mod format;

use super::Engine;
use super::control::Shared;
use super::slot_writer::SlotWriter;
use crate::backend::lock;
use crate::error::{ensure, error};
use crate::operator::plan::Rescaling;
use crate::pipeline::{Carried, Chain, Stage};
use crate::{Record, Result, Shape};

/// The state of a stream between two batches. [`Options::restore`](crate::Options::restore) goes on from it.
///
/// ```
/// use ringmill::{Engine, Options, Pipeline, Snapshot, operator::Scan};
///
/// let sums = Pipeline::<u32, u32>::builder().stage(Scan::new()).build()?;
/// let mut engine = Engine::open(&sums)?;
/// engine.process(&[1, 2])?;
/// let saved: Vec<u8> = engine.snapshot()?.to_bytes();
///
/// let snapshot = Snapshot::from_bytes(&saved)?;
/// assert_eq!(snapshot.records(), 2);
/// assert_eq!(Options::new().restore(&sums, &snapshot)?.process(&[3])?, [6]);
/// # Ok::<(), ringmill::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct Snapshot {
    /// The identity of the input, and then of each stage.
    identities: Vec<Identity>,
    records: u64,
    batches: u64,
    live: Vec<u32>,
    memory: SavedState,
    merged: Vec<u8>,
}

#[derive(Clone, PartialEq)]
struct Identity {
    name: String,
    checksum: u32,
}

#[derive(Clone, PartialEq)]
enum SavedState {
    /// For a sequential layout: each stage's state, history and position.
    Carried(Vec<Carried>),
    /// For independent slots: the stream's last records, from which any layout can work out the rest.
    Tail(Vec<u8>),
}

/// Every release has to give the same answers here, so they rest on what users chose and not on generated text.
fn identities(chain: &Chain) -> Vec<Identity> {
    std::iter::once(Identity { name: describe(&chain.input), checksum: 0 })
        .chain(chain.stages.iter().map(|stage| Identity::of(stage, stage.plan.settings)))
        .collect()
}

fn describe(shape: &Shape) -> String {
    format!("{} × {}", shape.channels(), shape.element())
}

impl Identity {
    fn of(stage: &Stage, settings: Option<u32>) -> Self {
        let plan = &stage.plan;
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(describe(&stage.output).as_bytes());
        let rate = plan.rate().map_or([0; 3], |rate| [rate.up, rate.down, rate.offset]);
        let lengths = [plan.history, plan.state.len(), stage.live_as.as_ref().map_or(0, |_| plan.params.len())];
        rate.iter().chain(&lengths).for_each(|&number| checksum.update(&(number as u64).to_le_bytes()));
        match (settings, &stage.live_as) {
            (Some(settings), None) => checksum.update(&settings.to_le_bytes()),
            (Some(_), Some(_)) => {}
            (None, live) => {
                checksum.update(plan.wgsl.as_bytes());
                checksum.update(bytemuck::cast_slice(if live.is_some() { &[] } else { &plan.params }));
            }
        }
        Self { name: stage.name.clone(), checksum: checksum.finalize() }
    }

    /// What the state needs, if this is the stage as it was known with its state unscaled.
    fn rescaling<'a>(&self, stage: &'a Stage) -> Option<&'a Rescaling> {
        let rescaling = stage.plan.rescaling.as_ref()?;
        (*self == Self::of(stage, Some(rescaling.settings))).then_some(rescaling)
    }
}

impl Snapshot {
    /// The records that had been pushed, since the start of the stream: where its input goes on.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// The batches that had been pushed, since the start of the stream.
    pub fn batches(&self) -> u64 {
        self.batches
    }

    /// Every slot that was published must be done.
    pub(super) fn take(slot_writer: &SlotWriter, shared: &Shared, merged: Vec<u8>) -> Result<Self> {
        let layout = &*shared.layout;
        let memory = if layout.sequential && layout.chain.carries_anything() {
            SavedState::Carried(shared.driver.carried()?)
        } else {
            SavedState::Tail(slot_writer.framer.tail().into())
        };
        let (records, batches) = shared.resumed_at;
        Ok(Self {
            identities: identities(&layout.chain),
            records: records + shared.pushed.records(),
            batches: batches + shared.pushed.batches(),
            live: lock(&shared.live).clone(),
            memory,
            merged,
        })
    }

    pub(super) fn needs_one_lane(&self) -> bool {
        matches!(self.memory, SavedState::Carried(_))
    }

    fn check_identity(&self, chain: &Chain) -> Result<()> {
        let saved = &self.identities;
        let own = identities(chain);
        let outline = |all: &[Identity]| {
            all.iter().map(|each| each.name.escape_debug().to_string()).collect::<Vec<_>>().join(" → ")
        };
        let was = outline(saved);
        let is = outline(&own);
        let remedy = "restore it with the pipeline that it was taken from, or start afresh";
        ensure!(
            was == is && saved.len() == own.len(),
            Snapshot,
            "the snapshot is of another pipeline ({was}, not {is}): {remedy}"
        );
        let mut stages = saved.iter().zip(&own).skip(1).zip(&chain.stages);
        match stages.position(|((saved, own), stage)| saved != own && saved.rescaling(stage).is_none()) {
            Some(index) => {
                Err(chain.stages[index].blame(error!(Snapshot, "its settings are not those in the snapshot: {remedy}")))
            }
            None => Ok(()),
        }
    }

    /// The stream's position before the tail.
    pub(super) fn start(&self, chain: &Chain) -> u64 {
        match &self.memory {
            SavedState::Carried(_) => self.records,
            SavedState::Tail(tail) => self.records.saturating_sub((tail.len() / chain.input.record_bytes()) as u64),
        }
    }

    /// What a sequential layout of this chain has to start from.
    pub(super) fn starting_point(&self, chain: &Chain) -> Result<Vec<Carried>> {
        self.check_identity(chain)?;
        // No real stream is longer, and positions are multiplied by rates.
        let is_plausible = |position: u64| position < 1 << 62;
        let lengths =
            |all: &[Carried]| all.iter().map(|each| (each.state.len(), each.history.len())).collect::<Vec<_>>();
        let fits = match &self.memory {
            SavedState::Carried(carried) => {
                lengths(carried) == lengths(&chain.starting_at(0))
                    && carried.iter().all(|each| is_plausible(each.position))
            }
            SavedState::Tail(tail) => !chain.is_sequential() && tail.len().is_multiple_of(chain.input.record_bytes()),
        };
        ensure!(
            fits && self.live.len() == chain.live_words() && is_plausible(self.records) && is_plausible(self.batches),
            Snapshot,
            "the snapshot's state does not fit the pipeline that it names: use an earlier one, or start afresh"
        );
        let SavedState::Carried(carried) = &self.memory else { return Ok(chain.starting_at(self.start(chain))) };
        let mut carried = carried.clone();
        for ((carried, saved), stage) in carried.iter_mut().zip(&self.identities[1..]).zip(&chain.stages) {
            if let Some(rescaling) = saved.rescaling(stage) {
                rescaling.apply(&mut carried.state);
            }
        }
        Ok(carried)
    }

    /// Brings an engine that was started at [`Snapshot::starting_point`] the rest of the way.
    pub(super) fn resume<In: Record, Out: Record>(&self, engine: &mut Engine<In, Out>) -> Result<()> {
        let control = engine.control().clone();
        let shared = &*control.shared;
        shared.set_live(0, &self.live);
        engine.producer.parts().0.framer.skip_to(self.start(&shared.layout.chain));
        if let SavedState::Tail(tail) = &self.memory
            && !tail.is_empty()
        {
            engine.process(&bytemuck::pod_collect_to_vec(tail))?;
            shared.pushed.reset();
            shared.pulled.reset();
        }
        let Some(mut merger) = shared.layout.chain.start_merger() else { return Ok(()) };
        ensure!(
            merger.restore(&self.merged),
            Snapshot,
            "the last stage's `Merge::restore` refused what it had saved: start afresh"
        );
        engine.consumer.slot_reader.merger = Some(merger);
        Ok(())
    }
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Snapshot")
            .field("records", &self.records)
            .field("batches", &self.batches)
            .finish_non_exhaustive()
    }
}
