//! A filter and windows read from NATS JetStream, beside consumers that only count the same messages.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use async_nats::jetstream::consumer::{AckPolicy, pull, push};
use async_nats::jetstream::{self, stream};
use async_nats::{Client, Subject};
use futures_util::StreamExt;

use crate::rig::{Row, Target, Wanted, race, ringmill, time};

const NAME: &str = "A filter and windows from a broker, whole command, against a consumer that only counts";
const MESSAGES: usize = 1_000_000;
const BATCH: usize = 16 << 10;
const SUBJECT: &str = "readings";
const PIPELINE: &str = r#"
[input]
fields = { ts = "timestamp[ms]", sensor = "string", value = "i32" }
time = "ts"

[[stage]]
op = "filter"
where = "value > 100"

[[stage]]
op = "window"
size = "10s"
by = ["sensor"]
select = ["count(*) AS readings", "max(value) AS peak"]
"#;

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Returns its address too.
fn start_server(folder: &Path) -> Option<(Server, String)> {
    let mut command = Command::new(std::env::var_os("RINGMILL_NATS_SERVER").unwrap_or("nats-server".into()));
    command.args("-js -sd . -a 127.0.0.1 -p -1 --ports_file_dir . -l log".split(' ')).current_dir(folder);
    let server = Server(command.stdin(Stdio::null()).spawn().ok()?);
    let address = || {
        let mut paths = std::fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
        let ports = std::fs::read(paths.find(|path| path.extension().is_some_and(|end| end == "ports"))?).ok()?;
        Some(serde_json::from_slice::<serde_json::Value>(&ports).ok()?["nats"][0].as_str()?.to_owned())
    };
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(30) {
        if let Some(address) = address() {
            return Some((server, address));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    None
}

/// One row of JSON in each message, as most producers send them.
async fn publish(client: &Client, rows: &[String]) -> stream::Stream {
    let config = stream::Config { name: SUBJECT.into(), subjects: vec![SUBJECT.into()], ..Default::default() };
    let stream = jetstream::new(client.clone()).create_stream(config).await.unwrap();
    for rows in rows.chunks(1000) {
        let (last, others) = rows.split_last().unwrap();
        for row in others {
            client.publish(SUBJECT, row.clone().into()).await.unwrap();
        }
        client.request(SUBJECT, last.clone().into()).await.unwrap();
    }
    assert_eq!(stream.get_info().await.unwrap().state.messages, rows.len() as u64);
    stream
}

fn pull_config() -> pull::Config {
    pull::Config { ack_policy: AckPolicy::None, memory_storage: true, ..Default::default() }
}

async fn count_pulled(stream: &stream::Stream) -> usize {
    let consumer = stream.create_consumer(pull_config()).await.unwrap();
    let messages = consumer.stream().max_messages_per_batch(2 * BATCH).messages().await.unwrap();
    messages.take(MESSAGES).map(Result::unwrap).count().await
}

async fn count_pushed(client: &Client, stream: &stream::Stream) -> usize {
    let config = push::OrderedConfig { deliver_subject: client.new_inbox(), ..Default::default() };
    let messages = stream.create_consumer(config).await.unwrap().messages().await.unwrap();
    messages.take(MESSAGES).map(Result::unwrap).count().await
}

/// It leaves out the client's JetStream layer, and never looks at a message.
async fn count_bare(client: &Client, stream: &stream::Stream) -> usize {
    let consumer = stream.create_consumer(pull_config()).await.unwrap();
    let next = Subject::from(format!("$JS.API.CONSUMER.MSG.NEXT.{SUBJECT}.{}", consumer.cached_info().name));
    let inbox = Subject::from(client.new_inbox());
    let mut messages = client.subscribe(inbox.clone()).await.unwrap();
    let mut asked = 0;
    let mut count = 0;
    while count < MESSAGES {
        while asked <= count + BATCH {
            client.publish_with_reply(next.clone(), inbox.clone(), BATCH.to_string().into()).await.unwrap();
            asked += BATCH;
        }
        count += usize::from(messages.next().await.unwrap().status.is_none());
    }
    count
}

pub fn rows(wanted: &Wanted) -> Vec<Row> {
    if !wanted.any(&[NAME]) {
        return Vec::new();
    }
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path();
    let Some((_server, address)) = start_server(folder) else {
        wanted.cannot_run("The rows with a broker", "nats-server is not here, or does not start");
        return Vec::new();
    };
    let mut rng = fastrand::Rng::with_seed(1);
    let row = |index: usize| {
        let ts = 1_700_000_000_000 + index as u64;
        format!("{{\"ts\":{ts},\"sensor\":\"s{}\",\"value\":{}}}", rng.u8(..100), rng.u16(..1000))
    };
    let rows: Vec<_> = (0..MESSAGES).map(row).collect();
    std::fs::write(folder.join("rows.jsonl"), rows.join("\n")).unwrap();
    std::fs::write(folder.join("p.toml"), PIPELINE).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let client = runtime.block_on(async_nats::connect(&address)).unwrap();
    let stream = runtime.block_on(publish(&client, &rows));

    let results = |input: &str| {
        let mut command = ringmill();
        command.current_dir(folder).args("run p.toml --backend cpu -i".split(' ')).args(input.split(' '));
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    let expected = results("rows.jsonl");
    let mut ours =
        || time(|| assert!(results(&format!("{address}/{SUBJECT} --once")) == expected, "the results differ"));
    let times = race(
        5,
        &mut [
            ("ringmill run", &mut ours),
            ("pull consumer", &mut || time(|| assert_eq!(runtime.block_on(count_pulled(&stream)), MESSAGES))),
            ("push consumer", &mut || time(|| assert_eq!(runtime.block_on(count_pushed(&client, &stream)), MESSAGES))),
            ("bare requests", &mut || time(|| assert_eq!(runtime.block_on(count_bare(&client, &stream)), MESSAGES))),
        ],
    );
    vec![Row::new(NAME, Target::AtLeast(0.8), &times[0], &times[1..])]
}
