//! WGSL that is ready to be translated: a stage's, or the built-in functions'.

use std::sync::LazyLock;

use naga::proc::TypeResolution;
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Function, Handle, Module, Scalar};

use super::Refusal;
use super::liveness::Liveness;
use super::types::Type;
use crate::pipeline::Stage;
use crate::pipeline::wgsl::{ENABLE_F64, declarations_after, names};

const INTERFACE: &str = include_str!("../../../shaders/cpu/interface.wgsl");

/// The built-in functions that are written in WGSL themselves.
pub static LIBRARY: LazyLock<Source> = LazyLock::new(|| {
    let wgsl =
        concat!(include_str!("../../../shaders/cpu/maths.wgsl"), include_str!("../../../shaders/cpu/packing.wgsl"));
    Source::new(wgsl, Vec::new()).expect("the built-in functions are valid")
});

pub struct Source {
    pub module: Module,
    pub info: ModuleInfo,
    pub liveness: Liveness,
    types: Vec<Type>,
    /// The names that are the interface's, and not the author's.
    offered: Vec<&'static str>,
}

impl Source {
    pub fn of_stage(stage: &Stage) -> Result<Self, Refusal> {
        let text = &*stage.wgsl.source;
        let declared = names::declared(text);
        let mut wgsl = format!("{} {text}\n", if stage.wgsl.uses_f64 { ENABLE_F64 } else { "" });
        let mut offered = Vec::new();
        for (name, line) in declarations_after(INTERFACE) {
            // A map that has no `In` may yet spell `input`, as a name of its own.
            let lacks_type = ["In", "Out"].iter().any(|ty| names::find(line, ty).is_some() && !declared.contains(ty));
            if !declared.contains(name) && !lacks_type && names::find(&wgsl, name).is_some() {
                wgsl = wgsl + line + "\n";
                offered.push(name);
            }
        }
        Self::new(&names::inline_aliases(&wgsl), offered.clone()).or_else(|_| Self::new(&wgsl, offered))
    }

    fn new(wgsl: &str, offered: Vec<&'static str>) -> Result<Self, Refusal> {
        let unfit =
            |cause: &dyn std::fmt::Display| Refusal::Other(format!("with `THREADS` = 1 it is not valid ({cause})"));
        let module = naga::front::wgsl::parse_str(wgsl).map_err(|error| unfit(&error))?;
        let mut validator = Validator::new(ValidationFlags::all(), Capabilities::FLOAT64 | Capabilities::SHADER_INT64);
        let info = validator.validate(&module).map_err(|error| unfit(&error))?;
        let mut types = Vec::new();
        for (_, ty) in module.types.iter() {
            types.push(Type::new(&ty.inner, &types));
        }
        Ok(Self { liveness: Liveness::new(&module), module, info, types, offered })
    }

    pub fn function(&self, is_wanted: impl Fn(&str) -> bool) -> Option<Handle<Function>> {
        let mut functions = self.module.functions.iter();
        functions.find(|(_, function)| function.name.as_deref().is_some_and(&is_wanted)).map(|(handle, _)| handle)
    }

    /// The function's name, if it is part of the interface.
    pub fn offered_name(&self, function: Handle<Function>) -> Option<&'static str> {
        self.offered.iter().copied().find(|&name| self.module.functions[function].name.as_deref() == Some(name))
    }

    pub fn ty(&self, handle: Handle<naga::Type>) -> Type {
        self.types[handle.index()].clone()
    }

    pub fn resolved(&self, resolution: &TypeResolution) -> Type {
        match resolution {
            TypeResolution::Handle(handle) => self.ty(*handle),
            TypeResolution::Value(inner) => Type::new(inner, &self.types),
        }
    }

    /// Whether it has any 64-bit number.
    pub fn is_wide(&self) -> bool {
        let Module { types, functions, .. } = &self.module;
        let of_expressions = functions.iter().flat_map(|(function, Function { expressions, .. })| {
            expressions.iter().map(move |(expression, _)| self.info[function][expression].ty.inner_with(types))
        });
        let mut all = types.iter().map(|(_, ty)| &ty.inner).chain(of_expressions);
        all.any(|inner| matches!(inner.scalar(), Some(Scalar::F64 | Scalar::I64 | Scalar::U64)))
    }
}
