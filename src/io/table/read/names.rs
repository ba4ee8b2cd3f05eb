//! Finds fields among a file's columns.

use super::cell::Wanted;
use crate::error::error;
use crate::{Error, Result};

/// A name's letters and digits in lower case, so that `Dep Delay` is `dep_delay`.
fn essence(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The places of the names that are most like `name`, among those that could be it.
pub fn matches(name: &str, names: &[impl AsRef<str>]) -> Vec<usize> {
    let ways: [fn(&str) -> String; 3] = [str::to_owned, |name| name.trim().to_lowercase(), essence];
    let found = ways.iter().map(|way| {
        let sought = way(name);
        (0..names.len()).filter(|&place| !sought.is_empty() && way(names[place].as_ref()) == sought).collect::<Vec<_>>()
    });
    found.into_iter().find(|places| !places.is_empty()).unwrap_or_default()
}

/// The place of each field among the columns of `file`.
pub fn places(fields: &[Wanted], columns: &[String], file: &str) -> Result<Vec<usize>> {
    let place = |Wanted { name, .. }: &Wanted| match matches(name, columns)[..] {
        [place] => Ok(place),
        [] => Err(missing(name, columns, file)),
        [first, second, ..] => {
            Err(error!(Io, "columns {} and {} of {file} could both be `{name}`: rename one", first + 1, second + 1))
        }
    };
    fields.iter().map(place).collect()
}

fn missing(name: &str, columns: &[String], file: &str) -> Error {
    let likeness = |column: &String| strsim::jaro_winkler(&essence(name), &essence(column));
    let nearest = columns.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).map_or("", String::as_str);
    let remedy = match columns.iter().any(|column| column.contains(char::REPLACEMENT_CHARACTER)) {
        true => format!("Its header {}", super::cell::NOT_UTF8),
        false => "Correct `fields`".into(),
    };
    error!(Io, "{file} has no column `{name}`: the nearest is `{nearest}` (it has: {}). {remedy}", columns.join(", "))
}
