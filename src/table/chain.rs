//! Checks a query's stages, and turns them into a plan.

use std::sync::Arc;

use super::compile::{Plan, SourcePlan};
use super::declaration::Declaration;
use super::program::{Evaluation, Id, Index, Op, Program, Selection, Vector};
use super::relation::Relation;
use super::scope::Scope;
use super::segment::RowTest;
use super::sql::{Binder, Grouper};
use super::stage::QueryStage;
use super::step::windows::{Span, grid};
use super::window::Axis;
use super::{Lookup, QueryBuilder, Type, Window};
use crate::Result;
use crate::error::{ensure, error};
use crate::limits::{DEFAULT_MAX_GROUPS, MAX_LOOKUP_ROWS, MAX_STAGES};

/// The stages so far.
struct Chain {
    relation: Relation,
    /// The node of the rows' event time, or why they have none.
    time: Result<Id, String>,
    time_name: Option<String>,
    has_window: bool,
}

pub fn compile(builder: &QueryBuilder) -> Result<Plan> {
    let QueryBuilder { source, stages } = builder;
    ensure!(stages.len() <= MAX_STAGES, Pipeline, "a query has at most {MAX_STAGES} stages: split it in two");
    let checked = SourcePlan::new(source)?;
    let relation = Relation::of_source(0, &checked.input, checked.time);
    let no_time = || "the rows have no event time: name a timestamp field as the input's `time`".into();
    let time = relation.time.ok_or_else(no_time);
    let mut chain = Chain { relation, time, time_name: source.time.clone(), has_window: false };

    let mut explanation = Vec::from_iter(source.valid.as_ref().map(|_| "`valid` is tested on the host.".into()));
    for (index, stage) in stages.iter().enumerate() {
        let place = match (chain.has_window, stage) {
            (false, QueryStage::Window(_)) => "grouped in the kernel, merged on the host",
            (false, _) => "in the kernel",
            (true, _) => "on the host",
        };
        chain = chain.add(index, stage).map_err(|error| error.in_stage(index, stage.name()))?;
        let columns = chain.relation.scope.schema(&chain.relation.program).listed();
        explanation.push(format!("{} {}, {place}: {columns}", index + 1, stage.name()));
    }
    let mut plan = Plan::new(vec![checked], chain.relation, Declaration::of(builder), DEFAULT_MAX_GROUPS);
    plan.explain(explanation);
    Ok(plan)
}

impl Chain {
    fn add(mut self, index: usize, stage: &QueryStage) -> Result<Self> {
        match stage {
            QueryStage::Filter(text) => {
                let condition = Binder::new(text, &mut self.relation.program, &self.relation.scope).predicate()?;
                self.relation.keep(condition);
            }
            QueryStage::Map(select) => self.map(select)?,
            QueryStage::Lookup(lookup) => self.lookup(lookup)?,
            QueryStage::Window(window) => self = self.window(index, window)?,
        }
        self.relation.check_faults()?;
        self.relation.scope.check_names()?;
        Ok(self)
    }

    fn columns(&mut self, select: &[String]) -> Result<Vec<(String, Id)>> {
        Scope::check_width(select.len())?;
        let mut columns = Vec::new();
        for text in select {
            columns.extend(Binder::new(text, &mut self.relation.program, &self.relation.scope).columns()?);
            Scope::check_width(columns.len())?;
        }
        Ok(columns)
    }

    fn map(&mut self, select: &[String]) -> Result<()> {
        ensure!(!select.is_empty(), Pipeline, "`select` is empty: list the columns to give");
        let columns = self.columns(select)?;
        self.relation.scope = Scope::of(columns);
        // Lateness is judged on the input, so windows cannot follow a time that a stage has changed.
        if let (Some(name), Ok(time)) = (&self.time_name, &self.time)
            && self.relation.scope.find(name).is_some_and(|now| now != *time)
        {
            self.time = Err(format!(
                "a map redefined `{name}`, but windows go by the input's: give the new column another name"
            ));
        }
        Ok(())
    }

    fn lookup(&mut self, Lookup { table, on, keeps_unmatched }: &Lookup) -> Result<()> {
        ensure!(!on.is_empty(), Pipeline, "`on` is empty: name the columns to join by");
        ensure!(table.len() <= MAX_LOOKUP_ROWS, Pipeline, "a lookup table has at most {MAX_LOOKUP_ROWS} rows");
        let program = &mut self.relation.program;
        let mut own = Program::default();
        let own_scope = Scope::of_inputs(table.schema(), &mut own);
        own_scope.check_names()?;
        let mut keys = Vec::new();
        let mut own_keys = Vec::new();
        let mut key_columns = Vec::new();
        for name in on {
            let id = self
                .relation
                .scope
                .find(name)
                .ok_or_else(|| error!(Pipeline, "`on`: {}", self.relation.scope.lacks(name)))?;
            let column = table.schema().position(name);
            let column = column.ok_or_else(|| error!(Pipeline, "`on`, in the table: {}", own_scope.lacks(name)))?;
            let ty = program.ty(id);
            let own_ty = table.schema().fields()[column].ty;
            ensure!(
                ty == own_ty || (ty.is_integer() && own_ty.is_integer()),
                Pipeline,
                "`{name}` is {ty} in the stream and {own_ty} in the table: give them one type"
            );
            keys.push(program.as_key(id));
            own_keys.push(own.as_key(own_scope.columns()[column].1));
            key_columns.push(column);
        }
        let whole = |column: usize| Vector::of(&table.columns()[column], 0, &Selection::First(table.len()));
        let mut evaluation = Evaluation::new(&own, table.len());
        evaluation.run(&own_keys, whole);
        let added: Vec<usize> = (0..table.columns().len()).filter(|column| !key_columns.contains(column)).collect();
        let index = Index::new(
            own_keys.iter().map(|&id| evaluation.get(id).clone()).collect(),
            added.iter().copied().map(whole).collect(),
        )
        .map_err(|[first, second]| {
            let key: Vec<_> =
                key_columns.iter().map(|&column| table.columns()[column].get(first).to_string()).collect();
            let first = first + 1;
            let second = second + 1;
            let key = key.join(", ");
            error!(Pipeline, "rows {first} and {second} of the table have the same key ({key}): keep one of them")
        })?;

        let number = program.tables.len();
        program.tables.push(Arc::new(index));
        let found = program.add(Op::Find(number), &keys, Type::I64);
        self.relation.tests.push(RowTest::Match { found, keeps_unmatched: *keeps_unmatched });
        for (place, field) in added.iter().map(|&column| &table.schema().fields()[column]).enumerate() {
            let name = &field.name;
            ensure!(
                self.relation.scope.find(name).is_none(),
                Pipeline,
                "both the stream and the table have a column `{name}`: leave it out of the table, or rename it in a map"
            );
            self.relation.scope.push(name.clone(), program.add(Op::Fetch(number, place), &[found], field.ty));
        }
        Ok(())
    }

    fn window(mut self, stage: usize, window: &Window) -> Result<Self> {
        Span::check_max_groups(window.max_groups)?;
        let grid = grid(window.size, window.slide, window.offset)?;
        let span = match grid.axis {
            Axis::Time => Span::Time { grid, time: self.time.clone().map_err(|why| error!(Pipeline, "{why}"))? },
            _ => Span::Untimed(grid),
        };
        let by = self.columns(&window.by)?;
        Scope::check_width(window.select.len())?;
        let keys: Vec<Id> = by.iter().map(|(_, id)| *id).collect();
        let mut grouper = Grouper::new(self.relation, span, &keys);

        let names =
            ["window_start".into(), "window_end".into()].into_iter().chain(by.into_iter().map(|(name, _)| name));
        let results = Scope::of(names.zip(grouper.bounds.into_iter().chain(grouper.keys.clone())));
        let mut scope = results.clone();
        for text in &window.select {
            let columns =
                Binder::new(text, &mut grouper.after, &results).aggregating(&mut grouper.aggregates).columns()?;
            // Naming a key again, as SQL would have it, adds nothing.
            for (name, id) in columns.into_iter().filter(|(name, id)| !results.has(name, *id)) {
                scope.push(name, id);
            }
        }
        let relation = grouper.finish(scope, Some(stage), window.max_groups)?;
        let no_time = || "the results of a window that is not of time have no event time: use a window of rows".into();
        Ok(Self { time: relation.time.ok_or_else(no_time), relation, time_name: None, has_window: true })
    }
}
