//! Tables in and out, in bounded memory.

mod format;
mod late_rows;
mod read;
mod write;

pub use format::Format;
pub use late_rows::LateRows;
pub use read::Converter;
pub use read::{
    Bad, Chunk, ChunkLimits, DateOrder, DecimalMark, FieldSpec, Finding, Locator, Quoting, ReadOptions, Reader, Survey,
    Unit, encoding_named, separator_named,
};
pub use write::{Writer, cell_text, row_text};

const NANOS_PER_SECOND: i64 = 1_000_000_000;
const SECONDS_PER_DAY: i64 = 86_400;
const EPOCH: jiff::civil::Date = jiff::civil::date(1970, 1, 1);
