use super::*;
use crate::table::{Batch, Column, Event, Query, Schema, Type, Value, Window};
use crate::{Backend, Options};

const SECOND: i64 = 1_000_000_000;
const AHEAD: SenderId = 1;
const BEHIND: SenderId = 2;

/// Clocks, and a wall clock that moves only when it is told to. Times are in seconds.
struct Rig {
    clocks: SenderClocks,
    now: Instant,
}

impl Rig {
    fn new(idle: Option<u64>) -> Self {
        let now = Instant::now();
        Self { clocks: SenderClocks::new(idle.map(Duration::from_secs), true, now), now }
    }

    fn join(&mut self, id: SenderId) {
        self.clocks.join(vec![(id, format!("sender {id}"))], self.now);
    }

    fn send(&mut self, id: SenderId, time: i64) {
        self.clocks.hear(id, time * SECOND, self.now);
    }

    fn wait(&mut self, seconds: u64) -> Option<i64> {
        self.now += Duration::from_secs(seconds);
        self.clocks.catch_up(self.now);
        self.time()
    }

    fn time(&self) -> Option<i64> {
        Some(self.clocks.time()).filter(|&time| time != i64::MIN).map(|time| time / SECOND)
    }

    /// One sender at 110 and one at 100, both heard a second ago.
    fn with_two(idle: Option<u64>) -> Self {
        let mut rig = Self::new(idle);
        for (id, time) in [(AHEAD, 110), (BEHIND, 100)] {
            rig.join(id);
            rig.send(id, time);
        }
        assert_eq!(rig.wait(1), Some(100));
        rig
    }
}

#[test]
fn the_slowest_sender_holds_time_until_it_is_idle_and_then_the_wall_clock_takes_over() {
    let mut rig = Rig::with_two(Some(3));
    rig.send(AHEAD, 111);
    assert_eq!([1, 1, 1, 1, 60].map(|seconds| rig.wait(seconds)), [100, 111, 111, 112, 172].map(Some));
    rig.send(BEHIND, 105);
    assert_eq!((rig.wait(1), rig.clocks.active()), (Some(105), 1));
    assert_eq!(rig.wait(3), Some(112));
}

#[test]
fn without_idle_silence_ends_a_hold_after_ten_seconds_and_moves_no_time() {
    let mut rig = Rig::with_two(None);
    assert_eq!([8, 1, 100_000].map(|seconds| rig.wait(seconds)), [100, 110, 110].map(Some));
}

#[test]
fn a_sender_that_has_left_holds_nothing_but_its_time_was_reached() {
    let mut rig = Rig::with_two(Some(3));
    rig.clocks.leave(AHEAD);
    assert_eq!(rig.time(), Some(100));
    rig.clocks.leave(BEHIND);
    assert_eq!([0, 2, 1].map(|seconds| rig.wait(seconds)), [110, 110, 111].map(Some));
    assert!(rig.clocks.senders.is_empty());
}

#[test]
fn rows_that_wait_to_be_read_are_no_silence() {
    let mut rig = Rig::with_two(Some(3));
    rig.now += Duration::from_secs(60);
    rig.send(AHEAD, 170);
    assert_eq!(rig.time(), Some(100));
}

#[test]
fn an_outage_is_no_silence() {
    let mut rig = Rig::with_two(Some(3));
    assert_eq!(rig.wait(22), Some(130));
    rig.now += Duration::from_secs(60);
    rig.clocks.excuse_silence(rig.now);
    assert!(rig.wait(2) <= Some(130));
    assert_eq!(rig.wait(2), Some(131));
}

#[test]
fn a_connection_holds_time_before_its_first_row() {
    let mut rig = Rig::new(None);
    rig.join(AHEAD);
    rig.join(BEHIND);
    rig.send(AHEAD, 110);
    assert_eq!(rig.wait(5), None);
    rig.send(AHEAD, 115);
    assert_eq!(rig.wait(5), Some(115));
}

#[test]
fn the_first_row_waits_a_moment_for_other_senders() {
    let mut rig = Rig::new(Some(3));
    assert_eq!(rig.wait(3600), None);
    rig.join(AHEAD);
    rig.send(AHEAD, 110);
    rig.clocks.leave(AHEAD);
    assert_eq!([0, 1].map(|seconds| rig.wait(seconds)), [None, Some(110)]);
}

#[test]
fn a_series_of_silent_connections_cannot_stop_time() {
    let mut rig = Rig::with_two(None);
    rig.clocks.leave(BEHIND);
    for step in 1..100 {
        rig.send(AHEAD, 110 + step);
        rig.join(10 + step as u64);
        assert!(rig.wait(1).unwrap() >= 100 + step);
    }
}

#[test]
fn after_a_restart_time_waits_for_as_many_senders_as_there_were() {
    let saved = Rig::with_two(Some(5)).clocks.to_numbers();
    let restarted = || {
        let mut rig = Rig::new(Some(5));
        rig.clocks.resume(saved, 100 * SECOND);
        assert_eq!(rig.clocks.to_numbers(), saved);
        rig
    };
    let mut both_return = restarted();
    both_return.join(3);
    both_return.send(3, 120);
    assert_eq!(both_return.wait(2), None);
    both_return.join(4);
    assert_eq!(both_return.wait(1), None);
    both_return.send(4, 103);
    assert_eq!(both_return.time(), Some(103));

    let mut none_returns = restarted();
    assert_eq!([4, 1, 1].map(|seconds| none_returns.wait(seconds)), [None, Some(110), Some(111)]);
}

#[test]
fn only_the_first_senders_that_are_behind_get_a_note_and_each_gets_one() {
    let mut rig = Rig::new(None);
    (0..100).for_each(|id| rig.join(id));
    let names: Vec<_> = (0..200).filter_map(|turn| rig.clocks.name_for_note(turn / 2)).collect();
    assert_eq!(names, (0..MAX_BEHIND_NOTES).map(|id| format!("sender {id}")).collect::<Vec<_>>());
}

/// Senders that are far apart, each with disorder and bad rows of its own, in turns and batches of any length.
#[test]
fn how_senders_take_turns_changes_no_result() {
    let schema = Schema::new([("ts", Type::Timestamp), ("ok", Type::I32)]);
    let window = Window::time(Duration::from_nanos(50)).select(["count(*)"]);
    let query = Query::builder(&schema).time("ts").lateness(Duration::from_nanos(5)).valid("ok = 1").window(window);
    let query = query.build().unwrap();
    for seed in 0..10 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut stream = query.open(&Options::new().backend(Backend::Cpu).slot_bytes(256)).unwrap();
        let mut rig = Rig::new(None);
        rig.clocks.await_no_more();
        (0..3).for_each(|id| rig.join(id));
        let mut bases = [10, 1010, 5010];
        let mut greatest = [0; 3];
        let mut expected = std::collections::BTreeMap::<i64, i64>::new();
        let mut late = 0;
        let mut results = Vec::new();
        let mut sink = |event| {
            if let Event::Rows(rows) = event {
                results.extend((0..rows.len()).map(|row| match rows.row(row)[..] {
                    [Value::Timestamp(start), _, Value::I64(count)] => (start, count),
                    _ => unreachable!(),
                }));
            }
            Ok(())
        };
        for _ in 0..20 {
            let mut times = Vec::new();
            let mut oks = Vec::new();
            let mut runs = Vec::new();
            for _ in 0..rng.usize(1..6) {
                let sender = rng.usize(..3);
                let first = times.len();
                for _ in 0..rng.usize(1..40) {
                    bases[sender] += 1;
                    let is_valid = rng.u8(..20) > 0;
                    let time = if is_valid { bases[sender] - rng.i64(0..10) } else { 1 << 40 };
                    if is_valid && time < greatest[sender] - 5 {
                        late += 1;
                    } else if is_valid {
                        greatest[sender] = time.max(greatest[sender]);
                        *expected.entry(time / 50 * 50).or_default() += 1;
                    }
                    times.push(time);
                    oks.push(i32::from(is_valid));
                }
                runs.push((sender as SenderId, first..times.len()));
            }
            let batch = Batch::new(&schema, [Column::timestamps(times), Column::from(oks)]).unwrap();
            stream.feed_from(0, &batch, &runs, &mut rig.clocks, rig.now, &mut sink).unwrap();
        }
        stream.drain(&mut sink).unwrap();
        assert_eq!(stream.event_time(), Some(greatest[0]), "seed {seed}");
        let open = expected.keys().filter(|&&start| start + 50 > greatest[0] - 5).count();
        assert_eq!(stream.open_windows()[0].count, open as u64, "seed {seed}");
        stream.finish(&mut sink).unwrap();
        assert_eq!((results, stream.counts().late), (expected.into_iter().collect(), late), "seed {seed}");
        assert!(late > 0 && stream.notes().is_empty(), "seed {seed}");
    }
}
