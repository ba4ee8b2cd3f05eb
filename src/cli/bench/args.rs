//! The options of `ringmill bench`, and the runs that they stand for.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use crate::cli::args::{Auto, DeviceArgs};
use crate::error::{ensure, error};
use crate::io::Format;
use crate::limits::MAX_LANES;
use crate::tools::harness::payloads::Payloads;
use crate::tools::harness::queries::Statement;
use crate::tools::harness::schedule::{Arrivals, Load};
use crate::tools::harness::subject::Contender;
use crate::tools::harness::sweep::{Entry, Scenario};
use crate::tools::harness::units::{parse_bytes, parse_duration, parse_rate};
use crate::tools::harness::workload::{NEEDS_BARE_SAMPLES, Workload};
use crate::{Backend, Memory, Result};

const DEFAULT_SIZES: [usize; 5] = [64, 1 << 10, 16 << 10, 256 << 10, 1 << 20];
const DEFAULT_WORK: u32 = 32;
/// With no options, a glance at open load rides along.
const TOUR_RATES: [f64; 3] = [5e3, 50e3, 500e3];

#[derive(clap::Args)]
pub struct Args {
    /// Name every workload, and stop
    #[arg(long, exclusive = true)]
    pub list: bool,
    /// Names from --list, or pipeline files [default: scale,mix]
    #[arg(long, value_name = "W,…", value_delimiter = ',')]
    pub workload: Vec<String>,
    /// [default: all but auto, and per-batch with copy memory too]
    #[arg(long, value_name = "M,…", value_delimiter = ',')]
    pub mode: Vec<Contender>,
    /// auto, host, device, mixed or copy [default: auto]
    #[arg(long, value_name = "M,…", value_delimiter = ',')]
    pub memory: Vec<Auto<Memory>>,
    /// [default: 64,1K,16K,256K,1M, or an application's own]
    #[arg(long, value_name = "BYTES,…", value_delimiter = ',', value_parser = parse_bytes)]
    pub batch_bytes: Vec<usize>,
    /// At most this many lanes
    #[arg(long, value_name = "N,…", value_delimiter = ',', value_parser = clap::value_parser!(u16).range(1..=MAX_LANES as i64))]
    pub lanes: Vec<u16>,
    /// Rounds of arithmetic on each word in the workload mix [default: 32]
    #[arg(long, value_name = "N,…", value_delimiter = ',')]
    pub work: Vec<u32>,
    /// The size of an application; --list says what that counts
    #[arg(long, value_name = "N,…", value_delimiter = ',')]
    pub size: Vec<usize>,
    /// The samples that a pipeline file is fed [default: f32]
    #[arg(long, value_name = "FORMAT")]
    pub input_format: Option<Format>,
    /// The time of each run, shared among its repeats
    #[arg(long, value_name = "S", default_value = "0.4", value_parser = parse_duration)]
    pub seconds: Duration,
    /// Turns that each mode takes; a verdict needs three
    #[arg(long, value_name = "N", default_value = "5")]
    pub repeats: NonZeroU32,
    /// Pin the measuring thread to the first of these cores, and all other threads to the rest
    #[arg(long, value_name = "CORE,…", value_delimiter = ',')]
    pub pin: Vec<usize>,

    /// Open load: batches a second, timed from when each was due
    #[arg(long, help_heading = "Load [default: closed, one batch in flight]", value_name = "N/s,…", value_delimiter = ',', value_parser = parse_rate)]
    pub rate: Vec<f64>,
    /// How an open load's batches are spaced [default: fixed]
    #[arg(long, help_heading = "Load [default: closed, one batch in flight]")]
    pub arrivals: Option<Arrivals>,
    /// Keep the ring full
    #[arg(long, help_heading = "Load [default: closed, one batch in flight]")]
    pub saturate: bool,

    /// Find the highest rate at which p99 stays under this, like 50us
    #[arg(long, help_heading = "Other measurements", value_name = "TIME", value_parser = parse_duration)]
    pub p99: Option<Duration>,
    /// Measure the pause of a live switch, each way
    #[arg(long, help_heading = "Other measurements")]
    pub switch: bool,
    /// Hold auto against the fixed modes on dense batches, large ones, a trickle and silence
    #[arg(long, help_heading = "Other measurements")]
    pub phases: bool,
    /// Nested parallelism, concurrent kernels, mapped memory and subgroups, each on against off
    #[arg(long, help_heading = "Other measurements", conflicts_with_all = ["workload", "size", "mode", "batch_bytes", "lanes"])]
    #[cfg_attr(not(feature = "workloads"), arg(hide = true))]
    pub features: bool,
    /// Tell real changes between two --json files from noise
    #[arg(long, help_heading = "Other measurements", num_args = 2, value_names = ["A.json", "B.json"], exclusive = true)]
    pub compare: Vec<PathBuf>,

    /// Measure nothing, but write the SQL workloads into this folder, as pipeline files and Parquet
    #[arg(long, help_heading = "Saving workloads", value_name = "DIR", requires = "workload")]
    #[arg(conflicts_with_all = ["json", "csv", "hlog", "html", "svg"])]
    pub save: Option<PathBuf>,
    /// How many events to save
    #[arg(long, help_heading = "Saving workloads", value_name = "N", default_value = "1000000", requires = "save")]
    pub events: NonZeroU32,

    /// Everything, as JSON
    #[arg(long, help_heading = "Reports", value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// A row for each run
    #[arg(long, help_heading = "Reports", value_name = "FILE")]
    pub csv: Option<PathBuf>,
    /// Each run's latencies, in HdrHistogram's log format
    #[arg(long, help_heading = "Reports", value_name = "FILE")]
    pub hlog: Option<PathBuf>,
    /// One self-contained page with charts
    #[arg(long, help_heading = "Reports", value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// The chart of latency by batch size, alone
    #[arg(long, help_heading = "Reports", value_name = "FILE")]
    pub svg: Option<PathBuf>,

    #[command(flatten)]
    pub device: DeviceArgs,
}

fn or_default<T: Clone + PartialEq>(given: &[T], default: &[T]) -> Vec<T> {
    let values = if given.is_empty() { default } else { given };
    values
        .iter()
        .enumerate()
        .filter(|&(index, value)| !values[..index].contains(value))
        .map(|(_, value)| value.clone())
        .collect()
}

impl Args {
    pub fn reports(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.json, &self.csv, &self.hlog, &self.html, &self.svg].into_iter().flatten()
    }

    fn has_other_measurement(&self) -> bool {
        self.switch || self.phases || self.features || self.p99.is_some()
    }

    /// Whether nothing narrows the benchmark, so that it shows a little of everything.
    pub fn is_tour(&self) -> bool {
        let lists = [
            self.workload.len(),
            self.mode.len(),
            self.memory.len(),
            self.batch_bytes.len(),
            self.work.len(),
            self.rate.len(),
        ];
        lists == [0; 6] && !self.saturate && !self.has_other_measurement()
    }

    pub fn workloads(&self) -> Result<Vec<Workload>> {
        let default = if !self.work.is_empty() {
            &["mix"][..]
        } else if self.has_other_measurement() {
            &["scale"][..]
        } else {
            &["scale", "mix"]
        };
        let names = or_default(&self.workload, &default.iter().map(|&name| name.into()).collect::<Vec<_>>());
        ensure!(
            self.work.is_empty() || names.contains(&"mix".into()),
            Options,
            "--work sets the workload mix: add that to --workload"
        );
        let input = self.input_format.unwrap_or(Format::F32);
        ensure!(input.headerless().is_some(), Options, "{NEEDS_BARE_SAMPLES}");
        let work = or_default(&self.work, &[DEFAULT_WORK]);
        let sizes = or_default(&self.size, &[]);
        let mut workloads = Vec::new();
        for name in &names {
            workloads.extend(Workload::named(name, &work, &sizes, input)?);
        }
        ensure!(
            sizes.is_empty() || workloads.iter().any(Workload::is_application),
            Options,
            "--size sets an application: add one from --list to --workload"
        );
        Ok(workloads)
    }

    /// The workloads that `--save` is to write.
    pub fn statements(&self) -> Result<Vec<&'static Statement>> {
        if let Some(name) = self.workload.iter().find(|name| Statement::matching(name).next().is_none()) {
            return Err(error!(
                Options,
                "--save writes SQL workloads, and {name:?} is not one: choose from nexmark, q0 to q22, sg3 and lrb2"
            ));
        }
        Ok(self.workload.iter().flat_map(|name| Statement::matching(name)).collect())
    }

    /// Every workload, lane count and batch size under a closed load. `few` is for the slower measurements.
    pub fn shapes<'a>(&self, workloads: &'a [Workload], few: bool) -> Result<Vec<Scenario<'a>>> {
        let lanes = or_default(&self.lanes.iter().map(|&lanes| Some(lanes.into())).collect::<Vec<_>>(), &[None]);
        let mut shapes = Vec::new();
        for workload in workloads {
            let fitting = DEFAULT_SIZES.map(|size| size.max(workload.pipeline.input().record_bytes()));
            let usual = workload.usual_bytes().map_or(fitting.to_vec(), |bytes| vec![bytes]);
            let sizes = or_default(&self.batch_bytes, if few { &usual[..1] } else { &usual });
            sizes.iter().try_for_each(|&size| Payloads::records(workload, size).map(drop))?;
            shapes.extend(lanes.iter().flat_map(|&lanes| {
                sizes.iter().map(move |&batch_bytes| Scenario { workload, batch_bytes, lanes, load: Load::Closed })
            }));
        }
        Ok(shapes)
    }

    pub fn scenarios<'a>(&self, workloads: &'a [Workload]) -> Result<Vec<Scenario<'a>>> {
        ensure!(
            self.arrivals.is_none() || !self.rate.is_empty() || self.p99.is_some(),
            Options,
            "--arrivals spaces an open load: give --rate or --p99 too"
        );
        let open = |&rate: &f64| Load::Open(rate, self.arrivals.unwrap_or(Arrivals::Fixed));
        let mut loads: Vec<Load> =
            or_default(&self.rate, &[]).iter().map(open).chain(self.saturate.then_some(Load::Saturated)).collect();
        if let Some(rate) = self.rate.iter().find(|&rate| rate * self.seconds.as_secs_f64() < self.repeats.get().into())
        {
            return Err(error!(
                Options,
                "at {rate}/s a repeat would have no batch: raise --seconds to at least {}",
                (f64::from(self.repeats.get()) / rate).ceil()
            ));
        }
        loads.extend((loads.is_empty() && !self.has_other_measurement()).then_some(Load::Closed));
        let shapes = self.shapes(workloads, false)?;
        let mut scenarios: Vec<_> =
            loads.iter().flat_map(|&load| shapes.iter().map(move |&shape| Scenario { load, ..shape })).collect();
        scenarios.extend(
            TOUR_RATES.iter().filter(|_| self.is_tour()).map(|rate| Scenario { load: open(rate), ..shapes[0] }),
        );
        Ok(scenarios)
    }

    pub fn placements(&self) -> Vec<Option<Memory>> {
        or_default(&self.memory, &[Auto(None)]).into_iter().map(|memory| memory.0).collect()
    }

    /// The contenders of a scenario. Left to itself, the floor runs only beside the smallest batches.
    pub fn entries(&self, backend: Backend, is_smallest: bool) -> Result<Vec<Entry>> {
        use Contender::*;

        let is_optional = self.mode.is_empty();
        let placements = self.placements();
        let mut entries = Vec::new();
        for contender in or_default(&self.mode, &[Persistent, PerBatch, Replay, Coalesced, CpuBackend, CpuLoop, Floor])
        {
            let can_use = |memory: &Option<Memory>| match contender {
                Replay | Coalesced | Floor if backend == Backend::Cpu => false,
                Persistent | Replay | Floor => *memory != Some(Memory::Copy),
                _ => true,
            };
            let usable: Vec<_> = match contender {
                // The modes are that back end's already.
                CpuBackend if backend == Backend::Cpu && is_optional => continue,
                CpuBackend | CpuLoop => vec![None],
                _ => placements.iter().copied().filter(can_use).collect(),
            };
            ensure!(
                is_optional || !usable.is_empty(),
                Options,
                "the mode {} needs {}the GPU back end: leave it out, or choose what it needs",
                contender.name(),
                if contender == Coalesced { "" } else { "mapped memory on " }
            );
            let is_optional = is_optional && contender != PerBatch;
            entries.extend(
                usable
                    .into_iter()
                    .map(|memory| Entry { contender, memory, is_optional })
                    .filter(|_| contender != Floor || is_smallest || !is_optional),
            );
            if contender == PerBatch && self.mode.is_empty() && self.memory.is_empty() && backend == Backend::Gpu {
                entries.push(Entry { contender, memory: Some(Memory::Copy), is_optional: true });
            }
        }
        Ok(entries)
    }
}
