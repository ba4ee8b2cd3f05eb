//! `ringmill doctor`: what each adapter can do, and what to do about what it cannot.

mod adapter;
mod system;
mod text;
mod vulkan;

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use super::args::Auto;
use super::{check_report_path, show, tell, write_json};
use crate::backend::gpu::device;
use crate::backend::gpu::device::installation::{INSTALL_A_DRIVER, Installation, nvidia};
use crate::error::ensure;
use crate::operator::vector::{self, InstructionSet};
use crate::{Backend, Memory, Result, limits};
use adapter::AdapterReport;
use system::SystemReport;

const LONG_TEST: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// Write the findings to this file, as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Examine only the adapter whose name contains this
    #[arg(long, value_name = "NAME")]
    adapter: Option<String>,
    /// Run the self-test for five seconds on each placement
    #[arg(long)]
    long: bool,
    /// With gpu, exit with status 1 unless some adapter works; with cpu, examine none
    #[arg(long, default_value = "auto")]
    backend: Auto<Backend>,
    /// Test only this placement
    #[arg(long, default_value = "auto")]
    memory: Auto<Memory>,
    /// Exit with status 1 unless there is an adapter, and every self-test on every adapter passes
    #[arg(long)]
    strict: bool,
}

#[derive(Serialize)]
struct Findings {
    format: u32,
    version: &'static str,
    /// What the CPU back end's built-in operators run on; `off` for their plain definitions.
    instruction_set: &'static str,
    system: SystemReport,
    adapters: Vec<AdapterReport>,
    advice: Vec<String>,
}

pub fn main(args: &Args) -> Result<()> {
    args.json.as_deref().map(check_report_path).transpose()?;
    let say = |line: String| {
        if args.json.as_ref().is_some_and(|path| path.as_os_str() == "-") { tell(line) } else { show(line) }
    };
    let adapters = match &args.adapter {
        _ if args.backend.0 == Some(Backend::Cpu) => Vec::new(),
        Some(name) => device::adapter::find(Some(name))?.into_iter().collect(),
        None => device::adapter::list(),
    };
    let instruction_set = vector::chosen()?.map_or("off", InstructionSet::name);
    say(format!("CPU back end\n  cores       {}\n  vectors     {instruction_set}", limits::cores()));
    let installation = Installation::here();
    let mut findings = Findings {
        format: 1,
        version: env!("CARGO_PKG_VERSION"),
        instruction_set,
        system: SystemReport::new(&installation),
        adapters: Vec::new(),
        advice: Vec::new(),
    };
    let placements = args.memory.0.map_or(vec![Memory::Host, Memory::Mixed, Memory::Device], |memory| vec![memory]);
    for adapter in &adapters {
        let examined = AdapterReport::new(adapter, &placements, if args.long { LONG_TEST } else { Duration::ZERO });
        say(examined.to_text());
        findings.adapters.push(examined);
    }
    let works = findings.adapters.iter().any(|examined| examined.error.is_none());
    findings.advice.extend(advise(args, &installation, works));
    findings.advice.iter().cloned().for_each(say);
    args.json.as_ref().map(|path| write_json(path, &findings)).transpose()?;
    let needs_adapter = args.strict || args.backend.0 == Some(Backend::Gpu);
    ensure!(works || !needs_adapter, Unsupported, "no adapter works");
    let failures: Vec<_> = findings.adapters.iter().flat_map(AdapterReport::failures).collect();
    ensure!(failures.is_empty() || !args.strict, Device, "{}", failures.join("; "));
    Ok(())
}

/// What to do about the adapters that are not there, or do not work.
fn advise(args: &Args, installation: &Installation, works: bool) -> Option<String> {
    if args.backend.0 == Some(Backend::Cpu) {
        return Some("The CPU back end needs nothing, and runs your own WGSL too.".into());
    }
    let adapters = device::adapter::list();
    let lists_nvidia = adapters.iter().any(|adapter| adapter.get_info().vendor == nvidia::VENDOR);
    let diagnosis = if lists_nvidia { None } else { nvidia::diagnose(installation, !adapters.is_empty()) };
    let diagnosis = diagnosis.map(|diagnosis| format!("{}.", system::without_home(installation, &diagnosis)));
    if works {
        return diagnosis;
    }
    let remedy = diagnosis.unwrap_or_else(|| format!("To get one, {INSTALL_A_DRIVER}."));
    Some(format!("No adapter works, so only the CPU back end is left, and it cannot run your own WGSL. {remedy}"))
}
