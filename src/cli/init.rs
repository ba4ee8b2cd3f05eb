//! `ringmill init`: a first pipeline for a table.

use std::path::PathBuf;

use super::args::AnyFormat;
use super::progress::Progress;
use super::sources::GivenInput;
use super::{check_report_path, tell, write_report};
use crate::Result;
use crate::error::{ensure, error};
use crate::io::pipeline_file::starter;
use crate::io::table::{DateOrder, DecimalMark, Format, Quoting, ReadOptions, Survey, encoding_named, separator_named};
use crate::io::url;

#[derive(clap::Args)]
pub struct Args {
    /// The table to look at, or a folder or a glob of several
    file: PathBuf,
    /// A new file for the pipeline [default: standard output]
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: PathBuf,
    /// [default: by content and extension]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    input_format: Option<Format>,
    /// The character between cells [default: a comma, semicolon, tab or bar, as the file has]
    #[arg(long, value_name = "CHARACTER", value_parser = separator_named)]
    separator: Option<u8>,
    /// The character around cells that hold a separator, or "" for none [default: "]
    #[arg(long, value_name = "CHARACTER")]
    quote: Option<String>,
    /// The character before a quote within quotes, such as \ [default: the quote is doubled]
    #[arg(long, value_name = "CHARACTER")]
    escape: Option<String>,
    /// The encoding of text that is neither UTF-8 nor UTF-16, such as windows-1252
    #[arg(long, value_name = "NAME", value_parser = encoding_named)]
    encoding: Option<&'static encoding_rs::Encoding>,
    /// The decimal mark, "." or ",", where the file leaves it open
    #[arg(long, value_name = "MARK")]
    decimal: Option<DecimalMark>,
    /// How to read 03/04/2026, where the file leaves it open
    #[arg(long, value_name = "ORDER")]
    dates: Option<DateOrder>,
    /// The form of its times, for strptime, if it is not a usual one
    #[arg(long, value_name = "FORMAT")]
    date_format: Option<String>,
}

pub fn main(args: &Args) -> Result<()> {
    let name = args.file.display();
    let output = &args.output;
    url::refuse(&args.file, url::DOWNLOAD)?;
    let is_piped =
        args.file.as_os_str() == "-" || args.file.metadata().is_ok_and(|about| !about.is_file() && !about.is_dir());
    ensure!(!is_piped, Options, "init reads its file twice, which {name} does not allow: save some of it to a file");
    ensure!(
        !matches!(GivenInput::new("", Some(args.file.clone()))?.format(), Some(AnyFormat::Signal(_)))
            || args.input_format.is_some(),
        Options,
        "{name} is a signal, and init is for tables: start from a pipeline in examples/"
    );
    check_report_path(output)?;
    ensure!(!output.is_file(), Options, "{} exists: name a new file, or remove it", output.display());

    let mut reading = ReadOptions { separator: args.separator, encoding: args.encoding, ..ReadOptions::default() };
    let quoting = Quoting::named(args.quote.as_deref(), args.escape.as_deref(), args.separator);
    reading.quoting = quoting.map_err(|why| error!(Options, "{why}"))?;
    reading.notation.decimal = args.decimal;
    reading.notation.dates = args.dates;
    reading.notation.date_format = args.date_format.clone();
    let progress = Progress::new(true);
    let survey = Survey::of(&args.file, args.input_format, reading, |share| progress.show(Some(share), None));
    drop(progress);
    // Messages name the keys of a pipeline, which here are options.
    let as_options = |text: String| {
        ["decimal", "dates", "separator", "quote", "escape"]
            .iter()
            .fold(text, |text, key| text.replace(&format!("set `{key}`"), &format!("set --{key}")))
            .replace("`encoding = \"windows-1252\"`", "--encoding windows-1252")
    };
    let survey = survey.map_err(|error| crate::Error::new(error.kind(), as_options(error.to_string())))?;
    survey.notes.iter().for_each(|note| tell(format_args!("note: {}", as_options(note.clone()))));
    if let Some((bad, count)) = &survey.bad {
        let first = as_options(bad.clone());
        tell(format_args!(
            "warning: bad rows, which stop a run unless it has --bad-rows: {count}. The first:\n  {first}"
        ));
    }
    write_report(output, starter(&survey, &name.to_string()).as_bytes())
}
