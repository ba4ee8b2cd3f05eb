//! The stages that a user writes in WGSL.

use std::ops::Range;
use std::path::Path;

use super::arrays;
use super::op::{AnyOperator, Code, ParsedStage, TYPES, from_file};
use super::table::{Table, Text, Value};
use crate::error::{Excerpt, error};
use crate::io::limits::files::MAX_NUMBERS;
use crate::io::read_text;
use crate::limits::MAX_SLOT_RECORDS;
use crate::operator::{Filter, Load, Map, Operator, Plan};
use crate::pipeline::wgsl::{names, offered_names};
use crate::{Element, Result, Shape};

pub const KEYS: &[&str] =
    &["kind", "output", "code", "file", "cost", "params", "channels", "history", "state", "decimate", "yields_at_most"];
const WORKGROUP_KEYS: [&str; 4] = ["history", "state", "decimate", "yields_at_most"];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Map,
    Filter,
    Record,
    Workgroup,
}

const KINDS: [(&str, Kind); 4] =
    [("map", Kind::Map), ("filter", Kind::Filter), ("record", Kind::Record), ("workgroup", Kind::Workgroup)];

pub fn parse(table: &Table, folder: &Path) -> ParsedStage {
    let (source, code) = match (table.get("code"), table.get("file")) {
        (Some(code), None) => (code.text()?.to_string(), Code::Inline(code.raw.span())),
        (None, Some(file)) => {
            let (origin, text) = from_file(file, folder, |path| Ok((path.display().to_string(), read_text(path)?)))?;
            (text.clone(), Code::File(Text { origin, text: text.into() }))
        }
        _ => return Err(table.file.error(table.span.clone(), "a `wgsl` stage needs either `code` or `file`")),
    };
    let kind = table.require("kind")?.one_of(&KINDS)?;
    refuse_other_kinds_keys(table, kind)?;
    let cost = table.get("cost").map(|cost| cost.count()).transpose()?.map(|cost| cost as u64);
    let params = table.get("params").map_or(Ok(Vec::new()), |params| arrays::words(params, folder))?;
    let operator: AnyOperator = match kind {
        Kind::Map => {
            let map = Map::to(table.require("output")?.one_of(&TYPES)?, &source).params(&params);
            Box::new(cost.into_iter().fold(map, Map::cost))
        }
        Kind::Filter => Box::new(cost.into_iter().fold(Filter::new(&source).params(&params), Filter::cost)),
        Kind::Record | Kind::Workgroup => {
            let plan =
                if kind == Kind::Record { Plan::record(&source) } else { workgroup(table, folder, &source, cost)? };
            Box::new(OwnStage {
                kind,
                plan: cost.into_iter().fold(plan.params(&params), Plan::cost_per_sample),
                output: table.get("output").map(|output| output.one_of(&TYPES)).transpose()?,
                channels: table.get("channels").map(|channels| channels.count()).transpose()?,
            })
        }
    };
    Ok((operator, code))
}

fn refuse_other_kinds_keys(table: &Table, kind: Kind) -> Result<()> {
    let refuse = |key, why| table.get(key).map_or(Ok(()), |value| Err(value.expected(&format!("left out: {why}"))));
    if kind == Kind::Filter {
        refuse("output", "a filter's output has the type of its input")?;
    }
    if matches!(kind, Kind::Map | Kind::Filter) {
        refuse("channels", "this kind handles each channel apart, and `kind = \"record\"` handles them together")?;
    }
    if kind != Kind::Workgroup {
        WORKGROUP_KEYS.into_iter().try_for_each(|key| refuse(key, "only `kind = \"workgroup\"` has it"))?;
    }
    if table.get("decimate").is_some() {
        refuse("yields_at_most", "`decimate` already says how many records the stage yields")?;
    }
    Ok(())
}

fn workgroup(table: &Table, folder: &Path, source: &str, cost: Option<u64>) -> Result<Plan> {
    let state = table.get("state").map_or(Ok(Vec::new()), |state| initial_state(state, folder))?;
    // A stage with state usually has a thread that walks the whole slot, and one that ignores `THREADS` must.
    let shares_records = cost.is_some() && state.is_empty() && names::find(source, "THREADS").is_some();
    let handled = move |load: Load| if shares_records { load.strides(load.records) } else { load.records as u64 + 1 };
    let mut plan = Plan::workgroup(source, handled).state(&state);
    plan.is_costed_by_record = true;
    if let Some(history) = table.get("history") {
        plan = plan.history(count_up_to(history, MAX_SLOT_RECORDS)?);
    }
    if let Some(factor) = table.get("decimate") {
        plan = plan.decimate(factor.count()?);
    }
    if let Some(written) = table.get("yields_at_most") {
        let ratio = written.number().ok().filter(|&ratio| ratio > 0.0 && ratio <= (MAX_SLOT_RECORDS / 2) as f64);
        let what = format!("a number of outputs for each input record, above 0 and at most {}", MAX_SLOT_RECORDS / 2);
        let ratio = ratio.ok_or_else(|| written.expected(&what))?;
        // The extra record's share is for what earlier slots have begun, which even the empty last slot may finish.
        plan = plan.yields_at_most(move |records| ((records + 1) as f64 * ratio).ceil() as usize);
    }
    Ok(plan)
}

/// A bare number is so many words of zero.
fn initial_state(state: Value, folder: &Path) -> Result<Vec<u32>> {
    if state.raw.get_ref().is_integer() {
        return Ok(vec![0; count_up_to(state, MAX_NUMBERS)?]);
    }
    arrays::words(state, folder)
}

fn count_up_to(value: Value, most: usize) -> Result<usize> {
    let number = value.number().ok().filter(|number| number.fract() == 0.0 && (0.0..=most as f64).contains(number));
    number.map(|number| number as usize).ok_or_else(|| value.expected(&format!("a whole number from 0 to {most}")))
}

/// Where a text first calls a function of this name that it does not declare.
fn outside_call(source: &str, name: &str) -> Option<Range<usize>> {
    let after = |from: usize| names::find(&source[from..], name).map(|span| from + span.start..from + span.end);
    let mut uses = std::iter::successors(after(0), |span| after(span.end));
    let call = uses.find(|span| source[span.end..].trim_start().starts_with('('))?;
    names::declaration(source, name).is_none().then_some(call)
}

/// A stage of whole records or whole slots. What it does not say of its output is as in its input.
struct OwnStage {
    kind: Kind,
    plan: Plan,
    output: Option<Element>,
    channels: Option<usize>,
}

impl OwnStage {
    /// Indices are clamped, so memory that was never declared would silently be one word.
    fn undeclared_call(&self) -> Option<(Range<usize>, &'static str)> {
        let is_workgroup = self.kind == Kind::Workgroup;
        offered_names().find_map(|name| {
            let remedy = match name.trim_start_matches("set_") {
                "param" if self.plan.params.is_empty() => "the stage has no parameters: list them under `params`",
                "state" if is_workgroup && self.plan.state.is_empty() => {
                    "the stage has no state: list its first values under `state`"
                }
                word if is_workgroup && (word == "scratch" || word.starts_with("atomic_")) => {
                    "a stage in a pipeline file has no scratch or atomic words: use `var<workgroup>`, or `state`"
                }
                _ => return None,
            };
            Some((outside_call(&self.plan.wgsl, name)?, remedy))
        })
    }
}

impl Operator for OwnStage {
    fn name(&self) -> &str {
        if self.kind == Kind::Record { "record" } else { "workgroup" }
    }

    fn plan(&self, input: &Shape) -> Result<Plan> {
        if let Some((span, remedy)) = self.undeclared_call() {
            let excerpt = Excerpt { origin: "WGSL".into(), text: self.plan.wgsl.clone(), span, label: String::new() };
            return Err(error!(Pipeline, "{remedy}").at(excerpt));
        }
        let element = self.output.as_ref().unwrap_or(input.element()).clone();
        let output = input.with_element(element).with_channels(self.channels.unwrap_or(input.channels()));
        Ok(self.plan.clone().output(output.slowed(self.plan.rate().map_or(1, |rate| rate.down))))
    }
}
