//! `ROWS`, `RANGE` and `GROUPS`.

use sqlparser::ast::{Expr, Spanned, WindowFrameBound, WindowFrameUnits};

use super::window::{Keys, Written};
use crate::table::Type;
use crate::table::distinct::Distinct;
use crate::table::program::{Constant, Id};
use crate::table::relation::Relation;
use crate::table::sql::statement::Planner;
use crate::table::sql::{Kind, Term};
use crate::table::step::over::{Extent, Unit};
use crate::{Error, Result};

/// One end of a frame.
#[derive(Clone, Copy)]
struct Edge<'w> {
    /// -1 before the current row, and 1 after it.
    side: i8,
    /// `None` at the current row, or if it is unbounded.
    distance: Option<&'w Expr>,
}

impl<'w> Edge<'w> {
    fn of(bound: &'w WindowFrameBound) -> Self {
        match bound {
            WindowFrameBound::Preceding(distance) => Self { side: -1, distance: distance.as_deref() },
            WindowFrameBound::CurrentRow => Self { side: 0, distance: None },
            WindowFrameBound::Following(distance) => Self { side: 1, distance: distance.as_deref() },
        }
    }

    fn is_unbounded(self, side: i8) -> bool {
        self.side == side && self.distance.is_none()
    }
}

/// Each edge's offset from the current row.
fn offsets<T>(edges: [Edge; 2], mut length: impl FnMut(&Expr) -> Result<T>) -> Result<[Option<T>; 2]>
where
    T: From<i8> + std::ops::Mul<Output = T>,
{
    let [start, end] = edges.map(|edge| match edge.distance {
        Some(distance) => length(distance).map(|length| Some(length * edge.side.into())),
        None => Ok((edge.side == 0).then(|| 0.into())),
    });
    Ok([start?, end?])
}

impl Planner<'_> {
    pub(super) fn extent(
        &self,
        relation: &mut Relation,
        call: &Written,
        keys: &Keys,
        operands: &mut Distinct<Id>,
    ) -> Result<Extent> {
        let only_key = if let [key] = &keys.order[..] { Some((key.id, relation.ty(key.id))) } else { None };
        // Both give the peers, but only a range of times tells when a key can be forgotten.
        let by_peers = if only_key.is_some_and(|(_, ty)| ty == Type::Timestamp) { Unit::Range } else { Unit::Groups };
        let Some((frame, window_name)) = call.window.frame else { return Ok(Extent::Whole(by_peers, [None, Some(0)])) };
        let units = frame.units.to_string();
        let from = window_name.map_or(call.name(), |name| name.span).end;
        let refuse = |message: &str| Err(self.text.error_at_word(&units, from, message));

        let edges =
            [&frame.start_bound, frame.end_bound.as_ref().unwrap_or(&WindowFrameBound::CurrentRow)].map(Edge::of);
        let [start, end] = edges;
        if start.side > end.side || start.is_unbounded(1) || end.is_unbounded(-1) {
            return refuse("this frame ends before it starts: write BETWEEN the earlier end AND the later one");
        }
        let mut counted =
            |unit| Ok(Extent::Whole(unit, offsets(edges, |count| self.count(relation, count, 0, &units))?));
        let (key, ty) = match (&frame.units, only_key) {
            (WindowFrameUnits::Rows, _) => return counted(Unit::Rows),
            (WindowFrameUnits::Groups, _) => return counted(Unit::Groups),
            _ if start.distance.is_none() && end.distance.is_none() => return counted(by_peers),
            (_, Some((key, ty))) if ty == Type::Timestamp || ty.is_integer() || ty.is_float() => (key, ty),
            _ => return refuse("to measure a RANGE, ORDER BY one time or one number: else write ROWS or GROUPS"),
        };

        let mut is_whole = !ty.is_float();
        for distance in edges.iter().filter_map(|edge| edge.distance) {
            let kind = self.distance(relation, distance, ty)?.kind;
            is_whole &= kind == Kind::Interval || kind.is(Type::is_integer);
        }
        if is_whole {
            let length = |distance: &Expr| {
                let id = self.distance(relation, distance, ty)?.id;
                match relation.program.constant_at(id) {
                    Some(&Constant::Int(length @ 0..)) => Ok(length),
                    _ => Err(self.not_a_distance(distance, ty)),
                }
            };
            return Ok(Extent::Whole(Unit::Range, offsets(edges, length)?));
        }
        let real = if ty == Type::F32 { ty } else { Type::F64 };
        let length = |distance: &Expr| {
            let term = self.distance(relation, distance, ty)?;
            let id = self.binder(relation).convert(term, Kind::Plain(real))?.id;
            match relation.program.constant_at(id) {
                Some(&Constant::Float(bits)) if (0.0..f64::INFINITY).contains(&f64::from_bits(bits)) => {
                    Ok(f64::from_bits(bits))
                }
                _ => Err(self.not_a_distance(distance, ty)),
            }
        };
        let offsets = offsets(edges, length)?;
        Ok(Extent::Real(operands.place_of(self.binder(relation).cast(key, real)), real, offsets))
    }

    /// Along a key of this type.
    fn distance(&self, relation: &mut Relation, distance: &Expr, ty: Type) -> Result<Term> {
        let term = self.binder(relation).bind(distance)?;
        let fits = if ty == Type::Timestamp { term.kind == Kind::Interval } else { term.kind.is_number() };
        if fits { Ok(term) } else { Err(self.not_a_distance(distance, ty)) }
    }

    fn not_a_distance(&self, distance: &Expr, ty: Type) -> Error {
        let wanted =
            if ty == Type::Timestamp { "length of time, such as INTERVAL 5 MINUTE" } else { "number of 0 or more" };
        let message = format!("this RANGE is along a key of {ty}: write a constant {wanted}");
        self.text.error_in(distance.span(), message)
    }
}
