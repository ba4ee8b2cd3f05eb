//! Which local variables a sample still needs while it waits for the others in its vectors.
//!
//! A store to any other variable may overwrite the waiting samples' values too. That spares a mask, and lets a loop's
//! counter stay one number for all samples.

use std::collections::{BTreeSet, HashMap};

use naga::{Block, Expression, Function, Handle, LocalVariable, Module, Statement};

pub type Live = BTreeSet<Handle<LocalVariable>>;

/// What is live where the samples that an `if`, a `switch` or a loop has set aside go on.
#[derive(Clone, Default, PartialEq)]
pub struct Waits {
    /// At the `else`, at any case, or at the loop's `continuing`.
    pub within: Live,
    pub after: Live,
}

/// Statements are known by their addresses, which lie on the heap and so outlast a move of the module.
pub struct Liveness(HashMap<usize, Waits>);

pub fn address_of<T>(item: &T) -> usize {
    std::ptr::from_ref(item).addr()
}

impl Liveness {
    pub fn new(module: &Module) -> Self {
        let mut waits = HashMap::new();
        for (_, function) in module.functions.iter() {
            let mut walk = Walk { function, waits: &mut waits, heads: HashMap::new(), has_grown: true };
            while std::mem::take(&mut walk.has_grown) {
                walk.block(&function.body, Live::new(), &Live::new(), &Live::new());
            }
        }
        Self(waits)
    }

    pub fn at(&self, statement: &Statement) -> &Waits {
        &self.0[&address_of(statement)]
    }
}

/// Goes through a function backwards.
struct Walk<'a> {
    function: &'a Function,
    waits: &'a mut HashMap<usize, Waits>,
    /// What is known so far to be live at the start of each loop.
    heads: HashMap<usize, Live>,
    has_grown: bool,
}

impl Walk<'_> {
    /// What is live before a block, given what is after it and where `break` and `continue` lead.
    fn block(&mut self, block: &Block, mut live: Live, at_break: &Live, at_continue: &Live) -> Live {
        for statement in block.iter().rev() {
            let key = address_of(statement);
            match statement {
                Statement::Emit(range) => live.extend(range.clone().filter_map(|handle| self.loaded(handle))),
                Statement::Call { arguments, .. } => {
                    live.extend(arguments.iter().filter_map(|&pointer| self.root(pointer)))
                }
                Statement::Store { pointer, .. } => {
                    if let Expression::LocalVariable(whole) = &self.function.expressions[*pointer] {
                        live.remove(whole);
                    }
                }
                Statement::Block(inner) => live = self.block(inner, live, at_break, at_continue),
                Statement::Break => live.clone_from(at_break),
                Statement::Continue => live.clone_from(at_continue),
                Statement::Return { .. } => live.clear(),
                Statement::If { accept, reject, .. } => {
                    let within = self.block(reject, live.clone(), at_break, at_continue);
                    let after = live.clone();
                    live = &self.block(accept, live, at_break, at_continue) | &within;
                    self.waits.insert(key, Waits { within, after });
                }
                Statement::Switch { cases, .. } => {
                    let after = live.clone();
                    for case in cases {
                        live.extend(self.block(&case.body, after.clone(), &after, at_continue));
                    }
                    self.waits.insert(key, Waits { within: live.clone(), after });
                }
                Statement::Loop { body, continuing, break_if } => {
                    let after = live;
                    let known = self.heads.remove(&key).unwrap_or_default();
                    let at_end = if break_if.is_some() { &known | &after } else { known.clone() };
                    let within = self.block(continuing, at_end, &after, at_continue);
                    live = &self.block(body, within.clone(), &after, &within) | &known;
                    self.has_grown |= live != known;
                    self.heads.insert(key, live.clone());
                    self.waits.insert(key, Waits { within, after });
                }
                _ => {}
            }
        }
        live
    }

    fn loaded(&self, expression: Handle<Expression>) -> Option<Handle<LocalVariable>> {
        if let Expression::Load { pointer } = self.function.expressions[expression] { self.root(pointer) } else { None }
    }

    /// The local variable that a pointer leads into.
    fn root(&self, pointer: Handle<Expression>) -> Option<Handle<LocalVariable>> {
        match self.function.expressions[pointer] {
            Expression::LocalVariable(variable) => Some(variable),
            Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => self.root(base),
            _ => None,
        }
    }
}
