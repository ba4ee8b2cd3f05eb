//! Chooses the step that joins two parts, by what its conditions say about their times.

use std::sync::Arc;

use super::bounds::Interval;
use super::conditions::{Conditions, Tables};
use super::part::Part;
use crate::table::Type;
use crate::table::program::{Id, Op};
use crate::table::relation::Delay;
use crate::table::segment::Segment;
use crate::table::step::join::{Join, LEFT, OrderedJoin, RIGHT, TableJoin};
use crate::table::step::window_join::WindowJoin;
use crate::table::step::{Clock, Lag};

/// The comparison in `MATCH_CONDITION`.
#[derive(Clone, Copy)]
pub struct AsOf {
    /// Nodes of the conditions, one for each side.
    pub times: [Id; 2],
    /// For a time that has no lag: whether it is there, and the time with some value in place of a null.
    pub is_not_null: [Id; 2],
    pub never_null: [Id; 2],
    /// How far the right time must be before the left one.
    pub gap: Clock,
}

/// Two parts, and what their rows must have in common.
pub struct Pairing<'a> {
    conditions: &'a Conditions,
    parts: [Part; 2],
    keeps_unmatched: bool,
    /// Nodes of the two relations that must be equal.
    keys: Vec<[Id; 2]>,
    /// Nodes of the conditions.
    tests: Vec<Id>,
}

/// The two sides of an equality that can be a key.
pub fn key_of(conditions: &Conditions, test: Id, sides: [Tables; 2]) -> Option<[Id; 2]> {
    let (Op::Equal, &[a, b]) = conditions.node(test) else { return None };
    conditions.opposed(a, b, sides)
}

impl<'a> Pairing<'a> {
    pub fn new(conditions: &'a Conditions, mut parts: [Part; 2], on: &[Id], keeps_unmatched: bool) -> Self {
        let mut keys = Vec::new();
        let mut tests = Vec::new();
        for &test in on {
            match key_of(conditions, test, parts.each_ref().map(|part| part.tables)) {
                Some(key) => keys.push([LEFT, RIGHT].map(|side| parts[side].copy(conditions, key[side]))),
                None => tests.push(test),
            }
        }
        Self { conditions, parts, keeps_unmatched, keys, tests }
    }

    pub fn joined(mut self) -> Part {
        let interval = Interval::narrowest(self.conditions, &self.tests, &mut self.parts);
        if !interval.as_ref().is_some_and(Interval::is_bounded)
            && let Some((place, lags)) = self.window_key()
        {
            let times = self.keys.remove(place);
            return self.by_window(times, lags);
        }
        let Some(Interval { times, lags, least, most, implied }) = interval else { return self.with_table() };
        self.tests.retain(|test| !implied.contains(test));
        let (join, operands) = self.described(Some(times));
        self.in_order(OrderedJoin::interval(join, lags, least, most), operands)
    }

    pub fn joined_as_of(mut self, as_of: AsOf) -> Part {
        let mut lags = [None; 2];
        let times = [LEFT, RIGHT].map(|side| {
            let part = &mut self.parts[side];
            let time = part.copy(self.conditions, as_of.times[side]);
            lags[side] = part.relation.lag(time);
            if lags[side].is_some() {
                return time;
            }
            if side == LEFT && self.keeps_unmatched {
                self.tests.push(as_of.is_not_null[side]);
            } else {
                part.keep(self.conditions, &[as_of.is_not_null[side]]);
            }
            let time = part.copy(self.conditions, as_of.never_null[side]);
            part.relation.program.as_key(time)
        });
        let (join, operands) = self.described(Some(times));
        self.in_order(OrderedJoin::as_of(join, lags, as_of.gap), operands)
    }

    /// Of the keys that have lags on both sides, the one whose windows are shortest.
    fn window_key(&self) -> Option<(usize, [Lag; 2])> {
        let [left, right] = self.parts.each_ref().map(|part| &part.relation);
        let lagged = |(place, key): (usize, &[Id; 2])| Some((place, [left.lag(key[LEFT])?, right.lag(key[RIGHT])?]));
        let keys = self.keys.iter().enumerate().filter_map(lagged);
        keys.min_by_key(|(_, lags)| lags.iter().map(|lag| lag.most - lag.least).max())
    }

    fn by_window(mut self, times: [Id; 2], lags: [Lag; 2]) -> Part {
        let (join, operands) = self.described(Some(times));
        let step = WindowJoin::new(join, lags);
        let [left, right] = times.map(|time| Delay::Until(time, step.lag));
        let delays = [left, if self.keeps_unmatched { Delay::Unknown } else { right }];
        Part::through(Arc::new(step), self.parts, operands, delays, &[])
    }

    fn in_order(self, step: OrderedJoin, operands: [Vec<Id>; 2]) -> Part {
        let delay = |side: usize| step.lag(side).map_or(Delay::Unknown, |lag| Delay::Until(operands[side][0], lag));
        let delays = [LEFT, RIGHT].map(delay);
        let moment = step.gives_moment().then_some((Type::Timestamp, Some(Lag::exactly(0))));
        Part::through(Arc::new(step), self.parts, operands, delays, moment.as_slice())
    }

    fn with_table(mut self) -> Part {
        let table = if self.parts[RIGHT].time().is_some() { LEFT } else { RIGHT };
        let may_be_null = |side: usize| side == RIGHT && self.keeps_unmatched;
        let delays =
            [LEFT, RIGHT].map(|side| if side == table || may_be_null(side) { Delay::Unknown } else { Delay::None });
        let (join, operands) = self.described(None);
        Part::through(Arc::new(TableJoin { join, table }), self.parts, operands, delays, &[])
    }

    /// The join as a step takes it, and each side's operands.
    fn described(&mut self, times: Option<[Id; 2]>) -> (Join, [Vec<Id>; 2]) {
        let mut operands = [LEFT, RIGHT].map(|side| {
            let program = &mut self.parts[side].relation.program;
            let keys = self.keys.iter().map(|key| program.as_key(key[side]));
            times.map(|times| times[side]).into_iter().chain(keys).collect()
        });
        let residual = (!self.tests.is_empty()).then(|| self.residual(&mut operands));
        let [left, right] = self.parts.each_ref().map(|part| part.names.join(" and "));
        let join = Join {
            keeps_unmatched: self.keeps_unmatched,
            keys: self.keys.len(),
            operands: operands.each_ref().map(Vec::len),
            residual,
            text: format!("the {}join of {left} with {right}", if self.keeps_unmatched { "left " } else { "" }),
        };
        (join, operands)
    }

    /// What reads one side alone is worked out once for each row, as an operand. What can fail is not, since the rest of
    /// the condition may guard it.
    fn residual(&mut self, operands: &mut [Vec<Id>; 2]) -> Segment {
        let conditions = self.conditions;
        let sides = self.parts.each_ref().map(|part| part.tables);
        let operand_side = |id: Id| conditions.side(id, sides).filter(|_| !conditions.can_fail(id));
        let needed = conditions.program.needed(&self.tests, |id| operand_side(id).is_some());
        let mut places = Vec::new();
        for id in (0..needed.len()).filter(|&id| needed[id]) {
            let Some(side) = operand_side(id) else { continue };
            let operand = self.parts[side].copy(conditions, id);
            if !operands[side].contains(&operand) {
                operands[side].push(operand);
            }
            places.extend(operands[side].iter().position(|&own| own == operand).map(|place| (id, side, place)));
        }
        let mut segment = Segment::default();
        let mut inputs = vec![None; needed.len()];
        for (id, side, place) in places {
            let input = Op::Input(side * operands[LEFT].len() + place);
            inputs[id] = Some(segment.program.add(input, &[], conditions.program.ty(id)));
        }
        segment.tests = conditions.copy_tests(&self.tests, &mut segment.program, |id| inputs[id]);
        segment
    }
}
