//! What a run of either kind says of itself, and how it flips its mode.

use std::num::NonZeroUsize;
use std::time::Instant;

use serde_json::json;

use super::Args;
use crate::cli::{describe, notes, tell, write_json};
use crate::error::ensure;
use crate::harness::results::Decided;
use crate::{Control, Mode, Result};

/// What went through a run.
#[derive(Default)]
pub struct Totals {
    pub records_in: u64,
    pub records_out: u64,
    pub batches: u64,
    pub late: u64,
    pub bad_rows: u64,
    pub unmatched: u64,
}

/// A run in progress.
pub struct Run<'a> {
    pub args: &'a Args,
    pub batches: usize,
    control: Control,
    first_mode: Mode,
    start: Instant,
    notes: Vec<String>,
}

impl<'a> Run<'a> {
    pub fn begin(args: &'a Args, control: &Control) -> Result<Self> {
        ensure!(
            args.switch_every.is_none() || control.info().can_persist,
            Unsupported,
            "--switch-every needs persistent mode, which this device cannot run: `ringmill doctor` says why"
        );
        let (first_mode, start) = (control.mode(), Instant::now());
        let mut run = Self { args, batches: 0, control: control.clone(), first_mode, start, notes: Vec::new() };
        run.note(notes(control.info()));
        Ok(run)
    }

    /// Shows the notes that are new, and keeps them for the stats.
    pub fn note(&mut self, notes: impl IntoIterator<Item = String>) {
        for note in notes {
            if !self.notes.contains(&note) {
                tell(format_args!("note: {note}"));
                self.notes.push(note);
            }
        }
    }

    /// To be called before each batch.
    pub fn count_batch(&mut self) -> Result<()> {
        let is_due = |every: NonZeroUsize| self.batches > 0 && self.batches % every == 0;
        if self.args.switch_every.is_some_and(is_due) {
            let is_persistent = self.control.mode() == Mode::Persistent;
            self.control.set_mode(if is_persistent { Mode::PerBatch } else { Mode::Persistent })?;
        }
        self.batches += 1;
        Ok(())
    }

    /// Writes the stats, whatever the outcome. A run whose reader has gone ends without a word.
    pub fn end(self, outcome: Result<()>, totals: &Totals, is_abandoned: bool) -> Result<()> {
        let (info, stats, seconds) = (self.control.info(), self.control.stats(), self.start.elapsed().as_secs_f64());
        let json = json!({
            "backend": info.backend.name(),
            "adapter": info.adapter,
            "driver": info.driver,
            "software": info.software,
            "mode": self.first_mode.name(),
            "memory": info.memory.name(),
            "lanes": info.lanes,
            "records_in": totals.records_in,
            "records_out": totals.records_out,
            "batches": totals.batches,
            "launches": stats.launches,
            "switches": stats.switches,
            "late": totals.late,
            "bad_rows": totals.bad_rows,
            "unmatched": totals.unmatched,
            "seconds": seconds,
            "notes": self.notes,
            "profile": info.profile.as_ref().map(|profile| profile.path().to_string_lossy()),
            "decisions": self.control.decisions().iter().map(Decided::from).collect::<Vec<_>>(),
        });
        outcome.and(self.args.stats.as_ref().map_or(Ok(()), |path| write_json(path, &json)))?;
        if !is_abandoned {
            tell(format_args!(
                "{} records in, {} out, in {seconds:.3} s on {} ({}, {} memory, {} launches, {} switches)",
                totals.records_in,
                totals.records_out,
                describe(info),
                self.first_mode,
                info.memory,
                stats.launches,
                stats.switches
            ));
        }
        Ok(())
    }
}
