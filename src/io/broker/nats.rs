//! NATS JetStream.
//!
//! Each connection has a runtime of its own, which runs only during a call. The client is kept from reconnecting,
//! since it would then send what it had queued, ahead of what the old connection lost.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use async_nats::header::NATS_MESSAGE_ID;
use async_nats::jetstream::context::{PublishError, PublishErrorKind};
use async_nats::jetstream::{self, Context};
use async_nats::{Client, ConnectErrorKind, ConnectOptions, Event, HeaderMap, Subject, Subscriber};
use futures_util::future::{Either, select};
use futures_util::{FutureExt, StreamExt};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::sync::watch;

use super::Fault::{self, Lasting, Passing};
use super::{Block, Broker, Consumer, Message, Place, Producer};
use crate::Result;
use crate::error::{ensure, error};
use crate::io::interrupt::Patience;
use crate::io::limits::brokers::{ANSWER_TIMEOUT, PULL_BYTES, PULL_MESSAGES, SEARCHED_MESSAGES};
use crate::io::limits::live_input::INTERRUPT_POLL;

/// The broker answers a request for messages after this long at the latest, which shows that it is alive.
const PULL_EXPIRY: Duration = Duration::from_secs(1);
/// The broker deletes a run's consumer when it has not been asked for messages for this long.
const CONSUMER_EXPIRY: Duration = Duration::from_secs(30);
/// The header with the longest id, which counts towards a message's size.
const HEADER_BYTES: usize = 80;
const CREDENTIALS: &str = "check the address's user and password, and NATS_USER, NATS_PASSWORD, NATS_TOKEN, NATS_CREDS \
                           and NATS_NKEY";

struct Nats {
    name: String,
    /// URLs with no secrets.
    servers: Vec<String>,
    subject: String,
    /// A user and a password, or a token.
    login: Option<(String, Option<String>)>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Undoes the escapes of a URL, and leaves any other `%` as it is.
fn unescape(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into()
}

/// The scheme, any login, and the rest.
fn split_url(url: &str) -> (String, Option<&str>, &str) {
    let (scheme, rest) = url.trim().split_once("://").unwrap_or(("nats", url.trim()));
    let (login, rest) = rest.rsplit_once('@').map_or((None, rest), |(login, rest)| (Some(login), rest));
    (scheme.to_ascii_lowercase(), login, rest)
}

/// `nats://[USER:PASSWORD@ or TOKEN@][HOST[:PORT][,HOST[:PORT]]…]/SUBJECT`, or the same with `tls://`.
pub fn parse(address: &str) -> Result<Arc<dyn Broker>> {
    let (scheme, mut login, rest) = split_url(address);
    let (hosts, subject) = rest.split_once('/').unwrap_or((rest, ""));
    let configured = variable("NATS_URL").filter(|_| hosts.is_empty());
    let mut servers = Vec::new();
    for url in configured.as_deref().unwrap_or(hosts).split(',') {
        let (own_scheme, own_login, host) = split_url(url);
        let scheme = if scheme == "tls" { &scheme } else { &own_scheme };
        let loopback = if host.is_empty() || host.starts_with(':') { "127.0.0.1" } else { "" };
        servers.push(format!("{scheme}://{loopback}{}", host.trim_end_matches('/')));
        login = login.or(own_login);
    }
    // With its `@` left out, a password would pass for a port, so this error does not quote the address.
    ensure!(
        servers.iter().all(|server| server.parse::<async_nats::ServerAddr>().is_ok()),
        Options,
        "the broker's address has no sound host and port: write nats://HOST:PORT/SUBJECT"
    );
    let name = format!("{}/{subject}", servers[0]);
    let subject = unescape(subject);
    if subject.split('.').any(|token| token.is_empty() || token.contains(|c: char| c.is_whitespace() || c.is_control()))
    {
        return Err(error!(
            Options,
            "{name} names no sound subject: end it with one, as in nats://HOST:PORT/events.in"
        ));
    }
    let login = login.map(|login| match login.split_once(':') {
        Some((user, password)) => (unescape(user), Some(unescape(password))),
        None => (unescape(login), None),
    });
    let login = login.or_else(|| Some((variable("NATS_USER")?, variable("NATS_PASSWORD"))));
    let login = login.or_else(|| Some((variable("NATS_TOKEN")?, None)));
    Ok(Arc::new(Nats { name, servers, subject, login }))
}

/// Whether every subject that matches the second also matches the first.
fn covers(filter: &str, subject: &str) -> bool {
    let mut tokens = subject.split('.');
    for wanted in filter.split('.') {
        match tokens.next() {
            Some(_) if wanted == ">" => return true,
            Some(token) if wanted == token || (wanted == "*" && token != ">") => {}
            _ => return false,
        }
    }
    tokens.next().is_none()
}

/// The contents of the file that a variable names. Users put the secret itself there, so no error quotes its value.
fn named_file(name: &str) -> Result<Option<(String, String)>, Fault> {
    let Some(path) = variable(name) else { return Ok(None) };
    let contents =
        std::fs::read(&path).map_err(|cause| Lasting(format!("{name} must name a file to read: {cause}")))?;
    Ok(Some((path, String::from_utf8_lossy(&contents).into())))
}

impl Nats {
    /// Files are read for each connection, so that credentials and certificates can be renewed.
    fn options(&self) -> Result<ConnectOptions, Fault> {
        let mut options = ConnectOptions::new().name("ringmill").connection_timeout(ANSWER_TIMEOUT);
        options = match self.login.clone() {
            Some((user, Some(password))) => options.user_and_password(user, password),
            Some((token, None)) => options.token(token),
            None => options,
        };
        if let Some((_, text)) = named_file("NATS_CREDS")? {
            let unsound = |_| Lasting("NATS_CREDS must name a file with a user's JWT and seed".into());
            options = options.credentials(&text).map_err(unsound)?;
        }
        if let Some((_, text)) = named_file("NATS_NKEY")? {
            let seed = text.split(|c: char| !c.is_ascii_alphanumeric()).find(|word| word.starts_with("SU"));
            options = options.nkey(seed.ok_or(Lasting("NATS_NKEY must name a file with a user's seed".into()))?.into());
        }
        if let Some((path, _)) = named_file("NATS_CA")? {
            options = options.add_root_certificates(path.into());
        }
        match (named_file("NATS_CERT")?, named_file("NATS_KEY")?) {
            (Some((certificate, _)), Some((key, _))) => {
                Ok(options.add_client_certificate(certificate.into(), key.into()))
            }
            (None, None) => Ok(options),
            _ => Err(Lasting("NATS_CERT and NATS_KEY go together: set both".into())),
        }
    }

    fn connect(&self) -> Result<Connection, Fault> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(passing)?;
        let (report, faults) = watch::channel(None);
        let was_connected = Arc::new(AtomicBool::new(false));
        let is_reconnecting = was_connected.clone();
        let options = self.options()?.request_timeout(Some(ANSWER_TIMEOUT));
        let options = options.reconnect_delay_callback(move |_| {
            if is_reconnecting.load(Relaxed) { Duration::MAX } else { Duration::ZERO }
        });
        let options = options.event_callback(move |event| {
            if let Some(fault) = fault_of(event).filter(|_| report.borrow().is_none()) {
                report.send_replace(Some(fault));
            }
            async {}
        });
        let connecting = async {
            let client = options.connect(&self.servers).await.map_err(|cause| match cause.kind() {
                ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                    Lasting(format!("the broker refuses the login: {CREDENTIALS}"))
                }
                _ => Passing(format!(
                    "{cause}. Check that the broker is running there, and for TLS check NATS_CA, NATS_CERT and NATS_KEY"
                )),
            })?;
            was_connected.store(true, Relaxed);
            Ok(client)
        };
        let client = runtime.block_on(unless(connecting, out_of_patience()))?;
        Ok(Connection { client, faults, runtime })
    }
}

fn passing(cause: impl std::fmt::Display) -> Fault {
    Passing(cause.to_string())
}

fn fault_of(event: Event) -> Option<Fault> {
    match event {
        Event::ServerError(cause) if cause.to_string().contains("Permissions Violation") => Some(Lasting(format!(
            "{cause}. Let the user publish to $JS.API.> and any output, and subscribe to _INBOX.>"
        ))),
        Event::Connected | Event::LameDuckMode | Event::Draining => None,
        other => Some(passing(other)),
    }
}

/// The work's outcome, unless the fault comes first.
async fn unless<T>(
    work: impl Future<Output = Result<T, Fault>>,
    fault: impl Future<Output = Fault>,
) -> Result<T, Fault> {
    match select(std::pin::pin!(work), std::pin::pin!(fault)).await {
        Either::Left((outcome, _)) => outcome,
        Either::Right((fault, _)) => Err(fault),
    }
}

async fn out_of_patience() -> Fault {
    let mut patience = Patience::default();
    while !patience.has_run_out() {
        tokio::time::sleep(INTERRUPT_POLL).await;
    }
    passing("interrupted")
}

struct Connection {
    client: Client,
    faults: watch::Receiver<Option<Fault>>,
    runtime: Runtime,
}

impl Connection {
    fn run<T>(&self, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let mut faults = self.faults.clone();
        let fault = async {
            let fault = faults.wait_for(Option::is_some).await.ok().and_then(|fault| fault.clone());
            fault.unwrap_or_else(|| passing("the connection has closed"))
        };
        self.runtime.block_on(unless(work, fault))
    }

    /// A request to JetStream.
    fn ask(&self, request: &str, body: &Value) -> Result<Value, Fault> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let answer = self.run(async {
            self.client.request(format!("$JS.API.{request}"), body.into()).await.map_err(|cause| {
                Passing(format!("JetStream does not answer ({cause}). Check that the broker was started with -js"))
            })
        })?;
        let answer: Value = serde_json::from_slice(&answer.payload).map_err(passing)?;
        answer["error"]["description"]
            .as_str()
            .map_or(Ok(()), |cause| Err(Passing(format!("JetStream says: {cause}"))))?;
        Ok(answer)
    }

    /// The name of the stream that stores a subject, and all that the broker says of it.
    fn stream_of(&self, subject: &str) -> Result<(String, Value), Fault> {
        let names = self.ask("STREAM.NAMES", &json!({ "subject": subject }))?;
        match names["streams"].as_array().map_or(&[][..], Vec::as_slice) {
            [Value::String(name)] => Ok((name.clone(), self.ask(&format!("STREAM.INFO.{name}"), &Value::Null)?)),
            [] => Err(Passing(format!(
                "no stream stores that subject. Make one, as with `nats stream add NAME --subjects '{subject}'`"
            ))),
            _ => Err(Lasting(format!("that subject spans the streams {}: name a narrower one", names["streams"]))),
        }
    }
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

impl Broker for Nats {
    fn name(&self) -> &str {
        &self.name
    }

    fn hears(&self, other: &str) -> bool {
        let subject = other.strip_prefix(&self.servers[0]).and_then(|rest| rest.strip_prefix('/'));
        subject.is_some_and(|subject| covers(&self.subject, &unescape(subject)))
    }

    fn consumer(&self, place: &mut Place, skips_backlog: bool) -> Result<Box<dyn Consumer>, Fault> {
        let connection = self.connect()?;
        let (stream, about) = connection.stream_of(&self.subject)?;
        if about["config"]["retention"] != "limits" {
            return Err(Lasting(format!(
                "the stream {stream} deletes messages once they are read, so no run could go back to them: read one \
                 whose retention is `limits`"
            )));
        }
        let created = about["created"].as_str().and_then(|text| text.parse::<jiff::Timestamp>().ok());
        let created = created.map_or(0, |time| time.as_nanosecond() as u64);
        let first = number(&about["state"]["first_seq"]).max(1);
        let end = number(&about["state"]["last_seq"]) + 1;
        let label = format!("{} in the stream {stream}", self.subject);
        if place.stream.is_empty() {
            *place =
                Place { stream: label.clone(), time: created, next: if skips_backlog { end } else { first }, left: 0 };
        }
        let afresh = "Start the run afresh, removing any checkpoint";
        if place.stream != label {
            return Err(Lasting(format!("the run has been reading {}, and this is {label}. {afresh}", place.stream)));
        }
        if created > place.time || end < place.next {
            let read = place.next - 1;
            return Err(Lasting(format!(
                "the stream {stream} has been made anew or has lost its end, after {read} messages were read. {afresh}"
            )));
        }
        let next = place.next.max(first);
        let config = json!({
            "filter_subject": self.subject,
            "deliver_policy": "by_start_sequence",
            "opt_start_seq": next,
            "ack_policy": "none",
            "inactive_threshold": CONSUMER_EXPIRY.as_nanos() as u64,
            "mem_storage": true,
            "num_replicas": 1,
        });
        let made =
            connection.ask(&format!("CONSUMER.CREATE.{stream}"), &json!({"stream_name": stream, "config": config}))?;
        let inbox = Subject::from(connection.client.new_inbox());
        let messages = connection.run(async { connection.client.subscribe(inbox.clone()).await.map_err(passing) })?;
        let is_covered = |subject: &Value| covers(&self.subject, subject.as_str().unwrap_or_default());
        let pull = Pull {
            consumer: format!("{stream}.{}", made["name"].as_str().unwrap_or_default()),
            inbox,
            messages,
            has_whole_stream: about["config"]["subjects"].as_array().is_some_and(|all| all.iter().all(is_covered)),
            next,
            expired: next - place.next,
            asked: 0,
            delivered: 0,
            heard_at: Instant::now(),
        };
        Ok(Box::new(Reader { pull, connection }))
    }

    fn producer(&self) -> Result<Box<dyn Producer>, Fault> {
        if self.subject.split('.').any(|token| token == "*" || token == ">") {
            return Err(Lasting("an output's subject cannot have a wildcard: name one subject".into()));
        }
        let connection = self.connect()?;
        let (stream, about) = connection.stream_of(&self.subject)?;
        let streams_limit = about["config"]["max_msg_size"].as_u64().filter(|&bytes| bytes > 0).unwrap_or(u64::MAX);
        let mut context = connection.run(async { Ok(jetstream::new(connection.client.clone())) })?;
        context.set_timeout(ANSWER_TIMEOUT);
        Ok(Box::new(Writer {
            largest: (streams_limit.min(connection.client.max_payload() as u64) as usize).saturating_sub(HEADER_BYTES),
            window: Duration::from_nanos(number(&about["config"]["duplicate_window"])),
            subject: self.subject.as_str().into(),
            stream,
            found: None,
            context,
            connection,
        }))
    }
}

/// A consumer that needs no acknowledgements, and lasts as long as its connection. The run itself keeps the place.
struct Reader {
    pull: Pull,
    connection: Connection,
}

struct Pull {
    /// The stream's name and the consumer's.
    consumer: String,
    inbox: Subject,
    messages: Subscriber,
    /// If so, every gap between sequence numbers is a loss.
    has_whole_stream: bool,
    next: u64,
    expired: u64,
    /// Messages that have been asked for and may still come, and those that have come.
    asked: u64,
    delivered: u64,
    heard_at: Instant,
}

/// What the subject for a message's acknowledgement tells: its sequence numbers in the stream and in the consumer,
/// its time, and how many messages follow it.
fn metadata(reply: &str) -> Option<[u64; 4]> {
    // The longer form has a domain and an account before the stream's name.
    let is_long = reply.bytes().filter(|&byte| byte == b'.').count() > 8;
    let mut numbers = reply.as_bytes().split(|&byte| byte == b'.').skip(if is_long { 7 } else { 5 }).map(|digits| {
        digits.iter().fold(0u64, |number, digit| number.wrapping_mul(10).wrapping_add(u64::from(digit & 15)))
    });
    Some([numbers.next()?, numbers.next()?, numbers.next()?, numbers.next()?])
}

impl Pull {
    /// Returns the time of the last message, or 0.
    async fn receive(&mut self, client: &Client, block: &mut Block) -> Result<u64, Fault> {
        // With a second request waiting, the broker never has to stop between two.
        while self.asked <= PULL_MESSAGES {
            let bytes = PULL_BYTES.max(2 * client.max_payload());
            let body = json!({"batch": PULL_MESSAGES, "max_bytes": bytes, "expires": PULL_EXPIRY.as_nanos() as u64});
            let subject = format!("$JS.API.CONSUMER.MSG.NEXT.{}", self.consumer);
            client.publish_with_reply(subject, self.inbox.clone(), body.to_string().into()).await.map_err(passing)?;
            self.asked += PULL_MESSAGES;
        }
        let Ok(mut arrived) = tokio::time::timeout(INTERRUPT_POLL, self.messages.next()).await else {
            return if self.heard_at.elapsed() < ANSWER_TIMEOUT { Ok(0) } else { Err(passing("the broker is silent")) };
        };
        self.heard_at = Instant::now();
        let mut time = 0;
        loop {
            time = time.max(self.take(arrived.ok_or_else(|| passing("the connection has closed"))?, block)?);
            if block.is_full() {
                return Ok(time);
            }
            match tokio::task::unconstrained(self.messages.next()).now_or_never() {
                Some(next) => arrived = next,
                None => return Ok(time),
            }
        }
    }

    /// Returns the message's time, or 0 if it only ends a request.
    fn take(&mut self, message: async_nats::Message, block: &mut Block) -> Result<u64, Fault> {
        let Some([sequence, delivered, time, backlog]) = message.reply.as_deref().and_then(metadata) else {
            let unsent = message.headers.as_ref().and_then(|headers| headers.get("Nats-Pending-Messages"));
            let unsent = unsent.and_then(|count| count.as_str().parse().ok());
            let gone = || Passing(message.description.clone().unwrap_or("the run's consumer has gone".into()));
            self.asked = self.asked.saturating_sub(unsent.ok_or_else(gone)?);
            return Ok(0);
        };
        self.delivered += 1;
        if delivered != self.delivered || sequence < self.next {
            return Err(passing("messages were lost on their way"));
        }
        if self.has_whole_stream {
            self.expired += sequence - self.next;
        }
        self.asked = self.asked.saturating_sub(1);
        self.next = sequence + 1;
        block.push(sequence, &message.payload);
        block.backlog = backlog;
        Ok(time)
    }
}

impl Consumer for Reader {
    fn receive(&mut self, block: &mut Block, place: &mut Place) -> Result<(), Fault> {
        let time = self.connection.run(self.pull.receive(&self.connection.client, block))?;
        place.time = place.time.max(time);
        place.next = self.pull.next;
        block.expired = std::mem::take(&mut self.pull.expired);
        Ok(())
    }

    fn backlog(&mut self) -> Result<u64, Fault> {
        let about = self.connection.ask(&format!("CONSUMER.INFO.{}", self.pull.consumer), &Value::Null)?;
        let under_way = number(&about["delivered"]["consumer_seq"]).saturating_sub(self.pull.delivered);
        Ok(under_way + number(&about["num_pending"]))
    }
}

struct Writer {
    subject: Subject,
    stream: String,
    largest: usize,
    /// For this long the broker drops a message whose id it has seen.
    window: Duration,
    /// The numbers of the messages that an earlier connection is known to have stored. `None` before the search.
    found: Option<HashSet<u64>>,
    context: Context,
    connection: Connection,
}

fn id_prefix(message: &Message) -> String {
    format!("ringmill-{:016x}-", message.series)
}

impl Writer {
    /// Looks in the stream for this message and those after it, if they could be too old for the broker to know their
    /// ids. What cannot be found, for whatever reason, is published again.
    async fn search(&self, first: &Message) -> HashSet<u64> {
        let prefix = id_prefix(first);
        let number_in =
            |headers: &HeaderMap| headers.get(NATS_MESSAGE_ID)?.as_str().strip_prefix(&prefix)?.parse().ok();
        let mut found = HashSet::new();
        let Ok(stream) = self.context.get_stream_no_info(&self.stream).await else { return found };
        let Ok(last) = stream.get_last_raw_message_by_subject(&self.subject).await else { return found };
        let age = jiff::Timestamp::now().as_nanosecond() - last.time.unix_timestamp_nanos();
        if number_in(&last.headers).is_none_or(|number: u64| number < first.number)
            || 2 * age < self.window.as_nanos() as i128
        {
            return found;
        }
        for sequence in (1..=last.sequence).rev().take(SEARCHED_MESSAGES) {
            let Ok(stored) = stream.get_raw_message(sequence).await else { break };
            let number = number_in(&stored.headers);
            found.extend(number);
            if number.is_some_and(|number| number <= first.number) {
                break;
            }
        }
        found
    }

    async fn send(&self, messages: impl Iterator<Item = &Message>) -> Result<(), PublishError> {
        let mut acknowledgements = Vec::new();
        for message in messages {
            let mut headers = HeaderMap::new();
            headers.insert(NATS_MESSAGE_ID, format!("{}{}", id_prefix(message), message.number));
            let sent = self.context.publish_with_headers(self.subject.clone(), headers, message.payload.clone());
            acknowledgements.push(sent.await?);
        }
        for acknowledgement in acknowledgements {
            acknowledgement.await?;
        }
        Ok(())
    }
}

fn publish_fault(cause: PublishError) -> Fault {
    let refusal = std::error::Error::source(&cause).and_then(|source| source.downcast_ref::<jetstream::Error>());
    if cause.kind() == PublishErrorKind::MaxPayloadExceeded || refusal.is_some_and(|refusal| refusal.code() == 400) {
        Lasting(format!("the broker refuses a message ({cause}): check its limits and the stream's"))
    } else {
        passing(cause)
    }
}

impl Producer for Writer {
    fn largest_message(&self) -> usize {
        self.largest
    }

    fn publish(&mut self, messages: &[Message]) -> Result<(), Fault> {
        let Some(first) = messages.first() else {
            // The client answers the broker's pings meanwhile.
            return self.connection.run(async { tokio::time::sleep(Duration::from_millis(1)).map(Ok).await });
        };
        if self.found.is_none() {
            self.found = Some(self.connection.run(self.search(first).map(Ok))?);
        }
        let is_new = |message: &&Message| !self.found.as_ref().is_some_and(|found| found.contains(&message.number));
        self.connection.run(async { self.send(messages.iter().filter(is_new)).await.map_err(publish_fault) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_of_a_reply_give_the_same_numbers() {
        for reply in ["$JS.ACK.in.c.1.20.3.400.5", "$JS.ACK._.A.in.c.1.20.3.400.5", "$JS.ACK.d.A.in.c.1.20.3.400.5.x"] {
            assert_eq!(metadata(reply), Some([20, 3, 400, 5]));
        }
    }

    #[test]
    fn wildcards_cover_what_the_broker_would_give_them() {
        assert!(covers("a.*", "a.b") && covers("a.>", "a.b.c") && covers("a.>", "a.*") && covers("a", "a"));
        assert!(!covers("a.*", "a.b.c") && !covers("a.>", "a") && !covers("a.*", "a.>") && !covers("a.b", "a.*"));
    }

    #[test]
    fn a_name_has_no_secret_however_that_is_written() {
        for login in ["me:secret", "secret", "me:a/secret@b,c", "me:%40secret%"] {
            assert_eq!(parse(&format!("NATS://{login}@a:1,b:2/in.*")).unwrap().name(), "nats://a:1/in.*");
        }
        assert_eq!(unescape("%40a%2fb%+1%"), "@a/b%+1%");
        assert!(!parse("nats://me:secret/in").err().unwrap().to_string().contains("secret"));
    }
}
