//! The fields whose names lead into nested objects. The dots of `a.b.c` may lie between keys or within them.

use hashbrown::HashMap;

use crate::io::limits::files::MAX_JSON_DEPTH;

/// What some keys stand for, once they are joined by dots.
#[derive(Clone, Copy, Default)]
pub struct Path {
    pub field: Option<usize>,
    /// Its place in [`Paths::parents`], if a field lies within it.
    pub parent: Option<usize>,
}

#[derive(Clone, Default)]
pub struct Paths {
    known: HashMap<Box<str>, Path>,
    pub parents: Vec<Box<str>>,
}

impl Paths {
    pub fn of(names: &[String]) -> Self {
        let mut paths = Self::default();
        for (field, name) in names.iter().enumerate().filter(|(_, name)| name.contains('.')) {
            paths.known.entry(name.as_str().into()).or_default().field = Some(field);
            for (dot, _) in name.match_indices('.').take(MAX_JSON_DEPTH) {
                paths.known.entry(name[..dot].into()).or_default().parent.get_or_insert_with(|| {
                    paths.parents.push(name[..dot].into());
                    paths.parents.len() - 1
                });
            }
        }
        paths
    }

    #[inline]
    pub fn get(&self, path: &str) -> Path {
        self.known.get(path).copied().unwrap_or_default()
    }
}
