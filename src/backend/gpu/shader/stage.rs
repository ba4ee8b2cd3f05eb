//! One stage's part of the kernel: its author's text and the engine's, each under a prefix of its own.

use std::fmt::Write;
use std::ops::Range;

use super::constants::{constants, fault_code};
use super::{Arena, gather};
use crate::Element;
use crate::operator::plan::StageKind;
use crate::operator::summaries::Summaries;
use crate::operator::{Rate, TEAM_WGSL};
use crate::pipeline::wgsl::{RESET, SampleType, names, offered_names};
use crate::pipeline::{Layout, Stage};
use crate::ring::Fault;

/// Which kernel a stage's text is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// The lease loop, with each stage's samples in the arena.
    Buffered,
    /// The lease loop, with the first and last stages working in the slot itself.
    InPlace,
    Stagewise,
}

impl Form {
    /// The operator's means of serving slots side by side, where they are used.
    fn summaries(self, stage: &Stage) -> Option<&Summaries> {
        stage.plan.summaries.as_ref().filter(|_| self == Self::Stagewise)
    }
}

pub fn engine_prefix(index: usize) -> String {
    format!("engine{index}_")
}

/// An expression that passes `words` through these map stages.
pub fn apply_maps(maps: Range<usize>, words: &str) -> String {
    maps.fold(words.into(), |inner, index| format!("{}apply({inner})", engine_prefix(index)))
}

fn own_prefix(index: usize) -> String {
    format!("stage{index}_")
}

/// A stage's code without its offsets and sizes. Stages for which this is equal can share one copy of it.
pub fn code(layout: &Layout, index: usize, form: Form) -> (&str, String) {
    let stage = &layout.chain.stages[index];
    // The places of a stage's taps are part of its code, so it shares that with no other.
    let named = if stage.gather().is_some() { index } else { 0 };
    (&stage.wgsl.source, format!("{named} {}", glue(layout, index, 0, form)))
}

/// One copy for all these stages, named for the first. If there are several, `take_turn` chooses among them.
pub fn wgsl(layout: &Layout, arena: &Arena, sharers: &[usize], form: Form) -> String {
    let index = sharers[0];
    let stage = &layout.chain.stages[index];
    let own = own_prefix(index);
    let engine = engine_prefix(index);
    let turns: Vec<_> = sharers.iter().map(|&sharer| numbers(layout, arena, sharer, form)).collect();
    let taps = stage.gather().map(|own| gather::taps(layout, arena, index, own));
    let glue = declare(&turns) + &glue(layout, index, index, form) + &taps.unwrap_or_default();

    let source = layout.device_source(stage) + form.summaries(stage).map_or("", |summaries| &summaries.wgsl);
    let authors = names::declared(&source);
    let engines = names::declared(&glue);
    let offered: Vec<_> = offered_names().chain(["carried_state"]).filter(|name| engines.contains(name)).collect();
    let authors_text = names::rename(&source, |name| {
        // A local that already looks prefixed could otherwise capture a renamed name.
        if authors.contains(name) || name.starts_with(&own) || name.starts_with(&engine) {
            Some(&*own)
        } else {
            offered.contains(&name).then_some(&*engine)
        }
    });
    authors_text + &names::rename(&glue, |name| engines.contains(name).then_some(&*engine))
}

/// Declares the offsets and sizes. One that is the same in every turn is a constant, and `take_turn` sets the others.
fn declare(turns: &[Vec<(&str, usize)>]) -> String {
    if let [only] = turns {
        return constants(only, &[]);
    }
    let mut wgsl = String::new();
    let mut take_turn = String::from("fn take_turn(turn: u32) {\n");
    for (place, &(name, first)) in turns[0].iter().enumerate() {
        let changes: Vec<usize> =
            (1..turns.len()).filter(|&turn| turns[turn][place] != turns[turn - 1][place]).collect();
        if changes.is_empty() {
            wgsl += &constants(&[(name, first)], &[]);
            continue;
        }
        let _ = writeln!(wgsl, "var<private> {name}: u32;");
        let _ = writeln!(take_turn, "    {name} = {first}u;");
        for turn in changes {
            let _ = writeln!(take_turn, "    {name} = select({name}, {}u, turn >= {turn}u);", turns[turn][place].1);
        }
    }
    wgsl + &take_turn + "}\n"
}

/// The engine's code around a stage, without its offsets and sizes. It uses the prefixes of stage number `named`.
fn glue(layout: &Layout, index: usize, named: usize, form: Form) -> String {
    let stage = &layout.chain.stages[index];
    let own = own_prefix(named);
    let authors = names::declared(&stage.wgsl.source);
    let spell = |ty: &SampleType| {
        names::rename(&ty.spelling, |name| authors.contains(name).then_some(&*own)).trim_end().to_string()
    };

    let mut glue = constants(&[], &[("IS_LIVE", stage.live_as.is_some())]);
    glue += include_str!("../../../../shaders/kernel/params.wgsl");
    let _ = writeln!(glue, "alias In = {};\nalias Out = {};", spell(&stage.wgsl.input), spell(&stage.wgsl.output));
    glue += &codec(&stage.wgsl.input, stage.input.element(), &stage.wgsl.output, stage.output.element());
    glue += &match &stage.plan.kind {
        StageKind::Map => format!(
            "fn apply(words: InWords) -> OutWords {{ {own}{RESET}(); return encode({own}map(decode(words))); }}\n"
        ),
        StageKind::Filter => format!(
            "fn passes(words: InWords) -> bool {{ {own}{RESET}(); return {own}keep(decode(words)); }}\n{}{TEAM_WGSL}",
            include_str!("../../../../shaders/operator/filter.wgsl")
        ),
        StageKind::Record => format!(
            "{}fn map_record(x: InRecord) -> OutRecord {{ {own}{RESET}(); return {own}map(x); }}\n{}",
            constants(&[("IN_CHANNELS", stage.input.channels()), ("OUT_CHANNELS", stage.output.channels())], &[]),
            include_str!("../../../../shaders/operator/record.wgsl")
        ),
        StageKind::Workgroup { .. } => {
            let has_own = |summaries: &Summaries| names::declaration(&summaries.wgsl, "process_round").is_some();
            let entry = if form.summaries(stage).is_some_and(has_own) { "process_round" } else { "process" };
            format!("fn process(slot: Slot) -> u32 {{ {own}{RESET}(); return {own}{entry}(slot); }}\n")
        }
        StageKind::Gather(own) => gather::process(own),
    };
    if stage.is_map() { glue } else { glue + &workgroup_glue(layout, index, named, form) }
}

/// Conversions between a stage's types and words. Narrow integers wrap as they are encoded.
fn codec(input: &SampleType, from: &Element, output: &SampleType, to: &Element) -> String {
    let mut wgsl =
        format!("alias InWords = array<u32, {}>;\nalias OutWords = array<u32, {}>;\n", from.words(), to.words());
    wgsl += "fn decode(words: InWords) -> In {\n    var value: In;\n";
    for leaf in &input.leaves {
        let _ = writeln!(wgsl, "    value{} = bitcast<{}>(words[{}]);", leaf.path, leaf.scalar, leaf.offset / 4);
    }
    wgsl += "    return value;\n}\nfn encode(value: Out) -> OutWords {\n    var words: OutWords;\n";
    for leaf in &output.leaves {
        let word = match to {
            Element::U8 => "value & 0xffu".into(),
            Element::I16 => "bitcast<u32>((value << 16u) >> 16u)".into(),
            _ => format!("bitcast<u32>(value{})", leaf.path),
        };
        let _ = writeln!(wgsl, "    words[{}] = {word};", leaf.offset / 4);
    }
    wgsl + "    return words;\n}\n"
}

/// The workgroup stage after this one, or the end.
fn next_pass(layout: &Layout, index: usize) -> usize {
    let stages = &layout.chain.stages;
    (index + 1..stages.len()).find(|&later| !stages[later].is_map()).unwrap_or(stages.len())
}

/// Where a stage's memory lies, and how much there is of it.
fn numbers(layout: &Layout, arena: &Arena, index: usize, form: Form) -> Vec<(&'static str, usize)> {
    let stage = &layout.chain.stages[index];
    let spans = &arena.stages[index];
    let mut numbers = vec![("PARAMS_AT", spans.params.at), ("LAST_PARAM", spans.params.last())];
    if stage.is_map() {
        return numbers;
    }
    let next = next_pass(layout, index);
    let output = layout.windows[next];
    let rate = stage.plan.rate().unwrap_or(Rate::ONE_FOR_ONE);
    numbers.extend([
        ("STAGE", index),
        ("FAULT_BAD_COUNT", fault_code(Fault::BadCount(index))),
        ("UP", rate.up),
        ("DOWN", rate.down),
        ("FIRST_DUE", rate.offset * rate.up),
        ("LEAD", layout.windows[index].lead),
        ("RECORD_WORDS", stage.input.record_words()),
        ("INPUT_AT", spans.input.at),
        ("LAST_INPUT", spans.input.last()),
        ("STATE_AT", spans.state.at),
        ("LAST_STATE", spans.state.last()),
        ("SCRATCH_AT", spans.scratch.at),
        ("LAST_SCRATCH", spans.scratch.last()),
        ("HISTORY_AT", spans.history.at),
        ("HISTORY_WORDS", layout.carried_words(stage)),
        ("POSITION_AT", spans.position.at),
        ("NEXT_LEAD", output.lead),
        ("OUTPUT_AT", arena.stages[next].input.at),
        ("OUTPUT_CHANNELS", stage.output.channels()),
        ("OUTPUT_RECORDS", output.capacity),
        ("OUTPUT_SAMPLES", (output.lead + output.capacity) * stage.output.channels()),
    ]);
    if form == Form::Stagewise {
        let parts = stage.rounds() - 1;
        numbers.extend([("PARTS", parts), ("PART_WORDS", stage.plan.state.len() / parts.max(1))]);
    }
    if stage.plan.atomics.is_some() {
        numbers.extend([
            ("LANES_AT", arena.lanes_at),
            ("LANE_WORDS", arena.lane_words),
            ("ATOMICS_AT", arena.atomics_at + spans.atomics.at),
            ("LANE_ATOMICS", arena.lane_atomics),
            ("LAST_ATOMIC", spans.atomics.last()),
        ]);
    }
    numbers
}

fn workgroup_glue(layout: &Layout, index: usize, named: usize, form: Form) -> String {
    let stages = &layout.chain.stages;
    let stage = &stages[index];
    let next = next_pass(layout, index);
    let stored_words = stages[next - 1].output.element().words();
    let mut wgsl = constants(
        &[("STORED_WORDS", stored_words)],
        &[
            ("FIXED_RATE", stage.plan.rate().is_some()),
            ("CARRIES_POSITION", layout.sequential && stage.is_positioned()),
            ("IS_TAPPED", layout.chain.is_tapped(index)),
        ],
    );
    wgsl += include_str!("../../../../shaders/kernel/stage.wgsl");
    if stage.gather().is_none() {
        wgsl += "fn new_records(arrived: u32) -> u32 { return arrived; }\n";
    }
    if stage.plan.atomics.is_some() {
        wgsl += include_str!("../../../../shaders/kernel/atomics.wgsl");
    }
    // A stage that takes the blocks in turn passes its state from one to the next in the lane itself.
    let state_base = if form == Form::Stagewise && stage.is_serial() { "LANES_AT" } else { "lane_at" };
    let _ = writeln!(wgsl, "fn state_base() -> u32 {{ return {state_base}; }}");
    if form == Form::Stagewise {
        let call = form.summaries(stage).map(|_| format!("{}catch_up(thread, lease.round); ", own_prefix(named)));
        let _ = writeln!(wgsl, "fn catch_up(thread: u32) {{ {}}}", call.unwrap_or_default());
        wgsl += include_str!("../../../../shaders/kernel/stage_block.wgsl");
    }

    let source = if form == Form::InPlace && index == 0 {
        format!("inputs[slot_at.x + {}u", layout.header_bytes() / 4)
    } else {
        "arena[lane_at + INPUT_AT".into()
    };
    let target =
        if form == Form::InPlace && next == stages.len() { "outputs[slot_at.y" } else { "arena[lane_at + OUTPUT_AT" };
    let _ = writeln!(wgsl, "fn buffered_word(i: u32) -> u32 {{ return {source} + i]; }}");
    let words = stage.input.element().words();
    let loads: Vec<_> = (0..words).map(|word| format!("input_word(i * {words} + {word})")).collect();
    let _ = writeln!(wgsl, "fn words_at(i: i32) -> InWords {{ return InWords({}); }}", loads.join(", "));
    wgsl += "fn store(i: u32, words: OutWords) {\n";
    wgsl.extend(form.summaries(stage).map(|summaries| store_in_early_rounds(summaries, words)));
    let _ = writeln!(wgsl, "    let mapped = {};", apply_maps(named + 1..named + next - index, "words"));
    for word in 0..stored_words {
        let _ = writeln!(wgsl, "    {target} + i * STORED_WORDS + {word}u] = mapped[{word}];");
    }
    wgsl + "}\n"
}

/// What an early round writes is no output, so the maps that follow must not see it.
fn store_in_early_rounds(summaries: &Summaries, sample_words: usize) -> String {
    let mut wgsl = String::from("    if lease.round < PARTS {\n");
    for word in (0..sample_words).filter(|_| summaries.feeds_back) {
        let at = format!("first_word + (i - first_output) * {sample_words}u + {word}u");
        let _ = writeln!(wgsl, "        arena[lane_at + INPUT_AT + {at}] = words[{word}];");
    }
    wgsl + "        return;\n    }\n"
}
