//! The text of a pipeline file.

use std::path::Path;

use toml::{Table, Value};

use crate::Result;
use crate::error::error;
use crate::io::pipeline_file::FILE_KEYS;

/// Reads a pipeline file in whichever encoding it was saved.
pub fn read_text(path: &Path) -> Result<String> {
    crate::io::url::refuse(path, crate::io::url::DOWNLOAD)?;
    crate::io::read_text(path)
}

/// The text of a sound pipeline, for a file in any other folder, with its input's channels and rate declared.
pub fn self_contained(text: &str, folder: &Path, channels: usize, rate: Option<f64>) -> Result<String> {
    let unsound = |cause: &dyn std::fmt::Display| error!(Pipeline, "cannot copy the pipeline: {cause}");
    let mut root: Table = text.trim_start_matches('\u{feff}').parse().map_err(|cause| unsound(&cause))?;
    for stage in tables(&mut root, "stage") {
        for (key, value) in stage.iter_mut() {
            let names_file = FILE_KEYS.contains(&key.as_str()) || key == "window";
            if let Some(path) = value.as_str().map(|name| folder.join(name)).filter(|path| names_file && path.is_file())
            {
                *value = path.to_string_lossy().into_owned().into();
            }
        }
    }
    let declare = |source: &mut Table| {
        source.insert("channels".into(), (channels as i64).into());
        source.extend(rate.map(|rate| ("rate".into(), rate.into())));
    };
    if root.contains_key("source") {
        tables(&mut root, "source").for_each(declare);
    } else {
        root.entry("input").or_insert(Table::new().into()).as_table_mut().into_iter().for_each(declare);
    }
    toml::to_string(&root).map_err(|cause| unsound(&cause))
}

fn tables<'a>(root: &'a mut Table, key: &str) -> impl Iterator<Item = &'a mut Table> + use<'a> {
    root.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_table_mut)
}
