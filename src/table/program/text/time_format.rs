//! The formats of DuckDB's `strftime`.

use std::fmt::Write;
use std::sync::Arc;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::table::Texts;
use crate::table::column::instant;

const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November",
    "December",
];

/// The letters that stand for a name, and those that stand for a number, with its digits.
const NAMES: &str = "aAbBhp";
#[rustfmt::skip]
const NUMBERS: [(char, usize); 18] = [
    ('Y', 4), ('y', 2), ('m', 2), ('d', 2), ('j', 3), ('H', 2), ('I', 2), ('M', 2), ('S', 2), ('g', 3), ('f', 6), ('n', 9),
    ('w', 1), ('u', 1), ('U', 2), ('W', 2), ('V', 2), ('G', 4),
];
/// Those that lose their leading zeros after `%-`.
const UNPADDED: &str = "ymdjHIMS";
/// A timestamp is in UTC, which has no name here.
const SHORTHANDS: [(char, &str); 6] =
    [('c', "%x %X"), ('x', "%Y-%m-%d"), ('X', "%H:%M:%S"), ('T', "%X"), ('z', "+00"), ('Z', "")];

#[derive(Debug, PartialEq, Eq, Hash)]
enum Piece {
    Plain(char),
    Name(char),
    Number { letter: char, digits: usize },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TimeFormat(Arc<[Piece]>);

fn add_pieces(format: &str, pieces: &mut Vec<Piece>) -> Result<(), String> {
    let mut rest = format.chars().peekable();
    while let Some(first) = rest.next() {
        if first != '%' || rest.next_if_eq(&'%').is_some() {
            pieces.push(Piece::Plain(first));
            continue;
        }
        let minus = rest.next_if_eq(&'-');
        let letter = rest.next();
        let number = NUMBERS.into_iter().find(|known| Some(known.0) == letter);
        let shorthand = SHORTHANDS.into_iter().find(|known| Some(known.0) == letter);
        match (minus, letter, number, shorthand) {
            (None, _, Some((letter, digits)), _) => pieces.push(Piece::Number { letter, digits }),
            (None, _, _, Some((_, long))) => add_pieces(long, pieces)?,
            (None, Some(letter), ..) if NAMES.contains(letter) => pieces.push(Piece::Name(letter)),
            (Some(_), Some(letter), ..) if UNPADDED.contains(letter) => {
                pieces.push(Piece::Number { letter, digits: 1 })
            }
            _ => {
                let written = String::from_iter([minus, letter].into_iter().flatten());
                return Err(format!(
                    "`strftime` has no `%{written}`: write a format like '%Y-%m-%d %H:%M:%S.%f', and %% for a plain %"
                ));
            }
        }
    }
    Ok(())
}

fn name(letter: char, time: DateTime) -> &'static str {
    let name = match letter {
        'a' | 'A' => WEEKDAYS[time.weekday().to_sunday_zero_offset() as usize],
        'p' => return if time.hour() < 12 { "AM" } else { "PM" },
        _ => MONTHS[time.month() as usize - 1],
    };
    if letter.is_ascii_uppercase() { name } else { &name[..3] }
}

fn number(letter: char, time: DateTime) -> i32 {
    let week = |days_into_week: i8| (i32::from(time.day_of_year()) + 6 - i32::from(days_into_week)) / 7;
    match letter {
        'Y' => time.year().into(),
        'y' => (time.year() % 100).into(),
        'm' => time.month().into(),
        'd' => time.day().into(),
        'j' => time.day_of_year().into(),
        'H' => time.hour().into(),
        'I' => ((time.hour() + 11) % 12 + 1).into(),
        'M' => time.minute().into(),
        'S' => time.second().into(),
        'g' => time.subsec_nanosecond() / 1_000_000,
        'f' => time.subsec_nanosecond() / 1_000,
        'n' => time.subsec_nanosecond(),
        'w' => time.weekday().to_sunday_zero_offset().into(),
        'u' => time.weekday().to_monday_one_offset().into(),
        'U' => week(time.weekday().to_sunday_zero_offset()),
        'W' => week(time.weekday().to_monday_zero_offset()),
        'V' => time.date().iso_week_date().week().into(),
        'G' => time.date().iso_week_date().year().into(),
        _ => unreachable!("`%{letter}` is no number"),
    }
}

impl TimeFormat {
    /// It fails with a message.
    pub fn new(format: &str) -> Result<Self, String> {
        let mut pieces = Vec::new();
        add_pieces(format, &mut pieces)?;
        Ok(Self(pieces.into()))
    }

    pub fn apply(&self, times: &[i64]) -> Texts {
        let mut texts = Texts::default();
        let mut text = String::new();
        for &nanoseconds in times {
            let time = TimeZone::UTC.to_datetime(instant(nanoseconds));
            text.clear();
            for piece in self.0.iter() {
                match *piece {
                    Piece::Plain(c) => text.push(c),
                    Piece::Name(letter) => text.push_str(name(letter, time)),
                    Piece::Number { letter, digits } => _ = write!(text, "{:0digits$}", number(letter, time)),
                }
            }
            texts.push(text.as_bytes());
        }
        texts
    }
}
