//! Seeded rows with the fields that the queries read. Every float is a small multiple of a power of two, so that
//! sums are exact in any order and results can be compared bit for bit.

use fastrand::Rng;

use crate::Result;
use crate::table::{Batch, Column, Schema, Type};

pub type Generator = fn(usize, &mut Rng) -> Vec<(&'static str, Column)>;

/// Event time goes by the rows, not by the clock, so the windows are the same at any speed.
pub const NANOSECONDS_PER_ROW: i64 = 50_000;
const PLUGS: i32 = 2125;
const VEHICLES: i32 = 5000;
const ADS: u64 = 1000;
const ADS_PER_CAMPAIGN: u64 = 10;

/// The time, and then the generator's fields.
pub fn schema(generator: Generator) -> Schema {
    let fields = generator(0, &mut Rng::with_seed(0)).into_iter().map(|(name, column)| (name, column.ty()));
    Schema::new([("ts", Type::Timestamp)].into_iter().chain(fields))
}

/// Every column but the time.
pub fn columns(generator: Generator, rows: usize, seed: u64) -> Vec<Column> {
    generator(rows, &mut Rng::with_seed(seed)).into_iter().map(|(_, column)| column).collect()
}

/// These columns as the rows of the stream from `first` on.
pub fn batch(schema: &Schema, columns: &[Column], first: u64) -> Result<Batch> {
    let times = (first as i64..).take(columns[0].len()).map(|row| row * NANOSECONDS_PER_ROW);
    Batch::new(schema, [Column::timestamps(times.collect())].into_iter().chain(columns.iter().cloned()))
}

fn column<T>(rows: usize, value: impl FnMut(usize) -> T) -> Column
where
    Vec<T>: Into<Column>,
{
    (0..rows).map(value).collect::<Vec<_>>().into()
}

pub fn cluster_tasks(rows: usize, rng: &mut Rng) -> Vec<(&'static str, Column)> {
    vec![
        ("job", column(rows, |_| 6_000_000_000 + rng.i64(0..1000))),
        ("event_type", column(rows, |_| rng.i32(0..4))),
        ("category", column(rows, |_| rng.i32(0..4))),
        ("cpu", column(rows, |_| f32::from(rng.u8(..)) / 512.0)),
    ]
}

pub fn smart_plugs(rows: usize, rng: &mut Rng) -> Vec<(&'static str, Column)> {
    let plugs: Vec<i32> = (0..rows).map(|_| rng.i32(0..PLUGS)).collect();
    vec![
        ("value", column(rows, |_| f32::from(rng.u16(..4096)) / 8.0)),
        ("plug", column(rows, |row| plugs[row] / 40 % 8)),
        ("household", column(rows, |row| plugs[row] / 320)),
        ("house", column(rows, |row| plugs[row] % 40)),
    ]
}

/// Four highways of a hundred miles, with a jam in every eighth mile. A vehicle stays near one place.
pub fn road_reports(rows: usize, rng: &mut Rng) -> Vec<(&'static str, Column)> {
    let vehicles: Vec<i32> = (0..rows).map(|_| rng.i32(0..VEHICLES)).collect();
    let positions: Vec<i32> = vehicles.iter().map(|vehicle| vehicle / 8 * 7919 % 527_000 + rng.i32(0..1000)).collect();
    vec![
        ("vehicle", vehicles.clone().into()),
        ("speed", column(rows, |row| f32::from(rng.u8(0..40) + if positions[row] / 5280 % 8 == 0 { 0 } else { 45 }))),
        ("highway", column(rows, |row| vehicles[row] % 4)),
        ("lane", column(rows, |_| rng.i32(0..5))),
        ("direction", column(rows, |row| vehicles[row] / 4 % 2)),
        ("position", positions.into()),
    ]
}

/// As long as a UUID, which the benchmark's identifiers are.
fn identifier(kind: u64, number: u64) -> String {
    let mut rng = Rng::with_seed(kind << 32 | number);
    [8, 4, 4, 4, 12].map(|digits| (0..digits).map(|_| rng.digit(16)).collect::<String>()).join("-")
}

pub fn ad_events(rows: usize, rng: &mut Rng) -> Vec<(&'static str, Column)> {
    let ads: Vec<String> = (0..ADS).map(|ad| identifier(0, ad)).collect();
    vec![
        ("ad", column(rows, |_| ads[rng.usize(..ads.len())].as_str())),
        ("event_type", column(rows, |_| ["view", "click", "purchase"][rng.usize(..3)])),
    ]
}

pub fn campaigns() -> Result<Batch> {
    let ads = column(ADS as usize, |ad| identifier(0, ad as u64));
    let campaigns = column(ADS as usize, |ad| identifier(1, ad as u64 / ADS_PER_CAMPAIGN));
    Batch::new(&Schema::new([("ad", Type::String), ("campaign", Type::String)]), [ads, campaigns])
}
