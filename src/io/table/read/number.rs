//! Numbers as people write them.

use std::str::FromStr;

use super::cell_error::{Ambiguity, CellError};
use super::digits;

/// What sets a number's fraction apart.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub enum DecimalMark {
    Point = b'.',
    Comma = b',',
}

impl FromStr for DecimalMark {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "." => Ok(Self::Point),
            "," => Ok(Self::Comma),
            _ => Err("\".\" or \",\"".into()),
        }
    }
}

/// A number of the commonest form: perhaps a minus, then digits, perhaps with a mark among them.
#[derive(Clone, Copy)]
pub struct Plain {
    is_negative: bool,
    digits: i64,
    decimals: usize,
}

pub const POWERS_OF_TEN: [i64; 19] = {
    let mut powers = [1; 19];
    let mut index = 1;
    while index < powers.len() {
        (powers[index], index) = (powers[index - 1] * 10, index + 1);
    }
    powers
};

impl Plain {
    #[inline(always)]
    pub fn parse(text: &[u8], mark: Option<DecimalMark>) -> Option<Self> {
        let is_negative = *text.first()? == b'-';
        let text = &text[usize::from(is_negative)..];
        // Nineteen digits cannot overflow.
        if !(1..=19).contains(&text.len()) {
            return None;
        }
        let mark = mark.map(|mark| mark as u8);
        let head = (text.len() - 1) % 8 + 1;
        let (mut size, mut decimals) = digits::read(digits::padded(text, head), mark)?;
        for &word in text[head..].as_chunks().0 {
            let (more, own_decimals) = digits::read(u64::from_le_bytes(word), mark.filter(|_| decimals.is_none()))?;
            size = size * POWERS_OF_TEN[8 - usize::from(own_decimals.is_some())] as u64 + more;
            decimals = decimals.map(|before| before + 8).or(own_decimals);
        }
        let has_digits = text.len() > usize::from(decimals.is_some());
        has_digits.then_some(Self { is_negative, digits: size.try_into().ok()?, decimals: decimals.unwrap_or(0) })
    }

    /// The number times 10 to the `power`, if it has no more decimals than that.
    #[inline(always)]
    pub fn scaled(self, power: usize) -> Option<i64> {
        let size = self.digits.checked_mul(POWERS_OF_TEN[power.checked_sub(self.decimals)?])?;
        Some(if self.is_negative { -size } else { size })
    }

    /// One division rounds correctly as long as both its operands are exact.
    #[inline(always)]
    pub fn f64(self) -> Option<f64> {
        let size = self.digits as f64 / POWERS_OF_TEN[self.decimals] as f64;
        (self.digits <= 1 << f64::MANTISSA_DIGITS).then_some(if self.is_negative { -size } else { size })
    }

    #[inline(always)]
    pub fn f32(self) -> Option<f32> {
        let size = self.digits as f32 / POWERS_OF_TEN[self.decimals] as f32;
        let is_exact = self.digits <= 1 << f32::MANTISSA_DIGITS && self.decimals <= 10;
        is_exact.then_some(if self.is_negative { -size } else { size })
    }
}

pub const NOT_A_NUMBER: CellError = CellError::Bad("is not a number: correct it, or list it in `nulls`");

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether the digits, with any marks between their thousands, make a number with this decimal mark.
fn reads_with(digits: &str, mark: DecimalMark, may_group: bool) -> bool {
    let (whole, fraction) = digits.split_once(mark as u8 as char).unwrap_or((digits, ""));
    let is_grouped = |divider: char| {
        let mut groups = whole.split(divider);
        let is_first = |group: &str| (1..=3).contains(&group.len()) && is_digits(group) && !group.starts_with('0');
        matches!(divider, '.' | ',' | ' ' | '\'' | '\u{a0}' | '\u{2009}' | '\u{202f}' | '\u{2019}')
            && groups.next().is_some_and(is_first)
            && groups.all(|group| group.len() == 3 && is_digits(group))
    };
    whole.len() + fraction.len() > 0
        && is_digits(fraction)
        && whole.chars().find(|c| !c.is_ascii_digit()).is_none_or(|divider| may_group && is_grouped(divider))
}

/// Spells a finite number as Rust does. If the `mark` is not known and the number shows it, it is set.
pub fn respell(text: &str, mark: &mut Option<DecimalMark>, spelled: &mut String) -> Result<(), CellError> {
    let magnitude = text.strip_prefix(['-', '\u{2212}']);
    let unsigned = magnitude.or(text.strip_prefix('+')).unwrap_or(text);
    let (digits, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    if !exponent.is_empty() && exponent[1..].parse::<i16>().is_err() {
        return Err(NOT_A_NUMBER);
    }
    let reads = |mark| reads_with(digits, mark, exponent.is_empty());
    let used = match *mark {
        Some(known) if reads(known) => known,
        Some(DecimalMark::Point) if reads(DecimalMark::Comma) => {
            return Err(CellError::Bad(
                "has a decimal comma, among numbers with points: correct it, or check `decimal`",
            ));
        }
        Some(DecimalMark::Comma) if reads(DecimalMark::Point) => {
            return Err(CellError::Bad(
                "has a decimal point, among numbers with commas: correct it, or check `decimal`",
            ));
        }
        _ => match (reads(DecimalMark::Point), reads(DecimalMark::Comma)) {
            (true, true) if digits.contains('.') => return Err(CellError::Ambiguous(Ambiguity::Point)),
            (true, true) if digits.contains(',') => return Err(CellError::Ambiguous(Ambiguity::Comma)),
            (true, true) => DecimalMark::Point,
            (true, false) => *mark.insert(DecimalMark::Point),
            (false, true) => *mark.insert(DecimalMark::Comma),
            (false, false) => return Err(NOT_A_NUMBER),
        },
    };
    spelled.clear();
    spelled.extend(magnitude.map(|_| '-'));
    let kept = |byte: u8| if byte == used as u8 { Some('.') } else { byte.is_ascii_digit().then_some(byte as char) };
    spelled.extend(digits.bytes().filter_map(kept));
    spelled.push_str(exponent);
    Ok(())
}

/// The whole part of a respelled number times 10 to the `power`, saturated, and whether that is all of it.
pub fn whole_part(spelled: &str, power: usize) -> (i128, bool) {
    let (digits, exponent) = spelled.split_once(['e', 'E']).unwrap_or((spelled, "0"));
    let unsigned = digits.trim_start_matches('-');
    let places = unsigned.find('.').unwrap_or(unsigned.len()) + power;
    let places = places.saturating_add_signed(exponent.parse().unwrap_or(0));
    let mut rest = unsigned.bytes().filter(u8::is_ascii_digit).map(|digit| i128::from(digit - b'0'));
    let size = (0..places).fold(0i128, |size, _| size.saturating_mul(10).saturating_add(rest.next().unwrap_or(0)));
    (if digits.starts_with('-') { -size } else { size }, rest.all(|digit| digit == 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_number_is_digits_with_at_most_one_mark() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..100_000 {
            let mut text: Vec<u8> = (0..random.usize(..=21)).map(|_| random.u8(b'0'..=b'9')).collect();
            for _ in 0..random.usize(..3) {
                let other = [b'.', b',', b'-', random.u8(..)][random.usize(..4)];
                text.insert(random.usize(..=text.len()), other);
            }
            let mark = [None, Some(DecimalMark::Point), Some(DecimalMark::Comma)][random.usize(..3)];
            let unsigned = text.strip_prefix(b"-").unwrap_or(&text);
            let parts: Vec<_> = unsigned.splitn(2, |&byte| Some(byte) == mark.map(|mark| mark as u8)).collect();
            let digits = Some(parts.concat()).filter(|all| unsigned.len() < 20 && all.iter().all(u8::is_ascii_digit));
            let digits = digits.and_then(|all| str::from_utf8(&all).ok()?.parse::<i64>().ok());
            let decimals = parts.get(1).map_or(0, |fraction| fraction.len());
            let expected = digits.map(|digits| (unsigned.len() < text.len(), digits, decimals));
            let found = Plain::parse(&text, mark).map(|plain| (plain.is_negative, plain.digits, plain.decimals));
            assert_eq!(found, expected, "{text:?} with {mark:?}");
        }
    }

    #[test]
    fn the_short_cuts_round_as_the_standard_library_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200_000 {
            let mut text: String = (0..random.usize(1..=21)).map(|_| random.digit(10)).collect();
            text.insert(random.usize(..=text.len()), '.');
            text.insert_str(0, if random.bool() { "-" } else { "" });
            let Some(plain) = Plain::parse(text.as_bytes(), Some(DecimalMark::Point)) else {
                assert!(text.len() > 19, "{text}");
                continue;
            };
            assert!(plain.f64().is_none_or(|x| x.to_bits() == text.parse::<f64>().unwrap().to_bits()), "{text}");
            assert!(plain.f32().is_none_or(|x| x.to_bits() == text.parse::<f32>().unwrap().to_bits()), "{text}");
            assert!(plain.scaled(9).is_none_or(|x| (x.into(), true) == whole_part(&text, 9)), "{text}");
        }
    }
}
