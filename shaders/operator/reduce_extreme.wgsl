fn fold(a: In, b: In) -> In { return select(lesser(a, b), greater(a, b), GREATEST); }
fn fold_into(total: vec4u, x: In) -> vec4u { return pack(fold(first(total), x), In()); }
