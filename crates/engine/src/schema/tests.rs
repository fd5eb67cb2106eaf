//! Initial pages have PostgreSQL's sizes, and each index leads to every row.

use std::sync::Arc;

use flushlab_schema::{Fill, Function, Index, Value};

use super::*;
use crate::config::Tables;
use crate::page::entry::{Position, Tie};
use crate::page::index::ROOT;

fn loaded(tables: Vec<Table>) -> Result<Schema, String> {
    let schema = Schema::new(Definition { tables, deduplicates: true, ..Definition::default() });
    schema.load().map(|()| schema)
}

fn pgbench(scale: u32) -> Vec<Table> {
    pgbench::tables(&Tables { scale, ..Tables::default() })
}

/// The accounts at scale 1, whose balances are scattered over so many values, with an index on them.
fn scattered(values: i64, is_unique: bool, precedes_rows: bool) -> Result<Schema, String> {
    let mut tables = pgbench(1);
    let scatter = move |number: u64| Ok(Value::Integer((number * number + number) as i64 % values));
    let function = Function(Arc::new(scatter));
    tables[0].rows.fills[2] = Fill::Computed { function, length: Some(0) };
    let name = "by_balance".to_owned();
    tables[0].indexes.push(Index {
        name,
        columns: vec![2],
        is_unique,
        fill_factor: 90,
        precedes_rows,
    });
    loaded(tables)
}

/// A column of the first row that a descent finds for `key`.
fn look_up(schema: &Schema, index: usize, key: i64, column: usize) -> Value {
    let (table, mut page, mut block) = (schema.table(0), Page::zeroed(), ROOT);
    let (index, key) = (&table.indexes[index], [Value::Integer(key)]);
    let position = Position { key: &key, tie: Tie::Before };
    let slot = loop {
        schema.generate(index.relation.page(block), &mut page);
        page.check_items(Kind::Index, "index", block).unwrap();
        let slot = page.first_beyond(&position, &index.format);
        block = match page.links().level {
            0 if page.slots().contains(&slot) => break slot,
            0 => page.links().right,
            _ => page.child(page.downlink(&position, &index.format)),
        };
    };
    let tid = page.tids(slot).next().unwrap();
    schema.generate(table.relation.page(tid.block), &mut page);
    table.format.value(&page.row(tid.slot), column)
}

#[test]
fn pgbenchs_tables_have_the_sizes_of_postgresql() {
    let schema = loaded(pgbench(10)).unwrap();
    let accounts = schema.table(0);
    assert_eq!(schema.initial_pages(accounts.relation), 16_394);
    // PostgreSQL has 2,745, one of them its metapage.
    assert_eq!(schema.initial_pages(accounts.indexes[0].relation), 2_744);
    assert_eq!((accounts.heap_pages, accounts.index_pages()), (16_394, 2_744));
    let mut page = Page::zeroed();
    schema.generate(accounts.relation.page(7), &mut page);
    assert_eq!(page.hole().len(), 116);
}

#[test]
fn a_rising_index_leads_to_every_row() {
    let schema = loaded(pgbench(20_000)).unwrap();
    for key in [1, 366, 367, 104_310, 104_311, 1_999_999_999, 2_000_000_000] {
        assert_eq!(look_up(&schema, 0, key, 0), Value::Integer(key));
    }
}

#[test]
fn an_index_that_precedes_its_rows_is_larger_and_duplicates_make_one_smaller() {
    let pages = |values, precedes_rows| {
        let schema = scattered(values, false, precedes_rows).unwrap();
        for number in (0..100_000).step_by(997) {
            let key = (number * number + number) % values;
            assert_eq!(look_up(&schema, 1, key, 2), Value::Integer(key));
        }
        f64::from(schema.initial_pages(schema.table(0).indexes[1].relation))
    };
    let built = pages(10_000_019, false);
    assert!((1.15..1.45).contains(&(pages(10_000_019, true) / built)));
    assert!(pages(101, false) < 0.35 * built && pages(101, true) < 0.6 * built);
}

#[test]
fn a_duplicate_in_a_unique_index_is_refused() {
    for precedes_rows in [false, true] {
        assert!(scattered(101, true, precedes_rows).unwrap_err().contains("`by_balance`"));
    }
}
