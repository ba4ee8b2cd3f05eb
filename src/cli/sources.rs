//! The values of `-i`, and the sources that they are for.

use std::cell::OnceCell;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use super::args::{AnyFormat, file};
use super::named::Named;
use crate::Result;
use crate::error::{ensure, error};
use crate::io::net::Protocol;
use crate::io::pipeline_file::Parsed;
use crate::io::{Listing, Origin, Pipe, url};

/// What was given for one source.
pub struct GivenInput {
    pub source: String,
    /// What follows `-i` and any name.
    value: Option<PathBuf>,
    pub listing: Option<Listing>,
    pipe: OnceCell<Pipe>,
}

impl GivenInput {
    /// Lists a folder or a glob.
    pub fn new(source: &str, value: Option<PathBuf>) -> Result<Self> {
        let mut given = Self { source: source.into(), value, listing: None, pipe: OnceCell::new() };
        let remedy = "download it, or pipe it in, as in `curl -sL URL | ringmill run …`. -i takes only udp://, tcp:// and nats://";
        given.path().map_or(Ok(()), |path| url::refuse(path, remedy))?;
        given.listing = given.path().map_or(Ok(None), Listing::of)?;
        Ok(given)
    }

    /// `None` for standard input and for the network.
    pub fn path(&self) -> Option<&Path> {
        file(&self.value).filter(|_| self.address().is_none())
    }

    pub fn address(&self) -> Option<(Protocol, &str)> {
        Protocol::split(self.value.as_ref()?)
    }

    pub fn is_standard_input(&self) -> bool {
        file(&self.value).is_none()
    }

    /// Whether an input was named that has a header to look at, without waiting for a sender.
    pub fn has_header_at_hand(&self) -> bool {
        self.value.is_some() && self.address().is_none()
    }

    /// The format that its name shows.
    pub fn format(&self) -> Option<AnyFormat> {
        self.listing.as_ref().map_or_else(|| AnyFormat::of_path(self.path()?), AnyFormat::of_listing)
    }

    /// Begins to read it, if it is a pipe.
    pub fn start_pipe(&self) -> Result<Option<&Pipe>> {
        if self.pipe.get().is_some() || self.listing.is_some() || self.address().is_some() {
            return Ok(self.pipe.get());
        }
        Ok(Pipe::start(self.path())?.map(|pipe| self.pipe.get_or_init(|| pipe)))
    }

    /// For an input that is not on the network.
    pub fn origin(&self) -> Origin<'_> {
        let listed = self.listing.as_ref().map(Origin::Listed);
        listed.or(self.pipe.get().map(Origin::Pipe)).unwrap_or(Origin::Path(self.path()))
    }
}

/// What a pipeline reads.
#[derive(clap::Args)]
pub struct SourceArgs {
    /// The signal or table to read, a folder or a quoted glob of several, or an address, like udp://:9000, tcp://:9000 or nats://HOST:4222/SUBJECT. NAME= says which source it is for [default: standard input]
    #[arg(id = "input", short, long, value_name = "[NAME=]FILE")]
    pub values: Vec<PathBuf>,
    /// One for each source, once those are known.
    #[arg(skip)]
    pub inputs: Vec<GivenInput>,
    /// [default: by extension; a signal on standard input is WAV, and a table is known by its content]
    #[arg(long, value_name = "FORMAT", ignore_case = true, value_parser = AnyFormat::parser(true))]
    pub input_format: Option<AnyFormat>,
}

impl SourceArgs {
    /// The pipeline, if it is of the input's kind, and the files that its stages read.
    /// It also finds out which source each `-i` is for.
    pub fn read_pipeline(&mut self, pipeline: &Path) -> Result<(Parsed, Vec<PathBuf>)> {
        // A name before it does not change a file's extension. Any mistake shows again once the names are known.
        let mut first = GivenInput::new("", self.values.first().cloned()).ok();
        let format = self.input_format.or(first.as_ref().and_then(GivenInput::format));
        let (parsed, named_files) = Parsed::read(pipeline, matches!(format, Some(AnyFormat::Table(_))))?;
        let sources = parsed.source_names();
        let is_for_tables = matches!(parsed, Parsed::Table(_));
        for (source, value) in sources.iter().zip(self.values_for(&sources)?) {
            if !is_for_tables && !self.inputs.is_empty() {
                let remedy = "only a graph's first source can be on the network, so give this one a file or a pipe";
                value.iter().try_for_each(|path| url::refuse(path, remedy))?;
            }
            self.inputs.push(match first.take_if(|first| first.value == value) {
                Some(first) => GivenInput { source: source.to_string(), ..first },
                None => GivenInput::new(source, value)?,
            });
        }
        self.check_formats(is_for_tables)?;
        Ok((parsed, named_files))
    }

    pub fn check_formats(&self, are_for_tables: bool) -> Result<()> {
        let mut formats = self.inputs.iter().filter_map(|input| self.input_format.or(input.format()));
        let misfit = formats.find(|format| matches!(format, AnyFormat::Table(_)) != are_for_tables);
        misfit.map_or(Ok(()), |format| Err(format.mismatch()))
    }

    /// Of several sources, one at most may be left to standard input, and only if something is piped to that.
    pub fn check_complete(&self) -> Result<()> {
        let mut unnamed = self.inputs.iter().filter(|input| input.is_standard_input());
        let Some(GivenInput { source, value, .. }) = unnamed.next() else { return Ok(()) };
        if let Some(GivenInput { source: second, .. }) = unnamed.next() {
            return Err(error!(
                Options,
                "the sources {source:?} and {second:?} cannot both be standard input: give each a file, with -i NAME=FILE"
            ));
        }
        let is_meant = self.inputs.len() == 1 || value.is_some() || !std::io::stdin().is_terminal();
        ensure!(is_meant, Options, "the source {source:?} has no input: give -i {source}=FILE");
        Ok(())
    }

    /// An `-i` with no name is for the only source, or for the one named `input`.
    fn values_for(&self, sources: &[&str]) -> Result<Vec<Option<PathBuf>>> {
        let Named { bare, mut named } = Named::sort("-i", &self.values, sources, "source")?;
        if let Some(path) = bare {
            let source = sources.iter().find(|&&name| name == "input" || sources.len() == 1);
            let source = source.filter(|&&source| named.iter().all(|(name, _)| name != source)).ok_or_else(|| {
                error!(Options, "one -i names no source: put NAME= before its file, with one of {}", sources.join(", "))
            })?;
            named.push((source.to_string(), path));
        }
        let of_source = |source: &&str| named.iter().find(|(name, _)| name == source).map(|(_, path)| path.clone());
        Ok(sources.iter().map(of_source).collect())
    }
}
