//! Joins with a static table.

use fastrand::Rng;
use ringmill::Backend;
use ringmill::table::{Lookup, Query, Schema, Type, Window};

use super::{Cell, Row, assert_rows, batch, run, setup};

fn match_as_a_search_of_the_table_does(backend: Backend) {
    let mut rng = Rng::with_seed(1);
    let key = |n: i64| [if n % 50 == 7 { Cell::Null } else { Cell::Text(format!("k{}", n / 3)) }, Cell::Int(n % 3 - 1)];
    let name = |n: i64| if n % 11 == 0 { Cell::Null } else { Cell::Text(format!("name {}", n % 5)) };
    let table: Vec<Row> =
        (0..3000).map(|n| key(n).into_iter().chain([name(n), Cell::Float(n as f64)]).collect()).collect();
    let fields = [("a", Type::String), ("b", Type::I64), ("name", Type::String), ("weight", Type::F32)];
    let lookup = Lookup::new(batch(&Schema::new(fields), &table), ["a", "b"]);
    let schema = Schema::new([("a", Type::String), ("b", Type::I32)]);
    let rows: Vec<Row> = (0..2500).map(|_| key(rng.i64(0..4000)).to_vec()).collect();
    let found = |row: &Row| table.iter().find(|own| own[..2] == row[..] && row[0] != Cell::Null).cloned();
    let matched: Vec<Row> = rows.iter().filter_map(found).collect();

    let left = Query::builder(&schema).lookup(lookup.clone().left()).build().unwrap();
    let expected: Vec<Row> =
        rows.iter().map(|row| found(row).unwrap_or([row.clone(), vec![Cell::Null; 2]].concat())).collect();
    let outcome = run(&left, &setup(backend, 0), &rows, &mut rng);
    assert_rows(&outcome.rows, &expected, 0.0, "left");
    assert_eq!(outcome.counts.unmatched as usize, rows.len() - matched.len());

    let by_name = Window::whole().by(["name"]).select(["sum(weight)"]);
    let inner = Query::builder(&schema).lookup(lookup).filter("name LIKE 'name _'").window(by_name).build().unwrap();
    let total = |name: &Cell| matched.iter().filter(|row| row[2] == *name).map(|row| row[3].number()).sum();
    let expected: Vec<Row> =
        [5, 1, 2, 3, 4].map(|n| vec![Cell::Null, Cell::Null, name(n), Cell::Float(total(&name(n)))]).into();
    let outcome = run(&inner, &setup(backend, 1), &rows, &mut rng);
    assert_rows(&outcome.rows, &expected, 0.0, "inner");
    assert_eq!(outcome.counts.unmatched as usize, rows.len() - matched.len());
}

on_every_backend!(match_as_a_search_of_the_table_does);
