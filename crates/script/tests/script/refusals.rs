//! What lies outside the subset is refused with a hint, and a mistake without one.

use crate::statements::SETUP;
use crate::support::{HINT, refusal};

/// Each line is a statement, and a part of the cause after ` => `.
fn check(cases: &str, has_hint: bool, refuse: impl Fn(&str) -> String) {
    let mut wrong = Vec::new();
    for (statement, cause) in cases.trim().lines().map(|line| line.split_once(" => ").unwrap()) {
        let error = refuse(statement);
        if !error.contains(".sql:5: ") || !error.contains(cause) || error.contains(HINT) != has_hint
        {
            wrong.push(format!("{statement}: {error}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn in_script(statement: &str) -> String {
    refusal(SETUP, &format!("\n\n\n\n{statement}"))
}

fn in_setup(statement: &str) -> String {
    refusal(&format!("{SETUP}{statement}"), "SELECT 1")
}

#[test]
fn statements_outside_the_subset() {
    let cases = "
        SELECT 1 FROM t JOIN t u ON true => joins
        SELECT 1 FROM t, t u => joins
        SELECT a FROM t WHERE b = 1 => no key or range
        SELECT a FROM t WHERE id = 1 OR id = 2 => no key or range
        SELECT a FROM t WHERE id = 1.5 => no key or range
        SELECT a FROM t WHERE id = (random() * 9)::int => volatile
        SELECT a FROM t WHERE a = 1 ORDER BY note => needs a sort
        SELECT a FROM t ORDER BY a, b DESC => needs a sort
        SELECT a FROM t ORDER BY a NULLS FIRST => order of nulls
        SELECT a FROM t ORDER BY a LIMIT 1 OFFSET 1 => OFFSET
        SELECT DISTINCT a FROM t => DISTINCT
        SELECT count(DISTINCT a) FROM t => DISTINCT
        SELECT count(b) FROM t => may be null
        SELECT count(*) FILTER (WHERE a = 1) FROM t => FILTER
        SELECT count(*) OVER () FROM t => window
        SELECT count(*) FROM t GROUP BY a => GROUP BY
        SELECT a FROM t WHERE id = 1 FOR SHARE => FOR SHARE
        SELECT a FROM t WHERE id = 1 FOR NO KEY UPDATE => FOR NO KEY UPDATE
        SELECT a FROM t WHERE id = 1 FOR KEY SHARE => FOR KEY SHARE
        SELECT a FROM t WHERE id = 1 FOR UPDATE NOWAIT => NOWAIT
        SELECT a FROM t WHERE id = 1 AND note LIKE 'a' => LIKE
        SELECT a FROM t WHERE id = (SELECT 1) => subquery
        SELECT a FROM t TABLESAMPLE SYSTEM (1) => TABLESAMPLE
        SELECT ctid FROM t => system column
        SELECT * FROM pg_class => system catalog
        SELECT 1 UNION SELECT 2 => UNION
        SELECT nextval('s') => nextval
        SELECT txid_current() FROM t => in this place
        SELECT now() + interval '1 month' => 1 month
        WITH x AS (SELECT 1) SELECT 1 => WITH
        INSERT INTO t (a) VALUES (1) ON CONFLICT DO NOTHING => ON CONFLICT
        INSERT INTO t SELECT * FROM t => rows from a table
        UPDATE t SET a = 1 FROM t u => FROM
        UPDATE t SET (a, b) = (1, 2) => list of columns
        DELETE FROM t USING t u => USING
        BEGIN ISOLATION LEVEL SERIALIZABLE => SERIALIZABLE
        COMMIT AND CHAIN => AND CHAIN
        SET synchronous_commit = off => SET
        DO $$ BEGIN END $$ => DO
        TRUNCATE t => TRUNCATE";
    check(cases, true, in_script);
}

#[test]
fn definitions_outside_the_subset() {
    let cases = "
        CREATE TABLE u (a jsonb) => JSONB
        CREATE TABLE u (a numeric(9, 2)) => NUMERIC
        CREATE TABLE u (a int REFERENCES t) => REFERENCES
        CREATE TABLE u (a int CHECK (a > 0)) => CHECK
        CREATE TABLE u (a int, FOREIGN KEY (a) REFERENCES t) => FOREIGN KEY
        CREATE TABLE u (a int UNIQUE DEFERRABLE) => DEFERRABLE
        CREATE TABLE u (a int GENERATED ALWAYS AS (1) STORED) => GENERATED
        CREATE TABLE u (a text COLLATE \"C\") => COLLATE
        CREATE TABLE u (a int) INHERITS (t) => INHERITS
        CREATE TABLE u (a int) WITH (parallel_workers = 2) => parallel_workers
        CREATE TABLE u (a int) PARTITION BY LIST (a) => partitions other than
        CREATE TABLE u AS SELECT 1 => AS SELECT
        CREATE TEMP TABLE u (a int) => TEMP
        CREATE INDEX ON t USING hash (a) => USING hash
        CREATE INDEX ON t (a DESC) => DESC
        CREATE INDEX ON t (lower(note)) => expression
        CREATE INDEX ON t (a) INCLUDE (b) => INCLUDE
        CREATE INDEX ON t (a) WHERE b > 0 => WHERE
        CREATE TRIGGER x AFTER INSERT ON t EXECUTE FUNCTION f() => TRIGGER
        ALTER TABLE t ADD COLUMN z int => COLUMN
        UPDATE t SET a = 1 => UPDATE
        \\set x 1 => psql";
    check(cases, true, in_setup);
}

#[test]
fn mistakes() {
    let cases = "
        SELECT z FROM t => no column `z`
        SELECT a FROM z => no table `z`
        SELECT z.a FROM t => `z` can't be named
        SELECT a FROM t WHERE => syntax error
        SELECT a FROM t WHERE id = 1 2 => syntax error at `2`
        SELECT a FROM t WHERE id = 'x' => `x` can't be read as integer
        SELECT a FROM t WHERE id = $1 => parameters
        SELECT (1 => never closed
        INSERT INTO t (a) VALUES (1, 2) => 2 values for 1
        INSERT INTO t (a, a) VALUES (1, 2) => named twice
        UPDATE t SET a = note => of type integer
        UPDATE t SET a = 1, a = 2 => assigned twice";
    check(cases, false, in_script);
    let cases = "
        CREATE TABLE t (a int) => exists already
        CREATE TABLE u (a int, a int) => declared twice
        CREATE TABLE u (a int,) => syntax error
        CREATE TABLE u (a int) WITH (fillfactor = 5) => from 10 to 100
        CREATE INDEX ON t (z) => no column `z`
        ALTER TABLE t ADD PRIMARY KEY (a) => has a primary key already
        DROP TABLE u => no table `u`
        INSERT INTO t (a) VALUES (:nothing) => nothing has set
        BEGIN => without committing";
    check(cases, false, in_setup);
}
