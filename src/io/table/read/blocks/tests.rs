//! Reading in blocks has to give all that reading row by row does.

use std::cell::Cell;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use fastrand::Rng;

use super::Parsing;
use crate::io::table::{ChunkLimits, FieldSpec, ReadOptions, Reader};
use crate::table::Type;

thread_local! {
    /// The rows that this thread has taken from blocks: those converted again, and those converted ahead.
    static TAKEN: Cell<[usize; 2]> = const { Cell::new([0; 2]) };
}

pub fn count(rows: usize, was_converted_ahead: bool) {
    let mut taken = TAKEN.get();
    taken[usize::from(was_converted_ahead)] += rows;
    TAKEN.set(taken);
}

const FIELDS: [(&str, Type); 5] =
    [("id", Type::I32), ("name", Type::String), ("value", Type::F64), ("ts", Type::Timestamp), ("ok", Type::Bool)];
/// JSON Lines under this extension have these further fields.
const NESTED: &str = "ndjson";
const NESTED_FIELDS: [(&str, Type); 4] =
    [("a.n", Type::I64), ("a.b.s", Type::String), ("a.b", Type::String), ("c.n", Type::F64)];
const ALL: ChunkLimits = ChunkLimits { rows: usize::MAX, linger: Duration::ZERO, stops_at_bad_row: false };

fn open(path: &Path, parsing: Parsing) -> crate::Result<Reader> {
    let nested = NESTED_FIELDS.iter().filter(|_| path.extension().is_some_and(|extension| extension == NESTED));
    let fields = FIELDS.iter().chain(nested).map(|&(name, ty)| FieldSpec { name: name.into(), ty, unit: None });
    let mut reading = ReadOptions { fields: Some(fields.collect()), parsing, ..ReadOptions::default() };
    reading.notation.nulls.push("n/a".into());
    Reader::open(Some(path), None, &reading)
}

/// All that can be seen of a reader after each chunk. After `restart` chunks, a new one goes on from the bookmark.
fn story(path: &Path, parsing: Parsing, limits: ChunkLimits, restart: usize) -> Vec<String> {
    let mut reader = open(path, parsing).unwrap();
    let mut story = Vec::new();
    for index in 0.. {
        let chunk = match reader.read(limits) {
            Ok(Some(chunk)) => chunk,
            ending => {
                story.push(format!("{:?}", ending.map(drop)));
                break;
            }
        };
        story.extend((0..chunk.rows.len()).map(|row| format!("{:?}", chunk.rows.row(row))));
        let bookmark = reader.bookmark().unwrap();
        story.push(format!("{:?} {:?} {bookmark:?} {:?}", chunk.places, chunk.bad, reader.notes()));
        if let Some(bookmark) = bookmark.filter(|_| index == restart) {
            reader = open(path, parsing).unwrap();
            reader.go_to(&bookmark).unwrap();
        }
    }
    story
}

#[track_caller]
fn assert_same(got: &[String], expected: &[String], case: &str) {
    got.iter().zip(expected).for_each(|(got, expected)| assert_eq!(got, expected, "{case}"));
    assert_eq!(got.len(), expected.len(), "{case}");
}

#[rustfmt::skip]
const VALUES: [&str; 40] = [
    "null", "true", "false", "nul", "truer", "0", "-0", "01", "-", "1.", ".5", "+1", "1e2", "1E+2", "1e", "-0.5",
    "0.5.5", "NaN", "-Infinity", r#""""#, r#""n/a""#, r#""1,5""#, r#""1.234""#, r#""2.5""#, r#""a\"b\\""#,
    r#""\u00e9\n""#, r#""\ud83d""#, r#""\x""#, "\"a\tb\"", "\"a long text with a\u{1}in it\"", r#""03/04/2026""#,
    r#""13/04/2026""#, r#""04/13/2026""#, "[]", r#"[1, "]\"", {"id": 2}]"#, r#"{"a": {}}"#, "[1,]", "{", "", "1 2",
];
#[rustfmt::skip]
const KEYS: [&str; 18] = [
    "id", "_id", "ID", "name", "Name", r"n\u0061me", "more", "", "é", "a", "b", "n", "s", "a.n", "a_n", "b.s", "a.b", r"\ud83d",
];

/// Makes rows of which one in `rarity` has something odd in each of its parts.
struct Mess {
    rng: Rng,
    rarity: u32,
}

impl Mess {
    fn is_odd(&mut self) -> bool {
        self.rng.u32(..self.rarity) == 0
    }

    fn or_odd(&mut self, usual: impl ToString, odd: &[&str]) -> String {
        if self.is_odd() { self.rng.choice(odd).unwrap().to_string() } else { usual.to_string() }
    }

    /// Ends the line, and perhaps damages it.
    fn line(&mut self, line: String, end: &str, strays: &[u8]) -> Vec<u8> {
        let mut line = line.into_bytes();
        if self.is_odd() && !line.is_empty() {
            let at = self.rng.usize(..line.len());
            let stray = *self.rng.choice(strays).unwrap();
            match self.rng.u8(..4) {
                0 => line.truncate(at),
                1 => _ = line.remove(at),
                2 => line[at] = stray,
                _ => line.insert(at, stray),
            }
        }
        line.extend(self.or_odd(end, &["\n", "\r", "\r\n", "\n\n", " \n", "\n\u{feff}", ""]).bytes());
        line
    }

    fn csv(&mut self, rows: usize, separator: &str, end: &str) -> Vec<u8> {
        let mut names = ["id", "name", "value", "ts", "ok", "other"];
        let mut text = (names.join(separator) + end).into_bytes();
        let fraction = *self.rng.choice(&["", "", ".5", ".125"]).unwrap();
        let row_in_quotes = format!("\"x{end}{}{end}y\"", ["100", "a", "2", "", "t", "b"].join(separator));
        for row in 0..rows {
            if self.is_odd() && self.rng.u8(..4) == 0 {
                if self.rng.bool() {
                    self.rng.shuffle(&mut names);
                }
                text.extend(self.line(names.join(separator), end, b"x"));
            }
            let cells = names.map(|name| match name {
                "id" => self.or_odd(row, &["", "NA", "x", "1.0", " 7 ", "\"8\"", "99999999999", "id"]),
                "name" | "other" => self.or_odd(
                    format!("é{row}"),
                    &["", "n/a", "\"a,b\"", "\"a\"\"b\"", "\"open", "\"a\"b", "name", &row_in_quotes, &"w".repeat(300)],
                ),
                "value" => {
                    self.or_odd(format!("{row}{fraction}"), &["", "\"1,5\"", "\"1,234\"", "1.234", "2.5", "inf"])
                }
                "ts" => self.or_odd("2026-03-04T05:06:07", &["", "03/04/2026", "13/04/2026", "04/13/2026", "never"]),
                _ => self.or_odd(row % 2, &["", "yes", "maybe"]),
            });
            text.extend(self.line(cells.join(separator), end, b"\",;\t\r\n \xff"));
        }
        text
    }

    fn object(&mut self, mut pairs: Vec<(&str, String)>, blank: &str) -> String {
        if self.is_odd() {
            self.rng.shuffle(&mut pairs);
            pairs.truncate(self.rng.usize(..=pairs.len()));
        }
        let mut members = Vec::new();
        for (key, value) in pairs {
            let key = if self.rng.u8(..4) == 0 { self.or_odd(key, &KEYS) } else { key.into() };
            let blank = self.or_odd(blank, &["", " \t", "\u{c}"]);
            members.push(format!("{blank}\"{key}\":{blank}{}", self.or_odd(value, &VALUES)));
        }
        format!("{{{}{blank}}}", members.join(","))
    }

    fn jsonl(&mut self, rows: usize, end: &str, is_nested: bool) -> Vec<u8> {
        let name = *self.rng.choice(&["name", "name", "Name"]).unwrap();
        let other = *self.rng.choice(&["other", "an unused key of some length", "_id"]).unwrap();
        let blank = *self.rng.choice(&["", " "]).unwrap();
        let first_with_ok = self.rng.usize(..=rows / 8);
        let mut text = Vec::new();
        for row in 0..rows {
            let mut pairs = vec![
                ("id", row.to_string()),
                (name, format!("\"é{row}{}\"", "w".repeat(row % 19))),
                ("value", format!("-{row}.25")),
                ("ts", "\"2026-03-04T05:06:07.089Z\"".into()),
                (other, "[1]".into()),
            ];
            pairs.extend((row >= first_with_ok).then(|| ("ok", (row % 2 == 0).to_string())));
            if is_nested {
                let inner = self.object(vec![("s", format!("\"{row}\"")), ("n", "0".into())], blank);
                pairs.push(("a", self.object(vec![("n", row.to_string()), ("b", inner)], blank)));
                let late = Vec::from_iter((row >= 2 * first_with_ok).then(|| ("n", "1.5".into())));
                pairs.push(("c", if row % 5 == 0 { "null".into() } else { self.object(late, blank) }));
            }
            let line = self.object(pairs, blank);
            text.extend(self.line(line, end, b"\"\\{}[,: \r\n0e\xff"));
        }
        text
    }

    fn file(&mut self, extension: &str, rows: usize) -> Vec<u8> {
        let end = *self.rng.choice(&["\n", "\r\n", "\r"]).unwrap();
        let separator = if extension == "tsv" { "\t" } else { self.rng.choice([",", ";"]).unwrap() };
        if extension.contains("json") {
            self.jsonl(rows, end, extension == NESTED)
        } else {
            self.csv(rows, separator, end)
        }
    }
}

fn tidy(extension: &str, rows: usize) -> Vec<u8> {
    let mut mess = Mess { rng: Rng::with_seed(1), rarity: u32::MAX };
    if extension.contains("json") { mess.jsonl(rows, "\n", extension == NESTED) } else { mess.csv(rows, ",", "\n") }
}

#[test]
fn messy_files_read_the_same_in_any_blocks() {
    let seeds = std::env::var("RINGMILL_SEEDS").map_or(50, |seeds| seeds.parse().unwrap());
    let folder = tempfile::tempdir().unwrap();
    for extension in ["csv", "tsv", "jsonl", NESTED] {
        let path = folder.path().join(format!("mess.{extension}"));
        TAKEN.take();
        for seed in 0..seeds {
            let mut rng = Rng::with_seed(seed);
            let mut mess = Mess { rng: rng.fork(), rarity: rng.choice([8, 40, 200]).unwrap() };
            std::fs::write(&path, mess.file(extension, 200)).unwrap();
            let limits =
                ChunkLimits { rows: rng.choice([1, 7, 64, 1000]).unwrap(), stops_at_bad_row: rng.bool(), ..ALL };
            let restart = rng.usize(..20);
            let expected = story(&path, Parsing::RowByRow, limits, restart);
            for threads in [0, rng.usize(1..5)] {
                let longest = 64 << rng.u32(..8);
                let parsing = Parsing::Fixed { block_bytes: rng.usize(longest / 8..longest), threads };
                let case = format!("{extension}, seed {seed}, {parsing:?}");
                assert_same(&story(&path, parsing, limits, restart), &expected, &case);
            }
        }
        // Those without threads are enough for this, so it does not depend on scheduling.
        let taken = TAKEN.take();
        assert!(taken.iter().all(|&rows| rows as u64 > 2 * seeds), "{extension}: {taken:?}");
    }
}

#[test]
fn nearly_all_rows_of_a_tidy_file_are_converted_ahead() {
    let folder = tempfile::tempdir().unwrap();
    for extension in ["csv", "jsonl", NESTED] {
        let path = folder.path().join(format!("tidy.{extension}"));
        std::fs::write(&path, tidy(extension, 4000)).unwrap();
        let expected = story(&path, Parsing::RowByRow, ALL, usize::MAX);
        assert_eq!(TAKEN.take(), [0; 2]);
        for threads in [0, 3] {
            let parsing = Parsing::Fixed { block_bytes: 4000, threads };
            assert_same(&story(&path, parsing, ALL, usize::MAX), &expected, extension);
            let [_, ahead] = TAKEN.take();
            assert!(ahead > 3000, "{extension} on {threads} threads: {ahead}");
        }
    }
}

#[test]
fn chunks_of_wide_rows_end_at_the_same_row() {
    let folder = tempfile::tempdir().unwrap();
    let wide = "w".repeat(1000);
    let csv = "id,name,value,ts,ok\n".to_owned() + &format!("1,{wide},,,\n").repeat(200);
    let jsonl = format!("{{\"id\":1,\"name\":\"\\n{wide}\",\"ok\":true,\"other\":\"{wide}\"}}\n").repeat(200);
    for (name, text) in [("wide.csv", csv), ("wide.jsonl", jsonl)] {
        let path = folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        let [expected, got] = [Parsing::RowByRow, Parsing::Auto].map(|parsing| {
            let mut reader = open(&path, parsing).unwrap();
            reader.gatherer.bytes = crate::io::limits::files::MAX_CHUNK_BYTES - 50_000;
            reader.gatherer.byte_limit = crate::io::limits::files::MAX_CHUNK_BYTES;
            reader.source.gather(&mut reader.gatherer, ALL).unwrap();
            (reader.gatherer.rows, reader.gatherer.bytes)
        });
        assert_eq!((got, got.0, TAKEN.take()), (expected, 50, [48, 0]), "{name}");
    }
}

#[test]
fn damage_is_reported_after_all_the_rows_before_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cut.csv.gz");
    let mut packed = Vec::new();
    for part in tidy("csv", 3000).chunks(1000) {
        flate2::write::GzEncoder::new(&mut packed, flate2::Compression::fast()).write_all(part).unwrap();
    }
    std::fs::write(&path, &packed[..packed.len() - 30]).unwrap();
    let expected = story(&path, Parsing::RowByRow, ALL, usize::MAX);
    assert!(expected.len() > 2900 && expected.last().unwrap().contains("damaged or cut short"));
    let parsing = Parsing::Fixed { block_bytes: 4000, threads: 3 };
    assert_same(&story(&path, parsing, ALL, usize::MAX), &expected, "gzip");
    assert!(TAKEN.take()[1] > 2000);
}

#[test]
fn what_is_read_ahead_does_not_count_as_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tidy.csv");
    let text = tidy("csv", 3000);
    std::fs::write(&path, &text).unwrap();
    let [alone, together] = [0, 4].map(|threads| {
        let mut reader = open(&path, Parsing::Fixed { block_bytes: 1000, threads }).unwrap();
        let limits = ChunkLimits { rows: 10, ..ALL };
        Vec::from_iter(std::iter::from_fn(|| reader.read(limits).unwrap().map(|_| reader.bytes_read())))
    });
    assert_eq!(alone, together);
    assert!(alone[0] < 3000 && alone.last() == Some(&(text.len() as u64)));
}
