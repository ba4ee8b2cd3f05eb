//! Options as `name=value`, so that new ones change nothing in the ABI.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use ringmill::Options;

use crate::status::{Failure, RINGMILL_ERROR_OPTIONS, Result};

const NAMES: &str = "backend, adapter, like, mode, prefer, memory, lanes, threads, slots, slot-bytes, park-after-ms, \
                     stall-timeout-ms, on-fault, profile, output, live";

#[derive(Default)]
pub struct Settings<'a> {
    pub options: Options,
    /// The stages whose results are wanted.
    pub outputs: Vec<Option<&'a str>>,
    /// The stages that can be retuned.
    pub live: Vec<&'a str>,
}

impl<'a> Settings<'a> {
    pub fn parse(settings: &[&'a str]) -> Result<Self> {
        settings.iter().try_fold(Self::default(), |so_far, setting| {
            so_far
                .with(setting)
                .map_err(|cause| Failure::new(RINGMILL_ERROR_OPTIONS, format!("option {setting:?}: {cause}")))
        })
    }

    fn with(mut self, setting: &'a str) -> std::result::Result<Self, String> {
        let (name, value) = setting.split_once('=').ok_or("write it as `name=value`")?;
        let value = value.trim();
        let options = self.options;
        self.options = match name.trim() {
            "backend" => options.backend(or_auto(value, choice)?),
            "adapter" => options.adapter(value),
            "like" => options.like(Some(choice(value)?)),
            "mode" => options.mode(or_auto(value, choice)?),
            "prefer" => options.prefer(choice(value)?),
            "memory" => options.memory(or_auto(value, choice)?),
            "lanes" => options.lanes(or_auto(value, count)?),
            "threads" => options.threads(or_auto(value, count)?),
            "slots" => options.slots(count(value)?),
            "slot-bytes" => options.slot_bytes(count(value)?),
            "park-after-ms" => options.park_after(milliseconds(value)?),
            "stall-timeout-ms" => options.stall_timeout(milliseconds(value)?),
            "on-fault" => options.on_fault(choice(value)?),
            "profile" => options.use_profile(choice(value)?),
            "output" => {
                self.outputs.push(Some(value));
                options
            }
            "live" => {
                self.live.push(value);
                options
            }
            _ => return Err(format!("there is no such option. There are: {NAMES}")),
        };
        Ok(self)
    }
}

type Parsed<T> = std::result::Result<T, String>;

fn or_auto<T>(value: &str, parse: fn(&str) -> Parsed<T>) -> Parsed<Option<T>> {
    (value != "auto").then(|| parse(value)).transpose()
}

fn choice<T: FromStr<Err: Display>>(value: &str) -> Parsed<T> {
    value.parse().map_err(|cause: T::Err| cause.to_string())
}

fn count(value: &str) -> Parsed<usize> {
    value.parse().map_err(|_| format!("{value:?} is not a count: write digits alone"))
}

fn milliseconds(value: &str) -> Parsed<Duration> {
    Ok(Duration::from_millis(count(value)? as u64))
}
