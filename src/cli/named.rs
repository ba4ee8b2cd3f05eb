//! The values of `-i` and `-o`, each of which may begin with `NAME=`.

use std::path::{Path, PathBuf};

use clap_lex::OsStrExt;

use crate::error::{ensure, error};
use crate::{Error, Result};

/// The values of one option.
#[derive(Debug, Default, PartialEq)]
pub struct Named {
    /// The one that has no name.
    pub bare: Option<PathBuf>,
    pub named: Vec<(String, PathBuf)>,
}

impl Named {
    /// Text before `=` that is none of the names is part of the path. `kind` is what they are the names of.
    pub fn sort(option: &str, values: &[PathBuf], names: &[&str], kind: &str) -> Result<Self> {
        let mut sorted = Self::default();
        for value in values {
            let Some((name, path)) = names.iter().find_map(|name| Some((*name, after_name(value, name)?))) else {
                if let Some(earlier) = sorted.bare.replace(value.clone()) {
                    return Err(too_many(option, [&earlier, value], names, kind));
                }
                continue;
            };
            ensure!(!path.as_os_str().is_empty(), Options, "{option} {name}= has no file: give one, or - for a pipe");
            let is_repeated = sorted.named.iter().any(|(earlier, _)| earlier == name);
            ensure!(!is_repeated, Options, "{option} {name}= is given twice: leave one out");
            sorted.named.push((name.into(), path));
        }
        Ok(sorted)
    }
}

fn after_name(value: &Path, name: &str) -> Option<PathBuf> {
    value.as_os_str().strip_prefix(&format!("{name}=")).map(PathBuf::from)
}

fn too_many(option: &str, values: [&Path; 2], names: &[&str], kind: &str) -> Error {
    // An address may hold a password.
    let [first, second] = values.map(|value| value.to_string_lossy().rsplit('@').next().unwrap_or_default().to_owned());
    let remedy = if names.is_empty() {
        format!("this pipeline has no {kind}, so give only one")
    } else {
        format!("all but one need NAME= before them, with the name of a {kind}: {}", names.join(", "))
    };
    error!(Options, "{option} is given both {first} and {second}: {remedy}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sorted(values: &[&str]) -> Result<Named> {
        Named::sort("-o", &values.iter().map(PathBuf::from).collect::<Vec<_>>(), &["left", "l"], "named stage")
    }

    #[test]
    fn only_a_known_name_is_taken_off_a_path() {
        let named = vec![("l".into(), "a=b.f32".into()), ("left".into(), "-".into())];
        let expected = Named { bare: Some("day=1/c.f32".into()), named };
        assert_eq!(sorted(&["l=a=b.f32", "day=1/c.f32", "left=-"]).unwrap(), expected);
    }

    #[test]
    fn a_slip_in_a_name_shows_the_names() {
        assert!(sorted(&["a.f32", "lft=b.f32"]).unwrap_err().to_string().contains("named stage: left, l"));
        assert!(sorted(&["l=a", "l=b"]).unwrap_err().to_string().contains("twice"));
        assert!(sorted(&["l="]).unwrap_err().to_string().contains("no file"));
    }
}
