//! What a run shows of itself as it goes: metrics for Prometheus, and the engine's events.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::Result;
use crate::cli::limits::{MAX_REQUEST_BYTES, MAX_SCRAPES, SCRAPE_TIMEOUT, UPKEEP_EVERY};
use crate::cli::{printable, tell};
use crate::error::error;
use crate::io::net::{cannot_listen, resolve, spawn};
use crate::table::Stream;

/// A table's event time, or `i64::MIN`. Its lag is worked out for each scrape, so that it grows even if the run is stuck.
static CLOCK: AtomicI64 = AtomicI64::new(i64::MIN);

/// Publishes how far a query has come, and what it holds.
pub fn publish_windows(stream: &Stream) {
    CLOCK.store(stream.event_time().unwrap_or(i64::MIN), Relaxed);
    metrics::gauge!("ringmill_run_open_groups").set(stream.open_groups() as f64);
}

fn render(handle: &PrometheusHandle) -> String {
    let clock = CLOCK.load(Relaxed);
    if clock != i64::MIN {
        let seconds = clock as f64 / 1e9;
        metrics::gauge!("ringmill_run_clock_seconds").set(seconds);
        let now = jiff::Timestamp::now().as_duration().as_secs_f64();
        metrics::gauge!("ringmill_run_clock_lag_seconds").set(now - seconds);
    }
    handle.render()
}

/// Standard error, for events that may quote users' text.
struct Terminal;

impl io::Write for Terminal {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(printable(String::from_utf8_lossy(event)).as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Shows Ringmill's `tracing` events, and with a verbosity of 2 or more even the finest.
pub fn show_events(verbosity: u8) {
    let level = if verbosity > 1 { Level::TRACE } else { Level::DEBUG };
    let lines = tracing_subscriber::fmt().with_writer(|| Terminal).with_max_level(level).log_internal_errors(false);
    // Another crate may have turned colours on, whose escapes would be shown as text.
    let _ = lines.with_ansi(false).finish().with(Targets::new().with_target("ringmill", level)).try_init();
}

/// Serves whatever is published to the `metrics` facade from now on, until the process ends.
pub fn serve_metrics(address: &str) -> Result<()> {
    let address = resolve(address)?;
    let recorder = PrometheusBuilder::new().build_recorder();
    let handle = recorder.handle();
    metrics::set_global_recorder(recorder).map_err(|cause| error!(Io, "cannot record metrics: {cause}"))?;
    let start = || {
        let socket = std::net::TcpListener::bind(address)?;
        let bound = socket.set_nonblocking(true).and_then(|()| socket.local_addr())?;
        let serving = async {
            if let Err(cause) = serve(socket, handle).await {
                crate::cli::warn(&format!("metrics are no longer served: {cause}"));
            }
        };
        spawn("ringmill-scrapes", serving).map(|()| bound)
    };
    let bound = start().map_err(|cause| cannot_listen(address, cause))?;
    tell(format_args!("metrics at http://{bound}/metrics"));
    Ok(())
}

async fn serve(socket: std::net::TcpListener, handle: PrometheusHandle) -> io::Result<()> {
    let socket = TcpListener::from_std(socket)?;
    let turns = Arc::new(Semaphore::new(MAX_SCRAPES));
    loop {
        handle.run_upkeep();
        let turn = turns.clone().acquire_owned().await;
        let handle = handle.clone();
        match tokio::time::timeout(UPKEEP_EVERY, socket.accept()).await {
            Ok(Ok((stream, _))) => drop(tokio::spawn(async move {
                let _ = tokio::time::timeout(SCRAPE_TIMEOUT, answer(stream, &handle)).await;
                drop(turn);
            })),
            // With no descriptor left, trying again at once would spin.
            Ok(Err(_)) => tokio::time::sleep(UPKEEP_EVERY).await,
            Err(_) => {}
        }
    }
}

/// One request of HTTP/1, after which the connection is closed.
async fn answer(mut stream: TcpStream, handle: &PrometheusHandle) -> io::Result<()> {
    let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}
    let mut words = request.split([' ', '?']);
    let method = words.next();
    let path = words.next();
    let (status, body) = match (method, path) {
        (Some("GET" | "HEAD"), Some("/metrics" | "/")) => ("200 OK", render(handle)),
        (Some("GET" | "HEAD"), _) => ("404 Not Found", "The metrics are at /metrics.\n".into()),
        _ => ("405 Method Not Allowed", String::new()),
    };
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: {}\r\n\
         Allow: GET, HEAD\r\nConnection: close\r\n\r\n{}",
        body.len(),
        if method == Some("HEAD") { "" } else { &body }
    );
    stream.write_all(response.as_bytes()).await?;
    stream.shutdown().await
}
