//! Checks a query's stages and fuses them into segments.

use std::sync::Arc;
use std::time::Duration;

use super::declaration::Declaration;
use super::distinct::Distinct;
use super::kernel::KernelPlan;
use super::program::{Evaluation, Id, Index, Op, Program, Selection, Vector};
use super::segment::{RowTest, Segment};
use super::sql::{Aggregates, Binder, Scope};
use super::stage::{Extent, QueryStage};
use super::validity::Validity;
use super::window::{Axis, Grid, Grouping};
use super::{Lookup, QueryBuilder, Schema, Type, Window};
use crate::Result;
use crate::error::{ensure, error};
use crate::limits::{MAX_COLUMNS, MAX_LOOKUP_ROWS, MAX_SQL_FAULTS, MAX_STAGES, MAX_WINDOWS_PER_ROW};

pub struct Compiled {
    pub input: Schema,
    pub output: Schema,
    /// The event time's column.
    pub time: Option<usize>,
    pub lateness: Option<Duration>,
    pub valid: Option<Validity>,
    /// The first runs as `kernel`, the others on the host.
    pub segments: Vec<Segment>,
    pub kernel: KernelPlan,
    pub explanation: Vec<String>,
    pub declaration: Declaration,
}

impl Compiled {
    /// The time before which rows are late, once one of this time has been seen.
    #[inline]
    pub fn bound(&self, greatest: i64) -> i64 {
        greatest.saturating_sub_unsigned(self.lateness_nanos())
    }

    /// Whether any window closes by event time. A later one can only if the first does.
    pub fn closes_by_time(&self) -> bool {
        self.segments[0].grouping.as_ref().is_some_and(|grouping| grouping.grid.axis == Axis::Time)
    }

    #[inline]
    pub fn lateness_nanos(&self) -> u64 {
        self.lateness.map_or(0, |lateness| u64::try_from(lateness.as_nanos()).unwrap_or(u64::MAX))
    }
}

/// The segment being built.
struct Compiler {
    segment: Segment,
    scope: Scope,
    /// The node of the rows' event time, or why they have none.
    time: Result<Id, String>,
    time_name: Option<String>,
    finished: Vec<Segment>,
}

pub fn compile(builder: &QueryBuilder) -> Result<Compiled> {
    let QueryBuilder { input, time, lateness, valid, stages } = builder;
    ensure!(!input.fields().is_empty(), Pipeline, "the input has no fields: name at least one");
    ensure!(stages.len() <= MAX_STAGES, Pipeline, "a query has at most {MAX_STAGES} stages: split it in two");
    ensure!(time.is_some() || lateness.is_none(), Pipeline, "`lateness` needs `time`: name the event-time field");
    let mut segment = Segment::default();
    let scope = Scope::of_inputs(input, &mut segment.program);
    check_names(&scope)?;
    let time_column = time.as_deref().map(|name| {
        let column = input.position(name).ok_or_else(|| error!(Pipeline, "`time`: {}", scope.lacks(name)))?;
        let ty = input.fields()[column].ty;
        ensure!(ty == Type::Timestamp, Pipeline, "`time` names `{name}`, which is {ty}: read it as a timestamp");
        Ok(column)
    });
    let time_column = time_column.transpose()?;
    let valid = valid.as_deref().map(|test| Validity::new(test, input)).transpose()?;
    let no_time = || "the rows have no event time: name a timestamp field as the input's `time`".into();
    let event_time = time_column.map(|column| scope.columns()[column].1).ok_or_else(no_time);
    let mut compiler = Compiler { segment, scope, time: event_time, time_name: time.clone(), finished: Vec::new() };

    let mut explanation = Vec::from_iter(valid.as_ref().map(|_| "`valid` is tested on the host.".into()));
    for (index, stage) in stages.iter().enumerate() {
        let place = match (compiler.finished.is_empty(), stage) {
            (true, QueryStage::Window(_)) => "grouped in the kernel, merged on the host",
            (true, _) => "in the kernel",
            (false, _) => "on the host",
        };
        compiler.add(index, stage).map_err(|error| error.in_stage(index, stage.name()))?;
        let schema = compiler.scope.schema(&compiler.segment.program);
        let columns: Vec<_> = schema.fields().iter().map(|field| format!("{} {}", field.name, field.ty)).collect();
        explanation.push(format!("{} {}, {place}: {}", index + 1, stage.name(), columns.join(", ")));
    }
    let Compiler { mut segment, scope, finished: mut segments, .. } = compiler;
    let output = scope.schema(&segment.program);
    segment.outputs = scope.columns().iter().map(|column| column.1).collect();
    segments.push(segment);
    let kernel = KernelPlan::new(&segments[0]);
    if kernel.leaves_text_to_host {
        explanation.push("Text is coded as numbers for the kernel, so what looks inside it runs on the host.".into());
    }
    let input = input.clone();
    let declaration = Declaration::of(builder);
    Ok(Compiled {
        input,
        output,
        time: time_column,
        lateness: *lateness,
        valid,
        segments,
        kernel,
        explanation,
        declaration,
    })
}

fn check_width(columns: usize) -> Result<()> {
    ensure!(columns <= MAX_COLUMNS, Pipeline, "a table has at most {MAX_COLUMNS} columns: name fewer");
    Ok(())
}

fn check_names(scope: &Scope) -> Result<()> {
    check_width(scope.columns().len())?;
    let mut seen = hashbrown::HashSet::new();
    match scope.columns().iter().find(|(name, _)| !seen.insert(name)) {
        Some((name, _)) => {
            Err(error!(Pipeline, "two columns are called `{name}`: rename one, with AS in a select list"))
        }
        None => Ok(()),
    }
}

impl Compiler {
    fn add(&mut self, index: usize, stage: &QueryStage) -> Result<()> {
        match stage {
            QueryStage::Filter(text) => {
                let condition = Binder::new(text, &mut self.segment.program, &self.scope).predicate()?;
                self.segment.tests.push(RowTest::Keep(condition));
            }
            QueryStage::Map(select) => self.map(select)?,
            QueryStage::Lookup(lookup) => self.lookup(lookup)?,
            QueryStage::Window(window) => self.window(index, window)?,
        }
        ensure!(
            self.finished.iter().chain([&self.segment]).all(|segment| segment.program.reasons.len() <= MAX_SQL_FAULTS),
            Pipeline,
            "the stages so far have over {MAX_SQL_FAULTS} expressions that can fail: split the query in two"
        );
        check_names(&self.scope)
    }

    fn columns(&mut self, select: &[String]) -> Result<Vec<(String, Id)>> {
        check_width(select.len())?;
        let mut columns = Vec::new();
        for text in select {
            columns.extend(Binder::new(text, &mut self.segment.program, &self.scope).columns()?);
            check_width(columns.len())?;
        }
        Ok(columns)
    }

    fn map(&mut self, select: &[String]) -> Result<()> {
        ensure!(!select.is_empty(), Pipeline, "`select` is empty: list the columns to give");
        let columns = self.columns(select)?;
        self.scope = Scope::default();
        columns.into_iter().for_each(|(name, id)| self.scope.push(name, id));
        // Lateness is judged on the input, so windows cannot follow a time that a stage has changed.
        if let (Some(name), Ok(time)) = (&self.time_name, &self.time)
            && self.scope.find(name).is_some_and(|now| now != *time)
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
        let program = &mut self.segment.program;
        let mut own = Program::default();
        let own_scope = Scope::of_inputs(table.schema(), &mut own);
        check_names(&own_scope)?;
        let mut keys = Vec::new();
        let mut own_keys = Vec::new();
        let mut key_columns = Vec::new();
        for name in on {
            let id = self.scope.find(name).ok_or_else(|| error!(Pipeline, "`on`: {}", self.scope.lacks(name)))?;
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
        self.segment.tests.push(RowTest::Match { found, keeps_unmatched: *keeps_unmatched });
        for (place, field) in added.iter().map(|&column| &table.schema().fields()[column]).enumerate() {
            let name = &field.name;
            ensure!(
                self.scope.find(name).is_none(),
                Pipeline,
                "both the stream and the table have a column `{name}`: leave it out of the table, or rename it in a map"
            );
            self.scope.push(name.clone(), program.add(Op::Fetch(number, place), &[found], field.ty));
        }
        Ok(())
    }

    fn window(&mut self, stage: usize, window: &Window) -> Result<()> {
        let grid = grid(window)?;
        let time = (grid.axis == Axis::Time).then(|| self.time.clone()).transpose();
        let time = time.map_err(|why| error!(Pipeline, "{why}"))?;
        let by = self.columns(&window.by)?;
        check_width(window.select.len())?;
        let Segment { mut program, tests, .. } = std::mem::take(&mut self.segment);

        let next = &mut self.segment.program;
        let bound = if grid.axis == Axis::Rows { Type::I64 } else { Type::Timestamp };
        let bounds = Schema::new([("window_start", bound), ("window_end", bound)]);
        let mut results = Scope::of_inputs(&bounds, next);
        let mut outputs = Vec::new();
        for (name, id) in by {
            let ty = program.ty(id);
            let key = program.as_key(id);
            let input = next.add(Op::Input(results.columns().len()), &[], program.ty(key));
            results.push(name, if key == id { input } else { next.add(Op::Unrank, &[input], ty) });
            outputs.push(key);
        }
        let keys = outputs.iter().map(|&key| program.ty(key).is_text()).collect();
        let scope = std::mem::take(&mut self.scope);
        let first_input = results.columns().len();
        let mut aggregates =
            Aggregates { program, scope, folds: Distinct::default(), finalizers: Distinct::default(), first_input };
        self.scope = results.clone();
        for text in &window.select {
            let columns = Binder::new(text, next, &results).aggregating(&mut aggregates).columns()?;
            // Naming a key again, as SQL would have it, adds nothing.
            for (name, id) in columns.into_iter().filter(|(name, id)| !results.has(name, *id)) {
                self.scope.push(name, id);
            }
        }

        let Aggregates { program, folds, finalizers, .. } = aggregates;
        outputs.extend(folds.iter().map(|fold| fold.1).chain(time));
        let folds = folds.iter().map(|fold| fold.0).collect();
        let finalizers = finalizers.to_vec();
        let grouping = Some(Grouping { stage, grid, keys, folds, finalizers, max_groups: window.max_groups });
        self.finished.push(Segment { program, tests, outputs, grouping });
        let args = [results.columns()[1].1, next.int(1, bound)];
        let no_time = || "the results of a window that is not of time have no event time: use a window of rows".into();
        self.time = time.map(|_| next.add(Op::Subtract, &args, bound)).ok_or_else(no_time);
        self.time_name = None;
        Ok(())
    }
}

fn grid(window: &Window) -> Result<Grid> {
    let most = u32::MAX as usize - 1;
    ensure!((1..=most).contains(&window.max_groups), Pipeline, "`max_groups` must be from 1 to {most}");
    let (axis, size, slide) = match (window.size, window.slide.or(window.size)) {
        (None, None) => (Axis::Whole, 1, 1),
        (Some(Extent::Time(size)), Some(Extent::Time(slide))) => (Axis::Time, size.as_nanos(), slide.as_nanos()),
        (Some(Extent::Rows(size)), Some(Extent::Rows(slide))) => (Axis::Rows, size.into(), slide.into()),
        (None, _) => return Err(error!(Pipeline, "`slide` needs a `size`")),
        _ => return Err(error!(Pipeline, "`size` and `slide` must both be durations, or both numbers of rows")),
    };
    let positive = |length: u128, key: &str| {
        (i64::try_from(length).ok().filter(|&length| length > 0))
            .ok_or_else(|| error!(Pipeline, "`{key}` must be above zero, and under 292 years or 2⁶³ rows"))
    };
    let size = positive(size, "size")?;
    let slide = positive(slide, "slide")?;
    // Windows of rows start at the first, so there are never more of them than rows.
    ensure!(
        axis != Axis::Time || size / slide <= MAX_WINDOWS_PER_ROW,
        Pipeline,
        "each row would be in {} windows, and the limit is {MAX_WINDOWS_PER_ROW}: use a longer `slide`",
        size / slide
    );
    ensure!(
        axis == Axis::Time || window.offset.is_zero(),
        Pipeline,
        "`offset` is for windows of time: give `size` as a duration, or leave `offset` out"
    );
    let offset = (window.offset.as_nanos() % slide as u128) as i64;
    Ok(Grid { axis, size, slide, offset })
}
