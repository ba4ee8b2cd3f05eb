//! Reads the syntax of `FROM` into a tree of joins, and refuses the joins that cannot run.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use sqlparser::ast::{Expr, Join, JoinConstraint, JoinOperator, ObjectName, Spanned, TableFactor, TableWithJoins};

use super::choice::{AsOf, key_of};
use super::conditions::{Conditions, Tables};
use super::part::Part;
use super::tree::Tree;
use crate::limits::MAX_SCANS;
use crate::table::Type;
use crate::table::program::{Id, Op};
use crate::table::scope::Scope;
use crate::table::sql::Binder;
use crate::table::sql::as_of::AS_OF_FORM;
use crate::table::sql::statement::Planner;
use crate::table::step::join::{LEFT, RIGHT};
use crate::{Error, Result};

const _: () = assert!(MAX_SCANS <= Tables::BITS as usize, "each table has a bit, and at least one scan");

pub struct Reader<'p, 'a> {
    planner: &'p mut Planner<'a>,
    pub conditions: Conditions,
    /// How many tables have been read.
    tables: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind<'a> {
    Inner,
    Cross,
    Left,
    Right,
    AsOf(&'a Expr),
}

/// The kind of a join and its constraint, or else the word that is not supported and what to write in its place.
fn kind_of(join: &Join) -> Result<(Kind<'_>, &JoinConstraint), (&'static str, &'static str)> {
    use JoinOperator as Sql;
    let (kind, constraint) = match &join.join_operator {
        Sql::AsOf { match_condition, constraint } => (Kind::AsOf(match_condition), constraint),
        _ if join.global => return Err(("GLOBAL", "leave the word out")),
        Sql::Join(constraint) | Sql::Inner(constraint) => (Kind::Inner, constraint),
        Sql::CrossJoin(constraint) => (Kind::Cross, constraint),
        Sql::Left(constraint) | Sql::LeftOuter(constraint) => (Kind::Left, constraint),
        Sql::Right(constraint) | Sql::RightOuter(constraint) => (Kind::Right, constraint),
        Sql::FullOuter(_) => {
            return Err(("FULL", "write a LEFT JOIN b, then UNION ALL with b LEFT JOIN a WHERE a.key IS NULL"));
        }
        Sql::Semi(_) | Sql::LeftSemi(_) | Sql::RightSemi(_) => {
            return Err(("SEMI", "JOIN a subquery that has one row for each key, by GROUP BY or DISTINCT"));
        }
        Sql::Anti(_) | Sql::LeftAnti(_) | Sql::RightAnti(_) => {
            return Err(("ANTI", "write a LEFT JOIN b ON … WHERE b.key IS NULL"));
        }
        Sql::CrossApply | Sql::OuterApply => return Err(("APPLY", "write JOIN … ON")),
        Sql::StraightJoin(_) => return Err(("STRAIGHT_JOIN", "write JOIN")),
        Sql::ArrayJoin | Sql::LeftArrayJoin | Sql::InnerArrayJoin => return Err(("ARRAY", "no column holds a list")),
    };
    match constraint {
        JoinConstraint::Natural => Err(("NATURAL", "name the columns with USING")),
        JoinConstraint::UsingAlias(..) => Err(("USING … AS", "leave out the alias")),
        JoinConstraint::Using(_) if kind == Kind::Right => Err(("RIGHT … USING", "write ON, or swap the tables")),
        _ => Ok((kind, constraint)),
    }
}

impl<'p, 'a> Reader<'p, 'a> {
    pub fn new(planner: &'p mut Planner<'a>) -> Self {
        Self { planner, conditions: Conditions::default(), tables: 0 }
    }

    fn error_in(&self, part: &impl Spanned, message: impl Into<String>) -> Error {
        self.planner.text.error_in(part.span(), message)
    }

    /// The items between commas, and all that they let an expression name.
    pub fn list(&mut self, from: &'a [TableWithJoins]) -> Result<(Vec<Tree>, Scope)> {
        let mut items = Vec::new();
        let mut scope = Scope::default();
        for item in from {
            let (tree, own) = self.chain(item)?;
            items.push(tree);
            scope = self.merged(scope, own, &[], &item.relation)?;
        }
        Ok((items, scope))
    }

    fn merged(&self, left: Scope, right: Scope, using: &[String], place: &TableFactor) -> Result<Scope> {
        if let Some(name) = right.table_names().find(|name| !name.is_empty() && left.table(name).is_some()) {
            return Err(self.error_in(place, format!("two tables here are called `{name}`: rename one with AS")));
        }
        Ok(left.joined(right, using))
    }

    fn chain(&mut self, chain: &'a TableWithJoins) -> Result<(Tree, Scope)> {
        let mut left = self.table(&chain.relation)?;
        for (place, join) in chain.joins.iter().enumerate() {
            let (kind, constraint) = kind_of(join).map_err(|(words, remedy)| {
                let before = chain.joins[..place].last().map_or_else(|| chain.relation.span(), Spanned::span);
                let first_word = words.split(' ').next().unwrap_or(words);
                self.planner.text.error_at_word(
                    first_word,
                    before.end,
                    format!("Ringmill has no {words} join: {remedy}"),
                )
            })?;
            left = self.join(left, join, kind, constraint)?;
        }
        Ok(left)
    }

    fn table(&mut self, factor: &'a TableFactor) -> Result<(Tree, Scope)> {
        if let TableFactor::NestedJoin { table_with_joins, alias: None } = factor {
            return self.chain(table_with_joins);
        }
        let relation = self.planner.table(factor)?;
        let tables = 1 << self.tables;
        self.tables += 1;
        let mut inputs = HashMap::new();
        for id in relation.scope.ids() {
            inputs.entry(id).or_insert_with(|| self.conditions.input(tables, relation.ty(id)));
        }
        let scope = relation.scope.moved(&|id| inputs.get(&id).copied());
        let name = scope.table_names().find(|name| !name.is_empty());
        let names = vec![name.map_or("a subquery".into(), |name| format!("`{name}`"))];
        let columns: BTreeMap<Id, Id> = inputs.into_iter().map(|(id, input)| (input, id)).collect();
        Ok((Tree::Table(Box::new(Part { relation, tables, names, columns })), scope))
    }

    fn join(
        &mut self,
        (left, left_scope): (Tree, Scope),
        join: &'a Join,
        kind: Kind,
        constraint: &JoinConstraint,
    ) -> Result<(Tree, Scope)> {
        let (right, right_scope) = self.table(&join.relation)?;
        let mut on = Vec::new();
        let mut using = Vec::new();
        if let JoinConstraint::Using(names) = constraint {
            for written in names {
                let parts: Vec<_> =
                    written.0.iter().filter_map(|part| part.as_ident()).map(|part| &*part.value).collect();
                let name = parts.join(".");
                on.push(self.equal_columns(&name, written, [&left_scope, &right_scope])?);
                using.push(name);
            }
        }
        let scope = self.merged(left_scope, right_scope, &using, &join.relation)?;
        match constraint {
            JoinConstraint::On(condition) => on = self.conjuncts(condition, &scope)?,
            JoinConstraint::None if matches!(kind, Kind::Inner | Kind::Left | Kind::Right) => {
                let message = "this join has no condition: add ON or USING, or write CROSS JOIN to pair all rows";
                return Err(self.error_in(&join.relation, message));
            }
            _ => {}
        }
        let mut as_of = None;
        let mut keeps_unmatched = matches!(kind, Kind::Left | Kind::Right);
        if let Kind::AsOf(comparison) = kind {
            let tables = [left.tables(), right.tables()];
            let is_shared = |test: Id| tables.iter().all(|side| side & self.conditions.tables(test) != 0);
            if on.iter().any(|&test| is_shared(test) && key_of(&self.conditions, test, tables).is_none()) {
                let message =
                    "an as-of join compares its sides in ON only with `=`: test the row that it finds in WHERE";
                return Err(self.error_in(constraint, message));
            }
            as_of = Some(self.as_of(comparison, &scope, tables)?);
            // See `mark_as_of`.
            keeps_unmatched = join.global;
        }
        let sides = Box::new(if kind == Kind::Right { [right, left] } else { [left, right] });
        Ok((Tree::Join { sides, on, keeps_unmatched, as_of }, scope))
    }

    fn bound<T>(&mut self, scope: &Scope, bind: impl FnOnce(&mut Binder) -> Result<T>) -> Result<T> {
        let bound = bind(&mut Binder::within(&self.planner.text, &mut self.conditions.program, scope));
        self.conditions.survey();
        bound
    }

    pub fn conjuncts(&mut self, condition: &Expr, scope: &Scope) -> Result<Vec<Id>> {
        let test = self.bound(scope, |binder| binder.test(condition))?;
        Ok(self.conditions.conjuncts(test))
    }

    /// The test that one name in `USING` stands for.
    fn equal_columns(&mut self, name: &str, written: &ObjectName, scopes: [&Scope; 2]) -> Result<Id> {
        let column =
            |side: usize, which: &str| match scopes[side].find(name) {
                Some(_) if scopes[side].is_ambiguous(name) => Err(self
                    .error_in(written, format!("the {which} side has two columns `{name}`: write ON, and say which"))),
                Some(id) => Ok(id),
                None => Err(self.error_in(written, format!("on the {which} side, {}", scopes[side].lacks(name)))),
            };
        let ids = [column(LEFT, "left")?, column(RIGHT, "right")?];
        self.conditions.program.source = format!("USING ({name})");
        let equal = self.bound(scopes[LEFT], |binder| {
            let terms = ids.map(|id| binder.term_of(id));
            binder.compare(Op::Equal, terms, false)
        });
        equal.map(|term| term.id).map_err(|error| self.planner.text.narrowed(error, written))
    }

    fn as_of(&mut self, comparison: &Expr, scope: &Scope, tables: [Tables; 2]) -> Result<AsOf> {
        let test = self.bound(scope, |binder| binder.test(comparison))?;
        let conditions = &self.conditions;
        let (less, gap) = if let (Op::Not, &[less]) = conditions.node(test) { (less, 0) } else { (test, 1) };
        let times = match conditions.node(less) {
            (Op::Less, &[a, b]) => Some(if gap == 0 { [a, b] } else { [b, a] }),
            _ => None,
        };
        let Some(times) = times.filter(|&[left, right]| conditions.opposed(left, right, tables) == Some([left, right]))
        else {
            let message = format!("an as-of join looks back from its left side, with >= or >: write `{AS_OF_FORM}`");
            return Err(self.error_in(comparison, message));
        };
        if matches!(conditions.program.ty(times[LEFT]), Type::String | Type::Bytes) {
            return Err(self.error_in(comparison, "MATCH_CONDITION compares times or numbers, not text: CAST it"));
        }
        let is_not_null = times.map(|time| self.conditions.is_not_null(time));
        let never_null = times.map(|time| self.conditions.never_null(time));
        Ok(AsOf { times, is_not_null, never_null, gap })
    }
}
