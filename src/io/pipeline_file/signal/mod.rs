//! Pipeline files for signals.

mod graph;

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::op::Code;
use super::table::{Table, Text};
use super::wiring::{self, Stream};
use super::{sources, stages};
use crate::error::Excerpt;
use crate::io::declared::Declared;
use crate::io::numbers;
use crate::operator::plan::StageKind;
use crate::operator::{Operator, Plan};
use crate::{Error, Pipeline, Result, Shape};

/// A file for a signal, whose keys, values and names are sound. Types are checked once the sources' shapes are known.
#[derive(Clone)]
pub struct PipelineFile {
    file: Text,
    sources: Vec<(String, Declared)>,
    stages: Vec<WrittenStage>,
}

/// One `[[stage]]` table.
#[derive(Clone)]
pub struct WrittenStage {
    pub name: Option<String>,
    pub from: Vec<Stream>,
    /// A zip has none.
    operator: Option<SharedOperator>,
    is_live: bool,
    /// What an error about the stage points at, unless it is about its WGSL.
    span: Range<usize>,
    code: Code,
    /// The rate of its taps, if they are a recording.
    taps_rate: Option<f64>,
}

/// Lets a file be built many times.
#[derive(Clone)]
struct SharedOperator(Arc<dyn Operator + Send + Sync>);

impl Operator for SharedOperator {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn plan(&self, input: &Shape) -> Result<Plan> {
        self.0.plan(input)
    }
}

impl WrittenStage {
    /// What errors call it.
    pub fn kind(&self) -> &str {
        self.operator.as_ref().map_or(wiring::ZIP, Operator::name)
    }

    /// The stage has no name and reads nothing yet.
    fn parse(table: &Table, folder: &Path) -> Result<Self> {
        let (operator, code) = stages::parse(table, folder)?.unzip();
        let op = table.require("op")?;
        let blamed = if operator.is_some() { op } else { table.require("from")? };
        let taps = table.get("taps").and_then(|taps| taps.text().ok());
        let is_live = table.get("live").map_or(Ok(false), |live| live.flag())?;
        if is_live && operator.is_none() {
            return Err(table.require("live")?.expected("left out: a `zip` has no parameters"));
        }
        if is_live && table.get("name").is_none() {
            return Err(table.require("live")?.expected("beside a `name`, by which the stage is retuned"));
        }
        Ok(Self {
            name: None,
            from: Vec::new(),
            operator: operator.map(|operator| SharedOperator(operator.into())),
            is_live,
            span: blamed.raw.span(),
            code: code.unwrap_or(Code::None),
            taps_rate: taps.and_then(|name| numbers::rate(&folder.join(name))),
        })
    }
}

impl PipelineFile {
    pub(super) fn parse(
        file: &Text,
        input: Option<&Table>,
        source_tables: &[Table],
        tables: &[Table],
        folder: &Path,
    ) -> Result<Self> {
        let mut sources = sources::parse(input, source_tables)?;
        if let ([_, second, ..], []) = (source_tables, tables) {
            return Err(file.error(second.span.clone(), "nothing joins these sources: add a stage, such as a `zip`"));
        }
        let mut stages = tables.iter().map(|table| WrittenStage::parse(table, folder)).collect::<Result<Vec<_>>>()?;
        let source_names: Vec<_> = sources.iter().map(|(name, _)| name.as_str()).collect();
        let wires = wiring::parse(&source_names, source_tables, tables)?;
        for ((stage, wires), table) in stages.iter_mut().zip(wires).zip(tables) {
            if let [Stream::Source(index)] = wires.from[..] {
                let declared = &mut sources[index].1;
                declared.channels = declared.channels.or(stages::required_channels(table));
            }
            stage.name = wires.name;
            stage.from = wires.from;
        }
        Ok(Self { file: file.clone(), sources, stages })
    }

    /// Each source with its name. A file with no `[[source]]` has one, named `input`.
    pub fn sources(&self) -> &[(String, Declared)] {
        &self.sources
    }

    pub fn stages(&self) -> &[WrittenStage] {
        &self.stages
    }

    /// The names of the stages that have one.
    pub fn stage_names(&self) -> Vec<&str> {
        self.stages.iter().filter_map(|stage| stage.name.as_deref()).collect()
    }

    /// The named stages that nothing reads, and the last one, which is `None` if it has no name.
    pub fn default_outputs(&self) -> Vec<Option<&str>> {
        let named = self.unread_stages().filter_map(|index| self.stages[index].name.as_deref());
        let last = self.stages.last().and_then(|stage| stage.name.as_deref());
        named.map(Some).chain([last]).collect()
    }

    /// The stages before the last that no other reads.
    fn unread_stages(&self) -> impl Iterator<Item = usize> {
        let read: HashSet<_> = self.stages.iter().flat_map(|stage| &stage.from).collect();
        (0..self.stages.len().saturating_sub(1)).filter(move |&index| !read.contains(&Stream::Stage(index)))
    }

    /// Lets the parameters of the stage with this name be changed while a stream runs.
    pub fn make_live(&mut self, name: &str) -> Result<()> {
        let index = self.find_stage(name)?;
        let stage = &mut self.stages[index];
        if stage.operator.is_none() {
            return Err(self.file.error(stage.span.clone(), "a `zip` has no parameters, so it cannot be live"));
        }
        stage.is_live = true;
        Ok(())
    }

    /// What is allowed in the pipeline that was built, but probably not meant. For a graph, that is its fused one.
    pub fn notes(&self, pipeline: &Pipeline<u8, u8>) -> Vec<String> {
        let written = pipeline.chain.stages.iter().filter(|stage| !matches!(stage.plan.kind, StageKind::Gather(_)));
        let shifted = written.filter_map(|stage| {
            let recorded = self.stages[stage.number].taps_rate?;
            let rate = stage.input.rate().filter(|rate| rate.round() != recorded)?;
            Some(format!(
                "the taps of stage {} were recorded at {recorded} Hz and are applied at {rate} Hz, which shifts their \
                 response: resample them first",
                stage.number + 1
            ))
        });
        let lost = self.unread_stages().filter(|&index| self.stages[index].name.is_none()).map(|index| {
            format!("nothing reads stage {}, so it is left out: give it a `name`, to read it or to write it", index + 1)
        });
        let is_read = |source| self.stages.iter().any(|stage| stage.from.contains(&Stream::Source(source)));
        let unread = (0..self.sources.len()).filter(|&source| !self.stages.is_empty() && !is_read(source));
        let unread = unread.map(|source| format!("no stage reads the source {:?}", self.sources[source].0));
        shifted.chain(lost).chain(unread).collect()
    }

    /// Makes an error about a stage point at the line where its user wrote it.
    pub fn locate(&self, error: Error) -> Error {
        let Some(stage) = error.stage().and_then(|index| self.stages.get(index)) else { return error };
        let excerpt = match (error.excerpt().cloned(), &stage.code) {
            // It has been located before.
            (Some(excerpt), _) if Arc::ptr_eq(&excerpt.text, &self.file.text) => excerpt,
            (Some(Excerpt { span, label, .. }), Code::File(wgsl)) => Excerpt { label, ..wgsl.excerpt(span) },
            (Some(Excerpt { span, label, .. }), Code::Inline(string)) => {
                Excerpt { label, ..self.file.excerpt_in_string(string, &span) }
            }
            _ => self.file.excerpt(stage.span.clone()),
        };
        error.at(excerpt)
    }
}
