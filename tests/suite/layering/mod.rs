//! Holds `src/` to the picture in docs/architecture.md.

mod imports;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use imports::Crate;

const MAX_ROOMS: usize = 15;
/// The rooms that exist only for the command.
const COMMAND_ROOMS: [&str; 4] = ["cli", "embed", "tools", "io"];

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.is_dir() || path.extension().is_some_and(|extension| extension == "rs")).collect()
}

fn files(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() { entries(path).iter().flat_map(|entry| files(entry)).collect() } else { vec![path.into()] }
}

/// The entries of `src/` beside `lib.rs` and `main.rs`, by name.
fn rooms() -> BTreeMap<String, PathBuf> {
    let named = |path: PathBuf| (path.file_stem().unwrap().to_string_lossy().into_owned(), path);
    entries(&in_project("src")).into_iter().map(named).filter(|(name, _)| name != "lib" && name != "main").collect()
}

fn architecture() -> String {
    fs::read_to_string(in_project("docs/architecture.md")).unwrap()
}

/// How far down each room is in the picture.
fn rows() -> BTreeMap<String, usize> {
    let page = architecture();
    let picture = page.split("```").find(|block| block.split_whitespace().next() == Some("cli")).expect("the picture");
    let rows = picture.lines().enumerate();
    rows.flat_map(|(row, line)| line.split_whitespace().map(move |room| (room.into(), row))).collect()
}

fn library() -> Crate {
    Crate::read(&|module| {
        let stem = if module.is_empty() { "lib".into() } else { module.join("/") };
        let read = |path: String| fs::read_to_string(in_project(&path));
        read(format!("src/{stem}.rs")).or_else(|_| read(format!("src/{stem}/mod.rs"))).expect(&stem)
    })
}

fn describe(from: &[String], to: &[String]) -> String {
    format!("{} imports {}", from.join("::"), to.join("::"))
}

/// The imports between rooms that do not lead down the picture.
fn misdirected(library: &Crate, rows: &BTreeMap<String, usize>) -> Vec<String> {
    let mut found = Vec::new();
    for (from, to) in library.imports() {
        if let (Some(user), Some(used)) = (from.first(), to.first())
            && user != used
            && rows[user] >= rows[used]
        {
            found.push(describe(&from, &to));
        }
    }
    found
}

/// The imports between sibling modules that lie on a circle. A module answers for all that is inside it, and
/// may import from its parent as its parent does from it.
fn circles(library: &Crate) -> Vec<String> {
    let mut edges = BTreeMap::new();
    for (from, to) in library.imports() {
        if let Some(fork) = from.iter().zip(&to).position(|(a, b)| a != b) {
            edges.insert((from[..=fork].to_vec(), to[..=fork].to_vec()), describe(&from, &to));
        }
    }
    let leads_back = |user: &Vec<String>, used: &Vec<String>| {
        let mut seen = BTreeSet::new();
        let mut waiting = vec![used];
        while let Some(module) = waiting.pop() {
            if seen.insert(module) {
                waiting.extend(edges.keys().filter(|(from, _)| from == module).map(|(_, to)| to));
            }
        }
        seen.contains(user)
    };
    edges.iter().filter(|((user, used), _)| leads_back(user, used)).map(|(_, import)| import.clone()).collect()
}

#[test]
fn the_picture_and_its_table_show_every_room_and_there_are_few() {
    let rooms = rooms();
    assert_eq!(rows().keys().collect::<Vec<_>>(), rooms.keys().collect::<Vec<_>>());
    assert!(rooms.len() <= MAX_ROOMS, "src/ has {} rooms: put the new one inside another", rooms.len());
    let page = architecture();
    let table = page.lines().skip_while(|line| !line.starts_with("| `src/` |")).skip(2);
    let first_cells = table.map_while(|line| line.split('|').nth(1));
    let mut listed: Vec<_> = first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    listed.sort();
    assert_eq!(listed, rooms.keys().collect::<Vec<_>>());
}

#[test]
fn rooms_import_only_from_those_below() {
    let found = misdirected(&library(), &rows());
    assert!(found.is_empty(), "move what is imported to a lower room: {found:#?}");
}

#[test]
fn sibling_modules_import_in_no_circle() {
    let found = circles(&library());
    assert!(found.is_empty(), "move what both need to a module of its own: {found:#?}");
}

#[test]
fn only_the_commands_rooms_know_of_its_feature() {
    let mut rooms = rooms();
    rooms.retain(|name, _| !COMMAND_ROOMS.contains(&name.as_str()));
    let mut found: Vec<_> = rooms.values().flat_map(|room| files(room)).collect();
    found.retain(|file| fs::read_to_string(file).unwrap().contains(r#"feature = "cli""#));
    assert!(found.is_empty(), "move what only the command needs to {COMMAND_ROOMS:?}: {found:#?}");
}

#[test]
fn a_wrong_import_is_found_however_it_is_written() {
    let with = |code: &str| {
        Crate::read(&|module| match module.join("/").as_str() {
            "" => "mod high; mod low; pub use high::Top;".into(),
            "high" => "mod a; mod b; mod c; pub use a::Top;".into(),
            "high/a" => "use super::b::B; use crate::low::Low; pub struct Top;".into(),
            "high/b" => "use super::c::C;".into(),
            _ => code.into(),
        })
    };
    let rows = BTreeMap::from([("high".into(), 0), ("low".into(), 1)]);
    for code in [
        "use crate::high::a::Top;",
        "use crate::{high::{b, a::Top as Other}};",
        "use crate::high::a::*;",
        "use crate::high::{self}; fn f(top: high::Top) {}",
        "fn f() { println!(\"{:?}\", crate::Top::new()); }",
        "#[cfg(test)] mod tests {} use crate::Top;",
    ] {
        let library = with(code);
        assert!(misdirected(&library, &rows).contains(&"low imports high::a".into()), "{code}");
        assert!(circles(&library).contains(&"high::c imports high::a".into()), "{code}");
    }
    for code in ["/// [`crate::Top`]\nfn f() {}", "#[cfg(test)] mod tests { use crate::Top; }", "use std::high::Top;"] {
        let library = with(code);
        assert!(misdirected(&library, &rows).is_empty() && circles(&library).is_empty(), "{code}");
    }
}
