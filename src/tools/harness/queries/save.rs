//! Writes statements as pipeline files, and their input as Parquet, for the command or for another engine.

use std::path::Path;

use super::nexmark::{self, Events, Table};
use super::{Input, Statement, generators};
use crate::Result;
use crate::io::failed;
use crate::io::table::Writer;
use crate::table::{Batch, Schema};

const BATCH_ROWS: usize = 16_384;

/// `events` counts all of Nexmark's events, of which a table holds only its own, or else the rows of the one table.
pub fn save(statements: &[&Statement], events: u64, folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).map_err(|cause| failed("create", folder.display(), cause))?;
    let mut saved = Vec::new();
    for statement in statements {
        let path = folder.join(format!("{}.toml", statement.name));
        std::fs::write(&path, pipeline_file(statement)).map_err(|cause| failed("write", path.display(), cause))?;
        for (source, (name, schema)) in statement.input.sources().into_iter().enumerate() {
            if saved.contains(&name) {
                continue;
            }
            saved.push(name);
            let mut writer = Writer::new(Some(&folder.join(format!("{name}.parquet"))), None, &schema, false)?;
            writer.open()?;
            generate(statement.input, source, &schema, events, |batch| writer.write(&batch))?;
            writer.close()?;
        }
    }
    Ok(())
}

fn generate(
    input: Input,
    source: usize,
    schema: &Schema,
    events: u64,
    mut take: impl FnMut(Batch) -> Result<()>,
) -> Result<()> {
    match input {
        Input::Seeded(_, generator) => (0..events).step_by(BATCH_ROWS).try_for_each(|first| {
            let rows = (events - first).min(BATCH_ROWS as u64) as usize;
            take(generators::batch(schema, &generators::columns(generator, rows, first), first)?)
        }),
        Input::Nexmark(tables) if tables[source] == Table::Side => take(nexmark::side_table()?),
        Input::Nexmark(tables) => {
            let mut stream = Events::new(&tables[source..=source]);
            while stream.position < events {
                stream.take(BATCH_ROWS, events)?.into_iter().try_for_each(&mut take)?;
            }
            Ok(())
        }
    }
}

fn pipeline_file(statement: &Statement) -> String {
    let mut text = format!("# {}\nquery = '''\n{}'''\n", statement.about, statement.sql);
    for (name, schema) in statement.input.sources() {
        let fields: Vec<_> = schema.fields().iter().map(|each| format!("{} = \"{}\"", each.name, each.ty)).collect();
        text += &format!("\n[[source]]\nname = \"{name}\"\nfields = {{ {} }}\n", fields.join(", "));
        if schema.position("ts").is_some() {
            text += "time = \"ts\"\n";
        }
    }
    text
}
