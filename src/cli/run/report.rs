//! What a run of either kind says of itself, and what it does between two batches.

use std::num::NonZeroUsize;
use std::time::Instant;

use serde_json::{Value, json};

use super::checkpoint::{Checkpoints, Position};
use super::cut_short::CutShort;
use super::engines::Engines;
use super::input::{Input, Inputs};
use super::totals::{Reloads, Totals};
use super::{Args, recoveries};
use crate::cli::progress::Progress;
use crate::cli::{describe, notes, tell, warn, write_json};
use crate::error::{ensure, error};
use crate::io::interrupt::is_interrupted;
use crate::tools::harness::results::Decided;
use crate::{Backend, Control, Error, Mode, Recovered, Result};

/// A run in progress. The totals that it is given are this process's counters, as they stand.
pub struct Run<'a> {
    pub args: &'a Args,
    pub inputs: &'a Inputs<'a>,
    batches: usize,
    engines: Engines,
    first_mode: Mode,
    start: Instant,
    notes: Vec<String>,
    recoveries: Vec<Recovered>,
    progress: Progress,
    pub checkpoints: Option<Checkpoints>,
    /// The totals of the runs that this one resumes, and the counters when it began.
    earlier: Totals,
    first: Totals,
    /// The two kinds of rereads of the engines that this run has replaced.
    earlier_rereads: [u64; 2],
    /// The counters of each source, if there are several.
    pub sources: Option<Value>,
    pub cut_short: CutShort,
    pub reloads: Reloads,
}

impl<'a> Run<'a> {
    pub fn begin(
        args: &'a Args,
        inputs: &'a Inputs<'a>,
        controls: &[&Control],
        checkpoints: Option<Checkpoints>,
        first: Totals,
    ) -> Result<Self> {
        let control = controls[0];
        ensure!(
            args.switch_every.is_none() || control.info().can_persist,
            Unsupported,
            "--switch-every needs persistent mode, which this device cannot run: `ringmill doctor` says why"
        );
        let first_mode = control.mode();
        let start = Instant::now();
        let engines = Engines::new(args, controls)?;
        let resumed = checkpoints.as_ref().and_then(|checkpoints| checkpoints.resumed.as_ref());
        let earlier = resumed.map_or(Totals::default(), |position| position.totals);
        let note = resumed.zip(args.checkpoint.as_ref()).map(|(position, folder)| {
            if position.is_finished {
                format!("this run has finished, so nothing was done: removing {} starts it afresh", folder.display())
            } else {
                format!("resuming from the checkpoint in {}, after {} records", folder.display(), earlier.records_in)
            }
        });
        // A kernel may have been launched already.
        let first = Totals { launches: 0, switches: 0, ..first };
        let mut run = Self {
            args,
            inputs,
            batches: earlier.batches as usize,
            engines,
            first_mode,
            start,
            notes: Vec::new(),
            recoveries: Vec::new(),
            progress: args.progress(),
            checkpoints,
            earlier,
            first,
            earlier_rereads: [0; 2],
            sources: None,
            cut_short: CutShort::default(),
            reloads: Reloads::default(),
        };
        run.note(controls.iter().flat_map(|control| notes(control.info())).chain(note));
        Ok(run)
    }

    /// Goes on with another engine, whose counters begin at zero.
    pub fn follow(&mut self, control: &Control) -> Result<()> {
        self.tell_recoveries();
        let old = self.engines.stats();
        self.earlier.launches += old.launches;
        self.earlier.switches += old.switches;
        self.earlier_rereads[0] += old.rereads;
        self.earlier_rereads[1] += old.input_rereads;
        self.engines.stop_publishing();
        self.engines = Engines::new(self.args, &[control])?;
        self.note(notes(control.info()));
        Ok(())
    }

    /// Whether a fault of the device has moved the run to the CPU back end.
    pub fn has_left_device(&self) -> bool {
        self.recoveries.last().is_some_and(|recovered| recovered.backend == Backend::Cpu)
    }

    /// Shows a line that may come any number of times, and so is not kept for the stats.
    pub fn tell(&mut self, kind: &str, text: &str) {
        self.progress.clear();
        tell(format_args!("{kind}: {text}"));
    }

    /// Shows the notes that are new, and keeps them for the stats.
    pub fn note(&mut self, notes: impl IntoIterator<Item = String>) {
        self.tell_new("note", notes);
    }

    /// The same for notes that foretell a loss.
    pub fn warn(&mut self, notes: &[String]) {
        self.tell_new("warning", notes.iter().cloned());
    }

    fn tell_new(&mut self, kind: &str, notes: impl IntoIterator<Item = String>) {
        for note in notes {
            if !self.notes.contains(&note) {
                self.tell(kind, &note);
                self.notes.push(note);
            }
        }
    }

    /// To be called before each batch.
    pub fn count_batch(&mut self) -> Result<()> {
        let is_due = |every: NonZeroUsize| self.batches > 0 && self.batches % every == 0;
        if self.args.switch_every.is_some_and(is_due) {
            let control = self.engines.first();
            let is_persistent = control.mode() == Mode::Persistent;
            control.set_mode(if is_persistent { Mode::PerBatch } else { Mode::Persistent })?;
        }
        self.batches += 1;
        Ok(())
    }

    /// Whether any batch has been sent, by this run or by one that it resumes.
    pub fn has_begun(&self) -> bool {
        self.batches > 0
    }

    /// The totals from the input's start.
    pub fn overall(&self, totals: Totals) -> Totals {
        self.earlier.and_since(self.first, totals)
    }

    /// Whether the checkpoint is that of a run that reached its end.
    pub fn was_finished(&self) -> bool {
        self.checkpoints.as_ref().is_some_and(Checkpoints::is_finished)
    }

    pub fn is_checkpoint_due(&self) -> bool {
        self.checkpoints.as_ref().is_some_and(Checkpoints::is_due)
    }

    pub fn save(&mut self, position: Position, bytes_read: u64, are_open: &[bool]) -> Result<()> {
        let position = Position { totals: self.overall(position.totals), ..position };
        self.checkpoints.as_mut().map_or(Ok(()), |checkpoints| checkpoints.save(position, bytes_read, are_open))
    }

    /// How a run ends that Ctrl-C has cut short.
    pub fn interruption(&self, totals: Totals, proviso: &str) -> Error {
        let remedy = if self.checkpoints.is_some() { ". Run it again to go on from there" } else { "" };
        match self.overall(totals).records_in {
            0 => error!(Closed, "interrupted before the first record: nothing was written"),
            records => {
                error!(Closed, "interrupted: the results of the first {records} records were written{proviso}{remedy}")
            }
        }
    }

    /// `share` is how much of the input has been read, from 0 to 1, if its length is known.
    pub fn show(&mut self, share: Option<f64>, totals: Totals) {
        self.tell_recoveries();
        let totals = self.overall(totals);
        self.progress.show(share, Some(totals.records_in));
        if self.args.metrics.is_some() {
            totals.publish();
        }
    }

    fn tell_recoveries(&mut self) {
        for recovered in self.engines.new_recoveries() {
            self.progress.clear();
            warn(&recoveries::warning(&recovered));
            metrics::counter!("ringmill_run_recoveries_total").increment(1);
            self.recoveries.push(recovered);
        }
    }

    /// Writes the stats, whatever the outcome. A run whose reader has gone ends without a word.
    pub fn end(mut self, mut outcome: Result<()>, totals: Totals, is_abandoned: bool) -> Result<()> {
        let totals = self.overall(totals);
        let was_finished = self.was_finished();
        if let Some(checkpoints) = self.checkpoints.as_mut().filter(|_| outcome.is_ok() && !was_finished) {
            outcome = checkpoints.finish(totals);
        }
        self.tell_recoveries();
        drop(self.progress);
        tell_losses(self.args, &totals);
        self.cut_short.warnings().for_each(|warning| warn(&warning));
        let info = self.engines.first().info();
        let stats = self.engines.stats();
        let seconds = self.start.elapsed().as_secs_f64();
        let checkpoints = self.checkpoints.as_ref().map(|Checkpoints { saves, resumed, .. }| {
            json!({ "saved": saves, "resumed_after": resumed.as_ref().map(|position| position.totals.records_in) })
        });
        let json = json!({
            "backend": info.backend.name(),
            "backend_reason": info.backend_reason,
            "adapter": info.adapter,
            "driver": info.driver,
            "software": info.software,
            "like": info.like.map(|kind| kind.name()),
            "sealed": info.sealed,
            "rereads": self.earlier_rereads[0] + stats.rereads,
            "input_rereads": self.earlier_rereads[1] + stats.input_rereads,
            "mode": self.first_mode.name(),
            "memory": info.memory.name(),
            "lanes": info.lanes,
            "workgroups": stats.workgroups,
            "records_in": totals.records_in,
            "records_out": totals.records_out,
            "batches": totals.batches,
            "launches": totals.launches,
            "switches": totals.switches,
            "late": totals.late,
            "bad_rows": totals.bad_rows,
            "unmatched": totals.unmatched,
            "cut_short": self.cut_short.stats(),
            "lookups": { "reloaded": self.reloads.done, "refused": self.reloads.refused },
            "network": self.inputs.iter().find_map(Input::stats),
            "sources": self.sources,
            "checkpoints": checkpoints,
            "recoveries": recoveries::stats(&self.recoveries),
            "interrupted": is_interrupted(),
            "seconds": seconds,
            "notes": self.notes,
            "profile": info.profile.as_ref().map(|profile| profile.path().to_string_lossy()),
            "decisions": self.engines.first().decisions().iter().map(Decided::from).collect::<Vec<_>>(),
        });
        if !is_abandoned {
            self.inputs.iter().for_each(Input::tell_losses);
        }
        outcome.and(self.args.stats.as_ref().map_or(Ok(()), |path| write_json(path, &json)))?;
        if !is_abandoned {
            tell(format_args!(
                "{} records in{}, {} out, in {seconds:.3} s on {} ({}, {} memory, launches: {}, switches: {}){}",
                totals.records_in,
                self.inputs.iter().map(Input::summary).collect::<String>(),
                totals.records_out,
                describe(info),
                self.first_mode,
                info.memory,
                totals.launches,
                totals.switches,
                recoveries::summary(&self.recoveries)
            ));
        }
        Ok(())
    }
}

/// Every row that gave no result for a reason other than a filter is accounted for.
fn tell_losses(args: &Args, totals: &Totals) {
    let written = |path: &std::path::Path| format!("written to {}", path.display());
    let lateness = if args.program.path().is_some() { "`lateness`" } else { "--lateness" };
    let late = args.late.as_deref().map_or(format!("raise {lateness}, or keep them with --late FILE"), written);
    let losses = [
        (totals.late, Some(format!("late rows, which joined no window: {} ({late})", totals.late))),
        (
            totals.bad_rows,
            args.bad_rows.as_deref().map(|path| format!("bad rows: {} ({})", totals.bad_rows, written(path))),
        ),
        (totals.unmatched, Some(format!("rows with no match in a lookup table: {}", totals.unmatched))),
    ];
    let told = losses.into_iter().filter_map(|(count, text)| text.filter(|_| count > 0));
    told.for_each(|text| warn(&text));
}
