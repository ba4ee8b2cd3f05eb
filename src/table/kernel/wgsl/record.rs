//! The functions on a record's *head*, which is all of it but its summaries. They are unrolled, so it stays in registers.

use std::fmt::Write;

use super::syntax::{list, name};
use super::{Expressions, summaries};
use crate::table::Type;
use crate::table::kernel::DeviceProgram;
use crate::table::kernel::packing::{REFUSED, REFUSED_FLAG, SKIP_FLAG, words_of};
use crate::table::segment::RowTest;
use crate::table::window::{Axis, Fold};

pub fn wgsl(device: &DeviceProgram, expressions: &Expressions) -> String {
    let words = device.output.words;
    let each = |text: &dyn Fn(usize) -> String, separator| list((0..words).map(text), separator);
    let load = each(&|w| format!("scratch(i + {w}u * STRIDE)"), ", ");
    let save = each(&|w| format!("set_scratch(i + {w}u * STRIDE, r[{w}]);"), " ");
    let wgsl = format!(
        "const RECORD_WORDS = {}u;\nalias Head = array<u32, {words}>;\n\
         fn load(i: u32) -> Head {{ return Head({load}); }}\nfn save(i: u32, r: Head) {{ {save} }}\n{}{}",
        device.record_words,
        expressions.functions,
        evaluate(device, expressions)
    );
    if device.segment.grouping.is_some() {
        return wgsl + &grouping(device) + &summaries::wgsl(device);
    }
    let send = each(&|w| format!("output(i * RECORD_WORDS + {w}u, r[{w}]);"), " ");
    wgsl + &format!("fn send(i: u32, r: Head) {{ {send} }}\n")
}

/// Saves a row's summaries as record `i`, and returns its head, with its verdict in place of the tag.
fn evaluate(device: &DeviceProgram, expressions: &Expressions) -> String {
    let DeviceProgram { segment, input, output, .. } = device;
    let mut wgsl = format!("fn evaluate(row: u32, i: u32) -> Head {{\n    let at = i32(row * {}u);\n", input.words);
    wgsl += &expressions.statements;
    let so_far = format!("select(input_word(at) & {SKIP_FLAG}u, {REFUSED}u, (input_word(at) & {REFUSED_FLAG}u) != 0u)");
    let _ = writeln!(wgsl, "    var r: Head;\n    var verdict = {so_far};");
    for test in &segment.tests {
        let _ = match *test {
            RowTest::Keep(id) => writeln!(wgsl, "    verdict = or_else(verdict, max(s{id}, u32(v{id} == 0li)));"),
            RowTest::Match { found: id, keeps_unmatched } => writeln!(
                wgsl,
                "    r[0] |= MISSED * u32(verdict == KEPT && s{id} == IS_NULL);\n    verdict = or_else(verdict, {});",
                if keeps_unmatched { format!("fault_of(s{id})") } else { format!("s{id}") }
            ),
        };
    }
    wgsl.extend(segment.outputs.iter().map(|id| format!("    verdict = or_else(verdict, fault_of(s{id}));\n")));
    wgsl += "    r[0] |= verdict;\n";

    for (place, id) in output.places.iter().zip(&segment.outputs) {
        let bits = match place.ty {
            Type::F32 => format!("join(bitcast<u32>(v{id}), 0u)"),
            Type::F64 => format!("bitcast<i64>(v{id})"),
            _ => format!("v{id}"),
        };
        let _ = writeln!(wgsl, "    r[{}] |= {}u * u32(s{id} != 0u);", place.flag.0, place.flag.1);
        for (at, half) in (place.at..).zip(["low", "high"]).take(words_of(place.ty)) {
            let _ = writeln!(wgsl, "    r[{at}] = select(0u, {half}_word({bits}), s{id} == 0u);");
        }
    }
    for (fold, at, operands) in device.folds() {
        let id = operands[0];
        let begin = format!("begin_{}", name(fold));
        let one = match (fold, operands) {
            (_, [_, value]) => format!("begin_row(v{id}, row, v{value}, s{value})"),
            (Fold::RealSum | Fold::Spread, _) if segment.program.ty(id).is_float() => {
                format!("{begin}(wide_of_real(Real(v{id})))")
            }
            (Fold::Spread, _) => format!("{begin}(wide_of_integer(v{id}))"),
            _ => format!("{begin}(v{id})"),
        };
        let store = |w| format!("set_scratch(i + {}u * STRIDE, select(0u, one[{w}], s{id} == 0u));", at + w);
        let stores = list((0..summaries::words_of_one(fold)).map(store), " ");
        let _ = writeln!(wgsl, "    {{ let one = {one}; {stores} }}");
    }
    match (segment.grouping.as_ref().map(|grouping| grouping.grid.axis), segment.outputs.last()) {
        (Some(Axis::Time), Some(time)) => wgsl + &format!("    return place(r, v{time});\n}}\n"),
        _ => wgsl + "    return r;\n}\n",
    }
}

fn grouping(device: &DeviceProgram) -> String {
    let DeviceProgram { segment, output, .. } = device;
    let key = || output.flags_at..output.words;
    let hash = key().fold("0u".into(), |hash: String, w| format!("mix({hash}, r[{w}])"));
    let same =
        list(key().map(|w| format!("a[{w}] == b[{w}]")), " & ").replace("a[", "(a[").replace(" & ", ") & ") + ")";
    let flags = output.flags_at;
    let pane = output.spare_at;
    let with_pane = if segment.grouping.as_ref().is_some_and(|grouping| grouping.grid.axis == Axis::Whole) {
        String::new()
    } else {
        format!("r[{flags}] |= u32(is_second); r[{pane}] = low_word(last); r[{}] = high_word(last);", pane + 1)
    };
    format!(
        "fn hash_of(r: Head) -> u32 {{ return {hash}; }}\nfn same_key(a: Head, b: Head) -> bool {{ return {same}; }}\n\
         fn with_pane(a: Head, last: i64, is_second: bool) -> Head {{ var r = a; {with_pane} return r; }}\n"
    )
}
