//! Reads decimal digits eight at a time in a register, so that no branch depends on how many there are.
//!
//! A word has the bytes of a text in order, with the first one lowest.

const ONES: u64 = u64::MAX / 0xff;
const ZEROS: u64 = ONES * b'0' as u64;

/// The top bit of each byte that is not a digit.
#[inline(always)]
fn other_bytes(word: u64) -> u64 {
    let values = word ^ ZEROS;
    let over_nine = (values & (ONES * 0x7f)) + ONES * (0x80 - 10);
    (over_nine | values) & (ONES << 7)
}

/// How many digits `text` begins with.
#[inline(always)]
pub fn leading(text: &[u8]) -> usize {
    let mut count = 0;
    while let Some(&word) = text[count..].first_chunk() {
        let others = other_bytes(u64::from_le_bytes(word));
        if others != 0 {
            return count + others.trailing_zeros() as usize / 8;
        }
        count += 8;
    }
    count + text[count..].iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// The first `count` bytes of `text`, which are from one to eight, behind as many zeros as make a word.
#[inline(always)]
pub fn padded(text: &[u8], count: usize) -> u64 {
    let byte = |at: usize| u64::from(text[at]) << (8 * at);
    let half = |bytes: &[u8; 4]| u64::from(u32::from_le_bytes(*bytes));
    // Loads that overlap cover every length in their range.
    let word = match (text.first_chunk(), text.first_chunk(), text.last_chunk()) {
        (Some(&whole), ..) => u64::from_le_bytes(whole),
        (_, Some(first), Some(last)) => half(first) | half(last) << (8 * (text.len() - 4)),
        _ => byte(0) | byte(text.len() / 2) | byte(text.len() - 1),
    };
    ((word ^ ZEROS) << (8 * (8 - count))) ^ ZEROS
}

/// The number that a word's digits make, and how many of them follow the `mark`, if it is among them once.
#[inline(always)]
pub fn read(word: u64, mark: Option<u8>) -> Option<(u64, Option<usize>)> {
    let others = other_bytes(word);
    let values = word ^ ZEROS;
    if others == 0 {
        return Some((joined(values), None));
    }
    let place = others.trailing_zeros() as usize / 8;
    if !others.is_power_of_two() || mark != Some((word >> (8 * place)) as u8) {
        return None;
    }
    let before = (1 << (8 * place)) - 1;
    let closed_up = (values & before) << 8 | values & (!before << 8);
    Some((joined(closed_up), Some(7 - place)))
}

/// Joins neighbours three times: into numbers of two digits, of four, and of eight.
#[inline(always)]
fn joined(values: u64) -> u64 {
    let twos = (values * 10 + (values >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos * 100 + (twos >> 16)) & 0x0000_ffff_0000_ffff;
    (fours & 0xffff_ffff) * 10_000 + (fours >> 32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_end_at_any_other_byte_in_any_place() {
        for (length, other) in (0..20).flat_map(|length| (0..=u8::MAX).map(move |other| (length, other))) {
            for behind in [0, 9] {
                let text = [vec![b'9'; length], vec![other], vec![b'0'; behind]].concat();
                assert_eq!(leading(&text), if other.is_ascii_digit() { text.len() } else { length }, "{text:?}");
            }
        }
    }
}
