//! The operations that statements become.

use std::ops::Bound;

use flushlab_schema::Value;
use flushlab_script::{Cell, Expr, Locking, Operation, Program, Search, Sources, compile};

use crate::support::{Client, pgbench_tables, program, show, sources};

pub(crate) const SETUP: &str = "
CREATE TABLE t (id serial PRIMARY KEY, a int NOT NULL, b int, code char(3), note text DEFAULT 'none');
CREATE INDEX ON t (a, b);
CREATE INDEX ON t (code);
";

fn operation(statement: &str) -> (Operation, Client) {
    let mut program: Program = program(SETUP, statement);
    (program.scripts[0].statements.remove(0).operation, Client::new(&program))
}

fn describe(search: &Search, client: &mut Client) -> String {
    let mut value = |expr: &Expr| show(&expr.evaluate(client).unwrap());
    let mut words = vec![search.index.map_or("table".into(), |index| format!("index{index}"))];
    words.extend(search.equal.iter().map(|key| format!("={}", value(key))));
    for (bound, sign) in [(&search.lower, '>'), (&search.upper, '<')] {
        match bound {
            Bound::Included(key) => words.push(format!("{sign}={}", value(key))),
            Bound::Excluded(key) => words.push(format!("{sign}{}", value(key))),
            Bound::Unbounded => {}
        }
    }
    words.extend(search.filter.as_ref().map(|_| "filter".into()));
    words.extend(search.order.map(|order| format!("{order:?}")));
    words.extend(search.limit.as_ref().map(|limit| format!("limit {}", value(limit))));
    words.extend(search.is_covered.then(|| "covered".into()));
    words.join(" ")
}

#[test]
fn searches_use_the_best_index() {
    for (statement, expected) in [
        ("SELECT * FROM t WHERE id = 5", "index0 =5"),
        ("SELECT x.id FROM t AS x WHERE '5' = x.id", "index0 =5 covered"),
        ("SELECT id FROM t WHERE id = 5 FOR UPDATE", "index0 =5"),
        ("SELECT a FROM t WHERE a = 1 AND b = 2 AND id = 3", "index0 =3 filter"),
        ("SELECT b FROM t WHERE (b BETWEEN 2 AND 4 AND a = 1)", "index1 =1 >=2 <=4 covered"),
        ("SELECT b FROM t WHERE a = 1 AND b > 2", "index1 =1 >2 filter covered"),
        ("SELECT note FROM t WHERE 9 > id AND id > 1", "index0 >1 <9"),
        ("SELECT id FROM t WHERE code = 'a'", "index2 ='a  '"),
        (
            "SELECT b FROM t WHERE a = 1 ORDER BY a, b DESC LIMIT 3",
            "index1 =1 Descending limit 3 covered",
        ),
        ("SELECT a AS id FROM t ORDER BY id LIMIT 1", "index1 Ascending limit 1 covered"),
        ("SELECT id FROM t WHERE note = 'x' ORDER BY 1 LIMIT 1", "index0 filter Ascending limit 1"),
        ("SELECT count(*), sum(a) FROM t", "table"),
        ("SELECT count(*) FROM t WHERE a = 1", "index1 =1 covered"),
        ("SELECT min(id) FROM t", "index0 Ascending limit 1 covered"),
        ("SELECT max(b) FROM t WHERE a = 1", "index1 =1 filter Descending limit 1 covered"),
        ("SELECT max(id) FROM t WHERE a = 1", "index1 =1"),
        ("SELECT max(note) FROM t", "table"),
    ] {
        let (Operation::Select(select), mut client) = operation(statement) else { panic!() };
        assert_eq!(describe(&select.search, &mut client), expected, "{statement}");
    }
}

#[test]
fn an_update_checks_what_it_assigns() {
    let statement =
        "UPDATE t SET a = b + 1, note = DEFAULT WHERE id = 1 AND code <> 'x' RETURNING *";
    let (Operation::Update { target, assignments, returning }, mut client) = operation(statement)
    else {
        panic!()
    };
    assert_eq!((assignments[0].0, assignments[1].0, returning.len()), (1, 4, 5));
    for (old, new) in [
        (Value::Integer(4), "5"),
        (Value::Integer(i32::MAX.into()), "integer out of range"),
        (Value::Null, "null value in column `a` violates not-null constraint"),
    ] {
        client.row = vec![Value::Null, Value::Null, old, Value::Text("x  ".into())];
        let result = assignments[0].1.evaluate(&mut client);
        assert_eq!(result.map_or_else(|failure| failure.to_string(), |value| show(&value)), new);
    }
    assert_eq!(target.search.filter.unwrap().holds(&mut client), Ok(false));
}

#[test]
fn a_queue_is_popped_through_a_subquery() {
    let statement =
        "DELETE FROM t WHERE id = (SELECT id FROM t ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)";
    let (Operation::Delete { target, .. }, mut client) = operation(statement) else { panic!() };
    let subquery = target.subquery.unwrap();
    assert!(subquery.is_scalar);
    assert_eq!(subquery.select.lock, Some(Locking::SkipLocked));
    assert_eq!(describe(&subquery.select.search, &mut client), "index0 Ascending limit 1");
    client.variables[subquery.variable] = Value::Integer(8);
    assert_eq!(describe(&target.search, &mut client), "index0 =8");
}

#[test]
fn an_insert_has_a_cell_for_every_column() {
    let statement =
        "INSERT INTO t (code, a) SELECT g, g * 2 FROM generate_series(1, 5) g RETURNING id";
    let (Operation::Insert(insert), mut client) = operation(statement) else { panic!() };
    client.variables[insert.series.unwrap().variable] = Value::Integer(3);
    let cells = insert.rows[0].iter().map(|cell| match cell {
        Cell::Value(value) => show(&value.evaluate(&mut client).unwrap()),
        Cell::Next(sequence) => format!("sequence {sequence}"),
    });
    assert_eq!(Vec::from_iter(cells), ["sequence 0", "6", "null", "'3  '", "'none'"]);
}

#[test]
fn relations_are_renumbered_when_the_given_tables_are_left_out() {
    let given_tables = pgbench_tables(10);
    let program = compile(Sources { given_tables, ..sources(SETUP, "DELETE FROM t") }).unwrap();
    let Operation::Delete { target, .. } = &program.scripts[0].statements[0].operation else {
        panic!()
    };
    assert_eq!((target.search.relation, program.relations[0].tables.clone()), (0, 0..1));
}

#[test]
fn transactions_and_savepoints() {
    let script = "START TRANSACTION ISOLATION LEVEL REPEATABLE READ; SAVEPOINT a; SAVEPOINT b;
        ROLLBACK TO A; RELEASE SAVEPOINT b; ABORT; BEGIN WORK; END TRANSACTION";
    let statements = program("", script).scripts.remove(0).statements;
    assert_eq!(
        Vec::from_iter(statements.iter().map(|it| format!("{:?}", it.operation))).join(" "),
        "Begin { is_repeatable_read: true } Savepoint(0) Savepoint(1) RollbackTo(0) Release(1) \
        Rollback Begin { is_repeatable_read: false } Commit"
    );
}

#[test]
fn a_select_without_a_table_can_sleep_and_take_an_xid() {
    let (operation, mut client) = operation("SELECT pg_current_xact_id(), pg_sleep(2)");
    let Operation::Evaluate { takes_xid: true, sleep: Some(sleep), .. } = operation else {
        panic!()
    };
    assert_eq!(sleep.evaluate(&mut client), Ok(Value::Float(2.0)));
}
