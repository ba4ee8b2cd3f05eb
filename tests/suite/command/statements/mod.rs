//! Whole statements through the command: in pipeline files, with several sources, and by `ringmill sql`.

mod files;
mod inferred;
#[cfg(unix)]
mod live;

use super::Workdir;

/// The rows of both sources in each ten seconds.
const COUNTS: &str = "query = '''
WITH merged AS (SELECT ts, n FROM a UNION ALL SELECT ts, n FROM b)
SELECT epoch_ms(window_start) // 1000 AS start, sum(n) AS total
FROM TUMBLE(merged, ts, INTERVAL 10 SECOND)
GROUP BY window_start
'''
";

/// A source with a time and a number, and any further keys.
fn source(name: &str, keys: &str) -> String {
    format!(
        "[[source]]\nname = '{name}'\nfields = {{ ts = 'timestamp[s]', n = 'i32' }}\ntime = 'ts'\nlateness = '0s'\n{keys}\n"
    )
}

fn counting(keys_of_a: &str, keys_of_b: &str) -> Workdir {
    let workdir = Workdir::new();
    workdir.write("p.toml", [COUNTS, &source("a", keys_of_a), &source("b", keys_of_b)].concat());
    workdir
}
