//! Chooses where a stream runs, and says why. Nothing here opens a device.

use std::path::PathBuf;

use crate::backend::gpu::device::adapter::Description;
use crate::backend::gpu::device::installation::{INSTALL_A_DRIVER, Installation, nvidia};
use crate::backend::gpu::device::presence;
use crate::error::error;
use crate::pipeline::Chain;
use crate::{Error, Result};

/// What the options and the pipeline ask of the back end.
#[derive(Clone, Debug)]
pub enum Demand {
    NamedCpu,
    /// The best adapter, and no other.
    NamedGpu,
    /// The best of the adapters that have the name that the user gave.
    NamedAdapter,
    /// The best adapter, and the CPU back end only where there is none.
    Kernel,
    /// Any adapter, because the CPU back end lacks this setting.
    Setting(String),
    /// Any adapter, because this stage has no twin and this build cannot compile its WGSL.
    Stage(String),
    /// Any real GPU, and else the CPU back end.
    Fastest,
}

impl Demand {
    /// What a pipeline asks for, if the CPU back end cannot run it.
    pub fn of_stages(chain: &Chain) -> Option<Self> {
        let stage = chain.stages.iter().find(|stage| stage.plan.twin.is_none() && !cfg!(feature = "jit"))?;
        Some(Self::Stage(format!("stage {} ({})", stage.number + 1, stage.name)))
    }
}

pub struct Machine {
    /// The best first, so software adapters come last.
    pub adapters: Vec<Description>,
    /// A file by which the system shows a GPU, whether or not a driver makes an adapter of it.
    pub gpu_file: Option<PathBuf>,
    /// What an NVIDIA card lacks, if there is one and no adapter is a real GPU.
    pub diagnosis: Option<String>,
}

impl Machine {
    /// This machine, on which a demand has found these adapters.
    pub fn here(demand: &Demand, adapters: Vec<Description>) -> Self {
        let lacks_gpu = real_gpus(&adapters) == 0 && !matches!(demand, Demand::NamedCpu | Demand::NamedAdapter);
        let diagnosis = lacks_gpu.then(|| nvidia::diagnose(&Installation::here(), !adapters.is_empty())).flatten();
        Self { adapters, gpu_file: presence::gpu_file(), diagnosis }
    }
}

#[derive(Debug)]
pub struct Selection<T> {
    pub started: T,
    /// A clause to follow "because".
    pub reason: String,
    /// Why the stream does not run somewhere better.
    pub notes: Vec<String>,
}

/// Calls `start` with the index of each adapter that is worth trying, or `None` for the CPU back end, until it succeeds.
///
/// Most of a device's limits show only as a kernel is fitted to it, so a refusal is how a device is found to lack
/// something. A mistake that has nothing to do with the device comes back from wherever is tried next.
pub fn select<T>(
    demand: &Demand,
    machine: &Machine,
    mut start: impl FnMut(Option<usize>) -> Result<T>,
) -> Result<Selection<T>> {
    let mut notes = Vec::from_iter(missing_driver(demand, machine));
    let mut first_refusal: Option<Error> = None;
    for (index, adapter) in candidates(demand, &machine.adapters).iter().enumerate() {
        match start(Some(index)) {
            Ok(started) => return Ok(Selection { started, reason: reason(demand, machine, Some(adapter)), notes }),
            Err(refusal) => {
                notes.push(format!("{} was passed over: {refusal}", adapter.name));
                first_refusal.get_or_insert(refusal);
            }
        }
    }
    let remedy = machine.diagnosis.as_deref().unwrap_or(INSTALL_A_DRIVER);
    match (demand, first_refusal) {
        (Demand::Fastest | Demand::NamedCpu, _) => {}
        (_, Some(refusal)) => return Err(refusal),
        (Demand::Kernel, None) => {
            notes = vec![format!("running on the CPU back end, because there is no GPU adapter: {remedy}")];
        }
        // The CPU back end's refusal points at the stage.
        (Demand::Stage(_), None) => {}
        (Demand::NamedGpu | Demand::NamedAdapter | Demand::Setting(_), None) => {
            return Err(error!(Unsupported, "these options need a GPU adapter, and there is none: {remedy}"));
        }
    }
    let started = start(None).map_err(|refusal| match (demand, &machine.diagnosis) {
        (Demand::Stage(_), Some(diagnosis)) => refusal.followed_by(diagnosis),
        _ => refusal,
    })?;
    Ok(Selection { started, reason: reason(demand, machine, None), notes })
}

fn real_gpus(adapters: &[Description]) -> usize {
    adapters.iter().take_while(|adapter| !adapter.is_software).count()
}

fn candidates<'a>(demand: &Demand, adapters: &'a [Description]) -> &'a [Description] {
    let count = match demand {
        Demand::NamedCpu => 0,
        Demand::NamedGpu | Demand::NamedAdapter | Demand::Kernel => adapters.len().min(1),
        Demand::Setting(_) | Demand::Stage(_) => adapters.len(),
        Demand::Fastest => real_gpus(adapters),
    };
    &adapters[..count]
}

fn missing_driver(demand: &Demand, machine: &Machine) -> Option<String> {
    if let Some(diagnosis) = &machine.diagnosis {
        return Some(diagnosis.clone());
    }
    let is_automatic = matches!(demand, Demand::Setting(_) | Demand::Stage(_) | Demand::Fastest);
    let file = machine.gpu_file.as_ref().filter(|_| is_automatic && real_gpus(&machine.adapters) == 0)?;
    Some(format!(
        "{} shows a GPU, but Vulkan finds none: install its Vulkan driver and a loader, or name the back end",
        file.display()
    ))
}

/// `chosen` is `None` for the CPU back end.
fn reason(demand: &Demand, machine: &Machine, chosen: Option<&Description>) -> String {
    let no_gpu = if real_gpus(&machine.adapters) == 0 { "no GPU was found" } else { "no GPU can run the pipeline" };
    match demand {
        Demand::NamedCpu => "the options name the CPU back end".into(),
        Demand::NamedGpu => "the options ask for the GPU back end, and this is the best adapter".into(),
        Demand::NamedAdapter => "the options name this adapter".into(),
        Demand::Kernel if chosen.is_none() => "there is no adapter".into(),
        Demand::Kernel => "the kernel is to be shown, and this is the best adapter".into(),
        _ if chosen.is_some_and(|adapter| !adapter.is_software) => {
            "this is the best GPU that can run the pipeline".into()
        }
        Demand::Setting(setting) => format!("{no_gpu}, and {setting} needs an adapter"),
        Demand::Stage(stage) => {
            format!("{no_gpu}, and {stage} has no Rust twin, which the CPU back end needs without the feature `jit`")
        }
        Demand::Fastest => format!("{no_gpu}, and the CPU back end is faster than a software adapter"),
    }
}
