//! Runs over several files, and runs that append, which are killed and resumed.

use bytemuck::cast_slice;
use fastrand::Rng;
use ringmill::Backend;

use super::super::npy::array;
use super::{Job, jobs, kill_and_resume};
use crate::setups::seeds;

/// Only the first file shows the order of day and month.
fn table_in_parts() -> Job {
    let mut job = jobs::windows();
    let text = job.workdir.text("in.csv");
    let rows: Vec<_> = text.split_inclusive("250\r\n").collect();
    for (index, part) in rows.chunks(730).enumerate() {
        // One row shows another order, which a file of its own would be entitled to.
        let part = part.concat().replace("02/13/2026", "never");
        job.workdir.write(&format!("part{index}.csv"), if index == 0 { part } else { format!("ts;key;x\r\n{part}") });
    }
    job.arguments = job.arguments.replace("in.csv", "part*.csv");
    job
}

fn signal_in_parts() -> Job {
    let mut job = jobs::sums();
    for (index, part) in job.workdir.read::<u32>("in.u32").chunks(7250).enumerate() {
        if index % 2 == 0 {
            job.workdir.write(&format!("part{index}.u32"), cast_slice(part));
        } else {
            let array = array("<u4", "False", &format!("({},)", part.len()), cast_slice(part));
            job.workdir.write(&format!("part{index}.npy"), array);
        }
    }
    job.arguments = job.arguments.replace("in.u32", "part*");
    job
}

#[test]
fn runs_over_several_files_that_are_killed_end_as_unbroken_ones() {
    for job in [table_in_parts(), signal_in_parts()] {
        let expected = job.unbroken(Backend::Cpu);
        for seed in seeds(2) {
            println!("seed {seed}");
            let mut rng = Rng::with_seed(seed);
            // Each attempt is checked, whether its kill came in time or not.
            kill_and_resume(&job, Backend::Cpu, &expected, &mut rng, 0);
        }
    }
}

#[test]
fn runs_that_append_and_are_killed_add_their_results_once() {
    for mut job in [jobs::windows(), jobs::recording()] {
        job.arguments += " --append";
        let first = job.unbroken(Backend::Cpu);
        let restore =
            || job.outputs.iter().zip(&first.outputs).for_each(|(name, bytes)| _ = job.workdir.write(name, bytes));
        restore();
        let expected = job.unbroken(Backend::Cpu);
        assert!(expected.outputs[0].len() > first.outputs[0].len() * 3 / 2);
        restore();
        let arguments = job.on(Backend::Cpu);
        for quarters in [5, 6] {
            drop(job.run_until(&format!("{arguments} --checkpoint-every 0"), first.outputs[0].len() * quarters / 4));
        }
        job.finish(&arguments, &expected);
    }
}
