//! The tables and rows that a set-up describes.

use flushlab_schema::{Fill, Table, Type, Value};
use flushlab_script::{Sources, compile};

use crate::support::{assert_contains, pgbench_tables, program, refusal, show, sources};

fn table(setup: &str) -> Table {
    program(setup, "SELECT 1").tables.remove(0)
}

fn form(fill: &Fill) -> String {
    match fill {
        Fill::Constant(value) => show(value),
        Fill::Steps { first, step, run } => format!("{first} by {step} every {run}"),
        Fill::Computed { length, .. } => format!("computed {length:?}"),
    }
}

#[test]
fn definitions_become_descriptors() {
    let program = program(
        "DROP TABLE IF EXISTS t, u CASCADE; BEGIN;
        CREATE UNLOGGED TABLE public.T (
            code char(3) DEFAULT 'x' NOT NULL UNIQUE, id bigint GENERATED ALWAYS AS IDENTITY,
            \"Seen\" timestamp with time zone NULL DEFAULT now(), note varchar(9), CONSTRAINT pk PRIMARY KEY (id)
        ) WITH (fillfactor = 70, autovacuum_enabled = off, autovacuum_vacuum_insert_threshold = -1,
            autovacuum_vacuum_scale_factor = '0.5', vacuum_truncate = false);
        INSERT INTO t (code) VALUES ('a'), ('b'), (DEFAULT);
        CREATE INDEX ON t USING btree (note, code ASC) WITH (fillfactor = 50);
        COMMIT; VACUUM (FREEZE, ANALYZE) t; ANALYZE; CHECKPOINT",
        "SELECT 1",
    );
    let [table] = &program.tables[..] else { panic!() };
    assert_eq!((table.name.as_str(), table.fill_factor, table.is_logged), ("t", 70, false));
    assert!(table.vacuum.is_disabled);
    assert_eq!((table.vacuum.insert_threshold, table.vacuum.scale_factor), (Some(-1), Some(0.5)));
    let columns: Vec<_> =
        table.columns.iter().map(|it| (&*it.name, it.kind, it.is_nullable)).collect();
    assert_eq!(
        columns,
        [
            ("code", Type::Char(3), false),
            ("id", Type::BigInt, false),
            ("Seen", Type::Timestamp, true),
            ("note", Type::Text(Some(9)), true)
        ]
    );
    let indexes: Vec<_> =
        table.indexes.iter().map(|it| (&*it.name, it.fill_factor, it.precedes_rows)).collect();
    assert_eq!(
        indexes,
        [("pk", 90, true), ("t_code_key", 90, true), ("t_note_code_idx", 50, false)]
    );
    assert_eq!(table.rows.fills[0].value(2), Ok(Value::Text("x  ".into())));
    assert_eq!(form(&table.rows.fills[1]), "1 by 1 every 1");
    assert_eq!(program.sequences[0].next, 4);
}

#[test]
fn fills_take_their_simplest_form() {
    for (kind, expression, expected) in [
        ("int", "g", "1 by 1 every 1"),
        ("bigint", "10 - 2 * g::bigint", "8 by -2 every 1"),
        ("int", "(g - 1) / 100 + 1", "1 by 1 every 100"),
        ("int", "g / 100", "computed Some(0)"),
        ("int", ":scale", "2"),
        ("char(2)", "''", "'  '"),
        ("text", ":'scale' || ':scale'", "'2:scale'"),
        ("int", "random() * 10", "computed Some(0)"),
        ("int", "CASE WHEN g < 5 THEN g END", "computed None"),
        ("text", "repeat(md5(g::text), 3) || 'x'", "computed Some(97)"),
        ("varchar(20)", "lpad(g::text, 8, '0')", "computed Some(8)"),
        ("char(12)", "g", "computed Some(12)"),
        ("text", "'n' || g", "computed None"),
        ("text", "lpad(g::text, 8, 'é')", "computed None"),
        ("timestamp", "now() - g * interval '1 s'", "computed Some(0)"),
    ] {
        let setup = format!(
            "CREATE TABLE t (a {kind}); INSERT INTO t SELECT {expression} FROM generate_series(1, 1000000000 * :scale) AS s (g)"
        );
        let rows = table(&setup).rows;
        assert_eq!(
            (rows.count, form(&rows.fills[0])),
            (2_000_000_000, expected.into()),
            "{expression}"
        );
    }
}

#[test]
fn several_inserts_follow_each_other() {
    let rows = table(
        "CREATE TABLE t (id serial, a int, b int);
        INSERT INTO t (a, b) SELECT generate_series(10, 1, -4), 0;
        INSERT INTO t (a, b) SELECT g, 0 FROM generate_series(1, 0) g;
        INSERT INTO t (b, a) VALUES (0, 77), (0, NULL)",
    )
    .rows;
    assert_eq!(
        Vec::from_iter(rows.fills.iter().map(form)),
        ["1 by 1 every 1", "computed None", "0"]
    );
    let values: Vec<_> =
        (0..rows.count).map(|row| show(&rows.fills[1].value(row).unwrap())).collect();
    assert_eq!(values, ["10", "6", "2", "77", "null"]);
}

#[test]
fn random_values_depend_on_the_row_the_column_and_the_seed() {
    let setup = "CREATE TABLE t (a int, b int); INSERT INTO t SELECT random() * 1e9, random() * 1e9 FROM generate_series(1, 9)";
    let value = |seed, column: usize, row| {
        compile(Sources { seed, ..sources(setup, "SELECT 1") }).unwrap().tables[0].rows.fills
            [column]
            .value(row)
    };
    assert_eq!(value(1, 0, 3), value(1, 0, 3));
    assert!(![value(2, 0, 3), value(1, 1, 3), value(1, 0, 4)].contains(&value(1, 0, 3)));
}

#[test]
fn rows_that_do_not_suit_their_columns_fail() {
    let load = |columns: &str, value: &str| {
        format!(
            "CREATE TABLE t ({columns});\nINSERT INTO t SELECT {value} FROM generate_series(1, 40000) g;"
        )
    };
    for (columns, value, cause) in [
        ("a smallint", "g", "smallint out of range"),
        ("a bigint", "g * 100000", "integer out of range"),
        ("a int, b smallserial", "g", "runs out of numbers"),
        ("a int, b int NOT NULL", "g", "violates not-null"),
        ("a varchar(4)", "g", "too long for type varchar(4)"),
        ("a boolean", "g", "is of type boolean"),
    ] {
        let error = refusal(&load(columns, value), "SELECT 1");
        assert!(error.starts_with("setup.sql:2: ") && error.contains(cause), "{error}");
    }
    let late = table(&load("a int", "1 / (g - 5)")).rows.fills[0].value(4);
    assert_eq!(late, Err("setup.sql:2: division by zero".into()));
    let keyed =
        load("a int", "CASE WHEN g <> 5 THEN g END") + "\nALTER TABLE t ADD PRIMARY KEY (a)";
    assert_contains(
        &table(&keyed).rows.fills[0].value(4).unwrap_err(),
        "setup.sql:3: the column `a`",
    );
}

#[test]
fn given_tables_are_kept_only_if_a_file_names_one() {
    let names = |setup, script| {
        let program =
            compile(Sources { given_tables: pgbench_tables(100), ..sources(setup, script) })
                .unwrap();
        let tables =
            program.relations.iter().map(|relation| &program.tables[relation.tables.start]);
        Vec::from_iter(tables.map(|table| table.name.replace("pgbench_", ""))).join(" ")
    };
    let own = "CREATE TABLE t (a int)";
    assert_eq!(names(own, "SELECT a FROM t"), "t");
    assert_eq!(
        names(own, "SELECT count(*) FROM pgbench_tellers"),
        "accounts tellers branches history t"
    );
    assert_eq!(
        names("CREATE INDEX ON pgbench_accounts (abalance)", "SELECT 1"),
        "accounts tellers branches history"
    );
    assert_eq!(
        names("CREATE TABLE pgbench_tellers (a int)", "SELECT a FROM pgbench_tellers"),
        "tellers"
    );
}
