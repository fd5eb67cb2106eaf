//! Which tables shrink, and how the draws of their keys follow.

use flushlab_script::{Source, Sources, compile};

use crate::support::{Client, TPCB, pgbench_tables, program, sources};

const SETUP: &str = "
CREATE TABLE t (id int PRIMARY KEY, n int);
INSERT INTO t SELECT g, 0 FROM generate_series(1, 100000) g;
CREATE TABLE small (id int PRIMARY KEY, n int);
INSERT INTO small SELECT g, 0 FROM generate_series(1, 10) g;
CREATE TABLE log (id bigserial PRIMARY KEY, n int);
";

fn verdict(more_setup: &str, script: &str) -> Result<Vec<usize>, String> {
    let script = format!("\\set id random(1, 100000)\n{script}");
    program(&format!("{SETUP}{more_setup}"), &script).shrinkable_tables()
}

#[test]
fn tpcb_shrinks_its_accounts() {
    for (accounts, binds_parameters) in [(200_000, false), (200, true)] {
        let script = TPCB.replace("100000", &(accounts / 2).to_string());
        let given_tables = pgbench_tables(accounts);
        let whole =
            compile(Sources { given_tables, binds_parameters, ..sources("", &script) }).unwrap();
        assert_eq!(whole.shrinkable_tables(), Ok(vec![0]));

        let shrunk = whole.shrunk(accounts / 50);
        let counts: Vec<u64> = shrunk.tables.iter().map(|table| table.rows.count).collect();
        assert_eq!(counts, [50, 20, 2, 0]);
        let mut client = Client::new(&shrunk);
        let keys = (0..2000).map(|_| client.run(&shrunk).unwrap()[0].as_integer());
        assert_eq!(keys.max(), Some(Some(50)));
        assert_eq!(whole.shrunk(u64::MAX).tables[0].rows.count, 1);
    }
}

#[test]
fn uniform_keys_shrink_beside_small_tables_and_logs() {
    let script = "UPDATE t SET n = n + 1 WHERE id = :id; UPDATE small SET n = 1 WHERE id = 3;
        INSERT INTO log (n) VALUES (:id);";
    assert_eq!(verdict("", script), Ok(vec![0]));
    let named_bound =
        "\\set rows 50000 * :scale\n\\set k random(1, :rows)\nSELECT n FROM t WHERE id = :k";
    assert_eq!(verdict("", named_bound), Ok(vec![0]));
}

#[test]
fn an_unused_table_shrinks_only_in_the_simple_form() {
    assert_eq!(verdict("", "SELECT 1"), Ok(vec![0]));
    assert_eq!(verdict("CREATE INDEX ON t (n);", "SELECT 1"), Ok(vec![]));
    assert_eq!(program("", "SELECT 1").shrinkable_tables(), Ok(vec![]));
}

#[test]
fn each_obstacle_is_named() {
    let read = "SELECT n FROM t WHERE id = :id;";
    let skewed = "`t` is searched by a key that is not drawn uniformly from all its rows";
    let shared = "`t` shares the variable that holds its key with another table";
    let locks = "`t` has several rows locked by one script";
    for (setup, script, reason) in [
        ("", "SELECT n FROM t WHERE id > :id", "`t` is searched by a range"),
        ("", "SELECT count(*) FROM t", "`t` is read whole"),
        ("", "SELECT sum(n) FROM small", "`small` is read whole"),
        ("", "DELETE FROM t WHERE id = :id", "`t` has rows deleted"),
        ("", "INSERT INTO t VALUES (:id, 0)", "`t` has rows inserted"),
        ("", "UPDATE t SET id = -id WHERE id = :id", "`t` has its key updated"),
        ("", "SELECT n FROM t WHERE id = 5", skewed),
        ("", "\\set k random(1, 99999)\nSELECT n FROM t WHERE id = :k", skewed),
        ("", "\\set k random_zipfian(1, 100000, 2)\nSELECT n FROM t WHERE id = :k", skewed),
        ("", "SELECT n AS id FROM t WHERE id = :id \\gset", skewed),
        ("", "SELECT n FROM t WHERE id = :id; SELECT n FROM small WHERE id = :id", shared),
        (
            "",
            "\\set s :id / 10000\nSELECT n FROM t WHERE id = :id; SELECT n FROM small WHERE id = :s",
            shared,
        ),
        (
            "",
            "\\set k random(1, 100000)\nUPDATE t SET n = 1 WHERE id = :id; UPDATE t SET n = 1 WHERE id = :k",
            locks,
        ),
        (
            "",
            "UPDATE t SET n = 1 WHERE id = :id;\n\\set id random(1, 100000)\nUPDATE t SET n = 1 WHERE id = :id",
            locks,
        ),
        ("", "INSERT INTO log (n) VALUES (1); SELECT max(id) FROM log", "`log` has rows inserted"),
        ("CREATE INDEX ON t (n);", read, "`t` has more than one index"),
        (
            "CREATE INDEX ON log (n);",
            "INSERT INTO log (n) VALUES (1)",
            "`log` grows, and has an index on a column that is not serial",
        ),
    ] {
        assert_eq!(verdict(setup, script), Err(reason.into()), "{script}");
    }
}

#[test]
fn a_background_script_keeps_the_tables_whole() {
    let background = vec![Source { name: "long.sql", text: "SELECT pg_sleep(1)" }];
    let program = compile(Sources { background, ..sources(SETUP, "SELECT 1") }).unwrap();
    assert_eq!(program.shrinkable_tables(), Err("`long.sql` runs in the background".into()));
}
