//! The files of a folder or a glob as one table. Only one is open at a time, and no chunk has rows of two.

use std::rc::Rc;

use super::cell::{FieldSpec, Notation};
use super::gather::{Gatherer, Stop};
use super::names::{self, Index};
use super::open::Opened;
use super::records::{Needs, bad_bookmark};
use super::{Bad, Chunk, ChunkLimits, ReadOptions};
use crate::Result;
use crate::io::file_list::{FileList, FileNotes, ListedFile};
use crate::io::table::Format;
use crate::io::{Origin, interrupt};

/// In a list, a row's place has the index of its file above these bits, so that places grow from file to file.
const LINE_BITS: u32 = 40;

/// Tells where in the input a row's place is.
#[derive(Clone)]
pub struct Locator {
    files: Rc<[(String, Format)]>,
    pub is_list: bool,
}

impl Locator {
    pub fn of_one(name: &str, format: Format) -> Self {
        Self { files: [(name.into(), format)].into(), is_list: false }
    }

    /// The name of the file, and the row's line or number in it.
    pub fn locate(&self, place: u64) -> (&str, u64) {
        let (index, line) = self.split(place);
        (&self.files[index].0, line)
    }

    fn split(&self, place: u64) -> (usize, u64) {
        if self.is_list { ((place >> LINE_BITS) as usize, place % (1 << LINE_BITS)) } else { (0, place) }
    }

    /// Where the row is, what it holds and what is wrong with it.
    pub fn describe(&self, bad: &Bad) -> String {
        let (index, place) = self.split(bad.place);
        let (name, format) = &self.files[index];
        Bad { place, ..bad.clone() }.describe(name, *format)
    }
}

pub struct Files {
    pub name: String,
    pub files: Vec<ListedFile>,
    pub locator: Locator,
    pub current: Opened,
    pub index: usize,
    has_current_ended: bool,
    /// The bytes of the files before the current one, and of all.
    bytes_before: u64,
    bytes: u64,
    format: Option<Format>,
    /// With the fields, which the first file gives if the pipeline does not.
    reading: ReadOptions,
    /// Absent if all values are needed.
    pub needs: Option<Needs>,
    /// What opening the list had to say, and what reading the files before the current one had.
    opening_notes: FileNotes,
    pub passed_notes: FileNotes,
}

pub fn list(origin: Origin) -> Result<Option<FileList>> {
    FileList::of(origin, |path| Format::of_path(path).is_some())
}

/// Where the first file gives the fields, a column that only a later one has would be dropped without a word.
fn further_columns(file: &Opened, fields: &[FieldSpec]) -> Option<String> {
    let known = Index::of(&Vec::from_iter(fields.iter().map(|field| field.name.clone())));
    let columns = file.records.columns().into_iter().map(|(name, _)| name);
    let further: Vec<_> = columns.filter(|name| known.matches(name).is_empty()).collect();
    (!further.is_empty()).then(|| {
        format!("columns of {} that the first file lacks are left out: {}", file.name, names::listed(&further))
    })
}

impl Files {
    /// Checks the header of every file, so that a run does not stop at one of them hours later.
    pub fn open(list: FileList, format: Option<Format>, declared: &ReadOptions) -> Result<(Self, Gatherer)> {
        let FileList { name, paths, notes } = list;
        let mut opening_notes = FileNotes::default();
        opening_notes.add(notes);
        let current = Opened::new(Some(&paths[0]), format, declared)?;
        let fields = current.fields(declared)?;
        let reading = ReadOptions { fields: Some(fields.clone()), ..declared.clone() };
        let mut described = vec![(current.name.clone(), current.format)];
        for path in &paths[1..] {
            interrupt::check()?;
            let file = Opened::new(Some(path), format, &reading)?;
            if declared.fields.is_none() {
                opening_notes.add(further_columns(&Opened::new(Some(path), format, declared)?, &fields));
            }
            described.push((file.name, file.format));
        }
        let gatherer =
            Gatherer::new(fields, declared.notation.clone(), Some(Opened::reopener(&paths[0], format, declared)));
        let files = paths.into_iter().map(ListedFile::new).collect::<Result<Vec<_>>>()?;
        let files = Self {
            name,
            bytes: files.iter().map(|file| file.bytes).sum(),
            files,
            locator: Locator { files: described.into(), is_list: true },
            current,
            index: 0,
            has_current_ended: false,
            bytes_before: 0,
            format,
            reading,
            needs: None,
            opening_notes,
            passed_notes: FileNotes::default(),
        };
        Ok((files, gatherer))
    }

    /// Takes the fields that the first file has come to give, and checks that the others have them.
    pub fn set_fields(&mut self, fields: Vec<FieldSpec>) -> Result<()> {
        self.reading.fields = Some(fields);
        for file in &self.files[1..] {
            interrupt::check()?;
            Opened::new(Some(&file.path), self.format, &self.reading)?;
        }
        Ok(())
    }

    pub fn first_format(&self) -> Format {
        self.locator.files[0].1
    }

    /// Goes to the start of a later file, which settles its own decimal mark and order of day and month.
    pub fn go_to(&mut self, index: usize, gatherer: &mut Gatherer) -> Result<()> {
        let path = &self.files.get(index).ok_or_else(bad_bookmark)?.path;
        let mut next = Opened::new(Some(path), self.format, &self.reading)?;
        if let Some(needs) = &self.needs {
            next.records.keep_only(needs);
        }
        let reopen = Opened::reopener(path, self.format, &self.reading);
        let earlier = std::mem::replace(
            gatherer,
            Gatherer::new(gatherer.fields.clone(), self.reading.notation.clone(), Some(reopen)),
        );
        gatherer.lacked_memory = earlier.lacked_memory;
        // A file with semicolons among files with commas has another writer, whose habits are not known.
        if next.records.presumes_point() == self.current.records.presumes_point() {
            let Gatherer { notation, precedent, .. } = earlier;
            gatherer.precedent = Notation::default();
            gatherer.precedent.decimal = notation.decimal.or(precedent.decimal);
            gatherer.precedent.dates = notation.dates.or(precedent.dates);
        }
        self.passed_notes.add(std::mem::replace(&mut self.current, next).records.notes());
        self.bytes_before += self.files[self.index..index].iter().map(|file| file.bytes).sum::<u64>();
        self.index = index;
        self.has_current_ended = false;
        Ok(())
    }

    /// The gatherer must be empty.
    pub fn gather(&mut self, gatherer: &mut Gatherer, limits: ChunkLimits) -> Result<Stop> {
        if self.has_current_ended {
            self.go_to(self.index + 1, gatherer)?;
        }
        let stop = self.current.records.gather(gatherer, limits)?;
        self.has_current_ended = matches!(stop, Stop::End) && self.index + 1 < self.files.len();
        Ok(if self.has_current_ended { Stop::Paused } else { stop })
    }

    /// Turns the lines of the current file into places in the list.
    pub fn place(&self, chunk: &mut Chunk) {
        let places = chunk.places.iter_mut().map(|(_, place)| place);
        for place in places.chain(chunk.bad.iter_mut().map(|bad| &mut bad.place)) {
            *place += (self.index as u64) << LINE_BITS;
        }
    }

    /// Turns an offset in the current file into one in all the files, put end to end.
    pub fn overall(&self, offset: u64) -> u64 {
        self.bytes_before + offset.min(self.files[self.index].bytes)
    }

    pub fn share_read(&self) -> f64 {
        let in_current = self.current.share_read().unwrap_or(0.0) * self.files[self.index].bytes as f64;
        self.overall(in_current as u64) as f64 / self.bytes.max(1) as f64
    }

    pub fn notes(&self) -> Vec<String> {
        [self.opening_notes.and(Vec::new()), self.passed_notes.and(self.current.records.notes())].concat()
    }
}
