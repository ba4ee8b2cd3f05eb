// No load at all: what is left is the timer's own cost.

fn follow(at: u32) -> u32 { return at + 1u; }
