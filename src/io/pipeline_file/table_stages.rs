//! The `[[stage]]` tables of a file for tables.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use super::lookup_files::LookupFile;
use super::reading;
use super::table::{Table, Value};
use crate::Result;
use crate::error::error;
use crate::io::duration;
use crate::table::{Lookup, QueryBuilder, Window};

/// Adds one stage to a query.
type AddStage = Box<dyn Fn(QueryBuilder) -> QueryBuilder>;
type Parser = fn(&Table, &Path, &mut Vec<LookupFile>) -> Result<AddStage>;

/// Each `op`, with its keys and its parser, which may add a file.
pub const OPS: [(&str, (&[&str], Parser)); 4] = [
    ("filter", (&["where"], filter)),
    ("map", (&["select"], map)),
    ("lookup", (&["table", "on", "how"], lookup)),
    ("window", (&["size", "slide", "offset", "by", "select", "max_groups"], window)),
];

pub struct TableStage {
    pub add: AddStage,
    /// Where its `op`, and each of its expressions and names, was written.
    pub op: Range<usize>,
    pub texts: Vec<(String, Range<usize>)>,
}

impl TableStage {
    pub fn parse(table: &Table, folder: &Path, lookups: &mut Vec<LookupFile>) -> Result<Self> {
        let all_keys = OPS.iter().flat_map(|(_, (keys, _))| *keys).chain(&reading::KEYS).chain(&["op"]);
        if table.get("op").is_none() {
            table.allow_only(&all_keys.copied().collect::<Vec<_>>())?;
        }
        let op = table.require("op")?;
        let (keys, parser) = op.one_of(&OPS)?;
        let reading_keys = if keys.contains(&"table") { &reading::KEYS[..] } else { &[] };
        table.allow_only(&[&["op"], keys, reading_keys].concat())?;
        let add = parser(table, folder, lookups)?;
        let texts = ["where", "select", "by", "on"].into_iter().filter_map(|key| table.get(key)?.texts().ok());
        let texts = texts.flatten().map(|(text, span)| (text.to_owned(), span)).collect();
        Ok(Self { add, op: op.raw.span(), texts })
    }
}

pub fn length(value: Value, or: &str) -> Result<Duration> {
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
    Ok(Box::new(move |query| query.map(select.clone())))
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
    let lookup = if is_left { lookup.left() } else { lookup };
    Ok(Box::new(move |query| query.lookup(lookup.clone())))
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
    Ok(Box::new(move |query| query.window(window.clone())))
}
