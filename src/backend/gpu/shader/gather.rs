//! The text of the stages that join and part a graph's branches.

use std::fmt::Write;

use super::constants::constants;
use super::{Arena, arena};
use crate::operator::gather::{Gather, Join};
use crate::pipeline::Layout;

/// Its `process`, which the engine's code around a stage calls.
pub fn process(gather: &Gather) -> String {
    let element = gather.output.element();
    let mut numbers = vec![("TAPS", gather.taps.len()), ("SAMPLE_WORDS", element.words())];
    let own = match gather.join {
        Join::Zip => include_str!("../../../../shaders/kernel/gather_zip.wgsl"),
        Join::Queued => include_str!("../../../../shaders/kernel/gather_queued.wgsl"),
        Join::Pack => include_str!("../../../../shaders/kernel/gather_pack.wgsl"),
        Join::Unpack { word, .. } => {
            numbers.extend([("SOURCE_AT", word), ("SAMPLE_BYTES", element.bytes())]);
            include_str!("../../../../shaders/kernel/gather_unpack.wgsl")
        }
    };
    let loads: Vec<_> = (0..element.words()).map(|word| format!("arena[at + {word}u]")).collect();
    let mut wgsl = constants(&numbers, &[]);
    let _ = writeln!(wgsl, "fn sample_at(at: u32) -> OutWords {{ return OutWords({}); }}", loads.join(", "));
    wgsl + include_str!("../../../../shaders/kernel/gather.wgsl") + own
}

/// The function `tap_at`. Its cases are written out, because a table that is indexed would leave the registers.
pub fn taps(layout: &Layout, arena: &Arena, index: usize, gather: &Gather) -> String {
    let mut wgsl = String::from("fn tap_at(index: u32) -> Tap {\n    var tap: Tap;\n");
    let mut first_channel = 0;
    for (number, tap) in gather.taps.iter().enumerate() {
        let spans = &arena.stages[tap.stage];
        let start = spans.input.at + layout.windows[tap.stage].lead * tap.shape.record_words();
        let records = if tap.stage == index {
            "arrived_here".into()
        } else {
            format!("arena[lane_at + {}u]", spans.position.at + arena::ARRIVED_WORD)
        };
        let sizes = [
            tap.shape.channels(),
            tap.shape.record_words(),
            tap.shape.element().bytes(),
            first_channel,
            gather.queue_at(number),
            tap.queue_records,
        ];
        let sizes = sizes.map(|size| format!("{size}u")).join(", ");
        let _ = writeln!(wgsl, "    if index == {number}u {{ tap = Tap(lane_at + {start}u, {records}, {sizes}); }}");
        first_channel += tap.shape.channels();
    }
    wgsl + "    return tap;\n}\n"
}
