//! A checked query.

use std::sync::Arc;

use super::compile::Plan;
use super::kernel::Precision;
use super::{QueryBuilder, Schema, Source, SqlBuilder, chain, explanation, sql, statement};
use crate::Result;
use crate::error::error;
use crate::limits::SQL_STACK_BYTES;

/// Stages, or a statement, that turn streams of rows into another. It holds no stream state, is cheap to clone, and can
/// open many streams.
#[derive(Clone)]
pub struct Query {
    pub(super) plan: Arc<Plan>,
}

impl Query {
    /// Starts a query of stages, over rows of this schema.
    pub fn builder(input: &Schema) -> QueryBuilder {
        QueryBuilder { source: Source::new("input", input), stages: Vec::new() }
    }

    /// Starts a query that is one `SELECT`. `docs/sql.md` has the rules.
    ///
    /// ```
    /// use ringmill::Options;
    /// use ringmill::table::{Batch, Column, Query, Schema, Source, Type, Value};
    ///
    /// let schema = Schema::new([("ts", Type::Timestamp), ("price", Type::F32)]);
    /// let query = Query::sql("SELECT max(price) FROM TUMBLE(trades, ts, INTERVAL 1 MINUTE) GROUP BY window_start")
    ///     .source(Source::new("trades", &schema).time("ts"))
    ///     .build()?;
    ///
    /// let rows = Batch::new(&schema, [Column::timestamps(vec![0, 1]), Column::from(vec![2.0f32, 3.0])])?;
    /// assert_eq!(query.open(&Options::new())?.collect([rows])?.row(0), [Value::F32(3.0)]);
    /// # Ok::<(), ringmill::Error>(())
    /// ```
    pub fn sql(statement: impl Into<String>) -> SqlBuilder {
        SqlBuilder::new(statement.into())
    }

    /// The schema of what goes in: the first source's, if there are several.
    pub fn input(&self) -> &Schema {
        &self.plan.sources[0].input
    }

    /// The name and schema of each source, in order. A query of stages has one, called `input`.
    pub fn sources(&self) -> impl ExactSizeIterator<Item = (&str, &Schema)> {
        self.plan.sources.iter().map(|source| (source.name.as_str(), &source.input))
    }

    /// The schema of what comes out.
    pub fn output(&self) -> &Schema {
        &self.plan.output
    }

    /// A line for each stage or part of the statement, to show to a person: where it runs, and what it gives.
    pub fn explain(&self) -> Vec<String> {
        self.plan.explanation.clone()
    }

    /// What each numbered line of a statement's explanation reads. The sources are counted first, and then those lines.
    pub(crate) fn wiring(&self) -> Vec<Vec<usize>> {
        let plan = &self.plan;
        let of_step =
            |step| explanation::read_by(plan, step).into_iter().map(|part| plan.sources.len() + part).collect();
        plan.scans.iter().map(|scan| vec![scan.source]).chain((0..plan.steps.len()).map(of_step)).collect()
    }

    /// A warning for each part whose state grows for as long as the input lasts.
    pub fn notes(&self) -> &[String] {
        &self.plan.notes
    }

    pub(crate) fn has_event_time(&self, source: usize) -> bool {
        self.plan.sources[source].time.is_some()
    }

    /// Whether any result waits for this source's clock.
    pub(crate) fn has_windows_of_time(&self, source: usize) -> bool {
        self.plan.sources[source].closes_by_time
    }

    /// Which of a source's columns the results depend on.
    pub(crate) fn reads(&self, source: usize) -> Vec<bool> {
        let own = &self.plan.sources[source];
        let columns = own.input.fields().len();
        let scanned = self.plan.scans_of(source).map(|(_, scan)| scan.segment.reads(columns));
        let readers: Vec<_> = scanned.chain(own.valid.iter().map(|valid| valid.reads(columns))).collect();
        (0..columns).map(|column| own.time == Some(column) || readers.iter().any(|reads| reads[column])).collect()
    }

    /// Whether its results can be complete before its input is.
    pub(crate) fn may_end_early(&self) -> bool {
        self.plan.steps.last().is_some_and(|step| step.plan.may_end_early())
    }

    /// How many kernels read its sources.
    pub(crate) fn scans(&self) -> usize {
        self.plan.scans.len()
    }

    /// The first kernel alone, whose records are the rows as they cross the bus.
    pub(crate) fn pipeline(&self) -> Result<crate::Pipeline<u8, u8>> {
        self.plan.scans[0].kernel.pipeline(Precision::Doubles, 0)
    }

    /// The same as a device without `f64` gets it.
    #[cfg(test)]
    pub(crate) fn pipeline_without_f64(&self) -> Result<crate::Pipeline<u8, u8>> {
        let kernel = &self.plan.scans[0].kernel;
        assert!(!kernel.device.needs_doubles(), "such a device refuses {self:?}");
        kernel.pipeline(Precision::Singles, 0)
    }

    /// The first kernel's generated stage, as a device with `f64` gets it.
    pub(crate) fn wgsl(&self) -> Result<String> {
        Ok(self.pipeline()?.chain.stages[0].plan.wgsl.to_string())
    }

    fn compiled(compile: impl FnOnce() -> Result<Plan> + Send) -> Result<Self> {
        Ok(Self { plan: Arc::new(on_large_stack(compile)?) })
    }

    /// Gives `look` the syntax tree of a statement, which needs no sources.
    pub(crate) fn inspect<T: Send>(
        statement: &str,
        look: impl FnOnce(&sqlparser::ast::Query) -> T + Send,
    ) -> Result<T> {
        on_large_stack(|| Ok(look(&*sql::parse(statement)?)))
    }
}

fn on_large_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(SQL_STACK_BYTES).spawn_scoped(scope, work);
        let thread = thread
            .map_err(|cause| error!(Unsupported, "cannot start a thread to parse SQL: {cause}").caused_by(cause))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

impl std::fmt::Debug for Query {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Query").field(&self.plan.explanation).finish()
    }
}

impl QueryBuilder {
    /// Checks every stage's SQL and types. Needs no device.
    pub fn build(self) -> Result<Query> {
        Query::compiled(|| chain::compile(&self))
    }
}

impl SqlBuilder {
    /// Checks the statement and its types. Needs no device.
    pub fn build(self) -> Result<Query> {
        Query::compiled(|| statement::compile(&self))
    }
}
