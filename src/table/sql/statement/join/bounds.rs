//! Finds in a join's conditions how far apart the times of two rows that match can be.

use super::conditions::Conditions;
use super::part::Part;
use crate::table::Type;
use crate::table::program::{Constant, Id, Op};
use crate::table::relation::Delay;
use crate::table::step::join::{FOREVER, LEFT, RIGHT};
use crate::table::step::{Clock, Lag};

/// The right time less the left one is from `least` to `most`, either of which may be absent.
#[derive(Clone, Copy)]
struct Bound {
    condition: Id,
    /// A node of each side's relation, which has a lag.
    times: [Id; 2],
    least: Option<Clock>,
    most: Option<Clock>,
}

/// All that the conditions say about one time of each side.
pub struct Interval {
    pub times: [Id; 2],
    pub lags: [Lag; 2],
    /// Of the right time less the left one, or else `FOREVER` on that side of zero.
    pub least: Clock,
    pub most: Clock,
    /// The conditions that say no more than that.
    pub implied: Vec<Id>,
}

impl Interval {
    /// The narrowest that these conditions give, if both sides have a time.
    pub fn narrowest(conditions: &Conditions, tests: &[Id], parts: &mut [Part; 2]) -> Option<Self> {
        let bounds: Vec<Bound> = tests.iter().filter_map(|&test| Bound::of(conditions, test, parts)).collect();
        let own_times = [parts[LEFT].time()?.0, parts[RIGHT].time()?.0];
        let candidates = bounds.iter().map(|bound| bound.times).chain([own_times]);
        let intervals = candidates.filter_map(|times| Self::between(times, &bounds, parts));
        intervals.min_by_key(|interval| interval.most - interval.least)
    }

    /// A bound on other times counts too, as loosely as their lags demand. So `ts >= window_start AND ts < window_end`
    /// is an interval.
    fn between(times: [Id; 2], bounds: &[Bound], parts: &[Part; 2]) -> Option<Self> {
        let lags = [parts[LEFT].relation.lag(times[LEFT])?, parts[RIGHT].relation.lag(times[RIGHT])?];
        let mut interval = Self { times, lags, least: -FOREVER, most: FOREVER, implied: Vec::new() };
        for bound in bounds {
            let behind = |side: usize| {
                parts[side].relation.lag_after(bound.times[side], Delay::Until(times[side], Lag::exactly(0)))
            };
            let left = behind(LEFT)?;
            let right = behind(RIGHT)?;
            if let Some(least) = bound.least {
                interval.least = interval.least.max(least + right.least - left.most);
            }
            if let Some(most) = bound.most {
                interval.most = interval.most.min(most + right.most - left.least);
            }
            if left.least == left.most && right.least == right.most {
                interval.implied.push(bound.condition);
            }
        }
        Some(interval)
    }

    pub fn is_bounded(&self) -> bool {
        self.least > -FOREVER && self.most < FOREVER
    }
}

impl Bound {
    fn of(conditions: &Conditions, condition: Id, parts: &mut [Part; 2]) -> Option<Self> {
        // Of `a - b`.
        let (a, b, least, most) = match conditions.node(condition) {
            (Op::Equal, &[a, b]) => (a, b, Some(0), Some(0)),
            (Op::Less, &[a, b]) => (a, b, None, Some(-1)),
            (Op::Not, &[inner]) => match conditions.node(inner) {
                (Op::Less, &[a, b]) => (a, b, Some(0), None),
                _ => return None,
            },
            _ => return None,
        };
        let Difference { added, taken, constant } = Difference::of(conditions, a, b, parts)?;
        let nodes = conditions.opposed(added, taken, parts.each_ref().map(|part| part.tables))?;
        let times = [LEFT, RIGHT].map(|side| parts[side].copy(conditions, nodes[side]));
        parts[LEFT].relation.lag(times[LEFT]).and(parts[RIGHT].relation.lag(times[RIGHT]))?;
        let [least, most] = [least, most].map(|limit: Option<Clock>| limit.map(|limit| limit - constant));
        if nodes[RIGHT] == added {
            return Some(Self { condition, times, least, most });
        }
        Some(Self { condition, times, least: most.map(|most| -most), most: least.map(|least| -least) })
    }
}

/// One time, less another, plus a constant.
struct Difference {
    added: Id,
    taken: Id,
    constant: Clock,
}

impl Difference {
    /// `a - b` in this form, if it has it.
    fn of(conditions: &Conditions, a: Id, b: Id, parts: &[Part; 2]) -> Option<Self> {
        let sides = parts.each_ref().map(|part| part.tables);
        let mut times = [None; 2];
        let mut constant = 0;
        let mut pending = vec![(a, false), (b, true)];
        while let Some((id, is_taken)) = pending.pop() {
            let ty = conditions.program.ty(id);
            match conditions.node(id) {
                _ if !matches!(ty, Type::Timestamp | Type::I64) => return None,
                (&Op::Constant(Constant::Int(value)), _) if is_taken => constant -= Clock::from(value),
                (&Op::Constant(Constant::Int(value)), _) => constant += Clock::from(value),
                _ if ty == Type::Timestamp && conditions.side(id, sides).is_some() => {
                    if times[usize::from(is_taken)].replace(id).is_some() {
                        return None;
                    }
                }
                (Op::Cast, &[inner]) => pending.push((inner, is_taken)),
                (Op::Add, &[a, b]) => pending.extend([(a, is_taken), (b, is_taken)]),
                (Op::Subtract, &[a, b]) => pending.extend([(a, is_taken), (b, !is_taken)]),
                _ => return None,
            }
        }
        Some(Self { added: times[0]?, taken: times[1]?, constant })
    }
}
