fn map(x: u32) -> u32 { return x * 2u + 1u; }
