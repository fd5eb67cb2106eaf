//! Expressions give what the real programs gave.
//!
//! `pgbench_values.txt` holds what `debug()` printed in pgbench 15 and 18, and `sql_values.txt` what
//! PostgreSQL 15 selected in the C locale.

use crate::support::outcome;

fn check(cases: &str, script: fn(&str) -> String, agrees: fn(&str, &str) -> bool) {
    let mut wrong = Vec::new();
    for (expression, real) in cases.lines().map(|line| line.rsplit_once(" => ").unwrap()) {
        let ours = outcome(&script(expression));
        if !(if ours.starts_with("error") { real == "error" } else { agrees(&ours, real) }) {
            wrong.push(format!("{expression} gives {ours}, not {real}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn pgbench_expressions_agree_with_pgbench() {
    let agrees = |ours: &str, real: &str| match real.split_once(' ') {
        Some(("double", real)) => {
            let [float, real] = [ours, real].map(|text| text.parse::<f64>().unwrap());
            ours.contains('.') && (float - real).abs() < 1e-13
        }
        Some((_, real)) => ours == real,
        None => ours == real,
    };
    check(include_str!("pgbench_values.txt"), |it| format!("\\set x {it}"), agrees);
}

#[test]
fn sql_expressions_agree_with_postgresql() {
    check(include_str!("sql_values.txt"), |it| format!("SELECT {it}"), |ours, real| ours == real);
}

#[test]
fn the_clock_and_the_xid_come_from_the_scope() {
    assert_eq!(
        outcome(
            "SELECT now()::text, clock_timestamp()::text, now() = '2025-01-01', txid_current()"
        ),
        "'2025-01-01 00:00:00+00' '2025-01-01 00:00:00.0015+00' true 700"
    );
}
