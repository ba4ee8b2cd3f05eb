//! The workloads that are SQL statements: Nexmark's, and two of SABER's.

use super::Input;
use super::generators::{road_reports, smart_plugs};
use super::nexmark::Table::{self, Auction, Bid, Person, Side};
use crate::Result;
use crate::table::{Query, Source};

/// The name that stands for all of Nexmark's queries.
pub const NEXMARK: &str = "nexmark";

pub struct Statement {
    pub name: &'static str,
    pub about: &'static str,
    pub(super) sql: &'static str,
    pub(super) input: Input,
}

macro_rules! statements {
    ($($name:literal, $input:expr, $about:expr;)+) => {
        &[$(Statement { name: $name, about: $about, sql: include_str!(concat!("sql/", $name, ".sql")), input: $input }),+]
    };
}

const fn events(tables: &'static [Table]) -> Input {
    Input::Nexmark(tables)
}

pub const STATEMENTS: &[Statement] = statements! {
    "sg3", Input::Seeded("plugs", smart_plugs), "smart grid: each house's plugs above the average, by a window join";
    "lrb2", Input::Seeded("reports", road_reports), "Linear Road: the latest report of each vehicle, 30 s by 1 s";
    "q0", events(&[Bid]), "Nexmark: every bid, unchanged";
    "q1", events(&[Bid]), "Nexmark: prices in another currency";
    "q2", events(&[Bid]), "Nexmark: the bids on a few auctions";
    "q3", events(&[Auction, Person]), "Nexmark: the sellers of one category in three states";
    "q4", events(&[Auction, Bid]), "Nexmark: the average winning price in each category";
    "q5", events(&[Bid]), "Nexmark: the auctions with the most bids, 10 s by 2 s";
    "q6", events(&[Auction, Bid]), "Nexmark: the average price of each seller's last ten sales";
    "q7", events(&[Bid]), "Nexmark: the highest bids of each 10 s";
    "q8", events(&[Person, Auction]), "Nexmark: people who joined and began to sell in the same 10 s";
    "q9", events(&[Auction, Bid]), "Nexmark: each auction with its winning bid";
    "q10", events(&[Bid]), "Nexmark: every bid, with its day and minute as text";
    "q11", events(&[Bid]), "Nexmark: the bids in each session of each bidder";
    "q12", events(&[Bid]), "Nexmark: each bidder's bids in each 10 s";
    "q13", events(&[Bid, Side]), "Nexmark: bids joined with a fixed table";
    "q14", events(&[Bid]), "Nexmark: a filter, and arithmetic on prices, times and text";
    "q15", events(&[Bid]), "Nexmark: each day's bids, bidders and auctions, in three bands of price";
    "q16", events(&[Bid]), "Nexmark: the same for each channel";
    "q17", events(&[Bid]), "Nexmark: each day's bids and prices for each auction";
    "q18", events(&[Bid]), "Nexmark: each bidder's last bid on each auction";
    "q19", events(&[Bid]), "Nexmark: the ten highest bids on each auction";
    "q20", events(&[Bid, Auction]), "Nexmark: the bids of one category, each with its auction";
    "q21", events(&[Bid]), "Nexmark: a channel's number, by a regular expression";
    "q22", events(&[Bid]), "Nexmark: the folders in each bid's address";
};

impl Statement {
    /// The statement of this name, or all of Nexmark's.
    pub fn matching(name: &str) -> impl Iterator<Item = &'static Self> {
        let is_in_suite = move |each: &Self| name == NEXMARK && matches!(each.input, Input::Nexmark(_));
        STATEMENTS.iter().filter(move |each| each.name == name || is_in_suite(each))
    }

    pub(super) fn query(&self) -> Result<Query> {
        let mut builder = Query::sql(self.sql);
        for (name, schema) in self.input.sources() {
            let source = Source::new(name, &schema);
            builder = builder.source(if schema.position("ts").is_some() { source.time("ts") } else { source });
        }
        builder.build()
    }
}
