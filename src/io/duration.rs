//! Durations as pipeline files write them: `10ms`, `90s`, `5m`, `3h`, `1d`.

use std::time::Duration;

const UNITS: [(&str, u64); 7] = [
    ("d", 86_400_000_000_000),
    ("h", 3_600_000_000_000),
    ("m", 60_000_000_000),
    ("s", 1_000_000_000),
    ("ms", 1_000_000),
    ("us", 1000),
    ("ns", 1),
];

pub const EXAMPLES: &str = "a duration like 10ms, 90s, 5m, 3h or 1d";

/// Exact to the nanosecond. Months and years have no fixed length, so they are refused.
pub fn parse(text: &str) -> Result<Duration, String> {
    let text = if text.trim() == "0" { "0s" } else { text.trim() };
    let length = text.parse().and_then(|span: jiff::Span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    length.and_then(Duration::try_from).map_err(|_| format!("expected {EXAMPLES}"))
}

/// The least duration of this many nanoseconds or more that has two digits at most, or is whole days.
pub fn rounded_up(nanoseconds: u64) -> String {
    let small = UNITS.iter().rev().find(|(_, unit)| nanoseconds.div_ceil(*unit) < 100).unwrap_or(&UNITS[0]);
    let rounded = u128::from(nanoseconds.div_ceil(small.1)) * u128::from(small.1);
    let whole = UNITS.iter().find(|(_, unit)| rounded.is_multiple_of((*unit).into())).unwrap_or(small);
    if rounded == 0 { "0s".into() } else { format!("{}{}", rounded / u128::from(whole.1), whole.0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_exact_and_round_up() {
        let nanoseconds = |text| parse(text).ok().map(|duration| duration.as_nanos());
        assert_eq!(
            ["0", "10ms", "1.5s", "1h30m"].map(nanoseconds),
            [0, 10_000_000, 1_500_000_000, 5_400_000_000_000].map(Some)
        );
        assert_eq!(parse("2 days"), Ok(Duration::from_secs(172_800)));
        assert_eq!(["5", "-1s", "1mo", "1y", "", "soon"].map(nanoseconds), [None; 6]);
        assert_eq!(
            [0, 99, 100, 60_000_000_000, 68_400_000_000_001].map(rounded_up),
            ["0s", "99ns", "1us", "1m", "20h"]
        );
    }
}
