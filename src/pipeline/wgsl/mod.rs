//! Checks one stage's WGSL on its own, so that a mistake is shown in the text that its author wrote.

mod barriers;
mod interface;
mod loops;
pub mod names;
#[cfg(test)]
mod tests;
mod types;
mod variables;

#[cfg(feature = "jit")]
pub use interface::declarations_after;
pub use interface::{Uses, offered_names};
pub use types::SampleType;
pub use variables::RESET;

use std::ops::Range;
use std::sync::Arc;

use naga::valid::{Capabilities, FunctionInfo, ModuleInfo, ShaderStages, ValidationFlags, Validator};
use naga::{AddressSpace, Function, Module, TypeInner};

use crate::error::{Error, Excerpt, error};
use crate::limits::MAX_WGSL_OPERATORS;
use crate::operator::gather::Gather;
use crate::operator::plan::{Plan, StageKind};
use crate::{Element, Result, Shape};
use interface::Standalone;

/// Lets the checker find the types that `In` and `Out` stand for.
const TYPE_PROBE: &str = "fn ringmill_types(sample: In) -> Out { return Out(); }\n";

/// What WGSL has for fragment shaders only, besides textures.
const DERIVATIVES: [&str; 9] =
    ["dpdx", "dpdxCoarse", "dpdxFine", "dpdy", "dpdyCoarse", "dpdyFine", "fwidth", "fwidthCoarse", "fwidthFine"];

/// The one directive that a stage may have. The kernel has it at its top instead.
pub const ENABLE_F64: &str = "enable wgpu_f64;";

/// A stage's WGSL, known to be valid and to match the stream's types.
pub struct Checked {
    /// The author's text, then the declarations of `In`, `Out` and `CHANNELS` that it left out, and [`RESET`].
    pub source: String,
    pub uses: Uses,
    pub input: SampleType,
    pub output: SampleType,
    /// Its loop iterations for one sample of a map or filter, or else for one record, as far as its text shows.
    pub estimated_cost: u64,
    /// How many loops it has, if a function's loops are counted again at each call of it.
    pub loops: u64,
    /// Types that not every device has.
    pub uses_f64: bool,
    pub uses_i64: bool,
    /// Kept if it declares workgroup memory, whose size may depend on `THREADS`.
    with_workgroup_memory: Option<Standalone>,
}

impl Checked {
    /// The workgroup memory that the stage declares in a workgroup of this size.
    pub fn workgroup_bytes(&self, threads: usize) -> usize {
        let Some(standalone) = &self.with_workgroup_memory else { return 0 };
        // If the text does not compile at this size, the kernel will not either, and that error is reported.
        let module = naga::front::wgsl::parse_str(&names::inline_aliases(&standalone.wgsl_for(threads)));
        module.map_or(0, |module| variables::workgroup_bytes(&module))
    }
}

struct Checker<'a> {
    text: &'a Arc<str>,
}

pub fn check(plan: &Plan, input: &Shape, output: &Element) -> Result<Checked> {
    let checker = Checker { text: &plan.wgsl };
    let text = &*plan.wgsl;
    let record_signature =
        format!("fn map(x: array<In, {}>) -> array<Out, {}>", input.channels(), output_channels(plan, input));
    let (entry, signature) = match plan.kind {
        StageKind::Map => ("map", "fn map(x: In) -> Out"),
        StageKind::Filter => ("keep", "fn keep(x: In) -> bool"),
        StageKind::Record => ("map", &*record_signature),
        StageKind::Workgroup { .. } => ("process", "fn process(slot: Slot) -> u32"),
        // Only its types are wanted.
        StageKind::Gather(_) => ("ringmill_types", ""),
    };
    let is_gather = matches!(plan.kind, StageKind::Gather(_));
    let is_workgroup = is_gather || matches!(plan.kind, StageKind::Workgroup { .. });
    let f64_directive =
        names::find(text, "enable").map(|span| span.start).filter(|&at| text[at..].starts_with(ENABLE_F64));
    let without_f64 = |text: &str| {
        let mut blanked = text.to_string();
        if let Some(at) = f64_directive {
            blanked.replace_range(at..at + ENABLE_F64.len(), &" ".repeat(ENABLE_F64.len()));
        }
        blanked
    };
    if let Some(span) =
        ["enable", "requires", "diagnostic"].iter().find_map(|name| names::find(&without_f64(text), name))
    {
        let message = format!("stages share one module, so they cannot have directives other than `{ENABLE_F64}`");
        return Err(checker.error(message, span, "remove this"));
    }

    if let Some(span) = names::operator_beyond(text, MAX_WGSL_OPERATORS) {
        let message = format!(
            "an expression has at most {MAX_WGSL_OPERATORS} operators and brackets: split it with `let`, or use a loop"
        );
        return Err(checker.error(message, span, ""));
    }
    let declared = names::declared(text);
    // A declaration that turns out not to be needed does no harm, so the spelling is enough to add one.
    let lacks = |name: &str| !declared.contains(name) && names::find(text, name).is_some();
    let mut source = format!("{text}\n");
    for (name, element) in [("In", input.element()), ("Out", output)] {
        if lacks(name) || (is_workgroup && !declared.contains(name)) {
            source += &types::declare(name, element);
        }
    }
    let counts = if matches!(plan.kind, StageKind::Record) { &["CHANNELS", "C"][..] } else { &["CHANNELS"] };
    for name in counts.iter().filter(|name| lacks(name)) {
        source += &format!("const {name} = {}u;\n", input.channels());
    }
    let probed = [&*source, if is_workgroup { TYPE_PROBE } else { "" }].join("\n");
    let standalone = Standalone::new(probed, |name| lacks(name) && (is_workgroup || name == "param"));
    let whole = standalone.wgsl();
    // The kernel is built from the first form; an error has to come from the second to point at the right place.
    let (module, info) = checker.compile(&names::inline_aliases(&whole)).or_else(|_| checker.compile(&whole))?;

    let span_of = |name| names::declaration(text, name).or_else(|| names::declaration(text, entry)).unwrap_or(0..0);
    let wrong_signature = || checker.error(format!("the WGSL must have `{signature}`"), span_of(entry), "");
    let function = |name| module.functions.iter().find(|(_, function)| function.name.as_deref() == Some(name));
    let types_of = |function: &Function| match (&function.arguments[..], &function.result) {
        ([argument], Some(result)) => Ok((argument.ty, result.ty)),
        _ => Err(wrong_signature()),
    };
    let (entry_handle, entry_function) = function(entry).ok_or_else(wrong_signature)?;
    let entry_info = &info[entry_handle];
    checker.require_compute(entry_info)?;
    let (argument, result) = types_of(entry_function)?;
    let returns = |scalar| module.types[result].inner == TypeInner::Scalar(scalar);
    let (input_type, output_type) = match plan.kind {
        StageKind::Map | StageKind::Gather(_) => (argument, result),
        StageKind::Record => types::item(&module, argument, input.channels())
            .zip(types::item(&module, result, output_channels(plan, input)))
            .ok_or_else(wrong_signature)?,
        StageKind::Filter if returns(naga::Scalar::BOOL) => (argument, argument),
        StageKind::Workgroup { .. }
            if returns(naga::Scalar::U32)
                && !declared.contains("Slot")
                && module.types[argument].name.as_deref() == Some("Slot") =>
        {
            types_of(function("ringmill_types").ok_or_else(wrong_signature)?.1)?
        }
        _ => return Err(wrong_signature()),
    };
    let matched = |ty, element, side: &str| {
        types::matched(&module, ty, element).map_err(|why| {
            let span = span_of(module.types[ty].name.as_deref().unwrap_or(entry));
            checker.error(format!("the {side} type does not match: {why}"), span, "")
        })
    };
    if !is_workgroup && barriers::any_in(&module) {
        let span = barriers::WAITING_FUNCTIONS.iter().find_map(|name| names::find(text, name)).unwrap_or(0..0);
        return Err(checker.error(
            "samples are not handled in step, so this cannot wait for others: write a workgroup operator",
            span,
            "",
        ));
    }
    if !is_workgroup && let Some(name) = variables::written(&module, entry_info, AddressSpace::WorkGroup).first() {
        let message = "samples are handled side by side, so they would overwrite each other here: use `var<private>`";
        return Err(checker.error(message, span_of(name), ""));
    }
    source += &variables::reset(text, &variables::written(&module, entry_info, AddressSpace::Private));
    if plan.atomics.is_none()
        && let Some(name) = standalone.atomic_function()
    {
        let span = names::find(text, name).unwrap_or(0..0);
        return Err(checker.error("the stage has no atomic words: ask for some with `Plan::atomics`", span, ""));
    }
    let estimated_cost = if is_workgroup {
        let most_samples = input.channels().max(plan.output_bound(1).saturating_mul(output_channels(plan, input)));
        loops::estimate_per_item(&module, entry_function).saturating_mul(most_samples as u64)
    } else {
        loops::estimate(&module, entry_function)
    };
    let added_loops = if is_gather { Gather::LOOPS } else { plan.convolution.map_or(0, |filter| filter.added_loops()) };
    Ok(Checked {
        input: matched(input_type, input.element(), "input")?,
        output: matched(output_type, output, "output")?,
        estimated_cost,
        loops: loops::count(&module, entry_function) + added_loops,
        uses_f64: f64_directive.is_some(),
        uses_i64: Validator::new(ValidationFlags::all(), Capabilities::FLOAT64).validate(&module).is_err(),
        source: without_f64(&source),
        uses: standalone.uses(),
        with_workgroup_memory: (variables::workgroup_bytes(&module) > 0).then_some(standalone),
    })
}

fn output_channels(plan: &Plan, input: &Shape) -> usize {
    plan.output.as_ref().unwrap_or(input).channels()
}

impl Checker<'_> {
    fn error(&self, message: impl Into<String>, span: Range<usize>, label: &str) -> Error {
        // A span beyond the author's text means that the text ended too early.
        let end = self.text.trim_end().len();
        let span = if span.start < end { span.start..span.end.min(end) } else { end..end };
        let excerpt = Excerpt { origin: "WGSL".into(), text: self.text.clone(), span, label: label.into() };
        error!(Pipeline, "{}", message.into()).at(excerpt)
    }

    /// A stage is checked without an entry point, so the validator cannot tell that it is for a compute shader.
    fn require_compute(&self, entry: &FunctionInfo) -> Result<()> {
        if entry.available_stages.contains(ShaderStages::COMPUTE) {
            return Ok(());
        }
        if let Some(span) = names::find(self.text, "discard") {
            let message = "`discard` is for fragment shaders, and a stage runs in a compute shader: to drop samples, \
                           write a filter, `fn keep(x: In) -> bool`";
            return Err(self.error(message, span, "remove this"));
        }
        let message = "this is for fragment shaders, and a stage runs in a compute shader: to compare a sample with \
                       its neighbours, use a `fir` or a workgroup operator";
        let span = DERIVATIVES.iter().find_map(|name| names::find(self.text, name));
        Err(self.error(message, span.unwrap_or(0..0), ""))
    }

    fn compile(&self, source: &str) -> Result<(Module, ModuleInfo)> {
        let module = naga::front::wgsl::parse_str(source).map_err(|error| self.syntax_error(error))?;
        let mut validator = Validator::new(ValidationFlags::all(), Capabilities::FLOAT64 | Capabilities::SHADER_INT64);
        let info = validator.validate(&module).map_err(|error| {
            let causes =
                std::iter::successors(Some(error.as_inner() as &dyn std::error::Error), |error| error.source());
            let message = causes.last().map(ToString::to_string).unwrap_or_default();
            let spans = error.spans().filter_map(|(span, _)| span.to_range());
            self.error(message, spans.filter(|span| span.start < self.text.len()).last().unwrap_or(0..0), "")
        })?;
        let is_binding = |space| !matches!(space, AddressSpace::Private | AddressSpace::WorkGroup);
        let bindings = module
            .global_variables
            .iter()
            .filter(|(_, variable)| is_binding(variable.space))
            .map(|(_, variable)| &variable.name);
        let overrides = module.overrides.iter().map(|(_, constant)| &constant.name);
        let entry_points = module.entry_points.iter().map(|entry| &entry.function.name);
        if let Some(name) = bindings.chain(overrides).chain(entry_points).flatten().next() {
            let message =
                "a stage has no bindings, overrides or entry points of its own: pass values as constants or parameters";
            return Err(self.error(message, names::declaration(self.text, name).unwrap_or(0..0), "remove this"));
        }
        Ok((module, info))
    }

    fn syntax_error(&self, error: naga::front::wgsl::ParseError) -> Error {
        let own = |error: &naga::front::wgsl::ParseError| {
            let mut labels = error.labels().filter_map(|(span, label)| Some((span.to_range()?, label.to_string())));
            labels.find(|(span, _)| span.start < self.text.len())
        };
        // Text that is cut short runs on into the engine's declarations, which its author never saw.
        let error = match own(&error) {
            Some(_) => error,
            None => naga::front::wgsl::parse_str(self.text).err().filter(|alone| own(alone).is_none()).unwrap_or(error),
        };
        let (span, label) = own(&error).unwrap_or((usize::MAX..usize::MAX, String::new()));
        self.error(
            error.notes().fold(error.message().to_string(), |message, note| format!("{message}; {note}")),
            span,
            &label,
        )
    }
}
