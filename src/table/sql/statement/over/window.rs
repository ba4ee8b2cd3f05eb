//! What follows `OVER`: named windows, and the keys of a partition and of its order.

use sqlparser::ast::{
    Expr, Function, Ident, NamedWindowDefinition, NamedWindowExpr, OrderByExpr, Select, Spanned, WindowFrame,
    WindowSpec, WindowType,
};
use sqlparser::tokenizer::Span;

use crate::Result;
use crate::table::program::Id;
use crate::table::relation::Relation;
use crate::table::sql::statement::Planner;
use crate::table::sql::statement::order::{OrderKey, listed};

/// With all that it takes from named windows.
#[derive(Clone, Copy, Default)]
pub struct Window<'w> {
    partition: &'w [Expr],
    order: &'w [OrderByExpr],
    /// The frame, and the name of the window that has it, if that has one.
    pub frame: Option<(&'w WindowFrame, Option<&'w Ident>)>,
}

/// One call.
pub struct Written<'w> {
    pub expr: &'w Expr,
    pub function: &'w Function,
    pub window: Window<'w>,
}

#[derive(PartialEq)]
pub struct Keys {
    /// If any has a lag, the one that the clock passes soonest is first.
    pub partition: Vec<Id>,
    pub order: Vec<OrderKey>,
}

impl Window<'_> {
    /// Without the frame.
    pub fn clause(self) -> String {
        let parts = [("PARTITION BY", listed(self.partition)), ("ORDER BY", listed(self.order))];
        let parts = parts.iter().filter(|(_, keys)| !keys.is_empty()).map(|(words, keys)| format!("{words} {keys}"));
        format!("OVER ({})", parts.collect::<Vec<_>>().join(" "))
    }
}

impl Written<'_> {
    pub fn name(&self) -> Span {
        self.function.name.span()
    }
}

fn is_called(definition: &NamedWindowDefinition, name: &Ident) -> bool {
    definition.0.value.to_lowercase() == name.value.to_lowercase()
}

impl Planner<'_> {
    pub(super) fn written<'w>(&self, expr: &'w Expr, select: &'w Select) -> Result<Written<'w>> {
        let Expr::Function(function @ Function { over: Some(over), .. }) = expr else { unreachable!("it has OVER") };
        // A named window can build on those before it.
        let mut named: Vec<(&NamedWindowDefinition, Window)> = Vec::new();
        for definition @ NamedWindowDefinition(name, meaning) in &select.named_window {
            if named.iter().any(|(own, _)| is_called(own, name)) {
                return Err(self.text.error_in(name.span, format!("two windows are called `{name}`: rename one")));
            }
            let window = match meaning {
                NamedWindowExpr::NamedWindow(other) => self.named_window(other, &named)?,
                NamedWindowExpr::WindowSpec(spec) => self.window(spec, Some(name), &named)?,
            };
            named.push((definition, window));
        }
        let window = match over {
            WindowType::NamedWindow(name) => self.named_window(name, &named)?,
            WindowType::WindowSpec(spec) => self.window(spec, None, &named)?,
        };
        Ok(Written { expr, function, window })
    }

    fn named_window<'w>(&self, name: &Ident, named: &[(&NamedWindowDefinition, Window<'w>)]) -> Result<Window<'w>> {
        named.iter().find(|(own, _)| is_called(own, name)).map(|(_, window)| *window).ok_or_else(|| {
            let message = format!(
                "there is no window `{name}` here: define it with WINDOW {name} AS (PARTITION BY … ORDER BY …)"
            );
            self.text.error_in(name.span, message)
        })
    }

    fn window<'w>(
        &self,
        spec: &'w WindowSpec,
        own_name: Option<&'w Ident>,
        named: &[(&NamedWindowDefinition, Window<'w>)],
    ) -> Result<Window<'w>> {
        let frame = spec.window_frame.as_ref().map(|frame| (frame, own_name));
        let own = Window { partition: &spec.partition_by, order: &spec.order_by, frame };
        let Some(name) = &spec.window_name else { return Ok(own) };
        let base = self.named_window(name, named)?;
        let clashes = [
            (base.frame.is_some(), "a frame"),
            (!base.partition.is_empty() && !own.partition.is_empty(), "a PARTITION BY"),
            (!base.order.is_empty() && !own.order.is_empty(), "an ORDER BY"),
        ];
        if let Some((_, part)) = clashes.iter().find(|(clashes, _)| *clashes) {
            let message =
                format!("`{name}` has {part} already: write OVER {name} with no brackets, or spell the window out");
            return Err(self.text.error_in(name.span, message));
        }
        Ok(Window {
            partition: if own.partition.is_empty() { base.partition } else { own.partition },
            order: if own.order.is_empty() { base.order } else { own.order },
            frame,
        })
    }

    pub(super) fn keys(&self, relation: &mut Relation, window: Window) -> Result<Keys> {
        let mut binder = self.binder(relation);
        let mut partition = window.partition.iter().map(|key| binder.value(key)).collect::<Result<Vec<_>>>()?;
        let order =
            window.order.iter().map(|key| self.directed(binder.value(&key.expr)?, key)).collect::<Result<_>>()?;
        partition.sort_by_key(|&id| relation.lag(id).map_or(i128::MAX, |lag| lag.most - lag.least));
        Ok(Keys { partition, order })
    }
}
