//! Ringmill beside its fastest peers. Run it through `scripts/compare`, which installs those written in Python.

mod arrays;
mod broker;
mod bulk;
mod compiled;
mod copies;
mod cuda;
mod from_c;
mod from_python;
mod latency;
mod mel;
mod plain;
mod python;
mod radio;
mod rig;
mod seals;
mod signals;
mod startup;
mod tables;
mod taps;

use rig::{Row, Wanted};

fn main() {
    let mut arguments = std::env::args().skip(1);
    let mut words = Vec::new();
    let mut json = None;
    let mut plot = None;
    let mut is_strict = false;
    while let Some(argument) = arguments.next() {
        match &*argument {
            "--bench" => {}
            startup::MINIMAL => return startup::be_the_minimal_program(),
            "--seals" => return seals::measure(),
            "--strict" => is_strict = true,
            "--json" => json = Some(arguments.next().unwrap_or_else(|| usage("--json needs a file"))),
            "--plot-taps" => plot = Some(arguments.next().unwrap_or_else(|| usage("--plot-taps needs a file"))),
            option if option.starts_with('-') => usage(&format!("there is no option {option:?}")),
            _ => words.push(argument),
        }
    }
    let wanted = Wanted::new(words);
    if let Some(path) = plot {
        taps::plot(&wanted, &path).unwrap_or_else(|cause| usage(&format!("cannot draw {path:?}: {cause}")));
        std::process::exit(wanted.is_short().into());
    }
    let mut rows = Vec::<Row>::new();
    let groups: &[fn(&Wanted) -> Vec<Row>] = &[
        cuda::rows,
        arrays::rows,
        latency::rows,
        from_c::rows,
        bulk::rows,
        copies::rows,
        signals::rows,
        mel::rows,
        compiled::rows,
        from_python::rows,
        radio::rows,
        tables::rows,
        broker::rows,
        startup::rows,
    ];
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
        rows.iter().filter(|row| row.is_met() == Some(true)).count(),
        rows.iter().filter_map(Row::is_met).count()
    );
    if let Some(path) = json {
        let all = serde_json::json!({"adapter": device, "rows": rows.iter().map(Row::json).collect::<Vec<_>>()});
        std::fs::write(&path, format!("{all:#}\n"))
            .unwrap_or_else(|cause| usage(&format!("cannot write {path:?}: {cause}")));
    }
    if is_strict && wanted.is_short() {
        eprintln!("Some rows were not run: see above for what they need.");
        std::process::exit(1);
    }
}

fn usage(mistake: &str) -> ! {
    eprintln!(
        "{mistake}\nUsage: scripts/compare [--json FILE] [--strict] [WORD…], for the rows whose names have any of the words\n       \
         scripts/compare --plot-taps FILE.svg\n       \
         scripts/compare --seals"
    );
    std::process::exit(2)
}
