//! Whole programs: control flow, and values of every shape. `RINGMILL_SEEDS` lengthens the search.

use std::ops::Range;

use super::random::program;
use super::*;
use crate::operator::Filter;

fn seeds(usual: u64) -> Range<u64> {
    0..std::env::var("RINGMILL_SEEDS").map_or(usual, |seeds| seeds.parse().unwrap())
}

/// Not a whole number of vectors.
fn samples() -> Vec<u32> {
    let mut rng = fastrand::Rng::with_seed(3);
    (0..64).chain((0..139).map(|_| rng.u32(..))).collect()
}

#[test]
fn random_programs_give_the_same_in_vectors_as_one_sample_at_a_time() {
    for seed in seeds(16) {
        let wgsl = program(seed);
        let vectors = if seed % 8 == 0 { MAX_VECTORS } else { 1 };
        let [plain, wide] = [0, vectors].map(|vectors| mapped::<u32, u32>(&wgsl, vectors, &samples()));
        assert!(plain == wide, "seed {seed}:\n{wgsl}");
    }
}

#[test]
#[ignore = "needs an adapter"]
fn random_programs_give_the_same_as_on_the_adapter() {
    for seed in seeds(6).map(|seed| seed + 1000) {
        let wgsl = program(seed);
        let theirs: Vec<u32> = on_adapter(Map::new::<u32>(&wgsl).cost(3000), &samples());
        assert!(mapped::<u32, u32>(&wgsl, 1, &samples()) == theirs, "seed {seed}:\n{wgsl}");
    }
}

#[test]
fn large_values_are_copied_and_private_ones_start_afresh() {
    let wgsl = "
        struct Big { flag: bool, rows: array<array<u32, 40>, 2> }
        var<private> counts: array<u32, 50>;
        var<private> offsets = array(10u, 20u, 30u);
        fn filled(x: u32) -> array<u32, 40> {
            var row: array<u32, 40>;
            if x % 3u == 0u { return row; }
            for (var i = 0u; i < 40u; i++) { row[i] = x + i; }
            return row;
        }
        fn map(x: u32) -> u32 {
            var big = Big(x > 5u, array(filled(x), array<u32, 40>()));
            let before = big;
            if x % 2u == 1u { big.rows[(x / 2u) % 2u] = filled(7u); }
            counts[x % 50u] += 1u;
            return before.rows[0][x % 40u] + 1000u * big.rows[1][3] + counts[0] + offsets[x % 3u] + u32(before.flag);
        }";
    let expected = |x: u32| {
        let first = if x.is_multiple_of(3) { 0 } else { x + x % 40 };
        first + 10_000 * u32::from(x % 4 == 3) + u32::from(x.is_multiple_of(50)) + 10 * (x % 3 + 1) + u32::from(x > 5)
    };
    let input: Vec<u32> = (0..203).collect();
    for vectors in WIDTHS {
        assert_eq!(mapped::<u32, u32>(wgsl, vectors, &input), input.iter().map(|&x| expected(x)).collect::<Vec<_>>());
    }
}

#[test]
fn a_loop_that_no_sample_enters_does_not_run() {
    let wgsl = "fn map(x: u32) -> u32 {
        if x == 0u { loop { if param(0) == 1u { break; } } }
        var steps = 0u;
        for (var n = x; n != 1u; steps++) { n = select(n / 2u, 3u * n + 1u, n % 2u == 1u); }
        return steps;
    }";
    assert_eq!(mapped::<u32, u32>(wgsl, MAX_VECTORS, &[1, 6, 27]), [0, 8, 111]);
}

#[test]
fn narrow_samples_wrap_and_padding_is_zero() {
    for vectors in WIDTHS {
        assert_eq!(
            mapped::<u8, i16>("fn map(x: u32) -> i32 { return i32(x) * 200; }", vectors, &[1, 255]),
            [200, -14_536]
        );
        assert_eq!(mapped::<i16, u8>("fn map(x: i32) -> u32 { return u32(x / 2); }", vectors, &[-4, 600]), [254, 44]);
    }
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    struct Padded([u32; 4]);
    impl Record for Padded {}
    let wgsl = "struct S { a: u32, b: vec2u } fn map(x: S) -> S { return S(x.b.y, vec2u(x.a, x.b.x)); }";
    for vectors in WIDTHS {
        assert_eq!(mapped::<Padded, Padded>(wgsl, vectors, &[Padded([1, 2, 3, 4])])[0].0, [4, 0, 1, 3]);
    }
}

#[test]
fn filters_keep_their_order_and_records_their_channels() {
    let input: Vec<[u32; 3]> = samples().into_iter().map(|x| [x, !x, 1]).collect();
    let odd =
        alone::<_, [u32; 3]>(Filter::new("fn keep(x: In) -> bool { return x[0] % 2u == param(0); }").params(&[1u32]));
    assert_eq!(odd.evaluate(&input).unwrap(), input.iter().filter(|x| x[0] % 2 == 1).copied().collect::<Vec<_>>());

    let wgsl = "fn map(x: array<In, C>) -> array<Out, 2> {
        var sum = 0;
        for (var c = 0u; c < C; c++) { sum += x[c]; }
        return array(sum, x[C - 1u]);
    }";
    // The longer records are too long for vectors, and for registers.
    for channels in [2, 3, 100] {
        let input: Vec<i16> = (0..channels as i16 * 21).map(|i| i % 50 - 30).collect();
        let sums = Planned(Plan::record(wgsl).output(Shape::of::<i16>().with_channels(2)));
        let pipeline = Pipeline::<i16, i16>::builder().channels(channels).stage(sums).build().unwrap();
        let expected: Vec<_> =
            input.chunks(channels).flat_map(|record| [record.iter().sum(), record[channels - 1]]).collect();
        assert_eq!(pipeline.evaluate(&input).unwrap(), expected);
    }
}
