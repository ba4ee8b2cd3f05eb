//! Table formats, and how a file's name or first bytes give its format away.

use std::ffi::OsStr;
use std::path::Path;

use clap::ValueEnum;

/// A table file's format.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Format {
    Csv,
    #[value(alias = "tab")]
    Tsv,
    #[value(alias = "ndjson", alias = "json")]
    Jsonl,
    // Arrow's IPC file, and its IPC stream. A reader takes either under both names.
    #[value(alias = "feather", alias = "ipc")]
    Arrow,
    Arrows,
    #[value(alias = "pq")]
    Parquet,
    #[value(alias = "cap")]
    Pcap,
    Pcapng,
}

pub const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
pub const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";
pub const ARROW_FILE_MAGIC: &[u8] = b"ARROW1";
pub const OLD_FEATHER_MAGIC: &[u8] = b"FEA1\0\0\0\0";
pub const PCAPNG_MAGIC: &[u8] = b"\n\r\r\n";

pub const MAGICS: [(&[u8], Format); 9] = [
    (b"PAR1\x15", Format::Parquet),
    (ARROW_FILE_MAGIC, Format::Arrow),
    (OLD_FEATHER_MAGIC, Format::Arrow),
    (b"\xff\xff\xff\xff", Format::Arrows),
    (b"\xd4\xc3\xb2\xa1", Format::Pcap),
    (b"\xa1\xb2\xc3\xd4", Format::Pcap),
    (b"\x4d\x3c\xb2\xa1", Format::Pcap),
    (b"\xa1\xb2\x3c\x4d", Format::Pcap),
    (PCAPNG_MAGIC, Format::Pcapng),
];

/// A stream from before Arrow 0.15 has no marker. It begins with two small words: the length of its schema, which
/// is padded to end at a multiple of 8, and the offset of the schema's root.
const OLD_ARROWS: [fn(u8) -> bool; 8] = {
    let zero = |byte| byte == 0;
    [|length| length % 8 == 4, |_| true, zero, zero, |root| root % 4 == 0 && (8..=32).contains(&root), zero, zero, zero]
};

fn fits_old_arrows(head: &[u8]) -> bool {
    OLD_ARROWS.iter().zip(head).all(|(fits, &byte)| fits(byte))
}

/// Whether further bytes could show a stream from before Arrow 0.15. A whole line on a pipe must not wait for them.
pub fn may_become_old_arrows(head: &[u8]) -> bool {
    head.len() < OLD_ARROWS.len() && fits_old_arrows(head) && !head.ends_with(b"\n")
}

pub fn names_gzip(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

impl Format {
    /// The format that the extension names, before any `.gz`.
    pub fn of_path(path: &Path) -> Option<Self> {
        let path = if names_gzip(path) { path.file_stem()?.as_ref() } else { path };
        Self::from_str(path.extension().and_then(OsStr::to_str)?, true).ok()
    }

    /// The binary format that begins with these bytes.
    pub fn of_content(head: &[u8]) -> Option<Self> {
        let marked = MAGICS.iter().find(|(magic, _)| head.starts_with(magic)).map(|&(_, format)| format);
        marked.or((head.len() >= OLD_ARROWS.len() && fits_old_arrows(head)).then_some(Self::Arrows))
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Text formats carry no types.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::Jsonl)
    }

    /// Whether it stores a column's values together.
    pub fn has_columns(self) -> bool {
        matches!(self, Self::Arrow | Self::Arrows | Self::Parquet)
    }

    /// What a message counts to say where a row is.
    pub fn place_word(self) -> &'static str {
        match self {
            Self::Csv | Self::Tsv | Self::Jsonl => "line",
            Self::Arrow | Self::Arrows | Self::Parquet => "row",
            Self::Pcap | Self::Pcapng => "packet",
        }
    }
}
