//! The choice of back end, on machines that are only described.

use crate::backend::gpu::check_types;
use crate::backend::gpu::device::adapter::Description;
use crate::engine::selection::{Demand, Machine, Selection, select};
use crate::error::error;
use crate::operator::Map;
use crate::pipeline::wgsl::ENABLE_F64;
use crate::{ErrorKind, Pipeline, Result};

const PLAIN: &str = "fn map(x: u32) -> u32 { return x; }";
const USES_I64: &str = "fn map(x: u32) -> u32 { return u32(i64(x) * 3li); }";
const USES_F64: &str = "fn map(x: u32) -> u32 { return u32(f64(x) * 3.0lf); }";

/// Where a stage with no twin runs if there is only a software adapter.
const WITH_NO_TWIN: &str = if cfg!(feature = "jit") { "CPU" } else { "software" };

/// An adapter that is what its name says.
fn adapter(name: &str) -> Description {
    Description {
        name: name.into(),
        is_software: name == "software",
        has_f64: name != "no f64",
        has_i64: name != "no i64",
    }
}

fn machine(adapters: &[&str]) -> Machine {
    Machine { adapters: adapters.iter().map(|name| adapter(name)).collect(), gpu_file: None, diagnosis: None }
}

fn pipeline(wgsl: &str, has_twin: bool) -> Pipeline<u32, u32> {
    let enable = if wgsl == USES_F64 { ENABLE_F64 } else { "" };
    let map = Map::new::<u32>(&format!("{enable}\n{wgsl}"));
    Pipeline::builder().stage(if has_twin { map.twin(|x: u32| x) } else { map }).build().unwrap()
}

/// The name of where the pipeline runs. `named` is what the options demand.
fn choose(named: Option<Demand>, machine: &Machine, pipeline: &Pipeline<u32, u32>) -> Result<Selection<String>> {
    let demand = named.or(Demand::of_stages(&pipeline.chain)).unwrap_or(Demand::Fastest);
    select(&demand, machine, |index| match index.map(|index| &machine.adapters[index]) {
        None => pipeline.chain.twins("get an adapter").map(|_| "CPU".into()),
        Some(adapter) if adapter.name == "small" => Err(error!(Unsupported, "the rings do not fit")),
        Some(adapter) => check_types(adapter, &pipeline.chain).map(|()| adapter.name.clone()),
    })
}

#[test]
fn a_real_gpu_comes_first_and_then_the_cpu_without_a_word() {
    let cases: [(&[&str], _, _); 4] = [
        (&["gpu", "software"], "gpu", "best GPU"),
        (&["no f64", "gpu"], "no f64", "best GPU"),
        (&["software"], "CPU", "no GPU was found"),
        (&[], "CPU", "no GPU was found"),
    ];
    for (adapters, expected, reason) in cases {
        let chosen = choose(None, &machine(adapters), &pipeline(PLAIN, true)).unwrap();
        assert!(chosen.started == expected && chosen.reason.contains(reason), "{adapters:?}: {chosen:?}");
        assert_eq!(chosen.notes, [""; 0]);
    }
}

#[test]
fn a_gpu_that_lacks_something_is_passed_over_with_a_note() {
    for (lacking, wgsl, cause) in [("no f64", USES_F64, "f64"), ("no i64", USES_I64, "i64"), ("small", PLAIN, "rings")]
    {
        let cases = [("gpu", true, "gpu"), ("software", true, "CPU"), ("software", false, WITH_NO_TWIN)];
        for (next, has_twin, expected) in cases {
            let chosen = choose(None, &machine(&[lacking, next]), &pipeline(wgsl, has_twin)).unwrap();
            assert_eq!(chosen.started, expected);
            assert_eq!(chosen.reason.contains("no GPU can run"), expected != "gpu", "{chosen:?}");
            let [note] = &chosen.notes[..] else { panic!("{chosen:?}") };
            let why = note.strip_prefix(&format!("{lacking} was passed over"));
            assert!(why.is_some_and(|why| why.contains(cause)), "{note}");
        }
    }
}

#[test]
fn a_software_adapter_takes_only_what_the_cpu_cannot() {
    let setting = || Some(Demand::Setting("`threads`".into()));
    let for_stage = choose(None, &machine(&["software"]), &pipeline(PLAIN, false)).unwrap();
    assert_eq!(for_stage.started, WITH_NO_TWIN);
    assert_eq!(for_stage.reason.contains("stage 1 (map)"), !cfg!(feature = "jit"), "{for_stage:?}");
    let for_setting = choose(setting(), &machine(&["software"]), &pipeline(PLAIN, true)).unwrap();
    assert!(for_setting.started == "software" && for_setting.reason.contains("`threads`"), "{for_setting:?}");

    for named in [None, setting()] {
        assert_eq!(choose(named, &machine(&["gpu", "software"]), &pipeline(PLAIN, false)).unwrap().started, "gpu");
    }
}

#[test]
fn what_is_named_or_shown_is_never_replaced() {
    for demand in [Demand::NamedGpu, Demand::NamedAdapter, Demand::Kernel] {
        let on = |adapters| choose(Some(demand.clone()), &machine(adapters), &pipeline(USES_F64, true));
        assert_eq!(on(&["software"]).unwrap().started, "software");
        let refusal = on(&["no f64", "gpu", "software"]).unwrap_err();
        assert!(refusal.to_string().contains("needs f64"), "{demand:?}: {refusal}");
    }
    assert_eq!(choose(Some(Demand::NamedCpu), &machine(&["gpu"]), &pipeline(PLAIN, true)).unwrap().started, "CPU");
}

#[test]
fn where_nothing_can_run_it_the_error_names_the_cause() {
    let named = cfg!(feature = "jit").then(|| Demand::Setting("`threads`".into()));
    let refusal = choose(named, &machine(&["no f64", "small"]), &pipeline(USES_F64, false)).unwrap_err();
    assert!(refusal.to_string().contains("needs f64"), "{refusal}");
    let with_no_adapter = choose(None, &machine(&[]), &pipeline(PLAIN, false));
    if cfg!(feature = "jit") {
        assert_eq!(with_no_adapter.unwrap().started, "CPU");
    } else {
        let refusal = with_no_adapter.unwrap_err();
        assert!(refusal.stage() == Some(0) && refusal.to_string().contains("`jit`"), "{refusal}");
    }
    for demand in [Demand::NamedGpu, Demand::Setting("`threads`".into())] {
        let refusal = choose(Some(demand), &machine(&[]), &pipeline(PLAIN, true)).unwrap_err();
        assert!(refusal.kind() == ErrorKind::Unsupported && refusal.to_string().contains("there is none"), "{refusal}");
    }
}

#[test]
fn a_gpu_with_no_driver_gets_a_note_unless_the_back_end_is_named() {
    let notes = |named, adapters| {
        let machine = Machine { gpu_file: Some("/dev/nvidia0".into()), ..machine(adapters) };
        choose(named, &machine, &pipeline(PLAIN, true)).unwrap().notes.concat()
    };
    assert!(notes(None, &["software"]).starts_with("/dev/nvidia0 shows a GPU"));
    assert_eq!(notes(None, &["gpu"]), "");
    assert_eq!(notes(Some(Demand::NamedCpu), &[]), "");
}

#[test]
fn what_an_nvidia_card_lacks_is_told_once_in_a_note_or_the_error() {
    const DIAGNOSIS: &str = "the loader is missing";
    let told = |named, adapters, has_twin| {
        let gpu_file = Some("/dev/nvidia0".into());
        let machine = Machine { gpu_file, diagnosis: Some(DIAGNOSIS.into()), ..machine(adapters) };
        let chosen = choose(named, &machine, &pipeline(PLAIN, has_twin));
        chosen.map_or_else(|refusal| refusal.to_string(), |chosen| chosen.notes.concat())
    };
    for adapters in [&[][..], &["software"]] {
        for (named, has_twin) in
            [(None, true), (None, false), (Some(Demand::NamedGpu), true), (Some(Demand::Kernel), true)]
        {
            let told = told(named, adapters, has_twin);
            assert!(told.matches(DIAGNOSIS).count() == 1 && !told.contains("mesa"), "{told}");
        }
    }
}
