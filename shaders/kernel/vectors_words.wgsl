// A slot is moved 16 bytes at a time.

alias RingVector = vec4u;

fn ring_input(at: u32) -> vec4u { return inputs[at]; }
fn set_ring_output(at: u32, words: vec4u) { outputs[at] = words; }
