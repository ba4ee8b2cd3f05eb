//! Dates and times as people write them. With no zone, a time is in UTC.

mod format;

pub use format::formatted;

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime};

use super::cell_error::{Ambiguity, CellError};
use super::number::POWERS_OF_TEN;
use crate::io::table::{EPOCH, NANOS_PER_SECOND, SECONDS_PER_DAY};

/// Which comes first in a date like 03/04/2026.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl DateOrder {
    pub const NAMED: [(&str, Self); 2] = [("day-first", Self::DayFirst), ("month-first", Self::MonthFirst)];
}

pub const OUT_OF_RANGE: CellError = CellError::Bad(
    "is outside the years 1678 to 2261, which a timestamp holds: list it in `nulls`, or declare the field string",
);
const NO_YEAR: CellError =
    CellError::Bad("has no year, which a timestamp needs: add one to the dates, or declare the field string");
const NO_SUCH_TIME: CellError = CellError::Bad("is no day or time of the calendar: correct it");
const UNKNOWN_FORM: CellError = CellError::Bad(
    "is not a date in a known form: correct it, list it in `nulls`, or give its form, as in `date_format = \"%d.%m.%y %H:%M\"`",
);

const DIVIDERS: &[u8] = b"-/., ";
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// For the years from 0 on. It takes a tenth of a row's time to ask the calendar library.
#[inline(always)]
fn days_since_1970(date: Date) -> i64 {
    // Years that begin in March end with their leap day. 400 more of them keep every number positive.
    let months = (date.year() as u32 + 400) * 12 + date.month() as u32 - 3;
    let years = months / 12;
    let month = months % 12;
    let days = years * 365 + years / 4 - years / 100 + years / 400 + (153 * month + 2) / 5;
    i64::from(days) + i64::from(date.day()) - 865_566
}

#[inline(always)]
fn nanoseconds(year: i64, month: i64, day: i64, since_midnight: i64) -> Result<i64, CellError> {
    let small = |number: i64| i8::try_from(number).unwrap_or(0);
    let date = Date::new(year as i16, small(month), small(day)).map_err(|_| NO_SUCH_TIME)?;
    let midnight = i128::from(days_since_1970(date)) * i128::from(SECONDS_PER_DAY * NANOS_PER_SECOND);
    (midnight + i128::from(since_midnight)).try_into().map_err(|_| OUT_OF_RANGE)
}

/// The commonest form, `2026-03-04T05:06:07` with any fraction and zone, read by position.
#[inline(always)]
pub fn iso(text: &[u8]) -> Option<i64> {
    let (fixed, rest) = text.split_first_chunk::<19>()?;
    let [_, _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', _, _, b':', _, _, b':', _, _] = fixed else { return None };
    let pair = |at: usize| {
        let tens = fixed[at].wrapping_sub(b'0');
        let ones = fixed[at + 1].wrapping_sub(b'0');
        (tens < 10 && ones < 10).then(|| i64::from(tens * 10 + ones))
    };
    let mut since_midnight = clock(pair(11)?, pair(14)?, pair(17)?)?;
    since_midnight += match *rest {
        [] | [b'Z'] => 0,
        [b'.', a @ b'0'..=b'9', b @ b'0'..=b'9', c @ b'0'..=b'9', ref zone @ ..] if matches!(zone, [] | [b'Z']) => {
            [a, b, c].iter().fold(0, |millis, digit| millis * 10 + i64::from(digit - b'0')) * 1_000_000
        }
        _ => {
            let mut rest = Scanner(rest);
            rest.fraction()? - rest.zone()?
        }
    };
    nanoseconds(pair(0)? * 100 + pair(2)?, pair(5)?, pair(8)?, since_midnight).ok()
}

/// A leap second counts as the second before it.
#[inline(always)]
fn clock(hour: i64, minute: i64, second: i64) -> Option<i64> {
    (hour < 24 && minute < 60 && second <= 60).then(|| (hour * 3600 + minute * 60 + second.min(59)) * NANOS_PER_SECOND)
}

/// Any known form. If the `order` is not known and the date shows it, it is set.
pub fn spelled(text: &[u8], order: &mut Option<DateOrder>) -> Result<i64, CellError> {
    use Part::{Month, Short, Year};

    let mut scanner = Scanner(text);
    if scanner.name(&WEEKDAYS).is_some() {
        scanner.skip(b", ");
    }
    let start = scanner.0;
    let unknown = || if Scanner(start).lacks_only_a_year() { NO_YEAR } else { UNKNOWN_FORM };
    let (parts, has_dots) = scanner.date().ok_or_else(unknown)?;
    let since_midnight = scanner.time().ok_or_else(unknown)?;
    let (year, first, second) = match parts {
        [Year(year), Short(month) | Month(month), Short(day)]
        | [Short(day), Month(month), Year(year)]
        | [Month(month), Short(day), Year(year)] => return nanoseconds(year, month, day, since_midnight),
        [Short(first), Short(second), Year(year)] => (year, first, second),
        _ => return Err(unknown()),
    };
    let day_first = nanoseconds(year, second, first, since_midnight);
    let month_first = nanoseconds(year, first, second, since_midnight);
    let contrary =
        CellError::Bad("has its day and month in another order than other dates: correct it, or check `dates`");
    match (*order, day_first, month_first) {
        (Some(DateOrder::DayFirst), Ok(time), _) | (Some(DateOrder::MonthFirst), _, Ok(time)) => Ok(time),
        (_, Err(fault), Err(_)) => Err(fault),
        (Some(_), ..) => Err(contrary),
        // Nobody who writes dots puts the month first.
        (None, ..) if first == second || has_dots => day_first,
        (None, Ok(_), Ok(_)) => Err(CellError::Ambiguous(Ambiguity::DateOrder)),
        (None, ..) => {
            *order = Some(if day_first.is_ok() { DateOrder::DayFirst } else { DateOrder::MonthFirst });
            day_first.or(month_first)
        }
    }
}

/// A time up to the year 9999 in RFC 3339. The library's timestamps end before 9999-12-31, which often stands for never.
pub fn text(nanoseconds: i128) -> Option<String> {
    let time = DateTime::from(EPOCH).checked_add(SignedDuration::try_from_nanos_i128(nanoseconds)?).ok()?;
    Some(format!("{time}Z"))
}

#[derive(Clone, Copy)]
enum Part {
    Year(i64),
    Month(i64),
    Short(i64),
}

/// The text that is still to be read.
struct Scanner<'a>(&'a [u8]);

impl<'a> Scanner<'a> {
    fn run(&mut self, belongs: impl Fn(&u8) -> bool) -> &'a [u8] {
        let run;
        (run, self.0) = self.0.split_at(self.0.iter().take_while(|byte| belongs(byte)).count());
        run
    }

    fn skip(&mut self, any_of: &[u8]) -> &'a [u8] {
        self.run(|byte| any_of.contains(byte))
    }

    fn word(&mut self, word: &str) -> bool {
        let split = self.0.split_at_checked(word.len());
        split.filter(|(start, _)| start.eq_ignore_ascii_case(word.as_bytes())).map(|(_, rest)| self.0 = rest).is_some()
    }

    /// A number's value, and how many digits it has.
    fn number(&mut self) -> Option<(i64, usize)> {
        let digits = self.run(u8::is_ascii_digit);
        (1..=18)
            .contains(&digits.len())
            .then(|| (digits.iter().fold(0, |value, digit| value * 10 + i64::from(digit - b'0')), digits.len()))
    }

    fn two_digits(&mut self) -> Option<i64> {
        self.number().filter(|number| number.1 == 2).map(|number| number.0)
    }

    /// The place, from 1, of the name that follows, whole or cut to three letters or more.
    fn name(&mut self, names: &[&str]) -> Option<i64> {
        let mut ahead = Scanner(self.0);
        let word = ahead.run(u8::is_ascii_alphabetic);
        let begins = |name: &&str| name.as_bytes().get(..word.len()).is_some_and(|to| to.eq_ignore_ascii_case(word));
        let place = names.iter().position(|name| word.len() >= 3 && begins(name))?;
        *self = ahead;
        Some(place as i64 + 1)
    }

    fn part(&mut self) -> Option<Part> {
        self.name(&MONTHS).map(Part::Month).or_else(|| match self.number()? {
            (year, 4) => Some(Part::Year(year)),
            (short, 1 | 2) => Some(Part::Short(short)),
            _ => None,
        })
    }

    /// Three parts, and whether dots divide them.
    fn date(&mut self) -> Option<([Part; 3], bool)> {
        let first = self.part()?;
        let divider = self.skip(DIVIDERS);
        let second = self.part()?;
        let _ = self.skip(DIVIDERS);
        Some(([first, second, self.part()?], divider.starts_with(b".")))
    }

    /// Whether the text is a day, a month and perhaps a time, as in syslog's `Jan 21 09:00:00`.
    fn lacks_only_a_year(&mut self) -> bool {
        let is_day_or_month = |part| matches!(part, Some(Part::Month(_) | Part::Short(1..=31)));
        let first = self.part();
        self.skip(DIVIDERS);
        let second = self.part();
        self.skip(b".");
        is_day_or_month(first) && is_day_or_month(second) && self.time().is_some()
    }

    /// All that follows a date, as nanoseconds after that date began in UTC.
    fn time(&mut self) -> Option<i64> {
        self.skip(b"Tt:,_ ");
        if self.0.is_empty() {
            return Some(0);
        }
        let (hour, _) = self.number().filter(|hour| hour.1 <= 2 && self.word(":"))?;
        let minute = self.two_digits()?;
        let (second, fraction) = if self.word(":") { (self.two_digits()?, self.fraction()?) } else { (0, 0) };
        self.skip(" \u{a0}\u{202f}".as_bytes());
        let half = ["am", "pm"].iter().position(|half| self.word(half));
        let hour = half.map_or(Some(hour), |half| (1..=12).contains(&hour).then_some(hour % 12 + 12 * half as i64))?;
        Some(clock(hour, minute, second)? + fraction - self.zone()?)
    }

    #[inline]
    fn fraction(&mut self) -> Option<i64> {
        let [b'.' | b',', rest @ ..] = self.0 else { return Some(0) };
        self.0 = rest;
        let (value, digits) = self.number()?;
        Some(if digits <= 9 { value * POWERS_OF_TEN[9 - digits] } else { value / POWERS_OF_TEN[digits - 9] })
    }

    /// The offset from UTC that ends the text. Names like EST mean different offsets in different countries.
    #[inline]
    fn zone(&mut self) -> Option<i64> {
        if matches!(self.0, b"" | b"Z" | b"z") {
            return Some(0);
        }
        self.skip(b" ");
        _ = self.word("utc") || self.word("gmt") || self.word("z");
        let sign = match self.skip(b"+-") {
            b"" => return self.0.is_empty().then_some(0),
            b"+" => 1,
            b"-" => -1,
            _ => return None,
        };
        let (hours, minutes) = match self.number()? {
            (both, 4) => (both / 100, both % 100),
            (hours, 1 | 2) => (hours, if self.word(":") { self.two_digits()? } else { 0 }),
            _ => return None,
        };
        clock(hours, minutes, 0).filter(|_| self.0.is_empty()).map(|offset| sign * offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_cuts_agree_with_the_calendar() {
        for date in Date::constant(1678, 1, 1).series(jiff::Span::new().days(1)).take_while(|date| date.year() < 2262) {
            let text = format!("{date}T05:06:07.089Z");
            let expected = text.parse::<jiff::Timestamp>().unwrap().as_nanosecond();
            assert_eq!(iso(text.as_bytes()).map(i128::from), Some(expected), "{text}");
        }
    }

    #[test]
    fn the_short_cut_agrees_with_the_reader_of_every_form() {
        let endings = [".", ",", "089", "5", "123456789012", " ", "Z", "z", "+", "-", "01", ":", "0130", "UTC", "pm"];
        let mut random = fastrand::Rng::with_seed(1);
        let mut taken = 0;
        for _ in 0..20_000 {
            let mut text = random.choice(["2026-03-04T05:06:07", "1999-12-11 23:59:60"]).unwrap().to_owned();
            text.extend((0..random.usize(..5)).map(|_| random.choice(endings).unwrap()));
            if let Some(time) = iso(text.as_bytes()) {
                assert_eq!(spelled(text.as_bytes(), &mut None), Ok(time), "{text}");
                taken += 1;
            }
        }
        assert!(taken > 4000);
    }
}
