//! A checked chain of table stages.

use std::sync::Arc;

use super::compile::{Compiled, compile};
use super::kernel::Precision;
use super::{QueryBuilder, Schema};
use crate::Result;
use crate::error::error;
use crate::limits::SQL_STACK_BYTES;

/// Stages that turn a stream of rows into another. It holds no stream state, is cheap to clone, and can open
/// many streams.
#[derive(Clone)]
pub struct Query {
    pub(super) compiled: Arc<Compiled>,
}

impl Query {
    /// Starts a query over rows of this schema.
    pub fn builder(input: &Schema) -> QueryBuilder {
        QueryBuilder { input: input.clone(), time: None, lateness: None, valid: None, stages: Vec::new() }
    }

    /// The schema of what goes in.
    pub fn input(&self) -> &Schema {
        &self.compiled.input
    }

    /// The schema of what comes out.
    pub fn output(&self) -> &Schema {
        &self.compiled.output
    }

    /// A line for each stage, to show to a person: where it runs, and the columns that it gives.
    pub fn explain(&self) -> Vec<String> {
        self.compiled.explanation.clone()
    }

    pub(crate) fn has_event_time(&self) -> bool {
        self.compiled.time.is_some()
    }

    pub(crate) fn has_windows_of_time(&self) -> bool {
        self.compiled.closes_by_time()
    }

    /// The kernel alone, whose records are the rows as they cross the bus.
    pub(crate) fn pipeline(&self) -> Result<crate::Pipeline<u8, u8>> {
        self.compiled.kernel.pipeline(Precision::Doubles, 0)
    }

    /// The same as a device without `f64` gets it.
    #[cfg(test)]
    pub(crate) fn pipeline_without_f64(&self) -> Result<crate::Pipeline<u8, u8>> {
        assert!(!self.compiled.kernel.device.needs_doubles(), "such a device refuses {self:?}");
        self.compiled.kernel.pipeline(Precision::Singles, 0)
    }

    /// The generated stage, as a device with `f64` gets it.
    pub(crate) fn wgsl(&self) -> Result<String> {
        Ok(self.pipeline()?.chain.stages[0].plan.wgsl.to_string())
    }
}

impl std::fmt::Debug for Query {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Query").field(&self.compiled.explanation).finish()
    }
}

impl QueryBuilder {
    /// Checks every stage's SQL and types. Needs no device.
    pub fn build(self) -> Result<Query> {
        std::thread::scope(|scope| {
            let compiler =
                std::thread::Builder::new().stack_size(SQL_STACK_BYTES).spawn_scoped(scope, || compile(&self));
            let compiler = compiler
                .map_err(|cause| error!(Unsupported, "cannot start a thread to parse SQL: {cause}").caused_by(cause))?;
            let compiled = compiler.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            Ok(Query { compiled: Arc::new(compiled) })
        })
    }
}
