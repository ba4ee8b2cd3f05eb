//! Which tiles are sorted, counted in the kernel.

use std::sync::Arc;

use fastrand::Rng;

use super::{ALWAYS_SORTED_ROWS, FEW_GROUPS, TILE};
use crate::operator::{Operator, Plan};
use crate::table::kernel::packing::SKIP_FLAG;
use crate::table::{Column, Query, Schema, Type, Window};
use crate::{Backend, GpuKind, Mode, Options, Pipeline, Result, Shape};

/// A query's stage, whose last record counts the steps of its sorts. It sorts every tile of a batch that begins
/// with a skipped row.
struct Counting(Plan);

const COUNTER: &str = "
    var<private> sort_steps: u32;

    fn process(slot: Slot) -> u32 {
        sort_steps = 0u;
        let written = counted_process(slot);
        if slot.thread == 0u {
            output(written * RECORD_WORDS, sort_steps);
        }
        return written + 1u;
    }";

impl Operator for Counting {
    fn name(&self) -> &str {
        "counting"
    }

    fn plan(&self, _: &Shape) -> Result<Plan> {
        let changes = [
            ("fn process(", "fn counted_process("),
            ("gap >>= 1u) {", "gap >>= 1u) { sort_steps++;"),
            ("if has_few_groups {", "if has_few_groups && input_word(0) == 0u {"),
        ];
        let mut wgsl = self.0.wgsl.to_string();
        for (old, new) in changes {
            assert_eq!(wgsl.matches(old).count(), 1, "{old}");
            wgsl = wgsl.replace(old, new);
        }
        Ok(Plan { wgsl: Arc::from(wgsl + COUNTER), ..self.0.clone() })
    }
}

fn few_groups_are_not_sorted_and_give_the_same_bits(options: Options) {
    let schema = Schema::new([("key", Type::I32), ("x", Type::F32)]);
    let query = Query::builder(&schema).window(Window::whole().by(["key"]).select(["sum(x)"])).build().unwrap();
    let device = &query.plan.scans[0].kernel.device;
    let chain = query.pipeline_without_f64().unwrap().chain;
    let pipeline = Pipeline::untyped(chain.input.clone()).stage(Counting(chain.stages[0].plan.clone())).build();
    let mut engine = options.mode(Mode::PerBatch).lanes(1).open(&pipeline.unwrap()).unwrap();
    let mut run = |rows: &[u32]| {
        let mut partials: Vec<u32> = bytemuck::pod_collect_to_vec(&engine.process(bytemuck::cast_slice(rows)).unwrap());
        let steps = partials.split_off(partials.len() - device.record_words)[0];
        (partials, steps)
    };

    let mut rng = Rng::with_seed(1);
    let cases = [
        (TILE - 1, 1, 0),
        (TILE - 1, 4, 0),
        (1000, 8, 0),
        (1000, 9, 0),
        (TILE - 1, FEW_GROUPS, 0),
        (TILE - 1, FEW_GROUPS + 1, 66),
        (TILE - 1, 100, 66),
        (ALWAYS_SORTED_ROWS + 1, 2, 0),
        (ALWAYS_SORTED_ROWS, 2, 28),
    ];
    for (count, groups, expected_steps) in cases {
        for is_shuffled in [false, true] {
            let mut keys: Vec<i32> = (0..count).map(|row| (row * groups / count) as i32).collect();
            if is_shuffled {
                rng.shuffle(&mut keys);
            }
            let values: Vec<f32> = (0..count).map(|_| (40.0 * rng.f32()).exp()).collect();
            let words = device.input.words;
            let mut rows = vec![0; (1 + count) * words];
            rows[0] = SKIP_FLAG;
            for (place, column) in device.input.places.iter().zip([Column::from(keys), Column::from(values)]) {
                place.write_column(&mut rows[words..], words, &column, 0);
            }

            let context = format!("{groups} groups of {count} rows, shuffled: {is_shuffled}");
            let (partials, steps) = run(&rows[words..]);
            assert_eq!([steps as usize, partials.len()], [expected_steps, groups * device.record_words], "{context}");
            let (sorted, steps) = run(&rows);
            assert!(steps > 0 && sorted == partials, "{context}");
        }
    }
}

#[test]
#[ignore = "needs an adapter"]
fn few_groups_are_not_sorted_by_an_h100() {
    few_groups_are_not_sorted_and_give_the_same_bits(Options::new().like(GpuKind::H100));
}

#[test]
#[ignore = "needs an adapter"]
fn few_groups_are_not_sorted_by_a_narrow_workgroup() {
    few_groups_are_not_sorted_and_give_the_same_bits(Options::new().backend(Backend::Gpu).threads(16));
}
