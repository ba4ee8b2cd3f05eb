//! Interval joins and as-of joins, which take the rows of both sides in the order of time.
//!
//! A row's *position* is its time plus its side's offset, and its turn comes when the clock has passed that. At one
//! position the right rows go first. A row is paired with the other side's rows that had their turn and are still alive,
//! and then lives for its side's *reach*. So each pair comes out at the turn of its later row, and a row is compared
//! with at most one row of its key that is out of bounds.

use super::matcher::Matcher;
use super::{Join, LEFT, RIGHT};
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};
use crate::table::program::Vector;
use crate::table::step::{Backlog, Clock, Context, END, Lag, Outlet, Room, START, Step, StepPlan, rows};

/// A bound that holds for any two times. It is still far below the end of a clock.
pub const FOREVER: Clock = 1 << 100;

const BOUND_THE_TIMES: &str = "bound each time by the other, as in `b.ts BETWEEN a.ts AND a.ts + INTERVAL 1 HOUR`";

/// Column 0 of each side is its time.
#[derive(Clone)]
pub struct OrderedJoin {
    join: Join,
    offsets: [Clock; 2],
    /// How far after a row's position the rows of the other side that match it may be.
    reaches: [Clock; 2],
    /// Whether a side's time has no lag, so that nothing is known of it until it ends.
    is_unordered: [bool; 2],
    is_as_of: bool,
}

impl OrderedJoin {
    /// Matches the rows whose right time, less their left time, is from `least` to `most`.
    pub fn interval(join: Join, lags: [Lag; 2], least: Clock, most: Clock) -> Self {
        let offsets = lags.map(|lag| lag.most);
        let ahead = offsets[RIGHT] - offsets[LEFT];
        let reaches = [(most, ahead), (-least, -ahead)];
        let reaches = reaches.map(|(bound, ahead)| if bound < FOREVER { bound + ahead } else { FOREVER });
        Self { join, offsets, reaches, is_unordered: [false; 2], is_as_of: false }
    }

    /// Matches each left row with the latest right row that is at least `gap` before it.
    pub fn as_of(join: Join, lags: [Option<Lag>; 2], gap: Clock) -> Self {
        let [left, right] = lags.map(|lag| lag.map_or(0, |lag| lag.most));
        let offset = left.max(right - gap);
        let is_unordered = lags.map(|lag| lag.is_none());
        Self { join, offsets: [offset, offset + gap], reaches: [0, FOREVER], is_unordered, is_as_of: true }
    }

    /// The lag that a side's time has in the results.
    pub fn lag(&self, side: usize) -> Option<Lag> {
        let may_be_null = side == RIGHT && self.join.keeps_unmatched;
        let least = self.offsets[side];
        (self.reaches[side] < FOREVER && !may_be_null && !self.is_unordered[side])
            .then(|| Lag { least, most: least + self.reaches[side].max(0) })
    }

    /// Whether each result begins with its moment, by which later steps can go although neither time has a lag.
    pub fn gives_moment(&self) -> bool {
        self.reaches == [FOREVER; 2] && !self.join.keeps_unmatched
    }

    fn remedy(&self) -> &'static str {
        match (self.is_as_of, self.reaches.contains(&FOREVER)) {
            _ if self.is_unordered.contains(&true) => "compare the `time` of each source in MATCH_CONDITION",
            (true, _) => "use fewer keys or less lateness, and keep the sources in step",
            (false, true) => BOUND_THE_TIMES,
            (false, false) => "use closer bounds or less lateness, and keep the sources in step",
        }
    }
}

/// Words for one side, for both, or for neither.
fn rows_of(sides: [bool; 2]) -> Option<&'static str> {
    match sides {
        [true, true] => Some("all the rows of both sides"),
        [true, false] => Some("all the rows of its left side"),
        [false, true] => Some("all the rows of its right side"),
        [false, false] => None,
    }
}

impl StepPlan for OrderedJoin {
    fn describe(&self) -> String {
        let how = match (self.is_as_of, self.reaches.contains(&FOREVER)) {
            (true, _) => "keeps the latest right row of each key",
            (false, true) => "goes in the order of time",
            (false, false) => "goes by interval, and frees rows as the clock passes",
        };
        format!("{}, on the host: {how}", self.join.text)
    }

    fn note(&self) -> Option<String> {
        let sides = if self.is_as_of { self.is_unordered } else { self.reaches.map(|reach| reach == FOREVER) };
        let rows = rows_of(sides)?;
        Some(format!("{} holds {rows} until the end, up to `max_groups`: {}", self.join.text, self.remedy()))
    }

    fn awaited_side(&self) -> usize {
        RIGHT
    }

    fn start(&self, context: &Context) -> Result<Box<dyn Step>> {
        let mut matcher = Matcher::new(&self.join, context.inputs, 1);
        matcher.stores[RIGHT].keeps_latest = self.is_as_of;
        matcher.moment_offsets = self.gives_moment().then_some(self.offsets);
        Ok(Box::new(Running {
            plan: self.clone(),
            backlogs: [LEFT, RIGHT].map(|side| Backlog::new(&context.inputs[side], 0)),
            matcher,
            room: Room::new("a join", self.remedy(), context.max_groups),
        }))
    }
}

struct Running {
    plan: OrderedJoin,
    /// The rows whose turn has not come.
    backlogs: [Backlog; 2],
    matcher: Matcher,
    room: Room,
}

impl Running {
    /// `END` for a row beyond the last.
    #[inline]
    fn position(&self, side: usize, row: usize) -> Clock {
        let times = self.matcher.stores[side].columns[0].ints();
        times.get(row).map_or(END, |&time| Clock::from(time) + self.plan.offsets[side])
    }

    /// The last position at which a side's oldest row can be matched.
    #[inline]
    fn expiry(&self, side: usize) -> Clock {
        self.position(side, self.matcher.stores[side].expired) + self.plan.reaches[side]
    }

    /// Of the rows that have had their turn, ends those that nothing from this position on can match.
    #[inline]
    fn expire(&mut self, done: [usize; 2], position: Clock) {
        for side in [LEFT, RIGHT] {
            while self.matcher.stores[side].expired < done[side] && self.expiry(side) < position {
                self.matcher.expire(side);
            }
        }
    }

    #[inline]
    fn take_turn(&mut self, side: usize, row: usize, position: Clock) {
        let reach = self.plan.reaches[side];
        self.matcher.probe(side, row, (reach < 0).then(|| position + reach - self.plan.offsets[1 - side]));
        // The right rows of a left row's own position have gone before it.
        if reach > 0 || (reach == 0 && side == RIGHT) {
            self.matcher.stores[side].chain(row);
        } else {
            self.matcher.expire(side);
        }
    }
}

impl Step for Running {
    fn push(&mut self, side: usize, rows: Vec<Vector>, _: &mut dyn Outlet) -> Result<()> {
        let count = rows[0].len();
        self.room.count(self.held() + count, count, rows::bytes(&rows))?;
        self.backlogs[side].push(rows);
        Ok(())
    }

    fn advance(&mut self, clocks: &[Clock], out: &mut dyn Outlet) -> Result<()> {
        let clock = self.clock(clocks);
        if clock == START {
            return Ok(());
        }
        let mut done = self.matcher.stores.each_ref().map(|store| store.len());
        for side in [LEFT, RIGHT] {
            if let Some(rows) = self.backlogs[side].release(clock - self.plan.offsets[side]) {
                self.matcher.stores[side].append(rows)?;
            }
        }
        let mut positions = [LEFT, RIGHT].map(|side| self.position(side, done[side]));
        while positions != [END; 2] {
            let side = if positions[LEFT] < positions[RIGHT] { LEFT } else { RIGHT };
            let position = positions[side];
            self.expire(done, position);
            self.take_turn(side, done[side], position);
            done[side] += 1;
            positions[side] = self.position(side, done[side]);
            if self.matcher.is_full() {
                self.matcher.flush(out)?;
                out.advance(position)?;
            }
        }
        // The latest row of a key has no expiry, so its store does not count rows in that way.
        if self.plan.is_as_of {
            done[RIGHT] = 0;
        }
        self.expire(done, clock);
        self.matcher.settle(out)
    }

    fn clock(&self, clocks: &[Clock]) -> Clock {
        let known = |side: usize| if self.plan.is_unordered[side] && clocks[side] < END { START } else { clocks[side] };
        known(LEFT).min(known(RIGHT))
    }

    fn next_due(&self) -> Option<Clock> {
        let turn = |side: usize| Some(Clock::from(self.backlogs[side].earliest()?) + self.plan.offsets[side]);
        let may_be_unmatched = self.plan.join.keeps_unmatched
            && self.plan.reaches[LEFT] < FOREVER
            && self.matcher.stores[LEFT].alive() > 0;
        let expiry = may_be_unmatched.then(|| self.expiry(LEFT));
        [turn(LEFT), turn(RIGHT), expiry].into_iter().flatten().min().map(|position| position + 1)
    }

    fn held(&self) -> usize {
        self.backlogs.iter().map(Backlog::len).sum::<usize>() + self.matcher.alive()
    }

    fn require_room_to_save(&self) -> Result<()> {
        self.room.require_room_to_save(self.held())
    }

    fn save(&self, encoder: &mut Encoder) {
        self.backlogs.iter().for_each(|backlog| backlog.save(encoder));
        self.matcher.save(encoder);
    }

    fn load(&mut self, decoder: &mut Decoder) -> Result<()> {
        self.backlogs.iter_mut().try_for_each(|backlog| backlog.load(decoder))?;
        self.matcher.load(decoder)
    }
}
