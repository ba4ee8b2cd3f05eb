//! The header and the last row of an existing file of CSV or TSV.

use super::text::{TextFormat, shown};
use crate::table::{Schema, Type};

/// Every timestamp that is written begins like this, with a digit for each 0, and ends in a Z.
const TIMESTAMP: &[u8] = b"0000-00-00T00:00:00.000000000";

pub struct Csv<'a> {
    separator: u8,
    schema: &'a Schema,
    header: &'a [u8],
}

/// Whether a cell is the start of a value as it is written, and not all of one.
fn breaks_off(cell: &[u8], ty: Type) -> bool {
    let begins = |word: &&str| word.len() > cell.len() && word.as_bytes().starts_with(cell);
    let fits = |(byte, model): (&u8, &u8)| if *model == b'0' { byte.is_ascii_digit() } else { byte == model };
    match ty {
        // That is a null.
        _ if cell.is_empty() => false,
        Type::Bool => ["true", "false"].iter().any(begins),
        Type::I32 | Type::U32 | Type::I64 => cell == b"-",
        Type::F32 | Type::F64 => {
            matches!(cell, [.., b'-' | b'+' | b'.' | b'e']) || ["NaN", "inf", "-inf"].iter().any(begins)
        }
        Type::Timestamp => cell.len() <= TIMESTAMP.len() && cell.iter().zip(TIMESTAMP).all(fits),
        Type::String | Type::Bytes => false,
    }
}

impl<'a> Csv<'a> {
    pub fn new(separator: u8, schema: &'a Schema, header: &'a [u8]) -> Self {
        Self { separator, schema, header: header.strip_suffix(b"\n").unwrap_or(header) }
    }

    fn cells(&self, row: &[u8]) -> csv::ByteRecord {
        let reader = csv::ReaderBuilder::new().has_headers(false).delimiter(self.separator).from_reader(row);
        reader.into_byte_records().next().and_then(Result::ok).unwrap_or_default()
    }
}

impl TextFormat for Csv<'_> {
    fn separator(&self) -> Option<u8> {
        Some(self.separator)
    }

    /// Spreadsheets differ in which names they put in quotes.
    fn check_first(&self, row: &[u8]) -> Result<(), String> {
        if self.cells(row).iter().eq(&self.cells(self.header)) {
            return Ok(());
        }
        Err(format!("its header is {}, and the run writes {}", shown(row), shown(self.header)))
    }

    fn could_begin(&self, start: &[u8]) -> bool {
        self.header.starts_with(start)
    }

    fn is_whole(&self, row: &[u8]) -> bool {
        let cells = self.cells(row);
        let fields = self.schema.fields();
        let last = fields.last().zip(cells.iter().nth(fields.len().saturating_sub(1)));
        last.is_some_and(|(field, cell)| !breaks_off(cell, field.ty))
    }
}
