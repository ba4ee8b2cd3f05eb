//! Control flow, for samples that may not all go the same way.
//!
//! While they agree, the code jumps. Where they do not, the samples that would have jumped *wait* at the end of a
//! scope, and the code goes on for those that are still *active*. No loop is entered or repeated with none active.

use std::cmp::Ordering;

use super::variables::Variable;
use super::{Finding, Key, Outcome, Translator};
use crate::pipeline::jit::emit::{Label, Number, Register};
use crate::pipeline::jit::liveness::Live;

static NOTHING: Live = Live::new();

/// What leads to the end of a scope.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Return,
    /// A `break` from a loop, or from a `switch` if there is no key.
    Break(Option<Key>),
    Continue,
    /// An `if` on which the samples disagree, or one of its sides.
    Branch,
}

pub struct Scope<'a> {
    kind: Kind,
    end: Label,
    /// How many calls lie around it.
    calls: usize,
    /// What the samples that wait at its end still need.
    live: &'a Live,
    /// The samples that entered, less those that have left for the end of an outer scope.
    members: Option<Register>,
    has_waiting: bool,
    has_lost_members: bool,
}

/// One side of an `if`.
pub struct Side<'a> {
    pub is_empty: bool,
    /// Whether it is worth a test that any sample takes it. It has to be if it may loop.
    pub is_long: bool,
    /// What the samples that do not take it still need.
    pub live: &'a Live,
}

impl<'a> Translator<'a> {
    fn are_all_active(&self) -> bool {
        !self.scopes.iter().any(|scope| scope.has_waiting)
    }

    fn active(&self) -> Number {
        self.active.filter(|_| !self.are_all_active()).map_or(Number::bool(true), |active| self.emit.get(active))
    }

    pub(super) fn set_active(&self, samples: Number) {
        self.active.into_iter().for_each(|active| self.emit.set(active, samples));
    }

    /// The active samples, if a store to this variable must leave the others' values alone.
    pub(super) fn mask_for(&self, variable: &Variable) -> Option<Number> {
        let needs_it = |scope: &Scope| match scope.calls.cmp(&variable.calls) {
            Ordering::Less => false,
            Ordering::Equal => variable.local.is_none_or(|local| scope.live.contains(&local)),
            Ordering::Greater => true,
        };
        self.scopes.iter().any(|scope| scope.has_waiting && needs_it(scope)).then(|| self.active())
    }

    pub(super) fn open(&mut self, kind: Kind, live: Option<&'a Live>) {
        let members = self.active.map(|_| self.emit.register(self.active(), true));
        self.scopes.push(Scope {
            kind,
            end: Label::default(),
            calls: self.calls,
            live: live.unwrap_or(&NOTHING),
            members,
            has_waiting: kind == Kind::Branch,
            has_lost_members: false,
        });
        // What an earlier iteration of a loop has set aside is waiting from the start of the next.
        if let Kind::Break(Some(key)) = kind {
            for (finding, target) in [(Finding::Breaks(key), kind), (Finding::Returns(key), Kind::Return)] {
                if self.knows(finding) {
                    self.scopes.iter_mut().rfind(|scope| scope.kind == target).expect("it was left").has_waiting = true;
                }
            }
        }
    }

    fn end_scope(&mut self) -> Scope<'a> {
        let mut scope = self.scopes.pop().expect("a scope is open");
        self.emit.place(std::mem::take(&mut scope.end));
        scope
    }

    /// Ends the innermost scope, and takes up the samples that wait there.
    pub(super) fn close(&mut self) {
        let scope = self.end_scope();
        let Some(members) = scope.members.filter(|_| scope.has_waiting && self.emit.is_reachable()) else { return };
        self.set_active(if self.are_all_active() { Number::bool(true) } else { self.emit.get(members) });
        if scope.has_lost_members {
            self.skip_if_none_active();
        }
    }

    fn skip_if_none_active(&mut self) {
        let active = self.active();
        if let Some(scope) = self.scopes.iter_mut().rfind(|scope| scope.has_waiting) {
            self.emit.jump_unless(active, &mut scope.end);
        }
    }

    /// Sends the active samples to the end of the innermost scope of this kind.
    pub(super) fn leave(&mut self, is_target: fn(Kind) -> bool) {
        let target = self.scopes.iter().rposition(|scope| is_target(scope.kind)).expect("naga has checked the jump");
        let Some(nearest) = (target + 1..self.scopes.len()).rfind(|&depth| self.scopes[depth].has_waiting) else {
            return self.emit.jump(&mut self.scopes[target].end);
        };
        let staying = self.emit.not(self.active());
        self.scopes[target].has_waiting = true;
        for depth in target..self.scopes.len() {
            if let Kind::Break(Some(key)) = self.scopes[depth].kind {
                self.note(if depth == target { Finding::Breaks(key) } else { Finding::Returns(key) });
            }
        }
        for scope in &mut self.scopes[target + 1..] {
            let members = scope.members.expect("only vectors have waiting samples");
            self.emit.set(members, self.emit.and(self.emit.get(members), staying));
            scope.has_lost_members = true;
        }
        self.emit.jump(&mut self.scopes[nearest].end);
    }

    /// An `if`. `write` is called with 0 for its first side, and with 1 for its `else`.
    pub(super) fn branch(
        &mut self,
        condition: Number,
        sides: [Side<'a>; 2],
        mut write: impl FnMut(&mut Self, usize) -> Outcome,
    ) -> Outcome {
        if !condition.is_varying() {
            let mut otherwise = Label::default();
            let mut end = Label::default();
            self.emit.jump_unless(condition, &mut otherwise);
            write(self, 0)?;
            self.emit.jump(&mut end);
            self.emit.place(otherwise);
            write(self, 1)?;
            self.emit.place(end);
            return Ok(());
        }
        let entering = self.active();
        self.open(Kind::Branch, None);
        for (index, side) in sides.into_iter().enumerate().filter(|(_, side)| !side.is_empty) {
            self.set_active(self.emit.and(entering, if index == 0 { condition } else { self.emit.not(condition) }));
            self.open(Kind::Branch, Some(side.live));
            if side.is_long {
                self.skip_if_none_active();
            }
            write(self, index)?;
            self.end_scope();
        }
        self.close();
        Ok(())
    }

    /// Counts towards the limit that ends an endless loop.
    pub(super) fn take_steps(&mut self, count: u64) {
        let emit = &self.emit;
        let left = emit.subtract(emit.get(self.steps), Number::constant(naga::Scalar::I64, count));
        emit.set(self.steps, left);
        emit.jump_unless(emit.at_most(left.alike(0.0), left), &mut self.out_of_steps);
    }
}
