//! The code around a stage's own function.

use std::mem::offset_of;

use naga::Scalar;

use super::{Operand, Outcome, Translator};
use crate::operator::plan::StageKind;
use crate::pipeline::jit::context::Context;
use crate::pipeline::jit::emit::{Label, Number};
use crate::pipeline::jit::item_bytes;

impl Translator<'_> {
    pub(super) fn entry(&mut self) -> Outcome {
        let count = match self.stage.plan.kind {
            StageKind::Map | StageKind::Filter | StageKind::Record => self.each_item().map(|()| None)?,
            _ => self.whole_slot()?,
        };
        if self.emit.is_reachable() {
            self.emit.store_steps(self.context, self.emit.get(self.steps));
            self.emit.give(count.unwrap_or(Number::u32(0)));
        }
        self.emit.place(std::mem::take(&mut self.out_of_steps));
        if self.emit.is_reachable() {
            self.emit.store_steps(self.context, Number::constant(Scalar::I64, u64::MAX));
            self.emit.give(Number::u32(0));
        }
        Ok(())
    }

    /// Calls the stage's function, with its global variables at their first values.
    fn call_afresh(&mut self, name: &str, argument: Vec<Number>) -> Outcome<Option<Vec<Number>>> {
        let source = self.source;
        for (handle, global) in source.module.global_variables.iter() {
            let first = global.init.map(|init| self.global_expression(source, init)).transpose()?;
            let place = self.declare((0, handle.index()), source.ty(global.ty), None, first)?;
            self.globals.push(place);
        }
        let function = source.function(|candidate| candidate == name).expect("the stage has been checked");
        let result = self.call(source, function, (0, 0), vec![Operand::from(argument)])?;
        result.map(|result| Ok(self.numbers(&result)?.to_vec())).transpose()
    }

    fn whole_slot(&mut self) -> Outcome<Option<Number>> {
        const MEMBERS: [Scalar; 7] =
            [Scalar::U32, Scalar::U32, Scalar::U32, Scalar::U32, Scalar::U32, Scalar::BOOL, Scalar::BOOL];
        let member =
            |(index, scalar)| self.emit.convert(self.given(offset_of!(Context, slot) + 4 * index, Scalar::U32), scalar);
        let mut slot: Vec<_> = MEMBERS.into_iter().enumerate().map(member).collect();
        // The only thread, as a constant, so that tests of it cost nothing.
        slot[0] = Number::u32(0);
        Ok(self.call_afresh("process", slot)?.map(|count| count[0]))
    }

    /// Goes through samples or records, as many at a time as the vectors hold. A filter writes a byte for each.
    fn each_item(&mut self) -> Outcome {
        let stage = self.stage;
        let [in_bytes, out_bytes] = item_bytes(stage);
        let done = self.emit.register(Number::u32(0), false);
        let mut end = Label::default();
        let head = self.emit.begin_loop();
        let index = self.emit.get(done);
        self.emit.jump_unless(self.emit.less(index, self.given(offset_of!(Context, outputs), Scalar::U32)), &mut end);
        self.set_active(Number::bool(true));

        let input = self.emit.address(self.given(offset_of!(Context, input), Scalar::U64), index, in_bytes, in_bytes);
        let samples = (0..in_bytes).step_by(stage.input.element().bytes());
        let argument = samples.flat_map(|offset| self.read_sample(&input, offset)).collect();
        let is_filter = matches!(stage.plan.kind, StageKind::Filter);
        if let Some(result) = self.call_afresh(if is_filter { "keep" } else { "map" }, argument)? {
            let emit = &self.emit;
            let output =
                emit.address(self.given(offset_of!(Context, output), Scalar::U64), index, out_bytes, out_bytes);
            if is_filter {
                emit.store_narrow(&output, 0, emit.convert(result[0], Scalar::U32));
            } else {
                for (channel, sample) in result.chunks(stage.wgsl.output.leaves.len()).enumerate() {
                    self.write_sample(&output, channel * stage.output.element().bytes(), sample);
                }
            }
            emit.set(done, emit.add(index, Number::u32(emit.samples() as u32)));
        }
        self.emit.repeat(head);
        self.emit.place(end);
        self.spend(0)
    }
}
