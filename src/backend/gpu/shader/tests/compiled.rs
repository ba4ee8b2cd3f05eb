//! The built-in operators' WGSL, compiled for the CPU, against their Rust twins.

use fastrand::Rng;

use super::catalogue::CATALOGUE;
use super::*;
use crate::Element;
use crate::pipeline::Stage;

fn evaluate(chain: Arc<Chain>, input: &[u8]) -> Vec<u8> {
    let mut pipeline = Pipeline::untyped(chain.input.clone()).build().unwrap();
    pipeline.chain = chain;
    pipeline.evaluate(input).unwrap_or_else(|error| panic!("{pipeline:?}: {error}"))
}

/// What a chain gives with its twins, and then without them.
fn both_ways(chain: &Arc<Chain>, input: &[u8]) -> [Vec<u8>; 2] {
    let without_twin = |stage: &Stage| {
        let plan = Plan { twin: stage.gather().and(stage.plan.twin.clone()), is_built_in: false, ..stage.plan.clone() };
        Stage::new(stage.number, &Planned(plan), &stage.input).unwrap()
    };
    let bare = Chain { input: chain.input.clone(), stages: chain.stages.iter().map(without_twin).collect() };
    [chain.clone(), Arc::new(bare)].map(|chain| evaluate(chain, input))
}

fn noise(shape: &Shape, records: usize) -> Vec<u8> {
    let mut rng = Rng::with_seed(1);
    let words = 0..(records * shape.record_bytes()).div_ceil(4);
    let is_float = matches!(shape.element(), Element::F32 | Element::Complex);
    words.flat_map(|_| if is_float { (rng.f32() - 0.25).to_ne_bytes() } else { rng.u32(..).to_ne_bytes() }).collect()
}

fn numbers(element: &Element, bytes: &[u8]) -> Vec<f64> {
    match element {
        Element::F32 | Element::Complex => {
            bytemuck::pod_collect_to_vec::<_, f32>(bytes).into_iter().map(f64::from).collect()
        }
        Element::I16 => bytemuck::pod_collect_to_vec::<_, i16>(bytes).into_iter().map(f64::from).collect(),
        _ => bytes.iter().copied().map(f64::from).collect(),
    }
}

/// Enough for two of a chain's longest frames or groups, and no fewer than fill several vectors.
fn records_for(chain: &Chain) -> usize {
    let needed =
        |later: usize, stage: &Stage| stage.plan.rate().map_or(later, |rate| rate.offset + rate.records_for(later));
    chain.stages.iter().rev().fold(2, needed).max(4096 / chain.input.channels()).next_multiple_of(4)
}

#[test]
fn signal_operators_agree_with_their_twins() {
    let signals = CATALOGUE.iter().take_while(|entry| entry.name != "graph");
    for entry in signals.filter(|entry| entry.chains.len() == 1) {
        let chain = &entry.chains[0];
        let element = chain.output().element();
        let [expected, result] =
            both_ways(chain, &noise(&chain.input, records_for(chain))).map(|bytes| numbers(element, &bytes));
        let largest = expected.iter().fold(0f64, |largest, x| largest.max(x.abs()));
        let allowed = if *element == Element::I16 { 1.0 } else { 1e-4 * largest };
        let error = expected.iter().zip(&result).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap_or(f64::NAN);
        assert!(
            result.len() == expected.len() && largest > 0.0 && error <= allowed,
            "{}: {error} of {largest}",
            entry.name
        );
    }
}

#[test]
#[cfg(feature = "workloads")]
fn applications_agree_with_their_twins() {
    for application in crate::workloads::suite::applications() {
        let case = application.case((application.default_size / 16).max(*application.sizes.start())).unwrap();
        let [expected, result] = both_ways(&case.pipeline.chain, &case.generate(case.batch_records.min(4096), 1));
        assert!(!expected.is_empty() && case.agrees(&result, &expected), "{}", application.name);
    }
}

#[test]
#[cfg(feature = "table")]
fn queries_agree_with_their_twins() {
    for entry in CATALOGUE.iter().filter(|entry| entry.name.starts_with("query") && entry.name.ends_with("f64")) {
        let chain = &entry.chains[0];
        // Each row has a key of its own, since the two may cut a group into different partial results.
        let word = |row: u32| if entry.name.contains("maths") { (0.7 + row as f32).to_bits() } else { row };
        let row = |row| std::iter::once(0).chain(vec![word(row); chain.input.record_words() - 1]);
        let rows: Vec<u32> = (0..5).flat_map(row).collect();
        let [expected, result] = both_ways(chain, bytemuck::cast_slice(&rows)).map(|bytes| {
            let words: Vec<u32> = bytemuck::pod_collect_to_vec(&bytes);
            let mut records: Vec<_> = words.chunks(chain.slot_output().record_words()).map(Vec::from).collect();
            records.sort();
            records.concat()
        });
        // Floats may differ in their last places.
        let is_near =
            |(a, b): (&u32, &u32)| a.abs_diff(*b) <= if entry.name.contains("maths") && *a > 1 << 24 { 64 } else { 0 };
        let agrees = result.len() == expected.len() && result.iter().zip(&expected).all(is_near);
        assert!(agrees && !expected.is_empty(), "{}:\n{result:x?}\n{expected:x?}", entry.name);
    }
}
