//! A run to talk to, signal and watch while it goes on.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::Workdir;

const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Its standard output is not read unless a test does so.
pub struct Live {
    pub child: Child,
    errors: Arc<Mutex<String>>,
    listener: Option<JoinHandle<()>>,
}

impl Live {
    pub fn start(workdir: &Workdir, arguments: &str) -> Self {
        Self::of(workdir.command(arguments))
    }

    pub fn of(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let errors = Arc::<Mutex<String>>::default();
        let lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let heard = errors.clone();
        let listener =
            std::thread::spawn(move || lines.for_each(|line| *heard.lock().unwrap() += &(line.unwrap() + "\n")));
        Self { child, errors, listener: Some(listener) }
    }

    pub fn errors(&self) -> String {
        self.errors.lock().unwrap().clone()
    }

    /// Waits for these words on standard error, and returns the rest of their line.
    #[track_caller]
    pub fn says(&self, words: &str) -> String {
        eventually(words, || {
            let has_ended = self.listener.as_ref().is_none_or(JoinHandle::is_finished);
            let errors = self.errors();
            assert!(!has_ended || errors.contains(words), "expected {words:?} in:\n{errors}");
            Some(errors.split_once(words)?.1.lines().next()?.into())
        })
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().unwrap().write_all(bytes.as_ref()).unwrap();
    }

    pub fn output(&mut self) -> ChildStdout {
        self.child.stdout.take().unwrap()
    }

    /// All its standard output, once it has ended.
    pub fn collect(&mut self) -> JoinHandle<Vec<u8>> {
        let mut output = self.output();
        let mut bytes = Vec::new();
        std::thread::spawn(move || output.read_to_end(&mut bytes).map(|_| bytes).unwrap())
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]).status().unwrap().success()
        );
    }

    /// What Linux says of the process, from its state on.
    #[cfg(target_os = "linux")]
    pub fn status(&self) -> Vec<String> {
        let line = std::fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap();
        line.rsplit_once(") ").unwrap().1.split(' ').map(String::from).collect()
    }

    #[cfg(target_os = "linux")]
    pub fn stop(&self) {
        self.signal("STOP");
        eventually("the stop", || (self.status()[0] == "T").then_some(()));
    }

    /// Waits for its end, with its standard input still open.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        let status = eventually("the run's end", || self.child.try_wait().unwrap());
        self.listener.take().into_iter().for_each(|listener| listener.join().unwrap());
        status
    }

    #[track_caller]
    pub fn ends(&mut self, status: i32, phrases: &[&str]) {
        let code = self.wait().code();
        let errors = self.errors();
        assert!(code == Some(status) && phrases.iter().all(|phrase| errors.contains(phrase)), "{code:?}:\n{errors}");
    }

    /// The page that `--metrics` serves at this path.
    pub fn scrape(&self, path: &str) -> String {
        let address = self.says("metrics at http://").replace("/metrics", "");
        let mut stream = std::net::TcpStream::connect(address).unwrap();
        let mut page = String::new();
        write!(stream, "GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        stream.read_to_string(&mut page).unwrap();
        page
    }

    /// Waits until `--metrics` shows this value.
    #[track_caller]
    pub fn counts(&self, series: &str, value: usize) {
        let line = format!("\n{series} {value}\n");
        eventually(&line, || self.scrape("/metrics").contains(&line).then_some(()));
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
