//! Tables through the command: their files, their pipelines, `init` and `check`.

mod binary;
mod captures;
mod columnar;
mod formulas;
mod headers;
mod init;
mod json_keys;
#[cfg(target_os = "linux")]
mod limits;
mod messy;
mod nested;
mod pipelines;
mod pipes;
mod quotes;
mod text;
mod times;
mod zones;

use std::io::Write;

use super::Workdir;

const RUN: &str = "run --backend cpu p.toml";

/// A workdir whose pipeline only reads these fields, with any further keys of `[input]` after them.
fn reading(fields: &str, keys: &str) -> Workdir {
    let workdir = Workdir::new();
    workdir.write("p.toml", format!("[input]\nfields = {{ {fields} }}\n{keys}"));
    workdir
}

impl Workdir {
    /// What the pipeline makes of a file, as CSV without its header.
    #[track_caller]
    fn rows(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let csv = self.write(name, contents).succeeds(&format!("{RUN} -i {name}"));
        csv.split_once('\n').unwrap().1.into()
    }

    #[track_caller]
    fn refuses(&self, name: &str, contents: impl AsRef<[u8]>, phrases: &[&str]) {
        self.write(name, contents).fails(&format!("{RUN} -i {name}"), 1, phrases);
    }
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn plays_the_windows_demo(named: &str, backend: &str) {
    let shown = Workdir::new().succeeds(&format!("demo windows --backend {named}"));
    assert!(shown.contains(&format!("the {backend} back end")), "{shown}");
    let lines =
        |mode| shown.lines().filter(|line| line.trim_start().starts_with(mode) && line.contains("login")).count();
    assert_eq!((lines("persistent"), lines("per-batch")), (12, 12), "{shown}");
    assert!(
        shown.contains("across 3 switches") && shown.contains("windows match") && !shown.contains('\x1b'),
        "{shown}"
    );
}

#[test]
fn the_windows_demo_ends_by_itself_off_a_terminal() {
    plays_the_windows_demo("cpu", "cpu");
}

#[test]
#[ignore = "needs an adapter"]
fn the_windows_demo_runs_on_the_adapter() {
    plays_the_windows_demo("auto", "gpu");
}
