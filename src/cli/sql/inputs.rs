//! Which input is for which of a statement's tables.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::cli::sources::GivenInput;
use crate::error::{ensure, error};
use crate::io::Listing;

/// An `-i` with no name is for the table that its file is named after, or else for the only one that is left. A table
/// with no `-i` is the file of its own name, as in `FROM 'day.csv'`, or else standard input.
pub fn assign(tables: &[String], values: &[PathBuf]) -> Result<Vec<GivenInput>> {
    ensure!(!tables.is_empty(), Pipeline, "the statement reads no table: add FROM input, and give -i FILE");
    let find = |name: &str| tables.iter().position(|table| table.eq_ignore_ascii_case(name));
    let mut assigned: Vec<Option<PathBuf>> = vec![None; tables.len()];
    let mut bare = Vec::new();
    for value in values {
        match value.to_str().and_then(|text| text.split_once('=')) {
            Some((name, path)) if let Some(table) = find(name) => {
                ensure!(!path.is_empty(), Options, "-i {name}= has no file: give one, or - for a pipe");
                let earlier = assigned[table].replace(path.into());
                ensure!(earlier.is_none(), Options, "-i {name}= is given twice: leave one out");
            }
            Some((name, path)) if !names_files(value) && (path == "-" || names_files(path.as_ref())) => {
                return Err(error!(
                    Options,
                    "the statement reads no table {name:?}: name one of {}",
                    tables.join(", ")
                ));
            }
            _ => bare.push(value),
        }
    }
    bare.retain(|&value| {
        let stem = value.file_prefix().and_then(|stem| stem.to_str());
        let table = stem.and_then(find).filter(|&table| assigned[table].is_none());
        table.map(|table| assigned[table] = Some(value.clone())).is_none()
    });
    // A plain word is a table's name, even if a folder happens to have it too.
    for (table, value) in tables.iter().zip(&mut assigned).filter(|(table, _)| table.contains(['.', '/', '*'])) {
        value.get_or_insert_with(|| table.into());
    }
    let left: Vec<_> = (0..tables.len()).filter(|&table| assigned[table].is_none()).collect();
    match (&bare[..], &left[..]) {
        ([], &[table]) => {
            let name = &tables[table];
            ensure!(
                !std::io::stdin().is_terminal(),
                Options,
                "the table {name:?} has no input: give -i {name}=FILE, or a pipe"
            );
        }
        ([], _) => {}
        (&[value], &[table]) => assigned[table] = Some(value.clone()),
        _ => {
            return Err(error!(
                Options,
                "an -i names no table: put NAME= before its file, with one of {}",
                tables.join(", ")
            ));
        }
    }
    tables.iter().zip(assigned).map(|(table, value)| GivenInput::new(table, value)).collect()
}

fn names_files(path: &Path) -> bool {
    path.exists() || Listing::of(path).is_ok_and(|listing| listing.is_some_and(|listing| !listing.matches.is_empty()))
}
