//! Two subjects as the sources of one query.

use serde_json::json;

use super::super::live::{Live, eventually};
use super::{RUN, Server, with};

const SUMS: &str = "query = '''
WITH merged AS (SELECT ts, n FROM a UNION ALL SELECT ts, n FROM b)
SELECT sum(n) AS total FROM TUMBLE(merged, ts, INTERVAL 10 SECOND) GROUP BY window_start
'''";

#[test]
#[ignore = "needs nats-server"]
fn each_subject_goes_on_from_its_own_place() {
    let server = Server::start();
    server.add_stream("more", json!({}));
    let publish = |subject, rows: &[(u8, u8)]| {
        server.publish(subject, rows.iter().map(|(ts, n)| json!({"ts": ts, "n": n}).to_string()));
    };
    let source =
        |name| format!("\n[[source]]\nname = '{name}'\nfields = {{ ts = 'timestamp[s]', n = 'i32' }}\ntime = 'ts'");
    let workdir = with(&[SUMS, &source("a"), &source("b")].concat());
    let run = format!("{RUN} -i a={} -i b={} -o out.csv --checkpoint saved", server.url("in"), server.url("more"));
    publish("in", &[(1, 1), (2, 2), (11, 4)]);
    publish("more", &[(12, 8)]);
    let mut live = Live::start(&workdir, &format!("{run} --metrics :0"));
    eventually("a window", || std::fs::read(workdir.path("out.csv")).ok().filter(|text| text == b"total\n3\n"));
    live.counts("ringmill_broker_received_total", 4);
    live.counts("ringmill_broker_backlog", 0);
    live.signal("TERM");
    live.ends(0, &[]);

    publish("in", &[(13, 16)]);
    publish("more", &[(14, 32), (21, 64)]);
    workdir.fails(&format!("{run} --once"), 0, &["from message 4 for a", "from message 2 for b"]);
    assert_eq!(workdir.text("out.csv"), "total\n3\n60\n64\n");
}
