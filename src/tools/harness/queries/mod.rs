//! The field's standard queries: SABER's (Koliousis et al., 2016), the Yahoo benchmark and Nexmark.

mod digest;
mod feed;
mod generators;
mod nexmark;
mod save;
mod statements;
mod subject;

pub use save::save;
pub use statements::Statement;
pub use subject::OnQuery;

use std::time::Duration;

use crate::Result;
use crate::table::{Lookup, Query, Schema, Window};
use generators::Generator;
use nexmark::Table;
use statements::{NEXMARK, STATEMENTS};

/// The queries that are made of stages.
const STAGED: [(&str, &str); 8] = [
    ("cm1", "cluster monitoring: the sum of CPU by category, 60 s by 1 s"),
    ("cm2", "cluster monitoring: a filter, then the average by job"),
    ("sg1", "smart grid: the average load, 3,600 s by 1 s"),
    ("sg2", "smart grid: the same by plug, household and house"),
    ("lrb1", "Linear Road: a projection"),
    ("lrb3", "Linear Road: the segments that are slow, 300 s by 1 s"),
    ("lrb4", "Linear Road: the distinct vehicles in each segment, 30 s by 1 s"),
    ("yahoo", "ad events: a filter, a lookup, and counts in windows of 10 s"),
];
/// The rows in a batch of one of Nexmark's queries, unless a size is given. The command reads as many at a time.
const NEXMARK_BATCH_ROWS: usize = 16_384;

/// Every name, and a line about it.
pub fn list() -> impl Iterator<Item = (&'static str, &'static str)> {
    let statements = STATEMENTS.iter().map(|each| (each.name, each.about));
    STAGED.into_iter().chain(statements).chain([(NEXMARK, "all of Nexmark's queries")])
}

/// Where a query's rows come from.
#[derive(Clone, Copy)]
enum Input {
    /// One source of this name.
    Seeded(&'static str, Generator),
    Nexmark(&'static [Table]),
}

impl Input {
    /// Each source's name and fields. Its time, if it has one, is `ts`.
    fn sources(self) -> Vec<(&'static str, Schema)> {
        match self {
            Self::Seeded(name, generator) => vec![(name, generators::schema(generator))],
            Self::Nexmark(tables) => tables.iter().map(|table| (table.name(), table.schema())).collect(),
        }
    }
}

#[derive(Clone)]
pub struct Standard {
    pub name: &'static str,
    pub query: Query,
    input: Input,
}

impl Standard {
    /// The queries that this name stands for, if any.
    pub fn named(name: &str) -> Result<Vec<Self>> {
        let staged = STAGED.into_iter().filter(|&(each, _)| each == name).map(|(name, _)| Self::staged(name));
        let of_statement = |each: &Statement| Ok(Self { name: each.name, query: each.query()?, input: each.input });
        staged.chain(Statement::matching(name).map(of_statement)).collect()
    }

    pub fn usual_rows(&self) -> Option<usize> {
        matches!(self.input, Input::Nexmark(_)).then_some(NEXMARK_BATCH_ROWS)
    }

    fn staged(name: &'static str) -> Result<Self> {
        let generator: Generator = match name {
            "cm1" | "cm2" => generators::cluster_tasks,
            "sg1" | "sg2" => generators::smart_plugs,
            "lrb1" | "lrb3" | "lrb4" => generators::road_reports,
            _ => generators::ad_events,
        };
        let query = Query::builder(&generators::schema(generator)).time("ts");
        let window = |size, slide| Window::time(Duration::from_secs(size)).slide(Duration::from_secs(slide));
        let segment = ["highway", "direction", "position // 5280 AS segment"];
        let query = match name {
            "cm1" => query.window(window(60, 1).by(["category"]).select(["sum(cpu) AS total_cpu"])),
            "cm2" => query.filter("event_type = 1").window(window(60, 1).by(["job"]).select(["avg(cpu) AS mean_cpu"])),
            "sg1" => query.window(window(3600, 1).select(["avg(value) AS load"])),
            "sg2" => query.window(window(3600, 1).by(["plug", "household", "house"]).select(["avg(value) AS load"])),
            "lrb1" => query.map(["ts", "vehicle", "speed", "lane"].into_iter().chain(segment)),
            "lrb3" => query.window(window(300, 1).by(segment).select(["avg(speed) AS speed"])).filter("speed < 40"),
            "lrb4" => query
                .window(window(30, 1).by(segment.into_iter().chain(["vehicle"])))
                .window(window(1, 1).by(["highway", "direction", "segment"]).select(["count(*) AS vehicles"])),
            _ => query
                .filter("event_type = 'view'")
                .lookup(Lookup::new(generators::campaigns()?, ["ad"]))
                .window(window(10, 10).by(["campaign"]).select(["count(*) AS views"])),
        };
        Ok(Self { name, query: query.build()?, input: Input::Seeded("input", generator) })
    }
}
