//! Partitions share out the set-up's rows, and the keys of a run.

use std::ops::Bound::{Excluded, Included, Unbounded};

use flushlab_schema::Value::{self, Integer};
use flushlab_script::Program;

use crate::support::{assert_contains, program, refusal};

const RANGES: &str = "
CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
CREATE TABLE high PARTITION OF t FOR VALUES FROM (200) TO (MAXVALUE) WITH (fillfactor = 50);
CREATE TABLE low PARTITION OF t FOR VALUES FROM (MINVALUE) TO (35);
CREATE TABLE middle PARTITION OF t FOR VALUES FROM (35) TO (50 * :scale);
CREATE INDEX ON t (n);
";

const HASHES: &str = "
CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY HASH (id);
CREATE TABLE a PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE b PARTITION OF t FOR VALUES WITH (MODULUS 4, REMAINDER 1);
CREATE TABLE c PARTITION OF t FOR VALUES WITH (MODULUS 4, REMAINDER 3);
";

fn load(tables: &str, key: &str, rows: u32) -> String {
    format!("{tables}INSERT INTO t SELECT {key}, (g - 1) / 10 FROM generate_series(1, {rows}) g;")
}

/// How many rows each partition has. Each must be where a search would look for it.
fn counts(program: &Program) -> Vec<usize> {
    let partitioning = program.relations[0].partitioning.as_ref().unwrap();
    let counts = program.tables.iter().enumerate().map(|(place, table)| {
        let rows = &table.rows;
        let own = (0..rows.count).filter(|&row| rows.filter.as_ref().is_none_or(|it| (it.0)(row)));
        own.inspect(|&row| {
            assert_eq!(partitioning.route(&rows.fills[0].value(row).unwrap()), Some(place))
        })
        .count()
    });
    counts.collect()
}

#[test]
fn rising_keys_are_cut_into_exact_ranges() {
    let program = program(&load(RANGES, "g", 99), "SELECT 1");
    assert_eq!(counts(&program), [34, 65, 0]);
    assert!(program.tables.iter().all(|table| table.rows.filter.is_none()));
    assert_eq!(program.tables[1].rows.fills[1].value(6), Ok(Integer(4)));
    assert_eq!(
        (program.tables[2].fill_factor, &*program.tables[2].indexes[1].name),
        (50, "high_n_idx")
    );
}

#[test]
fn other_keys_are_filtered() {
    assert_eq!(counts(&program(&load(RANGES, "g * 7 % 100", 100), "SELECT 1")), [35, 65, 0]);
    let hashed = counts(&program(&load(HASHES, "g", 4000), "SELECT 1"));
    assert_eq!(hashed.iter().sum::<usize>(), 4000);
    assert!(hashed.iter().zip([2000, 1000, 1000]).all(|(count, even)| count.abs_diff(even) < 100));
}

#[test]
fn a_row_without_a_partition_fails() {
    assert_contains(
        &refusal(&load(RANGES, "g", 300), "SELECT 1"),
        "no partition of `t` takes the key 100",
    );
    let rows = program(&load(RANGES, "g % 150", 160), "SELECT 1").tables.remove(0).rows;
    assert!((rows.filter.unwrap().0)(119));
    assert_contains(&rows.fills[0].value(119).unwrap_err(), "setup.sql:7: no partition");
}

#[test]
fn ranges_are_pruned() {
    let partitioning = program(RANGES, "SELECT 1").relations.remove(0).partitioning.unwrap();
    assert_eq!(partitioning.route(&Value::Null), None);
    assert_eq!(partitioning.overlapping(Unbounded, Excluded(&Integer(35))), 0..1);
    assert_eq!(partitioning.overlapping(Unbounded, Included(&Integer(35))), 0..2);
    assert_eq!(partitioning.overlapping(Included(&Integer(35)), Unbounded), 1..3);
    assert!(partitioning.overlapping(Included(&Integer(120)), Included(&Integer(130))).is_empty());
}

#[test]
fn an_order_must_survive_the_partitions() {
    program(RANGES, "SELECT n FROM t WHERE id > 3 ORDER BY id DESC LIMIT 5");
    assert_contains(&refusal(RANGES, "SELECT n FROM t ORDER BY n LIMIT 5"), "needs a sort");
    assert_contains(&refusal(HASHES, "SELECT n FROM t ORDER BY id LIMIT 5"), "needs a sort");
}

#[test]
fn what_partitions_rule_out() {
    for (tables, more, script, cause) in [
        (RANGES, "", "UPDATE t SET id = 1 WHERE id = 2", "UPDATE of the partition column"),
        (RANGES, "", "SELECT count(*) FROM low", "names the partition `low`"),
        (RANGES, "CREATE UNIQUE INDEX ON t (n)", "", "must have the partition column"),
        (RANGES, "CREATE TABLE x PARTITION OF t DEFAULT", "", "a default partition"),
        (
            RANGES,
            "CREATE TABLE x PARTITION OF t FOR VALUES FROM (99) TO (101)",
            "",
            "those of `middle`",
        ),
        (RANGES, "CREATE TABLE x PARTITION OF t FOR VALUES FROM (150) TO (150)", "", "is empty"),
        (
            HASHES,
            "CREATE TABLE x PARTITION OF t FOR VALUES WITH (MODULUS 8, REMAINDER 2)",
            "",
            "those of `a`",
        ),
        ("", "CREATE TABLE t (a int) PARTITION BY HASH (a)", "", "has no partitions"),
    ] {
        assert_contains(&refusal(&format!("{tables}{more}"), script), cause);
    }
}
