//! What a run runs: a pipeline file, or a statement that has none.

use std::path::{Path, PathBuf};

use crate::Result;
use crate::io::read_text;

pub enum Program {
    File(PathBuf),
    Statement(String),
}

impl Default for Program {
    fn default() -> Self {
        Self::Statement(String::new())
    }
}

impl Program {
    pub fn path(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    /// What messages call it.
    pub fn name(&self) -> String {
        self.path().map_or("this statement".into(), |path| path.display().to_string())
    }

    /// What the labels of metrics call it.
    pub fn label(&self) -> String {
        self.path().map_or("sql".into(), |path| path.file_stem().unwrap_or_default().display().to_string())
    }

    /// Comments and `max_groups` do not change results, so they may change between two runs.
    pub fn checksum(&self) -> Result<u32> {
        let text = match self {
            Self::File(path) => read_text(path)?,
            Self::Statement(text) => text.clone(),
        };
        let counts = |line: &&str| !(line.is_empty() || line.starts_with('#') || line.starts_with("max_groups"));
        Ok(crc32fast::hash(text.lines().map(str::trim).filter(counts).collect::<Vec<_>>().join("\n").as_bytes()))
    }
}
