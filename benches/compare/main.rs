//! Ringmill beside its fastest peers. Run it through `scripts/compare`, which installs those written in Python.

mod arrays;
mod bulk;
mod cuda;
mod latency;
mod plain;
mod python;
mod rig;
mod signals;
mod startup;
mod tables;

use rig::{Row, Wanted};

fn main() {
    let (mut arguments, mut words, mut json) = (std::env::args().skip(1), Vec::new(), None);
    while let Some(argument) = arguments.next() {
        match &*argument {
            "--bench" => {}
            startup::MINIMAL => return startup::be_the_minimal_program(),
            "--json" => json = Some(arguments.next().unwrap_or_else(|| usage("--json needs a file"))),
            option if option.starts_with('-') => usage(&format!("there is no option {option:?}")),
            _ => words.push(argument),
        }
    }
    let (wanted, mut rows) = (Wanted(words), Vec::<Row>::new());
    let groups: &[fn(&Wanted) -> Vec<Row>] =
        &[cuda::rows, arrays::rows, latency::rows, bulk::rows, signals::rows, tables::rows, startup::rows];
    for row in groups.iter().flat_map(|group| group(&wanted)) {
        println!("{row}");
        rows.push(row);
    }
    if rows.is_empty() {
        usage("no row that can run here has any of those words in its name");
    }
    let device = rig::device();
    println!(
        "{} of {} targets met. The adapter is {device}.",
        rows.iter().filter(|row| row.is_met()).count(),
        rows.len()
    );
    if let Some(path) = json {
        let all = serde_json::json!({"adapter": device, "rows": rows.iter().map(Row::json).collect::<Vec<_>>()});
        std::fs::write(&path, format!("{all:#}\n"))
            .unwrap_or_else(|cause| usage(&format!("cannot write {path:?}: {cause}")));
    }
}

fn usage(mistake: &str) -> ! {
    eprintln!(
        "{mistake}\nUsage: scripts/compare [--json FILE] [WORD…], for the rows whose names have any of the words"
    );
    std::process::exit(2)
}
