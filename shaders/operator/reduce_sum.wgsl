fn fold(a: In, b: In) -> In { return a + b; }
fn fold_into(total: vec4u, x: In) -> vec4u { return add_to_total(total, x); }
