//! The keywords of `open` that choose how an engine runs.

use std::str::FromStr;
use std::time::Duration;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use ringmill::{ErrorKind, Memory, Options};

use crate::error::{Result, failure};
use crate::fork;

pub fn choice<T: FromStr<Err = ringmill::Error>>(key: &str, word: &str) -> Result<T> {
    word.parse().map_err(|error| failure(ErrorKind::Options, format!("`{key}`: {error}")))
}

fn or_auto<T: FromStr<Err = ringmill::Error>>(key: &str, word: &str) -> Result<Option<T>> {
    let parsed = (word != "auto").then(|| word.parse()).transpose();
    parsed.map_err(|error| failure(ErrorKind::Options, format!("`{key}`: {error}, auto")))
}

pub fn seconds(key: &str, seconds: f64) -> Result<Duration> {
    if seconds >= 0.0 {
        return Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
    }
    Err(failure(ErrorKind::Options, format!("`{key}` must be a number of seconds, 0 or more, not {seconds}")))
}

pub fn count(key: &str, value: &Bound<'_, PyAny>) -> Result<usize> {
    value.extract().map_err(|_| wrong_type(key, "a whole number, 1 or more", value))
}

pub fn number(key: &str, value: &Bound<'_, PyAny>) -> Result<f64> {
    value.extract().map_err(|_| wrong_type(key, "a number", value))
}

fn wrong_type(key: &str, wanted: &str, value: &Bound<'_, PyAny>) -> crate::error::Failure {
    failure(ErrorKind::Options, format!("`{key}` must be {wanted}, not {value:?}"))
}

/// A keyword that is `None` is as good as left out. Any fallback adds to `notes`.
pub fn parse(keywords: &Bound<'_, PyDict>, notes: &mut Vec<String>) -> Result<Options> {
    let mut options = Options::new();
    let mut backend = None;
    let mut needs_adapter = false;
    for (key, value) in keywords.iter().filter(|(_, value)| !value.is_none()) {
        let key = &*key.extract::<String>()?;
        let word = || value.extract::<String>().map_err(|_| wrong_type(key, "a str", &value));
        needs_adapter |= matches!(key, "adapter" | "like" | "threads");
        options = match key {
            "backend" => {
                backend = or_auto(key, &word()?)?;
                options
            }
            "memory" => {
                let memory = or_auto(key, &word()?)?;
                needs_adapter |= memory.is_some_and(|memory| memory != Memory::Host);
                options.memory(memory)
            }
            "mode" => options.mode(or_auto::<ringmill::Mode>(key, &word()?)?),
            "adapter" => options.adapter(word()?),
            "like" => options.like(choice::<ringmill::GpuKind>(key, &word()?)?),
            "prefer" => options.prefer(choice(key, &word()?)?),
            "on_fault" => options.on_fault(choice(key, &word()?)?),
            "lanes" => options.lanes(count(key, &value)?),
            "threads" => options.threads(count(key, &value)?),
            "slots" => options.slots(count(key, &value)?),
            "slot_bytes" => options.slot_bytes(count(key, &value)?),
            "park_after" => options.park_after(seconds(key, number(key, &value)?)?),
            "stall_timeout" => options.stall_timeout(seconds(key, number(key, &value)?)?),
            "use_profile" => options.use_profile(value.is_truthy()?),
            _ => return Err(PyTypeError::new_err(format!("open() got an unexpected keyword argument '{key}'")).into()),
        };
    }
    Ok(options.backend(fork::usable_backend(backend, needs_adapter, notes)?))
}
