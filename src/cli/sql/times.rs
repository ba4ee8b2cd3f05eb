//! What the values of a column show of it as event time.

use std::time::Duration;

use crate::Result;
use crate::cli::progress::Progress;
use crate::io::Origin;
use crate::io::limits::files::DEFAULT_BATCH_ROWS;
use crate::io::table::{ChunkLimits, Finding, Format, ReadOptions, Reader};
use crate::table::Value;

const LIMITS: ChunkLimits = ChunkLimits { rows: DEFAULT_BATCH_ROWS, linger: Duration::ZERO, stops_at_bad_row: false };

/// Reads all rows, and gives what was found in each of the fields.
pub fn measure(origin: Origin, format: Option<Format>, reading: &ReadOptions) -> Result<Vec<Finding>> {
    let mut findings: Vec<_> = reading.fields.iter().flatten().cloned().map(Finding::new).collect();
    let mut reader = Reader::of(origin, format, reading)?;
    let progress = Progress::new(true);
    // The run meets any error again, after the rows before it have given their results.
    while let Ok(Some(chunk)) = reader.read(LIMITS) {
        findings.iter_mut().zip(chunk.rows.columns()).for_each(|(finding, column)| finding.add(column));
        progress.show(reader.share_read(), None);
    }
    Ok(findings)
}

/// The first value of the only field, if it is a number.
pub fn first_number(origin: Origin, format: Option<Format>, reading: &ReadOptions) -> Result<Option<f64>> {
    let mut reader = Reader::of(origin, format, reading)?;
    while let Some(chunk) = reader.read(LIMITS)? {
        if let Some(first) = chunk.rows.columns()[0].iter().find(|value| *value != Value::Null) {
            return Ok(first.to_string().parse().ok());
        }
    }
    Ok(None)
}
