//! A stream's state between two batches.
//!
//! All of it is on the host: text has codes for one slot only, and the kernel's one counter equals the first window's.

use std::sync::Arc;

use super::feeder::Feeder;
use super::host::Host;
use super::{Counts, Event, Stream};
use crate::engine::stored::{Decoder, Encoder, Format};
use crate::table::Query;
use crate::table::declaration::Declaration;
use crate::{Options, Result};

const FORMAT: Format = Format { tag: *b"ROWS", name: "snapshot of a query", version: 1 };

/// All that a [`Stream`] has gathered: its open windows and waiting rows, its clocks and its counters. Cheap to clone.
///
/// ```
/// use ringmill::table::{Batch, Column, Query, Schema, Snapshot, Type, Value, Window};
/// use ringmill::{Backend, Options};
///
/// let schema = Schema::new([("x", Type::I32)]);
/// let query = Query::builder(&schema).window(Window::whole().select(["sum(x)"])).build()?;
/// let mut stream = query.open(&Options::new())?;
/// stream.feed(&Batch::new(&schema, [Column::from(vec![1, 2])])?, |_| Ok(()))?;
/// let bytes = stream.snapshot(|_| Ok(()))?.to_bytes();
///
/// let mut stream = query.restore(&Options::new().backend(Backend::Cpu), &Snapshot::from_bytes(&bytes)?)?;
/// let results = stream.collect([Batch::new(&schema, [Column::from(vec![4])])?])?;
/// assert_eq!(results.row(0)[2], Value::I64(7));
/// # Ok::<(), ringmill::Error>(())
/// ```
#[derive(Clone)]
pub struct Snapshot {
    bytes: Arc<Vec<u8>>,
    counts: Counts,
}

impl Snapshot {
    /// The form to store, with a format version and a checksum. Later releases read it too.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.bytes.to_vec()
    }

    /// Reads what [`Snapshot::to_bytes`] gave. Damage is an error of the kind [`Snapshot`](crate::ErrorKind::Snapshot).
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let counts = Counts::load(&mut Decoder::open(FORMAT, bytes)?)?;
        Ok(Self { bytes: Arc::new(bytes.into()), counts })
    }

    /// The stream's counters when it was taken. Feed a restored stream from row `rows_in` on, or each of several
    /// sources from [`Stream::rows_fed`] on.
    pub fn counts(&self) -> Counts {
        self.counts
    }
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Snapshot").field("bytes", &self.bytes.len()).field("counts", &self.counts).finish()
    }
}

impl Counts {
    fn save(self, encoder: &mut Encoder) {
        let Self { rows_in, rows_out, batches, late, bad, unmatched } = self;
        [rows_in, rows_out, batches, late, bad, unmatched].into_iter().for_each(|count| encoder.number(count));
    }

    fn load(decoder: &mut Decoder) -> Result<Self> {
        let mut next = || decoder.number();
        Ok(Self {
            rows_in: next()?,
            rows_out: next()?,
            batches: next()?,
            late: next()?,
            bad: next()?,
            unmatched: next()?,
        })
    }
}

impl Stream {
    /// Drains into `sink`, and saves what the stream holds then. The stream goes on.
    pub fn snapshot(&mut self, sink: impl FnMut(Event) -> Result<()>) -> Result<Snapshot> {
        self.drain(sink)?;
        self.host.steps().try_for_each(|step| step.require_room_to_save())?;
        let mut encoder = Encoder::new(FORMAT);
        let counts = self.counts();
        counts.save(&mut encoder);
        self.query.plan.declaration.save(&mut encoder);
        for feeder in &self.feeders {
            encoder.number(feeder.greatest as u64);
            if self.query.plan.declaration.is_statement() {
                encoder.number(feeder.rows);
                encoder.number(feeder.has_ended.into());
            }
        }
        self.host.steps().for_each(|step| step.save(&mut encoder));
        Ok(Snapshot { bytes: Arc::new(encoder.seal()), counts })
    }

    /// `essence` gives the part of a declaration that must not differ.
    pub(super) fn restore(
        query: &Query,
        options: &Options,
        snapshot: &Snapshot,
        essence: fn(&Declaration) -> Declaration,
    ) -> Result<Self> {
        let mut decoder = Decoder::open(FORMAT, &snapshot.bytes)?;
        let plan = &query.plan;
        let counts = Counts::load(&mut decoder)?;
        essence(&plan.declaration).expect(&essence(&Declaration::load(&mut decoder)?))?;
        let mut feeders: Vec<_> = plan.sources.iter().map(Feeder::new).collect();
        for feeder in &mut feeders {
            feeder.greatest = decoder.number()? as i64;
            feeder.rows = counts.rows_in;
            if plan.declaration.is_statement() {
                feeder.rows = decoder.number()?;
                feeder.has_ended = decoder.number()? != 0;
            }
        }
        let mut host = Host::new(plan, options)?;
        host.counts = counts;
        host.load(&mut decoder, |source| feeders[source].clock())?;
        decoder.finish()?;
        Self::start(query, options, feeders, host)
    }
}
