//! A peer in Python, kept running so that its turns can alternate with ours. peer.py is the other end.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

pub struct Python {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Python {
    /// Starts a script of this folder, from the repository's root, with this many threads for its libraries.
    pub fn start(script: &str, threads: usize) -> Self {
        let mut command = Command::new(std::env::var_os("RINGMILL_PYTHON").unwrap_or("python3".into()));
        command.arg(format!("benches/compare/{script}"));
        command.envs(
            ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"].map(|name| (name, threads.to_string())),
        );
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("Python does not start");
        Self { answers: BufReader::new(process.stdout.take().unwrap()), process }
    }

    pub fn call(&mut self, function: &str, arguments: Value) -> Value {
        let mut answer = String::new();
        writeln!(self.process.stdin.as_ref().unwrap(), "{}", json!([function, arguments])).unwrap();
        self.answers.read_line(&mut answer).unwrap();
        serde_json::from_str(&answer).expect("the peer failed: see above, and run this through scripts/compare")
    }

    /// Calls a function that times itself, in seconds.
    pub fn time(&mut self, function: &str, arguments: Value) -> Duration {
        Duration::from_secs_f64(self.call(function, arguments).as_f64().unwrap())
    }
}

impl Drop for Python {
    fn drop(&mut self) {
        drop(self.process.kill());
        drop(self.process.wait());
    }
}
