//! Seeded programs of integers, whose samples part ways in every manner that WGSL has.

use fastrand::Rng;

pub const FUNCTIONS: usize = 3;

/// Where a statement stands.
#[derive(Clone, Copy, Default)]
struct Setting {
    depth: usize,
    /// The loops around it. Each has a counter, `i0` and so on.
    loops: usize,
    may_break: bool,
}

struct Writer {
    rng: Rng,
    /// The functions that have been written, and so can be called.
    functions: usize,
    /// Each call is written out in place, so a function gets only a few.
    calls_left: usize,
}

/// A map from `u32` to `u32`.
pub fn program(seed: u64) -> String {
    let mut writer = Writer { rng: Rng::with_seed(seed), functions: 0, calls_left: 0 };
    let mut wgsl = String::from(
        "struct Pair { first: u32, rest: vec2u }
        const TABLE = array(3u, 1u, 4u, 1u, 5u);
        var<private> total = 9u;\n",
    );
    for index in 0..FUNCTIONS {
        writer.functions = index;
        writer.calls_left = 1;
        let body = writer.block(Setting::default(), 4);
        let result = writer.expression(Setting::default(), 1);
        wgsl += &format!(
            "fn f{index}(x: u32, p: ptr<function, u32>) -> u32 {{
                var a = x; var b = 2u; var c: u32; var list: array<u32, 4>; var pair: Pair;
                {body}
                return {result} + a + list[1] + pair.rest.y;
            }}\n"
        );
    }
    let last = FUNCTIONS - 1;
    wgsl + &format!(
        "fn map(x: u32) -> u32 {{ var kept = 5u; let y = f{last}(x, &kept); return y + 31u * kept + 961u * total; }}"
    )
}

impl Writer {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    fn variable(&mut self, at: Setting) -> String {
        match self.rng.u8(..10) {
            0 => format!("list[{} & 3u]", self.atom(at)),
            1 => format!("pair.rest[{} & 1u]", self.atom(at)),
            _ => self.pick(&["a", "a", "b", "b", "c", "c", "total", "(*p)", "pair.first", "list[2]"]).into(),
        }
    }

    /// Never a constant, so that naga has nothing to work out, or to refuse.
    fn atom(&mut self, at: Setting) -> String {
        match self.rng.u8(..6) {
            0 | 1 if at.loops > 0 => format!("i{}", self.rng.usize(..at.loops)),
            2 => "x".into(),
            3 => format!("(param(0) + {}u)", self.rng.u8(..4)),
            _ => self.variable(at),
        }
    }

    fn expression(&mut self, at: Setting, depth: usize) -> String {
        if depth == 0 {
            return self.atom(at);
        }
        let [a, b] = [(); 2].map(|()| self.expression(at, depth - 1));
        match self.rng.u8(..10) {
            0 => format!("({a} * {}u)", self.rng.u32(..) | 1),
            1 => format!("({a} {} {}u)", self.pick(&["/", "%", ">>"]), self.rng.u8(1..20)),
            2 => format!("({a} {} ({b} & 7u))", self.pick(&["/", "%", ">>", "<<"])),
            3 => format!("select({a}, {b}, {})", self.condition(at)),
            4 => format!("(TABLE[{a} % 5u] + array({b}, x, 7u)[{a} % 3u])"),
            _ => format!("({a} {} {b})", self.pick(&["+", "+", "-", "^", "|"])),
        }
    }

    fn condition(&mut self, at: Setting) -> String {
        let bit = format!("({} & {}u) {} 0u", self.atom(at), 1 << self.rng.u8(..3), self.pick(&["==", "!="]));
        match self.rng.u8(..6) {
            0 => format!("({bit} {} {})", self.pick(&["&&", "||"]), self.condition(at)),
            1 => format!("({} <= {})", self.atom(at), self.atom(at)),
            _ => bit,
        }
    }

    fn block(&mut self, at: Setting, most: usize) -> String {
        let count = self.rng.usize(most / 2..=most);
        (0..count).map(|_| self.statement(Setting { depth: at.depth + 1, ..at }) + "\n").collect()
    }

    fn exit(&mut self, at: Setting) -> String {
        match self.rng.u8(..5) {
            0 | 1 if at.may_break => "break;".into(),
            2 | 3 if at.loops > 0 => "continue;".into(),
            _ => format!("return {};", self.expression(at, 1)),
        }
    }

    fn statement(&mut self, at: Setting) -> String {
        let counter = format!("i{}", at.loops);
        let looping = Setting { loops: at.loops + 1, may_break: true, ..at };
        match self.rng.u8(..if at.depth < 4 { 14 } else { 6 }) {
            0 if self.functions > 0 && self.calls_left > 0 => {
                self.calls_left -= 1;
                format!("c += f{}({}, &{});", self.functions - 1, self.atom(at), self.pick(&["a", "b"]))
            }
            1 if at.depth > 1 => format!("if {} {{ {} }}", self.condition(at), self.exit(at)),
            2 => format!("{} = {}u;", self.variable(at), self.rng.u8(..)),
            6 | 7 => format!("if {} {{ {} }} else {{ {} }}", self.condition(at), self.block(at, 2), self.block(at, 1)),
            8 => format!("if {} {{ {} {} }}", self.condition(at), self.block(at, 2), self.exit(at)),
            9 | 10 if at.loops < 2 => {
                let bound = if self.rng.bool() { "3u".into() } else { format!("min({} & 7u, 3u)", self.atom(at)) };
                format!("for (var {counter} = 0u; {counter} < {bound}; {counter}++) {{ {} }}", self.block(looping, 3))
            }
            11 if at.loops < 2 => format!(
                "{{ var {counter} = 0u;
                loop {{ let early = {}; {} continuing {{ {counter}++; b += early; break if {counter} > 2u || {}; }} }}
                a += {counter}; }}",
                self.atom(at),
                self.block(looping, 3),
                self.condition(looping)
            ),
            12 => {
                let [first, default, last] = [(); 3].map(|()| self.block(Setting { may_break: true, ..at }, 2));
                let selector = self.atom(at);
                format!(
                    "switch {selector} % 5u {{ case 0u, 3u: {{ {first} }} case 4u, default: {{ {default} }} case 1u: {{ {last} }} }}"
                )
            }
            _ => format!("{} {} {};", self.variable(at), self.pick(&["=", "+=", "^="]), self.expression(at, 1)),
        }
    }
}
