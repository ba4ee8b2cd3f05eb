//! What runs where, for a statement.

use super::compile::{Compiled, Plan, Target};
use super::program::Op;
use super::segment::Segment;

/// A line for each kernel, then one for each step, and then the result's columns.
pub fn lines(plan: &Plan) -> Vec<String> {
    let tested = plan.sources.iter().filter(|source| source.valid.is_some());
    let mut lines: Vec<_> = tested.map(|source| format!("`valid` of {} is tested on the host.", source.name)).collect();
    for (scan, number) in plan.scans.iter().zip(1..) {
        lines.push(format!("{number} {}, in the kernel: {}", plan.sources[scan.source].name, kernel_work(scan)));
    }
    for (index, step) in plan.steps.iter().enumerate() {
        let read: Vec<_> = read_by(plan, index).iter().map(|part| (part + 1).to_string()).collect();
        let work = row_work(&step.segment);
        let after = if work.is_empty() { String::new() } else { format!("; then {} on the host", work.join(" and ")) };
        lines.push(format!(
            "{} from {}: {}{after}",
            plan.scans.len() + index + 1,
            read.join(" and "),
            step.plan.describe()
        ));
    }
    lines.push(format!("It gives {}.", plan.output.listed()));
    lines
}

/// The parts that give a step its sides, in order. Kernels are counted first, and then steps.
pub fn read_by(plan: &Plan, step: usize) -> Vec<usize> {
    let targets = plan.scans.iter().map(|scan| scan.target).chain(plan.steps.iter().map(|step| step.target));
    let side_of = |(part, target)| match target {
        Target::Step { step: reader, side } if reader == step => Some((side, part)),
        _ => None,
    };
    let mut read: Vec<(usize, usize)> = targets.enumerate().filter_map(side_of).collect();
    read.sort_unstable();
    read.into_iter().map(|(_, part)| part).collect()
}

fn kernel_work(scan: &Compiled) -> String {
    let mut work = row_work(&scan.segment);
    work.extend(scan.segment.grouping.as_ref().map(|_| "partial aggregates"));
    if work.is_empty() { "passes its rows on".into() } else { work.join(", ") }
}

fn row_work(segment: &Segment) -> Vec<&'static str> {
    let is_computed = |&id: &usize| !matches!(segment.program.nodes[id].op, Op::Input(_) | Op::Constant(_));
    let work = [(!segment.tests.is_empty(), "filters"), (segment.outputs.iter().any(is_computed), "projections")];
    work.into_iter().filter(|(is_done, _)| *is_done).map(|(_, name)| name).collect()
}
