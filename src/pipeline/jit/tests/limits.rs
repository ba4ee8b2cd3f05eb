//! No text can reach outside its stage's memory, overflow a stack, or go on for ever.

use super::*;
use crate::{Error, ErrorKind};

const WILD: [u32; 8] = [0, 2, 3, 1000, 0x4000_0000, 0x7fff_ffff, 0x8000_0000, u32::MAX];

fn refusal(operator: impl Operator + 'static) -> Error {
    let error = alone::<u32, u32>(operator).evaluate(&[1]).unwrap_err();
    assert_eq!(error.stage(), Some(0), "{error}");
    error
}

#[test]
fn an_index_beyond_an_array_reaches_its_last_item() {
    let wgsl = "
        const TABLE = array(1u, 2u, 3u);
        fn at(list: array<u32, 3>, i: i32) -> u32 { return list[i]; }
        fn map(i: u32) -> Out {
            var before = array(7u, 7u, 7u);
            var grid: array<array<u32, 3>, 3>;
            var after = array(8u, 8u, 8u);
            before[i] += 0u;
            after[i] += 0u;
            grid[i][i32(i)] = 5u;
            var v = vec3u(1u, 2u, 3u);
            v[i] = 9u;
            let m = mat2x2f(1.0, 2.0, 3.0, f32(v.x));
            return Out(TABLE[i], grid[2][2], v.z, u32(m[i][0]), at(TABLE, -1), before[2] + after[0], param(i));
        }";
    let expected = WILD.map(|i| if i == 0 { [1, 0, 3, 1, 3, 15, 0] } else { [3, 5, 9, 3, 3, 15, 0] });
    for vectors in WIDTHS {
        assert_eq!(mapped::<u32, [u32; 7]>(wgsl, vectors, &WILD), expected);
    }
}

#[test]
fn an_index_beyond_a_stages_memory_is_clamped_or_ignored() {
    let wgsl = "fn process(slot: Slot) -> u32 {
        for (var r = 0u; r < slot.records; r++) {
            let i = input(i32(r))[0];
            set_state(i, 1u);
            set_scratch(i, 2u);
            atomic_store(i, 3u);
            let wild = input(i32(i) + 100)[1] + input(-2)[1] + input_word(i32((i | 0x1000u) & ~0x100u));
            output(r, Out(state(9u) + 10u * scratch(0xffffffffu) + 100u * atomic_add(0x80000000u, 0u) + 1000u * param(i), wild));
            output(max(i, slot.records), Out(99u, 99u));
        }
        return slot.records;
    }";
    let input: Vec<_> = WILD[1..].iter().map(|&i| [i, 4]).collect();
    let bare = workgroup(wgsl).atomics(|_| 0);
    let full = workgroup(wgsl).history(1).state(&[0u32; 2]).scratch(|_| 2).atomics(|_| 2).params(&[0u32, 6]);
    for (plan, first) in [(bare, 321), (full, 6321)] {
        assert_eq!(alone::<_, [u32; 2]>(Planned(plan)).evaluate(&input).unwrap(), [[first, 12]; 7]);
    }
    // The slot after the stream has no input at all.
    let wgsl = "fn process(slot: Slot) -> u32 { output(0u, input(5)); return u32(slot.ends_stream); }";
    assert_eq!(alone::<u32, u32>(Planned(workgroup(wgsl).yields_at_most(|_| 1))).evaluate(&[7]).unwrap(), [0]);
}

#[test]
fn large_arrays_need_no_stack() {
    let wgsl = "
        fn last(list: array<u32, 1000000>, i: u32) -> u32 { return list[i]; }
        fn map(x: u32) -> u32 { var list: array<u32, 1000000>; list[x] = x; return last(list, 999999u + x); }";
    let pipeline = alone::<u32, u32>(Map::new::<u32>(wgsl));
    let thread = std::thread::Builder::new().stack_size(256 << 10).spawn(move || pipeline.evaluate(&[5, 2_000_000]));
    assert_eq!(thread.unwrap().join().unwrap().unwrap(), [0, 2_000_000]);
}

#[test]
fn what_is_too_large_too_long_or_too_deep_is_refused() {
    let chain = |count: usize, body: &str| {
        let step =
            |n: usize| format!("fn f{n}(x: u32) -> u32 {{ return {}; }}\n", body.replace('f', &format!("f{}", n - 1)));
        let steps: String = (1..=count).map(step).collect();
        format!("fn f0(x: u32) -> u32 {{ return x; }}\n{steps} fn map(x: u32) -> u32 {{ return f{count}(x); }}")
    };
    let huge = "fn map(x: u32) -> u32 { var list: array<u32, 400000000>; list[x] = 1u; return list[2u * x]; }";
    for (wgsl, cause) in [(huge.into(), "64 MiB"), (chain(40, "f(f(x))"), "too long"), (chain(1100, "f(x)"), "deep")] {
        let error = refusal(Map::new::<u32>(&wgsl));
        assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains(cause), "{error}");
    }
    // Few instructions, but a variable and a branch in every call.
    let branching = chain(40, "f(f(x))").replace("{ return x; }", "{ var y = x; if x > 1u { y = 0u; } return y; }");
    assert!(refusal(Map::new::<u32>(&branching)).to_string().contains("too long"));
    let greedy = workgroup("fn process(slot: Slot) -> u32 { return scratch(0u); }").scratch(|_| usize::MAX / 8);
    assert!(alone::<u32, u32>(Planned(greedy)).evaluate(&[1]).unwrap_err().to_string().contains("no memory"));
}

#[test]
fn an_endless_loop_ends_in_an_error() {
    let map = Map::new::<u32>("fn map(x: u32) -> u32 { var n = x; while n != 0u { n += 2u; } return n; }");
    let resumed = Planned(workgroup("fn process(slot: Slot) -> u32 { return UNFINISHED; }"));
    let stuck = alone::<u32, u32>(Planned(workgroup(
        "fn process(slot: Slot) -> u32 { while slot.records > 0u {} return 0u; }",
    )));
    // The stall time-out must not come first on a busy machine.
    let options = Options::new().backend(Backend::Cpu).stall_timeout(std::time::Duration::from_secs(600));
    for error in [refusal(map), refusal(resumed), options.open(&stuck).unwrap().process(&[1]).unwrap_err()] {
        assert!(error.kind() == ErrorKind::Operator && error.to_string().contains("for ever"), "{error}");
    }
}
