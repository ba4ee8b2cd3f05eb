//! A `nats-server` of a test's own, on loopback, and a client for it.

use std::net::{Ipv4Addr, SocketAddr};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use async_nats::jetstream::{self, consumer::pull};
use async_nats::{Client, ConnectOptions};
use futures_util::StreamExt;
use serde_json::{Value, json};
use socket2::{Domain, Socket, Type};
use tokio::runtime::Runtime;

use super::super::Workdir;
use super::super::live::eventually;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Server {
    pub port: u16,
    folder: Workdir,
    process: Option<Child>,
    options: Box<dyn Fn() -> ConnectOptions>,
    client: Option<Client>,
    runtime: Runtime,
    /// Keeps the system from giving the port away while the server is down. Only Linux lets the two share it.
    _reservation: Option<Socket>,
}

impl Server {
    /// It has the streams IN and OUT, for the subjects `in` and `out`.
    pub fn start() -> Self {
        Self::with("", ConnectOptions::new)
    }

    pub fn with(configuration: &str, options: impl Fn() -> ConnectOptions + 'static) -> Self {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into()).unwrap();
        socket.set_reuse_address(true).unwrap();
        let port = socket.local_addr().unwrap().as_socket().unwrap().port();
        let folder = Workdir::new();
        folder.write(
            "nats.conf",
            format!("listen: 127.0.0.1:{port}\njetstream {{ store_dir: 'data' }}\n{configuration}"),
        );
        let mut server = Self {
            port,
            folder,
            process: None,
            options: Box::new(options),
            client: None,
            runtime: tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap(),
            _reservation: cfg!(target_os = "linux").then_some(socket),
        };
        server.revive();
        server.add_stream("in", json!({}));
        server.add_stream("out", json!({"duplicate_window": Duration::from_secs(3600).as_nanos() as u64}));
        server
    }

    pub fn url(&self, subject: &str) -> String {
        format!("nats://127.0.0.1:{}/{subject}", self.port)
    }

    pub fn kill(&mut self) {
        self.client = None;
        let mut process = self.process.take().unwrap();
        process.kill().and_then(|()| process.wait()).unwrap();
    }

    pub fn revive(&mut self) {
        let mut command = Command::new(std::env::var_os("RINGMILL_NATS_SERVER").unwrap_or("nats-server".into()));
        command.args(["-c", "nats.conf", "-l", "log"]).current_dir(self.folder.path(".")).stdin(Stdio::null());
        let process = self.process.insert(command.spawn().expect("nats-server is needed: scripts/test installs it"));
        let address = format!("127.0.0.1:{}", self.port);
        self.client = Some(eventually("the broker", || {
            assert!(process.try_wait().unwrap().is_none(), "{}", self.folder.text("log"));
            self.runtime.block_on((self.options)().request_timeout(Some(PATIENCE)).connect(&address)).ok()
        }));
    }

    fn client(&self) -> Client {
        self.client.clone().unwrap()
    }

    #[track_caller]
    pub fn ask(&self, request: &str, body: Value) -> Value {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let answer = self.runtime.block_on(self.client().request(format!("$JS.API.{request}"), body.into())).unwrap();
        let answer: Value = serde_json::from_slice(&answer.payload).unwrap();
        assert!(answer["error"].is_null(), "{answer}");
        answer
    }

    /// The stream's name is its subject in capitals, and `config` has any further settings.
    pub fn add_stream(&self, subject: &str, mut config: Value) {
        let name = subject.to_uppercase();
        config["name"] = json!(name);
        config.as_object_mut().unwrap().entry("subjects").or_insert(json!([subject]));
        self.ask(&format!("STREAM.CREATE.{name}"), config);
    }

    /// Returns once all are stored.
    pub fn publish(&self, subject: &str, messages: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        let client = self.client();
        let mut messages = messages.into_iter().map(|message| message.as_ref().to_vec()).enumerate().peekable();
        self.runtime.block_on(async {
            while let Some((index, message)) = messages.next() {
                // They are stored in order, so one acknowledgement stands for all before it.
                if index % 1000 == 999 || messages.peek().is_none() {
                    let answer = client.request(subject.to_owned(), message.into()).await.unwrap();
                    assert!(serde_json::from_slice::<Value>(&answer.payload).unwrap()["error"].is_null());
                } else {
                    client.publish(subject.to_owned(), message.into()).await.unwrap();
                }
            }
        });
    }

    pub fn count(&self, subject: &str) -> usize {
        let about = self.ask(&format!("STREAM.INFO.{}", subject.to_uppercase()), Value::Null);
        about["state"]["messages"].as_u64().unwrap() as usize
    }

    #[track_caller]
    pub fn gets(&self, subject: &str, messages: usize) {
        eventually("results", || (self.count(subject) >= messages).then_some(()));
    }

    /// What a subscriber is given.
    pub fn read(&self, subject: &str) -> Vec<Vec<u8>> {
        let count = self.count(subject);
        let read = async {
            let mut context = jetstream::new(self.client());
            context.set_timeout(PATIENCE);
            let stream = context.get_stream(subject.to_uppercase()).await.unwrap();
            let config = pull::Config { ack_policy: jetstream::consumer::AckPolicy::None, ..pull::Config::default() };
            let messages = stream.create_consumer(config).await.unwrap().messages().await.unwrap();
            messages.take(count).map(|message| message.unwrap().payload.to_vec()).collect().await
        };
        self.runtime.block_on(async { tokio::time::timeout(PATIENCE, read).await }).unwrap()
    }

    pub fn texts(&self, subject: &str) -> Vec<String> {
        self.read(subject).into_iter().map(|bytes| String::from_utf8(bytes).unwrap()).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.process.is_some() {
            self.kill();
        }
    }
}
