//! Some of the tables of a `FROM` clause, joined.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::conditions::{Conditions, Tables};
use crate::table::Type;
use crate::table::program::Id;
use crate::table::relation::{Delay, Relation, Side, Stepped};
use crate::table::scope::Scope;
use crate::table::step::{Lag, StepPlan};

pub struct Part {
    /// Its scope means nothing until all the parts are one.
    pub relation: Relation,
    pub tables: Tables,
    /// What messages call each table.
    pub names: Vec<String>,
    /// The relation's node for each input of the conditions that belongs to these tables.
    pub columns: BTreeMap<Id, Id>,
}

impl Part {
    /// The relation's node for a node of the conditions that reads no other tables.
    pub fn copy(&mut self, conditions: &Conditions, id: Id) -> Id {
        conditions.copy(id, &mut self.relation.program, |id| self.columns.get(&id).copied())
    }

    pub fn keep(&mut self, conditions: &Conditions, tests: &[Id]) {
        let tests = conditions.copy_tests(tests, &mut self.relation.program, |id| self.columns.get(&id).copied());
        self.relation.tests.extend(tests);
    }

    /// A node by which the rows can be put in order.
    pub fn time(&self) -> Option<(Id, Lag)> {
        let mut nodes = self.relation.time.iter().chain(self.columns.values());
        nodes.find_map(|&id| Some((id, self.relation.lag(id)?)))
    }

    /// What a step makes of two parts, given each one's operands and delay.
    pub fn through(
        plan: Arc<dyn StepPlan>,
        parts: [Self; 2],
        operands: [Vec<Id>; 2],
        delays: [Delay; 2],
        results: &[(Type, Option<Lag>)],
    ) -> Self {
        let mut tables = 0;
        let mut names = Vec::new();
        let mut inputs = Vec::new();
        let mut sides = Vec::new();
        for ((mut part, operands), delay) in parts.into_iter().zip(operands).zip(delays) {
            tables |= part.tables;
            names.append(&mut part.names);
            inputs.extend(part.columns.keys().copied());
            part.relation.scope = Scope::of(part.columns.values().map(|&id| (String::new(), id)));
            sides.push(Side { relation: part.relation, operands, delay });
        }
        let Stepped { relation, other_scopes, .. } = Relation::through(plan, sides, results);
        let nodes = relation.scope.columns().iter().chain(other_scopes[0].columns()).map(|(_, id)| *id);
        let columns = inputs.into_iter().zip(nodes).collect();
        Self { relation, tables, names, columns }
    }
}
