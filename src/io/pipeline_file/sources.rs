//! What a file says of its inputs: one `[input]`, or several `[[source]]` tables.

use super::table::{Table, Value};
use super::wiring;
use crate::Result;
use crate::io::declared::Declared;

/// The name of the source that `[input]` describes.
pub const INPUT: &str = "input";

/// Each source's name, with the table that may have these keys for it. There is always at least one.
pub fn named<'a>(
    input: Option<&'a Table<'a>>,
    sources: &'a [Table<'a>],
    keys: &[&str],
) -> Result<Vec<(&'a str, Option<&'a Table<'a>>)>> {
    let source = |table: &'a Table<'a>| {
        table.allow_only(&[&["name"][..], keys].concat())?;
        let name =
            table.get("name").ok_or_else(|| table.file.error(table.span.clone(), "this source needs a `name`"))?;
        Ok((wiring::name(name)?, Some(table)))
    };
    match (input, sources) {
        (_, []) => input.map_or(Ok(()), |input| input.allow_only(keys)).map(|()| vec![(INPUT, input)]),
        (None, _) => sources.iter().map(source).collect(),
        (Some(input), _) => Err(input.file.error(
            input.span.clone(),
            "a file has either [input] or [[source]] tables: make this one a [[source]] with `name = \"input\"`",
        )),
    }
}

/// Each source of a signal, with its name.
pub fn parse<'a>(input: Option<&'a Table<'a>>, sources: &'a [Table<'a>]) -> Result<Vec<(String, Declared)>> {
    let source =
        |(name, table): (&str, Option<&Table>)| Ok((name.into(), table.map_or(Ok(Declared::default()), declared)?));
    named(input, sources, &Declared::KEYS)?.into_iter().map(source).collect()
}

fn declared(table: &Table) -> Result<Declared> {
    let positive = |rate: Value| {
        rate.number().ok().filter(|&hz| hz > 0.0).ok_or_else(|| rate.expected("a number of Hz above 0, with no quotes"))
    };
    let rate = table.get("rate").map(positive).transpose()?;
    let channels = table.get("channels").map(|channels| channels.count()).transpose()?;
    let is_iq = table.get("iq").map_or(Ok(false), |iq| iq.flag())?;
    // The file's two channels are the stream's one, so either count is right.
    let channels = if is_iq && channels == Some(2) { Some(1) } else { channels };
    Ok(Declared { rate, channels, is_iq })
}
