//! Which stage reads what: the keys `name` and `from`.

use std::collections::HashMap;
use std::ops::Range;

use super::table::{Table, Value, suggestion};
use crate::Result;

/// The one `op` that reads several streams.
pub const ZIP: &str = "zip";

/// A source or a stage, by its index among its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stream {
    Source(usize),
    Stage(usize),
}

/// A stage's place in the graph.
pub struct Wires {
    pub name: Option<String>,
    pub from: Vec<Stream>,
}

/// A stream that a stage reads, and where that was written if it was.
type Read = (Stream, Option<Range<usize>>);

/// A name has to fit in `-o NAME=FILE`, and on one line of a message.
pub fn name<'a>(value: Value<'a>) -> Result<&'a str> {
    let name = value.text()?;
    if name.is_empty() || name.contains(|letter: char| letter == '=' || letter.is_control()) {
        return Err(value.expected("at least one character long, on one line, and without `=`"));
    }
    Ok(name)
}

pub fn is_zip(stage: &Table) -> bool {
    stage.get("op").is_some_and(|op| op.text().is_ok_and(|op| op == ZIP))
}

/// The wires of each stage, given the sources' names and any tables that declare them.
pub fn parse(source_names: &[&str], sources: &[Table], stages: &[Table]) -> Result<Vec<Wires>> {
    let names = Names::collect(source_names, sources, stages)?;
    let reads = stages.iter().enumerate().map(|(index, stage)| names.read_by(index, stage));
    let reads = reads.collect::<Result<Vec<_>>>()?;
    let mut wires = Vec::new();
    for (index, stage) in stages.iter().enumerate() {
        check_order(index, stages, &reads)?;
        let from = reads[index].iter().map(|(stream, _)| *stream).collect();
        wires.push(Wires { name: stage.get("name").map(name).transpose()?.map(String::from), from });
    }
    Ok(wires)
}

struct Names<'a> {
    sources: &'a [&'a str],
    in_order: Vec<&'a str>,
    streams: HashMap<&'a str, Stream>,
}

impl<'a> Names<'a> {
    fn collect(source_names: &'a [&'a str], sources: &[Table<'a>], stages: &[Table<'a>]) -> Result<Self> {
        let mut names = Self { sources: source_names, in_order: Vec::new(), streams: HashMap::new() };
        if sources.is_empty() {
            names.in_order.push(source_names[0]);
            names.streams.insert(source_names[0], Stream::Source(0));
        }
        let sources = sources.iter().zip((0..).map(Stream::Source));
        for (table, stream) in sources.chain(stages.iter().zip((0..).map(Stream::Stage))) {
            let Some(value) = table.get("name") else { continue };
            let name = name(value)?;
            let owner = match names.streams.insert(name, stream) {
                Some(Stream::Source(_)) => "a source".into(),
                Some(Stream::Stage(index)) => format!("stage {}", index + 1),
                None => {
                    names.in_order.push(name);
                    continue;
                }
            };
            let message = format!("{name:?} is already the name of {owner}: give each a name of its own");
            return Err(table.file.error(value.raw.span(), message));
        }
        Ok(names)
    }

    fn read_by(&self, index: usize, stage: &Table) -> Result<Vec<Read>> {
        let from = if is_zip(stage) { Some(stage.require("from")?) } else { stage.get("from") };
        let Some(from) = from else { return Ok(vec![(self.read_by_default(index, stage)?, None)]) };
        let written = from.texts().map_err(|_| from.expected("a name in quotes, or for `zip` a list of them"))?;
        if is_zip(stage) && written.len() < 2 {
            return Err(from.expected("a list of two or more names, like [\"input\", \"level\"]"));
        }
        if !is_zip(stage) && written.len() != 1 {
            return Err(from.expected("one name: to read several streams, join them first with `op = \"zip\"`"));
        }
        let find = |(name, span): (&str, Range<usize>)| match self.streams.get(name) {
            Some(&stream) => Ok((stream, Some(span))),
            None => {
                let nearest = suggestion(name, &self.in_order);
                Err(stage.file.error(span, format!("no source or stage is named {name:?}: {nearest}")))
            }
        };
        written.into_iter().map(find).collect()
    }

    fn read_by_default(&self, index: usize, stage: &Table) -> Result<Stream> {
        if let Some(above) = index.checked_sub(1) {
            return Ok(Stream::Stage(above));
        }
        let input = self.sources.iter().position(|&name| name == "input" || self.sources.len() == 1);
        input.map(Stream::Source).ok_or_else(|| {
            let sources = self.sources.join(", ");
            let message = format!("no source is named \"input\", so the first stage needs `from`: one of {sources}");
            stage.file.error(stage.span.clone(), message)
        })
    }
}

/// A stage reads only what is above it, which also rules out cycles.
fn check_order(index: usize, stages: &[Table], reads: &[Vec<Read>]) -> Result<()> {
    for read in &reads[index] {
        let (Stream::Stage(other), Some(span)) = read.clone() else { continue };
        if other < index {
            continue;
        }
        let name = stages[other].require("name")?.text()?;
        let remedy = "read a source or an earlier stage. For feedback, use `iir` or a `wgsl` stage with `state`";
        let message = if other == index {
            format!("{name:?} is this stage, so this makes a cycle: {remedy}")
        } else if depends_on(other, index, reads) {
            format!("{name:?} depends on this stage, so this makes a cycle: {remedy}")
        } else {
            format!("{name:?} comes later in the file, and a stage reads only what is above it: move one of them")
        };
        return Err(stages[index].file.error(span, message));
    }
    Ok(())
}

fn depends_on(stage: usize, ancestor: usize, reads: &[Vec<Read>]) -> bool {
    let mut is_reached = vec![false; reads.len()];
    let mut waiting = vec![stage];
    while let Some(reader) = waiting.pop() {
        for (stream, _) in &reads[reader] {
            if let Stream::Stage(read) = *stream
                && !std::mem::replace(&mut is_reached[read], true)
            {
                waiting.push(read);
            }
        }
    }
    is_reached[ancestor]
}
