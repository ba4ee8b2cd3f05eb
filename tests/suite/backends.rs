//! Where a stream runs on this machine, with and without options.

use ringmill::operator::Map;
use ringmill::{Backend, Info, Memory, Mode, Options, Pipeline};

use crate::setups::{identity, is_software, matrix};

fn doubling() -> Map {
    Map::new::<u32>("fn map(x: u32) -> u32 { return 2u * x; }")
}

fn with_twin() -> Map {
    doubling().twin(|x: u32| 2 * x)
}

fn runs_on(options: Options, map: Map) -> Info {
    let mut engine = options.open(&Pipeline::<u32, u32>::builder().stage(map).build().unwrap()).unwrap();
    assert_eq!(engine.process(&[1, 2]).unwrap(), [2, 4]);
    engine.control().info().clone()
}

#[test]
#[ignore = "needs an adapter"]
fn what_the_cpu_can_run_goes_to_a_real_gpu_or_to_the_cpu() {
    let expected = if is_software() { Backend::Cpu } else { Backend::Gpu };
    for options in [Options::new(), Options::new().mode(Mode::PerBatch), Options::new().memory(Memory::Host).lanes(2)] {
        for map in [with_twin()].into_iter().chain(cfg!(feature = "jit").then(doubling)) {
            let info = runs_on(options.clone(), map);
            assert!(info.backend == expected && !info.software && info.backend_reason.contains("GPU"), "{info:?}");
        }
    }
}

#[test]
#[ignore = "needs an adapter"]
fn what_needs_an_adapter_gets_any() {
    let name = runs_on(Options::new().backend(Backend::Gpu), with_twin()).adapter;
    for (options, map, reason) in [
        #[cfg(not(feature = "jit"))]
        (Options::new(), doubling(), "stage 1 (map) has no Rust twin"),
        (Options::new().threads(32), with_twin(), "`threads` needs an adapter"),
        (Options::new().memory(Memory::Copy), with_twin(), "`copy` memory needs an adapter"),
        (Options::new().adapter(&name), with_twin(), "name this adapter"),
    ] {
        let info = runs_on(options, map);
        assert!(info.backend == Backend::Gpu && info.adapter == name, "{info:?}");
        assert!(!info.software || info.backend_reason.contains(reason), "{info:?}");
    }
}

#[test]
#[ignore = "needs an adapter"]
fn a_stage_with_no_twin_runs_where_the_rest_of_its_shared_kernel_does() {
    let no_twin = Pipeline::<u32, u32>::builder().stage(doubling()).build().unwrap();
    let (first, second) = Options::new().open_together((&identity(), &no_twin)).unwrap();
    let expected = if cfg!(feature = "jit") && is_software() { Backend::Cpu } else { Backend::Gpu };
    assert_eq!([first.control().info().backend, second.control().info().backend], [expected; 2]);
}

/// Other tests pass over a setup that a real GPU refuses, so this one has to fail for it.
#[test]
#[ignore = "needs an adapter"]
fn the_whole_matrix_opens() {
    let mut refusals = Vec::new();
    for options in matrix(Backend::Gpu) {
        match options.open(&identity()) {
            Ok(engine) => assert_eq!(engine.control().info().backend, Backend::Gpu),
            Err(refusal) if refusal.to_string().contains("has no such memory") => {}
            Err(refusal) => refusals.push(refusal.to_string()),
        }
    }
    assert_eq!(refusals, [""; 0]);
}
