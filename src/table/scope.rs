//! What an expression can name.

use hashbrown::{HashMap, HashSet};
use sqlparser::ast::Expr;

use super::Schema;
use super::program::{Id, Op, Program};
use crate::Result;
use crate::error::{ensure, error};
use crate::limits::MAX_COLUMNS;

/// Columns in order, and the node that each is.
#[derive(Clone, Default)]
pub struct Scope {
    columns: Vec<(String, Id)>,
    /// The first column with each name, as it is written and in lower case.
    exact: HashMap<String, Id>,
    lowercase: HashMap<String, Id>,
    /// The columns of each table in `FROM`, under its name.
    tables: Vec<(String, Scope)>,
    /// Names, in lower case, that both sides of a join have.
    ambiguous: HashSet<String>,
    /// Names, in lower case, that `GROUP BY` has put out of reach.
    ungrouped: HashSet<String>,
    /// Keys, aggregates and window functions, which a step has worked out.
    computed: Vec<(Expr, Id)>,
    /// What the select list calls its expressions. A column of the same name comes first.
    pub aliases: Vec<(String, Expr)>,
}

impl Scope {
    pub fn of_inputs(schema: &Schema, program: &mut Program) -> Self {
        let inputs = schema.fields().iter().enumerate();
        Self::of(inputs.map(|(column, field)| (field.name.clone(), program.add(Op::Input(column), &[], field.ty))))
    }

    pub fn of(columns: impl IntoIterator<Item = (String, Id)>) -> Self {
        let mut scope = Self::default();
        columns.into_iter().for_each(|(name, id)| scope.push(name, id));
        scope
    }

    /// The columns alone, which can then also be named as this table's.
    pub fn named(&self, table: &str) -> Self {
        let plain = Self::of(self.columns.iter().cloned());
        Self { tables: vec![(table.into(), plain.clone())], ..plain }
    }

    /// Both sides of a join. A name in `using` stands for the left side's column, and `*` gives it once.
    pub fn joined(mut self, right: Self, using: &[String]) -> Self {
        let left_names: HashSet<String> = self.lowercase.keys().cloned().collect();
        for (name, id) in right.columns {
            let lowercase = name.to_lowercase();
            if using.iter().any(|shared| shared.to_lowercase() == lowercase) {
                continue;
            }
            if left_names.contains(&lowercase) {
                self.ambiguous.insert(lowercase);
            }
            self.push(name, id);
        }
        self.ambiguous.extend(right.ambiguous);
        self.tables.extend(right.tables);
        self
    }

    pub fn push(&mut self, name: String, id: Id) {
        self.lowercase.entry(name.to_lowercase()).or_insert(id);
        self.exact.entry(name.clone()).or_insert(id);
        self.columns.push((name, id));
    }

    pub fn columns(&self) -> &[(String, Id)] {
        &self.columns
    }

    pub fn schema(&self, program: &Program) -> Schema {
        Schema::new(self.columns.iter().map(|(name, id)| (name, program.ty(*id))))
    }

    /// The column with this name, in this case if there is one and else in any.
    pub fn find(&self, name: &str) -> Option<Id> {
        self.exact.get(name).or_else(|| self.lowercase.get(&name.to_lowercase())).copied()
    }

    /// Whether this very name stands for this node.
    pub fn has(&self, name: &str, id: Id) -> bool {
        self.exact.get(name) == Some(&id)
    }

    pub fn table(&self, name: &str) -> Option<&Self> {
        self.tables.iter().find(|(own, _)| own.to_lowercase() == name.to_lowercase()).map(|(_, columns)| columns)
    }

    /// A table that is known to be there, or with no name all of them.
    pub fn of_table(&self, name: Option<&str>) -> &Self {
        name.and_then(|name| self.table(name)).unwrap_or(self)
    }

    pub fn alias(&self, name: &str) -> Option<&(String, Expr)> {
        self.aliases.iter().find(|(alias, _)| alias.to_lowercase() == name.to_lowercase())
    }

    pub fn table_names(&self) -> impl Iterator<Item = &str> {
        self.tables.iter().map(|(name, _)| name.as_str())
    }

    pub fn is_ambiguous(&self, name: &str) -> bool {
        !self.ambiguous.is_empty() && self.ambiguous.contains(&name.to_lowercase())
    }

    pub fn is_ungrouped(&self, name: &str) -> bool {
        self.ungrouped.contains(&name.to_lowercase())
    }

    pub fn has_ungrouped(&self) -> bool {
        !self.ungrouped.is_empty()
    }

    pub fn add_computed(&mut self, expr: Expr, id: Id) {
        self.computed.push((expr, id));
    }

    pub fn computed(&self, expr: &Expr) -> Option<Id> {
        self.computed.iter().find(|(own, _)| own == expr).map(|(_, id)| *id)
    }

    /// Every node that can be named, some of them more than once.
    pub fn ids(&self) -> Vec<Id> {
        let columns = self.columns.iter().chain(self.tables.iter().flat_map(|(_, table)| &table.columns));
        columns.map(|(_, id)| *id).chain(self.computed.iter().map(|(_, id)| *id)).collect()
    }

    /// The same names after a step. Those for whose nodes `after` has none were left behind by `GROUP BY`.
    pub fn moved(&self, after: &impl Fn(Id) -> Option<Id>) -> Self {
        let mut scope =
            Self { ambiguous: self.ambiguous.clone(), ungrouped: self.ungrouped.clone(), ..Self::default() };
        for (name, id) in &self.columns {
            match after(*id) {
                Some(id) => scope.push(name.clone(), id),
                None => _ = scope.ungrouped.insert(name.to_lowercase()),
            }
        }
        scope.tables = self.tables.iter().map(|(name, table)| (name.clone(), table.moved(after))).collect();
        scope.computed = self.computed.iter().filter_map(|(expr, id)| Some((expr.clone(), after(*id)?))).collect();
        scope.aliases = self.aliases.clone();
        scope
    }

    pub fn check_width(columns: usize) -> Result<()> {
        ensure!(columns <= MAX_COLUMNS, Pipeline, "a table has at most {MAX_COLUMNS} columns: name fewer");
        Ok(())
    }

    pub fn check_names(&self) -> Result<()> {
        Self::check_width(self.columns.len())?;
        let mut seen = HashSet::new();
        let repeated = self.columns.iter().find(|(name, _)| !seen.insert(name));
        repeated.map_or(Ok(()), |(name, _)| {
            Err(error!(Pipeline, "two columns are called `{name}`: rename one, with AS in a select list"))
        })
    }

    /// Why a name is no column, and what might be meant.
    pub fn lacks(&self, name: &str) -> String {
        let names: Vec<&str> = self.columns.iter().map(|(own, _)| own.as_str()).collect();
        match nearest(name, &names) {
            Some(near) => format!("there is no column `{name}`: did you mean `{near}`?"),
            None => format!("there is no column `{name}`: the columns here are {}", names.join(", ")),
        }
    }
}

pub fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let distance = |known: &&str| strsim::damerau_levenshtein(&name.to_lowercase(), &known.to_lowercase());
    known.iter().copied().min_by_key(distance).filter(|near| distance(near) <= name.len() / 3 + 1)
}
