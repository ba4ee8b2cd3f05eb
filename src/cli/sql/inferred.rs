//! What a pipeline file would say of a source, found from the options, the statement and the input itself.

use std::time::Duration;

use super::mentions::Mentions;
use super::sample::Sample;
use super::times;
use crate::Result;
use crate::cli::progress::Progress;
use crate::cli::sources::GivenInput;
use crate::error::{ensure, error};
use crate::io::pipeline_file::DeclaredSource;
use crate::io::table::{FieldSpec, Finding, Format, ReadOptions, Reader, Survey, Unit};
use crate::io::{Origin, duration};
use crate::table::Type;

/// A table can have thousands of columns.
const SHOWN_FIELDS: usize = 24;

/// What the options say of one source.
pub struct Given {
    pub time: Option<String>,
    pub lateness: Option<Duration>,
    pub idle: Option<Duration>,
    pub fields: Vec<FieldSpec>,
}

pub struct Inferred<'a> {
    pub declared: DeclaredSource,
    input: &'a GivenInput,
    format: Option<Format>,
    given: Given,
    sample: Option<Sample>,
    /// Whether there is a file or a sample to look at.
    has_evidence: bool,
    /// Whether one column may have to show how another writes its numbers.
    needs_all_columns: bool,
    /// The columns that may be the event time.
    choices: Vec<String>,
    is_time_guessed: bool,
    /// The words for a lateness that was found.
    found_lateness: Option<String>,
    /// The columns that are text for a reason that may surprise, each with that reason.
    remarks: Vec<(String, String)>,
}

impl<'a> Inferred<'a> {
    pub fn of(input: &'a GivenInput, format: Option<Format>, given: Given, mentions: &Mentions) -> Result<Self> {
        let pipe = input.start_pipe()?;
        let sample = pipe.map_or(Ok(None), |pipe| Sample::of(pipe, format))?;
        let mut source = Self {
            declared: DeclaredSource::new(&input.source),
            has_evidence: input.address().is_none() && (pipe.is_none() || sample.is_some()),
            input,
            format,
            given,
            sample,
            needs_all_columns: false,
            choices: Vec::new(),
            is_time_guessed: false,
            found_lateness: None,
            remarks: Vec::new(),
        };
        source.declared.reading.has_members = true;
        source.find_fields()?;
        let in_window = mentions.times_of(&input.source).find_map(|name| source.column(name));
        let named = source.given.time.as_ref().and_then(|name| source.column(name)).or(in_window);
        if let Some(time) = named {
            source.make_timestamp(&time)?;
            source.choose_among(vec![time]);
        }
        Ok(source)
    }

    fn evidence(&self) -> Origin<'_> {
        self.sample.as_ref().map_or(self.input.origin(), |sample| Origin::Path(Some(sample.file.path())))
    }

    /// Messages about a sample are about its pipe.
    fn as_of_input(&self, text: &str) -> String {
        text.replace(&self.evidence().name(), &self.input.origin().name())
    }

    fn fields(&self) -> &[FieldSpec] {
        self.declared.reading.fields.as_deref().unwrap_or_default()
    }

    /// The name as the input spells it. Where only the run will see the header, any name may be right.
    pub fn column(&self, name: &str) -> Option<String> {
        let field = self.fields().iter().find(|field| field.name.to_lowercase() == name.to_lowercase());
        field.map(|field| field.name.clone()).or(self.fields().is_empty().then(|| name.into()))
    }

    fn find_fields(&mut self) -> Result<()> {
        if self.has_evidence {
            self.survey().map_err(|error| crate::Error::new(error.kind(), self.as_of_input(&error.to_string())))?;
        }
        for given in self.given.fields.clone() {
            self.remarks.retain(|(name, _)| name.to_lowercase() != given.name.to_lowercase());
            let fields = self.declared.reading.fields.get_or_insert_default();
            match fields.iter_mut().find(|field| field.name.to_lowercase() == given.name.to_lowercase()) {
                Some(field) => *field = FieldSpec { name: field.name.clone(), ..given },
                None if self.has_evidence => {}
                None => fields.push(given),
            }
        }
        ensure!(
            self.input.address().is_none()
                || !self.fields().is_empty()
                || self.format.is_some_and(|format| !format.is_text()),
            Options,
            "the columns of {:?} cannot be known before it sends them: give --field COLUMN=TYPE for each",
            self.declared.name
        );
        Ok(())
    }

    fn survey(&mut self) -> Result<()> {
        let plain = self.declared.reading.clone();
        // Only a format that carries its types opens with no fields.
        if let Ok(reader) = Reader::of(self.evidence(), self.format, &plain) {
            let carried = reader.schema().fields().iter();
            let fields = carried.map(|field| FieldSpec { name: field.name.clone(), ty: field.ty, unit: None });
            self.declared.reading.fields = Some(fields.collect());
            return Ok(());
        }
        let path = self.evidence().path().expect("evidence is in a file");
        let progress = Progress::new(true);
        let show = |share| progress.show(Some(share), None);
        // A pipe's reader cannot look ahead for how it writes numbers and dates, so the whole survey has to settle that.
        let survey = if self.sample.is_some() {
            Survey::of(path, self.format, plain, show)
        } else {
            Survey::of_types(path, self.format, plain, show)
        }?;
        let remark = |finding: &Finding| Some((finding.field.name.clone(), finding.remark.clone()?));
        self.remarks = survey.findings.iter().filter_map(remark).collect();
        self.needs_all_columns = survey.needs_mark;
        self.declared.reading = survey.reading;
        // As in DuckDB, so that a product does not overflow, and a later row of a pipe fits.
        for field in self.declared.reading.fields.iter_mut().flatten() {
            field.ty = match field.ty {
                Type::I32 => Type::I64,
                Type::F32 => Type::F64,
                other => other,
            };
        }
        Ok(())
    }

    fn reading_only(&self, is_read: impl Fn(&FieldSpec) -> bool) -> ReadOptions {
        let fields = self.fields().iter().filter(|field| is_read(field)).cloned().collect();
        ReadOptions { fields: Some(fields), ..self.declared.reading.clone() }
    }

    /// A number that is named as the event time counts from the Unix epoch, whatever its column is called. Text is read as
    /// times too, so that a few cells that are none make bad rows, which are shown.
    fn make_timestamp(&mut self, name: &str) -> Result<()> {
        let can_be_time =
            |field: &FieldSpec| matches!(field.ty, Type::I32 | Type::U32 | Type::I64 | Type::F64 | Type::String);
        let place = self.fields().iter().position(|field| field.name == name && can_be_time(field));
        let Some(place) = place.filter(|_| self.has_evidence) else { return Ok(()) };
        let first = times::first_number(self.evidence(), self.format, &self.reading_only(|field| field.name == name))?;
        let unclear = || {
            let remedy = format!("give --field '{name}=timestamp[s]', or the same with ms, us or ns");
            error!(Options, "the numbers in column `{name}` do not show what they count: {remedy}")
        };
        let unit = first.map(|number| Unit::likely_for(number).ok_or_else(unclear)).transpose()?;
        self.declared.reading.fields.get_or_insert_default()[place] =
            FieldSpec { name: name.into(), ty: Type::Timestamp, unit };
        self.remarks.retain(|(column, _)| column != name);
        Ok(())
    }

    /// The first of these stands in until the input has been measured.
    fn choose_among(&mut self, choices: Vec<String>) {
        self.declared.time = choices.first().cloned();
        let lateness = self.given.lateness.or(self.has_evidence.then_some(Duration::ZERO));
        self.declared.lateness = lateness.filter(|_| !choices.is_empty());
        self.declared.idle = self.given.idle.filter(|_| !choices.is_empty());
        self.choices = choices;
    }

    /// Only a timestamp that the statement mentions can be of use to it.
    pub fn guess_time(&mut self, mentions: &Mentions) {
        if self.declared.time.is_some() {
            return;
        }
        let timestamps =
            self.fields().iter().filter(|field| field.ty == Type::Timestamp).map(|field| field.name.clone());
        let (mentioned, others): (Vec<_>, Vec<_>) = timestamps.partition(|name| mentions.has_name(name));
        self.choose_among(if mentioned.is_empty() && self.given.lateness.is_some() { others } else { mentioned });
        self.is_time_guessed = true;
    }

    pub fn drop_guess(&mut self) {
        if self.is_time_guessed && self.given.lateness.is_none() {
            self.choose_among(Vec::new());
        }
    }

    pub fn has_one_choice(&self) -> bool {
        self.choices.len() <= 1
    }

    /// Reads the times, to choose among them as `init` does and to find how far they are out of order.
    pub fn settle_time(&mut self) -> Result<()> {
        let is_settled = !self.is_time_guessed && self.given.lateness.is_some();
        if self.choices.is_empty() || !self.has_evidence || is_settled {
            return Ok(());
        }
        let reading = self.reading_only(|field| field.ty == Type::Timestamp || self.choices.contains(&field.name));
        let findings = times::measure(self.evidence(), self.format, &reading)?;
        let is_fit = |finding: &&Finding| {
            self.choices.contains(&finding.field.name) && (finding.nulls == 0 || !self.is_time_guessed)
        };
        let best = findings.iter().filter(is_fit).min_by_key(|finding| finding.disorder);
        self.choose_among(best.map(|finding| finding.field.name.clone()).into_iter().collect());
        let Some(best) = best.filter(|_| self.given.lateness.is_none()) else { return Ok(()) };
        let is_whole = self.sample.as_ref().is_none_or(|sample| sample.is_whole);
        let (length, reason) = match (is_whole, best.disorder) {
            (true, 0) => ("0s".into(), "the rows are in order"),
            (true, _) if best.is_unsorted() => ("unbounded".into(), "the rows are not sorted by time"),
            (true, most) => (duration::rounded_up(most), "no row is further out of order"),
            (false, 0) => ("0s".into(), "the first rows are in order"),
            (false, most) => (duration::rounded_up(most.saturating_mul(2)), "the first rows need half of that"),
        };
        self.declared.lateness = Some(duration::parse(&length).unwrap_or(Duration::MAX));
        self.found_lateness = Some(format!(", with --lateness {length} ({reason})"));
        Ok(())
    }

    /// Leaves out the fields that the query does not read, and that cannot settle how the others are written.
    pub fn keep_only(&mut self, are_read: &[bool]) {
        let is_spelled_time = |field: &FieldSpec| field.ty == Type::Timestamp && field.unit.is_none();
        let reads_dates = self.fields().iter().zip(are_read).any(|(field, &is_read)| is_read && is_spelled_time(field));
        let is_kept = |&(field, &is_read): &(&FieldSpec, &bool)| is_read || (reads_dates && is_spelled_time(field));
        let kept: Vec<_> = self.fields().iter().zip(are_read).filter(is_kept).map(|(field, _)| field.clone()).collect();
        if !kept.is_empty() && !self.needs_all_columns {
            self.declared.reading.fields = Some(kept);
        }
    }

    pub fn describe_fields(&self) -> String {
        let described =
            |field: &FieldSpec| format!("{} {}", field.name, field.unit.map_or(field.ty.name(), Unit::type_name));
        let mut shown: Vec<_> = self.fields().iter().take(SHOWN_FIELDS).map(described).collect();
        shown.extend(
            (self.fields().len() > SHOWN_FIELDS).then(|| format!("and {} more", self.fields().len() - SHOWN_FIELDS)),
        );
        let basis =
            if self.sample.as_ref().is_some_and(|sample| !sample.is_whole) { ", by its first rows," } else { "" };
        format!("{}{basis} has {}", self.declared.name, shown.join(", "))
    }

    pub fn notes_on_fields(&self) -> impl Iterator<Item = String> {
        let fields = self.has_evidence.then(|| self.describe_fields());
        fields
            .into_iter()
            .chain(self.remarks.iter().take(SHOWN_FIELDS).map(|(name, why)| format!("`{name}` is text: {why}")))
    }

    /// Unless all of it was given.
    pub fn note_on_time(&self) -> Option<String> {
        let time =
            self.declared.time.as_ref().filter(|_| self.given.time.is_none() || self.found_lateness.is_some())?;
        Some(format!(
            "{} is read by --time {time}{}",
            self.declared.name,
            self.found_lateness.as_deref().unwrap_or_default()
        ))
    }
}
