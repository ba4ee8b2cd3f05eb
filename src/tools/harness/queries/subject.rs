//! A query as a subject, whole: coding and packing, the kernel, merging, and reading every result.

use std::hash::{BuildHasher, Hash, Hasher};
use std::time::Duration;

use foldhash::fast::{FixedState, FoldHasher};

use super::{NANOSECONDS_PER_ROW, Standard};
use crate::table::{Batch, Column, Event, ReferenceStream, Stream, Values};
use crate::tools::harness::subject::{Contender, ROTATION, Subject};
use crate::{Control, Options, Result};

/// A last row this much later closes a window of every query, however short the run was.
const CLOSING_ROWS: u64 = 11_000_000_000 / NANOSECONDS_PER_ROW as u64;

/// A hash of each column of all results, which does not depend on how they were cut into batches.
struct Digest {
    columns: Vec<FoldHasher<'static>>,
    rows: usize,
}

impl Digest {
    fn new(standard: &Standard) -> Self {
        Self { columns: vec![FixedState::default().build_hasher(); standard.query.output().fields().len()], rows: 0 }
    }

    fn add(&mut self, event: Event) -> Result<()> {
        let rows = match event {
            Event::Rows(rows) => rows,
            Event::Bad(bad) => return Err(bad.into()),
            Event::Late(_) | Event::LateFrom { .. } => unreachable!("the queries have no lateness"),
        };
        self.rows += rows.len();
        for (hasher, column) in self.columns.iter_mut().zip(rows.columns()) {
            match &column.values {
                Values::Bool(list) => list.iter().for_each(|value| value.hash(hasher)),
                Values::I32(list) => list.iter().for_each(|value| value.hash(hasher)),
                Values::U32(list) => list.iter().for_each(|value| value.hash(hasher)),
                Values::I64(list) | Values::Timestamp(list) => list.iter().for_each(|value| value.hash(hasher)),
                Values::F32(list) => list.iter().for_each(|value| value.to_bits().hash(hasher)),
                Values::F64(list) => list.iter().for_each(|value| value.to_bits().hash(hasher)),
                Values::String(texts) | Values::Bytes(texts) => texts.iter().for_each(|text| text.hash(hasher)),
            }
        }
        Ok(())
    }

    fn agrees_with(&self, expected: &Self) -> bool {
        let hashes = |digest: &Self| digest.columns.iter().map(Hasher::finish).collect::<Vec<_>>();
        expected.rows > 0 && self.rows == expected.rows && hashes(self) == hashes(expected)
    }
}

enum Runner {
    Engine(Box<Stream>),
    Thread(Box<ReferenceStream>),
}

pub struct OnQuery {
    contender: Contender,
    standard: Standard,
    runner: Runner,
    rotation: Vec<Vec<Column>>,
    sent: u64,
    received: u64,
    digest: Digest,
}

impl OnQuery {
    pub fn open(contender: Contender, options: &Options, standard: &Standard, rows: usize) -> Result<Self> {
        let runner = match contender {
            Contender::CpuLoop => Runner::Thread(ReferenceStream::new(&standard.query).into()),
            _ => Runner::Engine(standard.query.open(&contender.options(options))?.into()),
        };
        let rotation = (0..ROTATION as u64).map(|seed| standard.columns(rows, seed)).collect();
        Ok(Self {
            contender,
            standard: standard.clone(),
            runner,
            rotation,
            sent: 0,
            received: 0,
            digest: Digest::new(standard),
        })
    }

    fn rows(&self) -> u64 {
        self.rotation[0][0].len() as u64
    }

    fn batch(&self, index: u64) -> Result<Batch> {
        self.standard.batch(&self.rotation[index as usize % ROTATION], index * self.rows())
    }

    fn feed(&mut self, batch: &Batch) -> Result<()> {
        match &mut self.runner {
            Runner::Engine(stream) => stream.feed(batch, |event| self.digest.add(event)),
            Runner::Thread(definition) => definition.feed(batch, &mut |event| self.digest.add(event)),
        }
    }
}

impl Subject for OnQuery {
    fn engine(&self) -> Option<(Contender, &Control)> {
        if let Runner::Engine(stream) = &self.runner { Some((self.contender, stream.control())) } else { None }
    }

    fn window(&self) -> usize {
        let Runner::Engine(stream) = &self.runner else { return 1 };
        let info = stream.control().info();
        (info.lanes * info.slots / (self.rows() as usize).div_ceil(info.slot_records)).max(1)
    }

    fn send(&mut self, _: &[u8]) -> Result<()> {
        self.feed(&self.batch(self.sent)?)?;
        self.sent += 1;
        Ok(())
    }

    fn receive(&mut self, _: &mut Vec<u8>, wait: bool, _: Option<&mut Duration>) -> Result<bool> {
        while let Runner::Engine(stream) = &mut self.runner
            && stream.control().stats().batches_out == self.received
        {
            if !stream.receive(wait, &mut |event| self.digest.add(event))? {
                return Ok(false);
            }
        }
        self.received += 1;
        Ok(true)
    }

    fn audit(&mut self) -> Result<Option<bool>> {
        let last = self.standard.batch(&self.standard.columns(1, 0), self.sent * self.rows() + CLOSING_ROWS)?;
        self.feed(&last)?;
        if let Runner::Engine(stream) = &mut self.runner {
            stream.drain(|event| self.digest.add(event))?;
        }
        let mut definition = ReferenceStream::new(&self.standard.query);
        let mut expected = Digest::new(&self.standard);
        for batch in (0..self.sent).map(|index| self.batch(index)).chain([Ok(last)]) {
            definition.feed(&batch?, &mut |event| expected.add(event))?;
        }
        Ok(Some(self.digest.agrees_with(&expected)))
    }
}

#[cfg(test)]
mod tests {
    use super::super::LIST;
    use super::*;
    use crate::Backend;

    #[test]
    fn the_audit_passes_for_every_query_and_notices_a_wrong_result() {
        for (name, plant) in LIST.into_iter().flat_map(|(name, _)| [(name, false), (name, true)]) {
            let standard = Standard::named(name).unwrap().unwrap();
            let options = Options::new().backend(Backend::Cpu);
            let mut subject = OnQuery::open(Contender::PerBatch, &options, &standard, 300).unwrap();
            subject.send(&[]).unwrap();
            assert!(subject.receive(&mut Vec::new(), true, None).unwrap());
            if plant {
                subject.rotation.swap(0, 1);
            }
            assert_eq!(subject.audit().unwrap(), Some(!plant), "{name}");
        }
    }
}
