//! A query's endless input. It is generated before any clock runs, and then sent over and over with later times.

use super::Input;
use super::generators::{self, Generator, NANOSECONDS_PER_ROW};
use super::nexmark::{Events, Table};
use crate::Result;
use crate::table::{Batch, Column, Schema};
use crate::tools::harness::subject::ROTATION;

/// A last row this much later closes a window of every query on seeded rows, however short the run was.
const CLOSING_ROWS: u64 = 11_000_000_000 / NANOSECONDS_PER_ROW as u64;

pub struct Feed {
    lap: Lap,
    rows: usize,
    /// How many times `next` has been called.
    pub sent: u64,
}

enum Lap {
    Seeded { schema: Schema, rotation: Vec<Vec<Column>> },
    Nexmark { tables: &'static [Table], batches: Vec<Vec<Batch>>, rounds: u64 },
}

impl Feed {
    /// Batches of `rows` rows. Nexmark's events repeat after no fewer than `lap_events`.
    pub fn new(input: Input, rows: usize, lap_events: u64) -> Result<Self> {
        let lap = match input {
            Input::Seeded(_, generator) => {
                let rotation = (0..ROTATION as u64).map(|seed| generators::columns(generator, rows, seed)).collect();
                Lap::Seeded { schema: generators::schema(generator), rotation }
            }
            Input::Nexmark(tables) => {
                let mut events = Events::new(tables);
                let mut batches = Vec::new();
                while batches.len() < ROTATION || events.position < lap_events {
                    batches.push(events.take(rows, u64::MAX)?);
                }
                Lap::Nexmark { tables, batches, rounds: events.rounds() }
            }
        };
        Ok(Self { lap, rows, sent: 0 })
    }

    /// The next rows, as a batch for each source. Some of those may be empty.
    pub fn next(&mut self) -> Result<Vec<Batch>> {
        let index = self.sent as usize;
        self.sent += 1;
        match &mut self.lap {
            Lap::Seeded { schema, rotation } => {
                Ok(vec![generators::batch(schema, &rotation[index % ROTATION], (index * self.rows) as u64)?])
            }
            Lap::Nexmark { tables, batches, rounds } => {
                let length = batches.len();
                let batches = &mut batches[index % length];
                if index >= length {
                    tables.iter().zip(&mut *batches).for_each(|(table, batch)| table.move_on(batch, *rounds));
                }
                Ok(batches.clone())
            }
        }
    }

    /// A seeded row that comes long enough after those that were sent to close a few windows.
    pub fn closing_row(&self, generator: Generator) -> Result<Batch> {
        let first = self.sent * self.rows as u64 + CLOSING_ROWS;
        generators::batch(&generators::schema(generator), &generators::columns(generator, 1, 0), first)
    }
}
