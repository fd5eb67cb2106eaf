//! How a script is cut into commands, and what its meta-commands become.

use flushlab_script::{Command, Role, Source, Sources, compile};

use crate::support::{assert_contains, outcome, program, refusal, sources};

#[test]
fn statements_end_where_pgbench_ends_them() {
    let script = "\u{feff}-- a comment; \\set\r\n\\set x 1 + \\\r\n 2\r\nSELECT ';' /* ; /* \\ */ */,\r\n 4;;\
        SELECT 5 \\; SELECT 6\n\\SET y 7\nSELECT 8";
    assert_eq!(outcome(script), "3 ';' 4 5 6 7 8");
    let lines: Vec<u32> = program("", script).scripts[0].commands.iter().map(|it| it.1).collect();
    assert_eq!(lines, [2, 4, 5, 6, 7]);
}

#[test]
fn one_branch_runs() {
    for (value, expected) in [(1, "1 10 99"), (2, "2 20 21 99"), (3, "3 30 99")] {
        let script = format!(
            "\\set x random({value}, {value})\n\\if :x = 1\nSELECT 10;\n\\elif :x = 2\nSELECT 20;\n\
            \\if :x\nSELECT 21;\n\\endif\n\\else\nSELECT 30;\n\\endif\nSELECT 99;"
        );
        assert_eq!(outcome(&script), expected);
    }
}

#[test]
fn sleeps_are_in_microseconds() {
    let script = "\\sleep 2\n\\sleep 3 ms\n\\sleep 4us\n\\set t 2.9 + :client_id\n\\sleep :t MS";
    assert_eq!(outcome(script), "2000000 3000 4 2.9 2000");
}

#[test]
fn gset_takes_the_last_statement_and_aset_all() {
    let captured = |script| {
        let statements = program("", script).scripts.remove(0).statements;
        Vec::from_iter(
            statements
                .into_iter()
                .map(|it| it.capture.map(|it| (it.variables.len(), it.needs_one_row))),
        )
    };
    assert_eq!(
        captured("SELECT 1 a \\; SELECT 2 b, 3 c \\gset p_\n\\set x :p_c"),
        [None, Some((2, true))]
    );
    assert_eq!(
        captured("BEGIN \\; SELECT 1 a \\; END; \\aset\n\\set x :a"),
        [None, Some((1, false)), None]
    );
}

#[test]
fn pipelines_need_parameters_and_must_be_closed() {
    let bound = |script| compile(Sources { binds_parameters: true, ..sources("", script) });
    let script = "\\startpipeline\nSELECT 1;\n\\syncpipeline\n\\endpipeline";
    assert!(matches!(bound(script).unwrap().scripts[0].commands[2].0, Command::SyncPipeline));
    assert_contains(&refusal("", script), "a.sql:1: a pipeline needs");
    for (script, cause) in [
        ("SELECT 1;\n\\startpipeline", "2: the script ends without closing this pipeline"),
        ("\\endpipeline", "1: no pipeline is open"),
        ("\\startpipeline\n\\startpipeline", "2: a pipeline is already open"),
        ("\\startpipeline\n\\sleep 1\n\\endpipeline", "2: flushlab does not simulate `\\sleep`"),
        ("\\startpipeline\nSELECT 1 a \\gset\n\\endpipeline", "2: `\\gset` and"),
        ("SELECT 1 \\; SELECT 2", "only in the simple query mode"),
    ] {
        assert_contains(&bound(script).unwrap_err().to_string(), cause);
    }
}

#[test]
fn mistakes_name_their_lines() {
    for (script, cause) in [
        ("-- nothing", "1: the script has no commands"),
        ("SELECT 1;\n\\if 1", "2: this `\\if` has no `\\endif`"),
        ("\\if 1\n\\else\n\\elif 1\n\\endif", "3: no branch can follow"),
        ("\\endif", "1: this `\\endif` has no"),
        ("\\set x 1\n\\gset", "2: `\\gset` must follow"),
        ("SELECT 1 \\gset", "`?column?` is not a valid name"),
        ("\\sleep 1.5", "`\\sleep` takes"),
        ("\\setrandom a 1 2", "no command `\\setrandom`"),
        ("\\shell true", "--on postgres"),
        ("\nSELECT 'a", "2: this quote is never closed"),
        ("SELECT 1;\nBEGIN;\nSELECT 1;", "2: the script ends without closing this transaction"),
        ("BEGIN;\n\\if false\nEND;\n\\endif", "1: the script ends without"),
        ("SAVEPOINT a", "only be used after BEGIN"),
    ] {
        assert_contains(&refusal("", script), cause);
    }
    program("", "BEGIN;\n\\if random(0, 1)\nCOMMIT;\n\\else\nROLLBACK;\n\\endif");
}

#[test]
fn an_error_knows_its_file() {
    let background = vec![Source { name: "long.sql", text: "\n\nSELEC 1" }];
    let error = compile(Sources { background, ..sources("", "SELECT 1") }).unwrap_err();
    assert_eq!(error.role, Role::Background);
    assert_eq!(error.to_string(), "long.sql:3: syntax error at `SELEC`");
}
