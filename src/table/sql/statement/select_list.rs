//! The select list: what `*` stands for, and what each column is called.

use hashbrown::HashSet;
use sqlparser::ast::{
    ExcludeSelectItem, Expr, ObjectName, Select, SelectItem, SelectItemQualifiedWildcardKind, Spanned,
    WildcardAdditionalOptions,
};

use super::Planner;
use crate::Result;
use crate::table::scope::Scope;

pub struct Item<'a> {
    pub name: String,
    pub meaning: Meaning<'a>,
}

#[derive(Clone, Copy)]
pub enum Meaning<'a> {
    Expr(&'a Expr),
    /// Of a `*`. Two columns of a join may have one name, so this goes by the place among all, or among a table's.
    Column {
        table: Option<&'a str>,
        place: usize,
    },
}

/// The last part of a name.
pub fn plain(name: &ObjectName) -> &str {
    name.0.last().and_then(|part| part.as_ident()).map_or("", |ident| &ident.value)
}

impl<'a> Planner<'a> {
    pub(super) fn items(&self, select: &'a Select, scope: &Scope) -> Result<Vec<Item<'a>>> {
        let mut items = Vec::new();
        if select.projection.is_empty() {
            items.extend(all_columns(None, scope));
        }
        for item in &select.projection {
            match item {
                SelectItem::UnnamedExpr(expr) => items.push(Item { name: name_of(expr), meaning: Meaning::Expr(expr) }),
                SelectItem::ExprWithAlias { expr, alias } => {
                    items.push(Item { name: alias.value.clone(), meaning: Meaning::Expr(expr) });
                }
                SelectItem::Wildcard(options) => items.extend(self.starred(None, scope, options)?),
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                    let table = plain(name);
                    let own = scope.table(table).ok_or_else(|| {
                        let tables = scope.table_names().collect::<Vec<_>>().join(", ");
                        self.text.error_in(name.span(), format!("there is no table `{table}` here: FROM has {tables}"))
                    })?;
                    items.extend(self.starred(Some(table), own, options)?);
                }
                _ => {
                    return Err(self.text.error_in(item.span(), "write `expression AS name`, a column's name, or `*`"));
                }
            }
            Scope::check_width(items.len())?;
        }
        if items.is_empty() {
            return Err(self
                .text
                .error_in(select.select_token.0.span, "this SELECT gives no column: keep at least one"));
        }
        rename_repeats(&mut items);
        Ok(items)
    }

    fn starred(
        &self,
        table: Option<&'a str>,
        scope: &Scope,
        options: &'a WildcardAdditionalOptions,
    ) -> Result<Vec<Item<'a>>> {
        let WildcardAdditionalOptions { opt_ilike: None, opt_except: None, opt_rename: None, opt_alias: None, .. } =
            options
        else {
            let message = "`*` takes only EXCLUDE (…) and REPLACE (…): else list the columns";
            return Err(self.text.error_in(options.wildcard_token.0.span, message));
        };
        let mut items: Vec<Item> = all_columns(table, scope).collect();
        let is_called = |item: &Item, name: &str| item.name.to_lowercase() == name.to_lowercase();
        let excluded = match &options.opt_exclude {
            None => &[][..],
            Some(ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
            Some(ExcludeSelectItem::Multiple(names)) => names,
        };
        for name in excluded {
            let written: Vec<_> = name.0.iter().filter_map(|part| Some(part.as_ident()?.value.as_str())).collect();
            let written = written.join(".");
            scope.find(&written).ok_or_else(|| self.text.error_in(name.span(), scope.lacks(&written)))?;
            items.retain(|item| !is_called(item, &written));
        }
        for replacement in options.opt_replace.iter().flat_map(|replace| &replace.items) {
            let name = &replacement.column_name;
            let item = items.iter_mut().find(|item| is_called(item, &name.value));
            let item = item.ok_or_else(|| self.text.error_in(name.span, scope.lacks(&name.value)))?;
            item.meaning = Meaning::Expr(&replacement.expr);
        }
        Ok(items)
    }
}

fn all_columns<'a>(table: Option<&'a str>, scope: &Scope) -> impl Iterator<Item = Item<'a>> {
    let names = scope.columns().iter().map(|(name, _)| name.clone());
    names.enumerate().map(move |(place, name)| Item { name, meaning: Meaning::Column { table, place } })
}

fn name_of(expr: &Expr) -> String {
    match expr {
        Expr::Identifier(name) => name.value.clone(),
        Expr::CompoundIdentifier(parts) => parts[parts.len() - 1].value.clone(),
        _ => expr.to_string(),
    }
}

/// A second `ts` becomes `ts_1`, as when DuckDB writes a file.
fn rename_repeats(items: &mut [Item]) {
    let written: HashSet<String> = items.iter().map(|item| item.name.clone()).collect();
    let mut taken = HashSet::new();
    for item in items {
        if !taken.insert(item.name.clone()) {
            let mut names = (1..).map(|number| format!("{}_{number}", item.name));
            let free = names.find(|name| !written.contains(name) && taken.insert(name.clone()));
            item.name = free.expect("numbers do not run out");
        }
    }
}
