//! Functions and their statements.

use naga::{AtomicFunction, Block, Expression, Function, Handle, Statement, SwitchCase, SwitchValue};

use super::control::{Kind, Side};
use super::{Frame, Key, Operand, Outcome, Translator, unsupported};
use crate::limits::jit::{INSTRUCTIONS_A_STEP, MAX_NESTING};
use crate::pipeline::jit::Refusal;
use crate::pipeline::jit::emit::Number;
use crate::pipeline::jit::liveness::{Live, Waits, address_of};
use crate::pipeline::jit::source::Source;

/// A side of an `if` with more expressions than this costs more than the test that may skip it.
const MOST_UNTESTED_EXPRESSIONS: usize = 12;

fn is_break(kind: Kind) -> bool {
    matches!(kind, Kind::Break(_))
}

fn side<'a>(function: &Function, block: &[Statement], live: &'a Live) -> Side<'a> {
    const LONG: usize = MOST_UNTESTED_EXPRESSIONS + 1;
    let weight = |handle| if matches!(function.expressions[handle], Expression::Math { .. }) { LONG / 2 } else { 1 };
    let weights = block.iter().map(|statement| match statement {
        Statement::Emit(range) => range.clone().map(weight).sum(),
        Statement::Store { .. } | Statement::Break | Statement::Continue | Statement::Return { .. } => 0,
        _ => LONG,
    });
    Side { is_empty: block.is_empty(), is_long: weights.sum::<usize>() >= LONG, live }
}

fn has_return(block: &[Statement]) -> bool {
    block.iter().any(|statement| match statement {
        Statement::Return { .. } => true,
        Statement::Block(body) | Statement::Loop { body, .. } => has_return(body),
        Statement::If { accept, reject, .. } => has_return(accept) || has_return(reject),
        Statement::Switch { cases, .. } => cases.iter().any(|case| has_return(&case.body)),
        _ => false,
    })
}

impl<'a> Translator<'a> {
    /// Writes out a function in place. It has no result if it never returns.
    pub(super) fn call(
        &mut self,
        source: &'a Source,
        handle: Handle<Function>,
        site: Key,
        arguments: Vec<Operand>,
    ) -> Outcome<Option<Operand>> {
        let function = &source.module.functions[handle];
        self.spend(1 + function.expressions.len())?;
        let frames = &mut self.findings.frames;
        let unused_id = frames.len() + 1;
        let id = *frames.entry(site).or_insert(unused_id);
        let values = vec![None; function.expressions.len()];
        let frame = &mut Frame { source, handle, function, id, arguments, locals: Vec::new(), result: None, values };
        self.calls += 1;
        for (handle, expression) in function.expressions.iter() {
            if let Expression::FunctionArgument(index) = *expression {
                let argument = frame.arguments[index as usize].clone();
                self.define(frame, handle, argument)?;
            }
        }
        for (handle, local) in function.local_variables.iter() {
            let first = local.init.map(|init| self.operand(frame, init)).transpose()?;
            frame.locals.push(self.declare((id, handle.index()), source.ty(local.ty), Some(handle), first)?);
        }
        let result = self.body(frame)?;
        self.calls -= 1;
        Ok(result)
    }

    fn body(&mut self, frame: &mut Frame<'a>) -> Outcome<Option<Operand>> {
        let function = frame.function;
        // Most functions return only at their end, and then the result needs no variable.
        if let [before @ .., Statement::Return { value }] = &function.body[..]
            && !has_return(before)
        {
            self.block(frame, before)?;
            return value.filter(|_| self.emit.is_reachable()).map(|value| self.operand(frame, value)).transpose();
        }
        if let Some(result) = &function.result {
            frame.result = Some(self.declare((frame.id, usize::MAX), frame.source.ty(result.ty), None, None)?);
        }
        self.open(Kind::Return, None);
        self.block(frame, &function.body)?;
        self.close();
        frame.result.take().filter(|_| self.emit.is_reachable()).map(|result| self.load(result)).transpose()
    }

    fn block(&mut self, frame: &mut Frame<'a>, block: &'a [Statement]) -> Outcome {
        self.blocks += 1;
        if self.blocks > MAX_NESTING {
            return Err(Refusal::TooDeep);
        }
        for statement in block {
            if self.emit.is_reachable() {
                self.spend(1)?;
                self.statement(frame, statement)?;
            }
        }
        self.blocks -= 1;
        Ok(())
    }

    fn statement(&mut self, frame: &mut Frame<'a>, statement: &'a Statement) -> Outcome {
        let site = (frame.id, address_of(statement));
        let source = frame.source;
        match statement {
            Statement::Emit(range) => {
                for handle in range.clone() {
                    let value = self.evaluate(frame, handle)?;
                    self.define(frame, handle, value)?;
                }
            }
            Statement::Block(inner) => self.block(frame, inner)?,
            Statement::If { condition, accept, reject } => {
                let Waits { within, after } = source.liveness.at(statement);
                let condition = self.number(frame, *condition)?;
                let sides = [side(frame.function, accept, within), side(frame.function, reject, after)];
                self.branch(condition, sides, |this, index| this.block(frame, [accept, reject][index]))?;
            }
            Statement::Switch { selector, cases } => {
                self.switch(frame, *selector, cases, source.liveness.at(statement))?
            }
            Statement::Loop { body, continuing, break_if } => {
                self.repeat(frame, site, [body, continuing], *break_if, source.liveness.at(statement))?;
            }
            Statement::Break => self.leave(is_break),
            Statement::Continue => self.leave(|kind| kind == Kind::Continue),
            Statement::Return { value } => {
                if let Some((value, result)) = value.zip(frame.result.clone()) {
                    let value = self.operand(frame, value)?;
                    self.store(&result, &value)?;
                }
                self.leave(|kind| kind == Kind::Return);
            }
            Statement::Store { pointer, value } => {
                let place = self.pointer(frame, *pointer)?;
                let value = self.operand(frame, *value)?;
                self.store(&place, &value)?;
            }
            Statement::Call { function, arguments, result } => {
                let arguments =
                    arguments.iter().map(|&argument| self.operand(frame, argument)).collect::<Outcome<Vec<_>>>()?;
                let value = match source.offered_name(*function) {
                    Some(name) => self.offered(name, *function, site, arguments)?,
                    None => self.call(source, *function, site, arguments)?,
                };
                if let Some((result, value)) = result.zip(value) {
                    self.define(frame, result, value)?;
                }
            }
            // A workgroup of one thread has nobody to wait for, and nobody to race.
            Statement::ControlBarrier(_) | Statement::MemoryBarrier(_) => {}
            Statement::WorkGroupUniformLoad { pointer, result } => {
                let place = self.pointer(frame, *pointer)?;
                let value = self.load(place)?;
                self.define(frame, *result, value)?;
            }
            Statement::Atomic { pointer, fun, value, result } => {
                let old = self.atomic(frame, *pointer, *fun, *value)?;
                if let Some(result) = result {
                    self.define(frame, *result, old.into())?;
                }
            }
            other => return unsupported(other),
        }
        Ok(())
    }

    /// Each case is an `if` that ends in a `break`, and the default comes last.
    fn switch(
        &mut self,
        frame: &mut Frame<'a>,
        selector: Handle<Expression>,
        cases: &'a [SwitchCase],
        waits: &'a Waits,
    ) -> Outcome {
        let selector = self.number(frame, selector)?;
        let mut default: &[Statement] = &[];
        self.open(Kind::Break(None), Some(&waits.after));
        // In WGSL only the values that share one body fall through.
        for sharers in cases.split_inclusive(|case| !case.fall_through) {
            let body = &sharers[sharers.len() - 1].body[..];
            let bits = sharers.iter().map(|case| match case.value {
                SwitchValue::I32(value) => Some(value as u64),
                SwitchValue::U32(value) => Some(value.into()),
                SwitchValue::Default => None,
            });
            let Some(bits) = bits.collect::<Option<Vec<_>>>() else {
                default = body;
                continue;
            };
            let matches =
                bits.into_iter().map(|bits| self.emit.equal(selector, Number::constant(selector.scalar, bits)));
            let condition = matches.reduce(|a, b| self.emit.or(a, b)).expect("a case has a value");
            self.break_if(frame, condition, body, &waits.within)?;
        }
        self.block(frame, default)?;
        self.close();
        Ok(())
    }

    /// `if condition { body; break; }`
    fn break_if(&mut self, frame: &mut Frame<'a>, condition: Number, body: &'a [Statement], live: &'a Live) -> Outcome {
        let sides = [Side { is_empty: false, ..side(frame.function, body, live) }, side(frame.function, &[], live)];
        self.branch(condition, sides, |this, index| {
            if index == 0 {
                this.block(frame, body)?;
                if this.emit.is_reachable() {
                    this.leave(is_break);
                }
            }
            Ok(())
        })
    }

    fn repeat(
        &mut self,
        frame: &mut Frame<'a>,
        key: Key,
        [body, continuing]: [&'a Block; 2],
        break_if: Option<Handle<Expression>>,
        waits: &'a Waits,
    ) -> Outcome {
        self.open(Kind::Break(Some(key)), Some(&waits.after));
        let start = self.emit.instructions();
        let head = self.emit.begin_loop();
        self.open(Kind::Continue, Some(&waits.within));
        self.block(frame, body)?;
        self.close();
        self.block(frame, continuing)?;
        if let Some(condition) = break_if.filter(|_| self.emit.is_reachable()) {
            let condition = self.number(frame, condition)?;
            self.break_if(frame, condition, &[], &waits.within)?;
        }
        if self.emit.is_reachable() {
            let steps = (self.emit.instructions() - start).div_ceil(INSTRUCTIONS_A_STEP) as u64;
            self.longest_round = self.longest_round.max(steps);
            self.take_steps(steps);
        }
        self.emit.repeat(head);
        self.close();
        Ok(())
    }

    /// Gives the old value, and after a comparison whether it was replaced.
    fn atomic(
        &mut self,
        frame: &mut Frame<'a>,
        pointer: Handle<Expression>,
        function: AtomicFunction,
        value: Handle<Expression>,
    ) -> Outcome<Vec<Number>> {
        let place = self.pointer(frame, pointer)?;
        let value = self.number(frame, value)?;
        let old = self.numbers(&Operand::Place(place.clone()))?[0];
        let mut result = vec![old];
        let new = match function {
            AtomicFunction::Add => self.emit.add(old, value),
            AtomicFunction::Subtract => self.emit.subtract(old, value),
            AtomicFunction::And => self.emit.and(old, value),
            AtomicFunction::InclusiveOr => self.emit.or(old, value),
            AtomicFunction::ExclusiveOr => self.emit.xor(old, value),
            AtomicFunction::Min => self.emit.min(old, value),
            AtomicFunction::Max => self.emit.max(old, value),
            AtomicFunction::Exchange { compare: None } => value,
            AtomicFunction::Exchange { compare: Some(expected) } => {
                let expected = self.number(frame, expected)?;
                result.push(self.emit.equal(old, expected));
                self.emit.select(result[1], value, old)
            }
        };
        self.store(&place, &vec![new].into())?;
        Ok(result)
    }
}
