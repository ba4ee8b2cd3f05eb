//! Which expressions move with the clock, and how far behind it.

use super::{Delay, Relation};
use crate::table::Type;
use crate::table::program::{Constant, Id, Node, Op};
use crate::table::step::{Clock, Lag};

/// No sum of these comes near the end of a clock.
const LONGEST_UNIT: Clock = 1 << 64;

impl Relation {
    /// Present for event time, and for a time that is moved or rounded down from one that has a lag.
    pub fn lag(&self, id: Id) -> Option<Lag> {
        let (unit, lag) = self.unit_and_lag(id)?;
        (unit == 1 && self.ty(id) == Type::Timestamp).then_some(lag)
    }

    /// How many nanoseconds the node counts in, and the lag of its value times that.
    fn unit_and_lag(&self, id: Id) -> Option<(Clock, Lag)> {
        let (base, shift) = self.shifted(id);
        let Node { op, args, .. } = &self.program.nodes[base];
        let (unit, lag) = match op {
            Op::Input(column) => (1, (*self.input_lags.get(*column)?)?),
            Op::FloorDivide => {
                let (unit, lag) = self.unit_and_lag(args[0])?;
                let wider = unit.checked_mul(self.integer(args[1])?).filter(|&wider| wider <= LONGEST_UNIT)?;
                (wider, Lag { most: lag.most + wider - unit, ..lag })
            }
            Op::Multiply => {
                let (unit, lag) = self.unit_and_lag(args[0])?;
                let factor = self.integer(args[1]).filter(|&factor| factor > 0 && unit % factor == 0)?;
                (unit / factor, lag)
            }
            _ => return None,
        };
        let shift = shift.checked_mul(unit).filter(|shift| shift.abs() <= LONGEST_UNIT)?;
        Some((unit, Lag { least: lag.least - shift, most: lag.most - shift }))
    }

    /// The node as another one plus a constant.
    pub fn shifted(&self, mut id: Id) -> (Id, Clock) {
        let is_wide = |id: Id| matches!(self.ty(id), Type::I64 | Type::Timestamp);
        let mut shift = 0;
        loop {
            let Node { op, args, .. } = &self.program.nodes[id];
            let constants: Vec<_> = args.iter().map(|&arg| self.integer(arg)).collect();
            let (inner, added) = match (op, &constants[..]) {
                (Op::Cast, _) => (args[0], 0),
                (Op::Add, [_, Some(added)]) => (args[0], *added),
                (Op::Add, [Some(added), _]) => (args[1], *added),
                (Op::Subtract, [_, Some(taken)]) => (args[0], -taken),
                _ => return (id, shift),
            };
            if !is_wide(id) || !is_wide(inner) {
                return (id, shift);
            }
            id = inner;
            shift += added;
        }
    }

    fn integer(&self, id: Id) -> Option<Clock> {
        if let Constant::Int(value) = self.program.constant_at(id)? { Some((*value).into()) } else { None }
    }

    /// The lag that a node has once a step has kept its rows for so long.
    pub fn lag_after(&self, id: Id, delay: Delay) -> Option<Lag> {
        let lag = self.lag(id)?;
        let (anchor, after) = match delay {
            Delay::None => return Some(lag),
            Delay::Until(anchor, after) => (anchor, after),
            Delay::Unknown => return None,
        };
        let (base, shift) = self.shifted(id);
        let (anchor_base, anchor_shift) = self.shifted(anchor);
        let behind_anchor = if base == anchor_base {
            Lag::exactly(anchor_shift - shift)
        } else {
            let anchor_lag = self.lag(anchor)?;
            Lag { least: lag.least - anchor_lag.most, most: lag.most - anchor_lag.least }
        };
        Some(Lag { least: after.least + behind_anchor.least, most: after.most + behind_anchor.most })
    }
}
