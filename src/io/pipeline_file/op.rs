//! What the parsers of all `op`s for signals have in common.

use std::ops::Range;
use std::path::Path;

use super::table::{Table, Text, Value};
use crate::io::url;
use crate::operator::Operator;
use crate::{Element, Result};

pub const TYPES: [(&str, Element); 7] = [
    ("u8", Element::U8),
    ("i16", Element::I16),
    ("i32", Element::I32),
    ("u32", Element::U32),
    ("f32", Element::F32),
    ("cf32", Element::Complex),
    ("vec2f", Element::Complex),
];

/// Where a stage's WGSL was written.
#[derive(Clone)]
pub enum Code {
    None,
    /// The span of a string in the pipeline file.
    Inline(Range<usize>),
    File(Text),
}

pub type AnyOperator = Box<dyn Operator + Send + Sync>;
pub type ParsedStage = Result<(AnyOperator, Code)>;
type Parser = fn(&Table, &Path) -> ParsedStage;

/// The keys of an `op`, and its parser.
pub type Syntax = (&'static [&'static str], Parser);
pub type Op = (&'static str, Syntax);

pub fn plain(operator: impl Operator + Send + Sync + 'static) -> ParsedStage {
    Ok((Box::new(operator), Code::None))
}

/// Reads the file that a value names. An error with no line of its own is shown at the value.
pub fn from_file<T>(value: Value, folder: &Path, read: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let name = Path::new(value.text()?);
    url::refuse(name, url::DOWNLOAD)
        .and_then(|()| read(&folder.join(name)))
        .map_err(|error| if error.excerpt().is_some() { error } else { error.at(value.file.excerpt(value.raw.span())) })
}
