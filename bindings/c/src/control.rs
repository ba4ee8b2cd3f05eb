//! Watching and steering an engine, from any thread.

use std::ffi::c_char;
use std::sync::atomic::Ordering::Relaxed;

use ringmill::Mode;
use ringmill::embed::operator;

use crate::arguments::{text, write_sized};
use crate::engine::{Handle, Port, port};
use crate::open::ringmill_shape;
use crate::status::{RINGMILL_OK, Result, guarded, ringmill_status};

/// What an engine was opened on. Its text is valid until the engine is closed. Later versions may add to its end.
#[repr(C)]
pub struct ringmill_info {
    /// "gpu" or "cpu".
    pub backend: *const c_char,
    /// Why it runs there, as a clause to follow "because".
    pub backend_reason: *const c_char,
    /// The adapter's name, or "CPU".
    pub adapter: *const c_char,
    /// A line for each fallback that was taken and each setting that is probably not meant, or "". Show them to your user.
    pub notes: *const c_char,
    /// Whether the adapter is a driver that runs shaders on the CPU. Its speed says nothing of a GPU's.
    pub is_software: bool,
    /// Whether the engine can switch to persistent mode.
    pub can_persist: bool,
    pub source_count: usize,
    pub output_count: usize,
    /// The most that one reservation holds, or 0 if there are several sources or outputs.
    pub slot_bytes: usize,
    /// The most that the empty ring takes at once, or 0 likewise.
    pub capacity_bytes: usize,
}

/// A source or an output. Its text is valid until the engine is closed. Later versions may add to its end.
#[repr(C)]
pub struct ringmill_port {
    pub name: *const c_char,
    pub shape: ringmill_shape,
    pub record_bytes: usize,
    /// Sources that are given records in this proportion never wait for each other. It is 0 for an output.
    pub step_records: usize,
    /// After ringmill_finish_graph(), this source's last records that were not used, because another ended first.
    pub unused_records: u64,
}

/// An engine's mode and counters. Later versions may add to its end.
#[repr(C)]
pub struct ringmill_stats {
    /// Whether the mode is "persistent" now. Otherwise it is "per-batch".
    pub is_persistent: bool,
    pub records_in: u64,
    pub records_out: u64,
    pub batches_in: u64,
    pub batches_out: u64,
    /// Dispatches in either mode, or 0 on the CPU back end.
    pub launches: u64,
    /// Changes of mode.
    pub switches: u64,
    /// Failures of the device that the option "on-fault" has made good.
    pub recoveries: u64,
}

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn ringmill_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Any thread. `size` is `sizeof *info`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringmill_get_info(engine: Handle, info: *mut ringmill_info, size: usize) -> ringmill_status {
    guarded(|| {
        let engine = engine.get()?;
        let chosen = engine.control.info();
        let (slot_bytes, capacity_bytes) = engine.stream().map_or((0, 0), |it| (it.slot_bytes, it.capacity_bytes));
        let value = ringmill_info {
            backend: engine.texts.backend.as_ptr(),
            backend_reason: engine.texts.backend_reason.as_ptr(),
            adapter: engine.texts.adapter.as_ptr(),
            notes: engine.texts.notes.as_ptr(),
            is_software: chosen.software,
            can_persist: chosen.can_persist,
            source_count: engine.sources.len(),
            output_count: engine.outputs.len(),
            slot_bytes,
            capacity_bytes,
        };
        // SAFETY: `info` is null or has that size.
        unsafe { write_sized(&value, info, size, "info") }
    })
}

/// Any thread. Describes the source with this index, counted from 0 in the file's order. `size` is `sizeof *source`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringmill_get_source(
    engine: Handle,
    index: usize,
    source: *mut ringmill_port,
    size: usize,
) -> ringmill_status {
    // SAFETY: `source` is null or has that size.
    guarded(|| unsafe { write_sized(&describe(&engine.get()?.sources, index, "source")?, source, size, "source") })
}

/// Any thread. Describes the output with this index, counted from 0. `size` is `sizeof *output`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringmill_get_output(
    engine: Handle,
    index: usize,
    output: *mut ringmill_port,
    size: usize,
) -> ringmill_status {
    // SAFETY: `output` is null or has that size.
    guarded(|| unsafe { write_sized(&describe(&engine.get()?.outputs, index, "output")?, output, size, "output") })
}

fn describe(ports: &[Port], index: usize, what: &str) -> Result<ringmill_port> {
    let Port { name, element, shape, step_records, unused_records } = port(ports, index, what)?;
    Ok(ringmill_port {
        name: name.as_ptr(),
        shape: ringmill_shape {
            element: element.as_ptr(),
            channels: shape.channels(),
            rate: shape.rate().unwrap_or(0.0),
        },
        record_bytes: shape.record_bytes(),
        step_records: *step_records,
        unused_records: unused_records.load(Relaxed),
    })
}

/// Any thread. `size` is `sizeof *stats`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringmill_get_stats(
    engine: Handle,
    stats: *mut ringmill_stats,
    size: usize,
) -> ringmill_status {
    guarded(|| {
        let control = &engine.get()?.control;
        let counted = control.stats();
        let value = ringmill_stats {
            is_persistent: control.mode() == Mode::Persistent,
            records_in: counted.records_in,
            records_out: counted.records_out,
            batches_in: counted.batches,
            batches_out: counted.batches_out,
            launches: counted.launches,
            switches: counted.switches,
            recoveries: control.recoveries().len() as u64,
        };
        // SAFETY: `stats` is null or has that size.
        unsafe { write_sized(&value, stats, size, "stats") }
    })
}

/// Any thread. Switches a live stream to "persistent" or "per-batch". No record is lost, repeated or reordered, and
/// state carries over. From then on the engine no longer chooses its mode itself.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringmill_set_mode(engine: Handle, mode: *const c_char) -> ringmill_status {
    guarded(|| {
        // SAFETY: `mode` is null or a C string.
        let mode = unsafe { text(mode, "mode") }?;
        engine.get()?.control.set_mode(mode.parse()?)?;
        Ok(RINGMILL_OK)
    })
}

/// Any thread. Gives new parameters to a stage that the option "live" named. `toml` has the stage's keys, `op` among
/// them. Batches that are begun afterwards get the new parameters, and the stage keeps its state and history.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringmill_retune(engine: Handle, stage: *const c_char, toml: *const c_char) -> ringmill_status {
    guarded(|| {
        let engine = engine.get()?;
        // SAFETY: Each is null or a C string.
        let (stage, toml) = unsafe { (text(stage, "stage")?, text(toml, "toml")?) };
        engine.control.retune(stage, &*operator(toml, stage, &engine.folder)?)?;
        Ok(RINGMILL_OK)
    })
}
