//! What the cells of one column say of its type.

use std::borrow::Cow;

use crate::io::table::read::cell::{Cell, Notation, means_null, not_finite};
use crate::io::table::read::number::{DecimalMark, Plain, whole_part};
use crate::io::table::read::time::{self, DateOrder};
use crate::table::{Type, Value};

/// A reading that has failed this often, and more often than not, is no longer tried.
const HOPELESS: u64 = 1000;

/// How one way of reading the column has fared.
#[derive(Default)]
struct Trial {
    passes: u64,
    failures: u64,
    first_failure: Option<(u64, String)>,
}

impl Trial {
    fn add(&mut self, text: &str, line: u64, passes: impl FnOnce() -> bool) {
        if self.failures < HOPELESS.max(self.passes) && passes() {
            self.passes += 1;
        } else {
            self.failures += 1;
            self.first_failure.get_or_insert_with(|| (line, text.chars().take(40).collect()));
        }
    }

    fn holds(&self) -> bool {
        self.passes > 0 && self.failures == 0
    }
}

/// What a number needs, from least to most. `Text` is for those that no type holds without loss.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Need {
    I32,
    I64,
    F32,
    F64,
    Text,
}

/// The column as numbers with one decimal mark.
struct Numbers {
    notation: Notation,
    need: Need,
    /// What the whole numbers among them would need as floats.
    need_as_float: Need,
    range: (f64, f64),
}

fn widest(a: Need, b: Need) -> Need {
    if a > b { a } else { b }
}

/// The narrowest float that gives all the digits back.
fn float_need(spelled: &str, value: f64) -> Need {
    let digits = |text: &str| {
        let digits: String =
            text.chars().take_while(|c| !matches!(c, 'e' | 'E')).filter(char::is_ascii_digit).collect();
        digits.trim_matches('0').to_owned()
    };
    let comes_back = || {
        let written = digits(spelled);
        written == digits(&format!("{value:e}"))
            || written == digits(&format!("{value:.*e}", written.len().clamp(1, 99) - 1))
    };
    if !value.is_finite() || !(spelled.len() <= f64::DIGITS as usize && value.is_normal() || comes_back()) {
        Need::Text
    } else {
        narrower_float(spelled, value)
    }
}

/// For a number whose digits `f64` gives back.
fn narrower_float(text: &str, value: f64) -> Need {
    if f64::from(value as f32) == value && text.len() <= f32::DIGITS as usize + 1 { Need::F32 } else { Need::F64 }
}

/// What one finite number needs.
#[derive(Debug, PartialEq)]
struct Number {
    value: f64,
    need: Need,
    need_as_float: Need,
}

impl Number {
    /// Of a plain number that is too short to lose digits, as nearly all are.
    fn short(text: &str, mark: Option<DecimalMark>) -> Option<Self> {
        let plain = Plain::parse(text.as_bytes(), mark).filter(|_| text.len() <= f64::DIGITS as usize)?;
        let value = plain.f64()?;
        let need_as_float = narrower_float(text, value);
        let whole = plain.scaled(0).filter(|_| text.ends_with(|c: char| c.is_ascii_digit()));
        let need =
            whole.map_or(need_as_float, |whole| if i32::try_from(whole).is_ok() { Need::I32 } else { Need::I64 });
        Some(Self { value, need, need_as_float })
    }

    /// `spelled` is the text as Rust would have it.
    fn any(text: &str, spelled: &str) -> Self {
        let value = spelled.parse().unwrap_or(f64::NAN);
        let need_as_float = float_need(spelled, value);
        let (whole, _) = whole_part(spelled, 0);
        let is_telephone_number = text.len() > 7 && text.starts_with('+');
        let need = match (i32::try_from(whole), i64::try_from(whole)) {
            _ if spelled.contains(['.', 'e', 'E']) => need_as_float,
            _ if is_telephone_number => Need::Text,
            (Ok(_), _) => Need::I32,
            (_, Ok(_)) => Need::I64,
            _ => Need::Text,
        };
        Self { value, need, need_as_float }
    }
}

impl Numbers {
    fn new(mark: DecimalMark) -> Self {
        let mut notation = Notation::default();
        notation.decimal = Some(mark);
        Self { notation, need: Need::I32, need_as_float: Need::F32, range: (f64::INFINITY, f64::NEG_INFINITY) }
    }

    fn add(&mut self, text: &str, has_point: bool) -> bool {
        let mark = if has_point { Some(DecimalMark::Point) } else { self.notation.decimal };
        let any = || Some(Number::any(text, self.notation.respell(text, has_point).ok()?));
        let Some(Number { value, mut need, need_as_float }) = Number::short(text, mark).or_else(any) else {
            let is_float = not_finite::<f64>(text).is_some();
            self.need = widest(self.need, if is_float { Need::F32 } else { Need::I32 });
            return is_float;
        };
        self.need_as_float = widest(self.need_as_float, need_as_float);
        // Postcodes, and codes like 007.1, would lose their zeros.
        if matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]) {
            need = Need::Text;
        }
        self.need = widest(self.need, need);
        self.range = (self.range.0.min(value), self.range.1.max(value));
        true
    }

    fn need(&self) -> Need {
        if self.need >= Need::F32 { widest(self.need, self.need_as_float) } else { self.need }
    }
}

fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    // This test is quicker than the one that mends.
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

pub struct Evidence {
    declared: Notation,
    truths: Trial,
    times: Trial,
    /// With a decimal point, and with a decimal comma.
    numbers: [(Trial, Numbers); 2],
    /// Without one, `192.168.100.200` would pass for a number with thousands points.
    has_comma: bool,
}

impl Evidence {
    pub fn new(declared: &Notation) -> Self {
        let numbers = [DecimalMark::Point, DecimalMark::Comma]
            .map(|mark| (Trial::default(), Numbers::new(declared.decimal.unwrap_or(mark))));
        Self {
            declared: declared.clone(),
            truths: Trial::default(),
            times: Trial::default(),
            numbers,
            has_comma: false,
        }
    }

    pub fn add(&mut self, cell: Cell, line: u64) {
        let (text, has_point, is_string) = match cell {
            Cell::Written(text) => (lossy(text), false, false),
            Cell::Number(text) => (lossy(text), true, false),
            Cell::Typed(Value::String(text)) => (text.into(), false, not_finite::<f64>(text).is_none()),
            Cell::Typed(Value::Null) => return,
            other => (other.text().into(), false, false),
        };
        let text = text.trim();
        if means_null(text) {
            return;
        }
        self.truths.add(text, line, || ["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(text)));
        self.times.add(text, line, || match &self.declared.date_format {
            Some(format) => time::formatted(text.as_bytes(), format).is_ok(),
            None => {
                let reads = |order| time::spelled(text.as_bytes(), &mut Some(order)).is_ok();
                time::iso(text.as_bytes()).is_some() || reads(DateOrder::DayFirst) || reads(DateOrder::MonthFirst)
            }
        });
        self.has_comma = self.has_comma || text.contains(',');
        for (trial, numbers) in &mut self.numbers {
            trial.add(text, line, || !is_string && numbers.add(text, has_point));
        }
    }

    /// Whether every cell was null.
    pub fn is_blank(&self) -> bool {
        self.truths.passes + self.truths.failures == 0
    }

    /// The decimal mark, if the column is numbers with only one of the two.
    pub fn shown_mark(&self) -> Option<DecimalMark> {
        match self.numbers.each_ref().map(|(trial, _)| trial.holds()) {
            [true, false] => Some(DecimalMark::Point),
            [false, true] if self.has_comma => Some(DecimalMark::Comma),
            _ => None,
        }
    }

    /// The ways of reading it as numbers that hold. Where both do, the mark of the other columns chooses.
    fn sound_numbers(&self, mark: Option<DecimalMark>) -> impl Iterator<Item = &Numbers> {
        let tried = match self.shown_mark().or(mark.filter(|_| self.numbers[0].0.holds())) {
            Some(DecimalMark::Comma) => &self.numbers[1..],
            None if self.has_comma => &self.numbers[..],
            _ => &self.numbers[..1],
        };
        tried.iter().filter(|(trial, _)| trial.holds()).map(|(_, numbers)| numbers)
    }

    pub fn range(&self, mark: Option<DecimalMark>) -> Option<(f64, f64)> {
        self.sound_numbers(mark).next().map(|numbers| numbers.range)
    }

    /// The type, and a remark if it is text for a reason that may surprise.
    pub fn conclude(&self, mark: Option<DecimalMark>) -> (Type, Option<String>) {
        let ty = match self.sound_numbers(mark).map(Numbers::need).reduce(widest) {
            _ if self.truths.holds() => Type::Bool,
            _ if self.times.holds() => Type::Timestamp,
            Some(Need::I32) => Type::I32,
            Some(Need::I64) => Type::I64,
            Some(Need::F32) => Type::F32,
            Some(Need::F64) => Type::F64,
            Some(Need::Text) => return (Type::String, Some("as numbers, some would lose digits".into())),
            None => return (Type::String, self.near_miss()),
        };
        (ty, None)
    }

    fn near_miss(&self) -> Option<String> {
        let trials = [(&self.numbers[1].0, "numbers"), (&self.numbers[0].0, "numbers"), (&self.times, "times")];
        let (trial, what) = trials.into_iter().max_by_key(|(trial, _)| trial.passes)?;
        let (line, text) = trial.first_failure.as_ref().filter(|_| trial.passes > trial.failures)?;
        Some(format!("mostly {what}, but line {line} has {text:?}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_numbers_need_what_the_reader_of_every_form_says() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut taken = 0;
        for _ in 0..20_000 {
            let mark = random.choice([DecimalMark::Point, DecimalMark::Comma]).unwrap();
            let mut text: String =
                (0..random.usize(1..=16)).map(|_| random.choice(*b"0001259").unwrap() as char).collect();
            text.insert_str(random.usize(..=text.len()), random.choice(["", ".", ","]).unwrap());
            text.insert_str(0, if random.bool() { "-" } else { "" });
            let Some(short) = Number::short(&text, Some(mark)) else { continue };
            assert_eq!(short, Number::any(&text, Numbers::new(mark).notation.respell(&text, false).unwrap()), "{text}");
            taken += 1;
        }
        assert!(taken > 10_000);
    }
}
