//! Arrow's record batches into a query and out of it.
//!
//!     cargo run --release --features arrow --example arrow

use std::sync::Arc;
use std::time::Duration;

use arrow_array::{ArrayRef, Float32Array, RecordBatch, StringArray, TimestampSecondArray};
use ringmill::Options;
use ringmill::table::{Batch, Event, Query, Schema, Window};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let readings = RecordBatch::try_from_iter([
        ("ts", Arc::new(TimestampSecondArray::from(vec![0, 20, 40, 70])) as ArrayRef),
        ("sensor", Arc::new(StringArray::from(vec!["a", "b", "a", "a"]))),
        ("watts", Arc::new(Float32Array::from(vec![Some(1.0), None, Some(2.0), Some(8.0)]))),
    ])?;
    let minutes = Window::time(Duration::from_secs(60)).by(["sensor"]).select(["avg(watts) AS mean"]);
    let query = Query::builder(&Schema::from_arrow(&readings.schema())?).time("ts").window(minutes).build()?;

    let mut results = Vec::new();
    let mut sink = |event| match event {
        Event::Rows(rows) => rows.to_arrow().map(|records| results.push(records)),
        Event::Bad(bad) => Err(bad.into()),
        _ => Ok(()),
    };
    let mut stream = query.open(&Options::new())?;
    stream.feed(&Batch::from_arrow(query.input(), &readings)?, &mut sink)?;
    stream.finish(&mut sink)?;
    results.iter().for_each(|records| println!("{:?}", records.column_by_name("mean")));
    Ok(())
}
