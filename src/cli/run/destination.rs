//! What each `-o` asks for.

use std::path::PathBuf;

use super::{METADATA, OUTPUT};
use crate::Result;
use crate::cli::args::{AnyFormat, file};
use crate::cli::named::Named;
use crate::io::Sink;

pub struct Destination {
    /// With none, it gets the last stage.
    pub stage: Option<String>,
    /// What messages and checkpoints call it.
    pub role: String,
    /// `None` is standard output.
    pub path: Option<PathBuf>,
}

impl Destination {
    /// There is at least one. Where only named outputs are given, there is no other.
    pub fn all(values: &[PathBuf], stages: &[&str]) -> Result<Vec<Self>> {
        let Named { bare, named } = Named::sort("-o", values, stages, "named stage")?;
        let bare = (bare.is_some() || named.is_empty()).then(|| Self::new(None, bare));
        Ok(bare.into_iter().chain(named.into_iter().map(|(stage, path)| Self::new(Some(stage), Some(path)))).collect())
    }

    fn new(stage: Option<String>, value: Option<PathBuf>) -> Self {
        let role = stage.as_ref().map_or(OUTPUT.into(), |stage| format!("{OUTPUT} {stage:?}"));
        Self { stage, role, path: file(&value).map(PathBuf::from) }
    }

    /// The one or two files that a signal takes, each with its role.
    pub fn signal_files(&self, format: Option<AnyFormat>) -> Result<Vec<(String, Option<PathBuf>)>> {
        let role = self.role.clone();
        Ok(match Sink::pair_of_files(self.path.as_deref(), AnyFormat::signal(format)?)? {
            Some([samples, metadata]) => {
                vec![(role, Some(samples)), (self.role.replacen(OUTPUT, METADATA, 1), Some(metadata))]
            }
            None => vec![(role, self.path.clone())],
        })
    }
}
