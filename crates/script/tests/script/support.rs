//! Compiles files, and runs the commands that need no server.

use flushlab_schema::{Column, Fill, Index, Rows, Table, Type, VacuumOptions, Value};
use flushlab_script::{Command, Operation, Program, START_TIME, Scope, Source, Sources, compile};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

pub(crate) const HINT: &str = "`--on postgres` runs it";

pub(crate) const TPCB: &str = r"
\set aid random(1, 100000 * :scale)
\set bid random(1, 1 * :scale)
\set tid random(1, 10 * :scale)
\set delta random(-5000, 5000)
BEGIN;
UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid;
SELECT abalance FROM pgbench_accounts WHERE aid = :aid;
UPDATE pgbench_tellers SET tbalance = tbalance + :delta WHERE tid = :tid;
UPDATE pgbench_branches SET bbalance = bbalance + :delta WHERE bid = :bid;
INSERT INTO pgbench_history (tid, bid, aid, delta, mtime)
    VALUES (:tid, :bid, :aid, :delta, CURRENT_TIMESTAMP);
END;
";

pub(crate) fn sources<'a>(setup: &'a str, script: &'a str) -> Sources<'a> {
    Sources {
        setup: Some(Source { name: "setup.sql", text: setup }),
        scripts: vec![(Source { name: "a.sql", text: script }, 1)],
        variables: vec![("scale".into(), Value::Integer(2))],
        ..Sources::default()
    }
}

#[track_caller]
pub(crate) fn program(setup: &str, script: &str) -> Program {
    compile(sources(setup, script)).unwrap()
}

#[track_caller]
pub(crate) fn refusal(setup: &str, script: &str) -> String {
    compile(sources(setup, script)).map(drop).expect_err(script).to_string()
}

#[track_caller]
pub(crate) fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in: {text}");
}

/// pgbench's four tables at scale 2, but for the number of accounts.
pub(crate) fn pgbench_tables(accounts: u64) -> Vec<Table> {
    let table = |name: &str, columns: &[&str], count: u64| {
        let column = |&name: &&str| {
            let kind = if name == "mtime" { Type::Timestamp } else { Type::Integer };
            Column { name: name.into(), kind, is_nullable: true }
        };
        let key = Index {
            name: format!("{name}_pkey"),
            columns: vec![0],
            is_unique: true,
            fill_factor: 90,
            precedes_rows: false,
        };
        let fills =
            vec![Fill::Steps { first: 1, step: 1, run: 1 }, Fill::Constant(Value::Integer(0))];
        Table {
            name: name.into(),
            columns: columns.iter().map(column).collect(),
            indexes: Vec::from_iter((count > 0).then_some(key)),
            fill_factor: 100,
            is_logged: true,
            vacuum: VacuumOptions::default(),
            rows: if count > 0 { Rows { count, fills, filter: None } } else { Rows::default() },
        }
    };
    vec![
        table("pgbench_accounts", &["aid", "abalance"], accounts),
        table("pgbench_tellers", &["tid", "tbalance"], 20),
        table("pgbench_branches", &["bid", "bbalance"], 2),
        table("pgbench_history", &["tid", "bid", "aid", "delta", "mtime"], 0),
    ]
}

pub(crate) struct Client {
    pub(crate) variables: Vec<Value>,
    pub(crate) row: Vec<Value>,
    random: Xoshiro256PlusPlus,
}

impl Client {
    pub(crate) fn new(program: &Program) -> Self {
        let random = Xoshiro256PlusPlus::seed_from_u64(1);
        Self { variables: program.variables.clone(), row: Vec::new(), random }
    }

    /// Runs the first script once. It returns what was set, slept and selected, in that order of events.
    pub(crate) fn run(&mut self, program: &Program) -> Result<Vec<Value>, String> {
        let script = &program.scripts[0];
        let mut values = Vec::new();
        let mut next = 0;
        while let Some((command, _)) = script.commands.get(next) {
            next += 1;
            match command {
                Command::Set { variable, value } => {
                    self.variables[*variable] =
                        value.evaluate(self).map_err(|it| it.to_string())?;
                    values.push(self.variables[*variable].clone());
                }
                Command::Sleep(time) => values.push(time.evaluate(self).unwrap()),
                Command::Jump(to) => next = *to,
                Command::JumpUnless { condition, to } if !condition.holds(self).unwrap() => {
                    next = *to
                }
                Command::Query(places) => {
                    for statement in &script.statements[places.clone()] {
                        if let Operation::Evaluate { outputs, .. } = &statement.operation {
                            for output in outputs {
                                values.push(output.evaluate(self).map_err(|it| it.to_string())?);
                            }
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(values)
    }
}

impl Scope for Client {
    fn variable(&self, number: usize) -> &Value {
        &self.variables[number]
    }

    fn column(&self, number: usize) -> Value {
        self.row[number].clone()
    }

    fn random(&mut self) -> &mut Xoshiro256PlusPlus {
        &mut self.random
    }

    fn transaction_time(&self) -> i64 {
        START_TIME
    }

    fn clock_time(&self) -> i64 {
        START_TIME + 1500
    }

    fn xid(&self) -> i64 {
        700
    }
}

pub(crate) fn show(value: &Value) -> String {
    match value {
        Value::Null => "null".into(),
        Value::Boolean(boolean) => boolean.to_string(),
        Value::Integer(integer) => integer.to_string(),
        Value::Float(float) => format!("{float:?}"),
        Value::Text(text) => format!("'{text}'"),
    }
}

/// What a script without tables gives, or why it is refused or fails.
pub(crate) fn outcome(script: &str) -> String {
    let program = compile(sources("", script)).map_err(|error| error.to_string());
    match program.and_then(|program| Client::new(&program).run(&program)) {
        Ok(values) => values.iter().map(show).collect::<Vec<_>>().join(" "),
        Err(error) => format!("error: {error}"),
    }
}
