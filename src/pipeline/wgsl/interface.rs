//! What the engine offers to a stage's WGSL, and which of it the stage uses.
//!
//! A stage uses a part of the interface if naga cannot resolve the stage's names without that part. So a local
//! variable or a member that is merely spelled the same does not count. Looking for a use in naga's output instead
//! would miss a constant that it has folded away.

use super::names;

const DECLARATIONS: &str = include_str!("../../../shaders/kernel/interface.wgsl");

/// The parts of the interface that change how a stage is run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Uses {
    /// `UNFINISHED`: it may leave a slot unfinished.
    pub unfinished: bool,
    /// `team_sum` or `prefix_sum`: it adds up values across its threads.
    pub sums: bool,
    /// `stream_position`: it has to be told where a slot lies.
    pub position: bool,
    /// `slot.ends_stream`: it is given an empty slot after the stream.
    pub stream_end: bool,
}

#[derive(Clone, Copy)]
struct Stub {
    name: &'static str,
    wgsl: &'static str,
}

fn stubs() -> impl Iterator<Item = Stub> {
    stubs_in(DECLARATIONS)
}

fn stubs_in(declarations: &'static str) -> impl Iterator<Item = Stub> {
    declarations.lines().filter_map(|wgsl| Some(Stub { name: names::declared(wgsl).into_iter().next()?, wgsl }))
}

/// Each declaration of the interface with its name, after those in `own`, which take the place of any with their names.
#[cfg(feature = "jit")]
pub fn declarations_after(own: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let replaced = names::declared(own);
    let rest = stubs().filter(move |stub| !replaced.contains(stub.name));
    stubs_in(own).chain(rest).map(|stub| (stub.name, stub.wgsl))
}

/// The names that the interface declares.
pub fn offered_names() -> impl Iterator<Item = &'static str> {
    stubs().map(|stub| stub.name)
}

/// A stage's WGSL, with stubs that stand in for the kernel so that it can be compiled alone.
pub struct Standalone {
    source: String,
    stubs: Vec<Stub>,
}

impl Standalone {
    /// `may_need` picks the stubs by name. It must leave out those that the source declares for itself.
    pub fn new(source: String, may_need: impl Fn(&str) -> bool) -> Self {
        Self { source, stubs: stubs().filter(|stub| may_need(stub.name)).collect() }
    }

    pub fn wgsl(&self) -> String {
        self.with_stubs(|stub| stub.wgsl.into())
    }

    /// The same for a workgroup of this size.
    pub fn wgsl_for(&self, threads: usize) -> String {
        self.with_stubs(
            |stub| if stub.name == "THREADS" { format!("const THREADS = {threads}u;") } else { stub.wgsl.into() },
        )
    }

    /// Only for WGSL that is known to compile.
    pub fn uses(&self) -> Uses {
        Uses {
            unfinished: self.needs("UNFINISHED"),
            sums: self.needs("team_sum") || self.needs("prefix_sum"),
            position: self.needs("stream_position"),
            stream_end: self.needs_member("ends_stream"),
        }
    }

    /// The first of the functions on atomic words that it calls.
    pub fn atomic_function(&self) -> Option<&'static str> {
        self.stubs.iter().map(|stub| stub.name).find(|name| name.starts_with("atomic_") && self.needs(name))
    }

    fn needs(&self, name: &str) -> bool {
        self.stubs.iter().any(|stub| stub.name == name)
            && self.fails_with(|stub| if stub.name == name { String::new() } else { stub.wgsl.into() })
    }

    /// Whether it reads this member of `Slot`. A text that never spells the name is spared the compilation.
    fn needs_member(&self, member: &str) -> bool {
        names::find(&self.source, member).is_some()
            && self.fails_with(|stub| stub.wgsl.replace(member, "ringmill_withheld"))
    }

    fn fails_with(&self, written: impl Fn(&Stub) -> String) -> bool {
        naga::front::wgsl::parse_str(&names::inline_aliases(&self.with_stubs(written))).is_err()
    }

    fn with_stubs(&self, written: impl Fn(&Stub) -> String) -> String {
        self.stubs.iter().fold(self.source.clone(), |wgsl, stub| wgsl + "\n" + &written(stub))
    }
}
