// Copied for each stage, like stage.wgsl.

fn param(i: u32) -> u32 { return arena[PARAMS_AT + min(i, LAST_PARAM)]; }
