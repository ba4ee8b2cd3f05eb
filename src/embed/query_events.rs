//! What a query's stream gives, gathered as Arrow's record batches.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow_schema::{ArrowError, SchemaRef};

use crate::Result;
use crate::error::error;
use crate::io::table::{Bad, Format, LateRows, cell_text, row_text};
use crate::table::{BadRow, Event, Query};

/// Record batches with their schema, which is known even if there are none.
#[derive(Clone)]
pub struct Records {
    /// That of every batch.
    pub schema: SchemaRef,
    /// The rows, in order.
    pub batches: Vec<RecordBatch>,
}

impl Records {
    /// Writes an Arrow stream, for a `lookup` stage to name.
    pub fn save(&self, path: &Path) -> Result<()> {
        let write = || -> Result<(), ArrowError> {
            let mut writer =
                arrow_ipc::writer::StreamWriter::try_new_buffered(std::fs::File::create(path)?, &self.schema)?;
            self.batches.iter().try_for_each(|batch| writer.write(batch))?;
            writer.finish()
        };
        write().map_err(|cause| error!(Io, "cannot write {}: {cause}", path.display()).caused_by(cause))
    }
}

/// What a stream has given since it was last asked.
pub struct TableResults {
    /// The results.
    pub rows: Records,
    /// The input rows that came too late.
    pub late: Records,
    /// The bad rows, with the columns of `--bad-rows`.
    pub bad: Records,
}

/// Rows that could not be converted never reach the stream, which therefore numbers a source's others differently.
#[derive(Default)]
struct Unread {
    /// The number of rows that had been fed before each recent one, and the count of the earlier ones.
    recent: Vec<u64>,
    earlier: u64,
}

impl Unread {
    fn count(&self) -> u64 {
        self.earlier + self.recent.len() as u64
    }
}

/// What messages call a source's rows.
pub fn rows_of(source: &str, sources: usize) -> String {
    if sources == 1 { "the input".into() } else { format!("the source {source:?}") }
}

pub struct Events {
    query: Query,
    sets_bad_rows_aside: bool,
    rows: Vec<RecordBatch>,
    late: Vec<RecordBatch>,
    /// Present if there are several sources.
    late_rows: Option<LateRows>,
    /// Each with its source.
    bad: Vec<(usize, Bad)>,
    unread: Vec<Unread>,
}

impl Events {
    pub fn new(query: &Query, sets_bad_rows_aside: bool) -> Self {
        let unread: Vec<_> = query.sources().map(|_| Unread::default()).collect();
        Self {
            query: query.clone(),
            sets_bad_rows_aside,
            rows: Vec::new(),
            late: Vec::new(),
            late_rows: (unread.len() > 1).then(|| LateRows::new(query)),
            bad: Vec::new(),
            unread,
        }
    }

    pub fn take(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Rows(rows) => self.rows.push(rows.to_arrow()?),
            Event::Late(rows) => self.late.push(rows.to_arrow()?),
            Event::LateFrom { source, rows } => {
                let late_rows = self.late_rows.as_ref().expect("only several sources give this event");
                self.late.push(late_rows.widen(source, &rows)?.to_arrow()?);
            }
            Event::Bad(row) => self.set_aside(row.source, self.placed(&row), row.out_of_order)?,
        }
        Ok(())
    }

    pub fn unread_rows(&self) -> u64 {
        self.unread.iter().map(Unread::count).sum()
    }

    pub fn take_unread(&mut self, source: usize, bad: Bad) -> Result<()> {
        let unread = &mut self.unread[source];
        unread.recent.push(bad.place - 1 - unread.count());
        self.set_aside(source, bad, false)
    }

    /// All since the last call. The stream must have been drained.
    pub fn results(&mut self) -> TableResults {
        self.unread.iter_mut().for_each(|unread| *unread = Unread { recent: Vec::new(), earlier: unread.count() });
        let late_schema = self.late_rows.as_ref().map_or(self.query.input(), |late| &late.schema).to_arrow();
        TableResults {
            rows: Records { schema: self.query.output().to_arrow(), batches: std::mem::take(&mut self.rows) },
            late: Records { schema: late_schema, batches: std::mem::take(&mut self.late) },
            bad: self.take_bad(),
        }
    }

    fn name(&self, source: usize) -> &str {
        self.query.sources().nth(source).map_or("", |(name, _)| name)
    }

    fn placed(&self, row: &BadRow) -> Bad {
        let Unread { recent, earlier } = &self.unread[row.source];
        let unread = earlier + recent.partition_point(|&fed| fed <= row.row) as u64;
        let cell = row.column.as_ref().and_then(|name| row.values.column(name));
        Bad {
            place: row.row + unread + 1,
            column: row.column.clone(),
            value: cell.map(|column| cell_text(column.get(0))),
            reason: row.reason.clone(),
            row: row_text(row.values.row(0).into_iter().map(cell_text)),
        }
    }

    fn set_aside(&mut self, source: usize, bad: Bad, is_out_of_order: bool) -> Result<()> {
        if self.sets_bad_rows_aside && !is_out_of_order {
            self.bad.push((source, bad));
            return Ok(());
        }
        let remedy = if is_out_of_order { "" } else { ". The option `bad_rows` sets such rows aside" };
        Err(error!(Operator, "{}{remedy}", bad.describe(&rows_of(self.name(source), self.unread.len()), Format::Arrow)))
    }

    fn take_bad(&mut self) -> Records {
        let mut bad = std::mem::take(&mut self.bad);
        bad.sort_by_key(|(source, bad)| (*source, bad.place));
        let texts = |cell: fn(&Bad) -> Option<&str>| {
            Arc::new(bad.iter().map(|(_, bad)| cell(bad)).collect::<StringArray>()) as ArrayRef
        };
        let sources = Arc::new(StringArray::from_iter_values(bad.iter().map(|(source, _)| self.name(*source))));
        let columns = [
            ("source", sources as ArrayRef),
            ("row", Arc::new(bad.iter().map(|(_, bad)| bad.place as i64).collect::<Int64Array>())),
            ("column", texts(|bad| bad.column.as_deref())),
            ("value", texts(|bad| bad.value.as_deref())),
            ("reason", texts(|bad| Some(&bad.reason))),
            ("text", texts(|bad| Some(&bad.row))),
        ];
        let columns =
            columns.into_iter().skip(usize::from(self.unread.len() == 1)).map(|(name, cells)| (name, cells, true));
        let batch = RecordBatch::try_from_iter_with_nullable(columns).expect("the columns have one length");
        Records { schema: batch.schema(), batches: vec![batch] }
    }
}
