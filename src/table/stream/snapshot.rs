//! A stream's state between two batches.
//!
//! All of it is on the host: text has codes for one slot only, and the kernel's one counter equals the first window's.

use std::sync::Arc;

use super::collector::Collector;
use super::feeder::Feeder;
use super::{Counts, Event, Stream};
use crate::engine::stored::{Decoder, Encoder, Format};
use crate::table::Query;
use crate::table::declaration::Declaration;
use crate::{Options, Result};

const FORMAT: Format = Format { tag: *b"ROWS", name: "snapshot of a query", version: 1 };

/// All that a [`Stream`] has gathered: its open windows, its greatest event time and its counters. Cheap to clone.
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

    /// The stream's counters when it was taken. Feed a restored stream from row `rows_in` on.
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
        self.collector.host.windows.iter().try_for_each(|windows| windows.require_room_to_save())?;
        let mut encoder = Encoder::new(FORMAT);
        let counts = self.counts();
        counts.save(&mut encoder);
        self.query.compiled.declaration.save(&mut encoder);
        encoder.number(self.feeder.greatest as u64);
        self.collector.host.windows.iter().for_each(|windows| windows.save(&mut encoder));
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
        let mut feeder = Feeder::new(query);
        let mut collector = Collector::new(query);
        collector.counts = Counts::load(&mut decoder)?;
        essence(&query.compiled.declaration).expect(&essence(&Declaration::load(&mut decoder)?))?;
        feeder.rows = collector.counts.rows_in;
        feeder.greatest = decoder.number()? as i64;
        collector.host.windows.iter_mut().try_for_each(|windows| windows.load(&mut decoder))?;
        decoder.finish()?;
        Self::start(query, options, feeder, collector)
    }
}
