//! Checks a statement and its sources, and turns them into a plan.

use super::compile::{Plan, SourcePlan};
use super::declaration::Declaration;
use super::relation::Relation;
use super::step::windows::Span;
use super::{SqlBuilder, explanation, sql};
use crate::Result;
use crate::error::{ensure, error};
use crate::limits::MAX_SCANS;
use crate::limits::MAX_SQL_FAULTS;

pub fn compile(SqlBuilder { statement, sources, max_groups }: &SqlBuilder) -> Result<Plan> {
    ensure!(!sources.is_empty(), Pipeline, "the statement has nothing to read: add a source");
    ensure!(sources.len() <= MAX_SCANS, Pipeline, "a query has at most {MAX_SCANS} sources: split it in two");
    Span::check_max_groups(*max_groups)?;
    let mut checked: Vec<SourcePlan> = Vec::new();
    for source in sources {
        let name = &source.name;
        ensure!(
            checked.iter().all(|earlier| earlier.name.to_lowercase() != name.to_lowercase()),
            Pipeline,
            "two sources are called `{name}`: rename one"
        );
        checked.push(SourcePlan::new(source).map_err(|cause| {
            let named = error!(Pipeline, "source `{name}`: {}", cause.message());
            match cause.excerpt() {
                Some(excerpt) => named.at(excerpt.clone()),
                None => named,
            }
        })?);
    }
    let table = |(number, source): (usize, &SourcePlan)| {
        (source.name.clone(), Relation::of_source(number, &source.input, source.time))
    };
    let tables: Vec<_> = checked.iter().enumerate().map(table).collect();
    let (relation, words) = sql::plan(statement, &tables, *max_groups)?;
    let mut plan = Plan::new(checked, relation, Declaration::of_statement(&words, sources), *max_groups);
    // Conditions and keys are added to a segment after its own query has been checked.
    let mut segments = plan.scans.iter().map(|scan| &scan.segment).chain(plan.steps.iter().map(|step| &step.segment));
    ensure!(
        segments.all(|segment| segment.program.reasons.len() <= MAX_SQL_FAULTS),
        Pipeline,
        "a part of the statement has over {MAX_SQL_FAULTS} expressions that can fail: split the query in two"
    );
    plan.explain(explanation::lines(&plan));
    Ok(plan)
}
