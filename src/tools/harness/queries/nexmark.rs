//! Nexmark's people, auctions and bids as batches. The `nexmark` crate makes the events, 10,000 for each second.

use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::{Event, EventType};

use crate::Result;
use crate::table::{Batch, Column, Schema, Type, Value, Values};

/// 2026-03-14T23:59:00Z, so that a million events lie in two days.
const BASE_MILLISECONDS: u64 = 1_773_532_740_000;
const SIDE_ROWS: i64 = 10_000;
/// Events come in rounds of one person, three auctions and 46 bids.
const ROUND_EVENTS: u64 = 50;
const ROUND_AUCTIONS: u64 = 3;
const ROUND_NANOSECONDS: i64 = 5_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Table {
    Person,
    Auction,
    Bid,
    /// A fixed table, with no time.
    Side,
}

/// What a column holds, which decides how it changes from one round to the next.
#[derive(Clone, Copy)]
enum Holds {
    PersonId,
    AuctionId,
    Time,
    Number,
    Text,
}

impl Table {
    pub fn name(self) -> &'static str {
        ["person", "auction", "bid", "side"][self as usize]
    }

    fn fields(self) -> &'static [(&'static str, Holds)] {
        use Holds::{AuctionId, Number, PersonId, Text, Time};

        match self {
            Self::Person => &[
                ("ts", Time),
                ("id", PersonId),
                ("name", Text),
                ("email", Text),
                ("credit_card", Text),
                ("city", Text),
                ("state", Text),
                ("extra", Text),
            ],
            Self::Auction => &[
                ("ts", Time),
                ("id", AuctionId),
                ("item", Text),
                ("description", Text),
                ("initial_bid", Number),
                ("reserve", Number),
                ("expires", Time),
                ("seller", PersonId),
                ("category", Number),
                ("extra", Text),
            ],
            Self::Bid => &[
                ("ts", Time),
                ("auction", AuctionId),
                ("bidder", PersonId),
                ("price", Number),
                ("channel", Text),
                ("url", Text),
                ("extra", Text),
            ],
            Self::Side => &[("id", Number), ("label", Text)],
        }
    }

    pub fn schema(self) -> Schema {
        Schema::new(self.fields().iter().map(|&(name, holds)| match holds {
            Holds::Time => (name, Type::Timestamp),
            Holds::Text => (name, Type::String),
            Holds::PersonId | Holds::AuctionId | Holds::Number => (name, Type::I64),
        }))
    }

    /// Turns these rows into ones that come so many rounds later, about new people and new auctions.
    pub fn move_on(self, rows: &mut Batch, rounds: u64) {
        for ((_, holds), column) in self.fields().iter().zip(rows.columns_mut()) {
            let step = match holds {
                Holds::PersonId => 1,
                Holds::AuctionId => ROUND_AUCTIONS as i64,
                Holds::Time => ROUND_NANOSECONDS,
                Holds::Number | Holds::Text => continue,
            };
            if let Values::I64(numbers) | Values::Timestamp(numbers) = &mut column.values {
                numbers.iter_mut().for_each(|number| *number += step * rounds as i64);
            }
        }
    }
}

pub fn side_table() -> Result<Batch> {
    let ids: Vec<i64> = (0..SIDE_ROWS).collect();
    let labels: Vec<String> = ids.iter().map(i64::to_string).collect();
    Batch::new(&Table::Side.schema(), [ids.into(), labels.into()])
}

/// The events of some tables, in order. Those of the others are passed over.
pub struct Events {
    tables: Vec<(Table, Schema)>,
    /// One for each kind of event, in the order of `Table`.
    generators: [EventGenerator; 3],
    /// How many events have gone by, of any table.
    pub position: u64,
}

impl Events {
    pub fn new(tables: &[Table]) -> Self {
        let all = EventGenerator::new(NexmarkConfig { base_time: BASE_MILLISECONDS, ..NexmarkConfig::default() });
        let kinds = [EventType::Person, EventType::Auction, EventType::Bid];
        Self {
            tables: tables.iter().map(|&table| (table, table.schema())).collect(),
            generators: kinds.map(|kind| all.clone().with_type_filter(kind)),
            position: 0,
        }
    }

    /// The rounds that have begun.
    pub fn rounds(&self) -> u64 {
        self.position.div_ceil(ROUND_EVENTS)
    }

    /// A batch for each table, with the next `rows` rows in all, or as many as there are before the event `end`.
    pub fn take(&mut self, mut rows: usize, end: u64) -> Result<Vec<Batch>> {
        let empty = |schema: &Schema| schema.fields().iter().map(|field| Column::new(field.ty)).collect();
        let mut columns: Vec<Vec<Column>> = self.tables.iter().map(|(_, schema)| empty(schema)).collect();
        while rows > 0 && self.position < end {
            let table = match self.position % ROUND_EVENTS {
                0 => Table::Person,
                1..=ROUND_AUCTIONS => Table::Auction,
                _ => Table::Bid,
            };
            self.position += 1;
            if let Some(source) = self.tables.iter().position(|&(each, _)| each == table)
                && let Some(event) = self.generators[table as usize].next()
            {
                columns[source].iter_mut().zip(row(&event)).try_for_each(|(column, value)| column.push(value))?;
                rows -= 1;
            }
        }
        self.tables.iter().zip(columns).map(|((_, schema), columns)| Batch::new(schema, columns)).collect()
    }
}

fn row(event: &Event) -> Vec<Value<'_>> {
    let time = |milliseconds: u64| Value::Timestamp(milliseconds as i64 * 1_000_000);
    let number = |number: usize| Value::I64(number as i64);
    match event {
        Event::Person(person) => vec![
            time(person.date_time),
            number(person.id),
            Value::String(&person.name),
            Value::String(&person.email_address),
            Value::String(&person.credit_card),
            Value::String(&person.city),
            Value::String(&person.state),
            Value::String(&person.extra),
        ],
        Event::Auction(auction) => vec![
            time(auction.date_time),
            number(auction.id),
            Value::String(&auction.item_name),
            Value::String(&auction.description),
            number(auction.initial_bid),
            number(auction.reserve),
            time(auction.expires),
            number(auction.seller),
            number(auction.category),
            Value::String(&auction.extra),
        ],
        Event::Bid(bid) => vec![
            time(bid.date_time),
            number(bid.auction),
            number(bid.bidder),
            number(bid.price),
            Value::String(&bid.channel),
            Value::String(&bid.url),
            Value::String(&bid.extra),
        ],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLES: [Table; 3] = [Table::Person, Table::Auction, Table::Bid];

    #[test]
    fn the_tables_hold_the_events_of_the_crates_own_stream() {
        let batches = Events::new(&TABLES).take(usize::MAX, 230).unwrap();
        let config = NexmarkConfig { base_time: BASE_MILLISECONDS, ..NexmarkConfig::default() };
        let mut seen = [0; 3];
        for event in EventGenerator::new(config).take(230) {
            let table = event.event_type() as usize;
            assert_eq!(batches[table].row(seen[table]), row(&event));
            seen[table] += 1;
        }
        assert_eq!(batches.iter().map(Batch::len).collect::<Vec<_>>(), seen);
    }

    #[test]
    fn rows_that_are_moved_on_have_the_times_and_ids_of_later_events() {
        let mut events = Events::new(&TABLES[..2]);
        let mut moved = events.take(usize::MAX, 200).unwrap();
        let rounds = events.rounds();
        let later = events.take(usize::MAX, 400).unwrap();
        for ((table, moved), later) in TABLES.iter().zip(&mut moved).zip(&later) {
            table.move_on(moved, rounds);
            assert_eq!(moved.columns()[..2], later.columns()[..2]);
        }
    }
}
