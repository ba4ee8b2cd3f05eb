//! Pipeline files for tables.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use super::lookup_files::LookupFile;
use super::reading;
use super::table::{Table, Text, Value};
use crate::error::{Excerpt, error};
use crate::io::duration;
use crate::io::table::ReadOptions;
use crate::table::{Lookup, Query, QueryBuilder, Schema, Window};
use crate::{Error, ErrorKind, Result};

pub const INPUT_KEYS: [&str; 4] = ["time", "lateness", "valid", "idle"];

/// Adds one stage to a query.
type AddStage = Box<dyn FnOnce(QueryBuilder) -> QueryBuilder>;
type Parser = fn(&Table, &Path, &mut Vec<LookupFile>) -> Result<AddStage>;

/// Each `op`, with its keys and its parser, which may add a file.
pub const OPS: [(&str, (&[&str], Parser)); 4] = [
    ("filter", (&["where"], filter)),
    ("map", (&["select"], map)),
    ("lookup", (&["table", "on", "how"], lookup)),
    ("window", (&["size", "slide", "offset", "by", "select", "max_groups"], window)),
];

/// Where a stage's `op`, and each of its expressions and names, was written.
struct StageSpans {
    op: Range<usize>,
    texts: Vec<(String, Range<usize>)>,
}

/// A file whose keys and values are sound. Its SQL is checked once the input's schema is known.
pub struct QueryFile {
    pub reading: ReadOptions,
    /// What was skipped in its lookup tables.
    pub notes: Vec<String>,
    pub idle: Option<Duration>,
    lookups: Vec<LookupFile>,
    /// The query that was built, as it was declared.
    declared: Option<QueryBuilder>,
    file: Text,
    steps: Vec<AddStage>,
    spans: Vec<StageSpans>,
    /// What an error about no one stage points at.
    input_span: Option<Range<usize>>,
    /// Where the string of `valid` is.
    valid_span: Option<Range<usize>>,
}

impl QueryFile {
    pub(super) fn parse(file: &Text, input: Option<Table>, stages: Vec<Table>, folder: &Path) -> Result<Self> {
        let reading = ReadOptions::default();
        let file = file.clone();
        let mut query = Self {
            reading,
            notes: Vec::new(),
            idle: None,
            lookups: Vec::new(),
            declared: None,
            file,
            steps: Vec::new(),
            spans: Vec::new(),
            input_span: None,
            valid_span: None,
        };
        input.map_or(Ok(()), |input| query.parse_input(&input))?;
        for table in stages {
            let all_keys = OPS.iter().flat_map(|(_, (keys, _))| *keys).chain(&reading::KEYS).chain(&["op"]);
            if table.get("op").is_none() {
                table.allow_only(&all_keys.copied().collect::<Vec<_>>())?;
            }
            let op = table.require("op")?;
            let (keys, parser) = op.one_of(&OPS)?;
            let reading_keys = if keys.contains(&"table") { &reading::KEYS[..] } else { &[] };
            table.allow_only(&[&["op"], keys, reading_keys].concat())?;
            query.steps.push(parser(&table, folder, &mut query.lookups)?);
            let texts = ["where", "select", "by", "on"].into_iter().filter_map(|key| table.get(key)?.texts().ok());
            let texts = texts.flatten().map(|(text, span)| (text.to_owned(), span)).collect();
            query.spans.push(StageSpans { op: op.raw.span(), texts });
        }
        query.notes = query.lookups.iter().flat_map(|file| file.table.notes.clone()).collect();
        Ok(query)
    }

    fn parse_input(&mut self, input: &Table) -> Result<()> {
        input.allow_only(&[&reading::KEYS[..], &INPUT_KEYS].concat())?;
        self.reading = reading::parse(input)?;
        if let Some(time) = input.get("time") {
            let name = time.text()?.to_owned();
            self.steps.push(Box::new(move |query| query.time(&name)));
        }
        if let Some(value) = input.get("lateness") {
            let lateness = match value.text() {
                Ok("unbounded") => Duration::MAX,
                _ => length(value, "\"unbounded\"")?,
            };
            self.steps.push(Box::new(move |query| query.lateness(lateness)));
        }
        if let Some(value) = input.get("valid") {
            let test = value.text()?.to_owned();
            self.steps.push(Box::new(move |query| query.valid(&test)));
            self.valid_span = Some(value.raw.span());
        }
        if let Some(value) = input.get("idle") {
            if input.get("time").is_none() {
                return Err(input.file.error(value.raw.span(), "`idle` needs `time`: name the event-time field"));
            }
            let idle = value.text().ok().and_then(|text| duration::parse(text).ok()).filter(|idle| !idle.is_zero());
            self.idle = Some(idle.ok_or_else(|| value.expected("a duration above zero in quotes, like \"5s\""))?);
        }
        self.input_span =
            Some(input.get("time").or(input.get("lateness")).map_or(input.span.clone(), |value| value.raw.span()));
        Ok(())
    }

    pub fn build(&mut self, input: &Schema) -> Result<Query> {
        let builder = self.steps.drain(..).fold(Query::builder(input), |builder, step| step(builder));
        self.declared = Some(builder.clone());
        builder.build().map_err(|error| self.locate(error))
    }

    /// After `build`, gives up what it takes to build the query again with other lookup tables.
    pub fn take_lookups(&mut self) -> Option<(QueryBuilder, Vec<LookupFile>)> {
        Some((self.declared.take()?, std::mem::take(&mut self.lookups)))
    }

    /// Makes an error about a stage point at where its user wrote it, within the SQL if it is about that.
    pub fn locate(&self, error: Error) -> Error {
        let Some(spans) = error.stage().and_then(|index| self.spans.get(index)) else {
            // The input has no other SQL.
            if let (Some(sql), Some(string)) = (error.excerpt(), &self.valid_span)
                && sql.origin == "SQL"
            {
                let excerpt = self.file.excerpt_in_string(string, &sql.span);
                return error.at(excerpt);
            }
            return match &self.input_span {
                Some(span) if error.kind() == ErrorKind::Pipeline => error.at(self.file.excerpt(span.clone())),
                _ => error,
            };
        };
        let within = error.excerpt().and_then(|Excerpt { text, span, label, .. }| {
            let (_, string) = spans.texts.iter().find(|(written, _)| **written == **text)?;
            Some(Excerpt { label: label.clone(), ..self.file.excerpt_in_string(string, span) })
        });
        error.at(within.unwrap_or_else(|| self.file.excerpt(spans.op.clone())))
    }
}

fn length(value: Value, or: &str) -> Result<Duration> {
    let length = value.text().ok().and_then(|text| duration::parse(text).ok());
    length.ok_or_else(|| value.expected(&format!("{} in quotes, or {or}", duration::EXAMPLES)))
}

/// Starting some time before each multiple of the slide is starting the rest of a slide after the one before.
fn offset(value: Value, slide: Duration) -> Result<Duration> {
    let before = value.text().ok().and_then(|text| duration::parse(text.trim().strip_prefix('-')?).ok());
    let Some(before) = before else { return length(value, "one with a minus, like \"-2h\"") };
    let within_slide = before.as_nanos().checked_rem(slide.as_nanos()).unwrap_or(0);
    Ok(slide - Duration::from_nanos_u128(within_slide))
}

fn filter(table: &Table, _: &Path, _: &mut Vec<LookupFile>) -> Result<AddStage> {
    let condition = table.require("where")?.text()?.to_owned();
    Ok(Box::new(move |query| query.filter(&condition)))
}

fn map(table: &Table, _: &Path, _: &mut Vec<LookupFile>) -> Result<AddStage> {
    let select = table.require("select")?.strings()?;
    Ok(Box::new(move |query| query.map(select)))
}

fn lookup(table: &Table, folder: &Path, files: &mut Vec<LookupFile>) -> Result<AddStage> {
    let file = table.require("table")?;
    let on = table.require("on")?.strings()?;
    let is_left = table.get("how").map_or(Ok(false), |how| how.one_of(&[("inner", false), ("left", true)]))?;
    let path = folder.join(file.text()?);
    let reading = reading::parse(table)?;
    let is_file = crate::io::url::refuse(file.text()?.as_ref(), crate::io::url::DOWNLOAD);
    let opened = is_file.and_then(|()| LookupFile::open(path, reading));
    let opened =
        opened.map_err(|cause| error!(Pipeline, "{cause}").caused_by(cause).at(table.file.excerpt(file.raw.span())))?;
    let lookup = Lookup::new(opened.table.rows.clone(), on);
    files.push(opened);
    Ok(Box::new(move |query| query.lookup(if is_left { lookup.left() } else { lookup })))
}

fn window(table: &Table, _: &Path, _: &mut Vec<LookupFile>) -> Result<AddStage> {
    let is_count = |value: &Value| value.number().is_ok();
    let mut window = match (table.get("size"), table.get("slide")) {
        (None, None) => Window::whole(),
        (None, Some(slide)) => {
            return Err(slide.expected("left out, because a window with no `size` is the whole input"));
        }
        (Some(size), Some(slide)) if is_count(&size) != is_count(&slide) => {
            return Err(slide.expected("of the same kind as `size`: both durations in quotes, or both numbers of rows"));
        }
        (Some(size), slide) if is_count(&size) => {
            Window::rows(size.count()? as u64).slide_rows(slide.unwrap_or(size).count()? as u64)
        }
        (Some(size), slide) => {
            let or = "a number of rows with no quotes";
            let window = Window::time(length(size, or)?);
            let slide = length(slide.unwrap_or(size), or)?;
            let offset = table.get("offset").map_or(Ok(Duration::ZERO), |value| offset(value, slide))?;
            window.slide(slide).offset(offset)
        }
    };
    if let Some(offset) = table.get("offset").filter(|_| table.get("size").as_ref().is_none_or(is_count)) {
        return Err(offset.expected("left out, because it is for windows whose `size` is a duration"));
    }
    window =
        window.by(table.get("by").map_or(Ok(Vec::new()), Value::strings)?).select(table.require("select")?.strings()?);
    if let Some(most) = table.get("max_groups") {
        window = window.max_groups(most.count()?);
    }
    Ok(Box::new(move |query| query.window(window)))
}
