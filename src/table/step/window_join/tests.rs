//! The step against two nested loops.

use fastrand::Rng;

use super::samples::{Residual, TYPES, join};
use super::*;
use crate::engine::stored::Format;
use crate::table::program::{Data, NULL, VALID};
use crate::table::step::END;
use crate::{GpuKind, Mode, Options};

const FORMAT: Format = Format { tag: *b"TEST", name: "snapshot", version: 1 };
const CASES: [(usize, Residual); 8] = [
    (2, Residual::None),
    (0, Residual::Loads),
    (1, Residual::Sum),
    (0, Residual::OtherName),
    (1, Residual::Loads),
    (2, Residual::Names),
    (0, Residual::Names),
    (0, Residual::None),
];

#[derive(Clone)]
struct Row {
    window: i64,
    name: Option<String>,
    id: Option<i64>,
    load: Option<f32>,
    count: Option<i32>,
}

/// The number of a left row, and of the right row that it matches.
type Pair = (i64, Option<i64>);

/// Many small windows, some with rows on one side only, and a large one in which one key is hot. A row is at most two
/// windows behind those before it.
fn random_rows(rng: &mut Rng) -> Vec<Row> {
    let mut rows = Vec::new();
    for window in 0..30 {
        let is_large = window == 20;
        for _ in 0..if is_large { 300 } else { rng.usize(..4) } {
            let key = if is_large && rng.bool() { rng.i64(..).rem_euclid(40) } else { rng.i64(0..2) };
            let (name, id) = (key.to_string(), rng.i64(0..2) << 40);
            let load = rng.choice([f32::NAN, -0.0, 0.0, 1.5, -2.0, 7.0]).unwrap();
            let count = rng.i32(-3..6);
            let is_valid: [bool; 4] = std::array::from_fn(|_| rng.u8(..10) > 0);
            rows.push(Row {
                window: window - if rng.u8(..8) == 0 { rng.i64(1..3) } else { 0 },
                name: is_valid[0].then_some(name),
                id: is_valid[1].then_some(id),
                load: is_valid[2].then_some(load),
                count: is_valid[3].then_some(count),
            });
        }
    }
    rows
}

fn columns(rows: &[Row], first: usize) -> Vec<Vector> {
    fn column<T: Default>(values: Vec<Option<T>>, data: fn(Vec<T>) -> Data) -> Vector {
        let states = values.iter().map(|value| if value.is_some() { VALID } else { NULL }).collect();
        Vector { data: data(values.into_iter().map(Option::unwrap_or_default).collect()), states }
    }
    vec![
        Data::Int(rows.iter().map(|row| row.window).collect()).into(),
        column(rows.iter().map(|row| row.name.clone()).collect(), |names| Data::Text(names.iter().collect())),
        column(rows.iter().map(|row| row.id).collect(), Data::Int),
        column(rows.iter().map(|row| row.load.map(f64::from)).collect(), Data::Float),
        column(rows.iter().map(|row| row.count.map(i64::from)).collect(), Data::Int),
        Data::Int((first as i64..).take(rows.len()).collect()).into(),
    ]
}

/// The results, and whether an overflow ends them.
fn nested_loops(sides: &[Vec<Row>; 2], keys: usize, residual: Residual, keeps_unmatched: bool) -> (Vec<Pair>, bool) {
    let mut lefts: Vec<_> = (0..).zip(&sides[0]).collect();
    lefts.sort_by_key(|(_, row)| row.window);
    let mut pairs = Vec::new();
    for (left, a) in lefts {
        let before = pairs.len();
        for (right, b) in (0..).zip(&sides[1]).filter(|(_, b)| b.window == a.window) {
            let equal = [a.name.is_some() && a.name == b.name, a.id.is_some() && a.id == b.id];
            let names = || a.name.as_deref().zip(b.name.as_deref());
            let holds = match residual {
                _ if equal[..keys].contains(&false) => false,
                Residual::None => true,
                Residual::Loads => a.load.zip(b.load).is_some_and(|(a, b)| a < b || (!a.is_nan() && b.is_nan())),
                Residual::Sum => match a.count.zip(b.count).map(|(a, b)| a.checked_add(b)) {
                    Some(None) => return (pairs, true),
                    sum => sum.flatten().is_some_and(|sum| sum < 3),
                },
                Residual::OtherName => names().is_some_and(|(a, b)| a != b && b != "1"),
                Residual::Names => names().is_some_and(|(a, b)| a < b),
            };
            pairs.extend(holds.then_some((left, Some(right))));
        }
        pairs.extend((keeps_unmatched && pairs.len() == before).then_some((left, None)));
    }
    (pairs, false)
}

#[derive(Default)]
struct Results {
    pairs: Vec<Pair>,
    /// How many pairs had come at each promise, and its clock.
    promises: Vec<(usize, Clock)>,
}

impl Outlet for Results {
    fn give(&mut self, rows: Vec<Vector>) -> Result<()> {
        let right = |row: usize| (rows[1].state(row) == VALID).then(|| rows[1].ints()[row]);
        self.pairs.extend(rows[0].ints().iter().enumerate().map(|(row, &left)| (left, right(row))));
        Ok(())
    }

    fn advance(&mut self, clock: Clock) -> Result<()> {
        self.promises.push((self.pairs.len(), clock));
        Ok(())
    }
}

fn start(plan: &WindowJoin, options: &Options, max_groups: usize) -> Box<dyn Step> {
    plan.start(&Context { inputs: &[TYPES.into(), TYPES.into()], options, max_groups }).unwrap()
}

/// Feeds the sides in turns and batches of random lengths.
fn feed(step: &mut dyn Step, sides: [&[Row]; 2], fed: &mut [usize; 2], rng: &mut Rng, out: &mut Results) -> Result<()> {
    while (0..2).any(|side| fed[side] < sides[side].len()) {
        let side = rng.usize(..2);
        let end = sides[side].len().min(fed[side] + (1 << rng.u32(..10)));
        if end > fed[side] {
            step.push(side, columns(&sides[side][fed[side]..end], fed[side]), out)?;
            fed[side] = end;
        }
        let greatest = [0, 1].map(|side| sides[side][..fed[side]].iter().map(|row| row.window).max().unwrap_or(-2));
        step.advance(&greatest.map(|greatest| Clock::from(greatest - 2)), out)?;
        assert!(step.next_due().is_none_or(|due| due > Clock::from(greatest[0].min(greatest[1]) - 2)));
    }
    Ok(())
}

/// The stream begins on the CPU back end, and goes on from a snapshot with these options.
fn agrees_with_nested_loops(options: &Options, seed: u64, overflows: bool) {
    let mut rng = Rng::with_seed(seed);
    let (keys, residual) = if overflows { (1, Residual::Sum) } else { CASES[seed as usize % CASES.len()] };
    let keeps_unmatched = overflows || rng.bool();
    let mut sides = [random_rows(&mut rng), random_rows(&mut rng)];
    if overflows {
        sides[1][200] = Row { name: Some("1".into()), count: Some(i32::MAX - 4), window: 20, ..sides[1][200].clone() };
    }
    let plan = join(keys, residual, keeps_unmatched);
    let mut results = Results::default();
    let mut fed = [0; 2];

    let mut first = start(&plan, &Options::new().backend(Backend::Cpu), usize::MAX);
    let beginnings = sides.each_ref().map(|rows| &rows[..rng.usize(..20)]);
    feed(&mut *first, beginnings, &mut fed, &mut rng, &mut results).unwrap();
    let mut encoder = Encoder::new(FORMAT);
    first.save(&mut encoder);
    let mut step = start(&plan, options, usize::MAX);
    step.load(&mut Decoder::open(FORMAT, &encoder.seal()).unwrap()).unwrap();
    assert_eq!(step.held(), first.held());
    let outcome = feed(&mut *step, [&sides[0], &sides[1]], &mut fed, &mut rng, &mut results);
    let outcome = outcome.and_then(|()| step.advance(&[END; 2], &mut results));

    let context = format!("seed {seed}: {keys} keys, {residual:?}, {options:?}");
    let (expected, fails) = nested_loops(&sides, keys, residual, keeps_unmatched);
    assert!(results.pairs == expected, "{} pairs for {}, {context}", results.pairs.len(), expected.len());
    assert_eq!(fails, overflows, "{context}");
    match outcome {
        Ok(()) => assert!(!fails && step.held() == 0, "{context}"),
        Err(error) => assert!(fails && error.to_string().contains("overflows i32"), "{error}, {context}"),
    }
    for (given, clock) in results.promises {
        assert!(expected.get(given).is_none_or(|&(left, _)| Clock::from(sides[0][left as usize].window) >= clock));
    }
    let has_kernel = options.backend == Some(Backend::Gpu) && plan.describe().contains("a kernel probes");
    assert_eq!(step.control().is_some_and(|control| control.stats().records_out > 0), has_kernel, "{context}");
}

#[test]
fn a_hash_join_agrees_with_nested_loops() {
    for seed in 0..24 {
        agrees_with_nested_loops(&Options::new().backend(Backend::Cpu), seed, seed >= 20);
    }
}

#[test]
#[ignore = "needs an adapter"]
fn the_kernel_agrees_with_nested_loops() {
    let gpu = Options::new().backend(Backend::Gpu);
    let cramped = gpu.clone().lanes(3).slots(2).slot_bytes(1);
    let setups = [
        cramped.clone().mode(Mode::Persistent),
        gpu.clone().like(GpuKind::H100).mode(Mode::PerBatch),
        cramped.workgroups(2).mode(Mode::PerBatch).hide_f64(),
        gpu.clone().mode(Mode::Persistent),
        gpu.clone().like(GpuKind::H100).mode(Mode::Persistent).lanes(4),
    ];
    for seed in 0..CASES.len() {
        agrees_with_nested_loops(&setups[seed % setups.len()], seed as u64, false);
    }
    agrees_with_nested_loops(&gpu, 9, true);
}

#[test]
fn more_rows_than_max_groups_are_an_error() {
    let rows = random_rows(&mut Rng::with_seed(1));
    let mut step = start(&join(1, Residual::None, false), &Options::new().backend(Backend::Cpu), 10);
    let mut push = |side, rows| step.push(side, columns(rows, 0), &mut Results::default());
    push(0, &rows[..10]).unwrap();
    assert!(push(1, &rows[..1]).unwrap_err().to_string().contains("raise `max_groups`"));
}

#[test]
#[cfg(feature = "jit")]
fn the_twin_answers_as_the_shader_does() {
    let mut rng = Rng::with_seed(1);
    for (keys, residual) in [(1, Residual::Sum), (0, Residual::Loads)] {
        let kernel = std::sync::Arc::new(join(keys, residual, false).kernel(&TYPES).unwrap());
        let [left, right] = kernel.sides.each_ref().map(|side| &side.packing);
        let mut record = |words: usize| {
            let flags = if rng.u8(..8) == 0 { rng.u32(..) } else { 0 };
            let values = (1..words).map(|_| rng.choice([0, 0, 0x0080_0000, 0x3f80_0000, 0x7fff_ffff]).unwrap());
            std::iter::once(flags).chain(values).collect::<Vec<u32>>()
        };
        let mut slot = vec![kernel::RUN_ROWS as u32];
        for rows in 1..=kernel::RUN_ROWS {
            let mut probe = record(left.words);
            probe[left.spare_at] = (((rows % 3 * right.words) << kernel::RUN_SHIFT) | rows) as u32;
            slot.extend(probe);
        }
        (0..kernel::RUN_ROWS + 2).for_each(|_| slot.extend(record(right.words)));
        slot.resize(slot.len().next_multiple_of(kernel.record_words()), 0);

        let pipeline = kernel.pipeline(true).unwrap();
        let stage = Twinless(crate::operator::Plan { twin: None, ..pipeline.chain.stages[0].plan.clone() });
        let compiled = crate::Pipeline::untyped(pipeline.chain.input.clone()).stage(stage).build().unwrap();
        let [twin, shader] = [pipeline, compiled].map(|own| own.evaluate(bytemuck::cast_slice(&slot)).unwrap());
        assert!(twin == shader && twin.iter().any(|&byte| byte != 0), "{residual:?}");
    }
}

#[cfg(feature = "jit")]
struct Twinless(crate::operator::Plan);

#[cfg(feature = "jit")]
impl crate::operator::Operator for Twinless {
    fn name(&self) -> &str {
        "twinless"
    }

    fn plan(&self, _: &crate::Shape) -> Result<crate::operator::Plan> {
        Ok(self.0.clone())
    }
}
