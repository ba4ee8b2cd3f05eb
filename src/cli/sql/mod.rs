//! `ringmill sql`: a statement with no pipeline file.

mod inferred;
mod inputs;
mod mentions;
mod sample;
mod times;

use std::num::NonZeroUsize;
use std::time::Duration;

use super::args::AnyFormat;
use super::{run, tell};
use crate::error::error;
use crate::io::duration;
use crate::io::pipeline_file::{QueryFile, field_of_type};
use crate::table::Query;
use crate::{Error, Result};
use inferred::{Given, Inferred};
use mentions::Mentions;

#[derive(clap::Args)]
#[command(mut_arg("input", |arg| arg.help(
    "A table to read: a file, a folder, a quoted glob, a pipe or an address. NAME= says what the statement calls it \
     [default: standard input]"
)))]
#[command(mut_arg("output", |arg| arg.value_name("FILE").help(
    "The table to write, or an address, like tcp://HOST:9000 or nats://HOST:4222/SUBJECT [default: standard output]"
)))]
pub struct SqlArgs {
    /// A SELECT, in single quotes
    #[arg(value_name = "STATEMENT", allow_hyphen_values = true)]
    statement: String,
    /// The column of event time [default: the one in TUMBLE, HOP or SESSION, or else as `init` finds it]
    #[arg(long, value_name = "[NAME=]COLUMN")]
    time: Vec<String>,
    /// How far rows may be out of order, like 5s, or unbounded [default: as far as they are found to be]
    #[arg(long, value_name = "[NAME=]TIME")]
    lateness: Vec<String>,
    /// After this much silence, live input no longer holds windows open
    #[arg(long, value_name = "TIME", value_parser = idle)]
    idle: Option<Duration>,
    /// The type of a column, in place of the one that is found, like ts=timestamp[ms]. An address needs one for each column
    #[arg(long, value_name = "[NAME=]COLUMN=TYPE")]
    field: Vec<String>,
    /// The most groups or rows that a part of the query may hold
    #[arg(long, value_name = "N")]
    max_groups: Option<NonZeroUsize>,
    #[command(flatten)]
    run: run::Args,
}

fn idle(text: &str) -> Result<Duration, String> {
    Some(duration::parse(text)?).filter(|idle| !idle.is_zero()).ok_or("expected a duration above zero".into())
}

impl SqlArgs {
    /// Each value without any source's name before it, and that source. The rest must have this many signs of its own.
    fn named<'a>(&'a self, values: &'a [String], signs: usize) -> impl Iterator<Item = (Option<&'a str>, &'a str)> {
        let split = move |value: &'a str| {
            let (name, rest) = value.split_once('=').filter(|(_, rest)| rest.matches('=').count() >= signs)?;
            let input = self.run.source.inputs.iter().find(|input| input.source.eq_ignore_ascii_case(name))?;
            Some((Some(input.source.as_str()), rest))
        };
        values.iter().map(move |value| split(value).unwrap_or((None, value)))
    }

    /// An option with no name is for each source that has its column, and there must be one.
    fn check_columns(&self, sources: &[Inferred]) -> Result<()> {
        let times = self.named(&self.time, 0).map(|(name, column)| ("--time", name, column));
        let fields =
            self.named(&self.field, 1).filter_map(|(name, field)| Some(("--field", name, field.rsplit_once('=')?.0)));
        for (option, name, column) in times.chain(fields) {
            let meant = || sources.iter().filter(|source| name.is_none_or(|name| name == source.declared.name));
            if !meant().any(|source| source.column(column).is_some()) {
                let known: Vec<_> = meant().map(Inferred::describe_fields).collect();
                return Err(error!(
                    Options,
                    "{option} names the column `{column}`, which is not there: {}",
                    known.join("; ")
                ));
            }
        }
        Ok(())
    }

    fn given_for(&self, source: &str) -> Result<Given> {
        let own = |values, signs| {
            let mut own: Vec<_> =
                self.named(values, signs).filter(|(name, _)| name.is_none_or(|name| name == source)).collect();
            // The last wins, and so one with a name does.
            own.sort_by_key(|(name, _)| name.is_some());
            own.into_iter().map(|(_, value)| value)
        };
        let lateness = |text: &str| {
            let length = if text == "unbounded" { Ok(Duration::MAX) } else { duration::parse(text) };
            length.map_err(|why| error!(Options, "--lateness {text}: {why} or unbounded, after any source's NAME="))
        };
        let field = |text: &str| {
            let field =
                text.rsplit_once('=').ok_or("write COLUMN=TYPE".into()).and_then(|(name, ty)| field_of_type(name, ty));
            field.map_err(|why| error!(Options, "--field {text}: {why}"))
        };
        Ok(Given {
            time: own(&self.time, 0).next_back().map(String::from),
            lateness: own(&self.lateness, 0).next_back().map(lateness).transpose()?,
            fields: own(&self.field, 1).map(field).collect::<Result<_>>()?,
            idle: self.idle,
        })
    }

    fn file(&self, sources: &[Inferred]) -> QueryFile {
        let sources = sources.iter().map(|source| source.declared.clone()).collect();
        QueryFile::of_statement(&self.statement, sources, self.max_groups.map(usize::from))
    }

    /// `None` if only a pipe's own header can give its fields.
    fn build(&self, sources: &[Inferred]) -> Option<Result<Query>> {
        let mut file = self.file(sources);
        file.declared_schemas().map(|schemas| file.build(&schemas))
    }
}

pub fn main(args: SqlArgs) -> Result<()> {
    infer_and_run(args).map_err(with_options)
}

/// Messages name the keys of a pipeline file, which here are options. A column may have such a name too.
fn with_options(error: Error) -> Error {
    let keys = [("time", "--time"), ("lateness", "--lateness"), ("max_groups", "--max-groups"), ("fields", "--field")];
    let message = error.message();
    let is_named = |key: &str| message.contains(&format!("`{key}`")) && !message.contains(&format!("column `{key}`"));
    let hints: Vec<_> =
        keys.iter().filter(|(key, _)| is_named(key)).map(|(key, option)| format!("`{key}` is {option}")).collect();
    if hints.is_empty() { error } else { error.followed_by(&format!("Here {}", hints.join(", and "))) }
}

fn infer_and_run(mut args: SqlArgs) -> Result<()> {
    let mentions = Mentions::of(&args.statement)?;
    args.run.source.inputs = inputs::assign(&mentions.tables, &args.run.source.values)?;
    let source_args = &args.run.source;
    source_args.check_formats(true)?;
    source_args.check_complete()?;
    let format = AnyFormat::table(source_args.input_format)?;
    let given = source_args.inputs.iter().map(|input| args.given_for(&input.source)).collect::<Result<Vec<_>>>()?;
    source_args.inputs.iter().try_for_each(|input| input.start_pipe().map(drop))?;
    let infer = |(input, given)| Inferred::of(input, format, given, &mentions);
    let mut sources = source_args.inputs.iter().zip(given).map(infer).collect::<Result<Vec<_>>>()?;
    args.check_columns(&sources)?;

    // Taking a column for event time can make rows late, so a guess is kept only if the plan gains by it.
    let untimed = args.build(&sources);
    sources.iter_mut().for_each(|source| source.guess_time(&mentions));
    match (untimed, args.build(&sources)) {
        (Some(Ok(untimed)), Some(timed)) if !timed.as_ref().is_ok_and(|timed| gains_by_time(timed, &untimed)) => {
            sources.iter_mut().for_each(Inferred::drop_guess);
        }
        // Another guess would not mend a mistake in the statement, and is not worth reading a file for.
        (_, Some(Err(mistake))) if sources.iter().all(Inferred::has_one_choice) => {
            sources.iter().flat_map(Inferred::notes_on_fields).for_each(|note| tell(format_args!("note: {note}")));
            if mistake.message().contains("not string") {
                tell(format_args!(
                    "note: one value that is no number makes a column text, and --field COLUMN=f64 shows which"
                ));
            }
            return Err(mistake);
        }
        _ => {}
    }
    for source in &mut sources {
        source.settle_time()?;
        source.notes_on_fields().chain(source.note_on_time()).for_each(|note| tell(format_args!("note: {note}")));
    }
    if let Some(query) = args.build(&sources).transpose()?.filter(|_| !args.run.shows_whole_rows()) {
        sources.iter_mut().enumerate().for_each(|(index, source)| source.keep_only(&query.reads(index)));
    }
    let file = args.file(&sources);
    drop(sources);
    run::statement(args.run, args.statement, file)
}

fn gains_by_time(timed: &Query, untimed: &Query) -> bool {
    let closes_only_then = |source| timed.has_windows_of_time(source) && !untimed.has_windows_of_time(source);
    timed.notes() != untimed.notes() || (0..timed.sources().len()).any(closes_only_then)
}
