//! Input past a limit is refused, and input within the limits needs little stack.

use flushlab_script::limits::{DEEPEST_NESTING, LONGEST_FILE, MOST_COMMANDS, MOST_TABLES};

use crate::support::{Client, assert_contains, outcome, program, refusal};

const LIMIT: &str = "exceeds the limit";

#[test]
fn deep_expressions_are_refused() {
    for times in [100, 20_000] {
        for start in ["SELECT ", "\\set x "] {
            for (before, after) in [
                ("(", ")"),
                ("", " + 1"),
                ("- ", ""),
                ("not ", ""),
                ("abs(", ")"),
                ("", " is null"),
                ("case when true then ", " end"),
            ] {
                let script =
                    format!("{start}{}:client_id{}", before.repeat(times), after.repeat(times));
                assert_contains(&refusal("", &script), LIMIT);
            }
        }
        assert_contains(&refusal("", &format!("SELECT 1{}", "::int".repeat(times))), LIMIT);
        assert_contains(&refusal("", &"\\if 1\n".repeat(times)), LIMIT);
    }
    let doubling =
        format!("SELECT {}:client_id = 1{}", "(".repeat(25), ") BETWEEN true AND true".repeat(25));
    assert_contains(&refusal("", &doubling), LIMIT);
}

#[test]
fn the_deepest_expression_runs_on_a_small_stack() {
    let levels = DEEPEST_NESTING - 1;
    let script = format!(
        "SELECT :client_id{0};\nSELECT :client_id{1};\n\\set x :client_id{0}",
        " + 1".repeat(levels),
        "::char(3)".repeat(levels)
    );
    let thread = std::thread::Builder::new().stack_size(128 << 10).spawn(move || {
        let program = program("", &script);
        Client::new(&program).run(&program).unwrap().len()
    });
    assert_eq!(thread.unwrap().join().unwrap(), 3);
}

#[test]
fn long_lists_are_not_deep() {
    assert_eq!(outcome(&format!("SELECT :client_id IN ({}0)", "1, ".repeat(5000))), "true");
}

#[test]
fn large_inputs_are_refused() {
    assert_contains(&refusal("", &" ".repeat(LONGEST_FILE + 1)), LIMIT);
    assert_contains(&refusal("", &"END;".repeat(MOST_COMMANDS + 1)), LIMIT);
    assert_contains(&outcome("SELECT repeat('ab', 2000000000)"), LIMIT);
    let numbered =
        |count: usize, item: fn(usize) -> String| String::from_iter((0..count).map(item));
    for setup in [
        numbered(MOST_TABLES + 1, |number| format!("CREATE TABLE t{number} (a int);")),
        format!("CREATE TABLE t ({}a int)", numbered(64, |number| format!("c{number} int,"))),
        "CREATE TABLE t (a bigint); INSERT INTO t SELECT generate_series(0, 2000000000)".into(),
    ] {
        assert_contains(&refusal(&setup, "SELECT 1"), LIMIT);
    }
}
