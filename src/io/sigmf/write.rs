//! The metadata of a recording that a run writes. Nothing in it depends on the length, so it is written first.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{DATA, METADATA, has_extension, part};
use crate::error::{ensure, error};
use crate::io::continuation::{mismatch, refusal};
use crate::io::{failed, read_text};
use crate::{Element, Result, Shape};

const VERSION: &str = "1.2.0";

/// The file of samples and the file of metadata, for an output that names either of them or their stem.
pub fn output_files(path: Option<&Path>) -> Result<[PathBuf; 2]> {
    let path = path.ok_or_else(|| error!(Options, "a SigMF recording is two files: give -o NAME.{METADATA}"))?;
    ensure!(
        !has_extension(path, "sigmf"),
        Options,
        "{} would be an archive of recordings: write {}, and pack it and its samples with `tar cf`",
        path.display(),
        path.with_extension(METADATA).display()
    );
    Ok([DATA, METADATA].map(|wanted| part(path, wanted)))
}

pub struct Description {
    path: PathBuf,
    metadata: Value,
    /// Whether the file is there already, perhaps with annotations that somebody has added.
    is_written: bool,
}

impl Description {
    pub fn new(path: PathBuf, shape: &Shape) -> Result<Self> {
        let datatype = match shape.element() {
            Element::U8 => "ru8",
            Element::I16 => "ri16_le",
            Element::I32 => "ri32_le",
            Element::U32 => "ru32_le",
            Element::F32 => "rf32_le",
            Element::Complex => "cf32_le",
            other => return Err(error!(Options, "SigMF cannot hold {other}: end the pipeline with a map to a number")),
        };
        let mut global = json!({
            "core:datatype": datatype,
            "core:num_channels": shape.channels(),
            "core:recorder": "ringmill",
            "core:version": VERSION,
        });
        if let Some(rate) = shape.rate() {
            global["core:sample_rate"] = rate.into();
        }
        let metadata = json!({ "global": global, "captures": [{ "core:sample_start": 0 }], "annotations": [] });
        Ok(Self { path, metadata, is_written: false })
    }

    fn text(&self) -> String {
        format!("{:#}\n", self.metadata)
    }

    /// Keeps the metadata of an existing recording, if it describes the same samples.
    pub fn adopt(&mut self, has_samples: bool) -> Result<()> {
        let path = &self.path;
        let text = if path.exists() { read_text(path)? } else { String::new() };
        if !has_samples && self.text().starts_with(&text) {
            return Ok(());
        }
        if text.is_empty() {
            return Err(refusal(
                path,
                "it is missing or empty, so the samples beside it are of no known type. Restore it",
            ));
        }
        let found: Value = serde_json::from_str(&text)
            .map_err(|cause| refusal(path, format_args!("it is not SigMF metadata ({cause}). Correct it")))?;
        let global = &found["global"];
        let defaults =
            [("core:datatype", Value::Null), ("core:sample_rate", Value::Null), ("core:num_channels", 1.into())];
        for (key, default) in &defaults {
            let value = global.get(key).unwrap_or(default);
            let own = &self.metadata["global"][key];
            if value != own && (value.as_f64().is_none() || value.as_f64() != own.as_f64()) {
                return Err(mismatch(path, format_args!("its `{key}` is {value}, and the run writes {own}")));
            }
        }
        let is_set = |value: &Value| !value.is_null() && *value != false && value.as_f64() != Some(0.0);
        let captures = found["captures"].as_array().into_iter().flatten();
        let mut entries = ["core:sha512", "core:dataset", "core:trailing_bytes", "core:metadata_only"]
            .map(|key| (key, &global[key]))
            .into_iter()
            .chain(captures.map(|capture| ("core:header_bytes", &capture["core:header_bytes"])));
        if let Some((key, _)) = entries.find(|(_, value)| is_set(value)) {
            return Err(mismatch(path, format_args!("it has `{key}`, which further samples would not agree with")));
        }
        self.is_written = true;
        Ok(())
    }

    pub fn write(&self) -> Result<()> {
        if self.is_written {
            return Ok(());
        }
        std::fs::write(&self.path, self.text()).map_err(|cause| failed("write", self.path.display(), cause))
    }
}
