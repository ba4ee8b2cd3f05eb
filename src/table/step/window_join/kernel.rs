//! The operator that tests a join's condition on pairs of rows.
//!
//! A *probe* is a left row and a *run* of up to 64 right rows. Its answer has a bit for each of those, so the work and
//! the output of a slot are bounded by its length, however many pairs match.
//!
//! ```text
//! slot:   [number of probes][probes][runs]
//! probe:  [flags][where its run starts among the runs, and how many rows it has][left columns]
//! run:    [flags][right columns] for each row
//! answer: [64 bits][whether the condition failed for some pair, if it can]
//! ```

use std::fmt::Write;
use std::sync::Arc;

use crate::operator::{Call, Load, Operator, Plan};
use crate::pipeline::wgsl::ENABLE_F64;
use crate::table::Type;
use crate::table::kernel::packing::Packing;
use crate::table::kernel::{DeviceProgram, Dictionary, Expressions, KernelPlan, SentColumn};
use crate::table::program::{Op, Selection, VALID};
use crate::table::segment::{RowTest, Segment, SegmentOutput};
use crate::{Pipeline, Result, Shape};

/// One for each bit of an answer.
pub const RUN_ROWS: usize = 64;
/// The bits that count a run's rows. The others say where it starts.
pub const RUN_SHIFT: u32 = RUN_ROWS.ilog2() + 1;

/// The columns of one side that cross the bus.
pub struct SentSide {
    pub columns: Vec<usize>,
    pub packing: Packing,
}

pub struct JoinKernel {
    pub sides: [SentSide; 2],
    /// The texts with fixed codes.
    pub constants: Dictionary,
    /// Its input is a probe followed by one right row.
    device: DeviceProgram,
}

impl JoinKernel {
    /// The inputs of `condition` are `left_operands` columns of the left side, and then those of the right.
    pub fn new(condition: &Segment, left_operands: usize) -> Self {
        let KernelPlan { sent, constants, device, .. } = KernelPlan::new(condition);
        let device = Arc::into_inner(device).expect("the plan is new");
        let inputs = sent.iter().map(|sent| {
            let SentColumn::Value(id) = *sent else { unreachable!("a condition has no aggregates") };
            let Op::Input(input) = condition.program.nodes[id].op else { unreachable!("text is read on the host") };
            input.checked_sub(left_operands).map_or((0, input), |column| (1, column))
        });
        let inputs: Vec<(usize, usize)> = inputs.collect();
        let of_side = |side: usize| inputs.iter().zip(&device.input.places).filter(move |(input, _)| input.0 == side);
        let types = |side: usize| of_side(side).map(|(_, place)| (place.ty, false)).collect::<Vec<_>>();
        let sides = [0, 1].map(|side| SentSide {
            columns: of_side(side).map(|(input, _)| input.1).collect(),
            packing: Packing::new(0, usize::from(side == 0), &types(side)),
        });

        let left = &sides[0].packing;
        let right = Packing::new(left.words, 0, &types(1));
        let mut places = [left.places.iter(), right.places.iter()];
        let places = inputs.iter().filter_map(|&(side, _)| places[side].next().copied()).collect();
        let input = Packing { places, ..right };
        Self { sides, constants, device: DeviceProgram { input, ..device } }
    }

    pub fn needs_doubles(&self) -> bool {
        self.device.needs_doubles()
    }

    pub fn can_fail(&self) -> bool {
        self.device.segment.program.faults.iter().any(|&fault| fault != VALID)
    }

    /// The engine never makes a slot shorter than a record, so that is the room for one pair.
    pub fn record_words(&self) -> usize {
        1 + self.device.input.words
    }

    pub fn answer_words(&self) -> usize {
        2 + usize::from(self.can_fail())
    }

    /// `doubles` says whether the device has `f64`.
    pub fn pipeline(self: &Arc<Self>, doubles: bool) -> Result<Pipeline<u8, u8>> {
        let stage = Probing { kernel: self.clone(), doubles };
        Pipeline::untyped(Shape::of::<u32>().with_channels(self.record_words())).stage(stage).build()
    }

    fn wgsl(&self, expressions: &Expressions, doubles: bool) -> String {
        let [left, right] = self.sides.each_ref().map(|side| &side.packing);
        let mut wgsl = if doubles { format!("{ENABLE_F64}\n") } else { String::new() };
        wgsl += include_str!("../../../../shaders/table/values.wgsl");
        wgsl += include_str!("../../../../shaders/table/math.wgsl");
        wgsl += if doubles {
            include_str!("../../../../shaders/table/real_double.wgsl")
        } else {
            include_str!("../../../../shaders/table/real_single.wgsl")
        };
        wgsl += include_str!("../../../../shaders/join/probe.wgsl");
        wgsl += &expressions.functions;
        let constants = [
            ("LEFT_WORDS", left.words),
            ("RIGHT_WORDS", right.words),
            ("ANSWER_WORDS", self.answer_words()),
            ("RUN_AT", left.spare_at),
            ("RUN_SHIFT", RUN_SHIFT as usize),
        ];
        wgsl.extend(constants.map(|(name, value)| format!("const {name} = {value}u;\n")));
        let _ = writeln!(wgsl, "const CAN_FAIL = {};\nalias Left = array<u32, LEFT_WORDS>;", self.can_fail());

        // The statements read a pair as one record. Its first words are the left row's, which are loaded only once.
        let loads: Vec<String> = (0..left.words).map(|word| format!("input_word(at + {word})")).collect();
        let mut statements = expressions.statements.clone();
        for (word, load) in loads.iter().enumerate() {
            statements = statements.replace(load, &format!("left[{word}]"));
        }
        let _ = writeln!(wgsl, "fn load_left(at: i32) -> Left {{ return Left({}); }}", loads.join(", "));
        wgsl += "fn verdict_of(left: Left, right_at: i32) -> u32 {\n    let at = right_at - i32(LEFT_WORDS);\n";
        wgsl += &statements;
        wgsl += "    var verdict = MATCHED;\n";
        for id in self.device.segment.tests.iter().map(|test| test.node()) {
            let _ = writeln!(wgsl, "    verdict = or_else(verdict, max(s{id}, u32(v{id} == 0li)));");
        }
        wgsl + "    return verdict;\n}\n"
    }

    /// The kernel's work on one slot, in Rust. Returns the number of answers.
    fn twin(&self, slot: &[u32], answers: &mut [u32]) -> usize {
        let Some((&count, rest)) = slot.split_first() else { return 0 };
        let [left, right] = self.sides.each_ref().map(|side| &side.packing);
        let (probes, runs) = rest.split_at(count as usize * left.words);
        let mut pairs = Vec::new();
        let mut bits = Vec::new();
        for (number, probe) in probes.chunks_exact(left.words).enumerate() {
            let run = probe[left.spare_at] as usize;
            let rows = runs[run >> RUN_SHIFT..].chunks_exact(right.words).take(run % (1 << RUN_SHIFT));
            for (bit, row) in rows.enumerate() {
                pairs.extend(probe.iter().chain(row));
                bits.push((number * self.answer_words(), bit));
            }
        }
        let DeviceProgram { segment, input, .. } = &self.device;
        let SegmentOutput { kept, faults, .. } = segment.evaluate(Selection::First(bits.len()), |column, kept| {
            input.places[column].read(kept.iter().map(|pair| &pairs[pair * input.words..]))
        });
        answers[..count as usize * self.answer_words()].fill(0);
        let failed = faults.iter().map(|&(pair, _)| pair);
        for (at, bit) in kept.iter().chain(failed.clone()).map(|pair| bits[pair]) {
            answers[at + bit / 32] |= 1 << (bit % 32);
        }
        failed.for_each(|pair| answers[bits[pair].0 + 2] = 1);
        count as usize
    }
}

/// A test that the keys are equal, and then those of the residual. The keys are each side's columns from 1 on.
pub fn condition(keys: &[Type], left_operands: usize, residual: Option<&Segment>) -> Segment {
    let mut condition = residual.cloned().unwrap_or_default();
    let equalities = keys.iter().zip(1..).map(|(&ty, column)| {
        // The two sides' integers may differ in width.
        let ty = if ty.is_text() { ty } else { Type::I64 };
        let sides = [column, left_operands + column].map(|input| condition.program.add(Op::Input(input), &[], ty));
        RowTest::Keep(condition.program.add(Op::Equal, &sides, Type::Bool))
    });
    let equalities: Vec<RowTest> = equalities.collect();
    condition.tests.splice(..0, equalities);
    condition
}

struct Probing {
    kernel: Arc<JoinKernel>,
    doubles: bool,
}

impl Operator for Probing {
    fn name(&self) -> &str {
        "window join"
    }

    fn plan(&self, input: &Shape) -> Result<Plan> {
        let kernel = self.kernel.clone();
        let expressions = Expressions::new(&kernel.device);
        let record_words = kernel.record_words();
        let [left_words, right_words] = kernel.sides.each_ref().map(|side| side.packing.words);
        let most_probes = move |records: usize| records * record_words / left_words;
        let per_pair = expressions.loops + 1;
        let cost = move |load: Load| {
            let run_rows = RUN_ROWS.min(load.records * record_words / right_words) as u64;
            most_probes(load.records).div_ceil(load.threads) as u64 * ((run_rows + 1) * per_pair + 1) + per_pair + 2
        };
        Ok(Plan::workgroup(&kernel.wgsl(&expressions, self.doubles), cost)
            .params(&expressions.params)
            .output(input.with_channels(kernel.answer_words()))
            .yields_at_most(most_probes)
            .twin(move |call: Call<u32, u32>| kernel.twin(call.input, call.output)))
    }
}
