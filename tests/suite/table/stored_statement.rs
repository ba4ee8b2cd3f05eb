//! A stored snapshot that has every kind of state that a statement can have.

use ringmill::Backend;
use ringmill::table::{Batch, Event, Query, Snapshot, Stream};

use super::naive::Cell;
use super::statements::{schema, source};
use super::{SECOND, batch, lines};
use crate::setups::options;

/// Taken after `rows(0..30)` of each source. It must never be written again.
const FIXTURE: &[u8] = include_bytes!("../../fixtures/statement-snapshot-format-1.bin");

const STATEMENT: &str = "
    SELECT 'aggregates', count(DISTINCT k) + median(x) + arg_max(x, ts) + first(x) + approx_count_distinct(x) + approx_quantile(x, 0.5)
    FROM HOP(a, ts, INTERVAL 4 SECOND, INTERVAL 12 SECOND) GROUP BY window_start
    UNION ALL SELECT 'sessions', sum(x) FROM SESSION(a, ts, INTERVAL 4 SECOND) GROUP BY k, window_end
    UNION ALL SELECT 'frames', lag(x) OVER w + sum(x) OVER (w ROWS 3 PRECEDING) FROM a WINDOW w AS (PARTITION BY k ORDER BY ts)
    UNION ALL SELECT 'partitions', avg(x) OVER (PARTITION BY window_end) FROM TUMBLE(a, ts, INTERVAL 20 SECOND)
    UNION ALL SELECT 'top', x FROM TUMBLE(a, ts, INTERVAL 20 SECOND) QUALIFY rank() OVER (PARTITION BY window_end ORDER BY x) <= 2
    UNION ALL (SELECT 'order', x FROM b ORDER BY x DESC LIMIT 3)
    UNION ALL (SELECT 'limit', x FROM b LIMIT 4 OFFSET 28)
    UNION ALL SELECT 'interval', b.x FROM a LEFT JOIN b ON a.k = b.k AND b.ts BETWEEN a.ts - INTERVAL 9 SECOND AND a.ts
    UNION ALL SELECT 'windows', a.x * b.x FROM TUMBLE(a, ts, INTERVAL 7 SECOND) JOIN TUMBLE(b, ts, INTERVAL 7 SECOND) USING (window_end, k)
    UNION ALL SELECT 'as of', b.x FROM a ASOF JOIN b MATCH_CONDITION (a.ts >= b.ts) ON a.k = b.k
    UNION ALL SELECT 'table', x * most FROM a JOIN (SELECT k, max(x) AS most FROM b GROUP BY k) USING (k)";

fn rows(source: usize, seconds: std::ops::Range<i64>) -> Batch {
    let row = |second: i64| {
        let mixed = (second + 5 * source as i64) * second;
        vec![Cell::Int((second ^ 1) * SECOND), Cell::Text((mixed % 5).to_string()), Cell::Int(mixed % 23)]
    };
    batch(&schema(), &seconds.map(row).collect::<Vec<_>>())
}

fn rest_of(mut stream: Stream) -> Vec<String> {
    let mut results = Vec::new();
    let mut sink = |event| {
        let Event::Rows(rows) = event else { panic!("{event:?}") };
        results.extend(lines(&rows));
        Ok(())
    };
    (0..2).for_each(|source| stream.feed_source(source, &rows(source, 30..60), &mut sink).unwrap());
    stream.finish(&mut sink).unwrap();
    results
}

#[test]
fn a_stored_snapshot_of_every_kind_of_state_goes_on_as_an_unbroken_stream_does() {
    let query = Query::sql(STATEMENT).source(source("a")).source(source("b")).build().unwrap();
    let options = options(Backend::Cpu);
    let mut unbroken = query.open(&options).unwrap();
    (0..2).for_each(|source| unbroken.feed_source(source, &rows(source, 0..30), |_| Ok(())).unwrap());
    unbroken.drain(|_| Ok(())).unwrap();
    let expected = rest_of(unbroken);
    let mut kinds: Vec<_> = expected.iter().map(|line| line.split(',').next()).collect();
    kinds.dedup();
    assert_eq!(kinds.len(), STATEMENT.matches("SELECT '").count());
    assert_eq!(rest_of(query.restore(&options, &Snapshot::from_bytes(FIXTURE).unwrap()).unwrap()), expected);
}
