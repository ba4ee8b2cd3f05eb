//! Options that several commands share.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::error::error;
use crate::io::{self, table};
use crate::{Backend, Error, GpuKind, Memory, Mode, Options, Preference, Result};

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
    /// auto, gpu or cpu; auto takes a real GPU or else the CPU, but demo and bench take any adapter first
    #[arg(long, default_value = "auto")]
    pub backend: Auto<Backend>,
    /// The adapter whose name contains this
    #[arg(long, value_name = "NAME")]
    pub adapter: Option<String>,
    /// Run the plan of this kind of GPU on the adapter at hand: h100, desktop, integrated or small
    #[arg(long, value_name = "GPU")]
    pub like: Option<GpuKind>,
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
            .like(self.like)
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

/// A signal's format, or a table's.
#[derive(Clone, Copy, Debug)]
pub enum AnyFormat {
    Signal(io::Format),
    Table(table::Format),
}

impl AnyFormat {
    pub fn parser(is_for_input: bool) -> impl TypedValueParser<Value = Self> {
        let signals = io::Format::value_variants().iter().filter_map(move |&format| {
            // It is still accepted, so that its error can say why it cannot be read.
            Some(format.to_possible_value()?.hide(is_for_input && format == io::Format::Png))
        });
        let tables = table::Format::value_variants().iter().filter_map(ValueEnum::to_possible_value);
        PossibleValuesParser::new(signals.chain(tables)).try_map(|name| {
            ValueEnum::from_str(&name, true).map(Self::Signal).or(ValueEnum::from_str(&name, true).map(Self::Table))
        })
    }

    /// The format that a file's extension names.
    pub fn of_path(path: &Path) -> Option<Self> {
        let signal = io::Format::choose(None, Some(path), "").ok().flatten();
        signal.map(Self::Signal).or(table::Format::of_path(path).map(Self::Table))
    }

    /// A folder or a glob has the format of its first file, unless it has signals and tables.
    pub fn of_listing(listing: &io::Listing) -> Option<Self> {
        let mut formats = listing.matches.iter().filter_map(|file| Self::of_path(file));
        let first = formats.next()?;
        formats.all(|format| matches!(format, Self::Table(_)) == matches!(first, Self::Table(_))).then_some(first)
    }

    pub fn mismatch(self) -> Error {
        let (name, own, other) = match self {
            Self::Signal(format) => (format.name(), "signals", "tables"),
            Self::Table(format) => (format.name(), "tables", "signals"),
        };
        error!(Options, "{name} is a format for {own}, and this pipeline is for {other}: change one of them")
    }

    pub fn signal(named: Option<Self>) -> Result<Option<io::Format>> {
        named.map(|named| if let Self::Signal(format) = named { Ok(format) } else { Err(named.mismatch()) }).transpose()
    }

    pub fn table(named: Option<Self>) -> Result<Option<table::Format>> {
        named.map(|named| if let Self::Table(format) = named { Ok(format) } else { Err(named.mismatch()) }).transpose()
    }
}

/// `None` for a standard stream.
pub fn file(path: &Option<PathBuf>) -> Option<&Path> {
    path.as_deref().filter(|path| path.as_os_str() != "-")
}
