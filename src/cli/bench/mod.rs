//! `ringmill bench`: which mode wins on this machine, by how much and why.

mod args;

pub use args::Args;

use std::ffi::OsString;
use std::time::SystemTime;

use indicatif::{ProgressBar, ProgressStyle};

use super::{check_report_paths, show, tell, write_json, write_report};
use crate::error::{ensure, error};
use crate::tools::harness::machine::{self, Pinning};
use crate::tools::harness::report::{self, export, html};
use crate::tools::harness::results::{Device, Extras, FORMAT, Report};
use crate::tools::harness::schedule::Arrivals;
use crate::tools::harness::sweep::{BenchSettings, Scenario};
use crate::tools::harness::workload::{self, Workload};
use crate::tools::harness::{compare, is_interrupted, phases, queries, rate_search, switch, verdict};
use crate::{Memory, Pipeline, Result, limits};

/// One benchmark in progress.
struct Bench<'a> {
    args: &'a Args,
    settings: BenchSettings,
    report: Report,
    progress: ProgressBar,
}

/// `words` are the command's arguments as they were typed, for the report.
pub fn main(args: &Args, words: &[OsString]) -> Result<()> {
    if args.list {
        workload::list().iter().for_each(|(name, about)| show(format_args!("{name:12}{about}")));
        return Ok(());
    }
    if let [before, after] = &args.compare[..] {
        show(compare::table(&Report::read(before)?, &Report::read(after)?));
        return Ok(());
    }
    if let Some(folder) = &args.save {
        return queries::save(&args.statements()?, args.events.get().into(), folder);
    }
    let workloads = args.workloads()?;
    let scenarios = args.scenarios(&workloads)?;
    check(args, &workloads, &scenarios)?;
    let mut bench = Bench::new(args, words)?;
    crate::io::interrupt::catch()?;
    let measured = bench.sweep(&scenarios).and_then(|()| bench.other_measurements(&workloads));
    measured.and(bench.conclude())
}

fn check(args: &Args, workloads: &[Workload], scenarios: &[Scenario]) -> Result<()> {
    check_report_paths(args.reports())?;
    let has_sizes = scenarios.iter().any(|scenario| scenario.batch_bytes != scenarios[0].batch_bytes);
    ensure!(
        args.svg.is_none() || has_sizes,
        Options,
        "--svg draws latency by batch size: give at least two --batch-bytes"
    );
    ensure!(
        !args.features || cfg!(feature = "workloads"),
        Options,
        "--features runs the applications, which this build lacks: build with the Cargo feature `workloads`"
    );
    let switches = args.switch || args.phases;
    ensure!(
        !switches || !args.placements().contains(&Some(Memory::Copy)),
        Options,
        "`copy` memory has only one mode, so nothing switches: choose other memory"
    );
    ensure!(
        !args.phases || (workloads.len() == 1 && workloads[0].is_memoryless()),
        Options,
        "--phases takes one workload with no state or history, such as scale"
    );
    Ok(())
}

impl<'a> Bench<'a> {
    fn new(args: &'a Args, words: &[OsString]) -> Result<Self> {
        let cores = limits::cores();
        let pinning = Pinning(args.pin.clone());
        let device = args.device.options().showing_kernel();
        pinning.check()?;
        let busy = machine::others_busy().map(|busy| format!("{busy}: stop them, or --pin to free cores"));
        let identity = Pipeline::<u32, u32>::builder().build()?;
        // Opening each placement now refuses one that the device lacks before anything has run.
        let infos = args
            .placements()
            .into_iter()
            .map(|memory| Ok(device.clone().memory(memory).open(&identity)?.control().info().clone()));
        let info = infos.collect::<Result<Vec<_>>>()?.swap_remove(0);
        args.entries(info.backend, true)?;

        let shared_core = (info.software && (cores == 1 || args.pin.len() == 1))
            .then(|| "a resident kernel on a software adapter needs a core to itself, and there is only one".into());
        let report = Report {
            format: FORMAT,
            device: Device {
                name: info.adapter.clone(),
                backend: info.backend.to_string(),
                software: info.software,
                like: info.like.map(|kind| kind.to_string()),
                driver: info.driver.clone(),
                processor: machine::processor(),
                cores,
            },
            runs: Vec::new(),
            extras: Extras {
                version: env!("CARGO_PKG_VERSION").into(),
                started_unix: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
                options: words.iter().map(|word| word.to_string_lossy().into()).collect(),
                warnings: super::notes(&info).into_iter().chain(busy).chain(shared_core).collect(),
                ..Extras::default()
            },
        };
        let style = ProgressStyle::with_template("{bar:30} {elapsed} {wide_msg}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        let settings = BenchSettings { device, info, duration: args.seconds, repeats: args.repeats.get(), pinning };
        let bench = Self { args, settings, report, progress: ProgressBar::new(0).with_style(style) };
        bench.print(format_args!("{}.\n", bench.report.device.describe()));
        bench.warn_from(0);
        Ok(bench)
    }

    /// Tables go to standard output, unless a report does.
    fn print(&self, text: impl std::fmt::Display) {
        self.progress
            .suspend(|| if self.args.reports().any(|path| path.as_os_str() == "-") { tell(text) } else { show(text) });
    }

    fn warn_from(&self, first: usize) {
        self.progress.suspend(|| {
            self.report.extras.warnings[first..].iter().for_each(|warning| tell(format_args!("warning: {warning}")))
        });
    }

    fn sweep(&mut self, scenarios: &[Scenario]) -> Result<()> {
        let smallest = scenarios.iter().map(|scenario| scenario.batch_bytes).min();
        let entries =
            |scenario: &Scenario| self.args.entries(self.settings.info.backend, Some(scenario.batch_bytes) == smallest);
        let fields = scenarios.iter().map(entries).collect::<Result<Vec<_>>>()?;
        self.progress
            .set_length(fields.iter().map(|entries| entries.len() as u64 * u64::from(self.settings.repeats)).sum());
        for (scenario, entries) in scenarios.iter().zip(fields).take_while(|_| !is_interrupted()) {
            self.progress.set_message(super::printable(scenario.blank_run().scenario()));
            let warned = self.report.extras.warnings.len();
            let runs = scenario
                .measure(&self.settings, &entries, &mut self.report.extras.warnings, &|| self.progress.inc(1))?;
            self.warn_from(warned);
            if !runs.is_empty() {
                self.print(report::scenario_table(&runs.iter().collect::<Vec<_>>()));
            }
            self.report.runs.extend(runs);
        }
        Ok(())
    }

    fn other_measurements(&mut self, workloads: &[Workload]) -> Result<()> {
        let args = self.args;
        let settings = &self.settings;
        let extras = &mut self.report.extras;
        let shapes = args.shapes(workloads, true)?;
        let memory = args.placements()[0];
        let warned = extras.warnings.len();
        for (index, &shape) in shapes.iter().enumerate().take_while(|_| !is_interrupted()) {
            if let Some(limit) = args.p99 {
                self.progress.set_message("searching for the highest rate");
                let entries = args.entries(settings.info.backend, true)?;
                let target = (limit, args.arrivals.unwrap_or(Arrivals::Fixed));
                extras.highest_rates.extend(rate_search::measure(
                    shape,
                    settings,
                    &entries,
                    target,
                    &mut extras.warnings,
                )?);
            }
            if args.switch || (index == 0 && args.is_tour() && settings.info.can_persist) {
                self.progress.set_message("switching");
                extras.switches.extend(switch::measure(shape, settings, memory)?);
            }
        }
        if args.phases && !is_interrupted() {
            self.progress.set_message("dense, large, trickle, silence");
            extras.phases = phases::measure(Scenario { batch_bytes: phases::LARGE, ..shapes[0] }, settings, memory)?;
        }
        #[cfg(feature = "workloads")]
        if args.features && !is_interrupted() {
            self.progress.set_message("device features");
            extras.features = crate::tools::harness::features::measure(settings, memory, &mut extras.warnings)?;
        }
        self.warn_from(warned);
        Ok(())
    }

    /// Reports whatever was finished, also after a failure or Ctrl-C.
    fn conclude(mut self) -> Result<()> {
        self.progress.finish_and_clear();
        self.report.extras.interrupted = is_interrupted();
        self.report.extras.verdicts = verdict::overall(&self.report.runs);
        let args = self.args;
        let report = &self.report;
        let tables = report::extra_tables(report);
        ensure!(
            !report.runs.is_empty() || !tables.is_empty(),
            Closed,
            "interrupted before any run was complete, so nothing was written"
        );
        tables.iter().for_each(|table| self.print(table));
        if !report.runs.is_empty() {
            self.print(format_args!("{}\n", report::KEY));
        }
        report.extras.verdicts.iter().for_each(|verdict| self.print(verdict));

        let svg = || {
            html::headline_svg(report)
                .ok_or_else(|| error!(Io, "no chart was drawn: fewer than two batch sizes were measured"))
        };
        let written = [
            args.json.as_ref().map(|path| write_json(path, report)),
            args.csv.as_ref().map(|path| write_report(path, &export::csv(report)?)),
            args.hlog.as_ref().map(|path| write_report(path, &export::histogram_log(report)?)),
            args.html.as_ref().map(|path| write_report(path, html::page(report).as_bytes())),
            args.svg.as_ref().map(|path| write_report(path, svg()?.as_bytes())),
        ];
        written.into_iter().flatten().collect::<Result<()>>()?;
        ensure!(
            report.is_verified(),
            Device,
            "some results were wrong: `ringmill doctor --long` tests the device's memory"
        );
        ensure!(!is_interrupted(), Closed, "interrupted; the runs that were complete have been kept");
        Ok(())
    }
}
