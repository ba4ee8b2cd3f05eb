//! Opening and closing an engine.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::path::Path;
use std::ptr::null_mut;

use ringmill::Shape;
use ringmill::embed::{SignalFile, element};

use crate::arguments::{self, initialised, items, text, texts};
use crate::engine::{Kind, Port, Texts, ringmill_engine};
use crate::graph::Graph;
use crate::settings::Settings;
use crate::status::{Failure, RINGMILL_OK, Result, c_text, guarded, ringmill_status};
use crate::stream::Stream;

/// What a stream is made of. A record is one sample of every channel, interleaved.
#[repr(C)]
pub struct ringmill_shape {
    /// The type of a sample: "u8", "i16", "i32", "u32", "f32", or "cf32" for a pair of floats.
    pub element: *const c_char,
    /// To open an engine, 0 takes what the pipeline's file says, or else 1.
    pub channels: usize,
    /// Records a second. To open an engine, 0 takes what the pipeline's file says. From an engine, 0 is unknown.
    pub rate: f64,
}

/// Opens an engine on a pipeline file, given the shape of each of its sources. Most files have one source.
/// `options` is null, or a list of "name=value" that ends in a null. After an error, `*engine` is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringmill_open_file(
    path: *const c_char,
    sources: *const ringmill_shape,
    source_count: usize,
    options: *const *const c_char,
    engine: Option<&mut MaybeUninit<*mut ringmill_engine>>,
) -> ringmill_status {
    guarded(|| {
        let engine = initialised(engine, "engine", null_mut())?;
        // SAFETY: The header's rules hold for each pointer.
        *engine = unsafe {
            let path = arguments::path(path, "path")?;
            open(SignalFile::read(path)?, path.parent().unwrap_or(path), sources, source_count, options)?
        };
        Ok(RINGMILL_OK)
    })
}

/// The same for the text of a pipeline file. The files that it names are looked for in `folder`, or in the working
/// directory if that is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringmill_open_toml(
    toml: *const c_char,
    folder: *const c_char,
    sources: *const ringmill_shape,
    source_count: usize,
    options: *const *const c_char,
    engine: Option<&mut MaybeUninit<*mut ringmill_engine>>,
) -> ringmill_status {
    guarded(|| {
        let engine = initialised(engine, "engine", null_mut())?;
        // SAFETY: The header's rules hold for each pointer.
        *engine = unsafe {
            let folder = if folder.is_null() { Path::new("") } else { arguments::path(folder, "folder")? };
            let file = SignalFile::parse(text(toml, "toml")?, "pipeline", folder)?;
            open(file, folder, sources, source_count, options)?
        };
        Ok(RINGMILL_OK)
    })
}

/// # Safety
/// The pointers are as for [`ringmill_open_file`].
unsafe fn open(
    file: SignalFile,
    folder: &Path,
    sources: *const ringmill_shape,
    source_count: usize,
    options: *const *const c_char,
) -> Result<*mut ringmill_engine> {
    // SAFETY: The contract is the same.
    let settings = Settings::parse(&unsafe { texts(options, "options") }?)?;
    // SAFETY: The contract is the same.
    let shapes = unsafe { shapes(&file, sources, source_count) }?;
    let file = file.with_live(&settings.live)?;
    let graph = file.graph(&shapes, &settings.outputs)?;
    let (control, kind) = if let Some(pipeline) = graph.pipeline() {
        let engine = settings.options.open(pipeline).map_err(|error| file.locate(error))?;
        (engine.control().clone(), Kind::Stream(Box::new(Stream::new(engine))))
    } else {
        let engine = settings.options.open_graph(&graph).map_err(|error| file.locate(error))?;
        (engine.control().clone(), Kind::Graph(Box::new(Graph::new(engine))))
    };
    let info = control.info();
    let texts = Texts {
        backend: c_text(info.backend.name()),
        backend_reason: c_text(&info.backend_reason),
        adapter: c_text(&info.adapter),
        notes: c_text(&[file.notes(&graph), info.notes.clone()].concat().join("\n")),
    };
    let sources =
        graph.sources().zip(graph.step_records()).map(|(source, &records)| Port::new(source, records)).collect();
    let outputs = graph.outputs().map(|output| Port::new(output, 0)).collect();
    Ok(Box::into_raw(Box::new(ringmill_engine { kind, control, file, folder: folder.into(), sources, outputs, texts })))
}

/// # Safety
/// `sources` is null, or points to `count` shapes.
unsafe fn shapes(file: &SignalFile, sources: *const ringmill_shape, count: usize) -> Result<Vec<Shape>> {
    let names: Vec<_> = file.sources().iter().map(|source| source.name).collect();
    if count != names.len() {
        let names = names.join(", ");
        return Err(Failure::usage(format!(
            "`source_count` is {count}: give one shape for each of the sources {names}"
        )));
    }
    // SAFETY: The contract is the same.
    let sources = unsafe { items(sources, count, "sources") }?;
    let shape = |(index, source): (usize, &ringmill_shape)| {
        // SAFETY: A shape's `element` is null or a C string.
        let element = element(unsafe { text(source.element, "element") }?)?;
        let channels = Some(source.channels).filter(|&channels| channels != 0);
        let rate = Some(source.rate).filter(|&rate| rate != 0.0);
        Ok(file.shape(index, element, channels, rate)?)
    };
    sources.iter().enumerate().map(shape).collect()
}

/// Stops an engine and frees it, with all that it has lent. Results that were not taken are lost. A null engine is
/// left alone. No other thread may be in a call on the engine, or begin one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringmill_close(engine: *mut ringmill_engine) -> ringmill_status {
    guarded(|| {
        // SAFETY: It is null, or an engine that is open.
        match unsafe { engine.as_ref() }.map(|engine| &engine.kind) {
            None => return Ok(RINGMILL_OK),
            Some(Kind::Stream(stream)) => stream.check_idle()?,
            Some(Kind::Graph(graph)) => graph.check_idle()?,
        }
        // SAFETY: `open` made it from a box, and the caller gives it up.
        drop(unsafe { Box::from_raw(engine) });
        Ok(RINGMILL_OK)
    })
}
