//! A query with several sources, each of which has a place of its own in a checkpoint.

use fastrand::Rng;
use ringmill::Backend;

use super::super::Workdir;
use super::jobs::Job;
use super::kill_and_resume;

const PIPELINE: &str = "query = '''
WITH merged AS (SELECT ts, n FROM long UNION ALL SELECT ts, n FROM short)
SELECT window_start, sum(n) AS total FROM TUMBLE(merged, ts, INTERVAL 5 SECOND) GROUP BY window_start
'''
[[source]]
name = 'short'
fields = { ts = 'timestamp[s]', n = 'i32' }
time = 'ts'
lateness = '2s'
[[source]]
name = 'long'
fields = { ts = 'timestamp[s]', n = 'i32' }
time = 'ts'
lateness = '3s'
valid = 'n > 1'";

/// A folder that ends halfway through a file, with late and bad rows in both.
fn two_sources() -> Job {
    let workdir = Workdir::new();
    let mut rng = Rng::with_seed(1);
    let mut rows = |seconds: std::ops::Range<i64>, write: fn(i64, i64) -> String| {
        seconds.map(|second| write(second + rng.i64(0..6), rng.i64(0..50))).collect::<String>()
    };
    let csv = |ts, n| if n == 0 { format!("{ts},none\n") } else { format!("{ts},{n}\n") };
    std::fs::create_dir(workdir.path("short")).unwrap();
    workdir
        .write("p.toml", PIPELINE)
        .write("short/1.csv", format!("ts,n\n{}", rows(0..1000, csv)))
        .write("short/2.csv", format!("ts,n\n{}", rows(1000..2000, csv)))
        .write("long.jsonl", rows(0..4000, |ts, n| format!("{{\"ts\":{ts},\"n\":{n}}}\n")));
    let files = "-i short=short -i long=long.jsonl -o out.csv --late late.csv --bad-rows bad.csv --stats s.json";
    let arguments = format!("run p.toml {files} --batch 40");
    Job { workdir, arguments, outputs: &["out.csv", "late.csv", "bad.csv"], is_exact: true }
}

#[test]
fn several_sources_resume_after_kills_and_refuse_other_files() {
    let job = two_sources();
    let expected = job.unbroken(Backend::Cpu);
    let counts = job.workdir.json("s.json")["sources"].clone();
    assert!(counts.as_array().unwrap().iter().all(|source| source["late"] != 0 && source["bad_rows"] != 0));
    let mut rng = Rng::with_seed(1);
    for _ in 0..3 {
        let counted = (0..20).position(|miss| kill_and_resume(&job, Backend::Cpu, &expected, &mut rng, 5000 >> miss));
        counted.expect("no kill fell in mid-run");
        assert_eq!(job.workdir.json("s.json")["sources"], counts);
    }
    job.workdir.write("short/1.csv", job.workdir.text("short/1.csv").replace("none", "nine"));
    job.workdir.fails(&job.on(Backend::Cpu), 1, &["short/1.csv", "not the same"]);
}
