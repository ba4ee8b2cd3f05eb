//! The device's failures that a run has outlived.

use serde_json::{Value, json};

use crate::{Backend, Recovered};

pub fn warning(Recovered { cause, backend, replayed, .. }: &Recovered) -> String {
    let step = if *backend == Backend::Cpu { "moved to the cpu back end" } else { "opened the device again" };
    format!("the run {step} and replayed {replayed} records, so none was lost. The fault: {cause}")
}

pub fn stats(recoveries: &[Recovered]) -> Value {
    let entry = |Recovered { cause, backend, replayed, .. }: &Recovered| json!({ "cause": cause.to_string(), "backend": backend.name(), "replayed": replayed });
    recoveries.iter().map(entry).collect()
}

/// What follows the device in the summary.
pub fn summary(recoveries: &[Recovered]) -> String {
    match recoveries.last() {
        None => String::new(),
        Some(last) if last.backend == Backend::Cpu => ", then, after a fault, on the cpu back end".into(),
        Some(_) => format!("; faults outlived: {}", recoveries.len()),
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use crate::backend::gpu::device::injection::{Fault, Injection};
    use crate::cli::Command;
    use crate::cli::run::{Inputs, Parsed, SignalJob, driver};

    #[test]
    #[ignore = "needs an adapter"]
    fn a_run_outlives_a_fault_if_it_was_asked_to_and_counts_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name).display().to_string();
        std::fs::write(path("p.toml"), "[[stage]]\nop = 'scan'").unwrap();
        std::fs::write(path("in.u32"), bytemuck::cast_slice(&[1u32; 100])).unwrap();
        for (policy, backend) in [("fail", None), ("reopen", Some("gpu")), ("cpu", Some("cpu"))] {
            let files = [
                path("p.toml"),
                "-i".into(),
                path("in.u32"),
                "-o".into(),
                path("out.u32"),
                "--stats".into(),
                path("s"),
            ];
            let options = format!("ringmill run --backend gpu --batch 10 --checkpoint-every 0 --on-fault {policy}");
            let words = options.split(' ').map(String::from);
            let command = Command::parse_from(words.chain(files).chain(["--checkpoint".into(), path(policy)]));
            let (Command::Run(args), injection) = (command, Injection::new(Fault::Canary(5))) else { unreachable!() };
            injection.arm(1);
            let (mut args, Parsed::Signal(file), _) = args.read_pipeline().unwrap() else { unreachable!() };
            args.injection = Some(injection.clone());
            let inputs = Inputs::new(&args).unwrap();
            let outcome = driver::run(&args, &inputs, SignalJob::new(&args, &inputs, file, &[]).unwrap(), &[]);

            assert_eq!((outcome.is_ok(), injection.fired()), (backend.is_some(), 1), "{policy}: {outcome:?}");
            let sums: Vec<u32> = bytemuck::pod_collect_to_vec(&std::fs::read(path("out.u32")).unwrap());
            assert!(
                sums.len() >= if backend.is_some() { 100 } else { 40 }
                    && sums.iter().copied().eq(1..=sums.len() as u32)
            );
            let stats: serde_json::Value = serde_json::from_slice(&std::fs::read(path("s")).unwrap()).unwrap();
            assert_eq!(stats["backend"], "gpu");
            assert_eq!(stats["recoveries"][0]["backend"].as_str(), backend, "{stats}");
        }
    }
}
