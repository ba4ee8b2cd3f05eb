//! Pipeline files: an optional `[input]` table, then `[[stage]]` tables in order.

mod stages;
mod table;

use std::ops::Range;
use std::path::Path;

use toml::de::DeTable;

use crate::error::{Excerpt, ensure};
use crate::operator::Operator;
use crate::{Element, Error, Pipeline, Result, Shape};
use stages::Code;
use table::{Table, Text, locate_in_string};

/// What `[input]` says of the signal.
#[derive(Clone, Copy, Default)]
pub struct Declared {
    rate: Option<f64>,
    channels: Option<usize>,
}

impl Declared {
    pub fn shape(&self, element: Element) -> Shape {
        Shape::new(element).with_channels(self.channels.unwrap_or(1)).with_rate(self.rate)
    }

    /// A header and `[input]` may both speak, but must agree.
    pub fn check_against(&self, header: &Shape, name: &str) -> Result<()> {
        let (channels, rate) = (header.channels(), header.rate().unwrap_or_default());
        ensure!(
            self.channels.is_none_or(|declared| declared == channels)
                && self.rate.is_none_or(|declared| declared == rate),
            Pipeline,
            "{name} has {channels} channels at {rate} Hz, and the pipeline's [input] says otherwise: correct it, or leave it out"
        );
        Ok(())
    }
}

/// A file whose keys and values are sound. Types are checked once the input's shape is known.
pub struct PipelineFile {
    pub input: Declared,
    file: Text,
    operators: Vec<Box<dyn Operator>>,
    /// Where each stage's `op`, and its WGSL, were written.
    places: Vec<(Range<usize>, Code)>,
}

impl PipelineFile {
    pub fn read(path: &Path) -> Result<Self> {
        let file = Text { origin: path.display().to_string(), text: super::read_text(path)?.into() };
        let root =
            DeTable::parse(&file.text).map_err(|cause| file.error(cause.span().unwrap_or(0..0), cause.message()))?;
        let root = Table { file: &file, span: 0..0, entries: root.get_ref() };
        root.allow_only(&["input", "stage"])?;

        let mut input = Declared::default();
        if let Some(value) = root.get("input") {
            let table = value.table().ok_or_else(|| value.expected("a table, written [input]"))?;
            table.allow_only(&["rate", "channels"])?;
            let positive = |rate: table::Value| {
                rate.number().ok().filter(|&hz| hz > 0.0).ok_or_else(|| rate.expected("a number of Hz above 0"))
            };
            input.rate = table.get("rate").map(positive).transpose()?;
            input.channels = table.get("channels").map(|channels| channels.count()).transpose()?;
        }
        let (mut operators, mut places) = (Vec::new(), Vec::new());
        if let Some(value) = root.get("stage") {
            let tables =
                value.list().and_then(|items| items.iter().map(|item| item.table()).collect::<Option<Vec<_>>>());
            for table in
                tables.ok_or_else(|| value.expected("written [[stage]], with two brackets, above each stage"))?
            {
                let (operator, code) = stages::parse(&table, path.parent().unwrap_or(path))?;
                operators.push(operator);
                places.push((table.require("op")?.raw.span(), code));
            }
        }
        Ok(Self { input, file: file.clone(), operators, places })
    }

    pub fn build(&mut self, input: Shape) -> Result<Pipeline<u8, u8>> {
        let builder =
            self.operators.drain(..).fold(Pipeline::untyped(input), |builder, operator| builder.stage(operator));
        builder.build().map_err(|error| self.locate(error))
    }

    /// Makes an error about a stage point at the line where its user wrote it.
    pub fn locate(&self, error: Error) -> Error {
        let Some((op, code)) = error.stage().and_then(|index| self.places.get(index)) else { return error };
        let excerpt = match (error.excerpt().cloned(), code) {
            (Some(Excerpt { span, label, .. }), Code::File(wgsl)) => Excerpt { label, ..wgsl.excerpt(span) },
            (Some(Excerpt { span, label, .. }), Code::Inline(string)) => {
                let locate = |offset| locate_in_string(&self.file.text, string.clone(), offset);
                Excerpt { label, ..self.file.excerpt(locate(span.start)..locate(span.end)) }
            }
            _ => self.file.excerpt(op.clone()),
        };
        error.at(excerpt)
    }
}
