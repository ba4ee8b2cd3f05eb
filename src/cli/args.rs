//! Options that several commands share.

use std::str::FromStr;

use crate::{Backend, Error, Memory, Mode, Options, Preference};

/// A choice, or `auto`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Auto<T>(pub Option<T>);

impl<T: FromStr<Err = Error>> FromStr for Auto<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "auto" {
            Ok(Self(None))
        } else {
            text.parse().map(|choice| Self(Some(choice))).map_err(|error| format!("{error}, auto"))
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Device")]
pub struct DeviceArgs {
    /// auto, gpu or cpu; auto is cpu only where there is no adapter
    #[arg(long, default_value = "auto")]
    pub backend: Auto<Backend>,
    /// The adapter whose name contains this
    #[arg(long, value_name = "NAME")]
    pub adapter: Option<String>,
    /// Invocations in a workgroup [default: 256, or 8 on a software adapter]
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
    /// What the mode auto aims for: latency or spare-device
    #[arg(long, value_name = "AIM", default_value = "latency")]
    pub prefer: Preference,
    /// Ignore the device profile that `ringmill probe` saved
    #[arg(long)]
    pub no_profile: bool,
}

impl DeviceArgs {
    pub fn options(&self) -> Options {
        let options = Options::new()
            .backend(self.backend.0)
            .threads(self.threads)
            .prefer(self.prefer)
            .use_profile(!self.no_profile);
        self.adapter.iter().fold(options, Options::adapter)
    }
}

#[derive(clap::Args)]
pub struct EngineArgs {
    #[command(flatten)]
    pub device: DeviceArgs,
    /// auto, persistent or per-batch
    #[arg(long, default_value = "auto")]
    pub mode: Auto<Mode>,
    /// Where the rings live: auto, host, device, mixed or copy
    #[arg(long, default_value = "auto")]
    pub memory: Auto<Memory>,
    /// At most this many lanes
    #[arg(long, value_name = "N")]
    pub lanes: Option<usize>,
}

impl EngineArgs {
    pub fn options(&self) -> Options {
        self.device.options().mode(self.mode.0).memory(self.memory.0).lanes(self.lanes)
    }
}
