// Changes every word, so that a stale input and a stale output both show.

fn map(x: u32) -> u32 { return ~x; }
