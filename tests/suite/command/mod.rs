//! The `ringmill` command, as a user runs it.

mod adsb;
mod append;
mod backends;
mod bench;
#[cfg(unix)]
mod brokers;
mod channels;
#[cfg(unix)]
mod checkpoints;
mod doctor;
mod formats;
mod graph_files;
#[cfg(unix)]
mod live;
#[cfg(unix)]
mod live_lookups;
#[cfg(unix)]
mod live_time;
#[cfg(unix)]
mod long_waits;
mod named_ends;
#[cfg(unix)]
mod network;
mod npy;
mod own_stages;
mod pasted;
mod probe;
#[cfg(unix)]
mod process;
mod radio;
#[cfg(unix)]
mod receivers;
#[cfg(unix)]
mod restarts;
mod run;
#[cfg(unix)]
mod saved_workloads;
mod senders;
mod several_files;
mod sigmf_output;
mod spectra;
mod statements;
mod tables;
mod wav;

use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use serde_json::Value;

/// A scratch folder to run the command in.
struct Workdir(tempfile::TempDir);

impl Workdir {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    fn read<T: bytemuck::Pod>(&self, name: &str) -> Vec<T> {
        bytemuck::pod_collect_to_vec(&std::fs::read(self.path(name)).unwrap())
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.text(name)).unwrap()
    }

    /// `RINGMILL` names the binary where the tests have been carried to another machine.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(std::env::var_os("RINGMILL").unwrap_or(env!("CARGO_BIN_EXE_ringmill").into()));
        command.args(arguments.split(' ')).current_dir(self.0.path()).stdin(Stdio::null());
        command.env("RINGMILL_PROFILES", self.path("profiles"));
        command
    }

    /// Returns standard output.
    #[track_caller]
    fn succeeds(&self, arguments: &str) -> String {
        expect(self.command(arguments).output().unwrap(), 0, &[])
    }

    #[track_caller]
    fn fails(&self, arguments: &str, status: i32, phrases: &[&str]) {
        expect(self.command(arguments).output().unwrap(), status, phrases);
    }
}

#[track_caller]
fn expect(output: Output, status: i32, phrases: &[&str]) -> String {
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{errors}");
    assert!(phrases.iter().all(|phrase| errors.contains(phrase)), "expected {phrases:?} in:\n{errors}");
    String::from_utf8_lossy(&output.stdout).into()
}

fn without_adapters(mut command: Command) -> Output {
    command.env("VK_ICD_FILENAMES", "/nowhere.json").env("VK_DRIVER_FILES", "/nowhere.json").output().unwrap()
}

/// A phrase of the advice that a command gives `without_adapters`.
#[cfg(target_os = "linux")]
fn remedy() -> &'static str {
    let is_nvidias =
        |card: std::fs::DirEntry| std::fs::read(card.path().join("vendor")).is_ok_and(|id| id == b"0x10de\n");
    let has_card = std::fs::read_dir("/sys/bus/pci/devices").into_iter().flatten().flatten().any(is_nvidias);
    let has_driver =
        ["/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1"].iter().any(|file| PathBuf::from(file).exists());
    if has_card || has_driver { "NVIDIA GPU" } else { "mesa-vulkan-drivers" }
}

#[test]
#[cfg(target_os = "linux")]
fn with_no_adapter_the_cpu_takes_over_and_says_so() {
    let workdir = Workdir::new();
    let shown = expect(without_adapters(workdir.command("demo")), 0, &["CPU back end", remedy()]);
    assert!(shown.contains("cpu back end") && shown.contains("across 5 switches, match"), "{shown}");
    expect(without_adapters(workdir.command("demo --backend gpu")), 1, &[remedy()]);
    expect(without_adapters(workdir.command("doctor --json d.json")), 0, &[]);
    assert_eq!(workdir.json("d.json")["adapters"].as_array().unwrap().len(), 0);
    expect(without_adapters(workdir.command("doctor --backend gpu")), 1, &[]);
}

#[test]
#[ignore = "needs an adapter"]
fn the_demo_and_the_doctor_work_on_the_adapter() {
    let workdir = Workdir::new();
    let shown = workdir.succeeds("demo");
    assert!(shown.contains("the gpu back end") && shown.contains("across 5 switches, match"), "{shown}");
    workdir.succeeds("doctor --backend gpu --json d.json");
    let adapter = &workdir.json("d.json")["adapters"][0];
    assert_eq!((&adapter["persistent"], adapter["self_test"].as_array().unwrap().len()), (&Value::Bool(true), 3));
}
