//! What variables hold, and how they get into SQL.

use flushlab_schema::Value;
use flushlab_script::{Command, Expr, Source, Sources, compile};

use crate::support::{Client, assert_contains, outcome, refusal, sources};

const SEVEN: &str = "\\set x random(7, 7)\n";

#[test]
fn a_variable_must_have_been_set() {
    assert_eq!(refusal("", "SELECT 1;\nSELECT :x"), "a.sql:2: nothing has set the variable `x`");
    assert_contains(&refusal("", "\\set n :n + 1"), "nothing has set");
    let other = Source { name: "b.sql", text: "\\set x random(1, 2)" };
    let mut mixed = sources("", "SELECT :x");
    mixed.scripts.push((other, 1));
    assert!(compile(mixed).is_ok());
    assert!(compile(Sources { background: vec![other], ..sources("", "SELECT :x") }).is_err());
}

#[test]
fn a_given_variable_is_a_constant_unless_a_script_sets_it() {
    let variables = vec![("n".into(), Value::Integer(5)), ("top".into(), Value::Text("9".into()))];
    let script = "SELECT 100 / (:n - 5 + 1);\n\\set n :n + 1\n\\set x random(:top, :top * :scale)";
    let program = compile(Sources { variables, ..sources("", script) }).unwrap();
    let draw = &program.scripts[0].commands[2].0;
    assert!(matches!(draw, Command::Set { value: Expr::Uniform { first: 9, count: 1 }, .. }));
    let mut client = Client::new(&program);
    assert_eq!(client.run(&program).unwrap()[0], Value::Integer(100));
    assert_eq!(client.run(&program).unwrap()[0], Value::Integer(50));
}

#[test]
fn the_simple_mode_fills_in_variables_inside_quotes() {
    let script =
        format!("{SEVEN}SELECT 'k:x-:scale:none::x', ':x'::int + 1, interval ':x s' = '7 s'");
    assert_eq!(outcome(&script), "7 'k7-2:none::x' 8 true");
}

#[test]
fn parameters_are_refused_where_the_server_would_fail() {
    for (statement, cause) in [
        ("SELECT 'k:x'", "only in the simple query mode"),
        ("SELECT /* :x */ 1", "only in the simple query mode"),
        ("SELECT :x + :x", "add a cast"),
        ("SELECT -:x", "add a cast"),
    ] {
        let script = format!("{SEVEN}{statement}");
        let error =
            compile(Sources { binds_parameters: true, ..sources("", &script) }).unwrap_err();
        assert_contains(&error.cause, cause);
    }
}

#[test]
fn only_a_constant_can_be_part_of_a_name() {
    let setup = "CREATE TABLE t:scale (a int)";
    assert!(compile(sources(setup, "SELECT count(*) FROM t:scale")).is_ok());
    assert_contains(&refusal(setup, "SELECT count(*) FROM t:client_id"), "as part of a name");
}

#[test]
fn a_variable_has_the_type_that_its_text_would_have() {
    assert_eq!(outcome(&format!("{SEVEN}\\set y :x * 1.0\nSELECT :y / 2")), "7 7.0 3");
    assert_eq!(outcome(&format!("{SEVEN}\\set y :x / 2.0\nSELECT :y / 2")), "7 3.5 1.75");
    assert_eq!(outcome(&format!("{SEVEN}SELECT :x * 1000000000")), "error: integer out of range");
    assert_eq!(outcome("\\set x 3000000000 + :client_id\nSELECT :x + 1"), "3000000000 3000000001");
}
